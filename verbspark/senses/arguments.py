"""A flattened view of the arguments in a batch of instances."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import hash_rows, hash_segments
from verbspark.arrays.offsets import compute_offsets
from verbspark.arrays.strings import decode_dictionary


class Arguments(NamedTuple):
    """The concatenated arguments of all instances. Strings may be dictionary-encoded."""

    offsets: np.ndarray  # int64 (instances + 1,)
    slots: pa.Array
    fillers: pa.Array
    instance_indices: np.ndarray  # (arguments,)

    @classmethod
    def from_batch(cls, batch: pa.RecordBatch) -> "Arguments":
        args = batch["args"]
        offsets = args.offsets.to_numpy().astype(np.int64)
        values = args.values[offsets[0] : offsets[-1]]
        instance_indices = np.repeat(np.arange(len(batch)), np.diff(offsets))
        return cls(
            offsets - offsets[0], values.field("slot"), values.field("filler"), instance_indices
        )

    def repeat_per_argument(self, values: np.ndarray) -> np.ndarray:
        """Expand `values` from shape (instances,) to (arguments,)."""
        return values.take(self.instance_indices)

    def count_per_instance(self, mask: np.ndarray) -> np.ndarray:
        """Count the true entries of `mask` (arguments,) in each instance."""
        return np.diff(compute_offsets(mask).take(self.offsets))

    def compute_patterns(self) -> pa.DictionaryArray:
        """Return the slots of each instance, joined as in `subj/dobj/prep_with`."""
        codes = pc.dictionary_encode(pa.array(hash_segments(self.offsets, hash_rows(self.slots))))
        representatives = np.empty(len(codes.dictionary), np.int64)
        representatives[codes.indices.to_numpy()] = np.arange(len(codes))
        slots = pa.LargeListArray.from_arrays(self.offsets, self.slots).take(representatives)
        slots = pa.LargeListArray.from_arrays(
            slots.offsets, decode_dictionary(slots.values).cast(pa.string())
        )
        return pa.DictionaryArray.from_arrays(codes.indices, pc.binary_join(slots, "/"))
