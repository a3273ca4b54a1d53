"""The word-context counts of one part of speech, and the tables that store them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.runtime.store import Store
from verbspark.words.count_matrix import OCCURRENCES_COLUMN, CountMatrix
from verbspark.words.settings import CONTEXT_KINDS

STAGE_NAME = "words"
OTHER_POS = "other"  # the part of speech of words whose contexts are not counted
_KIND_BY_RELATION = {"next": "next", "before": "window", "after": "window"}  # else "dependency"


@dataclass(frozen=True)
class WordCounts:
    words: pa.Array  # most frequent first
    occurrences: np.ndarray  # (words,)
    contexts: pa.Array  # `relation:lemma`, sorted
    matrix: sparse.csr_array  # (words, contexts)

    @classmethod
    def from_count_matrix(cls, matrix: CountMatrix) -> Self:
        """Sort the columns of `matrix` and separate its `OCCURRENCES_COLUMN`."""
        names = matrix.column_names
        order = pc.sort_indices(names)
        order = order.filter(pc.not_equal(names.take(order), OCCURRENCES_COLUMN)).to_numpy()
        counts = matrix.counts.tocsc()[:, order].tocsr()
        return cls(matrix.row_names, matrix.occurrences, names.take(order), counts)

    def to_tables(self) -> dict[str, pa.Table]:
        cells = self.matrix.tocoo()
        columns = [cells.row.astype(np.int32), cells.col.astype(np.int32), cells.data]
        return {
            "words": pa.table({"word": self.words, "count": self.occurrences}),
            "contexts": pa.table({"context": self.contexts}),
            "counts": pa.table(columns, ["word", "context", "count"]),
        }

    @classmethod
    def load(cls, run: Store, pos: str) -> Self:
        """Read the counts of the part of speech `pos` from `run`."""
        word_table = read_words(run, pos)
        contexts = run.directory.read_table(f"{STAGE_NAME}/{pos}-contexts.parquet")["context"]
        cells = run.directory.read_table(f"{STAGE_NAME}/{pos}-counts.parquet")
        rows, columns, counts = (column.to_numpy() for column in cells.columns)
        offsets = np.searchsorted(rows, np.arange(len(word_table) + 1, dtype=np.int32))
        matrix = sparse.csr_array((counts, columns, offsets), (len(word_table), len(contexts)))
        words = word_table["word"].combine_chunks()
        return cls(words, word_table["count"].to_numpy(), contexts.combine_chunks(), matrix)

    def select_contexts(self, kinds: Sequence[str], relations: Sequence[str] = ()) -> "WordCounts":
        """Keep the contexts of `kinds`, restricted to `relations` unless that is empty."""
        return self._filter_contexts(self._match_contexts(kinds, relations))

    def split_by_relation(self, relation: str) -> tuple["WordCounts", "WordCounts"]:
        """Return the counts of `relation`, and those of all other dependency relations."""
        mask = self._match_contexts(CONTEXT_KINDS, [relation])
        return self._filter_contexts(mask), self._filter_contexts(self.is_dependency & ~mask)

    @cached_property
    def is_dependency(self) -> np.ndarray:
        return self._match_contexts(["dependency"])

    def _match_contexts(self, kinds: Sequence[str], relations: Sequence[str] = ()) -> np.ndarray:
        prefixes = pc.list_element(pc.split_pattern(self.contexts, ":", max_splits=1), 0)
        encoded = prefixes.dictionary_encode()
        is_match = [
            _KIND_BY_RELATION.get(name, "dependency") in kinds and name in (relations or [name])
            for name in encoded.dictionary.to_pylist()
        ]
        return np.array(is_match, bool)[encoded.indices.to_numpy()]

    def _filter_contexts(self, mask: np.ndarray) -> "WordCounts":
        matrix = self.matrix[:, np.flatnonzero(mask)]
        return WordCounts(self.words, self.occurrences, self.contexts.filter(mask), matrix)


def read_words(run: Store, pos: str) -> pa.Table:
    """Read `word` and `count` for the part of speech `pos` from `run`, most frequent first."""
    run.require_stage(STAGE_NAME)
    return run.directory.read_table(f"{STAGE_NAME}/{pos}-words.parquet")
