"""A sense model that reads the planted class of a synthetic instance, so that ids are testable."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from verbspark.run import model_storage
from verbspark.run.directory import Run
from verbspark.runtime.store import compute_digest
from verbspark.senses.interface import TrainingLabels
from verbspark.stages import senses as senses_stage


@dataclass(frozen=True)
class PlantedModel:
    senses: list  # of (verb, meaning)
    read_meaning: object  # a function of an instance, as a dict
    stride: int  # one in this many sentences is labelled, by a hash of its text
    required_columns = ("verb", "args.filler", "text")

    def predict(self, batch):
        raise AssertionError("predict is too expensive for matching ids")

    def label_training_batch(self, batch):
        indices = {sense: index for index, sense in enumerate(self.senses)}
        labels = np.array(
            [
                indices.get((row["verb"], self.read_meaning(row)), -1)
                if zlib.crc32((row["text"] or "").encode()) % self.stride == 0
                else -1
                for row in batch.to_pylist()
            ],
            np.int32,
        )
        return TrainingLabels(labels, np.ones(len(labels)), self.stride * (labels >= 0))

    def get_sense_attributes(self):
        return pa.table(list(zip(*self.senses, strict=True)), names=["verb", "meaning"])

    def select_senses(self, sense_indices):
        return replace(self, senses=[self.senses[index] for index in sense_indices])

    def to_tables(self, sense_ids):
        return {"senses": self.get_sense_attributes().append_column("sense", sense_ids)}

    def compute_metadata(self, tables):
        return {"model_id": compute_digest(tables["senses"].to_pylist()), "verbs": 1}


@dataclass(frozen=True)
class PlantedKind:
    read_meaning: object
    stride: int

    def fit(self, instances, settings, context, previous):
        batches = instances.to_dataset(PlantedModel.required_columns).collect()
        rows = [row for batch in batches for row in batch.to_pylist()]
        senses = sorted({(row["verb"], self.read_meaning(row)) for row in rows})
        return PlantedModel(senses, self.read_meaning, self.stride)

    def load(self, *_):
        return PlantedModel([], self.read_meaning, self.stride)


def use_planted_kind(monkeypatch, read_meaning, stride=1):
    """Make every `--sense-model` give an instance the sense `read_meaning(instance)`."""
    for module in (model_storage, senses_stage):
        monkeypatch.setattr(module, "load_kind", lambda _: PlantedKind(read_meaning, stride))


def read_sense_ids(run):
    """Return the sense id of each (verb, meaning) in `run`."""
    rows = Run(run).read_table("senses").to_pylist()
    return {(row["verb"], row["meaning"]): row["sense"] for row in rows}
