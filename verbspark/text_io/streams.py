"""Decompress and transcode a file's bytes, and split them into blocks of complete records."""

import bz2
import codecs
import io
import lzma
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from isal import igzip, isal_zlib

from verbspark.base.errors import InputError, add_path_to_os_errors
from verbspark.runtime.external_files import open_binary_file

HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 23
# Input limits, which `docs/corpora.md` lists.
MAX_RECORD_BYTES = 64 << 20  # a document, or any other record that is buffered before parsing
MAX_FILE_BYTES = 1 << 30  # decompressed, for formats that cannot be streamed
UNDECODABLE_REASON = "undecodable bytes: state the file's encoding with --encoding"

_DECOMPRESSION_ERRORS: tuple[Any, ...] = (EOFError, OSError, lzma.LZMAError, isal_zlib.error)
_OPENERS: dict[bytes, tuple[str, Callable[[Any], Any]]] = {
    b"\x1f\x8b": ("gzip", igzip.open),
    **{b"BZh%d" % level: ("bzip2", bz2.open) for level in range(1, 10)},
    b"\xfd7zXZ\x00": ("xz", lzma.open),
    b"\x28\xb5\x2f\xfd": ("zstd", lambda file: pa.CompressedInputStream(file, "zstd")),
}

# Bytes that the stated encoding cannot decode stay invalid in UTF-8, where readers locate them.
codecs.register_error("verbspark.invalid", lambda error: ("\udcff", error.end))


TextLine = tuple[int, str, bool]  # number, text without the line feed, and whether undecodable


class Block(NamedTuple):
    """Complete lines of valid UTF-8, each ending in a line feed."""

    data: bytes
    first_line: int
    undecodable_lines: np.ndarray  # indices of the lines in which bytes were replaced
    line_feed_count: int  # in the file, excluding one appended to its last line

    def find_undecodable_line(self, start_line: int, end_line: int) -> int | None:
        """Return the file's first undecodable line number in `range(start_line, end_line)`."""
        lines = self.undecodable_lines + self.first_line
        return min(lines[(lines >= start_line) & (lines < end_line)].tolist(), default=None)


class ChunkFile(io.RawIOBase):
    """A non-seekable file over `chunks`. `failed` is set if their iterator raised."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = (memoryview(chunk).cast("B") for chunk in chunks if len(chunk))
        self._remainder = memoryview(b"")
        self.failed = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.failed = True  # remains set if the iterator raises
        remainder = self._remainder or next(self._chunks, self._remainder)
        self.failed = False
        size = min(len(buffer), len(remainder))
        memoryview(buffer).cast("B")[:size], self._remainder = remainder[:size], remainder[size:]
        return size


def read_file_chunks(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """Yield the raw bytes of the file `path`, which on the driver may be a URI."""
    with add_path_to_os_errors(path), open_binary_file(path) as file:
        yield from iter(lambda: file.read(1 << 20), b"")


def detect_compression(head: bytes) -> str | None:
    """Return the compression format whose magic number starts `head`, or None."""
    return next((name for magic, (name, _) in _OPENERS.items() if head.startswith(magic)), None)


def decompress_chunks(chunks: Iterable[bytes], source: str) -> Iterator[bytes]:
    """Yield the bytes of `chunks`, decompressed if necessary. Errors name `source`.

    Output sizes are independent of input sizes. They start small, so that peeking is fast.
    """
    raw = ChunkFile(chunks)
    magic = b""
    while len(magic) < 6 and (prefix := raw.read(6 - len(magic))):
        magic += prefix
    file = io.BufferedReader(ChunkFile(chain([magic], iter(lambda: raw.read(1 << 18), b""))))
    name = detect_compression(magic)
    stream = dict(_OPENERS.values())[name](file) if name else file
    size = HEAD_BYTES
    try:
        while chunk := stream.read(size):
            yield chunk
            size = min(16 * size, BLOCK_BYTES)
    except _DECOMPRESSION_ERRORS as error:
        if raw.failed:
            raise
        raise InputError(
            source, None, f"the {name} data is truncated or corrupt: {error}"
        ) from error


def peek_first_chunk(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the first of `chunks`, and an iterator that still yields all of them."""
    head = next(chunks, b"")
    return head, chain([head], chunks)


def transcode_to_utf8(chunks: Iterable[bytes], encoding: str, source: str) -> Iterator[bytes]:
    """Convert `chunks` from `encoding` to UTF-8. Errors name `source`."""
    try:
        for text in codecs.iterdecode(chunks, encoding, "verbspark.invalid"):
            yield text.encode("utf-8", "surrogateescape")
    except UnicodeError as error:
        raise InputError(source, None, f"cannot be read as {encoding}: {error}") from error


