"""Select the sentences to encode, so that the cost follows the vocabulary and not the corpus.

A sentence has a pseudo-random priority, scaled by its length, which is its cost. Each verb selects
its sentences of lowest priority (priority sampling; Duffield, Lund & Thorup 2007). Every verb in a
selected sentence joins the sample, weighted by the inverse of the sentence's inclusion probability.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.groups import compute_group_maxima
from verbspark.arrays.lookup import Lookup, factorize_hashes, hash_rows
from verbspark.arrays.ranking import compute_group_ranks
from verbspark.base.errors import VerbsparkError
from verbspark.runtime.engine import Broadcast
from verbspark.senses.interface import InstanceSource
from verbspark.senses.kinds.encoder.occurrences import COLUMNS, describe_occurrences, has_sentence

_MIN_QUOTA_FACTOR, _MAX_QUOTA_FACTOR = 10, 160  # bounds on √n
_DEFAULT_SCALE = 1.5
_MIN_DEFAULT_QUOTA = 20_000  # over all verbs, since the metric needs this many
_MIN_COST = 80  # characters; a shorter sentence gives too little context to be preferred


class _QuotaReducer(NamedTuple):
    """Keeps the lowest distinct values of `priority` for each `verb`, an index into `quotas`.

    The copies of a sentence have one priority, and so count once.
    """

    quotas: np.ndarray
    keys: tuple[str, ...] = ("verb",)

    def combine_rows(self, table: pa.Table) -> pa.Table:
        verbs, priorities = table["verb"].to_numpy(), table["priority"].to_numpy()
        rows = np.lexsort((priorities, verbs))
        rows = rows[np.diff([verbs[rows], priorities[rows]], prepend=-1).any(axis=0)]
        return table.take(rows[compute_group_ranks(verbs[rows]) < self.quotas[verbs[rows]]])

    def finalize_rows(self, table: pa.Table) -> pa.Table:
        return self.combine_rows(table)


def select_sample(
    instances: InstanceSource, verbs: pa.Table, sample_scale: float | None, seed: int
) -> pa.Table:
    """Return the distinct sampled occurrences of `verbs` (`verb`, `count`), sorted by verb and key.

    A verb of n instances selects `sample_scale`·√n distinct sentences, within bounds. The result
    has the columns of `describe_occurrences`, `count`, and `weight`, which sums to n over a verb.
    """
    verb_counts = verbs["count"].to_numpy()
    factors = np.clip(np.sqrt(verb_counts), _MIN_QUOTA_FACTOR, _MAX_QUOTA_FACTOR)
    sample_scale = sample_scale or max(_DEFAULT_SCALE, _MIN_DEFAULT_QUOTA / factors.sum())
    quotas = np.ceil(sample_scale * factors).astype(np.int64)
    engine, lookup = instances.engine, Lookup(verbs["verb"])
    lowest = instances.to_batches(("verb", "count", "text", "start", "end")).aggregate(
        partial(_list_priorities, engine.broadcast(lookup), seed), {"lowest": _QuotaReducer(quotas)}
    )["lowest"]
    if not len(lowest):
        raise VerbsparkError(
            "--encoder needs sentences, and the instances have none (n-grams, a table without "
            "`text`, `start` and `end`, or --no-keep-text): use the default sense model"
        )
    verb_indices = lowest["verb"].to_numpy()
    is_last = compute_group_ranks(verb_indices) == quotas[verb_indices] - 1
    thresholds = np.full(len(verbs), np.inf)
    thresholds[verb_indices[is_last]] = lowest["priority"].to_numpy()[is_last]
    select_rows = partial(_select_rows, engine.broadcast((lookup, thresholds)), seed)
    sample = pa.concat_tables(instances.to_dataset(COLUMNS).map_partitions(select_rows).collect())
    return _merge_duplicates(sample, lookup, verb_counts)


def _compute_priorities(
    batch: pa.RecordBatch, verb_lookup: Lookup, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the verb indices (-1 for a row that cannot be sampled), priorities and costs."""
    is_eligible = has_sentence(batch) & (batch["count"].to_numpy() > 0)
    verb_indices = np.where(is_eligible, verb_lookup.find_indices(batch["verb"]), -1)
    texts = batch["text"].dictionary_encode()
    lengths = pc.utf8_length(texts.dictionary).take(texts.indices).fill_null(0).to_numpy()
    costs = np.maximum(lengths, _MIN_COST)
    uniforms = (hash_rows(texts, pa.repeat(seed, len(batch))) >> np.uint64(11)) / 2**53
    return verb_indices, uniforms * costs, costs


def _list_priorities(lookup: Broadcast, seed: int, batch: pa.RecordBatch) -> dict[str, pa.Table]:
    verb_indices, priorities, _ = _compute_priorities(batch, lookup.value, seed)
    table = pa.table({"verb": verb_indices, "priority": priorities})
    return {"lowest": table.filter(verb_indices >= 0)}


def _select_rows(
    verbs: Broadcast, seed: int, _: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.Table]:
    lookup, thresholds = verbs.value
    for batch in batches:
        verb_indices, priorities, costs = _compute_priorities(batch, lookup, seed)
        sentences = factorize_hashes(hash_rows(batch["text"]))[1]
        own_thresholds = np.where(verb_indices >= 0, thresholds[verb_indices], 0)
        sentence_thresholds = compute_group_maxima(sentences, own_thresholds)[sentences]
        mask = (verb_indices >= 0) & (priorities <= sentence_thresholds)
        if mask.any():
            counts = batch["count"].to_numpy()[mask]
            weights = counts * np.maximum(costs[mask] / sentence_thresholds[mask], 1)
            table = describe_occurrences(batch.filter(mask))
            yield table.append_column("count", [counts]).append_column("weight", [weights])


def _merge_duplicates(sample: pa.Table, verb_lookup: Lookup, verb_counts: np.ndarray) -> pa.Table:
    """Keep one row for each key, with summed `count` and normalised `weight`."""
    sample = sample.sort_by([(name, "ascending") for name in ("verb", "key", "frame", "weight")])
    first_rows, groups = factorize_hashes(sample["key"].to_numpy())
    counts, weights = (np.bincount(groups, sample[name].to_numpy()) for name in ("count", "weight"))
    sample = sample.drop_columns(["count", "weight"]).take(first_rows)
    verb_indices = verb_lookup.find_indices(sample["verb"])
    weights *= verb_counts[verb_indices] / np.bincount(verb_indices, weights)[verb_indices]
    return sample.append_column("count", [counts.astype(np.int64)]).append_column(
        "weight", [weights]
    )
