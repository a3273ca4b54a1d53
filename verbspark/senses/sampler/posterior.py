"""The posterior over senses of new instances, under fixed counts."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_in_place, jit_inline
from verbspark.arrays.lookup import factorize_hashes
from verbspark.arrays.simd import LANES, get_pointer, prefetch
from verbspark.senses.sampler.bags import Bags, sort_indices_by_key
from verbspark.senses.sampler.priors import Priors

# A feature that occurs in more than this fraction of the topics is faster to read as a dense row.
_MIN_DENSE_FRACTION = 1 / 12
# A product of this many counts or totals fits in float64. Longer products are rescaled.
_MAX_UNSCALED_LENGTH = 12
_PREFETCH_DISTANCE = 4  # features


class SensePosterior(NamedTuple):
    """The most probable sense of each instance. All arrays are (instances,)."""

    senses: np.ndarray  # int32, -1 for a verb that has no senses
    probabilities: np.ndarray
    log_likelihoods: np.ndarray  # of the instance's features, given its verb
    cells: np.ndarray  # the cell of the verb counts with that sense's most probable topic, or -1


class VerbMixtures(NamedTuple):
    """Each verb's mixture components, sorted by sense."""

    offsets: np.ndarray  # (verbs + 1,) into the other arrays
    topics: np.ndarray
    weights: np.ndarray
    senses: np.ndarray
    cells: np.ndarray  # indices of the stored cells of the verb counts

    @classmethod
    def from_counts(
        cls, verb_counts: sparse.csr_array, alpha: np.ndarray, senses: np.ndarray
    ) -> "VerbMixtures":
        """Build from `verb_counts` (verbs, topics) and `alpha` (topics,).

        `senses` has a sense index for each stored cell of `verb_counts`, or -1 to omit the cell.
        """
        verbs = np.repeat(np.arange(verb_counts.shape[0]), np.diff(verb_counts.indptr))
        order = np.lexsort((senses, verbs))
        order = order[senses[order] >= 0]
        topics = verb_counts.indices[order].astype(np.int64)
        offsets = np.searchsorted(verbs[order], np.arange(verb_counts.shape[0] + 1))
        weights = verb_counts.data[order] + alpha[topics]
        return cls(offsets, topics, weights, senses[order].astype(np.int32), order)


class FeatureDistributions(NamedTuple):
    """Each feature's counts by topic, stored as either a sparse or a dense row."""

    offsets: np.ndarray  # (features + 1,) into `topics` and `counts`
    topics: np.ndarray
    counts: np.ndarray
    dense_rows: np.ndarray  # (features,) index into `dense`; 0, a row of zeros, if sparse
    dense: np.ndarray
    channels: np.ndarray  # (features,)
    beta: np.ndarray  # (channels,)
    totals: np.ndarray  # (channels, topics), including V·β

    @classmethod
    def from_counts(
        cls, feature_counts: sparse.csr_array, priors: Priors, totals: np.ndarray
    ) -> "FeatureDistributions":
        """Build from `feature_counts` (features, topics) and `totals`, which include V·β."""
        row_lengths, topic_count = np.diff(feature_counts.indptr), feature_counts.shape[1]
        is_dense = row_lengths > _MIN_DENSE_FRACTION * topic_count
        dense = np.zeros((is_dense.sum() + 1, topic_count), np.float32)
        feature_counts[is_dense].astype(np.float32).toarray(out=dense[1:])
        is_sparse_cell = np.repeat(~is_dense, row_lengths)
        return cls(
            np.append(0, np.cumsum(row_lengths * ~is_dense)),
            feature_counts.indices[is_sparse_cell].astype(np.int32),
            feature_counts.data[is_sparse_cell].astype(np.float32),
            (np.cumsum(is_dense) * is_dense).astype(np.int32),
            dense,
            priors.find_channels(np.arange(priors.feature_count)),
            priors.beta,
            np.ascontiguousarray(totals, float),
        )


def predict_senses(
    bags: Bags, mixtures: VerbMixtures, distributions: FeatureDistributions
) -> SensePosterior:
    """Return the most probable sense in `mixtures` of each instance of `bags`."""
    has_senses = np.append(np.diff(mixtures.offsets) > 0, False)
    bags, hashes = bags.sort_and_hash()
    first_indices, codes = factorize_hashes(hashes)  # equal instances are predicted once
    # Consecutive instances of one verb and length can usually reuse their common factors.
    order = first_indices[has_senses[bags.verbs[first_indices]]].astype(np.int64)
    order = sort_indices_by_key(order, bags.lengths.astype(np.int32))
    order = sort_indices_by_key(order, bags.verbs.astype(np.int32))
    instance_count = len(first_indices)
    senses, cells = np.full((2, instance_count), -1, np.int32)
    probabilities, log_likelihoods = np.zeros((2, instance_count))
    result = SensePosterior(senses, probabilities, log_likelihoods, cells)
    buffer = np.zeros((2, distributions.totals.shape[1]))
    _predict_senses(bags.take(order), mixtures, distributions, buffer, codes[order], result)
    return SensePosterior(*(column.take(codes) for column in result))


