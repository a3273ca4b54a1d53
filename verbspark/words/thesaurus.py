"""The words of one part of speech in a run: their similarities, neighbours and shared contexts."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from verbspark.arrays.jit import jit_compile
from verbspark.arrays.offsets import compute_offsets
from verbspark.arrays.ppmi import compute_ppmi
from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.runtime.storage import Location
from verbspark.runtime.store import Store
from verbspark.words.counts import STAGE_NAME, WordCounts
from verbspark.words.measures import CsrArrays, Measure, to_csr_arrays
from verbspark.words.settings import (
    PAIRWISE_MEASURES,
    PARTS_OF_SPEECH,
    SIMILARITIES,
    VectorSettings,
)
from verbspark.words.vectors import build_word_vectors

# By default, a neighbour must reach this count or this fraction of the tokens.
_MIN_NEIGHBOUR_COUNT, _MIN_NEIGHBOUR_FRACTION = 20, 1 / 20_000


@dataclass(frozen=True)
class Neighbour:
    word: str
    similarity: float
    count: int
    shared: list[str]


class Thesaurus:
    """The words of `run` with the part of speech `pos`, compared according to `settings`.

    Distances are negated, so higher is always closer. Lookups are case-insensitive.
    """

    def __init__(
        self, run: Store | Location, pos: str = "noun", settings: VectorSettings | None = None
    ) -> None:
        settings = settings or VectorSettings()
        self.pos, self.settings = pos, settings
        if settings.measure in PAIRWISE_MEASURES:
            raise UsageError(f"--measure {settings.measure} applies only to `pairs` and `cluster`")
        counts = WordCounts.load(run if isinstance(run, Store) else Store(run), pos)
        self.counts = counts.select_contexts(settings.context_kinds, settings.relation)
        if settings.relation and not len(self.counts.contexts):
            raise VerbsparkError(f"no {pos} has the relation {' or '.join(settings.relation)}")
        vectors = build_word_vectors(self.counts, settings)
        self.measure = Measure(vectors, settings.measure, settings.skew)
        self.words: list[str] = self.counts.words.to_pylist()
        nonempty_rows = np.flatnonzero(np.diff(self.counts.matrix.indptr)).tolist()
        self._row_by_word = {self.words[row]: row for row in nonempty_rows}

    def __contains__(self, word: str) -> bool:
        return normalize_word(word) in self._row_by_word

    def similarities(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Return the similarity of each of the word `pairs`, as (pairs,)."""
        first, second = (self._get_rows([pair[i] for pair in pairs]) for i in (0, 1))
        return self.measure.compare_pairs(first, second)

    def compute_similarity_matrix(self, words: Sequence[str]) -> np.ndarray:
        """Return the pairwise similarities of `words`, as (words, words)."""
        return self.measure.compare_all(self._get_rows(words), self._get_rows(words))

    def similar(self, word: str, top: int = 20, min_count: int | None = None) -> list[Neighbour]:
        """Return the `top` neighbours of `word` among words with at least `min_count` occurrences.

        `min_count` defaults to 20, or less in a small corpus.
        """
        neighbours = self._find_neighbours(self._get_rows([word]), top, min_count, max_shared=5)
        return [Neighbour(**neighbour) for neighbour in neighbours[0].as_py()]

    def table(self, top: int = 20, min_count: int | None = None) -> pa.Table:
        """Return `word`, `pos`, `count` and `top` `neighbours` for words that reach `min_count`."""
        rows = self._select_frequent_rows(min_count)
        return pa.table(
            {
                "word": self.counts.words.take(rows),
                "pos": pa.repeat(self.pos, len(rows)),
                "count": self.counts.occurrences[rows],
                "neighbours": self._find_neighbours(rows, top, min_count, max_shared=3),
            }
        )

    def _select_frequent_rows(self, min_count: int | None) -> np.ndarray:
        occurrences = self.counts.occurrences
        default_count = min(_MIN_NEIGHBOUR_COUNT, int(occurrences.sum() * _MIN_NEIGHBOUR_FRACTION))
        rows = np.fromiter(self._row_by_word.values(), np.int64)
        return rows[occurrences[rows] >= (min_count or default_count)]

    def _get_rows(self, words: Sequence[str]) -> np.ndarray:
        for word in words:
            if word not in self:
                raise VerbsparkError(
                    f"the run has no {self.pos} {word!r} with the selected contexts"
                )
        return np.array([self._row_by_word[normalize_word(word)] for word in words], np.int64)

    def _find_neighbours(
        self, rows: np.ndarray, top: int, min_count: int | None, max_shared: int
    ) -> pa.ListArray:
        """Return a list of `Neighbour` structs for each of `rows`."""
        candidates = self._select_frequent_rows(min_count)
        nearest, similarities = self.measure.find_nearest(rows, candidates, top)
        keep_mask = similarities > (0 if self.settings.measure in SIMILARITIES else -np.inf)
        neighbours, lengths = nearest[keep_mask], keep_mask.sum(axis=1)
        contexts = self.counts.contexts
        shared = _find_shared_contexts(
            self._salience, np.repeat(rows, lengths), neighbours, len(contexts), max_shared
        )
        shared_names = contexts.take(shared[shared >= 0]).cast(pa.string())
        fields = {
            "word": self.counts.words.take(neighbours),
            "similarity": pa.array(similarities[keep_mask]),
            "count": pa.array(self.counts.occurrences[neighbours]),
            "shared": _build_list_array((shared >= 0).sum(axis=1), shared_names),
        }
        structs = pa.StructArray.from_arrays(list(fields.values()), list(fields))
        return _build_list_array(lengths, structs)

    @cached_property
    def _salience(self) -> CsrArrays:
        """PPMI · log(1 + count) for each word and context."""
        salience = compute_ppmi(self.counts.matrix) * self.counts.matrix.log1p()
        # Window contexts mostly duplicate dependency contexts, which are more informative.
        salience.data *= np.where(self.counts.is_dependency, 1, 0.1)[salience.indices]
        return to_csr_arrays(salience)


