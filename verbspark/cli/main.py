"""The `verbspark` command: imports the command's module, runs it, and sets the exit status."""

import argparse
import gc
import importlib.util
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any

from verbspark import __version__
from verbspark.base.allocator import retain_freed_memory
from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.base.terminal_text import sanitize_lines
from verbspark.cli import commands
from verbspark.cli.subcommands import add_documented_parser
from verbspark.runtime.spark.session import open_session_scope

# --help lists these first, and the other commands alphabetically.
_MAIN_COMMANDS = ("run", "extract", "senses", "classes", "assign", "evaluate", "report", "show")


class _SanitizingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return sanitize_lines(super().format(record))


def build_parser(command_name: str | None = None) -> argparse.ArgumentParser:
    """Build the parser for a valid `command_name`, or else one that only lists the commands."""
    parser = argparse.ArgumentParser(
        prog="verbspark",
        description="Verb senses and VerbNet-like classes from a parsed corpus.",
    )
    parser.add_argument("--version", action="version", version=f"verbspark {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    module_names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    names = list(dict.fromkeys([*_MAIN_COMMANDS, *module_names]))
    if command_name in names:
        module = importlib.import_module(f"{commands.__name__}.{command_name}")
        command_parser = add_documented_parser(subparsers, str(command_name), module.__doc__)
        command_parser.set_defaults(command=module.run_command)
        module.add_arguments(command_parser)
    else:
        for name in names:
            add_documented_parser(subparsers, name, _read_docstring(f"{commands.__name__}.{name}"))
    return parser


def _read_docstring(module_name: str) -> str:
    """Return a module's docstring without importing it, which would double the time of --help."""
    spec: Any = importlib.util.find_spec(module_name)
    return spec.loader.get_code(module_name).co_consts[0]


def run_program() -> int:
    """Run `main` as the whole of a process, and return its exit status."""
    # Imports and Numba's compiler create millions of objects, which each collection traverses.
    gc.set_threshold(100_000)
    # By default, OpenBLAS's threads spin after each call, on the cores that tasks need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    retain_freed_memory()
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`. Return 0 on success, 2 on a usage error, and 1 on other errors."""
    argv = sys.argv[1:] if argv is None else argv
    args = build_parser(argv[0] if argv else None).parse_args(argv)
    log = logging.getLogger("verbspark")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.handlers[0].setFormatter(_SanitizingFormatter())
    log.setLevel(logging.INFO)
    master = getattr(args, "master", None)
    try:
        # Reading a URI, such as that of --config, may start Spark before the command's engine.
        with open_session_scope(None if master == "none" else master):
            args.command(args)
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout for the flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (VerbsparkError, OSError) as error:
        log.error("verbspark: error: %s", error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        log.error("verbspark: interrupted")
        return 1
    return 0
