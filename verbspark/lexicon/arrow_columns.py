"""Build nested and string Arrow columns from flat ones."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def to_array(column: Any) -> pa.Array:
    """Convert `column`, a NumPy, chunked or plain Arrow array, to one contiguous Arrow array."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column if isinstance(column, pa.Array) else pa.array(column)


def build_structs(columns: dict[str, Any], null_mask: np.ndarray | None = None) -> pa.StructArray:
    """Return a struct array with a field for each of `columns`, null where `null_mask` is true."""
    fields, mask = list(map(to_array, columns.values())), null_mask
    return pa.StructArray.from_arrays(
        fields, list(columns), mask=mask if mask is None else pa.array(mask)
    )


def build_lists(group_indices: np.ndarray, group_count: int, values: Any) -> pa.ListArray:
    """Split `values` (rows,) into `group_count` lists by the sorted `group_indices` (rows,)."""
    offsets = np.searchsorted(group_indices, np.arange(group_count + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, to_array(values))


def build_struct_lists(
    group_indices: np.ndarray, group_count: int, columns: dict[str, Any]
) -> pa.ListArray:
    """Apply `build_lists` to the rows of `columns`."""
    return build_lists(group_indices, group_count, build_structs(columns))


def build_empty_lists(value_type: pa.DataType, list_count: int) -> pa.ListArray:
    """Return `list_count` empty lists of `value_type`."""
    return build_lists(np.empty(0, np.int64), list_count, pa.array([], value_type))


def join_strings(*columns: Any, separator: str = "") -> pa.Array:
    """Concatenate `columns` row by row with `separator`. A row that has a null is null."""
    return pc.binary_join_element_wise(*columns, separator)
