"""Filters, orders, samples and CSV of the concordance, and the slur list."""

import csv
import io
import json
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.lexicon import filler_lines
from verbspark.lexicon.selection import select_sentences
from verbspark.lexicon.slurs import SlurList
from verbspark.lexicon.word_lists import read_word_list
from verbspark.runtime.engine import Engine


def list_positions(concordance):
    return concordance.lines["position"].to_pylist()


def has_argument(row, slots=None, fillers=None):
    return any(
        (not slots or arg["slot"] in slots) and (not fillers or arg["filler"] in fillers)
        for arg in row["args"]
    )


@pytest.mark.parametrize(
    ("keywords", "slots", "fillers"),
    [
        ({}, None, None),
        ({"filler": "Shop"}, None, ["shop"]),
        ({"filler": ["dobj:shop", "to:river"]}, None, ["shop", "river"]),
        ({"slot": "object"}, ["dobj"], None),
        ({"slot": ["to"], "source": "*.conllu"}, ["prep_to"], None),
        ({"frame": "np v to  NP", "source": "corpus.conllu"}, ["prep_to"], None),
        ({"slot": "subj", "filler": "shop"}, ["subj"], ["shop"]),
        ({"filler": "subj:shop"}, ["subj"], ["shop"]),
        ({"source": "pus.conllu"}, ["none"], None),
    ],
)
def test_filters_agree_with_a_scan_of_the_labelled_corpus(
    lexicon, labelled_rows, keywords, slots, fillers
):
    rows = [r for r in labelled_rows if r["verb"] == "run" and has_argument(r, slots, fillers)]
    concordance = lexicon.concordance("run", **keywords)
    assert sorted(list_positions(concordance)) == [row["position"] for row in rows]
    matches = {row["sense"]: row["matches"] for row in concordance.senses.to_pylist()}
    assert matches == Counter(row["sense"] for row in rows)


def test_the_document_filter_and_the_lemma_of_a_name(inflected_run):
    lexicon = verbspark.load(inflected_run)
    lines = lexicon.concordance("run", document="d3").lines
    assert lines["document"].to_pylist() == ["d3"]
    assert len(lexicon.concordance("run", filler="Maria").lines) == 12


@pytest.mark.parametrize(
    ("sort", "get_key"),
    [
        ("corpus", lambda row: 0),
        ("left", lambda row: row["text"][: row["start"]].lower().split()[::-1]),
        ("right", lambda row: row["text"][row["end"] :].lower().split()),
        ("probability", lambda row: row["probability"]),
    ],
)
def test_a_limit_applies_after_sorting_all_lines(lexicon, labelled_rows, sort, get_key):
    rows = sorted((row for row in labelled_rows if row["sense"] == "run.1"), key=get_key)
    positions = list_positions(lexicon.concordance("run.1", sort=sort, limit=15))
    assert positions == [row["position"] for row in rows[:15]]


def test_a_sample_is_reproducible_sorted_and_covers_the_sense(lexicon):
    def draw_sample(seed):
        return list_positions(lexicon.concordance("run.1", sample=40, seed=seed, sort="corpus"))

    samples = [draw_sample(seed) for seed in range(8)]
    assert samples[0] == draw_sample(0) == sorted(set(samples[0])) != samples[1]
    assert {len(sample) for sample in samples} == {40}
    assert len(set().union(*samples)) > 0.7 * lexicon.sense("run.1").count


def test_csv_has_every_line_in_the_terminal_and_in_python(cli, run, lexicon, tmp_path):
    out = cli("examples", run, "run", "--slot", "dobj", "--csv").out
    concordance = lexicon.concordance("run", slot="dobj")
    concordance.write_csv(tmp_path / "lines.csv")
    assert (tmp_path / "lines.csv").read_text("utf-8") == out
    rows = list(csv.DictReader(io.StringIO(out.removeprefix("\ufeff"))))
    texts = [f"{row['left']} {row['keyword']} {row['right']}" for row in rows]
    assert texts == concordance.lines["text"].to_pylist()
    assert len(texts) > 100
    assert all(f"dobj:{row['right'].split()[-1]}" in row["arguments"] for row in rows)
    assert cli("examples", run, "run", "--filler", "none").out == "no line matches\n"
    assert cli("examples", run, "run", "--csv", "--json").status == 2


def test_a_concordance_of_sampled_labels_says_so(cli, run, sampled_run):
    assert "sample" not in cli("examples", run, "run").out
    assert "only a sample" in cli("examples", sampled_run, "run").out
    assert "only a sample" in cli("examples", sampled_run, "run", "--csv").err


