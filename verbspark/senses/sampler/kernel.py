"""Collapsed Gibbs sampling of unweighted instances, in float32 lanes."""

from typing import NamedTuple

import numpy as np

from verbspark.arrays import simd
from verbspark.arrays.jit import jit_in_place
from verbspark.arrays.lookup import GOLDEN_GAMMA, mix_bits
from verbspark.arrays.simd import LANES
from verbspark.senses.sampler.conditional import ChainState, compute_feature_terms
from verbspark.senses.sampler.matrix import allocate_aligned_zeros
from verbspark.senses.sampler.visits import compute_interval

_PREFETCH_DISTANCE = 6  # instances
# float32 spans 10^±38. A sum of weights outside these bounds is recomputed in float64.
_MAX_DECIMAL_EXPONENT = 30
_MIN_SUM, _MAX_SUM = np.float32(10.0**-_MAX_DECIMAL_EXPONENT), np.float32(1e37)


class Workspace(NamedTuple):
    """Buffers and constants for `sample_groups`."""

    blocks: tuple[bool, ...]  # one per `LANES` topics; the length is a compile-time constant
    vectors: np.ndarray  # float32 (7, padded topics)
    divisors: np.ndarray  # (padded topics,)
    mean_totals: np.ndarray  # (channels,) factors that scale the weights to about 1
    indices: np.ndarray  # int32 (instances + _PREFETCH_DISTANCE,)

    @classmethod
    def from_chain(cls, chain: ChainState, instance_count: int) -> "Workspace":
        width = chain.counts.shape[1]
        vectors = allocate_aligned_zeros(7, width, np.float32)
        vectors[5:], vectors[6, 0] = 1, 0
        mean_totals = chain.totals.sum(axis=1) / len(chain.alpha) + chain.beta_sums
        indices = np.zeros(instance_count + _PREFETCH_DISTANCE, np.int32)
        return cls((True,) * (width // LANES), vectors, np.empty(width), mean_totals, indices)


def compute_max_length(chain: ChainState) -> int:
    """Return the length of the longest bag that `sample_groups` can sample under `chain`."""
    # Each feature can scale a float32 product by β, or by 1 / topic_count.
    exponent_per_feature = np.log10(max(len(chain.alpha), 1 / chain.beta.min(), 2.0))
    return min(LANES, int(_MAX_DECIMAL_EXPONENT / exponent_per_feature))


@jit_in_place
def sample_groups(
    chain: ChainState,
    groups: np.ndarray,
    all_features: np.ndarray,
    all_topics: np.ndarray,
    next_visits: np.ndarray,
    sweep: int,
    max_interval: int,
    seed: int,
    workspace: Workspace,
    unrolled: tuple[bool, ...],
) -> int:
    """Resample those of `all_topics` that are in `groups`, and whose `next_visits` is `sweep`.

    `groups` and `all_features` are as in `Shard`. Unless `unrolled` is empty, every bag has its
    length, which is a compile-time constant. Instances that exceed float32's range are left
    unchanged: their count is returned, and `workspace.indices` starts with their indices.
    """
    topic_count, width = len(chain.alpha), LANES * len(workspace.blocks)
    counts, totals = simd.get_pointer(chain.counts), simd.get_pointer(chain.totals)
    alpha, topics = simd.get_pointer(chain.alpha), simd.get_pointer(all_topics)
    features, indices = simd.get_pointer(all_features), simd.get_pointer(workspace.indices)
    next_sweeps = simd.get_pointer(next_visits)
    # `factors` is the part of each topic's weight that depends only on the verb and the totals,
    # and so is common to a group. `next_factors` is its value with one more instance in the
    # topic, precomputed so that no draw waits for a division.
    factors = simd.get_pointer(workspace.vectors)
    next_factors = simd.offset_pointer(factors, width)
    block_sums = simd.offset_pointer(factors, 2 * width)
    lane_offsets = simd.offset_pointer(factors, 4 * width - 1)  # [0] is 0
    mask = simd.offset_pointer(factors, 6 * width)  # [0] is 0, between ones
    divisors = simd.get_pointer(workspace.divisors)
    # For each position in a bag, the results of `compute_feature_terms`.
    total_rows, feature_counts = simd.allocate_stack(np.int64), simd.allocate_stack(np.int64)
    count_priors, total_priors = simd.allocate_stack(np.float64), simd.allocate_stack(np.float64)
    channel_counts = simd.allocate_stack(np.float64)
    rows, prefetch_rows = simd.allocate_stack(np.int64), simd.allocate_stack(np.int64)
    rng_state, skipped_count = np.uint64(seed) * GOLDEN_GAMMA, 0

    for group in range(len(groups)):
        verb_row, length = groups[group, 0] * width, len(unrolled) or groups[group, 1]
        first_instance, first_feature = groups[group, 3], groups[group, 4]
        end = skipped_count
        for i in range(first_instance, first_instance + groups[group, 2]):
            indices[end] = i
            end += next_sweeps[i] == sweep
        if end == skipped_count:
            continue
        for visit in range(end, end + _PREFETCH_DISTANCE):
            indices[visit] = first_instance

        scale, bag = 1.0, all_features[first_feature : first_feature + length]
        for j in range(length):
            channel, feature_counts[j], count_priors[j], channel_counts[j], total_priors[j] = (
                compute_feature_terms(chain, bag, j)
            )
            total_rows[j], scale = channel * width, scale * workspace.mean_totals[channel]
        for increment in range(2):
            for k in range(width):
                divisors[k] = 1.0
            for j in range(length):
                total_prior = total_priors[j] + increment * channel_counts[j]
                for k in range(width):
                    divisors[k] *= totals[total_rows[j] + k] + total_prior
            for k in range(topic_count):
                verb_count = counts[verb_row + k] + increment + alpha[k]
                factors[increment * width + k] = scale * verb_count / divisors[k]

        first_feature -= first_instance * length
        for visit in range(skipped_count, end):
            i, later_i = indices[visit], indices[visit + _PREFETCH_DISTANCE]
            old_topic = np.int64(topics[i])
            # The weight of `old_topic` is computed separately, excluding this instance, so that
            # nothing is written if the topic does not change.
            numerator = denominator = 1.0
            for j in range(length):
                rows[j] = features[first_feature + i * length + j] * width
                prefetch_rows[j] = features[first_feature + later_i * length + j] * width
                numerator *= counts[rows[j] + old_topic] - feature_counts[j] + count_priors[j]
                denominator *= totals[total_rows[j] + old_topic] + (
                    total_priors[j] - channel_counts[j]
                )
            decremented_factor = (
                scale * (counts[verb_row + old_topic] - 1 + alpha[old_topic]) / denominator
            )
            rng_state += GOLDEN_GAMMA  # SplitMix64
            uniform = np.float32(np.int32(mix_bits(rng_state) >> np.uint64(40)))
            uniform *= np.float32(2.0**-24)
            next_sweeps[i] = sweep + 1

            lane_sums = simd.splat(0.0)
            for k in range(0, width, LANES):
                weights = simd.multiply(simd.load(factors, k), simd.load(mask, k - old_topic))
                for j in range(length):
                    row = simd.add(simd.load(counts, rows[j] + k), simd.splat(count_priors[j]))
                    weights = simd.multiply(weights, row)
                    simd.prefetch(counts, prefetch_rows[j] + k)
                lane_sums = simd.add(lane_sums, weights)
                simd.store(block_sums, k, lane_sums)
            lane_sums = simd.compute_prefix_sums(lane_sums)
            other_weight = simd.get_last_lane(lane_sums)
            total_weight = other_weight + np.float32(decremented_factor * numerator)
            if not _MIN_SUM < total_weight < _MAX_SUM:
                indices[skipped_count], skipped_count = i, skipped_count + 1
                continue
            target = uniform * total_weight
            if target >= other_weight:
                next_sweeps[i] = sweep + compute_interval(other_weight / total_weight, max_interval)
                continue

            # Select the lane, then the topic within the lane.
            simd.store(lane_offsets, 1, lane_sums)
            lane = simd.find_first_above(lane_sums, target)
            target -= lane_offsets[lane]
            new_topic = lane
            for k in range(0, width, LANES):
                new_topic += LANES * (block_sums[k + lane] <= target)
            if new_topic >= topic_count:  # a rounding error selected the padding
                continue

            topics[i] = new_topic
            old_factor, new_factor = factors[old_topic], next_factors[new_topic]
            factors[old_topic], factors[new_topic] = decremented_factor, new_factor
            denominator = 1.0
            for j in range(length):
                denominator *= totals[total_rows[j] + new_topic] + (
                    total_priors[j] + 2 * channel_counts[j]
                )
            next_factors[old_topic] = old_factor
            next_factors[new_topic] = (
                scale * (counts[verb_row + new_topic] + 2 + alpha[new_topic]) / denominator
            )
            counts[verb_row + old_topic] -= 1
            counts[verb_row + new_topic] += 1
            for j in range(length):
                counts[rows[j] + old_topic] -= 1
                counts[rows[j] + new_topic] += 1
                totals[total_rows[j] + old_topic] -= 1
                totals[total_rows[j] + new_topic] += 1
    return skipped_count
