"""The provenance of an experiment: the version, the inputs' hashes, and every setting."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from verbspark import __version__
from verbspark.corpus.files import list_sources
from verbspark.experiments.cells import Cell
from verbspark.experiments.grid import Grid
from verbspark.experiments.tabulation import Table
from verbspark.run.directory import Run
from verbspark.runtime.store import StageManifest
from verbspark.text_io.streams import read_file_chunks

# The values that Peterson & Palmer (2018) state. For τ they give only a range.
_PUBLISHED_VALUES: dict[str, tuple[Any, ...]] = {
    "names": ("placeholder",),
    "sense_model": ("shared", "per-verb"),
    "sense_features": ("paper",),
    "topics": (100, 200),
    "initial_frames": (True,),
    "class_model": ("none", "dm", "ppmi"),
    "class_features": ("slots", "patterns"),
    "raw_product": (False,),
    "label": ("VerbNet",),
    "min_instances": (100,),
}


def build_provenance_tables(
    grid: Grid, cells: list[Cell], corpus_runs: dict[str, Run]
) -> list[Table]:
    """Tabulate the inputs and settings of `grid`, from `cells` and `corpus_runs` (by name)."""
    manifests = {name: run.require_stage("extract") for name, run in corpus_runs.items()}
    stages = [("reading", name, manifest["settings"]) for name, manifest in manifests.items()]
    for cell in cells:
        stage = "step 2" if cell["classes_model"] else "step 1"
        stages.append((stage, cell["classes_model"] or cell["senses_model"], cell["settings"]))
    scoring_settings = {"label": grid.options.label, "min_instances": grid.options.min_instances}
    return [
        Table(
            "inputs",
            f"Inputs, read by verbspark {__version__}.",
            ("use", "file", "bytes", "hash"),
            (),
            list(_iterate_input_rows(grid, manifests)),
        ),
        Table(
            "settings",
            "Settings. A value is published if the paper states it, and otherwise assumed.",
            ("stage", "setting", "value", "origin", "used by"),
            (),
            list(_iterate_setting_rows([*stages, ("scoring", "", scoring_settings)])),
        ),
    ]


def _iterate_input_rows(
    grid: Grid, manifests: dict[str, StageManifest]
) -> Iterator[tuple[str, ...]]:
    for corpus in grid.corpora:
        manifest = manifests[corpus.name]
        if corpus.copy_of:
            size = f"{manifest['instances']:,} rows, {manifest['occurrences']:,} instances"
            yield corpus.name, f"{corpus.copy_of}, aggregated and pruned: {size}", "", ""
        else:
            for entry in manifest["inputs"]:
                checksum = "" if entry["crc"] is None else f"crc32:{entry['crc']:08x}"
                yield corpus.name, entry["source"], str(entry["size"]), checksum
    for source in sorted({s for pattern in grid.options.gold for s in list_sources(pattern)}):
        data = b"".join(read_file_chunks(source))
        yield "gold", source, str(len(data)), f"sha256:{hashlib.sha256(data).hexdigest()}"


def _iterate_setting_rows(
    stages: list[tuple[str, str, dict[str, Any]]],
) -> Iterator[tuple[str, ...]]:
    """Yield a row per distinct setting value in `stages`: (stage, corpus or model, settings)."""
    # stage -> (setting, value, origin) -> the ordered set of corpora or models that use it
    titles_by_stage: dict[str, dict[tuple[str, str, str], dict[str, None]]] = {}
    for stage, title, settings in stages:
        for name, value in settings.items():
            origin = "published" if value in _PUBLISHED_VALUES.get(name, ()) else "assumed"
            key = name, json.dumps(value, ensure_ascii=False), origin
            titles_by_stage.setdefault(stage, {}).setdefault(key, {})[title] = None
    for stage, titles_by_value in titles_by_stage.items():
        title_count = max(map(len, titles_by_value.values()))
        for key, titles in sorted(titles_by_value.items()):
            yield stage, *key, "all" if len(titles) == title_count else "; ".join(titles)
