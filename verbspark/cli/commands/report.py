"""Write RUN/report, a static site for browsing the lexicon offline.

Scores, VerbNet classes, the slur list and the numbers of sentences default to those of the
previous report.
"""

import argparse

from verbspark.base.terminal_text import print_text
from verbspark.cli.options import add_name_option, add_slurs_option
from verbspark.cli.scoring import add_scoring_options, get_min_instances_keyword


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument(
        "--gold",
        action="append",
        default=[],
        metavar="FILE",
        help="include scores against this gold file",
    )
    add_scoring_options(parser)
    parser.add_argument(
        "--verbnet",
        metavar="PATH",
        help="VerbNet's XML, to show each class's nearest VerbNet class",
    )
    parser.add_argument(
        "--examples", type=int, metavar="N", help="examples per sense; 0 for none (default: 6)"
    )
    parser.add_argument(
        "--lines", type=int, metavar="N", help="lines per filler; 0 for none (default: 2)"
    )
    add_slurs_option(parser)
    add_name_option(parser)
    parser.add_argument("--master", help="Spark master, or 'none' for threads without Spark")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.evaluation.evaluate import evaluate_run
    from verbspark.lexicon.slurs import SlurList
    from verbspark.run.directory import Run
    from verbspark.runtime.backends import open_engine
    from verbspark.stages.report import build_report

    with open_engine(args.master, [f"{args.run}/instances"]) as engine:
        run = Run(args.run)
        keywords = {"classes": args.name, "label": args.label, **get_min_instances_keyword(args)}
        keywords["include_seeds"] = args.include_seeds
        scores = [evaluate_run(run, path, **keywords) for path in args.gold]
        options = {"verbnet": args.verbnet, "examples": args.examples, "classes": args.name}
        slurs = SlurList.from_file(args.slurs) if args.slurs else None
        print_text(
            build_report(engine, run, scores=scores, lines=args.lines, slurs=slurs, **options)
        )
