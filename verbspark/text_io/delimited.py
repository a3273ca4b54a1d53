"""Small delimited tables, written by hand or exported from a spreadsheet."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from verbspark.base.errors import InputError
from verbspark.text_io.lines import FilePath, iterate_lines

DELIMITERS = "\t,;|"
_HEADER_SEARCH_ROWS = 10
_INTEGER_PATTERN = re.compile(r"\d{1,18}(\.0{1,2})?|\d(\.\d{1,18})?[eE]\+?\d\d?")


class _Layout(NamedTuple):
    header_line: int  # 0 if the table has no header
    delimiter: str
    columns: Sequence[str | None]  # None for a column that is not read


def detect_delimiter(lines: Sequence[str], candidates: str = DELIMITERS) -> str | None:
    """Return the first of `candidates` that occurs in at least half of `lines`, or None."""
    for delimiter in candidates:
        if 2 * sum(delimiter in line for line in lines) >= len(lines) > 0:
            return delimiter
    return None


def read_rows(
    path: FilePath,
    aliases: Mapping[str, Sequence[str]],
    required: Sequence[str],
    *,
    header_optional: bool = False,
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the cells, by column name, of each row of the table `path`.

    `aliases` maps each column to read to its alternative titles. With `header_optional`, a table
    without a header has exactly the `required` columns, in that order.
    """
    lines = ["" if _is_comment_or_blank(line) else line for line in iterate_lines(path)]
    if not any(lines):
        raise InputError(path, None, "the table is empty")
    names_by_title = {title: name for name in aliases for title in (name, *aliases[name])}
    try:
        layout = _find_header(path, lines, names_by_title, required)
        if layout is None and not header_optional:
            raise InputError(path, None, _format_missing_header(required))
        layout = layout or _infer_headerless_layout(path, lines, names_by_title, required)
        for line_number, row in _parse_rows(path, lines, layout, required):
            # Concatenated tables repeat the header.
            if any(names_by_title.get(_normalize_title(row[name])) != name for name in required):
                yield line_number, row
    except csv.Error as error:
        raise InputError(path, None, f"not a table: {error}") from error


def parse_integer(row: Mapping[str, str], name: str, path: FilePath, line: int) -> int:
    """Parse `row[name]`, or raise `InputError` at `path` and `line`.

    Accepts `57`, `057`, `57.0` and `5.7E+01`, but not `1.280`, which may mean 1,280.
    """
    text = row[name]
    if _INTEGER_PATTERN.fullmatch(text) and (number := Decimal(text)) == int(number):
        return int(number)
    raise InputError(path, line, f"{name} must be an integer, not {text!r}")


def _is_comment_or_blank(line: str) -> bool:
    return line.lstrip('"').startswith("#") or not line.strip(f'{DELIMITERS} "\n')


def _find_header(
    path: FilePath, lines: list[str], names_by_title: Mapping[str, str], required: Sequence[str]
) -> _Layout | None:
    """Return the layout of the first line that has the titles of all `required` columns."""
    for index in [index for index, line in enumerate(lines) if line][:_HEADER_SEARCH_ROWS]:
        for delimiter in f"{DELIMITERS} ":
            titles = next(_create_reader([lines[index]], delimiter, strict=False))
            columns = [names_by_title.get(_normalize_title(title)) for title in titles]
            if set(required) <= set(columns):
                for name in filter(None, columns):
                    if columns.count(name) > 1:
                        reason = f"two columns could be '{name}': rename one"
                        raise InputError(path, index + 1, reason)
                return _Layout(index + 1, delimiter, columns)
    return None


def _infer_headerless_layout(
    path: FilePath, lines: list[str], names_by_title: Mapping[str, str], required: Sequence[str]
) -> _Layout:
    data_lines = list(filter(None, lines))
    delimiter = detect_delimiter(data_lines[-1:]) or " "
    cells = next(_create_reader(data_lines[:1], delimiter, strict=False))
    # "class" may be a verb, but in the last cell it is the title of an incomplete header.
    if _normalize_title(cells[-1]) in names_by_title and len(cells) > 1:
        raise InputError(path, lines.index(data_lines[0]) + 1, _format_missing_header(required))
    return _Layout(0, delimiter, required)


def _parse_rows(
    path: FilePath, lines: list[str], layout: _Layout, required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    width = len(layout.columns)
    reader = _create_reader(lines[layout.header_line :], layout.delimiter, strict=True)
    for cells in filter(None, reader):
        line_number = layout.header_line + reader.line_num
        if any(cell.strip() for cell in cells[width:]):
            reason = f"expected {width} fields ({', '.join(required)}), not {len(cells)}"
            hint = "" if layout.header_line else ": add a header row"
            raise InputError(path, line_number, reason + hint)
        named_cells = zip(layout.columns, cells + [""] * width, strict=False)
        yield line_number, {name: cell.strip() for name, cell in named_cells if name}


def _format_missing_header(required: Sequence[str]) -> str:
    return f"expected a header with {', '.join(required)}"


def _create_reader(lines: list[str], delimiter: str, *, strict: bool) -> Any:
    rows = map(str.strip, lines) if delimiter == " " else lines
    return csv.reader(rows, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _normalize_title(title: str) -> str:
    return re.sub(r"[\s_-]+", "_", title.strip().lower())
