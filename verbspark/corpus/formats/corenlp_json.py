"""Read CoreNLP's JSON: one document or several concatenated, pretty-printed or not."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyarrow import json

from verbspark.corpus.formats import ParsedBatch, ReadContext, nested
from verbspark.corpus.report import RecordError
from verbspark.text_io import streams

# Dependency layers, in order of preference.
_LAYERS = (
    *("basicDependencies", "basic-dependencies", "collapsed-ccprocessed-dependencies"),
    *("collapsed-dependencies", "enhancedDependencies", "enhancedPlusPlusDependencies"),
)
_SENTENCE_TYPE = pa.struct(
    {"tokens": nested.TOKENS_TYPE, **dict.fromkeys(_LAYERS, nested.ARCS_TYPE)}
)
_PARSE_OPTIONS = json.ParseOptions(
    explicit_schema=pa.schema({"docId": pa.string(), "sentences": pa.list_(_SENTENCE_TYPE)}),
    newlines_in_values=True,
    unexpected_field_behavior="ignore",
)


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse the JSON documents in `chunks`, one batch per block."""
    position = context.split.first_position
    for block in streams.read_blocks(
        chunks,
        context.source,
        lambda data: _find_document_starts(data)[-1],
        context.split.first_line,
    ):
        arrays, document_ids, line_numbers, errors = [pa.array([], _SENTENCE_TYPE)], [], [], []
        end_line = block.first_line
        for start, end in pairwise([*_find_document_starts(block.data), len(block.data)]):
            text = block.data[start:end]
            first_line, end_line = end_line, end_line + text.count(b"\n")
            if invalid_line := block.find_undecodable_line(first_line, end_line):
                errors.append(RecordError(0, invalid_line, streams.UNDECODABLE_REASON))
            elif not text.isspace():
                try:
                    sentences, documents = _parse_document(text)
                except pa.ArrowException as error:
                    reason = f"not a document of CoreNLP's JSON: {error}"
                    errors.append(RecordError(0, first_line, reason))
                    continue
                arrays.append(sentences)
                document_ids += documents
                line_numbers += _find_sentence_lines(text, first_line, len(sentences))
        sentences = pa.concat_arrays(arrays)
        layers = [sentences.field(name) for name in _LAYERS]
        parsed = nested.build_batch(
            sentences.field("tokens"), layers, document_ids, line_numbers, position, context.source
        )
        yield ParsedBatch(parsed.sentences, errors + parsed.errors)
        position += len(sentences)


def _find_document_starts(data: bytes) -> list[int]:
    """Return 0, and the offset of each `{` that starts a line and is not a nested value."""
    return [0] + [
        match.end()
        for match in re.finditer(rb"\n(?=\{)", data)
        if data[max(0, match.start() - 80) : match.start()].rstrip()[-1:] not in b",[:"
        or data[match.end() + 1 : match.end() + 2] == b'"'
    ]


def _parse_document(text: bytes) -> tuple[pa.StructArray, list[str | None]]:
    """Return the sentences in `text`, and the document id of each."""
    if not text.lstrip().startswith(b"{"):
        raise pa.ArrowInvalid("expected an object")
    read_options = json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    table = json.read_json(pa.BufferReader(text), read_options, _PARSE_OPTIONS)
    table.validate(full=True)
    if table["sentences"].null_count:
        raise pa.ArrowInvalid("it has no `sentences`")
    sentences = table["sentences"].combine_chunks()
    document_indices = np.repeat(np.arange(len(table)), np.diff(sentences.offsets))
    return sentences.flatten(), table["docId"].take(document_indices).to_pylist()


def _find_sentence_lines(text: bytes, first_line: int, sentence_count: int) -> list[int]:
    """Return the line of each `"tokens"` key, or `first_line` unless there is one per sentence."""
    line_counts = [segment.count(b"\n") for segment in text.split(b'"tokens"')[:-1]]
    if len(line_counts) != sentence_count:
        return [first_line] * sentence_count
    return (np.cumsum(line_counts) + first_line).tolist()
