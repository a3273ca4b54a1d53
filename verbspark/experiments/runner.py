"""Run the cells of a grid. They consist of ordinary stages, so a rerun skips the finished ones."""

import logging
import re
from collections.abc import Iterator

from verbspark.arrays.strings import encode_sorted
from verbspark.base.errors import import_extra
from verbspark.corpus.files import list_sources
from verbspark.evaluation.evaluate import label_gold, score_tokens
from verbspark.evaluation.gold import Gold, read_gold
from verbspark.evaluation.scores import compute_random_class_f1
from verbspark.experiments.cells import Cell
from verbspark.experiments.corpora import copy_instances, prune_instances
from verbspark.experiments.grid import CorpusSpec, Grid
from verbspark.experiments.results import write_results
from verbspark.ingest.listing import list_corpus
from verbspark.run.directory import Run, get_classes_stage
from verbspark.run.labeller import Labeller
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageManifest, Store, compute_digest
from verbspark.senses.settings import SenseSettings
from verbspark.stages.classes import run_classes_stage
from verbspark.stages.extract import run_extract_stage
from verbspark.stages.senses import check_sense_prerequisites, run_senses_stage

# The values of a stage's manifest that its cells record.
_MANIFEST_KEYS = ("settings", "record", "model_id", "model_seconds", "model_cpu_seconds")

log = logging.getLogger(__name__)


def run_experiment(
    engine: Engine, grid: Grid, output_store: Store, *, overwrite: bool = False
) -> str:
    """Run `grid` into `output_store`, write its `results`, and return their tables as Markdown.

    `overwrite` allows replacing the stages whose inputs have changed.
    """
    # Report a missing dependency or input before any stage runs.
    if grid.has_varied_temperature:
        import_extra("matplotlib", "plots")
    for pattern in grid.options.gold:
        list_sources(pattern)
    corpus_runs: dict[str, Run] = {}
    for corpus in grid.corpora:
        list_corpus(corpus.inputs)
        run = corpus_runs[corpus.name] = Run(output_store.directory / "corpora" / corpus.name)
        if overwrite or not run.has_stage("extract"):
            models = {model.title: model for _, model, _ in grid.iterate_runs(corpus)}
            for model in models.values():
                check_sense_prerequisites(engine, grid.build_settings(corpus, model))
    cells: list[Cell] = []
    golds: dict[str, list[Gold]] = {}
    with output_store.acquire_lock():
        for corpus in grid.corpora:
            run = corpus_runs[corpus.name]
            if corpus.copy_of:
                golds[corpus.name] = golds[corpus.copy_of]
                source_run = corpus_runs[corpus.copy_of]
                prune_instances(engine, source_run, run, corpus.min_count, overwrite)
            else:
                golds[corpus.name] = list(_read_golds(grid, corpus))
                settings = grid.build_settings(corpus)
                run_extract_stage(engine, corpus.inputs, run, settings, overwrite=overwrite)
            cells += _run_cells(
                engine, grid, corpus, run, golds[corpus.name], output_store, overwrite
            )
        return write_results(grid, cells, corpus_runs, output_store)


def _read_golds(grid: Grid, corpus: CorpusSpec) -> Iterator[Gold]:
    for path in grid.options.gold:
        gold = read_gold(path, grid.build_settings(corpus).corpus.to_dict(), grid.options.label)
        gold.select_frequent_tokens(grid.options.min_instances)  # raises if there are none
        yield gold


def _run_cells(
    engine: Engine,
    grid: Grid,
    corpus: CorpusSpec,
    corpus_run: Run,
    golds: list[Gold],
    output_store: Store,
    overwrite: bool,
) -> Iterator[Cell]:
    """Yield each cell of `corpus` for each of `golds`. For step 1, `classes_model` is None."""
    stored_manifests = _read_sense_manifests(output_store, corpus)
    min_instances = grid.options.min_instances
    for seed, sense_model, class_models in grid.iterate_runs(corpus):
        log.info("experiment: %s; %s; seed %d", corpus.name, sense_model.title, seed)
        settings = grid.build_settings(corpus, sense_model, seed=seed)
        run_path = _select_run_path(corpus, settings.senses, stored_manifests)
        run = Run(output_store.directory / run_path)
        copy_instances(engine, corpus_run, run, overwrite)
        run_senses_stage(engine, run, settings, overwrite=overwrite)
        for class_model in [None, *class_models]:
            name = None
            if class_model:
                settings = grid.build_settings(corpus, sense_model, class_model, seed=seed)
                name = compute_digest(settings.classes.to_dict())[:10]
                run_classes_stage(run, settings, name=name, overwrite=overwrite, warm_start=False)
            manifest = run.require_stage(get_classes_stage(name) if class_model else "senses")
            cell = {
                "corpus": corpus.name,
                "seed": seed,
                "run": run_path,
                "name": name,
                "senses_model": sense_model.title,
                "classes_model": class_model and class_model.title,
                "total_classes": manifest.get("classes"),
                **{key: manifest.get(key) for key in _MANIFEST_KEYS},
            }
            labeller = Labeller.from_run(run, name)
            for gold in golds:
                tokens = label_gold(labeller, gold, min_instances)
                codes = (encode_sorted(tokens[key])[0] for key in ("verb", "gold", "verb_class"))
                control = {"random_class_f1": class_model and compute_random_class_f1(*codes)}
                yield cell | control | score_tokens(gold, tokens, min_instances)


def _read_sense_manifests(output_store: Store, corpus: CorpusSpec) -> dict[str, StageManifest]:
    """Return the `senses` manifest of each stored run on `corpus`, by its relative path."""
    names = {file.name.partition("/")[0] for file in (output_store.directory / "runs").list_files()}
    return {
        f"runs/{name}": manifest
        for name in sorted(names)
        if re.fullmatch(rf"{re.escape(corpus.name)}-[0-9a-f]{{10}}", name)
        and (manifest := Run(output_store.directory / "runs" / name).read_manifest("senses"))
    }


def _select_run_path(
    corpus: CorpusSpec, settings: SenseSettings, stored_manifests: dict[str, StageManifest]
) -> str:
    """Name a run by a digest of `settings`, so that cells with equal settings share it.

    The digest changes when a release adds a setting, so an equivalent stored run takes precedence.
    """
    for path, manifest in stored_manifests.items():
        if settings.is_equivalent_to(manifest["settings"]):
            return path
    return f"runs/{corpus.name}-{compute_digest(settings.to_dict())[:10]}"
