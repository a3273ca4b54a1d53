"""Read a grid file, expand its lists of values, and validate it before any stage runs."""

import os
import re
import typing
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import product
from typing import Any

from verbspark.base.errors import UsageError
from verbspark.base.options import Options, get_value_type
from verbspark.classes.settings import ClassSettings
from verbspark.corpus.settings import CorpusSettings
from verbspark.experiments.grid import CorpusSpec, Grid, GridOptions, ModelSpec
from verbspark.run.settings import STAGE_SETTINGS_GROUPS, read_toml
from verbspark.runtime.locations import resolve_sibling
from verbspark.senses.registry import AllSenseSettings

MAX_CELLS = 10_000


def read_grid(path: str | os.PathLike[str]) -> Grid:
    """Read the TOML file `path`. Relative paths in it are resolved against its directory."""
    document = _normalize_keys(read_toml(path))
    try:
        grid = _parse_grid(document, path)
        _check_sections(grid)
        _check_corpora(grid)
        _check_models(grid)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    return grid


def _parse_grid(document: dict[str, Any], grid_path: str | os.PathLike[str]) -> Grid:
    def resolve_paths(paths: Sequence[str]) -> tuple[str, ...]:
        return tuple(resolve_sibling(grid_path, path) for path in paths)

    corpus_entries, sense_entries, class_entries = (
        _pop_entries(document, section) for section in ("corpora", "senses", "classes")
    )
    options = _parse_entry(GridOptions, document, STAGE_SETTINGS_GROUPS, "at the top level")
    corpora = [
        _parse_entry(CorpusSpec, entry, [CorpusSettings], "in [[corpora]]")
        for entry in corpus_entries
    ]
    return Grid(
        replace(options, gold=resolve_paths(options.gold)),
        [replace(corpus, inputs=resolve_paths(corpus.inputs)) for corpus in corpora],
        list(_expand_models(sense_entries, AllSenseSettings, "in [[senses]]")),
        list(_expand_models(class_entries, ClassSettings, "in [[classes]]")),
    )


def _pop_entries(document: dict[str, Any], section: str) -> list[dict[str, Any]]:
    entries = document.pop(section, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError(f"'{section}' must be an array of tables, each under [[{section}]]")
    return list(map(_normalize_keys, entries))


def _normalize_keys(table: dict[str, Any]) -> dict[str, Any]:
    normalized = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(normalized) < len(table):
        raise UsageError(f"one of {', '.join(table)} is given twice, in different spellings")
    return normalized


def _parse_entry(
    spec_type: type[Options], entry: dict[str, Any], groups: Sequence[type[Options]], location: str
) -> Any:
    """Build `spec_type` from `entry`. The keys that are fields of `groups` become its settings."""
    setting_names = {field.name for group in groups for field in fields(group)} - {"seed"}
    field_names = {field.name for field in fields(spec_type)} - {"settings", "varied_settings"}
    if unknown_keys := entry.keys() - setting_names - field_names:
        raise UsageError(
            f"'{min(unknown_keys)}' is not valid {location}: expected "
            f"{', '.join(sorted(field_names))} or a setting of that stage"
        )
    settings = {key: value for key, value in entry.items() if key not in field_names}
    return spec_type.from_mapping(entry | {"settings": settings})


def _expand_models(
    entries: list[dict[str, Any]], group: type[Options], location: str
) -> Iterator[ModelSpec]:
    """Yield one model for each combination of the lists that an entry gives for scalar settings."""
    scalar_names = {f.name for f in fields(group) if not typing.get_origin(get_value_type(f))}
    for entry in entries:
        model = _parse_entry(ModelSpec, entry, [group], location)
        value_lists = {
            name: value
            for name, value in model.settings.items()
            if isinstance(value, list) and name in scalar_names
        }
        if not all(value_lists.values()):
            raise UsageError(f"'{model.name}' has an empty list of values")
        for index, values in enumerate(product(*value_lists.values())):
            if index == MAX_CELLS:
                raise UsageError(f"a grid may have at most {MAX_CELLS:,} cells")
            varied = dict(zip(value_lists, values, strict=True))
            yield replace(model, settings=model.settings | varied, varied_settings=varied)


def _check_sections(grid: Grid) -> None:
    """Check that the required sections exist, with unique names and at most `MAX_CELLS` cells."""
    names_by_section = {
        "gold": list(grid.options.gold),
        "seeds": list(map(str, grid.options.seeds)),
        "[[corpora]]": [corpus.name for corpus in grid.corpora],
        "[[senses]]": [model.name and model.title for model in grid.sense_models],
        "[[classes]]": [model.name and model.title for model in grid.class_models],
    }
    for section, names in names_by_section.items():
        if not names and section != "[[classes]]":
            raise UsageError(f"an experiment requires {section}")
        if not all(names) or len({name.casefold() for name in names}) < len(names):
            raise UsageError(f"each entry of {section} requires a unique name")
    run_count = len(grid.corpora) * len(grid.options.seeds) * len(grid.sense_models)
    if (cell_count := run_count * max(len(grid.class_models), 1)) > MAX_CELLS:
        raise UsageError(f"a grid may have at most {MAX_CELLS:,} cells, not {cell_count:,}")


def _check_corpora(grid: Grid) -> None:
    names = [corpus.name for corpus in grid.corpora]
    for index, corpus in enumerate(grid.corpora):
        if not re.fullmatch(r"\w[\w.-]{0,59}", corpus.name):
            raise UsageError(
                f"a corpus name must be 1 to 60 letters, digits, '.', '-' or '_': {corpus.name!r}"
            )
        if bool(corpus.inputs) == bool(corpus.copy_of):
            raise UsageError(f"the corpus '{corpus.name}' requires either inputs or copy_of")
        if corpus.copy_of and (corpus.copy_of not in names[:index] or corpus.settings):
            raise UsageError(
                f"the corpus '{corpus.name}' must name an earlier corpus in copy_of, and cannot "
                "have its own settings"
            )
        grid.build_settings(corpus)


def _check_models(grid: Grid) -> None:
    """Check each model's restrictions and settings, and that each class model has a run."""
    allowed_values: dict[str, Sequence[Any]] = {
        "corpora": [corpus.name for corpus in grid.corpora],
        "seeds": grid.options.seeds,
        "senses": [name for model in grid.sense_models for name in (model.name, model.title)],
    }
    for model in grid.sense_models + grid.class_models:
        for key, values in allowed_values.items():
            for value in set(getattr(model, key)).difference(values):
                raise UsageError(f"'{model.name}' names {value!r}, which is not among the {key}")
        grid.build_settings(grid.corpora[0], model)
    runs = [run for corpus in grid.corpora for run in grid.iterate_runs(corpus)]
    used_titles = {model.title for _, _, class_models in runs for model in class_models}
    for model in grid.class_models:
        if model.title not in used_titles:
            raise UsageError(f"no run matches the senses, corpora and seeds of '{model.name}'")
