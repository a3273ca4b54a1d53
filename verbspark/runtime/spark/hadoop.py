"""Directories on any Hadoop filesystem, which the driver accesses through its JVM."""

import io
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

import pyarrow as pa

from verbspark.runtime.lease import acquire_lease
from verbspark.runtime.spark.internals import get_hadoop_configuration, get_jvm
from verbspark.runtime.spark.session import get_spark_context
from verbspark.runtime.storage import Directory, FileEntry

# Py4J encodes bytes as text and copies them several times, so transfers are chunked.
_CHUNK_BYTES = 4 * 2**20
# On an object store a move is a copy, and each operation takes several round trips.
_MAX_CONCURRENT_OPERATIONS = 16
_ROOT_URI = re.compile(r"[^/]+:(//[^/]+)?/")

T = TypeVar("T")


class HadoopDirectory(Directory):
    """The directory at `uri`, a result of `resolve_location`."""

    def __init__(self, uri: str) -> None:
        self.uri = uri if _ROOT_URI.fullmatch(uri) else uri.rstrip("/")

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> "HadoopDirectory":
        return HadoopDirectory(self.get_uri(name))

    def get_uri(self, name: str) -> str:
        """Return the URI of the relative path `name`."""
        return f"{self.uri.removesuffix('/')}/{name}" if name else self.uri

    def read_bytes(self, name: str) -> bytes:
        with HadoopFile(self.get_uri(name)) as file:
            return file.read()

    def open_unverified(self, name: str) -> pa.NativeFile:
        return pa.PythonFile(HadoopFile(self.get_uri(name)), "r")

    def write_bytes(self, name: str, data: bytes | pa.Buffer) -> None:
        view = memoryview(data)
        with open_filesystem(self.get_uri(name)) as (filesystem, path):
            stream = filesystem.create(path, True)
            try:
                for start in range(0, len(view), _CHUNK_BYTES):
                    stream.write(bytes(view[start : start + _CHUNK_BYTES]))
            finally:
                stream.close()

    def list_files(self) -> list[FileEntry]:
        entries, parents = [], [""]
        while parents:
            listings = map_concurrently(lambda parent: (self / parent).list_children(), parents)
            children = {
                posixpath.join(parent, name): entry
                for parent, listing in zip(parents, listings, strict=True)
                for name, entry in listing.items()
            }
            entries += [entry._replace(name=name) for name, entry in children.items() if entry]
            parents = [name for name, entry in children.items() if not entry]
        return sorted(entries)

    def list_children(self) -> dict[str, FileEntry | None]:
        children = {}
        with suppress(FileNotFoundError), open_filesystem(self.uri) as (filesystem, path):
            for status in filesystem.listStatus(path):
                if (uri := status.getPath().toString()) != self.uri:  # a file lists itself
                    name = posixpath.basename(uri)
                    children[name] = _create_entry(name, status)
        return children

    def move_file(self, name: str, new_name: str) -> None:
        self.move_files({name: new_name})

    def move_files(self, new_names: Mapping[str, str]) -> None:
        def create_directory(name: str) -> None:
            with open_filesystem(self.get_uri(name)) as (filesystem, path):
                filesystem.mkdirs(path)

        def rename_file(name: str) -> None:
            target_uri = self.get_uri(new_names[name])
            # If the target exists, HDFS returns False and S3A raises.
            with suppress(OSError), open_filesystem(self.get_uri(name)) as (filesystem, path):
                if filesystem.rename(path, create_hadoop_path(target_uri)):
                    return
            with open_filesystem(self.get_uri(name)) as (filesystem, path):
                filesystem.getFileStatus(path)  # without the source, the target must remain
                filesystem.delete(target := create_hadoop_path(target_uri), False)
                if not filesystem.rename(path, target):
                    raise OSError(f"{self.get_uri(name)}: could not be moved to {target_uri}")

        map_concurrently(create_directory, set(map(posixpath.dirname, new_names.values())))
        map_concurrently(rename_file, new_names)

    def delete_paths(self, names: Iterable[str]) -> None:
        map_concurrently(self.delete_path, names)

    def delete_path(self, name: str) -> None:
        with suppress(FileNotFoundError), open_filesystem(self.get_uri(name)) as (filesystem, path):
            if not filesystem.delete(path, True) and filesystem.exists(path):
                raise OSError(f"{self.get_uri(name)}: could not be deleted")

    def acquire_lock(self) -> AbstractContextManager[Callable[[], None]]:
        return acquire_lease(self)


