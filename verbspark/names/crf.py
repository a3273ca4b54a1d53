"""Fit a linear-chain conditional random field (Lafferty, McCallum & Pereira 2001) by L-BFGS."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from verbspark.arrays.jit import jit_compile
from verbspark.arrays.lookup import factorize_hashes, hash_rows
from verbspark.arrays.offsets import compute_offsets

_HISTORY_SIZE = 6  # of L-BFGS


def build_design_matrix(
    feature_indices: np.ndarray, feature_values: np.ndarray, column_groups: Sequence[list[int]]
) -> LinearOperator:
    """Return (tokens, features): `feature_values` (features,) at each token's `feature_indices`.

    `feature_indices` is (tokens, templates), with -1 for none. `column_groups` partitions the
    templates. A product is computed once for each distinct row of a group, such as a word type.
    """
    pattern_indices, blocks, pattern_count = [], [], 0
    for columns in column_groups:
        hashes = hash_rows(*(pa.array(feature_indices[:, column]) for column in columns))
        first_rows, codes = factorize_hashes(hashes)
        blocks.append(_build_rows(feature_indices[first_rows[:, None], columns], feature_values))
        pattern_indices.append(pattern_count + codes)
        pattern_count += len(first_rows)
    token_patterns = _build_rows(np.column_stack(pattern_indices), np.ones(pattern_count))
    return aslinearoperator(token_patterns) @ aslinearoperator(sparse.vstack(blocks, "csr"))


def _build_rows(column_indices: np.ndarray, column_values: np.ndarray) -> sparse.csr_array:
    mask = column_indices >= 0
    indices, offsets = column_indices[mask], compute_offsets(mask.sum(axis=1))
    shape = len(column_indices), len(column_values)
    return sparse.csr_array((column_values[indices], indices, offsets), shape)


def fit_crf(
    features: LinearOperator,
    tag_indices: np.ndarray,
    offsets: np.ndarray,
    *,
    tag_count: int,
    l2: float,
    max_iterations: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights (features, tags) and the transitions (tags, next tags).

    They minimize the negative log likelihood of `tag_indices` (tokens,) given `features`
    (tokens, features), plus `l2` times their squared norm. `offsets` delimits the sentences.
    """
    feature_count, transposed_features = features.shape[1], features.H

    def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, transitions = np.split(parameters.reshape(-1, tag_count), [feature_count])
        scores = np.ascontiguousarray(features.matmat(weights))
        loss, transition_gradient = compute_loss(scores, transitions, tag_indices, offsets)
        gradient = np.concatenate([transposed_features.matmat(scores), transition_gradient])
        return loss + l2 * (parameters @ parameters), gradient.ravel() + 2 * l2 * parameters

    result = optimize.minimize(
        compute_objective,
        np.zeros((feature_count + tag_count) * tag_count),
        method="L-BFGS-B",
        jac=True,
        options={"maxiter": max_iterations, "maxcor": _HISTORY_SIZE},
    )
    weights, transitions = np.split(result.x.reshape(-1, tag_count), [feature_count])
    return weights, transitions


@jit_compile
def compute_loss(
    scores: np.ndarray, transitions: np.ndarray, tag_indices: np.ndarray, offsets: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the negative log likelihood of `tag_indices`, and its gradient by `transitions`.

    `scores` (tokens, tags) is overwritten by its own gradient. This is the scaled
    forward-backward algorithm (Rabiner 1989).
    """
    token_count, tag_count = scores.shape
    factors, gradient = np.exp(transitions), np.zeros((tag_count, tag_count))
    forward, backward = np.empty((token_count, tag_count)), np.empty(tag_count)
    messages, loss = np.empty(tag_count), 0.0
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for token in range(start, end):
            max_score, total = -np.inf, 0.0
            for tag in range(tag_count):
                max_score = max(max_score, scores[token, tag])
                messages[tag] = token == start
            loss += max_score - scores[token, tag_indices[token]]
            if token > start:
                loss -= transitions[tag_indices[token - 1], tag_indices[token]]
                gradient[tag_indices[token - 1], tag_indices[token]] -= 1
                for previous_tag in range(tag_count):
                    probability = forward[token - 1, previous_tag]
                    for tag in range(tag_count):
                        messages[tag] += probability * factors[previous_tag, tag]
            for tag in range(tag_count):
                scores[token, tag] = np.exp(scores[token, tag] - max_score)
                total += messages[tag] * scores[token, tag]
            loss += np.log(total)
            for tag in range(tag_count):
                scores[token, tag] /= total
                forward[token, tag] = messages[tag] * scores[token, tag]
        for tag in range(tag_count):
            backward[tag] = 1.0
        for token in range(end - 1, start - 1, -1):
            for tag in range(tag_count):
                messages[tag] = scores[token, tag] * backward[tag]
                scores[token, tag] = forward[token, tag] * backward[tag]
            scores[token, tag_indices[token]] -= 1
            for previous_tag in range(tag_count if token > start else 0):
                probability, total = forward[token - 1, previous_tag], 0.0
                for tag in range(tag_count):
                    term = factors[previous_tag, tag] * messages[tag]
                    gradient[previous_tag, tag] += probability * term
                    total += term
                backward[previous_tag] = total
    return loss, gradient
