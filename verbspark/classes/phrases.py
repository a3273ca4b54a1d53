"""The multiword lemmas under which a verb lexicon might list a sense: `give_up`, `rely_on`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import Lookup
from verbspark.classes.counts import build_sense_count_matrix
from verbspark.senses.profiles import SenseProfiles

_PREPOSITION_PREFIX = "prep_"


def list_sense_phrases(profiles: SenseProfiles) -> list[list[str]]:
    """Return the phrases of each sense in `profiles`, longest first.

    A phrase joins the verb with the sense's majority particle, object or preposition.
    """
    objects = profiles.fillers.filter(pc.field("slot") == "dobj")
    counts, slots = build_sense_count_matrix(profiles, "slots")
    cells = counts.tocoo()
    senses = profiles.senses["sense"].take(cells.row)
    obliques = pa.table({"sense": senses, "slot": slots.take(cells.col), "count": cells.data})
    obliques = obliques.filter(pc.starts_with(obliques["slot"], _PREPOSITION_PREFIX))
    columns = (
        profiles.senses["verb"],
        find_majority_values(profiles, profiles.patterns, "particle"),
        find_majority_values(profiles, objects, "filler"),
        pc.utf8_slice_codeunits(
            find_majority_values(profiles, obliques, "slot"), len(_PREPOSITION_PREFIX)
        ),
    )
    phrases = []
    for verb, particle, noun, preposition in zip(
        *(column.to_pylist() for column in columns), strict=True
    ):
        first = particle or noun
        suffixes = [(first, preposition), (first,), (noun,), (None if particle else preposition,)]
        phrases.append(["_".join((verb, *words)) for words in suffixes if all(words)])
    return phrases


def find_majority_values(profiles: SenseProfiles, table: pa.Table, column: str) -> pa.Array:
    """Return each sense's value of `table[column]` in over half of its instances, or null."""
    table = table.filter(pc.field(column).is_valid())
    table = table.group_by(["sense", column], use_threads=False).aggregate([("count", "sum")])
    sense_indices = Lookup(profiles.senses["sense"]).find_indices(table["sense"])
    thresholds = profiles.senses["count"].to_numpy()[sense_indices] / 2
    majority_rows = np.flatnonzero(table["count_sum"].to_numpy() > thresholds)
    rows = np.full(len(profiles.senses), -1)
    rows[sense_indices[majority_rows]] = majority_rows
    values = table[column].cast(pa.string()).combine_chunks()
    return values.take(pa.array(rows, mask=rows < 0))
