"""Serialise the report's data as scripts, since a browser cannot fetch JSON from a file: URL.

A section, such as `verbs`, has an index of its entries' keys and counts. The entries are in
numbered shards of about `_BYTES_PER_SHARD`, which pages load on demand. A shard is columnar: it has
an array for each scalar field and one of lengths for each list, in the depth-first order of the
section's `layout`. So each value is copied once, however deeply it is nested.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.columns import get_string_buffers
from verbspark.lexicon.arrow_columns import to_array
from verbspark.lexicon.json_text import serialize_json_arrays

_BYTES_PER_SHARD = 400_000
_SHARDS_PER_BATCH = 20  # small enough for the processor's cache

SiteFile = tuple[str, bytes]  # relative path and UTF-8 content
_Leaf = tuple[pa.Array, np.ndarray]  # values, and the offsets (entries + 1,) of each entry's ones


def build_data_file(name: str, value: Any) -> SiteFile:
    """Return the script from which `loadData(name)` gets the JSON-serialisable `value`."""
    return _build_script(
        name, json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    )


def generate_section_files(
    name: str, entries: pa.Table, index_columns: Sequence[str]
) -> Iterator[SiteFile]:
    """Yield the shards of `entries`, then the index `name` of `index_columns`, the key first."""
    leaves: list[_Leaf] = []
    layout = _append_leaves(entries.to_struct_array(), np.arange(len(entries) + 1), leaves)
    byte_ends = np.sum([_estimate_byte_offsets(*leaf) for leaf in leaves], axis=0)[1:]
    starts = np.flatnonzero(np.diff(byte_ends // _BYTES_PER_SHARD, prepend=-1))
    bounds = np.append(starts, len(entries))
    for first_shard in range(0, len(starts), _SHARDS_PER_BATCH):
        batch_bounds = bounds[first_shard : first_shard + _SHARDS_PER_BATCH + 1]
        columns = [
            serialize_json_arrays(values, offsets[batch_bounds]) for values, offsets in leaves
        ]
        for index, arrays in enumerate(zip(*columns, strict=True), first_shard):
            yield _build_script(f"{name}-{index}", b"[%b]" % b",".join(arrays))
    yield build_index_file(
        name, entries.select(index_columns), starts=starts.tolist(), layout=layout
    )


def build_index_file(name: str, table: pa.Table, **shard_fields: Any) -> SiteFile:
    """Return the index of the section `name`, whose key is the first column of `table`."""
    index = {"key": table.column_names[0], "columns": table.to_pydict(), **shard_fields}
    return build_data_file(name, index)


def _append_leaves(column: Any, offsets: np.ndarray, leaves: list[_Leaf]) -> Any:
    """Append the arrays of `column` to `leaves`, and return its layout.

    A layout is `{field: layout}`, `[layout]`, or None for values that are serialised whole.
    """
    values = to_array(column)
    if pa.types.is_struct(values.type) and not values.null_count:
        fields = zip(values.type.names, values.flatten(), strict=True)
        return {name: _append_leaves(child, offsets, leaves) for name, child in fields}
    if pa.types.is_list(values.type) and not values.null_count:
        leaves.append((pc.list_value_length(values), offsets))
        item_offsets = values.offsets.to_numpy()
        return [_append_leaves(values.flatten(), item_offsets[offsets] - item_offsets[0], leaves)]
    leaves.append((values, offsets))
    return None


def _estimate_byte_offsets(values: pa.Array, offsets: np.ndarray) -> np.ndarray:
    """Return about how many bytes of JSON precede each of `offsets` into `values`."""
    byte_offsets = 3 * offsets.astype(np.int64)
    if pa.types.is_string(values.type) and len(values):
        string_offsets = get_string_buffers(values)[0]
        byte_offsets += string_offsets[offsets] - string_offsets[0]
    return byte_offsets


def _build_script(name: str, json_text: bytes) -> SiteFile:
    return f"data/{name}.js", b'receive("%b",%b)\n' % (name.encode(), json_text)
