"""One reader module for each corpus format, registered in `detection.READER_MODULES`.

A reader defines `read_batches(chunks, context)`, which takes a file's decompressed bytes and a
`ReadContext`, and yields `ParsedBatch`. The reader of a splittable format also defines
`find_record_boundary(data)` and `scan_block(block)`; see `corpus.splits`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from verbspark.corpus.report import RecordError
from verbspark.corpus.sentences import Sentences
from verbspark.corpus.settings import CorpusSettings


@dataclass(frozen=True)
class FileSplit:
    """The reader's state at the start of a byte range. The defaults describe offset 0."""

    format: str
    first_line: int = 1
    first_position: int = 1
    document: Any = None  # the current document, as returned by the reader's `scan_block`


class ReadContext(NamedTuple):
    source: str
    settings: CorpusSettings
    split: FileSplit
    file: Any = None  # a seekable file, for a format whose metadata is in a footer
    keeps_keys: bool = False  # an instance table's rows keep their own `source` and `position`


class ParsedBatch(NamedTuple):
    """A reader's output. `sentences` still includes those with `errors` or an invalid tree."""

    sentences: Sentences
    errors: list[RecordError]
