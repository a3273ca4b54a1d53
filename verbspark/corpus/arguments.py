"""The extraction rules for arguments: which tokens fill which slots of each verb.

Every rule is vectorized over a batch. Masks have shape (tokens + 1,), as in `role_trees`.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.corpus import schemes
from verbspark.corpus.multiword_verbs import build_verb_names, merge_multiword_verbs
from verbspark.corpus.role_trees import RoleTrees
from verbspark.corpus.sentences import ADPOSITION, Sentences, parse_case
from verbspark.corpus.settings import CorpusSettings
from verbspark.corpus.tiger import resolve_tiger_roles
from verbspark.corpus.verbs import compute_passive_mask, compute_verb_mask

# Before a gerund, Stanford and spaCy label these words as prepositions, and UD as markers.
_GERUND_PREPOSITIONS = (
    *("about", "after", "against", "as", "at", "before", "besides", "between", "by", "despite"),
    *("for", "from", "in", "instead", "into", "like", "of", "on", "over", "since", "through"),
    *("to", "toward", "towards", "upon", "with", "without"),
)
# The English possessive and the Japanese topic particles are labelled `case`, but mark no slot.
_NON_ADPOSITION_TAGS = ("POS", "助詞-係助詞")
_MAX_ADPOSITION_WORDS = 5


class VerbArguments(NamedTuple):
    """A batch's verbs and their unordered arguments. Integers are token indices in the batch."""

    verbs: np.ndarray  # (verbs,)
    is_passive: np.ndarray  # (verbs,)
    first_tokens: np.ndarray  # (verbs,): where a hyphenated verb starts; else equal to `verbs`
    nouns: np.ndarray  # (verbs,): a light verb's noun, or -1
    lemmas: pa.DictionaryArray  # (verbs,)
    particles: pa.DictionaryArray  # (verbs,)
    governors: np.ndarray  # (arguments,): the verb of each argument
    dependents: np.ndarray  # (arguments,): the verb's dependent that is or governs the filler
    fillers: np.ndarray  # (arguments,)
    slots: pa.DictionaryArray  # (arguments,)
    case_features: pa.DictionaryArray  # (arguments,)
    is_clause: np.ndarray  # (arguments,)


class _RuleMatches(NamedTuple):
    dependents: np.ndarray
    fillers: np.ndarray
    slots: pa.DictionaryArray
    is_clause: np.ndarray


def find_arguments(sentences: Sentences, settings: CorpusSettings) -> VerbArguments:
    """Find the verbs of `sentences` and their arguments, by `settings.scheme` and `.slots`."""
    trees = RoleTrees(sentences, settings)
    resolve_tiger_roles(trees)
    parts = merge_multiword_verbs(trees)
    is_verb, is_passive = compute_verb_mask(trees), compute_passive_mask(trees)
    raised_subjects, is_small_clause = _raise_subjects(trees, is_verb)
    is_preposition = trees.has_role(schemes.PREPOSITION, schemes.CASE)
    is_verb_child = (is_verb & ~is_preposition).take(trees.parents)
    dependent_arrays, filler_arrays, slot_arrays, clause_masks = zip(
        _find_direct_arguments(trees, is_verb_child, is_passive, raised_subjects, is_small_clause),
        _find_preposition_objects(trees, is_verb_child),
        _find_obliques(trees, is_verb_child),
        strict=True,
    )
    dependents, is_clause = np.concatenate(dependent_arrays), np.concatenate(clause_masks)
    governors, slots = trees.parents[dependents], pa.concat_arrays(slot_arrays)

    # Most schemes do not distinguish an agent from other phrases with "by".
    has_subject = np.zeros(len(is_verb), bool)
    has_subject[governors[columns.is_in(slots, ["subj"])]] = True
    is_by_phrase = columns.is_in(slots, ["prep_by"]) & ~is_clause
    agent_rows = np.flatnonzero(is_by_phrase & is_passive[governors] & ~has_subject[governors])

    verbs, fillers = np.flatnonzero(is_verb), np.concatenate(filler_arrays)
    lemmas, particles = build_verb_names(trees, verbs, parts)
    first_parts = parts.first_parts[verbs]
    return VerbArguments(
        verbs=verbs,
        is_passive=is_passive[verbs],
        first_tokens=np.where(first_parts < 0, verbs, first_parts),
        nouns=parts.nouns[verbs],
        lemmas=lemmas,
        particles=particles,
        governors=governors,
        dependents=dependents,
        fillers=fillers,
        slots=columns.replace_with_constant(slots, agent_rows, "subj"),
        case_features=trees.get_case_features(fillers),
        is_clause=is_clause,
    )


