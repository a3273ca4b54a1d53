"""Command-line options: those generated from settings classes, and those that commands share."""

import argparse
import dataclasses
import typing
from typing import Any, TypeVar

from verbspark.base.options import Options, format_flag, get_value_type

OptionsT = TypeVar("OptionsT", bound=Options)


def add_options(parser: argparse.ArgumentParser, group: type[Options], title: str) -> None:
    """Add an option for each field of `group` to `parser`, in the help section `title`.

    Dictionary fields, such as slot rules, can be set only through --config.
    """
    section = parser.add_argument_group(title)
    for field in dataclasses.fields(group):
        value_type, flag = get_value_type(field), format_flag(field.name)
        if typing.get_origin(value_type) is dict or flag in parser._option_string_actions:
            continue
        keywords: dict[str, Any]
        if value_type is bool:
            keywords = {"action": argparse.BooleanOptionalAction}
        else:
            is_repeated = typing.get_origin(value_type) is tuple
            item_type = typing.get_args(value_type)[0] if is_repeated else value_type
            keywords = {"type": item_type, "action": "append" if is_repeated else "store"}
            if field.metadata["choices"]:
                keywords["choices"] = field.metadata["choices"]
            else:
                keywords["metavar"] = {int: "N", float: "X"}.get(item_type, "TEXT")
        default_text = "" if field.default in (None, ()) else f" (default: {field.default})"
        help_text = (field.metadata["help"] + default_text).replace("%", "%%")
        section.add_argument(flag, default=argparse.SUPPRESS, help=help_text, **keywords)


def get_explicit_options(args: argparse.Namespace, *groups: type[Options]) -> dict[str, Any]:
    """Return the values in `args` that the command line gave for fields of `groups`."""
    names = {field.name for group in groups for field in dataclasses.fields(group)}
    return {name: value for name, value in vars(args).items() if name in names}


def build_settings(args: argparse.Namespace, group: type[OptionsT]) -> OptionsT:
    """Build `group` from its defaults and the options in `args`."""
    return group.from_mapping(vars(args))


def parse_positive_integer(text: str) -> int:
    """Convert the argument `text`, as an argparse `type`."""
    try:
        value = int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be an integer, not {text!r}") from None
    if value < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return value


def add_count_option(
    parser: argparse._ActionsContainer, flag: str, description: str, default: int | None = None
) -> None:
    """Add the positive integer option `flag`, whose help is `description` and any `default`."""
    help_text = description if default is None else f"{description} (default: {default})"
    parser.add_argument(
        flag, type=parse_positive_integer, default=default, metavar="N", help=help_text
    )


def add_name_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="use the named result RUN/classes-NAME")


def add_slurs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--slurs",
        metavar="FILE",
        help="the words that examples must not contain (default: the report's, or an English list)",
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
