import sys
from collections import namedtuple
from pathlib import Path

import pytest

from verbspark.cli.main import main
from verbspark.demo import generate_planted_corpus

SHARED_DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"

Result = namedtuple("Result", "status out err")


@pytest.fixture(scope="session")
def shared():
    """The directory of real corpora and gold labels, which is not part of the repository."""
    if not SHARED_DATA_DIRECTORY.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return SHARED_DATA_DIRECTORY


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A synthetic CoNLL-U file with planted senses and classes, which is also its own gold file."""
    path = tmp_path_factory.mktemp("planted") / "planted.conllu"
    path.write_text(generate_planted_corpus(), "utf-8")
    return path


@pytest.fixture(scope="module")
def spark():
    """A session as a user would start it."""
    pyspark = pytest.importorskip("pyspark")
    owns_session = pyspark.SparkContext._active_spark_context is None
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        builder = pyspark.sql.SparkSession.builder.master("local[1]")
        session = builder.config("spark.ui.enabled", "false").getOrCreate()
    yield session
    if owns_session:
        session.stop()


@pytest.fixture
def cli(capsys):
    """A function that runs the CLI in process and returns its exit status, stdout and stderr."""

    def run_command(*args):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as exit_request:
            status = exit_request.code
        return Result(status, *capsys.readouterr())

    return run_command
