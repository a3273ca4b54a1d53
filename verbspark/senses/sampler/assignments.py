"""The topics of a shard's instances: their initial values, and their counts."""

from typing import NamedTuple

import numpy as np

from verbspark.arrays.jit import jit_compile, jit_in_place
from verbspark.senses.sampler.conditional import (
    ChainState,
    add_instance,
    compute_conditional,
    draw_topic,
)
from verbspark.senses.sampler.matrix import allocate_aligned_zeros
from verbspark.senses.sampler.shard import MAX_EXPANDED_COUNT, Shard

_ROWS_PER_BLOCK = 4096


class Assignments(NamedTuple):
    topics: np.ndarray  # uint16 (unweighted instances,)
    topic_counts: np.ndarray  # (weighted instances, padded topics): the copies in each topic


def create_random_assignments(
    shard: Shard, topic_count: int, dtype: type, rng: np.random.Generator
) -> Assignments:
    """Assign the instances of `shard` to `topic_count` topics uniformly, with counts of `dtype`.

    A weighted instance is assigned in `MAX_EXPANDED_COUNT` blocks. Independent draws for large
    counts would make all topics nearly equal, and they would take many sweeps to diverge.
    """
    topic_counts = allocate_aligned_zeros(len(shard.weighted_counts), topic_count, dtype)
    rows = np.arange(len(topic_counts))
    for block_index in range(MAX_EXPANDED_COUNT):
        topics = rng.integers(topic_count, size=len(rows))
        topic_counts[rows, topics] += (shard.weighted_counts + block_index) // MAX_EXPANDED_COUNT
    return Assignments(
        rng.integers(topic_count, size=shard.unweighted_count, dtype=np.uint16), topic_counts
    )


@jit_in_place
def count_assignments(shard: Shard, assignments: Assignments, chain: ChainState) -> None:
    """Add the instances of `shard` to the counts of `chain`, in the topics of `assignments`."""
    for is_weighted in range(2):
        groups = shard.weighted_groups if is_weighted else shard.groups
        for group in range(len(groups)):
            verb, length, start = groups[group, 0], groups[group, 1], groups[group, 4]
            for i in range(groups[group, 3], groups[group, 3] + groups[group, 2]):
                bag = shard.features[start : start + length]
                start += length
                if not is_weighted:
                    add_instance(chain, verb, bag, np.int64(assignments.topics[i]), np.int64(1))
                for k in range(len(chain.alpha) * is_weighted):
                    count = np.int64(assignments.topic_counts[i, k])
                    if count:
                        add_instance(chain, verb, bag, k, count)


def draw_assignments(
    shard: Shard, assignments: Assignments, chain: ChainState, rng: np.random.Generator
) -> None:
    """Fill `assignments` for `shard` with draws from the counts of `chain`, which stay fixed."""
    indices = np.arange(shard.unweighted_count, dtype=np.int32)
    draw_topics(chain, shard.groups, shard.features, assignments.topics, indices, rng, False)
    for start in range(0, len(shard.weighted_counts), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        counts = shard.weighted_counts[block]
        weights = np.empty((len(counts), len(chain.alpha)))
        _compute_conditionals(chain, shard.weighted_groups, shard.features, start, weights)
        weights /= np.cumsum(weights, axis=1)[:, -1:]  # `sum` has no fixed order
        assignments.topic_counts[block, : len(chain.alpha)] = rng.multinomial(counts, weights)


@jit_compile
def draw_topics(
    chain: ChainState,
    groups: np.ndarray,
    features: np.ndarray,
    topics: np.ndarray,
    indices: np.ndarray,
    rng: np.random.Generator,
    is_counted: bool,
) -> None:
    """Draw `topics[indices]` in float64. `indices` are ascending, and within `groups`.

    If `is_counted`, `chain` includes these instances and is updated. Otherwise it stays fixed.
    """
    excluded, weights, group = np.zeros(len(chain.alpha)), np.zeros(len(chain.alpha)), 0
    for i in indices:
        group, bag = _find_bag(groups, features, group, i)
        if is_counted:
            add_instance(chain, groups[group, 0], bag, np.int64(topics[i]), np.int64(-1))
        compute_conditional(chain, groups[group, 0], bag, excluded, weights)
        topics[i] = draw_topic(weights, rng.random() * weights.sum())
        if is_counted:
            add_instance(chain, groups[group, 0], bag, np.int64(topics[i]), np.int64(1))


@jit_compile
def _compute_conditionals(
    chain: ChainState, groups: np.ndarray, features: np.ndarray, start: int, weights: np.ndarray
) -> None:
    """Fill `weights` (instances, topics) for the instances of `groups` from index `start`."""
    excluded, group = np.zeros(len(chain.alpha)), 0
    for row in range(len(weights)):
        group, bag = _find_bag(groups, features, group, start + row)
        compute_conditional(chain, groups[group, 0], bag, excluded, weights[row])


@jit_compile
def _find_bag(
    groups: np.ndarray, features: np.ndarray, group: int, index: int
) -> tuple[int, np.ndarray]:
    """Return the group, which is `group` or a later one, and the bag of instance `index`."""
    while index >= groups[group, 3] + groups[group, 2]:
        group += 1
    start = groups[group, 4] + (index - groups[group, 3]) * groups[group, 1]
    return group, features[start : start + groups[group, 1]]
