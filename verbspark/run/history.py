"""The senses of the run given to --from, which a run stores so that the former can be deleted."""

import pyarrow as pa

from verbspark.base.schemas import CLASSES, SENSES
from verbspark.run.class_ledger import ClassLedger
from verbspark.run.directory import Run, StaleRun
from verbspark.run.ledgers import LedgerContent, read_ledger

HISTORY_LEDGER = "history"


def load_history(run: Run) -> LedgerContent | None:
    """Return the `run` and `model_id` that `run` continues, with that run's `schemas.CLASSES`."""
    if content := read_ledger(run, HISTORY_LEDGER):
        return content
    manifest = run.read_manifest("senses") or {}
    if "last_class" not in manifest:  # releases up to 0.2.0 stored the history in the stage
        return None
    metadata = {key: manifest["continues"][key] for key in ("run", "model_id")}
    return LedgerContent(metadata, StaleRun(run.directory).read_table("history/senses"))


def read_sense_classes(run: Run) -> pa.Table:
    """Read `run`'s senses as `schemas.CLASSES`.

    If step 2 is unfinished or stale, `verb_class` is the last class of each sense, or null.
    """
    if run.has_stage("classes"):
        return run.read_table("classes", CLASSES.names)
    return ClassLedger.load(run).label_senses(run.read_table("senses", SENSES.names))
