"""Serialise a table as CSV, escaped against formula injection in spreadsheets."""

import codecs

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

# Also matches after a semicolon or tab, which a spreadsheet may use as the delimiter.
_FORMULA_PATTERN = r"((?:^|[;\t\r\n])[\s\pZ\"]*)([=+\-@＝＋－＠])"


def serialize_csv(table: pa.Table) -> bytes:
    """Return `table` in UTF-8, with an apostrophe before each possible start of a formula."""
    columns = [
        pc.replace_substring_regex(column, _FORMULA_PATTERN, r"\1'\2")
        if column.type == "string"
        else column
        for column in table.columns
    ]
    sink = pa.BufferOutputStream()
    sink.write(codecs.BOM_UTF8)  # otherwise Excel assumes a legacy encoding
    csv.write_csv(pa.table(columns, table.column_names), sink)
    return sink.getvalue().to_pybytes()
