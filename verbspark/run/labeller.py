"""Label instances with the senses and classes of a finished run."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.schemas import LABELS
from verbspark.run.directory import Run
from verbspark.run.edits import get_annotations
from verbspark.run.model_storage import load_model
from verbspark.senses.interface import SenseModel
from verbspark.senses.settings import InferenceSettings


@dataclass(frozen=True)
class Labeller:
    model_id: str
    model: SenseModel
    sense_ids: pa.Array  # by sense index
    class_ids: pa.Array  # by sense index
    sense_names: pa.Array  # by sense index
    edited_mask: pa.Array  # by sense index

    @classmethod
    def from_run(
        cls, run: Run, classes: str | None = None, inference: InferenceSettings | None = None
    ) -> "Labeller":
        """`classes` names a result of step 2. If step 2 has not run, class ids are null."""
        stage = run.get_labelling_stage(classes)
        table = run.read_table(stage).combine_chunks()
        class_ids = (
            pa.nulls(len(table), pa.string()) if stage == "senses" else table["verb_class"].chunk(0)
        )
        model_id = run.require_stage(stage)["model_id"]
        annotations = get_annotations(table)
        edited_mask = pc.greater(pc.list_value_length(annotations["edits"]), 0)
        model, sense_ids = load_model(run, inference), table["sense"].chunk(0)
        return cls(model_id, model, sense_ids, class_ids, annotations["name"], edited_mask)

    def label_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return `batch` with the columns of `schemas.LABELS` appended."""
        sense_indices, probabilities, known_argument_counts = self.model.predict(batch)
        is_unknown = sense_indices < 0
        rows = pa.array(sense_indices, mask=is_unknown)
        labels = [
            pa.repeat(self.model_id, len(batch)),
            self.sense_ids.take(rows),
            self.class_ids.take(rows),
            pa.array(probabilities, mask=is_unknown),
            pa.array(known_argument_counts.astype(np.int32)),
            self.sense_names.take(rows),
            self.edited_mask.take(rows),
        ]
        for field, column in zip(LABELS, labels, strict=True):
            batch = batch.append_column(field, column)
        return batch
