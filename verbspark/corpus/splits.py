"""Divide a large uncompressed file into splits whose results concatenate to the file's result.

A format is splittable if its reader defines `find_record_boundary(data)`, the length of the
complete records at the start of `data`, and `scan_block(block)`, the first two fields of the
block's `SplitSummary`.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from verbspark.corpus.detection import detect_format, import_reader
from verbspark.corpus.formats import FileSplit
from verbspark.corpus.settings import CorpusSettings
from verbspark.text_io import streams

_WINDOW_BYTES = 1 << 18

ReadAt = Callable[[int, int], bytes]  # (offset, length) -> stored bytes


class SplitSummary(NamedTuple):
    """How a range of bytes changes a reader's state."""

    position_count: int = 0
    last_document: tuple[Any, ...] = ()  # one element, or empty if no document starts in the range
    line_count: int = 0


def detect_splittable_format(read_at: ReadAt, source: str, settings: CorpusSettings) -> str | None:
    """Return the format of `source`, or None if under `settings` it must be read as one split."""
    if settings.limit is not None or not settings.reads_utf8:
        return None
    head = read_at(0, streams.HEAD_BYTES)
    if streams.detect_compression(head) or b"\n" not in head:
        return None
    file_format = detect_format(head, source, settings)
    return file_format if hasattr(import_reader(file_format), "scan_block") else None


def find_even_offsets(
    read_at: ReadAt, file_format: str, file_size: int, split_bytes: int
) -> list[int]:
    """Return the start offsets of splits of similar size, at most about `split_bytes`."""
    split_count = -(-file_size // split_bytes)
    starts, step = {0, file_size}, -(-file_size // split_count)
    for offset in range(step, file_size, step):
        starts.add(_find_record_start(read_at, offset, file_format, _WINDOW_BYTES) or 0)
    return sorted(starts)[:-1]


def find_aligned_offsets(
    read_at: ReadAt, file_format: str, file_size: int, split_bytes: int
) -> list[int]:
    """Return start offsets, with split n just after byte n × `split_bytes`, or [0] on failure."""
    starts, max_window = [0], min(_WINDOW_BYTES, split_bytes)
    for offset in range(split_bytes, file_size, split_bytes):
        start = _find_record_start(read_at, offset, file_format, max_window >> 6)
        start = start or _find_record_start(read_at, offset, file_format, max_window)
        if start is None and offset + max_window < file_size:
            return [0]
        starts += [start] if start and start < file_size else []
    return starts


def _find_record_start(
    read_at: ReadAt, offset: int, file_format: str, window_bytes: int
) -> int | None:
    """Return the offset of a record that starts within `window_bytes` after `offset`, if any."""
    partial_line, line_feed, window = read_at(offset, window_bytes).partition(b"\n")
    length = import_reader(file_format).find_record_boundary(window)
    return offset + len(partial_line + line_feed) + length if length else None


def summarize_split(chunks: Iterable[bytes], source: str, file_format: str) -> SplitSummary:
    """Scan `chunks`, the bytes of one split of `source`, without parsing the records."""
    reader, summary = import_reader(file_format), SplitSummary()
    for block in streams.read_blocks(chunks, source, reader.find_record_boundary):
        position_count, last_document = reader.scan_block(block)
        summary = SplitSummary(
            summary.position_count + position_count,
            last_document or summary.last_document,
            summary.line_count + block.line_feed_count,
        )
    return summary


def build_splits(file_format: str, summaries: Iterable[SplitSummary]) -> Iterator[FileSplit]:
    """Yield the reader's initial state for each split, from the `summaries` of all, in order."""
    split = FileSplit(file_format)
    for summary in summaries:
        yield split
        split = dataclasses.replace(
            split,
            first_line=split.first_line + summary.line_count,
            first_position=split.first_position + summary.position_count,
            document=(split.document, *summary.last_document)[-1],
        )
