"""Apply edits to the induced classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from verbspark.arrays.strings import find_indices
from verbspark.base.schemas import ANNOTATIONS, SENSES
from verbspark.editing.inventory import Inventory
from verbspark.run.directory import Run
from verbspark.run.edits import (
    CLASS_PREFIX,
    StoredEdit,
    get_annotations,
    load_edits,
    record_reasons,
)
from verbspark.runtime.store import StageWriter, compute_digest


class EditedClasses(NamedTuple):
    table: pa.Table  # `schemas.CLASSES`, with the `ANNOTATIONS` of each sense and of its class
    reasons: dict[int, str]  # by edit number, why all or part of it does not apply


def apply_class_edits(
    edits: Sequence[StoredEdit], senses: pa.Table, origins: np.ndarray, induced: pa.Table
) -> EditedClasses:
    """Classify the edited `senses`, which come from the rows `origins` of the `induced` classes."""
    sense_ids, induced_ids = senses["sense"].to_pylist(), induced["sense"].to_pylist()
    origin_ids = {sense: induced_ids[i] for sense, i in zip(sense_ids, origins, strict=True)}
    classes = dict(zip(induced_ids, induced["verb_class"].to_pylist(), strict=True))
    inventory, moved_senses = Inventory("class", classes.values()), set()
    for edit in edits:
        sense, class_id = edit.parameters.get("sense"), edit.parameters.get("class")
        if sense in origin_ids:  # a new sense starts in the current class of its origin
            classes.setdefault(sense, classes[origin_ids[sense]])
        if class_id is None:
            continue
        if edit.kind == "merge":
            inventory.merge_members(edit)
        elif edit.kind == "class" and "id" not in edit.entry:
            inventory.record_edit(edit, "class")
        elif edit.kind == "class" and inventory.require_ids(edit, class_id):
            inventory.record_edit(edit, None)
        elif sense in origin_ids and inventory.require_ids(edit, class_id):
            classes[sense] = class_id
            moved_senses.add(sense)
            inventory.add_mark(class_id, "class")

    class_ids = [inventory.resolve_id(classes.get(s) or classes[origin_ids[s]]) for s in sense_ids]
    distinct_ids = list(dict.fromkeys(class_ids))
    class_annotations = inventory.build_annotations(distinct_ids, [None] * len(distinct_ids))
    class_annotations = class_annotations.take(
        find_indices(pa.array(class_ids), pa.array(distinct_ids))
    )
    marks = zip(sense_ids, senses["edits"].to_pylist(), strict=True)
    sense_marks = [[*old, *["class"] * (sense in moved_senses)] for sense, old in marks]
    columns = {name: senses[name] for name in SENSES.names} | {"verb_class": class_ids}
    columns |= get_annotations(senses)
    columns["edits"] = pa.array(sense_marks, ANNOTATIONS.field("edits").type)
    columns |= {CLASS_PREFIX + name: class_annotations[name] for name in ANNOTATIONS.names}
    return EditedClasses(pa.table(columns), inventory.reasons)


def write_edited_classes(run: Run, stage: str, induced: pa.Table, writer: StageWriter) -> None:
    """Stage the table of `stage` in the edited `run`, given its `induced` classes."""
    # The class ids of a named result are unrelated to those that the edits refer to.
    edits = load_edits(run) if stage == "classes" else []
    origins = run.read_table("edits/origins")["induced_index"].to_numpy()
    table, reasons = apply_class_edits(edits, run.read_table("senses"), origins, induced)
    writer.write_table(f"{stage}/part-00000.parquet", table)
    class_ids = table["verb_class"].to_pylist()
    writer.metadata |= {
        "model_id": compute_digest([run.require_stage("senses")["model_id"], class_ids]),
        "classes": len(set(class_ids)),
    }
    record_reasons(writer, edits, reasons)
