"""The stage `senses`: from RUN/instances to the model, the senses, their profiles and labels."""

import logging
from dataclasses import replace

from verbspark.base.plurals import format_count
from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.editing.senses import apply_edits
from verbspark.run.directory import EDITS_DIRECTORIES, INDUCED_PREFIX, SENSES_DIRECTORIES, Run
from verbspark.run.edits import inherit_edits
from verbspark.run.history import load_history
from verbspark.run.inheritance import record_settings
from verbspark.run.instances import Instances
from verbspark.run.ledgers import compact_ledger, get_ledger_version, stage_ledger
from verbspark.run.model_storage import write_model, write_profiles
from verbspark.run.predecessor import PreviousRun, create_missing_ledgers
from verbspark.run.sense_ledger import SenseLedger
from verbspark.run.settings import Settings
from verbspark.run.training_labels import LabelledInstances, write_training_labels
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageManifest, StageSpec, StageWriter
from verbspark.senses.interface import FitContext, PrerequisiteChecker, SenseModel
from verbspark.senses.profiles import SenseProfiles, build_profiles, count_profiles, rank_senses
from verbspark.senses.registry import load_kind
from verbspark.senses.vocabulary import Vocabulary, count_vocabulary

log = logging.getLogger(__name__)


def run_senses_stage(
    engine: Engine,
    run: Run,
    settings: Settings,
    *,
    previous: PreviousRun | None = None,
    overwrite: bool = False,
) -> None:
    """Fit and store `run`'s sense model unless it is up to date.

    Ids and edits continue from `previous`, and from the senses that `run` has had.
    """
    edits = inherit_edits(run, previous.run if previous else None)
    prefix = INDUCED_PREFIX if edits else ""

    def find_changes(manifest: StageManifest) -> list[str]:
        # Only fitting rewrites the files of a cache stage.
        changes = [
            f"its file {name} is missing or altered"
            for cache in filter(None, map(run.read_manifest, settings.senses.cache_stages))
            for name in run.find_damaged_files(cache, read_all=overwrite)
        ]
        return changes + (previous.find_changes(manifest) if previous else [])

    spec = StageSpec(
        "senses",
        directories=SENSES_DIRECTORIES + (EDITS_DIRECTORIES if edits else ()),
        settings=settings.senses.to_dict(),
        # A stage that predates a setting is kept, unless the user states a value for it.
        defaults=dict.fromkeys(settings.stated),
        dependencies=("extract",),
        fingerprint=previous.model_id if previous else get_ledger_version(run, "senses"),
        find_changes=find_changes,
        overwrite=overwrite,
    )
    if run.is_up_to_date(spec):
        return
    with run.write_stage(spec) as writer:
        create_missing_ledgers(engine, run)
        ledgers = previous.merge_ledgers(engine, run) if previous else {}
        instances = Instances(engine, run)
        vocabulary = count_vocabulary(instances.to_batches(), settings.senses)
        model = _fit_model(instances, vocabulary, settings, previous, writer)
        model, profiles = _profile_senses(instances, vocabulary, model)
        labelled_instances = write_training_labels(writer, instances, model, prefix)
        if previous:
            previous.check_unchanged()
            previous.copy_ledgers(run, ledgers)
        ledger, stable_fraction = SenseLedger.load(engine, run).issue_ids(
            labelled_instances, profiles.senses, writer.key
        )
        profiles = profiles.rename_senses(ledger.current_ids)
        write_model(writer, model, profiles)
        write_profiles(writer, profiles, prefix)
        if edits:
            apply_edits(edits, model, profiles, labelled_instances).write_stage(run, writer)
        dropped = vocabulary.dropped | writer.metadata.get("dropped", {})
        writer.metadata |= {"dropped": dropped, "ancestors": ledger.model_ids}
        if history := load_history(run):
            stability = {"instances_keeping_id": stable_fraction} if previous else {}
            writer.metadata["continues"] = history.metadata | stability
        ledger = replace(ledger, model_ids=[writer.metadata["model_id"], *ledger.model_ids])
        stage_ledger(run, "senses", ledger.to_content(), writer)
        record_settings(run, settings, writer)
        sizes = (format_count(writer.metadata[f"{noun}s"], noun) for noun in ("sense", "verb"))
        log.info("senses: %s of %s", *sizes)
    compact_ledger(run, "senses")


def check_sense_prerequisites(engine: Engine, settings: Settings) -> None:
    """Raise if the sense model of `settings` could be fitted to no corpus on `engine`."""
    kind = load_kind(settings.senses.sense_model)
    if isinstance(kind, PrerequisiteChecker):
        kind.check_prerequisites(engine, settings.senses, settings.inference)


def _fit_model(
    instances: Instances,
    vocabulary: Vocabulary,
    settings: Settings,
    previous: PreviousRun | None,
    writer: StageWriter,
) -> SenseModel:
    context = FitContext(
        vocabulary,
        checkpoint_directory=writer.scratch_directory,
        checkpoint_key=writer.key,
        checkpoint_seconds=settings.job.checkpoint_seconds,
        metadata=writer.metadata,
        inference=settings.inference,
        store=instances.run,
        previous_store=previous.run if previous else None,
    )
    previous_fit = previous.load_fit(instances.run, settings.senses) if previous else None
    kind = load_kind(settings.senses.sense_model)
    return kind.fit(instances, settings.senses, context, previous_fit)


def _profile_senses(
    instances: Instances, vocabulary: Vocabulary, model: SenseModel
) -> tuple[SenseModel, SenseProfiles]:
    """Return `model` without its empty senses, and the profiles, in the same sense order."""
    batches = LabelledInstances.from_model(instances, model).to_batches(ARGUMENT_COLUMNS)
    counts = count_profiles(instances.engine, batches, vocabulary.fillers)
    sense_indices, senses = rank_senses(model.get_sense_attributes(), counts)
    return model.select_senses(sense_indices), build_profiles(counts, sense_indices, senses)
