"""Instance files: written with a bounded size, and read with strings dictionary-encoded."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from verbspark.runtime.parquet_files import VerifiedFile, translate_parquet_errors
from verbspark.runtime.storage import serialize_parquet

_DICTIONARY_COLUMNS = {"source", "verb", "form", "particle", "voice"}
_DICTIONARY_COLUMNS |= {"slot", "filler", "lemma", "tag", "entity", "features"}
_DICTIONARY_COLUMNS |= {"parsed_verb", "parsed_particle"}
_ROWS_PER_FILE = 200_000
_BYTES_PER_FILE = 256 * 2**20  # before compression


def read_instance_file(
    file: VerifiedFile, columns: Sequence[str] | None
) -> Iterator[pa.RecordBatch]:
    """Read `columns` of `file`; they may be fields such as `args.slot`. None is all."""
    if columns is not None:
        columns = [name.replace("args.", "args.list.element.") for name in columns]
    with translate_parquet_errors(file.path):
        metadata = pq.read_metadata(file)
        paths = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
        encoded_paths = [path for path in paths if path.rpartition(".")[2] in _DICTIONARY_COLUMNS]
        reader = pq.ParquetFile(file, metadata=metadata, read_dictionary=encoded_paths)
        for group in range(metadata.num_row_groups):
            yield from reader.read_row_group(group, columns, use_threads=False).to_batches()


def serialize_instances(table: pa.Table) -> pa.Buffer:
    """Serialize `table` as Parquet that `read_instance_file` reads without hashing any string."""
    for index, name in enumerate(table.column_names):
        if name in _DICTIONARY_COLUMNS or name == "args":
            # Parquet falls back to plain encoding if the chunks' dictionaries differ.
            column = table.select([index]).unify_dictionaries().combine_chunks()[0]
            table = table.set_column(index, name, column)
    return serialize_parquet(table, dictionary_pagesize_limit=8 * 2**20, write_statistics=False)


def group_into_files(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Group `batches` into tables of about `_ROWS_PER_FILE` rows or `_BYTES_PER_FILE` bytes."""
    pending: list[pa.RecordBatch] = []
    row_count = byte_count = 0
    for batch in batches:
        if len(batch):
            pending.append(batch)
            row_count += len(batch)
            byte_count += batch.get_total_buffer_size()
        if row_count >= _ROWS_PER_FILE or byte_count >= _BYTES_PER_FILE:
            yield pa.Table.from_batches(pending)
            pending, row_count, byte_count = [], 0, 0
    if pending:
        yield pa.Table.from_batches(pending)
