"""The extraction rules for verbs: which tokens are main verbs, and which are passive."""

import re

import numpy as np

from verbspark.arrays import columns
from verbspark.corpus import schemes
from verbspark.corpus.role_trees import RoleTrees
from verbspark.corpus.sentences import AUXILIARY, VERB

_FORMS_OF_BE = ("am", "are", "be", "been", "being", "is", "was", "were", "'m", "'re")
# An English clitic that the lemmatizer did not resolve.
_CLITIC = re.compile(r"(?i)['’](s|m|re|ve|d|ll)|n['’]t")
# The endings of a lemma that is itself a passive form: Scandinavian, Latin and Greek deponents.
_DEPONENT_ENDINGS = ("s", "or", "μαι")


def compute_verb_mask(trees: RoleTrees) -> np.ndarray:
    """Return whether each token of `trees` is a main verb, shape (tokens + 1,).

    Only existential "be" counts, because schemes differ on whether a copula heads its clause.
    """
    lacks_upos = np.append(columns.is_in(trees.sentences.upos, [""]), False)
    is_auxiliary = lacks_upos & trees.has_role(schemes.AUXILIARY, schemes.PASSIVE_AUXILIARY)
    has_expletive = trees.has_child_role(schemes.EXPLETIVE)
    is_existential = trees.is_be & has_expletive & (trees.word_classes == AUXILIARY)
    is_copula = trees.has_role(schemes.COPULA) | (trees.is_be & ~has_expletive)
    is_main = ((trees.word_classes == VERB) | is_existential) & ~is_auxiliary & ~is_copula
    is_main &= ~trees.has_role(schemes.FIXED, schemes.MARKER, schemes.PARTICLE, schemes.PREFIX)
    tokens = np.flatnonzero(is_main)
    lemmas = columns.take_rows(trees.sentences.lemmas, tokens)
    is_main[tokens] = columns.map_to_numpy(lemmas, _is_word, bool)
    return is_main & (trees.parents < 0) if trees.sentences.is_fragment else is_main


def _is_word(lemma: str) -> bool:
    return lemma.isalpha() or (any(map(str.isalpha, lemma)) and not _CLITIC.fullmatch(lemma))


def compute_passive_mask(trees: RoleTrees) -> np.ndarray:
    """Return whether each token of `trees`, if a verb, is passive, shape (tokens + 1,)."""
    is_participle = trees.has_tag("VBN")
    is_marked = trees.has_child_role(
        schemes.PASSIVE_SUBJECT,
        schemes.PASSIVE_CLAUSAL_SUBJECT,
        schemes.AGENT,
    )
    has_auxiliary = trees.has_child_role(schemes.PASSIVE_AUXILIARY)
    if (is_active := trees.has_feature("Voice=Act")).any():
        # The verb's own feature outranks an auxiliary's label, but not a reflexive marker's.
        is_marker = trees.has_role(schemes.PASSIVE_AUXILIARY) & (trees.word_classes != AUXILIARY)
        has_auxiliary &= ~is_active | trees.has_child(is_marker)
    is_marked |= has_auxiliary | _has_passive_morphology(trees)
    # Annotated Gigaword gives some auxiliaries these tags, and the label `dep`.
    has_aux_tag = trees.has_tag("AUX", "AUXD", "AUXG", "AUXZ", "AUXP", "AUXN")
    if has_aux_tag.any():
        is_marked |= is_participle & trees.has_child(has_aux_tag & trees.has_lemma(*_FORMS_OF_BE))
    has_active_subject = trees.has_child_role("subj", schemes.CLAUSAL_SUBJECT)
    # A bare participle is passive, unless it shares an auxiliary: "has come and gone".
    is_bare = is_participle & ~has_active_subject & ~trees.has_child_role(schemes.AUXILIARY, "dobj")
    is_perfect = is_participle & ~is_marked & ~is_bare
    shares_auxiliary = trees.has_role(schemes.CONJUNCT) & is_perfect.take(trees.parents)
    return is_marked | (is_bare & ~shares_auxiliary)


def _has_passive_morphology(trees: RoleTrees) -> np.ndarray:
    """Return whether the `Voice` feature of each token, or of its auxiliary, makes it passive."""
    has_feature = trees.has_feature(r"Voice=(Cau,?)?Pass")
    if not has_feature.any():
        return has_feature
    tokens = np.flatnonzero(has_feature & (trees.word_classes == VERB) & ~trees.has_penn_verb_tag)
    voices = columns.map_combinations(
        _get_voice,
        columns.take_rows(trees.sentences.lemmas, tokens),
        columns.take_rows(trees.sentences.forms, tokens),
    )
    has_feature[tokens] = columns.is_in(voices, ["passive"])
    has_feature |= trees.has_child(has_feature & trees.has_role(schemes.AUXILIARY))
    return has_feature & ~(trees.has_child_role("subj") & trees.has_child_role("dobj"))


def _get_voice(lemma: str, form: str) -> str:
    """Return the voice of a `form` with passive morphology. A deponent is active."""
    lemma, form = lemma.lower(), form.lower()
    is_affixed = lemma in form and lemma != form  # Turkish "kes" in "kesildi"
    return "active" if lemma.endswith(_DEPONENT_ENDINGS) and not is_affixed else "passive"
