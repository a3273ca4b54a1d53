"""Read Annotated Gigaword and CoreNLP's XML, which store an arc's ids as text or attributes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.base.errors import InputError
from verbspark.corpus.byte_spans import parse_integer_column
from verbspark.corpus.formats import ParsedBatch, ReadContext, penn
from verbspark.corpus.formats.arcs import Arcs, build_sentence_errors, build_trees
from verbspark.corpus.formats.markup import TagIndex, parse_attribute
from verbspark.corpus.report import RecordError
from verbspark.corpus.sentences import Sentences, parse_entity_type
from verbspark.text_io import streams

# Dependency layers, in order of preference. The basic layer is a tree, as in the other formats.
_LAYERS = (
    "basic-dependencies",
    "collapsed-ccprocessed-dependencies",
    "collapsed-dependencies",
    "enhanced-dependencies",
    "enhanced-plus-plus-dependencies",
)
_TAGS_BY_FIELD = {"forms": "word", "lemmas": "lemma", "tags": "POS", "entities": "NER"}
_MIN_JIT_BYTES = 3 << 19  # with `limit` set, a smaller block is scanned without Numba
_TAG_NAMES = (
    *("FILE", "DOC", "docId", "sentences", "sentence", "/sentence", "tokens", "token"),
    *("dependencies", *_LAYERS, "dep", "governor", "dependent"),
    *(slash + name for name in _TAGS_BY_FIELD.values() for slash in ("", "/")),
)


class _Document(NamedTuple):
    id: str | None = None
    type: str | None = None


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse the XML in `chunks`, one batch per block, keeping `settings.document_types`."""
    position, document = context.split.first_position, context.split.document or _Document()
    is_recognized = position > 1
    for block in streams.read_blocks(
        chunks, context.source, find_record_boundary, context.split.first_line
    ):
        use_jit = context.settings.limit is None or len(block.data) >= _MIN_JIT_BYTES
        index = TagIndex(block, _TAG_NAMES, use_jit=use_jit)
        is_recognized = is_recognized or any(
            len(index.find_tags(name)) for name in ("sentences", "tokens", "FILE")
        )
        if not is_recognized:
            raise InputError(
                context.source, None, "this XML is not CoreNLP's: it has no <sentences>"
            )
        # A coreference mention also has a <sentence>, so <tokens> identifies a sentence.
        starts = index.find_tags("tokens")
        documents, document = _find_documents(index, starts, document)
        has_undecodable = len(block.undecodable_lines) > 0
        batch = _parse_block(index, starts, position, documents, context.source, has_undecodable)
        yield _filter_by_type(batch, documents, context.settings.document_types)
        position += len(starts)


def find_record_boundary(data: bytes) -> int:
    """Return the offset in `data` after the last `</sentence>`, or 0."""
    offset = data.rfind(b"</sentence>")
    return 0 if offset < 0 else offset + len(b"</sentence>")


def scan_block(block: streams.Block) -> tuple[int, tuple[_Document, ...]]:
    """Return the sentence count of `block`, and the last document that starts in it, if any."""
    index, sentinel = TagIndex(block, _TAG_NAMES), _Document()
    starts = index.find_tags("tokens")
    document = _find_documents(index, starts, sentinel)[1]
    return len(starts), () if document is sentinel else (document,)


def _find_documents(
    index: TagIndex, starts: np.ndarray, initial_document: _Document
) -> tuple[list[_Document], _Document]:
    """Return the document of each tag in `starts`, and the block's last document."""
    if len(tags := index.find_tags("DOC")):
        ids, types = (index.get_attribute(tags, key).to_pylist() for key in ("id", "type"))
    else:
        tags = index.find_tags("docId")
        ids, types = index.get_texts(tags).to_pylist(), [None] * len(tags)
    documents = [initial_document, *map(_Document, ids, types)]
    return [documents[i] for i in np.searchsorted(tags, starts).tolist()], documents[-1]


def _filter_by_type(
    batch: ParsedBatch, documents: list[_Document], document_types: tuple[str, ...]
) -> ParsedBatch:
    """Keep the sentences and errors of documents that are untyped or in `document_types`."""
    if not document_types:
        return batch
    allowed_types = {None, *map(str.lower, document_types)}
    keep_mask = np.array([(d.type and d.type.lower()) in allowed_types for d in documents], bool)
    dropped_positions = set(batch.sentences.positions[~keep_mask].tolist())
    errors = [error for error in batch.errors if error.position not in dropped_positions]
    return ParsedBatch(batch.sentences.filter_sentences(keep_mask), errors)


