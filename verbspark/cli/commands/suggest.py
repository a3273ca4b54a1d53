"""List the verbs and senses that VerbNet lacks, each with its likely classes and evidence.

The most frequent come first. A run that was trained without --seeds requires --verbnet.
"""

import argparse
import dataclasses
import logging
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from verbspark.base.plurals import format_count
from verbspark.classes.settings import DEFAULT_MIN_PRECISION
from verbspark.cli.options import add_count_option
from verbspark.cli.queries import add_master_option, add_query_options, print_result

if TYPE_CHECKING:
    from verbspark.classes.suggestions import Suggestion
    from verbspark.lexicon.entries import Sense

_MAX_SUGGESTIONS, _MAX_CANDIDATES = 40, 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument(
        "--verbnet", metavar="PATH", help="VerbNet's XML or a verb-class table (default: the seeds)"
    )
    parser.add_argument("--vectors", help="pretrained vectors: a file or a Hugging Face model")
    parser.add_argument(
        "--min-precision",
        type=float,
        default=DEFAULT_MIN_PRECISION,
        metavar="P",
        help="name a class only if it is correct with this probability (default: %(default)s)",
    )
    parser.add_argument("--kind", choices=("verb", "sense"), help="only new verbs, or new senses")
    parser.add_argument("--verb", action="append", help="only this verb; may be repeated")
    add_count_option(
        parser,
        "--top",
        f"maximum suggestions (default: {_MAX_SUGGESTIONS}; all with --json or in the report)",
    )
    parser.add_argument(
        "--report", action="store_true", help="add them to RUN's report, to accept or reject"
    )
    add_query_options(parser)
    add_master_option(parser)


def run_command(args: argparse.Namespace) -> None:
    from verbspark.lexicon.lexicon import Lexicon
    from verbspark.run.directory import Run
    from verbspark.runtime.backends import open_engine
    from verbspark.stages.suggest import suggest_for_run

    with open_engine(args.master, [f"{args.run}/instances"]) as engine:
        run = Run(args.run)
        suggestions = suggest_for_run(
            engine,
            run,
            classes=args.name,
            verbnet=args.verbnet,
            vectors=args.vectors,
            min_precision=args.min_precision,
        )
        verbs = {"_".join(verb.lower().split()) for verb in args.verb or ()}
        matches = [
            suggestion
            for suggestion in suggestions
            if args.kind in (None, suggestion.kind)
            and (not verbs or verbs & {suggestion.verb, suggestion.verb.partition("_")[0]})
        ]
        if args.report:
            from verbspark.stages.report import build_report

            queue = list(map(dataclasses.asdict, matches[: args.top]))
            page = build_report(engine, run, classes=args.name, suggestions=queue)
            logging.getLogger(__name__).info("suggest: the page is %s#/suggestions", page)
        top_matches = matches[: args.top or (None if args.json else _MAX_SUGGESTIONS)]
        senses = Lexicon(run, args.name).get_senses([match.senses[0] for match in top_matches])
    pairs = list(zip(top_matches, senses, strict=True))
    rows = [vars(suggestion) | {"evidence": sense} for suggestion, sense in pairs]
    lines = (line for pair in pairs for line in _format_suggestion(*pair, args.min_precision))
    hint = "; --top N shows more" if len(pairs) < len(matches) else ""
    summary = f"{len(pairs):,} of {len(matches):,} suggestions{hint}"
    print_result(args, rows, chain(lines, [summary]))


def _format_suggestion(
    suggestion: "Suggestion", sense: "Sense", min_precision: float
) -> Iterator[str]:
    from verbspark.lexicon.terminal import format_bold, format_example, format_field, format_percent

    verb = format_bold(suggestion.verb.replace("_", " "))
    yield f"{verb}  new {suggestion.kind}  ({format_count(suggestion.count, 'instance')})"
    yield from format_field("listed in", ", ".join(suggestion.listed_in))
    abstention = f"none fits with a precision of {format_percent(min_precision)}"
    yield from format_field("class", suggestion.verb_class or abstention)
    for index, candidate in enumerate(suggestion.candidates[:_MAX_CANDIDATES]):
        text = f"{candidate.verb_class} {candidate.score:.2f}, like {', '.join(candidate.like)}"
        yield from format_field("" if index else "candidates", text)
    frames = (
        f"{frame.frame} {format_percent(frame.count / sense.count)}" for frame in sense.frames[:3]
    )
    yield from format_field(sense.sense, "; ".join(frames))
    for slot in sense.slots[:2]:
        yield from format_field(slot.title, ", ".join(filler.filler for filler in slot.fillers[:6]))
    for example in sense.examples[:1]:
        yield from format_field("example", format_example(example))
    yield ""
