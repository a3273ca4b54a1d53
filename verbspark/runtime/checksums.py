"""CRC-32 checksums inside JSON and Parquet files, so that any process can verify a file alone.

Each format has its marker twice. Otherwise one flipped bit in the marker would make a file look
like those of release 0.2.0, which have no checksums.
"""

import struct
from typing import Any

from isal.isal_zlib import crc32

from verbspark.base.errors import DamagedFileError

CHECKSUM_MISMATCH = "checksum mismatch"

JSON_CHECKSUM_KEY = "crc32"
_JSON_SUFFIX = b',\n "crc32": "crc32:%08x"\n}\n'
_JSON_SUFFIX_BYTES = len(_JSON_SUFFIX % 0)

# A query for one verb verifies only the blocks that overlap its row groups.
_BLOCK_BYTES = 256 * 2**10
_PARQUET_MARKER = b"VSPKCRC1"
_PARQUET_TRAILER = struct.Struct("<QI16s")  # body size, CRC of the footer, markers
_PARQUET_TAIL_BYTES = 8  # the footer's length, and PAR1


def add_json_checksum(data: bytes) -> bytes:
    """Append a checksum member to `data`, if it is a non-empty, indented JSON object."""
    body = data.removesuffix(b"\n}\n")
    return data if body == data else body + _JSON_SUFFIX % crc32(body)


def verify_json(data: bytes, path: str) -> None:
    """Raise `DamagedFileError` for `path` if `data` has a checksum that does not match."""
    body, suffix = data[:-_JSON_SUFFIX_BYTES], data[-_JSON_SUFFIX_BYTES:]
    if JSON_CHECKSUM_KEY.encode() in suffix and suffix != _JSON_SUFFIX % crc32(body):
        raise DamagedFileError(path, CHECKSUM_MISMATCH)


def add_parquet_checksums(data: Any) -> bytes:
    """Insert the CRC of each block of the Parquet file `data`, and a trailer, before its footer.

    Parquet readers follow the footer's offsets, so they ignore these bytes. Parquet's own page
    checksums are not enough: they cover neither the page headers nor the footer.
    """
    view = memoryview(data).cast("B")
    body_size = len(view) - _get_footer_size(view[-_PARQUET_TAIL_BYTES:])
    body, footer = view[:body_size], view[body_size:]
    starts = range(0, body_size, _BLOCK_BYTES)
    checksums = [_compute_block_checksum(body[start : start + _BLOCK_BYTES]) for start in starts]
    return b"".join([body, *checksums, _build_trailer(body_size, footer), footer])


def verify_parquet(file: Any, path: str, ranges: list[tuple[int, int]] | None = None) -> bool:
    """Verify the footer of the seekable `file`, and its `(start, end)` `ranges` (default: all).

    Return False if it has no checksums. Raise `DamagedFileError` for `path` on a mismatch.
    """
    file_size = file.seek(0, 2)
    tail = _read_range(file, max(file_size - _PARQUET_TAIL_BYTES, 0), file_size)
    trailer_start = file_size - _get_footer_size(tail) - _PARQUET_TRAILER.size
    if trailer_start < 0:
        return False
    data = _read_range(file, trailer_start, file_size)
    trailer, footer = data[: _PARQUET_TRAILER.size], data[_PARQUET_TRAILER.size :]
    if _PARQUET_MARKER not in trailer:
        return False
    body_size = _PARQUET_TRAILER.unpack(trailer)[0]
    checksums_end = body_size + 4 * -(-body_size // _BLOCK_BYTES)
    if checksums_end != trailer_start or trailer != _build_trailer(body_size, footer):
        raise DamagedFileError(path, f"{CHECKSUM_MISMATCH} in the footer")
    checksums = _read_range(file, body_size, checksums_end)
    indices = {
        index
        for start, end in ([(0, body_size)] if ranges is None else ranges)
        for index in range(start // _BLOCK_BYTES, -(-end // _BLOCK_BYTES))
    }
    for index in sorted(indices):
        start, end = index * _BLOCK_BYTES, min((index + 1) * _BLOCK_BYTES, body_size)
        if _compute_block_checksum(_read_range(file, start, end)) != checksums[4 * index :][:4]:
            raise DamagedFileError(path, f"{CHECKSUM_MISMATCH} in bytes {start:,} to {end:,}")
    return True


def _get_footer_size(tail: Any) -> int:
    return int.from_bytes(tail[:4], "little") + _PARQUET_TAIL_BYTES


def _build_trailer(body_size: int, footer: Any) -> bytes:
    return _PARQUET_TRAILER.pack(body_size, crc32(footer), 2 * _PARQUET_MARKER)


def _compute_block_checksum(block: Any) -> bytes:
    return crc32(block).to_bytes(4, "little")


def _read_range(file: Any, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
