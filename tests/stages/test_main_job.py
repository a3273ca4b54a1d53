import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from verbspark.cli.main import main
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.run.directory import Run
from verbspark.runtime.storage import LocalDirectory

THREADS = ("--master", "none")
TABLES = ("senses", "classes", "profiles/fillers", "model/verb_topics", "model/feature_topics")


@pytest.fixture(scope="module")
def run(planted, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    assert main(["run", str(planted), "--out", str(directory), *THREADS]) == 0
    return directory


def format_sentence(verb, noun=None):
    lines = [f"1\t{verb}\t{verb}\tVERB\tVB\t_\t0\troot\t_\t_"]
    lines += [f"2\t{noun}\t{noun}\tNOUN\tNN\t_\t1\tobj\t_\t_"] * bool(noun)
    return "\n".join(lines) + "\n\n"


def test_planted_senses_and_classes_are_recovered(cli, run, planted):
    result = cli("evaluate", run, "--gold", planted, "--min-instances", 20, "--json")
    scores = json.loads(result.out)["scores"]
    assert min(scores[name] for name in ("sense_f1", "sense_ami", "class_f1")) > 90
    assert scores["cross_verb_f1"] > 80


def test_the_tables_contain_every_instance_once(run):
    instances, senses = (pq.read_table(run / name) for name in ("instances", "senses"))
    keys = instances.group_by(["source", "position", "token"]).aggregate([])
    assert len(keys) == len(instances) == sum(senses["count"].to_pylist()) == 6000
    assert len(senses["sense"].unique()) == len(senses)
    assert pq.read_table(run / "classes").drop_columns("verb_class") == senses.drop_columns("topic")
    verbs = {verb for verbs, _, _ in CLASSES.values() for verb in verbs.split()}
    assert set(senses["verb"].to_pylist()) == verbs


def test_assign_gives_every_verb_a_row(cli, run, tmp_path):
    cases = [("run", "company"), ("run", "mile"), ("run", None), ("run", "qqq"), ("zzz", "mile")]
    (corpus := tmp_path / "new.conllu").write_text(
        "".join(format_sentence(*case) for case in cases)
    )
    assert cli("assign", run, corpus, "--out", tmp_path / "labels", *THREADS).status == 0
    *known, unknown = pq.read_table(tmp_path / "labels").sort_by("position").to_pylist()
    classes = {
        row["sense"]: row["verb_class"] for row in pq.read_table(run / "classes").to_pylist()
    }
    assert [row["verb_class"] for row in known] == [classes[row["sense"]] for row in known]
    assert known[0]["verb_class"] != known[1]["verb_class"]
    assert [row["known_args"] for row in known] == [1, 1, 0, 0]
    assert known[0]["probability"] > 0.5 > known[3]["probability"] > 0
    assert (unknown["sense"], unknown["verb_class"], unknown["probability"]) == (None,) * 3


def test_assign_accepts_an_input_without_verbs_but_not_a_missing_one(cli, run, tmp_path):
    (corpus := tmp_path / "nouns.conllu").write_text("1\tcat\tcat\tNOUN\tNN\t_\t0\troot\t_\t_\n")
    assert cli("assign", run, corpus, "--out", tmp_path / "labels", *THREADS).status == 0
    table = pq.read_table(tmp_path / "labels")
    assert len(table) == 0
    assert {"model_id", "sense", "verb_class", "probability", "known_args"} < {*table.column_names}
    missing = cli("assign", run, tmp_path / "absent", "--out", tmp_path / "other", *THREADS)
    assert missing.status == 1
    assert "absent" in missing.err


@pytest.mark.spark
def test_tables_depend_on_neither_cluster_nor_file_order(cli, tmp_path):
    files = [tmp_path / f"{seed}.conllu" for seed in range(3)]
    for seed, file in enumerate(files):
        file.write_text(generate_planted_corpus(1000, seed))
    runs = []
    for master, inputs in (("local[1]", files), ("local[2]", files[::-1]), ("none", files)):
        out = tmp_path / f"run{len(runs)}"
        command = ["run", *inputs, "--out", out, "--shards", 8, "--sweeps", 4, "--master", master]
        subprocess.run([sys.executable, "-m", "verbspark", *map(str, command)], check=True)
        runs.append([Run(out).read_table(name) for name in TABLES])
    assert runs[0] == runs[1] == runs[2]


@pytest.mark.parametrize("arguments", [["--help"], ["show", "RUN", "run"], ["status", "RUN"]])
def test_queries_load_neither_spark_nor_the_compiler(run, arguments):
    arguments = [str(run) if argument == "RUN" else argument for argument in arguments]
    command = [sys.executable, "-X", "importtime", "-m", "verbspark", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "verbspark.cli" in imports
    assert "pyspark" not in imports
    assert "numba" not in imports


def test_a_run_of_a_later_format_is_refused(cli, planted, tmp_path):
    cli("extract", planted, "--out", tmp_path, *THREADS)
    manifests = LocalDirectory(tmp_path / "_verbspark/stages")
    manifests.write_json("extract.json", manifests.read_json("extract.json") | {"format": 999})
    result = cli("senses", tmp_path, *THREADS)
    assert result.status == 1
    assert "format 999" in result.err
