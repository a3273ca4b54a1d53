"""Find verbs that span several tokens, give each one head, and build every verb's lemma."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.corpus import schemes
from verbspark.corpus.role_trees import RoleTrees
from verbspark.corpus.sentences import ADJECTIVE, NOUN, OTHER, VERB

_HYPHENS = ("-", "\N{HYPHEN}", "\N{NON-BREAKING HYPHEN}")
# English prefixes that are no words, and that a tagger may give the tag of their verb.
_BOUND_PREFIXES = ("co", "de", "dis", "inter", "mis", "pre", "re", "sub", "un")
_FREE_PREFIXES = ("counter", "cross", "down", "e", "out", "over", "under", "up")
# The tags of a separated prefix in STTS (German) and CGN (Dutch).
_PREFIX_TAGS = ("PTKVZ", "VZ|fin", "VZ|init")
# A lemma's mark between prefix and stem: "op_nemen", "el+mond".
_BOUNDARY = re.compile(r"(?<=\w)[+#_](?=\w)")
EDGE_PUNCTUATION = '-\N{EN DASH}\N{EM DASH}_.,:;!?*=/"“”«»()[]'


class MultiwordVerbs(NamedTuple):
    """For each token that heads a verb, the index of another part, or -1. Shape (tokens + 1,)."""

    first_parts: np.ndarray  # "re" in "re-elect"
    nouns: np.ndarray  # "iptal" in "iptal et"


def merge_multiword_verbs(trees: RoleTrees) -> MultiwordVerbs:
    """Rewrite `trees`, so that one token of each verb has all its arguments."""
    return MultiwordVerbs(_merge_hyphenated_verbs(trees), _merge_compound_verbs(trees))


def _merge_hyphenated_verbs(trees: RoleTrees) -> np.ndarray:
    sentences, first_parts = trees.sentences, np.full(len(trees.parents), -1, np.int32)
    is_verb = trees.word_classes == VERB
    is_bound = trees.has_lemma(*_BOUND_PREFIXES, *(f"{prefix}-" for prefix in _BOUND_PREFIXES))
    is_bound &= is_verb & trees.has_penn_verb_tag

    is_hyphen = columns.is_in(sentences.forms, _HYPHENS)
    is_hyphen[sentences.offsets[:-1]] = is_hyphen[sentences.offsets[1:] - 1] = False
    hyphens = np.flatnonzero(is_hyphen)
    hyphens = hyphens[is_verb[hyphens + 1] | is_verb[hyphens] | is_bound[hyphens - 1]]
    if len(hyphens):
        hyphens = hyphens[_is_inside_verb(trees, hyphens, is_bound)]
        hyphens = hyphens[~np.isin(hyphens + 2, hyphens)]  # of a chain, the last two words
        # A stem that is not tagged as a verb has the wrong relation too, so use the prefix's.
        is_mistagged = ~is_verb[hyphens + 1] & (np.abs(trees.parents[hyphens - 1] - hyphens) > 1)
        trees.set_parents(hyphens[is_mistagged] + 1, hyphens[is_mistagged] - 1)
        trees.merge_tokens(np.append(hyphens - 1, hyphens), np.tile(hyphens + 1, 2))
        trees.word_classes[hyphens - 1] = trees.word_classes[hyphens] = OTHER
        trees.word_classes[hyphens + 1] = VERB
        first_parts[hyphens + 1] = hyphens - 1
    trees.word_classes[is_bound] = OTHER
    return first_parts


def _is_inside_verb(trees: RoleTrees, hyphens: np.ndarray, is_bound: np.ndarray) -> np.ndarray:
    """Return whether each of `hyphens` joins two parts of a verb, and is not a dash."""
    sentences, word_classes = trees.sentences, trees.word_classes
    left, right = hyphens - 1, hyphens + 1
    is_joined = ~sentences.space_after[left] & ~sentences.space_after[hyphens]
    is_joined |= trees.has_tag("HYPH")[hyphens] | (word_classes[hyphens] != OTHER)
    left_words = columns.to_lowercase(columns.take_rows(sentences.forms, left))
    is_prefix = columns.is_in(left_words, [*_BOUND_PREFIXES, *_FREE_PREFIXES])
    is_verb_pair = (word_classes[left] == VERB) & (word_classes[right] == VERB)
    # "They fine-tuned it" has a compound verb, but "a rule-based system" has a form of "base".
    is_modifier = (trees.parents[left] == right) & ~trees.has_role(*schemes.CORE_SLOTS)[left]
    is_active = trees.has_child(trees.has_role("subj", "dobj"))[right]
    right_words = columns.take_rows(sentences.forms, right)
    return columns.map_to_numpy(right_words, lambda word: word[:1].isalpha(), bool) & (
        is_bound[left] | (is_joined & (is_prefix | is_verb_pair | (is_modifier & is_active)))
    )


def _merge_compound_verbs(trees: RoleTrees) -> np.ndarray:
    """Merge light-verb constructions and verb-verb compounds. Return the noun of each verb."""
    nouns = np.full(len(trees.parents), -1, np.int32)
    is_light = trees.has_role(schemes.LIGHT_VERB)
    # English has neither construction: its compounds are "swimming pool" and "peer reviewed".
    is_verb = trees.word_classes == VERB
    if not (is_light | (is_verb & ~trees.has_penn_verb_tag)).any():
        return nouns
    dependents = np.flatnonzero(is_light | trees.has_role(schemes.COMPOUND))
    dependents = dependents[trees.parents[dependents] >= 0]
    heads, is_light = trees.parents[dependents], is_light[dependents]
    first, last = np.minimum(dependents, heads), np.maximum(dependents, heads)

    # Without the label `compound:lvc`, a separate noun or adjective must precede the verb.
    is_unlabelled = np.isin(trees.word_classes[first], (NOUN, ADJECTIVE))
    is_unlabelled &= trees.sentences.space_after[first] & ~trees.has_penn_verb_tag[last]
    is_predicate = trees.has_child_role(*schemes.CORE_SLOTS, schemes.OBLIQUE) | (trees.parents < 0)
    has_noun = is_light | (is_unlabelled & is_verb[last] & (is_verb | is_predicate)[heads])
    has_noun &= is_verb[heads] | is_verb[dependents]
    verbs = np.where(
        is_verb[heads] & ~(is_verb[dependents] & (dependents > heads)), heads, dependents
    )
    nouns[verbs[has_noun]] = (heads + dependents - verbs)[has_noun]

    # In a compound of two verbs, the second one only adds aspect or direction.
    is_verb_pair = ~has_noun & is_verb[first] & is_verb[last] & ~trees.has_penn_verb_tag[last]
    verbs = np.where(is_verb_pair, first, verbs)
    parts = heads + dependents - verbs
    trees.word_classes[parts[has_noun | is_verb_pair]] = OTHER
    rows = np.flatnonzero((has_noun | is_verb_pair) & (parts == heads))
    rows = rows[np.unique(parts[rows], return_index=True)[1]]
    trees.merge_tokens(parts[rows], verbs[rows])
    return nouns


def build_verb_names(
    trees: RoleTrees, verbs: np.ndarray, parts: MultiwordVerbs
) -> tuple[pa.DictionaryArray, pa.DictionaryArray]:
    """Return the lower-case lemma and particle of each index in `verbs`.

    A separable prefix is part of the lemma, as it is when it is written joined.
    """
    sentences = trees.sentences

    def get_words(column: pa.DictionaryArray, tokens: np.ndarray) -> pa.DictionaryArray:
        return columns.to_lowercase(columns.take_rows(column, tokens))

    lemmas = get_words(sentences.lemmas, verbs)
    particles = trees.find_first_child(trees.has_role(schemes.PARTICLE, schemes.PREFIX))[verbs]
    is_prefix = (trees.has_role(schemes.PREFIX) | trees.has_tag(*_PREFIX_TAGS))[particles]
    is_irregular = ~columns.expand_to_rows(lemmas, pc.utf8_is_alpha(lemmas.dictionary))
    if len(rows := np.flatnonzero(is_irregular | is_prefix)):
        arguments = (
            columns.take_rows(lemmas, rows),
            get_words(sentences.forms, verbs[rows]),
            get_words(sentences.forms, particles[rows]),
            columns.from_codes(is_prefix[rows], ["", "prefix"]),
        )
        lemmas = columns.replace_rows(
            lemmas, rows, columns.map_combinations(_normalize_lemma, *arguments)
        )
        has_boundary = columns.map_to_numpy(arguments[0], _BOUNDARY.search, bool)
        particles[rows[is_prefix[rows] | has_boundary]] = -1

    for tokens, separator in ((parts.first_parts[verbs], "-"), (parts.nouns[verbs], " ")):
        if len(rows := np.flatnonzero(tokens >= 0)):
            joined = columns.map_combinations(
                _join_parts,
                columns.take_rows(sentences.forms, tokens[rows]),
                columns.take_rows(sentences.lemmas, tokens[rows]),
                columns.from_constant(separator, len(rows)),
                columns.take_rows(lemmas, rows),
            )
            lemmas = columns.replace_rows(lemmas, rows, joined)
    return lemmas, get_words(sentences.forms, particles)


def _normalize_lemma(lemma: str, form: str, particle: str | None, is_prefix: str) -> str:
    """Remove stray punctuation and boundary marks from `lemma`, and attach a separated prefix."""
    lemma = lemma.strip(EDGE_PUNCTUATION)
    first, *others = _BOUNDARY.split(lemma)
    if not others:
        return f"{particle}{lemma}" if is_prefix else lemma
    # An underscore also separates words ("behar_izan"), of which `form` is only the first.
    is_phrase = "_" in lemma and first != particle and others[0][:1] not in form[len(first) :]
    return (" " if is_phrase else "").join([first, *others])


def _join_parts(form: str, lemma: str, separator: str, verb: str) -> str:
    """Prepend a part to `verb`. The part keeps the inflection of its `form` ("ortaya çık")."""
    # The initial comes from `lemma` if possible, because lower case depends on the language.
    return f"{lemma if form[1:] == lemma[1:] else form}{separator}{verb}".lower()
