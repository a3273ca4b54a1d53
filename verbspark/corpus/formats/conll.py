"""Read CoNLL-U, CoNLL-X and CoreNLP's CoNLL output.

A sentence starts at the word with id 1, so blank lines may be missing or repeated.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.corpus.byte_spans import (
    encode_spans,
    find_in_spans,
    parse_integer_column,
    split_values,
)
from verbspark.corpus.formats import ParsedBatch, ReadContext
from verbspark.corpus.formats.arcs import NO_PARSE_REASON
from verbspark.corpus.formats.conll_repair import repair_lines
from verbspark.corpus.formats.lines import LineIndex
from verbspark.corpus.report import RecordError
from verbspark.corpus.sentences import UNIVERSAL_TAGS, Sentences, parse_entity_type
from verbspark.text_io import streams

JSON_KEY_SUFFIX = ":json"  # marks a comment whose value is a JSON string


class _Layout(NamedTuple):
    word_fields: tuple[str, ...]  # the columns between the id and the head
    field_counts: tuple[int, ...]  # the accepted numbers of columns, ascending


_STANDARD_FIELDS = ("forms", "lemmas", "upos", "tags", "features")
_LAYOUTS = {
    "conllu": _Layout(_STANDARD_FIELDS, (9, 10)),  # stripping a line removes an empty last column
    "conllup": _Layout(_STANDARD_FIELDS, (9, 10)),  # as `conllu_plus` rearranges it
    "conllx": _Layout(_STANDARD_FIELDS, (8, 9, 10)),
    "corenlp-conll": _Layout(("forms", "lemmas", "tags", "entities"), (7,)),
}
# A line that may precede word 1: a comment, a multiword range, an empty node, or a line without
# columns, such as a blank one, a tag or the continuation of a comment.
_PREAMBLE_LINE = re.compile(rb"\s*+(\xef\xbb\xbf)?(#|1-\d|0\.\d|(?!\d+\s*$)[^\t]*+\s*+$)")
_COMPOUND_ID = re.compile(r"\d+([-.])(\d{1,9})")


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse `chunks` in the CoNLL variant `context.split.format`, one batch per block."""
    position, document = context.split.first_position, context.split.document
    for block in streams.read_blocks(
        chunks, context.source, find_record_boundary, context.split.first_line
    ):
        index = _index_block(block)
        documents, document = index.find_documents(document)
        yield _parse_block(index, position, documents, context)
        position += len(index)


def find_record_boundary(data: bytes) -> int:
    """Return the offset in `data` of the last sentence, including its leading comments."""
    end = data.rfind(b"\n1\t") + 1
    while end and _PREAMBLE_LINE.match(data, start := data.rfind(b"\n", 0, end - 1) + 1, end):
        end = start
    return end


def scan_block(block: streams.Block) -> tuple[int, tuple[str | None, ...]]:
    """Return the sentence count of `block`, and the last document that starts in it, if any."""
    index, sentinel = _index_block(block), "\0"
    document = index.find_documents(sentinel)[1]
    return len(index), () if document == sentinel else (document,)


