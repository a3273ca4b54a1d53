"""Replace the text of a very long sentence with an excerpt around each verb.

Every instance has a copy of its text, so whole sentences take space quadratic in their length.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.corpus import limits


def truncate_long_texts(instances: pa.RecordBatch) -> pa.RecordBatch:
    """Truncate each `text` of over `MAX_TEXT_CHARACTERS`, and shift the offsets to match.

    An argument outside the excerpt gets a null `start` and `end`.
    """
    texts = instances["text"]
    if np.diff(columns.get_string_buffers(texts.dictionary)[0]).max(initial=0) <= (
        limits.MAX_TEXT_CHARACTERS  # a character has at least one byte
    ):
        return instances
    lengths = columns.expand_to_rows(texts, pc.utf8_length(texts.dictionary))
    rows = np.flatnonzero(lengths > limits.MAX_TEXT_CHARACTERS)
    starts, ends = instances["start"].to_numpy(), instances["end"].to_numpy()
    shifts, max_ends = np.zeros(len(instances), np.int32), lengths.copy()
    sentences, codes, excerpts = texts.dictionary.to_pylist(), columns.get_codes(texts), []
    for row in rows.tolist():
        sentence = sentences[codes[row]]
        start, end = _find_excerpt_bounds(sentence, int(starts[row]), int(ends[row]))
        shifts[row], max_ends[row] = start, end
        excerpts.append(sentence[start:end])
    texts = columns.replace_rows(texts, rows, columns.from_values(excerpts))
    changes = {
        "text": columns.take_rows(texts, np.arange(len(texts))),  # compacts the dictionary
        "start": pa.array(starts - shifts),
        "end": pa.array(ends - shifts),
        "args": _shift_argument_spans(instances["args"], shifts, max_ends),
    }
    return pa.record_batch(dict(zip(instances.column_names, instances, strict=True)) | changes)


def _find_excerpt_bounds(sentence: str, verb_start: int, verb_end: int) -> tuple[int, int]:
    """Return the bounds of the verb's context in `sentence`, at spaces if it has any."""
    start = max(verb_start - limits.EXCERPT_CONTEXT_CHARACTERS, 0)
    end = min(verb_end + limits.EXCERPT_CONTEXT_CHARACTERS, len(sentence))
    if start and (space := sentence.find(" ", start - 1, verb_start)) >= 0:
        start = space + 1
    if end < len(sentence) and (space := sentence.rfind(" ", verb_end, end + 1)) >= 0:
        end = space
    return start, end


def _shift_argument_spans(
    args: pa.ListArray, shifts: np.ndarray, max_ends: np.ndarray
) -> pa.ListArray:
    """Subtract `shifts` from the spans in `args`. It and `max_ends` have shape (instances,)."""
    rows = args.value_parent_indices().to_numpy()
    fields = dict(zip(args.type.value_type.names, args.values.flatten(), strict=True))
    spans = {name: fields[name].to_numpy() for name in ("start", "end")}
    is_outside = (spans["start"] < shifts[rows]) | (spans["end"] > max_ends[rows])
    fields |= {name: pa.array(spans[name] - shifts[rows], mask=is_outside) for name in spans}
    values = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.ListArray.from_arrays(args.offsets, values)
