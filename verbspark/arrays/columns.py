"""Operations on dictionary-encoded string columns that process each distinct value once.

A code is an index into a column's dictionary, with -1 for null.
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

COLUMN_TYPE = pa.dictionary(pa.int32(), pa.string())
_SMALL_DICTIONARY_SIZE = 200  # up to this size, a Python loop is faster than an Arrow call
_MAX_COMPARISON_COUNT = 10  # up to this count, comparisons with codes are faster than a gather


def get_string_buffers(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Return views of the offsets, shape (rows + 1,), and of the bytes of `strings`."""
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    return offsets, np.frombuffer(data or b"", np.uint8)


def from_codes(codes: np.ndarray, values: pa.Array | Sequence[str]) -> pa.DictionaryArray:
    """Build the column `values[codes]`. A negative code gives null."""
    codes, validity_bitmap = np.ascontiguousarray(codes, np.int32), None
    if len(codes) and codes.min() < 0:
        validity_bitmap = pa.py_buffer(np.packbits(codes >= 0, bitorder="little"))
        codes = np.maximum(codes, 0)
    dictionary = values if isinstance(values, pa.Array) else pa.array(values, pa.string())
    return pa.DictionaryArray.from_buffers(
        COLUMN_TYPE, len(codes), [validity_bitmap, pa.py_buffer(codes)], dictionary
    )


def from_values(values: Iterable[str | None]) -> pa.DictionaryArray:
    return pa.array(list(values), pa.string()).dictionary_encode()


def from_constant(value: str | None, length: int) -> pa.DictionaryArray:
    return from_codes(np.full(length, -1 if value is None else 0, np.int32), [value or ""])


def get_codes(column: pa.DictionaryArray) -> np.ndarray:
    """Return the codes of `column`, shape (rows,). The array may be read-only."""
    indices = column.indices
    if not indices.null_count:
        return indices.to_numpy()
    end = indices.offset + len(indices)
    validity_bitmap, data = indices.buffers()
    is_valid = np.unpackbits(np.frombuffer(validity_bitmap, np.uint8), count=end, bitorder="little")
    return np.where(is_valid, np.frombuffer(data, np.int32, end), np.int32(-1))[indices.offset :]


