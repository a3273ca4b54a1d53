"""Every command must accept the runs that earlier releases wrote. Never regenerate `stored/`.

Each was trained on `generate_planted_corpus(400)`, with --min-verb-count 3, by 0.2.0 or the
release in its name. NAME.csv has that release's labels of `generate_planted_corpus(100, seed=1)`.
"""

import csv
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.corpus.samples import build_conllu, summarize_instances
from verbspark.demo import generate_planted_corpus
from verbspark.runtime.store import FORMAT_VERSION

STORED_DIRECTORY = Path(__file__).with_name("stored")
NO_SPARK = ("--master", "none")


@pytest.fixture(params=sorted(path.name for path in STORED_DIRECTORY.glob("*/")))
def run(request, tmp_path):
    """A copy of a stored run."""
    return shutil.copytree(STORED_DIRECTORY / request.param, tmp_path / request.param)


@pytest.fixture
def corpus(tmp_path):
    (path := tmp_path / "planted.conllu").write_text(generate_planted_corpus(400))
    return path


@pytest.fixture
def run_command(cli):
    """A function that runs a command, asserts that it succeeds, and returns its stdout."""

    def run_and_check(*args):
        result = cli(*args)
        assert result.status == 0, result.err
        return result.out

    return run_and_check


def read_classes(run):
    return pq.read_table(run / "classes").to_pylist()


def test_the_current_format_has_a_stored_run():
    assert list(STORED_DIRECTORY.glob(f"format-{FORMAT_VERSION}-*"))


def test_assign_reproduces_the_stored_counts(run_command, run, corpus, tmp_path):
    run_command("assign", run, corpus, "--out", tmp_path / "labels", *NO_SPARK)
    labels = pq.read_table(tmp_path / "labels").to_pylist()
    counts = Counter((row["sense"], row["verb_class"]) for row in labels)
    expected = {(row["sense"], row["verb_class"]): row["count"] for row in read_classes(run)}
    if run.name.endswith("edited"):  # an edit dropped this verb
        expected[None, None] = corpus.read_text().count("\thum\thum\t")
    assert counts == expected


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED_DIRECTORY.glob("*.csv")))
def test_new_text_gets_the_labels_of_the_release(run_command, name, tmp_path):
    (corpus := tmp_path / "new.conllu").write_text(generate_planted_corpus(100, seed=1))
    run_command("assign", STORED_DIRECTORY / name, corpus, "--out", tmp_path / "labels", *NO_SPARK)
    labels = pq.read_table(tmp_path / "labels").sort_by("position").to_pylist()
    _, *expected = csv.reader((STORED_DIRECTORY / f"{name}.csv").read_text().splitlines())
    assert [[row["sense"] or "", row["verb_class"] or ""] for row in labels] == expected


def test_assign_extracts_by_the_current_rules(run_command, run, tmp_path):
    (path := tmp_path / "text.conllu").write_text(
        build_conllu(
            "Run//VERB.VB/0/root it//PRON.PRP/1/iobj",
            "re//VERB.VB/0/root -//VERB.VB/1/dep run//VERB.VB/1/dep",
        )
    )
    run_command("assign", run, path, "--out", tmp_path / "labels", *NO_SPARK)
    rows = pq.read_table(tmp_path / "labels").to_pylist()
    assert summarize_instances(rows) == ["run dobj:it", "re-run"]
    assert rows[0]["sense"].startswith("run.")


def test_show_and_examples_list_the_stored_senses(run_command, run):
    expected = {row["sense"] for row in read_classes(run) if row["verb"] == "run"}
    entry = json.loads(run_command("show", run, "run", "--json"))
    assert {sense["sense"] for sense in entry["senses"]} == expected != set()
    examples = json.loads(run_command("examples", run, "run", "--json"))
    assert {row["sense"] for row in examples} == expected
    assert "run.1" in run_command("show", run, "run")


def test_status_reports_every_stage_as_finished(run_command, run):
    names = {path.stem for path in (run / "_verbspark" / "stages").iterdir()}
    stages = json.loads(run_command("status", run, "--json"))["stages"]
    states = {name: stage["state"] for name, stage in stages.items()}
    assert states == dict.fromkeys(names, "finished")
    text = run_command("status", run)
    assert all(f"{name}: finished" in text for name in names)


def test_report_is_built_from_a_stored_run(run_command, run):
    run_command("report", run, *NO_SPARK)
    assert (run / "report" / "index.html").is_file()
    senses = json.loads(run_command("show", run, "run", "--json"))["senses"]
    assert senses[0]["examples"]
    assert senses[0]["neighbours"]


def test_a_new_run_continues_a_stored_run(run_command, run, corpus, tmp_path):
    new_run = tmp_path / "new"
    run_command("run", corpus, "--out", new_run, "--from", run, *NO_SPARK)
    stage = json.loads(run_command("status", new_run, "--json"))["stages"]["senses"]
    assert stage["continues"]["instances_keeping_id"] > 0.5
    old_ids, new_ids = ({row["sense"] for row in read_classes(path)} for path in (run, new_run))
    changes = json.loads(run_command("diff", run, new_run, "--json"))
    assert {row["sense"] for row in changes if row["change"] == "vanished"} == old_ids - new_ids
    assert {row["sense"] for row in changes if row["change"] == "appeared"} == new_ids - old_ids


def test_a_stated_setting_that_the_stored_senses_lack_is_a_difference(cli, tmp_path):
    run = shutil.copytree(STORED_DIRECTORY / "format-1-0.3.0-default", tmp_path / "run")
    assert "already done" in cli("senses", run, *NO_SPARK).err
    result = cli("senses", run, "--clause-cosine", 0.85, *NO_SPARK)
    assert (result.status, "--clause-cosine was None and is now 0.85" in result.err) == (1, True)


def test_a_stored_thesaurus_answers_queries(run_command):
    run = STORED_DIRECTORY / "format-1-thesaurus"
    neighbours = json.loads(run_command("words", "similar", run, "bread", "--top", 1, "--json"))
    assert neighbours[0]["word"] in ("soup", "pie", "dinner", "cake", "fish")


def test_status_counts_the_rejections_of_a_stage_without_a_rejection_table(
    run_command, corpus, tmp_path
):
    corpus.write_text(corpus.read_text() + "1\ttruncated\n\n")
    run_command("words", "build", corpus, "--out", run := tmp_path / "words", *NO_SPARK)
    assert json.loads(run_command("status", run, "--json"))["stages"]["words"]["rejected"] == 1
    assert "1 rejected" in run_command("status", run)


def test_edits_apply_and_are_carried_forward(run_command, run, corpus, tmp_path):
    edited, continued = tmp_path / "edited", tmp_path / "continued"
    (path := tmp_path / "edits.toml").write_text(
        '[[split]]\nverb = "eat"\nname = "x"\nfillers = ["dobj:soup"]\nexact = true\n'
    )
    run_command("edit", run, path, "--out", edited)
    run_command("run", corpus, "--from", edited, "--out", continued, *NO_SPARK)
    soup_count = len(re.findall(r"text = .* eat the soup", corpus.read_text()))
    for directory in (edited, continued):
        rows = [row for row in read_classes(directory) if row["name"] and row["verb"] == "eat"]
        assert [row["count"] for row in rows] == [soup_count]
