"""Read a corpus into RUN/instances."""

import argparse

from verbspark.cli.job import (
    add_io_arguments,
    add_settings_options,
    open_corpus_engine,
    resolve_settings,
)
from verbspark.run.settings import STAGE_SETTINGS_GROUPS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_io_arguments(parser, "RUN", "the run directory")
    add_settings_options(parser, *STAGE_SETTINGS_GROUPS)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.run.directory import Run
    from verbspark.run.inheritance import load_stated_settings
    from verbspark.stages.extract import run_extract_stage

    with open_corpus_engine(args) as engine:
        run = Run(args.out)
        settings = resolve_settings(args, *load_stated_settings(run))
        run_extract_stage(engine, args.inputs, run, settings, overwrite=args.overwrite)
