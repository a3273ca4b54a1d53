"""Parse, resolve and compare locations: local paths, `file:` URIs and Hadoop URIs.

As in Hadoop, a URI has no query or fragment. Only a `file:` URI is percent-encoded.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from verbspark.base.errors import UsageError

PathOrUri = str | os.PathLike[str]

_URI = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):(?=/)(?://([^/]*))?(.*)", re.DOTALL)


class Uri(NamedTuple):
    scheme: str  # in lower case
    authority: str
    path: str


def parse_uri(location: PathOrUri) -> Uri | None:
    """Return the parts of `location`, or None if it is a path without a scheme."""
    match = _URI.fullmatch(os.fspath(location))
    return Uri(match[1].lower(), match[2] or "", match[3] or "/") if match else None


def to_local_path(location: PathOrUri) -> str | None:
    """Return the path of `location` if it is a path or a `file:` URI, and otherwise None."""
    if not (uri := parse_uri(location)):
        return os.fspath(location)
    if uri.scheme != "file":
        return None
    if uri.authority.lower() not in ("", "localhost"):
        raise UsageError(f"{location} names the host {uri.authority!r}: write file:///PATH")
    return unquote(uri.path)


def resolve_location(location: PathOrUri) -> str:
    """Return the canonical form of `location`, which is equal for all spellings of it.

    A local one becomes an absolute path without symbolic links. Any other starts Spark.
    """
    if (path := to_local_path(location)) is not None:
        return os.path.realpath(path)
    from verbspark.runtime.spark.hadoop import resolve_authority

    uri = parse_uri(location)
    assert uri
    path = posixpath.normpath("/" + uri.path.lstrip("/"))
    # Without an authority, Hadoop and Spark's binary source spell a path as `SCHEME:/PATH`.
    authority = resolve_authority(uri.scheme, uri.authority)
    return f"{uri.scheme}://{authority}{path}" if authority else f"{uri.scheme}:{path}"


def resolve_sibling(file: PathOrUri, location: str) -> str:
    """Return `location`, made absolute against the directory of `file` if it is a relative path."""
    if (local_path := to_local_path(location)) is None:
        return location
    path, local_file = Path(local_path).expanduser(), to_local_path(file)
    if local_file is None and not path.is_absolute():
        return resolve_location(f"{file}/../{path}")
    return os.path.normpath(Path(local_file or "").absolute().parent / path)


def is_within(location: PathOrUri, directory: PathOrUri) -> bool:
    """Return whether `location` is `directory`, or is anywhere under it."""
    if (to_local_path(location) is None) != (to_local_path(directory) is None):
        return False  # without starting Spark
    prefix = resolve_location(directory).removesuffix("/") + "/"
    return f"{resolve_location(location)}/".startswith(prefix)


def iterate_ancestors(resolved_location: str) -> Iterator[str]:
    """Yield each directory above `resolved_location`, from the root, with a trailing slash."""
    uri = parse_uri(resolved_location)
    path_start = len(resolved_location) - len(uri.path) if uri else 0
    for slash in re.compile("/").finditer(resolved_location, path_start):
        yield resolved_location[: slash.end()]
