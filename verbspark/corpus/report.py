"""The counts and rejected records of a read, and the check on the rejection rate."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from verbspark.base.errors import VerbsparkError
from verbspark.corpus import limits
from verbspark.corpus.settings import CorpusSettings


class RecordError(NamedTuple):
    """Why the sentence at `position` is rejected. Position 0 means a line between sentences."""

    position: int
    line: int
    reason: str


def build_record_errors(positions: np.ndarray, lines: np.ndarray, reason: str) -> list[RecordError]:
    """Return one error for each distinct value of `positions`, at the first of its `lines`."""
    unique_positions, first_rows = np.unique(positions, return_index=True)
    locations = zip(unique_positions.tolist(), lines[first_rows].tolist(), strict=True)
    return [RecordError(position, line, reason) for position, line in locations]


@dataclass
class ReadReport:
    """Updated while one file or split is read. The field names are keys of `inspect --json`."""

    format: str | None = None
    scheme: str | None = None
    sentences: int = 0  # accepted
    tokens: int = 0
    instances: int = 0
    rejected: int = 0
    guessed_lemmas: int = 0  # tokens that had no lemma
    kept: list[str] = field(default_factory=list)  # the --keep columns with a non-null value
    rejections: list[dict[str, Any]] = field(default_factory=list)  # rows of schemas.REJECTED

    def add_rejection(self, source: str, line: int, reason: str) -> None:
        self.rejected += 1
        if len(self.rejections) < limits.MAX_LISTED_REJECTIONS:
            self.rejections.append({"source": source, "line": line, "reason": reason})


def check_rejections(
    reports: Iterable[ReadReport], settings: CorpusSettings, subject: str = "sentences"
) -> None:
    """Raise `VerbsparkError` if the rejection rate of `reports` exceeds `settings.max_rejected`.

    `subject` names the counted records in the message.
    """
    reports = list(reports)
    rejected_count = sum(report.rejected for report in reports)
    total_count = rejected_count + sum(report.sentences for report in reports)
    if rejected_count <= settings.max_rejected * total_count:
        return
    message = (
        f"{rejected_count:,} of {total_count:,} {subject} were rejected, "
        f"more than --max-rejected {settings.max_rejected:g} allows"
    )
    rows = [row for report in reports for row in report.rejections]
    rows.sort(key=lambda row: (row["source"], row["line"]))
    for reason, _ in Counter(row["reason"] for row in rows).most_common(1):
        first = next(row for row in rows if row["reason"] == reason)
        message += f". Most frequent reason, first at {first['source']}:{first['line']}: {reason}"
    raise VerbsparkError(message)
