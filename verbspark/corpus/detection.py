"""Detect a file's format from its first bytes, and import the reader of that format."""

import codecs
import importlib
import re
from collections import Counter
from typing import Any

from verbspark.base.errors import InputError
from verbspark.corpus.files import get_uncompressed_name
from verbspark.corpus.formats.structure_tags import parse_structure_tag
from verbspark.corpus.sentences import UNIVERSAL_TAGS
from verbspark.corpus.settings import TEXT_FORMATS, CorpusSettings
from verbspark.text_io.records import parse_header

READER_MODULES = {
    **dict.fromkeys(("conllu", "conllx", "corenlp-conll"), "conll"),
    **dict.fromkeys(("agiga", "corenlp-xml"), "stanford_xml"),
    **dict.fromkeys(("instances-parquet", "instances-tsv"), "tables"),
    **dict.fromkeys(TEXT_FORMATS, "unparsed"),
    "conllup": "conllu_plus",
    "verbargs": "verbargs",
    "corenlp-json": "corenlp_json",
    "docbin": "docbin",
    "concrete": "concrete",
}

CONLLU_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]

_BINARY_SIGNATURES = {
    "parquet": re.compile(rb"PAR1"),
    "docbin": re.compile(rb"\x78\x9c"),
    # A Communication starts with its id, in Thrift's compact protocol.
    "concrete": re.compile(rb"\x18|PK\x03\x04|.{257}ustar[\0 ][0 ][0\0]", re.DOTALL),
}
_NGRAM_LINE = re.compile(r"[^\t]+\t\S+/[^/\s]+/[^/\s]+/\d+( [^\t]*)?(\t|$)")
_TOKEN_LINE = re.compile(r"\d+\t")
_TOKEN_LINE_WITHOUT_TABS = re.compile(
    r'"?\d+"?([ ,;|]+[^ ,;|]+){4,6}[ ,;|]+"?\d+"?[ ,;|]+"?[a-zA-Z]'
)
_STRUCTURED_FILE_NAME = re.compile(
    r"(?i).*(\.(conll[ux]?|conllup|jsonl?|ndjson|xml|sgml)|verbargs.*)"
)
_TABLE_FILE_NAME = re.compile(r"(?i).*\.[ct]sv")
_GLOBAL_COLUMNS = re.compile(r"^[ \t]*#.?global\.columns\s*=([^\r\n]*)", re.MULTILINE)
_HEADER_SEARCH_LINES = 10


def import_reader(file_format: str) -> Any:
    """Return the module of `corpus.formats` that reads `file_format`."""
    return importlib.import_module(f"verbspark.corpus.formats.{READER_MODULES[file_format]}")


def is_binary(head: bytes) -> bool:
    return any(signature.match(head) for signature in _BINARY_SIGNATURES.values())


def is_table_header(line: str) -> bool:
    """Return whether `line` has the header cells `verb` and `args` of an instance table."""
    if "args" not in (line := line.lower()):
        return False
    return {"verb", "args"} <= {name.strip('" ') for name in re.split(r"[\t,;]", line)}


def describe_unparsed(file_format: str) -> str:
    """Return a noun phrase for a file in one of `TEXT_FORMATS`."""
    if file_format == "vertical":
        return "a vertical file without a parse"
    return f"unparsed text ({file_format})"


def find_global_columns(text: str) -> list[str]:
    """Return the names in the first CoNLL-U Plus header in `text`, or an empty list."""
    match = "global.columns" in text and _GLOBAL_COLUMNS.search(text)
    return match[1].upper().split() if match else []


def detect_format(head: bytes, source: str, settings: CorpusSettings) -> str:
    """Return `settings.format`, or for `auto` the format of `head`, the first bytes of `source`.

    `head` is decompressed. Every Parquet file gives `parquet`, because its schema is in the footer.
    """
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(source, 1, "the file has a UTF-16 byte order mark: pass --encoding utf-16")
    text = head.removeprefix(codecs.BOM_UTF8).decode(errors="replace").lstrip()
    has_other_columns = find_global_columns(text) not in ([], CONLLU_COLUMNS)
    if settings.format in ("auto", "conllu") and has_other_columns:
        return "conllup"
    if settings.format != "auto":
        return settings.format
    for file_format, signature in _BINARY_SIGNATURES.items():
        if signature.match(head):
            return file_format
    if head.count(0) * 50 > len(head):
        reason = "the format is not recognised: the file is binary, or needs --encoding"
        raise InputError(source, None, reason)
    if re.match(r"\[[\s\[]*\{", text):
        reason = "a JSON array cannot be read: put one document on each line, or use CoNLL-U"
        raise InputError(source, None, reason)
    if text.startswith("{") and not _NGRAM_LINE.match(text):
        return _detect_json_format(text, source, settings)
    if detected_format := _detect_line_format(text, source, settings) or _detect_markup_format(
        text
    ):
        return detected_format
    if _TABLE_FILE_NAME.fullmatch(get_uncompressed_name(source)):
        header = text.splitlines()[0][:200]
        reason = (
            f"there is no column {settings.text_column!r} in the header {header!r}: "
            "name the column of documents with --text-column. An instance table needs the "
            "columns verb and args, and n-grams and CoNLL need tabs"
        )
        raise InputError(source, None, reason)
    if _STRUCTURED_FILE_NAME.fullmatch(get_uncompressed_name(source)):
        reason = (
            "the format is not recognised. N-grams and CoNLL need tabs, a table needs the header "
            "cells verb and args, and JSON or XML must start the file; or pass --format"
        )
        raise InputError(source, None, reason)
    return "text"


