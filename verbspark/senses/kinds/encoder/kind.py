"""The `SenseModelKind` of `--encoder`."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import methodcaller
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.matrices import to_list_array
from verbspark.arrays.offsets import compute_offsets
from verbspark.base.errors import UsageError
from verbspark.base.plurals import format_count
from verbspark.base.text_tables import align_columns
from verbspark.runtime.engine import Dataset, Engine
from verbspark.senses.interface import (
    FitContext,
    HeldOutMapper,
    InstanceSource,
    PreviousFit,
    SenseModelKind,
)
from verbspark.senses.kinds.encoder.fitting import FileFeatures, FileSenses, summarize_dispersions
from verbspark.senses.kinds.encoder.loading import EncoderReference
from verbspark.senses.kinds.encoder.metric import SCATTER_COLUMNS, compute_scatter, fit_projections
from verbspark.senses.kinds.encoder.model import EncoderModel, renumber_senses
from verbspark.senses.kinds.encoder.settings import EncoderSettings
from verbspark.senses.kinds.encoder.substitutes import lemmatize_tokens, select_substitutes
from verbspark.senses.kinds.encoder.vector_stage import read_vectors, write_vectors
from verbspark.senses.settings import InferenceSettings

log = logging.getLogger(__name__)


class EncoderKind:
    def check_prerequisites(
        self, engine: Engine, settings: EncoderSettings, inference: InferenceSettings
    ) -> None:
        _inspect_encoder(engine, settings, inference)

    def fit(
        self,
        instances: InstanceSource,
        settings: EncoderSettings,
        context: FitContext,
        previous: PreviousFit | None,
    ) -> EncoderModel:
        """Encode the sample, learn the metric, and cluster. An earlier run lends only vectors."""
        engine = instances.engine
        encoder, token_texts = _inspect_encoder(engine, settings, context.inference)
        write_vectors(instances, settings, context, encoder)
        start_time = time.monotonic()
        files = read_vectors(engine, context.store, SCATTER_COLUMNS)
        projections = fit_projections(_collect_values(files, compute_scatter))
        shared = engine.broadcast(projections)
        features = _map_values(
            read_vectors(engine, context.store), lambda table: FileFeatures(table, shared.value)
        ).persist()
        try:
            dispersions = _collect_values(features, FileFeatures.compute_dispersions)
            dispersion = summarize_dispersions(dispersions)
            parts = _collect_values(
                features, methodcaller("find_senses", dispersion, settings.granularity)
            )
        finally:
            features.unpersist()
        senses, prototypes, forms, labels, substitute_counts = _concatenate_files(parts)
        _record_unsampled_verbs(context, senses)
        substitutes = select_substitutes(
            instances,
            context.vocabulary.verbs,
            senses,
            substitute_counts,
            lemmatize_tokens(token_texts, forms),
        )
        context.metadata["clustering_seconds"] = round(time.monotonic() - start_time, 3)
        matrices = {"weights": projections.matrix, "early_weights": projections.early_matrix}
        return EncoderModel(
            encoder,
            dispersion,
            pa.table({name: to_list_array(matrix) for name, matrix in matrices.items()}),
            forms,
            senses.append_column("substitutes", substitutes),
            prototypes,
            labels,
        )

    def load(
        self,
        tables: Mapping[str, pa.Table],
        sense_ids: pa.Array,
        settings: EncoderSettings,
        inference: InferenceSettings,
    ) -> EncoderModel:
        location = _get_location(settings, inference)
        return EncoderModel.from_tables(tables, location, inference.device, inference.fast)

    def compute_diagnostics(
        self,
        model: EncoderModel,
        instances: InstanceSource,
        manifest: Mapping[str, Any],
        map_held_out: HeldOutMapper | None,
    ) -> dict[str, Any]:
        if map_held_out:
            raise UsageError("--held-out needs a likelihood, which the encoder model does not have")
        sense_counts = pc.value_counts(model.senses["verb"]).field("counts").to_numpy()
        return {
            "sampled_instances": len(model.labels),
            "dispersion": model.dispersion,
            "mean_probability": round(pc.mean(model.labels["probability"]).as_py(), 4),
            "verbs_by_senses": [
                {"senses": int(senses), "verbs": int(verbs)}
                for senses, verbs in zip(*np.unique(sense_counts, return_counts=True), strict=True)
            ],
        }

    def format_diagnostics(self, diagnostics: Mapping[str, Any], max_rows: int | None) -> str:
        rows = [[str(n) for n in row.values()] for row in diagnostics["verbs_by_senses"]]
        return (
            f"{diagnostics['sampled_instances']:,} sampled instances, with a mean probability of "
            f"{diagnostics['mean_probability']:.2f}\n\n"
            + align_columns([["senses", "verbs"], *rows[:max_rows]])
        )


def _get_location(settings: EncoderSettings, inference: InferenceSettings) -> str:
    return str(inference.encoder_path or settings.encoder)


def _record_unsampled_verbs(context: FitContext, senses: pa.Table) -> None:
    """Warn of the vocabulary's verbs that have no `senses`, and count them in the manifest."""
    verbs = context.vocabulary.verbs["verb"]
    verbs = verbs.filter(pc.invert(pc.is_in(verbs, senses["verb"])))
    if len(verbs):
        context.metadata["dropped"] = {"verbs_without_sentences": len(verbs)}
        log.warning(
            "senses: excluded %s, such as %r, of which no instance has `text`, `start` and `end`",
            format_count(len(verbs), "verb"),
            verbs[0].as_py(),
        )


def _inspect_encoder(
    engine: Engine, settings: EncoderSettings, inference: InferenceSettings
) -> tuple[EncoderReference, list[str]]:
    """Return the encoder to train with, its device type and fingerprint fixed, and its tokens."""
    if inference.fast:
        raise UsageError("--fast applies to labelling, not to training")
    encoder = EncoderReference(_get_location(settings, inference), inference.device)
    # In a task, since the driver may have neither the encoder nor the executors' device.
    return engine.parallelize([encoder]).map_partitions(_describe_encoders).collect()[0]


def _describe_encoders(
    _: int, encoders: Iterator[EncoderReference]
) -> Iterator[tuple[EncoderReference, list[str]]]:
    for encoder in encoders:
        network = encoder.load_network()
        fixed = encoder._replace(device=network.device.type, fingerprint=network.fingerprint)
        yield fixed, network.decode_vocabulary()


def _map_values(files: Dataset, function: Callable[[Any], Any]) -> Dataset:
    """Apply `function` to the value of each record `(name, value)` of `files`."""
    return files.map_partitions(lambda _, items: ((name, function(value)) for name, value in items))


def _collect_values(files: Dataset, function: Callable[[Any], Any]) -> list[Any]:
    """Return `function` of each value of `files`, in the order of their names."""
    return [result for _, result in sorted(_map_values(files, function).collect())]


def _concatenate_files(parts: list[FileSenses]) -> FileSenses:
    """Number the senses of `parts` consecutively."""
    offsets = compute_offsets(np.array([len(part.senses) for part in parts]))
    new_indices = [np.arange(start, end) for start, end in pairwise(offsets)]

    def concatenate_tables(tables: Sequence[pa.Table]) -> pa.Table:
        if "sense" in tables[0].column_names:
            tables = list(map(renumber_senses, tables, new_indices))
        return pa.concat_tables(tables).combine_chunks()

    return FileSenses(*map(concatenate_tables, zip(*parts, strict=True)))


KIND: SenseModelKind = EncoderKind()
