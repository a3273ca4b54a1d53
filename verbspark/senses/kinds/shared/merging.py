"""Merge the topics of each document into senses, and then the senses of similar frames."""

import numpy as np
import pyarrow.compute as pc

from verbspark.arrays.embedding import normalize_rows
from verbspark.arrays.groups import sum_by_key
from verbspark.arrays.jit import jit_in_place
from verbspark.senses.count_models.confidence import CellReliability
from verbspark.senses.count_models.features import Features
from verbspark.senses.frames import CLAUSE, INTRANSITIVE, TRANSITIVE
from verbspark.senses.kinds.shared.frame_features import FrameFeatures
from verbspark.senses.kinds.shared.settings import SharedSettings
from verbspark.senses.sampler.driver import TopicModel
from verbspark.senses.sampler.priors import summarize_counts

# The gain that splitting a small sample of unit vectors can reach by chance.
CHANCE_GAIN = 4.0
SIMILAR_GAIN_FACTOR = 3.0  # applied to the minimum gain when the cosine is at least `split_cosine`
_MIN_POSTERIOR = 1e-4  # a filler does not count towards a less probable topic
# The factor of the minimum gain and the offset of the cosine: as configured, finer and coarser.
# Another sample mostly changes the splits that these alternatives change.
_GAIN_FACTORS, _COSINE_OFFSETS = (1.0, 0.6, 1.6), (0.0, 0.1, -0.1)


def group_topics(
    topics: TopicModel, features: Features, settings: SharedSettings
) -> tuple[np.ndarray, CellReliability | None]:
    """Return a sense index for each stored cell of `topics.verb_counts`, and its reliability.

    With the paper's `features`, every cell is a sense. With frames, a document's topics are merged
    by Ward's method on their filler vectors. Two groups stay separate if the split explains
    `settings.split_gain` of the verb's variance, or a multiple of it if their fillers are similar.
    The largest groups of the documents that `find_similar_frames` pairs are one sense.
    """
    cells = topics.verb_counts
    if not isinstance(features, FrameFeatures):
        return np.arange(cells.nnz, dtype=np.int32), None
    heads, _, vectors = features.head_statistics
    documents = features.tables["documents"]
    verbs = documents["verb"].combine_chunks().dictionary_encode().indices.to_numpy()
    verb_sizes = np.bincount(verbs, documents["count"].to_numpy())[verbs]
    min_gains = settings.split_gain * verb_sizes + CHANCE_GAIN

    counts, priors = topics.feature_counts, topics.priors
    totals = summarize_counts(counts, 0, priors)[0] + priors.beta_sums[:, None]
    priors_by_cell = cells.data / totals.prod(axis=0)[cells.indices]
    feature_cells = counts.indptr, counts.indices, counts.data
    groupings = np.tile(
        np.repeat(cells.indptr[:-1], np.diff(cells.indptr)), (len(_GAIN_FACTORS), 1)
    )
    informative_counts = cells.data.astype(float)
    is_splittable = (np.diff(cells.indptr) > 1) & (heads.sum(axis=1) > min_gains)
    for document in np.flatnonzero(is_splittable):
        cell_range, head_range = (slice(*m.indptr[document : document + 2]) for m in (cells, heads))
        topic_indices, min_gain = cells.indices[cell_range], min_gains[document]
        document_priors = np.zeros(priors.topic_count)
        document_priors[topic_indices] = priors_by_cell[cell_range]
        weights, sums = (
            np.zeros(priors.topic_count),
            np.zeros((priors.topic_count, vectors.shape[1])),
        )
        _sum_vectors_by_topic(
            *(heads.indices[head_range], heads.data[head_range], features.filler_features, vectors),
            *(*feature_cells, priors.beta, document_priors, document_priors.copy(), weights, sums),
        )
        products = np.zeros((len(topic_indices), len(topic_indices)))
        _compute_gram_matrix(sums[topic_indices].T.copy(), products)
        informative_counts[cell_range] = weights[topic_indices]
        criteria = [
            (
                factor * min_gain,
                SIMILAR_GAIN_FACTOR * (factor * min_gain),
                settings.split_cosine + offset,
            )
            for factor, offset in zip(_GAIN_FACTORS, _COSINE_OFFSETS, strict=True)
        ]
        groupings[:, cell_range] += cluster_ward(weights[topic_indices], products, criteria)
    groups, *alternatives = groupings
    reliability = CellReliability(
        np.mean([_compute_overlaps(groups, other, cells.data) for other in alternatives], axis=0),
        np.minimum(informative_counts / cells.data, 1),
    )
    group_sizes = np.bincount(groups, cells.data, cells.nnz)
    largest_groups = np.lexsort((-group_sizes, cells.tocoo().row))[cells.indptr[:-1]]
    target_groups = np.arange(cells.nnz)
    target_documents = find_similar_frames(features, verbs, settings.clause_cosine)
    target_groups[largest_groups] = largest_groups[target_documents]
    senses = np.unique(target_groups[groups], return_inverse=True)[1].astype(np.int32)
    return senses, reliability