def test_slurs_match_whole_words_and_phrases():
    slurs = SlurList(("zorp", "blip*", "half-flan", "плох", "a.b"))
    expected = {
        "A ZORP.": True,
        "zorps and azorp": False,
        "Blippers!": True,
        "a half - flan": True,
        "Плох он": True,
        "плохо": False,
        "axb": False,
        None: False,
    }
    assert slurs.compute_mask(pa.array(list(expected))).tolist() == list(expected.values())
    assert not SlurList(()).compute_mask(pa.array(["a", ""])).any()


def test_a_word_list_is_read_as_a_spreadsheet_saves_it(tmp_path):
    (path := tmp_path / "list.csv").write_bytes(
        '\ufeff# a, b\r\nrun;"give up"\r\n\r\nrun,\r\n'.encode()
    )
    assert read_word_list(path) == ["run", "give up"]


def test_default_examples_have_no_slur_and_the_list_is_replaceable(
    cli, inflected_run, other_run, tmp_path
):
    run = shutil.copytree(inflected_run, tmp_path / "run")

    def read_published_text():
        outputs = [cli("compare", run, other_run, "--report", "--limit", 100).out]
        outputs += [cli(command, run, "insult").out for command in ("show", "examples")]
        return "".join(outputs + [p.read_text("utf-8") for p in (run / "report/data").iterdir()])

    assert "Wetback" not in read_published_text()
    assert "24 lines with a slur not listed" in cli("examples", run, "insult").out
    assert "Wetback" in cli("examples", run, "insult", "--limit", "all").out

    (tmp_path / "slurs.txt").write_text("yesterday\n")
    assert cli("report", run, "--slurs", tmp_path / "slurs.txt", "--master", "none").status == 0
    text = read_published_text()
    assert "Wetback" in text
    assert "yesterday" not in text


def test_initially_shown_fillers_have_priority_for_lines(run, lexicon, monkeypatch):
    monkeypatch.setattr(filler_lines, "_INITIAL_FILLER_COUNT", 1)
    expected = {
        (row["sense"], slot["slot"], slot["fillers"][0]["filler"])
        for row in lexicon.sense_table.to_pylist()
        for slot in row["slots"]
    }
    monkeypatch.setattr(filler_lines, "_FILLER_BUDGET", len(expected))
    selectors = {"lines": filler_lines.LineSelector(lexicon.sense_table, SlurList(()), 1)}
    line_lists = select_sentences(Engine(), lexicon.run, selectors).sentences["lines"]
    pairs = zip(lexicon.senses["sense"].to_pylist(), line_lists.to_pylist(), strict=True)
    assert len(line_lists.flatten()) <= len(expected)
    assert expected <= {
        (sense, arg["slot"], arg["filler"])
        for sense, lines in pairs
        for line in lines
        for arg in line["args"]
    }


def test_every_listed_filler_has_lines_of_its_own_sense(run, lexicon, labelled_rows):
    lines_by_sense = {
        row["sense"]: row["lines"] for row in pq.read_table(run / "lines").to_pylist()
    }
    senses_by_position = {row["position"]: row["sense"] for row in labelled_rows}
    for sense in lexicon.get_senses(list(lines_by_sense)):
        lines = lines_by_sense[sense.sense]
        assert {senses_by_position[line["position"]] for line in lines} == {sense.sense}
        counts = Counter((arg["slot"], arg["filler"]) for line in lines for arg in line["args"])
        for slot in sense.slots:
            for filler in slot.fillers:
                assert min(filler.count, 2) <= counts[slot.slot, filler.filler] <= filler.count


def test_export_takes_a_list_of_verbs(cli, run, lexicon, tmp_path):
    (tmp_path / "verbs.txt").write_text("Eat\nunknown\n")
    options = ("--out", tmp_path / "out", "--verbs", tmp_path / "verbs.txt")
    status, _, err = cli("export", run, *options, "--verb", "run.2")
    assert status == 0
    assert "'unknown'" in err
    expected = {"run.2", *(sense.sense for sense in lexicon["eat"].senses)}
    senses, classes, vectors = (
        (tmp_path / "out" / name).read_text().splitlines()
        for name in ("senses.jsonl", "classes.jsonl", "senses.vec")
    )
    assert {json.loads(line)["sense"] for line in senses} == expected
    assert {line.split()[0] for line in vectors[1:]} == expected
    class_ids = {lexicon.sense(sense_id).verb_class for sense_id in expected}
    assert {json.loads(line)["verb_class"] for line in classes} == class_ids
    assert "--overwrite" in cli("export", run, *options).err
    assert "none of the listed" in cli("export", run, "--out", tmp_path / "b", "--verb", "x").err
