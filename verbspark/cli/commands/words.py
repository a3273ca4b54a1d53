"""Word similarity, a thesaurus, smoothing, word clusters and WordNet."""

import argparse
import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.base.options import Options
from verbspark.cli.job import add_io_arguments
from verbspark.cli.options import add_count_option, add_json_option, add_options, build_settings
from verbspark.cli.queries import block_pandas_import, print_result
from verbspark.cli.subcommands import add_subcommand
from verbspark.corpus.settings import CorpusSettings
from verbspark.run.settings import JobSettings
from verbspark.words.settings import (
    LINKAGES,
    PAIRWISE_MEASURES,
    PARTS_OF_SPEECH,
    BrownSettings,
    BuildSettings,
    SmoothingSettings,
    VectorSettings,
)

if TYPE_CHECKING:
    from verbspark.words.sources import SimilaritySource

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)

    build = add_subcommand(subparsers, "build", _run_build)
    add_io_arguments(build, "RUN", "the run directory")
    _add_job_options(build, BuildSettings, "build")

    similar = _add_query_arguments(add_subcommand(subparsers, "similar", _run_similar))
    similar.add_argument("word", metavar="WORD")
    add_count_option(similar, "--top", "number of neighbours", 20)
    add_count_option(similar, "--min-count", "minimum count of a neighbour (default: 20)")

    pairs = _add_query_arguments(add_subcommand(subparsers, "pairs", _run_pairs))
    pairs.add_argument("file", metavar="FILE", help="two words per line")

    expand = _add_query_arguments(add_subcommand(subparsers, "expand", _run_expand))
    expand.add_argument("query", nargs="+", metavar="QUERY")
    add_count_option(expand, "--top", "neighbours per word", 3)

    probability = add_subcommand(subparsers, "probability", _run_probability)
    _add_query_arguments(probability, SmoothingSettings).add_argument("given", metavar="W1")
    _add_words_argument(probability, "W2", "default: the most probable words")
    add_count_option(probability, "--top", "number of words if W2 is omitted", 20)

    pseudowords = add_subcommand(subparsers, "pseudowords", _run_pseudowords)
    _add_query_arguments(pseudowords, None)
    add_count_option(pseudowords, "--nouns", "number of nouns", 1000)
    pseudowords.add_argument("--seed", type=int, default=0, help="random seed for the folds")

    cluster = _add_query_arguments(add_subcommand(subparsers, "cluster", _run_cluster))
    _add_words_argument(cluster, "WORD", "default: the most frequent words")
    add_count_option(cluster, "--top", "number of words if WORD is omitted", 50)
    cluster.add_argument("--linkage", choices=LINKAGES, default="average", help="default: average")
    cut_group = cluster.add_mutually_exclusive_group()
    add_count_option(cut_group, "--clusters", "print N clusters instead of the tree")
    cut_group.add_argument("--distance", type=float, metavar="X", help="cut the tree at distance X")
    cluster.add_argument("--plot", metavar="FILE", help="plot the tree to a new .svg, .png or .pdf")
    cluster.add_argument("--overwrite", action="store_true", help="replace the plot")

    brown = add_subcommand(subparsers, "brown", _run_brown)
    add_io_arguments(brown, "DIR", "output directory for the file `paths`")
    _add_job_options(brown, BrownSettings, "brown")

    wordnet = add_subcommand(subparsers, "wordnet", _run_wordnet)
    wordnet.add_argument("word", metavar="WORD")
    wordnet.add_argument("--pos", choices=PARTS_OF_SPEECH, help="the part of speech")
    wordnet.add_argument("--wordnet", metavar="DIR", help="directory of the WordNet database")
    add_json_option(wordnet)


def _add_job_options(parser: argparse.ArgumentParser, group: type[Options], title: str) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace a result that differs")
    add_options(parser, group, title)
    add_options(parser, CorpusSettings, "reading")
    add_options(parser, JobSettings, "running")


def _add_query_arguments(
    parser: argparse.ArgumentParser, group: type[Options] | None = VectorSettings
) -> argparse.ArgumentParser:
    parser.add_argument("run", metavar="RUN")
    add_json_option(parser)
    if group:
        parser.add_argument("--pos", choices=PARTS_OF_SPEECH, help="the part of speech")
        add_options(parser, group, "model")
    return parser


