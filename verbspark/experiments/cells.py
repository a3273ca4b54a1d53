"""The results of a grid's cells, as in `cells.json`."""

from collections.abc import Sequence
from typing import Any

# One corpus, seed, sense model and class model (or None), with its scores against one gold file.
Cell = dict[str, Any]


def group_cells(cells: list[Cell], keys: Sequence[str]) -> list[tuple[tuple[Any, ...], list[Cell]]]:
    """Group `cells` by their values of `keys`, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[Cell]] = {}
    for cell in cells:
        groups.setdefault(tuple(cell[key] for key in keys), []).append(cell)
    return list(groups.items())
