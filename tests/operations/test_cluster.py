"""The jobs on a real standalone cluster: `make cluster-test`.

Python on this cluster has no packages at all. Executors get packages from the archive alone, and
PySpark from the directory in CLUSTER_SPARK, which may hold any release.
"""

import gzip
import os
import re
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.operations.standalone import CHECKOUT, DIST, INSTALLED_SPARK, Cluster
from verbspark.cli.main import main
from verbspark.demo import generate_planted_corpus
from verbspark.runtime.spark.session import get_spark_context, open_session_scope

pytestmark = [
    pytest.mark.spark,
    pytest.mark.slow,
    pytest.mark.skipif("VERBSPARK_DIST" not in os.environ, reason="run by `make cluster-test`"),
]

SPARK_HOME = Path(os.environ.get("CLUSTER_SPARK", INSTALLED_SPARK))
SMALL_RUN_OPTIONS = ("--topics", 12, "--sweeps", 8, "--shards", 2, "--min-verb-count", 3)
ROOT_URI = "viewfs://test/mount"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    (directory / "mount").mkdir()
    conf = {"spark.hadoop.fs.viewfs.mounttable.test.link./mount": directory / "mount"}
    with ExitStack() as stack:
        yield Cluster(directory, stack, SPARK_HOME, conf=conf)


@pytest.fixture(scope="module")
def local(cluster):
    """The mounted directory, with the corpus and the expected output of Spark's local mode."""
    mount = cluster.directory / "mount"
    (mount / "corpus").mkdir()
    for seed in range(3):
        (mount / f"corpus/{seed}.conllu").write_text(generate_planted_corpus(500, seed))
    with open_session_scope("local[1]"):
        get_spark_context()
        for command in [
            ("run", mount / "corpus", "--out", mount / "local", *SMALL_RUN_OPTIONS),
            ("assign", mount / "local", mount / "corpus", "--out", mount / "local-labels"),
        ]:
            assert main(list(map(str, command))) == 0
    return mount


def test_the_archive_leaves_pyspark_to_the_cluster():
    assert (DIST / "environment/verbspark").is_dir()
    assert not list(DIST.glob("environment/py*spark*"))


def test_the_stages_one_by_one_on_hadoop_equal_local_mode(cluster, local, rows):
    run = f"{ROOT_URI}/staged"
    cluster.run_job("extract", f"{ROOT_URI}/corpus", "--out", run)
    cluster.run_job("senses", run, *SMALL_RUN_OPTIONS)
    cluster.run_job("classes", run)
    cluster.run_job("report", run)
    cluster.run_job("status", run, "--check")
    cluster.run_job("assign", run, f"{ROOT_URI}/corpus", "--out", f"{ROOT_URI}/labels")
    for table in ("instances", "senses", "classes"):
        assert rows(local / "staged" / table) == rows(local / "local" / table)
    assert rows(local / "labels") == rows(local / "local-labels")
    assert (local / "staged/report/index.html").is_file()
    assert not list((cluster.directory / "driver").iterdir())


def test_run_on_a_shared_disk_equals_local_mode(cluster, local, rows):
    cluster.run_job("run", local / "corpus", "--out", local / "full-run", *SMALL_RUN_OPTIONS)
    for table in ("instances", "senses", "classes"):
        assert rows(local / "full-run" / table) == rows(local / "local" / table)
    for worker in ("worker-1", "worker-2"):
        assert list((cluster.directory / worker).glob("app-*/*/environment/verbspark"))


def test_parse_on_hadoop_equals_parse_without_spark(cluster, local, cli):
    import spacy

    untrained = spacy.blank("en")
    untrained.add_pipe("tagger").add_label("VB")
    untrained.add_pipe("parser").add_label("dobj")
    untrained.initialize()
    untrained.to_disk(local / "model")
    (local / "text.txt").write_text("The farmer runs a shop.\n\nA student sings a song.\n")
    parser = ("--parser", f"{ROOT_URI}/model")
    cluster.run_job("parse", f"{ROOT_URI}/text.txt", "--out", f"{ROOT_URI}/parsed", *parser)
    parser = ("--parser", local / "model")
    result = cli("parse", local / "text.txt", "--out", local / "here", *parser, "--master", "none")
    assert result.status == 0
    (expected,), (actual,) = (local.glob(f"{name}/*.conllu.gz") for name in ("here", "parsed"))
    words = [re.findall(rb"(?m)^\d.*", gzip.decompress(p.read_bytes())) for p in (expected, actual)]
    assert words[0] == words[1] != []


def test_words_on_hadoop_equal_words_without_spark(cluster, local, cli):
    cluster.run_job("words", "build", f"{ROOT_URI}/corpus", "--out", f"{ROOT_URI}/words")
    cli("words", "build", local / "corpus", "--out", local / "words-here", "--master", "none")
    expected, actual = (
        {path.name: pq.read_table(path) for path in local.glob(f"{name}/words/**/*.parquet")}
        for name in ("words-here", "words")
    )
    assert expected == actual != {}


def test_missing_and_mismatched_packages_are_named(cluster, local, tmp_path):
    (tmp_path / "numpy.py").write_text("__version__ = '0.1.2'")
    with tarfile.open(tmp_path / "wrong.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "numpy.py", "numpy.py")
    out = ("--out", tmp_path / "run")
    conf = {"spark.archives": f"{tmp_path / 'wrong.tar.gz'}#environment"}
    result = cluster.submit_job("extract", local / "corpus", *out, conf=conf)
    assert result.returncode == 1
    assert "numpy is 0.1 there" in result.stdout
    assert "verbspark is missing" in result.stdout


def test_every_job_has_completed_on_the_cluster(cluster):
    """Checks the jobs that the tests above submitted, so it must remain last in this module."""
    assert cluster.completed_jobs == {path.stem for path in CHECKOUT.glob("jobs/*.py")} != set()
