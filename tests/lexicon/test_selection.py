"""The selection of sentences, and the columnar shards in which the report stores entries."""

import json
import random
import shutil
from itertools import islice

import pyarrow as pa
import pytest

from verbspark.lexicon.examples import ExampleSelector
from verbspark.lexicon.report import data_files
from verbspark.lexicon.selection import select_sentences
from verbspark.lexicon.sentences import compute_readability, compute_text_fingerprints
from verbspark.lexicon.slurs import SlurList
from verbspark.runtime.engine import Engine


def test_an_example_with_a_slur_is_replaced(lexicon):
    def select_examples(*words):
        selectors = {"examples": ExampleSelector(lexicon.sketches, SlurList(words), 3)}
        lists = select_sentences(Engine(2), lexicon.run, selectors).sentences["examples"]
        return [[example["text"] for example in examples] for examples in lists.to_pylist()]

    counts = lexicon.senses["count"].to_pylist()
    results = list(zip(select_examples(), select_examples("neighbour"), counts, strict=True))
    assert any("neighbour" in text for texts, _, count in results for text in texts if count > 50)
    for texts, filtered_texts, count in results:
        assert not any("neighbour" in text for text in filtered_texts)
        assert {text for text in texts if "neighbour" not in text} <= set(filtered_texts)
        assert count <= 50 or len(filtered_texts) == 3


def test_a_text_s_scores_do_not_depend_on_its_batch():
    texts = ["ärger", "Ärger", "", "apple", None, "Apple", "道", "a", ""]
    args = [[{"slot": "dobj", "filler": "x", "start": 0}]] * len(texts)
    ones = [1] * len(texts)
    batch = pa.record_batch({"text": texts, "args": args, "count": ones, "start": ones})
    readability, fingerprints = compute_readability(batch), compute_text_fingerprints(batch["text"])
    assert readability[[1, 5]] - readability[[0, 3]] == pytest.approx([0.3, 0.3])
    for row in range(len(texts)):
        single = batch.take([row])
        assert compute_readability(single) == pytest.approx([readability[row]])
        assert compute_text_fingerprints(single["text"]) == [fingerprints[row]]


def decode_columns(columns, layout):
    if layout is None:
        return next(columns)
    if isinstance(layout, list):
        lengths, items = next(columns), iter(decode_columns(columns, layout[0]))
        return [list(islice(items, length)) for length in lengths]
    fields = [decode_columns(columns, field_layout) for field_layout in layout.values()]
    return [dict(zip(layout, values, strict=True)) for values in zip(*fields, strict=True)]


@pytest.mark.parametrize("row_count", [0, 1, 300])
def test_shards_round_trip(row_count, monkeypatch):
    monkeypatch.setattr(data_files, "_BYTES_PER_SHARD", 100)
    rng = random.Random(row_count)

    def generate_texts():
        lengths = rng.choices(range(4), k=rng.randrange(3))
        return ["".join(rng.choices('a",\\\n\x00é😀', k=length)) for length in lengths]

    rows = [
        {
            "key": str(index),
            "items": [{"texts": generate_texts(), "x": rng.random()} for _ in range(index % 3)],
            "name": rng.choice([None, 'a"b']),
            "match": rng.choice([None, {"texts": generate_texts()}]),
        }
        for index in range(305)
    ]
    table = pa.Table.from_pylist(rows).slice(5, row_count)
    files = data_files.generate_section_files("a", table, ["key"])
    *shards, index = (json.loads(data.partition(b",")[2][:-2]) for _, data in files)
    entries = []
    for start, shard in zip(index["starts"], shards, strict=True):
        assert start == len(entries)
        entries += decode_columns(iter(shard), index["layout"])
    assert entries == rows[5 : 5 + row_count]


def test_a_report_prepared_beside_step_2_equals_a_separate_one(cli, run, mutable_run):
    def read_entries(directory):
        return {path.name: path.read_bytes() for path in directory.glob("report/data/*-*.js")}

    for stage in ("examples", "lines", "forms", "neighbours", "report"):
        shutil.rmtree(mutable_run / stage)
        (mutable_run / f"_verbspark/stages/{stage}.json").unlink()
    assert cli("report", mutable_run, "--master", "none").status == 0
    assert read_entries(mutable_run) == read_entries(run) != {}
