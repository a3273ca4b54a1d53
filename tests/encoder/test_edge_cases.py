"""Degenerate corpora, incomplete model directories, and the states of the stage `vectors`."""

import json
import shutil
import sys
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.base.errors import VerbsparkError
from verbspark.demo import generate_planted_corpus
from verbspark.run.directory import Run
from verbspark.senses.kinds.encoder import loading
from verbspark.senses.kinds.encoder.loading import EncoderReference

LOCAL = ("--master", "none")


def build_rows(verb, nouns="mile firm soup", **columns):
    return [
        {"verb": verb, "args": [f"dobj:{noun}"], "count": 1}
        | {"text": f"The man will {verb} the {noun}", "start": 13, "end": 13 + len(verb)}
        | columns
        for noun in nouns.split()
    ]


@pytest.fixture
def fit_rows(cli, encoder, tmp_path):
    """A function that runs all stages on instance rows, and returns each verb's count."""

    def run_stages(rows):
        pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "rows.parquet")
        options = ("--encoder", encoder, "--min-verb-count", 1, *LOCAL)
        result = cli("run", path, "--out", tmp_path / "run", *options)
        assert result.status == 0, result.err
        totals = pq.read_table(tmp_path / "run/senses").group_by("verb")
        return dict(zip(*totals.aggregate([("count", "sum")]).to_pydict().values(), strict=True))

    return run_stages


def get_states(cli, run):
    stages = json.loads(cli("status", run, "--json").out)["stages"]
    return {name: stage["state"] for name, stage in stages.items()}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (build_rows("run", "mile"), {"run": 1}),
        (build_rows("run", "mile") + build_rows("eat", "soup"), {"run": 1, "eat": 1}),
        (build_rows("run", "mile " * 3000), {"run": 3000}),
        (
            build_rows("run", text="The man will run" + " the mile" * 5000)
            + build_rows("eat", start=500, end=503),
            {"run": 3, "eat": 3},
        ),
        (
            build_rows("eat", count=0)
            + build_rows("eat", text=None)
            + build_rows("run", count=2)
            + build_rows("run", "lap", count=0),
            {"run": 6},
        ),
    ],
    ids=["one instance", "one instance each", "duplicates", "long text, wrong span", "count 0"],
)
def test_a_degenerate_corpus_keeps_its_counts(fit_rows, rows, expected):
    assert fit_rows(rows) == expected


def test_verbs_without_sentences_are_reported(cli, fit_rows, tmp_path):
    rows = build_rows("run") + build_rows("run", text=None) + build_rows("eat", text=None)
    rows += build_rows("cook", text="") + build_rows("play", start=None, end=None)
    assert fit_rows(rows) == {"run": 6}
    assert "3 verbs without sentences" in cli("status", tmp_path / "run").out


def test_an_empty_batch_gets_no_labels(run):
    model, batch = verbspark.load(run).labeller.model, next(Run(run).read_instances())[:0]
    for arrays in (model.predict(batch), model.label_training_batch(batch)):
        assert [len(array) for array in arrays] == [0, 0, 0]


def test_overwrite_repairs_damaged_vectors(cli, run, tmp_path):
    shutil.copytree(run, copy := tmp_path / "run")
    (copy / "vectors/part-00000.parquet").write_bytes(b"truncated")
    assert get_states(cli, copy)["vectors"] == "damaged"
    assert "vectors/part-00000.parquet" in cli("senses", copy, *LOCAL).err
    assert cli("senses", copy, "--overwrite", *LOCAL).status == 0
    assert get_states(cli, copy)["vectors"] == "finished"
    for name in ("vectors", "senses"):
        assert Run(copy).read_table(name) == Run(run).read_table(name)