def build_thesaurus_table(run: Store, top: int = 20) -> pa.Table | None:
    """Return `Thesaurus.table(top)` for all parts of speech in `run`, most frequent word first.

    Return None if `run` has no `words` stage.
    """
    if not run.has_stage(STAGE_NAME):
        return None
    tables = [Thesaurus(run, pos).table(top) for pos in PARTS_OF_SPEECH]
    return pa.concat_tables(tables).sort_by([("count", "descending")])


def normalize_word(word: str) -> str:
    """Return `word` in the form of the stored lemmas: stripped, in NFC and in lower case."""
    return unicodedata.normalize("NFC", word.strip()).lower()


def _build_list_array(lengths: np.ndarray, values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(compute_offsets(lengths).astype(np.int32), values)


@jit_compile
def _find_shared_contexts(
    rows: CsrArrays, first: np.ndarray, second: np.ndarray, context_count: int, k: int
) -> np.ndarray:
    """Return the `k` columns with the highest minimum over rows `first[i]` and `second[i]`.

    The result is (pairs, k), padded with -1.
    """
    offsets, contexts, values = rows
    shared, scores = np.full((len(first), k), -1, np.int64), np.zeros(k)
    dense_values, dense_row = np.zeros(context_count, np.float32), 0
    for pair, row in enumerate(first):
        if pair == 0 or row != dense_row:
            for cell in range(offsets[dense_row], offsets[dense_row + 1]):
                dense_values[contexts[cell]] = 0
            for cell in range(offsets[row], offsets[row + 1]):
                dense_values[contexts[cell]] = values[cell]
            dense_row = row
        scores[:] = 0
        for cell in range(offsets[second[pair]], offsets[second[pair] + 1]):
            if values[cell] > scores[-1] and dense_values[contexts[cell]] > scores[-1]:
                score, rank = min(values[cell], dense_values[contexts[cell]]), k - 1
                while rank and score > scores[rank - 1]:
                    scores[rank], shared[pair, rank] = scores[rank - 1], shared[pair, rank - 1]
                    rank -= 1
                scores[rank], shared[pair, rank] = score, contexts[cell]
    return shared
