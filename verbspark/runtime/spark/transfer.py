"""Transfer bytes between Hadoop storage and Python workers, which have no Hadoop filesystem.

The executors' JVMs do the I/O. Python does all decoding and encoding, as for local files.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import pyarrow as pa

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.engine import OutputFile
from verbspark.runtime.parquet_files import VerifiedFile
from verbspark.runtime.spark.errors import translate_spark_errors
from verbspark.runtime.spark.internals import disable_globs, to_arrow_batch_rdd
from verbspark.runtime.spark.session import get_spark_session
from verbspark.runtime.storage import Directory

_STAGING_DIRECTORY = "_staging"
_FILE_SCHEMA = pa.schema([("path", pa.string()), ("content", pa.binary())])
# Staged files are verified by size, so the job needs no commit, which would copy each again.
_WRITER_OPTIONS = {
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}


def create_file_reader(bytes_per_task: int, open_cost_bytes: int) -> Any:
    """Return a DataFrameReader for literal paths, which may contain any character.

    A task reads about `bytes_per_task`, where each file counts as `open_cost_bytes` more.
    """
    session = get_spark_session().newSession()  # isolates the following settings
    for name, value in {
        "maxPartitionBytes": bytes_per_task,
        "openCostInBytes": open_cost_bytes,
        "minPartitionNum": 1,
        "ignoreCorruptFiles": False,
        "ignoreMissingFiles": False,
    }.items():
        session.conf.set(f"spark.sql.files.{name}", value)
    return disable_globs(session.read).option("recursiveFileLookup", True)


def read_binary_files(
    context: Any, sizes: Mapping[str, int], bytes_per_task: int, open_cost_bytes: int = 0
) -> Any:
    """Return an RDD in `context` of `(URI, bytes)` for the files with `sizes`, by resolved URI.

    The other arguments are those of `create_file_reader`. Unlike `binaryFiles`, this accepts a
    colon in a name.
    """
    rdds = []
    if uris := [uri for uri, size in sizes.items() if size]:
        reader = create_file_reader(max(bytes_per_task, 1), open_cost_bytes)
        with translate_spark_errors():
            frame = reader.load(uris, "binaryFile").selectExpr(*_FILE_SCHEMA.names)
            rdds.append(to_arrow_batch_rdd(frame).flatMap(_decode_files))
    if empty_files := [(uri, b"") for uri, size in sizes.items() if not size]:  # Spark omits them
        rdds.append(context.parallelize(empty_files, 1))
    return reduce(lambda left, right: left.union(right), rdds) if rdds else context.emptyRDD()


def _decode_files(message: bytes) -> Iterator[tuple[str, bytes]]:
    uris, contents = pa.ipc.read_record_batch(pa.py_buffer(message), _FILE_SCHEMA).columns
    return ((uri.as_py(), content.as_py()) for uri, content in zip(uris, contents, strict=True))


def open_buffers(
    prefix: str, _: int, files: Iterator[tuple[str, bytes]]
) -> Iterator[tuple[str, Any]]:
    """Verify `files` from `read_binary_files`, and yield `(URI without prefix, file)`."""
    for uri, data in files:
        yield uri.removeprefix(prefix), VerifiedFile.from_bytes(data, uri)


class WriteResult(NamedTuple):
    """The message that a writing task sends to the driver."""

    task: int
    file_sizes: list[tuple[str, int]]
    other_records: list[Any]  # those that are not an `OutputFile`


def convert_to_rows(
    trailer: str, callback: Callable[[WriteResult], None], task: int, records: Iterable[Any]
) -> Iterator[tuple[str, bytearray]]:
    """Yield `(hex name, bytes without trailer)` for each `OutputFile` in `records`.

    Afterwards, pass the `WriteResult` of `task` to `callback`.
    """
    result = WriteResult(task, [], [])
    for record in records:
        if not isinstance(record, OutputFile):
            result.other_records.append(record)
            continue
        data = memoryview(record.data)
        assert bytes(data[-len(trailer) :]) == trailer.encode(), record.name
        yield record.name.encode().hex(), bytearray(data[: -len(trailer)])
        result.file_sizes.append((record.name, len(data)))
    callback(result)


def stage_rows(rows: Any, directory: Directory, trailer: str) -> None:
    """Write the RDD `rows` from `convert_to_rows` under `directory`, appending `trailer`."""
    schema = "name string, data binary"
    frame = get_spark_session().createDataFrame(rows, schema, verifySchema=False)
    writer = frame.selectExpr("name", "cast(data as string) as value").write.partitionBy("name")
    writer = writer.options(**_WRITER_OPTIONS)
    writer.text(str(directory / _STAGING_DIRECTORY), compression="none", lineSep=trailer)


def commit_staged_files(directory: Directory, file_sizes: Mapping[str, int]) -> None:
    """Move staged files to their names in `directory`. `file_sizes` excludes partial output."""
    staged_paths = {}
    for entry in (directory / _STAGING_DIRECTORY).list_files():
        parent, _, part = entry.name.partition("/")
        if parent.startswith("name=") and part.startswith("part-"):
            name = bytes.fromhex(parent.removeprefix("name=")).decode()
            if entry.size == file_sizes.get(name):
                staged_paths[name] = f"{_STAGING_DIRECTORY}/{entry.name}"
    for name in file_sizes.keys() - staged_paths.keys():
        raise VerbsparkError(
            f"{directory}/{name}: no staged file has the expected {file_sizes[name]} bytes: "
            "run the job again"
        )
    directory.move_files({path: name for name, path in staged_paths.items()})
    directory.delete_path(_STAGING_DIRECTORY)
