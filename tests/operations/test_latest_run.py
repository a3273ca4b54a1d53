"""--from with a directory of runs. The corpus is synthetic."""

import shutil

import pytest

from verbspark.demo import generate_planted_corpus
from verbspark.run.directory import Run

OPTIONS = ("--topics", 12, "--sweeps", 3, "--min-verb-count", 3, "--master", "none")


@pytest.fixture
def run_command(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.conllu").write_text(generate_planted_corpus(200))
    return lambda command: cli(*command.split(), "corpus.conllu", *OPTIONS)


def get_predecessor_name(location):
    continued_run = Run(location).require_stage("senses").get("continues", {}).get("run")
    return continued_run and continued_run.rpartition("/")[2]


def test_each_run_continues_the_latest_finished_one(run_command):
    commands = [f"run --out runs/{name} --from runs" for name in ("monday", "tuesday", "friday")]
    assert run_command(commands[0]).status == run_command(commands[1]).status == 0
    assert run_command("extract --out runs/wednesday").status == 0  # as if its job had failed
    assert run_command(commands[2]).status == 0
    assert run_command("run --out elsewhere --from runs").status == 0
    locations = ["runs/monday", "runs/tuesday", "runs/friday", "elsewhere"]
    assert list(map(get_predecessor_name, locations)) == [None, "monday", "tuesday", "friday"]

    shutil.rmtree("runs/monday")
    for command in commands[1:]:  # a scheduler may repeat any earlier job
        result = run_command(command)
        assert (result.status, "senses: already done" in result.err) == (0, True), result.err


def test_only_a_directory_of_runs_may_have_no_finished_run(run_command, tmp_path):
    assert run_command("extract --out unfinished").status == 0
    (tmp_path / "data/corpus/2020").mkdir(parents=True)
    for previous in ("mistyped", "unfinished", "unfinished/instances", "data", "data/corpus"):
        result = run_command(f"run --out new --from {previous}")
        assert (result.status, "no finished" in result.err) == (1, True)
    for previous in ("data", "missing"):  # no later job would find a run that is nested
        result = run_command(f"run --out {previous}/runs/new --from {previous}")
        assert (result.status, "directly in it" in result.err) == (1, True)
    assert "--from is empty" in run_command("run --out new --from=").err
    (tmp_path / "empty").mkdir()
    assert run_command("run --out new --from empty").status == 0


def test_an_interrupted_overwrite_neither_loses_ids_nor_changes_the_predecessor(run_command):
    assert run_command("run --out runs/monday --from runs").status == 0
    interrupted_command = "extract --out runs/monday --limit 190 --overwrite"  # senses become stale
    assert run_command(interrupted_command).status == 0
    result = run_command("run --out runs/tuesday --from runs")
    assert (result.status, "would lose the ids" in result.err) == (1, True)

    assert run_command("run --out runs/monday --from runs --overwrite").status == 0
    assert run_command("run --out runs/tuesday --from runs").status == 0
    assert run_command(interrupted_command.replace("190", "195")).status == 0
    assert run_command("run --out runs/monday --from runs --overwrite").status == 0
    assert list(map(get_predecessor_name, ["runs/monday", "runs/tuesday"])) == [None, "monday"]
