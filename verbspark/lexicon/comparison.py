"""Rank the verbs, senses, frames and fillers that are distinctive of each of two corpora."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import xlogy

from verbspark.arrays.strings import decode_dictionary, encode_sorted, find_indices
from verbspark.base.options import format_flag
from verbspark.base.plurals import format_count
from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.lexicon.arrow_columns import join_strings, to_array
from verbspark.lexicon.formatting import format_slot_title, get_base_name, normalize_user_input
from verbspark.lexicon.lexicon import Lexicon, NotInLexiconError
from verbspark.lexicon.sentences import (
    EXAMPLE_COLUMNS,
    append_examples,
    compute_frame_names,
    compute_readability,
    compute_sort_keys,
)
from verbspark.lexicon.slurs import SlurList
from verbspark.lexicon.sparse_counts import sum_counts
from verbspark.run.directory import Run
from verbspark.run.training_labels import LabelledInstances
from verbspark.runtime.engine import Broadcast, Dataset, Engine
from verbspark.runtime.reducers import (
    Batches,
    DatasetBatches,
    SumReducer,
    TopKReducer,
    combine_tables,
)
from verbspark.senses.arguments import Arguments
from verbspark.senses.registry import build_sense_settings
from verbspark.senses.settings import InferenceSettings

_CATEGORIES = ("verbs", "senses", "frames", "fillers")
_MIN_KEYNESS = 10.83  # p < 0.001
_COUNT_REDUCERS = dict.fromkeys(_CATEGORIES, SumReducer(("name",), limit=2_000_000))
_EXAMPLE_REDUCER = TopKReducer(("name",), (("sort_key", "ascending"),), 1)

log = logging.getLogger(__name__)


def compute_keyness(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return (items,): the log likelihood ratio G² (Dunning 1993) of `counts` out of `totals`.

    Both are (2, items). The sign is positive where the first corpus has the higher share.
    """
    counts, totals = counts.astype(float), totals.astype(float)
    # `counts` can exceed `totals`, since an instance can have the same filler twice.
    observed = np.stack([counts, np.maximum(totals - counts, 0)])
    margins = observed.sum(0, keepdims=True) * observed.sum(1, keepdims=True)
    ratios = observed * observed.sum((0, 1)) / np.maximum(margins, 1)
    sign = np.sign(counts[0] * totals[1] - counts[1] * totals[0])
    return sign * 2 * xlogy(observed, ratios).sum((0, 1))


def compare_corpora(
    engine: Engine,
    lexicon: Lexicon,
    other_run: Run,
    verb: str | None = None,
    max_rows: int = 20,
    slurs: SlurList | None = None,
    inference: InferenceSettings | None = None,
) -> dict[str, Any]:
    """Return the result of `compare --json` for `lexicon.run` and `other_run`.

    Both are labelled by the model of `lexicon`. `verb` restricts the comparison to its instances,
    and each list has up to `max_rows` items. No example contains `slurs` (default: the run's).
    """
    runs, slurs = (lexicon.run, other_run), slurs or SlurList.from_run(lexicon.run)
    other_rules = other_run.get_extraction_rules()
    for name, value in lexicon.run.get_extraction_rules().items():
        if name != "learned" and other_rules.get(name, value) != value:
            log.warning(
                "compare: the runs differ in %s, which may bias the result", format_flag(name)
            )
    verb = None if verb is None else normalize_user_input(verb).lower()
    verbs = None if verb is None else [verb]
    count_datasets, example_datasets = zip(
        *(_label_corpus(engine, run, lexicon.run, verbs, inference) for run in runs), strict=True
    )
    sense_ids = engine.broadcast(to_array(lexicon.senses["sense"]))
    count_tables = _count_items(engine, count_datasets, sense_ids)
    if verb is not None and not len(count_tables["verbs"]):
        lexicon.select_senses("verb", verb)  # raises with spelling suggestions if it is unknown
        raise NotInLexiconError(f"neither corpus has the verb {verb!r}")
    names = [get_base_name(run) for run in runs]
    if names[0] == names[1]:
        names = [f"{names[0]} (first)", f"{names[1]} (second)"]
    instance_counts = _split_counts(count_tables["verbs"]).sum(1).tolist()
    rankings = {
        category: _rank_items(lexicon, category, count_tables, max_rows) for category in _CATEGORIES
    }
    for side, dataset in enumerate(example_datasets):
        items = {category: ranking[side] for category, ranking in rankings.items()}
        _add_examples(DatasetBatches(engine, dataset), sense_ids, slurs, items)
        dataset.unpersist()
    return {"names": names, "verb": verb, "instances": instance_counts} | rankings


