"""Reference implementations of step 1's equations, and helpers that call the kernel directly."""

import math
from collections import Counter

import numpy as np

from verbspark.senses.sampler.assignments import count_assignments, create_random_assignments
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.conditional import ChainState
from verbspark.senses.sampler.matrix import allocate_aligned_zeros, pad_to_lanes
from verbspark.senses.sampler.shard import build_shard


def compute_log_joint(instances, topics, priors):
    """Return log P(features, `topics`) for `instances`, by the chain rule."""
    counts, log_joint = Counter(), 0.0
    for (verb, bag), k in zip(instances, topics, strict=True):
        log_joint += math.log(
            (counts["verb", verb, k] + priors.alpha[k])
            / (counts["verb", verb] + priors.alpha.sum())
        )
        counts.update([("verb", verb, k), ("verb", verb)])
        for feature in bag:
            channel = int(priors.find_channels(np.array([feature]))[0])
            beta_sum = priors.channel_sizes[channel] * priors.beta[channel]
            log_joint += math.log(
                (counts["feature", feature, k] + priors.beta[channel])
                / (counts["channel", channel, k] + beta_sum)
            )
            counts.update([("feature", feature, k), ("channel", channel, k)])
    return log_joint


def initialize_chain(bags, priors, rng, dtype=np.int32):
    shard, topic_count = build_shard(bags, priors), len(priors.alpha)
    assignments = create_random_assignments(shard, topic_count, dtype, rng)
    counts = allocate_aligned_zeros(len(shard.rows), topic_count, dtype)
    totals = np.zeros((len(priors.beta), pad_to_lanes(topic_count)))
    chain = ChainState(
        counts,
        totals,
        priors.find_channels(shard.rows),
        priors.alpha,
        priors.beta,
        priors.beta_sums,
    )
    count_assignments(shard, assignments, chain)
    return shard, assignments, chain


def list_instances(shard, priors):
    """Return (verb, bag) for each instance of `shard`, in its order, with global indices."""
    features = shard.rows[shard.features].tolist()
    return [
        (int(shard.rows[verb]) - priors.feature_count, features[start : start + length])
        for verb, length, size, _, offset in shard.groups
        for start in range(offset, offset + size * length, length)
    ]


def generate_planted_bags(instance_count, seed=0, topic_count=6, words_per_topic=12, counts=None):
    """Return bags and true topics. Each verb has two topics, and topics have disjoint features."""
    rng = np.random.default_rng(seed)
    verbs = rng.integers(3 * topic_count, size=instance_count)
    true_topics = (
        verbs + rng.integers(2, size=instance_count) * (1 + verbs // topic_count)
    ) % topic_count
    features = [
        k * words_per_topic + rng.integers(words_per_topic, size=rng.integers(1, 4))
        for k in true_topics
    ]
    return Bags.from_lists(verbs, features, counts), true_topics
