"""Apply edits to the induced senses, their profiles and their training labels."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.strings import find_indices
from verbspark.base.errors import VerbsparkError
from verbspark.base.plurals import format_count
from verbspark.editing.examples import bind_examples, collect_instances, is_bound
from verbspark.editing.rule_builder import RuleBuilder
from verbspark.run.directory import Run
from verbspark.run.edits import StoredEdit, record_reasons, save_edits
from verbspark.run.model_storage import write_profiles
from verbspark.run.training_labels import (
    LabelledInstances,
    append_labels,
    get_labels,
    serialize_labels,
)
from verbspark.runtime.engine import Broadcast, Dataset, Engine, OutputFile
from verbspark.runtime.reducers import DatasetBatches, SumReducer
from verbspark.runtime.store import StageWriter, compute_digest
from verbspark.senses.corrections.model import EditedModel, SenseMapping
from verbspark.senses.interface import SenseModel, TrainingLabels
from verbspark.senses.profiles import (
    ProfileCounts,
    SenseProfiles,
    build_profiles,
    count_profiles,
    rank_senses,
)

# The manifest entries whose induced values are kept under `induced`.
_INDUCED_KEYS = ("model_id", "verbs", "senses", "instances")
_FLOW_KEYS = ("induced", "donor", "sense")

log = logging.getLogger(__name__)


class UnboundExampleError(Exception):
    """The new edit of number `args[0]` quotes an instance that is absent, for reason `args[1]`."""


class _RelabelledFile(NamedTuple):
    name: str  # of the instance file
    induced: list[TrainingLabels]  # for each batch
    corrected: list[TrainingLabels]  # with working indices
    edited_rows: list[pa.RecordBatch]  # of the verbs that have rules


@dataclass(frozen=True)
class EditedSenses:
    edits: list[StoredEdit]
    model: EditedModel
    profiles: SenseProfiles
    reasons: dict[int, str]  # by edit number, why all or part of it does not apply
    engine: Engine
    files: Dataset  # of `_RelabelledFile`, persisted

    def write_induced_labels(self, writer: StageWriter, directory: str) -> None:
        labels = self.files.map_partitions(partial(_build_label_files, None))
        self.engine.write_files(labels, writer.directory / directory)

    def write_stage(self, run: Run, writer: StageWriter) -> None:
        """Add the edited tables to the `senses` stage, which has the induced metadata so far."""
        labels = self.files.map_partitions(partial(_build_label_files, self.model.mapping))
        self.engine.write_files(labels, writer.directory / "training_labels")
        self.files.unpersist()
        induced = {key: writer.metadata[key] for key in _INDUCED_KEYS}
        write_profiles(writer, self.profiles)
        tables = self.model.to_tables(self.profiles.senses["sense"].combine_chunks())
        for name, table in tables.items():
            writer.write_table(f"edits/{name}.parquet", table)
        metadata = self.model.compute_metadata(tables)
        content = [induced["model_id"], metadata["model_id"], [edit.entry for edit in self.edits]]
        writer.metadata |= metadata | {"model_id": compute_digest(content), "induced": induced}
        writer.metadata["edits"] = len(self.edits)
        log.info("senses: the run has %s", format_count(len(self.edits), "edit"))
        record_reasons(writer, self.edits, self.reasons)
        save_edits(run, self.edits)


def apply_edits(
    edits: Sequence[StoredEdit],
    model: SenseModel,
    profiles: SenseProfiles,
    instances: LabelledInstances,
) -> EditedSenses:
    """Apply `edits` to the induced `model`, its `profiles` and its labelled `instances`."""
    engine = instances.instances.engine
    quoted, sample = collect_instances(edits, model, instances)
    edits, example_reasons = bind_examples(edits, quoted)
    for edit in (edit for edit in edits if not is_bound(edit)):
        raise UnboundExampleError(edit.number, example_reasons[edit.number])
    builder = RuleBuilder(edits, model, profiles, quoted, sample)
    corrections = builder.build_corrections()
    relabel_files = partial(_relabel_files, engine.broadcast(corrections))
    files = instances.load_files(corrections.list_columns(model)).map_partitions(relabel_files)
    files = files.persist()
    edited_rows = DatasetBatches(engine, files.map_partitions(_iterate_edited_rows))
    flows = edited_rows.aggregate(_count_flows, {"flows": SumReducer(_FLOW_KEYS)}).get("flows")
    flow_rows = flows.to_pylist() if flows else []

    counts = _recount_profiles(builder, list(corrections.rules), edited_rows if flows else None)
    working_indices, senses = rank_senses(pa.table({"verb": builder.verbs}), counts)
    if not len(senses):
        raise VerbsparkError("the edits drop every verb of the run")
    mapping, origins = _trace_senses(builder, working_indices, flow_rows)
    sense_ids = pa.array(builder.sense_ids, pa.string()).take(working_indices)
    annotations = builder.inventory.build_annotations(
        sense_ids.to_pylist(), senses["verb"].to_pylist()
    )
    columns = dict(
        zip(profiles.senses.column_names, profiles.senses.take(origins).columns, strict=True)
    )
    columns |= {"sense": sense_ids, "count": senses["count"]}
    if "substitutes" in columns:  # they paraphrase the origin, and not a sense split from it
        is_created = working_indices >= len(profiles.senses)
        substitutes = columns["substitutes"]
        columns["substitutes"] = pc.if_else(
            is_created, pa.scalar([], substitutes.type), substitutes
        )
    senses = pa.table(
        columns | dict(zip(annotations.column_names, annotations.columns, strict=True))
    )
    return EditedSenses(
        edits,
        EditedModel(model, corrections, mapping, origins),
        build_profiles(counts, working_indices, senses),
        example_reasons | builder.inventory.reasons,
        engine,
        files,
    )


def _relabel_files(
    corrections: Broadcast, _: int, files: Iterator[tuple[str, list[pa.RecordBatch]]]
) -> Iterator[_RelabelledFile]:
    verbs = pa.array(list(corrections.value.rules), pa.string())
    for name, batches in files:
        result = _RelabelledFile(name, [], [], [])
        for batch in batches:
            induced = get_labels(batch)
            corrected, donors = corrections.value.correct_labels(batch, induced)
            result.induced.append(induced)
            result.corrected.append(corrected)
            rows = append_labels(batch.select(["particle", "voice", "args", "count"]), corrected)
            rows = rows.append_column("induced", batch["sense_index"])
            rows = rows.append_column("donor", pa.array(donors))
            rows = rows.filter(pc.is_in(batch["verb"], verbs))
            result.edited_rows.extend([rows] if len(rows) else [])
        yield result


def _iterate_edited_rows(_: int, files: Iterator[_RelabelledFile]) -> Iterator[pa.RecordBatch]:
    return (batch for file in files for batch in file.edited_rows)


def _count_flows(batch: pa.RecordBatch) -> dict[str, pa.Table]:
    columns = batch.select(["induced", "donor", "sense_index", "weight"])
    return {"flows": pa.table(columns).rename_columns([*_FLOW_KEYS, "count"])}


def _build_label_files(
    mapping: SenseMapping | None, _: int, files: Iterator[_RelabelledFile]
) -> Iterator[OutputFile]:
    """Without `mapping`, yield the induced labels."""
    for name, induced, corrected, _edited_rows in files:
        if mapping:
            pairs = zip(induced, corrected, strict=True)
            yield serialize_labels(name, [mapping.map_labels(a.sense_indices, b) for a, b in pairs])
        else:
            yield serialize_labels(name, induced)


def _recount_profiles(
    builder: RuleBuilder, verbs: list[str], edited_rows: DatasetBatches | None
) -> ProfileCounts:
    """Return the counts by working index. Only those of `verbs` are recounted."""
    profiles = builder.profiles
    is_replaced = np.isin(builder.verbs, [*verbs, *builder.dropped_verbs])
    counts = []
    for table in (profiles.patterns, profiles.fillers):
        indices = find_indices(table["sense"], profiles.senses["sense"])
        counts.append(table.set_column(0, "sense", [indices]).filter(~is_replaced[indices]))
    if edited_rows:
        fillers = profiles.fillers.filter(is_replaced[indices]).drop_columns("sense")
        fillers = SumReducer(("slot", "filler")).sum_rows(fillers)
        new_counts = count_profiles(edited_rows.engine, edited_rows, fillers)
        pairs = zip(counts, new_counts, strict=True)
        counts = [pa.concat_tables([old, new.cast(old.schema)]) for old, new in pairs]
    return ProfileCounts(*counts)


def _trace_senses(
    builder: RuleBuilder, working_indices: np.ndarray, flows: list[dict[str, Any]]
) -> tuple[SenseMapping, np.ndarray]:
    """Return `EditedModel.mapping` and `origins`, and mark the senses that lost instances.

    `working_indices` are the senses that remain. `flows` counts the relabelled verbs' instances.
    """
    sense_ids, inventory = builder.sense_ids, builder.inventory
    sense_indices = np.full(len(sense_ids), -1)
    sense_indices[working_indices] = np.arange(len(working_indices))
    # The largest flow is the last, and so determines both values.
    fallbacks, sources = np.full(len(sense_ids), -1), {}
    for flow in sorted(flows, key=lambda flow: flow["count"]):
        if flow["induced"] >= 0:
            fallbacks[flow["induced"]] = sense_indices[flow["sense"]]
            sources[flow["sense"]] = flow["induced"]
        if flow["donor"] >= 0:
            donor = inventory.resolve_id(sense_ids[flow["donor"]])
            if donor != sense_ids[flow["sense"]]:
                inventory.add_mark(donor, "reduced")
    induced_count = len(builder.profiles.senses)
    origins = [
        index
        if index < induced_count
        else sources.get(index, builder.verbs.index(builder.verbs[index]))
        for index in working_indices.tolist()
    ]
    fallbacks = np.where(sense_indices >= 0, sense_indices, fallbacks)
    return SenseMapping(sense_indices, fallbacks), np.array(origins, np.int64)
