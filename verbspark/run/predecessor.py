"""The run given to --from, whose ids, classes and model a new run continues."""

from dataclasses import replace
from typing import Any

from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.corpus.annotator_ids import ANNOTATOR_OPTIONS
from verbspark.run.class_ledger import ClassLedger, list_classes_stages
from verbspark.run.directory import Run
from verbspark.run.history import HISTORY_LEDGER, load_history, read_sense_classes
from verbspark.run.inheritance import load_report_settings, save_report_settings
from verbspark.run.ledgers import LedgerContent, get_ledger_version, write_ledger
from verbspark.run.model_storage import load_model
from verbspark.run.sense_ledger import SenseLedger
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageManifest
from verbspark.senses.interface import PreviousFit
from verbspark.senses.settings import SenseSettings


class PreviousRun:
    """The `run` given to --from. It is read without a lock, so it may be read-only."""

    def __init__(self, run: Run, new_run: Run) -> None:
        self.run, self.manifest = run, run.require_stage("senses")
        if run.directory.is_same(new_run.directory):
            raise UsageError("--from and --out name the same run: --out must be a new directory")
        self._manifests = self._read_manifests()
        for manifest in self._manifests:
            for name in run.find_damaged_files(manifest):
                raise VerbsparkError(f"cannot continue {run}: its {name} is missing or altered")
        self.model_id = self._manifests[-1]["model_id"]
        self._sense_ledger: SenseLedger | None = None

    def find_changes(self, manifest: StageManifest) -> list[str]:
        """Describe how a finished `senses` `manifest` differs from one that continues this run."""
        is_continued = manifest.get("continues", {}).get("model_id") == self.model_id
        return [] if is_continued else [f"it does not continue {self.run}"]

    def load_fit(self, new_run: Run, settings: SenseSettings) -> PreviousFit | None:
        """Load the model for fitting `new_run`, or return None if `settings` name another kind."""
        stored_settings = self.manifest["settings"]
        if stored_settings["sense_model"] != settings.sense_model:
            return None
        old, new = self._manifests[0], new_run.require_stage("extract")
        is_comparable = settings.is_equivalent_to(stored_settings) and all(
            old.get(key) == new.get(key) for key in ("version", "settings", *ANNOTATOR_OPTIONS)
        )
        changed_fraction = _compute_changed_fraction(old, new) if is_comparable else None
        model = load_model(self.run.to_induced())
        return PreviousFit(str(self.run), model, stored_settings, changed_fraction)

    def merge_ledgers(self, engine: Engine, new_run: Run) -> dict[str, LedgerContent]:
        """Return this run's ledgers by name, with the ids that `new_run` has issued itself."""
        self._sense_ledger = self._sense_ledger or SenseLedger.load(engine, self.run)
        senses, own_senses = self._sense_ledger, SenseLedger.load(engine, new_run)
        stages = {*list_classes_stages(self.run), *list_classes_stages(new_run)}
        classes = {stage: ClassLedger.load(self.run, stage) for stage in sorted(stages)}
        if own_senses.has_own_ids:  # otherwise its ledgers are copies, left by a failed job
            senses = senses.merge_ledger(own_senses)
            classes = {
                s: ledger.merge_ledger(ClassLedger.load(new_run, s))
                for s, ledger in classes.items()
            }
        senses = replace(senses, has_own_ids=own_senses.has_own_ids)
        metadata = {"run": str(self.run), "model_id": self.model_id}
        history = LedgerContent(metadata, read_sense_classes(self.run))
        self.check_unchanged()
        ledgers = {"senses": senses.to_content(), HISTORY_LEDGER: history}
        return ledgers | {stage: ledger.to_content() for stage, ledger in classes.items()}

    def copy_ledgers(self, new_run: Run, ledgers: dict[str, LedgerContent]) -> None:
        """Write `ledgers`, from `merge_ledgers`, and this run's report settings to `new_run`."""
        if report_settings := load_report_settings(self.run):
            if load_report_settings(new_run).get("examples") == 0:
                report_settings["examples"] = 0
            save_report_settings(new_run, report_settings)
        for name, content in ledgers.items():
            write_ledger(new_run, name, content)

    def check_unchanged(self) -> None:
        if self._read_manifests() != self._manifests:
            raise VerbsparkError(f"{self.run} changed while this job read it: run the job again")

    def _read_manifests(self) -> list[StageManifest]:
        stages = ["extract", "senses", *filter(self.run.has_stage, ["classes"])]
        return [self.run.require_stage(stage) for stage in stages]


def create_missing_ledgers(engine: Engine, run: Run) -> None:
    """Before --overwrite, store the ids of a `run` that release 0.2.0 or earlier wrote."""
    if get_ledger_version(run, "senses") or not run.read_manifest("senses"):
        return
    senses = SenseLedger.load(engine, run)
    if history := load_history(run):
        write_ledger(run, HISTORY_LEDGER, history)
    for stage in list_classes_stages(run):
        write_ledger(run, stage, ClassLedger.load(run, stage).to_content())
    write_ledger(run, "senses", senses.to_content())


def _compute_changed_fraction(old: StageManifest, new: StageManifest) -> float:
    """Divide the instances of the inputs in only one `extract` manifest by those of `new`."""
    old_counts, new_counts = _count_instances_by_input(old), _count_instances_by_input(new)
    all_counts = old_counts | new_counts
    changed_count = sum(all_counts[key] for key in old_counts.keys() ^ new_counts.keys())
    return changed_count / sum(new_counts.values())


def _count_instances_by_input(manifest: StageManifest) -> dict[tuple[Any, ...], int]:
    """An input is keyed by its size and checksum, or by its path and stamp if it has no `crc`."""
    counts: dict[tuple[Any, ...], int] = {}
    for entry in manifest["inputs"]:
        content = (entry["source"], entry["stamp"]) if entry["crc"] is None else entry["crc"]
        key = entry["size"], content
        while key in counts:  # a duplicate file
            key = entry["size"], key
        counts[key] = entry["instances"]
    return counts
