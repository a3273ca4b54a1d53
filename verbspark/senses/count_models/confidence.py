"""The confidence in a count model's label. Its raw posterior is nearly always above 0.99.

A *cell* is a stored entry of the (documents, topics) count matrix.
"""

from typing import NamedTuple

import numpy as np

from verbspark.arrays.groups import sum_by_key
from verbspark.senses.sampler.posterior import SensePosterior

# The factors for an instance that the model has no counts for, or merged with a more frequent one.
UNSEEN_FRAME_FACTOR, MERGED_FRAME_FACTOR, UNKNOWN_FILLER_FACTOR = 0.5, 0.9, 0.7
_HALF_EVIDENCE_COUNT = 5.0  # a filler or a sense of this count has half the maximum weight
_MAX_POSTERIOR_WEIGHT = 0.65  # the posterior is that of a single sample
_MIN_STABILITY_FACTOR = 0.5
# A verb with many induced senses also has more senses that its arguments do not distinguish.
_SENSE_COUNT_EXPONENT = -0.18


class CellReliability(NamedTuple):
    """Each array has shape (cells,), with values in [0, 1]."""

    stability: np.ndarray  # the mean overlap of the cell's sense with its alternatives
    informative_fraction: np.ndarray  # of its fillers, those that are not generic


class ConfidenceModel(NamedTuple):
    """Each array has shape (cells + 1,). The last entry is 0, for the cell index -1."""

    sense_shares: np.ndarray  # the prior of the cell's sense in its document
    posterior_weights: np.ndarray
    factors: np.ndarray

    @classmethod
    def from_cells(
        cls,
        documents: np.ndarray,
        verbs: np.ndarray,
        senses: np.ndarray,
        counts: np.ndarray,
        reliability: CellReliability | None,
    ) -> "ConfidenceModel":
        """All arrays have shape (cells,). A cell whose entry of `senses` is -1 is excluded.

        Without `reliability`, the stability of a sense is estimated from its count.
        """
        counts, senses = np.where(senses < 0, 0.0, counts), senses + 1
        sense_counts = sum_by_key(documents.astype(np.int64) << 32 | senses, counts)
        shares = sense_counts / np.maximum(np.bincount(documents, counts)[documents], 1)
        sense_verbs = np.zeros(senses.max() + 1, np.int64)
        sense_verbs[senses] = verbs
        senses_per_verb = np.bincount(sense_verbs[1:], minlength=verbs.max() + 1)[verbs]
        stability, informative_fraction = reliability or (
            _saturate_counts(sense_counts),
            np.ones(len(senses)),
        )
        factors = _MIN_STABILITY_FACTOR + (1 - _MIN_STABILITY_FACTOR) * stability.astype(float)
        factors *= np.maximum(senses_per_verb, 1) ** _SENSE_COUNT_EXPONENT
        columns = shares, _MAX_POSTERIOR_WEIGHT * informative_fraction, factors
        return cls(*(np.append(column, 0.0) for column in columns))

    def compute_confidence(
        self, posterior: SensePosterior, filler_counts: np.ndarray
    ) -> np.ndarray:
        """Return the confidence (instances,), given the corpus count of each one's fillers.

        It moves from the sense's prior towards `posterior` as far as the fillers are informative.
        """
        shares, weights, factors = (column[posterior.cells] for column in self)
        weights *= _saturate_counts(filler_counts)
        return (shares + weights * (posterior.probabilities - shares)) * factors


def _saturate_counts(counts: np.ndarray) -> np.ndarray:
    return counts / (counts + _HALF_EVIDENCE_COUNT)
