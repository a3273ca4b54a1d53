"""Vectorised sums of integer counts by integer keys."""

from typing import NamedTuple

import numpy as np

from verbspark.arrays.ranking import argsort_integers


class SparseCounts(NamedTuple):
    """A matrix of groups by items, in coordinate format, sorted by group and then by item."""

    group_indices: np.ndarray
    item_indices: np.ndarray
    counts: np.ndarray
    multiplicities: np.ndarray  # the number of input rows summed into each entry

    @classmethod
    def from_coordinates(
        cls, group_indices: np.ndarray, item_indices: np.ndarray, counts: np.ndarray
    ) -> "SparseCounts":
        """Sum `counts` (rows,) over equal pairs of `group_indices` and `item_indices` (rows,)."""
        item_bits = int(item_indices.max(initial=0)).bit_length()
        keys = group_indices.astype(np.int64) << item_bits | item_indices
        order = argsort_integers(keys)
        keys, sums, multiplicities = keys[order], counts[order], np.ones(len(keys), np.int64)
        if (is_repeat := keys[1:] == keys[:-1]).any():
            starts = np.flatnonzero(np.append(True, ~is_repeat))
            keys, sums = keys[starts], np.add.reduceat(sums, starts)
            multiplicities = np.diff(starts, append=len(order))
        return cls(keys >> item_bits, keys & ((1 << item_bits) - 1), sums, multiplicities)

    def find_rows(self, group_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
        """Return the row of each pair of `group_indices` and `item_indices`, which must exist."""
        keys = self.group_indices << 32 | self.item_indices
        return np.searchsorted(keys, group_indices << 32 | item_indices)

    def merge_groups(self, new_group_indices: np.ndarray) -> "SparseCounts":
        """Sum the groups that `new_group_indices` (groups,) maps to the same index."""
        return self.from_coordinates(
            new_group_indices[self.group_indices], self.item_indices, self.counts
        )


def sum_counts(group_indices: np.ndarray, counts: np.ndarray, group_count: int) -> np.ndarray:
    """Return int64 (group_count,): the exact sum of `counts` (rows,) by `group_indices` (rows,)."""
    sums = np.zeros(group_count, np.int64)
    np.add.at(sums, group_indices, counts)
    return sums
