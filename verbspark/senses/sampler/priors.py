"""The Dirichlet priors of the topic model, the likelihood under them, and their estimation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_in_place

MIN_PRIOR = 1e-6
_FIXED_POINT_ITERATIONS = 50
_LGAMMA_TABLE_SIZE = 256


class Priors(NamedTuple):
    """A channel is a range of feature indices that has its own distribution in every topic.

    The count matrix has a column for each topic, a row for each feature, and then a row for each
    verb. The paper's model has one channel.
    """

    alpha: np.ndarray  # (topics,)
    beta: np.ndarray  # (channels,)
    channel_sizes: np.ndarray  # (channels,) numbers of features

    @classmethod
    def from_symmetric(
        cls,
        topic_count: int,
        alpha: float,
        beta: float | Sequence[float],
        channel_sizes: Sequence[int],
    ) -> "Priors":
        """Use one `alpha` for all topics, and one `beta` for all channels or for each."""
        return cls(
            np.full(topic_count, alpha, float),
            np.full(len(channel_sizes), beta, float),
            np.array(channel_sizes, int),
        )

    @property
    def topic_count(self) -> int:
        return len(self.alpha)

    @property
    def feature_count(self) -> int:
        return int(self.channel_sizes.sum())

    @property
    def beta_sums(self) -> np.ndarray:
        """V·β for each channel, with V at least 1 to prevent division by 0."""
        return np.maximum(self.channel_sizes, 1) * self.beta

    def find_channels(self, rows: np.ndarray) -> np.ndarray:
        """Return the channel of each of the count matrix's `rows`; the channel count for a verb."""
        return np.searchsorted(np.cumsum(self.channel_sizes), rows, side="right").astype(np.int32)


def summarize_counts(
    counts: sparse.csr_array, first_row: int, priors: Priors
) -> tuple[np.ndarray, float]:
    """Return the totals (channels, topics) of `counts`, and its terms of the log likelihood.

    `counts` (rows, topics) is the slice of the count matrix that starts at `first_row`.
    """
    totals = np.zeros((len(priors.beta), priors.topic_count), np.int64)
    channels = priors.find_channels(first_row + np.arange(counts.shape[0]))
    cells = counts.indptr, counts.indices, counts.data
    table = np.empty((len(priors.beta), _LGAMMA_TABLE_SIZE))
    row_terms = _summarize_counts(*cells, channels, priors.alpha, priors.beta, table, totals)
    return totals, row_terms


def compute_log_likelihood(row_terms: float, totals: np.ndarray, priors: Priors) -> float:
    """Return log P(features, topics | `priors`).

    `totals` and `row_terms` are the results of `summarize_counts`, summed over all rows.
    """
    return row_terms + sum(
        math.lgamma(beta_sum) - math.lgamma(beta_sum + total)
        for beta_sum, channel_totals in zip(priors.beta_sums, totals, strict=True)
        for total in channel_totals
    )


@jit_in_place
def _summarize_counts(
    offsets: np.ndarray,
    topics: np.ndarray,
    values: np.ndarray,
    channels: np.ndarray,
    alpha: np.ndarray,
    beta: np.ndarray,
    table: np.ndarray,
    totals: np.ndarray,
) -> float:
    # Nearly all counts are small, and a table lookup is much faster than lgamma.
    for channel in range(len(beta)):
        for count in range(_LGAMMA_TABLE_SIZE):
            table[channel, count] = math.lgamma(count + beta[channel]) - math.lgamma(beta[channel])
    alpha_sum = row_terms = 0.0
    for k in range(len(alpha)):
        alpha_sum += alpha[k]
    for row in range(len(channels)):
        channel, row_total = channels[row], 0
        for cell in range(offsets[row], offsets[row + 1]):
            k, count = topics[cell], values[cell]
            row_total += count
            if channel == len(beta):  # a verb's row
                row_terms += math.lgamma(count + alpha[k]) - math.lgamma(alpha[k])
            else:
                totals[channel, k] += count
                row_terms += (
                    table[channel, count]
                    if count < _LGAMMA_TABLE_SIZE
                    else math.lgamma(count + beta[channel]) - math.lgamma(beta[channel])
                )
        if channel == len(beta):
            row_terms += math.lgamma(alpha_sum) - math.lgamma(alpha_sum + row_total)
    return row_terms


def learn_priors(counts: sparse.csr_array, priors: Priors) -> Priors:
    """Return the maximum-likelihood priors for `counts` (features + verbs, topics).

    Uses Minka's (2000) fixed-point iteration, starting from `priors`.
    """
    from scipy.special import digamma

    def subtract_digammas(count: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        return digamma(count + prior) - digamma(prior)

    alpha, beta = priors.alpha, priors.beta.copy()
    verb_counts = counts[priors.feature_count :]
    verb_totals = verb_counts.sum(axis=1)
    cells, frequencies = np.unique(
        verb_counts.data.astype(np.int64) * len(alpha) + verb_counts.indices, return_counts=True
    )
    values, topics = np.divmod(cells, len(alpha))
    for _ in range(_FIXED_POINT_ITERATIONS):
        terms = frequencies * subtract_digammas(values, alpha[topics])
        denominator = subtract_digammas(verb_totals, alpha.sum()).sum()
        alpha = np.maximum(alpha * np.bincount(topics, terms, len(alpha)) / denominator, MIN_PRIOR)
    channel_ends = np.cumsum(priors.channel_sizes)
    for channel, (size, end) in enumerate(zip(priors.channel_sizes, channel_ends, strict=True)):
        channel_counts = counts[end - size : end]
        values, frequencies = np.unique(channel_counts.data, return_counts=True)
        totals = channel_counts.sum(axis=0)
        for _ in range(_FIXED_POINT_ITERATIONS if size > 1 and channel_counts.nnz else 0):
            numerator = (frequencies * subtract_digammas(values, beta[channel])).sum()
            ratio = numerator / subtract_digammas(totals, size * beta[channel]).sum()
            beta[channel] = max(beta[channel] * ratio / size, MIN_PRIOR)
    # Round to float32, so that the last bit of a library's digamma cannot change later draws.
    alpha, beta = (values.astype(np.float32).astype(float) for values in (alpha, beta))
    return Priors(alpha, beta, priors.channel_sizes)
