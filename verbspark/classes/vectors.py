"""Pretrained word vectors, from a vector file or a Hugging Face model."""

import io
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from verbspark.base.errors import InputError, VerbsparkError, import_extra
from verbspark.runtime.external_files import fetch_local_path, open_local_path

_FILE_SUFFIXES = (".txt", ".vec", ".tsv", ".bin", ".gz", ".bz2", ".zst")
_MAX_LINE_LENGTH = 2**20
# Other whitespace, such as a no-break space, may be part of a word.
_WORD = re.compile(r"[ \t]*([^ \t\n]*)")


def embed_words(source: str, words: Sequence[str]) -> np.ndarray:
    """Return vectors (words, dimensions) from the file or model `source`; zeros where missing."""
    with open_local_path(source) as path:
        if path.is_file() or source.endswith(_FILE_SUFFIXES):
            return _read_vectors(str(path), words)
    library = import_extra("sentence_transformers", "vectors")
    try:
        model = library.SentenceTransformer(fetch_local_path(source), trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise VerbsparkError(
            f"--vectors {source} is not a vector file, nor a model that can be loaded: {error}"
        ) from error
    return model.encode(list(words), batch_size=256, show_progress_bar=False)


def _read_vectors(path: str, words: Sequence[str]) -> np.ndarray:
    """Read the text format of word2vec, GloVe and fastText, parsing only the lines of `words`."""
    vocabulary = {word.lower() for word in words}
    vectors: dict[str, np.ndarray] = {}
    dimensions = 0
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", "replace") as file:
        for line_number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), 1):
            if "\0" in line or len(line) == _MAX_LINE_LENGTH:
                raise InputError(path, line_number, "expected UTF-8 text with one vector per line")
            _, word, remainder = _WORD.split(line, maxsplit=1)
            key = word.lower()
            # Use the lower-case spelling if present, or else the first, which is the most frequent.
            if key not in vocabulary or (key in vectors and word != key):
                continue
            fields = remainder.split()
            if not vectors and word.isdigit() and len(fields) == 1:
                continue  # the header: word count and dimensions
            dimensions = dimensions or len(fields)
            try:
                # GloVe has a few multiword entries, such as "at name@domain.com".
                vector = np.array(fields[-dimensions:], np.float32)
                if len(fields) > dimensions and not _is_number(fields[0]):
                    continue
            except ValueError as error:
                reason = f"expected a word and numbers: {error}"
                raise InputError(path, line_number, reason) from None
            if not dimensions or len(fields) != dimensions or not np.isfinite(vector).all():
                raise InputError(
                    path, line_number, f"expected {dimensions or 'one or more'} finite numbers"
                )
            vectors[key] = vector
    if not vectors:
        raise InputError(path, None, "no line has a word of this corpus, a space, and its vector")
    zeros = np.zeros(dimensions, np.float32)
    return np.array([vectors.get(word.lower(), zeros) for word in words])


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
