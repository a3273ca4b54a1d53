"""Rewrite trees with TIGER labels, which spaCy's German models use, for the common rules."""

import numpy as np

from verbspark.corpus import schemes
from verbspark.corpus.role_trees import RoleTrees
from verbspark.corpus.sentences import ADPOSITION, AUXILIARY, VERB

_PRIMARY_AUXILIARY_TAGS = ("VAFIN", "VAINF", "VAPP", "VAIMP")
_MODAL_TAGS = ("VMFIN", "VMINF", "VMPP")
_MAX_AUXILIARY_COUNT = 4  # of one verb


def resolve_tiger_roles(trees: RoleTrees) -> None:
    """Replace the roles in `trees` whose meaning depends on word classes. Others are unchanged."""
    is_modifier, is_kernel = trees.has_role(schemes.MODIFIER), trees.has_role(schemes.NOUN_KERNEL)
    if not trees.has_role(schemes.MODIFIER, schemes.NOUN_KERNEL, schemes.VERBAL_COMPLEMENT).any():
        return
    is_adposition = trees.word_classes == ADPOSITION
    trees.set_role(np.flatnonzero(is_modifier & is_adposition), schemes.PREPOSITION)
    # In the treebank's flat phrases, articles and adjectives also depend on the preposition.
    is_object = is_kernel & is_adposition[trees.parents] & ~trees.has_tag("ART", "ADJA")
    is_object &= trees.is_nominal | ~trees.has_child(is_object & trees.is_nominal)[trees.parents]
    trees.set_role(np.flatnonzero(is_object), schemes.PREPOSITION_OBJECT)

    is_primary = trees.has_tag(*_PRIMARY_AUXILIARY_TAGS)
    trees.word_classes[is_primary & trees.has_child_role("dobj")] = VERB  # possessive "haben"
    _demote_auxiliaries(trees, (trees.word_classes == AUXILIARY) | trees.has_tag(*_MODAL_TAGS))

    is_complement = trees.has_role(schemes.VERBAL_COMPLEMENT)
    is_finite = trees.has_child_role("subj", schemes.EXPLETIVE, schemes.MARKER)
    trees.set_role(np.flatnonzero(is_complement & is_finite), "ccomp")
    trees.set_role(np.flatnonzero(is_complement & ~is_finite), "xcomp")


def _demote_auxiliaries(trees: RoleTrees, is_auxiliary: np.ndarray) -> None:
    """Make the main verb the head of its clause, in place of the tokens of `is_auxiliary`."""
    for _ in range(_MAX_AUXILIARY_COUNT):
        is_complement = trees.has_role(schemes.VERBAL_COMPLEMENT)
        is_complement &= ~trees.has_child_role("subj", schemes.MARKER)
        complements = trees.find_first_child(is_complement)
        is_head = is_auxiliary & (complements >= 0)
        auxiliaries = np.flatnonzero(is_head & ~is_head[complements])  # the innermost first
        if not len(auxiliaries):
            return
        verbs = complements[auxiliaries]
        is_passive = trees.has_lemma("werden")[auxiliaries] & trees.has_tag("VVPP")[verbs]
        trees.merge_tokens(auxiliaries, verbs)
        trees.word_classes[auxiliaries] = AUXILIARY
        trees.set_role(auxiliaries[is_passive], schemes.PASSIVE_AUXILIARY)
        trees.set_role(auxiliaries[~is_passive], schemes.AUXILIARY)
