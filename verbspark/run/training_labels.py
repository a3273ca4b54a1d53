"""The sense labels of a run's own instances: `RUN/training_labels`, and its one reader.

Each instance file has a label file of the same name, with the same rows in the same order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verbspark.arrays.lookup import Lookup
from verbspark.run.directory import Run
from verbspark.run.edits import load_hidden_examples
from verbspark.run.instance_files import read_instance_file
from verbspark.run.instances import Instances
from verbspark.run.model_storage import load_model
from verbspark.runtime.engine import Broadcast, Dataset, Engine, OutputFile
from verbspark.runtime.reducers import DatasetBatches
from verbspark.runtime.storage import LocalDirectory, serialize_parquet
from verbspark.runtime.store import STAGING_SUFFIX, StageWriter, compute_digest
from verbspark.senses.interface import SenseModel, TrainingLabels, predict_labels
from verbspark.senses.settings import InferenceSettings

# The fields of `TrainingLabels`, in order.
LABEL_SCHEMA = pa.schema(
    {"sense_index": pa.int32(), "probability": pa.float64(), "weight": pa.int64()}
)
_DIRECTORY = "training_labels"

_Files = Iterator[tuple[str, Any]]
_LabelFunction = Callable[[SenseModel, pa.RecordBatch], TrainingLabels]


class LabelledInstances(ABC):
    """Instances with the columns of `LABEL_SCHEMA` appended.

    The `text` of `hidden_examples`, instances that an edit hides, is null.
    """

    has_stored_labels = False  # otherwise every pass runs the model

    def __init__(self, instances: Instances) -> None:
        self.instances = instances
        self.hidden_examples: list[dict[str, Any]] = []

    @staticmethod
    def from_run(
        engine: Engine,
        run: Run,
        model_run: Run | None = None,
        inference: InferenceSettings | None = None,
    ) -> "LabelledInstances":
        """Return the instances of `run`, labelled by the model of `model_run` (default: `run`).

        Labels are predicted if none are stored for these instance files: the corpus is another
        run's, it was extracted again, or the run was written by release 0.2.0 or earlier.
        """
        instances, model_run = Instances(engine, run), model_run or run
        stored_id = model_run.require_stage("senses").get("instance_files_id")
        labelled: LabelledInstances
        if model_run.directory.is_same(run.directory) and stored_id == compute_files_id(run):
            labelled = _StoredLabels(instances, model_run.resolve_table(_DIRECTORY))
        else:
            labelled = _ComputedLabels(instances, load_model(model_run, inference), predict_labels)
        labelled.hidden_examples = load_hidden_examples(model_run)
        return labelled

    @staticmethod
    def from_model(instances: Instances, model: SenseModel) -> "LabelledInstances":
        """Return the `instances` that `model` was just fitted to, before labels are stored."""
        return _ComputedLabels(instances, model, _label_training_batch)

    @abstractmethod
    def load_files(self, columns: Sequence[str], verbs: Sequence[str] | None = None) -> Dataset:
        """Return records `(instance file name, iterator of batches)`, without hiding any text."""

    def to_dataset(self, columns: Sequence[str], verbs: Sequence[str] | None = None) -> Dataset:
        """Return record batches with at least `columns`, restricted to `verbs` if given."""
        if not (self.hidden_examples and "text" in columns):
            return self.load_files(columns, verbs).map_partitions(_chain_batches)
        batches = self.load_files([*columns, "start"], verbs).map_partitions(_chain_batches)
        hidden = pa.Table.from_pylist(self.hidden_examples)
        return batches.map_partitions(partial(_hide_texts, hidden))

    def to_batches(
        self, columns: Sequence[str], verbs: Sequence[str] | None = None
    ) -> DatasetBatches:
        """Return `to_dataset(columns, verbs)`, for aggregation."""
        dataset = self.to_dataset(columns, verbs)
        return DatasetBatches(self.instances.engine, dataset, self.instances.row_count)


def write_training_labels(
    writer: StageWriter, instances: Instances, model: SenseModel, prefix: str = ""
) -> LabelledInstances:
    """Stage the labels that `model` gives its training `instances`, and return their reader.

    `prefix` precedes the directory's name.
    """
    engine, directory = instances.engine, writer.directory / f"{prefix}{_DIRECTORY}"
    label_files = partial(_build_label_files, engine.broadcast(model))
    engine.write_files(instances.load_files().map_partitions(label_files), directory)
    writer.metadata["instance_files_id"] = compute_files_id(instances.run)
    relative_path = str(directory).removeprefix(str(instances.run.directory)).lstrip("/")
    return _StoredLabels(instances, relative_path, STAGING_SUFFIX)


class _StoredLabels(LabelledInstances):
    has_stored_labels = True

    def __init__(self, instances: Instances, label_directory: str, suffix: str = "") -> None:
        super().__init__(instances)
        self.label_names = {
            name: f"{label_directory}/{name.partition('/')[2]}{suffix}"
            for name in instances.run.list_files("instances")
        }

    def load_files(self, columns: Sequence[str], verbs: Sequence[str] | None = None) -> Dataset:
        directory = self.instances.run.directory
        groups = [
            [name for instances in group for name in (instances, self.label_names[instances])]
            for group in self.instances.group_files()
        ]
        files = self.instances.engine.read_files(directory, groups)
        if not isinstance(directory, LocalDirectory):  # Hadoop gives each file its own partition
            partitions = {name: index for index, group in enumerate(groups) for name in group}
            files = files.map_partitions(partial(_route_files, partitions)).shuffle(len(groups))
        columns = list(dict.fromkeys([*columns, "verb"]))
        return files.map_partitions(partial(_read_labelled, self.label_names, columns, verbs))


class _ComputedLabels(LabelledInstances):
    def __init__(self, instances: Instances, model: SenseModel, label: _LabelFunction) -> None:
        super().__init__(instances)
        self.required_columns = [*model.required_columns, "verb", "count"]
        self.label_files = partial(_label_files, instances.engine.broadcast(model), label)

    def load_files(self, columns: Sequence[str], verbs: Sequence[str] | None = None) -> Dataset:
        columns = list(dict.fromkeys([*columns, *self.required_columns]))
        return self.instances.load_files().map_partitions(partial(self.label_files, columns, verbs))


def compute_files_id(run: Run) -> str:
    """Identify the instance files. Under one key, the inputs may be split in several ways."""
    manifest = run.require_stage("extract")
    return compute_digest([manifest["key"], manifest["files"]])


def _label_training_batch(model: SenseModel, batch: pa.RecordBatch) -> TrainingLabels:
    return model.label_training_batch(batch)


def _build_label_files(model: Broadcast, _: int, files: _Files) -> Iterator[OutputFile]:
    for name, file in files:
        batches = read_instance_file(file, model.value.required_columns)
        yield serialize_labels(name, map(model.value.label_training_batch, batches))


def serialize_labels(name: str, labels: Iterable[TrainingLabels]) -> OutputFile:
    """Return the label file of the instance file `name`, given the `labels` of its batches."""
    batches = [pa.record_batch(list(columns), schema=LABEL_SCHEMA) for columns in labels]
    data = serialize_parquet(pa.Table.from_batches(batches, LABEL_SCHEMA))
    return OutputFile(name.partition("/")[2] + STAGING_SUFFIX, data)


def _route_files(partitions: Mapping[str, int], _: int, files: _Files) -> Iterator[tuple[int, Any]]:
    return ((partitions[name], (name, file)) for name, file in files)


def _read_labelled(
    label_names: Mapping[str, str],
    columns: Sequence[str],
    verbs: Sequence[str] | None,
    _: int,
    files: _Files,
) -> _Files:
    """`files` has each instance file and its label file, in any order."""

    def read_batches(instance_file: Any, label_file: Any) -> Iterator[pa.RecordBatch]:
        table = pq.ParquetFile(label_file).read(use_threads=False)
        labels = [column.to_numpy() for column in table.columns]
        for batch in read_instance_file(instance_file, columns):
            labelled = append_labels(batch, [column[: len(batch)] for column in labels])
            labels = [column[len(batch) :] for column in labels]
            yield _filter_verbs(labelled, verbs)

    instance_names = {label: name for name, label in label_names.items()}
    pending = {}
    for name, file in files:
        pending[name] = file
        name = instance_names.get(name, name)
        if name in pending and label_names[name] in pending:
            yield name, read_batches(pending.pop(name), pending.pop(label_names[name]))


def _label_files(
    model: Broadcast,
    label: _LabelFunction,
    columns: Sequence[str],
    verbs: Sequence[str] | None,
    _: int,
    files: _Files,
) -> _Files:
    for name, file in files:
        batches = (_filter_verbs(batch, verbs) for batch in read_instance_file(file, columns))
        yield name, (append_labels(batch, label(model.value, batch)) for batch in batches)


def _chain_batches(_: int, files: _Files) -> Iterator[pa.RecordBatch]:
    return (batch for _name, batches in files for batch in batches)


def _hide_texts(
    hidden: pa.Table, _: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """`hidden` has the `verb`, `text` and `start` of the instances to hide."""
    lookup = Lookup(hidden["verb"], hidden["text"], hidden["start"])
    for batch in batches:
        mask = lookup.find_indices(batch["verb"], batch["text"], batch["start"].fill_null(0)) >= 0
        texts = pc.if_else(mask, None, batch["text"]) if mask.any() else batch["text"]
        yield batch.set_column(batch.column_names.index("text"), "text", texts)


def get_labels(batch: pa.RecordBatch) -> TrainingLabels:
    """Invert `append_labels`."""
    return TrainingLabels(*(batch[name].to_numpy() for name in LABEL_SCHEMA.names))


def append_labels(batch: pa.RecordBatch, labels: Sequence[Any]) -> pa.RecordBatch:
    for field, column in zip(LABEL_SCHEMA, labels, strict=True):
        batch = batch.append_column(field, pa.array(column, field.type))
    return batch


def _filter_verbs(batch: pa.RecordBatch, verbs: Sequence[str] | None) -> pa.RecordBatch:
    if verbs is None:
        return batch
    return batch.filter(pc.is_in(batch["verb"], pa.array(verbs, pa.string())))