class SentenceIndex:
    """Classifies `lines` as words, comments and multiword ranges, and finds the sentences.

    A row is a line's index in the block. Sentence i is `word_rows[offsets[i] : offsets[i + 1]]`.
    """

    def __init__(self, lines: LineIndex) -> None:
        self.lines = lines
        first_bytes = lines.first_bytes
        rows = np.flatnonzero((first_bytes != ord("#")) & (first_bytes != 10))
        ids = lines.parse_integers(rows, 0)

        non_integer = np.flatnonzero(ids < 0)
        id_texts = encode_spans(lines.data, *lines.get_field_bounds(rows[non_integer], 0))
        end_ids = columns.map_to_numpy(id_texts, _parse_range_end, np.int64)
        is_unrecognized = (end_ids < 0) & (lines.field_counts[rows[non_integer]] < 5)
        self.unrecognized_rows = rows[non_integer[is_unrecognized]]
        self.range_rows, self.range_end_ids = rows[non_integer[end_ids > 0]], end_ids[end_ids > 0]
        is_word = np.ones(len(rows), bool)
        is_word[non_integer[is_unrecognized | (end_ids >= 0)]] = False
        self.word_rows, self.word_ids = rows[is_word], ids[is_word]
        self.field_counts = lines.field_counts.take(self.word_rows)

        # If word 1 is malformed, a lower id after a non-word line also starts a sentence.
        is_start = self.word_ids == 1
        lower_ids = np.flatnonzero(self.word_ids[1:] < self.word_ids[:-1]) + 1
        is_start[lower_ids] |= self.word_rows[lower_ids] > self.word_rows[lower_ids - 1] + 1
        is_start[:1] = True
        self.offsets = np.append(np.flatnonzero(is_start), len(self.word_rows))

        comment_rows = np.flatnonzero(first_bytes == ord("#"))
        starts, ends = lines.starts[comment_rows] + 1, lines.ends[comment_rows]
        key_ends = find_in_spans(lines.data, starts, ends, "=")
        self._comment_keys = _encode_stripped(lines, starts, key_ends)
        # Most comments are long and unused, so a value is only encoded on request.
        self._value_starts, self._value_ends = key_ends + 1, ends
        self._comment_sentences = self.find_sentences(comment_rows)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def find_sentences(self, rows: np.ndarray) -> np.ndarray:
        """Return the index of the sentence at or after each of `rows`; `len(self)` if none."""
        return np.searchsorted(self.word_rows[self.offsets[1:] - 1], rows)

    def get_comment_values(self, key: str) -> pa.DictionaryArray:
        """Return each sentence's value for the comment `# key = value`, or null."""
        comment_indices, values = self._find_comments(key)
        return columns.take_rows(values, comment_indices)

    def find_documents(self, initial_id: str | None) -> tuple[pa.DictionaryArray, str | None]:
        """Return each sentence's document id, and the last id. `initial_id` precedes the block."""
        comment_indices, values = self._find_comments("newdoc id", "newdoc", "newdoc_id")
        comment_indices = np.maximum.accumulate(comment_indices)
        inherited = np.flatnonzero(comment_indices < 0)
        documents = columns.replace_rows(
            columns.take_rows(values, comment_indices),
            inherited,
            columns.from_constant(initial_id, len(inherited)),
        )
        return documents, documents[-1].as_py() if len(documents) else initial_id

    def _find_comments(self, *keys: str) -> tuple[np.ndarray, pa.DictionaryArray]:
        """Return each sentence's last comment with one of `keys` (or -1), and their values."""
        is_json = columns.is_in(self._comment_keys, [key + JSON_KEY_SUFFIX for key in keys])
        matches = np.flatnonzero(is_json | columns.is_in(self._comment_keys, keys))
        starts, ends = self._value_starts[matches], self._value_ends[matches]
        values = _encode_stripped(self.lines, np.minimum(starts, ends), ends)
        values = columns.take_rows(values, np.where(starts > ends, -1, np.arange(len(matches))))
        if len(json_rows := np.flatnonzero(is_json[matches])):
            json_values = columns.map_values(columns.take_rows(values, json_rows), _decode_json)
            values = columns.replace_rows(values, json_rows, json_values)
        comment_indices = np.full(len(self) + 1, -1)
        np.maximum.at(comment_indices, self._comment_sentences[matches], np.arange(len(matches)))
        return comment_indices[:-1], values


def _encode_stripped(lines: LineIndex, starts: np.ndarray, ends: np.ndarray) -> pa.DictionaryArray:
    values = encode_spans(lines.data, starts, ends)
    return columns.replace_dictionary(values, pc.ascii_trim_whitespace(values.dictionary))


