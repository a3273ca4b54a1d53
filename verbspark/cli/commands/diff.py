"""List the senses that appeared, vanished, grew, shrank or changed class between two runs."""

import argparse

from verbspark.cli.queries import print_result

_MAX_ROWS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW", help="a run that continues OLD, through --from")
    parser.add_argument("--all", action="store_true", help="include the less frequent senses")
    parser.add_argument("--json", action="store_true", help="print JSON, with every change")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.run.changes import diff_runs, format_changes
    from verbspark.run.directory import Run

    changes = diff_runs(Run(args.old), Run(args.new)).to_pylist()
    print_result(args, changes, format_changes(changes, None if args.all else _MAX_ROWS))
