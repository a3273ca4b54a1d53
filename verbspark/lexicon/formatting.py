"""Display names of slots, frames and files, and normalisation of user input."""

import re
import unicodedata
from functools import cache
from pathlib import PurePosixPath

SUBJECT_SLOT = "subj"
_PLACEHOLDER_PATTERN = re.compile(r"<\w+>", re.ASCII)

# Slot -> (title, phrase type in a frame name).
_SLOT_DESCRIPTIONS = {
    SUBJECT_SLOT: ("subject", "NP"),
    "iobj": ("indirect object", "NP-dative"),
    "dobj": ("object", "NP"),
    "refl": ("reflexive", "REFL"),
    "pred": ("predicative", "PRED"),
    "ccomp": ("clause", "S"),
    "xcomp": ("non-finite clause", "VP"),
}


def normalize_user_input(text: str) -> str:
    """Strip `text`, convert it to NFC as in a run's tables, and replace lone surrogates."""
    return unicodedata.normalize("NFC", text.strip()).encode(errors="replace").decode()


def get_base_name(location: object) -> str:
    """Return the last path component of `location`. Published pages must not show directories."""
    return PurePosixPath(str(location)).name


def is_word(filler: str) -> bool:
    """Return whether `filler` is a corpus word, as opposed to a placeholder such as `<name>`."""
    return not _PLACEHOLDER_PATTERN.fullmatch(filler)


@cache
def _describe_slot(slot: str) -> tuple[str, str]:
    prefix, _, preposition = slot.partition("_")
    preposition = preposition.replace("_", " ")
    if prefix == "prep" and preposition:
        return f"“{preposition}”", f"{preposition} NP"
    if prefix == "prepc" and preposition:
        return f"“{preposition}” clause", f"{preposition} S"
    return _SLOT_DESCRIPTIONS.get(slot, (slot, slot))


def format_slot_title(slot: str) -> str:
    """Return the display title of `slot`, such as `object` for `dobj`."""
    return _describe_slot(slot)[0]


@cache
def _format_complements(pattern: str) -> str:
    slots = [slot for slot in pattern.split("/") if slot not in ("", SUBJECT_SLOT)]
    return "".join(f" {_describe_slot(slot)[1]}" for slot in slots)


def format_frame_name(pattern: str, particle: str | None, voice: str | None) -> str:
    """Return `NP V-up NP with NP` for the `pattern` `subj/dobj/prep_with` and the `particle` `up`.

    A passive `voice` appends `(passive)`. The subject is always included, because its presence in
    a parse is nearly independent of the verb.
    """
    verb = f"V-{particle}" if particle else "V"
    return f"NP {verb}{_format_complements(pattern)}{' (passive)' if voice == 'passive' else ''}"
