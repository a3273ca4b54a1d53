"""Score a run's senses and classes, and the trivial baselines, against gold classes."""

import argparse
import json
from typing import Any

from verbspark.base.errors import UsageError
from verbspark.base.terminal_text import print_text
from verbspark.cli.options import add_json_option, add_name_option, add_options, build_settings
from verbspark.cli.scoring import add_scoring_options, get_min_instances_keyword
from verbspark.senses.settings import InferenceSettings

_MAX_RESAMPLES = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    system_group = parser.add_mutually_exclusive_group(required=True)
    system_group.add_argument("run", nargs="?", metavar="RUN")
    system_group.add_argument(
        "--assignments", metavar="TABLE", help="score this table of labels instead of a run"
    )
    gold_group = parser.add_mutually_exclusive_group(required=True)
    gold_group.add_argument(
        "--gold", action="append", metavar="FILE", help="CoNLL-U with classes in MISC"
    )
    gold_group.add_argument(
        "--verb-classes",
        metavar="PATH",
        help="score at type level, against VerbNet's XML or a table of verbs and classes",
    )
    add_scoring_options(parser)
    add_name_option(parser)
    parser.add_argument(
        "--bootstrap",
        type=int,
        default=0,
        metavar="N",
        help="add 95%% confidence intervals from N subsamples of the verbs",
    )
    add_json_option(parser)
    add_options(parser, InferenceSettings, "running an encoder")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.evaluation.formatting import format_scores, format_type_scores
    from verbspark.runtime.backends import open_engine

    if len(args.gold or ()) > 1:
        raise UsageError("evaluate takes one --gold; a directory or quoted glob is scored as one")
    if not 0 <= args.bootstrap <= _MAX_RESAMPLES:
        raise UsageError(f"--bootstrap must be from 0 to {_MAX_RESAMPLES}, not {args.bootstrap}")
    if args.verb_classes and (args.assignments or args.bootstrap):
        raise UsageError("--assignments and --bootstrap require --gold, not --verb-classes")
    if args.assignments and args.name:
        raise UsageError("--name requires RUN, and cannot be combined with --assignments")
    with open_engine(None):  # starts Spark only to access a URI
        result = _compute_result(args)
    format_result = format_type_scores if args.verb_classes else format_scores
    print_text(json.dumps(result, indent=2) if args.json else format_result(result))


def _compute_result(args: argparse.Namespace) -> dict[str, Any]:
    from verbspark.evaluation.assignments import evaluate_assignments
    from verbspark.evaluation.evaluate import evaluate_run
    from verbspark.evaluation.gold import read_gold
    from verbspark.evaluation.type_level import evaluate_types
    from verbspark.run.directory import Run

    keywords = get_min_instances_keyword(args)
    if args.assignments:
        gold = read_gold(args.gold[0], label=args.label)
        return evaluate_assignments(args.assignments, gold, bootstrap=args.bootstrap, **keywords)
    run = Run(args.run)
    keywords["include_seeds"] = args.include_seeds
    if args.verb_classes:
        return evaluate_types(run, args.verb_classes, classes=args.name, **keywords)
    return evaluate_run(
        run,
        args.gold[0],
        label=args.label,
        classes=args.name,
        bootstrap=args.bootstrap,
        inference=build_settings(args, InferenceSettings),
        **keywords,
    )
