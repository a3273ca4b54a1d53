"""`--measure encoder`: the cosine between two verbs' mean vectors in an encoder run."""

from collections.abc import Sequence

import numpy as np

from verbspark.arrays.embedding import normalize_rows, sum_by_group
from verbspark.arrays.matrices import to_matrix
from verbspark.arrays.strings import encode_sorted
from verbspark.base.errors import UsageError
from verbspark.run.directory import Run
from verbspark.words.thesaurus import normalize_word


class VerbVectors:
    """The verbs of `run`, each with the mean of its senses' vectors, weighted by count.

    For a `pos` other than "verb" it knows no word.
    """

    def __init__(self, run: Run, pos: str) -> None:
        senses = run.read_table("senses")
        if "vector" not in senses.column_names:
            raise UsageError(f"--measure encoder needs a run made with --encoder, unlike {run}")
        verb_codes, verbs = encode_sorted(senses["verb"])
        counts, vectors = senses["count"].to_numpy(), to_matrix(senses["vector"])
        self.vectors = normalize_rows(sum_by_group(verb_codes, counts, vectors, len(verbs)))
        words = verbs.to_pylist() if pos == "verb" else []
        self._row_by_verb = {verb: row for row, verb in enumerate(words)}

    def __contains__(self, word: str) -> bool:
        return normalize_word(word) in self._row_by_verb

    def similarities(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Return the cosine of each of the verb `pairs`, as (pairs,)."""
        first, second = (self._get_vectors([pair[i] for pair in pairs]) for i in (0, 1))
        return np.einsum("ij,ij->i", first, second)

    def compute_similarity_matrix(self, words: Sequence[str]) -> np.ndarray:
        """Return the pairwise cosines of `words`, as (words, words)."""
        return self._get_vectors(words) @ self._get_vectors(words).T

    def _get_vectors(self, words: Sequence[str]) -> np.ndarray:
        return self.vectors[[self._row_by_verb[normalize_word(word)] for word in words]]
