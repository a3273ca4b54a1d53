"""Compile the functions of a run's later steps in a second process, while its first steps run."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import has_empty_cache
from verbspark.arrays.linkage import cluster_average_linkage
from verbspark.base.threads import count_cores
from verbspark.senses.sampler.assignments import create_random_assignments
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.conditional import ChainState
from verbspark.senses.sampler.matrix import allocate_aligned_zeros
from verbspark.senses.sampler.posterior import FeatureDistributions, VerbMixtures, predict_senses
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.sampler.shard import Shard
from verbspark.senses.sampler.sweeps import ShardSampler
from verbspark.senses.sampler.weighted import sample_weighted_groups


@contextmanager
def precompile_in_background() -> Iterator[None]:
    """Fill Numba's cache during the block, if it is empty and there is a spare core."""
    if count_cores() < 2 or not has_empty_cache(sample_weighted_groups):
        yield
        return
    command = [sys.executable, "-P", "-c", f"import {__name__} as m; m.compile_functions()"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def compile_functions() -> None:
    """Call the slowest functions to compile, with the argument types that a run gives them."""
    priors, rng = Priors.from_symmetric(1, 1, 1, [1]), np.random.default_rng(0)
    rows, no_groups = np.zeros(1, np.int32), np.zeros((0, 5), np.int64)
    shard = Shard(rows, no_groups, no_groups, np.zeros(0, np.uint32), np.ones(1, np.int64))
    counts, totals = allocate_aligned_zeros(1, 1, np.int32), np.ones((1, 1))
    chain = ChainState(counts, totals, rows, priors.alpha, priors.beta, priors.beta_sums)
    ShardSampler(shard, create_random_assignments(shard, 1, np.int32, rng), chain, rng).run_sweeps(
        1
    )
    cells = sparse.csr_array(np.ones((1, 1), np.int32))
    mixtures = VerbMixtures.from_counts(cells, priors.alpha, rows)
    distributions = FeatureDistributions.from_counts(cells, priors, totals)
    predict_senses(Bags.from_lists([0], [[0]]), mixtures, distributions)
    cluster_average_linkage(np.eye(2, dtype=np.float32), np.ones(2), np.ones(2), 0.0)
