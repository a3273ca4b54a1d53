"""The encoder run that 0.3.0 wrote, and its tiny model. Never regenerate `stored/`.

It was trained on `generate_planted_corpus(400)`, with --min-verb-count 3. The CSV file has that
release's labels of `generate_planted_corpus(100, seed=1)`.
"""

import csv
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.demo import generate_planted_corpus
from verbspark.run.directory import Run
from verbspark.runtime import store

STORED_DIRECTORY = Path(__file__).with_name("stored")
STORED_RUN = STORED_DIRECTORY / "format-1-0.3.0"
OPTIONS = ("--encoder-path", STORED_DIRECTORY / "tiny-bert", "--master", "none")


def test_the_run_opens_whole_without_its_encoder(cli):
    result = cli("status", STORED_RUN, "--check", "--json")
    states = {name: stage["state"] for name, stage in json.loads(result.out)["stages"].items()}
    assert states == dict.fromkeys(("extract", "vectors", "senses", "classes"), "finished")
    lexicon = verbspark.load(STORED_RUN)
    senses = [sense for verb in lexicon for sense in lexicon[verb].senses]
    expected = pq.read_table(STORED_RUN / "senses").to_pylist()
    assert {sense.sense: (sense.count, sense.substitutes) for sense in senses} == {
        row["sense"]: (row["count"], row["substitutes"]) for row in expected
    }


@pytest.mark.usefixtures("transformers")
def test_new_text_gets_the_labels_of_the_release(cli, tmp_path):
    (corpus := tmp_path / "new.conllu").write_text(generate_planted_corpus(100, seed=1))
    result = cli("assign", STORED_RUN, corpus, "--out", tmp_path / "labels", *OPTIONS)
    assert result.status == 0, result.err
    labels = pq.read_table(tmp_path / "labels").sort_by("position").to_pylist()
    expected = csv.DictReader(Path(f"{STORED_RUN}.csv").read_text().splitlines())
    differences = [row for row, old in zip(labels, expected, strict=True) if row != row | old]
    assert len(differences) <= 1  # another device's rounding may decide a near tie
    model_id = Run(STORED_RUN).require_stage("classes")["model_id"]
    assert {row["model_id"] for row in labels} == {model_id}


@pytest.mark.usefixtures("transformers")
def test_refitting_reproduces_the_stored_model(cli, tmp_path):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    # The corpus has far fewer features, so this setting only forces a new fit.
    result = cli("senses", run, "--max-features", 999_999, "--overwrite", *OPTIONS)
    assert result.status == 0, result.err
    actual, expected = (Run(path).read_table("model/labels") for path in (run, STORED_RUN))
    assert actual.drop_columns("probability") == expected.drop_columns("probability")
    assert actual["probability"].to_numpy() == pytest.approx(
        expected["probability"].to_numpy(), abs=1e-3
    )


@pytest.mark.usefixtures("transformers")
def test_another_granularity_reuses_the_stored_vectors(cli, tmp_path):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    result = cli("senses", run, "--granularity", 10, "--overwrite", *OPTIONS)
    assert result.status == 0, result.err
    assert Run(run).require_stage("vectors")["encoded"] == 0
    assert Run(run).read_table("vectors") == Run(STORED_RUN).read_table("vectors")
    assert len(pq.read_table(run / "senses")) > len(pq.read_table(STORED_RUN / "senses"))


@pytest.mark.usefixtures("transformers")
@pytest.mark.parametrize("is_local", [True, False])
def test_overwrite_repairs_a_flipped_bit_in_the_vectors(cli, tmp_path, monkeypatch, is_local):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    data = bytearray((path := run / "vectors/part-00000.parquet").read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    if not is_local:  # on Hadoop storage, the store compares only sizes by default
        monkeypatch.setattr(store, "LocalDirectory", type(None))
    assert cli("status", run, "--check").status == 1
    result = cli("senses", run, "--overwrite", *OPTIONS)
    assert result.status == 0, result.err
    # `read_table` verifies the checksums.
    assert Run(run).require_stage("vectors")["encoded"] == len(Run(run).read_table("vectors"))
