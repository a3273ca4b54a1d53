"""The wire format of rows of counts: about two bytes per nonzero cell.

A cell is two LEB128 varints: the number of zero cells skipped, and the zigzag-encoded value.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from verbspark.arrays import simd
from verbspark.arrays.jit import jit_in_place, jit_inline
from verbspark.arrays.simd import LANES
from verbspark.senses.sampler.bags import take_segments

_MAX_GAP_BYTES = 2
_MASK_BITS = 64


class PackedRows(NamedTuple):
    """Row i is `data[offsets[i] : offsets[i + 1]]`. The field names are checkpoint columns."""

    offsets: np.ndarray
    data: np.ndarray  # uint8

    @staticmethod
    def from_dense(dense: np.ndarray) -> "PackedRows":
        """Pack `dense` (rows, padded topics)."""
        max_cell_bytes = _MAX_GAP_BYTES + -(-8 * dense.itemsize // 7)
        # Untouched pages take no memory, so this saves a scan to count the nonzero cells.
        buffer = np.empty(dense.size * max_cell_bytes, np.uint8)
        offsets = np.zeros(len(dense) + 1, np.int64)
        _pack_rows(dense, offsets, buffer)
        return _narrow_offsets(offsets, buffer[: offsets[-1]].copy())

    @property
    def row_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.data.nbytes

    def take(self, rows: np.ndarray) -> "PackedRows":
        return _narrow_offsets(*take_segments(self.offsets, self.data, rows))

    def add_to(self, dense: np.ndarray, rows: np.ndarray, sign: int = 1) -> None:
        """Compute `dense[rows] += sign * self`."""
        _add_rows(dense, rows.astype(np.int32, copy=False), self.offsets, self.data, sign)

    def to_sparse(self, topic_count: int, dtype: Any) -> sparse.csr_array:
        """Return the rows as CSR (rows, `topic_count`) of `dtype`."""
        cell_count = np.count_nonzero(self.data < 128) // 2
        values, topics = np.empty(cell_count, dtype), np.empty(cell_count, np.int32)
        cell_offsets = np.zeros(len(self.offsets), np.int32)
        _unpack_rows(self.offsets, self.data, values, topics, cell_offsets)
        return sparse.csr_array((values, topics, cell_offsets), (self.row_count, topic_count))


def _narrow_offsets(offsets: np.ndarray, data: np.ndarray) -> PackedRows:
    return PackedRows(offsets.astype(np.uint32 if len(data) < 2**32 else np.int64), data)


@jit_in_place
def _pack_rows(dense: np.ndarray, offsets: np.ndarray, buffer: np.ndarray) -> None:
    cells, width = simd.get_pointer(dense), dense.shape[1]
    data, end = simd.get_pointer(buffer), offsets[0]
    for row in range(len(dense)):
        start, next_topic = row * width, 0
        for first_topic in range(0, width, _MASK_BITS):
            mask = 0
            for k in range(0, _MASK_BITS, LANES):
                if first_topic + k < width:
                    mask |= simd.get_nonzero_mask(simd.load(cells, start + first_topic + k)) << k
            while mask:
                topic = first_topic + simd.count_trailing_zeros(mask)
                value = np.int64(cells[start + topic])
                end = _write_varint(data, end, np.uint64(topic - next_topic))
                end = _write_varint(data, end, np.uint64(value << 1 ^ value >> 63))
                mask, next_topic = mask & mask - 1, topic + 1
        offsets[row + 1] = end


@jit_in_place
def _add_rows(
    dense: np.ndarray, rows: np.ndarray, offsets: np.ndarray, packed: np.ndarray, sign: int
) -> None:
    cells, data, position = simd.get_pointer(dense), simd.get_pointer(packed), np.int64(0)
    for i in range(len(rows)):
        cell = rows[i] * dense.shape[1] - 1
        while position < offsets[i + 1]:
            step, value, position = _read_cell(data, position)
            cell += step
            cells[cell] += sign * value


@jit_in_place
def _unpack_rows(
    offsets: np.ndarray,
    packed: np.ndarray,
    values: np.ndarray,
    topics: np.ndarray,
    cell_offsets: np.ndarray,
) -> None:
    data, position, cell = simd.get_pointer(packed), np.int64(0), 0
    for row in range(1, len(offsets)):
        topic = -1
        while position < offsets[row]:
            step, values[cell], position = _read_cell(data, position)
            topic += step
            topics[cell], cell = topic, cell + 1
        cell_offsets[row] = cell


@jit_inline
def _read_cell(data: np.ndarray, position: int) -> tuple[np.int64, np.int64, int]:
    """Return the cell's distance from the previous one, its value, and the next position."""
    gap, position = _read_varint(data, position)
    zigzag, position = _read_varint(data, position)
    return np.int64(gap) + 1, np.int64(zigzag >> np.uint64(1)) ^ -(np.int64(zigzag) & 1), position


@jit_inline
def _write_varint(data: np.ndarray, position: int, value: np.uint64) -> int:
    while value >= 128:
        data[position] = np.uint8(value | np.uint64(128))
        value, position = value >> np.uint64(7), position + 1
    data[position] = np.uint8(value)
    return position + 1


@jit_inline
def _read_varint(data: np.ndarray, position: int) -> tuple[np.uint64, int]:
    value, shift = np.uint64(data[position] & 127), np.uint64(0)
    while data[position] >= 128:
        position, shift = position + 1, shift + np.uint64(7)
        value |= np.uint64(data[position] & 127) << shift
    return value, position + 1
