"""`assign --conllu`: executors label parts of files, and the driver concatenates the parts."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
from isal import igzip

from verbspark.arrays import columns
from verbspark.base.errors import UsageError
from verbspark.corpus.files import get_uncompressed_name
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.listing import CorpusFile
from verbspark.ingest.read_results import ReadResult
from verbspark.ingest.transport import ByteStream, stream_corpus
from verbspark.lexicon.conllu_annotation import annotate_conllu
from verbspark.runtime.engine import Broadcast, Engine, OutputFile
from verbspark.runtime.storage import serialize_parquet
from verbspark.runtime.store import StageWriter, Store

_BYTES_PER_PART = 32 * 2**20


class _Part(NamedTuple):
    source: str
    split_index: int
    part_index: int
    file_name: str


def write_conllu(
    engine: Engine,
    files: Sequence[CorpusFile],
    settings: CorpusSettings,
    labeller: Broadcast,
    writer: StageWriter,
    reused_sources: Collection[str],
) -> list[ReadResult]:
    """Write a copy of each of `files`, annotated by `labeller`, except of `reused_sources`.

    A copy keeps its path relative to the inputs' common directory, and is gzipped if its input
    was compressed.
    """
    if not settings.keep_text:
        raise UsageError(
            "--conllu copies every sentence, so it conflicts with --no-keep-text, which may be "
            "inherited from RUN or DIR: pass --keep-text"
        )
    if not settings.reads_utf8 and "\t\n|".encode(settings.encoding) != b"\t\n|":
        raise UsageError(f"--conllu cannot write {settings.encoding}: convert the files to UTF-8")
    output_names = _build_output_names([file.source for file in files])
    if not (files := [file for file in files if file.source not in reused_sources]):
        return []
    parts_directory, streams = writer.directory / "_parts", stream_corpus(engine, files, settings)
    records = streams.map_partitions(partial(_annotate_partition, settings, labeller))
    results = engine.write_files(records, parts_directory)
    parts = sorted(result for result in results if isinstance(result, _Part))
    for source, source_parts in groupby(parts, lambda part: part.source):
        tables = (parts_directory.read_table(part.file_name) for part in source_parts)
        chunks = (table["bytes"][0].as_py() for table in tables)
        writer.write_chunks(output_names[source], chunks)
    return [result for result in results if isinstance(result, ReadResult)]


def copy_conllu(
    store: Store, files: Sequence[CorpusFile], sources: Collection[str], writer: StageWriter
) -> None:
    """Stage the annotated copies of `sources` in `store`, under their names among `files`."""
    if not sources:
        return
    old_inputs = store.require_stage("assign")["inputs"]
    old_names = _build_output_names([entry["source"] for entry in old_inputs])
    new_names = _build_output_names([file.source for file in files])
    for source in sources:
        with store.directory.open_unverified(old_names[source]) as file:
            writer.write_chunks(new_names[source], iter(partial(file.read, _BYTES_PER_PART), b""))


def _is_compressed(source: str) -> bool:
    return get_uncompressed_name(source) != posixpath.basename(source)


def _build_output_names(sources: Sequence[str]) -> dict[str, str]:
    root = posixpath.commonpath([f"/{posixpath.dirname(source)}" for source in sources])
    source_by_name: dict[str, str] = {}
    for source in sources:
        directory = posixpath.relpath(f"/{posixpath.dirname(source)}", root)
        name = f"{directory}/{get_uncompressed_name(source)}{'.gz' * _is_compressed(source)}"
        if (other_source := source_by_name.setdefault(posixpath.normpath(name), source)) != source:
            raise UsageError(f"{other_source} and {source} would be written to the same file")
    return {source: name for name, source in source_by_name.items()}


def _annotate_partition(
    settings: CorpusSettings, labeller: Broadcast, partition: int, streams: Iterator[ByteStream]
) -> Iterator[OutputFile | _Part | ReadResult]:
    for stream_index, stream in enumerate(streams):
        source, report = stream.source, ReadReport()
        blocks = annotate_conllu(stream, source, labeller.value, settings, report, stream.split)
        for part_index, batch in enumerate(columns.batch_by_size(blocks, len, _BYTES_PER_PART)):
            data = b"".join(batch)
            if _is_compressed(source):  # concatenated gzip members are a valid gzip file
                data = igzip.compress(data, mtime=0)
            # Executors can write Parquet to any storage, so the bytes are wrapped in a table.
            file_name = f"{partition}-{stream_index}-{part_index}"
            yield OutputFile(file_name, serialize_parquet(pa.table({"bytes": [data]})))
            yield _Part(source, stream.split_index, part_index, file_name)
        yield ReadResult(source, stream.split_index, stream.size, stream.crc, report)
