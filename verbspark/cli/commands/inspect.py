"""Show how the start of a corpus file is read: its format, instances and ignored relations."""

import argparse

from verbspark.cli.options import (
    add_json_option,
    add_options,
    get_explicit_options,
    parse_positive_integer,
)
from verbspark.cli.queries import block_pandas_import, print_result
from verbspark.corpus.settings import CorpusSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a local file, or a directory, whose first file is read"
    )
    parser.add_argument(
        "-n",
        "--sentences",
        type=parse_positive_integer,
        default=5,
        metavar="N",
        help="number of sentences to show (default: 5)",
    )
    add_json_option(parser)
    parser.add_argument("--config", metavar="FILE.toml", help="a settings file")
    add_options(parser, CorpusSettings, "reading")


def run_command(args: argparse.Namespace) -> None:
    with block_pandas_import():
        from verbspark.corpus.inspection import format_inspection, inspect_file
        from verbspark.run.settings import Settings

        options = get_explicit_options(args, CorpusSettings)
        settings = Settings.from_sources(config=args.config, **options).corpus
        inspection = inspect_file(args.file, settings, args.sentences)
        print_result(args, inspection, format_inspection(inspection))
        inspection.check_readable(settings)
