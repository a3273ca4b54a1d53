"""Read and validate a TOML file of edits. `docs/editing.md` describes the format."""

import difflib
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from verbspark.base.errors import UsageError
from verbspark.run.settings import read_toml, read_toml_text


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_line(value: Any) -> bool:
    return _is_text(value) and all(unicodedata.category(c) != "Cc" for c in value)


def _is_example(value: Any) -> bool:
    if not isinstance(value, dict):
        return _is_text(value)
    is_start_valid = type(value.get("start", 0)) is int
    return value.keys() <= {"text", "start"} and _is_text(value.get("text")) and is_start_valid


def _is_list(value: Any, is_item: Callable[[Any], bool], min_length: int = 1) -> bool:
    return isinstance(value, list) and len(value) >= min_length and all(map(is_item, value))


_EXAMPLE = 'a sentence, or { text = "...", start = N }'
# The keys that share a type, its predicate, and its description.
_VALUE_TYPES: list[tuple[str, Callable[[Any], bool], str]] = [
    ("verb sense id to class frame", _is_text, "a non-empty string"),
    ("name definition", _is_line, "a non-empty string of one line"),
    ("fillers", lambda v: _is_list(v, _is_text), 'a list such as ["dobj:election"]'),
    ("senses classes", lambda v: _is_list(v, _is_text, 2), "a list of two or more ids"),
    ("example", _is_example, _EXAMPLE),
    ("examples counterexamples", lambda v: _is_list(v, _is_example), f"a list, each {_EXAMPLE}"),
    ("exact keep_rest", lambda v: isinstance(v, bool), "true or false"),
    ("edit", lambda v: type(v) is int, "the number of an edit"),
]
_TYPES_BY_KEY = {key: (test, text) for keys, test, text in _VALUE_TYPES for key in keys.split()}

# By kind: the required keys, of which `a|b` means exactly one, and the optional keys.
_KEYS = {
    "revert": ("edit", ""),
    "drop": ("verb", ""),
    "split": (
        "verb|sense name fillers|frame|examples",
        "definition counterexamples keep_rest exact",
    ),
    "merge": ("senses|classes", "name definition"),
    "move": ("example to", ""),
    "hide": ("verb example", ""),
    "sense": ("id", "name definition class"),
    "class": ("", "id name definition"),
    "accept": ("verb class", "sense"),
    "reject": ("verb", "sense"),
}
_PREREQUISITES = {"counterexamples": "examples", "keep_rest": "examples", "exact": "fillers"}


@dataclass(frozen=True)
class Entry:
    kind: str
    values: dict[str, Any]
    location: str  # such as `edits.toml:12: [[split]] 2`

    def create_error(self, reason: str) -> UsageError:
        return UsageError(f"{self.location}: {reason}")


def read_entries(path: str | os.PathLike[str]) -> list[Entry]:
    """Return the entries of the file `path` in the order of application, or raise `UsageError`."""
    tables = read_toml(path)
    entries = list(_iterate_entries(path, tables))
    if not entries:
        raise UsageError(f"{path} has no edits: expected entries such as [[merge]] or [[split]]")
    for entry in entries:
        _validate_entry(entry)
    return sorted(entries, key=_get_phase)


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return `; did you mean ...?` with the one of `known_names` nearest to `name`, or ""."""
    matches = difflib.get_close_matches(name.lower()[:100], list(known_names), 1)
    return f"; did you mean {matches[0]!r}?" if matches else ""


def _iterate_entries(path: str | os.PathLike[str], tables: dict[str, Any]) -> Iterator[Entry]:
    lines = read_toml_text(path).split("\n")
    for kind, items in tables.items():
        header = re.compile(rf"\s*(\[\[?\s*)?{re.escape(kind)}\s*(?(1)\]|=\s*\[\s*\{{)")
        locations = [f"{path}:{n}" for n, line in enumerate(lines, 1) if header.match(line)]
        location = locations[0] if locations else path
        if kind not in _KEYS:
            hint = format_suggestion(kind, _KEYS) or f"; expected {', '.join(_KEYS)}"
            raise UsageError(f"{location}: there is no kind of edit {kind!r}{hint}")
        if not _is_list(items, lambda item: isinstance(item, dict), 0):
            raise UsageError(f"{location}: start each {kind} with [[{kind}]], in double brackets")
        for index, values in enumerate(items):
            location = locations[index] if len(locations) == len(items) else path
            yield Entry(kind, values, f"{location}: [[{kind}]] {index + 1}")


def _validate_entry(entry: Entry) -> None:
    required, optional = (keys.split() for keys in _KEYS[entry.kind])
    choices, values = [keys.split("|") for keys in required], entry.values
    known_keys = [*(key for keys in choices for key in keys), *optional]
    for key, value in values.items():
        if key not in known_keys:
            hint = format_suggestion(key, known_keys) or f"; expected {', '.join(known_keys)}"
            raise entry.create_error(f"unknown key {key!r}{hint}")
        is_valid, description = _TYPES_BY_KEY[key]
        if not is_valid(value):
            raise entry.create_error(f"{key} must be {description}, not {value!r:.200}")
        if _PREREQUISITES.get(key, key) not in values:
            raise entry.create_error(f"{key} needs {_PREREQUISITES[key]}")
    for keys in choices:
        if len(values.keys() & keys) != 1:
            raise entry.create_error(
                f"needs {'exactly one of ' * (len(keys) > 1)}{', '.join(keys)}"
            )
    if values.keys() == {"id"}:
        raise entry.create_error(f"needs one of {', '.join(k for k in optional if k != 'id')}")
    if not values.keys() & {"id", "name"} and entry.kind == "class":
        raise entry.create_error("needs the id of a class, or the name of a new one")


def _get_phase(entry: Entry) -> int:
    """A class is created before `sense` entries use it, and merged and named after them."""
    kinds = list(_KEYS)
    if entry.kind == "class":
        return len(kinds) if "id" in entry.values else kinds.index("hide")
    return kinds.index("class" if "classes" in entry.values else entry.kind)
