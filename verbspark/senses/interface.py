"""What a sense model provides to the rest of the package, and what it is given for fitting.

A *sense index* is a row of `SenseModel.get_sense_attributes()`. In a stored run it is also the
sense's row in `RUN/senses`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pyarrow as pa

from verbspark.runtime.engine import Dataset, Engine
from verbspark.runtime.reducers import Batches
from verbspark.runtime.storage import Directory
from verbspark.runtime.store import Store
from verbspark.senses.settings import InferenceSettings
from verbspark.senses.vocabulary import Vocabulary

# Applies a picklable function to every batch of a held-out corpus, and returns all results.
HeldOutMapper = Callable[[Callable[[pa.RecordBatch], Any]], list[Any]]


class SensePredictions(NamedTuple):
    """Each array has shape (instances,)."""

    sense_indices: np.ndarray  # int32; -1 for an unknown verb
    probabilities: np.ndarray  # float64; the confidence in that sense
    known_argument_counts: np.ndarray


class TrainingLabels(NamedTuple):
    """Each array has shape (instances,)."""

    sense_indices: np.ndarray  # int32; -1 for an unlabelled instance
    probabilities: np.ndarray  # float64 in [0, 1]; examples are ranked by it
    # int64, so that sums do not depend on their order: the number of corpus occurrences that the
    # instance represents. 0 for an unlabelled instance.
    weights: np.ndarray


class SenseModel(Protocol):
    """A fitted step 1. It must be picklable, since it is broadcast to tasks."""

    @property
    def required_columns(self) -> Sequence[str]:
        """The instance columns that `predict` and `label_training_batch` read."""

    def predict(self, batch: pa.RecordBatch) -> SensePredictions:
        """Return the most probable sense of each instance in `batch`."""

    def label_training_batch(self, batch: pa.RecordBatch) -> TrainingLabels:
        """Label all or a sample of `batch`, which is from the corpus that `fit` was given.

        The `senses` stage calls this before and after `select_senses`, and stores the second
        result. An expensive model should look up labels that it computed in `fit`.
        """

    def get_sense_attributes(self) -> pa.Table:
        """Return a row for each sense: `verb`, and any further columns for `RUN/senses`."""

    def select_senses(self, sense_indices: np.ndarray) -> Self:
        """Return a copy whose sense i is `sense_indices[i]` of this model, without the others."""

    def to_tables(self, sense_ids: pa.Array) -> dict[str, pa.Table]:
        """Return the tables of `RUN/model` by name. `sense_ids` has the id of each sense index."""

    def compute_metadata(self, tables: Mapping[str, pa.Table]) -> dict[str, Any]:
        """Return manifest entries, at least `model_id` and `verbs`, given `to_tables`' result."""


@runtime_checkable
class InstanceEmbedder(Protocol):
    """An optional method of a `SenseModel`, by which a split generalises from its examples.

    For a model without it, `senses.corrections` embeds frames and fillers.
    """

    def embed_instances(self, batch: pa.RecordBatch) -> np.ndarray:
        """Return unit vectors (instances, dimensions), which are comparable within a verb.

        `batch` has the model's `required_columns`, and only verbs that the model knows.
        """


class InstanceSource(Protocol):
    """The training instances, which can be read any number of times."""

    @property
    def engine(self) -> Engine: ...

    def to_dataset(self, columns: Sequence[str] = ...) -> Dataset:
        """Return record batches of `columns`, by default `ARGUMENT_COLUMNS`."""

    def to_batches(self, columns: Sequence[str] = ...) -> Batches:
        """Return the same batches, for aggregation."""


class FitContext(NamedTuple):
    vocabulary: Vocabulary
    checkpoint_directory: Directory  # survives a failed attempt
    checkpoint_key: str  # a digest of the stage's inputs; ignore checkpoints with another key
    checkpoint_seconds: float
    metadata: dict[str, Any]  # entries that `fit` adds are stored in the manifest
    inference: InferenceSettings
    store: Store  # the run, to which a kind may add a stage of reusable intermediate results
    previous_store: Store | None  # the run given to `--from`, of any kind


class PreviousFit(NamedTuple):
    """The model of the run given to `--from`, if it is of the same kind."""

    run_location: str
    model: Any  # as the kind's `load` returned it
    settings: Mapping[str, Any]  # from its manifest
    # Instances added or removed, as a fraction of the new corpus. None if the sense settings or
    # the extraction rules differ.
    changed_fraction: float | None


class SenseModelKind(Protocol):
    """Fits, loads and diagnoses the models of one `--sense-model`. See `senses.kinds`."""

    def fit(
        self,
        instances: InstanceSource,
        settings: Any,
        context: FitContext,
        previous: PreviousFit | None,
    ) -> SenseModel:
        """Fit a model to `instances`. `settings` is an instance of the kind's `SETTINGS_TYPE`."""

    def load(
        self,
        tables: Mapping[str, pa.Table],
        sense_ids: pa.Array,
        settings: Any,
        inference: InferenceSettings,
    ) -> SenseModel:
        """Invert `to_tables(sense_ids)`. `settings` are those that the model was fitted with."""

    def compute_diagnostics(
        self,
        model: Any,
        instances: InstanceSource,
        manifest: Mapping[str, Any],
        map_held_out: HeldOutMapper | None,
    ) -> dict[str, Any]:
        """Return the result of `diagnose --json` for a loaded `model` and its stage `manifest`."""

    def format_diagnostics(self, diagnostics: Mapping[str, Any], max_rows: int | None) -> str:
        """Format `diagnostics` for a terminal, truncating long tables to `max_rows`."""


@runtime_checkable
class PrerequisiteChecker(Protocol):
    """An optional method of a `SenseModelKind`, which is called before the corpus is read."""

    def check_prerequisites(
        self, engine: Engine, settings: Any, inference: InferenceSettings
    ) -> None:
        """Raise the errors of `fit` that need no instances, such as for a missing download."""


def predict_labels(model: SenseModel, batch: pa.RecordBatch) -> TrainingLabels:
    """Label every instance of `batch` with `model.predict`, weighted by its `count`."""
    sense_indices, probabilities, _ = model.predict(batch)
    weights = batch["count"].to_numpy() * (sense_indices >= 0)
    return TrainingLabels(sense_indices, probabilities, weights)
