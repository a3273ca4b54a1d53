"""Parse a line that is one SGML or XML tag, such as those around sentences in web corpora."""

import html
import re
from typing import NamedTuple

DOCUMENT_TAGS = ("text", "doc")

_TAG = re.compile(r"<([/?!]?[A-Za-z-][\w:.-]*+)([^\t]*)>")
_ATTRIBUTE = re.compile(r"""(?<![\w:.-])([\w:.-]++)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_REFERENCE = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")


class StructureTag(NamedTuple):
    name: str  # lower case; starts with `/` in an end tag
    attributes: dict[str, str]


def parse_structure_tag(line: str) -> StructureTag | None:
    """Return the tag that is the whole of the stripped `line`, or None."""
    if not (match := _TAG.fullmatch(line)):
        return None
    return StructureTag(match[1].lower(), parse_attributes(match[2]))


def parse_attributes(text: str) -> dict[str, str]:
    """Return the attributes in `text`, the content of a start tag."""
    matches = _ATTRIBUTE.findall(text)
    return {name: unescape_xml(double or single) for name, double, single in matches}


def unescape_xml(text: str) -> str:
    """Expand the five predefined entities and the numeric character references in `text`."""
    return _REFERENCE.sub(lambda match: html.unescape(match[0]), text)
