"""The dependency trees of a batch, queried by role instead of by label.

Arrays over tokens have shape (tokens + 1,). The last element is a sentinel for "no token", so
that -1 is a valid index.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from verbspark.arrays import columns
from verbspark.corpus import schemes
from verbspark.corpus.sentences import (
    ADPOSITION,
    AUXILIARY,
    NAME,
    NOUN,
    OTHER,
    PRONOUN,
    VERB,
    Sentences,
)
from verbspark.corpus.settings import CorpusSettings

# One bit for each role that the rules query, so that an integer represents a set of roles.
_ROLE_BITS = {
    role: 1 << index for index, role in enumerate((*schemes.STRUCTURAL_ROLES, *schemes.CORE_SLOTS))
}
_BITS_TYPE = np.min_scalar_type(max(_ROLE_BITS.values())).type


class RoleTrees:
    """The trees of `sentences`, with labels mapped to roles according to `settings`."""

    def __init__(self, sentences: Sentences, settings: CorpusSettings) -> None:
        self.sentences = sentences
        self.roles = columns.map_values(
            sentences.labels, lambda label: schemes.get_role(label, settings.scheme, settings.slots)
        )
        role_bits = columns.map_to_numpy(
            self.roles, lambda role: _ROLE_BITS.get(role, 0), _BITS_TYPE
        )
        self._role_bits = np.append(role_bits, _BITS_TYPE(0))
        self.parents = np.append(sentences.parents, -1)
        self.word_classes = np.append(sentences.word_classes, np.int8(OTHER))
        self.has_penn_verb_tag = self.has_tag("VB", "VBD", "VBG", "VBN", "VBP", "VBZ")

    def set_parents(self, tokens: np.ndarray, parents: np.ndarray) -> None:
        """Reattach `tokens[i]` to `parents[i]`."""
        is_changed = np.zeros(len(self.parents), bool)
        is_changed[self.parents[tokens]] = is_changed[parents] = True
        self.parents[tokens], is_changed[-1] = parents, False
        if len(tokens) and (bits := self.__dict__.get("_child_role_bits")) is not None:
            bits[is_changed] = 0
            self._add_child_roles(bits, is_changed.take(self.parents))

    def set_role(self, tokens: np.ndarray, role: str) -> None:
        self._set_roles(tokens, columns.from_constant(role, len(tokens)), _ROLE_BITS[role])

    def _set_roles(self, tokens: np.ndarray, roles: pa.DictionaryArray, bits: ArrayLike) -> None:
        self.roles = columns.replace_rows(self.roles, tokens, roles)
        self._role_bits[tokens] = bits
        self.__dict__.pop("_child_role_bits", None)

    def merge_tokens(self, parts: np.ndarray, heads: np.ndarray) -> None:
        """Give `heads[i]` the dependents of `parts[i]`, which becomes an ignored dependent of it.

        A head that depended on one of its parts takes the role and the parent of an outer part.
        """
        if not len(parts):
            return
        representatives = np.arange(len(self.parents))
        representatives[parts], representatives[-1] = heads, -1
        parents = representatives.take(self.parents)
        is_outer = (parents[heads] == heads) & (parents[parts] != heads)
        outer_parts, promoted = parts[is_outer], heads[is_outer]
        parents[promoted], parents[parts] = parents[outer_parts], heads
        self.parents = parents
        self._set_roles(promoted, self.roles.take(outer_parts), self._role_bits[outer_parts])
        self.set_role(parts, schemes.IGNORE)

    @cached_property
    def is_be(self) -> np.ndarray:
        """Whether each token is English "be". Its tag or a predicate tells it from a homograph."""
        is_english = self.has_penn_verb_tag | (self.word_classes == AUXILIARY)
        return self.has_lemma("be") & (is_english | self.has_child_role("pred"))

    @cached_property
    def is_nominal(self) -> np.ndarray:
        return np.isin(self.word_classes, (NOUN, NAME, PRONOUN))

    @cached_property
    def _child_role_bits(self) -> np.ndarray:
        bits = np.zeros_like(self._role_bits)
        self._add_child_roles(bits, ~self.has_role(schemes.IGNORE))
        return bits

    def _add_child_roles(self, bits: np.ndarray, mask: np.ndarray) -> None:
        """Add the role of each token in `mask` to its parent's entry of `bits`."""
        children = np.flatnonzero(mask)
        np.bitwise_or.at(bits, self.parents.take(children), self._role_bits.take(children))
        bits[-1] = 0

    def find_first_child(self, mask: np.ndarray) -> np.ndarray:
        """Return each token's first dependent at which `mask` is true, or -1."""
        children = np.flatnonzero(mask)[::-1].copy()  # reversed: the last assignment wins
        first_children = np.full(len(mask), -1, np.int32)
        first_children[self.parents.take(children)] = children
        first_children[-1] = -1
        return first_children

    def has_child(self, mask: np.ndarray) -> np.ndarray:
        """Return whether each token has a dependent at which `mask` is true."""
        is_parent = np.zeros(len(mask), bool)
        is_parent[self.parents[np.flatnonzero(mask)]] = True
        is_parent[-1] = False
        return is_parent

    def has_child_role(self, *roles: str) -> np.ndarray:
        return self._child_role_bits & _build_bitmask(roles) != 0

    def has_role(self, *roles: str) -> np.ndarray:
        return self._role_bits & _build_bitmask(roles) != 0

    def has_tag(self, *tags: str) -> np.ndarray:
        return np.append(columns.is_in(self.sentences.tags, tags), False)

    def has_lemma(self, *lemmas: str) -> np.ndarray:
        case_variants = [*lemmas, *map(str.capitalize, lemmas), *map(str.upper, lemmas)]
        return np.append(columns.is_in(self.sentences.lemmas, case_variants), False)

    def has_feature(self, pattern: str) -> np.ndarray:
        """Return whether the regular expression `pattern` matches each token's features."""
        features = self.sentences.features
        matches = pc.match_substring_regex(features.dictionary, pattern)
        return np.append(columns.expand_to_rows(features, matches), False)

    def get_case_features(self, tokens: np.ndarray) -> pa.DictionaryArray:
        """Return the features of `tokens`, or of their determiners, if they include `Case`."""
        has_case = self.has_feature("Case=")
        if not has_case.any():
            return columns.from_constant(None, len(tokens))
        is_determiner = np.append(columns.is_in(self.sentences.upos, ["DET"]), False)
        determiners = self.find_first_child(has_case & is_determiner)[tokens]
        rows = np.where(has_case[tokens], tokens, determiners)
        return columns.take_rows(self.sentences.features, rows)

    def is_verbal(self, tokens: np.ndarray) -> np.ndarray:
        """Return whether each index in `tokens` is a verb or an auxiliary."""
        word_classes = self.word_classes[tokens]
        return (word_classes == VERB) | (word_classes == AUXILIARY)

    def get_preposition_words(self, tokens: np.ndarray) -> pa.DictionaryArray:
        """Return the lower-case lemmas of `tokens`, but the forms of frozen words.

        Those are verbs ("including") and the other words of a fixed expression ("a lo largo de").
        """
        is_fixed = self.has_role(schemes.FIXED)[tokens] & (self.word_classes[tokens] != ADPOSITION)
        frozen_rows = np.flatnonzero(self.is_verbal(tokens) | is_fixed)
        forms = columns.take_rows(self.sentences.forms, tokens[frozen_rows])
        lemmas = columns.take_rows(self.sentences.lemmas, tokens)
        return columns.to_lowercase(columns.replace_rows(lemmas, frozen_rows, forms))


def _build_bitmask(roles: Iterable[str]) -> np.unsignedinteger:
    return _BITS_TYPE(sum(_ROLE_BITS[role] for role in roles))
