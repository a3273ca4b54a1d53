"""The leaves of bracketed trees, as the Penn Treebank and OntoNotes store them."""

import os
import re
from typing import NamedTuple

from verbspark.base.errors import InputError
from verbspark.corpus.formats.penn import BRACKET_ESCAPES
from verbspark.text_io.lines import iterate_lines

_LEAF_OR_BRACKET = re.compile(r"\(\s*([^\s()]+)\s+([^\s()]+)\s*\)|[()]")


class Leaf(NamedTuple):
    tag: str
    word: str

    @property
    def is_empty(self) -> bool:
        """Whether this is an empty element, such as a trace, which dependency parses omit."""
        return self.tag == "-NONE-"


def read_leaves(path: str | os.PathLike[str]) -> list[list[Leaf]]:
    """Return the leaves of each tree in the file `path`, including empty elements."""
    text = "".join(iterate_lines(path))
    trees: list[list[Leaf]] = []
    depth = tree_start = 0
    for match in _LEAF_OR_BRACKET.finditer(text):
        if not depth:
            trees.append([])
            tree_start = match.start()
        if match[1]:
            trees[-1].append(Leaf(match[1], unescape_word(match[2])))
        else:
            depth += 1 if match[0] == "(" else -1
        if depth < 0:
            break
    if depth:
        line_number = text.count("\n", 0, tree_start) + 1
        raise InputError(path, line_number, "unbalanced brackets in the tree that starts here")
    return trees


def unescape_word(word: str) -> str:
    """Replace the Treebank's escape sequences in `word`."""
    return BRACKET_ESCAPES.get(word, word).replace("\\/", "/").replace("\\*", "*")
