"""The `SenseModelKind` of `--sense-model per-verb`."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.base.errors import UsageError
from verbspark.base.progress import Progress
from verbspark.senses.count_models.diagnostics import (
    compute_topic_diagnostics,
    format_topic_diagnostics,
)
from verbspark.senses.count_models.features import Features
from verbspark.senses.count_models.model import CountModel
from verbspark.senses.interface import (
    FitContext,
    HeldOutMapper,
    InstanceSource,
    PreviousFit,
    SenseModelKind,
)
from verbspark.senses.kinds.per_verb.sampling import TRAINING_COLUMNS, sample_per_verb
from verbspark.senses.kinds.per_verb.settings import PerVerbSettings
from verbspark.senses.settings import InferenceSettings

log = logging.getLogger(__name__)


class PerVerbModel(CountModel):
    """Each topic belongs to one verb, and is a distribution over that verb's features only."""

    def _compute_beta_sums(self) -> np.ndarray:
        has_topic = self.topics.verb_counts.astype(bool)  # (verbs, topics)
        vocabulary_sizes = (has_topic @ self.topics.feature_counts.T.astype(bool)).sum(axis=1)
        return self.topics.priors.beta[:, None] * (vocabulary_sizes @ has_topic)


class PerVerbKind:
    def fit(
        self,
        instances: InstanceSource,
        settings: PerVerbSettings,
        context: FitContext,
        previous: PreviousFit | None,
    ) -> PerVerbModel:
        """Reuse `previous` if nothing has changed. This kind has no warm start."""
        if previous and previous.changed_fraction == 0:
            log.info("senses: starting from %s, with 0 sweeps", previous.run_location)
            return previous.model
        verbs, dataset = context.vocabulary.verbs, instances.to_dataset(TRAINING_COLUMNS)
        features = Features.from_vocabulary(context.vocabulary, settings.min_feature_count)
        with Progress("senses", len(verbs), "verbs") as progress:
            topics = sample_per_verb(
                instances.engine, dataset, verbs, features, settings, progress.update
            )
        cell_senses = np.arange(topics.verb_counts.nnz, dtype=np.int32)
        return PerVerbModel(verbs["verb"].combine_chunks(), features, topics, cell_senses)

    def load(
        self,
        tables: Mapping[str, pa.Table],
        sense_ids: pa.Array,
        settings: PerVerbSettings,
        inference: InferenceSettings,
    ) -> PerVerbModel:
        return PerVerbModel.from_tables(tables, sense_ids, Features)

    def compute_diagnostics(
        self,
        model: PerVerbModel,
        instances: InstanceSource,
        manifest: Mapping[str, Any],
        map_held_out: HeldOutMapper | None,
    ) -> dict[str, Any]:
        if map_held_out:
            raise UsageError(
                "--held-out needs shared topics: the per-verb model assigns no probability to a "
                "filler that did not occur with the verb in training"
            )
        return compute_topic_diagnostics(model, instances, manifest["trace"])

    format_diagnostics = staticmethod(format_topic_diagnostics)


KIND: SenseModelKind = PerVerbKind()
