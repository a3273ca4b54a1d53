"""Show a run's stages, settings, inputs, rejected records, timings and convergence."""

import argparse
from contextlib import nullcontext

from verbspark.cli.options import add_json_option
from verbspark.cli.queries import block_pandas_import, print_result
from verbspark.runtime.storage import LocalDirectory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run, or an output directory of `assign`")
    parser.add_argument(
        "--check", action="store_true", help="exit 1 unless every stage is finished and intact"
    )
    add_json_option(parser)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.runtime.store import Store

    store = Store(args.run)
    # Hadoop storage starts PySpark, which may need pandas.
    with block_pandas_import() if isinstance(store.directory, LocalDirectory) else nullcontext():
        from verbspark.run.status import check_status, format_status, get_status

        status = get_status(store, read_all=args.check)
        print_result(args, status, format_status(status))
        check_status(store, status, require_finished=args.check)