def _add_words_argument(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    # With nargs="*", argparse would not accept words that follow an option.
    parser.add_argument("words", nargs="+", default=[], metavar=metavar, help=help).required = False


def run_command(args: argparse.Namespace) -> None:
    has_master = getattr(args, "master", "none") != "none"
    needs_pandas = has_master or args.subcommand in (_run_build, _run_expand)
    with nullcontext() if needs_pandas else block_pandas_import():
        args.subcommand(args)


def _run_job(args: argparse.Namespace, run_stage: Callable[..., Any], group: type[Options]) -> None:
    from verbspark.runtime.backends import open_engine
    from verbspark.runtime.store import Store

    settings = build_settings(args, group), build_settings(args, CorpusSettings)
    master = build_settings(args, JobSettings).master
    with open_engine(
        master, args.inputs, [args.out], uses_parser=bool(settings[1].parser)
    ) as engine:
        run_stage(engine, args.inputs, Store(args.out), *settings, overwrite=args.overwrite)


def _open_source(args: argparse.Namespace) -> "SimilaritySource":
    from verbspark.words.sources import SimilaritySource

    return SimilaritySource(args.run, build_settings(args, VectorSettings))


def _run_build(args: argparse.Namespace) -> None:
    """Count the contexts of a parsed corpus's nouns, verbs and adjectives into RUN/words."""
    from verbspark.words.build import build_words

    _run_job(args, build_words, BuildSettings)


def _run_similar(args: argparse.Namespace) -> None:
    """List a word's neighbours: word, similarity, count and shared contexts."""
    source = _open_source(args)
    pos = args.pos or source.infer_pos([args.word])
    neighbours = source.get_thesaurus(pos).similar(args.word, args.top, args.min_count)
    log.info("%s (%s), seen %s times", args.word, pos, f"{source.get_count(args.word, pos):,}")
    lines = (f"{n.word}\t{n.similarity:.4g}\t{n.count}\t{', '.join(n.shared)}" for n in neighbours)
    print_result(args, neighbours, lines)


def _run_pairs(args: argparse.Namespace) -> None:
    """Print the similarity of each pair in a file, or nan; and report coverage and Spearman's ρ."""
    from verbspark.words.pairs import compute_spearman, read_pairs, score_pairs

    pairs = read_pairs(args.file)
    scores = score_pairs(_open_source(args), pairs, args.pos)
    rows = [(*pair[:2], score) for pair, score in zip(pairs, scores.tolist(), strict=True)]
    records = [
        {"word1": word1, "word2": word2, "similarity": score if math.isfinite(score) else None}
        for word1, word2, score in rows
    ]
    print_result(args, records, (f"{word1}\t{word2}\t{score:.8g}" for word1, word2, score in rows))
    scored_count = sum(not math.isnan(score) for score in scores)
    coverage = 100 * scored_count / len(pairs)
    log.info("coverage: %d of %d pairs (%.1f%%)", scored_count, len(pairs), coverage)
    if any(not math.isnan(pair.rating) for pair in pairs):
        log.info("Spearman's ρ: %.4f", compute_spearman(pairs, scores))


def _run_expand(args: argparse.Namespace) -> None:
    """Expand a search query with its words' neighbours."""
    from verbspark.words.expansion import expand_query, format_query

    terms = expand_query(_open_source(args), " ".join(args.query), args.top, args.pos)
    print_result(args, terms, [format_query(terms)])


def _run_probability(args: argparse.Namespace) -> None:
    """Print a smoothed P(W2 | W1), by default of a verb given its object, and the count."""
    from verbspark.words.language import PairModel

    settings = build_settings(args, SmoothingSettings)
    model = PairModel.from_run(args.run, args.pos or "noun", settings)
    words = args.words or model.find_most_probable(args.given, args.top)
    estimates = model.estimates(args.given, words)
    print_result(args, estimates, (f"{e.word}\t{e.probability:.6g}\t{e.count}" for e in estimates))


def _run_pseudowords(args: argparse.Namespace) -> None:
    """Evaluate each model of verb-object pairs by pseudo-word disambiguation of unseen pairs."""
    from verbspark.words.pseudowords import format_results, run_pseudowords

    results = run_pseudowords(args.run, args.nouns, abs(args.seed))
    print_result(args, results, format_results(results))


def _run_cluster(args: argparse.Namespace) -> None:
    """Cluster words by single, complete or average linkage, and print the tree or a cut of it."""
    from verbspark.words.figures import open_figure
    from verbspark.words.hierarchy import Tree

    source = _open_source(args)
    if source.settings.measure in PAIRWISE_MEASURES and not args.words:
        raise UsageError(f"name the words to cluster by --measure {source.settings.measure}")
    words = list(dict.fromkeys(filter(None, (word.strip(", ") for word in args.words))))
    pos = args.pos or source.infer_pos(words)
    with open_figure(args.plot, overwrite=args.overwrite) as axes:
        words = words or source.get_thesaurus(pos).words[: args.top]
        similarity = source.get_similarity(pos)
        if unknown_words := [word for word in words if word not in similarity]:
            log.warning("skipped, since not known as a %s: %s", pos, ", ".join(unknown_words))
        known_words = [word for word in words if word in similarity]
        tree = Tree.of(known_words, similarity, source.settings.measure, args.linkage)
        if axes is not None:
            tree.plot_dendrogram(axes)
    if args.clusters is None and args.distance is None:
        result = {"words": tree.words, "linkage": tree.merges.tolist()}
        print_result(args, result, tree.format_lines())
    else:
        clusters = tree.cut(args.clusters, args.distance)
        print_result(args, clusters, map("\t".join, clusters))


def _run_brown(args: argparse.Namespace) -> None:
    """Write Brown clusters of a parsed corpus, or of tokenised plain text, to DIR/paths."""
    from verbspark.words.brown_job import cluster_corpus

    _run_job(args, cluster_corpus, BrownSettings)


def _run_wordnet(args: argparse.Namespace) -> None:
    """Print a word's senses in WordNet, with synonyms, hypernyms, meronyms and antonyms."""
    from verbspark.words.wordnet import WordNet

    if not (senses := WordNet(args.wordnet).senses(args.word, args.pos)):
        raise VerbsparkError(f"WordNet has no {args.pos or 'word'} {args.word!r}")
    print_result(args, senses, (line for sense in senses for line in sense.format_lines()))
