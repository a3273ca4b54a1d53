"""Read small UTF-8 text files, optionally compressed, line by line."""

import io
import os
from collections.abc import Iterator

from verbspark.base.errors import InputError
from verbspark.text_io import streams

FilePath = str | os.PathLike[str]


def iterate_lines(path: FilePath) -> Iterator[str]:
    """Yield the lines of the file `path`, each ending in a line feed."""
    chunks = streams.decompress_chunks(streams.read_file_chunks(path), str(path))
    for block in streams.read_blocks(chunks, str(path), streams.find_last_line_end):
        if len(block.undecodable_lines) or b"\0" in block.data:
            line_number = block.first_line + int(min(block.undecodable_lines, default=0))
            raise InputError(path, line_number, "not text in UTF-8: save it in that encoding")
        yield from io.StringIO(block.data.decode())


def read_lines(path: FilePath) -> list[str]:
    """Return the lines of `path`, or of standard input for `-`, without line feeds."""
    lines = iterate_lines("/dev/stdin" if path == "-" else path)
    return [line.removesuffix("\n") for line in lines]
