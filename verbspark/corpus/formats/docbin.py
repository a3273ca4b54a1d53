"""Convert spaCy Docs, from a DocBin file or from a pipeline, to `Sentences`."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.base.errors import InputError, import_extra
from verbspark.corpus import limits
from verbspark.corpus.formats import ParsedBatch, ReadContext
from verbspark.corpus.formats.arcs import NO_PARSE_REASON
from verbspark.corpus.report import build_record_errors
from verbspark.corpus.sentences import Sentences
from verbspark.text_io import streams

_STRING_ATTRIBUTES = {
    "forms": "ORTH",
    "lemmas": "LEMMA",
    "upos": "POS",
    "tags": "TAG",
    "features": "MORPH",
    "labels": "DEP",
    "entities": "ENT_TYPE",
}
_ATTRIBUTES = [*_STRING_ATTRIBUTES.values(), "HEAD", "SPACY", "IDX", "LENGTH"]
_BATCH_TOKENS = 100_000


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse the DocBin in `chunks`. The Docs' record numbers serve as line numbers."""
    record_number, position = 1, 1
    for docs in columns.batch_by_size(_read_docs(chunks, context.source), len, _BATCH_TOKENS):
        sentences = convert_docs(docs, context.source, position, record_number)
        is_unparsed = columns.is_in(sentences.labels, [""])
        positions = sentences.positions[sentences.sentence_indices[is_unparsed]]
        errors = build_record_errors(positions, sentences.lines[is_unparsed], NO_PARSE_REASON)
        yield ParsedBatch(sentences, errors)
        record_number, position = record_number + len(docs), position + len(sentences)


def _read_docs(chunks: Iterable[bytes], source: str) -> Iterator[Any]:
    spacy = import_extra("spacy", "spacy")
    data = streams.read_all_bytes(chunks, source, limits.MAX_DOCBIN_BYTES)
    try:
        size = len(zlib.decompressobj().decompress(data, limits.MAX_DOCBIN_BYTES + 1))
        streams.check_size(size, source, limits.MAX_DOCBIN_BYTES)
        yield from spacy.tokens.DocBin().from_bytes(data).get_docs(spacy.vocab.Vocab())
    except (zlib.error, ValueError, KeyError, TypeError, IndexError, AssertionError) as error:
        raise InputError(source, None, f"not a DocBin, or corrupt: {error}") from error


def convert_docs(
    docs: Sequence[Any],
    source: str,
    first_position: int = 1,
    first_record: int = 1,
    single_sentence_docs: Sequence[int] = (),
) -> Sentences:
    """Convert every token of `docs`, one or more Docs that share a vocabulary.

    The result's `positions` count sentences from `first_position`, and its `lines` count Docs
    from `first_record`. The Docs at the indices `single_sentence_docs` are not divided.
    """
    table = np.concatenate(
        [doc.to_array(_ATTRIBUTES).reshape(-1, len(_ATTRIBUTES)) for doc in docs]
    )
    head_deltas, spaces, starts, lengths = table[:, len(_STRING_ATTRIBUTES) :].astype(np.int64).T
    doc_indices = np.repeat(np.arange(len(docs)), list(map(len, docs)))
    fields = {}
    for name, hashes in zip(_STRING_ATTRIBUTES, table.T, strict=False):
        encoded = pa.array(hashes).dictionary_encode()
        strings = [docs[0].vocab.strings[key] for key in encoded.dictionary.to_pylist()]
        fields[name] = columns.from_codes(columns.get_codes(encoded), strings)

    # A sentence ends at each boundary that no arc crosses. An unparsed Doc is one sentence.
    token_indices = np.arange(len(table))
    head_indices, arc_ends = token_indices + head_deltas, np.zeros(len(table), np.int64)
    np.maximum.at(
        arc_ends, np.minimum(token_indices, head_indices), np.maximum(token_indices, head_indices)
    )
    is_parsed = ~columns.is_in(fields["labels"], [""])
    is_last = (np.maximum.accumulate(arc_ends) <= token_indices) & is_parsed
    is_last &= ~np.isin(doc_indices, single_sentence_docs)
    offsets = np.append(0, np.flatnonzero(is_last | (np.diff(doc_indices, append=-1) != 0)) + 1)
    token_ids = token_indices + 1 - np.repeat(offsets[:-1], np.diff(offsets))
    return Sentences(
        source=source,
        offsets=offsets,
        positions=np.arange(len(offsets) - 1) + first_position,
        heads=np.where(head_deltas == 0, 0, token_ids + head_deltas),
        lines=doc_indices + first_record,
        space_after=spaces > 0,
        char_ranges=np.column_stack([starts, starts + lengths]),
        **fields,
    )
