"""JSON Lines: one sense or class per line, in the format of `show --json`."""

from collections.abc import Iterator

import pyarrow as pa

from verbspark.lexicon.json_text import serialize_json
from verbspark.lexicon.lexicon import Lexicon

_ROWS_PER_BATCH = 5000


def generate_files(lexicon: Lexicon, senses: pa.Table) -> Iterator[tuple[str, bytes]]:
    """Yield a file for the entry table `senses`, and one for their classes in `lexicon`."""
    yield "senses.jsonl", _serialize_lines(senses)
    yield "classes.jsonl", _serialize_lines(lexicon.select_classes(senses))


def _serialize_lines(table: pa.Table) -> bytes:
    return b"".join(
        f"{text}\n".encode()
        for batch in table.to_batches(_ROWS_PER_BATCH)
        for text in serialize_json(batch.to_struct_array()).to_pylist()
    )
