"""Stream a file's stored bytes, in any format, as batches of sentences or instances."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from verbspark.arrays import columns
from verbspark.corpus.detection import detect_format, import_reader, is_binary
from verbspark.corpus.entities import fill_entities
from verbspark.corpus.extraction import extract_instances
from verbspark.corpus.files import get_uncompressed_name
from verbspark.corpus.formats import FileSplit, ReadContext
from verbspark.corpus.label_check import LabelCheck
from verbspark.corpus.lemmas import fill_lemmas
from verbspark.corpus.morphemes import strip_inflections
from verbspark.corpus.report import ReadReport
from verbspark.corpus.sentences import Sentences
from verbspark.corpus.settings import TABLE_FORMATS, CorpusSettings
from verbspark.corpus.validation import (
    check_heads,
    check_words,
    drop_invalid_sentences,
)
from verbspark.runtime.checksums import verify_parquet
from verbspark.text_io import streams


def read_sentences(
    chunks: Iterable[bytes],
    source: str,
    settings: CorpusSettings,
    report: ReadReport,
    split: FileSplit | None = None,
) -> Iterator[Sentences]:
    """Yield the valid sentences of the file `source`, and record the others in `report`.

    `chunks` are the stored bytes, with arbitrary boundaries, of the file or of its `split`.
    Raise `InputError` if the file cannot be read further. An instance table yields nothing.
    """
    chunks, context = open_file(chunks, source, settings, report, split)
    if context.split.format not in TABLE_FORMATS:
        yield from iterate_sentences(chunks, context, report)


def read_instances(
    chunks: Iterable[bytes],
    source: str,
    settings: CorpusSettings,
    report: ReadReport,
    split: FileSplit | None = None,
    *,
    keeps_keys: bool = False,
) -> Iterator[pa.RecordBatch]:
    """Yield non-empty batches of instances. See `read_sentences`, and `ReadContext.keeps_keys`."""
    chunks, context = open_file(chunks, source, settings, report, split)
    yield from iterate_instances(chunks, context._replace(keeps_keys=keeps_keys), report)


def open_file(
    chunks: Iterable[bytes],
    source: str,
    settings: CorpusSettings,
    report: ReadReport,
    split: FileSplit | None = None,
    *,
    is_local: bool = False,
) -> tuple[Iterator[bytes], ReadContext]:
    """Decompress and transcode `chunks`, and detect their format unless `split` gives it.

    If `is_local`, `source` is a path that may be opened directly.
    """
    chunks, file = streams.decompress_chunks(chunks, source), None
    if split is None:
        head, chunks = streams.peek_first_chunk(chunks)
        if not settings.reads_utf8 and not is_binary(head):
            chunks = streams.transcode_to_utf8(chunks, settings.encoding, source)
            head, chunks = streams.peek_first_chunk(chunks)
        file_format = detect_format(head, source, settings)
        if file_format.endswith("parquet"):
            from verbspark.corpus.formats.parquet import is_instance_table

            is_seekable = is_local and get_uncompressed_name(source) == Path(source).name
            file = pa.OSFile(source) if is_seekable else streams.spool_to_file(chunks, source)
            verify_parquet(file, source)
            if settings.format == "auto" and is_instance_table(file, source):
                file_format = "instances-parquet"
        split = FileSplit(file_format)
    report.format = split.format
    return chunks, ReadContext(source, settings, split, file)


def iterate_instances(
    chunks: Iterator[bytes], context: ReadContext, report: ReadReport
) -> Iterator[pa.RecordBatch]:
    """Yield the instances in `chunks` and `context` from `open_file`, and update `report`."""
    if context.split.format in TABLE_FORMATS:
        batches = import_reader(context.split.format).read_batches(chunks, context, report)
    else:
        batches = (
            extract_instances(sentences, context.settings)
            for sentences in iterate_sentences(chunks, context, report)
        )
    for batch in filter(len, batches):
        report.instances += len(batch)
        unseen_names = (name for name in context.settings.keep if name not in report.kept)
        report.kept += [name for name in unseen_names if batch[name].null_count < len(batch)]
        yield batch


def iterate_sentences(
    chunks: Iterator[bytes], context: ReadContext, report: ReadReport
) -> Iterator[Sentences]:
    """Yield the sentences in `chunks` and `context` from `open_file`, and update `report`."""
    limit = context.settings.limit
    label_check = LabelCheck(context.source, context.settings, report)
    for batch in import_reader(context.split.format).read_batches(chunks, context):
        remaining_count = None if limit is None else limit - report.sentences - report.rejected
        sentences = drop_invalid_sentences(batch, remaining_count, report)
        if len(sentences):
            report.sentences += len(sentences)
            report.tokens += len(sentences.heads)
            check_heads(sentences, context.settings, report)
            label_check.add_sentences(sentences)
            yield complete_sentences(sentences, context.settings, report)
        if limit is not None and report.sentences + report.rejected >= limit:
            break
    else:
        check_words(context.source, report)
    label_check.check_sample()


def complete_sentences(
    sentences: Sentences, settings: CorpusSettings, report: ReadReport
) -> Sentences:
    """Prepare `sentences` for extraction: normalize to NFC, and fill in lemmas and entities."""
    forms, lemmas = columns.normalize_nfc(sentences.forms), columns.normalize_nfc(sentences.lemmas)
    sentences = strip_inflections(dataclasses.replace(sentences, forms=forms, lemmas=lemmas))
    return fill_entities(fill_lemmas(sentences, report), settings.name_tagger)
