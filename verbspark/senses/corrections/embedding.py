"""Filler vectors, and the instance vectors of a model that has no `embed_instances`."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.arrays.embedding import embed_counts, normalize_rows, sum_by_group
from verbspark.arrays.lookup import Lookup, factorize_hashes, hash_rows
from verbspark.arrays.strings import find_indices
from verbspark.runtime.reducers import SumReducer
from verbspark.senses.arguments import Arguments
from verbspark.senses.frames import compute_frames
from verbspark.senses.profiles import SenseProfiles

_DIMENSION_COUNT = 100
_MAX_FILLERS, _MIN_FILLER_COUNT, _MIN_CONTEXT_COUNT = 50_000, 3, 5
# The fillers of each of these slots have their own block of dimensions. All others share one.
_SLOT_WEIGHTS = {"subj": 0.5, "dobj": 1.0}
_OTHER_SLOT_WEIGHT = 0.7
_FRAME_WEIGHT, _SLOT_NAME_WEIGHT = 0.7, 0.4


class ArgumentEmbedder:
    """Embeds an instance by its frame, its slots and the `vectors` of its `fillers`."""

    def __init__(self, fillers: pa.Array, vectors: np.ndarray) -> None:
        self.fillers, self.vectors = fillers, vectors
        self._lookup = Lookup(fillers)

    @classmethod
    def from_profiles(cls, profiles: SenseProfiles) -> Self:
        """Learn the filler vectors from the verbs and slots that each filler occurs with."""
        cells, senses = profiles.fillers, profiles.senses
        reducer = SumReducer(("filler",), _MIN_FILLER_COUNT, _MAX_FILLERS)
        totals = reducer.sum_rows(cells.select(["filler", "count"]))
        fillers = totals["filler"].combine_chunks()
        cells = cells.filter(pc.is_in(cells["filler"], fillers))
        verbs = senses["verb"].take(find_indices(cells["sense"], senses["sense"]))
        first_rows, contexts = factorize_hashes(hash_rows(verbs, cells["slot"]))
        counts = sparse.csr_array(
            (cells["count"].to_numpy(), (find_indices(cells["filler"], fillers), contexts)),
            (len(fillers), len(first_rows)),
        )
        counts = counts[:, counts.sum(axis=0) >= _MIN_CONTEXT_COUNT]
        return cls(fillers, embed_counts(counts, _DIMENSION_COUNT, seed=0))

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """Invert `to_table`."""
        values = pc.list_flatten(table["vector"]).to_numpy()
        shape = len(table), len(values) // len(table) if len(table) else 1
        return cls(table["filler"].combine_chunks(), values.reshape(shape))

    def to_table(self) -> pa.Table:
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), self.vectors.shape[1])
        return pa.table({"filler": self.fillers, "vector": vectors})

    def embed_fillers(self, fillers: pa.Array) -> np.ndarray:
        """Return the vectors (fillers, dimensions) of `fillers`; zero for an unknown one."""
        indices = self._lookup.find_indices(fillers)
        vectors = np.zeros((len(indices), self.vectors.shape[1]), np.float32)
        vectors[indices >= 0] = self.vectors[indices[indices >= 0]]
        return vectors

    def embed_instances(self, batch: pa.RecordBatch) -> np.ndarray:
        arguments, row_count = Arguments.from_batch(batch), len(batch)
        rows = arguments.instance_indices
        block_weights = np.array([_OTHER_SLOT_WEIGHT, *_SLOT_WEIGHTS.values()])
        blocks = 1 + Lookup(pa.array(list(_SLOT_WEIGHTS))).find_indices(arguments.slots)
        filler_sums = sum_by_group(
            rows * len(block_weights) + blocks,
            block_weights[blocks],
            self.embed_fillers(arguments.fillers),
            row_count * len(block_weights),
        )
        slot_weights = np.full(len(rows), _SLOT_NAME_WEIGHT)
        syntax = sum_by_group(rows, slot_weights, _embed_names(arguments.slots), row_count)
        syntax += _FRAME_WEIGHT * _embed_names(compute_frames(batch, arguments).frames)
        return normalize_rows(np.hstack([filler_sums.reshape(row_count, -1), syntax]))


def _embed_names(names: pa.Array) -> np.ndarray:
    """Return nearly orthogonal unit vectors (names, 64), whose signs are the bits of a hash."""
    bits = np.unpackbits(hash_rows(names).view(np.uint8)).reshape(-1, 64)
    return (2.0 * bits - 1) / 8
