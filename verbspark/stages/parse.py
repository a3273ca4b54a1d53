"""The stage `parse`: from raw text to CoNLL-U, in content-addressed parts that are parsed once."""

import gzip
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa

from verbspark.arrays.columns import batch_by_size
from verbspark.base.errors import InputError, UsageError
from verbspark.base.progress import Progress
from verbspark.base.schemas import REJECTED
from verbspark.corpus.extraction import build_instance_schema
from verbspark.corpus.files import get_uncompressed_name
from verbspark.corpus.formats import FileSplit, unparsed
from verbspark.corpus.formats.conllu_writer import format_conllu
from verbspark.corpus.formats.texts import Passage, read_passages
from verbspark.corpus.reading import open_file
from verbspark.corpus.report import ReadReport, RecordError, check_rejections
from verbspark.corpus.settings import TEXT_FORMATS, CorpusSettings
from verbspark.ingest.input_changes import describe_input_changes
from verbspark.ingest.listing import CorpusFile, list_corpus
from verbspark.ingest.transport import ByteStream, stream_corpus
from verbspark.runtime.engine import Broadcast, Dataset, Engine, OutputFile
from verbspark.runtime.storage import Directory, Location
from verbspark.runtime.store import (
    METADATA_DIRECTORY,
    STAGING_SUFFIX,
    StageManifest,
    StageSpec,
    StageWriter,
    Store,
    compute_digest,
)
from verbspark.text_io.streams import peek_first_chunk

CHARACTERS_PER_PART = 1_000_000  # about 30 seconds of parsing
_MAX_JOBS = 50  # each job reads all the input
_EMPTY_GZIP_MEMBER = gzip.compress(b"", mtime=0)  # ends in the trailer passed to `write_files`
_REJECTED_TABLE = f"{METADATA_DIRECTORY}/rejected.pq"

log = logging.getLogger(__name__)


class _Part(NamedTuple):
    name: str  # includes a digest of the text and the model
    passages: list[Passage]


class _Listing(NamedTuple):
    source: str
    crc: int | None
    part_names: list[str]
    report: ReadReport


def parse_corpus(
    engine: Engine,
    inputs: Sequence[str],
    output_directory: Location,
    settings: CorpusSettings,
    *,
    overwrite: bool = False,
) -> None:
    """Parse `inputs` with `settings.parser`, into gzipped CoNLL-U in `output_directory`."""
    if settings.parser is None:
        raise UsageError("specify a spaCy model, as in --parser en_core_web_sm")
    if not settings.keep_text:
        raise UsageError("parses contain every sentence: pass --no-keep-text to `run` instead")
    build_instance_schema(settings)  # validates --keep before any parsing
    meta = unparsed.load_pipeline(settings.parser).meta
    model = f"{meta['lang']}_{meta['name']}-{meta['version']}"
    store = Store(output_directory)
    files = list_corpus(inputs, store.directory, settings)

    def find_changes(manifest: StageManifest) -> list[str]:
        changes = describe_input_changes(engine, files, settings, manifest)
        if manifest["model"] != model:
            changes.append(f"the model was {manifest['model']}, not {model}")
        return changes

    spec = StageSpec(
        "parse",
        directories=("",),
        settings=settings.to_dict(),
        fingerprint=[model, files],
        find_changes=find_changes,
        overwrite=overwrite,
    )
    if store.is_up_to_date(spec):
        return
    with store.write_stage(spec) as writer:
        # Reading is much cheaper than parsing, so a first pass only lists the parts.
        streams = stream_corpus(engine, files, settings)
        listings = sorted(streams.map_partitions(partial(_list_parts, settings, model)).collect())
        check_rejections([listing.report for listing in listings], settings)
        names = [name for listing in listings for name in listing.part_names]
        readers = _find_parsed_parts(store, writer.scratch_directory)
        pending = [name for name in names if name not in readers]
        log.info("parse: %d of %d parts are parsed already", len(names) - len(pending), len(names))
        _run_parse_jobs(engine, streams, settings, model, pending, writer.scratch_directory)
        readers = _find_parsed_parts(store, writer.scratch_directory)
        for name in names:  # copied, not moved, so that a later crash loses no parsed part
            writer.write_bytes(name, readers[name]())
        writer.metadata["model"] = model
        _record_listings(files, listings, writer)


def _record_listings(
    files: Sequence[CorpusFile], listings: list[_Listing], writer: StageWriter
) -> None:
    """Write the rejections in `listings`, and add `files` to the metadata of `writer`."""
    rejections = [row for listing in listings for row in listing.report.rejections]
    writer.write_table(_REJECTED_TABLE, pa.Table.from_pylist(rejections, REJECTED))
    if rejections:
        message = "parse: skipped %s:%s (%s); %s lists all rejections"
        log.warning(message, *rejections[0].values(), _REJECTED_TABLE)
    details = {source: {"crc": crc, "format": report.format} for source, crc, _, report in listings}
    writer.metadata |= {
        "rejected": sum(listing.report.rejected for listing in listings),
        "rejected_table": _REJECTED_TABLE,
        "inputs": [file._asdict() | details[file.source] for file in files],
    }


