import itertools
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy import special, stats

from tests.senses.reference import (
    compute_log_joint,
    generate_planted_bags,
    initialize_chain,
    list_instances,
)
from verbspark.senses.sampler.assignments import count_assignments
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.sampler.sweeps import ShardSampler


def passes_chi_square_test(observed, probabilities):
    """Test the counts `observed` against `probabilities`, with rare outcomes pooled."""
    expected = probabilities * observed.sum()
    is_rare = expected < 5
    observed = np.append(observed[~is_rare], observed[is_rare].sum())
    expected = np.append(expected[~is_rare], expected[is_rare].sum() + 1e-9)
    statistic = ((observed - expected) ** 2 / np.maximum(expected, 1)).sum()
    return stats.chi2.sf(statistic, len(expected) - 1) > 1e-4


def compute_exact_conditional(chain, verb, bag, priors):
    """Return P(topic | `verb`, `bag`) from the counts of `chain`, which exclude the instance."""
    topic_count = len(priors.alpha)
    log_weights, earlier_counts = np.log(chain.counts[verb, :topic_count] + priors.alpha), Counter()
    for feature in bag:
        channel = chain.channels[feature]
        log_weights += np.log(
            chain.counts[feature, :topic_count]
            + priors.beta[channel]
            + earlier_counts["feature", feature]
        )
        log_weights -= np.log(
            chain.totals[channel, :topic_count]
            + priors.beta_sums[channel]
            + earlier_counts["channel", channel]
        )
        earlier_counts.update([("feature", feature), ("channel", channel)])
    return special.softmax(log_weights)


