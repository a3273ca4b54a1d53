"""The senses that appeared, vanished, grew, shrank or changed class between two runs."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from verbspark.base.errors import VerbsparkError
from verbspark.run.directory import Run
from verbspark.run.history import load_history, read_sense_classes

CHANGE_KINDS = ("appeared", "vanished", "grew", "shrank", "changed class")
CHANGES_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("change", "verb", "sense")]
    + [(name, pa.int64()) for name in ("old_count", "new_count")]
    + [(name, pa.string()) for name in ("old_class", "new_class")]
)

# A sense has grown or shrunk if its count differs from the expected count by both this ratio and
# this many standard deviations.
_MIN_RATIO, _MIN_DEVIATIONS = 1.25, 3.0


def load_changes(run: Run, classes: str | None = None) -> pa.Table | None:
    """Return the changes since the run given to --from, which may have been deleted.

    Returns None if there was none, or if `classes` names a result, as its class ids are unrelated.
    """
    history = load_history(run)
    if history is None or classes is not None:
        return None
    return compute_changes(history.table, read_sense_classes(run))


def diff_runs(old: Run, new: Run) -> pa.Table:
    """Return the changes from `old` to `new`. One must be an ancestor of the other."""
    old_lineage, new_lineage = (
        [manifest["model_id"], *manifest.get("ancestors", [])]
        for manifest in (old.require_stage("senses"), new.require_stage("senses"))
    )
    if old_lineage[0] not in new_lineage and new_lineage[0] not in old_lineage:
        raise VerbsparkError(
            f"{new} does not continue {old}, so their sense ids are unrelated: "
            "create the newer run with --from"
        )
    return compute_changes(read_sense_classes(old), read_sense_classes(new))


def compute_changes(old: pa.Table, new: pa.Table) -> pa.Table:
    """Compare two `schemas.CLASSES` tables. Rows are sorted by kind, then by descending count."""
    old_rows, new_rows = ({row["sense"]: row for row in table.to_pylist()} for table in (old, new))
    growth = new["count"].to_numpy().sum() / old["count"].to_numpy().sum()
    rows: list[dict[str, Any]] = []
    for sense, latest in (old_rows | new_rows).items():
        before, after = old_rows.get(sense, {}), new_rows.get(sense, {})
        row = {"verb": latest["verb"], "sense": sense}
        row |= {"old_count": before.get("count", 0), "new_count": after.get("count", 0)}
        row |= {"old_class": before.get("verb_class"), "new_class": after.get("verb_class")}
        rows += [row | {"change": kind} for kind in _classify_change(row, growth)]
    rows.sort(key=lambda r: (CHANGE_KINDS.index(r["change"]), -max(r["old_count"], r["new_count"])))
    return pa.Table.from_pylist(rows, CHANGES_SCHEMA)


def _classify_change(row: dict[str, Any], growth: float) -> Iterator[str]:
    old_count, new_count = row["old_count"], row["new_count"]
    if not old_count or not new_count:
        yield "appeared" if new_count else "vanished"
        return
    # Any count between the old count and its scaled value is expected, so that an unchanged sense
    # has not shrunk because the corpus grew.
    upper, lower = old_count * max(growth, 1), old_count * min(growth, 1)
    if new_count > max(upper * _MIN_RATIO, upper + _MIN_DEVIATIONS * upper**0.5):
        yield "grew"
    if new_count < min(lower / _MIN_RATIO, lower - _MIN_DEVIATIONS * lower**0.5):
        yield "shrank"
    if row["old_class"] and row["new_class"] and row["old_class"] != row["new_class"]:
        yield "changed class"


def format_changes(rows: list[dict[str, Any]], max_rows: int | None) -> Iterator[str]:
    """Yield lines for `rows` of `CHANGES_SCHEMA`, listing at most `max_rows` of each kind."""
    totals = Counter(row["change"] for row in rows)
    yield ", ".join(f"{totals[kind]:,} {kind}" for kind in CHANGE_KINDS)
    for kind in totals:
        listed = [row for row in rows if row["change"] == kind][:max_rows]
        yield from ("", kind)
        for row in listed:
            classes = " -> ".join(filter(None, dict.fromkeys([row["old_class"], row["new_class"]])))
            counts = f"{row['old_count']:>10,} -> {row['new_count']:<10,}"
            yield f"  {row['sense']:<24}{counts} {classes}"
        if len(listed) < totals[kind]:
            yield f"  and {totals[kind] - len(listed):,} more, which --all lists"
