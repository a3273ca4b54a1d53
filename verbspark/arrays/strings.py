"""Conversion between Arrow string columns and integer codes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns


def encode_sorted(
    strings: pa.Array | pa.ChunkedArray, *, encode_nulls: bool = False
) -> tuple[np.ndarray, pa.Array]:
    """Return the int64 codes (n,) of `strings` (n,), and the sorted vocabulary that they index.

    Null has the code -1, or with `encode_nulls` is the last entry of the vocabulary.
    """
    encoded = pc.dictionary_encode(strings)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    indices, vocabulary, null_code = encoded.indices, encoded.dictionary.take(order), -1
    if encoded.null_count:
        indices = indices.fill_null(-1)
        if encode_nulls:
            null_code = len(vocabulary)
            vocabulary = pa.concat_arrays([vocabulary, pa.nulls(1, vocabulary.type)])
    return np.append(np.argsort(order), null_code)[indices.to_numpy()], vocabulary


def take_encoded(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array | pa.ChunkedArray:
    """Return `column[rows]`. Strings, and only they, get a dictionary of their distinct values."""
    # `columns` reads the buffers as its own type, and Arrow cannot unify dictionaries with nulls.
    if column.type != columns.COLUMN_TYPE or any(c.dictionary.null_count for c in column.chunks):
        column = decode_dictionary(column)
        if column.type not in (pa.string(), pa.large_string()):
            return column.take(rows)
        column = column.cast(pa.string())
    encoded = pc.dictionary_encode(column)
    encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    values = columns.take_rows(encoded, rows)
    return columns.replace_dictionary(values, values.dictionary)


def find_indices(values: Any, vocabulary: Any) -> np.ndarray:
    """Return the int64 index of each of `values` (n,) in `vocabulary`, or -1."""
    return np.asarray(pc.index_in(values, vocabulary).fill_null(-1), np.int64)


def decode_dictionary(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return `column` without dictionary encoding."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
