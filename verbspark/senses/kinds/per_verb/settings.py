"""The settings of `--sense-model per-verb`."""

from dataclasses import dataclass

from verbspark.base.options import define_option
from verbspark.senses.settings import SenseSettings


@dataclass(frozen=True, kw_only=True)
class PerVerbSettings(SenseSettings):
    sweeps: int = define_option(200, "Gibbs sweeps over the corpus", minimum=0)
    initial_frames: bool = define_option(True, "per-verb: group instances into initial frames")
    min_frame_count: int = define_option(10, "per-verb: drop smaller initial frames", minimum=1)
    max_verb_instances: int = define_option(
        200_000, "per-verb without initial frames: sample size for each verb", minimum=100
    )
    crp_alpha: float = define_option(1.0, "per-verb: concentration, α", minimum=1e-6, maximum=1e6)
    crp_beta: float = define_option(
        1.0, "per-verb: prior count of each feature, β", minimum=1e-6, maximum=1e6
    )


SETTINGS_TYPE = PerVerbSettings
