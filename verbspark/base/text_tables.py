"""Plain-text tables for a terminal."""

from collections.abc import Sequence


def align_columns(rows: Sequence[Sequence[str]]) -> str:
    """Format `rows` with the first column left-aligned and the others right-aligned."""
    first_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "   ".join([name.ljust(first_width), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    )
