"""Print the sense model's diagnostics, such as convergence, coherence and held-out likelihood."""

import argparse
import json

from verbspark.base.terminal_text import print_text
from verbspark.cli.options import add_json_option

_MAX_ROWS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument(
        "--held-out",
        nargs="+",
        default=[],
        metavar="INPUT",
        help="corpus files that the run was not trained on",
    )
    parser.add_argument("--all", action="store_true", help=f"print more than {_MAX_ROWS} rows")
    add_json_option(parser)
    parser.add_argument("--master", help="Spark master (default: no Spark for local files)")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.evaluation.diagnostics import diagnose_run
    from verbspark.run.directory import Run
    from verbspark.run.model_storage import get_model_kind
    from verbspark.runtime.backends import open_engine
    from verbspark.runtime.locations import to_local_path

    is_local = all(map(to_local_path, [args.run, *args.held_out]))
    with open_engine(args.master or ("none" if is_local else None)) as engine:
        run = Run(args.run)
        result, kind = diagnose_run(engine, run, args.held_out), get_model_kind(run)
    max_rows = None if args.all else _MAX_ROWS
    print_text(
        json.dumps(result, indent=2) if args.json else kind.format_diagnostics(result, max_rows)
    )
