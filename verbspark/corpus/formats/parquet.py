"""Read named columns of a user's Parquet file in batches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from verbspark.base.errors import InputError
from verbspark.corpus.formats import ReadContext


def is_instance_table(file: IO[bytes], source: str) -> bool:
    """Return whether `file` has the columns `verb` and `args`. `source` names it in errors."""
    with _translate_arrow_errors(source):
        return {"verb", "args"} <= set(map(str.lower, pq.read_schema(file).names))


def read_columns(
    context: ReadContext,
    required: Sequence[str],
    optional: Sequence[str] = (),
    batch_size: int = 50_000,
) -> Iterator[tuple[dict[str, pa.Array], np.ndarray]]:
    """Yield up to `batch_size` rows of `context.file` at a time, with their numbers from 1.

    Columns are keyed by the names in `required` and `optional`, which match case-insensitively.
    """
    with _translate_arrow_errors(context.source):
        file = pq.ParquetFile(context.file, buffer_size=1 << 20, pre_buffer=False)
        names = file.schema_arrow.names
        check_columns(names, required, context.source)
        spellings = {name.lower(): name for name in names} | {name: name for name in names}
        stored_names = {
            name: stored_name
            for name in (*required, *optional)
            if (stored_name := spellings.get(name) or spellings.get(name.lower()))
        }
        projection, first_row = list(set(stored_names.values())), 1
        for batch in file.iter_batches(batch_size, columns=projection, use_threads=False):
            batch.validate(full=True)
            table = {name: batch[stored_name] for name, stored_name in stored_names.items()}
            yield table, np.arange(len(batch)) + first_row
            first_row += len(batch)


def check_columns(names: Sequence[str], required: Iterable[str], source: str) -> None:
    """Raise `InputError` for `source` unless `names` includes `required`, ignoring case."""
    for name in required:
        if name.lower() not in map(str.lower, names):
            reason = f"there is no column {name!r}; the columns are {', '.join(names)}"
            raise InputError(source, None, reason)


@contextmanager
def _translate_arrow_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(source, None, f"not Parquet, or corrupt: {error}") from error
