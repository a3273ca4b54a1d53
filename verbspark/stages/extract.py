"""The stage `extract`: from a corpus to RUN/instances."""

from collections.abc import Sequence
from functools import partial

from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.corpus.annotator_ids import get_annotator_ids
from verbspark.ingest.incremental import copy_instances, find_reusable_results
from verbspark.ingest.input_changes import describe_input_changes
from verbspark.ingest.instance_writer import write_instances
from verbspark.ingest.listing import CorpusFile, list_corpus
from verbspark.ingest.rule_learning import learn_and_apply_rules
from verbspark.ingest.shrinkage import check_shrinkage
from verbspark.ingest.table_buffer import MAX_BUFFERED_BYTES, TableBuffer
from verbspark.run.directory import EXTRACT_DIRECTORIES, Run
from verbspark.run.edits import inherit_edits, reject_quoted_sentences
from verbspark.run.inheritance import record_settings
from verbspark.run.predecessor import PreviousRun, create_missing_ledgers
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Engine
from verbspark.runtime.locations import is_within
from verbspark.runtime.store import StageManifest, StageSpec, StageWriter

_STAGES_WITH_TEXT = ("report", "examples", "lines", "comparison")


def run_extract_stage(
    engine: Engine,
    inputs: Sequence[str],
    run: Run,
    settings: Settings,
    *,
    previous: PreviousRun | None = None,
    overwrite: bool = False,
    allow_shrink: bool = False,
    later_stages: Sequence[str] = (),
) -> None:
    """Read `inputs` into `run` unless it is up to date, reusing `previous`' unchanged files.

    Without `allow_shrink`, fail if the corpus has lost data since `previous`. `later_stages` are
    marked as unfinished, so that `status --check` fails if the job dies between two stages.
    """
    if settings.corpus.learned:
        raise UsageError("extract computes the setting `learned`: use `lemmas` or `slots` instead")
    if not settings.corpus.keep_text:
        reject_quoted_sentences(inherit_edits(run, previous.run if previous else None))
    files = list_corpus(inputs, run.directory, settings.corpus)
    if previous:
        files = [file for file in files if not is_within(file.source, str(previous.run))]
    annotator_ids = get_annotator_ids(settings.corpus)
    spec = StageSpec(
        "extract",
        directories=EXTRACT_DIRECTORIES,
        settings=settings.corpus.to_dict(),
        fingerprint=[files, *annotator_ids.values()] if annotator_ids else files,
        find_changes=partial(describe_input_changes, engine, files, settings.corpus),
        overwrite=overwrite,
    )

    def check_corpus(manifest: StageManifest) -> None:
        if previous and not allow_shrink:
            check_shrinkage(previous.run.require_stage("extract"), manifest, settings.corpus)

    if not run.is_up_to_date(spec):
        with run.write_stage(spec) as writer:
            if run.has_stage("senses") and not run.find_damaged_files(run.require_stage("extract")):
                create_missing_ledgers(engine, run)  # while the old instances exist
            ledgers = previous.merge_ledgers(engine, run) if previous else {}
            _extract_files(engine, files, settings, previous, writer)
            check_corpus(writer.metadata)
            if previous:  # so that a separate `senses` command also continues its ids
                previous.copy_ledgers(run, ledgers)
            run.mark_pending(later_stages)
            record_settings(run, settings, writer)
    elif not run.has_stage("senses"):
        check_corpus(run.require_stage("extract"))
    if not settings.corpus.keep_text:
        for stage in _STAGES_WITH_TEXT:
            run.discard_if_stale(stage)
    run.mark_pending(later_stages)  # after an earlier `extract`, or a discarded report


def _extract_files(
    engine: Engine,
    files: list[CorpusFile],
    settings: Settings,
    previous: PreviousRun | None,
    writer: StageWriter,
) -> None:
    reused_results = []
    if previous:
        old_stage = previous.run, "extract"
        reused_results = find_reusable_results(engine, *old_stage, files, settings.corpus)
        copy_instances(engine, *old_stage, reused_results, writer.directory / "instances")
        previous.check_unchanged()
    buffer = TableBuffer(MAX_BUFFERED_BYTES if engine.is_in_process else 0)
    write_instances(
        engine,
        files,
        settings.corpus,
        writer,
        stage="extract",
        subdirectory="instances",
        rejected_table="rejected/part-00000.parquet",
        reused_results=reused_results,
        previous_inputs=previous.run.require_stage("extract")["inputs"] if previous else (),
        buffer=buffer,
    )
    if not writer.metadata["instances"]:
        raise VerbsparkError(
            f"no verbs to train on in {writer.metadata['sentences']:,} sentences of {len(files):,} "
            "files. Verbs are identified by their tags (VERB, or VB...); `verbspark inspect FILE` "
            "shows what is read"
        )
    writer.metadata["learned"] = learn_and_apply_rules(
        engine,
        writer.directory / "instances",
        buffer,
        settings.corpus,
        has_old_rules=bool(reused_results),
    )
