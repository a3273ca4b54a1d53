"""Step 1: approximate distributed LDA in which all of an instance's features take one topic."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from verbspark.runtime.engine import Dataset, Engine
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.checkpoints import CheckpointStore
from verbspark.senses.sampler.matrix import pad_to_lanes
from verbspark.senses.sampler.priors import Priors, learn_priors, summarize_counts
from verbspark.senses.sampler.rounds import MatrixLayout, Round
from verbspark.senses.sampler.schedule import RoundSpec, plan_rounds
from verbspark.senses.sampler.settings import SamplerSettings
from verbspark.senses.sampler.shard import (
    build_shard,
    compute_default_shard_count,
    estimate_sampling_costs,
    partition_bags,
)
from verbspark.senses.sampler.trace import TraceCollector, TraceRow

MAX_RANGE_BYTES = 128 * 2**20
_SHARDS_PER_RANGE = 4
_MIN_ROWS_PER_RANGE = 2000  # every shard sends a message to every range, however small
# Restarting from a checkpoint truncates the lineage, whose cost grows with each round.
_MAX_ROUNDS_BETWEEN_CHECKPOINTS = 25
_SWEEPS_BEFORE_LEARNING = 10
# Per instance and topic. An overestimate, so that the first checkpoint soon measures the rate.
_ESTIMATED_SECONDS_PER_CELL = 2e-9
_MERGE_COST_IN_SWEEPS = 5


class CorpusStatistics(NamedTuple):
    """The statistics needed to partition a corpus into shards."""

    verb_costs: np.ndarray  # (verbs,) sums of `estimate_sampling_costs`
    max_count: int  # of any verb or feature


@dataclass
class TopicModel:
    """One sample of the model. `trace` has a row for each merge of the counts."""

    counts: sparse.csr_array  # (features + verbs, topics)
    priors: Priors
    trace: list[TraceRow] = field(default_factory=list)
    kernel_seconds: float = 0.0  # summed over shards, since the job last started

    @property
    def feature_counts(self) -> sparse.csr_array:
        return self.counts[: self.priors.feature_count]

    @property
    def verb_counts(self) -> sparse.csr_array:
        return self.counts[self.priors.feature_count :]


def sample_topics_in_memory(
    bags: Bags, priors: Priors, settings: SamplerSettings, *, thread_count: int = 1, **options: Any
) -> TopicModel:
    """Run `sample_topics` with `options` on `thread_count` threads of this process.

    Instances of `bags` that have no features or a count of 0 are ignored.
    """
    counts = bags.counts * (bags.lengths > 0)
    feature_counts = np.bincount(bags.features, np.repeat(counts, bags.lengths), minlength=1)
    max_count = max(feature_counts.max(), np.bincount(bags.verbs, counts, minlength=1).max())
    verb_costs = np.bincount(bags.verbs, estimate_sampling_costs(counts)).astype(np.int64)
    engine, statistics = Engine(thread_count), CorpusStatistics(verb_costs, int(max_count))
    return sample_topics(
        engine, engine.parallelize([bags]), statistics, priors, settings, **options
    )


def sample_topics(
    engine: Engine,
    bags: Dataset,
    statistics: CorpusStatistics,
    priors: Priors,
    settings: SamplerSettings,
    *,
    initial_counts: sparse.csr_array | None = None,
    checkpoints: CheckpointStore | None = None,
    on_progress: Callable[[TraceRow], None] = lambda row: None,
) -> TopicModel:
    """Sample a topic for every instance in `bags`, a dataset of `Bags`.

    Initial topics are random, or drawn from `initial_counts` (features + verbs, topics). Sampling
    resumes from the latest of `checkpoints`, and `on_progress` receives each row of the trace.
    The result does not depend on `engine` or on the order of the instances.
    """
    shard_count = get_shard_count(statistics, settings)
    shards = _build_shards(bags, statistics.verb_costs, priors, shard_count)
    layout = _plan_layout(statistics, priors, shard_count, engine.parallelism)
    trace = TraceCollector(layout.range_count, on_progress)
    send_report = engine.create_callback(trace.receive_report)
    completed_sweeps, current_priors, states, initial_model = 0, priors, None, None
    if checkpoints and (checkpoint := checkpoints.find_latest()):
        completed_sweeps, current_priors, trace_rows = checkpoint
        trace.rows_by_sweep = {row["sweeps"]: row for row in trace_rows}
        states = checkpoints.load(engine, shard_count)
    elif initial_counts is not None:
        initial_totals, _ = summarize_counts(initial_counts, 0, priors)
        initial_model = engine.broadcast((initial_counts, initial_totals))

    def create_round(spec: RoundSpec | None = None) -> Round:
        """Without `spec`, create a round of 0 sweeps, which only counts or merges."""
        trace.priors_by_sweep.setdefault(completed_sweeps, current_priors)
        spec = spec or RoundSpec(completed_sweeps, 0)
        return Round(layout, current_priors, settings, spec, send_report)

    def initialize_deltas() -> Dataset:
        records = shards if states is None else shards.union_partitions(states)
        function = partial(
            create_round().initialize_shard, initial_model if states is None else None
        )
        return records.map_partitions(function).shuffle(layout.range_count)

    def collect_counts() -> sparse.csr_array:
        ranges = deltas.map_partitions(create_round().collect_range).collect()
        return sparse.vstack(ranges, format="csr")

    deltas = initialize_deltas()
    cell_count = statistics.verb_costs.sum() * pad_to_lanes(priors.topic_count)
    seconds_per_sweep = (
        cell_count / min(shard_count, engine.parallelism) * _ESTIMATED_SECONDS_PER_CELL
    )
    start_time, queued_sweeps, queued_rounds = time.monotonic(), 0, 0
    for spec in plan_rounds(settings, shard_count):
        if spec.start_sweep < completed_sweeps:
            continue
        if settings.learn_priors and completed_sweeps >= _SWEEPS_BEFORE_LEARNING:
            current_priors = learn_priors(collect_counts(), current_priors)
        deltas = create_round(spec).run(shards, deltas)
        completed_sweeps, queued_rounds = spec.end_sweep, queued_rounds + 1
        queued_sweeps += spec.sweep_count + _MERGE_COST_IN_SWEEPS
        # Datasets are evaluated lazily, so the duration of the queued rounds is an estimate.
        if (
            checkpoints
            and completed_sweeps < settings.sweeps
            and (
                queued_sweeps * seconds_per_sweep >= checkpoints.interval_seconds
                or queued_rounds >= _MAX_ROUNDS_BETWEEN_CHECKPOINTS
            )
        ):
            checkpoints.save(engine, deltas, completed_sweeps, current_priors, trace.get_rows)
            deltas.unpersist()
            seconds_per_sweep = (time.monotonic() - start_time) / queued_sweeps
            start_time, queued_sweeps, queued_rounds = time.monotonic(), 0, 0
            states = checkpoints.load(engine, shard_count)
            deltas = initialize_deltas()
    counts = collect_counts()
    deltas.unpersist()
    shards.unpersist()
    return TopicModel(counts, current_priors, trace.get_rows(), sum(trace.kernel_seconds.values()))


def get_shard_count(statistics: CorpusStatistics, settings: SamplerSettings) -> int:
    """Return `settings.shards`, or the default for a corpus with these `statistics`."""
    return settings.shards or compute_default_shard_count(int(statistics.verb_costs.sum()))


def _build_shards(
    bags: Dataset, verb_costs: np.ndarray, priors: Priors, shard_count: int
) -> Dataset:
    def route_bags(_: int, parts: Iterator[Bags]) -> Iterator[tuple[int, Bags]]:
        for part in parts:
            yield from partition_bags(part, verb_costs, shard_count)

    return (
        bags.map_partitions(route_bags)
        .shuffle(shard_count)
        .map_partitions(lambda _, parts: [build_shard(Bags.concatenate(list(parts)), priors)])
        .persist()
    )


def _plan_layout(
    statistics: CorpusStatistics, priors: Priors, shard_count: int, parallelism: int
) -> MatrixLayout:
    """The ranges may depend on `parallelism`, since integer sums do not depend on their order."""
    row_count = priors.feature_count + len(statistics.verb_costs)
    dtype = np.int32 if statistics.max_count < 2**31 else np.int64
    matrix_bytes = row_count * pad_to_lanes(priors.topic_count) * np.dtype(dtype).itemsize
    target_count = max(shard_count // _SHARDS_PER_RANGE, min(shard_count, parallelism))
    range_count = max(
        -(-matrix_bytes // MAX_RANGE_BYTES), min(target_count, 2 + row_count // _MIN_ROWS_PER_RANGE)
    )
    bounds = np.linspace(0, row_count, range_count + 1).astype(np.int64)
    return MatrixLayout(bounds, dtype, shard_count)
