"""Count adjacent words in parsed or vertical files, or in tokenised plain text.

A file is one token sequence, so bigrams span sentence boundaries.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.base.errors import InputError
from verbspark.corpus.formats import vertical
from verbspark.corpus.reading import iterate_sentences, open_file
from verbspark.corpus.report import ReadReport, RecordError
from verbspark.corpus.settings import TABLE_FORMATS, CorpusSettings
from verbspark.ingest.transport import ByteStream
from verbspark.text_io import streams
from verbspark.words.count_matrix import OCCURRENCES_COLUMN, CountMatrix

_VERTICAL_BATCH_TOKENS = 500_000


def count_bigrams(
    stream: ByteStream, settings: CorpusSettings, report: ReadReport
) -> Iterator[CountMatrix]:
    """Yield a (word, following word) count matrix for each batch of `stream`."""
    previous_word = pa.array([], pa.string())  # the last token of the previous batch, if any
    for words in filter(len, _read_tokens(stream, settings, report)):
        codes, size = columns.get_codes(words), len(words.dictionary)
        names = pa.concat_arrays([words.dictionary, pa.array([OCCURRENCES_COLUMN]), previous_word])
        left_codes = np.concatenate([np.full(len(previous_word), size + 1), codes[:-1]])
        right_codes = codes[1 - len(previous_word) :]
        word_counts = np.bincount(codes, minlength=size)
        yield CountMatrix.from_pairs(
            columns.from_codes(np.concatenate([left_codes, np.arange(size)]), names),
            columns.from_codes(np.concatenate([right_codes, np.full(size, size)]), names),
            np.concatenate([np.ones(len(left_codes), np.int64), word_counts]),
        )
        previous_word = words.dictionary.take(codes[-1:])


def _read_tokens(
    stream: ByteStream, settings: CorpusSettings, report: ReadReport
) -> Iterator[pa.DictionaryArray]:
    chunks, context = open_file(stream, stream.source, settings, report, stream.split)
    if (file_format := context.split.format) in (*TABLE_FORMATS, "verbargs"):
        raise InputError(stream.source, None, f"format {file_format} has no running text")
    if file_format == "vertical":
        yield from _read_vertical_tokens(chunks, stream.source, report)
        return
    if file_format != "text" or settings.parser:
        yield from (sentences.forms for sentences in iterate_sentences(chunks, context, report))
        return
    for block in streams.read_blocks(chunks, stream.source, _find_last_token_end):
        if len(block.undecodable_lines):
            line_number = block.first_line + int(block.undecodable_lines[0])
            raise InputError(stream.source, line_number, "not UTF-8 text: specify --encoding")
        words = pc.ascii_split_whitespace(pa.array([block.data]).cast(pa.string())).flatten()
        words = words.filter(pc.not_equal(words, ""))
        report.tokens += len(words)
        yield columns.normalize_nfc(words.dictionary_encode())


def _read_vertical_tokens(
    chunks: Iterator[bytes], source: str, report: ReadReport
) -> Iterator[pa.DictionaryArray]:
    def iterate_word_lists() -> Iterator[list[str]]:
        for segment in vertical.read_segments(chunks, source):
            if isinstance(segment, RecordError):
                raise InputError(source, segment.line, segment.reason)
            report.tokens += len(segment.words)
            yield segment.words

    for word_lists in columns.batch_by_size(iterate_word_lists(), len, _VERTICAL_BATCH_TOKENS):
        yield columns.normalize_nfc(columns.from_values(chain.from_iterable(word_lists)))


def _find_last_token_end(data: bytes) -> int:
    return max(data.rfind(b"\n"), data.rfind(b" ")) + 1
