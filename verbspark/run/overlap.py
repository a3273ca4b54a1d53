"""Estimate the instances that each earlier sense shares with each sense of a new model.

An earlier sense is represented by its *evidence*: a weighted sample of its labelled instances, each
stored as two hashes. So neither its model nor its corpus is needed, and no text is stored.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.arrays.lookup import Lookup, hash_rows
from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.run.training_labels import LabelledInstances
from verbspark.runtime.engine import Broadcast
from verbspark.runtime.reducers import SumReducer
from verbspark.senses.arguments import Arguments

EVIDENCE_SCHEMA = pa.schema(
    {
        "sense": pa.int32(),  # a sense index
        "sentence": pa.int64(),  # a hash of verb, text and start; 0 without text
        "arguments": pa.int64(),  # a hash of verb, particle, voice and arguments
        "count": pa.int64(),
        "weight": pa.int64(),  # as in `TrainingLabels`
        "estimate": pa.int64(),  # `weight` divided by the probability of being sampled
    }
)
MAX_EVIDENCE_ROWS = 2_000_000  # for all current senses, and again for all retired ones
_MIN_ROWS_PER_SENSE, _MAX_ROWS_PER_SENSE = 16, 256
_KEY_COLUMNS = ("sentence", "arguments")


class Overlaps(NamedTuple):
    """Estimated numbers of common instances. Each has shape (old senses, new senses)."""

    by_sentence: sparse.csr_array  # of the evidence with text
    by_arguments: sparse.csr_array  # of the same evidence, as an alternative
    without_text: sparse.csr_array  # of the other evidence, by arguments


def scan_instances(
    instances: LabelledInstances,
    sizes: np.ndarray,
    old_evidence: pa.Table,
    old_sizes: np.ndarray,
) -> tuple[pa.Table, Overlaps]:
    """Return the evidence of `instances`, and their overlaps with `old_evidence`, in one pass.

    `sizes` and `old_sizes` have the summed weight of each sense index.
    """
    rows_per_sense = np.clip(
        MAX_EVIDENCE_ROWS // max(len(sizes), 1), _MIN_ROWS_PER_SENSE, _MAX_ROWS_PER_SENSE
    )
    lookups = {name: Lookup(old_evidence[name].unique()) for name in _KEY_COLUMNS}
    plan = instances.instances.engine.broadcast((sizes // rows_per_sense, lookups))
    reducers = {name: SumReducer(("cell",)) for name in _KEY_COLUMNS}
    reducers["evidence"] = SumReducer(("sense", *_KEY_COLUMNS))
    batches = instances.to_batches([*ARGUMENT_COLUMNS, "position", "text", "start"])
    tables = batches.aggregate(partial(_scan_batch, plan), reducers)

    def estimate_overlap(name: str, mask: np.ndarray) -> sparse.csr_array:
        evidence = old_evidence.filter(mask)
        key_indices = lookups[name].find_indices(evidence[name])
        return _join_on_keys(evidence, key_indices, tables[name], old_sizes, sizes)

    has_text = old_evidence["sentence"].to_numpy() != 0
    return tables["evidence"].cast(EVIDENCE_SCHEMA), Overlaps(
        estimate_overlap("sentence", has_text),
        estimate_overlap("arguments", has_text),
        estimate_overlap("arguments", ~has_text),
    )


def _scan_batch(plan: Broadcast, batch: pa.RecordBatch) -> dict[str, pa.Table]:
    """`plan` has each sense's sampling interval, and a `Lookup` of the old keys of each type."""
    intervals, lookups = plan.value
    is_labelled = batch["sense_index"].to_numpy() >= 0
    if not is_labelled.all():
        batch = batch.filter(is_labelled)
    senses, counts, weights = (batch[n].to_numpy() for n in ("sense_index", "count", "weight"))
    keys = {"arguments": _hash_arguments(batch).view(np.int64)}
    # Poisson sampling in proportion to weight, independent of the partitioning and of file names.
    estimates = np.maximum(weights, intervals[senses])
    uniforms = hash_rows(pa.array(keys["arguments"]), batch["position"], batch["start"]) / 2.0**64
    is_sampled = uniforms * estimates < weights
    # Hashing the text is the main cost, so without old evidence only the sample's is hashed.
    is_hashed = batch["text"].is_valid().to_numpy(zero_copy_only=False)
    is_hashed &= is_sampled | bool(len(lookups["sentence"].hashes))
    sentences = batch.select(["verb", "text", "start"]).filter(is_hashed)
    keys["sentence"] = np.zeros(len(batch), np.int64)
    keys["sentence"][is_hashed] = hash_rows(*sentences.columns).view(np.int64)
    tables = {}
    for name, lookup in lookups.items():
        key_indices = lookup.find_indices(pa.array(keys[name])).astype(np.int64)
        columns = {"cell": key_indices << 32 | senses, "count": counts, "weight": weights}
        tables[name] = pa.table(columns).filter(key_indices >= 0)
    columns = {"sense": senses, **keys, "count": counts, "weight": weights, "estimate": estimates}
    return tables | {"evidence": pa.table(columns).filter(is_sampled)}


def _hash_arguments(batch: pa.RecordBatch) -> np.ndarray:
    arguments = Arguments.from_batch(batch)
    hashes = hash_rows(arguments.slots, arguments.fillers)
    # Nonlinear, or swapping the fillers of two slots would give the same sum.
    sums = np.cumsum(np.append(np.uint64(0), hashes * (hashes >> np.uint64(29))))
    verb_hashes = hash_rows(batch["verb"], batch["particle"], batch["voice"])
    return verb_hashes + np.diff(sums[arguments.offsets])


def _join_on_keys(
    evidence: pa.Table,
    key_indices: np.ndarray,
    matches: pa.Table,
    old_sizes: np.ndarray,
    new_sizes: np.ndarray,
) -> sparse.csr_array:
    """Divide the estimates of `evidence` among the new senses that have the same `key_indices`.

    `matches` has the `count` and `weight` of the new instances by `cell`: key index and sense.
    """
    cells = matches["cell"].to_numpy()
    new_keys, new_senses = cells >> 32, cells & 0xFFFFFFFF
    key_count = max(key_indices.max(initial=0), new_keys.max(initial=0)) + 1
    new_counts, new_weights = (
        np.bincount(new_keys, matches[name].to_numpy(), key_count) for name in ("count", "weight")
    )
    fractions = matches["weight"].to_numpy() / np.maximum(new_weights[new_keys], 1)
    old_senses = evidence["sense"].to_numpy()
    old_counts, old_weights, estimates = (
        evidence[name].to_numpy() for name in ("count", "weight", "estimate")
    )
    key_totals = np.bincount(key_indices, old_counts, key_count)
    retained_fractions = np.minimum(new_counts / np.maximum(key_totals, 1), 1)[key_indices]
    # If the new model labels a smaller sample, a match also represents the unlabelled instances.
    new_factors = (new_weights / np.maximum(new_counts, 1))[key_indices]
    values = estimates * retained_fractions * np.maximum(new_factors * old_counts / old_weights, 1)
    row_sums = np.bincount(old_senses, values, len(old_sizes))
    values *= np.minimum(old_sizes / np.maximum(row_sums, 1), 1)[old_senses]
    old = sparse.csr_array((values, (old_senses, key_indices)), (len(old_sizes), key_count))
    overlap = old @ sparse.csr_array(
        (fractions, (new_keys, new_senses)), (key_count, len(new_sizes))
    )
    overlap.data = np.minimum(overlap.data, new_sizes[overlap.indices])
    return overlap
