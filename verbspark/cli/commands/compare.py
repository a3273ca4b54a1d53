"""Rank the verbs, senses, frames and fillers that distinguish two corpora.

RUN_A's model labels both corpora, so RUN_B needs only the `extract` stage.
"""

import argparse
import logging

from verbspark.cli.options import add_count_option, add_options, add_slurs_option, build_settings
from verbspark.cli.queries import add_master_option, add_query_options, print_result
from verbspark.senses.settings import InferenceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_a", metavar="RUN_A")
    parser.add_argument("run_b", metavar="RUN_B")
    parser.add_argument(
        "verb", metavar="VERB", nargs="?", help="compare only this verb's instances"
    )
    add_count_option(parser, "--limit", "maximum rows per list", 10)
    parser.add_argument("--report", action="store_true", help="add a page to RUN_A's report")
    add_slurs_option(parser)
    add_query_options(parser)
    add_master_option(parser)
    add_options(parser, InferenceSettings, "running an encoder")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.lexicon.comparison import compare_corpora
    from verbspark.lexicon.lexicon import Lexicon
    from verbspark.lexicon.slurs import SlurList
    from verbspark.lexicon.terminal import format_comparison
    from verbspark.run.directory import Run
    from verbspark.runtime.backends import open_engine
    from verbspark.stages.report import build_report

    with open_engine(
        args.master, [f"{run}/instances" for run in (args.run_a, args.run_b)]
    ) as engine:
        lexicon = Lexicon(args.run_a, args.name)
        slurs = SlurList.from_run(lexicon.run, args.slurs)
        inference = build_settings(args, InferenceSettings)
        comparison = compare_corpora(
            engine, lexicon, Run(args.run_b), args.verb, args.limit, slurs, inference
        )
        if args.report:
            page = build_report(
                engine,
                lexicon.run,
                classes=args.name,
                comparison=comparison,
                slurs=slurs if args.slurs else None,
            )
            logging.getLogger(__name__).info("compare: the page is %s#/corpora", page)
    print_result(args, comparison, format_comparison(comparison))
