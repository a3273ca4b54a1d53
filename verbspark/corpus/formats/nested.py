"""Build sentences from list arrays of tokens and arcs, nested as in CoreNLP's JSON."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.corpus.formats import ParsedBatch, penn
from verbspark.corpus.formats.arcs import Arcs, build_sentence_errors, build_trees
from verbspark.corpus.sentences import Sentences, parse_entity_type

_KEYS_BY_FIELD = {"forms": "word", "lemmas": "lemma", "tags": "pos", "entities": "ner"}
TOKENS_TYPE = pa.list_(pa.struct(dict.fromkeys(_KEYS_BY_FIELD.values(), pa.string())))
ARCS_TYPE = pa.list_(
    pa.struct({"dep": pa.string(), "governor": pa.int64(), "dependent": pa.int64()})
)


def build_batch(
    tokens: pa.ListArray,
    layers: Sequence[pa.ListArray],
    document_ids: Sequence[str | None],
    line_numbers: Sequence[int],
    first_position: int,
    source: str,
) -> ParsedBatch:
    """Build sentences from `tokens`, each with the arcs of its first non-empty entry in `layers`.

    `tokens`, each of `layers`, `document_ids` and `line_numbers` have shape (sentences,).
    """
    lengths, sentence_indices = _get_list_lengths(tokens), np.arange(len(tokens))
    offsets, token_sentences = compute_offsets(lengths), np.repeat(sentence_indices, lengths)
    values = (columns.fill_null(field.dictionary_encode()) for field in tokens.flatten().flatten())
    fields = dict(zip(_KEYS_BY_FIELD, values, strict=True))
    fields["entities"] = columns.map_values(fields["entities"], parse_entity_type)

    layer_indices = np.argmax([_get_list_lengths(layer) > 0 for layer in layers], axis=0)
    arcs = pa.concat_arrays(layers).take(layer_indices * len(tokens) + sentence_indices)
    labels, *endpoints = arcs.flatten().flatten()
    governors, dependents = (ids.fill_null(-1).to_numpy() for ids in endpoints)
    arc_sentences = np.repeat(sentence_indices, _get_list_lengths(arcs))
    heads, labels, invalid_sentences = build_trees(
        Arcs(arc_sentences, governors, dependents, labels.dictionary_encode()), offsets
    )
    invalid_sentences["a word has no tag"] = token_sentences[columns.is_in(fields["tags"], [""])]

    positions, lines = sentence_indices + first_position, np.array(line_numbers, np.int64)
    sentences = Sentences(
        source=source,
        offsets=offsets,
        positions=positions,
        documents=columns.from_values(document_ids),
        heads=heads,
        labels=labels,
        lines=lines[token_sentences],
        **penn.unescape_fields(fields),
    )
    return ParsedBatch(sentences, build_sentence_errors(invalid_sentences, positions, lines))


def _get_list_lengths(lists: pa.ListArray) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()
