"""A lexicon's entries, checked against a per-instance reference count."""

import json
import math
import random
import subprocess
import sys
from collections import Counter
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pytest

import verbspark
from verbspark.base.errors import VerbsparkError
from verbspark.corpus.verbnet import Member
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.lexicon.formatting import format_frame_name
from verbspark.lexicon.json_text import serialize_json
from verbspark.lexicon.neighbours import compute_sense_vectors
from verbspark.lexicon.verbnet import find_nearest_verbnet_classes


def list_senses(lexicon):
    return [sense for verb in lexicon for sense in lexicon[verb].senses]


def test_counts_shares_and_scores_match_the_labelled_instances(lexicon, labelled_rows):
    verb_counts, sense_counts = (
        Counter(row[key] for row in labelled_rows) for key in ("verb", "sense")
    )
    triples = [
        (row["sense"], arg["slot"], arg["filler"]) for row in labelled_rows for arg in row["args"]
    ]
    triple_counts = Counter(triples)
    slot_counts = Counter((sense, slot) for sense, slot, _ in triples)
    filler_counts = Counter(filler for _, _, filler in triples)
    assert set(lexicon) == set(verb_counts)
    for sense in list_senses(lexicon):
        assert (
            sense.count == sense_counts[sense.sense] == sum(frame.count for frame in sense.frames)
        )
        assert sense.share == pytest.approx(sense.count / verb_counts[sense.verb], abs=1e-4)
        for slot in sense.slots:
            assert slot.count == slot_counts[sense.sense, slot.slot]
            for filler in slot.fillers:
                assert filler.count == triple_counts[sense.sense, slot.slot, filler.filler]
                dice = 2 * filler.count / (slot.count + filler_counts[filler.filler])
                assert filler.score == pytest.approx(14 + math.log2(dice), abs=0.051)
            scores = [filler.score for filler in slot.fillers if filler.count > 1]
            assert scores == sorted(scores, reverse=True)


def test_a_query_for_one_entry_agrees_with_the_entry_table(lexicon):
    expected_entries = {row["sense"]: row for row in lexicon.table("entries").to_pylist()}
    assert {sense.sense: asdict(sense) for sense in list_senses(lexicon)} == expected_entries
    classes = [asdict(lexicon.verb_class(name)) for name in lexicon.classes]
    assert classes == lexicon.class_table.to_pylist()
    assert sum(len(entry["members"]) for entry in classes) == len(expected_entries)


def test_labels_name_the_planted_senses(lexicon):
    matched_classes = set()
    for sense in lexicon["run"].senses[:3]:
        head, words = sense.label.split(": ")
        for name, (_, preposition, nouns) in CLASSES.items():
            if set(words.split(", ")) <= set(nouns.split()):
                assert head == ("run + “to”" if preposition else "run + object")
                matched_classes.add(name)
    assert matched_classes == {"manage", "travel", "go"}


def test_examples_are_distinct_instances_of_their_sense_with_the_words_marked(
    lexicon, labelled_rows
):
    for sense in list_senses(lexicon):
        assert 0 < len(sense.examples) == len({example.text for example in sense.examples})
        for example in sense.examples:
            row = labelled_rows[example.position - 1]
            assert (row["sense"], row["text"]) == (sense.sense, example.text)
            assert (example.source, example.sentence) == ("corpus.conllu", row["sentence"])
            assert example.text[example.start : example.end] == sense.verb
            spans = [(span.slot, example.text[span.start : span.end]) for span in example.args]
            assert spans == [(arg["slot"], arg["filler"]) for arg in row["args"]]


def test_examples_are_typical_rather_than_first(create_run):
    outliers = "".join(
        generate_planted_corpus(1, seed, {"outlier": ("eat", "", f"outlier{seed}")})
        for seed in range(1, 9)
    )
    sense = verbspark.load(create_run(outliers + generate_planted_corpus(2000)))["eat"].senses[0]
    assert len(sense.examples) == 6
    assert not any("outlier" in example.text for example in sense.examples)


def test_neighbours_are_the_nearest_by_cosine(lexicon):
    vectors = compute_sense_vectors(lexicon.sketches.counts).toarray()
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    verbs, ids, counts = (np.array(lexicon.senses[key]) for key in ("verb", "sense", "count"))
    for row in np.flatnonzero(counts >= 50):
        cosines = vectors @ vectors[row] * (verbs != verbs[row]) * (counts >= 10)
        nearest = lexicon.neighbours(ids[row])
        assert nearest[0].similarity == pytest.approx(cosines.max(), abs=1e-3)
        assert len({neighbour.verb for neighbour in nearest} - {verbs[row]}) == len(nearest)
    assert lexicon.neighbours("eat.1")[0].verb in CLASSES["eat"][0].split()


