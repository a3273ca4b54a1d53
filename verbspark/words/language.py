"""A smoothed language model of a run's word pairs, queried by word."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.storage import Location
from verbspark.runtime.store import Store
from verbspark.words import smoothing
from verbspark.words.counts import WordCounts
from verbspark.words.measures import to_probabilities
from verbspark.words.settings import SmoothingSettings
from verbspark.words.thesaurus import normalize_word

_DEFAULT_BETAS = {"irad": 8, "l1": 6, "kl": 2, "euclidean": 8, "cosine": 3, "lin": 3}


@dataclass(frozen=True)
class Estimate:
    word: str
    probability: float
    count: int


class PairModel:
    """P(w2|w1), where `counts[i, j]` is how often `given[i]` occurred with `words[j]`.

    `others` (given, contexts) counts the remaining contexts of `given`, for the model `syntax`.
    """

    def __init__(
        self,
        given: Sequence[str],
        words: Sequence[str],
        counts: sparse.csr_array,
        settings: SmoothingSettings | None = None,
        others: sparse.csr_array | None = None,
    ) -> None:
        self.words, self.counts, self._other_counts = list(words), counts, others
        self.settings = settings or SmoothingSettings()
        self._row_by_word = {word: row for row, word in enumerate(given)}
        self._column_by_word = {word: column for column, word in enumerate(words)}
        self._back_off = smoothing.BackOff(counts)

    @classmethod
    def from_run(
        cls, run: Location, pos: str = "noun", settings: SmoothingSettings | None = None
    ) -> Self:
        """Model the pairs in `run` where w1 is a `pos` and w2 is its `settings.relation`."""
        relation = (settings or SmoothingSettings()).relation
        pairs, others = WordCounts.load(Store(run), pos).split_by_relation(relation)
        if not pairs.matrix.nnz:
            raise VerbsparkError(f"no {pos} has the relation {relation}")
        words = pc.utf8_slice_codeunits(pairs.contexts, len(relation) + 1)
        return cls(
            pairs.words.to_pylist(), words.to_pylist(), pairs.matrix, settings, others.matrix
        )

    def distribution(self, given: str) -> np.ndarray:
        """Return P(w2|`given`) for each of `self.words`, as (words,)."""
        row, settings, counts = np.array([self._get_row(given)]), self.settings, self.counts
        if settings.model == "syntax":
            blocks = [block for block in (counts, self._other_counts) if block is not None]
            vectors = sparse.hstack(blocks, format="csr")
            fallback = self._average_neighbours(
                row, vectors, "cosine", smoothing.damp_counts(counts)
            )
        elif settings.model == "katz" or not counts[row].nnz:
            fallback = self._back_off.unigram
        elif settings.model == "classes":
            fallback = self._class_model(row)
        else:
            fallback = self._average_neighbours(
                row, counts, settings.measure, to_probabilities(counts)
            )
        return self._back_off.compute_distributions(row, fallback, settings.gamma)[0]

    def estimates(self, given: str, words: Sequence[str]) -> list[Estimate]:
        """Return the probability and count of each of `words` together with `given`."""
        for word in words:
            if normalize_word(word) not in self._column_by_word:
                raise VerbsparkError(
                    f"{word!r} never occurs in the relation {self.settings.relation}"
                )
        probabilities = self.distribution(given)
        counts = self.counts[[self._get_row(given)]].toarray()[0]
        columns = [self._column_by_word[normalize_word(word)] for word in words]
        return [Estimate(self.words[c], float(probabilities[c]), int(counts[c])) for c in columns]

    def find_most_probable(self, given: str, top: int) -> list[str]:
        """Return the `top` words with the highest P(w2|`given`)."""
        return [self.words[c] for c in np.argsort(-self.distribution(given), kind="stable")[:top]]

    def _average_neighbours(
        self, row: np.ndarray, vectors: sparse.csr_array, measure: str, evidence: sparse.csr_array
    ) -> np.ndarray:
        settings, candidates = self.settings, np.setdiff1d(self.counts.nonzero()[0], row)
        distances = smoothing.compute_distances(vectors, measure, row, candidates)
        beta = _DEFAULT_BETAS[measure] if settings.beta is None else settings.beta
        weights = smoothing.compute_neighbour_weights(
            distances, measure, beta, settings.neighbours, settings.threshold
        )
        return smoothing.average_neighbours(weights, evidence[candidates])

    @cached_property
    def _class_model(self) -> Callable[[np.ndarray], np.ndarray]:
        return smoothing.fit_class_model(self.counts, self.settings.classes)

    def _get_row(self, given: str) -> int:
        if normalize_word(given) not in self._row_by_word:
            raise VerbsparkError(f"the run has no word {given!r} of this part of speech")
        return self._row_by_word[normalize_word(given)]
