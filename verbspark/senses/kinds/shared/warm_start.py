"""Initialize the sampler from a previous model, whose verbs and features may differ."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.arrays.lookup import Lookup
from verbspark.senses.count_models.features import Features
from verbspark.senses.count_models.model import CountModel
from verbspark.senses.kinds.shared.settings import SharedSettings

_FEATURE_KEY = ("channel", "slot", "filler")
_MIN_SWEEPS = 10
# A count has an excess if it is this many standard deviations above its expected value.
_MIN_EXCESS_DEVIATIONS = 4.0


def is_compatible(previous_settings: Mapping[str, Any], settings: SharedSettings) -> bool:
    """Whether counts sampled with `previous_settings` can initialize a model with `settings`."""
    return all(previous_settings[n] == getattr(settings, n) for n in ("sense_features", "topics"))


def compute_warm_sweeps(sweeps: int, changed_fraction: float | None) -> int:
    """Scale `sweeps` by `PreviousFit.changed_fraction`. 0 means that the model can be reused."""
    if changed_fraction is None:
        return sweeps
    if not changed_fraction:
        return 0
    return min(max(math.ceil(sweeps * changed_fraction), _MIN_SWEEPS), sweeps)


def build_initial_counts(
    previous: CountModel, documents: pa.Table, features: Features
) -> sparse.csr_array:
    """Return the counts of `previous`, reindexed to shape (`features` + `documents`, topics).

    Under the old counts alone, the instances of a new sense would join their verb's largest topic,
    and single-site Gibbs updates would rarely move them. So `excess_counts` are assigned to the
    topic with the lowest count.
    """
    feature_lookup = Lookup(*(previous.features.table[name] for name in _FEATURE_KEY))
    feature_rows = feature_lookup.find_indices(*(features.table[name] for name in _FEATURE_KEY))
    document_rows = previous.features.find_documents(Lookup(previous.verbs), documents)
    blocks = [
        (_take_rows(previous.topics.feature_counts, feature_rows), features.table["count"]),
        (_take_rows(previous.topics.verb_counts, document_rows), documents["count"]),
    ]
    counts = sparse.vstack([block for block, _ in blocks], format="csr")
    excess_counts = np.concatenate(
        [_compute_excess_counts(block.sum(axis=1), totals.to_numpy()) for block, totals in blocks]
    )
    rows = np.flatnonzero(excess_counts)
    columns = np.full(len(rows), previous.topics.verb_counts.sum(axis=0).argmin())
    return counts + sparse.csr_array((excess_counts[rows], (rows, columns)), counts.shape)


def _take_rows(counts: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Index -1 gives a row of zeros."""
    zeros = sparse.csr_array((1, counts.shape[1]), dtype=np.int64)
    return sparse.vstack([counts, zeros], format="csr")[rows]


def _compute_excess_counts(old_counts: np.ndarray, new_counts: np.ndarray) -> np.ndarray:
    expected = old_counts * max(new_counts.sum() / max(old_counts.sum(), 1), 1)
    excess = new_counts - expected
    is_significant = excess > np.maximum(_MIN_EXCESS_DEVIATIONS * np.sqrt(new_counts), expected / 4)
    return np.where(is_significant, excess, 0).astype(np.int64)
