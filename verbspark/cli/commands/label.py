"""Parse a sentence with spaCy, and print the sense and class of each of its verbs."""

import argparse

from verbspark.cli.options import add_options, build_settings
from verbspark.cli.queries import add_query_options, print_result
from verbspark.senses.settings import InferenceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("text", metavar="TEXT", nargs="+")
    parser.add_argument(
        "--parser", metavar="MODEL", help="a spaCy model (default: the run's, or en_core_web_sm)"
    )
    add_query_options(parser)
    add_options(parser, InferenceSettings, "running an encoder")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.lexicon.formatting import normalize_user_input
    from verbspark.lexicon.lexicon import Lexicon
    from verbspark.lexicon.terminal import format_labelled_instances

    lexicon = Lexicon(args.run, args.name, build_settings(args, InferenceSettings))
    rows = lexicon.label(normalize_user_input(" ".join(args.text)), args.parser).to_pylist()
    sense_ids = [row["sense"] for row in rows if row["sense"] is not None]
    labels = dict(zip(sense_ids, lexicon.get_labels(sense_ids), strict=True))
    rows = [row | {"label": labels.get(row["sense"])} for row in rows]
    print_result(args, rows, format_labelled_instances(rows))