@pytest.mark.parametrize(
    ("bag", "size"),
    [
        ([3], 5),
        ([1, 70], 5),
        ([1, 2, 70], 5),
        ([1, 2, 3, 70, 71, 72], 5),
        ([4, 4, 4, 70], 5),  # repeats
        (range(10, 24), 2**20),  # the product overflows float32
        (range(90), 3),  # the product would underflow float64 with a larger vocabulary
        ([1, 70], 2**33),
    ],
)
def test_draws_follow_the_exact_conditional(bag, size):
    rng, topic_count = np.random.default_rng(1), 100
    priors = Priors(rng.uniform(0.05, 2, topic_count), np.array([0.3, 0.05]), np.array([60, 40]))
    dtype = np.int64 if size > 2**30 else np.int32
    shard, assignments, chain = initialize_chain(
        Bags.from_lists([0], [list(bag)]), priors, rng, dtype
    )
    background_counts = rng.integers(size // 2, size, (len(shard.rows), topic_count))
    chain.counts[:, :topic_count] += background_counts
    for channel in range(2):
        chain.totals[channel, :topic_count] += background_counts[chain.channels == channel].sum(
            axis=0
        )

    histogram, sampler = np.zeros(topic_count), ShardSampler(shard, assignments, chain, rng)
    for _ in range(6000):
        sampler.run_sweeps(1)
        histogram[assignments.topics[0]] += 1
    np.subtract.at(
        chain.counts[:, assignments.topics[0]], [*shard.features, len(shard.rows) - 1], 1
    )
    np.subtract.at(chain.totals[:, assignments.topics[0]], chain.channels[shard.features], 1)
    assert np.array_equal(chain.counts[:, :topic_count], background_counts)
    assert passes_chi_square_test(
        histogram, compute_exact_conditional(chain, len(shard.rows) - 1, shard.features, priors)
    )


def test_a_long_chain_matches_the_enumerated_posterior():
    rng = np.random.default_rng(2)
    priors = Priors(np.array([0.4, 0.9, 0.2]), np.array([0.5, 0.2]), np.array([3, 2]))
    bags = Bags.from_lists([0, 0, 1, 1], [[0, 1, 3], [0, 2, 4], [1, 1], [2]], [2, 1, 1, 1])
    shard, assignments, chain = initialize_chain(bags, priors, rng)
    instances = list_instances(shard, priors)
    states = list(itertools.product(range(3), repeat=5))
    posterior = special.softmax([compute_log_joint(instances, topics, priors) for topics in states])

    visits, sampler = Counter(), ShardSampler(shard, assignments, chain, rng)
    for _ in range(20_000):
        sampler.run_sweeps(3)
        visits[tuple(assignments.topics.tolist())] += 1
    assert passes_chi_square_test(np.array([visits[topics] for topics in states]), posterior)


def test_very_long_instances_do_not_underflow():
    rng = np.random.default_rng(3)
    priors = Priors.from_symmetric(4, 0.1, 0.01, [100_000])
    bags = Bags.from_lists(
        [0] * 12, [range(400 * (i % 2), 400 * (i % 2) + 300 + i) for i in range(12)]
    )
    shard, assignments, chain = initialize_chain(bags, priors, rng)
    ShardSampler(shard, assignments, chain, rng).run_sweeps(20)
    first_features = [bag[0] for _, bag in list_instances(shard, priors)]
    assert len(set(zip(first_features, assignments.topics.tolist(), strict=True))) == len(
        set(assignments.topics)
    )


@pytest.mark.parametrize("count", [33, 1000, 10**10])
def test_a_weighted_instance_without_feedback_is_multinomial(count):
    rng, priors = np.random.default_rng(4), Priors.from_symmetric(12, 0.1, 0.05, [1])
    bags = Bags.from_lists([0], [[0]], [count])
    shard, assignments, chain = initialize_chain(bags, priors, rng, np.int64)
    probabilities = special.softmax(np.linspace(0, 7, 12)[rng.permutation(12)])
    background_counts = (probabilities * count * 10**5).astype(np.int64)
    chain.counts[:, :12] += background_counts
    chain.totals[0, :12] += background_counts
    sampler, draws = ShardSampler(shard, assignments, chain, rng), np.empty((4000, 12), np.int64)
    for row in draws:
        sampler.run_sweeps(1)
        row[:] = assignments.topic_counts[0, :12]
    assert (draws.sum(axis=1) == count).all()
    assert passes_chi_square_test(draws[1:].sum(axis=0), probabilities)
    deviations = (draws[1:] - count * probabilities) / np.sqrt(
        count * probabilities * (1 - probabilities)
    )
    is_frequent = count * probabilities > 0.5
    assert np.allclose(deviations.var(axis=0)[is_frequent], 1, atol=0.12)


@pytest.mark.parametrize("max_interval", [1, 7, 255])
def test_skipping_keeps_the_counts_consistent_and_finds_planted_topics(max_interval):
    rng, priors = np.random.default_rng(7), Priors.from_symmetric(12, 0.1, 0.05, [72])
    bags, _ = generate_planted_bags(3000, counts=np.where(np.arange(3000) % 50, 1, 40))
    shard, assignments, chain = initialize_chain(bags, priors, rng)
    ShardSampler(shard, assignments, chain, rng).run_sweeps(300, max_interval)
    recounted = chain._replace(counts=chain.counts * 0, totals=chain.totals * 0)
    count_assignments(shard, assignments, recounted)
    assert np.array_equal(recounted.counts, chain.counts)
    assert np.array_equal(recounted.totals, chain.totals)
    counts_by_planted_topic = chain.counts[:72].reshape(6, 12, -1).sum(axis=1)
    assert counts_by_planted_topic.max(axis=0).sum() > 0.9 * counts_by_planted_topic.sum()


def test_a_settled_instance_is_skipped_until_its_interval_ends():
    rng, priors = np.random.default_rng(8), Priors.from_symmetric(2, 0.1, 0.05, [2])
    shard, assignments, chain = initialize_chain(Bags.from_lists([0], [[0]]), priors, rng)
    sampler, topic = ShardSampler(shard, assignments, chain, rng), assignments.topics[0]
    chain.totals[0, :2] += 10**8
    chain.counts[:, topic] += 10**4
    sampler.run_sweeps(1, max_interval=5)
    chain.counts[:, 1 - topic] += 10**8
    sampler.run_sweeps(4, max_interval=5)
    assert assignments.topics[0] == topic
    sampler.run_sweeps(1, max_interval=5)
    assert assignments.topics[0] == 1 - topic


def _sample_final_counts():
    rng = np.random.default_rng(5)
    bags, _ = generate_planted_bags(3000, counts=np.where(np.arange(3000) % 50, 1, 500))
    shard, assignments, chain = initialize_chain(
        bags, Priors.from_symmetric(100, 0.1, 0.05, [72]), rng
    )
    ShardSampler(shard, assignments, chain, rng).run_sweeps(30, max_interval=10)
    return chain.counts.tobytes().hex()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 instruction sets")
@pytest.mark.parametrize("cpu", ["haswell", pytest.param("x86-64", marks=pytest.mark.slow)])
def test_draws_do_not_depend_on_the_instruction_set(cpu):
    script = (
        "from tests.senses.test_kernel import _sample_final_counts; print(_sample_final_counts())"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    subprocess_output = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, text=True
    )
    assert subprocess_output.strip() == _sample_final_counts()


@pytest.mark.parametrize(("count", "background"), [(33, 20), (101, 30), (400, 60), (60, 3000)])
def test_a_weighted_instance_has_the_posterior_of_its_expanded_copies(count, background):
    rng, priors = np.random.default_rng(6), Priors.from_symmetric(2, 0.1, 0.05, [2])
    shard, assignments, chain = initialize_chain(Bags.from_lists([0], [[0]], [count]), priors, rng)
    verb, feature = np.array([[3, 2], [40, 50]]) * background // 10
    total = feature + 50 * background
    chain.counts[:, :2] += [feature, verb]
    chain.totals[0, :2] += total

    splits = np.c_[np.arange(count + 1), np.arange(count + 1)[::-1]]
    terms = special.gammaln(verb + 0.1 + splits) + special.gammaln(feature + 0.05 + splits)
    terms -= special.gammaln(total + 0.1 + splits) + special.gammaln(1 + splits)
    exact = special.softmax(terms.sum(axis=1))
    mean = exact @ splits[:, 0]
    deviation = np.sqrt(exact @ (splits[:, 0] - mean) ** 2)

    samples, sampler = [], ShardSampler(shard, assignments, chain, rng)
    for _ in range(8000):
        sampler.run_sweeps(1)
        samples.append(assignments.topic_counts[0, 0])
    assert np.mean(samples) == pytest.approx(mean, abs=0.25 * deviation)
    assert np.std(samples) == pytest.approx(deviation, rel=0.2)
