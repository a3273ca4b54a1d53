"""Read the words of a vertical file: a token and its annotations on each line, and XML tags."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from verbspark.corpus import limits
from verbspark.corpus.formats.structure_tags import (
    DOCUMENT_TAGS,
    parse_structure_tag,
    unescape_xml,
)
from verbspark.corpus.report import RecordError
from verbspark.text_io import streams

_BOUNDARY_TAGS = {slash + name for name in (*DOCUMENT_TAGS, "p", "s") for slash in ("", "/")}


class Segment(NamedTuple):
    """The words between two blank lines, or two tags of a document, paragraph or sentence."""

    words: list[str]
    line: int
    attributes: dict[str, str]  # of the document
    is_sentence: bool  # enclosed in <s>


def read_segments(chunks: Iterable[bytes], source: str) -> Iterator[Segment | RecordError]:
    """Yield the segments in `chunks`, with an error in place of each undecodable one."""
    words, attributes = list[str](), dict[str, str]()
    first_line, invalid_line, in_sentence, has_ids = 0, 0, False, None
    for line, text, is_undecodable in chain(
        streams.iterate_text_lines(chunks, source), [(0, "", False)]
    ):
        text = text.strip(" \t\r")
        tag = parse_structure_tag(text) if text.startswith("<") else None
        is_boundary = tag.name in _BOUNDARY_TAGS if tag else not (text or (in_sentence and line))
        is_boundary = is_boundary or text.startswith("-DOCSTART-")
        is_full = len(words) >= limits.MAX_SENTENCE_TOKENS
        if words and (is_boundary or is_full):
            if invalid_line:
                yield RecordError(0, invalid_line, streams.UNDECODABLE_REASON)
            else:
                yield Segment(words, first_line, attributes, in_sentence)
            words, invalid_line = [], 0
        if tag and is_boundary:
            in_sentence = tag.name == "s"
            attributes = tag.attributes if tag.name in DOCUMENT_TAGS else attributes
        elif text and not (tag or is_boundary or _is_comment(text)):
            cells = text.split("\t" if "\t" in text else " ")
            if has_ids is None:
                has_ids = cells[0] == "1" and len(cells) > 1 and "1" not in cells[1:3]
            first_line = first_line if words else line
            invalid_line = invalid_line or line * is_undecodable
            words.append(unescape_xml(cells[has_ids and cells[0].isdecimal() and len(cells) > 1]))


def _is_comment(line: str) -> bool:
    """Distinguish `# key = value` from the token `#`."""
    return line.startswith("# ") and "\t" not in line and "=" in line
