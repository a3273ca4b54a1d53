"""After any fault, rerunning a job gives the tables of a fault-free run."""

import errno
import json
import shutil
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scripts.faults import run_trials
from verbspark.demo import generate_planted_corpus
from verbspark.runtime.storage import LocalDirectory
from verbspark.runtime.store import Store

NO_SPARK = ("--master", "none")
THREE_CHECKPOINTS = ("--sweeps", 3, "--sweeps-per-round", 1, "--checkpoint-seconds", 0)
SMALL = ("--topics", 12, "--min-verb-count", 3, *THREE_CHECKPOINTS, *NO_SPARK)


class SimulatedKill(BaseException):
    pass


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.conllu").write_text(generate_planted_corpus(200))
    return tmp_path / "corpus"


@pytest.fixture
def run(tmp_path, corpus, cli):
    assert cli("run", corpus, "--out", tmp_path / "run", *SMALL).status == 0
    return tmp_path / "run"


def inject_storage_fault(patch, step, error):
    """Raise `error` at storage mutation `step`, and at every later one if `error` is a kill."""
    steps = count()

    def wrap_method(original):
        def call_with_fault(self, name, *rest):
            current_step = next(steps)
            if current_step == step and original.__name__ == "write_bytes":
                original(self, name, bytes(rest[0])[: len(rest[0]) // 2])
            if current_step == step or (current_step > step and isinstance(error, SimulatedKill)):
                raise error
            return original(self, name, *rest)

        return call_with_fault

    for method in ("write_bytes", "move_file", "delete_path"):
        patch.setattr(LocalDirectory, method, wrap_method(getattr(LocalDirectory, method)))


def iterate_faults(monkeypatch, cli, error, *command):
    """Run `command` once for each of its storage mutations, raising `error` at that mutation."""
    for step in count():
        with monkeypatch.context() as patch:
            inject_storage_fault(patch, step, error)
            try:
                result = cli(*command)
            except SimulatedKill:
                result = None
        if result and result.status == 0:
            assert step > 8
            return
        assert result is None or "No space left" in result.err
        yield


def read_files(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory): path.read_bytes() for path in files}


def read_parquet_files(directory):
    return {path: data for path, data in read_files(directory).items() if path.suffix == ".parquet"}


ERRORS = [SimulatedKill(), OSError(errno.ENOSPC, "No space left on device")]


@pytest.mark.parametrize("error", ERRORS, ids=["kill", "full disk"])
def test_senses_survives_a_fault_at_any_write(tmp_path, corpus, cli, monkeypatch, error):
    reference, run = tmp_path / "reference", tmp_path / "run"
    cli("extract", corpus, "--out", reference, *NO_SPARK)
    shutil.copytree(reference, run)
    shutil.copytree(reference, tmp_path / "extracted")
    assert cli("senses", reference, *SMALL).status == 0
    checkpoints = set()
    for _ in iterate_faults(monkeypatch, cli, error, "senses", run, *SMALL):
        stage = json.loads(cli("status", run, "--json").out)["stages"].get("senses", {})
        if stage.get("state") != "finished":
            assert "no finished 'senses' stage" in cli("classes", run).err
        checkpoints.add(stage.get("checkpoint_sweeps"))
        assert cli("senses", run, *SMALL).status == 0
        assert read_parquet_files(run) == read_parquet_files(reference)
        shutil.rmtree(run)
        shutil.copytree(tmp_path / "extracted", run)
    assert {1, 2} <= checkpoints


@pytest.mark.parametrize("error", ERRORS, ids=["kill", "full disk"])
def test_a_reader_never_sees_partial_assign_output(
    tmp_path, corpus, run, cli, monkeypatch, error, rows
):
    old, new, out = (tmp_path / name for name in ("old", "new", "out"))
    cli("assign", run, corpus, "--out", old, *NO_SPARK)
    (corpus / "b.conllu").write_text(generate_planted_corpus(200, 1))
    cli("assign", run, corpus, "--out", new, *NO_SPARK)
    shutil.copytree(old, out)
    command = ("assign", run, corpus, "--out", out, "--overwrite", *NO_SPARK)
    for _ in iterate_faults(monkeypatch, cli, error, *command):
        if (out / "UNFINISHED.parquet").exists():
            with pytest.raises(pa.ArrowInvalid):
                pq.read_table(out)
        else:
            assert rows(out) in (rows(old), rows(new))
        assert cli(*command).status == 0
        assert rows(out) == rows(new)
        shutil.rmtree(out)
        shutil.copytree(old, out)


def test_an_unchanged_rerun_is_a_logged_no_op(tmp_path, corpus, run, cli):
    labels = tmp_path / "labels"
    cli("assign", run, corpus, "--out", labels, *NO_SPARK)
    (corpus / "a.conllu").touch()
    before = {directory: LocalDirectory(directory).list_files() for directory in (run, labels)}
    for command in [
        ("run", corpus, "--out", run, *SMALL),
        ("assign", run, corpus, "--out", labels),
    ]:
        result = cli(*command, *NO_SPARK)
        assert result.status == 0
        assert "nothing to do" in result.err
        assert "finished in" not in result.err
    assert {directory: LocalDirectory(directory).list_files() for directory in before} == before


def test_changed_input_or_settings_are_reported_and_nothing_is_replaced(corpus, run, cli):
    before = read_files(run)
    result = cli("run", corpus, "--out", run, *SMALL, "--seed", 1)
    assert (result.status, "--seed was 0 and is now 1" in result.err) == (1, True)
    text = (corpus / "a.conllu").read_text()
    (corpus / "a.conllu").write_text(text.replace("woman", "women"))  # of the same size
    result = cli("run", corpus, "--out", run, *SMALL)
    assert (result.status, "a.conllu has changed" in result.err) == (1, True)
    assert read_files(run) == before

    assert cli("extract", corpus, "--out", run, "--overwrite", *NO_SPARK).status == 0
    assert json.loads(cli("status", run, "--json").out)["stages"]["classes"]["state"] == "stale"
    assert "has since been replaced" in cli("show", run, "run").err


def test_foreign_files_are_never_modified(tmp_path, corpus, run, cli):
    (run / "senses/foreign.parquet").write_text("user data")
    before = read_parquet_files(run)
    result = cli("senses", run, *SMALL, "--seed", 1, "--overwrite")
    assert (result.status, "foreign.parquet is in the way" in result.err) == (1, True)
    assert read_parquet_files(run) == before
    assert cli("assign", run, corpus, "--out", corpus, "--overwrite", *NO_SPARK).status == 1
    assert (corpus / "a.conllu").read_text() == generate_planted_corpus(200)


def test_a_second_job_is_rejected_by_the_lock(tmp_path, corpus, run, cli):
    labels = tmp_path / "labels"
    with Store(run).acquire_lock(), Store(labels).acquire_lock():
        for command in [("run", corpus, "--out", run), ("assign", run, corpus, "--out", labels)]:
            result = cli(*command, *NO_SPARK)
            assert (result.status, "another job is writing" in result.err) == (1, True)


def test_real_kills_and_a_real_limit_on_file_size(tmp_path):
    outcomes = list(run_trials(tmp_path, {"threads": 2, "disk": 1}, seed=0, sentence_count=900))
    assert [outcome.is_identical for outcome in outcomes] == [True] * 3
