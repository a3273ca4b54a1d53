"""`verbspark edit`: write a corrected copy of a run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from verbspark.base.errors import UsageError
from verbspark.editing.classes import apply_class_edits, write_edited_classes
from verbspark.editing.edits_file import read_entries
from verbspark.editing.references import resolve_entries
from verbspark.editing.senses import EditedSenses, UnboundExampleError, apply_edits
from verbspark.lexicon.lexicon import Lexicon
from verbspark.run.class_ledger import list_classes_stages
from verbspark.run.directory import (
    EDITS_DIRECTORIES,
    INDUCED_PREFIX,
    SENSES_DIRECTORIES,
    Run,
    get_seeds_directory,
)
from verbspark.run.inheritance import load_stated_settings, record_settings
from verbspark.run.instances import Instances
from verbspark.run.ledgers import write_ledger
from verbspark.run.model_storage import load_model, load_profiles
from verbspark.run.predecessor import PreviousRun, create_missing_ledgers
from verbspark.run.sense_ledger import SenseLedger
from verbspark.run.settings import Settings
from verbspark.run.training_labels import LabelledInstances, compute_files_id
from verbspark.runtime.engine import Engine, OutputFile
from verbspark.runtime.store import STAGING_SUFFIX, StageSpec, StageWriter, compute_digest
from verbspark.senses.settings import InferenceSettings

# Manifest entries that describe a stage's relation to the others of its own run.
_LOCAL_KEYS = ("key", "after", "ledger")


def edit_run(
    engine: Engine,
    run: Run,
    path: str | os.PathLike[str],
    new_run: Run,
    *,
    inference: InferenceSettings | None = None,
    overwrite: bool = False,
) -> None:
    """Write `run`, corrected by the edits in the file `path`, to `new_run`, without a report.

    If the file is refused, nothing is written. `inference` applies to splits by examples.
    """
    if run.directory.is_same(new_run.directory):
        raise UsageError("RUN is never changed: --out must be another directory")
    previous = PreviousRun(run, new_run)
    senses = _apply_file(engine, run, path, inference)
    with new_run.acquire_lock():
        create_missing_ledgers(engine, new_run)
        for stage in _list_corpus_stages(run):
            _copy_corpus_stage(engine, run, new_run, stage, overwrite)
        _write_senses(previous, new_run, senses, overwrite)
        for stage in filter(run.has_stage, list_classes_stages(run)):
            _write_classes(run, new_run, stage, overwrite)
        previous.check_unchanged()


def _apply_file(
    engine: Engine, run: Run, path: str | os.PathLike[str], inference: InferenceSettings | None
) -> EditedSenses:
    """Raise `UsageError` for the first entry of the file `path` that does not apply to `run`."""
    edits, entries = resolve_entries(Lexicon(run), read_entries(path))
    induced = run.to_induced()
    instances = LabelledInstances.from_run(engine, induced, inference=inference)
    model = load_model(induced, inference)
    try:
        senses = apply_edits(edits, model, load_profiles(induced), instances)
    except UnboundExampleError as error:
        raise entries[error.args[0]].create_error(error.args[1]) from None
    reasons = dict(senses.reasons)
    if run.has_stage("classes"):
        tables = senses.profiles.senses, senses.model.origins, induced.read_table("classes")
        reasons = apply_class_edits(edits, *tables).reasons | reasons
    for number in sorted(reasons.keys() & entries.keys()):
        raise entries[number].create_error(reasons[number])
    return senses


def _list_corpus_stages(run: Run) -> list[str]:
    """Return the current stages that do not depend on the senses, dependencies first."""
    stages: list[str] = []
    for stage, manifest in run.read_manifests().items():
        if stage != "senses" and run.has_stage(stage) and set(manifest["after"]) <= set(stages):
            stages.append(stage)
    return stages


def _build_spec(
    run: Run, stage: str, directories: Sequence[str], content: Any, overwrite: bool
) -> StageSpec:
    """Return the spec of a version of `stage` in `run`, with the manifest entries `content`."""
    manifest = run.require_stage(stage)
    return StageSpec(
        stage,
        directories=directories,
        settings=manifest["settings"],
        dependencies=list(manifest["after"]),
        fingerprint=content,
        find_changes=lambda old: (
            ["it comes from another run or other edits"]
            * any(old.get(key) != value for key, value in content.items())
        ),
        overwrite=overwrite,
    )


def _list_directories(run: Run, stage: str) -> list[str]:
    return sorted({name.partition("/")[0] for name in run.require_stage(stage)["files"]})


def _copy_corpus_stage(engine: Engine, run: Run, new_run: Run, stage: str, overwrite: bool) -> None:
    """The copy keeps the stage's key and version, so that later jobs treat it as the original."""
    manifest = run.require_stage(stage)
    content = {key: manifest[key] for key in ("key", "files")}
    spec = _build_spec(run, stage, _list_directories(run, stage), content, overwrite)
    if new_run.is_up_to_date(spec):
        return
    with new_run.write_stage(spec) as writer:
        writer.metadata |= manifest
        for directory in spec.directories:
            names = [name for name in manifest["files"] if name.startswith(f"{directory}/")]
            if directory == "instances":
                files = Instances(engine, run).load_files().map_partitions(_copy_partition)
                engine.write_files(files, writer.directory / directory)
            else:
                _copy_files(run, stage, names, writer)


