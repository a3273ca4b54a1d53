"""The concordance of a set of senses, computed from the labelled instances."""

import os
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import hash_rows
from verbspark.arrays.ranking import compute_group_ranks
from verbspark.arrays.strings import decode_dictionary, find_indices
from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.base.schemas import CLASSES
from verbspark.lexicon.arrow_columns import build_lists, build_structs, join_strings
from verbspark.lexicon.csv_text import serialize_csv
from verbspark.lexicon.examples import ExampleScorer
from verbspark.lexicon.line_filter import LineFilter
from verbspark.lexicon.sentences import (
    EXAMPLE_COLUMNS,
    append_examples,
    compute_readability,
    compute_sort_keys,
)
from verbspark.lexicon.sketches import Sketches
from verbspark.lexicon.slurs import SlurList
from verbspark.lexicon.sparse_counts import sum_counts
from verbspark.lexicon.tables import EXAMPLE_TYPE
from verbspark.run.training_labels import LabelledInstances
from verbspark.runtime.engine import Broadcast, Engine
from verbspark.runtime.reducers import SumReducer, TopKReducer
from verbspark.senses.arguments import Arguments

if TYPE_CHECKING:
    from verbspark.lexicon.lexicon import Lexicon

# The ascending sort columns of each order. The last ones make it total.
_CORPUS_ORDER = ("path", "position", "token")
_SORT_COLUMNS = {
    "typical": ("sort_key", *_CORPUS_ORDER),
    "corpus": _CORPUS_ORDER,
    "left": ("context", *_CORPUS_ORDER),
    "right": ("context", *_CORPUS_ORDER),
    "probability": ("probability", *_CORPUS_ORDER),
}
_INSTANCE_COLUMNS = ("document", "token", "probability")
_CSV_COLUMNS = ["verb", "sense", "left", "keyword", "right", "frame", "arguments", "source"]
_CSV_COLUMNS += ["document", "sentence", "position", "token", "count", "probability"]


@dataclass(frozen=True)
class ConcordanceQuery:
    line_filter: LineFilter
    slurs: SlurList
    sort: str = "typical"
    limit: int | None = None  # lines per sense, after sorting
    sample: int | None = None  # random lines per sense, before sorting
    seed: int = 0

    def __post_init__(self) -> None:
        if self.sort not in _SORT_COLUMNS:
            raise UsageError(f"sort must be one of {', '.join(_SORT_COLUMNS)}, not {self.sort!r}")
        for name, value in (("limit", self.limit), ("sample", self.sample)):
            if value is not None and value < 1:
                raise UsageError(f"{name} must be at least 1, not {value}")

    @property
    def is_typical_selection(self) -> bool:
        """Whether the lines are selected as examples, and so must not contain `slurs`."""
        return self.sort == "typical" and self.limit is not None and self.sample is None


