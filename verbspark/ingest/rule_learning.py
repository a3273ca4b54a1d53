"""Learn the rules that depend on the whole corpus from staged instances, and apply them there."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from verbspark.corpus.learned_rules import EVIDENCE_COLUMNS, Evidence, apply_learned_rules
from verbspark.corpus.settings import CorpusSettings, LearnedRules
from verbspark.ingest.table_buffer import TableBuffer
from verbspark.run.instance_files import read_instance_file, serialize_instances
from verbspark.run.instances import BYTES_PER_TASK
from verbspark.runtime.engine import Broadcast, Engine, OutputFile
from verbspark.runtime.parquet_files import VerifiedFile
from verbspark.runtime.storage import Directory

_REWRITTEN_DIRECTORY = "rewritten"
_DERIVED_COLUMNS = ("verb", "particle")

log = logging.getLogger(__name__)


def learn_and_apply_rules(
    engine: Engine,
    directory: Directory,
    buffer: TableBuffer,
    settings: CorpusSettings,
    *,
    has_old_rules: bool,
) -> LearnedRules:
    """Learn rules from the instance files in `directory` and `buffer`, and apply them.

    Files that they change are replaced, and the tables of `buffer` are written to `directory`.
    `has_old_rules` means that some files were copied from a run with rules of its own.
    """
    entries = [entry for entry in directory.list_files() if not entry.name.startswith(".")]
    names, sizes = [entry.name for entry in entries], [entry.size for entry in entries]
    files = engine.read_files(directory, engine.group_into_tasks(names, sizes, BYTES_PER_TASK))
    evidence = Evidence()
    for task_evidence in files.map_partitions(_count_evidence).collect():
        evidence.add_evidence(task_evidence)
    for table in buffer.tables.values():
        for batch in _select_evidence_columns(table).combine_chunks().to_batches():
            evidence.add_batch(batch)
    rules = evidence.learn_rules(settings.lemmas.values())
    for name, table in rules.items():
        log.info("extract: learned %s rules for %s", f"{len(table):,}", name)
    if is_rewritten := bool(rules) or has_old_rules:
        outputs = files.map_partitions(partial(_rewrite_files, engine.broadcast(rules)))
        names = engine.write_files(outputs, directory / _REWRITTEN_DIRECTORY)
        directory.move_files({f"{_REWRITTEN_DIRECTORY}/{name}": name for name in names})
    if buffer.tables:
        tables = engine.parallelize(list(buffer.tables.items()))
        write_tables = partial(_write_tables, rules if is_rewritten else None)
        engine.write_files(tables.map_partitions(write_tables), directory)
    return rules


def _select_evidence_columns(table: pa.Table) -> pa.Table:
    def select_fields(args: pa.ListArray) -> pa.ListArray:
        names = [name.removeprefix("args.") for name in EVIDENCE_COLUMNS if "." in name]
        values = pa.StructArray.from_arrays(list(map(args.values.field, names)), names)
        return pa.ListArray.from_arrays(args.offsets, values)

    args = pa.chunked_array(list(map(select_fields, table["args"].chunks)))
    return table.select([n for n in EVIDENCE_COLUMNS if "." not in n]).append_column("args", args)


def _write_tables(
    rules: LearnedRules | None, _: int, tables: Iterator[tuple[str, pa.Table]]
) -> Iterator[OutputFile]:
    """Yield a file for each of `tables`. Unlike None, empty `rules` undo any earlier ones."""
    for name, table in tables:
        if rules is None:
            yield OutputFile(name, serialize_instances(table))
        else:
            yield _build_file(name, table.to_batches(), rules)


def _build_file(name: str, batches: Iterable[pa.RecordBatch], rules: LearnedRules) -> OutputFile:
    table = pa.Table.from_batches(apply_learned_rules(batch, rules) for batch in batches)
    return OutputFile(name, serialize_instances(table))


def _count_evidence(_: int, files: Iterator[tuple[str, VerifiedFile]]) -> Iterator[Evidence]:
    evidence = Evidence()
    for _name, file in files:
        for batch in read_instance_file(file, EVIDENCE_COLUMNS):
            evidence.add_batch(batch)
    yield evidence


def _rewrite_files(
    rules: Broadcast, _: int, files: Iterator[tuple[str, VerifiedFile]]
) -> Iterator[OutputFile | str]:
    """Yield the new content, and then the name, of each of `files` that `rules` change."""
    for name, file in files:
        old_batches = read_instance_file(file, (*EVIDENCE_COLUMNS, *_DERIVED_COLUMNS))
        if any(
            _is_changed(batch, apply_learned_rules(batch, rules.value)) for batch in old_batches
        ):
            yield _build_file(name, read_instance_file(file, None), rules.value)
            yield name


def _is_changed(old: pa.RecordBatch, new: pa.RecordBatch) -> bool:
    pairs = [(old["verb"], new["verb"])]  # a joined particle changes the verb too
    pairs.append((old["args"].values.field("slot"), new["args"].values.field("slot")))
    return any(not a.dictionary_decode().equals(b.dictionary_decode()) for a, b in pairs)
