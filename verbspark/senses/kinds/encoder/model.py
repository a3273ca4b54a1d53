"""A fitted encoder model: its stored tables, and how it labels instances."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import Lookup
from verbspark.arrays.matrices import to_matrix
from verbspark.runtime.store import compute_digest
from verbspark.senses.arguments import Arguments
from verbspark.senses.interface import SensePredictions, TrainingLabels
from verbspark.senses.kinds.encoder.classifier import VerbClassifier
from verbspark.senses.kinds.encoder.features import build_features, project_vectors
from verbspark.senses.kinds.encoder.loading import EncoderReference
from verbspark.senses.kinds.encoder.occurrences import (
    COLUMNS,
    compute_keys,
    describe_occurrences,
    fill_missing_sentences,
)

_ROWS_PER_CALL = 50_000  # bounds the memory for vectors


@dataclass(frozen=True)
class EncoderModel:
    """The tables are stored under their field names. In them, `sense` is a sense index."""

    encoder: EncoderReference
    dispersion: float  # of a typical verb's feature vectors
    projection: pa.Table  # a row for each hidden dimension: weights, early_weights
    # verb, form, size, and what to subtract from a projected vector: offset, early_offset
    forms: pa.Table
    senses: pa.Table  # verb, size, probability (the sample's mean), substitutes, vector
    prototypes: pa.Table  # sense, size, vector; sorted by sense
    labels: pa.Table  # of the sample: key, sense, probability, weight (for a `count` of 1)
    is_fast: bool = False  # predict from early vectors

    required_columns = COLUMNS

    @classmethod
    def from_tables(
        cls, tables: Mapping[str, pa.Table], location: str, device: str, is_fast: bool
    ) -> Self:
        """Invert `to_tables`. The encoder is loaded from `location` onto `device`."""
        (row,) = tables["encoder"].to_pylist()
        encoder = EncoderReference(location, device, row["fingerprint"])
        fields = {name: table for name, table in tables.items() if name != "encoder"}
        return cls(encoder, row["dispersion"], **fields, is_fast=is_fast)

    def predict(self, batch: pa.RecordBatch) -> SensePredictions:
        """Encode only the instances whose verb has several senses."""
        verb_indices, senses, probabilities = self._get_default_labels(batch)
        is_ambiguous = (senses < 0) & (verb_indices >= 0)
        for rows, features in self._iterate_features(batch, np.flatnonzero(is_ambiguous)):
            order = np.argsort(verb_indices[rows], kind="stable")
            verbs, starts = np.unique(verb_indices[rows][order], return_index=True)
            for verb, group in zip(verbs, np.split(order, starts[1:]), strict=True):
                labels = self._classifiers[verb].classify(features[group], self.dispersion)
                senses[rows[group]], probabilities[rows[group]] = labels
        argument_counts = np.diff(Arguments.from_batch(batch).offsets) * (senses >= 0)
        return SensePredictions(senses, probabilities, argument_counts)

    def label_training_batch(self, batch: pa.RecordBatch) -> TrainingLabels:
        """Label the sample, and every instance of a verb with one sense. Nothing is encoded."""
        _, senses, probabilities = self._get_default_labels(batch)
        factors = (senses >= 0).astype(np.int64)
        label_rows = self._label_lookup.find_indices(pa.array(compute_keys(batch)))
        is_sampled = label_rows >= 0
        labels = self.labels.take(label_rows[is_sampled])
        factors[is_sampled] = np.where(factors[is_sampled], 1, labels["weight"].to_numpy())
        senses[is_sampled] = labels["sense"].to_numpy()
        probabilities[is_sampled] = labels["probability"].to_numpy()
        return TrainingLabels(senses, probabilities, factors * batch["count"].to_numpy())

    def embed_instances(self, batch: pa.RecordBatch) -> np.ndarray:
        """Return the feature vectors (instances, dimensions) of `batch`, whose verbs are known."""
        features = np.zeros((len(batch), len(self.prototypes["vector"][0])), np.float32)
        for rows, values in self._iterate_features(batch, np.arange(len(batch))):
            features[rows] = values
        return features

    def get_sense_attributes(self) -> pa.Table:
        return self.senses.select(["verb", "substitutes", "vector"])

    def select_senses(self, sense_indices: np.ndarray) -> Self:
        new_indices = np.full(len(self.senses), -1, np.int32)
        new_indices[sense_indices] = np.arange(len(sense_indices))

        def select_rows(table: pa.Table) -> pa.Table:
            table = renumber_senses(table, new_indices)
            return table.filter(table["sense"].to_numpy() >= 0).sort_by("sense").combine_chunks()

        return replace(
            self,
            senses=self.senses.take(sense_indices),
            prototypes=select_rows(self.prototypes),
            labels=select_rows(self.labels),
        )

    def to_tables(self, sense_ids: pa.Array) -> dict[str, pa.Table]:
        row = {"fingerprint": self.encoder.fingerprint, "dispersion": self.dispersion}
        names = ("projection", "forms", "senses", "prototypes", "labels")
        return {"encoder": pa.Table.from_pylist([row])} | {n: getattr(self, n) for n in names}

    def compute_metadata(self, tables: Mapping[str, pa.Table]) -> dict[str, Any]:
        # Integers only, so that the last bit of a float does not change the id.
        columns = self.labels["key"], self.labels["sense"], self.prototypes["sense"]
        identity = [self.encoder.fingerprint, *(column.to_numpy().tolist() for column in columns)]
        return {"model_id": compute_digest(identity), "verbs": len(self._verb_senses)}

    @cached_property
    def _verb_lookup(self) -> Lookup:
        return Lookup(pc.unique(self.senses["verb"]))

    @cached_property
    def _verb_senses(self) -> np.ndarray:
        """(verbs,) the sense of a verb that has only one, or else -1."""
        verb_indices = self._verb_lookup.find_indices(self.senses["verb"])
        _, first_senses, counts = np.unique(verb_indices, return_index=True, return_counts=True)
        return np.where(counts == 1, first_senses, -1).astype(np.int32)

    @cached_property
    def _classifiers(self) -> list[VerbClassifier]:
        senses, sizes = (self.prototypes[name].to_numpy() for name in ("sense", "size"))
        vectors = to_matrix(self.prototypes["vector"])
        verb_indices = self._verb_lookup.find_indices(self.senses["verb"])[senses]
        order = np.argsort(verb_indices, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(verb_indices))[:-1])
        return [VerbClassifier(vectors[rows], sizes[rows], senses[rows]) for rows in groups]

    @cached_property
    def _label_lookup(self) -> Lookup:
        return Lookup(self.labels["key"])

    @cached_property
    def _form_lookup(self) -> Lookup:
        return Lookup(self.forms["verb"], self.forms["form"])

    def _get_default_labels(self, batch: pa.RecordBatch) -> tuple[np.ndarray, ...]:
        """Return the verb indices, and the senses and probabilities that need no encoder."""
        verb_indices = self._verb_lookup.find_indices(batch["verb"])
        senses = np.where(verb_indices >= 0, self._verb_senses[verb_indices], -1)
        return verb_indices, senses, self.senses["probability"].to_numpy()[senses] * (senses >= 0)

    def _iterate_features(
        self, batch: pa.RecordBatch, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield parts of `rows`, whose verbs are known, each with its feature vectors."""
        prefix = "early_" if self.is_fast else ""
        for start in range(0, len(rows), _ROWS_PER_CALL):
            part = batch.take(rows[start : start + _ROWS_PER_CALL])
            occurrences = describe_occurrences(part)
            network = self.encoder.load_network()
            layers = network.early_layers if self.is_fast else network.vector_layers
            (vectors,) = network.compute_vectors(fill_missing_sentences(part, occurrences), layers)
            verbs, forms = occurrences["verb"], occurrences["form"]
            form_rows = self._form_lookup.find_indices(verbs, forms)
            verb_rows = self._form_lookup.find_indices(verbs, pa.nulls(len(verbs), pa.string()))
            offsets = self.forms[f"{prefix}offset"].take(
                np.where(form_rows >= 0, form_rows, verb_rows)
            )
            matrix = to_matrix(self.projection[f"{prefix}weights"])
            vectors = project_vectors(vectors, matrix) - to_matrix(offsets)
            yield rows[start : start + len(part)], build_features(vectors, occurrences["frame"])


def renumber_senses(table: pa.Table, new_indices: np.ndarray) -> pa.Table:
    """Replace each `sense` of `table` by its value in `new_indices` (senses,)."""
    senses = new_indices[table["sense"].to_numpy()]
    return table.set_column(table.column_names.index("sense"), "sense", [senses])
