"""An instance's conditional distribution over topics in float64, for any bag length and count."""

from typing import NamedTuple

import numpy as np

from verbspark.arrays.jit import jit_inline

_FEATURES_PER_RESCALING = 8  # prevents underflow


class ChainState(NamedTuple):
    """A shard's local copy of the rows of the count matrix that it uses, and the priors."""

    counts: np.ndarray  # (rows, padded topics)
    totals: np.ndarray  # float64 (channels, padded topics); exact, being integers below 2⁵³
    channels: np.ndarray  # (rows,)
    alpha: np.ndarray  # (topics,)
    beta: np.ndarray  # (channels,)
    beta_sums: np.ndarray  # (channels,) V·β


@jit_inline
def compute_feature_terms(
    chain: ChainState, bag: np.ndarray, index: int
) -> tuple[int, int, float, int, float]:
    """Return the constants in the factor of `bag[index]`.

    They are its channel, its count in `bag`, β + r, the channel's count in `bag`, and V·β + j.
    """
    feature = bag[index]
    channel, feature_count, channel_count = chain.channels[feature], 0, 0
    count_prior, total_prior = chain.beta[channel], chain.beta_sums[channel]
    for i in range(len(bag)):
        if bag[i] == feature:
            feature_count, count_prior = feature_count + 1, count_prior + (i < index)
        if chain.channels[bag[i]] == channel:
            channel_count, total_prior = channel_count + 1, total_prior + (i < index)
    return channel, feature_count, count_prior, channel_count, total_prior


@jit_inline
def compute_conditional(
    chain: ChainState, verb: int, bag: np.ndarray, excluded: np.ndarray, weights: np.ndarray
) -> None:
    """Fill `weights` (topics,) with the unnormalized conditional of the instance (`verb`, `bag`).

    `excluded` (topics,) is the number of its copies to subtract from each topic's counts.
    """
    counts, totals, alpha = chain.counts, chain.totals, chain.alpha
    for k in range(len(alpha)):
        weights[k] = counts[verb, k] - excluded[k] + alpha[k]
    for j in range(len(bag)):
        channel, feature_count, count_prior, channel_count, total_prior = compute_feature_terms(
            chain, bag, j
        )
        row, total = counts[bag[j]], totals[channel]
        for k in range(len(alpha)):
            weights[k] *= (row[k] - excluded[k] * feature_count + count_prior) / (
                total[k] - excluded[k] * channel_count + total_prior
            )
        if (j + 1) % _FEATURES_PER_RESCALING == 0:
            total_weight = 0.0
            for k in range(len(alpha)):
                total_weight += weights[k]
            for k in range(len(alpha)):
                weights[k] /= total_weight


@jit_inline
def add_instance(chain: ChainState, verb: int, bag: np.ndarray, topic: int, count: int) -> None:
    """Add `count` copies of the instance (`verb`, `bag`) to `topic`. `count` may be negative."""
    chain.counts[verb, topic] += count
    for j in range(len(bag)):
        chain.counts[bag[j], topic] += count
        chain.totals[chain.channels[bag[j]], topic] += count


@jit_inline
def draw_topic(weights: np.ndarray, target: float) -> int:
    """Return the first topic at which the sum of `weights` (topics,) exceeds `target`.

    After a rounding error, return the last one that has any weight.
    """
    topic = 0
    for k in range(len(weights)):
        if weights[k] > 0:
            topic, target = k, target - weights[k]
            if target < 0:
                break
    return topic
