"""The settings of `--sense-model shared`."""

from dataclasses import dataclass
from typing import Any

from verbspark.base.options import define_option
from verbspark.senses.sampler.settings import SamplerSettings
from verbspark.senses.settings import SenseSettings


@dataclass(frozen=True, kw_only=True)
class SharedSettings(SamplerSettings, SenseSettings):
    sense_features: str = define_option(
        "frames",
        "features of an instance: its frame and head filler, or every slot:filler",
        choices=("frames", "paper"),
    )
    filler_classes: int = define_option(
        100, "frames: number of filler classes", minimum=1, maximum=2000
    )
    clause_cosine: float = define_option(
        0.85,
        "frames: merge a clause frame with one whose subjects exceed this cosine",
        minimum=0,
        maximum=1,
    )
    split_gain: float = define_option(
        0.01, "frames: fraction of a verb's variance that a split must explain", minimum=0
    )
    split_cosine: float = define_option(
        0.45, "frames: at this cosine a split needs three times that gain", minimum=-1, maximum=1
    )


SETTINGS_TYPE = SharedSettings

PAPER: dict[str, Any] = {
    "sense_model": "shared",
    "sense_features": "paper",
    "topics": 100,
    "alpha": 0.1,
    "beta": 0.05,
    "learn_priors": False,
    "sweeps": 200,
    "sweeps_per_round": 20,
    "min_verb_count": 20,
    "min_feature_count": 3,
    "max_features": 1_000_000,
}
