"""Read CoNLL-U Plus, by rearranging the columns that its header names into those of CoNLL-U."""

import re
from collections.abc import Iterable, Iterator

from verbspark.base.errors import InputError
from verbspark.corpus.detection import CONLLU_COLUMNS, find_global_columns
from verbspark.corpus.formats import ParsedBatch, ReadContext, conll
from verbspark.text_io import streams

_REQUIRED_COLUMNS = (("ID",), ("FORM", "LEMMA"), ("UPOS", "XPOS"), ("HEAD",), ("DEPREL",))
# Unless ID is the first column, a line that starts with `#` may be a word.
_COMMENT = re.compile(rb"\s*#(?!\S*\t.*\t)|\s*$")


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse `chunks`. Each `# global.columns` line applies until the next one."""
    return conll.read_batches(_convert_to_conllu(chunks, context.source), context)


def _convert_to_conllu(chunks: Iterable[bytes], source: str) -> Iterator[bytes]:
    names, indices = list[str](), list[int]()
    for block in streams.read_blocks(chunks, source, streams.find_last_line_end):
        lines = block.data.split(b"\n")
        for row, line in enumerate(lines):
            if _COMMENT.match(line):
                if header := find_global_columns(line.decode()):
                    names = header
                    indices = _find_indices(names, source, block.first_line + row)
            elif not names:
                reason = "expected `# global.columns = ID FORM ...` before the first word"
                raise InputError(source, block.first_line + row, reason)
            elif len(cells := line.rstrip(b"\t\r ").split(b"\t")) == len(names):
                lines[row] = b"\t".join([cells[i] if i >= 0 else b"_" for i in indices])
            elif len(cells) > 1:  # the id alone makes `conll` reject the sentence
                lines[row] = cells[min(names.index("ID"), len(cells) - 1)]
        for row in block.undecodable_lines.tolist():
            lines[row] += b"\xff"  # so that `conll` also finds the line undecodable
        yield b"\n".join(lines)


def _find_indices(names: list[str], source: str, line: int) -> list[int]:
    """Return the index in `names` of each CoNLL-U column, or -1."""
    for alternatives in _REQUIRED_COLUMNS:
        if not set(alternatives) & set(names):
            reason = f"global.columns has no {' or '.join(alternatives)}, which a parse needs"
            raise InputError(source, line, reason)
    indices = {name: index for index, name in enumerate(names)}
    indices.setdefault("FORM", indices.get("LEMMA", -1))
    return [indices.get(name, -1) for name in CONLLU_COLUMNS]
