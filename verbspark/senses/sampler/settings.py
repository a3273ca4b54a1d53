"""The settings of the Gibbs sampler."""

from dataclasses import dataclass

from verbspark.base.options import Options, define_option


@dataclass(frozen=True, kw_only=True)
class SamplerSettings(Options):
    topics: int = define_option(100, "number of topics, K", minimum=1, maximum=10_000)
    alpha: float = define_option(
        0.1, "prior count of each topic in a verb, α", minimum=1e-6, maximum=1e6
    )
    beta: float = define_option(
        0.05, "prior count of each feature in a topic, β", minimum=1e-6, maximum=1e6
    )
    learn_priors: bool = define_option(
        False, "learn α and β while sampling, from these initial values"
    )
    sweeps: int = define_option(200, "Gibbs sweeps over the corpus", minimum=0)
    sweeps_per_round: int = define_option(
        20, "maximum sweeps between two merges of the counts", minimum=1
    )
    max_visit_interval: int = define_option(
        20,
        "maximum sweeps between two visits to a settled instance; 1 skips none",
        minimum=1,
        maximum=255,
    )
    shards: int | None = define_option(
        None, "shards sampled in parallel (default: by corpus size)", minimum=1, maximum=50_000
    )
    seed: int = define_option(0, "random seed", minimum=0)
