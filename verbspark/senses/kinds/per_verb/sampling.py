"""Distribute the verbs over tasks, and run a `CrpSampler` for each.

No task receives all instances of a frequent verb: initial frames are summed before the shuffle,
and without initial frames a verb is trained on a sample of bounded size.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.arrays.lookup import Lookup, hash_rows, mix_bits
from verbspark.runtime.engine import Broadcast, Dataset, Engine
from verbspark.runtime.reducers import LocalBatches, SumReducer, combine_tables
from verbspark.senses.count_models.features import UNKNOWN, Features
from verbspark.senses.kinds.per_verb.crp import CrpSampler
from verbspark.senses.kinds.per_verb.settings import PerVerbSettings
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.driver import TopicModel
from verbspark.senses.sampler.priors import Priors

TRAINING_COLUMNS = ("position", "token", "verb", "count", "args.slot", "args.filler")

# An instance's initial frame is keyed by the first of these slots that it has.
_KEY_SLOTS = ("dobj", "ccomp", "xcomp", "subj", "prep", "iobj")
_REDUCERS = {"cells": SumReducer(("verb", "frame", "feature"))}
_SIZE_FEATURE = -1  # the pseudo-feature that counts a frame's instances
_INSTANCES_PER_TASK = 4_000_000
_SWEEPS_PER_TRACE_ROW = 10


def sample_per_verb(
    engine: Engine,
    instances: Dataset,
    verbs: pa.Table,
    features: Features,
    settings: PerVerbSettings,
    on_progress: Callable[[int], None] = lambda finished_verb_count: None,
) -> TopicModel:
    """Sample a disjoint range of topics for each row of `verbs` (`verb`, `count`).

    `instances` holds record batches with `TRAINING_COLUMNS`. The result is independent of the
    partitioning.
    """
    costs = np.minimum(verbs["count"].to_numpy(), settings.max_verb_instances)
    task_count = max(2 * engine.parallelism, int(costs.sum()) // _INSTANCES_PER_TASK)
    task_count = min(task_count, len(costs))
    slots = [slot.partition("_")[0] for slot in features.table["slot"].to_pylist()]
    tables = _JobTables(
        Lookup(verbs["verb"]),
        _assign_partitions(costs, task_count),
        costs / verbs["count"].to_numpy(),
        features,
        np.array([(*_KEY_SLOTS, slot).index(slot) for slot in slots], np.uint8),
        pc.equal(features.table["filler"], UNKNOWN).to_numpy(),
    )
    finished_verbs: set[int] = set()

    def record_finished(verb: int) -> None:
        finished_verbs.add(verb)
        on_progress(len(finished_verbs))

    job_type = _FramesJob if settings.initial_frames else _InstancesJob
    job = job_type(engine.broadcast(tables), settings, engine.create_callback(record_finished))
    shuffled = instances.map_partitions(job.route_items).shuffle(task_count)
    results = sorted(shuffled.map_partitions(job.sample_verbs).collect())
    return _combine_results(results, len(verbs), len(slots), settings)


class _JobTables(NamedTuple):
    verb_lookup: Lookup
    partitions: np.ndarray  # (verbs,)
    sampling_rates: np.ndarray  # (verbs,)
    features: Features
    slot_ranks: np.ndarray  # (features,) the index of its slot in `_KEY_SLOTS`
    is_unknown: np.ndarray  # (features,) whether its filler is <unk>


class _VerbResult(NamedTuple):
    verb: int
    sizes: np.ndarray  # (clusters,) in instances
    counts: sparse.coo_array  # (features, clusters)
    log_likelihoods: list[float]


def _combine_results(
    results: list[_VerbResult], verb_count: int, feature_count: int, settings: PerVerbSettings
) -> TopicModel:
    verbs = np.concatenate([np.full(len(result.sizes), result.verb) for result in results])
    sizes = np.concatenate([result.sizes for result in results])
    topic_count = len(sizes)
    verb_counts = sparse.coo_array(
        (sizes, (verbs, np.arange(topic_count))), (verb_count, topic_count)
    )
    feature_counts = sparse.hstack([result.counts for result in results])
    log_likelihoods = np.sum([result.log_likelihoods for result in results], axis=0) / sizes.sum()
    trace = [
        {"sweeps": sweeps, "log_likelihood": round(float(value), 6)}
        for sweeps, value in zip(_list_traced_sweeps(settings), log_likelihoods, strict=True)
    ]
    # The process weights an existing cluster by its size alone, with no prior count.
    priors = Priors.from_symmetric(topic_count, 0, settings.crp_beta, [feature_count])
    return TopicModel(sparse.vstack([feature_counts, verb_counts], format="csr"), priors, trace)


@dataclass(frozen=True)
class _Job:
    tables: Broadcast
    settings: PerVerbSettings
    report_finished: Callable[[int], None]

    def encode_batch(self, batch: pa.RecordBatch) -> tuple[Bags, np.ndarray]:
        """Return the non-empty instances of known verbs, and a uniform in [0, 1) for each."""
        bags, *_ = self.tables.value.features.encode_batch(self.tables.value.verb_lookup, batch)
        rows = np.flatnonzero((bags.verbs >= 0) & (bags.lengths > 0) & (bags.counts > 0))
        keys = hash_rows(batch["position"], batch["token"]) + np.uint64(self.settings.seed % 2**64)
        return bags.take(rows), (mix_bits(keys[rows]) >> np.uint64(11)) / 2.0**53

    def fit_verb(self, verb: int, cells: sparse.coo_array, sizes: np.ndarray) -> _VerbResult:
        """Cluster the rows of `cells` (items, features). `sizes` (items,) counts instances."""
        # V is the number of features that occur with this verb.
        verb_features, columns = np.unique(cells.col, return_inverse=True)
        shape = len(sizes), len(verb_features)
        items = sparse.csr_array((cells.data, (cells.row, columns)), shape)
        sampler = CrpSampler(items, self.settings.crp_alpha, self.settings.crp_beta)
        rng = np.random.default_rng([self.settings.seed, verb])
        traced_sweeps, log_likelihoods = _list_traced_sweeps(self.settings), []
        for sweep in range(self.settings.sweeps + 1):
            sampler.run_sweep(rng.random(len(sizes)))
            if sweep in traced_sweeps:
                log_likelihoods.append(sampler.compute_log_likelihood())
        modes = sampler.run_sweep(np.full(len(sizes), -1.0))
        clusters, labels = np.unique(modes, return_inverse=True)
        counts = sparse.coo_array(
            (cells.data, (cells.col, labels[cells.row])), (cells.shape[1], len(clusters))
        )
        counts.sum_duplicates()
        self.report_finished(verb)
        cluster_sizes = np.bincount(labels, sizes).astype(np.int64)
        return _VerbResult(verb, cluster_sizes, counts, log_likelihoods)


class _FramesJob(_Job):
    """An item is an initial frame: the instances of a verb that share a key feature."""

    def route_items(
        self, _: int, batches: Iterator[pa.RecordBatch]
    ) -> Iterator[tuple[int, pa.Table]]:
        for cells in combine_tables(map(self._count_batch, batches), _REDUCERS).values():
            partitions = self.tables.value.partitions[cells["verb"].to_numpy()]
            for partition, rows in _group_indices(partitions):
                yield partition, cells.take(rows)

    def _count_batch(self, batch: pa.RecordBatch) -> dict[str, pa.Table]:
        bags, uniforms = self.encode_batch(batch)
        rows = np.arange(len(bags.verbs))
        bag_indices = np.repeat(rows, bags.lengths)
        ranks = self.tables.value.slot_ranks[bags.features]
        order = np.lexsort((ranks, bag_indices))
        min_ranks = ranks[order[bags.offsets[:-1]]]
        tie_counts = np.bincount(bag_indices, ranks == min_ranks[bag_indices], len(rows))
        frames = bags.features[order[bags.offsets[:-1] + (uniforms * tie_counts).astype(int)]]
        bag_indices = np.concatenate([rows, bag_indices])
        cells = {
            "verb": bags.verbs[bag_indices],
            "frame": frames[bag_indices],
            "count": bags.counts[bag_indices],
            "feature": np.concatenate([np.full(len(rows), _SIZE_FEATURE), bags.features]),
        }
        return {"cells": pa.table(cells)}

    def sample_verbs(self, _: int, parts: Iterator[pa.Table]) -> Iterator[_VerbResult]:
        is_unknown = self.tables.value.is_unknown
        for table in LocalBatches(parts).aggregate(lambda t: {"cells": t}, _REDUCERS).values():
            verbs, *columns = (table[c].to_numpy() for c in ("verb", "frame", "feature", "count"))
            for verb, rows in _group_indices(verbs):
                frames, features, counts = (column[rows] for column in columns)
                is_size_row = features == _SIZE_FEATURE
                sizes, has_filler = counts[is_size_row], ~is_unknown[frames[is_size_row]]
                frame_mask = has_filler & (sizes >= self.settings.min_frame_count)
                frame_mask[np.lexsort((sizes, has_filler))[-1]] = True  # every verb needs a sense
                frame_indices = is_size_row.cumsum() - 1
                cell_mask = frame_mask[frame_indices] & ~is_size_row
                item_indices = (frame_mask.cumsum() - 1)[frame_indices[cell_mask]]
                cells = sparse.coo_array(
                    (counts[cell_mask], (item_indices, features[cell_mask])),
                    (frame_mask.sum(), len(is_unknown)),
                )
                yield self.fit_verb(verb, cells, sizes[frame_mask])


class _InstancesJob(_Job):
    """An item is one instance."""

    def route_items(self, _: int, batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, Bags]]:
        tables = self.tables.value
        for bags, uniforms in map(self.encode_batch, batches):
            copies = (bags.counts * tables.sampling_rates[bags.verbs] + uniforms).astype(np.int64)
            bags = bags._replace(counts=copies).take(np.flatnonzero(copies))
            for partition, rows in _group_indices(tables.partitions[bags.verbs]):
                yield partition, bags.take(rows)

    def sample_verbs(self, _: int, parts: Iterator[Bags]) -> Iterator[_VerbResult]:
        bags, hashes = Bags.concatenate(list(parts)).sort_and_hash()
        for verb, rows in _group_indices(bags.verbs):
            rows = rows[np.argsort(hashes[rows])]  # independent of the shuffle's arrival order
            rows = np.repeat(rows, bags.counts[rows])
            items = bags.take(np.random.default_rng(self.settings.seed).permutation(rows))
            coordinates = np.repeat(np.arange(len(rows)), items.lengths), items.features
            shape = len(rows), len(self.tables.value.is_unknown)
            cells = sparse.coo_array((np.ones(len(items.features), np.int64), coordinates), shape)
            yield self.fit_verb(verb, cells, np.ones(len(rows)))


def _list_traced_sweeps(settings: PerVerbSettings) -> list[int]:
    return [*range(0, settings.sweeps, _SWEEPS_PER_TRACE_ROW), settings.sweeps]


def _assign_partitions(costs: np.ndarray, partition_count: int) -> np.ndarray:
    """Assign each verb, by descending cost, to the partition with the lowest load."""
    partitions = np.empty(len(costs), np.int32)
    loads = [(0, partition) for partition in range(partition_count)]
    for verb in np.argsort(-costs):
        load, partitions[verb] = loads[0]
        heapq.heapreplace(loads, (load + costs[verb], partitions[verb]))
    return partitions


def _group_indices(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Return each distinct value of `keys`, with the indices at which it occurs."""
    order = np.argsort(keys, kind="stable")
    distinct_keys, starts = np.unique(keys[order], return_index=True)
    return zip(distinct_keys.tolist(), np.split(order, starts[1:]), strict=False)
