"""The interface for distributed execution, and its implementation on threads without a JVM.

Jobs are written once against `Engine`. `verbspark.runtime.spark.engine` runs them on Spark.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, chain
from threading import Lock
from types import SimpleNamespace
from typing import Any, Protocol
from uuid import uuid4

from verbspark.runtime.storage import Directory

PartitionFunction = Callable[[int, Iterator[Any]], Iterable[Any]]


class Dataset(Protocol):
    """Partitioned records. Functions run lazily, perhaps twice, and must not mutate their input."""

    def map_partitions(self, function: PartitionFunction) -> "Dataset":
        """Replace each partition by `function(partition_index, records)`."""

    def shuffle(self, partition_count: int) -> "Dataset":
        """Send the `value` of each record `(index, value)` to that of `partition_count` outputs."""

    def union_partitions(self, other: "Dataset") -> "Dataset":
        """Append each partition of `other` to the one of equal index. Both must be shuffled."""

    def persist(self) -> "Dataset":
        """Return a dataset that is computed once and cached until `unpersist`."""

    def unpersist(self) -> None:
        """Free the cached records, and the shuffle files of this dataset's lineage."""

    def collect(self) -> list[Any]:
        """Return all records, in partition order."""


class Broadcast(Protocol):
    @property
    def value(self) -> Any: ...


class Engine:
    """Runs partitions on threads of this process. The base class of the Spark engine."""

    is_in_process = True  # tasks share the driver's objects
    is_single_host = True

    def __init__(self, parallelism: int = 1) -> None:
        self.parallelism = parallelism

    def get_task_memory_limit(self) -> tuple[float, str] | None:
        """Return a Python task's memory limit in bytes and the setting that controls it, if any."""
        return None

    def parallelize(self, items: Sequence[Any]) -> Dataset:
        """Return a dataset with one partition for each of `items`."""
        return _ThreadedDataset([partial(iter, [item]) for item in items], self.parallelism)

    def group_into_tasks(
        self, items: Sequence[Any], sizes: Sequence[int], max_task_size: int
    ) -> list[list[Any]]:
        """Split `items`, in order, into tasks whose `sizes` sum to about `max_task_size` or less.

        The target number of tasks is a multiple of `parallelism`.
        """
        total_size = sum(sizes) + 1
        task_count = -(-total_size // (max_task_size * self.parallelism)) * self.parallelism
        tasks: dict[int, list[Any]] = {}
        for item, size, end in zip(items, sizes, accumulate(sizes), strict=True):
            tasks.setdefault((end - size // 2) * task_count // total_size, []).append(item)
        return list(tasks.values())

    def broadcast(self, value: Any) -> Broadcast:
        """Return a handle by which tasks read `value` without each receiving a copy."""
        return SimpleNamespace(value=value)

    def create_callback(self, listener: Callable[[Any], None]) -> Callable[[Any], None]:
        """Return a function by which tasks send messages to `listener` on the driver.

        A message may be delayed or duplicated.
        """
        lock = Lock()

        def send_message(message: Any) -> None:
            with lock:
                listener(message)

        return send_message

    def read_files(self, directory: Directory, name_groups: Sequence[Sequence[str]]) -> Dataset:
        """Return records `(name, VerifiedFile)` for Parquet files in `directory`.

        There is about one partition for each of `name_groups`.
        """
        return self.parallelize(name_groups).map_partitions(
            lambda _, groups: ((name, directory.open_file(name)) for name in chain(*groups))
        )

    def write_files(
        self, records: Dataset, directory: Directory, trailer: str = "PAR1"
    ) -> list[Any]:
        """Write each `OutputFile` in `records` to a new `directory`, and return the other records.

        Names have no `/`, and equal names must have equal bytes. Every file must end in
        `trailer`, as Parquet does, because Spark's text writer appends it as a line separator.
        """
        return records.map_partitions(partial(_write_partition, directory)).collect()


class OutputFile:
    """A record for `Engine.write_files` to write."""

    def __init__(self, name: str, data: Any) -> None:
        self.name, self.data = name, data


def _write_partition(directory: Directory, _: int, records: Iterator[Any]) -> Iterator[Any]:
    for record in records:
        if isinstance(record, OutputFile):
            # An abandoned task attempt may still be writing, so each uses a unique name.
            temporary_name = f".{record.name}.{uuid4().hex}"
            directory.write_bytes(temporary_name, record.data)
            directory.move_file(temporary_name, record.name)
        else:
            yield record


class _ThreadedDataset:
    def __init__(
        self, partitions: Sequence[Callable[[], Iterable[Any]]], thread_count: int
    ) -> None:
        self.partitions, self.thread_count = partitions, thread_count

    def map_partitions(self, function: PartitionFunction) -> Dataset:
        def compute_partition(index: int) -> Iterable[Any]:
            return function(index, iter(self.partitions[index]()))

        partitions = [partial(compute_partition, index) for index in range(len(self.partitions))]
        return _ThreadedDataset(partitions, self.thread_count)

    def shuffle(self, partition_count: int) -> Dataset:
        partitions: list[list[Any]] = [[] for _ in range(partition_count)]
        for index, value in self.collect():
            partitions[index].append(value)
        return self._wrap_partitions(partitions)

    def union_partitions(self, other: Dataset) -> Dataset:
        assert isinstance(other, _ThreadedDataset)
        pairs = zip(self._compute_partitions(), other._compute_partitions(), strict=True)
        return self._wrap_partitions([left + right for left, right in pairs])

    def persist(self) -> Dataset:
        return self._wrap_partitions(self._compute_partitions())

    def unpersist(self) -> None:
        self.partitions = []

    def collect(self) -> list[Any]:
        return list(chain.from_iterable(self._compute_partitions()))

    def _wrap_partitions(self, partitions: list[list[Any]]) -> Dataset:
        return _ThreadedDataset([partial(iter, rows) for rows in partitions], self.thread_count)

    def _compute_partitions(self) -> list[list[Any]]:
        if min(self.thread_count, len(self.partitions)) <= 1:
            return [list(partition()) for partition in self.partitions]
        with ThreadPoolExecutor(self.thread_count) as pool:
            return list(pool.map(lambda partition: list(partition()), self.partitions))
