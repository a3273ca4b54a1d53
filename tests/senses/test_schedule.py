import itertools

from verbspark.senses.sampler.schedule import plan_rounds
from verbspark.senses.sampler.settings import SamplerSettings


def test_every_shard_runs_all_sweeps_in_rounds_with_distinct_start_sweeps():
    for sweeps, max_sweeps, shard_count in itertools.product(
        [*range(45), 200], [1, 2, 3, 20], [1, 2, 5]
    ):
        specs = plan_rounds(
            SamplerSettings(sweeps=sweeps, sweeps_per_round=max_sweeps), shard_count
        )
        for shard_index in range(shard_count):
            assert sum(spec.get_shard_sweeps(shard_index) for spec in specs) == sweeps
        assert all(
            spec.start_sweep < spec.end_sweep and spec.sweep_count <= max_sweeps for spec in specs
        )
        assert [0, *(spec.end_sweep for spec in specs)] == [
            *(spec.start_sweep for spec in specs),
            sweeps,
        ]
