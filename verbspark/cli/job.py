"""Arguments and settings shared by the commands that write a stage."""

import argparse
import dataclasses
import json
import logging
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from verbspark.base.options import Options, format_flag
from verbspark.classes.settings import ClassSettings
from verbspark.cli.options import add_options, get_explicit_options
from verbspark.corpus.settings import CorpusSettings
from verbspark.run.settings import (
    PRESETS,
    SETTINGS_GROUPS,
    STAGE_SETTINGS_GROUPS,
    JobSettings,
    Settings,
    parse_setting_name,
)
from verbspark.senses.registry import AllSenseSettings
from verbspark.senses.settings import InferenceSettings

if TYPE_CHECKING:
    from verbspark.runtime.engine import Engine

_GROUP_TITLES = {
    CorpusSettings: "reading",
    AllSenseSettings: "step 1, senses",
    ClassSettings: "step 2, classes",
    JobSettings: "running",
    InferenceSettings: "running an encoder",
}
# Reversing --no-keep-text must be explicit: neither `--unset all` nor a settings file resets it.
_PERSISTENT_NAMES = {"keep_text"}

log = logging.getLogger(__name__)


def add_io_arguments(
    parser: argparse.ArgumentParser, output_metavar: str, output_help: str
) -> None:
    """Add INPUT and --out, which `output_metavar` and `output_help` describe, to `parser`."""
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, directory, glob or URI")
    parser.add_argument("--out", required=True, metavar=output_metavar, help=output_help)


def add_settings_options(parser: argparse.ArgumentParser, *groups: type[Options]) -> None:
    """Add --preset, --config, --unset, --overwrite and the options of `groups` to `parser`."""
    parser.add_argument("--preset", choices=list(PRESETS), help="a named group of settings")
    parser.add_argument("--config", metavar="FILE.toml", help="a settings file")
    parser.add_argument(
        "--unset",
        action="append",
        default=[],
        metavar="NAME",
        help="do not inherit this setting, or with 'all' any but --no-keep-text; may be repeated",
    )
    names = {field.name for group in groups for field in dataclasses.fields(group)}
    parser.set_defaults(setting_names=names)
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace a finished stage whose settings or inputs differ",
    )
    for group in (*groups, JobSettings):
        add_options(parser, group, _GROUP_TITLES[group])


def open_corpus_engine(
    args: argparse.Namespace, *other_locations: str | None
) -> AbstractContextManager["Engine"]:
    """Open the engine of a job that reads INPUT, writes --out, and accesses `other_locations`."""
    from verbspark.runtime.backends import open_engine

    settings = resolve_settings(args)
    locations, uses_parser = [args.out, *other_locations], bool(settings.corpus.parser)
    return open_engine(settings.job.master, args.inputs, locations, uses_parser=uses_parser)


def resolve_settings(
    args: argparse.Namespace,
    inherited: Mapping[str, Any] | None = None,
    config_names: Collection[str] = (),
    fixed_names: Collection[str] = (),
) -> Settings:
    """Apply the preset, settings file and options in `args` over the `inherited` settings.

    `config_names` are those that came from a settings file, which --config replaces. Only settings
    for which the command has an option are dropped by that, or by `--unset all`.
    `fixed_names` is as in `Settings.from_sources`.
    """
    resettable_names = args.setting_names - _PERSISTENT_NAMES
    unset = {parse_setting_name(text) for text in args.unset if text != "all"}
    if "all" in args.unset:
        unset |= resettable_names
    if args.config:
        unset |= resettable_names.intersection(config_names)
    options = get_explicit_options(args, *SETTINGS_GROUPS)
    settings = Settings.from_sources(
        inherited=inherited,
        config_names=config_names,
        unset=unset,
        fixed_names=fixed_names,
        preset=args.preset,
        config=args.config,
        **options,
    )
    if inherited:
        _log_inheritance(args, inherited, settings)
    return settings


def _log_inheritance(
    args: argparse.Namespace, inherited: Mapping[str, Any], settings: Settings
) -> None:
    own_names = {*resolve_settings(args).stated, "learned"}  # computed, and thousands of rules long
    defaults = {k: v for group in STAGE_SETTINGS_GROUPS for k, v in group().to_dict().items()}
    names = [
        name
        for name, value in inherited.items()
        if name in args.setting_names and name not in own_names and value != defaults.get(name)
    ]
    for action, selected_names in [
        ("inherited", [name for name in names if name in settings.stated]),
        ("no longer set:", [name for name in names if name not in settings.stated]),
    ]:
        if selected_names:
            options = (_format_option(name, inherited[name]) for name in selected_names)
            log.info("settings: %s %s", action, " ".join(options))


def _format_option(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return format_flag(name if value else f"no_{name}")
    return f"{format_flag(name)}={value if isinstance(value, str) else json.dumps(value)}"
