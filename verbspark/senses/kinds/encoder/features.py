"""From an encoder's vector and a frame to the unit vector that is clustered and classified."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.embedding import normalize_rows, sum_by_group
from verbspark.arrays.lookup import hash_rows
from verbspark.senses.frames import PARTICLE_PREFIX

_FRAME_WEIGHT, _PARTICLE_WEIGHT = 0.22, 0.45
_FORM_PRIOR = 10  # instances at the verb's mean that are added to each form's


def project_vectors(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return `vectors` (rows, hidden size) times `matrix`, in float64 whatever the batch."""
    return vectors.astype(float) @ matrix.astype(float)


def compute_form_means(
    vectors: np.ndarray, form_verbs: np.ndarray, form_codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of `vectors` (rows, dimensions) for each verb, and for each inflected form.

    `form_codes` (rows,) index `form_verbs` (forms,). A form's mean is shrunk towards its verb's.
    """
    sums = sum_by_group(form_codes, np.ones(len(vectors)), vectors, len(form_verbs))
    sizes = np.bincount(form_codes)
    verb_sizes = np.bincount(form_verbs, sizes)
    verb_means = sum_by_group(form_verbs, 1 / verb_sizes[form_verbs], sums, len(verb_sizes))
    return verb_means, (sums + _FORM_PRIOR * verb_means[form_verbs]) / (sizes + _FORM_PRIOR)[
        :, None
    ]


def build_features(vectors: np.ndarray, frames: pa.ChunkedArray) -> np.ndarray:
    """Append to `vectors` (rows, dimensions) a code for each of `frames`, and normalise.

    The code is the 64 bits of the frame's hash, so different frames are nearly orthogonal, and a
    frame needs no vocabulary.
    """
    bits = hash_rows(frames)[:, None] >> np.arange(64, dtype=np.uint64) & np.uint64(1)
    is_particle = pc.starts_with(frames, PARTICLE_PREFIX).to_numpy()
    weights = np.where(is_particle, _PARTICLE_WEIGHT, _FRAME_WEIGHT)
    return normalize_rows(np.hstack([normalize_rows(vectors), (bits - 0.5) / 4 * weights[:, None]]))
