"""The engine on Spark's RDDs."""

import gc
import posixpath
import sys
import zipimport
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

from verbspark.base.allocator import retain_freed_memory
from verbspark.base.errors import VerbsparkError
from verbspark.runtime.engine import Broadcast, Dataset, Engine, PartitionFunction
from verbspark.runtime.spark import executors, transfer
from verbspark.runtime.spark.errors import create_task_error, translate_spark_errors
from verbspark.runtime.spark.internals import union_partitionwise
from verbspark.runtime.spark.session import get_spark_context, is_local_master
from verbspark.runtime.storage import Directory, LocalDirectory

_PROBE_FILE = ".shared"


class SparkEngine(Engine):
    """Runs partitions as Spark tasks. The SparkContext starts on first use."""

    is_in_process = False

    def __init__(self) -> None:
        self._broadcasts: list[Any] = []

    @cached_property
    def context(self) -> Any:
        context = get_spark_context()
        if not is_local_master(context.master):
            with translate_spark_errors():
                executors.check_packages(context)
        return context

    @cached_property
    def parallelism(self) -> int:  # type: ignore[override]
        return executors.count_task_slots(self.context)

    @cached_property
    def is_single_host(self) -> bool:  # type: ignore[override]
        return is_local_master(self.context.master)

    def get_task_memory_limit(self) -> tuple[float, str] | None:
        return executors.get_python_memory_limit(self.context)

    def parallelize(self, items: Sequence[Any]) -> Dataset:
        return RddDataset(self.context.parallelize(list(items), max(len(items), 1)))

    def broadcast(self, value: Any) -> Broadcast:
        self._broadcasts.append(self.context.broadcast(value))
        return self._broadcasts[-1]

    def create_callback(self, listener: Callable[[Any], None]) -> Callable[[Any], None]:
        accumulator = self.context.accumulator([], _ForwardingAccumulatorParam(listener))
        return lambda message: accumulator.add([message])

    def read_files(self, directory: Directory, name_groups: Sequence[Sequence[str]]) -> Dataset:
        if isinstance(directory, LocalDirectory):
            return super().read_files(directory, name_groups)
        names, prefix = list(chain(*name_groups)), f"{str(directory).removesuffix('/')}/"
        sizes = directory.read_file_sizes(set(map(posixpath.dirname, names)))
        for name in sorted(set(names) - sizes.keys()):
            raise FileNotFoundError(f"{prefix}{name}: no such file")
        files = transfer.read_binary_files(self.context, {prefix + n: sizes[n] for n in names}, 1)
        return RddDataset(files).map_partitions(partial(transfer.open_buffers, prefix))

    def write_files(
        self, records: Dataset, directory: Directory, trailer: str = "PAR1"
    ) -> list[Any]:
        if isinstance(directory, LocalDirectory):
            directory.write_bytes(_PROBE_FILE, b"")
            records = records.map_partitions(partial(_require_shared_directory, directory))
            other_records = super().write_files(records, directory)
            directory.delete_path(_PROBE_FILE)
            return other_records
        results_by_task: dict[int, transfer.WriteResult] = {}
        callback = self.create_callback(
            lambda result: results_by_task.update({result.task: result})
        )
        rows = records.map_partitions(partial(transfer.convert_to_rows, trailer, callback))
        assert isinstance(rows, RddDataset)
        with translate_spark_errors():
            transfer.stage_rows(rows.rdd, directory, trailer)
        results = [results_by_task[task] for task in range(rows.rdd.getNumPartitions())]
        file_sizes = {name: size for result in results for name, size in result.file_sizes}
        transfer.commit_staged_files(directory, file_sizes)
        return [record for result in results for record in result.other_records]

    def close(self) -> None:
        for broadcast in self._broadcasts:
            broadcast.unpersist()