def _index_block(block: streams.Block) -> SentenceIndex:
    """Index `block`, after `repair_lines` if it has a stray line or varying column counts."""
    index = SentenceIndex(LineIndex(block))
    is_regular = (index.field_counts == index.field_counts[:1]).all()
    if is_regular and not len(index.unrecognized_rows):
        return index
    return SentenceIndex(LineIndex(block._replace(data=repair_lines(block.data))))


def _parse_range_end(id_text: str) -> int:
    """Return the last id of a range such as 2-3; 0 for an empty node or a header row; else -1."""
    if match := _COMPOUND_ID.fullmatch(id_text):
        return int(match[2]) if match[1] == "-" else 0
    return 0 if id_text.lower() == "id" else -1


def _decode_json(text: str) -> str:
    with suppress(ValueError):
        if text.startswith('"'):
            return json.loads(text).encode().decode()  # `encode` rejects lone surrogates
    return text


def _parse_block(
    index: SentenceIndex, first_position: int, documents: pa.DictionaryArray, context: ReadContext
) -> ParsedBatch:
    lines, rows, layout = index.lines, index.word_rows, _LAYOUTS[context.split.format]
    errors = [
        RecordError(0, row + lines.block.first_line, "the line is neither a word nor a comment")
        for row in index.unrecognized_rows.tolist()
    ]

    def reject_rows(invalid_rows: np.ndarray, reason: str) -> None:
        sentence_indices = index.find_sentences(invalid_rows)
        in_sentence = sentence_indices < len(index)
        positions = sentence_indices[in_sentence] + first_position
        errors.extend(lines.build_errors(invalid_rows[in_sentence], positions, reason))

    for reason, invalid_rows in lines.find_unreadable_rows().items():
        reject_rows(invalid_rows[~np.isin(invalid_rows, index.unrecognized_rows)], reason)
    lengths, field_counts = np.diff(index.offsets), index.field_counts
    has_fields = (field_counts >= layout.field_counts[0]) & (
        field_counts <= layout.field_counts[-1]
    )
    expected = "the header's" if context.split.format == "conllup" else layout.field_counts[-1]
    reject_rows(rows[~has_fields], f"expected {expected} columns separated by tabs")
    expected_ids = np.arange(1, len(rows) + 1) - np.repeat(index.offsets[:-1], lengths)
    reject_rows(rows[index.word_ids != expected_ids], "the word's id is out of sequence")
    if not has_fields.all():
        np.subtract.at(lengths, index.find_sentences(rows[~has_fields]), 1)
        rows = rows[has_fields]

    # Adjacent columns are dictionary-encoded as one string, and only distinct strings are split.
    word_field_count = len(layout.word_fields)
    id_ends, word_ends, label_ends = lines.get_ends_by_field(
        rows, 0, word_field_count, word_field_count + 2
    )
    words = encode_spans(lines.data, id_ends + 1, word_ends)
    fields = dict(zip(layout.word_fields, split_values(words, "\t", word_field_count), strict=True))
    arcs = encode_spans(lines.data, word_ends + 1, label_ends)
    heads, labels = split_values(arcs, "\t", 2)
    if context.split.format == "corenlp-conll":
        fields["entities"] = columns.map_values(fields["entities"], parse_entity_type)
    if context.split.format in ("conllu", "conllup"):
        fields |= _parse_misc(lines, rows)
        _join_multiword_tokens(index, rows, fields["space_after"])
    _clear_placeholders(fields)

    head_ids = parse_integer_column(heads)
    if (head_ids < 0).any():
        # CoreNLP writes no arc for punctuation and collapsed prepositions.
        is_unattached = columns.is_in(heads, ["_", ""]) & columns.is_in(labels, ["_", ""])
        head_ids[is_unattached] = 0
        reject_rows(rows[head_ids < 0], "the head is not a number")
        arc_counts = np.bincount(index.find_sentences(rows[~is_unattached]), minlength=len(index))
        reject_rows(index.word_rows[index.offsets[:-1][arc_counts == 0]], NO_PARSE_REASON)

    sentences = Sentences(
        source=context.source,
        offsets=compute_offsets(lengths),
        positions=np.arange(len(index)) + first_position,
        documents=documents,
        ids=index.get_comment_values("sent_id"),
        extra_columns={name: index.get_comment_values(name) for name in context.settings.keep},
        heads=head_ids,
        labels=labels,
        lines=rows + lines.block.first_line,
        **fields,
    )
    return ParsedBatch(sentences, errors)


