"""The `paths` file of Brown clusters: a bit string, a word and its count on each line."""

import posixpath
import re

import pyarrow as pa

from verbspark.base.errors import InputError
from verbspark.runtime.external_files import is_directory
from verbspark.text_io.lines import FilePath, read_lines

PATHS_SCHEMA = pa.schema([("bits", pa.string()), ("word", pa.string()), ("count", pa.int64())])


def format_paths(paths: pa.Table) -> str:
    """Return the file contents for `paths`, a table with `PATHS_SCHEMA`."""
    rows = zip(*(paths[name].to_pylist() for name in PATHS_SCHEMA.names), strict=True)
    return "".join(f"{bits}\t{word}\t{count}\n" for bits, word, count in rows)


def read_paths(path: FilePath) -> pa.Table:
    """Read `path`: a `paths` file, or an output directory of `words brown`. Counts default to 1."""
    if is_directory(path):
        path = posixpath.join(path, "paths")
    rows = []
    for line_number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        fields = re.split("\t" if "\t" in line else " +", line.strip(" \t"))
        if len(fields) == 2:
            fields.append("1")
        if len(fields) != 3 or fields[0].strip("01") or not fields[2].isdecimal():
            reason = f"expected a bit string, a word and a count, not {line[:60]!r}"
            raise InputError(path, line_number, reason)
        rows.append((*fields[:2], min(int(fields[2]), 2**62)))
    if not rows:
        raise InputError(path, None, "contains no clusters")
    return pa.table(list(zip(*rows, strict=True)), PATHS_SCHEMA)
