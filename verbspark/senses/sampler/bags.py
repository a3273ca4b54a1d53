"""The sampler's input: each instance is a verb index, a bag of feature indices and a count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verbspark.arrays.jit import jit_in_place, to_read_only
from verbspark.arrays.lookup import GOLDEN_GAMMA, mix_bits
from verbspark.arrays.offsets import compute_offsets


class Bags(NamedTuple):
    """Instance i has the features `features[offsets[i] : offsets[i + 1]]`."""

    verbs: np.ndarray  # int32 (instances,)
    offsets: np.ndarray  # int64 (instances + 1,)
    features: np.ndarray  # int32
    counts: np.ndarray  # int64 (instances,)

    @classmethod
    def from_lists(
        cls,
        verbs: Sequence[int] | np.ndarray,
        features: Sequence[Sequence[int]],
        counts: Sequence[int] | np.ndarray | None = None,
    ) -> "Bags":
        """Build from one entry per instance in `verbs`, `features` and `counts` (default: 1)."""
        return cls(
            np.array(verbs, np.int32),
            compute_offsets(np.array([len(bag) for bag in features], np.int64)),
            np.array([feature for bag in features for feature in bag], np.int32),
            np.ones(len(verbs), np.int64) if counts is None else np.array(counts, np.int64),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Bags"]) -> "Bags":
        parts = parts or [cls.from_lists([], [])]
        return cls(
            np.concatenate([part.verbs for part in parts]),
            compute_offsets(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, indices: np.ndarray) -> "Bags":
        """Return the instances at `indices`."""
        offsets, features = take_segments(self.offsets, self.features, indices)
        return Bags(self.verbs[indices], offsets, features, self.counts[indices])

    def sort_and_hash(self) -> tuple["Bags", np.ndarray]:
        """Return a copy with each bag sorted, and a uint64 hash of each verb and bag."""
        features, hashes = self.features.astype(np.int32), self.verbs.astype(np.uint64)
        _sort_and_hash(self.offsets, features, hashes)
        return self._replace(features=features), hashes


def sort_indices_by_key(indices: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Sort `indices` stably by `keys[indices]`. A counting sort, for small non-negative keys."""
    keys, sorted_indices = keys.take(indices), np.empty_like(indices)
    _scatter_by_key(indices, keys, compute_offsets(np.bincount(keys)), sorted_indices)
    return sorted_indices


def take_segments(
    offsets: np.ndarray, values: np.ndarray, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return offsets and values of `values[offsets[i] : offsets[i + 1]]` for i in `indices`."""
    starts = offsets.take(indices).astype(np.int64, copy=False)
    new_offsets = compute_offsets(offsets[1:].take(indices) - starts)
    new_values = np.empty(new_offsets[-1], values.dtype)
    _copy_segments(starts, to_read_only(values), new_offsets, new_values)
    return new_offsets, new_values


@jit_in_place
def _scatter_by_key(
    indices: np.ndarray, keys: np.ndarray, next_positions: np.ndarray, sorted_indices: np.ndarray
) -> None:
    for i in range(len(keys)):
        sorted_indices[next_positions[keys[i]]] = indices[i]
        next_positions[keys[i]] += 1


@jit_in_place
def _copy_segments(
    starts: np.ndarray, values: np.ndarray, new_offsets: np.ndarray, new_values: np.ndarray
) -> None:
    for i in range(len(starts)):
        for j in range(new_offsets[i + 1] - new_offsets[i]):
            new_values[np.uint64(new_offsets[i] + j)] = values[np.uint64(starts[i] + j)]


@jit_in_place
def _sort_and_hash(offsets: np.ndarray, features: np.ndarray, hashes: np.ndarray) -> None:
    """Sort each bag, and hash it into its entry of `hashes`."""
    for i in range(len(hashes)):
        start, end = offsets[i], offsets[i + 1]
        for j in range(start + 1, end):
            while j > start and features[j - 1] > features[j]:
                features[j - 1], features[j] = features[j], features[j - 1]
                j -= 1
        bag_hash = mix_bits(hashes[i] + GOLDEN_GAMMA)
        for j in range(start, end):
            bag_hash = mix_bits(bag_hash + np.uint64(features[j]) + GOLDEN_GAMMA)
        hashes[i] = bag_hash
