"""Assign senses to seed classes, such as VerbNet's, and cluster the senses that match none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from verbspark.arrays.embedding import normalize_rows
from verbspark.arrays.groups import compute_group_maxima
from verbspark.base.errors import VerbsparkError
from verbspark.classes.embeddings import SenseEmbeddings
from verbspark.classes.phrases import list_sense_phrases
from verbspark.classes.previous import PreviousClasses
from verbspark.classes.ridge import KernelRidge
from verbspark.classes.settings import ClassSettings
from verbspark.classes.tree import MIN_DETACH_COUNT, cluster_senses, find_closer_lexemes
from verbspark.corpus.verbnet import Member
from verbspark.senses.profiles import SenseProfiles

MAX_SEED_CLASSES, _MAX_SEED_LEXEMES = 5000, 6000
_MIN_SEED_COUNT = 5  # a vector from fewer instances is mostly noise
# Minimum scores for a class to match. A single sense is weaker evidence than a lexeme.
_MIN_LEXEME_SCORE, _MIN_SENSE_SCORE = 0.1, 0.2
_CONFIDENT_SCORE = 0.3
_MIN_FRACTION_OF_MEDIAN = 0.45
# Scales `sense_margin`: missing a new sense is worse than suggesting a listed one.
_MARGIN_FACTOR = 2 / 3
_MAX_INHERITED_RANK = 3  # a phrasal verb inherits its verb's classes if one is in its top 3
_FREQUENCY_WEIGHT = 0.3  # of a class's fraction of the verb's instances in the seed lexicon
_MIN_SCORE_GAIN = 0.1  # for a sense to leave its previous class


class SeedAssignment(NamedTuple):
    class_names: list[str]
    memberships: sparse.csr_array  # (senses, classes): positive if the class lists the sense
    scores: np.ndarray  # (senses, classes), with the sense's own lexeme held out
    class_indices: np.ndarray  # (senses,) -1 if no class matches
    is_listed: np.ndarray  # (senses,) assigned to a class that lists its verb or phrase
    is_detached: np.ndarray  # (senses,) does not match the classes of its lexeme
    is_seed: np.ndarray  # (lexemes,)
    lexeme_scores: np.ndarray  # (lexemes, classes), with the lexeme held out
    lexeme_memberships: sparse.csr_array  # (lexemes, classes)
    min_scores: np.ndarray  # (senses,) for a class that does not list the sense to match


def assign_seed_classes(
    profiles: SenseProfiles,
    embeddings: SenseEmbeddings,
    members: Sequence[Member],
    settings: ClassSettings,
) -> SeedAssignment:
    """Assign each sense in `profiles` to a class of the seed lexicon `members`, or to none."""
    class_names, entries, entry_classes = _index_members(members)
    lexeme_indices, sense_counts = embeddings.lexeme_indices, embeddings.sense_counts
    lexeme_entries, phrase_entries = _find_entries(profiles, embeddings, entries)
    is_seed = lexeme_entries >= 0
    if not is_seed.any():
        raise VerbsparkError(
            f"none of the {len(entries):,} verbs in the seed classes (such as "
            f"'{members[0].verb}') is a verb of this run"
        )
    lexeme_scores, sense_scores = _score_classes(embeddings, lexeme_entries, entry_classes)
    pooled_scores = lexeme_scores[lexeme_indices]

    sense_entries = np.where(phrase_entries >= 0, phrase_entries, lexeme_entries[lexeme_indices])
    verb_entries = np.array([entries.get(verb, -1) for verb in profiles.senses["verb"].to_pylist()])
    ranks = _rank_best_membership(entry_classes[verb_entries], pooled_scores)
    is_inherited = (sense_entries < 0) & (ranks < _MAX_INHERITED_RANK)
    memberships = entry_classes[np.where(is_inherited, verb_entries, sense_entries)]
    has_entry = np.diff(memberships.indptr) > 0

    listed_scores = _mask_scores(memberships, sense_scores).max(axis=1)
    is_detached = _detect_new_senses(embeddings, settings, listed_scores, sense_scores.max(axis=1))
    is_detached &= phrase_entries < 0
    # The sense that best matches the classes of a seed lexeme is never detached.
    order = np.lexsort(
        (sense_counts, listed_scores, sense_counts >= MIN_DETACH_COUNT, ~is_detached)
    )
    best_senses = np.empty(len(is_seed), np.int64)
    best_senses[lexeme_indices[order]] = order
    is_detached[best_senses[is_seed]] = False

    is_listed = has_entry & ~is_detached
    scores = np.where((has_entry | is_detached)[:, None], sense_scores, pooled_scores)
    best_listed_classes = _mask_scores(
        memberships, scores + _FREQUENCY_WEIGHT * memberships.toarray()
    ).argmax(axis=1)
    scores[(memberships.toarray() > 0) & is_detached[:, None]] = 0
    # Scores are higher in a corpus with little noise, so the threshold scales with their median.
    min_scores = np.maximum(
        np.where(is_detached, _MIN_SENSE_SCORE, _MIN_LEXEME_SCORE),
        _MIN_FRACTION_OF_MEDIAN * np.median(pooled_scores[is_seed[lexeme_indices]].max(axis=1)),
    )
    class_indices = np.select(
        [is_listed, scores.max(axis=1) >= min_scores],
        [best_listed_classes, scores.argmax(axis=1)],
        -1,
    )
    return SeedAssignment(
        class_names,
        memberships,
        scores,
        class_indices,
        is_listed,
        is_detached,
        is_seed,
        lexeme_scores,
        entry_classes[lexeme_entries],
        min_scores,
    )


def retain_previous_classes(
    assignment: SeedAssignment, previous: PreviousClasses
) -> SeedAssignment:
    """Undo each change from `previous` in `assignment` that gains less than `_MIN_SCORE_GAIN`."""
    indices_by_name = {name: index for index, name in enumerate(assignment.class_names)}
    old_indices = np.array([indices_by_name.get(name, -1) for name in previous.class_ids])[
        previous.labels
    ]
    rows = np.arange(len(old_indices))
    old_scores, new_scores = (
        np.where(indices >= 0, assignment.scores[rows, indices], assignment.min_scores)
        for indices in (old_indices, assignment.class_indices)
    )
    is_retained = (previous.labels >= 0) & (new_scores - old_scores < _MIN_SCORE_GAIN)
    class_indices = np.where(is_retained, old_indices, assignment.class_indices)
    is_listed = assignment.is_listed & (class_indices == assignment.class_indices)
    return assignment._replace(class_indices=class_indices, is_listed=is_listed)


def cluster_unassigned_senses(
    embeddings: SenseEmbeddings,
    assignment: SeedAssignment,
    settings: ClassSettings,
    previous_labels: np.ndarray | None = None,
) -> np.ndarray:
    """Return labels (senses,): the classes of `assignment`, and new clusters where it has -1."""
    labels, is_unassigned = assignment.class_indices.copy(), assignment.class_indices < 0
    if is_unassigned.any():
        if settings.classes is not None:
            used_count = len(np.unique(labels[~is_unassigned]))
            settings = replace(settings, classes=max(settings.classes - used_count, 1))
        labels[is_unassigned] = len(assignment.class_names) + cluster_senses(
            embeddings, is_unassigned, assignment.is_detached, settings, previous_labels
        )
    return labels


def _index_members(members: Sequence[Member]) -> tuple[list[str], dict[str, int], sparse.csr_array]:
    """Return the class names, each verb's entry index, and class fractions (entries + 1, classes).

    The last row is empty, so that entry -1 has no classes.
    """
    class_names = sorted({member.name for member in members})
    if len(class_names) > MAX_SEED_CLASSES:
        raise VerbsparkError(
            f"{len(class_names):,} seed classes exceed the maximum of {MAX_SEED_CLASSES:,}: "
            "are the columns of verbs and classes swapped?"
        )
    class_indices = {name: index for index, name in enumerate(class_names)}
    entries = {verb: row for row, verb in enumerate(sorted({member.verb for member in members}))}
    rows, columns = np.array(
        [(entries[member.verb], class_indices[member.name]) for member in members]
    ).T
    counts = np.array([member.instances + 1 for member in members])
    fractions = (counts / np.bincount(rows, counts)[rows]).astype(np.float32)
    shape = len(entries) + 1, len(class_names)
    return class_names, entries, sparse.csr_array((fractions, (rows, columns)), shape)


def _find_entries(
    profiles: SenseProfiles, embeddings: SenseEmbeddings, entries: dict[str, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `entries`, or -1, of each lexeme and of each sense's longest phrase."""
    lexeme_indices = embeddings.lexeme_indices
    lexeme_entries = np.array([entries.get(name, -1) for name in embeddings.lexeme_names])
    phrase_entries = np.array(
        [
            next((entries[phrase] for phrase in phrases if phrase in entries), -1)
            for phrases in list_sense_phrases(profiles)
        ]
    )
    # A lexeme listed only in a phrase, such as `rely_on`, takes the entry of its majority sense.
    is_majority = 2 * embeddings.sense_counts > embeddings.lexeme_counts[lexeme_indices]
    mask = is_majority & (phrase_entries >= 0) & (lexeme_entries[lexeme_indices] < 0)
    lexeme_entries[lexeme_indices[mask]] = phrase_entries[mask]
    return lexeme_entries, phrase_entries


