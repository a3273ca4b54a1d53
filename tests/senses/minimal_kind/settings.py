from dataclasses import dataclass

from verbspark.base.options import define_option
from verbspark.senses.settings import SenseSettings


@dataclass(frozen=True, kw_only=True)
class MinimalSettings(SenseSettings):
    label_stride: int = define_option(2, "label every N-th sentence", minimum=1)


SETTINGS_TYPE = MinimalSettings
