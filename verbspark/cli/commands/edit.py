"""Apply a file of corrections to a run, and write the result as a new run.

`run --from NEW` carries the corrections forward. docs/editing.md describes the file.
"""

import argparse

from verbspark.base.terminal_text import print_text
from verbspark.cli.options import add_options, build_settings
from verbspark.senses.settings import InferenceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a finished run, which is not changed")
    parser.add_argument("edits", metavar="EDITS.toml")
    parser.add_argument("--out", required=True, metavar="NEW", help="the new run's directory")
    parser.add_argument("--overwrite", action="store_true", help="replace another run in NEW")
    parser.add_argument("--master", help="Spark master (default: no Spark for local runs)")
    add_options(parser, InferenceSettings, "running an encoder")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.run.directory import Run
    from verbspark.runtime.backends import open_engine
    from verbspark.runtime.locations import to_local_path
    from verbspark.stages.edit import edit_run
    from verbspark.stages.report import build_report

    is_local = all(map(to_local_path, [args.run, args.out]))
    with open_engine(args.master or ("none" if is_local else None)) as engine:
        run, new_run = Run(args.run), Run(args.out)
        inference = build_settings(args, InferenceSettings)
        edit_run(engine, run, args.edits, new_run, inference=inference, overwrite=args.overwrite)
        print_text(build_report(engine, new_run, previous=run))
