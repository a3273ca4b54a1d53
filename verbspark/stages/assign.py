"""The stage `assign`: label any corpus with a run's senses and classes."""

import logging
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from verbspark.base.errors import UsageError
from verbspark.ingest.incremental import copy_instances, find_reusable_results
from verbspark.ingest.input_changes import describe_input_changes
from verbspark.ingest.instance_writer import write_instances
from verbspark.ingest.listing import list_corpus
from verbspark.ingest.read_results import record_read_results
from verbspark.run.directory import Run
from verbspark.run.inheritance import record_settings
from verbspark.run.labeller import Labeller
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Broadcast, Engine
from verbspark.runtime.storage import Location
from verbspark.runtime.store import METADATA_DIRECTORY, StageManifest, StageSpec, Store
from verbspark.stages.annotate import copy_conllu, write_conllu

# Not `.parquet`, so that a recursive glob for the labels does not match it.
_REJECTED_TABLE = f"{METADATA_DIRECTORY}/rejected.pq"

log = logging.getLogger(__name__)


def run_assign_stage(
    engine: Engine,
    run: Run,
    inputs: Sequence[str],
    output_directory: Location,
    settings: Settings,
    *,
    classes: str | None = None,
    conllu: bool = False,
    overwrite: bool = False,
) -> None:
    """Label `inputs` into `output_directory`, as Parquet or, with `conllu`, as CoNLL-U.

    `settings` should inherit `run.get_extraction_rules()` and `get_text_setting`.
    `classes` names a result of step 2. With `overwrite`, the labels of unchanged files are reused.
    """
    corpus_settings = settings.corpus
    if corpus_settings.drop_repeats:
        raise UsageError("assign labels every sentence: --drop-repeats is for training only")
    model_id = run.require_stage(run.get_labelling_stage(classes))["model_id"]
    store = Store(output_directory)
    # Users join the labels by `source`, so a copy needs its own rows.
    files = list_corpus(inputs, store.directory, corpus_settings, skip_copies=False)

    def find_changes(manifest: StageManifest) -> list[str]:
        model_changes = ["it was labelled by another model"] * (manifest["model_id"] != model_id)
        return model_changes + describe_input_changes(engine, files, corpus_settings, manifest)

    spec = StageSpec(
        "assign",
        directories=("",),
        settings=corpus_settings.to_dict() | {"conllu": conllu, "fast": settings.inference.fast},
        fingerprint=[model_id, files],
        find_changes=find_changes,
        overwrite=overwrite,
    )
    if store.is_up_to_date(spec):
        return
    with store.write_stage(spec) as writer:
        reused_results = []
        if _has_reusable_labels(store, spec, model_id):
            reused_results = find_reusable_results(
                engine, store, spec.name, files, corpus_settings, keeps_keys=True
            )
        labeller = engine.broadcast(Labeller.from_run(run, classes, settings.inference))
        if conllu:
            reused_sources = {result.source for result in reused_results}
            results = write_conllu(engine, files, corpus_settings, labeller, writer, reused_sources)
            copy_conllu(store, files, reused_sources, writer)
            record_read_results(
                files,
                [*reused_results, *results],
                corpus_settings,
                writer,
                stage="assign",
                rejected_table=_REJECTED_TABLE,
            )
        else:
            copy_instances(engine, store, spec.name, reused_results, writer.directory)
            write_instances(
                engine,
                files,
                corpus_settings,
                writer,
                stage="assign",
                subdirectory="",
                rejected_table=_REJECTED_TABLE,
                transform_batch=partial(_label_batch, labeller),
                transform_needs_text="text" in labeller.value.model.required_columns,
                keeps_keys=True,
                reused_results=reused_results,
            )
        writer.metadata |= {"model_id": model_id, "run": str(run)}
        record_settings(store, settings, writer)


def _has_reusable_labels(store: Store, spec: StageSpec, model_id: str) -> bool:
    """Return whether `store` has intact labels of `model_id`, in the output format of `spec`."""
    if not (manifest := store.read_manifest(spec.name)):
        return False
    if manifest["model_id"] != model_id:
        reason = "the model has changed"
    elif any(manifest["settings"].get(name) != spec.settings[name] for name in ("conllu", "fast")):
        reason = "--conllu or --fast has changed"
    elif damaged_files := store.find_damaged_files(manifest, read_all=True):
        reason = f"{damaged_files[0]} is missing or altered"
    else:
        return True
    log.info("assign: reading every file again, since %s", reason)
    return False


def _label_batch(labeller: Broadcast, batch: pa.RecordBatch) -> pa.RecordBatch:
    return labeller.value.label_batch(batch)
