"""Store every instance's topic, so that sampling can resume on any cluster."""

import logging
from collections.abc import Callable, Iterator
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from verbspark.runtime.engine import Dataset, Engine, OutputFile
from verbspark.runtime.storage import Directory, serialize_parquet
from verbspark.senses.sampler.messages import ShardState
from verbspark.senses.sampler.packed import PackedRows
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.sampler.trace import TraceRow

_MANIFEST_FILE = "checkpoint.json"

log = logging.getLogger(__name__)


class CheckpointStore:
    """The checkpoints in `directory` of one job. `key` is a digest of the job's inputs."""

    def __init__(self, directory: Directory, key: str, interval_seconds: float) -> None:
        self.directory, self.key, self.interval_seconds = directory, key, interval_seconds
        self._latest_name = ""

    def find_latest(self) -> tuple[int, Priors, list[TraceRow]] | None:
        """Return the sweep count, priors and trace of the latest complete checkpoint, if any."""
        paths = [entry.name for entry in self.directory.list_files()]
        for path in reversed(paths):
            manifest = self.directory.read_json(path) if path.endswith(_MANIFEST_FILE) else None
            if manifest and manifest["key"] == self.key:
                self._latest_name = path.partition("/")[0]
                log.info("senses: resuming from the checkpoint at sweep %d", manifest["sweeps"])
                priors = Priors(*map(np.array, manifest["priors"]))
                return manifest["sweeps"], priors, manifest["trace"]
        return None

    def load(self, engine: Engine, shard_count: int) -> Dataset:
        """Return the latest checkpoint's `ShardState`s, in `shard_count` partitions."""
        name_groups = [[_format_file_name(shard_index)] for shard_index in range(shard_count)]
        files = engine.read_files(self.directory / self._latest_name, name_groups)
        return files.map_partitions(_deserialize_states).shuffle(shard_count)

    def save(
        self,
        engine: Engine,
        records: Dataset,
        completed_sweeps: int,
        priors: Priors,
        get_trace: Callable[[], list[TraceRow]],
    ) -> None:
        """Store the `ShardState`s among `records`, then delete the previous checkpoint.

        `get_trace` is called after `records` is computed, when the trace is complete.
        """
        name = f"{completed_sweeps:09d}-{uuid4().hex[:8]}"
        engine.write_files(records.map_partitions(_serialize_states), self.directory / name)
        manifest = {
            "key": self.key,
            "sweeps": completed_sweeps,
            "priors": [array.tolist() for array in priors],
            "trace": get_trace(),
        }
        self.directory.write_json(f"{name}/{_MANIFEST_FILE}", manifest)
        if self._latest_name:
            self.directory.delete_path(self._latest_name)
        self._latest_name = name


def _format_file_name(shard_index: int) -> str:
    return f"shard-{shard_index:05d}.parquet"


def _serialize_states(_: int, records: Iterator[Any]) -> Iterator[OutputFile]:
    for record in records:
        if isinstance(record, ShardState):
            shard_index, topics, topic_counts = record
            arrays = {"shard": np.array([shard_index]), "topics": topics, **topic_counts._asdict()}
            columns = {
                name: pa.ListArray.from_arrays([0, len(array)], array)
                for name, array in arrays.items()
            }
            yield OutputFile(_format_file_name(shard_index), serialize_parquet(pa.table(columns)))


def _deserialize_states(
    _: int, files: Iterator[tuple[str, Any]]
) -> Iterator[tuple[int, ShardState]]:
    for _name, file in files:
        columns = pq.ParquetFile(file).read().columns
        (shard_index,), topics, *packed = (column[0].values.to_numpy() for column in columns)
        state = ShardState(int(shard_index), topics, PackedRows(*map(np.copy, packed)))
        yield state.shard_index, state
