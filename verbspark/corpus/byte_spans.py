"""Strings and integers from spans of a byte buffer, without a Python object for each.

In every function `data` is uint8 of shape (bytes,), and `starts` and `ends` have shape (spans,).
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns

_MAX_INT64_DIGITS = 18
_ASCII_ZERO = np.uint8(48)


def encode_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.DictionaryArray:
    """Dictionary-encode each `data[start:end]`. Spans must be ascending, disjoint and UTF-8."""
    encoded = _view_spans(data, starts, ends).dictionary_encode()
    codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))
    return columns.from_codes(codes[::2], encoded.dictionary)


def slice_strings(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.StringArray:
    """Like `encode_spans`, but return a plain array, for strings that are mostly distinct."""
    return _view_spans(data, starts, ends).drop_null()


def find_in_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, text: str) -> np.ndarray:
    """Return the offset in `data` of the first `text` in each span, or else the span's end."""
    offsets = pc.find_substring(_view_spans(data, starts, ends), text).drop_null().to_numpy()
    return np.where(offsets < 0, ends, starts + offsets)


def split_values(
    column: pa.DictionaryArray, separator: str, field_count: int
) -> list[pa.DictionaryArray]:
    """Split `column` at the ASCII `separator`, from the right, into `field_count` columns.

    A value with too few separators has '' in its first fields.
    """
    offsets, data = columns.get_string_buffers(column.dictionary)
    separators = np.append(-1, np.flatnonzero(data == ord(separator)))
    indices = np.searchsorted(separators, offsets[1:]) - 1  # of each value's last separator
    codes, fields = columns.get_codes(column).astype(np.intp), []
    starts, ends = offsets[:-1], offsets[1:]
    for field_index in reversed(range(field_count)):
        positions = separators.take(indices, mode="clip") if field_index else -1
        field = encode_spans(data, np.maximum(positions + 1, starts), ends)
        fields.append(columns.from_codes(columns.get_codes(field).take(codes), field.dictionary))
        ends, indices = np.maximum(positions, starts), indices - 1
    return fields[::-1]


def _view_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.StringArray:
    """Return a zero-copy view with the spans at even indices and the gaps, as nulls, at odd."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[:-1:2], offsets[1::2] = starts, ends
    offsets[-1] = len(data)
    validity_bitmap = np.full(len(starts) // 4 + 1, 0b01010101, np.uint8)
    buffers = [pa.py_buffer(array) for array in (validity_bitmap, offsets, data)]
    return pa.Array.from_buffers(pa.string(), 2 * len(starts), buffers)


def parse_integers(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Parse each `data[start:end]` as a non-negative decimal int64; -1 if it is not one."""
    lengths = ends - starts
    has_second_digit = lengths > 1
    digits = data.take(starts, mode="clip") - _ASCII_ZERO
    second_digits = (data.take(starts + 1, mode="clip") - _ASCII_ZERO) * has_second_digit
    values = digits * (has_second_digit * np.uint8(9) + np.uint8(1)) + second_digits
    values = values.astype(np.int64)
    is_invalid = (digits > 9) | (second_digits > 9) | (lengths < 1) | (lengths > _MAX_INT64_DIGITS)
    pending_rows, digit_index = np.flatnonzero((lengths > 2) & ~is_invalid), 2
    while len(pending_rows):
        digits = data[starts[pending_rows] + digit_index] - _ASCII_ZERO
        values[pending_rows] = values[pending_rows] * 10 + digits
        is_invalid[pending_rows[digits > 9]] = True
        digit_index += 1
        pending_rows = pending_rows[lengths[pending_rows] > digit_index]
    values[is_invalid] = -1
    return values


def parse_integer_column(column: pa.DictionaryArray) -> np.ndarray:
    """Apply `parse_integers` to each row of `column`."""
    offsets, data = columns.get_string_buffers(column.dictionary)
    values = parse_integers(np.append(data, np.uint8(0)), offsets[:-1], offsets[1:])
    return values[columns.get_codes(column)]
