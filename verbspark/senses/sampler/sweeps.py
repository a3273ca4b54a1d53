"""Sweeps of collapsed Gibbs sampling over a shard."""

import numpy as np

from verbspark.arrays.distributions import get_generator_address
from verbspark.senses.sampler import kernel, weighted
from verbspark.senses.sampler.assignments import Assignments, draw_topics
from verbspark.senses.sampler.conditional import ChainState
from verbspark.senses.sampler.shard import Shard

# The kernel is compiled separately for each of these bag lengths, and once for all others.
_UNROLLED_LENGTHS = (1, 2, 3)


class ShardSampler:
    """Resamples the instances of `shard`, updating `assignments` and `chain` in place."""

    def __init__(
        self, shard: Shard, assignments: Assignments, chain: ChainState, rng: np.random.Generator
    ) -> None:
        self._shard, self._assignments, self._chain, self._rng = shard, assignments, chain, rng
        # The sweep in which each instance is visited next, modulo 256.
        self._next_visits = np.zeros(len(assignments.topics), np.uint8)
        self._next_weighted_visits = np.zeros(len(assignments.topic_counts), np.uint8)
        self._workspace = kernel.Workspace.from_chain(chain, len(assignments.topics))
        self._buffers = weighted.Buffers.from_topic_count(len(chain.alpha))
        self._sweep = 0
        lengths = shard.groups[:, 1]
        is_short = lengths <= kernel.compute_max_length(chain)
        unrolled_lengths = lengths * np.isin(lengths, _UNROLLED_LENGTHS)
        self._groups_by_length = {
            (True,) * length: shard.groups[is_short & (unrolled_lengths == length)]
            for length in np.unique(unrolled_lengths[is_short])
        }
        self._long_indices = np.flatnonzero(np.repeat(~is_short, shard.groups[:, 2]))

    def run_sweeps(self, sweep_count: int, max_interval: int = 1) -> None:
        """Visit each instance in the first sweep, and then at least every `max_interval`."""
        for _ in range(sweep_count):
            self._run_sweep(max_interval)
            self._sweep = (self._sweep + 1) % 256

    def _run_sweep(self, max_interval: int) -> None:
        shard, chain, rng, workspace = self._shard, self._chain, self._rng, self._workspace
        topics, topic_counts = self._assignments
        for unrolled, groups in self._groups_by_length.items():
            visits = self._next_visits, self._sweep, max_interval
            seed = int(rng.random() * 2**53)
            skipped_count = kernel.sample_groups(
                chain, groups, shard.features, topics, *visits, seed, workspace, unrolled
            )
            self._sample_in_float64(workspace.indices[:skipped_count])
        self._sample_in_float64(self._long_indices)
        if len(topic_counts):
            instances = shard.weighted_groups, shard.features, shard.weighted_counts, topic_counts
            visits = self._next_weighted_visits, self._sweep, max_interval
            generator = get_generator_address(rng)
            weighted.sample_weighted_groups(chain, *instances, *visits, generator, self._buffers)

    def _sample_in_float64(self, indices: np.ndarray) -> None:
        if len(indices):  # otherwise `draw_topics` is not even compiled
            instances = self._shard.groups, self._shard.features, self._assignments.topics
            draw_topics(self._chain, *instances, indices.astype(np.int32), self._rng, True)