def test_unknown_names_get_suggestions_and_lookup_ignores_case(lexicon):
    assert lexicon[" RUN "] == lexicon["run"]
    assert "rnu" not in lexicon
    with pytest.raises(LookupError, match=r"no verb 'compoze'; did you mean 'compose'"):
        lexicon["compoze"]


def test_assign_gives_the_job_s_labels_for_tables_and_dicts(lexicon, labelled_rows):
    rows = labelled_rows[:200]
    table = pa.Table.from_pylist(rows).drop_columns("verb_class")
    assert lexicon.assign(table).to_pylist() == rows
    string_rows = [
        {
            "verb": row["verb"].upper(),
            "args": [f"{arg['slot']}:{arg['filler']}" for arg in row["args"]],
        }
        for row in rows
    ]
    assert lexicon.assign(string_rows)["sense"].to_pylist() == [row["sense"] for row in rows]
    edge_cases = lexicon.assign(
        [{"verb": "blork", "args": []}, {"verb": "eat", "args": None, "id": 7}]
    )
    assert edge_cases.select(["id", "sense"]).to_pydict() == {
        "id": [None, 7],
        "sense": [None, "eat.1"],
    }
    assert len(lexicon.assign([])) == 0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"verb": "eat"}, "columns verb and args"),
        ({"verb": "eat", "args": ["soup"]}, ":1: expected"),
        ({"verb": "eat", "args": {"dobj": "soup"}}, "rows like"),
        ({"verb": "eat", "args": [("dobj", "soup")]}, "rows like"),
        ("eat", "rows like"),
    ],
)
def test_assign_reports_why_a_row_is_invalid(lexicon, row, message):
    with pytest.raises(VerbsparkError, match=message):
        lexicon.assign([row])


def test_reading_a_lexicon_imports_no_compiler_and_no_spark(run):
    code = f"""
import sys, verbspark
assert "numpy" not in sys.modules
from verbspark.cli.main import main
assert main(["show", {str(run)!r}, "run"]) == 0
assert not {{"numba", "pyspark", "pandas", "scipy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_frames_are_named_as_in_verbnet():
    assert format_frame_name("subj/dobj/prep_with", "up", "active") == "NP V-up NP with NP"
    assert format_frame_name("dobj/prep_out_of", None, "passive") == "NP V NP out of NP (passive)"
    assert format_frame_name("", None, "active") == "NP V"


def test_the_nearest_verbnet_class_has_the_highest_cosine():
    rows = [("eat", "c1", 90), ("eat", "c2", 10), ("drink", "c1", 5), ("run", "c2", 9)]
    rows += [("walk", "c2", 9), ("sing", "c3", 1), ("zap", "c3", 1)]
    senses = pa.table(list(zip(*rows, strict=True)), ["verb", "verb_class", "count"])
    verbnet = {"eat-1": "eat drink sip", "go-2": "run walk", "any-3": "eat drink run walk sing"}
    members = [
        Member(verb, "", "", name) for name, verbs in verbnet.items() for verb in verbs.split()
    ]
    assert find_nearest_verbnet_classes(senses, members) == {
        "c1": {"name": "eat-1", "verbs": ["drink", "eat"]},
        "c2": {"name": "go-2", "verbs": ["run", "walk"]},
    }
    assert find_nearest_verbnet_classes(senses, [Member("gehen", "", "", "go-2")]) == {}


@pytest.mark.parametrize("seed", range(10))
def test_serialize_json_round_trips(seed):
    rng = random.Random(seed)

    def nullify_randomly(value):
        return value if rng.random() < 0.85 else None

    def generate_item():
        text = "".join(rng.choices('a"\\\n\x00\x1f\u2028é😀/', k=rng.randrange(5)))
        numbers = {
            "n": nullify_randomly(rng.randrange(-(2**62), 2**62)),
            "x": rng.random() * 10.0**-seed,
        }
        return nullify_randomly({"text": nullify_randomly(text)} | numbers)

    rows = [
        {"items": nullify_randomly([generate_item() for _ in range(rng.randrange(4))])}
        for _ in range(40)
    ]
    texts = serialize_json(pa.array(rows)[seed:])
    assert [json.loads(text) for text in texts.to_pylist()] == rows[seed:]


@pytest.mark.parametrize("data_type", [pa.large_string(), pa.dictionary(pa.int32(), pa.string())])
def test_serialize_json_quotes_every_type_of_string(data_type):
    values = ['alert("a")', "1", None]
    texts = serialize_json(pa.array(values, data_type))
    assert list(map(json.loads, texts.to_pylist())) == values
