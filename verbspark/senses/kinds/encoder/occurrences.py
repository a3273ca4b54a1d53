"""What the encoder model sees of an instance."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import hash_rows
from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.senses.arguments import Arguments
from verbspark.senses.frames import compute_frames

COLUMNS = (*ARGUMENT_COLUMNS, "form", "text", "start", "end")


def has_sentence(batch: pa.RecordBatch) -> np.ndarray:
    """Return a mask (instances,) of the rows of `batch` that locate their verb in a `text`."""
    has_span = pc.greater(batch["end"], batch["start"]).fill_null(False)
    return np.asarray(pc.and_(has_span, batch["text"].is_valid()))


def compute_keys(batch: pa.RecordBatch) -> np.ndarray:
    """Return a uint64 (instances,) that identifies an occurrence in any corpus and run."""
    return hash_rows(*(batch[name] for name in ("text", "verb", "start", "end")))


def fill_missing_sentences(batch: pa.RecordBatch, occurrences: pa.Table) -> pa.Table:
    """Return `text`, `start` and `end` of `occurrences`, which describe `batch`.

    A row without a sentence gets its words instead, subject first: `dog chase cat around house`.
    """
    spans = occurrences.select(["text", "start", "end"])
    if (is_complete := has_sentence(batch)).all():
        return spans
    rows = spans.to_pylist()
    incomplete_rows = batch.filter(~is_complete).to_pylist()
    for index, row in zip(np.flatnonzero(~is_complete), incomplete_rows, strict=True):
        before: list[str] = []
        after = [row["particle"]] if row["particle"] else []
        for argument in row["args"]:
            slot, filler = argument["slot"], argument["filler"]
            words = slot.split("_")[1:] if slot.startswith("prep_") else []
            words += [] if filler.startswith("<") else [filler]
            (before if slot == "subj" else after).extend(words)
        form, start = row["form"] or row["verb"], sum(len(word) + 1 for word in before)
        text = " ".join([*before, form, *after, "."])
        rows[index] = {"text": text, "start": start, "end": start + len(form)}
    return pa.Table.from_pylist(rows, spans.schema)


def describe_occurrences(batch: pa.RecordBatch) -> pa.Table:
    """Return `key`, `verb`, the lower-case `form`, `frame`, `text`, `start` and `end`."""
    frames = compute_frames(batch, Arguments.from_batch(batch)).frames
    return pa.table(
        {
            "key": compute_keys(batch),
            "verb": batch["verb"].cast(pa.string()),
            "form": pc.utf8_lower(batch["form"].cast(pa.string())),
            "frame": frames.cast(pa.string()),
            "text": batch["text"].cast(pa.large_string()),
            "start": batch["start"],
            "end": batch["end"],
        }
    )
