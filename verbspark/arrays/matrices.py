"""Conversion between NumPy matrices and Arrow columns with a value for each row."""

import numpy as np
import pyarrow as pa


def to_list_array(matrix: np.ndarray) -> pa.ListArray:
    """Return the rows of `matrix` (rows, columns) as lists."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def to_matrix(lists: pa.ChunkedArray) -> np.ndarray:
    """Invert `to_list_array`, for at least one row."""
    return lists.combine_chunks().flatten().to_numpy().reshape(len(lists), -1)


def pack_rows(matrix: np.ndarray) -> pa.Array:
    """Return the rows of `matrix` as binary values, which Parquet stores faster than lists."""
    row_type = pa.binary(matrix.shape[1] * matrix.itemsize)
    data = pa.py_buffer(np.ascontiguousarray(matrix))
    return pa.Array.from_buffers(row_type, len(matrix), [None, data])


def unpack_rows(column: pa.ChunkedArray, dtype: type) -> np.ndarray:
    """Invert `pack_rows`, for a matrix of `dtype`."""
    values = column.combine_chunks()
    width = values.type.byte_width // np.dtype(dtype).itemsize
    cells: np.ndarray = np.frombuffer(
        values.buffers()[1], dtype, (values.offset + len(values)) * width
    )
    return cells.reshape(-1, width)[values.offset :]
