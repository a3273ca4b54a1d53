"""Convert the entries of a file to stored edits, by resolving their references against a run."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.editing.edits_file import Entry, format_suggestion
from verbspark.lexicon.formatting import format_frame_name, normalize_user_input
from verbspark.lexicon.lexicon import Lexicon
from verbspark.lexicon.reading import read_sense_rows
from verbspark.run.edits import StoredEdit, load_edits
from verbspark.runtime.store import compute_digest
from verbspark.senses.corrections.rules import build_frame_keys

_ANNOTATION_KEYS = ("name", "definition")
_ID_DIGITS = 5


def resolve_entries(
    lexicon: Lexicon, entries: Sequence[Entry]
) -> tuple[list[StoredEdit], dict[int, Entry]]:
    """Return the edits of `lexicon` followed by `entries`, and the entries by edit number.

    Reverted edits are omitted. Their `revert` stays, so that no number is reused.
    """
    edits = load_edits(lexicon.run)
    last_number, last_file = (edits[-1].number, edits[-1].file_number) if edits else (0, 0)
    resolver = _Resolver(lexicon, edits)
    entries_by_number = dict(enumerate(entries, last_number + 1))
    for number, entry in entries_by_number.items():
        parameters = resolver.resolve_entry(entry)
        edits.append(StoredEdit(number, last_file + 1, entry.kind, entry.values, parameters))
    reverted = {edit.parameters["edit"] for edit in edits if edit.kind == "revert"}
    return [edit for edit in edits if edit.number not in reverted], entries_by_number


class _Resolver:
    """Tracks what the ids and names of `lexicon` refer to, as the entries of one file change it."""

    entry: Entry  # the one being resolved

    def __init__(self, lexicon: Lexicon, edits: Sequence[StoredEdit]) -> None:
        self.lexicon = lexicon
        self.revertible_edits = {edit.number: edit for edit in edits if edit.kind != "revert"}
        self.created_ids: set[str] = set()
        rows = lexicon.senses.to_pylist()
        self.verbs = {row["sense"]: row["verb"] for row in rows}
        self.dropped_verbs: set[str] = set()
        # By noun, the id that each id or name stands for.
        self.ids = {
            "verb": {verb: verb for verb in lexicon.verbs},
            "sense": {
                f"{row['verb']}:{row['name']}": row["sense"] for row in rows if row.get("name")
            }
            | {sense: sense for sense in self.verbs},
            "class": {row["class_name"]: row["verb_class"] for row in rows if row.get("class_name")}
            | {class_id: class_id for class_id in lexicon.classes},
        }

    def resolve_entry(self, entry: Entry) -> dict[str, Any]:
        """Return `StoredEdit.parameters`. Its `sense` or `class` is the id that `entry` edits."""
        self.entry, values = entry, entry.values
        result = {k: normalize_user_input(values[k]) for k in _ANNOTATION_KEYS if k in values}
        result |= self._resolve_ids()
        if "sense" in result:
            result["verb"] = self.verbs[result["sense"]]
        if result.get("verb") in self.dropped_verbs:
            raise entry.create_error(f"this file also drops the verb {result['verb']!r}")
        if entry.kind == "drop":
            self.dropped_verbs.add(result["verb"])
        if "name" in result and "sense" in result:
            self.ids["sense"][f"{result['verb']}:{result['name']}"] = result["sense"]
        elif "name" in result:
            self._register_class_name(result["name"], result["class"])
        return result | self._resolve_criteria(result.get("verb", ""))

    def _resolve_ids(self) -> dict[str, Any]:
        values = self.entry.values
        match self.entry.kind:
            case "revert" if values["edit"] not in self.revertible_edits:
                raise self.entry.create_error(
                    f"{self.lexicon.run} has no edit {values['edit']} that can be reverted: "
                    "`verbspark show RUN --edits` lists the numbers"
                )
            case "revert":
                del self.revertible_edits[values["edit"]]
                return dict(values)
            case "accept" | "reject":  # decisions on `suggest`, which only `export` reads
                return {}
            case "drop" | "hide":
                return {"verb": self._find_id("verb", values["verb"])}
            case "split":
                source = self._find_id("sense", values["sense"]) if "sense" in values else None
                verb = self.verbs[source] if source else self._find_id("verb", values["verb"])
                sense = self._create_id("sense", f"{verb}.e")
                self.verbs[sense] = verb
                return {"sense": sense, "source": source}
            case "merge" if "senses" in values:
                return self._merge_ids("sense", values["senses"])
            case "merge":
                return self._merge_ids("class", values["classes"])
            case "move":
                return {"sense": self._find_id("sense", values["to"])}
            case "sense":
                ids = {"sense": values["id"], "class": values.get("class")}
                return {noun: self._find_id(noun, name) for noun, name in ids.items() if name}
        if "id" in values:
            return {"class": self._find_id("class", values["id"])}
        self._require_classes()
        return {"class": self._create_id("class", "e")}

    def _create_id(self, noun: str, prefix: str) -> str:
        """Derive the id from the entry, so that no other run can give it another meaning."""
        values = {key: value for key, value in self.entry.values.items() if key != "definition"}
        new_id = prefix + compute_digest(values)[:_ID_DIGITS]
        old_ids = (edit.parameters.get(noun) for edit in self.revertible_edits.values())
        if new_id in self.created_ids or new_id in old_ids:
            raise self.entry.create_error(f"an earlier edit has already created it, as {new_id}")
        self.created_ids.add(new_id)
        return new_id

    def _find_id(self, noun: str, name: str) -> str:
        if noun == "class":
            self._require_classes()
        ids, name = self.ids[noun], normalize_user_input(name)
        if (resolved_id := ids.get(name) or ids.get(name.lower())) is None:
            hint = format_suggestion(name, ids)
            raise self.entry.create_error(f"{self.lexicon.run} has no {noun} {name!r}{hint}")
        return resolved_id

    def _require_classes(self) -> None:
        if not self.lexicon.classes:
            raise self.entry.create_error(
                f"{self.lexicon.run} has no classes: run that stage first"
            )

    def _register_class_name(self, name: str, class_id: str) -> None:
        if self.ids["class"].get(name) == name != class_id:
            raise self.entry.create_error(f"the name {name!r} is the id of another class")
        self.ids["class"][name] = class_id

    def _merge_ids(self, noun: str, names: list[str]) -> dict[str, Any]:
        ids = list(dict.fromkeys(self._find_id(noun, name) for name in names))
        if len(ids) < 2:
            raise self.entry.create_error(f"all of its ids stand for the {noun} {ids[0]}")
        if noun == "sense" and len({self.verbs[sense] for sense in ids}) > 1:
            raise self.entry.create_error(
                f"{', '.join(ids)} are senses of different verbs: put them in one class instead"
            )
        self.ids[noun] |= {name: ids[0] for name, old in self.ids[noun].items() if old in ids}
        return {noun: ids[0], "members": ids}

    def _resolve_criteria(self, verb: str) -> dict[str, Any]:
        values, result = self.entry.values, dict[str, Any]()
        for key in ("example", "examples", "counterexamples"):
            if key in values and not self.lexicon.run.has_text():
                reason = f"{self.lexicon.run} holds no sentences: it was made with --no-keep-text"
                raise self.entry.create_error(reason)
            if key in values:
                items = [values[key]] if key == "example" else values[key]
                examples = [item if isinstance(item, dict) else {"text": item} for item in items]
                result["examples" if key == "example" else key] = examples
        if "fillers" in values:
            result["fillers"] = self._resolve_fillers(verb, values["fillers"])
        if "frame" in values:
            result["frame_keys"] = self._resolve_frame(verb, normalize_user_input(values["frame"]))
        return result

    def _read_patterns(self, verb: str) -> pa.Table:
        sense_ids = self.lexicon.select_senses("verb", verb)["sense"].to_pylist()
        return read_sense_rows(self.lexicon.run, "profiles/patterns", sense_ids)

    def _resolve_fillers(self, verb: str, features: list[str]) -> list[list[str]]:
        """Split each of `features` into a slot and a filler. Either may contain a colon."""
        patterns = self._read_patterns(verb)["pattern"]
        slots = sorted(set(pc.list_flatten(pc.split_pattern(patterns, "/")).to_pylist()) - {""})
        known_fillers = set(self.lexicon.run.read_table("profiles/totals")["filler"].to_pylist())
        pairs = []
        for feature in map(normalize_user_input, features):
            slot = max(
                (s for s in slots if feature.lower().startswith(f"{s}:")), key=len, default=""
            )
            if not slot:
                raise self.entry.create_error(
                    f"{feature!r} must be SLOT:FILLER, with a slot of {verb!r}"
                    + (
                        format_suggestion(feature.partition(":")[0], slots)
                        or f", such as {slots[0]}"
                    )
                )
            filler = feature[len(slot) + 1 :].strip()
            filler = filler if filler in known_fillers else filler.lower()
            if filler not in known_fillers:
                hint = format_suggestion(filler, known_fillers)
                raise self.entry.create_error(f"the corpus has no filler {filler!r}{hint}")
            pairs.append([slot, filler])
        return pairs

    def _resolve_frame(self, verb: str, frame: str) -> list[str]:
        patterns = self._read_patterns(verb)
        columns = [patterns[name] for name in ("pattern", "particle", "voice")]
        names = list(map(format_frame_name, *(column.to_pylist() for column in columns)))
        keys = build_frame_keys(*columns).to_pylist()
        if frame not in names:
            hint = format_suggestion(frame, set(names))
            raise self.entry.create_error(f"the verb {verb!r} has no frame {frame!r}{hint}")
        return sorted({key for key, name in zip(keys, names, strict=True) if name == frame})
