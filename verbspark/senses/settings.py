"""The settings of step 1 that are common to all kinds of sense model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from verbspark.base.options import Options, define_option
from verbspark.senses.kinds import DEFAULT_KIND, KIND_NAMES

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True, kw_only=True)
class SenseSettings(Options):
    """The base class of each kind's settings."""

    # Stating this setting selects the kind, without `sense_model`.
    selecting_option: ClassVar[str | None] = None
    requires_text: ClassVar[bool] = False
    is_expensive: ClassVar[bool] = False  # whether `predict` costs far more than reading
    # The stages of reusable intermediate results that the kind adds to a run.
    cache_stages: ClassVar[tuple[str, ...]] = ()

    sense_model: str = define_option(DEFAULT_KIND, "kind of sense model", choices=KIND_NAMES)
    min_verb_count: int = define_option(20, "exclude verbs with fewer instances", minimum=1)
    min_feature_count: int = define_option(3, "rarer features become slot:<unk>", minimum=1)
    max_features: int = define_option(
        1_000_000, "keep this many of the most frequent features", minimum=1
    )
    seed: int = define_option(0, "random seed", minimum=0)

    def is_equivalent_to(self, stored: Mapping[str, Any]) -> bool:
        """Compare with the `stored` settings of a manifest.

        Keys of other kinds are ignored, and a missing key counts as its default.
        """
        return stored["sense_model"] == self.sense_model and self.from_mapping(stored) == self


@dataclass(frozen=True, kw_only=True)
class InferenceSettings(Options):
    """How a pretrained model is run by one job. They are not inherited, and counts ignore them."""

    device: str = define_option(
        "auto", "where an encoder runs; auto is a GPU if there is one", choices=DEVICES
    )
    encoder_path: str | None = define_option(
        None, "load the run's encoder from this directory or name instead of the recorded one"
    )
    fast: bool = define_option(
        False, "label with only the encoder's lower layers: faster, and less accurate"
    )
