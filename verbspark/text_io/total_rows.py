"""Distinguish a spreadsheet's row of totals from a row about the verb "total" or "sum"."""

from collections.abc import Container, Mapping

LABEL_PATTERN = r"(?i)^((grand )?totals?|sum) ?:?$"
AMBIGUOUS_REASON = (
    "this may be a row of totals, or a verb: delete it, or write the verb in lower case "
    "and move it up"
)


def is_total_row(
    row: Mapping[str, str], content: str, totals: Mapping[str, Container[float]], *, is_last: bool
) -> bool | None:
    """Return whether `row`, whose verb matches `LABEL_PATTERN`, holds totals; None if ambiguous.

    `content` names the column that a verb's row must fill, `totals` has the possible totals of
    each column, and `is_last` is true for the table's last row.
    """
    is_lemma = row["verb"] in ("total", "sum")
    matches_total = [
        parse_number(cell) in totals.get(name, ())
        for name, cell in row.items()
        if cell and name != "verb"
    ]
    if matches_total and all(matches_total) and (is_last or not is_lemma):
        return None if is_lemma and row[content] else True
    return None if is_last and not is_lemma and (any(matches_total) or not row[content]) else False


def parse_number(cell: str) -> float:
    """Return `cell` as a float, or NaN, which equals no total, if it is not numeric."""
    try:
        return float(cell)
    except ValueError:
        return float("nan")