def _copy_partition(_: int, files: Iterator[tuple[str, Any]]) -> Iterator[OutputFile]:
    for name, file in files:
        yield OutputFile(name.partition("/")[2] + STAGING_SUFFIX, file.read_buffer())


def _copy_files(
    run: Run, stage: str, names: Sequence[str], writer: StageWriter, prefix: str = ""
) -> None:
    manifest = run.require_stage(stage)
    for name in names:
        writer.write_bytes(
            prefix + name.removeprefix(INDUCED_PREFIX), run.read_file(manifest, name)
        )


def _get_metadata(run: Run, stage: str) -> dict[str, Any]:
    manifest = run.to_induced().require_stage(stage)
    return {key: value for key, value in manifest.items() if key not in _LOCAL_KEYS}


def _write_senses(
    previous: PreviousRun, new_run: Run, senses: EditedSenses, overwrite: bool
) -> None:
    run, induced, engine = previous.run, previous.run.to_induced(), senses.engine
    entries = [edit.entry for edit in senses.edits]
    content = {"edits_id": compute_digest([previous.model_id, entries])}
    spec = _build_spec(run, "senses", SENSES_DIRECTORIES + EDITS_DIRECTORIES, content, overwrite)
    if new_run.is_up_to_date(spec):
        return
    with new_run.write_stage(spec) as writer:
        writer.metadata |= _get_metadata(run, "senses") | content
        writer.metadata.pop("last_class", None)  # marks the history tables of release 0.2.0
        _copy_files(run, "senses", run.list_files("model"), writer)
        names = induced.list_files("senses") + induced.list_files("profiles")
        _copy_files(run, "senses", names, writer, INDUCED_PREFIX)
        senses.write_induced_labels(writer, f"{INDUCED_PREFIX}training_labels")
        previous.copy_ledgers(new_run, previous.merge_ledgers(engine, new_run))
        senses.write_stage(new_run, writer)
        ledger = SenseLedger.load(engine, new_run)
        writer.metadata |= {
            "edited_senses_key": run.require_stage("senses")["key"],
            "instance_files_id": compute_files_id(new_run),
            "ancestors": ledger.model_ids,
            "continues": {"run": str(run), "model_id": previous.model_id},
        }
        model_ids = [writer.metadata["model_id"], *ledger.model_ids]
        ledger = replace(ledger, model_ids=model_ids, has_own_ids=True)
        write_ledger(new_run, "senses", ledger.to_content())
        stated, config_names = load_stated_settings(run)
        settings = Settings.from_sources(inherited=stated, config_names=config_names)
        record_settings(new_run, settings, writer)


def _write_classes(run: Run, new_run: Run, stage: str, overwrite: bool) -> None:
    induced, seeds_directory = run.to_induced(), get_seeds_directory(stage)
    content = {"source_id": run.require_stage(stage)["model_id"]}
    directories = stage, INDUCED_PREFIX + stage, seeds_directory
    spec = _build_spec(run, stage, directories, content, overwrite)
    if new_run.is_up_to_date(spec):
        return
    with new_run.write_stage(spec) as writer:
        writer.metadata |= _get_metadata(run, stage) | content
        files = run.require_stage(stage)["files"]
        _copy_files(run, stage, [n for n in files if n.startswith(f"{seeds_directory}/")], writer)
        _copy_files(run, stage, induced.list_files(stage), writer, INDUCED_PREFIX)
        write_edited_classes(new_run, stage, induced.read_table(stage), writer)
