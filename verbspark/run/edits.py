"""The edits that a run stores, and the columns that mark edited senses and classes."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from verbspark.base.errors import VerbsparkError
from verbspark.base.schemas import ANNOTATIONS
from verbspark.run.directory import Run
from verbspark.run.ledgers import LedgerContent, read_ledger, write_ledger
from verbspark.runtime.store import StageWriter

CLASS_PREFIX = "class_"  # of the `ANNOTATIONS` columns that describe a sense's class
# The manifest entry of `senses` and `classes` that has, by edit number, why an edit does not apply.
_REASONS_KEY = "unapplied_edits"
_LEDGER = "edits"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredEdit:
    number: int  # never reused in a run's descendants
    file_number: int  # equal for the edits of one file
    kind: str
    entry: dict[str, Any]  # the TOML table as written
    parameters: dict[str, Any]  # `entry`, with ids for names and instances for examples


def load_edits(run: Run) -> list[StoredEdit]:
    """Return the edits of `run`, in the order of application."""
    content = read_ledger(run, _LEDGER)
    return [StoredEdit(**item) for item in content.metadata["edits"]] if content else []


def save_edits(run: Run, edits: list[StoredEdit]) -> None:
    """Store `edits` in a ledger, so that they survive a kill while the senses are replaced."""
    write_ledger(run, _LEDGER, LedgerContent({"edits": list(map(asdict, edits))}))


def inherit_edits(run: Run, previous: Run | None) -> list[StoredEdit]:
    """Return the edits of `previous`, or those of `run` if they are later ones."""
    histories = load_edits(previous) if previous else [], load_edits(run)
    for later, earlier in (histories, histories[::-1]):
        entries = {edit.number: edit.entry for edit in later}
        reverted = {edit.entry["edit"] for edit in later if edit.kind == "revert"}
        if all(entries.get(e.number) == e.entry or e.number in reverted for e in earlier):
            return later
    raise VerbsparkError(
        f"{run} and {previous} each have edits that the other lacks: write to a new directory"
    )


def reject_quoted_sentences(edits: Sequence[StoredEdit]) -> None:
    """Raise if one of `edits` stores a sentence, which a run without text must not inherit."""
    if numbers := [str(edit.number) for edit in edits if "examples" in edit.parameters]:
        raise VerbsparkError(
            f"--no-keep-text would keep the sentences that these edits quote: {', '.join(numbers)}"
            ". Remove them with [[revert]] in `verbspark edit`, and continue from its output"
        )


def is_edited_copy(run: Run, previous: Run) -> bool:
    """Return whether `verbspark edit` wrote the senses of `run`, from those of `previous`."""
    manifest = run.require_stage("senses")
    return manifest.get("edited_senses_key") == previous.require_stage("senses")["key"]


def find_edited_verbs(run: Run, previous: Run) -> set[str]:
    """Return the verbs of the edits that only one of `run` and `previous` has."""
    new, old = (
        {(e.number, e.parameters.get("verb")) for e in load_edits(r)} for r in (run, previous)
    )
    return {verb for _, verb in new ^ old if verb}


def load_hidden_examples(run: Run) -> list[dict[str, Any]]:
    """Return the `verb`, `text` and `start` of each instance that an edit of `run` hides."""
    edits = [edit for edit in load_edits(run) if edit.kind == "hide"] if run.has_edits() else []
    examples = (example for edit in edits for example in edit.parameters["examples"])
    return [{key: example[key] for key in ("verb", "text", "start")} for example in examples]


def record_reasons(
    writer: StageWriter, edits: Sequence[StoredEdit], reasons: Mapping[int, str]
) -> None:
    """Store and log the `reasons` why some of `edits` do not apply."""
    writer.metadata[_REASONS_KEY] = dict(sorted(reasons.items()))
    for edit in (edit for edit in edits if edit.number in reasons):
        reason = reasons[edit.number]
        log.warning("edit %d, [[%s]], no longer applies: %s", edit.number, edit.kind, reason)


def read_unapplied_reasons(run: Run, stage: str) -> dict[int, str]:
    """Return, by edit number, why an edit does not apply to the senses or the classes `stage`."""
    reasons = (run.require_stage(name).get(_REASONS_KEY, {}) for name in (stage, "senses"))
    return {int(number): reason for items in reasons for number, reason in items.items()}


def get_annotations(senses: pa.Table, prefix: str = "") -> dict[str, pa.Array]:
    """Return the `ANNOTATIONS` of the rows of `senses`, or with `CLASS_PREFIX` of their classes."""
    if prefix + "edits" in senses.column_names:
        return {f.name: senses[prefix + f.name].combine_chunks().cast(f.type) for f in ANNOTATIONS}
    row = pa.RecordBatch.from_pylist([{"edits": []}], ANNOTATIONS)
    return {name: pa.repeat(row[name][0], len(senses)) for name in ANNOTATIONS.names}
