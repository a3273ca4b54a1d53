"""Weight context counts, and optionally reduce them, to get word vectors."""

from typing import Any

import numpy as np
from scipy import sparse

from verbspark.arrays.embedding import compute_principal_axes
from verbspark.arrays.ppmi import compute_ppmi
from verbspark.words.counts import WordCounts
from verbspark.words.measures import to_probabilities
from verbspark.words.settings import VectorSettings


def build_word_vectors(word_counts: WordCounts, settings: VectorSettings) -> Any:
    """Return a vector for each word of `word_counts`: sparse, or dense with `settings.svd`."""
    counts = word_counts.matrix
    if settings.weighting == "ppmi":
        # PMI is low in a small vocabulary, where the full shift would zero every entry.
        shift = settings.shift or float(np.clip(counts.shape[0] / 500, 1, 3))
        vectors = compute_ppmi(counts, smoothing=settings.context_smoothing, shift=shift)
        context_weights = np.where(word_counts.is_dependency, 1, settings.window_weight)
        vectors.data *= context_weights[vectors.indices]
    else:
        vectors = to_probabilities(counts) if settings.weighting == "probability" else counts
    return reduce_dimensions(vectors, settings.svd) if settings.svd else vectors


def reduce_dimensions(vectors: sparse.csr_array, dimensions: int) -> np.ndarray:
    """Return U·√Σ of the truncated SVD of `vectors`, as (words, at most `dimensions`).

    Contexts that occur with only one word, which are the majority, are dropped first.
    """
    shared = vectors[:, np.flatnonzero(np.bincount(vectors.indices) > 1)].astype(np.float32)
    return shared @ compute_principal_axes(shared, dimensions, seed=0)
