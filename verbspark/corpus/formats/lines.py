"""Index the lines and tab-separated fields of a block of text."""

import re

import numpy as np

from verbspark.corpus import byte_spans, limits
from verbspark.corpus.report import RecordError, build_record_errors
from verbspark.text_io.streams import UNDECODABLE_REASON, Block

_WINDOW_BYTES = 1 << 17  # small enough that a window's temporaries fit in the CPU cache
_PADDING = re.compile(rb"^[\t\r ]+|(?<![\t\r ])[\t\r ]++$", re.MULTILINE)


class LineIndex:
    """Row i is the stripped line `data[starts[i]:ends[i]]`, with `field_counts[i]` fields."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._scan_text(block.data)
        edges = (self.first_bytes, self._last_bytes)
        if any((edge == whitespace).any() for edge in edges for whitespace in b"\t\r "):
            self._scan_text(_PADDING.sub(b"", block.data))

    def _scan_text(self, text: bytes) -> None:
        self.data = np.frombuffer(text, np.uint8)
        windows, delimiter_count = [], 0
        for start in range(0, len(text), _WINDOW_BYTES):
            windows.append(self._scan_window(start, delimiter_count))
            delimiter_count += len(windows[-1][0])
        self._delimiters, last_fields, self.ends, self._last_bytes, next_bytes = map(
            np.concatenate, zip(*windows, strict=True)
        )
        self._first_fields = np.append(0, last_fields[:-1] + 1)
        self.field_counts = last_fields - self._first_fields + 1
        self.starts = np.append(np.int32(0), self.ends[:-1] + 1)
        self.first_bytes = np.append(self.data[0], next_bytes[:-1])

    def _scan_window(self, start: int, first_delimiter: int) -> tuple[np.ndarray, ...]:
        """Find the delimiters (tabs and line feeds) in the window at offset `start`.

        Returns their offsets and, for each line feed: its delimiter index, counted from
        `first_delimiter`; its offset; the preceding byte; and the following byte.
        """
        window = self.data[start : start + _WINDOW_BYTES]
        delimiters = np.flatnonzero(window <= 10)
        values = window.take(delimiters)
        if values.min(initial=9) < 9:  # other control characters
            delimiters, values = delimiters[values >= 9], values[values >= 9]
        line_feeds = np.flatnonzero(values == 10)
        delimiters = np.add(delimiters, start, dtype=np.int32, casting="unsafe")
        ends = delimiters.take(line_feeds)
        adjacent_bytes = (self.data.take(ends + step, mode="clip") for step in (-1, 1))
        return delimiters, line_feeds + first_delimiter, ends, *adjacent_bytes

    def get_field_ends(self, rows: np.ndarray, field: int | np.ndarray) -> np.ndarray:
        """Return the end offset of `field` (from 0) in each of `rows`, which must all have it."""
        return self._delimiters.take(self._first_fields.take(rows) + field)

    def get_ends_by_field(self, rows: np.ndarray, *fields: int) -> list[np.ndarray]:
        """Return `get_field_ends(rows, field)` for each of `fields`, indexing `rows` only once."""
        first_fields = self._first_fields.take(rows)
        return [self._delimiters[field:].take(first_fields) for field in fields]

    def get_field_bounds(self, rows: np.ndarray, field: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and end offsets of `field` in each of `rows`."""
        starts = self.get_field_ends(rows, field - 1) + 1 if field else self.starts.take(rows)
        return starts, self.get_field_ends(rows, field)

    def parse_integers(self, rows: np.ndarray, field: int) -> np.ndarray:
        """Return the non-negative integer in `field` of each of `rows`, or -1."""
        return byte_spans.parse_integers(self.data, *self.get_field_bounds(rows, field))

    def find_unreadable_rows(self) -> dict[str, np.ndarray]:
        """Return the rows that are invalid in every format, by rejection reason."""
        oversized_rows = np.flatnonzero(self.ends - self.starts > limits.MAX_LINE_BYTES)
        return {
            UNDECODABLE_REASON: self.block.undecodable_lines,
            f"the line is over {limits.MAX_LINE_BYTES >> 20} MiB long": oversized_rows,
        }

    def build_errors(
        self, rows: np.ndarray, positions: np.ndarray, reason: str
    ) -> list[RecordError]:
        """Return an error with `reason` for each distinct value of `positions`, one per row."""
        if not len(rows):
            return []
        return build_record_errors(positions, rows + self.block.first_line, reason)