def _label_corpus(
    engine: Engine,
    run: Run,
    model_run: Run,
    verbs: list[str] | None,
    inference: InferenceSettings | None,
) -> tuple[Dataset, Dataset]:
    """Return the labelled instances of `run` for two passes: counting, and selecting examples."""
    corpus = LabelledInstances.from_run(engine, run, model_run, inference)
    dataset = corpus.to_dataset(EXAMPLE_COLUMNS, verbs)
    settings = build_sense_settings(model_run.require_stage("senses")["settings"])
    if corpus.has_stored_labels or not settings.is_expensive:
        return corpus.to_dataset(ARGUMENT_COLUMNS, verbs), dataset
    if verbs is None:
        log.warning(
            "compare: encoding up to all %s of %s, which takes as long as `assign`; "
            "a VERB, --fast or --device cuda is faster",
            format_count(corpus.instances.row_count, "instance"),
            run,
        )
    dataset = dataset.persist()
    return dataset, dataset


def _list_occurrences(batch: pa.RecordBatch, sense_ids: pa.Array) -> dict[str, pa.Table]:
    """Return, for each category, the `row` in `batch` and the `name` of each item occurrence."""
    rows, arguments = np.arange(len(batch)), Arguments.from_batch(batch)
    slots = pc.dictionary_encode(arguments.slots)
    titles = pa.array(map(format_slot_title, slots.dictionary.to_pylist()), pa.string())
    fillers = join_strings(
        titles.take(slots.indices), decode_dictionary(arguments.fillers), separator=": "
    )
    sense_indices = batch["sense_index"].to_numpy()
    occurrences = {
        "verbs": [rows, decode_dictionary(batch["verb"])],
        "senses": [rows, sense_ids.take(pa.array(sense_indices, mask=sense_indices < 0))],
        "frames": [rows, compute_frame_names(batch)],
        "fillers": [arguments.repeat_per_argument(rows), fillers],
    }
    return {
        category: pa.table(columns, ["row", "name"]).drop_null()
        for category, columns in occurrences.items()
    }


def _count_items(
    engine: Engine, datasets: Sequence[Dataset], sense_ids: Broadcast
) -> dict[str, pa.Table]:
    """Sum both `datasets` in one reduction, so that its row limit drops only items rare in both."""
    partition_count = engine.parallelism
    first, second = (
        dataset.map_partitions(partial(_count_partition, sense_ids, side, partition_count)).shuffle(
            partition_count
        )
        for side, dataset in enumerate(datasets)
    )
    return DatasetBatches(engine, first.union_partitions(second)).aggregate(dict, _COUNT_REDUCERS)


