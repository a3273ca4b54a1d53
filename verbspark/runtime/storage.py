"""The storage interface, and its implementation on the local filesystem."""

import fcntl
import json
import os
import posixpath
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from verbspark.base.errors import DamagedFileError, VerbsparkError, add_path_to_os_errors
from verbspark.runtime import checksums

if TYPE_CHECKING:
    import pyarrow as pa

    from verbspark.runtime.parquet_files import RowGroupSelector, VerifiedFile


class FileEntry(NamedTuple):
    """A file in a directory listing."""

    name: str
    size: int
    modified_ns: int  # since the Unix epoch


class LockHeldError(VerbsparkError):
    """Another job holds the lock on the directory `args[0]`."""

    def __str__(self) -> str:
        return f"another job is writing here (it locks {self.args[0]}); retry when it has ended"


class Directory(ABC):
    """A directory, which need not exist yet. Names are relative to it, with `/` between parts."""

    @abstractmethod
    def __str__(self) -> str:
        """Return the absolute path or the URI."""

    @abstractmethod
    def __truediv__(self, name: str) -> "Directory": ...

    @abstractmethod
    def read_bytes(self, name: str) -> bytes:
        """Return the content of the file `name`, or raise `FileNotFoundError`."""

    @abstractmethod
    def open_unverified(self, name: str) -> "pa.NativeFile":
        """Open the file `name` for random access, without verifying any checksum."""

    @abstractmethod
    def write_bytes(self, name: str, data: "bytes | pa.Buffer") -> None:
        """Write `data` to the file `name`, creating its parents. A crash may truncate it."""

    @abstractmethod
    def list_files(self) -> list[FileEntry]:
        """List files recursively, sorted by name. A missing directory has none."""

    @abstractmethod
    def list_children(self) -> dict[str, FileEntry | None]:
        """Return each child's entry by name, or None for a directory. A missing one has none."""

    @abstractmethod
    def move_file(self, name: str, new_name: str) -> None:
        """Rename the file `name` to `new_name`, creating its parents. May not be atomic."""

    @abstractmethod
    def delete_path(self, name: str) -> None:
        """Delete the file or directory `name` recursively, if it exists."""

    @abstractmethod
    def acquire_lock(self) -> AbstractContextManager[Callable[[], None]]:
        """Acquire an exclusive lock, or raise `LockHeldError`. A killed job's lock is released.

        Yields a function that raises if the lock has been lost. Lock files go in this directory.
        """

    def is_same(self, other: "Directory") -> bool:
        """Return whether `other` refers to this directory."""
        return str(self) == str(other)

    def move_files(self, new_names: Mapping[str, str]) -> None:
        """As `move_file`, from each key of `new_names` to its value, in any order."""
        for name, new_name in new_names.items():
            self.move_file(name, new_name)

    def delete_paths(self, names: Iterable[str]) -> None:
        """As `delete_path`, for each of `names`, in any order."""
        for name in names:
            self.delete_path(name)

    def read_file_sizes(self, subdirectories: Iterable[str]) -> dict[str, int]:
        """Return by name the size of each file under `subdirectories`; "" is this directory."""
        return {
            posixpath.join(subdirectory, entry.name): entry.size
            for subdirectory in subdirectories
            for entry in (self / subdirectory).list_files()
        }

    def write_chunks(self, name: str, chunks: "Iterable[bytes | pa.Buffer]") -> None:
        """As `write_bytes`, for the concatenation of `chunks`."""
        self.write_bytes(name, b"".join(chunks))

    def read_json(self, name: str) -> Any:
        """Verify the JSON file `name` and return its value, or None if it is missing."""
        try:
            data = self.read_bytes(name)
        except FileNotFoundError:
            return None
        checksums.verify_json(data, f"{self}/{name}")
        try:
            value = json.loads(data)
        except ValueError as error:
            raise DamagedFileError(f"{self}/{name}", f"invalid JSON: {error}") from error
        if isinstance(value, dict):
            value.pop(checksums.JSON_CHECKSUM_KEY, None)
        return value

    def write_json(self, name: str, value: Any) -> None:
        """Write `value` to the JSON file `name`, with a checksum if it is a dict.

        A crash never leaves `name` truncated, so invalid JSON always means damage.
        """
        data = (json.dumps(value, indent=1) + "\n").encode()
        self.write_bytes(f"{name}.new", checksums.add_json_checksum(data))
        self.move_file(f"{name}.new", name)

    def read_table(
        self,
        name: str,
        columns: list[str] | None = None,
        select_row_groups: "RowGroupSelector | None" = None,
    ) -> "pa.Table":
        """Verify and read `columns`, by default all, of the Parquet file `name`.

        `select_row_groups` maps the file's metadata to the indices of the only row groups to read.
        """
        import pyarrow.parquet as pq

        from verbspark.runtime.parquet_files import read_row_groups, translate_parquet_errors

        if select_row_groups:
            with self.open_unverified(name) as file:
                return read_row_groups(file, f"{self}/{name}", columns, select_row_groups)
        file = self.open_file(name)
        with translate_parquet_errors(file.path):
            return pq.ParquetFile(file).read(columns)

    def open_file(self, name: str) -> "VerifiedFile":
        """Load the Parquet file `name` into memory, and verify it."""
        from verbspark.runtime.parquet_files import VerifiedFile

        return VerifiedFile.from_bytes(self.read_bytes(name), f"{self}/{name}")


