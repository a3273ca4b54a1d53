"""Sample all copies of a weighted instance at once, in time independent of its count."""

from typing import NamedTuple

import numpy as np

from verbspark.arrays.distributions import BINOMIAL_STATE_SIZE, draw_binomial, draw_uniform
from verbspark.arrays.jit import jit_in_place, jit_inline
from verbspark.arrays.simd import get_pointer
from verbspark.senses.sampler.conditional import (
    ChainState,
    add_instance,
    compute_conditional,
    compute_feature_terms,
    draw_topic,
)
from verbspark.senses.sampler.visits import compute_interval

# Unused topics with a lower expected count share one binomial draw, followed by categorical draws.
_MIN_BINOMIAL_MEAN = 4.0
_MAX_DRAWS = 5


class Buffers(NamedTuple):
    """A topic is *listed* if it has copies, or will probably get some. Shapes are (topics,)."""

    excluded: np.ndarray  # zero between instances
    tail_weights: np.ndarray  # by topic; zero if it is listed
    topics: np.ndarray  # the listed ones
    weights: np.ndarray  # of `topics`
    draws: np.ndarray  # by topic; zero between draws
    binomial_state: np.ndarray

    @classmethod
    def from_topic_count(cls, topic_count: int) -> "Buffers":
        excluded, tail_weights, weights = np.zeros((3, topic_count))
        topics, draws = np.zeros((2, topic_count), np.int64)
        return cls(excluded, tail_weights, topics, weights, draws, np.zeros(BINOMIAL_STATE_SIZE))


@jit_in_place
def sample_weighted_groups(
    chain: ChainState,
    groups: np.ndarray,
    features: np.ndarray,
    counts: np.ndarray,
    topic_counts: np.ndarray,
    next_visits: np.ndarray,
    sweep: int,
    max_interval: int,
    generator: int,
    buffers: Buffers,
) -> None:
    """Resample the rows of `topic_counts` whose `next_visits` is `sweep`.

    `groups`, `features` and `counts` are those of the weighted instances of a `Shard`, and
    `generator` is from `get_generator_address`.
    """
    for group in range(len(groups)):
        verb, length, first_instance = groups[group, 0], groups[group, 1], groups[group, 3]
        for i in range(first_instance, first_instance + groups[group, 2]):
            if next_visits[i] == sweep:
                start = groups[group, 4] + (i - first_instance) * length
                bag = features[start : start + length]
                change_rate = _resample_instance(
                    chain, verb, bag, counts[i], topic_counts[i], generator, buffers
                )
                next_visits[i] = sweep + compute_interval(change_rate, max_interval)


