"""The entries of a lexicon. `docs/python.md` describes each field."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Frame:
    frame: str  # such as `NP V NP with NP`
    count: int
    senses: int  # the number of senses of the verb or class that have the frame


@dataclass(frozen=True)
class Filler:
    filler: str
    count: int
    score: float  # logDice
    senses: int


@dataclass(frozen=True)
class Slot:
    slot: str
    title: str
    count: int
    fillers: list[Filler]


@dataclass(frozen=True)
class Span:
    """A verb's argument, as `text[start:end]`."""

    slot: str
    start: int
    end: int


@dataclass(frozen=True)
class Example:
    text: str
    start: int  # the verb is `text[start:end]`
    end: int
    args: list[Span]
    source: str  # the file's base name
    position: int
    sentence: str | None
    count: int
    frame: str


@dataclass(frozen=True)
class Neighbour:
    verb: str
    sense: str
    label: str
    similarity: float


@dataclass(frozen=True)
class Sense:
    verb: str
    sense: str
    label: str
    substitutes: list[str]  # other verbs that fit the sense's contexts; only from an encoder
    count: int
    share: float  # of its verb's instances
    verb_class: str | None
    class_mates: list[str]  # the most frequent other verbs of the class
    frames: list[Frame]
    slots: list[Slot]
    examples: list[Example]
    neighbours: list[Neighbour]
    name: str | None
    definition: str | None
    edits: list[str]  # how it was edited, such as `merge`


@dataclass(frozen=True)
class Verb:
    verb: str
    count: int
    senses: list[Sense]


@dataclass(frozen=True)
class Member:
    verb: str
    sense: str
    label: str
    count: int


@dataclass(frozen=True)
class VerbClass:
    verb_class: str
    label: str
    count: int
    members: list[Member]
    frames: list[Frame]
    slots: list[Slot]
    name: str | None
    definition: str | None
    edits: list[str]  # how it was edited, such as `merge`


@dataclass(frozen=True)
class Edit:
    number: int
    kind: str
    entry: dict[str, Any]  # the TOML table as written
    reason: str | None  # why all or part of it no longer applies


@dataclass(frozen=True)
class Use:
    """A sense that takes the queried filler in `slot`."""

    slot: str
    verb: str
    sense: str
    count: int
    score: float  # logDice


_NESTED_TYPES: dict[str, type] = {
    "frames": Frame,
    "fillers": Filler,
    "slots": Slot,
    "args": Span,
    "examples": Example,
    "neighbours": Neighbour,
    "members": Member,
}


def build_entry(entry_type: type, row: dict[str, Any]) -> Any:
    """Convert `row`, from a nested Arrow table, to the dataclass `entry_type`."""
    nested_entries = {
        name: [build_entry(_NESTED_TYPES[name], item) for item in row[name]]
        for name in row.keys() & _NESTED_TYPES.keys()
    }
    return entry_type(**row | nested_entries)
