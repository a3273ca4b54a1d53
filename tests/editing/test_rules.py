"""The rules, with a model that labels only a sample and has its own instance vectors."""

import numpy as np
import pyarrow as pa

from verbspark.base.schemas import INSTANCES
from verbspark.senses.corrections.model import Corrections, EditedModel, SenseMapping
from verbspark.senses.corrections.rules import NearestMeanRule, SentenceRule, build_frame_keys
from verbspark.senses.interface import SensePredictions, TrainingLabels

ROW_COUNT = 200
VECTORS = np.random.default_rng(0).standard_normal((ROW_COUNT, 8))
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
POSITIONS = np.arange(ROW_COUNT)
BATCH = pa.RecordBatch.from_pylist(
    [
        {"verb": "ab"[i % 2], "position": i, "text": f"s{i}", "start": 0, "count": 1, "args": []}
        for i in range(ROW_COUNT)
    ],
    INSTANCES,
)


class SampledModel:
    """Each of the two verbs has one sense, and every third training instance has a label."""

    required_columns = ("verb", "position")

    def __init__(self):
        self.embedded_positions = []

    def predict(self, batch):
        positions = batch["position"].to_numpy()
        return SensePredictions(positions % 2, np.ones(len(batch)), np.zeros(len(batch)))

    def label_training_batch(self, batch):
        sense_indices, probabilities, _ = self.predict(batch)
        is_sampled = batch["position"].to_numpy() % 3 == 0
        return TrainingLabels(
            np.where(is_sampled, sense_indices, -1), probabilities, 3 * is_sampled
        )

    def embed_instances(self, batch):
        self.embedded_positions += batch["position"].to_pylist()
        return VECTORS[batch["position"].to_numpy()]


def create_model(induced, *rules):
    mapping = SenseMapping(np.arange(4), np.arange(4))
    return EditedModel(induced, Corrections({"a": rules}, induced), mapping, np.array([0, 1, 0, 0]))


def test_the_nearest_mean_decides_and_survives_storage():
    induced, sense_ids = SampledModel(), pa.array(["a.1", "b.1", "a.x", "a.y"])
    rule = NearestMeanRule.from_examples(None, {2: VECTORS[:3], 3: VECTORS[3:6]})
    tables = create_model(induced, rule).to_tables(sense_ids)
    actual = EditedModel.from_tables(induced, tables, sense_ids).predict(BATCH).sense_indices
    cosines = [VECTORS @ m / np.linalg.norm(m) for m in (VECTORS[:3].sum(0), VECTORS[3:6].sum(0))]
    assert actual.tolist() == np.where(POSITIONS % 2, 1, 2 + np.argmax(cosines, axis=0)).tolist()


def test_a_counterexample_keeps_the_instances_nearer_to_it():
    rule = NearestMeanRule.from_examples(0, {2: VECTORS[:1]}, [VECTORS[2:3]])
    actual = create_model(SampledModel(), rule).predict(BATCH).sense_indices[::2]
    assert actual.tolist() == (2 * (VECTORS @ VECTORS[0] > VECTORS @ VECTORS[2]))[::2].tolist()


def test_only_the_labelled_rows_of_the_split_verb_are_embedded():
    induced = SampledModel()
    rules = NearestMeanRule.from_examples(None, {2: VECTORS[:3]}), SentenceRule(["s2"], [0], 3)
    labels = create_model(induced, *rules).label_training_batch(BATCH)
    assert induced.embedded_positions == list(range(0, ROW_COUNT, 6))
    assert labels.sense_indices[:7].tolist() == [2, -1, 3, 1, -1, -1, 2]
    assert labels.weights[:7].tolist() == [3, 0, 1, 3, 0, 0, 3]


def test_a_frame_does_not_depend_on_the_subject():
    patterns = pa.array(["subj/dobj", "dobj", "subj", "", "dobj", "dobj"])
    particles = pa.array([None] * 4 + ["up", None])
    keys = build_frame_keys(patterns, particles, pa.array(["active"] * 5 + ["passive"]))
    assert keys.dictionary_encode().indices.to_pylist() == [0, 0, 1, 1, 2, 3]