def _run_parse_jobs(
    engine: Engine,
    streams: Dataset,
    settings: CorpusSettings,
    model: str,
    part_names: list[str],
    scratch_directory: Directory,
) -> None:
    """Parse `part_names` in several jobs, because Hadoop discards all output of a failed job."""
    parts_per_job = max(16 * engine.parallelism, len(part_names) // _MAX_JOBS + 1)
    completed_names = set[str]()
    with Progress("parse", len(part_names), "parts") as progress:

        def update_progress(name: str) -> None:
            completed_names.add(name)
            progress.update(len(completed_names))

        parse_parts = partial(_parse_parts, settings, engine.create_callback(update_progress))
        for start in range(0, len(part_names), parts_per_job):
            names = part_names[start : start + parts_per_job]
            task_count = min(len(names), 4 * engine.parallelism)
            task_by_name = engine.broadcast({name: i % task_count for i, name in enumerate(names)})
            output_files = (
                streams.map_partitions(partial(_assign_tasks, settings, model, task_by_name))
                .shuffle(task_count)
                .map_partitions(parse_parts)
            )
            engine.write_files(output_files, scratch_directory / uuid4().hex, trailer="\0")


def _find_parsed_parts(
    store: Store, scratch_directory: Directory
) -> dict[str, Callable[[], bytes]]:
    """Map the name of each intact part in `store` or `scratch_directory` to its reader."""
    manifest = store.read_manifest("parse")
    readers: dict[str, Callable[[], bytes]] = {}
    if manifest:
        intact_names = set(manifest["files"]).difference(store.find_damaged_files(manifest))
        readers = {name: partial(store.read_file, manifest, name) for name in intact_names}
    for entry in scratch_directory.list_files():
        name = entry.name.rpartition("/")[2].removesuffix(STAGING_SUFFIX)
        readers[name] = partial(scratch_directory.read_bytes, entry.name)
    return readers


def _split_into_parts(
    stream: ByteStream, settings: CorpusSettings, model: str, report: ReadReport
) -> Iterator[_Part]:
    source = stream.source
    chunks, context = open_file(stream, source, settings, report, stream.split)
    head, chunks = peek_first_chunk(chunks)
    if not head.strip():  # an empty file is detected as CoNLL-U
        context = context._replace(split=FileSplit("text"))
    if context.split.format not in TEXT_FORMATS:
        reason = f"is parsed already ({context.split.format}): pass it to `run` or `extract`"
        raise InputError(source, None, reason)

    def read_valid_passages() -> Iterator[Passage]:
        for record in islice(read_passages(chunks, context), settings.limit):
            if isinstance(record, RecordError):
                report.add_rejection(source, record.line, record.reason)
            else:
                report.sentences += 1
                yield record

    stem = re.sub(r"[^\w-]+", "-", get_uncompressed_name(source))[:60].strip("-_") or "text"
    batches = batch_by_size(read_valid_passages(), unparsed.count_characters, CHARACTERS_PER_PART)
    for index, batch in enumerate(batches):
        flags = ["sentence_per_line"] if settings.sentence_per_line else []
        digest = compute_digest([settings.parser, model, batch, *flags])
        yield _Part(f"{stem}-{compute_digest(source)[:8]}-{index:05d}-{digest}.conllu.gz", batch)


def _list_parts(
    settings: CorpusSettings, model: str, _: int, streams: Iterator[ByteStream]
) -> Iterator[_Listing]:
    for stream in streams:
        report = ReadReport()
        names = [part.name for part in _split_into_parts(stream, settings, model, report)]
        yield _Listing(stream.source, None if settings.limit else stream.crc, names, report)


def _assign_tasks(
    settings: CorpusSettings,
    model: str,
    task_by_name: Broadcast,
    _: int,
    streams: Iterator[ByteStream],
) -> Iterator[tuple[int, _Part]]:
    for stream in streams:
        for part in _split_into_parts(stream, settings, model, ReadReport()):
            if part.name in task_by_name.value:
                yield task_by_name.value[part.name], part


def _parse_parts(
    settings: CorpusSettings, on_completed: Callable[[str], None], _: int, parts: Iterator[_Part]
) -> Iterator[OutputFile]:
    for part in parts:
        batches = batch_by_size(part.passages, unparsed.count_characters, unparsed.BATCH_CHARACTERS)
        text = "".join(
            format_conllu(unparsed.parse_passages(batch, settings, part.name)) for batch in batches
        )
        data = gzip.compress(text.encode(), 6, mtime=0) + _EMPTY_GZIP_MEMBER
        yield OutputFile(part.name + STAGING_SUFFIX, data)
        on_completed(part.name)
