import json
from collections import Counter
from math import exp, lgamma, log

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from verbspark.runtime.engine import Engine
from verbspark.runtime.reducers import LocalBatches
from verbspark.senses.count_models.features import Features
from verbspark.senses.kinds.per_verb.crp import CrpSampler
from verbspark.senses.kinds.per_verb.kind import PerVerbModel
from verbspark.senses.kinds.per_verb.sampling import sample_per_verb
from verbspark.senses.kinds.per_verb.settings import PerVerbSettings
from verbspark.senses.vocabulary import count_vocabulary


def enumerate_partitions(n):
    if not n:
        return [()]
    return [
        (*rest, k) for rest in enumerate_partitions(n - 1) for k in range(max(rest, default=-1) + 2)
    ]


def canonicalize_labels(labels):
    indices = {}
    return tuple(indices.setdefault(label, len(indices)) for label in labels.tolist())


def compute_log_joint(items, labels, alpha, beta):
    total, beta_sum = lgamma(alpha) - lgamma(alpha + len(items)), items.shape[1] * beta
    for k in set(labels):
        members = items[np.array(labels) == k]
        total += (
            log(alpha) + lgamma(len(members)) + lgamma(beta_sum) - lgamma(beta_sum + members.sum())
        )
        total += sum(lgamma(n + beta) - lgamma(beta) for n in members.sum(0))
    return total


@pytest.mark.parametrize(
    "items",
    [
        [[2, 1, 0], [1, 0, 0], [0, 1, 3], [0, 0, 1]],
        [[12, 7, 1], [9, 3, 5], [3, 9, 8], [1, 0, 1]],
    ],
    ids=["short", "long"],
)
def test_a_long_chain_has_the_enumerated_posterior(items):
    items = np.array(items)
    joint = {
        labels: exp(compute_log_joint(items, labels, 1.5, 0.7))
        for labels in enumerate_partitions(4)
    }
    chain = CrpSampler(sparse.csr_array(items), 1.5, 0.7)
    frequencies = Counter(
        canonicalize_labels(chain.run_sweep(u))
        for u in np.random.default_rng(0).random((40_000, 4))
    )
    for labels, weight in joint.items():
        assert frequencies[labels] / 40_000 == pytest.approx(weight / sum(joint.values()), abs=0.01)
    assert chain.compute_log_likelihood() == pytest.approx(
        log(joint[canonicalize_labels(chain.labels)])
    )


def test_planted_clusters_are_recovered_from_large_counts():
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    items = rng.multinomial(10**10, rng.dirichlet(np.ones(20), 3)[truth])
    chain = CrpSampler(sparse.csr_array(items), 1, 1)
    for uniforms in rng.random((5, 60)):
        chain.run_sweep(uniforms)
    assert adjusted_rand_score(truth, chain.labels) == 1


def build_batch(rows):
    """Rows are a verb, its `slot:filler` arguments, and a count."""
    return pa.RecordBatch.from_pylist(
        [
            {
                "position": position,
                "token": 1,
                "verb": verb,
                "count": count,
                "args": [
                    dict(zip(("slot", "filler"), a.split(":"), strict=True)) for a in args.split()
                ],
            }
            for position, (verb, args, count) in enumerate(rows)
        ]
    )


def fit_model(batches, thread_count=1, **options):
    settings = PerVerbSettings(sense_model="per-verb", sweeps=15, min_verb_count=1, **options)
    vocabulary = count_vocabulary(LocalBatches(batches), settings)
    features, engine = (
        Features.from_vocabulary(vocabulary, settings.min_feature_count),
        Engine(thread_count),
    )
    topics = sample_per_verb(
        engine, engine.parallelize(batches), vocabulary.verbs, features, settings
    )
    senses = np.arange(topics.verb_counts.nnz)
    return PerVerbModel(vocabulary.verbs["verb"].combine_chunks(), features, topics, senses)


def test_an_initial_frame_is_not_split_and_small_frames_are_dropped():
    rows = [
        ("run", "subj:cat dobj:firm", 500),
        ("run", "subj:dog dobj:firm prep_in:town", 400),
        ("run", "subj:dog prep_to:gate", 300),
        ("run", "subj:dog dobj:bath", 9),
        ("hum", "dobj:tune", 4),
        ("hum", "dobj:song", 3),
    ]
    hum, run = fit_model([build_batch(rows)]).topics.verb_counts.toarray()
    assert sorted(run[run > 0]) == [300, 900]
    assert hum[hum > 0].tolist() == [4]


def test_a_new_instance_is_scored_over_its_verbs_own_vocabulary():
    rows = [("run", "dobj:firm", 30), ("run", "dobj:mile", 20), ("eat", "dobj:pie subj:cat", 20)]
    model = fit_model([build_batch(rows)])
    bags = model.encode_batch(build_batch([("run", "dobj:mile", 1)])).bags
    predictions = model.compute_posterior(bags)
    firm, mile = 30 * 1 / (30 + 2), 20 * 21 / (20 + 2)
    assert predictions.probabilities[0] == pytest.approx(mile / (firm + mile))


def build_skewed_batch():
    rng = np.random.default_rng(0)
    rows = [("say", f"dobj:o{n % 40} subj:s{n % 2}", 10**9) for n in range(2000)]
    return build_batch(rows + [(f"v{n % 9}", f"dobj:o{rng.integers(4)}", 1) for n in range(540)])


def test_without_frames_a_dominant_verb_is_downsampled():
    counts = fit_model(
        [build_skewed_batch()], initial_frames=False, max_verb_instances=500
    ).topics.verb_counts
    say, *others = counts.sum(axis=1)
    assert 430 < say < 570
    assert others == [60] * 9


@pytest.mark.parametrize("initial_frames", [True, False])
def test_the_result_is_independent_of_task_count_and_batch_order(initial_frames):
    batch, options = (
        build_skewed_batch(),
        {"initial_frames": initial_frames, "max_verb_instances": 500},
    )
    first = fit_model([batch], **options).topics
    second = fit_model(
        [batch[2200:], batch[700:2200], batch[:700]], thread_count=3, **options
    ).topics
    assert (first.counts != second.counts).nnz == 0
    assert first.trace == second.trace


@pytest.mark.parametrize("frames", ["--initial-frames", "--no-initial-frames"])
def test_the_commands_work_on_a_per_verb_run(frames, planted, cli, tmp_path):
    run, options = tmp_path / "run", ["--master", "none"]
    model = "--sense-model", "per-verb", frames, "--sweeps", 10
    classes = "--class-model", "dm", "--class-features", "slots"
    assert cli("run", planted, "--out", run, *model, *classes, *options).status == 0
    assert "run.1" in cli("show", run, "run").out
    assert cli("assign", run, planted, "--out", tmp_path / "labels", *options).status == 0
    assert pq.read_table(tmp_path / "labels")["sense"].null_count == 0
    assert json.loads(cli("evaluate", run, "--gold", planted, "--json").out)["coverage"] == 100
    assert cli("diagnose", run).status == 0
