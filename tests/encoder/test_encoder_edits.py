"""Edits of a run with a tiny encoder, on the synthetic corpus with planted senses."""

import json
import re
import shutil
from collections import Counter

import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.cli.main import main
from verbspark.demo import generate_planted_corpus
from verbspark.senses.kinds.encoder.loading import EncoderReference

LOCAL = ("--master", "none")


def run_command(*arguments):
    assert main([*map(str, arguments), *LOCAL]) == 0


def label_corpus(run, corpus, output_directory, *options):
    """Return the rows of `assign`, each with its `planted` verb and class, as in `run/go`."""
    run_command("assign", run, corpus, "--out", output_directory, *options)
    rows = pq.read_table(output_directory).sort_by("position").to_pylist()
    pairs = zip(rows, re.findall(r"VerbNet=(\w+)", corpus.read_text("utf-8")), strict=True)
    return [row | {"planted": f"{row['verb']}/{name}"} for row, name in pairs]


def compute_share(rows, planted, name):
    """Return the fraction of the `planted` rows whose sense has `name`."""
    names = [row["sense_name"] for row in rows if row["planted"] == planted]
    return names.count(name) / len(names)


@pytest.fixture(scope="module")
def rows(run, corpus, tmp_path_factory):
    return label_corpus(run, corpus, tmp_path_factory.mktemp("labels"))


@pytest.fixture(scope="module")
def moved_row(rows):
    return next(row for row in rows if row["planted"] == "play/compete")


@pytest.fixture(scope="module")
def edits_file(run, rows, moved_row, tmp_path_factory):
    """Merges the senses of `walk`, splits `run` by examples, and moves an example of `play`."""
    texts = list(dict.fromkeys(row["text"] for row in rows if row["planted"] == "run/manage"))
    [(target, _)] = Counter(r["sense"] for r in rows if r["planted"] == "play/perform").most_common(
        1
    )
    assert target != moved_row["sense"]
    merged = [sense.sense for sense in verbspark.load(run)["walk"].senses]
    path = tmp_path_factory.mktemp("edits") / "edits.toml"
    path.write_text(
        f'[[merge]]\nsenses = {json.dumps(merged)}\nname = "go on foot"\n'
        f'[[split]]\nverb = "run"\nname = "operate"\nexamples = {json.dumps(texts[:3])}\n'
        f'[[move]]\nexample = "{moved_row["text"]}"\nto = "{target}"\n'
        f'[[sense]]\nid = "{target}"\nname = "make music"\n'
    )
    return path


@pytest.fixture(scope="module")
def edited(run, edits_file):
    run_command("edit", run, edits_file, "--out", edits_file.parent / "run")
    return edits_file.parent / "run"


def check_labels(rows, moved_row):
    assert compute_share(rows, "walk/go", "go on foot") == 1
    assert compute_share(rows, "walk/travel", "go on foot") == 1
    assert compute_share(rows, "run/manage", "operate") > 0.8
    assert compute_share(rows, "run/go", "operate") < 0.2
    assert compute_share(rows, "play/compete", "make music") < 0.2
    [row] = [row for row in rows if row["position"] == moved_row["position"]]
    assert (row["sense_name"], row["probability"]) == ("make music", 1)


@pytest.mark.parametrize("options", [(), ("--no-keep-text",)])
def test_assign_obeys_the_edits(edited, corpus, moved_row, tmp_path, options):
    check_labels(label_corpus(edited, corpus, tmp_path, *options), moved_row)


def test_the_lexicon_and_the_report_obey_the_edits(edited, moved_row):
    lexicon = verbspark.load(edited)
    row = {name: moved_row[name] for name in ("verb", "args", "text", "start", "end")}
    assert lexicon.assign([row])["sense_name"].to_pylist() == ["make music"]
    senses = {sense.name: sense for sense in lexicon["run"].senses}
    assert senses["operate"].substitutes == []
    assert senses[None].substitutes
    assert senses["operate"].examples
    assert '"operate"' in (edited / "report/data/verbs-0.js").read_text("utf-8")


def test_the_edits_survive_a_continued_run(edited, corpus, moved_row, tmp_path):
    (extra := tmp_path / "extra.conllu").write_text(generate_planted_corpus(300, seed=5))
    run_command("run", corpus, extra, "--from", edited, "--out", continued := tmp_path / "run")
    check_labels(label_corpus(continued, corpus, tmp_path / "labels"), moved_row)
    assert len(verbspark.load(continued).edits) == 4


def test_inference_settings_reach_the_wrapped_model(
    run, edits_file, encoder, corpus, tmp_path, monkeypatch
):
    shutil.copytree(encoder, copy := tmp_path / "copy")
    load_network, references = EncoderReference.load_network, set()

    def record_reference(reference):
        references.add((reference.location, reference.device))
        return load_network(reference)

    monkeypatch.setattr(EncoderReference, "load_network", record_reference)
    options = ("--encoder-path", copy, "--device", "cpu")
    run_command("edit", run, edits_file, "--out", edited := tmp_path / "edited", *options)
    run_command("run", corpus, "--from", edited, "--out", tmp_path / "continued", *options)
    rows = label_corpus(edited, corpus, tmp_path / "labels", *options)
    fast_rows = label_corpus(edited, corpus, tmp_path / "fast", *options, "--fast")
    assert references == {(str(copy), "cpu")}
    assert [row["probability"] for row in rows] != [row["probability"] for row in fast_rows]
    assert compute_share(fast_rows, "run/manage", "operate") > 0.6