def _compute_overlaps(groups: np.ndarray, other: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the count that each cell's two groups share, as a fraction of the larger group's."""
    sizes, other_sizes = (np.bincount(labels, counts)[labels] for labels in (groups, other))
    shared_counts = sum_by_key(groups.astype(np.int64) << 32 | other, counts)
    return shared_counts / np.maximum(sizes, other_sizes)


def find_similar_frames(
    features: FrameFeatures, verbs: np.ndarray, min_cosine: float
) -> np.ndarray:
    """Return the document that each document merges into. `verbs` (documents,) are indices.

    A clause frame merges with its verb's transitive, and with its intransitive, if the cosine of
    their mean subjects exceeds `min_cosine`: the clause replaces an object, or is omitted.
    """
    _, subject_counts, vectors = features.head_statistics
    documents = features.tables["documents"]
    frame_documents = np.full((3, verbs.max() + 1), -1)
    for row, frame in zip(frame_documents, (CLAUSE, TRANSITIVE, INTRANSITIVE), strict=True):
        indices = np.flatnonzero(pc.equal(documents["frame"], frame))
        row[verbs[indices]] = indices
    sizes, parents = documents["count"].to_numpy(), np.arange(len(documents))
    for other_documents in frame_documents[1:]:
        pairs = np.stack([other_documents, frame_documents[0]])
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        first, second = (normalize_rows(subject_counts[side] @ vectors) for side in pairs)
        pairs = pairs[:, np.minimum((first * second).sum(axis=1), 1) > min_cosine]
        smaller, larger = np.where(sizes[pairs[0]] < sizes[pairs[1]], pairs, pairs[::-1])
        # A clause frame that is smaller than both merges only into the transitive.
        is_unmerged = parents[smaller] == smaller
        parents[smaller[is_unmerged]] = larger[is_unmerged]
    return parents[parents]


@jit_in_place
def _sum_vectors_by_topic(
    fillers: np.ndarray,
    filler_counts: np.ndarray,
    filler_features: np.ndarray,
    vectors: np.ndarray,
    offsets: np.ndarray,
    topics: np.ndarray,
    counts: np.ndarray,
    beta: np.ndarray,
    priors: np.ndarray,
    posterior: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Divide `filler_counts` among the topics by their posterior, and add them to `weights`.

    Likewise add the `vectors` of `fillers` to `sums` (topics, dimensions). `offsets`, `topics` and
    `counts` are the CSR matrix of feature counts, and `posterior` (topics,) is a buffer.
    """
    for i in range(len(fillers)):
        for k in range(len(priors)):
            posterior[k] = priors[k]
        for channel in range(len(beta)):
            feature = filler_features[fillers[i], channel]
            for cell in range(offsets[feature], offsets[feature + 1]):
                posterior[topics[cell]] *= 1 + counts[cell] / beta[channel]
        total = 0.0
        for k in range(len(priors)):
            total += posterior[k]
        for k in range(len(priors)):
            if posterior[k] > _MIN_POSTERIOR * total:
                weight = filler_counts[i] * posterior[k] / total
                weights[k] += weight
                for j in range(vectors.shape[1]):
                    sums[k, j] += weight * vectors[fillers[i], j]


@jit_in_place
def _compute_gram_matrix(columns: np.ndarray, products: np.ndarray) -> None:
    """Add `columns.T @ columns` to `products`, in an order that does not depend on the CPU."""
    for a in range(len(products)):
        for j in range(len(columns)):
            factor = columns[j, a]
            if factor:
                for b in range(len(products)):
                    products[a, b] += factor * columns[j, b]


def cluster_ward(
    weights: np.ndarray, products: np.ndarray, criteria: list[tuple[float, float, float]]
) -> np.ndarray:
    """Return the groups (criteria, topics). Overwrites `weights` (topics,) and `products`.

    `products` is (topics, topics). Under the criterion (`max_cost`, `max_similar_cost`,
    `min_cosine`), two groups merge if Ward's cost is at most `max_cost`, or at most
    `max_similar_cost` when their cosine is at least `min_cosine`.
    """
    groups, is_generic = np.arange(len(weights)), weights < 0.5
    # The merges up to `common_cost` are the same under every criterion.
    common_cost, is_active = min(criteria)[0], ~is_generic
    _merge_groups(weights, products, common_cost, common_cost, 0.0, is_active, groups)
    groupings = np.repeat(groups[None], len(criteria), axis=0)
    if np.count_nonzero(is_active) < 2:
        groupings[:] = weights.argmax()
        return groupings
    for grouping, criterion in zip(groupings, criteria, strict=True):
        group_weights = weights.copy()
        _merge_groups(group_weights, products.copy(), *criterion, is_active.copy(), grouping)
        # Topics of generic fillers, such as pronouns, have no weight. They join the largest group.
        grouping[is_generic] = group_weights.argmax()
    return groupings


@jit_in_place
def _merge_groups(
    weights: np.ndarray,
    products: np.ndarray,
    max_cost: float,
    max_similar_cost: float,
    min_cosine: float,
    is_active: np.ndarray,
    groups: np.ndarray,
) -> None:
    while True:
        min_cost, target, source = np.inf, -1, -1
        for a in range(len(weights)):
            for b in range(a):
                if not (is_active[a] and is_active[b]):
                    continue
                m, n = weights[a], weights[b]
                aa, bb, ab = products[a, a], products[b, b], products[a, b]
                cost = (aa * n / m + bb * m / n - 2 * ab) / (m + n)
                is_similar = ab >= min_cosine * np.sqrt(aa * bb)
                if cost < min_cost and cost <= (max_similar_cost if is_similar else max_cost):
                    min_cost, target, source = cost, b, a
        if target < 0:
            break
        for k in range(len(weights)):
            products[target, k] += products[source, k]
        for k in range(len(weights)):
            products[k, target] += products[k, source]
            groups[k] = target if groups[k] == source else groups[k]
        weights[target] += weights[source]
        is_active[source] = False
