"""Find the instances that edits quote, and sample the verbs that are split by examples."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import hash_rows
from verbspark.arrays.ranking import compute_group_ranks
from verbspark.base.schemas import ARGUMENT_COLUMNS, INSTANCES
from verbspark.run.edits import StoredEdit
from verbspark.run.training_labels import LABEL_SCHEMA, LabelledInstances
from verbspark.runtime.reducers import TopKReducer
from verbspark.senses.interface import SenseModel

_EXAMPLE_KEYS = ("examples", "counterexamples")
_SAMPLE_SIZE = 50  # for each sense
_COLUMNS = (*ARGUMENT_COLUMNS, "position", "token", "form", "text", "start", "end")
_SCHEMA = pa.schema([*INSTANCES, *LABEL_SCHEMA, ("hash", pa.int64())])
_ORDER = (("hash", "descending"),)


def collect_instances(
    edits: Sequence[StoredEdit], model: SenseModel, instances: LabelledInstances
) -> tuple[pa.Table, pa.Table]:
    """Return the labelled `instances` in the sentences that `edits` quote, and the sample."""
    edits = [edit for edit in edits if "examples" in edit.parameters]
    if not edits:
        return _SCHEMA.empty_table(), _SCHEMA.empty_table()
    texts = [x["text"] for edit in edits for k in _EXAMPLE_KEYS for x in edit.parameters.get(k, [])]
    split_verbs = [edit.parameters["verb"] for edit in edits if edit.kind == "split"]
    columns = list(dict.fromkeys([*_COLUMNS, *model.required_columns]))
    batches = instances.to_batches(columns, [edit.parameters["verb"] for edit in edits])
    reducers = {
        "quoted": TopKReducer(("verb", "text", "start"), (("weight", "descending"), *_ORDER), 1),
        "sample": TopKReducer(("sense_index",), _ORDER, _SAMPLE_SIZE),
    }
    select_rows = partial(_select_rows, pa.array(texts), pa.array(split_verbs, pa.string()))
    tables = batches.aggregate(select_rows, reducers)
    return tables.get("quoted", _SCHEMA.empty_table()), tables.get("sample", _SCHEMA.empty_table())


def _select_rows(texts: pa.Array, verbs: pa.Array, batch: pa.RecordBatch) -> dict[str, pa.Table]:
    hashes = (hash_rows(batch["text"], batch["position"], batch["token"]) >> 40).astype(np.int64)
    batch = batch.append_column("hash", pa.array(hashes))
    batch = batch.set_column(
        batch.column_names.index("start"), "start", batch["start"].fill_null(0)
    )
    senses = batch["sense_index"].to_numpy()
    is_eligible = (senses >= 0) & np.asarray(pc.is_in(batch["verb"], verbs))
    candidates = np.flatnonzero(is_eligible)
    candidates = candidates[np.lexsort((-hashes[candidates], senses[candidates]))]
    selections = {
        "quoted": batch.filter(pc.is_in(batch["text"], texts)),
        "sample": batch.take(candidates[compute_group_ranks(senses[candidates]) < _SAMPLE_SIZE]),
    }
    return {
        name: pa.Table.from_pylist(rows.to_pylist(), _SCHEMA)
        for name, rows in selections.items()
        if len(rows)
    }


def bind_examples(
    edits: Sequence[StoredEdit], quoted: pa.Table
) -> tuple[list[StoredEdit], dict[int, str]]:
    """Replace the examples of `edits` by their instances in `quoted`, where those exist.

    Also return a reason for each edit that needs an absent instance. A split does not, once it
    has stored the instance.
    """
    instances = defaultdict(list)
    for row in quoted.select(INSTANCES.names).to_pylist():
        instances[row["verb"], row["text"]].append({k: v for k, v in row.items() if v is not None})
    bound_edits, reasons = [], {}
    for edit in edits:
        parameters = dict(edit.parameters)
        for key in parameters.keys() & _EXAMPLE_KEYS:
            examples: dict[tuple[str, Any], dict[str, Any]] = {}
            for example in parameters[key]:
                candidates = instances[parameters["verb"], example["text"]]
                matches = [c for c in candidates if c["start"] == example.get("start", c["start"])]
                if not matches and not (edit.kind == "split" and _is_instance(example)):
                    offset = f" at start = {example['start']}" if candidates else ""
                    reasons[edit.number] = (
                        f"the corpus has no instance of {parameters['verb']!r}{offset} in "
                        + ("the sentence" if _is_instance(example) else repr(example["text"]))
                    )
                examples |= {(x["text"], x.get("start")): x for x in matches or [example]}
            parameters[key] = list(examples.values())
        bound_edits.append(replace(edit, parameters=parameters))
    return bound_edits, reasons


def is_bound(edit: StoredEdit) -> bool:
    """Return whether every example of `edit` is an instance."""
    return all(_is_instance(x) for key in _EXAMPLE_KEYS for x in edit.parameters.get(key, []))


def _is_instance(example: dict[str, Any]) -> bool:
    return "args" in example
