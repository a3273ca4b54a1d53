"""Build the paper's tables from the scores of an experiment's cells."""

import json
from collections.abc import Iterator
from pathlib import Path

from verbspark import __version__
from verbspark.experiments.cells import Cell, group_cells
from verbspark.experiments.grid import Grid
from verbspark.experiments.provenance import build_provenance_tables
from verbspark.experiments.tabulation import SummaryStatistics, Table
from verbspark.run.directory import Run
from verbspark.runtime.store import StageSpec, Store, compute_digest

# Each maps a column title to a key of a cell.
_SENSE_METRICS = {
    "mPU": "sense_mpu",
    "iPU": "sense_ipu",
    "F1": "sense_f1",
    "macro mPU": "sense_macro_mpu",
    "macro iPU": "sense_macro_ipu",
    "macro F1": "sense_macro_f1",
    "AMI": "sense_ami",
    "coverage": "coverage",
}
_CLASS_METRICS = {
    "all classes": "total_classes",
    "classes": "classes",
    "mPU": "class_mpu",
    "iPU": "class_ipu",
    "F1": "class_f1",
    "random F1": "random_class_f1",
    "cross-verb F1": "cross_verb_f1",
    "coverage": "coverage",
}
_TIME_METRICS = {"seconds": "model_seconds", "CPU seconds": "model_cpu_seconds"}

_KEY_TITLES = {"senses_model": "step 1", "classes_model": "step 2"}


def write_results(
    grid: Grid, cells: list[Cell], corpus_runs: dict[str, Run], output_store: Store
) -> str:
    """Write the `results` directory of `output_store`, and return the score tables as Markdown.

    `cells` are the results of `grid`, and `corpus_runs` maps each corpus name to its run.
    """
    short_names = {path: Path(path).name.partition(".")[0] for path in grid.options.gold}
    if len(set(short_names.values())) < len(short_names):
        short_names = {}
    flat_cells = [
        cell | cell["scores"] | {"gold": short_names.get(cell["gold"], cell["gold"])}
        for cell in cells
    ]
    score_tables = list(_build_score_tables(grid, flat_cells))
    tables = score_tables + build_provenance_tables(grid, cells, corpus_runs)
    files = {"all.md": "\n".join(table.to_markdown() for table in tables)}
    files["cells.json"] = json.dumps({"version": __version__, "cells": cells}, indent=1) + "\n"
    for table in tables:
        texts = {"md": table.to_markdown(), "csv": table.to_csv(), "tex": table.to_latex()}
        files |= {f"{table.name}.{extension}": text for extension, text in texts.items()}
    spec = StageSpec(
        "results",
        directories=("results",),
        settings={"content": compute_digest(files)},
        overwrite=True,  # the results are derived from the runs, which are all retained
    )
    if not output_store.is_up_to_date(spec):
        with output_store.write_stage(spec) as writer:
            for name, text in files.items():
                writer.write_bytes(f"results/{name}", text.encode())
            if grid.has_varied_temperature:
                from verbspark.experiments.plot import plot_purity  # matplotlib is optional

                for extension, data in plot_purity(grid, flat_cells).items():
                    writer.write_bytes(f"results/purity.{extension}", data)
    return "\n".join(table.to_markdown() for table in score_tables)


def _build_score_tables(grid: Grid, cells: list[Cell]) -> Iterator[Table]:
    """With two corpora, these are the paper's Tables 1 to 4."""
    seed_count = len(grid.options.seeds)
    seed_note = f"Mean ± sd over up to {seed_count} seeds." if seed_count > 1 else "One seed."
    note = f"Verbs with {grid.options.min_instances} or more labelled tokens. {seed_note}"
    for (gold,), group in group_cells(cells, ["gold"]):
        if coverage := group[0]["gold_coverage"]:
            note += f" {gold} holds {coverage:.1f}% of its source's labels."
    sense_cells = [cell for cell in cells if not cell["classes_model"]]
    class_cells = [cell for cell in cells if cell["classes_model"]]
    yield _build_table(
        "table1-senses",
        f"Table 1. Senses. {note}",
        sense_cells + [cell | {"corpus": ""} for cell in _build_baseline_cells(sense_cells, 1)],
        ["gold", "corpus", "senses_model"],
        _SENSE_METRICS,
    )
    corpus_groups = group_cells(class_cells, ["corpus"])
    for table_number, ((corpus,), group) in enumerate(corpus_groups, 2):
        yield _build_table(
            f"table{table_number}-classes-{corpus}",
            f"Table {table_number}. Classes from {corpus}. {note}",
            [*group, *_build_baseline_cells(group, 2)],
            ["gold", "senses_model", "classes_model"],
            _CLASS_METRICS,
        )
    # Times do not depend on the gold file, so only the cells of the first one are used.
    if timed_cells := [
        cell
        for cell in class_cells
        if cell["gold"] == cells[0]["gold"] and cell["settings"]["class_model"] != "none"
    ]:
        table_number = len(corpus_groups) + 2
        yield _build_table(
            f"table{table_number}-times",
            f"Table {table_number}. Time of step 2. {seed_note}",
            timed_cells,
            ["corpus", "senses_model", "classes_model"],
            _TIME_METRICS,
        )


def _build_baseline_cells(cells: list[Cell], baseline_count: int) -> Iterator[Cell]:
    for _, (cell, *_) in group_cells(cells, ["gold"]):
        baselines = [("one class per verb", cell["verbs"]), ("one class", 1)][:baseline_count]
        for (title, class_count), scores in zip(
            baselines, cell["baselines"].values(), strict=False
        ):
            titles = {"senses_model": "one sense per verb", "classes_model": title}
            undefined = dict.fromkeys(["total_classes", "random_class_f1"])
            yield cell | scores | titles | undefined | {"classes": class_count, "coverage": 100.0}


def _build_table(
    name: str, caption: str, cells: list[Cell], keys: list[str], metrics: dict[str, str]
) -> Table:
    """Summarize `metrics` over the cells that share `keys`, with rows ordered by the first key."""
    cells = [cell for _, group in group_cells(cells, keys[:1]) for cell in group]
    rows = [
        [*values, *(SummaryStatistics.from_values(c[k] for c in group) for k in metrics.values())]
        for values, group in group_cells(cells, keys)
    ]
    return Table(name, caption, [_KEY_TITLES.get(key, key) for key in keys], list(metrics), rows)
