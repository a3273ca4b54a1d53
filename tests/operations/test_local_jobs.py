import pytest

from verbspark.experiments import runner
from verbspark.runtime import local_jobs
from verbspark.runtime.local_jobs import is_small_local_job

LIMIT = 10**6


@pytest.fixture(autouse=True)
def remove_spark_configuration(monkeypatch):
    for name in local_jobs._SPARK_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("pattern", ["", "/a", "/**/*.conllu", "/a/b/x.conllu"])
def test_the_size_includes_every_file_of_a_pattern(tmp_path, pattern):
    (path := tmp_path / "a/b/x.conllu").parent.mkdir(parents=True)
    for size, is_small in [(LIMIT // 2, True), (LIMIT, False)]:
        path.write_bytes(bytes(size))
        assert is_small_local_job([f"{tmp_path}{pattern}"], [None], LIMIT) == is_small
        assert is_small_local_job([f"file://{tmp_path}{pattern}"], [], LIMIT) == is_small


def test_a_remote_location_or_a_configured_spark_needs_spark(planted, monkeypatch):
    assert is_small_local_job([planted], ["run"], 10 * LIMIT)
    assert not is_small_local_job([planted], ["hdfs:///run"], 10 * LIMIT)
    assert not is_small_local_job([planted, "s3a://bucket/corpus"], [], 10 * LIMIT)
    monkeypatch.setenv("PYSPARK_GATEWAY_PORT", "1")
    assert not is_small_local_job([planted], [], 10 * LIMIT)


def test_a_small_job_runs_without_java_and_says_so(cli, planted, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "missing"))
    result = cli("extract", planted, "--out", tmp_path / "run")
    assert result.status == 0
    assert "running on threads" in result.err


def test_an_experiment_on_a_small_corpus_runs_on_threads(cli, planted, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "run_experiment", lambda engine, *_, **__: type(engine).__name__)
    (grid := tmp_path / "grid.toml").write_text(
        f'gold = ["{planted}"]\n[[corpora]]\nname = "a"\ninputs = ["{planted}"]\n'
        '[[senses]]\nname = "b"\n'
    )
    result = cli("experiment", grid, "--out", tmp_path / "results")
    assert (result.status, result.out) == (0, "Engine"), result.err
