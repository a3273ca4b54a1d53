"""Keep only the instances of each sentence's first occurrence, by source and position."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.corpus.extraction import SENTENCE_HASH

_SORT_KEYS = [("source", "ascending"), ("position", "ascending"), ("token", "ascending")]


def drop_duplicates(instances: pa.Table) -> pa.Table:
    """Sort `instances` in corpus order and drop repeats. Rows with a null hash are all kept."""
    instances = instances.sort_by(_SORT_KEYS)
    hash_codes = columns.get_codes(instances[SENTENCE_HASH].combine_chunks().dictionary_encode())
    sources = columns.get_codes(instances["source"].combine_chunks().dictionary_encode())
    positions = instances["position"].to_numpy()
    _, unique_rows, inverse = np.unique(hash_codes, return_index=True, return_inverse=True)
    first_rows = unique_rows[inverse]
    is_first = (sources == sources[first_rows]) & (positions == positions[first_rows])
    return instances.filter(is_first | (hash_codes < 0))


def partition_by_sentence(
    instances: pa.Table, partition_count: int
) -> Iterator[tuple[int, pa.Table]]:
    """Yield (partition index, rows of `instances`), with equal sentence hashes together."""
    hashes = instances[SENTENCE_HASH].fill_null(instances["position"]).to_numpy()
    row_partitions = hashes % partition_count
    order = np.argsort(row_partitions, kind="stable")
    partitions, starts = np.unique(row_partitions[order], return_index=True)
    for partition, rows in zip(partitions.tolist(), np.split(order, starts[1:]), strict=True):
        yield partition, instances.take(rows)
