"""Options shared by the commands that score against a gold file."""

import argparse
from typing import Any

from verbspark.cli.options import parse_positive_integer


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label",
        default="VerbNet",
        metavar="KEY",
        help="MISC key of the gold classes (default: VerbNet)",
    )
    parser.add_argument(
        "--min-instances",
        type=parse_positive_integer,
        default=argparse.SUPPRESS,
        metavar="N",
        help="score verbs with at least N labelled tokens (default: 20; at type level, 1)",
    )
    parser.add_argument(
        "--include-seeds",
        action="store_true",
        help="also score the verbs whose classes the run was given by --seeds",
    )


def get_min_instances_keyword(args: argparse.Namespace) -> dict[str, Any]:
    """Return `min_instances` as a keyword argument if `args` has it, so that defaults apply."""
    return {"min_instances": args.min_instances} if "min_instances" in args else {}
