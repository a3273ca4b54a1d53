"""Convert class scores to probabilities, by logistic regression on held-out verbs."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

MAX_CANDIDATES = 5
# With few held-out verbs, the prior keeps a probability near its score.
_PRIOR_COEFFICIENTS, _PRIOR_PRECISION = np.array([0.0, 1.0, 0.0, 0.0]), 1.0
_MIN_SCORE, _TYPICAL_COUNT, _ITERATION_COUNT = 0.01, 100, 20
_FULL_CLASS_COUNT = 200  # a lexicon of this many classes is assumed to cover most verbs


class Calibrator(NamedTuple):
    """Uses a candidate's score, its margin over the best other one, and the instance count."""

    coefficients: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, memberships: np.ndarray, counts: np.ndarray) -> "Calibrator":
        """Fit to held-out `scores` and true `memberships` (verbs, classes), by Newton's method."""
        class_indices, top_scores = rank_candidates(scores)
        features = _build_features(top_scores, counts).reshape(-1, len(_PRIOR_COEFFICIENTS))
        is_correct = np.take_along_axis(memberships, class_indices, axis=1).ravel()
        coefficients = _PRIOR_COEFFICIENTS
        for _ in range(_ITERATION_COUNT):
            probabilities = expit(features @ coefficients)
            gradient = (is_correct - probabilities) @ features
            gradient -= _PRIOR_PRECISION * (coefficients - _PRIOR_COEFFICIENTS)
            hessian = (features.T * probabilities * (1 - probabilities)) @ features
            step = np.linalg.solve(hessian + _PRIOR_PRECISION * np.eye(len(gradient)), gradient)
            coefficients = coefficients + step / max(np.abs(step).max(), 1)  # prevents divergence
        return cls(coefficients)

    def predict(self, top_scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the probabilities of `top_scores`, from `rank_candidates`. Rows never increase."""
        probabilities = expit(_build_features(top_scores, counts) @ self.coefficients)
        return np.minimum.accumulate(probabilities, axis=1)


def limit_probabilities(
    probabilities: np.ndarray, scores: np.ndarray, class_count: int
) -> np.ndarray:
    """Reduce the excess of `probabilities` over their raw `scores`, if `class_count` is low.

    Every held-out verb is in one of the classes, so with few classes even a poor match is usually
    correct. That does not hold for unlisted verbs, most of which belong to none of them.
    """
    unsupported_fraction = max(1 - class_count / _FULL_CLASS_COUNT, 0)
    return probabilities - unsupported_fraction * np.maximum(probabilities - scores, 0)


def rank_candidates(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and values (rows, candidates) of the highest `scores` (rows, classes)."""
    class_indices = np.argsort(-scores, axis=1, kind="stable")[:, :MAX_CANDIDATES]
    return class_indices, np.take_along_axis(scores, class_indices, axis=1)


def _build_features(top_scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    scores = np.clip(top_scores.astype(float), _MIN_SCORE, 1 - _MIN_SCORE)
    margins = scores - scores[:, :1]
    margins[:, 0] = scores[:, 0] - scores[:, 1:].max(axis=1, initial=0)
    log_counts = np.log(counts / _TYPICAL_COUNT)[:, None]
    return np.stack(np.broadcast_arrays(1.0, logit(scores), margins, log_counts), axis=-1)
