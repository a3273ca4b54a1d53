"""All stages of a run, in order."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from verbspark.evaluation.evaluate import MIN_INSTANCES, evaluate_run
from verbspark.evaluation.gold import DEFAULT_LABEL_KEY, read_gold
from verbspark.evaluation.seed_verbs import exclude_seed_verbs
from verbspark.run.directory import Run
from verbspark.run.predecessor import PreviousRun
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Engine
from verbspark.stages.classes import load_seeds, run_classes_stage
from verbspark.stages.extract import run_extract_stage
from verbspark.stages.report import build_report, prepare_report
from verbspark.stages.senses import check_sense_prerequisites, run_senses_stage

log = logging.getLogger(__name__)


def run_stages(
    engine: Engine,
    inputs: Sequence[str],
    run: Run,
    settings: Settings,
    *,
    gold: Sequence[str] = (),
    label: str = DEFAULT_LABEL_KEY,
    min_instances: int = MIN_INSTANCES,
    include_seeds: bool = False,
    previous: PreviousRun | None = None,
    overwrite: bool = False,
    allow_shrink: bool = False,
) -> list[dict[str, Any]]:
    """Run the unfinished stages of `run` on `inputs`, and score it on each `gold` path."""
    # Validate the gold and seed files first, since sampling may take hours.
    gold_sets = [read_gold(path, settings.corpus.to_dict(), label) for path in gold]
    seeds = load_seeds(settings.classes.seeds, [run, previous.run] if previous else [run]) or []
    for gold_set in gold_sets:
        tokens = gold_set.select_frequent_tokens(min_instances)
        exclude_seed_verbs(tokens, [] if include_seeds else seeds, gold_set.source)
    if overwrite or not run.has_stage("extract"):
        check_sense_prerequisites(engine, settings)
    run_extract_stage(
        engine,
        inputs,
        run,
        settings,
        previous=previous,
        overwrite=overwrite,
        allow_shrink=allow_shrink,
        later_stages=("senses", "classes", "report"),
    )
    with run.acquire_lock():
        run_senses_stage(engine, run, settings, previous=previous, overwrite=overwrite)
        previous_run = previous.run if previous else None
        with ThreadPoolExecutor(1) as pool:  # step 2 runs on the driver, and leaves `engine` idle
            preparation = pool.submit(prepare_report, engine, run, previous_run)
            run_classes_stage(run, settings, overwrite=overwrite)
        prepared = preparation.result()
        scores = [
            evaluate_run(
                run,
                gold_set,
                min_instances=min_instances,
                include_seeds=include_seeds,
                inference=settings.inference,
            )
            for gold_set in gold_sets
        ]
        page = build_report(engine, run, scores=scores, previous=previous_run, prepared=prepared)
        log.info("report: open %s", page)
        return scores
