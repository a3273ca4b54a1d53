"""Read a corpus on an engine and write its instances as Parquet, for `extract` and `assign`."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import pyarrow as pa

from verbspark.base.progress import Progress
from verbspark.corpus.deduplication import drop_duplicates, partition_by_sentence
from verbspark.corpus.extraction import build_instance_schema
from verbspark.corpus.reading import read_instances
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.listing import CorpusFile
from verbspark.ingest.read_results import ReadResult, record_read_results
from verbspark.ingest.table_buffer import TableBuffer
from verbspark.ingest.transport import ByteStream, stream_corpus
from verbspark.run.instance_files import group_into_files, serialize_instances
from verbspark.runtime.engine import Engine, OutputFile
from verbspark.runtime.storage import Directory
from verbspark.runtime.store import STAGING_SUFFIX, StageWriter

_INPUT_BYTES_PER_SHUFFLE_PARTITION = 16 * 2**20

log = logging.getLogger(__name__)

BatchTransform = Callable[[pa.RecordBatch], pa.RecordBatch]
ProgressCallback = Callable[[tuple[str, int, int]], None]  # (source, split_index, bytes read)


def write_instances(
    engine: Engine,
    files: Sequence[CorpusFile],
    settings: CorpusSettings,
    writer: StageWriter,
    *,
    stage: str,
    subdirectory: str,
    rejected_table: str,
    transform_batch: BatchTransform = lambda batch: batch,
    transform_needs_text: bool = False,
    keeps_keys: bool = False,
    reused_results: Sequence[ReadResult] = (),
    previous_inputs: Sequence[dict[str, Any]] = (),
    buffer: TableBuffer | None = None,
) -> None:
    """Write the instances of `files`, after `transform_batch`, to `subdirectory` of `writer`.

    With `transform_needs_text`, it gets `text` even if `settings.keep_text` is false.
    With `keeps_keys`, the rows of an instance table keep their own `source` and `position`.
    Files in `reused_results` are not read, because `writer` already has their instances.
    The caller must write the tables that fit in `buffer`.
    `stage`, `rejected_table` and `previous_inputs` are passed to `record_read_results`.
    """
    schema = build_instance_schema(settings)  # first, because it validates `settings.keep`
    directory = writer.directory / subdirectory if subdirectory else writer.directory
    reused_sources = {result.source for result in reused_results}
    pending_files = [file for file in files if file.source not in reused_sources]
    results = list(reused_results)
    bytes_read: dict[tuple[str, int], int] = {}
    with Progress(stage, _sum_megabytes(file.size for file in pending_files), "MB") as progress:

        def update_progress(message: tuple[str, int, int]) -> None:
            bytes_read[message[:2]] = message[2]
            progress.update(_sum_megabytes(bytes_read.values()))

        callback = engine.create_callback(update_progress)
        if pending_files and settings.drop_repeats:
            results += _write_deduplicated(engine, pending_files, settings, callback, directory)
        elif pending_files:
            read_settings, transform = settings, transform_batch
            if transform_needs_text and not settings.keep_text:
                read_settings = replace(settings, keep_text=True)
                transform = partial(_transform_and_drop_text, transform_batch)
            build_files = partial(
                _build_instance_files,
                read_settings,
                transform,
                keeps_keys,
                callback,
                buffer or TableBuffer(),
            )
            streams = stream_corpus(engine, pending_files, settings)
            results += engine.write_files(streams.map_partitions(build_files), directory)
    record_read_results(
        files,
        results,
        settings,
        writer,
        stage=stage,
        rejected_table=rejected_table,
        previous_inputs=previous_inputs,
    )
    if not writer.metadata["instances"]:
        empty_batch = transform_batch(pa.RecordBatch.from_pylist([], schema))
        data = serialize_instances(pa.Table.from_batches([empty_batch]))
        directory.write_bytes(_format_file_name(0, 0), data)
    elif not reused_results:
        for name in settings.keep:
            if not any(name in result.report.kept for result in results):
                log.warning("%s: --keep %s: no sentence has a value of that name", stage, name)


def _transform_and_drop_text(transform: BatchTransform, batch: pa.RecordBatch) -> pa.RecordBatch:
    batch = transform(batch)
    return batch.set_column(
        batch.schema.get_field_index("text"), "text", pa.nulls(len(batch), pa.string())
    )


def _sum_megabytes(sizes: Iterable[int]) -> int:
    return -(-sum(sizes) >> 20)


def _format_file_name(partition_index: int, file_index: int) -> str:
    return f"part-{partition_index:06d}-{file_index:04d}.parquet{STAGING_SUFFIX}"


def _read_streams(
    settings: CorpusSettings,
    callback: ProgressCallback,
    streams: Iterator[ByteStream],
    results: list[ReadResult],
    keeps_keys: bool = False,
) -> Iterator[pa.RecordBatch]:
    """Yield the instances of `streams`, and append to `results` at the end of each stream."""
    for stream in streams:
        report = ReadReport()
        yield from read_instances(
            stream, stream.source, settings, report, stream.split, keeps_keys=keeps_keys
        )
        results.append(
            ReadResult(stream.source, stream.split_index, stream.size, stream.crc, report)
        )
        callback((stream.source, stream.split_index, stream.size))


def _build_instance_files(
    settings: CorpusSettings,
    transform_batch: BatchTransform,
    keeps_keys: bool,
    callback: ProgressCallback,
    buffer: TableBuffer,
    partition_index: int,
    streams: Iterator[ByteStream],
) -> Iterator[OutputFile | ReadResult]:
    def build_file(file_index: int, table: pa.Table) -> OutputFile | None:
        name = _format_file_name(partition_index, file_index)
        table = pa.Table.from_batches(map(transform_batch, table.to_batches()))
        return None if buffer.try_add(name, table) else OutputFile(name, serialize_instances(table))

    results: list[ReadResult] = []
    tables = group_into_files(_read_streams(settings, callback, streams, results, keeps_keys))
    # A loop variable would keep one table in memory while the next one is built.
    yield from filter(None, map(build_file, count(), tables))
    yield from results


def _write_deduplicated(
    engine: Engine,
    files: Sequence[CorpusFile],
    settings: CorpusSettings,
    callback: ProgressCallback,
    directory: Directory,
) -> list[ReadResult]:
    """Shuffle the instances by sentence hash, and write those of each first occurrence."""
    input_bytes = sum(file.size for file in files)
    partition_count = max(engine.parallelism, input_bytes // _INPUT_BYTES_PER_SHUFFLE_PARTITION)
    dataset = (
        stream_corpus(engine, files, settings)
        .map_partitions(partial(_partition_instances, settings, callback, partition_count))
        .shuffle(partition_count)
        .map_partitions(_build_deduplicated_file)
    )
    results, row_counts = [], Counter[str]()
    for record in engine.write_files(dataset, directory):
        if isinstance(record, ReadResult):
            results.append(record)
        else:
            row_counts.update(record)
    dropped_count = sum(result.report.instances for result in results) - row_counts.total()
    log.info("extract: dropped %s instances of repeated sentences", f"{dropped_count:,}")
    for result in results:  # one split gets the file's count, because only the sum is stored
        result.report.instances = row_counts.pop(result.source, 0)
    return results


def _partition_instances(
    settings: CorpusSettings,
    callback: ProgressCallback,
    partition_count: int,
    _: int,
    streams: Iterator[ByteStream],
) -> Iterator[tuple[int, pa.Table | ReadResult]]:
    results: list[ReadResult] = []
    schema = build_instance_schema(settings)
    for table in group_into_files(_read_streams(settings, callback, streams, results)):
        yield from partition_by_sentence(drop_duplicates(table.cast(schema)), partition_count)
    yield from ((0, result) for result in results)


def _build_deduplicated_file(
    partition_index: int, records: Iterator[Any]
) -> Iterator[OutputFile | ReadResult | dict[str, int]]:
    """Yield the `ReadResult`s in `records`, one output file, and its row counts by source."""
    tables = []
    for record in records:
        if isinstance(record, ReadResult):
            yield record
        else:
            tables.append(record)
    if tables:
        table = drop_duplicates(pa.concat_tables(tables))
        yield OutputFile(_format_file_name(partition_index, 0), serialize_instances(table))
        yield {row["values"]: row["counts"] for row in table["source"].value_counts().to_pylist()}
