"""A table of text keys and numeric metrics, rendered as Markdown, CSV or LaTeX."""

import csv
import io
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_LATEX_ESCAPES = str.maketrans(
    {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {character: f"\\{character}" for character in "&%$#_{}"}
    | {"±": r"$\pm$", "τ": r"$\tau$", "α": r"$\alpha$", "β": r"$\beta$"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"}
)


class SummaryStatistics(NamedTuple):
    """The mean and standard deviation of a metric over seeds; None where undefined."""

    mean: float | None
    standard_deviation: float | None

    @classmethod
    def from_values(cls, values: Iterable[float | None]) -> "SummaryStatistics":
        """Summarize `values`, ignoring None."""
        numbers = [value for value in values if value is not None]
        mean = statistics.fmean(numbers) if numbers else None
        return cls(mean, statistics.stdev(numbers) if len(numbers) > 1 else None)

    def __str__(self) -> str:
        return " ± ".join(f"{value:.1f}" for value in self if value is not None) or "-"


@dataclass(frozen=True)
class Table:
    """A row has a string per title in `key_titles`, then statistics per one in `metric_titles`."""

    name: str
    caption: str
    key_titles: Sequence[str]
    metric_titles: Sequence[str]
    rows: Sequence[Sequence[str | SummaryStatistics]]

    def to_markdown(self) -> str:
        alignments = ["---"] * len(self.key_titles) + ["---:"] * len(self.metric_titles)
        rows = [[*self.key_titles, *self.metric_titles], alignments, *self.rows]
        return f"**{self.caption}**\n\n{''.join(map(_format_markdown_row, rows))}"

    def to_csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        metric_titles = (title + suffix for title in self.metric_titles for suffix in ("", " sd"))
        writer.writerow([*self.key_titles, *metric_titles])
        key_count = len(self.key_titles)
        for row in self.rows:
            # The apostrophe prevents a spreadsheet from evaluating the text as a formula.
            keys = [re.sub(r"^(?=[=+@-].)", "'", _collapse_spaces(key)) for key in row[:key_count]]
            values = [value for summary in row[key_count:] for value in summary]
            writer.writerow([*keys, *("" if value is None else f"{value:.4f}" for value in values)])
        return buffer.getvalue()

    def to_latex(self) -> str:
        alignments = "l" * len(self.key_titles) + "r" * len(self.metric_titles)
        return "\n".join(
            [
                r"\begin{table*}",
                r"\centering\small",
                rf"\begin{{tabular}}{{{alignments}}}",
                r"\hline",
                _format_latex_row([*self.key_titles, *self.metric_titles]),
                r"\hline",
                *map(_format_latex_row, self.rows),
                r"\hline",
                r"\end{tabular}",
                rf"\caption{{{_escape_latex(re.sub(r'^Table [0-9]+. ', '', self.caption))}}}",
                "\\end{table*}\n",
            ]
        )


def _format_markdown_row(cells: Iterable[object]) -> str:
    escaped = (re.sub(r"([|\\<>*`\[\]&])", r"\\\1", _collapse_spaces(cell)) for cell in cells)
    return f"| {' | '.join(escaped)} |\n"


def _format_latex_row(cells: Iterable[object]) -> str:
    return " & ".join(map(_escape_latex, cells)) + r" \\"


def _escape_latex(cell: object) -> str:
    return _collapse_spaces(cell).translate(_LATEX_ESCAPES)


def _collapse_spaces(cell: object) -> str:
    return " ".join(str(cell).split())
