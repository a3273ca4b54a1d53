"""Subparsers whose help is a docstring, for commands and for subcommands such as `words build`."""

import argparse
from collections.abc import Callable
from typing import Any


def add_documented_parser(
    subparsers: Any, name: str, docstring: str | None
) -> argparse.ArgumentParser:
    """Add the parser `name` to `subparsers`. The first line of `docstring` is its summary."""
    description = docstring or ""
    return subparsers.add_parser(
        name, help=description.partition("\n")[0], description=description, allow_abbrev=False
    )


def add_subcommand(
    subparsers: Any, name: str, handler: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    """Add the parser `name` to `subparsers`, which stores `handler` in `args.subcommand`."""
    parser = add_documented_parser(subparsers, name, handler.__doc__)
    parser.set_defaults(subcommand=handler)
    return parser
