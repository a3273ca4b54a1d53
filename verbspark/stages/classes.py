"""The stage `classes`: from the sense profiles to RUN/classes, on the driver."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.plurals import format_count
from verbspark.classes.settings import ClassSettings
from verbspark.corpus.verbnet import Member, read_members
from verbspark.editing.classes import write_edited_classes
from verbspark.run.class_ledger import ClassLedger, describe_fit
from verbspark.run.directory import Run, get_classes_stage, get_seeds_directory
from verbspark.run.inheritance import record_settings
from verbspark.run.ledgers import compact_ledger, stage_ledger, write_ledger
from verbspark.run.model_storage import load_profiles
from verbspark.run.settings import Settings
from verbspark.runtime.external_files import is_missing
from verbspark.runtime.model_versions import get_vectors_id
from verbspark.runtime.store import StageManifest, StageSpec, StageWriter, compute_digest

log = logging.getLogger(__name__)


def run_classes_stage(
    run: Run,
    settings: Settings,
    *,
    name: str | None = None,
    overwrite: bool = False,
    warm_start: bool = True,
) -> None:
    """Induce and store `run`'s classes, or its result `name`, unless they are up to date.

    With `warm_start`, continue from the previous classes if they had the same settings.
    """
    stage = get_classes_stage(name)
    seeds = load_seeds(settings.classes.seeds, [run], stage)
    seeds_id, vectors_id = seeds and compute_digest(seeds), get_vectors_id(settings.classes.vectors)
    induced_run = run.to_induced()
    induced_directory = induced_run.resolve_table(stage)
    spec = StageSpec(
        stage,
        directories=sorted({stage, induced_directory, *[get_seeds_directory(stage)] * bool(seeds)}),
        settings=settings.classes.to_dict(),
        defaults=ClassSettings().to_dict(),
        dependencies=("senses",),
        fingerprint=[seeds_id, vectors_id] if vectors_id else seeds_id,
        find_changes=partial(_find_changed_inputs, {"seeds": seeds_id, "vectors": vectors_id}),
        overwrite=overwrite,
    )
    if run.is_up_to_date(spec):
        return
    with run.write_stage(spec) as writer:
        ledger, senses_manifest = ClassLedger.load(run, stage), induced_run.require_stage("senses")
        if run.read_manifest(stage):  # if an earlier release wrote it, it has no ledger yet
            write_ledger(run, stage, ledger.to_content())
        inputs = {"settings": spec.settings, "seeds_id": seeds_id, "vectors_id": vectors_id}
        fit = describe_fit(inputs, senses_manifest)
        is_continued = warm_start and ledger.is_continued_by(fit)
        table = ledger.label_senses(induced_run.read_table("senses"))
        is_unchanged = is_continued and ledger.fit["senses_id"] == fit["senses_id"]
        if is_unchanged and not table["verb_class"].null_count:
            writer.metadata |= {
                "model_seconds": 0,
                "model_cpu_seconds": 0,
                "record": ledger.fit["record"],
            }
        else:
            table = _induce_class_table(
                induced_run, settings.classes, seeds, ledger, is_continued, writer
            )
        _record_movement(stage, ledger, table, is_continued, writer)
        writer.write_table(f"{induced_directory}/part-00000.parquet", table)
        if seeds:
            members = pa.Table.from_pylist([member._asdict() for member in seeds])
            writer.write_table(f"{get_seeds_directory(stage)}/part-00000.parquet", members)
            writer.metadata["seeds_id"] = seeds_id
        if vectors_id := get_vectors_id(settings.classes.vectors):  # loading may have updated it
            writer.metadata["vectors_id"] = vectors_id
        class_ids = table["verb_class"].to_pylist()
        writer.metadata |= {
            "stated": settings.stated,
            "config_names": settings.config_names,
            "model_id": compute_digest([senses_manifest["model_id"], class_ids]),
            "classes": len(set(class_ids)),
        }
        ledger = replace(
            ledger.record_classes(table, writer.key, is_continued=is_continued),
            fit=describe_fit(inputs | writer.metadata, senses_manifest),
            seeds=[list(member) for member in seeds or ()],
        )
        if run.has_edits():
            write_edited_classes(run, stage, table, writer)
        stage_ledger(run, stage, ledger.to_content(), writer)
        if name is None:
            record_settings(run, settings, writer)
        log.info("%s: %s", stage, format_count(writer.metadata["classes"], "class", "es"))
    compact_ledger(run, stage)


def load_seeds(
    path: str | None, runs: Sequence[Run], stage: str = "classes"
) -> list[Member] | None:
    """Read the seeds at `path`. If it is missing, use the copy for `stage` in one of `runs`."""
    if path is None:
        return None
    for run in runs if is_missing(path) else ():
        ledger = ClassLedger.load(run, stage)
        if ledger.seeds and ledger.fit["settings"]["seeds"] == path:
            log.warning("%s: --seeds %s is missing; using the copy in %s", stage, path, run)
            return [Member(*fields) for fields in ledger.seeds]
    return read_members(path)


def _find_changed_inputs(content_ids: Mapping[str, object], manifest: StageManifest) -> list[str]:
    return [
        f"the contents of --{option} have changed"
        for option, content_id in content_ids.items()
        if content_id and manifest.get(f"{option}_id") not in (None, content_id)
    ]


def _induce_class_table(
    run: Run,
    settings: ClassSettings,
    seeds: list[Member] | None,
    ledger: ClassLedger,
    is_continued: bool,
    writer: StageWriter,
) -> pa.Table:
    """Return a `schemas.CLASSES` table, and record the model's timings in `writer.metadata`."""
    # Slow to import, and not needed if the stage is up to date.
    from verbspark.classes.induce import induce_classes
    from verbspark.classes.previous import PreviousClasses

    profiles, previous = load_profiles(run), None
    if is_continued:
        previous = PreviousClasses.from_table(
            ledger.label_senses(profiles.senses), ledger.fit["record"]
        )
    start_time, start_cpu_time = time.monotonic(), time.process_time()
    induced = induce_classes(profiles, settings, seeds, previous)
    writer.metadata |= {
        "model_seconds": round(time.monotonic() - start_time, 3),
        "model_cpu_seconds": round(time.process_time() - start_cpu_time, 3),
        "record": induced.metadata,
    }
    return ledger.issue_ids(profiles.senses, induced.labels, induced.names or {})


def _record_movement(
    stage: str, ledger: ClassLedger, table: pa.Table, is_continued: bool, writer: StageWriter
) -> None:
    """Log and store the fraction of the senses in `ledger` that have another class in `table`."""
    is_moved = pc.not_equal(
        ledger.label_senses(table)["verb_class"], table["verb_class"]
    ).drop_null()
    if not len(is_moved):
        return
    moved_count = pc.sum(is_moved).as_py()
    writer.metadata["senses_changing_class"] = round(moved_count / len(is_moved), 4)
    log.info(
        "%s: %s; %s of %s earlier senses (%.1f%%) changed class",
        stage,
        "continued from the previous classes" if is_continued else "regrouped from scratch",
        f"{moved_count:,}",
        f"{len(is_moved):,}",
        100 * moved_count / len(is_moved),
    )
