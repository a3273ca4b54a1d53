"""The tables of the report's verb, class and word pages, with one row per page."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.strings import encode_sorted, find_indices
from verbspark.lexicon.arrow_columns import build_struct_lists, to_array
from verbspark.lexicon.headwords import build_phrasal_table
from verbspark.lexicon.sketches import Sketches
from verbspark.lexicon.sparse_counts import sum_counts

_MAX_WORDS = 50_000
_VERBNET_TYPE = pa.struct({"name": pa.string(), "verbs": pa.list_(pa.string())})


def build_verb_entries(sketches: Sketches, senses: pa.Table) -> pa.Table:
    """Return each verb with its rows of the entry table `senses`, and its merged `sketches`."""
    verb_sketches = Sketches(sketches.counts, encode_sorted(senses["verb"])[0])
    return (
        _nest_rows(senses, "verb", "senses")
        .append_column("frames", verb_sketches.build_frame_lists())
        .append_column("slots", verb_sketches.build_slot_lists())
    )


def build_class_entries(class_table: pa.Table, verbnet_matches: dict[str, Any]) -> pa.Table:
    """Append to `class_table` each class's value in `verbnet_matches`, or null."""
    matches = map(verbnet_matches.get, class_table["verb_class"].to_pylist())
    return class_table.append_column("verbnet", pa.array(matches, _VERBNET_TYPE))


def build_word_entries(sketches: Sketches) -> pa.Table:
    """Return the most frequent fillers in `sketches`, each with its senses by slot."""
    counts = sketches.counts
    order = np.argsort(-counts.filler_totals, kind="stable")
    filler_indices = np.sort(order[counts.word_mask[order]][:_MAX_WORDS])
    return pa.table(
        {
            "word": counts.filler_names.take(filler_indices),
            "count": counts.filler_totals[filler_indices],
            "slots": sketches.build_use_lists(filler_indices),
        }
    )


def build_thesaurus_entries(thesaurus: pa.Table) -> pa.Table:
    """Return each word of `thesaurus`, with a reading for each part of speech."""
    return _nest_rows(thesaurus[:_MAX_WORDS], "word", "readings")


def build_phrasal_entries(sketches: Sketches) -> pa.Table:
    """Return each phrasal verb in `sketches`, with its `senses` and their `sense_counts`."""
    table = build_phrasal_table(sketches.counts)
    keys = ["name", "verb", "particle", "count"]
    aggregations = [("sense", "list"), ("sense_count", "list")]
    table = table.group_by(keys, use_threads=False).aggregate(aggregations).sort_by("name")
    table = table.select([*keys, "sense_list", "sense_count_list"])
    return table.rename_columns([*keys, "senses", "sense_counts"])


def build_suggestion_entries(
    suggestions: list[dict[str, Any]], senses: pa.Table
) -> list[dict[str, Any]]:
    """Return `suggestions`, each with an excerpt of its first sense in the entry table `senses`."""
    first_senses = pa.array((item["senses"][0] for item in suggestions), pa.string())
    senses = senses.take(find_indices(first_senses, senses["sense"]))
    columns = {name: senses[name] for name in ("verb", "sense", "label", "count")}
    for name, length in (("frames", 4), ("examples", 2)):
        columns[name] = pc.list_slice(to_array(senses[name]), 0, length)
    pairs = zip(suggestions, pa.table(columns).to_pylist(), strict=True)
    return [suggestion | {"evidence": evidence} for suggestion, evidence in pairs]


def _nest_rows(table: pa.Table, key_column: str, list_column: str) -> pa.Table:
    """Group `table` by `key_column`. `list_column` has each group's rows by descending `count`."""
    key_codes, keys = encode_sorted(table[key_column])
    counts = table["count"].to_numpy()
    order = np.lexsort((-counts, key_codes))
    values = table.drop_columns(key_column)
    if (np.diff(order) != 1).any():  # avoids copying the large, usually sorted, entry table
        values = values.take(order)
    columns = dict(zip(values.column_names, values.columns, strict=True))
    return pa.table(
        {
            key_column: keys,
            "count": sum_counts(key_codes, counts, len(keys)),
            list_column: build_struct_lists(key_codes[order], len(keys), columns),
        }
    )