class HadoopFile(io.RawIOBase):
    """The file at `uri`, for reading on the driver. No stream stays open between reads."""

    def __init__(self, uri: str) -> None:
        self.uri, self.position = uri, 0
        with open_filesystem(uri) as (filesystem, path):
            self.size = filesystem.getFileStatus(path).getLen()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = (0, self.position, self.size)[whence] + offset
        return self.position

    def read_at(self, offset: int, size: int) -> bytes:
        """Read up to `size` bytes from `offset`."""
        self.seek(offset)
        return self.read(size)

    def read(self, size: int | None = -1) -> bytes:
        end = self.size if size is None or size < 0 else min(self.position + size, self.size)
        with open_filesystem(self.uri) as (filesystem, path):
            stream = filesystem.open(path)
            try:
                if self.position < end:
                    stream.seek(self.position)
                # Java 8 has no `InputStream.readNBytes`.
                read_fully = _get_java_class("org.apache.commons.io.IOUtils").toByteArray
                starts = range(self.position, end, _CHUNK_BYTES)
                data = b"".join(read_fully(stream, min(_CHUNK_BYTES, end - s)) for s in starts)
            finally:
                stream.close()
        self.position += len(data)
        return data


def get_entry(uri: str) -> FileEntry | None:
    """Return the entry of the file `uri`, or None for a directory, or raise `FileNotFoundError`."""
    with open_filesystem(uri) as (filesystem, path):
        return _create_entry(posixpath.basename(uri), filesystem.getFileStatus(path))


def copy_to_local(uri: str, local_path: str) -> None:
    """Copy the file or directory `uri` to `local_path` on the driver."""
    with open_filesystem(uri) as (filesystem, path):
        copy = _get_java_class("org.apache.hadoop.fs.FileUtil").copy
        target = _get_java_class("java.io.File")(local_path)
        if not copy(filesystem, path, target, False, filesystem.getConf()):
            raise OSError(f"{uri}: could not be copied to {local_path}")


def resolve_authority(scheme: str, authority: str) -> str:
    """Return the one name that this session uses for the filesystem `scheme://authority/`."""
    return _resolve_authority(get_spark_context(), scheme, authority)


def map_concurrently(function: Callable[[str], T], names: Iterable[str]) -> list[T]:
    """Return the result of `function`, a storage operation, for each of `names`."""
    if len(names := list(names)) <= 1:  # a new thread needs its own connection to the JVM
        return list(map(function, names))
    with ThreadPoolExecutor(_MAX_CONCURRENT_OPERATIONS) as pool:
        return list(pool.map(function, names))


def create_hadoop_path(uri: str) -> Any:
    """Return the Hadoop Path of `uri`."""
    return _get_java_class("org.apache.hadoop.fs.Path")(uri)


@contextmanager
def open_filesystem(uri: str) -> Iterator[tuple[Any, Any]]:
    """Yield the FileSystem and Path of `uri`, and translate Java exceptions to `OSError`."""
    context = get_spark_context()
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        path = create_hadoop_path(uri)
        java_uri = path.toUri()
        yield _get_filesystem(context, java_uri.getScheme(), java_uri.getAuthority()), path
    except (Py4JError, PySparkException) as error:
        cause = getattr(error, "java_exception", None)
        text = cause.toString() if cause else str(error)
        error_type = (
            FileNotFoundError if text.startswith("java.io.FileNotFoundException") else OSError
        )
        raise error_type(f"{uri}: {text.strip().splitlines()[0]}") from error


def _get_java_class(name: str) -> Any:
    return _find_java_class(get_spark_context(), name)


@lru_cache(8)
def _find_java_class(context: Any, name: str) -> Any:
    return getattr(get_jvm(context), name)


@lru_cache(64)
def _get_filesystem(context: Any, scheme: str, authority: str | None) -> Any:
    """Return an unshared FileSystem, which other code in the JVM cannot close."""
    root = create_hadoop_path(f"{scheme}://{authority or ''}/").toUri()
    create_filesystem = _get_java_class("org.apache.hadoop.fs.FileSystem").newInstance
    return create_filesystem(root, get_hadoop_configuration(context))


@lru_cache(64)
def _resolve_authority(context: Any, scheme: str, authority: str) -> str:
    with open_filesystem(f"{scheme}://{authority}/") as (filesystem, _):
        own_authority = filesystem.getUri().getAuthority() or ""
        if scheme != "hdfs":
            return own_authority
        service_name = filesystem.getCanonicalServiceName()  # an address and port, or a nameservice
    # A NameNode has several host names and a default port. Prefer the spelling of `fs.defaultFS`.
    if authority:
        with suppress(OSError):  # the default filesystem need not be HDFS
            _resolve_authority(context, scheme, "")
    return _get_authorities_by_service(context).setdefault(service_name, own_authority)


@lru_cache(1)
def _get_authorities_by_service(context: Any) -> dict[str, str]:
    return {}


def _create_entry(name: str, status: Any) -> FileEntry | None:
    if status.isDirectory():
        return None
    return FileEntry(name, status.getLen(), status.getModificationTime() * 1_000_000)
