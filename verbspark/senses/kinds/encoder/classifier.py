"""Give a verb's feature vectors the sense of their nearest prototype, with a confidence."""

from typing import NamedTuple

import numpy as np

from verbspark.arrays.embedding import normalize_rows, sum_by_group

# In units of a typical verb's dispersion, so that they suit any encoder.
_TEMPERATURE, _ATYPICAL_DISTANCE = 0.12, 1.3
_TYPICALITY_EXPONENT = 3


class VerbClassifier(NamedTuple):
    """The prototypes of one verb. Each array has a row for each."""

    vectors: np.ndarray  # float32 (prototypes, dimensions): means of unit vectors
    sizes: np.ndarray
    senses: np.ndarray

    def classify(self, features: np.ndarray, dispersion: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the sense and the confidence of each of `features` (rows, dimensions).

        The confidence is the sense's share of a softmax over the prototypes, lowered where the
        row is far from the sense's mean, as a use that no sense covers is.
        """
        similarities = (features @ normalize_rows(self.vectors).T).astype(float)
        nearest = similarities.argmax(axis=1)
        logits = similarities - similarities.max(axis=1, keepdims=True)
        masses = np.exp(logits / (_TEMPERATURE * dispersion))
        is_same_sense = self.senses[nearest, None] == self.senses
        shares = (masses * is_same_sense).sum(axis=1) / masses.sum(axis=1)
        codes = np.unique(self.senses, return_inverse=True)[1]
        means = normalize_rows(sum_by_group(codes, self.sizes, self.vectors, codes.max() + 1))
        distances = np.maximum(1 - np.einsum("ij,ij->i", features, means[codes[nearest]]), 0)
        atypicality = (distances / (_ATYPICAL_DISTANCE * dispersion)) ** _TYPICALITY_EXPONENT
        return self.senses[nearest], (shares / (1 + atypicality)).round(4)
