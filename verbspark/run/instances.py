"""The instances of a run, as datasets of an engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.run.directory import Run
from verbspark.run.instance_files import read_instance_file
from verbspark.runtime.engine import Dataset, Engine
from verbspark.runtime.reducers import DatasetBatches

BYTES_PER_TASK = 64 * 2**20


@dataclass(frozen=True)
class Instances:
    """The instances of `run`, for passes on `engine`. Implements `InstanceSource`."""

    engine: Engine
    run: Run

    @property
    def row_count(self) -> int:
        return self.run.require_stage("extract")["instances"]

    def group_files(self) -> list[list[str]]:
        """Return the names of the instance files, grouped by task."""
        sizes = self.run.require_stage("extract")["files"]
        names = self.run.list_files("instances")
        return self.engine.group_into_tasks(names, [sizes[name] for name in names], BYTES_PER_TASK)

    def load_files(self) -> Dataset:
        """Return records `(name, seekable file)`."""
        return self.engine.read_files(self.run.directory, self.group_files())

    def to_dataset(self, columns: Sequence[str] | None = ARGUMENT_COLUMNS) -> Dataset:
        """Return record batches of `columns`."""
        return self.load_files().map_partitions(partial(_read_partition, columns))

    def to_batches(self, columns: Sequence[str] | None = ARGUMENT_COLUMNS) -> DatasetBatches:
        """Return `to_dataset(columns)`, for aggregation."""
        return DatasetBatches(self.engine, self.to_dataset(columns), self.row_count)


def _read_partition(
    columns: Sequence[str] | None, _: int, files: Iterator[tuple[str, Any]]
) -> Iterator[pa.RecordBatch]:
    for _name, file in files:
        yield from read_instance_file(file, columns)
