"""The unit in which input is assigned to tasks, shared by the local and Hadoop transports."""

from collections.abc import Iterator
from typing import NamedTuple

from verbspark.corpus.formats import FileSplit
from verbspark.runtime.external_files import open_binary_file

OPEN_COST_BYTES = 8 * 2**10  # the cost of opening a file, as an equivalent number of bytes read
CHANGED_DURING_READ = "changed while it was read: run the job again"
_CHUNK_BYTES = 2**20


class ByteRange(NamedTuple):
    """The stored bytes `start:end` of the file `source`."""

    source: str
    split_index: int
    start: int
    end: int
    split: FileSplit | None  # None for an unsplit file


def read_range(source: str, start: int, end: int) -> Iterator[bytes]:
    """Yield the stored bytes `start:end` of `source`. Only the driver can read a Hadoop URI."""
    for offset in range(start, end, _CHUNK_BYTES):
        yield read_at(source, offset, min(_CHUNK_BYTES, end - offset))


def read_at(source: str, offset: int, length: int) -> bytes:
    """Return up to `length` stored bytes of `source`, from `offset`."""
    with open_binary_file(source) as file:
        file.seek(offset)
        return file.read(length)
