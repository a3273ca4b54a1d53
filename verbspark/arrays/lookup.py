"""Find rows of strings in a vocabulary, at a cost that does not grow with the vocabulary.

Rows are compared by 64-bit hash. A billion distinct rows looked up among a million have one
chance in 18,000 of a single hash collision.
"""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

from verbspark.arrays.jit import jit_in_place, jit_portable, to_read_only
from verbspark.arrays.simd import get_pointer, prefetch

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment
_PREFETCH_DISTANCE = 16
_FIND, _INSERT_ALL, _INSERT_NEW = range(3)

Column: TypeAlias = pa.Array | pa.ChunkedArray


class Lookup:
    """An open-addressing hash table over a vocabulary of distinct rows, given as `columns`."""

    def __init__(self, *columns: Column) -> None:
        self.hashes = hash_rows(*columns)
        self.slots, indices = _create_slots(self.hashes), np.empty(len(self.hashes), np.int32)
        _probe_slots(self.slots, self.hashes, indices, self.hashes, indices, _INSERT_ALL)

    def find_indices(self, *columns: Column) -> np.ndarray:
        """Return the vocabulary index (rows,) of each row of `columns`, or -1."""
        if len(columns) == 1 and isinstance(encoded := columns[0], pa.DictionaryArray):
            values = pa.concat_arrays([encoded.dictionary, pa.nulls(1, encoded.dictionary.type)])
            return self.find_indices(values).take(_get_codes(encoded))
        hashes = hash_rows(*columns)
        indices = np.empty(len(hashes), np.int32)
        _probe_slots(self.slots, self.hashes, indices, hashes, indices, _FIND)
        return indices


def factorize_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each distinct value in `hashes` (n,), and the codes (n,).

    Codes are assigned in order of first appearance.
    """
    codes, first_indices = np.empty((2, len(hashes)), np.int32)
    slots, keys = _create_slots(hashes), np.empty_like(hashes)
    count = _probe_slots(slots, keys, first_indices, hashes, codes, _INSERT_NEW)
    return first_indices[:count], codes


def hash_rows(*columns: Column) -> np.ndarray:
    """Return a uint64 hash (rows,) of each row of `columns`.

    Columns hold strings or integers, and may be dictionary-encoded. Null hashes as a value.
    """
    hashes = _hash_column(columns[0])
    for column in columns[1:]:
        hashes = hashes * GOLDEN_GAMMA + _hash_column(column)
    return hashes


def _hash_column(column: Column) -> np.ndarray:
    if isinstance(column, pa.ChunkedArray):
        return np.concatenate([np.empty(0, np.uint64), *map(_hash_column, column.chunks)])
    if pa.types.is_dictionary(column.type):
        hashes = np.append(_hash_column(column.dictionary), np.uint64(0))
        return hashes.take(_get_codes(column))
    if len(column) == 0:
        return np.empty(0, np.uint64)
    if pa.types.is_integer(column.type):
        numbers = column.fill_null(-1) if column.null_count else column
        _hash_integers(hashes := numbers.to_numpy().astype(np.uint64))
        return hashes
    strings = column.cast(pa.large_string())
    _, offsets, data = strings.buffers()
    ends = np.frombuffer(offsets, np.int64)[strings.offset :][: len(column) + 1]
    hashes = hash_segments(ends, np.frombuffer(data or b"", np.uint8))
    if column.null_count:
        hashes[column.is_null().to_numpy(zero_copy_only=False)] = 0
    return hashes


def _get_codes(column: pa.DictionaryArray) -> np.ndarray:
    """Return the dictionary indices of `column`, with the dictionary's length for null."""
    codes = column.indices
    return (codes.fill_null(len(column.dictionary)) if column.null_count else codes).to_numpy()


def _create_slots(hashes: np.ndarray) -> np.ndarray:
    return np.full(2 << len(hashes).bit_length(), -1, np.int32)


def hash_segments(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Return a uint64 hash of each `data[offsets[i] : offsets[i + 1]]`. `data` is unsigned."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    _hash_segments(to_read_only(offsets), to_read_only(data), hashes)
    return hashes


@jit_portable
def mix_bits(value: np.uint64) -> np.uint64:
    """Apply SplitMix64's finaliser to `value`: a hash, or a random number for a counter."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@jit_in_place
def _hash_integers(numbers: np.ndarray) -> None:
    for i in range(len(numbers)):
        numbers[i] = mix_bits(numbers[i] + np.uint64(1))


@jit_in_place
def _hash_segments(offsets: np.ndarray, data: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(hashes)):
        value = GOLDEN_GAMMA
        for j in range(offsets[i], offsets[i + 1]):
            value = mix_bits(value + np.uint64(data[j]))
        hashes[i] = value


@jit_in_place
def _probe_slots(
    slots: np.ndarray,
    keys: np.ndarray,
    key_rows: np.ndarray,
    queries: np.ndarray,
    indices: np.ndarray,
    mode: int,
) -> int:
    """Fill `indices` with the index of each of `queries` in `keys`, or -1. `slots` has those.

    Depending on `mode`, first append each query to `keys`, and its index to `key_rows`. Return
    how many were appended.
    """
    shift, mask, key_count = np.uint64(8), len(slots) - 1, 0
    for i in range(len(queries)):
        # A large table has two cache misses per row, so prefetch the slots and keys of later rows.
        if i + 2 * _PREFETCH_DISTANCE < len(queries):
            far, near = queries[i + 2 * _PREFETCH_DISTANCE], queries[i + _PREFETCH_DISTANCE]
            prefetch(get_pointer(slots), np.int64(far >> shift) & mask)
            prefetch(get_pointer(keys), slots[np.int64(near >> shift) & mask])
        slot = np.int64(queries[i] >> shift) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != queries[i]:
            slot = (slot + 1) & mask
        if mode == _INSERT_ALL or (mode == _INSERT_NEW and slots[slot] < 0):
            slots[slot], keys[key_count], key_rows[key_count] = key_count, queries[i], i
            key_count += 1
        indices[i] = slots[slot]
    return key_count
