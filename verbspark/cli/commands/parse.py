"""Parse text with a spaCy model into CoNLL-U, which any number of runs can read.

Running the command again resumes an interrupted job.
"""

import argparse

from verbspark.cli.job import (
    add_io_arguments,
    add_settings_options,
    open_corpus_engine,
    resolve_settings,
)
from verbspark.corpus.settings import CorpusSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_io_arguments(parser, "DIR", "output directory for the parses")
    add_settings_options(parser, CorpusSettings)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.stages.parse import parse_corpus

    settings = resolve_settings(args)
    with open_corpus_engine(args) as engine:
        parse_corpus(engine, args.inputs, args.out, settings.corpus, overwrite=args.overwrite)
