"""Step 2: cluster the senses of a run into classes."""

import argparse

from verbspark.classes.settings import ClassSettings
from verbspark.cli.job import add_settings_options, resolve_settings
from verbspark.senses.registry import AllSenseSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--name", help="write to RUN/classes-NAME instead of RUN/classes")
    add_settings_options(parser, ClassSettings)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.run.directory import Run, get_classes_stage
    from verbspark.run.inheritance import StatedSettings, load_stated_settings
    from verbspark.runtime.backends import open_engine
    from verbspark.stages.classes import run_classes_stage

    with open_engine(resolve_settings(args).job.master):  # starts Spark only to access a URI
        run = Run(args.run)
        if args.name is None:
            inherited = load_stated_settings(run)
        else:  # a named result is independent of the settings of the default one
            manifest = run.read_manifest(get_classes_stage(args.name))
            inherited = StatedSettings.from_manifest(manifest or run.require_stage("senses"))
        # The senses are finished, so --preset must not record other settings for them.
        sense_names = AllSenseSettings().to_dict().keys() - args.setting_names
        settings = resolve_settings(args, *inherited, fixed_names=sense_names)
        run_classes_stage(run, settings, name=args.name, overwrite=args.overwrite)
