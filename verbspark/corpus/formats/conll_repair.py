"""Rewrite two common deviations from CoNLL as valid lines, without changing any line number.

Web corpora enclose sentences in XML tags. Exporters for spaCy write its whitespace tokens, and
the line breaks in a sentence's text, unescaped.
"""

import re

from verbspark.corpus.formats.structure_tags import DOCUMENT_TAGS, parse_structure_tag

_TAG_LINE = re.compile(rb"^[ \t]*<[^\t\n]*>[ \t]*$", re.MULTILINE)
# The id, a form and lemma of whitespace, and the other seven columns.
_WHITESPACE_TOKEN = re.compile(
    rb"^(\d+)\t(\s{2,}+(?:_\t)?)((?:[^\t\n]++\t){6}[^\t\n]*+)$", re.MULTILINE
)
_TEXT_COMMENT = rb"# ?text ?="
_MULTILINE_TEXT = re.compile(
    rb"^(%s.*\n)((?:(?!%s|\d+(?:[-.]\d+)?\t).*\n)++)(?=[01](?:[-.]\d+)?\t)"
    % (_TEXT_COMMENT, _TEXT_COMMENT),
    re.MULTILINE,
)


def repair_lines(data: bytes) -> bytes:
    """Return `data`, complete sentences in UTF-8, with as many lines as before."""
    data = _WHITESPACE_TOKEN.sub(_join_whitespace_token, data)
    data = _MULTILINE_TEXT.sub(
        lambda match: match[1] + re.sub(rb"(?m)^[^#\n].*", b"", match[2]), data
    )
    return _TAG_LINE.sub(_convert_tag_to_comment, data)


def _join_whitespace_token(match: re.Match[bytes]) -> bytes:
    return b"%s\t \t \t%s%s" % (match[1], match[3], b"\n" * match[2].count(b"\n"))


def _convert_tag_to_comment(match: re.Match[bytes]) -> bytes:
    if not (tag := parse_structure_tag(match[0].decode().strip())):
        return match[0]
    if tag.name in (*DOCUMENT_TAGS, "s") and "id" in tag.attributes:
        key = "sent_id" if tag.name == "s" else "newdoc id"
        return f"# {key} = {' '.join(tag.attributes['id'].splitlines())}".encode()
    return b""