def _raise_subjects(trees: RoleTrees, is_verb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reattach "him" in "let him go" and "made him happy" to the matrix verb, as in UD.

    Stanford and spaCy make it the subject of a small clause. Return the indices of the raised
    subjects, and a mask of those clauses' heads.
    """
    subjects = np.flatnonzero(trees.has_role("subj", schemes.PASSIVE_SUBJECT))
    clauses = trees.parents[subjects]
    verbs = trees.parents[clauses]
    is_to = trees.has_tag("TO")
    is_finite = trees.has_child(trees.has_role(schemes.AUXILIARY, schemes.MARKER) & ~is_to)
    is_linking_verb = trees.has_role(schemes.COPULA, schemes.PASSIVE_AUXILIARY)
    is_finite |= trees.has_child(is_linking_verb & ~trees.has_tag("VB"))
    is_predicate = trees.has_tag("VB", "JJ", "JJR", "NN", "NNS", "NNP") | trees.has_child(is_to)
    is_raised = (
        (trees.has_role("ccomp", "xcomp") & is_predicate & ~is_finite)[clauses]
        & (is_verb & trees.has_penn_verb_tag & ~trees.has_child_role("dobj", "iobj"))[verbs]
        & (subjects == np.clip(subjects, verbs, clauses))
        & ~trees.has_child(trees.has_tag("WRB", "WP", "``", '"'))[clauses]
    )
    trees.set_parents(subjects[is_raised], verbs[is_raised])
    is_small_clause = np.zeros(len(is_verb), bool)
    is_small_clause[clauses[is_raised]] = True
    return subjects[is_raised], is_small_clause


def _find_direct_arguments(
    trees: RoleTrees,
    is_verb_child: np.ndarray,
    is_passive: np.ndarray,
    raised_subjects: np.ndarray,
    is_small_clause: np.ndarray,
) -> _RuleMatches:
    """Find the arguments whose role determines their slot."""
    subjects = (schemes.PASSIVE_SUBJECT, schemes.CLAUSAL_SUBJECT, schemes.PASSIVE_CLAUSAL_SUBJECT)
    excluded_roles = set(schemes.STRUCTURAL_ROLES) - {*subjects, schemes.DATIVE}
    is_preposition = trees.has_role("iobj") & (
        trees.has_child_role(schemes.PREPOSITION_OBJECT) | (trees.word_classes == ADPOSITION)
    )
    dependents = np.flatnonzero(is_verb_child & ~trees.has_role(*excluded_roles) & ~is_preposition)
    verbs, roles = trees.parents[dependents], columns.take_rows(trees.roles, dependents)

    def has_role(*role_names: str) -> np.ndarray:
        return columns.is_in(roles, role_names)

    is_clausal = trees.has_child_role(schemes.COPULA, schemes.AUXILIARY)[dependents]
    is_clausal |= trees.is_verbal(dependents)
    is_open_complement = has_role("xcomp") | is_small_clause[dependents]
    is_passive_subject = has_role(schemes.PASSIVE_SUBJECT, schemes.PASSIVE_CLAUSAL_SUBJECT) | (
        has_role("subj", schemes.CLAUSAL_SUBJECT) & is_passive[verbs]
    )
    is_existential = trees.is_be[verbs] & ~trees.has_child_role("subj")[verbs]
    is_object = is_passive_subject | np.isin(dependents, raised_subjects, kind="table")
    is_object |= _is_sole_object(trees, dependents, verbs[is_object | has_role("dobj")])
    # Some treebanks label a complement clause `obj`.
    is_clausal_object = has_role("dobj") & is_clausal & ~trees.has_penn_verb_tag[verbs]
    is_clausal_object &= trees.has_child_role("subj", schemes.MARKER)[dependents]
    slot_masks = {  # the first true mask overrides the role
        "iobj": has_role(schemes.DATIVE)
        | (is_passive_subject & trees.has_child_role("dobj")[verbs]),  # "she was given a book"
        "dobj": is_object,
        "ccomp": is_clausal_object,
        "subj": has_role(schemes.CLAUSAL_SUBJECT) | (has_role("pred") & is_existential),
        "xcomp": is_open_complement & is_clausal,
        "pred": is_open_complement,
    }
    override_codes = np.select(list(slot_masks.values()), list(range(len(slot_masks))), -1)
    override_rows = np.flatnonzero(override_codes >= 0)
    overrides = columns.from_codes(override_codes[override_rows], list(slot_masks))
    slots = columns.map_values(roles, lambda role: role.replace("prepc_", "prep_"))
    slots = columns.replace_rows(slots, override_rows, overrides)
    is_clause = (
        columns.is_in(slots, ["ccomp", "xcomp"])
        | has_role(schemes.CLAUSAL_SUBJECT, schemes.PASSIVE_CLAUSAL_SUBJECT)
        | columns.map_to_numpy(roles, lambda role: role.startswith("prepc_"), bool)
    )
    return _RuleMatches(dependents, dependents, slots, is_clause)


def _is_sole_object(
    trees: RoleTrees, dependents: np.ndarray, transitive_verbs: np.ndarray
) -> np.ndarray:
    """Return whether each of `dependents` is an `iobj` that only its meaning tells from a `dobj`.

    For "them" in "tell them that ...", UD has `iobj` since version 2.12, and other schemes `dobj`.
    """
    is_sole = trees.has_role("iobj")[dependents]
    if not is_sole.any():
        return is_sole
    objects = dependents[is_sole]
    verbs = trees.parents[objects]
    is_marked = trees.has_feature("Case=") & ~trees.has_feature(r"Case=Acc(\||$)")
    is_marked |= trees.has_child_role(schemes.CASE)
    is_clitic = (objects < verbs) & ~trees.has_penn_verb_tag[verbs]  # a treebank may omit its case
    has_object = np.zeros(len(trees.parents), bool)
    has_object[transitive_verbs] = True
    is_sole[is_sole] = ~is_marked[objects] & ~is_clitic & ~has_object[verbs]
    return is_sole


def _find_preposition_objects(trees: RoleTrees, is_verb_child: np.ndarray) -> _RuleMatches:
    """Find the objects of prepositions that depend on a verb."""
    is_adposition = trees.word_classes == ADPOSITION
    is_complement = trees.has_role(schemes.PREPOSITION_CLAUSE)
    is_second_word = trees.has_role(schemes.PREPOSITION, schemes.FIXED)
    is_second_word |= is_complement & is_adposition
    objects = trees.find_first_child(
        trees.has_role(schemes.PREPOSITION_OBJECT) | (is_complement & ~is_adposition)
    )
    dependents = np.flatnonzero(
        is_verb_child & trees.has_role(schemes.PREPOSITION, schemes.AGENT, "iobj")
    )

    # "Out of" nests one preposition in another; in "because of" both words share the object.
    second_words, fillers = trees.find_first_child(is_second_word)[dependents], objects[dependents]
    is_nested = fillers < 0
    fillers = np.where(is_nested & is_adposition[second_words], objects[second_words], fillers)
    second_words[~is_nested & (np.abs(second_words - dependents) != 1)] = -1
    is_preposition = (~trees.has_role(schemes.AGENT, "iobj") | is_adposition)[dependents]
    rows = np.flatnonzero((fillers >= 0) & (is_preposition | ~is_nested))
    dependents, second_words, fillers = dependents[rows], second_words[rows], fillers[rows]

    is_reversed = (second_words >= 0) & (second_words < dependents)
    words = np.where(is_reversed, [second_words, dependents], [dependents, second_words])
    slots = _build_preposition_slots(trees, words)
    agent_rows = np.flatnonzero(trees.has_role(schemes.AGENT)[dependents])
    slots = columns.replace_with_constant(slots, agent_rows, "subj")
    is_clausal = trees.is_verbal(fillers) | trees.has_child_role(schemes.COPULA)[fillers]
    return _RuleMatches(dependents, fillers, slots, is_complement[fillers] & is_clausal)


def _find_obliques(trees: RoleTrees, is_verb_child: np.ndarray) -> _RuleMatches:
    """Find the nouns and gerunds that depend on a verb and govern their preposition, if any."""
    is_case = trees.has_role(schemes.CASE) & ~trees.has_tag(*_NON_ADPOSITION_TAGS)
    is_gerund = trees.has_tag("VBG")
    is_gerund |= trees.has_child(
        is_gerund & trees.has_role(schemes.COPULA, schemes.PASSIVE_AUXILIARY)
    )
    is_clause = is_verb_child & is_gerund & trees.has_role(schemes.ADVERBIAL_CLAUSE)
    is_clause &= ~trees.has_child_role("subj", schemes.PASSIVE_SUBJECT)
    markers = np.flatnonzero(trees.has_role(schemes.MARKER))
    markers = markers[is_clause[trees.parents[markers]]]
    marker_lemmas = columns.to_lowercase(columns.take_rows(trees.sentences.lemmas, markers))
    is_case[markers[columns.is_in(marker_lemmas, _GERUND_PREPOSITIONS)]] = True
    is_agent = trees.has_role(schemes.AGENT) & (trees.word_classes != ADPOSITION)
    is_agent &= ~trees.has_child_role(schemes.PREPOSITION_OBJECT)
    is_oblique = trees.has_role(schemes.OBLIQUE)
    dependents = np.flatnonzero(is_verb_child & (is_oblique | is_agent | is_clause))

    words = _find_adposition_words(trees, dependents, is_case)
    is_bare = (words[0] < 0) & is_oblique[dependents]
    # An adposition without a noun is stranded, unless it is inflected for one (Irish "agam").
    is_adposition = is_bare & (trees.word_classes[dependents] == ADPOSITION)
    if is_adposition.any():
        is_inflected = is_adposition & trees.has_feature("Person=")[dependents]
        words[0, is_inflected] = dependents[is_inflected]
    slots = _build_preposition_slots(trees, words)

    # In English, a bare `nmod` under a verb is a parser error or a noun compound.
    is_nmod = columns.is_in(trees.sentences.labels, ["nmod"])[dependents]
    is_bare &= ~(is_nmod & trees.has_penn_verb_tag[trees.parents[dependents]])
    if len(bare_rows := np.flatnonzero(is_bare & ~is_adposition)):
        case_slots = columns.map_combinations(
            _get_case_slot, trees.get_case_features(dependents[bare_rows])
        )
        slots = columns.replace_rows(slots, bare_rows, case_slots)
    slots = columns.replace_with_constant(slots, np.flatnonzero(is_agent[dependents]), "subj")
    rows = np.flatnonzero(columns.get_codes(slots) >= 0)
    dependents = dependents[rows]
    return _RuleMatches(dependents, dependents, slots.take(rows), is_clause[dependents])


def _find_adposition_words(trees: RoleTrees, nouns: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Return the tokens of each noun's adpositions, in text order and padded with -1.

    They are the dependents of `nouns` in `is_case`, with their fixed words. Shape (words, nouns).
    """
    tokens = np.flatnonzero(is_case | trees.has_role(schemes.FIXED))
    adpositions = np.where(is_case[tokens], tokens, trees.parents[tokens])
    noun_indices = np.full(len(is_case), -1)
    noun_indices[nouns] = np.arange(len(nouns))
    group_indices = np.where(is_case[adpositions], noun_indices[trees.parents[adpositions]], -1)
    order = np.argsort(group_indices, kind="stable")[np.count_nonzero(group_indices < 0) :]
    tokens, group_indices = tokens[order], group_indices[order]
    ranks = np.arange(len(tokens)) - np.searchsorted(group_indices, group_indices)
    rows = np.flatnonzero(ranks < _MAX_ADPOSITION_WORDS)
    words = np.full((ranks[rows].max(initial=0) + 1, len(nouns)), -1)
    words[ranks[rows], group_indices[rows]] = tokens[rows]
    return words


def _build_preposition_slots(trees: RoleTrees, words: np.ndarray) -> pa.DictionaryArray:
    """Return slots such as `prep_out_of` from token indices of shape (words, slots), or -1."""

    def format_slot(*words: str | None) -> str | None:
        return "_".join(["prep", *" ".join(filter(None, words)).split()]) if words[0] else None

    if not words.size:
        return columns.from_constant(None, 0)
    return columns.map_combinations(format_slot, *map(trees.get_preposition_words, words))


def _get_case_slot(features: str | None) -> str:
    return f"obl_{case}" if (case := parse_case(features)) else "obl"
