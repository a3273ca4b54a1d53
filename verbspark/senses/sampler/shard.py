"""Partition a corpus into shards, each in an order that depends only on its content."""

from typing import NamedTuple

import numpy as np

from verbspark.arrays.jit import jit_in_place
from verbspark.arrays.lookup import GOLDEN_GAMMA, factorize_hashes, mix_bits
from verbspark.arrays.offsets import compute_offsets
from verbspark.senses.sampler.bags import Bags, sort_indices_by_key
from verbspark.senses.sampler.priors import Priors

# An instance with at most this count is expanded into copies, which are sampled separately.
# One with a higher count is *weighted*: all its copies take one multinomial draw.
MAX_EXPANDED_COUNT = 32
_COST_PER_SHARD = 4_000_000
_MIN_PARALLEL_COST = 100_000


class Shard(NamedTuple):
    """Instances, in groups of equal verb and signature: see `_hash_signatures`.

    A group is a row of five integers: its verb's index in `rows`, its bag length, its size, its
    first instance, and its offset in `features`. Weighted instances are numbered separately.
    """

    rows: np.ndarray  # the rows of the global count matrix that the shard uses, ascending
    groups: np.ndarray
    weighted_groups: np.ndarray
    features: np.ndarray  # the concatenated bags, as indices into `rows`
    weighted_counts: np.ndarray  # (weighted instances,)

    @property
    def unweighted_count(self) -> int:
        return int(self.groups[:, 2].sum())


def estimate_sampling_costs(counts: np.ndarray) -> np.ndarray:
    """Return the cost of sampling instances with `counts`, in units of one unweighted instance."""
    return np.minimum(counts, MAX_EXPANDED_COUNT)


def compute_default_shard_count(total_cost: int) -> int:
    """Return 1 or an even number. It depends only on `total_cost`, never on the cluster."""
    return 1 if total_cost < _MIN_PARALLEL_COST else 2 * -(-total_cost // (2 * _COST_PER_SHARD))


def partition_bags(bags: Bags, verb_costs: np.ndarray, shard_count: int) -> list[tuple[int, Bags]]:
    """Range-partition `bags` by verb and hash into `shard_count` shards of equal cost.

    `verb_costs` (verbs,) covers the entire corpus. Equal instances go to the same shard, and those
    without a verb, features or count are dropped. Returns pairs (shard index, instances).
    """
    bags, hashes = bags.sort_and_hash()
    indices = np.flatnonzero((bags.verbs >= 0) & (bags.lengths > 0) & (bags.counts > 0))
    verb_offsets = np.cumsum(verb_costs) - verb_costs
    hash_fractions = (hashes >> np.uint64(32)) / 2.0**32
    total_cost = max(verb_costs.sum(), 1)
    positions = (verb_offsets[bags.verbs] + hash_fractions * verb_costs[bags.verbs]) / total_cost
    shard_indices = np.minimum(positions * shard_count, shard_count - 1).astype(np.int32)
    parts = np.split(
        sort_indices_by_key(indices, shard_indices), np.cumsum(np.bincount(shard_indices[indices]))
    )
    return [(shard_index, bags.take(part)) for shard_index, part in enumerate(parts) if len(part)]


def build_shard(bags: Bags, priors: Priors) -> Shard:
    """Deduplicate, sort and group `bags`. `priors` gives the features' channels."""
    bags, hashes = bags.sort_and_hash()
    first_indices, codes = factorize_hashes(hashes)
    counts = np.zeros_like(bags.counts)
    np.add.at(counts, first_indices[codes], bags.counts)  # sum duplicates into the first occurrence
    bags = bags._replace(counts=counts)
    order = first_indices[np.argsort(hashes[first_indices])].astype(np.int64)

    channels = priors.find_channels(np.arange(priors.feature_count))
    signatures = (bags.counts > MAX_EXPANDED_COUNT).astype(np.uint64)
    _hash_signatures(bags.offsets, bags.features, channels, signatures)
    unique_signatures = np.sort(signatures[factorize_hashes(signatures)[0]])
    signatures = np.searchsorted(unique_signatures, signatures).astype(np.int32)
    # Sorting by the first feature keeps its row in the CPU cache for consecutive instances.
    for keys in (bags.features[bags.offsets[:-1]], signatures, bags.verbs.astype(np.int32)):
        order = sort_indices_by_key(order, keys)
    counts = bags.counts[order]
    order = np.repeat(order, np.where(counts > MAX_EXPANDED_COUNT, 1, counts))
    bags, signatures = bags.take(order), signatures[order]

    is_used = np.zeros(priors.feature_count + bags.verbs.max(initial=0) + 1, bool)
    is_used[bags.features] = is_used[priors.feature_count + bags.verbs] = True
    local_rows = (np.cumsum(is_used) - 1).astype(np.uint32)
    group_starts = np.flatnonzero(np.diff(bags.verbs, prepend=-1) | np.diff(signatures, prepend=-1))
    group_columns = [
        local_rows[priors.feature_count + bags.verbs[group_starts]],
        bags.lengths[group_starts],
        np.diff(group_starts, append=len(order)),
        group_starts,
        bags.offsets[group_starts],
    ]
    is_weighted = bags.counts[group_starts] > MAX_EXPANDED_COUNT
    groups, weighted_groups = (
        np.column_stack(group_columns)[m] for m in (~is_weighted, is_weighted)
    )
    for table in (groups, weighted_groups):
        table[:, 3] = compute_offsets(table[:, 2])[:-1]
    return Shard(
        np.flatnonzero(is_used).astype(np.int32),
        groups,
        weighted_groups,
        local_rows[bags.features],
        counts[counts > MAX_EXPANDED_COUNT],
    )


@jit_in_place
def _hash_signatures(
    offsets: np.ndarray, features: np.ndarray, channels: np.ndarray, signatures: np.ndarray
) -> None:
    """Hash into each bag's entry of `signatures` its features' `channels`, and which repeat."""
    for i in range(len(signatures)):
        signature = mix_bits(GOLDEN_GAMMA + signatures[i])
        for j in range(offsets[i], offsets[i + 1]):
            is_repeat = j > offsets[i] and features[j] == features[j - 1]
            signature = mix_bits(
                signature + np.uint64(2 * channels[features[j]] + is_repeat) + GOLDEN_GAMMA
            )
        signatures[i] = signature