def _score_classes(
    embeddings: SenseEmbeddings, lexeme_entries: np.ndarray, entry_classes: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Return leave-one-out scores: (lexemes, classes), and (senses, classes)."""
    lexeme_vectors, lexeme_indices = embeddings.lexeme_vectors, embeddings.lexeme_indices
    counts, seeds = embeddings.lexeme_counts, np.flatnonzero(lexeme_entries >= 0)
    seeds = seeds[counts[seeds] >= min(_MIN_SEED_COUNT, np.median(counts[seeds]))]
    seeds = seeds[np.argsort(-counts[seeds], kind="stable")[:_MAX_SEED_LEXEMES]]
    ridge = KernelRidge(lexeme_vectors[seeds], entry_classes[lexeme_entries[seeds]].toarray() > 0)
    training_rows = np.full(len(lexeme_entries), -1)
    training_rows[seeds] = np.arange(len(seeds))
    lexeme_scores = np.empty((len(lexeme_entries), entry_classes.shape[1]), np.float32)
    lexeme_scores[seeds] = ridge.predict_training_rows()
    is_other = training_rows < 0
    lexeme_scores[is_other] = ridge.predict(lexeme_vectors[is_other], training_rows[is_other])
    # A lexeme's only sense has the lexeme's vector.
    sense_scores = lexeme_scores[lexeme_indices]
    rows = np.flatnonzero(np.bincount(lexeme_indices)[lexeme_indices] > 1)
    sense_scores[rows] = ridge.predict(
        normalize_rows(0.5 * lexeme_vectors[lexeme_indices[rows]] + embeddings.sense_vectors[rows]),
        training_rows[lexeme_indices[rows]],
    )
    return lexeme_scores, sense_scores


def _detect_new_senses(
    embeddings: SenseEmbeddings,
    settings: ClassSettings,
    listed_scores: np.ndarray,
    best_scores: np.ndarray,
) -> np.ndarray:
    """Mask the senses with low `listed_scores` that match another verb or another class."""
    counts, lexeme_indices = embeddings.sense_counts, embeddings.lexeme_indices
    closer_lexemes = find_closer_lexemes(embeddings, _MARGIN_FACTOR * settings.sense_margin)
    matches_other_verb = (closer_lexemes >= 0) & (listed_scores < _CONFIDENT_SCORE)
    matches_other_class = (
        (best_scores >= _CONFIDENT_SCORE)
        & (listed_scores < _MIN_LEXEME_SCORE)
        & np.isfinite(listed_scores)
    )
    is_minor = counts < compute_group_maxima(lexeme_indices, counts)[lexeme_indices]
    return matches_other_verb | (matches_other_class & is_minor & (counts >= MIN_DETACH_COUNT))


def _mask_scores(memberships: sparse.csr_array, scores: np.ndarray) -> np.ndarray:
    return np.where(memberships.toarray() > 0, scores, -np.inf)


def _rank_best_membership(memberships: sparse.csr_array, scores: np.ndarray) -> np.ndarray:
    """Return the rank of each row's best class in `memberships`; the maximum if none matches."""
    best_scores = _mask_scores(memberships, scores).max(axis=1)
    ranks = (scores > best_scores[:, None]).sum(axis=1)
    return np.where(best_scores >= _MIN_LEXEME_SCORE, ranks, MAX_SEED_CLASSES)
