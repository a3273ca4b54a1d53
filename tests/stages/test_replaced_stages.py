"""Messages, retained files and removed files when a stage or its input is replaced."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from verbspark.cli.main import build_parser, main
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.lexicon.lexicon import Lexicon
from verbspark.run.directory import Run
from verbspark.run.model_storage import load_model

THREADS = ("--master", "none")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "planted.conllu"
    path.write_text(generate_planted_corpus(600).replace("VerbNet=", "Kind="))
    return path


@pytest.fixture(scope="module")
def original(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    assert main(["run", str(corpus), "--out", str(directory), "--sweeps", "4", *THREADS]) == 0
    return directory


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


@pytest.mark.parametrize("out", ["notes.txt", "notes.txt/below"])
def test_a_file_is_refused_as_an_output_directory(cli, corpus, original, tmp_path, out):
    (notes := tmp_path / "notes.txt").write_text("user data")
    jobs = [("run", corpus), ("assign", original, corpus), ("words", "brown", corpus)]
    for command in [("export", original), *((*job, *THREADS) for job in jobs)]:
        result = cli(*command, "--out", tmp_path / out, "--overwrite")
        assert result.status == 1
        assert f"{notes} is a file" in result.err
    assert notes.read_text() == "user data"


def test_an_unsatisfiable_class_count_is_refused(cli, run):
    result = cli("classes", run, "--class-model", "none", "--classes", 3, "--overwrite", *THREADS)
    assert result.status == 2
    assert "--classes 3" in result.err


def test_report_has_the_option_that_its_error_advises(cli, corpus, run):
    command = ("report", run, "--gold", corpus, "--min-instances", 2, *THREADS)
    assert "--label" in cli(*command).err
    assert cli(*command, "--label", "Kind").status == 0
    assert Run(run).require_stage("report")["scores"]


def test_dropping_the_text_removes_the_old_sentences_and_nothing_else(cli, corpus, run):
    (notes := run / "report" / "notes.txt").write_text("user data")
    command = ("extract", corpus, "--out", run, "--no-keep-text", *THREADS)
    assert cli(*command).status == 1
    assert Run(run).list_files("examples")
    assert cli(*command, "--overwrite").status == 0
    remaining_paths = [path for name in ("examples", "report") for path in (run / name).rglob("*")]
    assert [path for path in remaining_paths if path.is_file()] == [notes]
    notes.unlink()
    assert cli("run", *command[1:], "--sweeps", 4, "--overwrite").status == 0


def test_show_warns_that_stale_classes_are_omitted(cli, run):
    assert not cli("show", run, "run").err
    assert cli("senses", run, "--sweeps", 5, "--overwrite", *THREADS).status == 0
    result = cli("show", run, "run")
    assert result.status == 0
    assert "classes are left out" in result.err


def test_a_changed_file_of_vectors_is_detected(cli, run, tmp_path):
    verbs = Run(run).read_table("senses")["verb"].unique().to_pylist()
    vectors, statuses = tmp_path / "vectors.txt", []
    for seed in (0, 0, 1):
        rows = np.random.default_rng(seed).normal(size=(len(verbs), 2))
        vectors.write_text("".join(f"{v} {x} {y}\n" for v, (x, y) in zip(verbs, rows, strict=True)))
        result = cli("classes", run, "--name", "v", "--vectors", vectors, *THREADS)
        statuses.append(result.status)
    assert statuses == [0, 0, 1]
    assert "contents of --vectors have changed" in result.err


def test_overwriting_preserves_the_id_lineage(cli, corpus, tmp_path):
    def predict_labels():
        model, (batch,) = load_model(Run(new)), Run(new).read_instances()
        rows, senses = model.predict(batch).sense_indices, Lexicon(new).senses
        return np.array([senses["sense"], senses["verb_class"]])[:, rows[rows >= 0]]

    # Starting from a corpus with other nouns gives ids that a new run would never assign.
    others = {name: (*rest, "aa bb cc dd") for name, (*rest, _) in CLASSES.items()}
    (other := tmp_path / "other.conllu").write_text(generate_planted_corpus(600, classes=others))
    first, old, new, moved = (tmp_path / name for name in ("first", "old", "new", "moved"))
    assert cli("run", other, "--out", first, "--sweeps", 4, *THREADS).status == 0
    assert cli("run", corpus, "--out", old, "--from", first, *THREADS).status == 0
    assert cli("run", corpus, "--out", new, "--from", old, *THREADS).status == 0
    old.rename(moved)
    before, current_ids = predict_labels(), set(Lexicon(new).senses["sense"].to_pylist())
    retired_ids = set(Lexicon(first).senses["sense"].to_pylist()) - current_ids
    assert retired_ids
    for command in [
        ("senses", new, "--sweeps", 5),
        ("senses", new, "--sweeps", 6),  # while the classes are stale
        ("run", corpus, "--out", new, "--sweeps", 4, "--no-keep-text"),  # and the senses too
    ]:
        assert cli(*command, "--overwrite", *THREADS).status == 0
        ids = set(Lexicon(new).senses["sense"].to_pylist())
        assert not ids & retired_ids
        retired_ids, current_ids = retired_ids | (current_ids - ids), ids
        assert np.mean(predict_labels()[0] == before[0]) > 0.7
    assert np.mean(predict_labels()[1] == before[1]) > 0.7
    assert cli("diff", moved, new).status == 0
    assert "already done" in cli("senses", new, *THREADS).err
    next((new / "model").iterdir()).unlink()
    assert cli("senses", new, "--overwrite", *THREADS).status == 0
    assert set(Lexicon(new).senses["sense"].to_pylist()) == current_ids


def test_topics_as_classes_do_not_inherit_a_class_count(cli, run):
    assert cli("classes", run, "--classes", 3, "--overwrite", *THREADS).status == 0
    assert cli("classes", run, "--class-model", "none", "--overwrite", *THREADS).status == 0


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("show RUN --name vn run", "verb", "run"),
        ("show RUN", "verb", None),
        ("words cluster RUN --pos noun a b", "words", ["a", "b"]),
        ("words probability RUN soup --pos noun eat", "words", ["eat"]),
        ("words probability RUN soup", "words", []),
    ],
)
def test_optional_words_may_follow_an_option(command, name, value):
    arguments = command.split()
    assert getattr(build_parser(arguments[0]).parse_args(arguments), name) == value


def test_a_retrained_name_tagger_is_detected(cli, corpus, tmp_path):
    def train_tagger(tag):
        (tmp_path / "names").write_text(f"Ann\t{tag}\nran\tO\n")
        cli("names", "train", tmp_path / "names", "--out", tmp_path / "tagger", "--overwrite")

    old = tmp_path / "old"
    job = (corpus, "--name-tagger", tmp_path / "tagger", "--sweeps", 4, *THREADS)
    train_tagger("B-PER")
    assert [cli("run", *job, "--out", old).status for _ in range(2)] == [0, 0]
    train_tagger("B-ORG")
    assert "--name-tagger has changed" in cli("run", *job, "--out", old).err
    continued = cli("run", *job, "--out", tmp_path / "new", "--from", old).err
    assert "reading every file again" in continued
    assert "with 4 sweeps" in continued
    assert cli("extract", *job, "--out", old, "--overwrite").status == 0
    assert not Run(old).has_stage("senses")


@pytest.mark.parametrize("kind", ["name", "short name", "directory"])
def test_another_version_of_a_vectors_model_is_detected(cli, run, tmp_path, monkeypatch, kind):
    pytest.importorskip("huggingface_hub")
    cache_directory, revisions = tmp_path / "models--sentence-transformers--tiny", ["a" * 40]
    names = {
        "name": "sentence-transformers/tiny",
        "short name": "tiny",
        "directory": cache_directory,
    }

    def download_model():
        (cache_directory / "refs").mkdir(parents=True, exist_ok=True)
        (cache_directory / "refs" / "main").write_text(revisions[0])
        (cache_directory / "snapshots" / revisions[0]).mkdir(parents=True, exist_ok=True)
        (cache_directory / "snapshots" / revisions[0] / "config.json").write_text("{}")

    def load_encoder(*_, **__):
        download_model()
        return SimpleNamespace(encode=lambda words, **_: np.eye(len(words), 4) + 1)

    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    library = SimpleNamespace(SentenceTransformer=load_encoder)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    command = ("classes", run, "--name", "v", "--vectors", names[kind], *THREADS)
    assert cli(*command).status == 0
    assert "already done" in cli(*command).err
    revisions[0] = "b" * 40
    download_model()
    assert "contents of --vectors have changed" in cli(*command).err
