"""Read verb class memberships from VerbNet's XML or from a verb–class table."""

import os
import re
import tarfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from xml.etree import ElementTree

from verbspark.base.errors import InputError
from verbspark.runtime.external_files import open_local_path
from verbspark.text_io import total_rows
from verbspark.text_io.delimited import parse_integer, read_rows

_MAX_CLASS_FILE_BYTES = 16 * 2**20
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_COMPANION_PATTERN = re.compile(r"[^.].*\.(dtd|xsd)|(licen[cs]e|readme).*", re.IGNORECASE)
_COLUMN_ALIASES = {
    "verb": ("verbs", "lemma", "member"),
    "class": ("classes", "verb_class", "verbnet", "verbnet_class", "class_id", "label"),
    "subclass": (),
    "instances": ("count", "frequency"),
}


class Member(NamedTuple):
    """One verb in one class. The field names are stored."""

    verb: str  # in lower case; a phrase is joined by `_`, as in `give_back`
    verb_class: str  # for VerbNet, the top-level class's number: `13.1`
    subclass: str  # `13.1-1`; defaults to `verb_class`
    name: str  # `give-13.1`; defaults to `verb_class`
    instances: float = 1.0  # a table's `instances` column


def read_members(path: str | os.PathLike[str]) -> list[Member]:
    """Return the sorted members at `path`: VerbNet's XML (directory, archive or file) or a table.

    A table has the columns `verb` and `class`, and optionally `subclass` and `instances`.
    """
    with open_local_path(path) as local_path:
        if _is_xml_source(local_path):
            files = _read_files(local_path, _is_xml)
            members = {member for file in files for member in _read_xml_members(*file)}
        else:
            members = set(_read_table_members(local_path))
    if not members:
        raise InputError(path, None, "contains no VerbNet class file, and no verb–class rows")
    return sorted(members)


def read_class_files(path: str | os.PathLike[str]) -> dict[str, bytes]:
    """Return by base name the XML files at `path`, and their schemas and licence."""
    files: dict[str, bytes] = {}
    with open_local_path(path) as local_path:
        if not _is_xml_source(local_path):
            reason = "expected VerbNet's XML: a directory, an archive or a file"
            raise InputError(path, None, reason)
        for source, data in _read_files(local_path, lambda n: _is_xml(n) or _is_companion(n)):
            name = PurePosixPath(source).name
            if files.setdefault(name, data) != data and _is_xml(name):
                reason = "another file has that name: pass one VerbNet version"
                raise InputError(source, None, reason)
    return files


def _is_xml_source(path: Path) -> bool:
    if not path.exists():
        raise InputError(path, None, "no such file or directory")
    return path.is_dir() or path.name.lower().endswith((*_TAR_SUFFIXES, ".zip", ".xml"))


def _read_files(path: Path, is_selected: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    try:
        for source, file in _open_files(path, is_selected):
            data = file.read(_MAX_CLASS_FILE_BYTES + 1)
            if len(data) > _MAX_CLASS_FILE_BYTES:
                reason = f"the class file exceeds {_MAX_CLASS_FILE_BYTES >> 20} MiB"
                raise InputError(source, None, reason)
            yield source, data
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(path, None, f"the archive is truncated or corrupt: {error}") from error


def _open_files(path: Path, is_selected: Callable[[str], bool]) -> Iterator[tuple[str, IO[bytes]]]:
    if path.name.lower().endswith(_TAR_SUFFIXES):
        with tarfile.open(path) as archive:
            for entry in filter(tarfile.TarInfo.isfile, archive):
                if is_selected(entry.name) and (file := archive.extractfile(entry)):
                    yield f"{path}/{entry.name}", file
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zip_archive:
            for entry_info in zip_archive.infolist():
                if is_selected(entry_info.filename) and not entry_info.is_dir():
                    yield f"{path}/{entry_info.filename}", zip_archive.open(entry_info)
    else:
        for file_path in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if is_selected(file_path.name) and not file_path.is_dir():
                with file_path.open("rb") as local_file:
                    yield str(file_path), local_file


def _is_xml(name: str) -> bool:
    return name.lower().endswith(".xml") and not PurePosixPath(name).name.startswith(".")


def _is_companion(name: str) -> bool:
    return bool(_COMPANION_PATTERN.fullmatch(PurePosixPath(name).name))


def _read_xml_members(source: str, data: bytes) -> Iterator[Member]:
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise InputError(source, error.position[0], f"not well-formed XML: {error}") from error
    for class_element in root.iter("VNCLASS"):
        name = class_element.get("ID", "").strip()
        if not name:
            raise InputError(source, None, "a VNCLASS has no ID")
        for element in (class_element, *class_element.iter("VNSUBCLASS")):
            subclass = parse_class_number(element.get("ID", name).strip())
            for member in element.iterfind("MEMBERS/MEMBER[@name]"):
                verb = member.attrib["name"].strip().lstrip("?")  # "?" marks an uncertain member
                yield Member(normalize_verb(verb), parse_class_number(name), subclass, name)


def _read_table_members(path: Path) -> Iterator[Member]:
    counts: dict[tuple[str, str, str], float] = {}
    rows = list(read_rows(path, _COLUMN_ALIASES, ("verb", "class"), header_optional=True))
    if rows and _has_total_row(path, rows):
        rows.pop()
    for line, row in rows:
        if not row["verb"] or not row["class"]:
            raise InputError(path, line, "expected a verb and its class")
        if re.fullmatch(r"\d+(,\d+)+", row["class"]):
            raise InputError(
                path, line, f"the class {row['class']} has a comma: write it with a dot"
            )
        instance_count = parse_integer(row, "instances", path, line) if "instances" in row else 1
        key = normalize_verb(row["verb"]), row["class"], row.get("subclass") or row["class"]
        counts[key] = counts.get(key, 0.0) + instance_count
    for (verb, verb_class, subclass), count in counts.items():
        yield Member(verb, verb_class, subclass, verb_class, count)


def _has_total_row(path: Path, rows: list[tuple[int, dict[str, str]]]) -> bool:
    """Return whether the last of `rows` holds column totals. Raise `InputError` if ambiguous."""
    (line, last_row), data_rows = rows[-1], [row for _, row in rows[:-1]]
    has_total_label = re.match(total_rows.LABEL_PATTERN, last_row["verb"])
    if not has_total_label or any(row["class"] == last_row["class"] for row in data_rows):
        return False
    expected_totals = {
        name: (
            len(data_rows),
            round(sum(total_rows.parse_number(row[name]) for row in data_rows), 6),
        )
        for name in last_row
    }
    is_blank = not any(cell for name, cell in last_row.items() if name != "verb")
    is_total = is_blank or total_rows.is_total_row(last_row, "class", expected_totals, is_last=True)
    if is_total is None:
        raise InputError(path, line, total_rows.AMBIGUOUS_REASON)
    return is_total


def parse_class_number(class_id: str) -> str:
    """Return `13.1-1` for the `class_id` `give-13.1-1`."""
    return re.sub(r"^\D+-(?=\d)", "", class_id)


def normalize_verb(verb: str) -> str:
    """Return `verb` in the form of `Member.verb`."""
    return "_".join(unicodedata.normalize("NFKC", verb).lower().rstrip(".").split())
