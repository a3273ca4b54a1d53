"""Stream the stored bytes of corpus files to the tasks of any engine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, pairwise

from isal.isal_zlib import crc32

from verbspark.corpus import splits
from verbspark.corpus.annotator_ids import distribute_annotators
from verbspark.corpus.formats import FileSplit
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.byte_ranges import OPEN_COST_BYTES, ByteRange, read_at, read_range
from verbspark.ingest.listing import CorpusFile
from verbspark.runtime.engine import Dataset, Engine
from verbspark.runtime.locations import to_local_path
from verbspark.text_io.streams import read_file_chunks

BYTES_PER_TASK = 32 * 2**20


class ByteStream:
    """The stored bytes of a file or of one split, as chunks. It can be iterated once."""

    def __init__(
        self, source: str, split_index: int, chunks: Iterable[bytes], split: FileSplit | None = None
    ) -> None:
        self.source, self.split_index, self.split, self._chunks = source, split_index, split, chunks
        self.size = self.crc = 0  # of the bytes read so far

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self.size, self.crc = self.size + len(chunk), crc32(chunk, self.crc)
            yield chunk


def stream_corpus(engine: Engine, files: Sequence[CorpusFile], settings: CorpusSettings) -> Dataset:
    """Return a dataset of `ByteStream`s over `files`, which are split as `settings` allows.

    Consecutive small files share a partition.
    """
    distribute_annotators(settings)  # also for threads, which would each start Spark to read a URI
    ranges = [byte_range for file in files for byte_range in _split_file(file, settings)]
    unsplit_ranges = [byte_range for byte_range in ranges if byte_range.split is None]
    split_ranges = [byte_range for byte_range in ranges if byte_range.split is not None]
    ranges = sorted([*unsplit_ranges, *_resolve_splits(engine, split_ranges)])
    return _open_ranges(engine, ranges).map_partitions(_create_streams)


def _split_file(file: CorpusFile, settings: CorpusSettings) -> list[ByteRange]:
    """Return the ranges of `file`. Their splits have only a format, until `_resolve_splits`."""
    source, size, read_source = file.source, file.size, partial(read_at, file.source)
    if size > BYTES_PER_TASK and (
        file_format := splits.detect_splittable_format(read_source, source, settings)
    ):
        is_local = to_local_path(source) is not None
        find_offsets = splits.find_even_offsets if is_local else splits.find_aligned_offsets
        starts = find_offsets(read_source, file_format, size, BYTES_PER_TASK)
        if len(starts) > 1:
            return [
                ByteRange(source, index, start, end, FileSplit(file_format))
                for index, (start, end) in enumerate(pairwise([*starts, size]))
            ]
    return [ByteRange(source, 0, 0, size, None)]


def _resolve_splits(engine: Engine, ranges: Sequence[ByteRange]) -> Iterator[ByteRange]:
    """Scan `ranges` in one job, and set each split's first line, position and document."""
    if not ranges:
        return
    summaries = dict(_open_ranges(engine, ranges).map_partitions(_summarize_ranges).collect())
    for _, group in groupby(sorted(ranges), key=lambda byte_range: byte_range.source):
        file_ranges = list(group)
        assert file_ranges[0].split is not None
        file_splits = splits.build_splits(
            file_ranges[0].split.format, (summaries[byte_range] for byte_range in file_ranges)
        )
        for byte_range, split in zip(file_ranges, file_splits, strict=True):
            yield byte_range._replace(split=split)


def _summarize_ranges(
    _: int, records: Iterator[tuple[ByteRange, Iterable[bytes]]]
) -> Iterator[tuple[ByteRange, splits.SplitSummary]]:
    for byte_range, chunks in records:
        assert byte_range.split is not None
        yield byte_range, splits.summarize_split(chunks, byte_range.source, byte_range.split.format)


def _create_streams(
    _: int, records: Iterator[tuple[ByteRange, Iterable[bytes]]]
) -> Iterator[ByteStream]:
    for byte_range, chunks in records:
        yield ByteStream(byte_range.source, byte_range.split_index, chunks, byte_range.split)


def _open_ranges(engine: Engine, ranges: Sequence[ByteRange]) -> Dataset:
    """Return a dataset of (range, chunks) records."""
    remote_ranges = [byte_range for byte_range in ranges if not to_local_path(byte_range.source)]
    if engine.is_in_process or not remote_ranges:
        sizes = [byte_range.end - byte_range.start + OPEN_COST_BYTES for byte_range in ranges]
        tasks = engine.group_into_tasks(ranges, sizes, BYTES_PER_TASK)
        return engine.parallelize(tasks).map_partitions(_open_in_task)
    from verbspark.ingest.hadoop_transport import open_hadoop_ranges
    from verbspark.runtime.spark.engine import UnionDataset

    local_ranges = [byte_range for byte_range in ranges if to_local_path(byte_range.source)]
    dataset = open_hadoop_ranges(engine, remote_ranges, BYTES_PER_TASK)
    return UnionDataset([_open_ranges(engine, local_ranges), dataset]) if local_ranges else dataset


def _open_in_task(
    _: int, tasks: Iterator[list[ByteRange]]
) -> Iterator[tuple[ByteRange, Iterable[bytes]]]:
    for byte_range in chain.from_iterable(tasks):
        source, _index, start, end, split = byte_range
        read_to_end = split is None and to_local_path(source)
        chunks = read_file_chunks(source) if read_to_end else read_range(source, start, end)
        yield byte_range, chunks
