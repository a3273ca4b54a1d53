"""Find input files that have the same content after decompression."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice

from verbspark.corpus.files import get_uncompressed_name
from verbspark.ingest.byte_ranges import read_range
from verbspark.text_io.streams import decompress_chunks


def find_copies(sizes: Mapping[str, int]) -> dict[str, str]:
    """Map each copy among the files with stored `sizes` to its original: the shortest path.

    The driver reads only candidates: files of equal size, or whose names differ only by a
    compression suffix. It reads past their first chunk only if that is equal too.
    """

    def compute_digest(source: str, max_chunks: int | None = None) -> bytes:
        digest = hashlib.sha256()
        chunks = decompress_chunks(read_range(source, 0, sizes[source]), source)
        for chunk in islice(chunks, max_chunks):
            digest.update(chunk)
        return digest.digest()

    sources = [source for source, size in sizes.items() if size]
    candidates = {source for group in _find_groups(sources, sizes.get) for source in group}
    for group in _find_groups(sources, get_uncompressed_name):
        if len({source.rpartition("/")[2] for source in group}) > 1:
            candidates.update(group)
    ordered_candidates = sorted(candidates, key=lambda source: (len(source), source))
    return {
        copy: original
        for group in _find_groups(ordered_candidates, lambda source: compute_digest(source, 1))
        for original, *copies in _find_groups(group, compute_digest)
        for copy in copies
    }


def _find_groups(sources: Iterable[str], get_key: Callable[[str], Hashable]) -> list[list[str]]:
    """Return the groups of two or more `sources` that have the same key, in their order."""
    groups = defaultdict(list)
    for source in sources:
        groups[get_key(source)].append(source)
    return [group for group in groups.values() if len(group) > 1]
