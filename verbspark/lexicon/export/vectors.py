"""Sense vectors in word2vec's text format."""

import re
from collections.abc import Iterator
from urllib.parse import quote

import numpy as np
import pyarrow as pa
from sklearn.preprocessing import normalize

from verbspark.arrays.embedding import compute_truncated_svd
from verbspark.arrays.strings import find_indices
from verbspark.lexicon.lexicon import Lexicon
from verbspark.lexicon.neighbours import compute_sense_vectors

_MAX_DIMENSIONS = 100


def generate_files(lexicon: Lexicon, senses: pa.Table) -> Iterator[tuple[str, bytes]]:
    """Yield the non-zero sense vectors of `senses` in `lexicon`, reduced by SVD."""
    vectors = compute_sense_vectors(lexicon.sketches.counts)
    rows = np.flatnonzero(np.diff(vectors.indptr))
    rank = min(_MAX_DIMENSIONS, len(rows), vectors.shape[1])
    # The reduction uses every sense, so that a vector does not depend on the selection.
    sense_ids = lexicon.senses["sense"].take(rows)
    selected = np.flatnonzero(find_indices(sense_ids, senses["sense"]) >= 0)
    lines = [f"{len(selected)} {rank}\n"]
    if len(rows):
        left_vectors, singular_values = compute_truncated_svd(
            normalize(vectors[rows]), rank, power_iterations=7
        )
        embeddings, vector_format = normalize(left_vectors * singular_values), " %.5f" * rank
        for sense_id, embedding in zip(sense_ids.take(selected), embeddings[selected], strict=True):
            key = re.sub(r"\s", lambda match: quote(match[0]), sense_id.as_py())
            lines.append(f"{key}{vector_format % tuple(embedding)}\n")
    yield "senses.vec", "".join(lines).encode()
