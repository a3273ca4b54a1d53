"""Pattern and filler counts for each sense: the output of step 1 that step 2 reads."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import Lookup
from verbspark.runtime.engine import Broadcast, Engine
from verbspark.runtime.reducers import Batches, SumReducer
from verbspark.senses.arguments import Arguments

# Limits driver memory to a few hundred MB on the largest corpora.
MAX_FILLER_ROWS = 10_000_000


@dataclass(frozen=True)
class SenseProfiles:
    """All tables are in the order of `senses`: by verb, then by descending count."""

    senses: pa.Table  # schemas.SENSES, then the model's sense attributes
    patterns: pa.Table  # sense, pattern, particle, voice, count
    fillers: pa.Table  # sense, slot, filler, count

    def rename_senses(self, sense_ids: pa.Array) -> "SenseProfiles":
        """Return a copy in which row i of `senses` has the id `sense_ids[i]`."""
        lookup = Lookup(self.senses["sense"])
        return SenseProfiles(
            *(
                table.set_column(
                    table.column_names.index("sense"),
                    "sense",
                    sense_ids.take(lookup.find_indices(table["sense"])),
                )
                for table in (self.senses, self.patterns, self.fillers)
            )
        )


class ProfileCounts(NamedTuple):
    """The tables of `SenseProfiles`, with a sense index in `sense` instead of an id."""

    patterns: pa.Table
    fillers: pa.Table


def count_profiles(engine: Engine, instances: Batches, fillers: pa.Table) -> ProfileCounts:
    """Sum `weight` by `sense_index` and pattern, and by `sense_index` and filler.

    `instances` has `ARGUMENT_COLUMNS` and those two columns. Only the (`slot`, `filler`) pairs in
    `fillers` are counted.
    """
    reducers = {
        "patterns": SumReducer(("sense", "pattern", "particle", "voice")),
        "fillers": SumReducer(("cell",), limit=MAX_FILLER_ROWS),
    }
    filler_lookup = engine.broadcast(Lookup(fillers["slot"], fillers["filler"]))
    tables = instances.aggregate(partial(_count_batch, filler_lookup), reducers)
    cells = tables["fillers"]["cell"].to_numpy()
    filler_counts = fillers.select(["slot", "filler"]).take(cells & 0xFFFFFFFF)
    # In a weighted sample, one observation says only that the filler occurs. Only the others are
    # scaled up, or every rare filler would look frequent.
    weights, observed = (tables["fillers"][name].to_numpy() for name in ("count", "observed"))
    estimates = weights - (weights - observed) // np.maximum(observed, 1)
    filler_counts = filler_counts.append_column("count", [estimates])
    return ProfileCounts(tables["patterns"], filler_counts.add_column(0, "sense", [cells >> 32]))


def _count_batch(filler_lookup: Broadcast, batch: pa.RecordBatch) -> dict[str, pa.Table]:
    senses, weights = batch["sense_index"].to_numpy(), batch["weight"].to_numpy()
    arguments = Arguments.from_batch(batch)
    patterns = {"sense": senses, "pattern": arguments.compute_patterns()}
    patterns |= {"particle": batch["particle"], "voice": batch["voice"], "count": weights}
    filler_indices = filler_lookup.value.find_indices(arguments.slots, arguments.fillers)
    argument_senses = arguments.repeat_per_argument(senses).astype(np.int64)
    keep_mask = (filler_indices >= 0) & (argument_senses >= 0)
    fillers = {
        "cell": (argument_senses << 32 | filler_indices)[keep_mask],
        "count": arguments.repeat_per_argument(weights)[keep_mask],
        "observed": arguments.repeat_per_argument(batch["count"].to_numpy())[keep_mask],
    }
    return {"patterns": pa.table(patterns).filter(senses >= 0), "fillers": pa.table(fillers)}


def rank_senses(attributes: pa.Table, counts: ProfileCounts) -> tuple[np.ndarray, pa.Table]:
    """Sort the senses by verb and descending count, omit the empty ones, and assign ids.

    `attributes` has a row for each sense index. Returns the sense indices in sorted order, and
    the `senses` table of `SenseProfiles`.
    """
    sizes = np.zeros(len(attributes), np.int64)
    np.add.at(sizes, counts.patterns["sense"].to_numpy(), counts.patterns["count"].to_numpy())
    verb_codes = attributes["verb"].combine_chunks().dictionary_encode().indices.to_numpy()
    sense_indices = np.lexsort((-sizes, verb_codes))
    sense_indices = sense_indices[sizes[sense_indices] > 0]
    verb_codes, attributes = verb_codes[sense_indices], attributes.take(sense_indices)
    ranks = np.arange(len(sense_indices)) - np.searchsorted(verb_codes, verb_codes) + 1
    ids = pc.binary_join_element_wise(attributes["verb"], pa.array(ranks).cast(pa.string()), ".")
    columns = {"verb": attributes["verb"], "sense": ids, "count": sizes[sense_indices]}
    return sense_indices, pa.table(columns | {n: attributes[n] for n in attributes.column_names})


def build_profiles(
    counts: ProfileCounts, sense_indices: np.ndarray, senses: pa.Table
) -> SenseProfiles:
    """Sort `counts` and replace its sense indices by ids, given the result of `rank_senses`."""
    rows_by_index = np.full(sense_indices.max(initial=-1) + 1, -1, np.int32)
    rows_by_index[sense_indices] = np.arange(len(sense_indices))

    def sort_by_sense(table: pa.Table) -> pa.Table:
        rows = rows_by_index[table["sense"].to_numpy()]
        order = np.argsort(rows, kind="stable")
        return table.take(order).set_column(0, "sense", senses["sense"].take(rows[order]))

    return SenseProfiles(senses, *map(sort_by_sense, counts))
