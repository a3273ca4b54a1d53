"""Serialise nested Arrow columns to JSON without creating a Python object per value."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.columns import get_string_buffers
from verbspark.lexicon.arrow_columns import to_array

_TEXT_TYPE = pa.large_string()
_LITERAL_TYPE_PREDICATES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)


def serialize_json(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the JSON text of each value of `column`."""
    values = to_array(column)
    if pa.types.is_struct(values.type):
        fragments: list[Any] = []
        for field, child in zip(values.type, values.flatten(), strict=True):
            fragments += [f",{json.dumps(field.name)}:", serialize_json(child)]
        texts = _join_fragments("{" + fragments[0][1:], *fragments[1:], "}")
    elif pa.types.is_list(values.type):
        offsets = pc.subtract(values.offsets, values.offsets[0])
        items = pa.ListArray.from_arrays(offsets, serialize_json(values.flatten()))
        texts = _join_fragments("[", pc.binary_join(items, pa.scalar(",", _TEXT_TYPE)), "]")
    elif pa.types.is_string(values.type):
        texts = _join_fragments('"', _escape_strings(values).cast(_TEXT_TYPE), '"')
    elif any(is_type(values.type) for is_type in _LITERAL_TYPE_PREDICATES):
        encoded = pc.dictionary_encode(values)  # to format each distinct value once
        texts = encoded.dictionary.cast(_TEXT_TYPE).take(encoded.indices)
    else:  # such as a dictionary of strings, which must be quoted: the report runs this as a script
        return serialize_json(values.cast(pa.string()))
    return pc.if_else(values.is_null(), "null", texts) if values.null_count else texts


def serialize_json_arrays(values: pa.Array, offsets: np.ndarray) -> list[bytes]:
    """Return each `values[offsets[i] : offsets[i + 1]]` as a JSON array in UTF-8."""
    values, offsets = values[offsets[0] : offsets[-1]], offsets - offsets[0]
    if pa.types.is_string(values.type) and not values.null_count:
        texts, quote = _escape_strings(values), b'"'  # quoted by the separator, without a copy
    else:
        texts, quote = serialize_json(values), b""
    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), texts)
    joined = pc.binary_join(lists, pa.scalar(quote + b"," + quote, texts.type))
    return [
        b"[%b%b%b]" % (quote, text.as_buffer(), quote) if length else b"[]"
        for text, length in zip(joined, np.diff(offsets), strict=True)
    ]


def _escape_strings(strings: pa.StringArray) -> pa.StringArray:
    offsets, data = get_string_buffers(strings)
    data = data[offsets[0] : offsets[-1]]
    special_bytes = [byte for byte in b'\\"' if byte in data]  # the backslash must be first
    if data.min(initial=255) < 32:
        special_bytes += np.unique(data[data < 32]).tolist()
    for character in map(chr, special_bytes):
        strings = pc.replace_substring(strings, character, json.dumps(character)[1:-1])
    return strings


def _join_fragments(*fragments: Any) -> pa.Array:
    arguments = (
        pa.scalar(fragment, _TEXT_TYPE) if isinstance(fragment, str) else fragment
        for fragment in (*fragments, "")
    )
    return pc.binary_join_element_wise(*arguments)