def _clear_placeholders(fields: dict[str, pa.DictionaryArray]) -> None:
    """Replace `_` and non-universal `upos` values with '', in place."""
    for name in fields.keys() & {"lemmas", "upos", "tags", "features"}:
        fields[name] = columns.translate_values(fields[name], {"_": ""})
    if "upos" in fields:
        # In CoNLL-X this column is a language-specific coarse tag, and may be the only tag.
        coarse_tags = fields["upos"]
        untagged = np.flatnonzero(columns.is_in(fields["tags"], [""]))
        fields["tags"] = columns.replace_rows(fields["tags"], untagged, coarse_tags.take(untagged))
        fields["upos"] = columns.map_values(
            coarse_tags, lambda tag: tag if tag in UNIVERSAL_TAGS else ""
        )


def _parse_misc(lines: LineIndex, rows: np.ndarray) -> dict[str, pa.DictionaryArray]:
    """Return the `Sentences` fields that the MISC column of `rows` provides."""
    starts, ends = lines.get_field_ends(rows, 8) + 1, lines.ends.take(rows)
    nonempty = np.flatnonzero(ends - starts > 1)
    values = encode_spans(lines.data, starts[nonempty], ends[nonempty])
    misc = columns.replace_rows(columns.from_constant("", len(rows)), nonempty, values)
    entries = misc.dictionary
    entity_tags = pc.extract_regex(entries, r"(?:^|\|)(?i:NER?)=(?P<type>[^|]*)").flatten()[0]
    entities = columns.replace_dictionary(misc, entity_tags.fill_null(""))
    fields = {
        "misc": misc,
        "entities": columns.map_values(entities, parse_entity_type),
        "space_after": ~columns.expand_to_rows(misc, pc.match_substring(entries, "SpaceAfter=No")),
    }
    ranges = pc.extract_regex(entries, r"TokenRange=(?P<start>\d{1,18}):(?P<end>\d{1,18})")
    if ranges.null_count < len(ranges):
        bounds = (bound.cast(pa.int64()).fill_null(-1) for bound in ranges.flatten())
        fields["char_ranges"] = np.column_stack([columns.expand_to_rows(misc, b) for b in bounds])
    return fields


def _join_multiword_tokens(index: SentenceIndex, rows: np.ndarray, space_after: np.ndarray) -> None:
    """Clear `space_after` inside each multiword token whose words add up to its length.

    This joins "let" and "'s", but not French "de" and "le", the words of "du".
    """
    lines = index.lines
    first_words = np.searchsorted(rows, index.range_rows)
    is_valid = (first_words < len(rows)) & (lines.field_counts[index.range_rows] == 10)
    if not is_valid.any():
        return
    range_rows, first_words = index.range_rows[is_valid], first_words[is_valid]
    first_ids = lines.parse_integers(rows[first_words], 0)
    last_words = np.clip(
        first_words + index.range_end_ids[is_valid] - first_ids, first_words, len(rows) - 1
    )
    starts, ends = lines.get_field_bounds(rows, 1)
    form_offsets = compute_offsets(ends - starts)
    starts, ends = lines.get_field_bounds(range_rows, 1)
    is_joined = form_offsets[last_words + 1] - form_offsets[first_words] == ends - starts
    start_counts = np.bincount(first_words[is_joined], minlength=len(rows))
    end_counts = np.bincount(last_words[is_joined], minlength=len(rows))
    space_after[np.cumsum(start_counts - end_counts) > 0] = False
    space_after[last_words] &= _parse_misc(lines, range_rows)["space_after"]
