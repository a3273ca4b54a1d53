"""Run every stage, from a corpus to a lexicon, skipping the finished ones."""

import argparse

from verbspark.base.terminal_text import print_text
from verbspark.cli.job import (
    add_io_arguments,
    add_settings_options,
    open_corpus_engine,
    resolve_settings,
)
from verbspark.cli.scoring import add_scoring_options, get_min_instances_keyword
from verbspark.run.settings import STAGE_SETTINGS_GROUPS
from verbspark.senses.settings import InferenceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_io_arguments(parser, "RUN", "the run directory")
    parser.add_argument(
        "--gold",
        action="append",
        default=[],
        metavar="FILE",
        help="score the finished run against this gold file",
    )
    add_scoring_options(parser)
    parser.add_argument(
        "--from",
        dest="previous",
        metavar="OLD",
        help="continue the run OLD, or the latest finished run in the directory OLD: read only "
        "changed files, and keep its settings and ids",
    )
    parser.add_argument(
        "--allow-shrink",
        action="store_true",
        help="with --from, accept an empty compressed file, or losing over 10%% of instances",
    )
    add_settings_options(parser, *STAGE_SETTINGS_GROUPS, InferenceSettings)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.evaluation.formatting import format_scores
    from verbspark.run.directory import Run
    from verbspark.run.inheritance import load_stated_settings
    from verbspark.run.latest import find_previous_run
    from verbspark.run.predecessor import PreviousRun
    from verbspark.stages.pipeline import run_stages
    from verbspark.stages.precompile import precompile_in_background

    with open_corpus_engine(args, args.previous) as engine, precompile_in_background():
        run = Run(args.out)
        previous_run = None if args.previous is None else find_previous_run(args.previous, run)
        previous = PreviousRun(previous_run, run) if previous_run else None
        inherited = load_stated_settings(run, previous_run)
        settings = resolve_settings(args, *inherited)
        scores = run_stages(
            engine,
            args.inputs,
            run,
            settings,
            gold=args.gold,
            label=args.label,
            include_seeds=args.include_seeds,
            previous=previous,
            overwrite=args.overwrite,
            allow_shrink=args.allow_shrink,
            **get_min_instances_keyword(args),
        )
    if scores:
        print_text("\n\n".join(map(format_scores, scores)))
