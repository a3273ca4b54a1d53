"""Divide the sweeps into rounds, between which the shards' counts are merged."""

from typing import NamedTuple

from verbspark.senses.sampler.settings import SamplerSettings

_SWEEPS_PER_ALTERNATION = 2
_MAX_ALTERNATIONS = 2
_TOTAL_SWEEPS_PER_ALTERNATION = 10


class RoundSpec(NamedTuple):
    """The sweeps of one round."""

    start_sweep: int  # sweeps completed before the round, averaged over the shards
    sweep_count: int
    active_parity: int | None = None  # if set, only shards whose index has this parity sample

    @property
    def end_sweep(self) -> int:
        return self.start_sweep + self.sweep_count // (1 if self.active_parity is None else 2)

    def get_shard_sweeps(self, shard_index: int) -> int:
        return self.sweep_count if self.active_parity in (None, shard_index % 2) else 0


def plan_rounds(settings: SamplerSettings, shard_count: int) -> list[RoundSpec]:
    """Divide `settings.sweeps` into rounds for `shard_count` shards.

    Early rounds are short, since counts then change quickly. In the last rounds, even and odd
    shards alternate: two shards that sample concurrently each move a rare feature to the other's
    previous topic, which leaves it split between the two.
    """
    alternations = 0
    if shard_count > 1 and settings.sweeps_per_round >= _SWEEPS_PER_ALTERNATION:
        alternations = min(settings.sweeps // _TOTAL_SWEEPS_PER_ALTERNATION, _MAX_ALTERNATIONS)
    concurrent_sweeps = settings.sweeps - alternations * _SWEEPS_PER_ALTERNATION
    specs, sweep = [], 0
    while sweep < settings.sweeps:
        if sweep < concurrent_sweeps:
            spec = RoundSpec(
                sweep, min(sweep + 2, settings.sweeps_per_round, concurrent_sweeps - sweep)
            )
        else:
            spec = RoundSpec(sweep, _SWEEPS_PER_ALTERNATION, (sweep - concurrent_sweeps) % 2)
        specs.append(spec)
        sweep = spec.end_sweep
    return specs
