"""Resolve settings from defaults, inherited values, a preset, a file and options, in that order."""

import dataclasses
import difflib
import io
import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from verbspark.base.errors import UsageError
from verbspark.base.options import Options, define_option, validate_value
from verbspark.classes import settings as class_settings
from verbspark.classes.settings import ClassSettings
from verbspark.corpus.settings import CorpusSettings
from verbspark.runtime.external_files import open_binary_file
from verbspark.runtime.locations import to_local_path
from verbspark.senses.kinds.shared import settings as shared_settings
from verbspark.senses.registry import AllSenseSettings, build_sense_settings, infer_sense_model
from verbspark.senses.settings import InferenceSettings, SenseSettings

_MAX_FILE_BYTES = 16 * 2**20
_SECTIONS = ("corpus", "extract", "senses", "classes", "spark")

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": shared_settings.PAPER | class_settings.PAPER,
}


@dataclass(frozen=True, kw_only=True)
class JobSettings(Options):
    """How a job is executed. These never change its result."""

    master: str | None = define_option(
        None,
        "Spark master, or 'none' for threads without Spark (default: chosen by input size)",
    )
    checkpoint_seconds: float = define_option(60.0, "interval between checkpoints", minimum=0)


STAGE_SETTINGS_GROUPS: tuple[type[Options], ...] = (CorpusSettings, AllSenseSettings, ClassSettings)
SETTINGS_GROUPS = (*STAGE_SETTINGS_GROUPS, JobSettings, InferenceSettings)
_FIELDS = {field.name: field for group in SETTINGS_GROUPS for field in dataclasses.fields(group)}


@dataclass(frozen=True)
class Settings:
    corpus: CorpusSettings
    senses: SenseSettings  # the subclass of the selected kind
    classes: ClassSettings
    job: JobSettings
    inference: InferenceSettings
    stated: dict[str, Any]  # the values that the user gave, which later stages inherit
    config_names: list[str]  # those of `stated` that came from a settings file

    @classmethod
    def from_sources(
        cls,
        *,
        inherited: Mapping[str, Any] | None = None,
        config_names: Collection[str] = (),
        unset: Collection[str] = (),
        fixed_names: Collection[str] = (),
        preset: str | None = None,
        config: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> "Settings":
        """Merge `inherited`, `preset`, the TOML file `config` and `options`, such as `seed=1`.

        The `inherited` values named in `unset` are ignored. Those in `config_names` came from a
        settings file. Neither `preset` nor `config` changes those in `fixed_names`.
        """

        def drop_fixed(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name not in fixed_names}

        presets = {name: drop_fixed(values) for name, values in PRESETS.items()}
        file_values = drop_fixed(read_config(config)) if config else {}
        file_preset = file_values.pop("preset", None)
        file_names = {*config_names} - {*unset}
        file_names -= presets.get(preset or "default", {}).keys()
        file_names |= {*file_values, *infer_sense_model(file_values)}
        if file_preset and not preset:
            preset, file_names = file_preset, file_names | presets[file_preset].keys()
        file_names -= {*options, *infer_sense_model(options)}
        _validate_values({"preset": preset} | options)
        values = {name: value for name, value in (inherited or {}).items() if name not in unset}
        if preset:
            # Reset every key that any preset sets, so that this preset overrides an inherited one.
            preset_keys = {name for preset_values in presets.values() for name in preset_values}
            values = {name: value for name, value in values.items() if name not in preset_keys}
            values |= presets[preset]
        if (file_values | options).get("class_model") == "none":  # incompatible with --classes
            values.pop("classes", None)
        values |= file_values | options | infer_sense_model(file_values | options)
        corpus, classes = CorpusSettings.from_mapping(values), ClassSettings.from_mapping(values)
        # Includes the settings of unselected kinds, since a later stage may select one.
        resolved = corpus.to_dict() | AllSenseSettings.from_mapping(values).to_dict()
        stated = {k: v for k, v in (resolved | classes.to_dict()).items() if k in values}
        senses = build_sense_settings(values)
        if senses.requires_text and not corpus.keep_text:
            raise UsageError(
                f"--sense-model {senses.sense_model} reads the sentences, which --no-keep-text "
                "leaves out: use the default model, or extract with --keep-text"
            )
        job, inference = JobSettings.from_mapping(values), InferenceSettings.from_mapping(values)
        return cls(corpus, senses, classes, job, inference, stated, sorted(file_names & {*stated}))


def read_toml_text(path: str | os.PathLike[str]) -> str:
    """Return the text of the TOML file at `path`, a path or URI."""
    with open_binary_file(path) as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise UsageError(f"{path}: a settings file may have at most {_MAX_FILE_BYTES:,} bytes")
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Parse the TOML file at `path`, or raise `UsageError`."""
    try:
        return tomllib.loads(read_toml_text(path))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not a readable TOML file in UTF-8: {error}") from error


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read the settings in `path`, which may be at the top level or in a stage's section."""
    values: dict[str, Any] = {}
    for key, value in read_toml(path).items():
        is_section = isinstance(value, dict) and key.lower() in _SECTIONS
        for raw_name, item in value.items() if is_section else [(key, value)]:
            name = raw_name.lower().replace("-", "_")
            if values.setdefault(name, item) != item:
                raise UsageError(f"{path}: '{name}' is given twice, with different values")
    if "master" in values and to_local_path(path) is None:
        raise UsageError(f"{path}: reading a URI starts Spark, so give `master` as --master")
    try:
        _validate_values(values)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    return values


def parse_setting_name(text: str) -> str:
    """Return the name of the setting that `text` spells like an option or a TOML key."""
    name = text.lower().removeprefix("--").replace("-", "_")
    name = name if name in _FIELDS else name.removeprefix("no_")
    if name not in _FIELDS:
        raise _create_name_error(name, list(_FIELDS))
    return name


def _create_name_error(name: str, valid_names: list[str]) -> UsageError:
    matches = difflib.get_close_matches(name, valid_names, 1)
    suggestion = f"; did you mean '{matches[0]}'?" if matches else ""
    return UsageError(f"there is no setting '{name}'{suggestion}")


def _validate_values(values: Mapping[str, Any]) -> None:
    """Reject an unknown name, or a value that is invalid regardless of the other settings."""
    for name, value in values.items():
        if name in _FIELDS:
            validate_value(_FIELDS[name], value)
        elif name != "preset":
            raise _create_name_error(name, [*_FIELDS, "preset"])
        elif value not in (None, *PRESETS):
            raise UsageError(f"--preset must be one of {', '.join(PRESETS)}, not {value!r}")
