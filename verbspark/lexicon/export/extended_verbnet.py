"""A copy of the user's VerbNet XML, with the accepted suggestions as new members.

Members are inserted into the original bytes, so that a diff shows nothing else.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from xml.parsers import expat
from xml.sax.saxutils import escape

from verbspark.base.errors import InputError, VerbsparkError
from verbspark.base.plurals import format_count
from verbspark.corpus.verbnet import normalize_verb, parse_class_number, read_class_files
from verbspark.runtime.storage import Location
from verbspark.runtime.store import StageSpec, Store, compute_digest

_MEMBERS_TAG_PATTERN = re.compile(rb"<MEMBERS[^>]*?(/?)>(\s*)")

log = logging.getLogger(__name__)


@dataclass
class _MemberList:
    """The `MEMBERS` element of a class or subclass."""

    class_id: str
    file_name: str
    offset: int  # of its start tag, in bytes
    encoding: str
    members: list[dict[str, str]] = field(default_factory=list)  # their attributes
    new_members: list[dict[str, str]] = field(default_factory=list)


def list_accepted_members(entries: Iterable[tuple[str, dict[str, Any]]]) -> list[tuple[str, str]]:
    """Return the verb and class of each `accept` in `entries` that no later `reject` withdraws.

    Each of `entries` is an edit's kind and its table, in the order of application.
    """
    class_ids: dict[tuple[str, str | None], list[str]] = {}
    for kind, entry in entries:
        if kind in ("accept", "reject"):
            key = normalize_verb(entry["verb"]), entry.get("sense")
            is_accepted = kind == "accept"
            class_ids[key] = (
                [*class_ids.get(key, ()), entry["class"].strip()] if is_accepted else []
            )
    return sorted({(verb, class_id) for (verb, _), ids in class_ids.items() for class_id in ids})


def export_extended_verbnet(
    path: str,
    members: Sequence[tuple[str, str]],
    output_directory: Location,
    *,
    overwrite: bool = False,
) -> None:
    """Atomically copy the VerbNet at `path` to `output_directory`, and add `members` to it.

    Each of `members` is a verb and the id or number of a class or subclass.
    """
    if not members:
        raise VerbsparkError(
            "no suggestion is accepted: apply [[accept]] edits to the run, or pass --edits"
        )
    files = read_class_files(path)
    member_lists = [
        member_list
        for name, data in files.items()
        if PurePosixPath(name).suffix.lower() == ".xml"
        for member_list in _find_member_lists(path, name, data)
    ]
    _add_members(path, member_lists, members)
    for member_list in reversed(member_lists):  # an insertion shifts the later offsets
        if member_list.new_members:
            name = member_list.file_name
            files[name] = _insert_members(path, files[name], member_list)

    store = Store(output_directory)
    digest = compute_digest({name: data.decode("latin-1") for name, data in files.items()})
    spec = StageSpec(
        "export",
        directories=("",),
        settings={},
        find_changes=lambda old: ["its content differs"] * (old["source"] != digest),
        overwrite=overwrite,
    )
    if not store.is_up_to_date(spec):
        with store.write_stage(spec) as writer:
            for name, data in files.items():
                writer.write_bytes(name, data)
            writer.metadata["source"] = digest
    new_count = sum(len(member_list.new_members) for member_list in member_lists)
    log.info("export: added %s", format_count(new_count, "member"))


def _find_member_lists(path: str, file_name: str, data: bytes) -> list[_MemberList]:
    parser, encodings = expat.ParserCreate(), ["utf-8"]
    member_lists: list[_MemberList] = []
    open_ids: list[str] = []  # the `ID` of each open element

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if tag == "MEMBERS" and open_ids:
            offset = parser.CurrentByteIndex
            member_lists.append(_MemberList(open_ids[-1], file_name, offset, encodings[-1]))
        elif tag == "MEMBER" and member_lists:
            member_lists[-1].members.append(attributes)
        open_ids.append(attributes.get("ID", "").strip())

    parser.XmlDeclHandler = lambda _, encoding, __: encodings.append(encoding or "utf-8")
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda _: open_ids.pop()
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        reason = f"not well-formed XML: {error}"
        raise InputError(f"{path}/{file_name}", error.lineno, reason) from error
    return member_lists


def _add_members(
    path: str, member_lists: list[_MemberList], members: Sequence[tuple[str, str]]
) -> None:
    """Append each of `members` to the `new_members` of its class, unless the class has it."""
    lists_by_id = {parse_class_number(item.class_id): item for item in member_lists}
    lists_by_id |= {item.class_id: item for item in member_lists}
    old_members = [member for item in member_lists for member in item.members]
    used_keys = {member["verbnet_key"] for member in old_members if "verbnet_key" in member}
    for verb, class_id in members:
        if (member_list := lists_by_id.get(class_id)) is None:
            raise InputError(
                path, None, f"has no class {class_id!r}, in which {verb!r} is accepted"
            )
        names = (item.get("name", "") for item in member_list.members + member_list.new_members)
        if verb in (normalize_verb(name.lstrip("?")) for name in names):
            log.info("export: %s already has %s", member_list.class_id, verb)
            continue
        # NLTK indexes a member only if `name` and `wn` come first, and another attribute follows.
        attributes = {"name": verb, "wn": "", "grouping": ""}
        if used_keys:  # VerbNet 3.4 numbers each verb's memberships
            keys = (f"{verb}#{number}" for number in range(1, len(used_keys) + 2))
            key = next(key for key in keys if key not in used_keys)
            used_keys.add(key)
            attributes |= {"fn_mapping": "None", "verbnet_key": key, "features": ""}
        member_list.new_members.append(attributes)


def _insert_members(path: str, data: bytes, member_list: _MemberList) -> bytes:
    if not (tag := _MEMBERS_TAG_PATTERN.match(data, member_list.offset)):
        raise InputError(f"{path}/{member_list.file_name}", None, "save it in UTF-8")
    is_empty_element, indentation = tag.groups()
    elements = b"".join(
        _format_member(attributes).encode(member_list.encoding, "xmlcharrefreplace") + indentation
        for attributes in member_list.new_members
    )
    if is_empty_element:
        elements = b"<MEMBERS>" + indentation + elements + b"</MEMBERS>" + indentation
    return data[: tag.start() if is_empty_element else tag.end()] + elements + data[tag.end() :]


def _format_member(attributes: dict[str, str]) -> str:
    quotes = {'"': "&quot;"}
    pairs = (f'{name}="{escape(value, quotes)}"' for name, value in attributes.items())
    return f"<MEMBER {' '.join(pairs)}/>"
