import json
import sys
import types

import numpy as np
import pytest

from verbspark.base.errors import VerbsparkError
from verbspark.demo import generate_planted_corpus
from verbspark.run.status import compute_convergence
from verbspark.runtime.engine import Engine
from verbspark.senses.kinds.shared import memory
from verbspark.senses.sampler.shard import MAX_EXPANDED_COUNT
from verbspark.stages import pipeline

SMALL = ("--topics", 12, "--sweeps", 20, "--master", "none")


def test_status_shows_stages_inputs_rejections_and_damage(tmp_path, cli):
    corpus, run = tmp_path / "a.conllu", tmp_path / "run"
    corpus.write_text(
        "1\ttruncated\n\n".join([generate_planted_corpus(1), generate_planted_corpus(999)])
    )
    assert cli("status", run).status == 1
    assert not run.exists()
    cli("run", corpus, "--out", run, *SMALL)
    stages = json.loads(cli("status", run, "--json").out)["stages"]
    assert {stage["state"] for stage in stages.values()} == {"finished"}
    assert (stages["extract"]["instances"], stages["extract"]["rejected"]) == (1000, 1)
    assert stages["senses"]["convergence"]["sweeps"] == 20

    (run / "senses/part-00000.parquet").write_bytes(b"")
    text, line = cli("status", run).out, generate_planted_corpus(1).count("\n") + 1
    for expected in ("senses: damaged", "--topics=12", f"{corpus}:{line}: ", "1,000 instances"):
        assert expected in text


def test_check_fails_after_a_job_that_died_between_two_stages(tmp_path, planted, cli, monkeypatch):
    def fail_stage(*args, **options):
        raise VerbsparkError("simulated")

    command = ("run", planted, "--out", tmp_path, "--limit", 200, "--min-verb-count", 3, *SMALL)
    for function, stage in [("run_senses_stage", "senses"), ("build_report", "report")]:
        with monkeypatch.context() as patch:
            patch.setattr(pipeline, function, fail_stage)
            assert cli(*command).status == 1
        result = cli("status", tmp_path, "--check")
        assert (result.status, f"{stage}: unfinished" in result.out) == (1, True)
    assert cli(*command).status == cli("status", tmp_path, "--check").status == 0
    monkeypatch.setattr(pipeline, "build_report", fail_stage)
    assert cli(*command, "--overwrite", "--no-keep-text").status == 1  # discards the old report
    result = cli("status", tmp_path, "--check")
    assert (result.status, "report: unfinished" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("likelihoods", "has_plateaued"),
    [([-9, -8, -7, -6, -5], False), ([-9, -5, -5, -5, -5], True), ([-9], False)],
)
def test_reaching_the_sweep_limit_is_not_reported_as_convergence(likelihoods, has_plateaued):
    trace = [{"sweeps": n, "log_likelihood": value} for n, value in enumerate(likelihoods)]
    assert compute_convergence(trace)["levelled_off"] == has_plateaued


def test_a_job_that_cannot_fit_is_refused_before_sampling(tmp_path, planted, cli, monkeypatch):
    monkeypatch.setattr(memory, "get_machine_memory", lambda: 2**20)
    result = cli("run", planted, "--out", tmp_path, *SMALL)
    assert result.status == 1
    assert "lower --topics or --max-features" in result.err
    assert "log likelihood" not in result.err


def test_more_shards_fit_a_task_into_its_executor():
    engine = Engine()
    engine.is_single_host = False
    engine.get_task_memory_limit = lambda: (2 * 2**30, "spark.executor.memoryOverhead")
    features, verbs = np.full(100_000, 20_000), np.full(1000, 1_000_000)

    def check_shard_count(shards):
        memory.check_memory(
            engine, memory.estimate_memory(features, verbs, 10**9, 100, shards), shards
        )

    with pytest.raises(
        VerbsparkError, match=r"raise spark\.executor\.memoryOverhead, raise --shards"
    ):
        check_shard_count(8)
    check_shard_count(250)


def test_spark_connect_is_refused_before_anything_starts(tmp_path, planted, cli, monkeypatch):
    client = types.SimpleNamespace(SparkContext=types.SimpleNamespace(_active_spark_context=None))
    monkeypatch.setitem(sys.modules, "pyspark", client)
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    result = cli("run", planted, "--out", tmp_path)
    assert (result.status, "Spark Connect" in result.err) == (1, True)


def test_the_estimate_covers_the_topics_of_weighted_rows():
    rows, topics = 100_000, 2000
    counts = np.full(10, rows * 100)
    estimate = memory.estimate_memory(counts, counts, rows * MAX_EXPANDED_COUNT, topics, 1)
    assert estimate.task_bytes > rows * topics * 4