def replace_dictionary(column: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """Replace dictionary entry i of `column` with `values[i]`, and merge equal entries."""
    encoded = values.dictionary_encode()
    if len(encoded.dictionary) == len(values):
        return pa.DictionaryArray.from_arrays(column.indices, values, safe=False)
    return from_codes(_take_codes(get_codes(encoded), get_codes(column)), encoded.dictionary)


def _take_codes(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `codes[rows]`, with -1 for a negative row."""
    if not len(codes):
        return np.full(len(rows), -1, np.int32)
    row_codes = codes.take(rows, mode="clip")
    if len(rows) and rows.min() < 0:
        row_codes[rows < 0] = -1
    return row_codes


def map_values(column: pa.DictionaryArray, function: Callable[[str], Any]) -> pa.DictionaryArray:
    """Apply `function` to each distinct value of `column`. Suitable for small dictionaries."""
    values = pa.array(list(map(function, _to_list(column.dictionary))), pa.string())
    return replace_dictionary(column, values)


def map_to_numpy(
    column: pa.DictionaryArray, function: Callable[[str], Any], dtype: Any
) -> np.ndarray:
    """Like `map_values`, for a `function` that returns `dtype`. The result has shape (rows,)."""
    return _expand_values(column, np.array(list(map(function, _to_list(column.dictionary))), dtype))


def expand_to_rows(column: pa.DictionaryArray, values: pa.Array) -> np.ndarray:
    """Return `values[code]` for each row of `column`; `values` is aligned with the dictionary."""
    return _expand_values(column, values.to_numpy(zero_copy_only=False))


def _expand_values(column: pa.DictionaryArray, values: np.ndarray) -> np.ndarray:
    if len(values) and (values == values[0]).all():
        return np.full(len(column), values[0])
    return values.take(get_codes(column))


def is_in(column: pa.DictionaryArray, values: Iterable[str]) -> np.ndarray:
    """Return whether each row of `column` is one of `values`, shape (rows,). Null is false."""
    dictionary, codes = column.dictionary, get_codes(column)
    if len(dictionary) <= _SMALL_DICTIONARY_SIZE:
        value_set = set(values)
        matches = [code for code, value in enumerate(_to_list(dictionary)) if value in value_set]
    else:
        matches = np.flatnonzero(
            pc.is_in(dictionary, pa.array(values, pa.string())).to_numpy(False)
        ).tolist()
    if len(matches) > _MAX_COMPARISON_COUNT:
        is_match = np.zeros(len(dictionary) + 1, bool)  # the last entry is for null
        is_match[matches] = True
        return is_match.take(codes)
    mask = np.zeros(len(codes), bool)
    for code in matches:
        mask |= codes == code
    return mask


def _to_list(strings: pa.StringArray) -> list[str]:
    return strings.to_numpy(zero_copy_only=False).tolist()


def take_rows(column: pa.DictionaryArray, rows: np.ndarray) -> pa.DictionaryArray:
    """Return `column[rows]` without unused dictionary entries. A negative row gives null."""
    codes, dictionary = _take_codes(get_codes(column), rows).astype(np.intp), column.dictionary
    is_used = np.zeros(len(dictionary) + 1, bool)
    is_used[codes] = True
    used_codes = np.flatnonzero(is_used[:-1])
    if len(used_codes) == len(dictionary):
        return from_codes(codes, dictionary)
    new_codes = np.full(len(is_used), -1, np.int32)
    new_codes[used_codes] = np.arange(len(used_codes))
    return from_codes(new_codes.take(codes), _take_strings(dictionary, used_codes))


def _take_strings(strings: pa.StringArray, rows: np.ndarray) -> pa.StringArray:
    indices = pa.Array.from_buffers(
        pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]
    )
    return pc.call_function("array_take", [strings, indices])


def replace_rows(
    column: pa.DictionaryArray, rows: np.ndarray, values: pa.DictionaryArray
) -> pa.DictionaryArray:
    """Return a copy of `column` with `values[i]` at index `rows[i]`."""
    if not len(rows):
        return column
    merged = pa.concat_arrays([column.dictionary, values.dictionary]).dictionary_encode()
    column_mapping, value_mapping = np.split(get_codes(merged), [len(column.dictionary)])
    is_identity = not len(column_mapping) or column_mapping[-1] == len(column_mapping) - 1
    codes = get_codes(column)
    codes = codes.copy() if is_identity else _take_codes(column_mapping, codes)
    codes[rows] = _take_codes(value_mapping, get_codes(values))
    return from_codes(codes, merged.dictionary)


def fill_null(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Replace each null in `column` with ''."""
    if not column.null_count:
        return column
    return replace_with_constant(column, np.flatnonzero(get_codes(column) < 0), "")


def replace_with_constant(
    column: pa.DictionaryArray, rows: np.ndarray, value: str
) -> pa.DictionaryArray:
    """Return a copy of `column` with `value` at each index in `rows`."""
    return replace_rows(column, rows, from_constant(value, len(rows)))


def find_distinct_rows(*columns: pa.DictionaryArray) -> tuple[np.ndarray, np.ndarray]:
    """Return one row index per distinct tuple of `columns`, and the inverse, as `np.unique`."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        keys = keys * (len(column.dictionary) + 1) + get_codes(column) + 1
    combinations = pa.array(keys).dictionary_encode()
    rows, inverse = np.zeros(len(combinations.dictionary), np.int64), get_codes(combinations)
    rows[inverse] = np.arange(len(keys))
    return rows, inverse


def take_values(column: pa.DictionaryArray, rows: np.ndarray) -> list[Any]:
    """Return `column[rows]` as a list, with None for null."""
    return _to_list(column.take(rows).dictionary_decode())


def map_combinations(
    function: Callable[..., Any], *columns: pa.DictionaryArray
) -> pa.DictionaryArray:
    """Apply `function` to each distinct tuple of `columns`. Null is passed as None."""
    rows, inverse = find_distinct_rows(*columns)
    arguments = [take_values(column, rows) for column in columns]
    results = from_values(map(function, *arguments))
    return from_codes(get_codes(results).take(inverse), results.dictionary)


def translate_values(
    column: pa.DictionaryArray, mapping: Mapping[str, str | None]
) -> pa.DictionaryArray:
    """Replace each value of `column` that is a key of `mapping`."""
    if not mapping:
        return column
    if len(column.dictionary) <= _SMALL_DICTIONARY_SIZE:
        has_match = not mapping.keys().isdisjoint(_to_list(column.dictionary))
        return map_values(column, lambda value: mapping.get(value, value)) if has_match else column
    key_indices = pc.index_in(column.dictionary, pa.array(mapping, pa.string()))
    if key_indices.null_count == len(key_indices):
        return column
    replacements = pa.array(mapping.values(), pa.string()).take(key_indices)
    values = pc.if_else(key_indices.is_valid(), replacements, column.dictionary)
    return replace_dictionary(column, values)


def to_lowercase(column: pa.DictionaryArray) -> pa.DictionaryArray:
    values = _map_non_ascii(pc.ascii_lower(column.dictionary), str.lower)
    return column if values.equals(column.dictionary) else replace_dictionary(column, values)


def normalize_nfc(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Convert `column` to Unicode normal form C, so that each accent has one encoding."""
    values = _map_non_ascii(column.dictionary, lambda word: unicodedata.normalize("NFC", word))
    return column if values.equals(column.dictionary) else replace_dictionary(column, values)


def _map_non_ascii(strings: pa.StringArray, function: Callable[[str], str]) -> pa.StringArray:
    if get_string_buffers(strings)[1].max(initial=0) < 128:
        return strings
    return map_where(strings, pc.invert(pc.string_is_ascii(strings)), function)


def map_where(
    strings: pa.StringArray, mask: pa.BooleanArray, function: Callable[[str], str]
) -> pa.StringArray:
    """Apply `function` to the elements of `strings` at which `mask` is true."""
    if not mask.true_count:
        return strings
    values = _to_list(strings.filter(mask))
    if (replacements := list(map(function, values))) == values:
        return strings
    return pc.replace_with_mask(strings, mask, pa.array(replacements, pa.string()))


def batch_by_size(
    items: Iterable[Any], get_size: Callable[[Any], int], min_size: int
) -> Iterator[list[Any]]:
    """Group consecutive `items`, ending a batch when its total `get_size` reaches `min_size`."""
    batch, total_size = [], 0
    for item in items:
        batch.append(item)
        if (total_size := total_size + get_size(item)) >= min_size:
            yield batch
            batch, total_size = [], 0
    if batch:
        yield batch
