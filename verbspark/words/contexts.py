"""Count the contexts of each noun, verb and adjective in parsed sentences.

A context is written `relation:lemma`. In "cats eat fish", *fish* has `dobj-of:eat` and
`before:eat`, and *eat* has `dobj:fish`, `after:fish` and `next:fish`.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.corpus import schemes
from verbspark.corpus.reading import read_sentences
from verbspark.corpus.report import ReadReport
from verbspark.corpus.sentences import ADJECTIVE, NOUN, VERB, Sentences
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.transport import ByteStream
from verbspark.words.count_matrix import OCCURRENCES_COLUMN, CountMatrix
from verbspark.words.counts import OTHER_POS
from verbspark.words.settings import PARTS_OF_SPEECH

_WORD_CLASSES = (NOUN, VERB, ADJECTIVE)  # in the order of PARTS_OF_SPEECH
_RELATION_BY_ROLE = {
    **{slot: slot for slot in schemes.CORE_SLOTS},
    schemes.PASSIVE_SUBJECT: "dobj",
    schemes.AGENT: "subj",
    schemes.PARTICLE: "prt",
    schemes.CONJUNCT: "conj",
}
_IGNORED_RELATIONS = ("punct", "p", "root", "")

Arcs = tuple[np.ndarray, np.ndarray, np.ndarray]  # token index, relation code, context token index


def count_contexts(
    window: int, stream: ByteStream, settings: CorpusSettings, report: ReadReport
) -> Iterator[CountMatrix]:
    """Yield a (`pos:lemma`, context) count matrix for each batch of `stream`.

    `window` is the number of tokens on each side that are window contexts.
    """
    for sentences in read_sentences(stream, stream.source, settings, report, stream.split):
        yield _count_batch(sentences, window, settings)


def _count_batch(sentences: Sentences, window: int, settings: CorpusSettings) -> CountMatrix:
    lemmas = columns.to_lowercase(sentences.lemmas)
    lemma_codes, lemma_count = columns.get_codes(lemmas), len(lemmas.dictionary)
    pos_codes = np.select([sentences.word_classes == c for c in _WORD_CLASSES], range(3), -1)
    relation_names = ["next", "before", "after"]
    arcs = [*_find_window_arcs(sentences, np.flatnonzero(pos_codes >= 0), window)]
    arcs += _find_dependency_arcs(sentences, lemmas, settings, relation_names)
    keep_masks = [pos_codes.take(tokens) >= 0 for tokens, _, _ in arcs]
    tokens, relations, context_tokens = (
        np.concatenate([values[mask] for values, mask in zip(column, keep_masks, strict=True)])
        for column in zip(*arcs, strict=True)
    )
    context_keys = relations * lemma_count + lemma_codes.take(context_tokens)
    contexts = _join_names(relation_names, context_keys, lemmas.dictionary)

    # Every token is also counted once in OCCURRENCES_COLUMN.
    occurrence_codes = np.full(len(pos_codes), len(contexts.dictionary), np.int32)
    contexts = columns.from_codes(
        np.concatenate([columns.get_codes(contexts), occurrence_codes]),
        pa.concat_arrays([contexts.dictionary, pa.array([OCCURRENCES_COLUMN])]),
    )
    tokens = np.concatenate([tokens, np.arange(len(pos_codes))])
    word_keys = (pos_codes + 1) * lemma_count + lemma_codes
    words = _join_names([OTHER_POS, *PARTS_OF_SPEECH], word_keys, lemmas.dictionary)
    weights = sentences.counts.take(sentences.sentence_indices).take(tokens)
    return CountMatrix.from_pairs(words.take(tokens), contexts, weights)


def _join_names(prefixes: list[str], keys: np.ndarray, lemmas: pa.Array) -> pa.DictionaryArray:
    """Return `prefix:lemma` for each of `keys`: prefix index · len(lemmas) + lemma index."""
    encoded = pa.array(keys).dictionary_encode()
    prefix_indices, lemma_indices = np.divmod(encoded.dictionary.to_numpy(), len(lemmas))
    names = pc.binary_join_element_wise(
        pa.array(prefixes).take(prefix_indices), lemmas.take(lemma_indices), ":"
    )
    return pa.DictionaryArray.from_arrays(encoded.indices, names, safe=False)


def _find_window_arcs(sentences: Sentences, targets: np.ndarray, window: int) -> Iterator[Arcs]:
    """Yield the arcs `next` (0), `before` (1) and `after` (2) of the token indices `targets`."""
    if sentences.is_fragment:  # the tokens of a syntactic n-gram need not be adjacent
        return
    sentence_indices = sentences.sentence_indices.take(targets)
    starts, ends = (sentences.offsets.take(sentence_indices + shift) for shift in (0, 1))
    window_shifts = [(1 + (shift > 0), shift) for shift in range(-window, window + 1) if shift]
    for relation, shift in [(0, 1), *window_shifts]:
        tokens = targets[(targets + shift >= starts) & (targets + shift < ends)]
        yield tokens, np.full(len(tokens), relation), tokens + shift


def _find_dependency_arcs(
    sentences: Sentences,
    lemmas: pa.DictionaryArray,
    settings: CorpusSettings,
    relation_names: list[str],
) -> list[Arcs]:
    """Return each dependency in both directions, and append its name to `relation_names`."""
    labels, heads = sentences.labels, sentences.parents.copy()
    roles = columns.map_values(
        labels, lambda label: schemes.get_role(label, settings.scheme, settings.slots)
    )
    relations = columns.map_combinations(_get_relation, labels, roles)

    # Collapse each preposition into the relation between the two words that it links.
    objects = np.flatnonzero(columns.is_in(roles, [schemes.PREPOSITION_OBJECT]) & (heads >= 0))
    is_marker = columns.is_in(roles, [schemes.CASE]) & (heads >= 0)
    is_marker &= columns.is_in(relations, ["obl", "nmod", "subj"]).take(heads)
    markers = np.flatnonzero(is_marker)
    complements = np.concatenate([objects, heads[markers]])
    prepositions = np.concatenate([heads[objects], markers])
    is_agent = columns.is_in(roles, [schemes.AGENT])
    agents = complements[is_agent[complements] | is_agent[prepositions]]
    collapsed = columns.map_values(columns.take_rows(lemmas, prepositions), "prep_{}".format)
    relations = columns.replace_rows(relations, complements, collapsed)
    relations = columns.replace_with_constant(relations, agents, "subj")
    relations = columns.replace_with_constant(relations, prepositions, "prep")
    heads[objects], heads[markers] = heads[heads[objects]], heads[heads[markers]]

    dependents = np.flatnonzero((heads >= 0) & ~columns.is_in(relations, _IGNORED_RELATIONS))
    names = relations.dictionary.to_pylist()
    codes = len(relation_names) + columns.get_codes(relations)[dependents].astype(np.int64)
    relation_names += names + [name if name == "conj" else f"{name}-of" for name in names]
    return [
        (heads[dependents], codes, dependents),
        (dependents, codes + len(names), heads[dependents]),
    ]


def _get_relation(label: str, role: str) -> str:
    return _RELATION_BY_ROLE.get(role) or label.lower().partition(":")[0]
