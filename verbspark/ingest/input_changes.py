"""Detect how a job's inputs differ from those that a stage's manifest records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import Any

from isal.isal_zlib import crc32_combine

from verbspark.corpus.annotator_ids import ANNOTATOR_OPTIONS, get_annotator_ids
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.listing import CorpusFile
from verbspark.ingest.transport import ByteStream, stream_corpus
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageManifest


class InputChange(Enum):
    """How one input file changed. The value is its description in messages."""

    ADDED = "is new"
    MODIFIED = "has changed"
    REMOVED = "is no longer an input"


def describe_input_changes(
    engine: Engine, files: Sequence[CorpusFile], settings: CorpusSettings, manifest: StageManifest
) -> list[str]:
    """Describe each annotator of `settings`, and each of `files`, that differs from `manifest`."""
    changes = compare_inputs(engine, manifest["inputs"], files, settings)
    return [
        f"the model of {ANNOTATOR_OPTIONS[key]} has changed"
        for key, annotator_id in reversed(get_annotator_ids(settings).items())
        if manifest.get(key) not in (None, annotator_id)
    ] + [f"{source} {change.value}" for source, change in changes.items()]


def compare_inputs(
    engine: Engine,
    manifest_entries: Sequence[dict[str, Any]],
    files: Sequence[CorpusFile],
    settings: CorpusSettings,
) -> dict[str, InputChange]:
    """Return, by source, how `files` differ from `manifest_entries`.

    A file with a new stamp but the same size is read, and is unchanged if its CRC matches.
    """
    entries = {entry["source"]: entry for entry in manifest_entries}
    removed_sources = sorted(entries.keys() - {file.source for file in files})
    changes = dict.fromkeys(removed_sources, InputChange.REMOVED)
    files_to_verify = []
    for file in files:
        if (entry := entries.get(file.source)) is None:
            changes[file.source] = InputChange.ADDED
        elif (entry["size"], entry["stamp"]) != (file.size, file.stamp):
            changes[file.source] = InputChange.MODIFIED
            if entry["size"] == file.size and entry["crc"] is not None:
                files_to_verify.append(file)
    if files_to_verify:
        streams = stream_corpus(engine, files_to_verify, settings)
        split_checksums = defaultdict(list)
        for source, _, size, crc in sorted(streams.map_partitions(_compute_checksums).collect()):
            split_checksums[source].append((size, crc))
        for file in files_to_verify:
            if combine_checksums(file, split_checksums[file.source]) == entries[file.source]["crc"]:
                del changes[file.source]
    return changes


def combine_checksums(file: CorpusFile, split_checksums: Iterable[tuple[int, int]]) -> int | None:
    """Return the CRC-32 of `file` from each split's (size, CRC), or None if bytes are missing."""
    total_size = crc = 0
    for size, split_crc in split_checksums:
        total_size, crc = total_size + size, crc32_combine(crc, split_crc, size)
    return crc if total_size == file.size else None


def _compute_checksums(
    _: int, streams: Iterator[ByteStream]
) -> Iterator[tuple[str, int, int, int]]:
    for stream in streams:
        for _chunk in stream:
            pass
        yield stream.source, stream.split_index, stream.size, stream.crc
