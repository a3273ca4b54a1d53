"""The first pass over the instances: counts of verbs, slots and fillers."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.reducers import Batches, SumReducer
from verbspark.senses.arguments import Arguments
from verbspark.senses.sampler.shard import estimate_sampling_costs
from verbspark.senses.settings import SenseSettings

_FEW_VERBS = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Vocabulary:
    """Each table is sorted by its string columns."""

    verbs: pa.Table  # verb, count, work (capped count of its instances that have arguments)
    slots: pa.Table  # slot, count
    fillers: pa.Table  # slot, filler, count: the `max_features` most frequent
    dropped: dict[str, int]  # what the cutoffs excluded


def count_vocabulary(instances: Batches, settings: SenseSettings) -> Vocabulary:
    """Count `instances`, and apply the cutoffs in `settings`."""
    reducers = {
        "verbs": SumReducer(("verb",)),
        "slots": SumReducer(("slot",)),
        "fillers": SumReducer(("slot", "filler"), limit=settings.max_features),
    }
    tables = instances.aggregate(_count_batch, reducers)
    verbs, slots, fillers = (tables[name] for name in reducers)
    frequent_verbs = verbs.filter(
        (pc.field("count") >= settings.min_verb_count) & (pc.field("work") > 0)
    )
    if not len(slots):
        raise VerbsparkError("no verb in the corpus has an argument, so there is nothing to model")
    if not len(frequent_verbs):
        raise VerbsparkError(
            f"no verb with arguments occurs {settings.min_verb_count} times (the most frequent of "
            f"{len(verbs)} verbs occurs {pc.max(verbs['count'])} times): lower --min-verb-count, "
            "or use a larger corpus"
        )
    rare_count = len(verbs.filter(pc.field("count") < settings.min_verb_count))
    if rare_count and len(frequent_verbs) < _FEW_VERBS:
        message = "senses: modelling only %d of %d verbs; lower --min-verb-count (%d) for more"
        log.warning(message, len(frequent_verbs), len(verbs), settings.min_verb_count)
    frequent_fillers = fillers.filter(pc.field("count") >= settings.min_feature_count)
    dropped = {
        "verbs": len(verbs) - len(frequent_verbs),
        "instances": _sum_counts(verbs) - _sum_counts(frequent_verbs),
        "arguments_made_unknown": _sum_counts(slots) - _sum_counts(frequent_fillers),
    }
    return Vocabulary(frequent_verbs, slots, fillers, dropped)


def _count_batch(batch: pa.RecordBatch) -> dict[str, pa.Table]:
    arguments, counts = Arguments.from_batch(batch), batch["count"].to_numpy()
    costs = estimate_sampling_costs(counts) * (np.diff(arguments.offsets) > 0)
    columns = [arguments.slots, arguments.fillers, arguments.repeat_per_argument(counts)]
    fillers = SumReducer(("slot", "filler")).combine_rows(
        pa.table(columns, ["slot", "filler", "count"])
    )
    return {
        "verbs": pa.table({"verb": batch["verb"], "count": counts, "work": costs}),
        "slots": fillers.drop_columns("filler"),
        "fillers": fillers,
    }


def _sum_counts(table: pa.Table) -> int:
    return pc.sum(table["count"], min_count=0).as_py()