def _count_partition(
    sense_ids: Broadcast,
    side: int,
    partition_count: int,
    partition_index: int,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[tuple[int, dict[str, pa.Table]]]:
    def count_batch(batch: pa.RecordBatch) -> dict[str, pa.Table]:
        tables = {}
        for category, occurrences in _list_occurrences(batch, sense_ids.value).items():
            # A model may label only a sample, whose `weight` scales it up to the corpus.
            column = batch["weight" if category == "senses" else "count"]
            rows = occurrences["row"].to_numpy()
            sums = {"count": column.to_numpy()[rows]}
            if category == "senses":  # an instance is `count` observations of equal weight
                sums["squared_weight"] = sums["count"] * (
                    sums["count"] // np.maximum(batch["count"].to_numpy()[rows], 1)
                )
            second_sums = {f"second_{name}": values * side for name, values in sums.items()}
            tables[category] = pa.table({"name": occurrences["name"]} | sums | second_sums)
        return tables

    sums = combine_tables(map(count_batch, batches), _COUNT_REDUCERS)
    yield partition_index % partition_count, sums


def _split_counts(count_table: pa.Table, column: str = "count") -> np.ndarray:
    """Return (2, items): the sums in `column` of `count_table` for each corpus."""
    second_counts = count_table[f"second_{column}"].to_numpy()
    return np.stack([count_table[column].to_numpy() - second_counts, second_counts])


def _sum_by_verb(counts: np.ndarray, verbs: pa.ChunkedArray) -> np.ndarray:
    """Return (2, senses): for each sense of `verbs`, the sum of `counts` over its verb."""
    codes, names = encode_sorted(verbs)
    return np.stack([sum_counts(codes, row, len(names))[codes] for row in counts])


def _rank_items(
    lexicon: Lexicon, category: str, count_tables: dict[str, pa.Table], max_rows: int
) -> list[list[dict[str, Any]]]:
    """Return each corpus's most distinctive items. A sense's total is the count of its verb."""
    counts, names = _split_counts(count_tables[category]), count_tables[category]["name"]
    verb_counts = _split_counts(count_tables["verbs"])
    totals = np.broadcast_to(verb_counts.sum(1, keepdims=True), counts.shape)
    scales = np.ones(1)
    if category == "senses":
        verbs = lexicon.senses["verb"].take(find_indices(names, lexicon.senses["sense"]))
        totals = _sum_by_verb(counts, verbs)
        # G² needs observed counts, so scale weighted ones to Kish's effective sample size.
        squared_weights = _split_counts(count_tables[category], "squared_weight")
        scales = totals / np.maximum(_sum_by_verb(squared_weights, verbs), 1)
    keyness = compute_keyness(counts * scales, totals * scales)
    rankings = []
    for scores in (keyness, -keyness):
        rows = np.argsort(-scores, kind="stable")[:max_rows]
        rows = rows[scores[rows] >= _MIN_KEYNESS]
        columns = {
            "name": names.take(rows).to_pylist(),
            "counts": counts[:, rows].T.tolist(),
            "shares": (counts[:, rows] / totals[:, rows]).T.round(6).tolist(),
            "keyness": scores[rows].round(1).tolist(),
        }
        if category == "senses":
            columns["verb"] = verbs.take(rows).to_pylist()
            columns["label"] = lexicon.get_labels(columns["name"])
        rankings.append(
            [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        )
    return rankings


def _add_examples(
    batches: Batches,
    sense_ids: Broadcast,
    slurs: SlurList,
    items_by_category: dict[str, list[dict[str, Any]]],
) -> None:
    """Set `examples` of each item to the most readable sentence in `batches` that contains it."""
    names_by_category = {
        category: [item["name"] for item in items] for category, items in items_by_category.items()
    }
    tables = batches.aggregate(
        partial(_select_examples, sense_ids, slurs, names_by_category),
        dict.fromkeys(_CATEGORIES, _EXAMPLE_REDUCER),
    )
    for category, items in items_by_category.items():
        examples = {row["name"]: [row["example"]] for row in tables[category].to_pylist()}
        for item in items:
            item["examples"] = examples.get(item["name"], [])


def _select_examples(
    sense_ids: Broadcast,
    slurs: SlurList,
    names_by_category: dict[str, list[str]],
    batch: pa.RecordBatch,
) -> dict[str, pa.Table]:
    batch = batch.filter(np.asarray(batch["text"].is_valid()) & ~slurs.compute_mask(batch["text"]))
    argument_counts = np.diff(Arguments.from_batch(batch).offsets)
    scores = compute_readability(batch) + 0.2 * np.minimum(argument_counts, 2)
    tables = {}
    for category, occurrences in _list_occurrences(batch, sense_ids.value).items():
        names = pa.array(names_by_category[category], pa.string())
        candidates = occurrences.filter(pc.is_in(occurrences["name"], names))
        rows = candidates["row"].to_numpy()
        instance_keys = batch.select(["source", "position", "token", "end"]).take(rows)
        # Salting with `name` breaks ties independently for each item.
        sort_keys = compute_sort_keys(scores[rows], instance_keys, candidates["name"])
        candidates = _EXAMPLE_REDUCER.combine_rows(
            candidates.append_column("sort_key", [sort_keys])
        )
        tables[category] = append_examples(candidates, batch)
    return tables
