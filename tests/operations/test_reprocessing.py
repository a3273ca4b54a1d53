"""--from, on synthetic corpora in which senses are added and removed."""

import json
import shutil
from itertools import permutations

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from verbspark.demo import generate_planted_corpus
from verbspark.ingest import instance_writer
from verbspark.run.changes import load_changes
from verbspark.run.directory import Run
from verbspark.run.id_matching import match_senses

NO_SPARK = ("--master", "none")
PAPER = ("--preset", "paper", "--topics", 16, "--sweeps", 100)
ADDED_CLASSES = {"execute": ("run launch debug", "", "program script code routine")}
REMOVED_CLASSES = {"act": ("play", "", "king queen villain ghost")}


@pytest.fixture
def corpus(tmp_path):
    directory = tmp_path / "corpus"
    directory.mkdir()
    (directory / "old.conllu").write_text(generate_planted_corpus(3000))
    (directory / "removed.conllu").write_text(generate_planted_corpus(150, 1, REMOVED_CLASSES))
    return directory


@pytest.fixture
def run_generation(tmp_path, corpus, cli):
    def run_job(generation, *options):
        options += ("--from", tmp_path / str(generation - 1)) if generation else ()
        result = cli("run", corpus, "--out", tmp_path / str(generation), *options, *NO_SPARK)
        assert result.status == 0, result.err
        return tmp_path / str(generation)

    return run_job


@pytest.fixture
def assign_senses(tmp_path, cli):
    def label_text(run, text):
        (tmp_path / "text.conllu").write_text(text)
        out = ("--out", tmp_path / "labels", "--overwrite")
        assert cli("assign", run, tmp_path / "text.conllu", *out, *NO_SPARK).status == 0
        return np.array(pq.read_table(tmp_path / "labels")["sense"].to_pylist())

    return label_text


def find_most_frequent(ids):
    values, counts = np.unique(ids, return_counts=True)
    return values[counts.argmax()]


@pytest.mark.parametrize("settings", [PAPER, ()], ids=["paper", "default"])
def test_senses_appear_vanish_and_otherwise_keep_their_ids(
    corpus, run_generation, assign_senses, cli, settings
):
    first = run_generation(0, *settings)
    removed_id = find_most_frequent(assign_senses(first, (corpus / "removed.conllu").read_text()))
    (corpus / "removed.conllu").unlink()
    (corpus / "new.conllu").write_text(generate_planted_corpus(300, 2, ADDED_CLASSES))
    second = run_generation(1)

    old_text = (corpus / "old.conllu").read_text()
    assert np.mean(assign_senses(first, old_text) == assign_senses(second, old_text)) >= 0.9
    added_id = find_most_frequent(
        [
            s
            for s in assign_senses(second, generate_planted_corpus(300, 2, ADDED_CLASSES))
            if s[:4] == "run."
        ]
    )
    changes = json.loads(cli("diff", first, second, "--json").out)
    sense_changes = {(row["change"], row["sense"]) for row in changes}
    assert {("appeared", added_id), ("vanished", removed_id)} <= sense_changes
    assert added_id in cli("diff", first, second).out

    shutil.rmtree(first)
    assert load_changes(Run(second)).to_pylist() == changes
    assert cli("show", second, "run").status == 0


def test_retired_ids_are_never_reused(corpus, run_generation):
    all_ids, previous_ids = [set(), set()], [set(), set()]
    for generation in range(5):
        extra = {
            f"n{generation}": (
                f"run verb{generation % 2}",
                "",
                f"a{generation} b{generation} c{generation}",
            )
        }
        (corpus / "removed.conllu").write_text(generate_planted_corpus(200, generation, extra))
        run = run_generation(generation, *PAPER, "--class-model", "none")
        table = Run(run).read_table("classes")
        for kind, column in enumerate(["sense", "verb_class"]):
            ids = set(table[column].to_pylist())
            assert not ids & (all_ids[kind] - previous_ids[kind])
            assert not generation or len(ids & previous_ids[kind]) > len(ids) / 2
            all_ids[kind], previous_ids[kind] = all_ids[kind] | ids, ids
        shutil.rmtree(run.with_name(str(generation - 1)), ignore_errors=True)
    assert "verb1.1" in all_ids[0] - previous_ids[0]


def test_only_new_and_changed_files_are_read(
    tmp_path, corpus, run_generation, cli, rows, monkeypatch
):
    (corpus / "changed.conllu").write_text(generate_planted_corpus(50, 3))
    (corpus / "malformed.conllu").write_text(generate_planted_corpus(50, 4) + "1\ttruncated\n\n")
    run_generation(0, *PAPER)
    (corpus / "removed.conllu").unlink()
    (corpus / "old.conllu").touch()
    (corpus / "changed.conllu").write_text(generate_planted_corpus(60, 3))
    (corpus / "new.conllu").write_text(generate_planted_corpus(50, 5))
    cli("extract", corpus, "--out", tmp_path / "cold", *NO_SPARK)

    read_sources, read_instances = [], instance_writer.read_instances

    def record_source(chunks, source, *args, **kwargs):
        read_sources.append(source)
        return read_instances(chunks, source, *args, **kwargs)

    monkeypatch.setattr(instance_writer, "read_instances", record_source)
    warm = run_generation(1)
    assert sorted(read_sources) == [str(corpus / "changed.conllu"), str(corpus / "new.conllu")]
    for table in ("instances", "rejected"):
        assert rows(warm / table) == rows(tmp_path / "cold" / table) != []
    manifests = [Run(run).require_stage("extract") for run in (warm, tmp_path / "cold")]
    assert manifests[0]["inputs"] == manifests[1]["inputs"]

    run_generation(2, "--names", "keep")
    assert len(read_sources) == 2 + 4


def test_an_unchanged_corpus_gives_the_same_classes(run_generation, rows):
    first, second = run_generation(0), run_generation(1)
    assert rows(first / "classes") == rows(second / "classes")


def test_ids_are_inherited_without_a_warm_start(corpus, run_generation):
    run_generation(0, *PAPER)
    manifest = Run(run_generation(1, "--topics", 12)).require_stage("senses")
    assert manifest["trace"][-1]["sweeps"] == 100
    assert manifest["continues"]["instances_keeping_id"] > 0.7


def test_invalid_predecessors_are_rejected(tmp_path, corpus, run_generation, cli):
    first, other = run_generation(0, *PAPER), tmp_path / "other"
    assert cli("run", corpus, "--out", first, "--from", f"{first}/../0", *NO_SPARK).status == 2
    assert (
        "no finished stage" in cli("run", corpus, "--out", other, "--from", corpus, *NO_SPARK).err
    )
    cli("run", corpus, "--out", other, *PAPER, "--seed", 1, *NO_SPARK)
    assert "does not continue" in cli("diff", first, other).err
    result = cli("run", corpus, "--out", other, "--from", first, "--seed", 1, *NO_SPARK)
    assert "does not continue" in result.err


@pytest.mark.parametrize("seed", range(20))
def test_matching_is_optimal_by_enumeration(seed):
    rng = np.random.default_rng(seed)
    overlap = rng.integers(1, 30, (4, 5)) * (rng.random((4, 5)) < 0.5)
    allowed = overlap * (2 * overlap >= np.minimum.outer(overlap.sum(1), overlap.sum(0)))
    max_overlap = max(allowed[range(4), columns].sum() for columns in permutations(range(5), 4))
    pairs = match_senses(sparse.csr_array(overlap), np.zeros(4), np.zeros(5), 4)
    assert len(set(pairs.values())) == len(pairs)
    assert sum(overlap[old, new] for new, old in pairs.items()) == max_overlap
