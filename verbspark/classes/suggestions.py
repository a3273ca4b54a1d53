"""The verbs and senses of a run that a lexicon such as VerbNet lacks, with candidate classes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import pyarrow as pa

from verbspark.classes.calibration import Calibrator, limit_probabilities, rank_candidates
from verbspark.classes.embeddings import SenseEmbeddings
from verbspark.classes.seeds import SeedAssignment
from verbspark.senses.profiles import SenseProfiles

_MAX_SIMILAR_MEMBERS = 4
_MIN_SCORE = 0.02  # of a candidate, before calibration
_NON_WORD_PATTERN = re.compile(r"^[\W_]|[\W_]$|[\d.,;:/=@]|--")
# Forms with a lower fraction of their verb's instances are ignored as probable misspellings.
_MIN_FORM_FRACTION = 0.02


@dataclass(frozen=True)
class Candidate:
    verb_class: str
    score: float  # the probability that the class is correct, calibrated on held-out verbs
    like: list[str]  # the class's most similar members in the corpus


@dataclass(frozen=True)
class Suggestion:
    kind: str  # "verb" if no class lists it, and "sense" for a new sense of a listed verb
    verb: str  # with its particle, such as `eat_up`
    senses: list[str]  # the most frequent first
    count: int
    listed_in: list[str]
    verb_class: str | None  # None if no class matches with the minimum precision
    candidates: list[Candidate]


def build_suggestions(
    profiles: SenseProfiles,
    embeddings: SenseEmbeddings,
    assignment: SeedAssignment,
    form_counts: Mapping[str, int],
    min_precision: float,
) -> list[Suggestion]:
    """Return suggestions for the unlisted senses of `assignment`, the most frequent first.

    `form_counts`, the result of `count_forms`, is used to exclude tagging errors. A suggestion has
    a `verb_class` only if its first candidate's score is at least `min_precision`.
    """
    verbs, sense_ids = (profiles.senses[name].to_pylist() for name in ("verb", "sense"))
    lexeme_indices, lexeme_names = embeddings.lexeme_indices, embeddings.lexeme_names
    is_valid = _detect_valid_verbs(verbs, assignment.is_listed, form_counts)
    # A detached sense is a suggestion by itself. The others are grouped by lexeme.
    sense_groups: dict[tuple[int, int], list[int]] = {}
    for row in np.flatnonzero(~assignment.is_listed & is_valid).tolist():
        key = lexeme_indices[row], row if assignment.is_detached[row] else -1
        sense_groups.setdefault(key, []).append(row)

    rows = np.array([group[0] for group in sense_groups.values()], np.int64)
    lexemes, is_detached = lexeme_indices[rows], assignment.is_detached[rows]
    counts = np.where(is_detached, embeddings.sense_counts[rows], embeddings.lexeme_counts[lexemes])
    class_indices, scores = rank_candidates(assignment.scores[rows])
    seed_memberships = assignment.lexeme_memberships[assignment.is_seed].toarray() > 0
    calibrator = Calibrator.fit(
        assignment.lexeme_scores[assignment.is_seed],
        seed_memberships,
        embeddings.lexeme_counts[assignment.is_seed],
    )
    probabilities = limit_probabilities(
        calibrator.predict(scores, counts), scores, seed_memberships.any(axis=0).sum()
    ).round(3)
    similar_members = _find_similar_members(embeddings, assignment, rows, class_indices)
    listed_classes = assignment.memberships[rows].tolil().rows
    names = assignment.class_names

    def build_suggestion(index: int, group: list[int]) -> Suggestion:
        candidates = [
            Candidate(names[class_index], probability, similar_members[index, class_index])
            for class_index, probability, score in zip(
                class_indices[index].tolist(),
                probabilities[index].tolist(),
                scores[index].tolist(),
                strict=True,
            )
            if score >= _MIN_SCORE
        ]
        has_class = assignment.class_indices[group[0]] >= 0 and candidates[0].score >= min_precision
        return Suggestion(
            "sense" if listed_classes[index] else "verb",
            lexeme_names[lexemes[index]],
            [sense_ids[row] for row in group],
            int(embeddings.sense_counts[group].sum()),
            [names[class_index] for class_index in listed_classes[index]],
            candidates[0].verb_class if has_class else None,
            candidates,
        )

    suggestions = starmap(build_suggestion, enumerate(sense_groups.values()))
    return sorted(suggestions, key=lambda suggestion: -suggestion.count)


def count_forms(forms: pa.Table) -> dict[str, int]:
    """Count each verb's frequent forms in `forms`, which has one `count` per `verb` and form."""
    verbs = forms["verb"].combine_chunks().dictionary_encode()
    codes, counts = verbs.indices.to_numpy(), forms["count"].to_numpy()
    is_frequent = counts >= _MIN_FORM_FRACTION * np.bincount(codes, counts)[codes]
    form_counts = np.bincount(codes, is_frequent).astype(int)
    return dict(zip(verbs.dictionary.to_pylist(), form_counts.tolist(), strict=True))


def _find_similar_members(
    embeddings: SenseEmbeddings,
    assignment: SeedAssignment,
    rows: np.ndarray,
    class_indices: np.ndarray,
) -> dict[tuple[int, int], list[str]]:
    """Return the nearest members by (index in `rows`, class), for `class_indices` (rows, k)."""
    lexeme_indices, names = embeddings.lexeme_indices, np.array(embeddings.lexeme_names, object)
    lexemes = lexeme_indices[rows]
    vectors = embeddings.lexeme_vectors[lexemes]
    is_detached = assignment.is_detached[rows]
    vectors[is_detached] = embeddings.sense_vectors[rows[is_detached]]
    senses_by_class = assignment.memberships.T.tolil().rows
    similar_members = {}
    for class_index in np.unique(class_indices).tolist():
        members = np.unique(lexeme_indices[senses_by_class[class_index]])
        members = members[assignment.is_seed[members]]
        indices = np.nonzero(class_indices == class_index)[0]
        similarities = vectors[indices] @ embeddings.lexeme_vectors[members].T
        order = np.argsort(-similarities, axis=1, kind="stable")[:, : _MAX_SIMILAR_MEMBERS + 1]
        for index, nearest in zip(indices.tolist(), members[order], strict=True):
            nearest = nearest[nearest != lexemes[index]][:_MAX_SIMILAR_MEMBERS]
            similar_members[index, class_index] = names[nearest].tolist()
    return similar_members


def _detect_valid_verbs(
    verbs: Sequence[str], is_listed: np.ndarray, form_counts: Mapping[str, int]
) -> np.ndarray:
    """Mask the `verbs` that inflect like listed ones. A mistagged *antibodie* has one form."""
    listed_verbs = {verbs[row] for row in np.flatnonzero(is_listed).tolist()}
    listed_counts = [form_counts.get(verb, 0) for verb in listed_verbs]
    min_forms = min(np.quantile(listed_counts, 0.15, method="lower"), 3)
    return np.array(
        [
            form_counts.get(verb, 0) >= min_forms and not _NON_WORD_PATTERN.search(verb)
            for verb in verbs
        ]
    )
