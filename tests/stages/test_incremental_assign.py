"""`assign --overwrite` reads only new and changed files, and equals a first `assign`."""

import gzip
import shutil

import pyarrow.parquet as pq
import pytest

from verbspark.cli.main import main
from verbspark.demo import generate_planted_corpus
from verbspark.ingest import transport
from verbspark.runtime.store import Store

THREADS = ("--master", "none")
INVALID_SENTENCE = "1\tx\tx\tVERB\tVB\t_\t9\troot\t_\t_\n\n"


@pytest.fixture(scope="module")
def run(planted, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    assert main(["extract", str(planted), "--out", str(directory), *THREADS]) == 0
    assert main(["senses", str(directory), "--sweeps", "5", *THREADS]) == 0
    return directory


@pytest.fixture
def corpus(tmp_path):
    (directory := tmp_path / "corpus" / "old").mkdir(parents=True)
    for seed, name in enumerate("abc"):
        text = generate_planted_corpus(300, seed) + INVALID_SENTENCE
        (directory / f"{name}.conllu").write_text(text)
    return directory.parent


def read_output(directory):
    manifest = Store(directory).require_stage("assign")
    output = {name: manifest[name] for name in ("inputs", "instances", "rejected", "model_id")}
    output["rejections"] = pq.read_table(directory / manifest["rejected_table"]).to_pylist()
    if manifest["settings"]["conllu"]:
        paths = directory.rglob("*.conllu*")
        return output | {path.relative_to(directory): path.read_bytes() for path in paths}
    return output | {"rows": sorted(map(repr, pq.read_table(directory).to_pylist()))}


@pytest.fixture
def update_labels(cli, corpus, tmp_path, monkeypatch):
    """A function that assigns `corpus` again, checks the output, and names the files it read."""
    read_file_chunks, read_names = transport.read_file_chunks, []

    def record_read(source):
        read_names.append(source.rpartition("/")[2].partition(".")[0])
        return read_file_chunks(source)

    monkeypatch.setattr(transport, "read_file_chunks", record_read)

    def assign_and_compare(run, *options):
        command = ("assign", run, corpus, *options, *THREADS, "--out")
        shutil.rmtree(tmp_path / "expected", ignore_errors=True)
        assert cli(*command, tmp_path / "expected").status == 0
        read_names.clear()
        assert cli(*command, tmp_path / "labels", "--overwrite").status == 0
        assert read_output(tmp_path / "labels") == read_output(tmp_path / "expected")
        return sorted(read_names)

    return assign_and_compare


@pytest.mark.parametrize("options", [(), ("--conllu",)])
def test_only_new_and_changed_files_are_read(run, corpus, update_labels, options):
    assert update_labels(run, *options) == ["a", "b", "c"]
    # This also changes the inputs' common directory, and so the paths of the CoNLL-U copies.
    (corpus / "d.conllu.gz").write_bytes(gzip.compress(generate_planted_corpus(50, 3).encode()))
    assert update_labels(run, *options) == ["d"]
    (corpus / "old/b.conllu").write_text(generate_planted_corpus(70, 4))
    assert update_labels(run, *options) == ["b"]
    (corpus / "old/a.conllu").unlink()
    assert update_labels(run, *options) == []


def test_another_model_other_settings_or_damage_invalidate_the_labels(
    cli, run, update_labels, tmp_path
):
    update_labels(run)
    other_run = shutil.copytree(run, tmp_path / "other")
    assert cli("senses", other_run, "--seed", 7, "--overwrite", *THREADS).status == 0
    assert update_labels(other_run) == ["a", "b", "c"]
    path = min((tmp_path / "labels").glob("*.parquet"))
    path.write_bytes(path.read_bytes()[:-20])
    assert update_labels(other_run) == ["a", "b", "c"]
    assert update_labels(other_run, "--conllu") == ["a", "b", "c"]
    assert update_labels(other_run) == ["a", "b", "c"]
    assert update_labels(other_run, "--no-keep-text") == ["a", "b", "c"]


def test_an_instance_table_may_have_the_source_of_another_input(cli, run, corpus, update_labels):
    extracted = corpus.parent / "extracted"
    assert cli("extract", corpus / "old/a.conllu", "--out", extracted, *THREADS).status == 0
    pq.write_table(pq.read_table(extracted / "instances"), corpus / "table.parquet")
    update_labels(run)
    (corpus / "d.conllu").write_text(generate_planted_corpus(50, 3))
    assert update_labels(run) == ["d"]
    (corpus / "old/a.conllu").unlink()
    assert update_labels(run) == ["b", "c", "d", "table"]
    (corpus / "table.parquet").unlink()
    assert update_labels(run) == ["b", "c", "d"]