@jit_in_place
def _predict_senses(
    bags: Bags,
    mixtures: VerbMixtures,
    model: FeatureDistributions,
    buffer: np.ndarray,
    rows: np.ndarray,
    result: SensePosterior,
) -> None:
    """Write the posterior of instance i of `bags` to the index `rows[i]` of `result`."""
    instance_count, topic_count = len(bags.verbs), model.totals.shape[1]
    factors, weights = get_pointer(buffer[0]), get_pointer(buffer[1])
    dense = get_pointer(model.dense)
    features, channels = get_pointer(bags.features), get_pointer(model.channels)
    first_topic = end_topic = cached_start = cached_length = 0
    cached_verb = -1
    for i in range(instance_count):
        verb, start = bags.verbs[i], bags.offsets[i]
        length = bags.offsets[i + 1] - start
        is_cached = verb == cached_verb and length == cached_length
        for j in range(length * is_cached):
            is_cached &= channels[features[start + j]] == channels[features[cached_start + j]]
        if not is_cached:
            bag = bags.features[start : start + length]
            first_topic, end_topic = _compute_common_factors(mixtures, model, verb, bag, buffer[0])
            cached_verb, cached_start, cached_length = verb, start, length

        log_scale = 0.0
        for k in range(first_topic, end_topic):
            weights[k] = factors[k]
        for j in range(length):
            feature = features[start + j]
            _prefetch_features(model, bags.features, start + j)
            smoothing = model.beta[channels[feature]]
            for earlier in range(j):
                smoothing += features[start + earlier] == feature
            row = model.dense_rows[feature] * topic_count
            for k in range(first_topic, end_topic):
                weights[k] *= dense[row + k] + smoothing
            cell, end = model.offsets[feature], model.offsets[feature + 1]
            step = end - cell  # the row may be mainly other verbs' topics, so bisect it
            while step > end_topic - first_topic:
                step = (step + 1) // 2
                cell += step * (cell + step < end and model.topics[cell + step] < first_topic)
            while cell < end and model.topics[cell] < end_topic:
                weights[model.topics[cell]] *= 1 + model.counts[cell] / smoothing
                cell += 1
            if j >= _MAX_UNSCALED_LENGTH:
                _divide_by_totals(
                    model, bags.features[start : start + j + 1], buffer[1], first_topic, end_topic
                )
                max_weight = 0.0
                for k in range(first_topic, end_topic):
                    max_weight = weights[k] if weights[k] > max_weight else max_weight
                log_scale += np.log(max_weight)
                for k in range(first_topic, end_topic):
                    weights[k] /= max_weight

        total_weight = best_weight = sense_weight = 0.0
        best_sense = sense = np.int32(-1)
        for component in range(mixtures.offsets[verb], mixtures.offsets[verb + 1]):
            weight = weights[mixtures.topics[np.uint64(component)]]
            sense_weight = weight + (
                sense_weight if mixtures.senses[np.uint64(component)] == sense else 0.0
            )
            sense = mixtures.senses[np.uint64(component)]
            best_sense = sense if sense_weight > best_weight else best_sense
            best_weight = sense_weight if sense_weight > best_weight else best_weight
            total_weight += weight
        row = rows[i]
        result.senses[row], result.probabilities[row] = best_sense, best_weight / total_weight
        result.log_likelihoods[row] = log_scale + np.log(total_weight)
        best_weight, best_cell = -1.0, -1
        for component in range(mixtures.offsets[verb], mixtures.offsets[verb + 1]):
            index = np.uint64(component)
            weight = weights[mixtures.topics[index]]
            if weight > best_weight and mixtures.senses[index] == best_sense:
                best_weight, best_cell = weight, mixtures.cells[index]
        result.cells[row] = best_cell


@jit_inline
def _prefetch_features(model: FeatureDistributions, features: np.ndarray, index: int) -> None:
    """Prefetch the cells of a feature after `index`, and the offsets of one twice as far."""
    if index + 2 * _PREFETCH_DISTANCE >= len(features):
        return
    far_feature = features[index + 2 * _PREFETCH_DISTANCE]
    prefetch(get_pointer(model.offsets), far_feature)
    prefetch(get_pointer(model.dense_rows), far_feature)
    prefetch(get_pointer(model.channels), far_feature)
    near_feature = features[index + _PREFETCH_DISTANCE]
    topic_count = model.totals.shape[1]
    prefetch(get_pointer(model.topics), model.offsets[near_feature])
    prefetch(get_pointer(model.counts), model.offsets[near_feature])
    for k in range(0, topic_count if topic_count < 8 * LANES else 8 * LANES, LANES):
        prefetch(get_pointer(model.dense), model.dense_rows[near_feature] * topic_count + k)


@jit_inline
def _compute_common_factors(
    mixtures: VerbMixtures,
    model: FeatureDistributions,
    verb: int,
    bag: np.ndarray,
    factors: np.ndarray,
) -> tuple[int, int]:
    """Fill `factors` with P(topic | `verb`) / the denominators of `bag`. Return the topic range."""
    start, end = mixtures.offsets[verb], mixtures.offsets[verb + 1]
    first_topic, end_topic, total_weight = len(factors), 0, 0.0
    for component in range(start, end):
        k, total_weight = mixtures.topics[component], total_weight + mixtures.weights[component]
        first_topic = k if k < first_topic else first_topic
        end_topic = k + 1 if k >= end_topic else end_topic
    for k in range(first_topic, end_topic):
        factors[k] = 0.0
    for component in range(start, end):
        factors[mixtures.topics[component]] = mixtures.weights[component] / total_weight
    for j in range(len(bag[:_MAX_UNSCALED_LENGTH])):
        _divide_by_totals(model, bag[: j + 1], factors, first_topic, end_topic)
    return first_topic, end_topic


@jit_inline
def _divide_by_totals(
    model: FeatureDistributions,
    bag: np.ndarray,
    weights: np.ndarray,
    first_topic: int,
    end_topic: int,
) -> None:
    """Divide `weights[first_topic:end_topic]` by the denominator of the last feature of `bag`."""
    channel, earlier_count = model.channels[bag[-1]], 0
    for j in range(len(bag) - 1):
        earlier_count += model.channels[bag[j]] == channel
    weights, totals = weights[first_topic:end_topic], model.totals[channel, first_topic:end_topic]
    for k in range(len(weights)):
        weights[k] /= totals[k] + earlier_count
