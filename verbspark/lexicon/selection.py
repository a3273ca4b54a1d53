"""Select sentences for each sense by several criteria at once, in two passes over the instances.

The first pass ranks instance ids and the second reads the selected rows, so that no task builds or
transfers a sentence that is not stored.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from verbspark.arrays.lookup import Lookup, hash_rows
from verbspark.lexicon.arrow_columns import build_lists
from verbspark.lexicon.forms import FORM_COLUMNS, FORM_REDUCER, count_batch_forms
from verbspark.lexicon.sentences import EXAMPLE_COLUMNS, compute_readability
from verbspark.run.directory import Run
from verbspark.run.training_labels import LabelledInstances
from verbspark.runtime.engine import Broadcast, Engine
from verbspark.runtime.reducers import DatasetBatches, Reducer, SumReducer

_RANKING_COLUMNS = [
    name for name in EXAMPLE_COLUMNS if name not in ("particle", "voice", "args.end", "sentence")
]


class SentenceSelector(Protocol):
    @property
    def reducer(self) -> Reducer:
        """Keeps the selected ones among the rows of `rank_batch`."""

    def rank_batch(self, batch: pa.RecordBatch, readability: np.ndarray) -> pa.Table:
        """Return candidates with their `row` in `batch` and `sort_key`, lowest for the best."""

    def build_sentences(self, batch: pa.RecordBatch) -> pa.StructArray:
        """Return the stored form of each selected instance in `batch`, or null to omit it."""


class Selection(NamedTuple):
    sentences: dict[str, pa.ListArray]  # by selector: a list for each sense, best first
    is_sample: bool  # whether the model labelled only a sample of the instances
    forms: pa.Table | None  # as `count_verb_forms` returns


def select_sentences(
    engine: Engine,
    run: Run,
    selectors: Mapping[str, SentenceSelector],
    verbs: list[str] | None = None,
    *,
    include_forms: bool = False,
) -> Selection:
    """Apply `selectors` to the labelled instances of `run`, or to those of `verbs`.

    `include_forms` also counts the verbs' forms, and requires `verbs` to be None.
    """
    labelled = LabelledInstances.from_run(engine, run)
    ranking_columns = list(dict.fromkeys(_RANKING_COLUMNS + FORM_COLUMNS * include_forms))
    ranked_rows = labelled.to_dataset(ranking_columns, verbs)
    all_rows = labelled.to_dataset(EXAMPLE_COLUMNS, verbs)
    if verbs is not None:  # few enough to cache
        ranked_rows = all_rows = all_rows.persist()
    shared_selectors = engine.broadcast(selectors)
    reducers = {name: selector.reducer for name, selector in selectors.items()}
    reducers |= {"weighted": SumReducer(("is_weighted",)), "forms": FORM_REDUCER}
    map_batch = partial(_rank_batch, shared_selectors, include_forms)
    batches = DatasetBatches(engine, ranked_rows, labelled.instances.row_count)
    tables = batches.aggregate(map_batch, reducers)

    lookups, sort_keys = {}, {}
    for name in selectors:
        ids, rows = np.unique(tables[name]["id"].to_numpy(), return_index=True)
        lookups[name] = Lookup(pa.array(ids))
        sort_keys[name] = tables[name]["sort_key"].to_numpy()[rows]
    read_partition = partial(_read_sentences, shared_selectors, engine.broadcast(lookups))
    records = all_rows.map_partitions(read_partition).collect()
    if verbs is not None:
        all_rows.unpersist()

    sense_count, sentences = run.require_stage("senses")["senses"], {}
    for name in selectors:
        table = pa.concat_tables(record[name] for record in records)
        sense_indices = table["sense_index"].to_numpy()
        rows = np.lexsort((sort_keys[name][table["id_index"].to_numpy()], sense_indices))
        rows = rows[np.asarray(table["sentence"].is_valid())[rows]]
        sentences[name] = build_lists(
            sense_indices[rows], sense_count, table["sentence"].take(rows)
        )
    is_sample = bool(tables["weighted"]["is_weighted"].to_numpy().any())
    return Selection(sentences, is_sample, tables.get("forms"))


def _compute_instance_ids(batch: pa.RecordBatch) -> np.ndarray:
    return hash_rows(batch["source"], batch["position"], batch["token"])


def _rank_batch(
    selectors: Broadcast, include_forms: bool, batch: pa.RecordBatch
) -> dict[str, pa.Table]:
    is_weighted = (batch["weight"].to_numpy() > batch["count"].to_numpy()).any()
    tables = {"weighted": pa.table({"is_weighted": [int(is_weighted)], "count": [1]})}
    readability, ids = compute_readability(batch), _compute_instance_ids(batch)
    for name, selector in selectors.value.items():
        candidates = selector.rank_batch(batch, readability)
        candidate_ids = ids[candidates["row"].to_numpy()]
        tables[name] = candidates.drop_columns("row").append_column("id", [candidate_ids])
    return tables | ({"forms": count_batch_forms(batch)} if include_forms else {})


def _read_sentences(
    selectors: Broadcast, lookups: Broadcast, _: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[dict[str, pa.Table]]:
    for batch in batches:
        ids, tables = pa.array(_compute_instance_ids(batch)), {}
        for name, selector in selectors.value.items():
            id_indices = lookups.value[name].find_indices(ids)
            instances = batch.take(rows := np.flatnonzero(id_indices >= 0))
            columns = [
                instances["sense_index"],
                id_indices[rows],
                selector.build_sentences(instances),
            ]
            tables[name] = pa.table(columns, ["sense_index", "id_index", "sentence"])
        yield tables
