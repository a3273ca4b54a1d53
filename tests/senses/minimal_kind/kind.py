"""One sense for each verb. Only every `label_stride`-th training sentence is labelled."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from verbspark.arrays.lookup import Lookup
from verbspark.senses.interface import SensePredictions, TrainingLabels


@dataclass
class MinimalModel:
    verbs: pa.Table
    stride: int
    required_columns = ("verb", "position", "text")

    def predict(self, batch):
        assert "text" in batch.column_names
        sense_indices = Lookup(self.verbs["verb"]).find_indices(batch["verb"])
        return SensePredictions(sense_indices, np.ones(len(batch)), np.zeros(len(batch)))

    def label_training_batch(self, batch):
        sense_indices, probabilities, _ = self.predict(batch)
        sense_indices[batch["position"].to_numpy() % self.stride > 0] = -1
        return TrainingLabels(sense_indices, probabilities, self.stride * (sense_indices >= 0))

    def get_sense_attributes(self):
        return self.verbs.append_column("gloss", self.verbs["verb"])

    def select_senses(self, sense_indices):
        return replace(self, verbs=self.verbs.take(sense_indices))

    def to_tables(self, sense_ids):
        return {"verbs": self.verbs}

    def compute_metadata(self, tables):
        return {"model_id": "minimal", "verbs": len(self.verbs)}


class MinimalKind:
    def fit(self, instances, settings, context, previous):
        return MinimalModel(context.vocabulary.verbs.select(["verb"]), settings.label_stride)

    def load(self, tables, sense_ids, settings, inference):
        return MinimalModel(tables["verbs"], settings.label_stride)

    def compute_diagnostics(self, model, instances, manifest, map_held_out):
        return {"stride": model.stride}

    def format_diagnostics(self, diagnostics, max_rows):
        return f"stride {diagnostics['stride']}"


KIND = MinimalKind()
