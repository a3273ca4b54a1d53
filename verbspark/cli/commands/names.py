"""Train, run and score a named-entity tagger, on text in IOB2 columns."""

import argparse

from verbspark.base.terminal_text import print_text
from verbspark.cli.options import (
    add_json_option,
    add_options,
    build_settings,
    parse_positive_integer,
)
from verbspark.cli.queries import print_result
from verbspark.cli.subcommands import add_subcommand
from verbspark.names.settings import ColumnSettings, TaggerSettings

_FILE_HELP = "one token per line, with a blank line after each sentence"
_CLUSTERS_HELP = "Brown clusters: a `paths` file, or the output directory of `words brown`"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    train = add_subcommand(subparsers, "train", _run_train)
    train.add_argument("file", metavar="FILE", help=_FILE_HELP)
    train.add_argument("--out", required=True, metavar="MODEL", help="the model's output directory")
    train.add_argument("--clusters", metavar="PATHS", help=_CLUSTERS_HELP)
    train.add_argument("--overwrite", action="store_true", help="replace a model that differs")

    tag = add_subcommand(subparsers, "tag", _run_tag)
    evaluate = add_subcommand(subparsers, "evaluate", _run_evaluate)
    for subparser in (tag, evaluate):
        subparser.add_argument("model", metavar="MODEL")
        subparser.add_argument("file", metavar="FILE", help=_FILE_HELP)

    curve = add_subcommand(subparsers, "curve", _run_curve)
    curve.add_argument("file", metavar="FILE", help="the training text")
    curve.add_argument(
        "test", metavar="TEST", nargs="?", help="the test text (default: 10%% of FILE)"
    )
    curve.add_argument("--clusters", metavar="PATHS", help=_CLUSTERS_HELP)
    curve.add_argument("--out", metavar="PLOT", help="plot the curve to a new .svg, .png or .pdf")
    curve.add_argument("--overwrite", action="store_true", help="replace the plot")
    curve.add_argument(
        "--sizes",
        nargs="+",
        type=parse_positive_integer,
        metavar="WORDS",
        help="training sizes in words (default: all, 1/3, 1/9 and 1/27 of them)",
    )
    curve.add_argument("--seed", type=int, default=0, help="random seed for shuffling sentences")

    for subparser in (train, tag, evaluate, curve):
        add_options(subparser, ColumnSettings, "reading")
    for subparser in (train, curve):
        add_options(subparser, TaggerSettings, "training")
    for subparser in (evaluate, curve):
        add_json_option(subparser)


def run_command(args: argparse.Namespace) -> None:
    args.column_settings = build_settings(args, ColumnSettings)
    args.tagger_settings = build_settings(args, TaggerSettings)
    args.subcommand(args)


def _run_train(args: argparse.Namespace) -> None:
    """Train a tagger on text with IOB2 tags."""
    from verbspark.names.columns import ColumnFile
    from verbspark.names.training import train_and_store_tagger
    from verbspark.words.paths import read_paths

    text = ColumnFile(args.file, args.column_settings).labelled()
    paths = read_paths(args.clusters) if args.clusters else None
    train_and_store_tagger(args.out, text, paths, args.tagger_settings, overwrite=args.overwrite)


def _run_tag(args: argparse.Namespace) -> None:
    """Print a file with the predicted tags as its last column."""
    from verbspark.names.columns import ColumnFile
    from verbspark.names.tagger import NameTagger

    tagger, file = NameTagger.load(args.model), ColumnFile(args.file, args.column_settings)
    file.check_one_token_per_line()
    text = file.get_text()
    lines = file.append_column(tagger.tag(text.words, text.offsets))
    print_text("".join(f"{line}\n" for line in lines), end="", is_file_copy=True)


def _run_evaluate(args: argparse.Namespace) -> None:
    """Print span precision, recall and F1, by entity type."""
    from verbspark.names.columns import ColumnFile
    from verbspark.names.scores import score_tagger
    from verbspark.names.tagger import NameTagger

    tagger = NameTagger.load(args.model)
    scores = score_tagger(tagger, ColumnFile(args.file, args.column_settings).labelled())
    lines = ["type\tprecision\trecall\tF1\tnames"] + [
        f"{name}\t{score.precision:.2f}\t{score.recall:.2f}\t{score.f1:.2f}\t{score.gold_count}"
        for name, score in scores.items()
    ]
    print_result(args, {name: score.to_dict() for name, score in scores.items()}, lines)


def _run_curve(args: argparse.Namespace) -> None:
    """Print and plot span F1 against training size, with and without clusters."""
    from verbspark.names.columns import ColumnFile
    from verbspark.names.curve import compute_learning_curve, format_curve, plot_curve
    from verbspark.words.figures import open_figure
    from verbspark.words.paths import read_paths

    training_text = ColumnFile(args.file, args.column_settings).labelled()
    test_text = ColumnFile(args.test, args.column_settings).labelled() if args.test else None
    paths = read_paths(args.clusters) if args.clusters else None
    with open_figure(args.out, overwrite=args.overwrite) as axes:
        points = compute_learning_curve(
            training_text, test_text, paths, args.tagger_settings, args.sizes, args.seed
        )
        if axes is not None:
            plot_curve(axes, points)
    print_result(args, points, format_curve(points))
