"""Decide by content whether a file that is named like documentation is part of the corpus."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from verbspark.base.errors import VerbsparkError
from verbspark.corpus.reading import iterate_instances, open_file
from verbspark.corpus.report import ReadReport, RecordError
from verbspark.corpus.settings import TEXT_FORMATS, CorpusSettings
from verbspark.text_io import streams

_SAMPLE_RECORDS = 50
# A README may quote a parsed sentence, but then its prose is rejected.
_MIN_ACCEPTED_PER_REJECTED = 4


def has_corpus_records(chunks: Iterable[bytes], source: str, settings: CorpusSettings) -> bool:
    """Return whether the first records in `chunks`, the stored bytes of `source`, are valid.

    Plain text has none, because it cannot be distinguished from a licence. Nor has a vertical file
    without `<s>` tags, because it cannot be distinguished from a table of metadata.
    """
    sample_settings = CorpusSettings(
        encoding=settings.encoding, text_column=settings.text_column, limit=_SAMPLE_RECORDS
    )
    # Outside `suppress`, since corrupt compressed data must fail the job.
    _, chunks = streams.peek_first_chunk(streams.decompress_chunks(chunks, source))
    report = ReadReport()
    with suppress(VerbsparkError):
        chunks, context = open_file(chunks, source, sample_settings, report)
        if context.split.format not in TEXT_FORMATS:
            for _batch in iterate_instances(chunks, context, report):
                pass
        elif context.split.format != "text":
            from verbspark.corpus.formats.texts import Passage, TokenizedSentence, read_passages

            records = list(islice(read_passages(chunks, context), _SAMPLE_RECORDS))
            report.rejected = sum(isinstance(record, RecordError) for record in records)
            record_type = TokenizedSentence if context.split.format == "vertical" else Passage
            report.sentences = sum(isinstance(record, record_type) for record in records)
    return report.sentences > _MIN_ACCEPTED_PER_REJECTED * report.rejected
