"""A run's instances as arrays for the sampler, and as documents for the baseline topic models."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from verbspark.arrays.lookup import Lookup
from verbspark.run.directory import Run
from verbspark.run.instances import Instances
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Engine
from verbspark.senses.kinds.shared.kind import encode_bags, fit_features
from verbspark.senses.kinds.shared.settings import SharedSettings
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.vocabulary import count_vocabulary


def build_shared_settings(preset: str, **options: Any) -> SharedSettings:
    settings = Settings.from_sources(preset=preset, **options).senses
    assert isinstance(settings, SharedSettings)
    return settings


class Tokens(NamedTuple):
    bags: Bags
    channel_sizes: list[int]

    @classmethod
    def from_run(cls, run: Path, settings: SharedSettings) -> Self:
        engine = Engine()
        instances = Instances(engine, Run(run))
        vocabulary = count_vocabulary(instances.to_batches(), settings)
        features = fit_features(instances.to_batches(), vocabulary, settings)
        encoder = engine.broadcast((Lookup(vocabulary.verbs["verb"]), features))
        partitions = instances.to_dataset().map_partitions(partial(encode_bags, encoder))
        bags = Bags.concatenate(partitions.collect())
        return cls(bags.take(np.flatnonzero(bags.verbs >= 0)), features.channel_sizes)

    def build_priors(self, settings: SharedSettings) -> Priors:
        return Priors.from_symmetric(
            settings.topics, settings.alpha, settings.beta, self.channel_sizes
        )

    def write_documents(self, path: Path) -> None:
        """Write a line of feature indices for each verb to `path`, as input for standard LDA."""
        document_indices = np.repeat(self.bags.verbs, self.bags.lengths)
        features = self.bags.features[np.argsort(document_indices, kind="stable")]
        with path.open("w") as file:
            for document in np.split(features, np.cumsum(np.bincount(document_indices))[:-1]):
                if len(document):
                    print(*document.tolist(), file=file)
