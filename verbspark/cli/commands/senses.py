"""Step 1: induce each verb's senses from RUN/instances."""

import argparse

from verbspark.cli.job import add_settings_options, resolve_settings
from verbspark.senses.registry import AllSenseSettings
from verbspark.senses.settings import InferenceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    add_settings_options(parser, AllSenseSettings, InferenceSettings)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.run.directory import Run
    from verbspark.run.inheritance import load_stated_settings
    from verbspark.runtime.backends import open_engine

    with open_engine(resolve_settings(args).job.master, [f"{args.run}/instances"]) as engine:
        from verbspark.stages.senses import run_senses_stage

        run = Run(args.run)
        settings = resolve_settings(args, *load_stated_settings(run))
        run_senses_stage(engine, run, settings, overwrite=args.overwrite)
