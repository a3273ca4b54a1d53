"""The stored training labels, and runs that were written without them."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from verbspark.cli.main import main
from verbspark.demo import generate_planted_corpus
from verbspark.run import instance_files, training_labels
from verbspark.run.directory import Run
from verbspark.run.training_labels import LabelledInstances
from verbspark.runtime.engine import Engine
from verbspark.runtime.storage import LocalDirectory

OPTIONS = ("--sweeps", "4", "--master", "none")
STORED_RUNS = sorted((Path(__file__).parents[1] / "stages/stored").glob("*/"))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    for seed in range(3):
        (directory / f"{seed}.conllu").write_text(generate_planted_corpus(200, seed))
    return directory


@pytest.fixture(scope="module")
def original(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(instance_files, "_ROWS_PER_FILE", 1)
        assert main(["run", str(corpus), "--out", str(directory), *OPTIONS]) == 0
    assert len(Run(directory).list_files("instances")) >= 3
    return directory


def read_labels(run, model_run=None, verbs=None):
    instances = LabelledInstances.from_run(Engine(2), Run(run), model_run and Run(model_run))
    columns = ["source", "position", "verb", "sense_index", "probability", "weight"]
    batches = instances.to_dataset(columns[:3], verbs).collect()
    rows = [row for batch in batches for row in batch.select(columns).to_pylist()]
    return sorted(rows, key=lambda row: (row["source"], row["position"]))


@pytest.mark.parametrize("verbs", [None, ["run"]])
def test_stored_labels_equal_predictions_and_load_no_model(original, tmp_path, monkeypatch, verbs):
    expected = read_labels(original, shutil.copytree(original, tmp_path / "copy"), verbs)
    monkeypatch.delattr(training_labels, "load_model")
    assert read_labels(original, verbs=verbs) == expected != []


def test_labels_are_predicted_if_the_instance_files_were_rewritten(original, corpus, cli, tmp_path):
    run = shutil.copytree(original, tmp_path / "run")
    next((run / "instances").iterdir()).unlink()
    assert cli("extract", corpus, "--out", run, "--overwrite", *OPTIONS).status == 0
    assert Run(run).list_files("instances") != Run(original).list_files("instances")
    assert read_labels(run) == read_labels(original)


@pytest.mark.parametrize("run", STORED_RUNS, ids=lambda path: path.name)
def test_a_run_without_stored_labels_predicts_its_sense_counts(run):
    labels = pa.Table.from_pylist([row for row in read_labels(run) if row["sense_index"] >= 0])
    sums = labels.group_by("sense_index").aggregate([("weight", "sum")]).sort_by("sense_index")
    assert sums["weight_sum"].to_pylist() == Run(run).read_table("senses")["count"].to_pylist()


@pytest.mark.parametrize("run", STORED_RUNS, ids=lambda path: path.name)
def test_a_manifest_with_the_settings_of_all_kinds_is_up_to_date(run, cli, tmp_path):
    run = shutil.copytree(run, tmp_path / "run")
    assert "already done" in cli("senses", run, "--master", "none").err


def test_the_settings_of_other_kinds_do_not_cause_resampling(original, corpus, cli, tmp_path):
    old = shutil.copytree(original, tmp_path / "old")
    manifests = LocalDirectory(old / "_verbspark/stages")
    manifest = manifests.read_json("senses.json")
    manifest["settings"]["crp_alpha"] = 1.0
    manifests.write_json("senses.json", manifest)
    result = cli("run", corpus, "--out", tmp_path / "new", "--from", old, "--crp-beta", 2, *OPTIONS)
    assert (result.status, "with 0 sweeps" in result.err) == (0, True)