def test_vectors_are_unused_but_kept_under_a_count_model(cli, encoder, tmp_path):
    corpus, run = tmp_path / "corpus.conllu", tmp_path / "run"
    arguments = ("run", corpus, "--out", run, "--min-verb-count", 1, "--overwrite", *LOCAL)
    corpus.write_text(generate_planted_corpus(100), "utf-8")
    assert cli(*arguments, "--encoder", encoder).status == 0
    corpus.write_text(generate_planted_corpus(101), "utf-8")
    assert cli(*arguments, "--sense-model", "shared", "--sweeps", 2).status == 0
    assert get_states(cli, run)["vectors"] == "unused"
    assert cli("status", run, "--check").status == 0
    assert cli(*arguments, "--encoder", encoder).status == 0
    assert Run(run).require_stage("vectors")["encoded"] == 1


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("tokenizer*", None, "lacks a fast tokenizer"),
        ("model.safetensors", None, "cannot load the encoder"),
        ("model.safetensors", b"truncated", "cannot load the encoder"),
        ("tokenizer.json", b'{"version"', "cannot load the encoder"),
        ("config.json", None, "cannot load the encoder"),
    ],
)
def test_an_incomplete_encoder_is_refused(encoder, tmp_path, pattern, content, message):
    shutil.copytree(encoder, copy := tmp_path / "copy")
    for path in copy.glob(pattern):
        if content:
            path.write_bytes(content)
        else:
            path.unlink()
    with pytest.raises(VerbsparkError, match=message):
        EncoderReference(str(copy), "cpu").load_network()


@pytest.mark.parametrize("name", ["absent", "model.bin"])
def test_a_path_that_is_no_directory_is_refused(tmp_path, name):
    (tmp_path / "model.bin").touch()
    with pytest.raises(VerbsparkError, match="is not a directory"):
        EncoderReference(str(tmp_path / name), "cpu").load_network()


def test_a_missing_encoder_is_reported_before_extraction(cli, corpus, tmp_path):
    options = ("--out", tmp_path / "run", "--encoder", tmp_path / "absent", *LOCAL)
    result = cli("run", corpus, *options)
    assert result.status == 1
    assert "absent is not a directory" in result.err
    assert not (tmp_path / "run").exists()


def test_an_experiment_reports_a_missing_encoder_before_any_stage(cli, tmp_path):
    (tmp_path / "corpus.conllu").write_text(generate_planted_corpus(100))
    (grid := tmp_path / "grid.toml").write_text(
        f"""
        gold = "corpus.conllu"
        min_instances = 1
        preset = "default"
        corpora = [{{name = "full", inputs = "corpus.conllu"}},
                   {{name = "second", inputs = "corpus.conllu"}}]
        senses = [{{name = "counts", corpora = "full", sweeps = 2}},
                  {{name = "bert", corpora = "second", encoder = '{tmp_path / "absent"}'}}]
        classes = [{{name = "tree"}}]
        """
    )
    result = cli("experiment", grid, "--out", tmp_path / "results", "--master", "none")
    assert result.status == 1
    assert "absent is not a directory" in result.err
    assert not (tmp_path / "results").exists()


def test_a_finished_run_needs_no_encoder_to_be_rerun(cli, run, corpus, tmp_path, monkeypatch):
    shutil.copytree(run, copy := tmp_path / "run")
    monkeypatch.setattr(EncoderReference, "load_network", None)
    assert cli("run", corpus, "--out", copy, *LOCAL).status == 0


@pytest.mark.parametrize(
    ("address", "uuids", "expected"),
    [
        ("1", ["0a-1", "0b-2"], "cuda:1"),
        ("5", ["0a-1"], "cuda:0"),
        ("GPU-0b-2", ["0a-1", "0b-2"], "cuda:1"),
        ("GPU-0b", ["0b-2", "0a-1"], "cuda:0"),
        ("MIG-0c-3", ["0a-1"], "cuda:0"),
        ("GPU-0c-3", ["0a-1", "0b-2"], None),
    ],
)
def test_a_task_uses_the_gpu_at_its_address(monkeypatch, address, uuids, expected):
    cuda = SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: len(uuids),
        get_device_properties=lambda index: SimpleNamespace(uuid=uuids[index]),
    )
    context = SimpleNamespace(resources=lambda: {"gpu": SimpleNamespace(addresses=[address])})
    monkeypatch.setattr(loading, "import_extra", lambda *_: SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(loading, "get_task_context", lambda: context)
    if expected:
        assert loading._select_device("auto") == expected
    else:
        with pytest.raises(VerbsparkError, match="'GPU-0c-3', but PyTorch finds GPU-0a-1, GPU-0b"):
            loading._select_device("auto")


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_the_error_without_torch_names_the_extra(monkeypatch, tmp_path, device):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "verbspark.senses.kinds.encoder.network", raising=False)
    with pytest.raises(VerbsparkError, match="'encoder' extra"):
        EncoderReference(str(tmp_path), device).load_network()
