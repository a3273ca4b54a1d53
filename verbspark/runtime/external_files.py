"""Read the files and models that options name, at a local path or at a URI.

Only the driver can access a URI, so it distributes a copy of each model that tasks load.
"""

import atexit
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, cast
from zipfile import ZipFile

from verbspark.base.errors import InputError, VerbsparkError
from verbspark.runtime.locations import PathOrUri, resolve_location, to_local_path
from verbspark.runtime.spark.session import get_spark_context, get_task_context


def open_binary_file(location: PathOrUri) -> BinaryIO:
    """Open the file at `location` for reading."""
    if (path := to_local_path(location)) is not None:
        return Path(path).open("rb")
    from verbspark.runtime.spark.hadoop import HadoopFile

    return cast(BinaryIO, HadoopFile(resolve_location(location)))


def is_missing(location: PathOrUri) -> bool:
    """Return whether there is neither a file nor a directory at `location`."""
    if (path := to_local_path(location)) is not None:
        return not Path(path).exists()
    from verbspark.runtime.spark.hadoop import get_entry

    try:
        get_entry(resolve_location(location))
    except FileNotFoundError:
        return True
    return False


def is_directory(location: PathOrUri) -> bool:
    """Return whether there is a directory at `location`."""
    if (path := to_local_path(location)) is not None:
        return Path(path).is_dir()
    from verbspark.runtime.spark.hadoop import get_entry

    return not is_missing(location) and get_entry(resolve_location(location)) is None


def fetch_local_path(location: PathOrUri) -> str:
    """Return the path of the file or directory at `location`, or of a temporary copy of a URI.

    In a task, a URI must have been passed to `distribute_model`.
    """
    if (path := to_local_path(location)) is not None:
        return path
    if get_task_context():
        from pyspark import SparkFiles

        if not Path(path := SparkFiles.get(_get_archive_name(location))).is_dir():
            raise VerbsparkError(f"{location}: the driver did not send this model to the executors")
        return path
    from verbspark.runtime.spark.hadoop import HadoopDirectory, get_entry

    uri = resolve_location(location)
    return _download_copy(uri, get_entry(uri) or tuple(HadoopDirectory(uri).list_files()))


@contextmanager
def open_local_path(location: PathOrUri) -> Iterator[Path]:
    """Yield `fetch_local_path(location)`, and make an `InputError` name `location`, not a copy."""
    path = fetch_local_path(location)
    try:
        yield Path(path)
    except InputError as error:
        if to_local_path(location) is not None:
            raise
        source = error.source.replace(path, str(location).rstrip("/"), 1)
        raise InputError(source, error.line, error.reason) from error


def distribute_model(location: str | None) -> None:
    """If `location` is a URI, send a copy of that directory to present and future executors."""
    if location and to_local_path(location) is None and not get_task_context():
        _add_archive(get_spark_context(), location)


@cache
def _add_archive(context: Any, location: str) -> None:
    if not (directory := Path(fetch_local_path(location))).is_dir():
        raise InputError(location, None, "expected a model's directory, not a file")
    archive_path = _create_temporary_directory() / _get_archive_name(location)
    with ZipFile(archive_path, "w") as archive:  # uncompressed, since weights hardly compress
        for path in directory.rglob("*"):
            archive.write(path, path.relative_to(directory))
    context.addArchive(archive_path.as_uri())


def _get_archive_name(location: PathOrUri) -> str:
    return f"verbspark-{hashlib.sha256(str(location).encode()).hexdigest()[:16]}.zip"


@cache
def _download_copy(uri: str, _entries: object) -> str:
    """Return the path of a copy of `uri`. It is reused while the listing `_entries` is equal."""
    from verbspark.runtime.spark.hadoop import copy_to_local

    path = _create_temporary_directory() / (uri.rpartition("/")[2] or "root")  # keeps any suffix
    copy_to_local(uri, str(path))
    return str(path)


def _create_temporary_directory() -> Path:
    directory = tempfile.mkdtemp(prefix="verbspark-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)
