"""Derive the `extract` stage of one run from that of another, as a copy or pruned."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import hash_rows, mix_bits
from verbspark.base.errors import VerbsparkError
from verbspark.base.schemas import INSTANCES
from verbspark.run.directory import Run
from verbspark.run.instances import Instances
from verbspark.runtime.engine import Engine, OutputFile
from verbspark.runtime.storage import LocalDirectory, serialize_parquet
from verbspark.runtime.store import STAGING_SUFFIX, StageSpec, StageWriter

# The fields of an instance that a line of the syntactic n-grams has.
_VERB_COLUMNS = ("verb", "form", "particle", "voice")
_ARGUMENT_FIELDS = ("slot", "filler", "lemma", "tag")
_ROWS_PER_TASK = 1_000_000
# The manifest keys that `Store` writes itself.
_STORE_KEYS = ("format", "version", "key", "after", "settings", "files", "seconds", "finished")


def copy_instances(engine: Engine, source_run: Run, run: Run, overwrite: bool) -> None:
    """Give `run` the instances of `source_run`: as hard links locally, and as copies on Hadoop."""
    spec = _build_stage_spec(source_run, {}, overwrite)
    if run.is_up_to_date(spec):
        return
    with run.write_stage(spec) as writer:
        source, target = source_run.directory, writer.directory
        if isinstance(source, LocalDirectory) and isinstance(target, LocalDirectory):
            (target.path / "instances").mkdir(parents=True)
            for name in source_run.list_files("instances"):
                (target.path / (name + STAGING_SUFFIX)).hardlink_to(source.path / name)
        else:
            files = Instances(engine, source_run).load_files().map_partitions(_copy_files)
            engine.write_files(files, target / "instances")
        _copy_metadata(source_run, writer)


def prune_instances(
    engine: Engine, source_run: Run, run: Run, min_count: int, overwrite: bool
) -> None:
    """Write to `run` the distinct instances of `source_run` whose count is at least `min_count`."""
    spec = _build_stage_spec(source_run, {"min_count": min_count}, overwrite)
    if run.is_up_to_date(spec):
        return
    with run.write_stage(spec) as writer:
        partition_count = source_run.require_stage("extract")["instances"] // _ROWS_PER_TASK + 1
        columns = [*_VERB_COLUMNS, "count", *(f"args.{name}" for name in _ARGUMENT_FIELDS)]
        files = (
            Instances(engine, source_run)
            .to_dataset(columns)
            .map_partitions(partial(_partition_by_hash, partition_count))
            .shuffle(partition_count)
            .map_partitions(partial(_prune_partition, min_count))
        )
        if not (totals := engine.write_files(files, writer.directory / "instances")):
            raise VerbsparkError(
                f"no instance of {source_run} occurs {min_count} times: lower min_count"
            )
        _copy_metadata(source_run, writer)
        row_count, occurrence_count = np.sum(totals, axis=0).tolist()
        writer.metadata |= {"instances": row_count, "occurrences": occurrence_count}


def _build_stage_spec(
    source_run: Run, extra_settings: dict[str, Any], overwrite: bool
) -> StageSpec:
    manifest = source_run.require_stage("extract")
    return StageSpec(
        "extract",
        directories=("instances", "rejected"),
        settings=manifest["settings"] | extra_settings,
        fingerprint=manifest["key"],
        find_changes=lambda stored: (
            [] if stored.get("copy_of") == manifest["key"] else [f"{source_run} has changed"]
        ),
        overwrite=overwrite,
    )


def _copy_metadata(source_run: Run, writer: StageWriter) -> None:
    manifest = source_run.require_stage("extract")
    writer.write_table(manifest["rejected_table"], source_run.read_table("rejected"))
    writer.metadata |= {key: value for key, value in manifest.items() if key not in _STORE_KEYS}
    writer.metadata["copy_of"] = manifest["key"]


def _copy_files(_: int, files: Iterator[tuple[str, Any]]) -> Iterator[OutputFile]:
    for name, file in files:
        yield OutputFile(name.rpartition("/")[2] + STAGING_SUFFIX, file.read_buffer())


def _partition_by_hash(
    partition_count: int, _: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[tuple[int, pa.Table]]:
    """Add the hash column `key`, aggregate each batch by it, and yield (partition index, rows)."""
    for batch in batches:
        table = pa.table(batch)
        forms = pc.utf8_lower(table["form"].cast(pa.string()))
        table = table.set_column(table.column_names.index("form"), "form", forms)
        arguments = batch["args"].flatten()
        keys = hash_rows(*(table[name] for name in _VERB_COLUMNS))
        argument_hashes = mix_bits(hash_rows(*(arguments.field(name) for name in _ARGUMENT_FIELDS)))
        np.add.at(keys, pc.list_parent_indices(batch["args"]).to_numpy(), argument_hashes)
        table = _sum_counts_by_key(table.append_column("key", pa.array(keys)))
        partition_indices = (table["key"].to_numpy() >> np.uint64(32)) % partition_count
        for partition_index in np.unique(partition_indices).tolist():
            yield partition_index, table.filter(partition_indices == partition_index)


def _sum_counts_by_key(table: pa.Table) -> pa.Table:
    _, first_indices, group_indices = np.unique(
        table["key"].to_numpy(), return_index=True, return_inverse=True
    )
    counts = np.zeros(len(first_indices), np.int64)
    np.add.at(counts, group_indices, table["count"].to_numpy())
    return table.take(first_indices).drop_columns("count").append_column("count", pa.array(counts))


def _prune_partition(
    min_count: int, partition_index: int, records: Iterator[pa.Table]
) -> Iterator[Any]:
    """Yield the instance file of a partition, and then its (row count, sum of counts)."""
    if not (tables := list(records)):
        return
    table = _sum_counts_by_key(pa.concat_tables(tables)).filter(pc.field("count") >= min_count)
    if row_count := len(table):
        columns = dict(zip(table.column_names, table.columns, strict=True)) | {
            "source": pa.repeat(f"aggregate-{partition_index}", row_count),
            "position": pa.array(np.arange(1, row_count + 1)),
            "token": pa.repeat(1, row_count),
        }
        arrays = [
            columns.get(field.name, pa.nulls(row_count)).cast(field.type) for field in INSTANCES
        ]
        data = serialize_parquet(pa.Table.from_arrays(arrays, schema=INSTANCES))
        yield OutputFile(f"part-{partition_index:06d}.parquet{STAGING_SUFFIX}", data)
        yield row_count, pc.sum(table["count"]).as_py()
