"""The ids of senses or classes, with their annotations, as edits are applied in order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from verbspark.base.schemas import ANNOTATIONS
from verbspark.run.edits import StoredEdit


class Inventory:
    """`noun` is `sense` or `class`: the key of `StoredEdit.parameters` that has the edited id."""

    def __init__(self, noun: str, ids: Iterable[str]) -> None:
        self.noun, self.ids = noun, set(ids)
        self.reasons: dict[int, str] = {}  # by edit number, why all or part of it does not apply
        self._merge_targets: dict[str, str] = {}
        self._edits: dict[str, list[StoredEdit]] = defaultdict(list)
        self._marks: dict[str, list[str]] = defaultdict(list)
        self._sources: dict[str, dict[str, StoredEdit]] = defaultdict(dict)  # by id and field

    def require_ids(self, edit: StoredEdit, *ids: str) -> list[str]:
        """Return those of `ids` that exist, and record any others as the reason of `edit`."""
        if missing_ids := [name for name in ids if name not in self.ids]:
            self.reasons[edit.number] = (
                f"there is no longer a {self.noun} {' or '.join(missing_ids)}"
            )
        return [name for name in ids if name in self.ids]

    def record_edit(self, edit: StoredEdit, mark: str | None) -> None:
        """Add the id of `edit` with `mark`, and its name and definition."""
        target = edit.parameters[self.noun]
        self.ids.add(target)
        self._edits[target].append(edit)
        fields = [field for field in ("name", "definition") if field in edit.parameters]
        self._sources[target] |= dict.fromkeys(fields, edit)
        self._marks[target] += [*([mark] if mark else []), *fields]

    def merge_members(self, edit: StoredEdit) -> list[str]:
        """Apply the merge `edit` to those of its members that exist, and return them."""
        target, members = edit.parameters[self.noun], edit.parameters["members"]
        members = self.require_ids(edit, *members)
        for member in (member for member in members if member != target):
            self.ids.remove(member)
            self._merge_targets[member] = target
            self._sources[target] = self._sources[member] | self._sources[target]
            self._marks[target] += list(self._sources[member])
        if members:
            self.record_edit(edit, "merge")
        return members

    def resolve_id(self, name: str) -> str:
        """Return the id that `name` has been merged into, or else `name`."""
        while name in self._merge_targets:
            name = self._merge_targets[name]
        return name

    def add_mark(self, name: str, mark: str) -> None:
        self._marks[self.resolve_id(name)].append(mark)

    def build_annotations(self, ids: Sequence[str], scopes: Sequence[Any]) -> pa.Table:
        """Return the `ANNOTATIONS` of the final `ids`, whose names must differ within `scopes`.

        Record a reason for each edit of an id that is not among them, and for a repeated name.
        """
        scopes_by_id, unit = dict(zip(ids, scopes, strict=True)), _UNITS[self.noun]
        for name, edits in self._edits.items():
            if (target := self.resolve_id(name)) not in scopes_by_id:
                for edit in edits:
                    reason = (
                        f"the {self.noun} {edit.parameters.get('name', target)!r} has no {unit}"
                    )
                    self.reasons.setdefault(edit.number, reason)
        naming_edits = {name: s["name"] for name, s in self._sources.items() if "name" in s}
        ids_by_name: dict[tuple[Any, str], str] = {}
        for name in sorted(
            naming_edits.keys() & scopes_by_id, key=lambda n: naming_edits[n].number
        ):
            edit = naming_edits[name]
            first_id = ids_by_name.setdefault((scopes_by_id[name], edit.parameters["name"]), name)
            if first_id != name:
                self.reasons[edit.number] = f"the {self.noun} {first_id} already has that name"
                del self._sources[name]["name"]
        rows = [
            {field: edit.parameters[field] for field, edit in self._sources[name].items()}
            | {"edits": list(dict.fromkeys(self._marks[name]))}
            for name in ids
        ]
        return pa.Table.from_pylist(rows, ANNOTATIONS)


_UNITS = {"sense": "instances", "class": "senses"}
