"""The stage `vectors`: the encoder's output for the sample, in files of whole verbs.

An occurrence is encoded once. A retry, `--overwrite` and `--from` all reuse it by its key.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from verbspark.arrays.lookup import Lookup, factorize_hashes, hash_rows
from verbspark.arrays.matrices import pack_rows
from verbspark.base.plurals import format_count
from verbspark.base.progress import Progress
from verbspark.runtime.engine import Broadcast, Dataset, Engine, OutputFile
from verbspark.runtime.storage import Directory, serialize_parquet
from verbspark.runtime.store import STAGING_SUFFIX, StageSpec, StageWriter, Store
from verbspark.senses.interface import FitContext, InstanceSource
from verbspark.senses.kinds.encoder.loading import EncoderReference, is_same_encoder
from verbspark.senses.kinds.encoder.sampling import select_sample
from verbspark.senses.kinds.encoder.settings import STAGE_NAME, EncoderSettings

# The fields of `network.VerbEncodings`.
_ENCODING_COLUMNS = ["vector", "early_vector", "substitute_ids"]
_SENTENCES_PER_TASK = {"cpu": 1000, "cuda": 16_000}
_TASKS_PER_SLOT = 4  # between two reports of progress
_ROWS_PER_FILE = 20_000

log = logging.getLogger(__name__)


class _Files(NamedTuple):
    directory: Directory
    names: list[str]


def write_vectors(
    instances: InstanceSource,
    settings: EncoderSettings,
    context: FitContext,
    encoder: EncoderReference,
) -> None:
    """Write the stage to `context.store` unless it is up to date. `encoder` has a fingerprint."""
    spec = StageSpec(
        STAGE_NAME,
        directories=(STAGE_NAME,),
        settings={"encoder": encoder.fingerprint}
        | {name: getattr(settings, name) for name in ("sample_scale", "min_verb_count", "seed")},
        dependencies=("extract",),
        overwrite=True,
    )
    if context.store.is_up_to_date(spec):
        return
    with context.store.write_stage(spec) as writer:
        engine, verbs = instances.engine, context.vocabulary.verbs
        sample = select_sample(instances, verbs, settings.sample_scale, settings.seed)
        scratch_directory = writer.scratch_directory / str(encoder.fingerprint)
        # --overwrite must repair any damage to this run, on Hadoop storage too.
        stored_files = [
            _list_stored_files(store, encoder, read_all=store is context.store)
            for store in filter(None, (context.store, context.previous_store))
        ]
        missing = _drop_encoded(sample, [*stored_files, _list_scratch_files(scratch_directory)])
        log.info(
            "%s: the sample has %s, of which %s to encode on the %s",
            STAGE_NAME,
            format_count(len(sample), "instance"),
            f"{len(missing):,}",
            {"cpu": "CPU", "cuda": "GPU"}[encoder.device],
        )
        _encode_occurrences(engine, missing, encoder, scratch_directory)
        sources = [*stored_files, _list_scratch_files(scratch_directory)]
        _write_verb_files(engine, sample.drop_columns(["text", "start", "end"]), sources, writer)
        writer.metadata |= {"instances": len(sample), "encoded": len(missing)}


def read_vectors(engine: Engine, store: Store, columns: list[str] | None = None) -> Dataset:
    """Return a record `(name, table)` of `columns` for each file of the stage in `store`."""
    files = _Files(store.directory, list(store.require_stage(STAGE_NAME)["files"]))
    return _read_tables(engine, files, columns)


def _list_stored_files(store: Store, encoder: EncoderReference, *, read_all: bool) -> _Files:
    """A stale stage serves too, since keys depend on the sentences alone."""
    manifest, names = store.read_manifest(STAGE_NAME), set()
    if manifest and is_same_encoder(encoder.fingerprint, manifest["settings"]["encoder"]):
        names = manifest["files"].keys() - store.find_damaged_files(manifest, read_all=read_all)
    return _Files(store.directory, sorted(names))


def _list_scratch_files(directory: Directory) -> _Files:
    names = [entry.name for entry in directory.list_files()]
    return _Files(directory, [name for name in names if name.endswith(STAGING_SUFFIX)])


def _drop_encoded(sample: pa.Table, sources: Sequence[_Files]) -> pa.Table:
    # With a selector, only the bytes of `key` are read and verified.
    keys = [
        directory.read_table(name, ["key"], _list_row_groups)["key"].to_numpy()
        for directory, names in sources
        for name in names
    ]
    is_encoded = np.isin(sample["key"].to_numpy(), np.concatenate([np.empty(0, np.uint64), *keys]))
    return sample.select(["key", "text", "start", "end"]).filter(~is_encoded)


def _list_row_groups(metadata: pq.FileMetaData) -> list[int]:
    return list(range(metadata.num_row_groups))


def _encode_occurrences(
    engine: Engine, occurrences: pa.Table, encoder: EncoderReference, directory: Directory
) -> None:
    """Write the encodings of `occurrences` under `directory`, in jobs that each survive a kill."""
    first_rows, sentences = factorize_hashes(hash_rows(occurrences["text"]))
    size = min(_SENTENCES_PER_TASK[encoder.device], len(first_rows) // engine.parallelism + 1)
    order = np.argsort(sentences, kind="stable")
    bounds = np.searchsorted(sentences[order], np.arange(0, len(first_rows) + size, size))
    tasks = [order[start:end] for start, end in pairwise(bounds)]
    tasks_per_job = _TASKS_PER_SLOT * engine.parallelism
    with Progress(STAGE_NAME, len(first_rows), "sentences") as progress:
        for start in range(0, len(tasks), tasks_per_job):
            tables = [occurrences.take(rows) for rows in tasks[start : start + tasks_per_job]]
            files = engine.parallelize(tables).map_partitions(partial(_encode_partition, encoder))
            engine.write_files(files, directory / uuid4().hex)
            progress.update(min((start + tasks_per_job) * size, len(first_rows)))


def _encode_partition(
    encoder: EncoderReference, index: int, tables: Iterator[pa.Table]
) -> Iterator[OutputFile]:
    for table in tables:
        encodings = map(pack_rows, encoder.load_network().encode_verbs(table))
        result = pa.table([table["key"], *encodings], ["key", *_ENCODING_COLUMNS])
        yield OutputFile(f"{index}{STAGING_SUFFIX}", _serialize_vectors(result))


def _write_verb_files(
    engine: Engine, sample: pa.Table, sources: Sequence[_Files], writer: StageWriter
) -> None:
    """Join `sample` with the encodings in `sources`. A file has all rows of its verbs."""
    first_rows, verb_codes = factorize_hashes(hash_rows(sample["verb"]))
    file_indices = np.unique(first_rows // _ROWS_PER_FILE, return_inverse=True)[1][verb_codes]
    file_count = int(file_indices.max()) + 1
    layout = engine.broadcast((sample, Lookup(sample["key"]), file_indices))
    shuffled = [
        _read_tables(engine, files, ["key", *_ENCODING_COLUMNS])
        .map_partitions(partial(_route_rows, layout))
        .shuffle(file_count)
        for files in sources
        if files.names
    ]
    rows = reduce(lambda left, right: left.union_partitions(right), shuffled)
    engine.write_files(
        rows.map_partitions(partial(_join_rows, layout)), writer.directory / STAGE_NAME
    )


def _read_tables(engine: Engine, files: _Files, columns: list[str] | None) -> Dataset:
    groups = engine.group_into_tasks(files.names, [1] * len(files.names), max_task_size=8)
    return engine.read_files(files.directory, groups).map_partitions(partial(_read_files, columns))


def _read_files(
    columns: list[str] | None, _: int, files: Iterator[tuple[str, Any]]
) -> Iterator[tuple[str, pa.Table]]:
    return ((name, pq.ParquetFile(file).read(columns, use_threads=False)) for name, file in files)


def _route_rows(
    layout: Broadcast, _: int, tables: Iterator[tuple[str, pa.Table]]
) -> Iterator[tuple[int, pa.Table]]:
    _sample, lookup, file_indices = layout.value
    for _name, table in tables:
        targets = np.append(file_indices, -1)[lookup.find_indices(table["key"])]
        for target in np.unique(targets[targets >= 0]):
            yield target, table.filter(targets == target)


def _join_rows(layout: Broadcast, index: int, parts: Iterator[pa.Table]) -> Iterator[OutputFile]:
    sample, lookup, _ = layout.value
    encodings = pa.concat_tables(parts)
    rows, first_rows = np.unique(lookup.find_indices(encodings["key"]), return_index=True)
    table = sample.take(rows)
    for name in _ENCODING_COLUMNS:
        table = table.append_column(name, encodings[name].take(first_rows))
    yield OutputFile(f"part-{index:05}.parquet{STAGING_SUFFIX}", _serialize_vectors(table))


def _serialize_vectors(table: pa.Table) -> pa.Buffer:
    return serialize_parquet(
        table, use_dictionary=["verb", "form", "frame"], write_statistics=False
    )
