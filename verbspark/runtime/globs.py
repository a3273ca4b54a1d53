"""Expand a glob on Hadoop storage, by the rules of Python's `glob` and with `{a,b}` alternatives.

Hadoop's own expansion has no `**`, and fails on any name with a colon.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile

from verbspark.runtime.locations import iterate_ancestors, resolve_location
from verbspark.runtime.spark.hadoop import HadoopDirectory, get_entry
from verbspark.runtime.storage import FileEntry

_WILDCARD = re.compile(r"[*?\[]")
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")

Matches = dict[str, FileEntry | None]  # the entry of a directory is None


def expand_glob(pattern: str) -> Matches:
    """Return by resolved URI the entry of `pattern` if it exists, or else those of its matches."""
    uri = resolve_location(pattern)
    try:
        return {uri: get_entry(uri)}
    except FileNotFoundError:
        pass
    root = next(iterate_ancestors(uri))
    list_children = cache(lambda parent: HadoopDirectory(root + parent).list_children())
    matches = match_glob(uri.removeprefix(root), list_children)
    return {
        root + name: entry
        for name, entry in sorted(matches.items())
        if entry is None or not pattern.endswith("/")
    }


def match_glob(pattern: str, list_children: Callable[[str], Matches]) -> Matches:
    """Return the relative paths that match `pattern`, with their entries.

    `list_children` is `Directory.list_children` for a relative path: "", or one that ends in `/`.
    """

    def match_parts(parent: str, parts: Sequence[str]) -> Iterator[tuple[str, FileEntry | None]]:
        if not parts:
            yield parent.removesuffix("/"), None
            return
        part, is_recursive = parts[0], parts[0] == "**"
        if is_recursive:
            yield from match_parts(parent, parts[1:])
        for name, entry in list_children(parent).items():
            if not fnmatchcase(name, part) or (name[0] == "." and part[0] != "."):
                continue
            if entry is None:
                yield from match_parts(f"{parent}{name}/", parts if is_recursive else parts[1:])
            elif len(parts) == 1:
                yield parent + name, entry

    matches: Matches = {}
    for alternative in _expand_braces(pattern.replace("[^", "[!")):  # Hadoop's negation
        parts = [part for part in alternative.split("/") if part]
        # The directories before the first wildcard need not be listable.
        literals = list(takewhile(lambda part: not _WILDCARD.search(part), parts[:-1]))
        matches.update(match_parts("".join(f"{p}/" for p in literals), parts[len(literals) :]))
    return matches


def _expand_braces(pattern: str) -> set[str]:
    if not (braces := _INNERMOST_BRACES.search(pattern)):
        return {pattern}
    prefix, suffix = pattern[: braces.start()], pattern[braces.end() :]
    return {p for text in braces[1].split(",") for p in _expand_braces(prefix + text + suffix)}
