"""The `SenseModel` of an edited run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from verbspark.arrays.lookup import Lookup
from verbspark.arrays.strings import find_indices
from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.runtime.store import compute_digest
from verbspark.senses.corrections.embedding import ArgumentEmbedder
from verbspark.senses.corrections.rules import (
    RULE_TYPES,
    NearestMeanRule,
    Rule,
    SentenceRule,
    VerbLabels,
)
from verbspark.senses.interface import (
    InstanceEmbedder,
    SenseModel,
    SensePredictions,
    TrainingLabels,
)

_MAX_ROWS = 20_000  # bounds the memory of the instance vectors
_RULE_SCHEMA = pa.schema(dict.fromkeys(["verb", "kind", "fields"], pa.string()))


@dataclass(frozen=True)
class Corrections:
    """The `rules` of each verb, in order. `embedder` is None if no rule needs it."""

    rules: Mapping[str, Sequence[Rule]]
    embedder: InstanceEmbedder | None

    def list_columns(self, model: SenseModel) -> list[str]:
        """Return the instance columns that the rules read, if they correct `model`."""
        rule_types = {type(rule) for rules in self.rules.values() for rule in rules}
        columns = [*ARGUMENT_COLUMNS, *(("text", "start") if SentenceRule in rule_types else ())]
        columns += model.required_columns if NearestMeanRule in rule_types else ()
        return list(dict.fromkeys(columns))

    def correct_labels(
        self, batch: pa.RecordBatch, labels: TrainingLabels
    ) -> tuple[TrainingLabels, np.ndarray]:
        """Return `labels` with working indices, and `VerbLabels.donors`, for all of `batch`."""
        results = [*map(np.array, labels), np.full(len(batch), -1)]
        verbs = Lookup(pa.array(list(self.rules), pa.string())).find_indices(batch["verb"])
        edited_rows = np.flatnonzero(verbs >= 0)
        for verb_index, rules in enumerate(self.rules.values()):
            verb_rows = edited_rows[verbs[edited_rows] == verb_index]
            for start in range(0, len(verb_rows), _MAX_ROWS):
                rows = verb_rows[start : start + _MAX_ROWS]
                old_labels = TrainingLabels(*(column[rows] for column in labels))
                state = VerbLabels(batch.take(rows), old_labels, self.embedder)
                for rule in rules:
                    rule.update_labels(state)
                columns = state.senses, state.probabilities, state.weights, state.donors
                for result, column in zip(results, columns, strict=True):
                    result[rows] = column
        return TrainingLabels(*results[:-1]), results[-1]


@dataclass(frozen=True)
class SenseMapping:
    """Maps working indices to sense indices. Each array has shape (working senses,)."""

    sense_indices: np.ndarray  # -1 for a sense that was merged, dropped or has no instances
    # For an induced sense: its result if the rules yield a sense of index -1. -1 if it is dropped.
    fallback_indices: np.ndarray

    def map_labels(self, induced_indices: np.ndarray, labels: TrainingLabels) -> TrainingLabels:
        """Map the working indices of `labels`, given the wrapped model's `induced_indices`."""
        indices = np.append(self.sense_indices, -1)[labels.sense_indices]
        fallbacks = np.append(self.fallback_indices, -1)[induced_indices]
        indices = np.where(indices >= 0, indices, fallbacks).astype(np.int32)
        return TrainingLabels(indices, labels.probabilities, labels.weights * (indices >= 0))


@dataclass(frozen=True)
class EditedModel:
    """Applies `corrections` to the labels of the `induced` model."""

    induced: SenseModel
    corrections: Corrections
    mapping: SenseMapping
    origins: np.ndarray  # (senses,): the induced sense whose attributes and class a sense inherits

    @classmethod
    def from_tables(
        cls, induced: SenseModel, tables: Mapping[str, pa.Table], sense_ids: pa.Array
    ) -> Self:
        """Invert `to_tables(sense_ids)`."""
        rules: dict[str, list[Rule]] = {}
        for row in tables["rules"].to_pylist():
            rule = RULE_TYPES[row["kind"]](**json.loads(row["fields"]))
            rules.setdefault(row["verb"], []).append(rule)
        embedder: InstanceEmbedder | None = (
            induced if isinstance(induced, InstanceEmbedder) else None
        )
        if "filler_vectors" in tables:
            embedder = ArgumentEmbedder.from_table(tables["filler_vectors"])
        mapping = SenseMapping(*(find_indices(c, sense_ids) for c in tables["mapping"].columns))
        origins = tables["origins"]["induced_index"].to_numpy()
        return cls(induced, Corrections(rules, embedder), mapping, origins)

    @property
    def required_columns(self) -> list[str]:
        columns = *self.induced.required_columns, *self.corrections.list_columns(self.induced)
        return list(dict.fromkeys(columns))

    def predict(self, batch: pa.RecordBatch) -> SensePredictions:
        sense_indices, probabilities, known_argument_counts = self.induced.predict(batch)
        labels = TrainingLabels(sense_indices, probabilities, batch["count"].to_numpy())
        sense_indices, probabilities, _ = self._correct_labels(batch, labels)
        return SensePredictions(sense_indices, probabilities, known_argument_counts)

    def label_training_batch(self, batch: pa.RecordBatch) -> TrainingLabels:
        return self._correct_labels(batch, self.induced.label_training_batch(batch))

    def get_sense_attributes(self) -> pa.Table:
        return self.induced.get_sense_attributes().take(self.origins)

    def select_senses(self, sense_indices: np.ndarray) -> Self:
        new_indices = np.full(len(self.origins) + 1, -1)  # the last entry maps -1
        new_indices[sense_indices] = np.arange(len(sense_indices))
        mapping = SenseMapping(*(new_indices[indices] for indices in vars(self.mapping).values()))
        return replace(self, mapping=mapping, origins=self.origins[sense_indices])

    def to_tables(self, sense_ids: pa.Array) -> dict[str, pa.Table]:
        """Return the tables of the corrections. Those of `induced` are stored separately."""
        kinds = {rule_type: kind for kind, rule_type in RULE_TYPES.items()}
        rules = [
            {"verb": verb, "kind": kinds[type(rule)], "fields": json.dumps(asdict(rule))}
            for verb, rules in self.corrections.rules.items()
            for rule in rules
        ]
        mapping = [sense_ids.take(pa.array(i, mask=i < 0)) for i in vars(self.mapping).values()]
        tables = {
            "rules": pa.Table.from_pylist(rules, _RULE_SCHEMA),
            "mapping": pa.table(mapping, ["sense", "fallback"]),
            "origins": pa.table({"sense": sense_ids, "induced_index": self.origins}),
        }
        if isinstance(self.corrections.embedder, ArgumentEmbedder):
            tables["filler_vectors"] = self.corrections.embedder.to_table()
        return tables

    def compute_metadata(self, tables: Mapping[str, pa.Table]) -> dict[str, Any]:
        """`model_id` identifies the corrections only."""
        return {
            "model_id": compute_digest([tables[name].to_pydict() for name in ("rules", "mapping")]),
            "verbs": len(self.get_sense_attributes()["verb"].unique()),
        }

    def _correct_labels(self, batch: pa.RecordBatch, labels: TrainingLabels) -> TrainingLabels:
        corrected, _ = self.corrections.correct_labels(batch, labels)
        return self.mapping.map_labels(labels.sense_indices, corrected)
