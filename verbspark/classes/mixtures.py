"""Fit one of the paper's mixtures to a count matrix, optionally searching for τ."""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from verbspark.base.plurals import format_count
from verbspark.classes.dm_mixture import continue_dm_mixture, fit_dm_mixture
from verbspark.classes.ppmi_mixture import continue_ppmi_mixture, fit_ppmi_mixture
from verbspark.classes.previous import PreviousClasses
from verbspark.classes.settings import ClassSettings

# At this size, a mixture's (features, clusters) tables take 0.5 GiB (PPMI) or 1.5 GiB.
MAX_TABLE_CELLS = 2**27
MIN_TEMPERATURE, MAX_TEMPERATURE = 1e-4, 1e2
_MAX_BISECTIONS = 9
_RELATIVE_TOLERANCE = 0.02
_MIN_TARGET_FRACTION = 0.9  # with fewer of the requested classes, the search falls back to "dm"

log = logging.getLogger(__name__)


def fit_mixture(
    counts: sparse.csr_array, settings: ClassSettings, thread_count: int = 1
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the cluster of each row of `counts` (rows, features), and metadata about the fit."""
    row_count = counts.shape[0]
    counts, metadata = _limit_features(counts, settings)
    metadata = {"model": settings.class_model} | metadata
    if settings.class_model == "ppmi":
        if settings.classes is None:
            metadata["temperature"] = settings.temperature
            return fit_ppmi_mixture(counts, settings, thread_count), metadata
        target_count = min(settings.classes, row_count)
        trials = _search_temperature(counts, settings, target_count, thread_count)
        class_counts = {tau: len(np.unique(labels)) for tau, labels in trials.items()}
        metadata["search"] = [
            {"temperature": tau, "classes": count} for tau, count in class_counts.items()
        ]
        if (max_count := max(class_counts.values())) >= _MIN_TARGET_FRACTION * target_count:
            best_tau = min(class_counts, key=lambda tau: abs(class_counts[tau] - target_count))
            return trials[best_tau], metadata | {"temperature": best_tau}
        reason = f"no τ gave more than {max_count} classes, and {target_count} were requested"
        log.warning("classes: %s; using the Dirichlet-multinomial mixture", reason)
        metadata |= {"model": "dm", "fallback": reason}
    return fit_dm_mixture(counts, settings), metadata


def continue_mixture(
    counts: sparse.csr_array, settings: ClassSettings, previous: PreviousClasses
) -> tuple[np.ndarray, dict[str, Any]]:
    """As `fit_mixture`, but update the labels of `previous`, with its model and temperature."""
    counts, metadata = _limit_features(counts, settings)
    if previous.metadata["model"] == "ppmi":
        settings = replace(settings, temperature=previous.metadata["temperature"])
        labels = continue_ppmi_mixture(counts, settings, previous.labels)
    else:
        labels = continue_dm_mixture(counts, settings, previous.labels)
    return labels, {**previous.metadata, **metadata}


def _limit_features(
    counts: sparse.csr_array, settings: ClassSettings
) -> tuple[sparse.csr_array, dict[str, Any]]:
    feature_count = counts.shape[1]
    requested_count = min(settings.class_max_features or feature_count, feature_count)
    memory_limit = MAX_TABLE_CELLS // max(settings.max_classes, settings.classes or 0)
    max_features = min(requested_count, memory_limit)
    if max_features == feature_count:
        return counts, {"features": feature_count}
    level = logging.WARNING if max_features < requested_count else logging.INFO
    message = "classes: keeping the %d most frequent of %d features"
    log.log(level, message, max_features, feature_count)
    columns = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:max_features])
    dropped_count = feature_count - max_features
    return counts[:, columns], {"features": feature_count, "rare_features_dropped": dropped_count}


def _search_temperature(
    counts: sparse.csr_array, settings: ClassSettings, target_count: int, thread_count: int
) -> dict[float, np.ndarray]:
    """Bisect log τ for `target_count` classes, and return the labels at each τ tried."""
    trials = {}
    lower, upper = MIN_TEMPERATURE, MAX_TEMPERATURE
    for _ in range(_MAX_BISECTIONS):
        temperature = float(f"{math.sqrt(lower * upper):.3g}")
        trials[temperature] = fit_ppmi_mixture(
            counts, replace(settings, temperature=temperature), thread_count
        )
        class_count = len(np.unique(trials[temperature]))
        log.info("classes: τ = %g gives %s", temperature, format_count(class_count, "class", "es"))
        if abs(class_count - target_count) <= _RELATIVE_TOLERANCE * target_count:
            break
        # A lower τ gives more classes.
        lower, upper = (temperature, upper) if class_count > target_count else (lower, temperature)
    return trials