@jit_inline
def _resample_instance(
    chain: ChainState,
    verb: int,
    bag: np.ndarray,
    count: int,
    topic_counts: np.ndarray,
    generator: int,
    buffers: Buffers,
) -> float:
    """Resample `topic_counts`, the topics of the `count` copies of the instance (`verb`, `bag`).

    Return the expected number of changes per sweep, or 1 if the copies have several topics.

    The conditional excludes the mean copy, so that one multinomial draw serves all copies.
    Sequential draws would be correlated, giving higher variance and faster mixing. To match
    them, copies are drawn in blocks of 1 + feedback, and more often as the feedback grows.
    """
    excluded, tail_weights, topics, weights, draws, _ = buffers
    listed_count, feedback = np.int64(0), 0.0
    for k in range(len(excluded)):
        if topic_counts[k]:
            topics[listed_count], listed_count = k, listed_count + 1
            excluded[k] = topic_counts[k] / count
            feedback += _compute_slope(chain, verb, bag, k) * topic_counts[k] * excluded[k]
    feedback = 1.0 if feedback > 1 else feedback if feedback > 0 else 0.0
    block_count = np.int64(count / (1 + feedback) + 0.5)
    draw_count = 1 + np.int64(feedback * (_MAX_DRAWS - 1) + 0.5)
    compute_conditional(chain, verb, bag, excluded, tail_weights)
    used_weight = 0.0
    for i in range(listed_count):
        k = topics[i]
        weights[i], tail_weights[k], excluded[k] = tail_weights[k], 0.0, 0.0
        used_weight += weights[i]
    threshold, tail_weight = _MIN_BINOMIAL_MEAN * used_weight / block_count, 0.0
    for k in range(len(excluded)):
        if tail_weights[k] > threshold:
            topics[listed_count], weights[listed_count], tail_weights[k] = k, tail_weights[k], 0.0
            listed_count += 1
        tail_weight += tail_weights[k]

    for _ in range(draw_count):
        tail_count = _draw_listed_topics(block_count, listed_count, tail_weight, generator, buffers)
        if tail_count:
            for _ in range(tail_count):
                draws[draw_topic(tail_weights, draw_uniform(generator) * tail_weight)] += 1
            tail_weight = 0.0
            for k in range(len(excluded)):
                if draws[k] and tail_weights[k]:
                    topics[listed_count], weights[listed_count] = k, tail_weights[k]
                    listed_count, tail_weights[k] = listed_count + 1, 0.0
                tail_weight += tail_weights[k]
        # Rounding the prefix sums at a random offset is unbiased, and preserves `count`.
        offset, remaining_blocks, assigned_count = draw_uniform(generator), block_count, 0
        for i in range(listed_count):
            k = topics[i]
            remaining_blocks -= draws[k]
            prefix_sum = count - np.int64(remaining_blocks * (count / block_count) + offset)
            change = (prefix_sum - assigned_count if draws[k] else 0) - topic_counts[k]
            if change:
                weights[i] *= _compute_ratio(chain, verb, bag, k, count, topic_counts[k], change)
                add_instance(chain, verb, bag, k, change)
                topic_counts[k] += change
            assigned_count, draws[k] = assigned_count + topic_counts[k], 0
    if listed_count > 1:
        return 1.0
    return draw_count * block_count * tail_weight / used_weight


@jit_inline
def _compute_slope(chain: ChainState, verb: int, bag: np.ndarray, topic: int) -> float:
    """Return the derivative of the log weight of `topic` by the instance's copies in it."""
    slope = 1 / (chain.counts[verb, topic] + chain.alpha[topic])
    for j in range(len(bag)):
        channel = chain.channels[bag[j]]
        slope += 1 / (chain.counts[bag[j], topic] + chain.beta[channel])
        slope -= 1 / (chain.totals[channel, topic] + chain.beta_sums[channel])
    return slope


@jit_inline
def _compute_ratio(
    chain: ChainState,
    verb: int,
    bag: np.ndarray,
    topic: int,
    count: int,
    topic_count: int,
    change: int,
) -> float:
    """Return the factor on the weight of `topic` if its `topic_count` of `count` copies changes."""
    old_mean, new_mean = topic_count / count, (topic_count + change) / count
    cell, prior = chain.counts[verb, topic], chain.alpha[topic]
    ratio = (cell + change - new_mean + prior) / (cell - old_mean + prior)
    for j in range(len(bag)):
        channel, copies, prior, channel_count, total_prior = compute_feature_terms(chain, bag, j)
        cell, total = chain.counts[bag[j], topic], chain.totals[channel, topic]
        ratio *= (cell + change * copies - new_mean * copies + prior) / (
            cell - old_mean * copies + prior
        )
        ratio *= (total - old_mean * channel_count + total_prior) / (
            total + (change - new_mean) * channel_count + total_prior
        )
    return ratio


@jit_inline
def _draw_listed_topics(
    count: int, listed_count: int, tail_weight: float, generator: int, buffers: Buffers
) -> int:
    """Draw `count` copies from the listed topics and the tail, and return the tail's share."""
    topics, weights, draws = buffers.topics, buffers.weights, buffers.draws
    state, remaining_weight, max_index = get_pointer(buffers.binomial_state), tail_weight, 0
    for i in range(listed_count):
        remaining_weight += weights[i]
        max_index = i if weights[i] > weights[max_index] else max_index
    # The tail takes the turn of `max_index`, which gets the remainder. So `remaining_weight`
    # stays far above its rounding error.
    for i in range(listed_count):
        weight = tail_weight if i == max_index else weights[i]
        draws[topics[i]] = draw_binomial(generator, weight / remaining_weight, count, state)
        count, remaining_weight = count - draws[topics[i]], remaining_weight - weight
    tail_count, draws[topics[max_index]] = draws[topics[max_index]], count
    return tail_count
