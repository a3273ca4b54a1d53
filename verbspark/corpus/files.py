"""Expand paths, URIs, directories and globs to corpus files."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from verbspark.base.errors import InputError, UsageError
from verbspark.runtime.locations import PathOrUri, resolve_location, to_local_path
from verbspark.runtime.storage import FileEntry

_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zstd?)$", re.IGNORECASE)
_DOCUMENTATION_NAME = re.compile(
    r"(read_?me|licen[cs]e|copying)([-_.].*)?"
    r"|(notice|changelog|changes|contributing|authors|citation|sources|manifest)(\.(txt|json|cff))?"
    r"|(md5|sha\d+)sums(\.txt)?|makefile|stats\.xml|eval\.log|thumbs\.db|desktop\.ini"
    r"|.*(\.(md|rst|pdf|html?|dtd|crc|md5|sha\d+|py|sh)|_\$folder\$)",
    re.IGNORECASE,
)
_CORPUS_FILE_NAME = re.compile(
    r".*\.(conll[ux]?|conllup|vrt|spacy|parquet|jsonl|comm|concrete)", re.IGNORECASE
)
# These contain valid records, so only their names identify them.
_TEMPORARY_NAME = re.compile(r".*(\.(bak|tmp|swp)|~)", re.IGNORECASE)
_INCOMPLETE_NAME = re.compile(r".*\.(_COPYING_|crdownload|filepart)")

log = logging.getLogger(__name__)


class FileFilter:
    """Selects the files to read, and logs each skipped file or hidden directory once.

    A file that is named like documentation is read only if `has_records(source)`.
    """

    def __init__(self, has_records: Callable[[str], bool] = lambda source: False) -> None:
        self._has_records = has_records
        self._skipped_sources: set[str] = set()

    def is_visible(self, source: str, matched_names: Sequence[str]) -> bool:
        """Return whether none of `matched_names`, the parts of `source` not typed, is hidden."""
        for name in matched_names:
            # Hadoop's rule, except for partition directories such as `_year=2020`.
            if name.startswith(".") or (name.startswith("_") and "=" not in name):
                self.log_skipped(source[: source.rindex(name) + len(name)], "a hidden name")
                return False
        return True

    def is_selected(self, source: str, matched_names: Sequence[str]) -> bool:
        """Return whether to read the file `source`. `matched_names` is as in `is_visible`."""
        if not self.is_visible(source, matched_names):
            return False
        name = get_uncompressed_name(source)
        is_matched = source.rpartition("/")[2] in matched_names
        is_suspect = _DOCUMENTATION_NAME.fullmatch(name) and not _CORPUS_FILE_NAME.fullmatch(name)
        if _INCOMPLETE_NAME.fullmatch(name):  # even if typed, as by a shell's `*`
            self.log_skipped(source, "an incomplete transfer")
        elif is_matched and _TEMPORARY_NAME.fullmatch(name):
            self.log_skipped(source, "a temporary or backup file")
        elif is_matched and is_suspect and not self._has_records(source):
            self.log_skipped(source, "documentation; to read it, pass it as an input")
        else:
            return True
        return False

    def log_skipped(self, source: str, reason: str) -> None:
        if source not in self._skipped_sources:
            self._skipped_sources.add(source)
            log.info("skipped %s: %s", source, reason)


def list_matched_names(path: str, pattern: str) -> list[str]:
    """Return the parts of `path` that a wildcard of the glob `pattern` matched."""
    typed_names = pattern.split("/")
    return [name for name in path.split("/") if name and name not in typed_names]


def get_uncompressed_name(source: str) -> str:
    """Return the base name of `source`, without a compression suffix such as `.gz`."""
    return _COMPRESSION_SUFFIX.sub("", source.rpartition("/")[2])


def check_ngram_files(sources: Iterable[str]) -> None:
    """Raise `UsageError` if `sources` mixes verbargs and unlex-verbargs files."""
    ngram_files = [path for path in sources if "verbargs" in get_uncompressed_name(path).lower()]
    unlex_files = [path for path in ngram_files if "unlex" in get_uncompressed_name(path).lower()]
    if 0 < len(unlex_files) < len(ngram_files):
        raise UsageError(
            f"the input mixes verbargs with unlex-verbargs files, such as {unlex_files[0]}, "
            "which count the same occurrences: select one kind, as in 'DIRECTORY/verbargs.*'"
        )


def list_sources(pattern: PathOrUri) -> list[str]:
    """Expand the local or Hadoop file, directory or glob `pattern` to sorted paths or URIs."""
    if (path := to_local_path(pattern)) is not None:
        return list(map(str, list_local_files([path])))
    return sorted(list_hadoop_files(os.fspath(pattern), FileFilter()))


def list_hadoop_files(pattern: str, file_filter: FileFilter) -> dict[str, FileEntry]:
    """Expand the URI or glob `pattern` as `list_local_files` does, to entries by resolved URI."""
    from verbspark.runtime.globs import expand_glob
    from verbspark.runtime.spark.hadoop import HadoopDirectory

    if not (matches := expand_glob(pattern)):
        raise InputError(pattern, None, "no such file or directory")
    entries, resolved_pattern = {}, resolve_location(pattern)
    for uri, entry in matches.items():
        matched_names = list_matched_names(uri, resolved_pattern)
        if entry and file_filter.is_selected(uri, matched_names):
            entries[uri] = entry
        elif not entry and file_filter.is_visible(uri, matched_names):
            directory = HadoopDirectory(uri)
            entries |= {
                directory.get_uri(child.name): child
                for child in directory.list_files()
                if file_filter.is_selected(directory.get_uri(child.name), child.name.split("/"))
            }
    if not entries:
        raise InputError(pattern, None, "contains no corpus files")
    return entries


def list_local_files(
    inputs: Iterable[str | os.PathLike[str]], file_filter: FileFilter | None = None
) -> list[Path]:
    """Expand `inputs` (files, directories and globs) to sorted, distinct, absolute paths.

    `file_filter` defaults to one that skips every file that is named like documentation.
    """
    paths_by_identity: dict[tuple[int, int] | Path, Path] = {}
    file_filter = file_filter or FileFilter()
    patterns = [os.fspath(pattern) for pattern in inputs]
    for pattern in patterns:
        files = list(_expand_pattern(pattern, file_filter))
        # A shell's `*` may pass an incomplete transfer among other files.
        if not files and not (len(patterns) > 1 and Path(pattern).is_file()):
            raise InputError(pattern, None, "contains no corpus files")
        for file in files:
            status, path = file.stat(), Path(os.path.abspath(file))  # noqa: PTH100
            identity = (status.st_dev, status.st_ino) if status.st_ino else file.resolve()
            paths_by_identity[identity] = min(paths_by_identity.get(identity, path), path)
    return sorted(paths_by_identity.values(), key=str)


def _expand_pattern(pattern: str, file_filter: FileFilter) -> Iterator[Path]:
    is_literal = pattern and Path(pattern).exists()
    matches = [pattern] if is_literal else glob.glob(pattern, recursive=True)  # noqa: PTH207
    if not matches:
        raise InputError(pattern, None, "no such file or directory")
    for match in sorted(matches):
        names = list_matched_names(match, pattern)
        yield from _walk_path(Path(match), names, file_filter, frozenset())


def _walk_path(
    path: Path, matched_names: Sequence[str], file_filter: FileFilter, ancestors: frozenset[Path]
) -> Iterator[Path]:
    if not path.is_dir():
        yield from [path] if file_filter.is_selected(str(path), matched_names) else []
    elif file_filter.is_visible(str(path), matched_names):
        if (resolved_path := path.resolve()) in ancestors:  # a symlink cycle
            return
        for child in sorted(path.iterdir()):
            yield from _walk_path(child, [child.name], file_filter, ancestors | {resolved_path})
