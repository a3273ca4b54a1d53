"""CSV files, escaped against formula injection in spreadsheets."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.lexicon.arrow_columns import to_array
from verbspark.lexicon.csv_text import serialize_csv
from verbspark.lexicon.lexicon import Lexicon


def generate_files(lexicon: Lexicon, senses: pa.Table) -> Iterator[tuple[str, bytes]]:
    """Yield four flat tables made from `senses`, the entry table of `lexicon`."""
    keys = ["verb", "sense"]
    fillers = _explode_column(_explode_column(senses, keys, "slots"), [*keys, "slot"], "fillers")
    flat_senses = senses.select(
        [*keys, "label", "count", "share", "verb_class", "name", "definition"]
    )
    tables = {
        "senses": flat_senses.append_column("edits", pc.binary_join(senses["edits"], " ")),
        "frames": _explode_column(senses, keys, "frames").drop_columns("senses"),
        "fillers": fillers.drop_columns("senses"),
        "examples": _explode_column(senses, keys, "examples").drop_columns("args"),
    }
    return ((f"{name}.csv", serialize_csv(table)) for name, table in tables.items())


def _explode_column(table: pa.Table, keys: list[str], column_name: str) -> pa.Table:
    """Return a row for each struct in the list column `column_name`, preceded by its `keys`."""
    lists = to_array(table[column_name])
    parents, items = table.select(keys).take(lists.value_parent_indices()), lists.flatten()
    return pa.table([*parents.columns, *items.flatten()], [*keys, *items.type.names])
