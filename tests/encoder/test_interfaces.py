"""Each interface labels as `Lexicon.assign` does, given the same sentences."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.demo import generate_planted_corpus
from verbspark.runtime.spark.internals import get_hadoop_configuration

LOCAL = ("--master", "none")
LABEL_COLUMNS = ["sense", "verb_class", "probability"]


@pytest.fixture(scope="module")
def small_corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.conllu"
    path.write_text(generate_planted_corpus(100, seed=7), "utf-8")
    return path


@pytest.fixture
def labels(cli, run, small_corpus, tmp_path):
    """The output of `assign` for `small_corpus`, in sentence order."""
    assert cli("assign", run, small_corpus, "--out", tmp_path / "labels", *LOCAL).status == 0
    return pq.read_table(tmp_path / "labels").sort_by("position")


def test_the_component_and_label_encode_the_verb_s_own_sentence(cli, run, tmp_path):
    spacy = pytest.importorskip("spacy")
    import verbspark.lexicon.component
    from tests.lexicon.stub_parser import create_pipeline

    nlp, lexicon = create_pipeline(), verbspark.load(run)
    sentences = ["Farmer run bakery", "Woman run mile"]
    rows = [
        {"verb": "run", "args": [f"subj:{subject.lower()}", f"dobj:{noun}"], "text": text}
        | {"start": len(subject) + 1, "end": len(subject) + 4}
        for text in sentences
        for subject, _, noun in [text.split()]
    ]
    expected = lexicon.assign(rows).select(LABEL_COLUMNS).to_pylist()
    assert expected[0] != expected[1]
    text = " ".join(sentences)
    assert lexicon.label(["", text], nlp).select(LABEL_COLUMNS).to_pylist() == expected
    assert len(lexicon.label([], nlp)) == 0
    nlp.to_disk(tmp_path / "parser")
    output = json.loads(cli("label", run, text, "--parser", tmp_path / "parser", "--json").out)
    assert [{name: row[name] for name in LABEL_COLUMNS} for row in output] == expected

    nlp.add_pipe("verbspark", config={"run": str(run), "device": "auto"})
    nlp.to_disk(tmp_path / "tagger")
    docs = spacy.load(tmp_path / "tagger").pipe(["", text, "Farmer blork soup"])
    assert [
        (token._.sense, token._.verb_class, token._.sense_probability)
        for doc in docs
        for token in doc
        if token._.sense
    ] == [tuple(row.values()) for row in expected]


def test_conllu_output_has_the_labels_of_the_table(cli, run, small_corpus, labels, tmp_path):
    result = cli("assign", run, small_corpus, "--out", tmp_path / "copy", "--conllu", *LOCAL)
    assert result.status == 0, result.err
    lines = (tmp_path / "copy" / small_corpus.name).read_text("utf-8").splitlines()
    senses = [line.split("VerbSense=")[1].split("|")[0] for line in lines if "VerbSense=" in line]
    assert senses == labels["sense"].to_pylist()


@pytest.mark.spark
def test_an_executor_loads_a_shipped_encoder(cli, spark, encoder, corpus, small_corpus, tmp_path):
    shutil.copytree(encoder, recorded_directory := tmp_path / "shipped-bert")
    run, options = tmp_path / "run", ("--encoder", recorded_directory, "--sample-scale", 2)
    assert cli("run", corpus, "--out", run, *options, *LOCAL).status == 0
    assert cli("assign", run, small_corpus, "--out", tmp_path / "expected", *LOCAL).status == 0
    archive = shutil.make_archive(tmp_path / "model", "zip", recorded_directory)
    shutil.rmtree(recorded_directory)
    spark.sparkContext.addArchive(f"{archive}#shipped-bert")  # as --archives does

    result = cli("assign", run, small_corpus, "--out", tmp_path / "failed", *LOCAL)
    assert result.status == 1
    assert "--archives FILE#shipped-bert" in result.err
    result = cli("assign", run, small_corpus, "--out", tmp_path / "actual")
    assert result.status == 0, result.err
    assert pq.read_table(tmp_path / "actual") == pq.read_table(tmp_path / "expected")


@pytest.mark.spark
@pytest.mark.slow
def test_an_executor_loads_an_encoder_from_a_uri(
    cli, spark, encoder, run, small_corpus, labels, tmp_path
):
    configuration = get_hadoop_configuration(spark.sparkContext)
    configuration.set("fs.viewfs.mounttable.models.link./bert", str(encoder))
    options = ("--out", tmp_path / "actual", "--encoder-path", "viewfs://models/bert")
    result = cli("assign", run, small_corpus, *options)
    assert result.status == 0, result.err
    assert pq.read_table(tmp_path / "actual")["sense"].to_pylist() == labels["sense"].to_pylist()


@pytest.mark.spark
def test_a_data_frame_gets_the_labels_of_the_table(spark, run, small_corpus, labels):
    instances = verbspark.extract(spark.read.format("binaryFile").load(str(small_corpus)))
    rows = verbspark.assign(run, instances).select("position", *LABEL_COLUMNS).collect()
    expected = labels.select(["position", *LABEL_COLUMNS]).to_pylist()
    assert [row.asDict() for row in sorted(rows)] == expected
