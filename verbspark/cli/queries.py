"""Options and output shared by the commands that only read a run."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from verbspark.base.terminal_text import print_text
from verbspark.cli.options import add_json_option, add_name_option

HEADWORD_HELP = "a verb or phrasal verb in any form, or the id of a sense or class"


def add_master_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--master", default="none", help="Spark master for reading instances (default: threads)"
    )


def add_query_options(parser: argparse.ArgumentParser) -> None:
    add_name_option(parser)
    add_json_option(parser)


class _PandasImportBlocker:
    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextmanager
def block_pandas_import() -> Iterator[None]:
    """Prevent Arrow from importing pandas, which takes longer than a query.

    Arrow caches the failed import, so this does nothing if pyarrow is already imported.
    """
    finders = [] if "pyarrow" in sys.modules else [_PandasImportBlocker()]
    sys.meta_path[:0] = finders
    try:
        yield
    finally:
        for finder in finders:
            sys.meta_path.remove(finder)


def print_result(args: argparse.Namespace, result: Any, lines: Iterable[str]) -> None:
    """Print `result` as JSON if `args.json` is set, and otherwise print `lines`."""
    print_text(json.dumps(result, default=vars) if args.json else "\n".join(lines))
