"""Count string pairs in a corpus on an engine, for `words build` and `words brown`."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from verbspark.arrays.lookup import hash_rows
from verbspark.corpus.report import ReadReport, check_rejections
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.input_changes import combine_checksums
from verbspark.ingest.listing import CorpusFile
from verbspark.ingest.read_results import ReadResult
from verbspark.ingest.transport import ByteStream, stream_corpus
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageWriter
from verbspark.words.count_matrix import CountMatrix, sum_matrices

log = logging.getLogger(__name__)

StreamCounter = Callable[[ByteStream, CorpusSettings, ReadReport], Iterator[CountMatrix]]
_PartialCounts = tuple[CountMatrix, list[ReadResult]]


def count_corpus(
    engine: Engine,
    files: Sequence[CorpusFile],
    settings: CorpusSettings,
    count_stream: StreamCounter,
    min_count: int,
    writer: StageWriter,
) -> CountMatrix:
    """Sum `count_stream` over `files`, and record the inputs in the metadata of `writer`.

    Return the rows of words with at least `min_count` occurrences, most frequent first. Each row
    is summed and filtered on one executor.
    """
    megabytes = sum(file.size for file in files) >> 20
    log.info("counting: %s files, %s MB", f"{len(files):,}", f"{megabytes:,}")
    partitions = (
        stream_corpus(engine, files, settings)
        .map_partitions(partial(_count_partition, count_stream, settings, engine.parallelism))
        .shuffle(engine.parallelism)
        .map_partitions(partial(_reduce_partition, min_count))
        .collect()
    )
    read_results = [result for _, results in partitions for result in results]
    read_results.sort(key=lambda result: (result.source, result.split_index))
    reports, checksums = [result.report for result in read_results], defaultdict(list)
    check_rejections(reports, settings)
    for result in read_results:
        checksums[result.source].append((result.size, result.crc))
    writer.metadata |= {
        "tokens": sum(report.tokens for report in reports),
        "rejected": sum(report.rejected for report in reports),
        "inputs": [
            file._asdict() | {"crc": combine_checksums(file, checksums[file.source])}
            for file in files
        ],
    }
    if first_rejection := next((row for report in reports for row in report.rejections), None):
        message = "counting: skipped %s invalid sentences, the first at %s:%s (%s)"
        log.warning(message, writer.metadata["rejected"], *first_rejection.values())
    return sum_matrices(matrix for matrix, _ in partitions).sort_by_frequency()


def _count_partition(
    count_stream: StreamCounter,
    settings: CorpusSettings,
    partition_count: int,
    _: int,
    streams: Iterator[ByteStream],
) -> Iterator[tuple[int, _PartialCounts]]:
    """Count `streams` and hash-partition the rows. The read results go to partition 0."""
    read_results = []

    def iterate_matrices() -> Iterator[CountMatrix]:
        for stream in streams:
            yield from count_stream(stream, settings, report := ReadReport())
            read_results.append(
                ReadResult(stream.source, stream.split_index, stream.size, stream.crc, report)
            )

    matrix = sum_matrices(iterate_matrices())
    row_partitions = (hash_rows(matrix.row_names) >> np.uint64(40)) % partition_count
    for partition in range(partition_count):
        submatrix = matrix.take_rows(np.flatnonzero(row_partitions == partition))
        yield partition, (submatrix, [] if partition else read_results)


def _reduce_partition(
    min_count: int, _: int, partial_counts: Iterator[_PartialCounts]
) -> Iterator[_PartialCounts]:
    read_results = []

    def iterate_matrices() -> Iterator[CountMatrix]:
        for submatrix, results in partial_counts:
            read_results.extend(results)
            yield submatrix

    matrix = sum_matrices(iterate_matrices())
    yield matrix.take_rows(np.flatnonzero(matrix.occurrences >= min_count)), read_results
