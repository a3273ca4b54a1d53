"""Score a table of the labels that any system assigned to a gold file's tokens."""

import os
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from verbspark.base.errors import InputError
from verbspark.corpus.files import list_sources
from verbspark.evaluation.evaluate import MIN_INSTANCES, score_tokens
from verbspark.evaluation.gold import Gold
from verbspark.runtime.checksums import verify_parquet
from verbspark.runtime.external_files import fetch_local_path
from verbspark.text_io.delimited import parse_integer, read_rows

_COLUMN_ALIASES = {
    "source": (),
    "document": ("doc_id",),
    "sentence": ("sent_id", "sentence_id"),
    "position": (),
    "token": ("token_id",),
    "sense": (),
    "verb_class": ("class",),
}
# The column sets that can identify a sentence, in order of preference.
_SENTENCE_KEYS = (["document", "sentence"], ["sentence"], ["source", "position"], ["position"])
_NULL_VALUES = ("", "_", "NA", "NaN", "nan", "None", "null", "NULL")

Row = dict[str, str]


def evaluate_assignments(
    path: str | os.PathLike[str], gold: Gold, min_instances: int = MIN_INSTANCES, bootstrap: int = 0
) -> dict[str, Any]:
    """Score the Parquet, CSV or TSV file or directory at `path` against `gold`.

    `min_instances` and `bootstrap` are as in `evaluate_run`. See `docs/evaluation.md`.
    """
    tokens = gold.select_frequent_tokens(min_instances)
    gold_rows = [_normalize_row(row) for row in tokens.to_pylist()]
    labels: dict[int, tuple[str | None, str | None]] = {}
    for file in list_sources(path):
        key_columns: list[str] = []
        for line_number, row in _read_assignments(file):
            if not key_columns:
                key_columns = _select_key_columns(file, row, gold_rows)
                get_key = itemgetter(*key_columns)
                index_by_key = {get_key(gold_row): i for i, gold_row in enumerate(gold_rows)}
            for name in {"position", "token"}.intersection(key_columns):
                row[name] = str(parse_integer(row, name, file, line_number))
            if (index := index_by_key.get(get_key(row))) is None:
                continue
            values = (row.get("sense", row.get("verb_class")), row.get("verb_class", ""))
            sense, verb_class = (None if value in _NULL_VALUES else value for value in values)
            if labels.setdefault(index, (sense, verb_class)) != (sense, verb_class):
                reason = "an earlier row assigns this token a different sense or verb_class"
                raise InputError(file, line_number, reason)
    if not labels:
        reason = f"no row matches a scored token of {gold.source}; token and position are 1-based"
        raise InputError(path, None, reason)
    label_rows = (labels.get(index, (None, None)) for index in range(len(tokens)))
    for name, column in zip(("sense", "verb_class"), zip(*label_rows, strict=True), strict=True):
        tokens = tokens.append_column(name, pa.array(column, pa.string()))
    return {"system": str(path)} | score_tokens(gold, tokens, min_instances, bootstrap)


def _read_assignments(file: str) -> Iterator[tuple[int, Row]]:
    """Yield each row with its 1-based line number, or its row number in Parquet."""
    if not file.lower().endswith(".parquet"):
        yield from read_rows(file, _COLUMN_ALIASES, ["token"])
        return
    path = Path(fetch_local_path(file))
    with path.open("rb") as stream:
        verify_parquet(stream, file)
    try:
        reader = pq.ParquetFile(path)
        names = [name for name in reader.schema_arrow.names if name.lower() in _COLUMN_ALIASES]
        rows = (row for batch in reader.iter_batches(columns=names) for row in batch.to_pylist())
        yield from enumerate(map(_normalize_row, rows), 1)
    except pa.ArrowInvalid as error:
        raise InputError(file, None, f"not readable as Parquet: {error}") from error


def _normalize_row(values: dict[str, Any]) -> Row:
    """Lowercase the column names, convert the values to strings, and cut `source` to a basename."""
    row = {name.lower(): "" if value is None else str(value) for name, value in values.items()}
    return row | ({"source": row["source"].rpartition("/")[2]} if "source" in row else {})


def _select_key_columns(file: str, row: Row, gold_rows: list[Row]) -> list[str]:
    """Return the columns of `row` that form a unique, non-empty key of `gold_rows`."""
    if "token" not in row or not row.keys() & {"sense", "verb_class"}:
        raise InputError(file, None, "expected the columns token, and sense or verb_class or both")
    for key_columns in ([*sentence_key, "token"] for sentence_key in _SENTENCE_KEYS):
        keys = set(map(itemgetter(*key_columns), gold_rows))
        if row.keys() >= set(key_columns) and len(keys) == len(gold_rows) and all(map(all, keys)):
            return key_columns
    reason = (
        "expected a column that identifies each gold sentence: sentence (its sent_id, if those "
        "are unique), or position (its 1-based index in the file)"
    )
    raise InputError(file, None, reason)
