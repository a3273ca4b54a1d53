"""Print a concordance for each of a verb's senses, by default the most typical sentences first.

A line must pass every filter. A repeated filter accepts any of its values.
"""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING

from verbspark.base.errors import UsageError
from verbspark.base.plurals import format_count
from verbspark.cli.options import add_count_option, add_slurs_option, parse_positive_integer
from verbspark.cli.queries import (
    HEADWORD_HELP,
    add_master_option,
    add_query_options,
    block_pandas_import,
    print_result,
)

if TYPE_CHECKING:
    from verbspark.lexicon.concordance import Concordance

_MAX_SENSES, _DEFAULT_LIMIT = 8, 10
_FILTER_HELP = {
    "filler": "an argument's lemma, such as money or dobj:money",
    "slot": "a slot, such as dobj, object, prep_with or with",
    "frame": "a frame as `show` prints it, such as 'NP V NP'",
    "source": "a corpus file's name or path, or a glob pattern",
    "document": "a document's id",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("verb", metavar="VERB", help=HEADWORD_HELP)
    for name, description in _FILTER_HELP.items():
        parser.add_argument(f"--{name}", action="append", default=[], help=description)
    parser.add_argument(
        "--sort",
        choices=("typical", "corpus", "left", "right", "probability"),
        default="typical",
        help="left and right sort by the verb's context; probability puts the lowest first",
    )
    add_count_option(parser, "--sample", "draw this many lines of each sense at random")
    parser.add_argument("--seed", type=int, default=0, help="the seed of --sample (default: 0)")
    parser.add_argument(
        "--limit",
        type=lambda text: None if text == "all" else parse_positive_integer(text),
        default=argparse.SUPPRESS,
        metavar="N|all",
        help=f"maximum lines per sense (default: {_DEFAULT_LIMIT}; all with --sample or --csv)",
    )
    parser.add_argument("--all", action="store_true", help="include the less frequent senses")
    parser.add_argument("--csv", action="store_true", help="print CSV")
    add_slurs_option(parser)
    add_query_options(parser)
    add_master_option(parser)


def run_command(args: argparse.Namespace) -> None:
    if args.csv and args.json:
        raise UsageError("give --csv or --json, not both")
    limit = getattr(args, "limit", None if args.csv or args.sample else _DEFAULT_LIMIT)
    names = (*_FILTER_HELP, "sort", "sample", "seed", "slurs", "master")
    with block_pandas_import() if args.master == "none" else nullcontext():  # Spark needs pandas
        from verbspark.lexicon.lexicon import Lexicon
        from verbspark.lexicon.terminal import format_concordance
        from verbspark.runtime.backends import open_engine

        with open_engine(args.master):  # the session in which a URI is opened
            concordance = Lexicon(args.run, args.name).concordance(
                args.verb, limit=limit, **{name: getattr(args, name) for name in names}
            )
        notes = list(_describe_omissions(concordance))
        for note in notes if args.csv or args.json else ():
            logging.getLogger(__name__).warning("examples: %s", note)
        if args.csv:
            sys.stdout.buffer.write(concordance.to_csv())
            return
        senses = concordance.nest_lines()
        rows = senses[: None if args.all or args.json else _MAX_SENSES].to_pylist()
        lines = format_concordance(rows, len(senses) - len(rows))
        print_result(args, rows, [*lines, *(f"\n{note}" for note in notes)])


def _describe_omissions(concordance: "Concordance") -> Iterator[str]:
    if count := concordance.unlabelled_count:
        yield (
            f"only a sample of this run's lines has stored labels: {format_count(count, 'line')} "
            "without a sense not listed. `verbspark assign` labels every line"
        )
    if count := concordance.slur_count:
        yield f"{format_count(count, 'line')} with a slur not listed: see --limit all"
