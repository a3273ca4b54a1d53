"""Select a few concordance lines for each filler that a sense's entry lists, for the report."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import Lookup
from verbspark.arrays.ranking import argsort_integers, compute_group_ranks
from verbspark.arrays.strings import decode_dictionary
from verbspark.corpus.extraction import CLAUSE_FILLER
from verbspark.lexicon.arrow_columns import build_struct_lists, build_structs, to_array
from verbspark.lexicon.sentences import compute_sort_keys, get_base_names
from verbspark.lexicon.slurs import SlurList
from verbspark.lexicon.tables import SPAN_TYPE
from verbspark.senses.arguments import Arguments

_ARGUMENT_TYPE = pa.struct([*SPAN_TYPE, ("filler", pa.string())])
LINE_TYPE = pa.struct(
    {"text": pa.string(), "start": pa.int32(), "end": pa.int32(), "args": pa.list_(_ARGUMENT_TYPE)}
    | {"source": pa.string(), "position": pa.int64(), "sentence": pa.string(), "count": pa.int64()}
)
# These bound the size of the report: it has the lines of `_FILLER_BUDGET` fillers with `max_lines`
# each, or of more fillers with fewer.
_FILLER_BUDGET, _MAX_TOTAL_LINES = 90_000, 1_000_000
_INITIAL_FILLER_COUNT, _INITIAL_SLOT_COUNT = 6, 4  # as in `renderSenseCard` of entries.js


@dataclass(frozen=True)
class _TopLinesReducer:
    """Keeps the `max_lines` lowest `sort_key` of each `filler`. Faster than `TopKReducer`."""

    max_lines: int
    keys: tuple[str, ...] = ("filler",)

    def combine_rows(self, table: pa.Table) -> pa.Table:
        fillers = table["filler"].to_numpy()
        rows = np.argsort(table["sort_key"].to_numpy())
        rows = rows[argsort_integers(fillers[rows])]
        return table.take(rows[compute_group_ranks(fillers[rows]) < self.max_lines])

    finalize_rows = combine_rows


class LineSelector:
    """A `SentenceSelector` of the `max_lines` most readable lines of each filler in `sense_table`.

    Lines that contain `slurs` are omitted. A line is stored once, even for several fillers.
    """

    def __init__(self, sense_table: pa.Table, slurs: SlurList, max_lines: int) -> None:
        self.fillers, self.slurs = _index_listed_fillers(sense_table, max_lines), slurs
        self.reducer = _TopLinesReducer(max_lines)

    def rank_batch(self, batch: pa.RecordBatch, readability: np.ndarray) -> pa.Table:
        arguments = Arguments.from_batch(batch)
        sense_indices = arguments.repeat_per_argument(batch["sense_index"].to_numpy())
        filler_indices = self.fillers.find_indices(
            pa.array(sense_indices), arguments.slots, arguments.fillers
        )
        rows = arguments.instance_indices
        mask = (filler_indices >= 0) & np.asarray(batch["text"].is_valid())[rows]
        rows = rows[mask]
        sort_keys = compute_sort_keys(batch["probability"].to_numpy() + readability, batch)
        return pa.table({"row": rows, "filler": filler_indices[mask], "sort_key": sort_keys[rows]})

    def build_sentences(self, batch: pa.RecordBatch) -> pa.StructArray:
        arguments = batch["args"].flatten()
        fields = {name: decode_dictionary(arguments.field(name)) for name in _ARGUMENT_TYPE.names}
        fields |= {name: fields[name].fill_null(0) for name in ("start", "end")}
        columns = {name: batch[name] for name in LINE_TYPE.names}
        columns |= {name: batch[name].fill_null(0) for name in ("start", "end")}
        instance_indices = batch["args"].value_parent_indices().to_numpy()
        columns["args"] = build_struct_lists(instance_indices, len(batch), fields)
        columns["source"] = get_base_names(batch)
        return build_structs(columns, self.slurs.compute_mask(batch["text"])).cast(LINE_TYPE)


def _index_listed_fillers(sense_table: pa.Table, max_lines: int) -> Lookup:
    """Return the sense index, slot and filler of those in `sense_table["slots"]` that get lines.

    The fillers that a page shows initially have priority, and then the most frequent ones.
    """
    slot_lists = to_array(sense_table["slots"])
    slots = slot_lists.flatten()
    fillers = slots.field("fillers").flatten()
    counts = fillers.field("count").to_numpy()
    sense_indices = slot_lists.value_parent_indices().to_numpy()
    slot_rows = slots.field("fillers").value_parent_indices().to_numpy()
    # A page omits a slot whose only filler is a clause.
    is_clause = np.asarray(pc.equal(fillers.field("filler"), CLAUSE_FILLER))
    shown_slots = np.unique(slot_rows[~is_clause])
    initial_slots = shown_slots[
        compute_group_ranks(sense_indices[shown_slots]) < _INITIAL_SLOT_COUNT
    ]
    is_initial = np.isin(slot_rows, initial_slots)
    is_initial &= compute_group_ranks(slot_rows) < _INITIAL_FILLER_COUNT
    rows = np.lexsort((-counts, ~is_initial))
    line_budget = min(_FILLER_BUDGET * max_lines, _MAX_TOTAL_LINES)
    rows = rows[np.cumsum(np.minimum(counts[rows], max_lines)) <= line_budget]
    return Lookup(
        pa.array(sense_indices[slot_rows[rows]]),
        slots.field("slot").take(slot_rows[rows]),
        fillers.field("filler").take(rows),
    )
