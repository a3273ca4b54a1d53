"""Tell a verb's opposites from its synonyms, with no word list.

Both fit the same contexts. But opposites often share a sentence (*buy and sell*; Justeson & Katz
1991), and synonyms seldom do. A false alarm only drops one substitute of several.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from verbspark.arrays.lookup import Lookup, factorize_hashes, hash_rows
from verbspark.runtime.engine import Broadcast
from verbspark.runtime.reducers import SumReducer
from verbspark.senses.interface import InstanceSource

_MAX_LAG = 3  # instances between the two verbs
_MIN_LIFT = 3.0
_MIN_STEM_LENGTH = 3


def find_opposites(
    instances: InstanceSource, verb_counts: pa.Table, first: pa.Array, second: pa.Array
) -> np.ndarray:
    """Return a mask of the pairs of verbs `first` and `second` (pairs,) that may be opposites.

    Those share sentences of `instances` far above chance, or differ by a prefix (*fold*, *unfold*).
    `verb_counts` has `verb` and `count`.
    """
    pair_keys = hash_rows(first) + hash_rows(second)
    first_rows, pair_codes = factorize_hashes(pair_keys)
    lookup = instances.engine.broadcast(Lookup(pa.array(pair_keys[first_rows])))
    counts = instances.to_batches(("source", "position", "verb")).aggregate(
        partial(_count_pairs, lookup), {"pairs": SumReducer(("pair",))}
    )["pairs"]
    # The first bin counts all other pairs.
    observed = np.bincount(counts["pair"].to_numpy() + 1, counts["count"], len(first_rows) + 1)
    shares = verb_counts["count"].to_numpy() / verb_counts["count"].to_numpy().sum()
    verb_lookup = Lookup(verb_counts["verb"])
    first_shares, second_shares = (shares[verb_lookup.find_indices(v)] for v in (first, second))
    expected = 2 * observed.sum() * first_shares * second_shares
    is_prefixed = np.fromiter(map(_is_prefixed, first.to_pylist(), second.to_pylist()), bool)
    return is_prefixed | (observed[1:][pair_codes] >= _MIN_LIFT * (expected + 1))


def _count_pairs(pair_lookup: Broadcast, batch: pa.RecordBatch) -> dict[str, pa.Table]:
    sentences, verbs = hash_rows(batch["source"], batch["position"]), hash_rows(batch["verb"])
    keys = [
        (verbs[lag:] + verbs[:-lag])[sentences[lag:] == sentences[:-lag]]
        for lag in range(1, _MAX_LAG + 1)
    ]
    pairs = pair_lookup.value.find_indices(pa.array(np.concatenate(keys)))
    return {"pairs": pa.table({"pair": pairs, "count": np.ones(len(pairs), np.int64)})}


def _is_prefixed(first: str, second: str) -> bool:
    stem, word = sorted((first, second), key=len)
    return len(word) - 2 >= len(stem) >= _MIN_STEM_LENGTH and word.endswith(stem)
