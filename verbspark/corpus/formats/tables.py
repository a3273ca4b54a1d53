"""Read instance tables, in Parquet or delimited text, written by a user's own extractor."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.base.errors import InputError
from verbspark.corpus.detection import is_table_header
from verbspark.corpus.formats import ReadContext, instance_columns, parquet
from verbspark.corpus.report import ReadReport
from verbspark.text_io import streams, total_rows
from verbspark.text_io.delimited import detect_delimiter

RowBatch = tuple[dict[str, pa.Array], np.ndarray]  # columns by lower-case name, and line numbers


def read_batches(
    chunks: Iterable[bytes], context: ReadContext, report: ReadReport
) -> Iterator[pa.RecordBatch]:
    """Yield the table's valid rows as instances, and record the invalid rows in `report`.

    Delimited text is read from `chunks`, and Parquet from `context.file`.
    """
    if context.split.format == "instances-tsv":
        row_batches = _drop_total_rows(_read_text_rows(chunks, context, report), context, report)
    else:
        row_batches = _read_parquet_rows(context)
    position, limit = 1, context.settings.limit
    for table, lines in row_batches:
        if limit is not None:
            lines = lines[: limit + 1 - position]
            table = {name: column[: len(lines)] for name, column in table.items()}
        rows = np.arange(len(lines))
        try:
            batch, invalid_rows = instance_columns.build_instances(table, rows + position, context)
        except pa.ArrowException as error:
            reason = f"a column is not of the type that an instance table needs: {error}"
            raise InputError(context.source, None, reason) from error
        reasons = {row: reason for reason, group in invalid_rows.items() for row in group.tolist()}
        for row in sorted(reasons):
            report.add_rejection(context.source, int(lines[row]), reasons[row])
        report.sentences += len(lines) - len(reasons)
        yield batch.filter((batch["count"].to_numpy() > 0) & ~np.isin(rows, list(reasons)))
        position += len(lines)
        if limit is not None and position > limit:
            return


def _read_parquet_rows(context: ReadContext) -> Iterator[RowBatch]:
    required = ["verb", "args", *context.settings.keep]
    optional = [*instance_columns.OPTIONAL_COLUMNS, *instance_columns.KEY_COLUMNS]
    for table, lines in parquet.read_columns(context, required, optional):
        yield {name.lower(): column for name, column in table.items()}, lines


def _read_text_rows(
    chunks: Iterable[bytes], context: ReadContext, report: ReadReport
) -> Iterator[RowBatch]:
    """Split delimited text line by line.

    `pyarrow.csv` is not equivalent: it cannot pad short rows, it lets an unmatched quote consume
    the following lines, and it strips quotes that enclose only part of a cell.
    """
    header, delimiter, source = list[str](), "\t", context.source
    for block in streams.read_blocks(chunks, source, streams.find_last_line_end):
        rows, lines = [], []
        undecodable_lines = set((block.undecodable_lines + block.first_line).tolist())
        for line, text in enumerate(block.data.decode().split("\n"), block.first_line):
            if not text.strip(" \t,;"):
                continue
            if is_table_header(text):
                delimiter = detect_delimiter([text], "\t;,") or delimiter
                names = [name.strip().lower() for name in _split_cells(text, delimiter)]
                if header and names != header:
                    raise InputError(source, line, "this header differs from the first")
                header = names
                parquet.check_columns(header, context.settings.keep, source)
            elif line in undecodable_lines:
                report.add_rejection(source, line, streams.UNDECODABLE_REASON)
            elif header and any((cells := _split_cells(text, delimiter))[len(header) :]):
                report.add_rejection(source, line, "the row has more cells than the header")
            elif header:
                rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
                lines.append(line)
        if not header:
            raise InputError(source, 1, "expected a header with the columns verb and args")
        if rows:
            arrays = (pc.utf8_trim_whitespace(pa.array(c)) for c in zip(*rows, strict=True))
            yield dict(zip(header, arrays, strict=True)), np.array(lines)


def _split_cells(line: str, delimiter: str) -> list[str]:
    """Split `line` as CSV if its quoting is valid; otherwise treat quotes as literal text."""
    if '"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=delimiter, strict=True))
    return line.split(delimiter)


def _drop_total_rows(
    row_batches: Iterable[RowBatch], context: ReadContext, report: ReadReport
) -> Iterator[RowBatch]:
    """Remove a spreadsheet's total rows, and record the ambiguous rows in `report`."""
    row_count = instance_count = 0  # since the last total row, as files may be concatenated
    for (table, lines), (_, next_lines) in pairwise(chain(row_batches, [({}, np.empty(0))])):
        count_texts = instance_columns.encode_text(table.get("count", pa.nulls(len(lines))))
        counts = np.maximum(instance_columns.parse_integers(columns.fill_null(count_texts)), 0)
        cumulative_counts, keep_mask = compute_offsets(counts), np.ones(len(lines), bool)
        has_label = np.asarray(pc.match_substring_regex(table["verb"], total_rows.LABEL_PATTERN))
        has_args = np.asarray(pc.match_substring(table["args"], ":"))
        for index in np.flatnonzero(has_label & ~has_args).tolist():
            row = {name: column[index].as_py() for name, column in table.items()}
            expected_totals = dict.fromkeys(row, (row_count + index,)) | {
                "count": (instance_count + cumulative_counts[index],)
            }
            is_last = index == len(lines) - 1 and not len(next_lines)
            is_total = total_rows.is_total_row(row, "args", expected_totals, is_last=is_last)
            keep_mask[index] = is_total is False
            if is_total:
                row_count, instance_count = -index - 1, -cumulative_counts[index + 1]
            elif is_total is None:
                report.add_rejection(context.source, int(lines[index]), total_rows.AMBIGUOUS_REASON)
        row_count, instance_count = row_count + len(lines), instance_count + cumulative_counts[-1]
        if keep_mask.any():
            yield {name: cells.filter(keep_mask) for name, cells in table.items()}, lines[keep_mask]