class LocalDirectory(Directory):
    """A directory that Python accesses directly, on both the driver and the executors."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "LocalDirectory":
        return LocalDirectory(self.path / name)

    def is_same(self, other: Directory) -> bool:
        return isinstance(other, LocalDirectory) and self.path.resolve() == other.path.resolve()

    def read_bytes(self, name: str) -> bytes:
        with add_path_to_os_errors(self.path / name):
            return (self.path / name).read_bytes()

    def open_unverified(self, name: str) -> "pa.NativeFile":
        import pyarrow as pa

        return pa.OSFile(str(self.path / name))

    def write_bytes(self, name: str, data: "bytes | pa.Buffer") -> None:
        self.write_chunks(name, [data])

    def write_chunks(self, name: str, chunks: "Iterable[bytes | pa.Buffer]") -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with add_path_to_os_errors(path), path.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            # A manifest must never be durable before the files that it lists.
            os.fsync(file.fileno())

    def list_files(self) -> list[FileEntry]:
        entries = []
        for parent, _, names in os.walk(self.path):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):  # deleted concurrently by another job
                    status = path.stat()
                    name = path.relative_to(self.path).as_posix()
                    entries.append(FileEntry(name, status.st_size, status.st_mtime_ns))
        return sorted(entries)

    def list_children(self) -> dict[str, FileEntry | None]:
        children: dict[str, FileEntry | None] = {}
        # `Path.glob` would list an unreadable directory as empty.
        for path in self.path.iterdir() if self.path.is_dir() else ():
            with suppress(FileNotFoundError):  # deleted concurrently, or a dangling link
                status = path.stat()
                entry = FileEntry(path.name, status.st_size, status.st_mtime_ns)
                children[path.name] = None if path.is_dir() else entry
        return children

    def move_file(self, name: str, new_name: str) -> None:
        (self.path / new_name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).replace(self.path / new_name)

    def delete_path(self, name: str) -> None:
        path = self.path / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    @contextmanager
    def acquire_lock(self) -> Iterator[Callable[[], None]]:
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise LockHeldError(self) from None
            yield lambda: None


Location = str | os.PathLike[str] | Directory


def serialize_parquet(
    table: "pa.Table", rows_per_group: int | None = None, **options: Any
) -> "pa.Buffer":
    """Return `table` as checksummed Parquet, with `rows_per_group` and PyArrow's `options`.

    The Arrow schema is not stored, so dictionary-encoded columns are read back decoded.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    # Page checksums are for other Parquet readers.
    options |= {"compression": "zstd", "store_schema": False, "write_page_checksum": True}
    pq.write_table(table, sink, rows_per_group, **options)
    return pa.py_buffer(checksums.add_parquet_checksums(sink.getvalue()))
