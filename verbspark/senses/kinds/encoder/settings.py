"""The settings of `--encoder`."""

from dataclasses import dataclass
from pathlib import Path

from verbspark.base.errors import UsageError
from verbspark.base.options import define_option
from verbspark.senses.settings import SenseSettings

STAGE_NAME = "vectors"


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(SenseSettings):
    selecting_option = "encoder"
    requires_text = True
    is_expensive = True
    cache_stages = (STAGE_NAME,)

    encoder: str | None = define_option(
        None, "find senses with this masked language model: a Hugging Face name, or a directory"
    )
    granularity: float = define_option(
        1.0, "encoder: lower for fewer, coarser senses; higher for finer", minimum=0.1, maximum=10
    )
    sample_scale: float | None = define_option(
        None,
        "encoder: a verb of n instances selects X·√n sentences (default: 1.5, or more in a small "
        "corpus)",
        minimum=0.1,
        maximum=1000,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.encoder:
            raise UsageError(
                "--sense-model encoder needs --encoder, such as google-bert/bert-base-uncased"
            )
        if Path(self.encoder).is_dir():  # later commands may run in another working directory
            object.__setattr__(self, "encoder", str(Path(self.encoder).absolute()))


SETTINGS_TYPE = EncoderSettings
