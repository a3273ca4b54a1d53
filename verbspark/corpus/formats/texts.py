"""Read unparsed text as passages: plain text, a column of records, SGML or a vertical file."""

import json
import re
import string
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from verbspark.base.errors import InputError
from verbspark.corpus import limits
from verbspark.corpus.files import get_uncompressed_name
from verbspark.corpus.formats import ReadContext, parquet, vertical
from verbspark.corpus.formats.structure_tags import parse_attributes, unescape_xml
from verbspark.corpus.report import RecordError
from verbspark.corpus.settings import CorpusSettings
from verbspark.text_io import records, streams

MAX_PASSAGE_CHARACTERS = 20_000  # a longer paragraph is split

_LINE_END = re.compile(r"[\r\n]")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
# Split points, in order of preference: the last sentence boundary, then the last whitespace.
_SPLIT_PATTERNS = [re.compile(rf"(?s).*{end}\s") for end in (r"[.!?。][\"'”’)]?", "")]
_DOC_TAG = re.compile(r"<DOC\s([^<>]*)>")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


class Passage(NamedTuple):
    """The parser's unit of input. No sentence spans two passages."""

    text: str
    start: int  # the character offset in the document
    line: int
    document: str | None
    metadata: Mapping[str, str | None] = {}  # the values of the `keep` columns


class TokenizedSentence(Passage):
    """A passage that is exactly one sentence, whose tokens are separated by spaces."""


def read_passages(chunks: Iterable[bytes], context: ReadContext) -> Iterator[Passage | RecordError]:
    """Yield the passages and errors in `chunks` (for Parquet, `context.file`), in file order."""
    readers = {
        "text": _read_plain_text,
        "jsonl": _read_jsonl,
        "parquet": lambda *_: _read_parquet(context),
        "csv": _read_csv,
        "sgml": _read_sgml,
        "vertical": _read_vertical,
    }
    return readers[context.split.format](chunks, context)


def _split_paragraphs(document: Passage, settings: CorpusSettings) -> Iterator[Passage]:
    text, start = document.text, 0
    while start < len(text):
        end = _find_passage_end(text, start, settings) or len(text)
        if text[start:end].strip():
            yield document._replace(text=text[start:end], start=document.start + start)
        start = end


def _find_passage_end(text: str, start: int, settings: CorpusSettings) -> int | None:
    """Return the end of the passage at `start`, or None if it may continue after `text`."""
    max_end = start + MAX_PASSAGE_CHARACTERS
    separator = _LINE_END if settings.sentence_per_line else _BLANK_LINE
    if match := separator.search(text, start, max_end):
        return match.end()
    if max_end >= len(text):
        return None
    matches = (pattern.match(text, start, max_end) for pattern in _SPLIT_PATTERNS)
    return next((match.end() for match in matches if match), max_end)


def _read_plain_text(
    chunks: Iterable[bytes], context: ReadContext
) -> Iterator[Passage | RecordError]:
    document_id, undecodable_lines = get_uncompressed_name(context.source), set[int]()
    buffer, offset, line, settings = "", 0, 1, context.settings
    blocks = streams.read_blocks(chunks, context.source, streams.find_last_line_end)
    while (block := next(blocks, None)) or buffer:
        if block:
            buffer += block.data.decode()
            undecodable_lines.update((block.undecodable_lines + block.first_line).tolist())
        start = 0
        while start < len(buffer) and (
            (end := _find_passage_end(buffer, start, settings)) or not block
        ):
            text = buffer[start:end]
            if invalid_lines := [
                number
                for number, line_text in enumerate(text.split("\n"), line)
                if number in undecodable_lines and "\ufffd" in line_text
            ]:
                yield RecordError(0, invalid_lines[0], streams.UNDECODABLE_REASON)
            elif text.strip():
                yield Passage(text, offset, line, document_id)
            start, offset, line = start + len(text), offset + len(text), line + text.count("\n")
        buffer = buffer[start:]


def _read_jsonl(chunks: Iterable[bytes], context: ReadContext) -> Iterator[Passage | RecordError]:
    missing_keys = set(_list_required_columns(context.settings))
    seen_keys, record_count = dict[str, None](), 0

    def check_keys() -> None:
        if missing_keys and record_count:
            reason = (
                f"there is no column {min(missing_keys)!r}; the columns are {', '.join(seen_keys)}"
            )
            raise InputError(context.source, None, reason)

    for line, text, is_undecodable in streams.iterate_text_lines(chunks, context.source):
        if is_undecodable:
            yield RecordError(0, line, streams.UNDECODABLE_REASON)
        elif (record := _parse_json_object(text)) is not None:
            if missing_keys:
                seen_keys, record_count = seen_keys | dict.fromkeys(record), record_count + 1
                missing_keys -= record.keys()
                if record_count == limits.MAX_RECORDS_WITHOUT_COLUMN:
                    check_keys()
            yield from _split_record(record, line, context.settings)
        elif text.strip(string.whitespace):
            yield RecordError(0, line, "expected one JSON object on each line")
    check_keys()


