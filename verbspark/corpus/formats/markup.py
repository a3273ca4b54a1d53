"""Index the tags of flat, machine-written XML in a block of bytes, without building a tree.

Declarations are ignored, so custom entities are never expanded and nothing is fetched.
"""

import re
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.corpus import byte_spans
from verbspark.corpus.formats.structure_tags import unescape_xml
from verbspark.text_io.streams import Block

_COMMENT_OR_CDATA = re.compile(rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[(.*?)(?:]]>|\Z)", re.DOTALL)

_OTHER_CODE, _DECLARATION_CODE = 0, 1  # the codes of the requested tag names follow these
_TABLE_SIZE = 1 << 12
_HASH_MASK = (1 << 56) - 1


class TagIndex:
    """The tags of `block`, indexed in document order, with the contents of those in `names`.

    An end tag's name starts with a slash. `use_jit=False` avoids Numba's start-up time, and suits
    a small block. Each `tags` parameter is an array of tag indices.
    """

    def __init__(self, block: Block, names: Sequence[str], *, use_jit: bool = True) -> None:
        self._first_line = block.first_line
        self._codes_by_name = {name: code for code, name in enumerate(names, _DECLARATION_CODE + 1)}
        table_hashes, table_codes = np.full(_TABLE_SIZE, -1), np.zeros(_TABLE_SIZE, np.uint8)
        for name, code in self._codes_by_name.items():
            name_hash = reduce(lambda total, b: (total * 33 + b) & _HASH_MASK, name.encode(), 0)
            bucket = name_hash % _TABLE_SIZE
            assert not table_codes[bucket], f"hash collision for tag name {name!r}"
            table_hashes[bucket], table_codes[bucket] = name_hash, code

        def scan_text(text: bytes) -> tuple[np.ndarray, ...]:
            if use_jit:
                return _compile_scanner()(np.frombuffer(text, np.uint8), table_hashes, table_codes)
            return _scan_tags(text, table_hashes, table_codes)

        arrays = scan_text(block.data)
        if (arrays[0] == _DECLARATION_CODE).any():
            arrays = scan_text(_COMMENT_OR_CDATA.sub(_replace_with_text, block.data) + b"\n")
        self._codes, self._lines, self._offsets, self._contents = arrays

    def find_tags(self, name: str) -> np.ndarray:
        """Return the ascending indices of the tags called `name`."""
        return np.flatnonzero(self._codes == self._codes_by_name[name])

    def has_name(self, tags: np.ndarray, name: str) -> np.ndarray:
        """Return whether each of `tags` is called `name`. Out-of-range indices are clipped."""
        return self._codes.take(tags, mode="clip") == self._codes_by_name[name]

    def get_contents(self, tags: np.ndarray) -> pa.DictionaryArray:
        """Return what follows the name of each of `tags`: its attributes, `>`, and its text."""
        starts, ends = self._offsets.take(tags), self._offsets.take(tags + 1)
        return byte_spans.encode_spans(self._contents, starts, ends)

    def parse_integers(self, tags: np.ndarray) -> np.ndarray:
        """Return the integer in each of `tags`, as in `<head>12`, or -1 for other contents."""
        starts, ends = self._offsets.take(tags) + 1, self._offsets.take(tags + 1)
        return byte_spans.parse_integers(self._contents, starts, ends)

    def get_texts(self, tags: np.ndarray) -> pa.DictionaryArray:
        """Return the stripped and unescaped text after each of `tags`."""
        contents = self.get_contents(tags)
        pairs = pc.split_pattern(contents.dictionary, ">", max_splits=1)
        texts = pc.ascii_trim_whitespace(pairs.values.take(pairs.offsets.to_numpy()[1:] - 1))
        return columns.replace_dictionary(contents, _unescape_strings(texts))

    def get_attribute(self, tags: np.ndarray, key: str) -> pa.DictionaryArray:
        """Return the value of attribute `key` in each of `tags`, or null."""
        return parse_attribute(self.get_contents(tags), key)

    def get_line_numbers(self, tags: np.ndarray) -> np.ndarray:
        """Return the line number in the file of each of `tags`."""
        return self._lines.take(tags).astype(np.int64) + self._first_line


def _scan_tags(
    text: bytes | np.ndarray, table_hashes: np.ndarray, table_codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each tag's code, line and content offset, and the concatenated contents.

    `text` must end in a line feed. Only tags whose name is in the hash table have contents. The
    last entry is a sentinel with `_OTHER_CODE`.
    """
    size = len(text)
    codes, contents = np.empty(size + 1, np.uint8), np.empty(size + 1, np.uint8)
    lines, offsets = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
    cursor = tag_count = line = content_size = 0
    while True:  # the comparisons of `cursor` with 0 let Numba omit negative-index handling
        while 0 <= cursor < size and text[cursor] != 60:  # <
            line += text[cursor] == 10
            cursor += 1
        codes[tag_count], lines[tag_count], offsets[tag_count] = _OTHER_CODE, line, content_size
        if cursor == size:
            return codes[: tag_count + 1], lines, offsets, contents[: content_size + 1]
        cursor, name_hash = cursor + 1, 0
        if text[cursor] == 33:  # !
            codes[tag_count] = _DECLARATION_CODE
        while cursor >= 0 and text[cursor] > 32 and text[cursor] != 62 and text[cursor] != 60:  # ><
            name_hash = (name_hash * 33 + text[cursor]) & _HASH_MASK
            cursor += 1
        if table_hashes[name_hash & (_TABLE_SIZE - 1)] == name_hash:
            codes[tag_count] = table_codes[name_hash & (_TABLE_SIZE - 1)]
            while 0 <= cursor < size and text[cursor] != 60:
                byte = contents[content_size] = text[cursor]
                cursor, content_size = cursor + 1, content_size + 1
                if byte == 10:
                    line += 1
                    while 0 <= cursor < size and text[cursor] == 32:  # indentation
                        cursor += 1
        tag_count += 1


@cache
def _compile_scanner() -> Any:
    from verbspark.arrays.jit import jit_compile  # importing Numba is slow

    return jit_compile(_scan_tags)


def parse_attribute(contents: pa.DictionaryArray, key: str) -> pa.DictionaryArray:
    """Return the value of attribute `key`, or null, in `contents` from `TagIndex.get_contents`."""
    pattern = rf"""^[^>]*?\s{key}\s*=\s*(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)')"""
    values = pc.binary_join_element_wise(
        *pc.extract_regex(contents.dictionary, pattern).flatten(), ""
    )
    return columns.replace_dictionary(contents, _unescape_strings(values))


def _unescape_strings(texts: pa.StringArray) -> pa.StringArray:
    return columns.map_where(texts, pc.match_substring(texts, "&").fill_null(False), unescape_xml)


def _replace_with_text(match: re.Match[bytes]) -> bytes:
    """Return a comment's line feeds, or a CDATA section's escaped text."""
    if match[1] is None:
        return b"\n" * match[0].count(b"\n")
    return match[1].replace(b"&", b"&amp;").replace(b"<", b"&lt;")
