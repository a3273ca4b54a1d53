"""The stages that cache expensive query results for entries and the report."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.arrays.strings import find_indices
from verbspark.lexicon.arrow_columns import build_empty_lists
from verbspark.lexicon.examples import ExampleSelector
from verbspark.lexicon.filler_lines import LINE_TYPE, LineSelector
from verbspark.lexicon.forms import count_verb_forms
from verbspark.lexicon.lexicon import Lexicon
from verbspark.lexicon.neighbours import find_nearest_senses
from verbspark.lexicon.selection import Selection, SentenceSelector, select_sentences
from verbspark.lexicon.slurs import SlurList
from verbspark.lexicon.tables import EXAMPLE_TYPE
from verbspark.run.directory import Run
from verbspark.run.edits import find_edited_verbs, is_edited_copy
from verbspark.runtime.engine import Engine
from verbspark.runtime.storage import serialize_parquet
from verbspark.runtime.store import StageSpec, StageWriter, compute_digest

_SENSES_PER_ROW_GROUP = 1000  # bounds the data that a query for one verb reads
_SENTENCE_TYPES = {"examples": EXAMPLE_TYPE, "lines": LINE_TYPE}


def store_derived_stages(
    engine: Engine,
    lexicon: Lexicon,
    slurs: SlurList,
    max_counts: dict[str, int],
    previous: Run | None = None,
) -> None:
    """Store the examples, lines, forms and neighbours of `lexicon` that are not up to date.

    `max_counts` has the `examples` per sense and the `lines` per filler. If `lexicon` is an edited
    copy of `previous`, the unedited verbs keep their sentences.
    """
    run, digest = lexicon.run, compute_digest(slurs.words)
    if not (run.has_text() and max_counts["examples"]):
        max_counts = dict.fromkeys(max_counts, 0)
    specs = [_build_spec("neighbours"), replace(_build_spec("forms"), dependencies=("extract",))]
    # With a count of 0, current sentences are kept. Stale ones are overwritten by empty lists,
    # so that no sentence of a replaced corpus remains.
    specs += [
        replace(
            _build_spec(name, **{name: count}),
            fingerprint=digest,
            find_changes=lambda old: ["the slur list changed"] * (old.get("slurs") != digest),
        )
        for name, count in max_counts.items()
        if count or not run.has_stage(name)
    ]
    with ExitStack() as stack:
        writers = {
            spec.name: stack.enter_context(run.write_stage(spec))
            for spec in specs
            if not run.is_up_to_date(spec)
        }
        # The driver's threads search and write while `engine` reads the instances.
        pool, futures = stack.enter_context(ThreadPoolExecutor()), []
        if writer := writers.get("neighbours"):
            labels = lexicon.sense_table["label"]
            futures.append(pool.submit(_write_neighbours, writer, lexicon, labels))
        max_counts = {name: count for name, count in max_counts.items() if name in writers}
        selection = _select_sentences(
            engine, lexicon, slurs, max_counts, previous, "forms" in writers
        )
        for name, column in selection.sentences.items():
            writers[name].metadata["slurs"] = digest
            futures.append(pool.submit(_write_column, writers[name], lexicon, name, column))
        if max_counts.get("lines"):
            writers["lines"].metadata["is_sample"] = selection.is_sample
        if writer := writers.get("forms"):
            forms = count_verb_forms(engine, run) if selection.forms is None else selection.forms
            writer.write_table("forms/part-00000.parquet", forms)
        for future in futures:
            future.result()


def store_suggestions(run: Run, suggestions: list[dict[str, Any]]) -> None:
    """Store `suggestions`, the fields of each `Suggestion`, in `run`."""
    _store_json(run, "suggestions", suggestions)


def load_suggestions(run: Run) -> list[dict[str, Any]] | None:
    """Return the current suggestions of `run`, or None."""
    return _load_json(run, "suggestions")


def store_comparison(run: Run, comparison: dict[str, Any] | None) -> None:
    """Store `comparison` in `run`. With None, keep a current one and clear a stale one."""
    if comparison is None and (run.has_stage("comparison") or not run.read_manifest("comparison")):
        return
    if not run.has_text():  # --no-keep-text also applies to the other corpus's sentences
        comparison = json.loads(json.dumps(comparison), object_hook=_drop_examples)
    _store_json(run, "comparison", comparison)


def load_comparison(run: Run, slurs: SlurList, *, include_examples: bool) -> dict[str, Any] | None:
    """Return the current comparison of `run`, or None. Without `include_examples`, it has none."""

    def drop_slurs(item: dict[str, Any]) -> dict[str, Any]:
        # The comparison may have been stored with another list.
        texts = pa.array((example["text"] for example in item.get("examples", ())), pa.string())
        return _drop_examples(item) if len(texts) and slurs.compute_mask(texts).any() else item

    return _load_json(run, "comparison", drop_slurs if include_examples else _drop_examples)


def _store_json(run: Run, stage_name: str, value: Any) -> None:
    spec = _build_spec(stage_name, content=compute_digest(value))
    if not run.is_up_to_date(spec):
        with run.write_stage(spec) as writer:
            writer.write_bytes(f"{stage_name}/{stage_name}.json", json.dumps(value).encode())


def _load_json(run: Run, stage_name: str, object_hook: Callable[[Any], Any] | None = None) -> Any:
    if not run.has_stage(stage_name):
        return None
    data = run.read_file(run.require_stage(stage_name), run.list_files(stage_name)[0])
    return json.loads(data, object_hook=object_hook)


def _build_spec(stage_name: str, **settings: Any) -> StageSpec:
    return StageSpec(
        stage_name,
        directories=(stage_name,),
        settings=settings,
        dependencies=("senses",),
        overwrite=True,
    )


def _select_sentences(
    engine: Engine,
    lexicon: Lexicon,
    slurs: SlurList,
    max_counts: dict[str, int],
    previous: Run | None,
    include_forms: bool,
) -> Selection:
    """Return lists for each stage in `max_counts`, and forms only if all instances are read."""
    run, sense_count = lexicon.run, len(lexicon.senses)
    sentences = {name: build_empty_lists(_SENTENCE_TYPES[name], sense_count) for name in max_counts}
    selectors: dict[str, SentenceSelector] = {}
    if max_counts.get("examples"):
        selectors["examples"] = ExampleSelector(lexicon.sketches, slurs, max_counts["examples"])
    if max_counts.get("lines"):
        selectors["lines"] = LineSelector(lexicon.sense_table, slurs, max_counts["lines"])
    if not selectors:
        return Selection(sentences, False, None)
    if not (
        previous
        and all(_has_sentences(previous, name, max_counts[name], slurs) for name in selectors)
        and is_edited_copy(run, previous)
    ):
        selection = select_sentences(engine, run, selectors, include_forms=include_forms)
        return selection._replace(sentences=sentences | selection.sentences)
    if verbs := sorted(find_edited_verbs(run, previous).intersection(lexicon.verbs)):
        sentences |= select_sentences(engine, run, selectors, verbs).sentences
    for name in selectors:
        old_table = previous.read_table(name)
        sentences[name] = _restore_other_verbs(sentences[name], lexicon, verbs, old_table)
    is_sample = (previous.read_manifest("lines") or {}).get("is_sample", False)
    return Selection(sentences, is_sample, None)


def _has_sentences(run: Run, stage_name: str, max_count: int, slurs: SlurList) -> bool:
    """Return whether `run` has a current `stage_name`, selected with `max_count` and `slurs`."""
    manifest = run.require_stage(stage_name) if run.has_stage(stage_name) else {}
    settings = manifest.get("settings"), manifest.get("slurs")
    return settings == ({stage_name: max_count}, compute_digest(slurs.words))


def _restore_other_verbs(
    column: pa.Array, lexicon: Lexicon, verbs: list[str], old_table: pa.Table
) -> pa.Array:
    """Return `column` for the senses of `verbs`, and the lists in `old_table` for the others."""
    senses = lexicon.senses
    is_edited = find_indices(senses["verb"], pa.array(verbs, pa.string())) >= 0
    old_rows = len(senses) + find_indices(senses["sense"], old_table["sense"])
    lists = pa.concat_arrays([column, *old_table.column(1).cast(column.type).chunks])
    return lists.take(np.where(is_edited, np.arange(len(senses)), old_rows))


def _write_neighbours(writer: StageWriter, lexicon: Lexicon, labels: pa.ChunkedArray) -> None:
    neighbours = find_nearest_senses(lexicon.sketches.counts, labels)
    _write_column(writer, lexicon, "neighbours", neighbours)


def _write_column(writer: StageWriter, lexicon: Lexicon, name: str, column: pa.Array) -> None:
    table = pa.table({"sense": lexicon.senses["sense"], name: column})
    # Most values are distinct, and queries need only the statistics of `sense`.
    options = {"use_dictionary": False, "write_statistics": ["sense"]}
    data = serialize_parquet(table, _SENSES_PER_ROW_GROUP, **options)
    writer.write_bytes(f"{name}/part-00000.parquet", data)


def _drop_examples(item: dict[str, Any]) -> dict[str, Any]:
    return item | {"examples": []} if "examples" in item else item
