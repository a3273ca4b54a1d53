"""Verb senses and VerbNet-like classes from a parsed corpus. `docs/python.md` is the guide."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verbspark.lexicon.lexicon import Lexicon
    from verbspark.runtime.storage import Location
    from verbspark.spark.frames import assign, extract, fit

__version__ = "0.4.0"
__all__ = ["assign", "extract", "fit", "load"]


def load(run: "Location", classes: str | None = None, **options: Any) -> "Lexicon":
    """Open the finished run at `run`. `classes` selects a named result of step 2.

    `options` are `device`, `encoder_path` and `fast`, for a run with an encoder.
    """
    from verbspark.lexicon.lexicon import Lexicon
    from verbspark.senses.settings import InferenceSettings

    return Lexicon(run, classes, InferenceSettings(**options))


def __getattr__(name: str) -> Any:
    # These import PySpark, which is optional and slow to import.
    if name in __all__:
        from verbspark.base.errors import import_extra

        return getattr(import_extra("verbspark.spark.frames", "spark"), name)
    raise AttributeError(f"module 'verbspark' has no attribute {name!r}")
