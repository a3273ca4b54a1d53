"""Stream the stored bytes of files on Hadoop storage to Spark's Python workers.

A small file arrives as one record. A large one goes through Spark's text source, its only
streaming reader: the JVM splits the undecoded bytes at line feeds, and Python joins them again.
"""

import codecs
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count, groupby
from operator import itemgetter
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.errors import InputError
from verbspark.ingest.byte_ranges import CHANGED_DURING_READ, OPEN_COST_BYTES, ByteRange
from verbspark.runtime.engine import Broadcast, Dataset, Engine
from verbspark.runtime.locations import parse_uri
from verbspark.runtime.spark.engine import RddDataset, UnionDataset
from verbspark.runtime.spark.errors import translate_spark_errors
from verbspark.runtime.spark.hadoop import HadoopFile, create_hadoop_path
from verbspark.runtime.spark.internals import get_jvm, to_arrow_batch_rdd
from verbspark.runtime.spark.session import get_spark_context
from verbspark.runtime.spark.transfer import create_file_reader, read_binary_files

_UNSPLIT_BLOCK_BYTES = 2**44
_LINE_SCHEMA = pa.schema([("file", pa.string()), ("block", pa.int64()), ("line", pa.binary())])


def open_hadoop_ranges(engine: Engine, ranges: Sequence[ByteRange], block_bytes: int) -> Dataset:
    """Return a dataset with one (range, chunks) record for each of `ranges`.

    Split n of a file must start just after byte n × `block_bytes`.
    """
    small_files, ranges_by_reader = {}, defaultdict(list)
    for byte_range in ranges:
        if byte_range.split is None and byte_range.end <= block_bytes:
            small_files[byte_range.source] = byte_range
        else:
            block_size = _UNSPLIT_BLOCK_BYTES if byte_range.split is None else block_bytes
            ranges_by_reader[block_size, PurePosixPath(byte_range.source).suffix].append(byte_range)
    datasets = [_open_as_text(engine, group, *key) for key, group in ranges_by_reader.items()]
    if small_files:
        total_bytes = sum(byte_range.end + OPEN_COST_BYTES for byte_range in small_files.values())
        bytes_per_task = min(total_bytes // engine.parallelism, block_bytes)
        sizes = {source: byte_range.end for source, byte_range in small_files.items()}
        files = read_binary_files(get_spark_context(), sizes, bytes_per_task, OPEN_COST_BYTES)
        attach_ranges = partial(_attach_ranges, engine.broadcast(small_files))
        datasets.append(RddDataset(files).map_partitions(attach_ranges))
    return UnionDataset(datasets)


def _attach_ranges(
    ranges_by_source: Broadcast, _: int, files: Iterator[tuple[str, bytes]]
) -> Iterator[tuple[ByteRange, Iterable[bytes]]]:
    for source, data in files:
        if len(data) != ranges_by_source.value[source].end:
            raise InputError(source, None, CHANGED_DURING_READ)
        yield ranges_by_source.value[source], [data]


class _BlockAdjustment(NamedTuple):
    """How to turn the lines that Spark returns for a block into the bytes of `byte_range`."""

    byte_range: ByteRange
    prefix: bytes  # a byte order mark, which Hadoop drops
    skip_bytes: int  # the rest of a record that starts in the previous block
    suffix: bytes  # the rest of the last record, which is in the next block


def _open_as_text(
    engine: Engine, ranges: list[ByteRange], block_bytes: int, extension: str
) -> Dataset:
    adjustments = {}
    for source, file_ranges in groupby(ranges, key=lambda byte_range: byte_range.source):
        # Parsed, since Spark's text source may spell an empty authority either way.
        uri = parse_uri(create_hadoop_path(source).toUri().toString())
        for adjustment in _compute_adjustments(HadoopFile(source), list(file_ranges), block_bytes):
            adjustments[uri, adjustment.byte_range.split_index * block_bytes] = adjustment
    reader = create_file_reader(block_bytes, open_cost_bytes=block_bytes).option("lineSep", "\n")
    if extension and block_bytes == _UNSPLIT_BLOCK_BYTES:
        # Python decompresses, as it does for local files.
        codec = get_jvm(get_spark_context()).org.apache.hadoop.io.compress.PassthroughCodec
        reader.option("io.compression.codecs", codec.CLASSNAME)
        reader.option(codec.OPT_EXTENSION, extension)  # a key that Spark's shaded Hadoop renames
    with translate_spark_errors():
        lines = reader.text(sorted({byte_range.source for byte_range in ranges})).selectExpr(
            "input_file_name()", "input_file_block_start()", "cast(value as binary)"
        )
        messages = RddDataset(to_arrow_batch_rdd(lines))
    return messages.map_partitions(partial(_assemble_ranges, engine.broadcast(adjustments)))


def _compute_adjustments(
    file: HadoopFile, ranges: list[ByteRange], block_bytes: int
) -> Iterator[_BlockAdjustment]:
    def read_overlap(block_start: int, range_start: int) -> bytes:
        """Return the bytes from the block's first complete line to `range_start`."""
        length = range_start - block_start
        return file.read_at(block_start, length).partition(b"\n")[2] if length > 0 else b""

    bom = codecs.BOM_UTF8 * (file.read_at(0, 3) == codecs.BOM_UTF8)
    starts = [byte_range.start for byte_range in ranges[1:]] + [file.size]
    overlaps = [b"", *map(read_overlap, count(block_bytes, block_bytes), starts)]
    for index, byte_range in enumerate(ranges):
        prefix = b"" if index else bom
        yield _BlockAdjustment(byte_range, prefix, len(overlaps[index]), overlaps[index + 1])


def _assemble_ranges(
    adjustments: Broadcast, _: int, messages: Iterator[bytes]
) -> Iterator[tuple[ByteRange, Iterable[bytes]]]:
    keyed_chunks = chain.from_iterable(map(_join_lines, messages))
    for (uri, block_start), group in groupby(keyed_chunks, key=itemgetter(0)):
        if adjustment := adjustments.value.get((parse_uri(uri), block_start)):
            yield adjustment.byte_range, _apply_adjustment(adjustment, map(itemgetter(1), group))
        elif (parse_uri(uri), 0) not in adjustments.value:
            raise InputError(uri, None, "Spark read this file, which is not among the inputs")


def _join_lines(message: bytes) -> Iterator[tuple[tuple[str, int], bytes]]:
    """Yield ((uri, block start), bytes) for each block with lines in the Arrow IPC `message`."""
    files, blocks, lines = pa.ipc.read_record_batch(pa.py_buffer(message), _LINE_SCHEMA).columns
    is_last = pc.or_(pc.not_equal(files[1:], files[:-1]), pc.not_equal(blocks[1:], blocks[:-1]))
    starts = [0, *(row + 1 for row in pc.indices_nonzero(is_last).to_pylist())]
    block_lines = pa.ListArray.from_arrays([*starts, len(lines)], lines)
    for start, data in zip(starts, pc.binary_join(block_lines, b"\n").to_pylist(), strict=True):
        yield (files[start].as_py(), blocks[start].as_py()), data + b"\n"


def _apply_adjustment(adjustment: _BlockAdjustment, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield exactly the range's bytes. `chunks` may end with a line feed that the file lacks."""
    byte_range, prefix, skip_bytes, suffix = adjustment
    remaining_bytes = byte_range.end - byte_range.start
    for chunk in chain([prefix], chunks, [suffix]):
        chunk, skip_bytes = chunk[skip_bytes:], max(skip_bytes - len(chunk), 0)
        yield chunk[: max(remaining_bytes, 0)]
        remaining_bytes -= len(chunk)
    if remaining_bytes not in (0, -1):
        raise InputError(byte_range.source, None, CHANGED_DURING_READ)
