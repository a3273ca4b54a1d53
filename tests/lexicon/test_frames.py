"""DataFrames in a user's own session, classic or over Spark Connect."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest

import verbspark
from tests.corpus.samples import read_sample
from tests.corpus.test_formats import format_parquet
from verbspark.base.errors import UsageError

pyspark = pytest.importorskip("pyspark")
pytestmark = pytest.mark.spark


def collect_rows(frame, *dropped_columns):
    rows = frame.drop(*dropped_columns).collect()
    return sorted((row.asDict(recursive=True) for row in rows), key=lambda row: row["position"])


def test_extract_and_assign_give_the_jobs_rows(spark, planted, lexicon, labelled_rows):
    instances = verbspark.extract(spark.read.format("binaryFile").load(str(planted)))
    actual = collect_rows(
        lexicon.assign(verbspark.assign(lexicon.run.directory, instances)), "source"
    )
    assert actual == pa.Table.from_pylist(labelled_rows).drop_columns("source").to_pylist()
    assert lexicon.to_spark().count() == len(lexicon.senses)


def test_fit_gives_the_command_s_lexicon_and_does_not_modify_the_session(
    spark, planted, lexicon, tmp_path
):
    initial_configuration = sorted(map(tuple, spark.sql("set").collect()))
    instances = verbspark.extract(planted, tmp_path / "read")
    fitted = verbspark.fit(instances, tmp_path / "fit")
    assert fitted.senses == lexicon.senses
    assert fitted["eat"].senses[0].examples
    assert not list((tmp_path / "fit").rglob("dataframe*"))
    assert sorted(map(tuple, spark.sql("set").collect())) == initial_configuration
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_invalid_frames_are_rejected_and_parse_errors_have_locations(spark, lexicon):
    frame = spark.sql("select 'a.conllu' source, '1\ta\ta\tX\t_\t_\t9\troot\t_\t_' parse")
    with pytest.raises(UsageError, match="columns verb and args"):
        lexicon.assign(frame)
    with pytest.raises(UsageError, match="`column` must name"):
        verbspark.extract(frame)
    with pytest.raises(pyspark.errors.PythonException, match=r"a\.conllu:1: the head is outside"):
        verbspark.extract(frame, column="parse").collect()


def test_spark_finds_the_same_examples_comparison_and_labels(
    spark, cli, run, other_run, mutable_run, planted, tmp_path
):
    def compute_results(master):
        (mutable_run / "_verbspark" / "stages" / "examples.json").unlink()
        shutil.rmtree(mutable_run / "examples")
        output_directory = tmp_path / master
        assert cli("report", mutable_run, "--master", master).status == 0
        assert (
            cli(
                "assign", run, planted, "--out", output_directory, "--conllu", "--master", master
            ).status
            == 0
        )
        comparison = json.loads(cli("compare", run, other_run, "--json", "--master", master).out)
        return (
            verbspark.load(mutable_run).table("entries"),
            comparison,
            (output_directory / planted.name).read_bytes(),
        )

    assert compute_results("local") == compute_results("none")


CLIENT_SCRIPT = """
import sys, pytest, verbspark
from pyspark.sql import SparkSession
from verbspark.demo import generate_planted_corpus
from verbspark.base.errors import UsageError

run, output_directory = sys.argv[1:]
builder = SparkSession.builder.remote("local[1]").config("spark.ui.enabled", "false")
builder = builder.config("spark.connect.grpc.binding.address", "127.0.0.1")
spark = builder.config("spark.connect.grpc.binding.port", "0").getOrCreate()
frame = spark.createDataFrame([(generate_planted_corpus(20),)], "text string")
instances = verbspark.extract(frame)
print(*(row.sense for row in verbspark.assign(run, instances).collect()))
for function, source in ((verbspark.fit, instances), (verbspark.extract, run)):
    with pytest.raises(UsageError, match="Spark Connect does not offer"):
        function(source, output_directory)
spark.stop()
"""


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("grpc"), reason="needs pyspark[connect]")
def test_assign_works_over_connect_and_fit_raises_a_usage_error(run, labelled_rows, tmp_path):
    # With SPARK_TESTING, the client queries the local server for its ephemeral port.
    environment = {"SPARK_TESTING": "1", "SPARK_LOCAL_IP": "127.0.0.1"}
    process = subprocess.run(
        [sys.executable, "-c", CLIENT_SCRIPT, run, tmp_path / "out"],
        env=os.environ | environment | {"PYSPARK_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.split() == [row["sense"] for row in labelled_rows[:20]]
    assert not (tmp_path / "out").exists()


def test_a_frame_of_documents_gives_the_rows_of_its_parquet_file(spark, tmp_path):
    nlp = pytest.importorskip("spacy").blank("xx")
    nlp.add_pipe("parser").add_label("nsubj")  # untrained: its arcs are arbitrary but fixed
    nlp.initialize()
    verb_pattern = [{"LOWER": {"IN": ["hunt", "sliced", "smiled"]}}]
    nlp.add_pipe("attribute_ruler").add([verb_pattern], {"POS": "VERB", "LEMMA": "verb"})
    nlp.to_disk(tmp_path)
    bodies = ["Owls hunt\r\nmice.", "<b> Chefs sliced the leeks. They smiled.", None]
    records = [{"ID": 7 + i, "body": body, "stars": i / 2} for i, body in enumerate(bodies)]
    options = {"parser": str(tmp_path), "id_column": "id", "keep": ["stars"]}
    frame = spark.createDataFrame(records, "ID long, body string, stars double").coalesce(1)
    actual = [
        row.asDict(True) for row in verbspark.extract(frame, column="body", **options).collect()
    ]
    expected, _ = read_sample(format_parquet(records), text_column="body", **options)
    keys = {"source": None, "position": None}
    assert [row | keys for row in actual] == [row | keys for row in expected] != []


def test_options_that_a_frame_cannot_honour_are_refused(spark):
    frame = spark.sql("select 1 id, 'Owls hunt' body")
    for options, message in (
        ({"column": "id"}, "must hold text or bytes"),
        ({"text_column": "body", "keep": ["stars"]}, "no column 'stars'"),
        ({"column": "body", "limit": 1}, "limit the frame"),
    ):
        with pytest.raises(UsageError, match=message):
            verbspark.extract(frame, parser="any_model", **options)


def test_a_kept_column_may_have_a_dot_in_its_name(spark, planted, lexicon):
    files = spark.read.format("binaryFile").load(str(planted)).selectExpr("*", "5 `meta.stars`")
    row = lexicon.assign(verbspark.extract(files, keep=["meta.stars"])).first()
    assert row["meta.stars"] == "5" and row["sense"]
