"""Read Google Books syntactic n-grams: a word, a fragment, a total count and yearly counts."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.corpus import byte_spans
from verbspark.corpus.formats import ParsedBatch, ReadContext
from verbspark.corpus.formats.lines import LineIndex
from verbspark.corpus.report import RecordError
from verbspark.corpus.sentences import Sentences
from verbspark.text_io import streams

find_record_boundary = streams.find_last_line_end


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse the n-grams in `chunks`, one batch per block, counting only `settings.years`."""
    position = context.split.first_position
    for block in streams.read_blocks(
        chunks, context.source, find_record_boundary, context.split.first_line
    ):
        lines = LineIndex(block)
        record_rows = _find_record_rows(lines)
        yield _parse_block(lines, record_rows, position, context)
        position += len(record_rows)


def scan_block(block: streams.Block) -> tuple[int, tuple[()]]:
    """Return the record count of `block`, and an empty tuple: n-grams have no documents."""
    return len(_find_record_rows(LineIndex(block))), ()


def _find_record_rows(lines: LineIndex) -> np.ndarray:
    """Return the non-blank rows. Each has a position, even if it is invalid."""
    return np.flatnonzero(lines.ends > lines.starts)


def _parse_block(
    lines: LineIndex, record_rows: np.ndarray, first_position: int, context: ReadContext
) -> ParsedBatch:
    errors: list[RecordError] = []

    def get_positions(rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(record_rows, rows) + first_position

    def reject_rows(rows: np.ndarray, reason: str) -> None:
        errors.extend(lines.build_errors(rows, get_positions(rows), reason))

    for reason, invalid_rows in lines.find_unreadable_rows().items():
        reject_rows(invalid_rows, reason)
    has_fields = lines.field_counts[record_rows] >= 3
    reject_rows(
        record_rows[~has_fields], "expected a word, a fragment and a count, separated by tabs"
    )
    rows = record_rows[has_fields]
    counts = lines.parse_integers(rows, 2)
    reject_rows(rows[counts < 0], "the count is not a whole number")
    if year_range := context.settings.year_range:
        counts, has_invalid_years = _sum_yearly_counts(lines, rows, *year_range)
        reject_rows(rows[has_invalid_years], "--years needs fields of the form year,count")
    rows, counts = rows[counts > 0], counts[counts > 0]

    fragments = byte_spans.slice_strings(lines.data, *lines.get_field_bounds(rows, 1))
    tokens = pc.ascii_split_whitespace(fragments)
    offsets = tokens.offsets.to_numpy().astype(np.int64)
    token_rows = np.repeat(rows, np.diff(offsets))
    forms, tags, labels, heads = byte_spans.split_values(tokens.values.dictionary_encode(), "/", 4)
    head_ids = byte_spans.parse_integer_column(heads)
    is_malformed = (head_ids < 0) | columns.is_in(forms, [""])
    reject_rows(token_rows[is_malformed], "expected tokens of the form word/tag/label/head")
    sentences = Sentences(
        source=context.source,
        offsets=offsets,
        is_fragment=True,
        positions=get_positions(rows),
        counts=counts,
        forms=forms,
        tags=tags,
        labels=labels,
        heads=head_ids,
        lines=token_rows + lines.block.first_line,
    )
    return ParsedBatch(sentences, errors)


def _sum_yearly_counts(
    lines: LineIndex, rows: np.ndarray, first_year: int, last_year: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's count from `first_year` to `last_year` inclusive, and an error mask.

    The mask is true where the row's `year,count` fields are missing or malformed.
    """
    lengths = lines.field_counts[rows] - 3
    offsets, row_indices = compute_offsets(lengths), np.repeat(np.arange(len(rows)), lengths)
    fields = np.arange(len(row_indices)) - offsets[row_indices] + 3
    starts = lines.get_field_ends(rows[row_indices], fields - 1) + 1
    ends = lines.get_field_ends(rows[row_indices], fields)
    years = byte_spans.parse_integers(lines.data, starts, starts + 4)
    counts = byte_spans.parse_integers(lines.data, starts + 5, ends)
    is_valid = (years >= 0) & (counts >= 0) & (lines.data.take(starts + 4, mode="clip") == ord(","))
    prefix_sums = compute_offsets(
        counts * ((years >= first_year) & (years <= last_year) & is_valid)
    )
    has_invalid_years = lengths == 0
    has_invalid_years[row_indices[~is_valid]] = True
    return np.diff(prefix_sums[offsets]), has_invalid_years
