"""SemLink's stand-off labels, in the formats of releases 1.1, 1.2.2c and 2."""

import os
import re
from typing import NamedTuple

from verbspark.base.errors import InputError
from verbspark.text_io.lines import iterate_lines

_LOCATION = r"(?P<file>\S+)\s+(?P<tree>\d{1,9})\s+(?P<leaf>\d{1,9})\s+"
_CLASS = r"(?P<verb_class>\d[\d.-]*|None)"
_LINE_PATTERNS = [
    re.compile(
        rf"{_LOCATION}\S+\s+(?P<verb>\S+)-v\s+{_CLASS}(\s+\S+\s+(?P<roleset>\S+))?(\s|$)", re.I
    ),
    re.compile(rf"{_LOCATION}\S+\s+(?P<roleset>(?P<verb>\S+)\.\w+);VN={_CLASS}(\s|$)", re.I),
    re.compile(rf"{_LOCATION}(?P<verb>\S+)\s+{_CLASS}(\s+\S+\s+(?P<roleset>\S+))?(\s|$)", re.I),
]


class Label(NamedTuple):
    document: str  # `wsj_0001`
    tree_index: int
    leaf_index: int  # counts empty elements too
    verb: str
    subclass: str  # `22.1-2-1`
    roleset: str | None

    @property
    def verb_class(self) -> str:
        return self.subclass.partition("-")[0]


def read_labels(path: str | os.PathLike[str]) -> list[Label]:
    """Return the labels in `path` that have a class, deduplicated and sorted by location."""
    labels: dict[tuple[str, int, int], Label] = {}
    for line_number, line in enumerate(map(str.strip, iterate_lines(path)), 1):
        if not line or line.startswith("#"):
            continue
        match = next(filter(None, (pattern.match(line) for pattern in _LINE_PATTERNS)), None)
        if not match:
            reason = "expected SemLink's file, sentence, token, verb and class, separated by spaces"
            raise InputError(path, line_number, reason)
        if match["verb_class"].lower() == "none":
            continue
        location = get_document_name(match["file"]), int(match["tree"]), int(match["leaf"])
        roleset = None if match["roleset"] in ("None", "null") else match["roleset"]
        label = Label(*location, match["verb"].lower(), match["verb_class"], roleset)
        if (subclass := labels.setdefault(location, label).subclass) != label.subclass:
            reason = f"an earlier line assigns this token class {subclass}, not {label.subclass}"
            raise InputError(path, line_number, reason)
    if not labels:
        raise InputError(path, None, "contains no label with a VerbNet class")
    return [labels[location] for location in sorted(labels)]


def get_document_name(path: str) -> str:
    """Return `wsj_0001` for a `path` such as `nw/wsj/00/wsj_0001.parse` or `WSJ_0001.MRG.gz`."""
    return re.split(r"[/\\]", path)[-1].partition(".")[0].lower()
