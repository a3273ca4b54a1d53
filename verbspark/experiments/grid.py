"""The specification of an experiment: its corpora, models and seeds, and their combinations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from verbspark.base.options import Options, define_option
from verbspark.evaluation.evaluate import MIN_INSTANCES
from verbspark.evaluation.gold import DEFAULT_LABEL_KEY
from verbspark.run.settings import Settings

# The paper's symbols, which titles show instead of the names of these settings.
_SYMBOLS = {"topics": "K", "max_classes": "C", "temperature": "τ"}


@dataclass(frozen=True, kw_only=True)
class GridOptions(Options):
    """The top-level keys of a grid file."""

    gold: tuple[str, ...] = define_option((), "gold files")
    label: str = define_option(DEFAULT_LABEL_KEY, "MISC key of the gold classes")
    min_instances: int = define_option(MIN_INSTANCES, "minimum labelled tokens per verb", minimum=1)
    seeds: tuple[int, ...] = define_option((0,), "random seeds, each a separate run", minimum=0)
    preset: str = define_option("paper", "the preset that all other settings override")
    settings: dict[str, Any] = define_option({}, "settings of every cell")


@dataclass(frozen=True, kw_only=True)
class CorpusSpec(Options):
    """An entry of [[corpora]]."""

    name: str = define_option("", "name in the tables")
    inputs: tuple[str, ...] = define_option((), "files, directories, globs or URIs")
    copy_of: str | None = define_option(None, "an earlier corpus, to aggregate like the n-grams")
    min_count: int = define_option(10, "minimum count of an aggregated row", minimum=1)
    settings: dict[str, Any] = define_option({}, "corpus settings")


@dataclass(frozen=True, kw_only=True)
class ModelSpec(Options):
    """An entry of [[senses]] or [[classes]], with one value for each setting: a table row."""

    name: str = define_option("", "name in the tables")
    corpora: tuple[str, ...] = define_option((), "restrict to these corpora")
    senses: tuple[str, ...] = define_option((), "restrict a class model to these sense models")
    seeds: tuple[int, ...] = define_option((), "restrict to these seeds", minimum=0)
    settings: dict[str, Any] = define_option({}, "model settings")
    varied_settings: dict[str, Any] = define_option({}, "the settings that were given as lists")

    @property
    def title(self) -> str:
        return self.format_title()

    def format_title(self, omitted_setting: str = "") -> str:
        """Return the name and the varied settings, except `omitted_setting`."""
        values = [
            value if isinstance(value, str) else f"{_SYMBOLS.get(name, name)} = {value}"
            for name, value in self.varied_settings.items()
            if name != omitted_setting
        ]
        return ", ".join([self.name, *values])

    def is_applicable(self, corpus: CorpusSpec, seed: int, sense_model: "ModelSpec") -> bool:
        """Return whether this model's restrictions allow `corpus`, `seed` and `sense_model`."""
        return (
            (not self.corpora or corpus.name in self.corpora)
            and (not self.seeds or seed in self.seeds)
            and (not self.senses or bool({sense_model.name, sense_model.title} & {*self.senses}))
        )


@dataclass(frozen=True)
class Grid:
    options: GridOptions
    corpora: list[CorpusSpec]
    sense_models: list[ModelSpec]
    class_models: list[ModelSpec]

    @property
    def has_varied_temperature(self) -> bool:
        return any("temperature" in model.varied_settings for model in self.class_models)

    def iterate_runs(self, corpus: CorpusSpec) -> Iterator[tuple[int, ModelSpec, list[ModelSpec]]]:
        """Yield (seed, sense model, class models) for each run on `corpus`."""
        for seed, sense_model in product(self.options.seeds, self.sense_models):
            key = corpus, seed, sense_model
            if sense_model.is_applicable(*key):
                yield seed, sense_model, [m for m in self.class_models if m.is_applicable(*key)]

    def build_settings(self, corpus: CorpusSpec, *models: ModelSpec, **overrides: Any) -> Settings:
        """Merge the settings of the grid, `corpus`, `models` and `overrides`, in that order."""
        values = self.options.settings | corpus.settings
        for model in models:
            values |= model.settings
        return Settings.from_sources(preset=self.options.preset, **values | overrides)
