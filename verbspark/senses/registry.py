"""Look up a kind of sense model, and its settings, by name. Importing this imports no NumPy."""

import dataclasses
from collections.abc import Mapping
from copy import copy
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.base.options import Options, format_flag
from verbspark.senses import kinds
from verbspark.senses.settings import SenseSettings

if TYPE_CHECKING:
    from verbspark.senses.interface import SenseModelKind


def load_kind(name: str) -> "SenseModelKind":
    """Import the kind that `--sense-model name` selects."""
    return _import_kind_module(name, "kind").KIND


def build_sense_settings(values: Mapping[str, Any]) -> SenseSettings:
    """Build the settings of the kind that `values` selects, ignoring the other keys."""
    name = SenseSettings.from_mapping(values).sense_model
    return _import_kind_module(name, "settings").SETTINGS_TYPE.from_mapping(values)


def infer_sense_model(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the `sense_model` setting that a kind's selecting option in `values` implies."""
    for name in kinds.KIND_NAMES:
        option = _import_kind_module(name, "settings").SETTINGS_TYPE.selecting_option
        if values.get(option) is not None:
            if values.get("sense_model", name) != name:
                raise UsageError(
                    f"{format_flag(option)} conflicts with --sense-model {values['sense_model']}"
                )
            return {"sense_model": name}
    return {}


def list_unused_stages(sense_model: str) -> set[str]:
    """Return the `cache_stages` of the kinds other than `sense_model`."""
    return {
        stage
        for name in kinds.KIND_NAMES
        if name != sense_model
        for stage in _import_kind_module(name, "settings").SETTINGS_TYPE.cache_stages
    }


def _import_kind_module(name: str, module: str) -> ModuleType:
    if name not in kinds.KIND_NAMES:  # `name` may come from a manifest
        raise VerbsparkError(
            f"unknown sense model {name!r}; this release has {', '.join(kinds.KIND_NAMES)}"
        )
    return import_module(f"{kinds.__name__}.{name.replace('-', '_')}.{module}")


def _build_union_type() -> type[Options]:
    """If several kinds declare a field, the first declaration defines its option."""
    fields = {field.name: field for field in dataclasses.fields(SenseSettings)}
    for name in kinds.KIND_NAMES:
        for field in dataclasses.fields(_import_kind_module(name, "settings").SETTINGS_TYPE):
            fields.setdefault(field.name, field)
    return dataclasses.make_dataclass(
        "AllSenseSettings",
        [(name, field.type, copy(field)) for name, field in fields.items()],
        bases=(Options,),
        frozen=True,
        kw_only=True,
    )


# The fields of every kind, from which command-line options and TOML keys are derived.
AllSenseSettings = _build_union_type()
