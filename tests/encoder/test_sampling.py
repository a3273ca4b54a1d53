"""The sample and the opposites, which need no encoder."""

import math
import random

import numpy as np
import pyarrow as pa
import pytest

from verbspark.runtime.engine import Engine
from verbspark.runtime.reducers import LocalBatches
from verbspark.senses.kinds.encoder.opposites import find_opposites
from verbspark.senses.kinds.encoder.sampling import select_sample

ARGUMENTS_TYPE = pa.list_(pa.struct({"slot": pa.string(), "filler": pa.string()}))


class InMemoryInstances:
    """One instance for each word of `sentences`, which are `(words, padding length)`."""

    engine = Engine()

    def __init__(self, sentences, sentences_per_batch=10**6):
        self.batches = []
        for first in range(0, len(sentences), sentences_per_batch):
            rows = [
                {"verb": word, "form": word, "start": index, "end": index + 1, "count": 1}
                | {"text": f"{position} " + "x" * length, "source": "a", "position": position}
                | {"voice": "active"}
                for position, (words, length) in enumerate(sentences[first:], first)
                for index, word in enumerate(words)
                if position < first + sentences_per_batch
            ]
            batch = pa.RecordBatch.from_pylist(rows)
            batch = batch.append_column("args", pa.array([[]] * len(rows), ARGUMENTS_TYPE))
            self.batches.append(batch.append_column("particle", pa.nulls(len(rows), pa.string())))
        counts = pa.Table.from_batches(self.batches).group_by("verb").aggregate([("count", "sum")])
        self.verbs = counts.rename_columns(["verb", "count"]).sort_by("verb")

    def to_dataset(self, columns):
        return self.engine.parallelize(self.batches)

    def to_batches(self, columns):
        return LocalBatches(self.batches)


@pytest.fixture(scope="module")
def sentences():
    """A tenth are long, and have a rare verb beside the common one. Both bias a plain sample."""
    rng = random.Random(0)
    return [
        (["common", f"rare{rng.randrange(30)}"], 400) if rng.random() < 0.1 else (["common"], 50)
        for _ in range(4000)
    ]


def test_weights_correct_for_length_and_for_shared_sentences(sentences):
    instances, estimates = InMemoryInstances(sentences), []
    for seed in range(5):
        sample = select_sample(instances, instances.verbs, 2.0, seed).to_pandas()
        common = sample[sample.verb == "common"]
        is_long = common.text.str.len() > 400
        assert is_long.mean() > 0.5
        assert common.weight.sum() == pytest.approx(4000)
        estimates.append(common.weight[is_long].sum())
    assert np.mean(estimates) == pytest.approx(sum(n == 400 for _, n in sentences), rel=0.1)


def test_the_sample_does_not_depend_on_the_batches(sentences):
    single, split = InMemoryInstances(sentences), InMemoryInstances(sentences, 700)
    assert select_sample(single, single.verbs, 1.0, 0) == select_sample(split, split.verbs, 1.0, 0)


def test_the_sample_grows_with_the_square_root_of_the_count():
    for count, expected in {15: 15, 50: 20, 400: 40, 6400: 160, 40_000: 320}.items():
        instances = InMemoryInstances([(["run"], 50)] * count)
        assert len(select_sample(instances, instances.verbs, 2.0, 0)) == expected


@pytest.mark.parametrize("sentences_per_batch", [7, 10**6])
def test_repeated_sentences_count_once_towards_the_quota(sentences_per_batch):
    instances = InMemoryInstances([(["run", "run"], 50)] * 100, sentences_per_batch)
    instances.batches *= 4
    verbs = pa.table({"verb": ["run"], "count": [800]})
    sample = select_sample(instances, verbs, 1.0, 0).to_pydict()
    assert len(set(sample["text"])) == math.ceil(math.sqrt(800))
    assert set(sample["count"]) == {4}
    assert sum(sample["weight"]) == pytest.approx(800)


def test_opposites_share_sentences_or_differ_by_a_prefix():
    rng = random.Random(0)
    verbs = ["buy", "sell", "purchase", "fold", "unfold", *(f"verb{i}" for i in range(40))]
    sentences = [(rng.sample(verbs, 2), 0) for _ in range(2000)] + [(["buy", "sell"], 0)] * 30
    instances = InMemoryInstances(sentences)
    first, second = ["buy", "sell", "buy", "fold"], ["sell", "buy", "purchase", "unfold"]
    mask = find_opposites(instances, instances.verbs, pa.array(first), pa.array(second))
    assert mask.tolist() == [True, True, False, True]
