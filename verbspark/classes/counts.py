"""Senses as rows of slot counts or pattern counts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.arrays.lookup import Lookup
from verbspark.arrays.strings import encode_sorted
from verbspark.senses.profiles import SenseProfiles


def build_sense_count_matrix(
    profiles: SenseProfiles, feature_type: str
) -> tuple[sparse.csr_array, pa.Array]:
    """Return counts (senses, features) from `profiles`, and the sorted feature names.

    `feature_type` is "slots" or "patterns". Instances without arguments are not counted.
    """
    table = profiles.patterns.filter(pc.field("pattern") != "")
    rows = Lookup(profiles.senses["sense"]).find_indices(table["sense"])
    columns, names = encode_sorted(table["pattern"])
    shape = len(profiles.senses), len(names)
    counts = sparse.csr_array((table["count"].to_numpy(), (rows, columns)), shape)
    if feature_type == "patterns":
        return counts, names
    slots = pc.split_pattern(names, "/")
    columns, names = encode_sorted(slots.flatten())
    cells = np.ones(len(columns), np.int64), (pc.list_parent_indices(slots).to_numpy(), columns)
    counts = counts @ sparse.csr_array(cells, (len(slots), len(names)))
    return counts.sorted_indices(), names


class PooledCounts(NamedTuple):
    counts: sparse.csr_array  # (rows, features)
    main_senses: np.ndarray  # (rows,) the index of each row's largest sense
    row_indices: np.ndarray  # (senses,)


def pool_small_senses(senses: pa.Table, counts: sparse.csr_array, min_count: int) -> PooledCounts:
    """Add the `counts` of `senses` with under `min_count` instances to their verb's largest."""
    verbs, sizes = encode_sorted(senses["verb"])[0], senses["count"].to_numpy()
    order, indices = np.lexsort((-sizes, verbs)), np.arange(len(senses))
    largest_senses = order[np.searchsorted(verbs[order], verbs)]
    main_senses, row_indices = np.unique(
        np.where(sizes < min_count, largest_senses, indices), return_inverse=True
    )
    memberships = sparse.csr_array((np.ones(len(senses), np.int64), (row_indices, indices)))
    return PooledCounts((memberships @ counts).sorted_indices(), main_senses, row_indices)
