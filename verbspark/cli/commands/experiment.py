"""Run a grid of corpora, models and seeds, and write the paper's tables.

Cells share identical stages, and running the command again resumes an interrupted grid.
"""

import argparse

from verbspark.base.terminal_text import print_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("grid", metavar="FILE.toml", help="a grid, such as conf/paper-grid.toml")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="output directory for the runs and results"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="recompute the cells of a corpus that has changed"
    )
    parser.add_argument("--master", help="Spark master, or 'none' for threads without Spark")


def run_command(args: argparse.Namespace) -> None:
    from verbspark.experiments.grid_reader import read_grid
    from verbspark.experiments.runner import run_experiment
    from verbspark.runtime.backends import open_engine
    from verbspark.runtime.store import Store

    grid = read_grid(args.grid)
    inputs = [pattern for corpus in grid.corpora for pattern in corpus.inputs]
    uses_parser = any(grid.build_settings(corpus).corpus.parser for corpus in grid.corpora)
    with open_engine(args.master, inputs, [args.out], uses_parser=uses_parser) as engine:
        print_text(run_experiment(engine, grid, Store(args.out), overwrite=args.overwrite), end="")
