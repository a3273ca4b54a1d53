"""The `SenseModelKind` of `--sense-model shared`."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import Lookup
from verbspark.base.plurals import format_count
from verbspark.base.progress import Progress
from verbspark.runtime.engine import Broadcast, Engine
from verbspark.runtime.reducers import Batches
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
from verbspark.senses.kinds.shared.frame_features import FrameFeatures
from verbspark.senses.kinds.shared.held_out import score_held_out
from verbspark.senses.kinds.shared.memory import check_memory, estimate_memory
from verbspark.senses.kinds.shared.merging import group_topics
from verbspark.senses.kinds.shared.settings import SharedSettings
from verbspark.senses.kinds.shared.warm_start import (
    build_initial_counts,
    compute_warm_sweeps,
    is_compatible,
)
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.checkpoints import CheckpointStore
from verbspark.senses.sampler.driver import (
    CorpusStatistics,
    TopicModel,
    get_shard_count,
    sample_topics,
)
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.settings import InferenceSettings
from verbspark.senses.vocabulary import Vocabulary

FEATURE_SETS: dict[str, type[Features]] = {"frames": FrameFeatures, "paper": Features}

log = logging.getLogger(__name__)


class SharedKind:
    def fit(
        self,
        instances: InstanceSource,
        settings: SharedSettings,
        context: FitContext,
        previous: PreviousFit | None,
    ) -> CountModel:
        initial_model = None
        if previous and is_compatible(previous.settings, settings):
            initial_model = previous.model
            sweeps = compute_warm_sweeps(settings.sweeps, previous.changed_fraction)
            log.info("senses: starting from %s, with %s sweeps", previous.run_location, sweeps)
            if not sweeps:
                return initial_model
            settings = replace(settings, sweeps=sweeps)
        features = fit_features(
            instances.to_batches(),
            context.vocabulary,
            settings,
            initial_model.features if initial_model else None,
        )
        topics = _fit_topics(instances, features, settings, context, initial_model)
        verbs = features.get_documents(context.vocabulary.verbs)["verb"].combine_chunks()
        return CountModel(verbs, features, topics, *group_topics(topics, features, settings))

    def load(
        self,
        tables: Mapping[str, pa.Table],
        sense_ids: pa.Array,
        settings: SharedSettings,
        inference: InferenceSettings,
    ) -> CountModel:
        return CountModel.from_tables(tables, sense_ids, FEATURE_SETS[settings.sense_features])

    def compute_diagnostics(
        self,
        model: CountModel,
        instances: InstanceSource,
        manifest: Mapping[str, Any],
        map_held_out: HeldOutMapper | None,
    ) -> dict[str, Any]:
        scores = score_held_out(instances.engine, model, map_held_out) if map_held_out else None
        is_fixed = (model.topics.priors.alpha == manifest["settings"]["alpha"]).all()
        return compute_topic_diagnostics(
            model,
            instances,
            manifest["trace"],
            has_learnt_priors=not is_fixed,
            held_out_scores=scores,
        )

    format_diagnostics = staticmethod(format_topic_diagnostics)


KIND: SenseModelKind = SharedKind()


def fit_features(
    instances: Batches,
    vocabulary: Vocabulary,
    settings: SharedSettings,
    previous: Features | None = None,
) -> Features:
    """Fit the features that `settings.sense_features` names, continuing `previous` if given."""
    if settings.sense_features == "frames":
        return FrameFeatures.fit(instances, vocabulary, settings, previous)
    return Features.from_vocabulary(vocabulary, settings.min_feature_count)


def encode_bags(encoder: Broadcast, _: int, batches: Iterator[pa.RecordBatch]) -> Iterator[Bags]:
    """Encode a partition. `encoder` holds a `Lookup` of the verbs, and the `Features`."""
    verb_lookup, features = encoder.value
    return (features.encode_batch(verb_lookup, batch).bags for batch in batches)


def _fit_topics(
    instances: InstanceSource,
    features: Features,
    settings: SharedSettings,
    context: FitContext,
    initial_model: CountModel | None,
) -> TopicModel:
    engine, verbs = instances.engine, context.vocabulary.verbs
    documents = features.get_documents(verbs)
    priors = Priors.from_symmetric(
        settings.topics, settings.alpha, settings.beta, features.channel_sizes
    )
    initial_counts = None
    if initial_model:
        initial_counts = build_initial_counts(initial_model, documents, features)
        if settings.learn_priors:
            priors = initial_model.topics.priors._replace(channel_sizes=priors.channel_sizes)
    statistics = CorpusStatistics(
        documents["work"].to_numpy(),
        max(pc.max(table["count"]).as_py() for table in (documents, features.table)),
    )
    shard_count = _plan_shards(engine, verbs, features, statistics, settings)
    encoder = engine.broadcast((Lookup(documents["verb"]), features))
    with Progress("senses", settings.sweeps, "sweeps") as progress:
        topics = sample_topics(
            engine,
            instances.to_dataset().map_partitions(partial(encode_bags, encoder)),
            statistics,
            priors,
            settings,
            initial_counts=initial_counts,
            checkpoints=CheckpointStore(
                context.checkpoint_directory, context.checkpoint_key, context.checkpoint_seconds
            ),
            on_progress=lambda row: progress.update(
                row["sweeps"], f"log likelihood {row['log_likelihood']:.4f} per instance"
            ),
        )
    context.metadata.update(shards=shard_count, kernel_seconds=round(topics.kernel_seconds, 3))
    return topics


def _plan_shards(
    engine: Engine,
    verbs: pa.Table,
    features: Features,
    statistics: CorpusStatistics,
    settings: SharedSettings,
) -> int:
    """Return the shard count, after checking that the shards fit in memory."""
    shard_count = get_shard_count(statistics, settings)
    sizes = {"verb": len(verbs), "feature": len(features.table), "shard": shard_count}
    log.info("senses: %s", ", ".join(format_count(size, noun) for noun, size in sizes.items()))
    estimate = estimate_memory(
        features.table["count"].to_numpy(),
        verbs["count"].to_numpy(),
        int(statistics.verb_costs.sum()),
        settings.topics,
        shard_count,
        len(features.filler_features) if isinstance(features, FrameFeatures) else 0,
    )
    check_memory(engine, estimate, shard_count)
    return shard_count
