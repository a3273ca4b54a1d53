"""Print a verb's senses, with their frames, fillers, class and examples.

Without VERB, print an overview of the most frequent verbs.
"""

import argparse

from verbspark.base.errors import UsageError
from verbspark.cli.queries import (
    HEADWORD_HELP,
    add_query_options,
    block_pandas_import,
    print_result,
)

_MAX_SENSES, _MAX_MEMBERS, _MAX_FILLERS, _MAX_USES = 8, 30, 24, 20
_MAX_OVERVIEW_VERBS, _MAX_OVERVIEW_SENSES = 12, 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    # With nargs="?", argparse would not accept a VERB that follows an option.
    parser.add_argument("verb", metavar="[VERB]", help=HEADWORD_HELP).required = False
    parser.add_argument("--all", action="store_true", help="include the less frequent senses")
    parser.add_argument(
        "--filler", metavar="WORD", help="instead of VERB: print the senses that take this filler"
    )
    parser.add_argument(
        "--edits", action="store_true", help="instead of VERB: list the run's edits by number"
    )
    add_query_options(parser)


def run_command(args: argparse.Namespace) -> None:
    if args.verb is not None and args.filler is not None:
        raise UsageError("give VERB or --filler, not both")
    if args.edits and (args.verb, args.filler) != (None, None):
        raise UsageError("--edits takes neither VERB nor --filler")
    with block_pandas_import():
        from verbspark.lexicon import terminal
        from verbspark.lexicon.entries import Sense, Verb
        from verbspark.lexicon.lexicon import Lexicon

        lexicon = Lexicon(args.run, args.name)
        if args.edits:
            print_result(args, lexicon.edits, terminal.format_edits(lexicon.edits))
        elif args.filler is not None:
            uses = lexicon.uses(args.filler)
            max_uses = None if args.all else _MAX_USES
            print_result(args, uses, terminal.format_uses(args.filler, uses, max_uses))
        elif args.verb is None:
            verbs = lexicon.commonest(_MAX_OVERVIEW_VERBS)
            lines = terminal.format_overview(verbs, None if args.all else _MAX_OVERVIEW_SENSES)
            print_result(args, verbs, [terminal.format_summary(lexicon), *lines])
        else:
            entry = lexicon.look_up(args.verb)
            if isinstance(entry, Verb):
                entry_lines = terminal.format_verb(entry, None if args.all else _MAX_SENSES)
            elif isinstance(entry, Sense):
                entry_lines = terminal.format_sense(entry, max_fillers=_MAX_FILLERS)
            else:
                verbnet = lexicon.nearest_verbnet(entry.verb_class)
                max_members = None if args.all else _MAX_MEMBERS
                entry_lines = terminal.format_class(entry, verbnet, max_members)
            other_headwords = list(lexicon.iterate_headwords(args.verb))[1:]
            note = terminal.format_other_headwords(args.verb, other_headwords)
            print_result(args, entry, [*entry_lines, *note])
