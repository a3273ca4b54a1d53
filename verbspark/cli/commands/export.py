"""Write the lexicon as CSV, JSON Lines, VerbNet-style XML and word2vec vectors.

With --verbnet, write a copy of that VerbNet instead, with the accepted suggestions as new members.
"""

import argparse

from verbspark.base.errors import UsageError
from verbspark.base.terminal_text import print_text
from verbspark.cli.options import add_name_option

_FORMATS = ("csv", "jsonl", "verbnet", "word2vec")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new output directory")
    parser.add_argument(
        "--format", action="append", choices=_FORMATS, help="may be repeated (default: all)"
    )
    parser.add_argument("--verb", action="append", help="only this verb; may be repeated")
    parser.add_argument("--verbs", metavar="FILE", help="only the verbs in FILE, one per line")
    parser.add_argument(
        "--no-examples", dest="examples", action="store_false", help="omit example sentences"
    )
    parser.add_argument("--verbnet", metavar="PATH", help="VerbNet's XML, to copy and extend")
    parser.add_argument(
        "--edits", metavar="FILE", help="with --verbnet: further decisions, not yet applied to RUN"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an export that differs")
    add_name_option(parser)


def run_command(args: argparse.Namespace) -> None:
    if args.verbnet is None and args.edits is not None:
        raise UsageError("--edits needs --verbnet: `verbspark edit` applies the other edits")
    if args.verbnet is not None and (args.format or args.verb or args.verbs):
        raise UsageError("--verbnet takes none of --format, --verb and --verbs")
    (_export_lexicon if args.verbnet is None else _export_verbnet)(args)


def _export_verbnet(args: argparse.Namespace) -> None:
    from verbspark.editing.edits_file import read_entries
    from verbspark.lexicon.export.extended_verbnet import (
        export_extended_verbnet,
        list_accepted_members,
    )
    from verbspark.lexicon.lexicon import Lexicon
    from verbspark.runtime.backends import open_engine

    new_entries = read_entries(args.edits) if args.edits else []
    reverted = {entry.values["edit"] for entry in new_entries if entry.kind == "revert"}
    with open_engine(None):
        edits = Lexicon(args.run, args.name).edits
        entries = [(edit.kind, edit.entry) for edit in edits if edit.number not in reverted]
        entries += [(entry.kind, entry.values) for entry in new_entries]
        members = list_accepted_members(entries)
        export_extended_verbnet(args.verbnet, members, args.out, overwrite=args.overwrite)
    print_text(args.out)


def _export_lexicon(args: argparse.Namespace) -> None:
    from verbspark.lexicon.export import export_lexicon
    from verbspark.lexicon.lexicon import Lexicon
    from verbspark.lexicon.word_lists import read_word_list
    from verbspark.runtime.backends import open_engine

    verbs = args.verb
    if args.verbs is not None:
        verbs = [*(verbs or ()), *read_word_list(args.verbs)]
    with open_engine(None):  # starts Spark only to access a URI
        paths = export_lexicon(
            Lexicon(args.run, args.name),
            args.out,
            args.format or _FORMATS,
            verbs=verbs,
            include_examples=args.examples,
            overwrite=args.overwrite,
        )
    for name in dict.fromkeys(path.partition("/")[0] for path in paths):
        print_text(f"{args.out.rstrip('/')}/{name}")
