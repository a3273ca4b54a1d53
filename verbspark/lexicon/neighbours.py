"""Sense vectors, and an approximate search for each sense's nearest senses of other verbs."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.arrays.jit import jit_compile
from verbspark.arrays.ranking import compute_dense_ranks, select_top_k
from verbspark.arrays.strings import encode_sorted
from verbspark.lexicon.arrow_columns import build_struct_lists, to_array
from verbspark.lexicon.counts import ProfileCounts
from verbspark.lexicon.sparse_counts import sum_counts

_MAX_NEIGHBOURS = 8
_FEATURES_PER_SENSE = 300
# Truncating each posting list of the inverted index makes the search linear in the senses.
_SENSES_PER_FEATURE = 60
_CANDIDATE_COUNT = 32
_MIN_NEIGHBOUR_COUNT = 10  # instances; the vectors of rarer senses are too noisy

_CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # offsets, column indices, values


def compute_sense_vectors(counts: ProfileCounts) -> sparse.csr_array:
    """Return (senses, features): the top fillers and frames in `counts`, as PPMI * log(1 + n)."""
    slots, fillers, frames = counts.slots, counts.fillers, counts.frames
    pair_keys = slots.item_indices[fillers.group_indices] * len(counts.filler_names)
    features, pair_count = compute_dense_ranks(pair_keys + fillers.item_indices)
    senses = np.concatenate([slots.group_indices[fillers.group_indices], frames.group_indices])
    features = np.concatenate([features, pair_count + frames.item_indices])
    observed = np.concatenate([fillers.counts, frames.counts])
    shape = (len(counts.senses), pair_count + len(counts.frame_names))
    expected = sum_counts(senses, observed, shape[0])[senses] / max(observed.sum(), 1)
    expected *= sum_counts(features, observed, shape[1])[features]
    weights = np.log(observed / expected) * np.log1p(observed)
    is_shared = np.bincount(features, minlength=shape[1])[features] > 1
    rows = select_top_k(senses, weights / 2, _FEATURES_PER_SENSE, (weights > 0) & is_shared)
    return sparse.csr_array((weights[rows], (senses[rows], features[rows])), shape)


def find_nearest_senses(
    counts: ProfileCounts, sense_labels: pa.Array | pa.ChunkedArray
) -> pa.ListArray:
    """Return the nearest senses by cosine of each sense in `counts`, at most one per other verb.

    `sense_labels` (senses,) is aligned with `counts.senses`.
    """
    vectors, senses = compute_sense_vectors(counts), counts.senses
    sense_indices = np.repeat(np.arange(len(senses)), np.diff(vectors.indptr))
    norms = np.sqrt(np.bincount(sense_indices, vectors.data**2, len(senses)))
    weights, features = vectors.data / norms[sense_indices], vectors.indices.astype(np.int64)
    min_count = min(_MIN_NEIGHBOUR_COUNT, np.median(counts.instance_counts))
    is_indexed = counts.instance_counts[sense_indices] >= min_count
    rows = select_top_k(features, np.sqrt(weights * vectors.data), _SENSES_PER_FEATURE, is_indexed)
    posting_offsets = np.searchsorted(features[rows], np.arange(vectors.shape[1] + 1))
    neighbours = np.full((len(senses), _MAX_NEIGHBOURS), -1)
    cosines = np.zeros(neighbours.shape)
    # Unsigned indices need no test for wraparound, and allocating in Numba is slow to compile.
    _search_index(
        (vectors.indptr.astype(np.uint64), features.astype(np.uint32), weights),
        (posting_offsets.astype(np.uint64), sense_indices[rows].astype(np.uint32), weights[rows]),
        encode_sorted(senses["verb"])[0],
        (np.zeros(vectors.shape[1]), np.zeros(len(senses)), np.empty(len(senses) + 1, np.uint32)),
        (np.full(_CANDIDATE_COUNT, -1), np.zeros(_CANDIDATE_COUNT)),
        (neighbours, cosines),
    )
    is_valid = neighbours >= 0
    columns = {"verb": senses["verb"], "sense": senses["sense"], "label": sense_labels}
    columns = {
        name: to_array(column).take(neighbours[is_valid]) for name, column in columns.items()
    }
    columns["similarity"] = cosines[is_valid].round(3)
    return build_struct_lists(np.nonzero(is_valid)[0], len(senses), columns)


@jit_compile
def _search_index(
    vectors: _CsrArrays,
    inverted_index: _CsrArrays,
    verb_codes: np.ndarray,
    workspace: tuple[np.ndarray, np.ndarray, np.ndarray],
    candidate_workspace: tuple[np.ndarray, np.ndarray],
    results: tuple[np.ndarray, np.ndarray],
) -> None:
    """Fill `results`: sense indices (-1 for none) and cosines, both (senses, _MAX_NEIGHBOURS).

    Candidates come from partial dot products over `inverted_index`, and are rescored exactly.
    """
    offsets, features, weights = vectors
    posting_offsets, posting_senses, posting_weights = inverted_index
    query, partial_sums, visited = workspace
    candidates, estimates = candidate_workspace
    neighbours, cosines = results
    for sense in range(len(verb_codes)):
        visited_count = 0
        for entry in range(offsets[sense], offsets[sense + 1]):
            feature, weight = features[entry], weights[entry]
            query[feature] = weight
            for posting in range(posting_offsets[feature], posting_offsets[feature + 1]):
                other = posting_senses[posting]
                partial_sum = partial_sums[other]
                visited[visited_count] = other
                visited_count += partial_sum == 0
                partial_sums[other] = partial_sum + weight * posting_weights[posting]
        for rank in range(_CANDIDATE_COUNT):
            candidates[rank], estimates[rank] = -1, 0.0
        for index in range(visited_count):
            other = visited[index]
            if partial_sums[other] > estimates[-1] and verb_codes[other] != verb_codes[sense]:
                last_rank = len(candidates) - 1
                _replace_entry(
                    candidates, estimates, last_rank, np.int64(other), partial_sums[other]
                )
            partial_sums[other] = 0.0
        for candidate in candidates:
            if candidate < 0:
                break
            cosine = 0.0
            for entry in range(offsets[candidate], offsets[candidate + 1]):
                cosine += weights[entry] * query[features[entry]]
            evicted_rank = (
                _MAX_NEIGHBOURS - 1
            )  # unless a neighbour has the same verb as `candidate`
            for rank in range(_MAX_NEIGHBOURS):
                neighbour = neighbours[sense, rank]
                if neighbour >= 0 and verb_codes[neighbour] == verb_codes[candidate]:
                    evicted_rank = rank
            if cosine > cosines[sense, evicted_rank]:
                _replace_entry(neighbours[sense], cosines[sense], evicted_rank, candidate, cosine)
        for entry in range(offsets[sense], offsets[sense + 1]):
            query[features[entry]] = 0.0


@jit_compile
def _replace_entry(
    items: np.ndarray, values: np.ndarray, index: int, item: int, value: float
) -> None:
    """Replace the entry at `index` by `item` with a higher `value`, keeping `values` descending."""
    while index > 0 and values[index - 1] < value:
        items[index], values[index] = items[index - 1], values[index - 1]
        index -= 1
    items[index], values[index] = item, value
