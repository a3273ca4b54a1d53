import gzip
import json
import random

import pyarrow.parquet as pq
import pytest

from tests.corpus import samples
from tests.corpus.samples import EXPECTED, TEXT_WRITERS, WRITERS, build_parses, summarize_instances
from verbspark.corpus import splits
from verbspark.ingest import transport
from verbspark.run.directory import Run


def to_bytes(data):
    return data if isinstance(data, bytes) else data.encode()


@pytest.fixture
def extract_rows(cli, tmp_path):
    def run_extract(*args, run_name="run", master="none"):
        result = cli("extract", *args, "--out", tmp_path / run_name, "--master", master)
        assert result.status == 0, result.err
        table = pq.read_table(tmp_path / run_name / "instances")
        return sorted(
            table.to_pylist(), key=lambda row: (row["source"], row["position"], row["token"])
        )

    (tmp_path / "in").mkdir()
    return run_extract


@pytest.mark.parametrize("master", ["none", pytest.param("local[1]", marks=pytest.mark.spark)])
def test_one_run_reads_mixed_formats(extract_rows, tmp_path, master):
    for format, format_sample in WRITERS.items():
        (tmp_path / "in" / f"{format}.GZ").write_bytes(
            gzip.compress(to_bytes(format_sample(build_parses())))
        )
    (tmp_path / "in" / "README").write_text("Invented sentences.")
    assert summarize_instances(extract_rows(tmp_path / "in", master=master)) == EXPECTED * len(
        WRITERS
    )


@pytest.mark.parametrize("master", ["none", pytest.param("local[1]", marks=pytest.mark.spark)])
def test_repeated_sentences_are_dropped_across_files(extract_rows, tmp_path, master):
    (tmp_path / "in/a").write_text(samples.format_conllu(build_parses()[:4] * 2))
    (tmp_path / "in/b").write_text(samples.format_agiga(build_parses()))
    (tmp_path / "in/c").write_text(samples.format_verbargs(build_parses()[:1] * 2))
    rows = extract_rows(tmp_path / "in", "--drop-repeats", master=master)
    assert summarize_instances(rows) == EXPECTED + EXPECTED[:1] * 2
    counts = [
        entry["instances"] for entry in Run(tmp_path / "run").require_stage("extract")["inputs"]
    ]
    assert counts == [sum(row["source"][-1] == name for row in rows) for name in "abc"] == [6, 5, 2]


def test_a_keep_column_without_values_logs_a_warning(cli, tmp_path):
    (path := tmp_path / "a.conllu").write_text(
        "# who = Ann\n" + samples.format_conllu(build_parses())
    )
    options = ["--keep", "who", "--keep", "hwo", "--master", "none"]
    stderr = cli("extract", path, "--out", tmp_path / "run", *options).err
    assert "--keep hwo" in stderr
    assert "--keep who" not in stderr


def test_a_corpus_without_verbs_fails_with_the_cause(cli, tmp_path):
    (path := tmp_path / "a.conllu").write_text(samples.format_conllu(build_parses()[6:7]))
    result = cli("extract", path, "--out", tmp_path / "run", "--master", "none")
    assert result.status == 1
    assert "no verbs" in result.err


@pytest.mark.parametrize("format", ["verbargs", "agiga", "corenlp-xml"])
def test_split_and_unsplit_reads_give_equal_rows(extract_rows, tmp_path, monkeypatch, format):
    rng = random.Random(0)
    if format == "agiga":
        document_types = rng.choices(["story", "advis"], k=6)
        text = "".join(
            samples.format_agiga_document(build_parses(), f"D{index}", document_type)
            for index, document_type in enumerate(document_types)
        )
    else:
        text = TEXT_WRITERS[format](build_parses() * 6)
    text = text.replace("/auxpass/3", "/auxpass/30").replace("<POS>VBN</POS>", "")
    (path := tmp_path / "in/large").write_bytes(text.replace("\n", "\r\n").encode())
    options = [path, "--document-types", "story", "--max-rejected", 1]
    expected = extract_rows(*options)
    monkeypatch.setattr(transport, "BYTES_PER_TASK", len(text) // 7)
    monkeypatch.setattr(splits, "_WINDOW_BYTES", len(text) // 20)
    assert extract_rows(*options, run_name="split") == expected
    assert len(list((tmp_path / "split/instances").iterdir())) > 3
    rejected = [
        Run(tmp_path / name).read_table("rejected").to_pylist() for name in ("run", "split")
    ]
    assert rejected[0] == rejected[1] != []


@pytest.mark.parametrize("format", WRITERS)
def test_inspect_shows_the_format_and_first_instances(cli, tmp_path, format):
    (path := tmp_path / "sample").write_bytes(to_bytes(WRITERS[format](build_parses())))
    result = cli("inspect", path, "-n", 2)
    assert result.status == 0
    assert f"format   {format}\n" in result.out
    assert "chase (subj:owl, dobj:mouse) passive" in result.out
    assert "give" not in result.out


def test_inspect_reads_only_the_start_and_lists_ignored_relations(cli, tmp_path):
    compressed = gzip.compress(samples.format_conllu(build_parses("ud2")).encode() * 2_000)
    (path := tmp_path / "cut.conllu.gz").write_bytes(compressed[:-20])
    inspection = json.loads(cli("inspect", path, "--json").out)
    assert inspection["report"]["scheme"] == "ud2"
    assert inspection["ignored"].keys() == {"obl:tmod", "mark"}


def test_inspect_fails_on_a_file_with_no_valid_sentence(cli, tmp_path):
    (path := tmp_path / "a").write_text(
        samples.format_conllu(build_parses()).replace("\t0\t", "\t1\t")
    )
    result = cli("inspect", path)
    assert result.status == 1
    assert "rejected at line 1: the heads form a cycle" in result.out


@pytest.mark.parametrize("name", ["verb", "text", "sense"])
def test_a_keep_column_cannot_shadow_an_output_column(cli, tmp_path, name):
    (path := tmp_path / "a.conllu").write_text(samples.format_conllu(build_parses()))
    result = cli("extract", path, "--out", tmp_path / "run", "--master", "none", "--keep", name)
    assert result.status == 2
    assert "already has a column" in result.err


@pytest.mark.parametrize(
    ("option", "value", "format"),
    [("--years", "1000-", "verbargs"), ("--document-types", "story", "agiga")],
)
def test_a_filter_that_does_not_apply_to_a_format_logs_a_warning(
    cli, tmp_path, option, value, format
):
    (tmp_path / "in").mkdir()
    for name in ("conllu", format):
        (tmp_path / "in" / name).write_bytes(to_bytes(WRITERS[name](build_parses())))
    result = cli(
        "extract", tmp_path / "in", "--out", tmp_path / "run", "--master", "none", option, value
    )
    assert f"{option} has no effect on conllu\n" in result.err
