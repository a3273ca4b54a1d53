import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score

from tests.senses.reference import (
    compute_log_joint,
    generate_planted_bags,
    initialize_chain,
    list_instances,
)
from verbspark.runtime.storage import LocalDirectory
from verbspark.senses.sampler import shard as shard_module
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.checkpoints import CheckpointStore
from verbspark.senses.sampler.driver import sample_topics_in_memory
from verbspark.senses.sampler.priors import (
    Priors,
    compute_log_likelihood,
    learn_priors,
    summarize_counts,
)
from verbspark.senses.sampler.settings import SamplerSettings

PRIORS = Priors.from_symmetric(12, 0.1, 0.05, [72])


def create_settings(**overrides):
    return SamplerSettings(**{"sweeps": 40, "shards": 3} | overrides)


def has_equal_counts(first, second):
    return (first.counts != second.counts).nnz == 0


@pytest.mark.parametrize("shard_count", [1, 4])
def test_planted_topics_are_recovered(shard_count):
    bags, _ = generate_planted_bags(6000)
    counts = sample_topics_in_memory(
        bags, PRIORS, create_settings(shards=shard_count, sweeps=100)
    ).feature_counts
    contingency = counts.toarray().reshape(6, 12, -1).sum(axis=1)
    assert contingency.max(axis=0).sum() / contingency.sum() > 0.99
    words, topics = counts.nonzero()
    tokens = [np.repeat(side, counts.data) for side in (words // 12, topics)]
    assert adjusted_mutual_info_score(*tokens) > 0.85


@pytest.mark.parametrize("seed", range(6))
def test_counts_are_conserved_in_every_round(seed):
    rng = np.random.default_rng(seed)
    instance_count = int(rng.integers(1, 300))
    max_count = [3, 100, 2**40][seed % 3]
    features = [rng.integers(72, size=rng.integers(i == 0, 6)) for i in range(instance_count)]
    bags = Bags.from_lists(
        rng.integers(9, size=instance_count), features, rng.integers(1, max_count, instance_count)
    )
    verb_totals, feature_totals = np.zeros(bags.verbs.max() + 1, np.int64), np.zeros(72, np.int64)
    np.add.at(verb_totals, bags.verbs, bags.counts * (bags.lengths > 0))
    np.add.at(feature_totals, bags.features, np.repeat(bags.counts, bags.lengths))
    for sweeps in (0, 1, 2, 9):
        settings = create_settings(sweeps=sweeps, shards=int(rng.integers(1, 12)))
        model = sample_topics_in_memory(bags, PRIORS, settings, thread_count=2)
        assert model.counts.data.min() > 0
        assert model.verb_counts.sum(axis=1).tolist() == verb_totals.tolist()
        assert model.feature_counts.sum(axis=1).tolist() == feature_totals.tolist()


def test_the_result_depends_on_neither_order_nor_threads():
    bags, _ = generate_planted_bags(2000)
    shuffled = bags.take(np.random.default_rng(0).permutation(2000))
    result = sample_topics_in_memory(bags, PRIORS, create_settings(shards=8))
    assert has_equal_counts(
        result, sample_topics_in_memory(shuffled, PRIORS, create_settings(shards=8), thread_count=4)
    )
    assert not has_equal_counts(
        result, sample_topics_in_memory(bags, PRIORS, create_settings(shards=8, seed=1))
    )


def test_weighted_rows_match_the_expanded_corpus(monkeypatch):
    counts = np.minimum(np.random.default_rng(0).zipf(1.5, 600), 400)
    bags, _ = generate_planted_bags(600, counts=counts)

    def sample_log_likelihoods():
        runs = (
            sample_topics_in_memory(bags, PRIORS, create_settings(sweeps=80, seed=seed))
            for seed in range(8)
        )
        return np.array([model.trace[-1]["log_likelihood"] for model in runs])

    weighted = sample_log_likelihoods()
    monkeypatch.setattr(shard_module, "MAX_EXPANDED_COUNT", 10**6)
    expanded = sample_log_likelihoods()
    assert weighted.tolist() != expanded.tolist()
    assert abs(weighted.mean() - expanded.mean()) < 2 * expanded.std()


def test_the_likelihood_matches_the_chain_rule():
    priors = Priors(np.linspace(0.1, 1, 5), np.array([0.3, 0.05]), np.array([30, 42]))
    shard, assignments, chain = initialize_chain(
        generate_planted_bags(2000)[0], priors, np.random.default_rng(0)
    )
    counts = np.zeros((shard.rows[-1] + 1, 5), np.int32)
    counts[shard.rows] = chain.counts[:, :5]
    totals, row_terms = summarize_counts(sparse.csr_array(counts), 0, priors)
    expected = compute_log_joint(list_instances(shard, priors), assignments.topics, priors)
    assert compute_log_likelihood(row_terms, totals, priors) == pytest.approx(expected)


def test_priors_that_generated_the_counts_are_recovered():
    rng, alpha = np.random.default_rng(0), np.linspace(0.05, 0.8, 20)
    features = [rng.multinomial(5000, rng.dirichlet([beta] * 400, 20)).T for beta in (0.02, 0.5)]
    counts = np.vstack([*features, rng.multinomial(100, rng.dirichlet(alpha, 3000))])
    priors = Priors.from_symmetric(20, 0.1, 0.1, [400, 400])
    for _ in range(4):
        priors = learn_priors(sparse.csr_array(counts), priors)
    assert priors.alpha == pytest.approx(alpha, rel=0.15)
    assert priors.beta == pytest.approx([0.02, 0.5], rel=0.1)


@pytest.mark.parametrize(
    ("learns_priors", "interrupt_sweep"), [(False, 20), (True, 20), (False, 36), (True, 37)]
)
def test_an_interrupted_chain_resumes_exactly(tmp_path, learns_priors, interrupt_sweep):
    bags, _ = generate_planted_bags(1000, counts=np.where(np.arange(1000) % 40, 1, 300))
    settings = create_settings(learn_priors=learns_priors)
    trace_rows = []

    def raise_interrupt(row):
        if row["sweeps"] > interrupt_sweep:
            raise KeyboardInterrupt

    def run_attempt(on_progress, key="job"):
        checkpoints = CheckpointStore(LocalDirectory(tmp_path), key, interval_seconds=0)
        return sample_topics_in_memory(
            bags, PRIORS, settings, checkpoints=checkpoints, on_progress=on_progress
        )

    with pytest.raises(KeyboardInterrupt):
        run_attempt(raise_interrupt)
    resumed, uninterrupted = (
        run_attempt(trace_rows.append),
        sample_topics_in_memory(bags, PRIORS, settings),
    )
    assert trace_rows[0]["sweeps"] > interrupt_sweep - 10
    assert has_equal_counts(resumed, uninterrupted)
    assert [row["log_likelihood"] for row in resumed.trace] == [
        row["log_likelihood"] for row in uninterrupted.trace
    ]
    trace_rows.clear()
    run_attempt(trace_rows.append, key="another job")
    assert trace_rows[0]["sweeps"] == 0


def test_initial_counts_preserve_the_topic_indices():
    old = sample_topics_in_memory(generate_planted_bags(4000)[0], PRIORS, create_settings())
    new = sample_topics_in_memory(
        generate_planted_bags(4000, seed=1)[0],
        PRIORS,
        create_settings(sweeps=2),
        initial_counts=old.counts,
    )
    shared = np.minimum(old.feature_counts.toarray(), new.feature_counts.toarray()).sum()
    assert shared / old.feature_counts.sum() > 0.85
