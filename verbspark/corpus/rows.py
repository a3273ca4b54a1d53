"""Extract the instances of in-memory rows, each of which holds one document or one whole file."""

import dataclasses
import json
from collections.abc import Iterable, Iterator

import pyarrow as pa

from verbspark.arrays import columns
from verbspark.base.errors import InputError
from verbspark.corpus.extraction import build_instance_schema
from verbspark.corpus.formats.texts import format_value
from verbspark.corpus.reading import read_instances
from verbspark.corpus.report import ReadReport, check_rejections
from verbspark.corpus.settings import RECORD_FORMATS, CorpusSettings

# No `keep` name contains `=`, so these cannot collide with one.
SOURCE_COLUMN, CONTENT_COLUMN = "=source", "=content"


def extract_rows(
    settings: CorpusSettings, holds_documents: bool, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Yield the instances of `batches`, which have `SOURCE_COLUMN` and `CONTENT_COLUMN`.

    Their other columns, `document` and names in `settings.keep`, are copied to the instances.
    If `holds_documents`, the content is text to parse; otherwise its format is detected.
    """
    schema, reports = build_instance_schema(settings), []
    for batch in batches:
        row_settings = _build_row_settings(settings, batch.schema, holds_documents)
        for row in batch.to_pylist():
            source, content = row.pop(SOURCE_COLUMN), row.pop(CONTENT_COLUMN)
            if holds_documents:
                # As a record, the text keeps its line ends, and with them its offsets.
                content, row = json.dumps({"text": content}), {"document": source} | row
            data = content.encode() if isinstance(content, str) else content or b""
            reports.append(report := ReadReport())
            for instances in read_instances([data], source, row_settings, report):
                _check_columns(row_settings, report, source)
                fields = dict(zip(instances.column_names, instances, strict=True))
                for name, value in row.items():
                    fields[name] = columns.from_constant(format_value(value), len(instances))
                yield pa.record_batch([fields[name] for name in schema.names], schema.names).cast(
                    schema
                )
    check_rejections(reports, settings)


def _build_row_settings(
    settings: CorpusSettings, schema: pa.Schema, holds_documents: bool
) -> CorpusSettings:
    """Return the settings for reading one row's content, without the columns of `schema`."""
    is_binary = schema.field(CONTENT_COLUMN).type in (pa.binary(), pa.large_binary())
    return dataclasses.replace(
        settings,
        format="jsonl" if holds_documents else settings.format,
        text_column="text" if holds_documents else settings.text_column,
        encoding=settings.encoding if is_binary else "utf-8",
        id_column=None if "document" in schema.names else settings.id_column,
        keep=tuple(name for name in settings.keep if name not in schema.names),
    )


def _check_columns(settings: CorpusSettings, report: ReadReport, source: str) -> None:
    """Raise `InputError` if `settings.id_column` is in neither the frame nor the row's content."""
    if settings.id_column and report.format not in RECORD_FORMATS:
        reason = (
            f"the DataFrame has no column {settings.id_column!r}, nor has format {report.format}"
        )
        raise InputError(source, None, reason)