def read_all_bytes(chunks: Iterable[bytes], source: str, limit: int) -> bytes:
    """Concatenate the `chunks` of `source`, which must not exceed `limit` bytes."""
    data = io.BytesIO()
    for chunk in chunks:
        check_size(data.tell() + len(chunk), source, limit)
        data.write(chunk)
    return data.getvalue()


def spool_to_file(chunks: Iterable[bytes], source: str) -> IO[bytes]:
    """Copy the `chunks` of `source` to a temporary file, for a format that requires seeking."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with add_path_to_os_errors(f"{tempfile.gettempdir()} (a temporary copy of {source})"):
        for chunk in chunks:
            check_size(file.tell() + len(chunk), source, MAX_FILE_BYTES)
            file.write(chunk)
        file.seek(0)
    return file


def check_size(size: int, source: str, limit: int) -> None:
    """Raise `InputError` for `source` if `size` exceeds `limit`, both in bytes."""
    if size > limit:
        reason = f"a file of this format may hold at most {limit >> 20:,} MiB: split it"
        raise InputError(source, None, reason)


def find_last_line_end(data: bytes) -> int:
    """Return the offset after the last line feed in `data`, or 0."""
    return data.rfind(b"\n") + 1


def read_blocks(
    chunks: Iterable[bytes], source: str, find_boundary: Callable[[bytes], int], first_line: int = 1
) -> Iterator[Block]:
    """Split the `chunks` of `source` into blocks of complete records, numbered from `first_line`.

    `find_boundary(data)` returns the offset after the last complete record in `data`. Line ends
    are normalised to line feeds, and byte order marks are removed.
    """
    pending, line = b"", first_line
    for chunk in chain(_normalize_line_ends(chunks), [None]):
        data, pending = (
            (pending, b"") if chunk is None else _split_at_boundary(pending, chunk, find_boundary)
        )
        if data:
            line_feed_count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))
            data, undecodable = _replace_invalid_utf8(
                data if data.endswith(b"\n") else data + b"\n"
            )
            yield Block(data, line, undecodable, line_feed_count)
            line += line_feed_count
        if len(pending) > MAX_RECORD_BYTES:
            reason = f"a line, sentence or document is over {MAX_RECORD_BYTES >> 20} MiB long"
            raise InputError(source, line, reason)


def iterate_text_lines(chunks: Iterable[bytes], source: str) -> Iterator[TextLine]:
    """Yield each line of the `chunks` of `source`."""
    for block in read_blocks(chunks, source, find_last_line_end):
        undecodable_rows = set(block.undecodable_lines.tolist())
        for row, text in enumerate(block.data[:-1].decode().split("\n")):
            yield block.first_line + row, text, row in undecodable_rows


def _split_at_boundary(
    pending: bytes, chunk: bytes, find_boundary: Callable[[bytes], int]
) -> tuple[bytes, bytes]:
    """Split `pending + chunk` after its last record. Searching the tail first avoids a copy."""
    start = chunk.find(b"\n", max(0, len(chunk) - HEAD_BYTES)) + 1
    if start and (size := find_boundary(chunk[start:])):
        return pending + memoryview(chunk)[: start + size], chunk[start + size :]
    size = find_boundary(data := pending + chunk)
    return data[:size], data[size:]


def _normalize_line_ends(chunks: Iterable[bytes]) -> Iterator[bytes]:
    carry, seen_line_feed = b"", False
    for chunk in chunks:
        seen_line_feed = seen_line_feed or b"\n" in chunk
        if carry or b"\r" in chunk:
            chunk = carry + chunk
            chunk, carry = (chunk[:-1], b"\r") if chunk.endswith(b"\r") else (chunk, b"")
            chunk = chunk.replace(b"\r\n", b"\n") if seen_line_feed else chunk.replace(b"\r", b"\n")
        yield chunk


def _replace_invalid_utf8(data: bytes) -> tuple[bytes, np.ndarray]:
    if data.isascii():
        return data, np.empty(0, np.int64)
    if b"\xef" in data:  # concatenated files also have byte order marks after line feeds
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if _is_utf8(data):
        return data, np.empty(0, np.int64)
    lines = data.split(b"\n")
    invalid_lines = [
        i for i, line in enumerate(lines) if line.decode(errors="ignore").encode() != line
    ]
    return data.decode(errors="replace").encode(), np.array(invalid_lines)


def _is_utf8(data: bytes) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        text = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)])
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
