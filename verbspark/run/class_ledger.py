"""The class ids that a result of step 2 or its ancestors issued, and each sense's last class."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.schemas import CLASSES, SENSES
from verbspark.classes.settings import ClassSettings
from verbspark.corpus.verbnet import Member
from verbspark.run.directory import Run, StaleRun, get_seeds_directory
from verbspark.run.ledgers import LedgerContent, list_ledgers, read_ledger
from verbspark.runtime.store import StageManifest

_NUMBERED_ID = r"^c\d+$"  # other ids are the names of seed classes


@dataclass(frozen=True)
class ClassLedger:
    # `schemas.CLASSES`. It includes retired senses, which return to their class.
    senses: pa.Table = field(default_factory=CLASSES.empty_table)
    last_number: int = 0
    origins: dict[str, str] = field(default_factory=dict)  # the key of the stage that issued an id
    fit: dict[str, Any] = field(default_factory=dict)  # from `describe_fit`
    seeds: list[list[Any]] = field(default_factory=list)  # the fields of each `Member`

    @classmethod
    def load(cls, run: Run, stage: str = "classes") -> "ClassLedger":
        """Load the ledger of `stage` in `run`, which is empty if it has never had classes."""
        if content := read_ledger(run, stage):
            return cls(content.table, **content.metadata)
        return cls._from_stages(StaleRun(run.directory), stage)

    @classmethod
    def _from_stages(cls, run: StaleRun, stage: str) -> "ClassLedger":
        """Build the ledger of a run that was written by release 0.2.0 or earlier."""
        ledger, senses_manifest = cls(), run.read_manifest("senses") or {}
        if stage == "classes" and "last_class" in senses_manifest:
            senses = run.read_table("history/senses").drop_null()
            ledger = cls(senses, senses_manifest["last_class"])
        if not run.read_manifest(stage):
            return ledger
        manifest, senses = run.require_intact_stage(stage), run.read_table(stage)
        last_number = max(ledger.last_number, _find_last_number(senses["verb_class"].to_pylist()))
        if manifest["after"]["senses"] != senses_manifest.get("key"):
            return replace(ledger, last_number=last_number)  # its sense ids may have been reused
        seeds = [list(member) for member in read_stored_seeds(run, stage)]
        return cls(senses, last_number, {}, describe_fit(manifest, senses_manifest), seeds)

    def to_content(self) -> LedgerContent:
        return LedgerContent({k: v for k, v in vars(self).items() if k != "senses"}, self.senses)

    def merge_ledger(self, other: "ClassLedger") -> "ClassLedger":
        """Return this ledger with the further ids and senses of `other`."""
        from verbspark.run.id_matching import check_origins

        check_origins(self.origins, other.origins)
        return replace(
            self if len(self.senses) else other,
            senses=_append_missing(self.senses, other.senses),
            last_number=max(self.last_number, other.last_number),
            origins=self.origins | other.origins,
        )

    def label_senses(self, senses: pa.Table) -> pa.Table:
        """Return `senses` as `schemas.CLASSES`, with the last class of each sense, or null."""
        rows = pc.index_in(senses["sense"], self.senses["sense"].combine_chunks())
        class_ids = self.senses["verb_class"].take(rows)
        return senses.select(SENSES.names).append_column("verb_class", class_ids)

    def is_continued_by(self, fit: Mapping[str, Any]) -> bool:
        """Return whether `fit`, from `describe_fit`, has the settings of the last classes."""
        if not self.fit:
            return False
        # The files are compared by content, so their paths may differ.
        old, new = (
            ClassSettings.from_mapping(values["settings"] | {"seeds": None, "vectors": None})
            for values in (self.fit, fit)
        )
        keys = ("seeds_id", "vectors_id", "sense_model")
        return old == new and all(self.fit[key] == fit[key] for key in keys)

    def issue_ids(self, senses: pa.Table, labels: np.ndarray, names: Mapping[int, str]) -> pa.Table:
        """Return `senses` as `schemas.CLASSES`, given their `labels` and the seed classes' `names`.

        Other labels get the id of a matching class, or else a new number, by descending size.
        """
        from verbspark.run.id_matching import match_classes

        numbered = self.senses.filter(
            pc.match_substring_regex(pc.field("verb_class"), _NUMBERED_ID)
        )
        used_ids = set(names.values())
        matches = match_classes(numbered, senses, labels)
        ids = {label: name for label, name in matches.items() if name not in used_ids} | dict(names)
        unused_ids = (f"c{n}" for n in count(self.last_number + 1) if f"c{n}" not in used_ids)
        distinct_labels, label_indices = np.unique(labels, return_inverse=True)
        sizes = np.bincount(label_indices, senses["count"].to_numpy())
        for label in distinct_labels[np.argsort(-sizes, kind="stable")].tolist():
            ids[label] = ids.get(label) or next(unused_ids)
        class_ids = pa.array([ids[label] for label in labels.tolist()], pa.string())
        return senses.select(SENSES.names).append_column("verb_class", class_ids)

    def record_classes(self, table: pa.Table, origin: str, *, is_continued: bool) -> "ClassLedger":
        """Add `table`, from `issue_ids` in the stage of key `origin`.

        The classes of retired senses remain valid only if `table` `is_continued` from this ledger.
        """
        class_ids = table["verb_class"].unique().to_pylist()
        new_ids = [name for name in class_ids if _find_last_number([name]) > self.last_number]
        return replace(
            self,
            senses=_append_missing(table, self.senses) if is_continued else table,
            last_number=max(self.last_number, _find_last_number(new_ids)),
            origins=self.origins | dict.fromkeys(new_ids, origin),
        )


def describe_fit(manifest: StageManifest, senses_manifest: StageManifest) -> dict[str, Any]:
    """Return what determined the classes of the stage `manifest`, and its model's `record`."""
    return {key: manifest.get(key) for key in ("settings", "seeds_id", "vectors_id", "record")} | {
        "sense_model": senses_manifest["settings"]["sense_model"],
        "senses_id": [senses_manifest[key] for key in ("model_id", "senses", "instances")],
    }


def list_classes_stages(run: Run) -> list[str]:
    """Return the names of all results of step 2 that `run` has or has inherited."""
    names = {"classes", *run.read_manifests(), *list_ledgers(run)}
    return sorted(name for name in names if name.partition("-")[0] == "classes")


def read_stored_seeds(run: Run, stage: str) -> list[Member]:
    """Return the copy of its seeds that the finished `stage` stores, which may be empty."""
    name = f"{get_seeds_directory(stage)}/part-00000.parquet"
    if name not in run.require_stage(stage)["files"]:
        return []
    return [Member(**row) for row in run.directory.read_table(name).to_pylist()]


def _append_missing(senses: pa.Table, others: pa.Table) -> pa.Table:
    is_present = pc.is_in(others["sense"], senses["sense"].combine_chunks())
    return pa.concat_tables([senses, others.filter(pc.invert(is_present))])


def _find_last_number(class_ids: Iterable[str]) -> int:
    return max((int(name[1:]) for name in class_ids if re.match(_NUMBERED_ID, name)), default=0)
