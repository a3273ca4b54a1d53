"""Translate edits into the rules that relabel the instances of an induced model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.embedding import normalize_rows
from verbspark.base.schemas import INSTANCES
from verbspark.editing.inventory import Inventory
from verbspark.run.edits import StoredEdit
from verbspark.run.training_labels import get_labels
from verbspark.senses.corrections import rules
from verbspark.senses.corrections.embedding import ArgumentEmbedder
from verbspark.senses.corrections.model import Corrections
from verbspark.senses.interface import InstanceEmbedder, SenseModel
from verbspark.senses.profiles import SenseProfiles

_MIN_FILLER_COSINE = 0.5


class RuleBuilder:
    """Builds the rules of `edits` for the induced `model` and its `profiles`.

    `quoted` and `sample` are the result of `collect_instances`.
    """

    def __init__(
        self,
        edits: Sequence[StoredEdit],
        model: SenseModel,
        profiles: SenseProfiles,
        quoted: pa.Table,
        sample: pa.Table,
    ) -> None:
        self.edits = [edit for edit in edits if "verb" in edit.parameters]
        self.model, self.profiles, self.quoted, self.sample = model, profiles, quoted, sample
        # Both by working index.
        self.sense_ids: list[str] = profiles.senses["sense"].to_pylist()
        self.verbs: list[str] = profiles.senses["verb"].to_pylist()
        self.inventory = Inventory("sense", self.sense_ids)
        self.dropped_verbs = {edit.parameters["verb"] for edit in edits if edit.kind == "drop"}
        self._indices = {sense: index for index, sense in enumerate(self.sense_ids)}
        self._rules: dict[str, list[rules.Rule]] = {}
        self._embedder: InstanceEmbedder | None = None

    def build_corrections(self) -> Corrections:
        """Apply the edits to `inventory`, add the senses that they create, and return the rules."""
        known_verbs, applied_edits = set(self.verbs), []
        for edit in self.edits:
            verb = edit.parameters["verb"]
            if verb not in known_verbs or (verb in self.dropped_verbs and edit.kind != "drop"):
                self.inventory.reasons[edit.number] = f"there is no longer a verb {verb!r}"
            else:
                self._add_edit(edit)
                applied_edits.append(edit)
        for edit in (edit for edit in applied_edits if edit.kind == "hide"):
            labels = self._label_rows(self.quoted, edit.parameters["verb"])
            mask = rules.match_sentences(labels.batch, *_get_keys(edit.parameters["examples"]))
            for sense_index in labels.senses[mask & (labels.senses >= 0)]:
                self.inventory.add_mark(self.sense_ids[sense_index], "hide")
        return Corrections(self._rules, self._embedder)

    def _add_edit(self, edit: StoredEdit) -> None:
        parameters, inventory = edit.parameters, self.inventory
        match edit.kind:
            case "merge" if members := inventory.merge_members(edit):
                sources = [self._indices[member] for member in members]
                self._add_rule(edit, rules.MergeRule(sources, self._get_target(edit)))
            case "move" if inventory.require_ids(edit, parameters["sense"]):
                inventory.record_edit(edit, "move")
                keys = _get_keys(parameters["examples"])
                self._add_rule(edit, rules.SentenceRule(*keys, self._get_target(edit)))
            case "sense" if inventory.require_ids(edit, parameters["sense"]):
                inventory.record_edit(edit, None)
            case "split" if not parameters["source"] or inventory.require_ids(
                edit, parameters["source"]
            ):
                inventory.record_edit(edit, "split")
                self._add_split(edit, self._indices.get(parameters["source"]))

    def _add_rule(self, edit: StoredEdit, rule: rules.Rule) -> None:
        self._rules.setdefault(edit.parameters["verb"], []).append(rule)

    def _get_target(self, edit: StoredEdit) -> int:
        """Return the working index of the sense of `edit`, appending one if necessary."""
        sense = edit.parameters["sense"]
        if sense not in self._indices:
            self._indices[sense] = len(self.sense_ids)
            self.sense_ids.append(sense)
            self.verbs.append(edit.parameters["verb"])
        return self._indices[sense]

    def _list_splits(self, verb: str, key: str) -> list[StoredEdit]:
        splits = (edit for edit in self.edits if edit.kind == "split")
        return [e for e in splits if e.parameters["verb"] == verb and key in e.parameters]

    def _add_split(self, edit: StoredEdit, source: int | None) -> None:
        parameters, target = edit.parameters, self._get_target(edit)
        if "frame_keys" in parameters:
            self._add_rule(edit, rules.FrameRule(source, target, parameters["frame_keys"]))
        elif "fillers" in parameters:
            selections = {rules.LISTED: dict.fromkeys(map(tuple, parameters["fillers"]), 1.0)}
            if not edit.entry.get("exact"):
                selections[rules.SIMILAR] = self._find_similar_fillers(edit)
            for priority, scores in selections.items():
                slots, fillers = ([pair[i] for pair in scores] for i in (0, 1))
                rule = rules.FillerRule(
                    source, target, slots, fillers, [*scores.values()], priority
                )
                self._add_rule(edit, rule)
        else:
            group = [
                other
                for other in self._list_splits(parameters["verb"], "examples")
                if (other.file_number, other.parameters["source"])
                == (edit.file_number, parameters["source"])
            ]
            if edit is group[0]:
                self._add_example_splits(group, source)

    def _add_example_splits(self, group: list[StoredEdit], source: int | None) -> None:
        """Add one rule in which the splits of `group` compete, and rules for their examples."""
        model = self.model
        embedder = model if isinstance(model, InstanceEmbedder) else self._argument_embedder
        self._embedder = embedder
        examples, counterexamples = {}, []
        for edit in group:
            for key, target in (("examples", self._get_target(edit)), ("counterexamples", None)):
                if instances := edit.parameters.get(key):
                    vectors = embedder.embed_instances(
                        pa.RecordBatch.from_pylist(instances, INSTANCES)
                    )
                    if target is None:
                        counterexamples.append(vectors)
                    else:
                        examples[target] = vectors
                    self._add_rule(edit, rules.SentenceRule(*_get_keys(instances), target))
        rest = None
        if all(edit.entry.get("keep_rest", True) for edit in group):
            rest = self._label_rows(self.sample, group[0].parameters["verb"])
            # Each induced sense has a sample of the same size, so scale it to the sense's count.
            senses = rest.batch["sense_index"].to_numpy()
            shares = rest.weights / np.bincount(senses, rest.weights)[senses]
            rest.weights = shares * self.profiles.senses["count"].to_numpy()[senses]
        rule = rules.NearestMeanRule.from_examples(source, examples, counterexamples, rest)
        self._add_rule(group[0], rule)

    def _label_rows(self, table: pa.Table, verb: str) -> rules.VerbLabels:
        """Apply the rules so far to the rows of `verb` in `table`."""
        rows = table.filter(pc.field("verb") == verb)
        batch = pa.record_batch([column.combine_chunks() for column in rows.columns], rows.schema)
        labels = rules.VerbLabels(batch, get_labels(batch), self._embedder)
        for rule in self._rules.get(verb, []):
            rule.update_labels(labels)
        return labels

    @cached_property
    def _argument_embedder(self) -> ArgumentEmbedder:
        return ArgumentEmbedder.from_profiles(self.profiles)

    def _find_similar_fillers(self, edit: StoredEdit) -> dict[Any, float]:
        """Return the cosine, by slot and filler, of the fillers that generalise those of `edit`.

        They are nearer to the mean of its fillers than to the means of the verb's other splits and
        of the slot's remaining fillers.
        """
        embedder, verb = self._argument_embedder, edit.parameters["verb"]
        senses = self.profiles.senses.filter(pc.field("verb") == verb)["sense"]
        cells = self.profiles.fillers.filter(pc.is_in(self.profiles.fillers["sense"], senses))
        splits = [
            edit,
            *(other for other in self._list_splits(verb, "fillers") if other is not edit),
        ]
        cosines = {}
        for slot in dict.fromkeys(slot for slot, _ in edit.parameters["fillers"]):
            groups = [[f for s, f in split.parameters["fillers"] if s == slot] for split in splits]
            listed = pa.array([filler for group in groups for filler in group])
            rest = cells.filter((pc.field("slot") == slot) & ~pc.field("filler").isin(listed))
            sums = [embedder.embed_fillers(pa.array(g, pa.string())).sum(axis=0) for g in groups]
            sums.append(np.sqrt(rest["count"].to_numpy()) @ embedder.embed_fillers(rest["filler"]))
            scores = embedder.vectors @ normalize_rows(np.array(sums)).T
            is_similar = (scores.argmax(axis=1) == 0) & (scores[:, 0] >= _MIN_FILLER_COSINE)
            for index in np.flatnonzero(is_similar):
                cosines[slot, embedder.fillers[index].as_py()] = min(float(scores[index, 0]), 1.0)
        return cosines


def _get_keys(examples: list[dict[str, Any]]) -> tuple[list[str], list[int]]:
    return [example["text"] for example in examples], [example["start"] for example in examples]