def _detect_line_format(text: str, source: str, settings: CorpusSettings) -> str | None:
    all_lines = [line.strip() for line in re.split(r"[\r\n]+", text, maxsplit=2_000)[:2_000]]
    lines = [line[:4_000] for line in all_lines if line and not line.startswith("#")][:500]
    if any(map(is_table_header, lines[:_HEADER_SEARCH_LINES])):
        return "instances-tsv"
    is_table = bool(_TABLE_FILE_NAME.fullmatch(get_uncompressed_name(source)))
    if _has_document_header(all_lines, settings.text_column, is_table):
        return "csv"
    if not lines:
        return "conllu"
    if any(map(_NGRAM_LINE.match, lines)):
        return "verbargs"
    rows = [line.split("\t") for line in lines if _TOKEN_LINE.match(line)]
    if is_table and 2 * sum(" " in "".join(row) for row in rows) > len(rows):
        return None  # numbered documents
    for column_count, _ in Counter(map(len, rows)).most_common(1):
        if column_count == 7:
            if 2 * sum(len(row) > 2 and row[2] in UNIVERSAL_TAGS for row in rows) > len(rows):
                reason = "column 3 holds tags, not lemmas: name the columns in `# global.columns =`"
                raise InputError(source, None, reason)
            return "corenlp-conll"
        if 8 <= column_count <= 10:
            tags = [row[3] for row in rows if len(row) > 3]
            upos_count = sum(tag in UNIVERSAL_TAGS or tag == "_" for tag in tags)
            return "conllu" if column_count > 8 and 2 * upos_count > len(rows) else "conllx"
        if column_count > 3:
            reason = f"CoNLL has 7 or 10 columns, and this file has {column_count}"
            raise InputError(source, None, reason)
    if 2 * sum(bool(_TOKEN_LINE_WITHOUT_TABS.match(line)) for line in lines) > len(lines):
        raise InputError(source, None, "the file resembles CoNLL, but its columns need tabs")
    return "vertical" if _is_vertical(lines) else None


def _has_document_header(lines: list[str], text_column: str, is_table: bool) -> bool:
    """Return whether `lines` have a header with `text_column`.

    Unless the file name shows that it `is_table`, the first line must be several identifiers.
    """
    if any(parse_header(line, "deprel") for line in lines[:_HEADER_SEARCH_LINES]):
        return False  # CoNLL, whose header may call the form `text`
    if is_table:
        lines = [line for line in lines[:_HEADER_SEARCH_LINES] if not _TOKEN_LINE.match(line)]
        return any(parse_header(line, text_column) for line in lines)
    header = parse_header(lines[0], text_column)
    if (
        not header
        or len(header.names) < 2
        or header.skips_spaces
        or _is_vertical(list(filter(None, lines)))
    ):
        return False
    return not any(" " in name or name.isdecimal() for name in header.names)


def _is_vertical(lines: list[str]) -> bool:
    """Return whether nearly all `lines` are tags, or one token with the same number of columns."""
    tags = [parse_structure_tag(line) for line in lines]
    token_lines = [line for line, tag in zip(lines, tags, strict=True) if not tag]
    min_count, has_tabs = 0.9 * len(token_lines), any("\t" in line for line in token_lines)
    rows = [line.split("\t" if has_tabs else " ") for line in token_lines]
    column_count = max(Counter(map(len, rows)).most_common(1), default=(0, 0))[0]
    rows = [row for row in rows if len(row) == column_count and " " not in "".join(row[:2])]
    if not rows or len(rows) < min_count:
        return False
    # A line that starts with a word and ends with a full stop is a sentence, not a token.
    if 2 * sum(row[0].isalpha() and row[-1].strip() in (".", "!", "?") for row in rows) > len(rows):
        return False
    if has_tabs or any(tag and tag.name == "s" for tag in tags):
        return column_count == 1 or has_tabs
    # With spaces, only a column of upper-case tags distinguishes it from text.
    words, *annotations = zip(*rows, strict=True)
    return any(map(str.islower, words)) and any(
        len(set(column)) < len(column)
        and all(cell == cell.upper() for cell in column)
        and 2 * sum(map(str.isupper, column)) > len(column)
        for column in annotations
    )


def _detect_json_format(text: str, source: str, settings: CorpusSettings) -> str:
    def has_key(pattern: str) -> bool:
        return bool(re.search(rf'"({pattern})"\s*:', text))

    if not (match := re.search(r'"sentences"\s*:\s*\[\s*([{\]])', text)):
        return "jsonl"
    has_corenlp_tokens = has_key("word|parse") and not has_key("head|deprel")
    if match[1] == "]" or has_key("governor") or has_corenlp_tokens:
        return "corenlp-json"
    if settings.parser:
        return "jsonl"
    reason = (
        "this JSON is not CoreNLP's: its sentences have no arcs with a `governor`. Export the "
        f"parses as CoNLL-U, or pass --parser to parse the key {settings.text_column!r}"
    )
    raise InputError(source, None, reason)


def _detect_markup_format(text: str) -> str | None:
    if not re.match(r"<[?!a-zA-Z]", text):
        return None
    if re.search(r"<FILE\b", text) or ("<sentences>" in text and "<DOC " in text):
        return "agiga"
    if "<DOC " in text:
        return "agiga" if re.search(r"<(P|HEADLINE)>\s*\( ?\(", text) else "sgml"
    return "corenlp-xml"
