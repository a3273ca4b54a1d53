"""Expand a job's inputs, local or on Hadoop storage, to a list of corpus files."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from verbspark.base.errors import InputError
from verbspark.base.plurals import format_count
from verbspark.corpus.files import (
    FileFilter,
    check_ngram_files,
    list_hadoop_files,
    list_local_files,
)
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.byte_ranges import read_range
from verbspark.ingest.copies import find_copies
from verbspark.ingest.own_output import find_own_output
from verbspark.runtime.locations import is_within, to_local_path
from verbspark.runtime.storage import Directory
from verbspark.runtime.store import METADATA_DIRECTORY


class CorpusFile(NamedTuple):
    """One input file. The field names are manifest keys."""

    source: str  # absolute path or URI
    size: int
    stamp: str  # timestamps that change whenever the content may have changed


def list_corpus(
    inputs: Sequence[str | os.PathLike[str]],
    output_directory: Directory | None = None,
    settings: CorpusSettings | None = None,
    *,
    skip_copies: bool = True,
) -> list[CorpusFile]:
    """Expand `inputs` (paths, directories, globs and URIs) to sorted files, and log skipped ones.

    Skips documentation, as read with `settings`; verbspark's own output; copies, if `skip_copies`;
    and files under `output_directory`, unless there are no others.
    """
    patterns = [os.fspath(name) for name in inputs]
    file_filter = FileFilter(partial(_has_corpus_records, settings or CorpusSettings()))
    paths = [path for name in patterns if (path := to_local_path(name)) is not None]
    entries = [_stat_local_file(path) for path in list_local_files(paths, file_filter)]
    for name in patterns:
        if to_local_path(name) is None:
            listing = list_hadoop_files(name, file_filter).items()
            entries += [CorpusFile(uri, file.size, str(file.modified_ns)) for uri, file in listing]
    files = {file.source: file for file in entries}
    for source in files:
        if (initial := source.rpartition("/")[2][0]) in "._" and to_local_path(source) is None:
            raise InputError(
                source, None, f"Hadoop hides names that start with {initial}: rename it"
            )

    def skip_files(sources: Sequence[str], directory: object, reason: str) -> None:
        file_filter.log_skipped(f"{format_count(len(sources), 'file')} in {directory}", reason)
        for source in sources:
            files.pop(source, None)

    inner_sources = [s for s in files if output_directory and is_within(s, str(output_directory))]
    if 0 < len(inner_sources) < len(files):
        skip_files(inner_sources, output_directory, "the output directory")
    for store, sources in find_own_output(list(files), patterns).items():
        skip_files(sources, store, "written by verbspark")
    if patterns and not files:
        reason = "every file was skipped; to read verbspark's own output, pass its directory"
        raise InputError(", ".join(patterns), None, reason)
    # `fit` stages a DataFrame's partitions in the metadata directory, and they may be equal.
    sizes = {s: file.size for s, file in files.items() if f"/{METADATA_DIRECTORY}/" not in s}
    for copy, original in find_copies(sizes if skip_copies else {}).items():
        file_filter.log_skipped(copy, f"the same content as {original}")
        del files[copy]
    check_ngram_files(files)
    return sorted(files.values())


def _has_corpus_records(settings: CorpusSettings, source: str) -> bool:
    from verbspark.corpus.documentation import has_corpus_records

    return has_corpus_records(takewhile(len, read_range(source, 0, sys.maxsize)), source, settings)


def _stat_local_file(path: Path) -> CorpusFile:
    status = path.stat()
    # A copy can preserve the size and mtime, but not the ctime.
    return CorpusFile(str(path), status.st_size, f"{status.st_mtime_ns}/{status.st_ctime_ns}")
