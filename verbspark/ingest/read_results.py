"""Record the result of reading each input in a stage's manifest and its rejection table."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import pyarrow as pa

from verbspark.base.errors import InputError
from verbspark.base.options import format_flag
from verbspark.base.schemas import REJECTED
from verbspark.corpus.annotator_ids import get_annotator_ids
from verbspark.corpus.report import ReadReport, check_rejections
from verbspark.corpus.settings import RECORD_FORMATS, TEXT_FORMATS, CorpusSettings
from verbspark.ingest.byte_ranges import CHANGED_DURING_READ
from verbspark.ingest.input_changes import combine_checksums
from verbspark.ingest.listing import CorpusFile
from verbspark.runtime.store import StageWriter

_COUNT_FIELDS = ("sentences", "tokens", "instances", "rejected", "guessed_lemmas")
# Setting -> the formats to which it applies.
_FILTER_FORMATS = {
    "years": {"verbargs"},
    "document_types": {"agiga", "concrete", "sgml"},
    "id_column": set(RECORD_FORMATS),
    "sentence_per_line": set(TEXT_FORMATS),
}

log = logging.getLogger(__name__)


class ReadResult(NamedTuple):
    """The result of reading one `ByteStream`."""

    source: str
    split_index: int
    size: int
    crc: int
    report: ReadReport

    @classmethod
    def from_manifest_entry(cls, entry: dict[str, Any], rejections: list[dict[str, Any]]) -> Self:
        """Restore a file's result from its `entry` in a manifest and its `rejections`."""
        fields = {name: entry[name] for name in ("format", "scheme", *_COUNT_FIELDS)}
        size = 0 if entry["crc"] is None else entry["size"]
        report = ReadReport(**fields, rejections=rejections)
        return cls(entry["source"], 0, size, entry["crc"] or 0, report)


def record_read_results(
    files: Sequence[CorpusFile],
    results: Sequence[ReadResult],
    settings: CorpusSettings,
    writer: StageWriter,
    *,
    stage: str,
    rejected_table: str,
    previous_inputs: Sequence[dict[str, Any]] = (),
) -> None:
    """Check the `results` of `files` against `settings.max_rejected`, and store them in `writer`.

    `stage` prefixes the log messages. `rejected_table` is the path of the rejection table.
    The limit also applies to the files whose content is not in `previous_inputs`, the manifest
    entries of a continued run.
    """
    results = sorted(results, key=lambda result: (result.source, result.split_index))
    check_rejections([result.report for result in results], settings)

    results_by_source = defaultdict(list)
    for result in results:
        results_by_source[result.source].append(result)
    inputs = [_build_manifest_entry(file, results_by_source[file.source]) for file in files]
    old_contents = {(entry["size"], entry["crc"]) for entry in previous_inputs}
    new_sources = {e["source"] for e in inputs if (e["size"], e["crc"]) not in old_contents}
    new_reports = [result.report for result in results if result.source in new_sources]
    check_rejections(new_reports, settings, "sentences of new or changed files")
    totals = {name: sum(entry[name] for entry in inputs) for name in _COUNT_FIELDS}
    writer.metadata |= totals | {"rejected_table": rejected_table, "inputs": inputs}
    writer.metadata |= get_annotator_ids(settings)
    rejections = [row for result in results for row in result.report.rejections]
    writer.write_table(rejected_table, pa.Table.from_pylist(rejections, REJECTED))

    missing_lemma_count = totals.pop("guessed_lemmas")
    log.info("%s: %s", stage, ", ".join(f"{total:,} {name}" for name, total in totals.items()))
    input_formats = {entry["format"] for entry in inputs if entry["sentences"]}
    for setting, formats in _FILTER_FORMATS.items():
        if getattr(settings, setting) and (unfiltered := sorted(input_formats - formats)):
            flag = format_flag(setting)
            log.warning("%s: %s has no effect on %s", stage, flag, ", ".join(unfiltered))
    if missing_lemma_count:
        log.warning("%s: inferred lemmas for %s words with none", stage, f"{missing_lemma_count:,}")
    if rejections:
        message = "%s: skipped %s:%s (%s); %s lists the rejected sentences"
        log.warning(message, stage, *rejections[0].values(), rejected_table)


def _build_manifest_entry(file: CorpusFile, results: list[ReadResult]) -> dict[str, Any]:
    if not results:
        raise InputError(file.source, None, CHANGED_DURING_READ)
    reports = [result.report for result in results]
    crc = combine_checksums(file, [(result.size, result.crc) for result in results])
    entry = file._asdict() | {"crc": crc}
    for name in ("format", "scheme"):
        entry[name] = next(filter(None, (getattr(report, name) for report in reports)), None)
    return entry | {
        name: sum(getattr(report, name) for report in reports) for name in _COUNT_FIELDS
    }
