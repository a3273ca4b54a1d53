"""Stream the records of a CSV or TSV file whose quoted cells may span lines."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from verbspark.text_io import streams
from verbspark.text_io.delimited import DELIMITERS


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    skips_spaces: bool  # a space follows each delimiter


class Record(NamedTuple):
    line: int
    cells: list[str]
    error: str | None


def parse_header(line: str, column: str) -> Header | None:
    """Return the header `line` if one of its cells is `column`, in any case."""
    if column.lower() not in line.lower() or len(line) > streams.HEAD_BYTES or "\r" in line.strip():
        return None
    for delimiter in DELIMITERS:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        names = [cell.strip() for cell in cells]
        if column.lower() in map(str.lower, names):
            return Header(names, delimiter, line.count(delimiter + " ") == len(names) - 1 > 0)
    return None


def iterate_records(lines: Iterable[streams.TextLine], header: Header) -> Iterator[Record]:
    """Parse the `lines` after `header`. Invalid quoting affects only its first line.

    With tabs as delimiters such a line is split literally, because TSV often has no quoting.
    """
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_RECORD_BYTES))
    remaining, pending = iter(lines), deque[streams.TextLine]()
    consumed = list[streams.TextLine]()
    dialect: dict[str, Any] = {
        "delimiter": header.delimiter,
        "skipinitialspace": header.skips_spaces,
    }

    def iterate_texts() -> Iterator[str]:
        while line := pending.popleft() if pending else next(remaining, None):
            consumed.append(line)
            yield line[1].replace("\r", " ") + "\n"

    while True:
        consumed.clear()
        error = None
        try:
            cells = next(csv.reader(iterate_texts(), strict=True, **dialect))
        except StopIteration:
            return
        except csv.Error:
            pending.extendleft(reversed(consumed[1:]))
            del consumed[1:]
            cells = consumed[0][1].split(header.delimiter)
            if header.delimiter != "\t":
                error = "a quoted cell is not closed, or a quote inside it is not doubled"
        if any(is_undecodable for _, _, is_undecodable in consumed):
            error = streams.UNDECODABLE_REASON
        elif not error and any(map(str.strip, cells[len(header.names) :])):
            error = "the row has more cells than the header: quote a cell that has a delimiter"
        yield Record(consumed[0][0], cells, error)
