"""The commands that read a run: show, examples, compare and report."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import chi2_contingency

import verbspark
from verbspark.demo import generate_planted_corpus
from verbspark.lexicon.comparison import compute_keyness


def read_report_data(run):
    return "".join(file.read_text("utf-8") for file in (run / "report" / "data").iterdir())


def test_show_prints_senses_fillers_class_mates_and_examples(cli, run, lexicon):
    status, out, _ = cli("show", run, "eat")
    sense = lexicon["eat"].senses[0]
    assert status == 0
    for expected in (
        sense.label,
        "soup",
        f"{sense.verb_class}: {sense.class_mates[0]}",
        "*eat* the [",
    ):
        assert expected in out


def test_show_takes_a_verb_a_sense_a_class_or_nothing(cli, run, lexicon):
    name = lexicon.classes[0]
    expected_entries = {
        "run": lexicon["run"],
        "run.2": lexicon.sense("run.2"),
        name: lexicon.verb_class(name),
    }
    for key, entry in expected_entries.items():
        assert json.loads(cli("show", run, key, "--json").out) == asdict(entry)
        assert cli("show", run, key).out.startswith(key)
    assert lexicon["run"].senses[0].label in cli("show", run).out


@pytest.mark.parametrize("command", [["show"], ["examples"], ["compare", None]])
def test_an_unknown_verb_gets_spelling_suggestions(cli, run, command):
    status, out, err = cli(command[0], *[run] * len(command), "wallk")
    assert (status, out) == (1, "")
    assert "did you mean 'walk'" in err


@pytest.mark.parametrize("command", ["show", "examples", "report", "label"])
def test_a_missing_run_is_an_error_and_is_not_created(cli, tmp_path, command):
    status, _, err = cli(command, tmp_path / "none", *["run"] * (command != "report"))
    assert status == 1
    assert "no finished stage" in err
    assert not (tmp_path / "none").exists()


def test_a_corpus_cannot_send_control_codes_to_the_terminal(cli, special_character_run):
    for arguments in (["show"], ["show", "a|b"], ["examples", "a|b", "--limit", 1000]):
        out = cli(arguments[0], special_character_run, *arguments[1:]).out
        assert "a|b" in out
        assert "\x1b" not in out
    assert "[31mred" in out


def test_the_concordance_holds_each_sense_s_instances(cli, run, labelled_rows):
    senses = json.loads(cli("examples", run, "run", "--limit", 10_000, "--json").out)
    actual = {
        (sense["sense"], example["position"]) for sense in senses for example in sense["examples"]
    }
    assert actual == {
        (row["sense"], row["position"]) for row in labelled_rows if row["verb"] == "run"
    }
    lines = cli("examples", run, "run.1", "--limit", 5).out.splitlines()[1:]
    assert len(lines) == 5
    assert len({line.index(" run ") for line in lines}) == 1


def test_keyness_is_the_g_test():
    rng = np.random.default_rng(0)
    totals = rng.integers(50, 10**11, (2, 50))
    counts = (totals * rng.random((2, 50)) ** 4).astype(int)
    for score, count, total in zip(
        compute_keyness(counts, totals), counts.T, totals.T, strict=True
    ):
        table = np.array([count, total - count], float)
        expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        assert score == pytest.approx(expected * np.sign(-np.diff(count / total)[0]), rel=1e-5)
    assert compute_keyness(np.array([[0], [5]]), np.array([[0], [9]])) == 0


def test_compare_finds_what_was_planted_in_each_corpus(cli, run, other_run, lexicon, labelled_rows):
    result = json.loads(cli("compare", run, other_run, "--json", "--limit", 100).out)
    other_rows = lexicon.assign(verbspark.load(other_run).run.read_table("instances")).to_pylist()
    assert result["instances"] == [len(labelled_rows), len(other_rows)]
    for category, key in (("verbs", "verb"), ("senses", "sense")):
        counts = [Counter(row[key] for row in rows) for rows in (labelled_rows, other_rows)]
        for side, rows in enumerate(result[category]):
            for row in rows:
                assert row["counts"] == [count[row["name"]] for count in counts]
                assert row["shares"][side] > row["shares"][1 - side]
                assert row["examples"][0]["source"] == ("corpus.conllu", "other.conllu")[side]
    assert result["verbs"][1][0]["name"] == "jog"
    assert result["fillers"][1][0]["name"] == "object: furlong"
    assert "furlong" in result["fillers"][1][0]["examples"][0]["text"]
    assert {row["name"] for row in result["frames"][0]} == {"NP V to NP", "NP V with NP"}
    travel = lexicon.assign([{"verb": "run", "args": ["dobj:mile"]}])["sense"][0].as_py()
    assert travel in [row["name"] for row in result["senses"][1]]


def test_examples_and_compare_use_the_stored_labels_and_weights(
    cli, sampled_run, other_run, labelled_rows
):
    sample = labelled_rows[::3]

    senses = json.loads(cli("examples", sampled_run, "run", "--limit", 10_000, "--json").out)
    positions = {example["position"] for sense in senses for example in sense["examples"]}
    assert positions == {row["position"] for row in sample if row["verb"] == "run"}

    result = json.loads(cli("compare", sampled_run, other_run, "--json").out)
    assert result["instances"][0] == len(labelled_rows)
    sample_counts = Counter(row["sense"] for row in sample)
    other_rows = pq.read_table(other_run / "instances", columns=["verb"]).to_pylist()
    assert result["senses"][0]
    for item in result["senses"][0]:
        assert item["counts"][0] == 3 * sample_counts[item["name"]]
        observed = sample_counts[item["name"]], item["counts"][1]
        totals = [sum(row["verb"] == item["verb"] for row in rows) for rows in (sample, other_rows)]
        table = np.array([observed, np.subtract(totals, observed)])
        expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        assert item["keyness"] == pytest.approx(expected, abs=0.06)


def test_compare_one_verb_or_a_run_with_itself(cli, run, other_run):
    assert "NP V to NP" in cli("compare", run, other_run, "Run").out
    assert " 0 instances of jog" in cli("compare", run, other_run, "jog").out
    result = json.loads(cli("compare", run, run, "--json").out)
    assert [result[category] for category in ("verbs", "senses", "frames", "fillers")] == [
        [[], []]
    ] * 4


def test_a_report_without_examples_stays_so_when_rebuilt(cli, mutable_run, other_run):
    assert cli("compare", mutable_run, other_run, "--report").status == 0
    assert "The woman " in read_report_data(mutable_run)
    assert cli("report", mutable_run, "--examples", 0, "--master", "none").status == 0
    assert "The " not in read_report_data(mutable_run)
    assert cli("compare", mutable_run, other_run, "eat", "--report").status == 0
    assert "The " not in read_report_data(mutable_run)
    assert "sense AMI" in read_report_data(mutable_run)


def test_a_run_overwritten_without_text_retains_no_sentence(cli, create_run, other_run):
    run = create_run(generate_planted_corpus(1500))
    assert cli("compare", run, other_run, "--report").status == 0
    options = ("--out", run, "--master", "none", "--no-keep-text", "--overwrite")
    assert cli("run", run.parent / "corpus.conllu", *options).status == 0
    assert "The " not in read_report_data(run)
    assert cli("compare", run, other_run, "--report").status == 0
    for file in filter(Path.is_file, run.rglob("*")):
        is_table = file.suffix == ".parquet"
        content = str(pq.read_table(file).to_pydict()) if is_table else file.read_text("latin-1")
        assert "The woman" not in content, file
    assert "bakery" in read_report_data(run)
    assert "The " not in read_report_data(run)
    assert "bakery" in cli("show", run, "manage").out
    assert "--no-keep-text" in cli("examples", run, "manage").err


def test_the_report_names_no_directory_and_is_not_written_twice(cli, run, mutable_run, planted):
    for directory in (run.parent, planted.parent):
        assert directory.name not in read_report_data(run)
    modified_ns = (mutable_run / "report" / "index.html").stat().st_mtime_ns
    assert cli("report", mutable_run).out == f"{mutable_run}/report/index.html\n"
    assert (mutable_run / "report" / "index.html").stat().st_mtime_ns == modified_ns


def test_the_report_needs_no_classes(cli, planted, tmp_path):
    options = ("--master", "none", "--preset", "paper")
    cli("extract", planted, "--out", tmp_path, *options)
    cli("senses", tmp_path, "--sweeps", 5, *options)
    assert cli("report", tmp_path, "--master", "none").status == 0
    assert verbspark.load(tmp_path)["eat"].senses[0].verb_class is None
    assert cli("export", tmp_path, "--out", tmp_path / "export").status == 0


def test_ngram_runs_show_their_fragments(create_run):
    lines = [
        f"{verb}\t{subject}/NNS/nsubj/2 {verb}/VBD/ROOT/0 {noun}/NN/dobj/2\t3000\t2000,1\n"
        for verb in ("ate", "cooked")
        for subject in ("cats", "dogs")
        for noun in ("fish", "meat")
    ]
    verb = verbspark.load(create_run("".join(lines), name="verbargs.txt"))["eat"]
    example = verb.senses[0].examples[0]
    assert (verb.count, example.count) == (12_000, 3000)
    assert example.text[example.start : example.end] == "ate"


def test_messages_contain_no_control_codes(cli, tmp_path):
    nouns = (f"{i}\tw\tw\tNOUN\tNN\t_\t14\t\x1b[{i}m\t_\t_\n" for i in range(1, 14))
    verb = "14\tw\tw\tVERB\tVB\t_\t0\troot\t_\t_\n"
    (tmp_path / "labels.conllu").write_text("".join(nouns) + verb)
    (tmp_path / "\x1b[1m.conllu").write_text(generate_planted_corpus(50) + "1\tbroken\n")
    for index, file in enumerate(sorted(tmp_path.iterdir())):
        err = cli("extract", file, "--out", tmp_path / str(index), "--master", "none").err
        assert "\ufffd[1m" in err
        assert "\x1b" not in err


def test_show_finds_the_senses_that_take_a_filler(cli, run, labelled_rows):
    args = ((row["sense"], arg) for row in labelled_rows for arg in row["args"])
    expected = Counter((sense, arg["slot"]) for sense, arg in args if arg["filler"] == "soup")
    uses = json.loads(cli("show", run, "--filler", "Soup", "--json").out)
    assert {(use["sense"], use["slot"]): use["count"] for use in uses} == expected
    assert "eat.1" in cli("show", run, "--filler", "soup").out
    assert "did you mean 'soup'" in cli("show", run, "--filler", "suop").err


def test_show_names_the_nearest_verbnet_class(cli, mutable_run, lexicon, tmp_path):
    sense, table = lexicon["eat"].senses[0], tmp_path / "verbnet.csv"
    table.write_text("".join(f"{verb},eat-39.1\n" for verb in ["eat", *sense.class_mates]))
    assert "VerbNet" not in cli("show", mutable_run, sense.verb_class).out
    assert cli("report", mutable_run, "--verbnet", table, "--master", "none").status == 0
    assert "VerbNet eat-39.1" in cli("show", mutable_run, sense.verb_class).out


@pytest.mark.parametrize(
    ("command", "forbidden_modules"),
    [
        (["examples", "eat"], {"pandas", "pyspark"}),
        (["show", "ate"], {"pandas", "pyspark", "numba"}),
    ],
)
def test_a_query_imports_no_unnecessary_slow_module(
    cli, run, monkeypatch, command, forbidden_modules
):
    monkeypatch.setenv("COLUMNS", "100")
    arguments = [command[0], str(run), command[1]]
    script = f"""
import sys
from verbspark.cli.main import main
main({arguments!r})
assert not {forbidden_modules!r} & set(sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, *cli(*arguments)[1:])
