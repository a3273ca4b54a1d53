"""Read stored Parquet files, verifying their checksums. Every error names the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from verbspark.base.errors import DamagedFileError
from verbspark.runtime.checksums import verify_parquet

RowGroupSelector = Callable[[pq.FileMetaData], list[int]]


class VerifiedFile(pa.BufferReader):
    """A seekable, picklable Parquet file in memory, whose checksums match."""

    path: str

    @classmethod
    def from_bytes(cls, data: Any, path: str) -> "VerifiedFile":
        """Verify `data`, the content of `path`."""
        file = cls(data)
        file.path = path
        check_parquet_file(file, path)
        file.seek(0)
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        self.seek(0)
        return VerifiedFile.from_bytes, (self.read_buffer(), self.path)


def check_parquet_file(file: Any, path: str) -> None:
    """Raise `DamagedFileError` for `path` unless `file` matches its checksums.

    A file without checksums, such as a truncated one, must have a valid footer.
    """
    if not verify_parquet(file, path):
        with translate_parquet_errors(path):
            pq.read_metadata(file)


def read_row_groups(
    file: Any, path: str, columns: list[str] | None, select_row_groups: RowGroupSelector
) -> pa.Table:
    """Verify and read `columns` of only the row groups of `file` that `select_row_groups` lists."""
    verify_parquet(file, path, ranges=[])
    with translate_parquet_errors(path):
        reader = pq.ParquetFile(file)
        indices = select_row_groups(reader.metadata)
        row_groups = [reader.metadata.row_group(index) for index in indices]
        chunks = [group.column(i) for group in row_groups for i in range(group.num_columns)]
        if columns is not None:
            chunks = [c for c in chunks if c.path_in_schema.partition(".")[0] in columns]
        verify_parquet(file, path, list(map(_get_byte_range, chunks)))
        return reader.read_row_groups(indices, columns, use_threads=False)


@contextmanager
def translate_parquet_errors(path: str) -> Iterator[None]:
    """Reraise a decoding error as `DamagedFileError` for `path`, which may have no checksums."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # Arrow reports invalid Thrift or compressed data as an OSError without errno or cause.
        if getattr(error, "errno", None) or error.__cause__:
            raise
        raise DamagedFileError(path, str(error).strip()) from error


def _get_byte_range(chunk: pq.ColumnChunkMetaData) -> tuple[int, int]:
    start = chunk.dictionary_page_offset if chunk.has_dictionary_page else chunk.data_page_offset
    return start, start + chunk.total_compressed_size
