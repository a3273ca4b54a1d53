"""The Penn Treebank's escapes for brackets and slashes, which CoreNLP's output retains."""

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
BRACKET_ESCAPES = _BRACKETS | {escape.lower(): bracket for escape, bracket in _BRACKETS.items()}


def unescape_fields(fields: dict[str, pa.DictionaryArray]) -> dict[str, pa.DictionaryArray]:
    """Return a copy of `fields` with the escapes in `forms` and `lemmas` decoded."""
    return fields | {name: _unescape_column(fields[name]) for name in ("forms", "lemmas")}


def _unescape_column(column: pa.DictionaryArray) -> pa.DictionaryArray:
    values = pc.replace_substring(column.dictionary, "\\/", "/")
    return columns.translate_values(columns.replace_dictionary(column, values), BRACKET_ESCAPES)