def _parse_json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _read_parquet(context: ReadContext) -> Iterator[Passage | RecordError]:
    required = _list_required_columns(context.settings)
    for table, lines in parquet.read_columns(context, required, batch_size=256):
        rows = zip(*(column.to_pylist() for column in table.values()), strict=True)
        for line, row in zip(lines.tolist(), rows, strict=True):
            yield from _split_record(dict(zip(table, row, strict=True)), line, context.settings)


def _read_csv(chunks: Iterable[bytes], context: ReadContext) -> Iterator[Passage | RecordError]:
    settings, source = context.settings, context.source
    lines = streams.iterate_text_lines(chunks, source)
    headers = (records.parse_header(text, settings.text_column) for _, text, _ in lines)
    if not (header := next(filter(None, headers), None)):
        raise InputError(source, None, f"no header has the column {settings.text_column!r}")
    required, names = _list_required_columns(settings), [name.lower() for name in header.names]
    parquet.check_columns(header.names, required, source)
    if duplicates := [name for name in required if names.count(name.lower()) > 1]:
        raise InputError(source, None, f"the header has two columns {duplicates[0]!r}: rename one")
    indices, row_number = {name: names.index(name.lower()) for name in required}, 0
    for line, cells, error in records.iterate_records(lines, header):
        stripped_cells = [cell.strip() for cell in cells]
        if not any(stripped_cells) or stripped_cells == header.names:  # of concatenated files
            continue
        row_number += 1
        if error:
            yield RecordError(0, line, error)
        else:
            record = {name: cells[i] or None for name, i in indices.items() if i < len(cells)}
            yield from _split_record(record, line, settings, row_number)


def _read_vertical(
    chunks: Iterable[bytes], context: ReadContext
) -> Iterator[Passage | RecordError]:
    """Offsets count in a document's words, joined by single spaces."""
    offset, previous_id = 0, None
    for segment in vertical.read_segments(chunks, context.source):
        if isinstance(segment, RecordError):
            yield segment
            continue
        text, attributes = " ".join(segment.words), segment.attributes
        document_id = attributes.get("id", get_uncompressed_name(context.source))
        offset = offset if document_id == previous_id else 0
        metadata = {name: attributes.get(name) for name in context.settings.keep}
        passage = Passage(text, offset, segment.line, document_id, metadata)
        for part in _split_paragraphs(passage, context.settings):
            yield TokenizedSentence(*part) if segment.is_sentence else part
        offset, previous_id = offset + len(text) + 1, document_id


def _list_required_columns(settings: CorpusSettings) -> list[str]:
    return [settings.text_column, *filter(None, [settings.id_column]), *settings.keep]


def _split_record(
    record: dict[str, Any], line: int, settings: CorpusSettings, row_number: int | None = None
) -> Iterator[Passage | RecordError]:
    """Yield the passages of `record`. Its default id is `row_number`, or else `line`."""
    text = record.get(settings.text_column, 0)  # a missing key is an error; a null value is not
    id_value = record.get(settings.id_column) if settings.id_column else row_number or line
    document_id = format_value(id_value)
    metadata = {name: format_value(record.get(name)) for name in settings.keep}
    strings = filter(None, [text, document_id, *metadata.values()])
    if not isinstance(text, str | None):
        yield RecordError(0, line, f"the column {settings.text_column!r} holds no text")
    elif re.search("[\ud800-\udfff]", "".join(strings)):
        yield RecordError(0, line, "the record holds half of a Unicode surrogate pair")
    elif text and len(text) > limits.MAX_DOCUMENT_CHARACTERS:
        reason = f"the text has over {limits.MAX_DOCUMENT_CHARACTERS:,} characters"
        yield RecordError(0, line, reason)
    elif text:
        yield from _split_paragraphs(Passage(text, 0, line, document_id, metadata), settings)


def format_value(value: Any) -> str | None:
    """Return the `value` of an id or a `keep` column as text."""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


def _read_sgml(chunks: Iterable[bytes], context: ReadContext) -> Iterator[Passage | RecordError]:
    document_types = set(map(str.lower, context.settings.document_types))
    for block in streams.read_blocks(
        chunks, context.source, lambda data: max(0, data.rfind(b"<DOC "))
    ):
        preamble, *segments = _DOC_TAG.split(block.data.decode())
        end_line = block.first_line + preamble.count("\n")
        for tag_text, body in zip(segments[::2], segments[1::2], strict=True):
            first_line, end_line = end_line, end_line + tag_text.count("\n") + body.count("\n")
            attributes = parse_attributes(tag_text)
            if document_types and attributes.get("type", "").lower() not in document_types:
                continue
            if invalid_line := block.find_undecodable_line(first_line, end_line):
                yield RecordError(0, invalid_line, streams.UNDECODABLE_REASON)
            elif "</DOC>" not in body:
                yield RecordError(0, first_line, "the document is cut off")
            else:
                text = _TAG.sub("\n\n", body.partition("<TEXT>")[2].partition("</TEXT>")[0])
                text = unescape_xml(text.replace("&AMP;", "&amp;"))
                passage = Passage(text, 0, first_line, attributes.get("id"))
                yield from _split_paragraphs(passage, context.settings)
