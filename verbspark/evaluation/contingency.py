"""A sparse contingency table of verbs, gold classes and clusters, and its agreement measures."""

import numpy as np
from scipy.special import gammaln

from verbspark.arrays.groups import compute_group_maxima


class ContingencyTable:
    """Token counts by *cell*, (verb, gold class, cluster). A *pair* is (gold class, cluster).

    `verbs`, `gold` and `clusters` are consecutive codes from 0, of shape (tokens,). The attributes
    of the same names, `counts` and `pairs` have shape (cells,).
    """

    def __init__(self, verbs: np.ndarray, gold: np.ndarray, clusters: np.ndarray) -> None:
        cells = encode_rows(verbs, gold, clusters)
        self.counts = np.bincount(cells).astype(float)
        self.verbs, self.gold, self.clusters = (
            _get_group_values(cells, codes) for codes in (verbs, gold, clusters)
        )
        self.pairs = encode_rows(self.gold, self.clusters)
        self.pair_gold, self.pair_clusters = (
            _get_group_values(self.pairs, codes) for codes in (self.gold, self.clusters)
        )
        self.is_non_singleton = np.bincount(clusters) > 1
        self.groupings = [
            (groups, encode_rows(self.verbs, groups))
            for groups in (self.pairs, self.clusters, self.gold)
        ]

    def compute_agreement(self, prefix: str, token_weights: np.ndarray) -> dict[str, float]:
        """Return the purities and B-cubed scores, with names that start with `prefix`.

        `token_weights` (verbs,) is the weight of one token of each verb.
        """
        joint = np.bincount(self.pairs, self.counts * token_weights[self.verbs])
        joint = joint / joint.sum()
        purity = compute_group_maxima(self.pair_clusters, joint) @ self.is_non_singleton
        inverse_purity = compute_group_maxima(self.pair_gold, joint).sum()
        precision, recall = (
            (joint**2 / np.maximum(np.bincount(groups, joint), 1e-300)[groups]).sum()
            for groups in (self.pair_clusters, self.pair_gold)
        )
        return name_agreement_scores(prefix, purity, inverse_purity, precision, recall)

    def compute_cross_verb_scores(self, token_weights: np.ndarray) -> dict[str, float]:
        """Score the token pairs of different verbs. `token_weights` has shape (verbs,)."""
        weights = self.counts * token_weights[self.verbs]
        # Subtracting the same verb's weight from the group's gives exactly 0 for a one-verb group.
        correct, predicted, expected = (
            weights
            @ (np.bincount(groups, weights)[groups] - np.bincount(by_verb, weights)[by_verb])
            for groups, by_verb in self.groupings
        )
        precision, recall = (
            correct / total if total > 0 else 0.0 for total in (predicted, expected)
        )
        return {
            "cross_verb_precision": precision,
            "cross_verb_recall": recall,
            "cross_verb_f1": compute_f1(precision, recall),
        }

    def compute_ami(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `is_ambiguous` and the adjusted mutual information, both of shape (verbs,).

        A verb is ambiguous if its most frequent gold class covers at most 90% of its tokens; the
        other verbs get 0. No gold class or cluster may span two verbs.
        """
        token_counts = np.bincount(self.verbs, self.counts)
        gold_sizes = np.bincount(self.gold, self.counts)
        cluster_sizes = np.bincount(self.clusters, self.counts)
        gold_verbs = _get_group_values(self.gold, self.verbs)
        cluster_verbs = _get_group_values(self.clusters, self.verbs)

        def compute_entropies(verb_indices: np.ndarray, sizes: np.ndarray) -> np.ndarray:
            probabilities = sizes / token_counts[verb_indices]
            return -np.bincount(verb_indices, probabilities * np.log(probabilities))

        marginal_entropies = compute_entropies(gold_verbs, gold_sizes)
        marginal_entropies += compute_entropies(cluster_verbs, cluster_sizes)
        mutual_information = marginal_entropies - compute_entropies(self.verbs, self.counts)
        is_ambiguous = 10 * compute_group_maxima(gold_verbs, gold_sizes) <= 9 * token_counts

        # The expected mutual information sums over each gold class (size a), each cluster of its
        # verb (size b, of n tokens), and each possible size of their overlap (Vinh et al. 2010).
        cluster_counts = np.bincount(cluster_verbs)
        gold_indices, ranks = _expand_ranges((cluster_counts * is_ambiguous)[gold_verbs])
        verb_indices = gold_verbs[gold_indices]
        cluster_indices = (cluster_counts.cumsum() - cluster_counts)[verb_indices] + ranks
        a, b = gold_sizes[gold_indices], cluster_sizes[cluster_indices]
        n = token_counts[verb_indices]
        min_overlap = np.maximum(1, a + b - n)
        terms, ranks = _expand_ranges((np.minimum(a, b) - min_overlap + 1).astype(np.int64))
        a, b, n, overlap = a[terms], b[terms], n[terms], min_overlap[terms] + ranks
        probabilities = np.exp(
            _compute_log_binomial(a, overlap)
            + _compute_log_binomial(n - a, b - overlap)
            - _compute_log_binomial(n, b)
        )
        information = probabilities * overlap / n * np.log(n * overlap / (a * b))
        expected = np.bincount(verb_indices[terms], information, len(token_counts))

        numerator, denominator = mutual_information - expected, marginal_entropies / 2 - expected
        ami = np.divide(
            numerator, denominator, out=np.ones(len(expected)), where=denominator > 1e-9
        )
        return is_ambiguous, np.where(is_ambiguous, ami.round(12) + 0.0, 0.0)  # + 0.0 removes -0.0


def name_agreement_scores(
    prefix: str, purity: float, inverse_purity: float, precision: float, recall: float
) -> dict[str, float]:
    """Return the purities, B-cubed `precision` and `recall`, and both F1s, named with `prefix`."""
    return {
        f"{prefix}_mpu": purity,
        f"{prefix}_ipu": inverse_purity,
        f"{prefix}_f1": compute_f1(purity, inverse_purity),
        f"{prefix}_bcubed_precision": precision,
        f"{prefix}_bcubed_recall": recall,
        f"{prefix}_bcubed_f1": compute_f1(precision, recall),
    }


def compute_f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def encode_rows(*columns: np.ndarray) -> np.ndarray:
    """Return the rank of each row among the distinct rows of `columns`, each of shape (rows,)."""
    codes = np.unique(columns[0], return_inverse=True)[1]
    for column in columns[1:]:
        codes = np.unique(codes * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return codes


def _get_group_values(group_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return one value per group, given `values` that are constant within each group."""
    group_values = np.empty(group_indices.max() + 1, np.int64)
    group_values[group_indices] = values
    return group_values


def _expand_ranges(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the arrays i and j of every (i, j) with j < lengths[i]."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]


def _compute_log_binomial(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
