"""Identify the version of an external model without loading it or contacting a model hub."""

import hashlib
import os
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from verbspark.runtime.external_files import fetch_local_path, is_missing


def get_parser_id(name: str | None) -> str | None:
    """Return the package version or content digest of the spaCy model `name`; None if absent."""
    if not name:
        return None
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(name)
    return None if is_missing(name) else _hash_content(Path(fetch_local_path(name)))


def get_vectors_id(name: str | None) -> str | None:
    """Return the content digest of the path `name`, or its revision in Hugging Face's cache."""
    if not name:
        return None
    if not is_missing(name):
        return _hash_content(Path(fetch_local_path(name)))
    with suppress(ImportError, ValueError):  # loading the model reports these errors
        from huggingface_hub import try_to_load_from_cache

        cache_directory = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
        for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
            for filename in ("config.json", "modules.json"):
                cached_path = try_to_load_from_cache(repository, filename, cache_directory)
                if isinstance(cached_path, str):
                    return Path(cached_path).parent.name
    return None


def _hash_content(path: Path) -> str | None:
    """Return a digest of the file `path`, or of the non-hidden files in the directory `path`."""
    names = sorted(file.relative_to(path) for file in path.rglob("*"))
    visible = (path / name for name in names if not any(part[0] == "." for part in name.parts))
    files, digest = list(filter(Path.is_file, (path, *visible))), hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()[:16] if files else None