class RddDataset:
    """A `Dataset` over `rdd`. Shuffled records stay wrapped until they are mapped or collected."""

    def __init__(self, rdd: Any) -> None:
        self.rdd = rdd

    def map_partitions(self, function: PartitionFunction) -> Dataset:
        task = partial(_run_task, function)
        return RddDataset(self.rdd.mapPartitionsWithIndex(task, preservesPartitioning=True))

    def shuffle(self, partition_count: int) -> Dataset:
        # Keys are partition indices, so the partition function is the identity.
        return RddDataset(self.rdd.mapPartitions(_wrap_records).partitionBy(partition_count, int))

    def union_partitions(self, other: Dataset) -> Dataset:
        assert isinstance(other, RddDataset)
        return RddDataset(union_partitionwise(self.rdd, other.rdd))

    def persist(self) -> Dataset:
        from pyspark import StorageLevel

        return RddDataset(self.rdd.persist(StorageLevel.MEMORY_AND_DISK))

    def unpersist(self) -> None:
        self.rdd.unpersist()
        # Spark would keep every round's shuffle files until the JVM's next garbage collection.
        self.rdd.cleanShuffleDependencies()

    def collect(self) -> list[Any]:
        with translate_spark_errors():
            return [_unwrap_record(record) for record in self.rdd.collect()]


class UnionDataset(RddDataset):
    """The partitions of all `datasets`. Maps precede the union, so inputs need not be picklable."""

    def __init__(self, datasets: Sequence[Any]) -> None:
        self.datasets = [leaf for item in datasets for leaf in getattr(item, "datasets", [item])]

    @cached_property
    def rdd(self) -> Any:
        first, *others = (dataset.rdd for dataset in self.datasets)
        return first.context.union([first, *others]) if others else first

    def map_partitions(self, function: PartitionFunction) -> Dataset:
        offsets = accumulate((item.rdd.getNumPartitions() for item in self.datasets), initial=0)
        functions = (partial(_call_with_offset, function, offset) for offset in offsets)
        return UnionDataset([dataset.map_partitions(next(functions)) for dataset in self.datasets])


def _call_with_offset(
    function: PartitionFunction, offset: int, index: int, records: Iterator[Any]
) -> Iterable[Any]:
    return function(offset + index, records)


def _require_shared_directory(
    directory: LocalDirectory, _: int, records: Iterator[Any]
) -> Iterator[Any]:
    if not (directory.path / _PROBE_FILE).exists():
        raise VerbsparkError(
            f"an executor cannot access {directory}, which is on the driver's local disk: give a "
            "URI such as hdfs:///..., or a path that every machine mounts"
        )
    return records


def _run_task(function: PartitionFunction, index: int, records: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from function(index, map(_unwrap_record, records))
    except (VerbsparkError, OSError) as error:
        raise create_task_error(error) from None
    _reduce_worker_overhead()


def _reduce_worker_overhead() -> None:
    """Reduce a Python worker's time between tasks, which can exceed a round's sampling time."""
    # Before each task, PySpark makes every zip importer reread its archive's index.
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimport.zipimporter):
            del sys.path_importer_cache[path]
    # After each task it runs the garbage collector, which would traverse all of Numba's objects.
    if len(gc.get_objects(2)) > 50_000:
        gc.collect()
        gc.freeze()
    retain_freed_memory()


class _ShuffledValue(NamedTuple):
    value: Any


def _wrap_records(records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, _ShuffledValue]]:
    return ((int(index), _ShuffledValue(value)) for index, value in records)


def _unwrap_record(record: Any) -> Any:
    is_pair = type(record) is tuple and len(record) == 2
    return record[1].value if is_pair and isinstance(record[1], _ShuffledValue) else record


class _ForwardingAccumulatorParam:
    """Buffers messages on an executor, and passes each to `listener` on the driver."""

    def __init__(self, listener: Callable[[Any], None] | None) -> None:
        self.listener = listener

    def __reduce__(self) -> tuple[Any, ...]:
        return _ForwardingAccumulatorParam, (None,)

    def zero(self, _: Any) -> list[Any]:
        return []

    def addInPlace(self, buffered: list[Any], messages: list[Any]) -> list[Any]:
        if self.listener is None:
            return buffered + messages
        for message in messages:
            self.listener(message)
        return buffered