def _parse_block(
    index: TagIndex,
    starts: np.ndarray,
    first_position: int,
    documents: list[_Document],
    source: str,
    has_undecodable: bool,
) -> ParsedBatch:
    """Parse the sentences whose `<tokens>` tags are `starts`."""
    end_tags = np.append(index.find_tags("/sentence"), np.iinfo(np.int64).max)
    ends = end_tags[np.searchsorted(end_tags, starts)]
    next_starts = np.append(starts[1:], end_tags[-1])[: len(starts)]
    invalid_sentences = {"the sentence is cut off": np.flatnonzero(ends >= next_starts)}
    ends = np.minimum(ends, next_starts)

    all_tokens = index.find_tags("token")
    tokens, token_sentences = _select_in_ranges(all_tokens, starts, ends)
    offsets = np.searchsorted(token_sentences, np.arange(len(starts) + 1))
    token_ids = parse_integer_column(columns.fill_null(index.get_attribute(tokens, "id")))
    has_wrong_id = token_ids != np.arange(1, len(tokens) + 1) - offsets[token_sentences]
    invalid_sentences["the word's id is out of sequence"] = token_sentences[has_wrong_id]

    fields, token_ends = {}, np.minimum(ends[token_sentences], np.append(tokens[1:], end_tags[-1]))
    for field, name in _TAGS_BY_FIELD.items():
        field_tags, token_indices = _select_in_ranges(index.find_tags(name), tokens, token_ends)
        unclosed_tokens = token_indices[~index.has_name(field_tags + 1, "/" + name)]
        invalid_sentences[f"<{name}> is not closed"] = token_sentences[unclosed_tokens]
        rows = np.full(len(tokens), -1)
        rows[token_indices] = np.arange(len(field_tags))
        fields[field] = columns.fill_null(columns.take_rows(index.get_texts(field_tags), rows))
    invalid_sentences["a word has no <POS>"] = token_sentences[columns.is_in(fields["tags"], [""])]
    if has_undecodable:
        masks = [
            columns.map_to_numpy(column, lambda value: "\ufffd" in value, bool)
            for column in fields.values()
        ]
        invalid_sentences[streams.UNDECODABLE_REASON] = token_sentences[np.any(masks, axis=0)]
    fields["entities"] = columns.map_values(fields["entities"], parse_entity_type)

    heads, labels, invalid_trees = build_trees(_parse_arcs(index, starts, ends), offsets)
    start_tags = starts - 1
    has_start_tag = index.has_name(start_tags, "sentence") & (start_tags >= 0)
    sentence_ids = index.get_attribute(start_tags[has_start_tag], "id")
    positions = np.arange(len(starts)) + first_position
    lines = index.get_line_numbers(starts - has_start_tag)
    errors = build_sentence_errors(invalid_sentences | invalid_trees, positions, lines)
    if len(tokens) < len(all_tokens):
        line = index.get_line_numbers(np.setdiff1d(all_tokens, tokens, assume_unique=True))[0]
        errors.append(RecordError(0, int(line), "a <token> is outside any sentence"))
    sentences = Sentences(
        source=source,
        offsets=offsets,
        positions=positions,
        documents=columns.from_values(document.id for document in documents),
        ids=columns.take_rows(
            sentence_ids, np.where(has_start_tag, np.cumsum(has_start_tag) - 1, -1)
        ),
        heads=heads,
        labels=labels,
        lines=lines[token_sentences],
        **penn.unescape_fields(fields),
    )
    return ParsedBatch(sentences, errors)


def _select_in_ranges(
    tags: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `tags` inside the disjoint ranges (`starts`, `ends`), and each one's range."""
    if len(tags) == len(starts) and (tags > starts).all() and (tags < ends).all():
        return tags, np.arange(len(starts))
    first_rows = np.searchsorted(tags, starts)
    counts = np.searchsorted(tags, ends) - first_rows
    range_indices = np.repeat(np.arange(len(starts)), counts)
    shifts = np.repeat(first_rows - compute_offsets(counts)[:-1], counts)
    return tags[np.arange(len(range_indices)) + shifts], range_indices


def _parse_arcs(index: TagIndex, starts: np.ndarray, ends: np.ndarray) -> Arcs:
    """Return the arcs of each sentence's first non-empty layer, in the order of `_LAYERS`."""
    typed_tags = index.find_tags("dependencies")
    types = index.get_attribute(typed_tags, "type")
    tags_by_rank = [
        np.append(index.find_tags(name), typed_tags[columns.is_in(types, [name])])
        for name in _LAYERS
    ]
    all_layers = np.concatenate(tags_by_rank)
    order = np.argsort(all_layers)
    ranks = np.repeat(np.arange(len(_LAYERS)), list(map(len, tags_by_rank)))[order]
    all_layers = all_layers[order]
    layers, layer_sentences = _select_in_ranges(all_layers, starts, ends)
    has_arcs = index.has_name(layers + 1, "dep")
    ranks = np.where(has_arcs, ranks[np.searchsorted(all_layers, layers)], len(_LAYERS))
    min_ranks = np.full(len(starts), len(_LAYERS) - 1)
    np.minimum.at(min_ranks, layer_sentences, ranks)
    is_selected = ranks == min_ranks[layer_sentences]
    layer_ends = np.minimum(np.append(layers[1:], ends[-1:])[: len(layers)], ends[layer_sentences])
    arc_tags, arc_layers = _select_in_ranges(
        index.find_tags("dep"), layers[is_selected], layer_ends[is_selected]
    )

    contents = index.get_contents(arc_tags)
    tree_arcs = np.flatnonzero(columns.get_codes(parse_attribute(contents, "extra")) < 0)
    arc_tags = arc_tags[tree_arcs]
    is_governor_first = index.has_name(arc_tags + 1, "governor")
    return Arcs(
        layer_sentences[is_selected][arc_layers[tree_arcs]],
        _parse_token_ids(index, arc_tags + np.where(is_governor_first, 1, 3), "governor"),
        _parse_token_ids(index, arc_tags + np.where(is_governor_first, 3, 1), "dependent"),
        columns.fill_null(parse_attribute(contents, "type")).take(tree_arcs),
    )


def _parse_token_ids(index: TagIndex, tags: np.ndarray, name: str) -> np.ndarray:
    """Return the id in the text or `idx` attribute of each of `tags` called `name`, or -1."""
    token_ids, rows = np.full(len(tags), -1), np.flatnonzero(index.has_name(tags, name))
    token_ids[rows] = index.parse_integers(tags[rows])
    if len(rows := rows[token_ids[rows] < 0]):
        id_texts = index.get_attribute(tags[rows], "idx")
        if id_texts.null_count == len(id_texts):
            id_texts = index.get_texts(tags[rows])
        token_ids[rows] = parse_integer_column(columns.fill_null(id_texts))
    return token_ids
