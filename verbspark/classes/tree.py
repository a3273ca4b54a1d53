"""The default class model: average-linkage clustering of lexemes, with outlying senses moved."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from verbspark.arrays.embedding import quantize_vectors
from verbspark.arrays.groups import compare_labels, compute_group_modes
from verbspark.arrays.linkage import MAX_ROWS, cluster_average_linkage
from verbspark.classes.embeddings import SenseEmbeddings
from verbspark.classes.settings import ClassSettings

MIN_DETACH_COUNT = 20  # instances for a sense to be classified separately from its lexeme
_FREQUENT_LEXEME_COUNT = 1000
_MIN_NEIGHBOR_SIMILARITY = 0.25  # prevents a corpus of a few unrelated verbs from forming one class
_MAX_MATCH_THRESHOLD = 0.7
_ROWS_PER_BLOCK = 1024
# Applies if there are so few classes that a random pair of verbs is often related.
_MAX_NOISE_THRESHOLD = 0.7
_PREFIX_LENGTHS, _MIN_STEM_LENGTH = (4, 3, 2), 4
# When classes are continued, a similarity is raised by this within a previous class, and lowered
# across classes. A multiple of 2⁻¹¹, so that sums remain exact.
_HYSTERESIS = 0.125


def induce_tree_classes(
    embeddings: SenseEmbeddings, settings: ClassSettings, previous_labels: np.ndarray | None = None
) -> np.ndarray:
    """Return labels (senses,): the cluster of each sense's lexeme, or of a closer lexeme.

    `previous_labels` (senses,) are the classes to continue, with -1 for a new sense.
    """
    lexeme_indices, mask = embeddings.lexeme_indices, np.ones(len(embeddings.lexeme_indices), bool)
    matches = find_closer_lexemes(embeddings, settings.sense_margin)
    leaf_labels, isolated_labels = None, np.full(len(mask), -1)
    if previous_labels is not None:
        # The class of a sense that matches another lexeme is weak evidence of its own lexeme's.
        weights = np.where(matches >= 0, 1e-9, 1) * embeddings.sense_counts
        leaf_labels = compute_group_modes(lexeme_indices, previous_labels, weights)[lexeme_indices]
        # A class may consist only of senses that were moved away from their lexemes.
        isolated_labels = np.where(np.isin(previous_labels, leaf_labels), -1, previous_labels)
        other_labels = np.where(isolated_labels >= 0, -1, previous_labels)
        matches = find_closer_lexemes(embeddings, settings.sense_margin, other_labels)
    lexeme_labels = np.empty(len(embeddings.lexeme_names), np.int64)
    lexeme_labels[lexeme_indices] = cluster_senses(embeddings, mask, ~mask, settings, leaf_labels)
    labels = lexeme_labels[np.where(matches >= 0, matches, lexeme_indices)]
    is_isolated = (isolated_labels >= 0) & (matches >= 0)
    return np.where(is_isolated, len(lexeme_labels) + isolated_labels, labels)


def cluster_senses(
    embeddings: SenseEmbeddings,
    mask: np.ndarray,
    is_detached: np.ndarray,
    settings: ClassSettings,
    previous_labels: np.ndarray | None = None,
) -> np.ndarray:
    """Return a label for each sense in `mask` (senses,).

    The senses of a lexeme form one leaf of the tree, except those with `is_detached` (senses,).
    """
    lexeme_count, counts = len(embeddings.lexeme_names), embeddings.sense_counts
    parameters = embeddings.parameters
    leaf_ids = np.where(is_detached, lexeme_count + np.arange(len(mask)), embeddings.lexeme_indices)
    leaves, leaf_indices = np.unique(leaf_ids[mask], return_inverse=True)
    vectors = np.vstack(
        [
            embeddings.lexeme_vectors[leaves[leaves < lexeme_count]],
            embeddings.sense_vectors[leaves[leaves >= lexeme_count] - lexeme_count],
        ]
    )
    leaf_counts = np.bincount(leaf_indices, counts[mask])
    # A frequent verb has more senses, so at a given similarity it shares a class less often.
    median_count = np.median(np.sort(embeddings.lexeme_counts)[-_FREQUENT_LEXEME_COUNT:])
    count_ratios = max(median_count, parameters.min_damped_count) / leaf_counts
    damping = settings.class_damping * parameters.damping_factor
    norms = np.clip(count_ratios**damping, 0.5, parameters.max_norm)
    reference_similarity = max(
        compute_neighbor_similarity(embeddings.lexeme_vectors, embeddings.lexeme_counts),
        _compute_noise_threshold(embeddings),
    )
    stem_indices = np.r_[
        find_stem_indices(embeddings.lexeme_names), lexeme_count + np.arange(len(mask))
    ][leaves]
    stems = sparse.csr_array((norms, (np.arange(len(leaves)), stem_indices)))
    if previous_labels is not None:
        previous_labels = compute_group_modes(leaf_indices, previous_labels[mask], counts[mask])
    return cluster_average_linkage(
        quantize_vectors(vectors * norms[:, None]),
        # With equal weights, a frequent verb's rare neighbors would keep it from other verbs.
        np.sqrt(leaf_counts),
        leaf_counts,
        settings.class_similarity * parameters.similarity_factor * reference_similarity,
        settings.classes,
        previous_labels,
        _HYSTERESIS,
        parameters.stem_bonus * (stems @ stems.T),
    )[leaf_indices]


def find_stem_indices(names: Sequence[str]) -> np.ndarray:
    """Return for each of `names` the index of the shortest one that it extends by a prefix.

    *Relocate* and *allocate* have the stem *locate*. Any other name is its own stem.
    """
    indices = {name: index for index, name in enumerate(names)}

    def find_stem(name: str) -> str:
        stems = (name[length:] for length in _PREFIX_LENGTHS)
        return next((s for s in stems if len(s) >= _MIN_STEM_LENGTH and s in indices), name)

    return np.array([indices[find_stem(name)] for name in names])


def find_closer_lexemes(
    embeddings: SenseEmbeddings, margin: float, previous_labels: np.ndarray | None = None
) -> np.ndarray:
    """Return for each sense another verb's lexeme that is closer than its own by `margin`, or -1.

    Only fillers are compared, since any single frame differs from a verb that has several. A match
    must be as similar as typical nearest neighbors: *pass* a law matches *enact*.
    """
    lexeme_indices, verb_indices = embeddings.lexeme_indices, embeddings.verb_indices
    lexemes, senses = np.split(embeddings.filler_vectors, [len(embeddings.lexeme_names)])
    threshold = min(
        compute_neighbor_similarity(lexemes, embeddings.lexeme_counts), _MAX_MATCH_THRESHOLD
    )
    candidates = np.argsort(-embeddings.lexeme_counts, kind="stable")[:MAX_ROWS]
    # A rare lexeme has only a few generic fillers, so it is close to any sense that has them.
    min_count = min(embeddings.parameters.min_match_count, embeddings.lexeme_counts.max())
    candidates = candidates[embeddings.lexeme_counts[candidates] >= min_count]
    lexeme_verbs = np.empty(len(lexemes), np.int64)
    lexeme_verbs[lexeme_indices] = verb_indices
    candidate_vectors = lexemes[candidates]
    frequent_senses = np.flatnonzero(embeddings.sense_counts >= MIN_DETACH_COUNT)
    matches = np.full(len(senses), -1)
    previous = np.full(len(senses), -1) if previous_labels is None else previous_labels
    candidate_labels = compute_group_modes(lexeme_indices, previous, embeddings.sense_counts)[
        candidates
    ]
    for start in range(0, len(frequent_senses), _ROWS_PER_BLOCK):
        rows = frequent_senses[start : start + _ROWS_PER_BLOCK]
        similarities = senses[rows] @ candidate_vectors.T
        similarities += np.float32(_HYSTERESIS) * compare_labels(previous[rows], candidate_labels)
        similarities[verb_indices[rows, None] == lexeme_verbs[candidates]] = -1
        own_similarities = np.einsum("ij,ij->i", senses[rows], lexemes[lexeme_indices[rows]])
        has_match = similarities.max(axis=1) > np.maximum(own_similarities + margin, threshold)
        matches[rows[has_match]] = candidates[similarities[has_match].argmax(axis=1)]
    return matches


def compute_neighbor_similarity(vectors: np.ndarray, counts: np.ndarray) -> float:
    """Return the median nearest-neighbor similarity of the `vectors` with the highest `counts`."""
    frequent_vectors = vectors[np.argsort(-counts, kind="stable")[:_FREQUENT_LEXEME_COUNT]]
    similarities = frequent_vectors @ frequent_vectors.T
    np.fill_diagonal(similarities, 0)
    return max(float(np.median(similarities.max(axis=1))), _MIN_NEIGHBOR_SIMILARITY)


def _compute_noise_threshold(embeddings: SenseEmbeddings) -> float:
    """Return the similarity that unrelated lexemes are unlikely to reach by sampling noise.

    In a small corpus, most nearest neighbors are unrelated and have less than this.
    """
    vectors, counts = embeddings.lexeme_vectors, embeddings.lexeme_counts
    rows = np.flatnonzero(counts >= min(MIN_DETACH_COUNT, np.median(counts)))
    rows = rows[np.argsort(counts[rows], kind="stable")][:: len(rows) // _ROWS_PER_BLOCK + 1]
    similarities = (vectors[rows] @ vectors[rows].T)[np.triu_indices(len(rows), 1)]
    deviation = similarities.std(dtype=float) if len(similarities) else 0.0
    return min(embeddings.parameters.min_z_score * float(deviation), _MAX_NOISE_THRESHOLD)