@dataclass(frozen=True)
class Concordance:
    """The result of `Lexicon.concordance`. `docs/python.md` describes each field."""

    senses: pa.Table  # those with a matching line, with `label` and `matches`
    lines: pa.Table  # in the order of `senses`
    unlabelled_count: int  # matching lines that are not listed, as the model labelled a sample
    slur_count: int  # matching lines that are not listed, as they contain a slur

    def nest_lines(self) -> pa.Table:
        """Return `senses` with each one's `lines` in the list column `examples`."""
        sense_indices = find_indices(self.lines["sense"], self.senses["sense"])
        lines = self.lines.drop_columns(["verb", "sense"])
        structs = build_structs(dict(zip(lines.column_names, lines.columns, strict=True)))
        examples = build_lists(sense_indices, len(self.senses), structs)
        return self.senses.append_column("examples", examples)

    def to_csv(self) -> bytes:
        """Return `lines` as CSV, with each text split into `left`, `keyword` and `right`."""
        lines, segments = self.lines, _split_texts(self.lines)
        for index, name in enumerate(("left", "keyword", "right")):
            column = pa.array((segment[index].strip() for segment in segments), pa.string())
            lines = lines.append_column(name, column)
        return serialize_csv(lines.select(_CSV_COLUMNS))

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_csv()` to the local file `path`."""
        Path(path).write_bytes(self.to_csv())


def build_concordance(
    engine: Engine, lexicon: "Lexicon", senses: pa.Table, query: ConcordanceQuery
) -> Concordance:
    """Return the lines of `senses`, rows of `lexicon.senses`, that `query` selects, in one pass."""
    if not lexicon.run.has_text():
        raise VerbsparkError(f"{lexicon.run} holds no sentences: it was made with --no-keep-text")
    senses = senses.sort_by([("count", "descending")])
    sketches = Sketches(lexicon.read_counts(senses))
    scorer = ExampleScorer(sketches, find_indices(lexicon.senses["sense"], senses["sense"]), 1)
    keys = ("sense", "top_filler") if query.sort == "typical" else ("sense",)
    sorter = _build_reducer(keys, _SORT_COLUMNS[query.sort], query.limit)
    reducer = sorter
    if query.sample:
        reducer = _build_reducer(("sense",), ("sample_key", *_CORPUS_ORDER), query.sample)
    batches = LabelledInstances.from_run(engine, lexicon.run).to_batches(
        [*EXAMPLE_COLUMNS, "args.lemma", "document"], pc.unique(senses["verb"]).to_pylist()
    )
    map_batch = partial(_select_lines, engine.broadcast(scorer), query, reducer)
    tables = batches.aggregate(map_batch, {"lines": reducer, "totals": SumReducer(("sense",))})

    # Index -1, for the unlabelled lines, is the appended last element.
    totals = tables["totals"]
    counts = sum_counts(totals["sense"].to_numpy(), totals["count"].to_numpy(), len(senses) + 1)
    senses = senses.select(CLASSES.names).append_column("label", sketches.build_sense_labels())
    senses = senses.append_column("matches", [counts[:-1]])
    lines = _order_lines(sorter.finalize_rows(tables["lines"]), query)
    columns = {name: senses[name].take(lines["sense"]) for name in ("verb", "sense")}
    columns |= dict(zip(EXAMPLE_TYPE.names, lines["example"].flatten(), strict=True))
    columns |= {name: lines[name] for name in (*_INSTANCE_COLUMNS, "arguments")}
    slur_count = int(totals["slur_count"].to_numpy().sum())
    return Concordance(
        senses.filter(counts[:-1] > 0), pa.table(columns), int(counts[-1]), slur_count
    )


def _build_reducer(keys: tuple[str, ...], order: tuple[str, ...], k: int | None) -> TopKReducer:
    return TopKReducer(keys, tuple((name, "ascending") for name in order), k or sys.maxsize)


def _order_lines(lines: pa.Table, query: ConcordanceQuery) -> pa.Table:
    """Apply `query.limit` to `lines`, which are sorted by `_SORT_COLUMNS` within each group."""
    sense_indices, rows = lines["sense"].to_numpy(), np.arange(len(lines))
    if query.sort == "typical":
        # Round-robin over fillers: every filler's first example precedes any filler's second.
        groups = sense_indices.astype(np.int64) << 32 | (lines["top_filler"].to_numpy() + 1)
        keys = lines["sort_key"].to_numpy(), compute_group_ranks(groups), sense_indices
        rows = np.lexsort(keys)
    return lines.take(rows[compute_group_ranks(sense_indices[rows]) < (query.limit or len(rows))])


def _select_lines(
    scorer: Broadcast, query: ConcordanceQuery, reducer: TopKReducer, batch: pa.RecordBatch
) -> dict[str, pa.Table]:
    batch = batch.filter(query.line_filter.compute_mask(batch))
    unlabelled_count = np.count_nonzero(batch["sense_index"].to_numpy() < 0)
    candidates = scorer.value.score_batch(batch, compute_readability(batch))
    instances = batch.take(candidates["row"].to_numpy())
    has_slur = np.zeros(len(candidates), bool)
    if query.is_typical_selection:
        has_slur = query.slurs.compute_mask(instances["text"])
    totals = {
        "sense": np.append(candidates["sense"].to_numpy(), -1),
        "count": np.append(np.ones(len(candidates), np.int64), unlabelled_count),
        "slur_count": np.append(has_slur, 0),
    }

    seeds = pa.array(np.full(len(instances), query.seed % 2**32))
    columns = {name: instances[name] for name in (*_INSTANCE_COLUMNS, "position")}
    columns["path"] = instances["source"]
    salted_keys = compute_sort_keys(np.zeros(len(instances)), instances, seeds)
    columns["sample_key"] = pa.array(hash_rows(pa.array(salted_keys)))  # independent across seeds
    if query.sort in ("left", "right"):
        columns["context"] = _compute_context_keys(instances, query.sort)
    for name, column in columns.items():
        candidates = candidates.append_column(name, column)
    lines = append_examples(reducer.combine_rows(candidates.filter(~has_slur)), batch)
    arguments = _format_arguments(batch.take(lines["row"].to_numpy()))
    return {"lines": lines.append_column("arguments", arguments), "totals": pa.table(totals)}


def _split_texts(lines: pa.Table | pa.RecordBatch) -> list[tuple[str, str, str]]:
    """Return the left context, the verb and the right context of each of `lines`."""
    starts, ends = (lines[name].fill_null(0).to_pylist() for name in ("start", "end"))
    spans = zip(lines["text"].to_pylist(), starts, ends, strict=True)
    return [(text[:start], text[start:end], text[end:]) for text, start, end in spans]


def _compute_context_keys(instances: pa.RecordBatch, side: str) -> pa.Array:
    """Return the lower-case words on the `left` or `right` `side` of each verb, nearest first."""
    index, step = (0, -1) if side == "left" else (2, 1)
    contexts = (segments[index].casefold() for segments in _split_texts(instances))
    keys = (" ".join(context.split()[::step]) for context in contexts)
    return pa.array(keys, pa.string())


def _format_arguments(instances: pa.RecordBatch) -> pa.Array:
    """Return the arguments of each of `instances`, as in `subj:dog dobj:cat`."""
    offsets, slots, fillers, _ = Arguments.from_batch(instances)
    texts = join_strings(decode_dictionary(slots), decode_dictionary(fillers), separator=":")
    return pc.binary_join(pa.ListArray.from_arrays(offsets.astype(np.int32), texts), " ")
