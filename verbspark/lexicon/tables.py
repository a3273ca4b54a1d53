"""Senses and classes as nested Arrow tables, with the fields of the dataclasses in `entries`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.ranking import select_top_k
from verbspark.arrays.strings import encode_sorted, find_indices
from verbspark.lexicon.arrow_columns import build_lists, build_struct_lists, to_array
from verbspark.lexicon.counts import ProfileCounts
from verbspark.lexicon.sketches import Sketches, get_substitutes
from verbspark.lexicon.sparse_counts import SparseCounts, sum_counts
from verbspark.run.edits import CLASS_PREFIX, get_annotations

SPAN_TYPE = pa.struct({"slot": pa.string(), "start": pa.int32(), "end": pa.int32()})
EXAMPLE_TYPE = pa.struct(
    {"text": pa.string(), "start": pa.int32(), "end": pa.int32(), "args": pa.list_(SPAN_TYPE)}
    | {"source": pa.string(), "position": pa.int64(), "sentence": pa.string(), "count": pa.int64()}
    | {"frame": pa.string()}
)
NEIGHBOUR_TYPE = pa.struct(
    dict.fromkeys(["verb", "sense", "label"], pa.string()) | {"similarity": pa.float64()}
)

_MAX_CLASS_MATES = 8
_VERBS_PER_LABEL = 3


def build_sense_table(sketches: Sketches, all_senses: pa.Table) -> pa.Table:
    """Return the `Sense` fields of the senses in `sketches`, up to `slots`.

    `all_senses` has every sense of the run, and determines shares and class mates.
    """
    senses = sketches.counts.senses
    verb_codes, verbs = encode_sorted(all_senses["verb"])
    verb_counts = sum_counts(verb_codes, all_senses["count"].to_numpy(), len(verbs))
    shares = sketches.instance_counts / verb_counts[find_indices(senses["verb"], verbs)]
    return pa.table(
        {
            "verb": senses["verb"],
            "sense": senses["sense"],
            "label": sketches.build_sense_labels(),
            "substitutes": get_substitutes(senses),
            "count": senses["count"],
            "share": shares.round(4),
            "verb_class": senses["verb_class"],
            "class_mates": _find_class_mates(senses, all_senses),
            "frames": sketches.build_frame_lists(),
            "slots": sketches.build_slot_lists(),
        }
    )


def replace_classes(sense_table: pa.Table, senses: pa.Table) -> pa.Table:
    """Return `sense_table`, which has all senses, with the classes of the aligned `senses`."""
    columns = {"verb_class": senses["verb_class"], "class_mates": _find_class_mates(senses, senses)}
    return pa.table(
        {name: columns.get(name, sense_table[name]) for name in sense_table.column_names}
    )


def build_class_table(counts: ProfileCounts, sense_labels: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Return the `VerbClass` fields of the classes in `counts`, sorted by id.

    `sense_labels` (senses,) is aligned with `counts.senses`.
    """
    senses = counts.senses
    class_codes, class_ids = encode_sorted(senses["verb_class"], encode_nulls=True)
    sketches = Sketches(counts, class_codes, sharing_weight=2.0)
    top_verbs = _select_top_verbs(senses, class_codes, len(class_ids), _VERBS_PER_LABEL)
    rows = select_top_k(class_codes, np.log2(counts.instance_counts), len(senses))
    members = {"verb": senses["verb"], "sense": senses["sense"], "label": to_array(sense_labels)}
    members["count"] = senses["count"]
    members = {name: column.take(rows) for name, column in members.items()}
    first_members = senses.take(np.unique(class_codes, return_index=True)[1])
    annotations = get_annotations(first_members, CLASS_PREFIX)
    labels = sketches.build_labels(pc.binary_join(top_verbs, ", "))
    return pa.table(
        {
            "verb_class": class_ids,
            "label": pc.coalesce(annotations["name"], labels),
            "count": sketches.instance_counts,
            "members": build_struct_lists(class_codes[rows], len(class_ids), members),
            "frames": sketches.build_frame_lists(),
            "slots": sketches.build_slot_lists(),
            **annotations,
        }
    )


def _select_top_verbs(
    senses: pa.Table, class_codes: np.ndarray, class_count: int, max_verbs: int
) -> pa.ListArray:
    verb_codes, verbs = encode_sorted(senses["verb"])
    members = SparseCounts.from_coordinates(class_codes, verb_codes, senses["count"].to_numpy())
    rows = select_top_k(members.group_indices, np.log2(members.counts), max_verbs)
    top_verbs = verbs.take(members.item_indices[rows])
    return build_lists(members.group_indices[rows], class_count, top_verbs)


def _find_class_mates(senses: pa.Table, all_senses: pa.Table) -> pa.ListArray:
    class_codes, class_ids = encode_sorted(all_senses["verb_class"], encode_nulls=True)
    top_verbs = _select_top_verbs(all_senses, class_codes, len(class_ids), _MAX_CLASS_MATES + 1)
    top_verbs = top_verbs.take(find_indices(senses["verb_class"], class_ids))
    sense_indices, candidates = top_verbs.value_parent_indices().to_numpy(), top_verbs.flatten()
    has_class = senses["verb_class"].is_valid().take(sense_indices)
    is_other_verb = pc.not_equal(candidates, senses["verb"].take(sense_indices))
    mask = np.asarray(pc.and_(is_other_verb, has_class))
    rows = select_top_k(sense_indices, np.zeros(len(sense_indices)), _MAX_CLASS_MATES, mask)
    return build_lists(sense_indices[rows], len(senses), candidates.take(rows))
