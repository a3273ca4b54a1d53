"""Build a gold file for `evaluate` from stand-off labels."""

import argparse
from pathlib import Path

from verbspark.base.terminal_text import print_text
from verbspark.base.text_tables import align_columns
from verbspark.cli.subcommands import add_documented_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    semlink = add_documented_parser(
        parser.add_subparsers(metavar="SOURCE", required=True),
        "semlink",
        "Join SemLink's labels to your Wall Street Journal trees and their parses.",
    )
    semlink.add_argument(
        "labels", metavar="LABELS", help="SemLink's instances, such as 1.2.2c.okay"
    )
    semlink.add_argument(
        "--trees", required=True, metavar="DIR", help="directory of trees, such as wsj_0001.mrg"
    )
    parse_group = semlink.add_mutually_exclusive_group(required=True)
    parse_group.add_argument(
        "--parses", metavar="DIR", help="directory of parses, such as wsj_0001.conllu"
    )
    parse_group.add_argument(
        "--parser", metavar="MODEL", help="parse the trees' words with this spaCy model instead"
    )
    semlink.add_argument(
        "--out", required=True, metavar="FILE", type=Path, help="CoNLL-U output; .gz compresses it"
    )
    semlink.add_argument("--overwrite", action="store_true", help="replace FILE")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.evaluation.semlink import OUTCOME_DESCRIPTIONS, build_gold

    outcome_counts = build_gold(
        args.labels,
        args.trees,
        args.out,
        parses_directory=args.parses,
        parser=args.parser,
        overwrite=args.overwrite,
    )
    total = outcome_counts.total()
    rows = [("labels", total), *((v, outcome_counts[k]) for k, v in OUTCOME_DESCRIPTIONS.items())]
    print_text(
        align_columns([[title, f"{count:,}", f"{count / total:.1%}"] for title, count in rows])
    )
