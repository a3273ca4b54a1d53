"""Label every verb in a corpus with its sense and class."""

import argparse

from verbspark.cli.job import (
    add_io_arguments,
    add_settings_options,
    open_corpus_engine,
    resolve_settings,
)
from verbspark.cli.options import add_name_option
from verbspark.corpus.settings import CorpusSettings
from verbspark.senses.settings import InferenceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    add_io_arguments(parser, "DIR", "output directory for the labelled instances")
    add_name_option(parser)
    parser.add_argument(
        "--conllu", action="store_true", help="copy CoNLL-U input to DIR with the labels in MISC"
    )
    add_settings_options(parser, CorpusSettings, InferenceSettings)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.run.directory import Run
    from verbspark.run.inheritance import get_text_setting
    from verbspark.runtime.store import Store
    from verbspark.stages.assign import run_assign_stage

    with open_corpus_engine(args, args.run) as engine:
        run = Run(args.run)
        inherited = run.get_extraction_rules() | get_text_setting(run, Store(args.out))
        run_assign_stage(
            engine,
            run,
            args.inputs,
            args.out,
            resolve_settings(args, inherited),
            classes=args.name,
            conllu=args.conllu,
            overwrite=args.overwrite,
        )
