"""Each sentence in a corpus directory is counted once, and each skipped file is logged."""

import bz2
import gzip
import io
import json
import logging
import shutil
import tarfile

import pytest

from tests.corpus import samples
from tests.corpus.samples import EXPECTED, build_parses, read_sample, summarize_instances
from verbspark.base.errors import InputError
from verbspark.cli.main import main
from verbspark.corpus.settings import CorpusSettings
from verbspark.demo import generate_planted_corpus
from verbspark.ingest.listing import list_corpus
from verbspark.runtime.store import StageSpec, Store

NO_SPARK = ("--master", "none")
SMALL = ("--topics", 12, "--sweeps", 3, "--min-verb-count", 3, *NO_SPARK)
TEXT = generate_planted_corpus(200).encode()


@pytest.fixture(autouse=True)
def capture_info_logs(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("verbspark"), "handlers", [])
    caplog.set_level(logging.INFO, "verbspark")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """A directory with `a.conllu`, a link to its run, and two directories of labels."""
    corpus, run = tmp_path_factory.mktemp("corpus"), tmp_path_factory.mktemp("run")
    (source := corpus / "a.conllu").write_bytes(TEXT)
    (other := tmp_path_factory.mktemp("other") / "b.conllu").write_text(generate_planted_corpus(9))
    for command in (
        ("run", source, "--out", run, *SMALL),
        ("assign", run, source, "--out", corpus / "labels", *NO_SPARK),
        ("assign", run, other, "--out", corpus / "other/conllu", "--conllu", *NO_SPARK),
    ):
        assert main(list(map(str, command))) == 0
    (corpus / "latest").symlink_to(run)
    return corpus


def write_files(directory, contents):
    for name, data in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data.encode() if isinstance(data, str) else data)


def list_names(directory, *patterns, settings=None):
    files = list_corpus([f"{directory}/{name}" for name in patterns or [""]], None, settings)
    return [file.source.removeprefix(f"{directory}/") for file in files]


@pytest.mark.parametrize(
    "patterns", [[""], ["*"], ["**"], ["**/*.conllu"], ["a.conllu", "labels", "latest", "other"]]
)
def test_own_output_in_the_corpus_directory_is_skipped(corpus, caplog, patterns):
    assert list_names(corpus, *patterns) == ["a.conllu"]
    assert f"skipped 1 file in {corpus}/other/conllu: written by verbspark" in caplog.text


def test_own_output_is_read_on_request(corpus):
    assert list_names(corpus, "labels") == ["labels/part-000000-0000.parquet"]
    assert list_names(corpus, "latest/instances") == ["latest/instances/part-000000-0000.parquet"]
    assert list_names(corpus, "a.conllu", "other/conllu") == ["a.conllu", "other/conllu/b.conllu"]
    with pytest.raises(InputError, match="every file was skipped"):
        list_names(corpus, "other")


def test_partly_committed_output_is_skipped_and_a_users_file_beside_it_is_not(corpus, tmp_path):
    labels = shutil.copytree(corpus / "labels", tmp_path / "labels")
    (labels / "_verbspark/stages/assign.json").unlink()
    journal = json.dumps(["part-000000-0000.parquet"])
    write_files(labels, {"_verbspark/work/assign/moving.json": journal, "mine.conllu": TEXT})
    assert list_names(tmp_path) == ["labels/mine.conllu"]


def test_parses_are_read_unless_their_text_is(tmp_path):
    write_files(tmp_path, {"a.txt": "Dogs bark."})
    spec = StageSpec("parse", directories=("",), settings={})
    with Store(tmp_path / "parses/monday").write_stage(spec) as writer:
        writer.write_bytes("a.conllu", TEXT)
        writer.metadata["inputs"] = [{"source": str(tmp_path / "a.txt")}]
    assert list_names(tmp_path, "parses") == ["parses/monday/a.conllu"]
    assert list_names(tmp_path) == ["a.txt"]


def test_copies_and_incomplete_transfers_are_skipped(tmp_path, caplog):
    long_text = TEXT * 3  # longer than the first chunk
    distinct_files = {
        "a.conllu": long_text,
        "b.conllu": long_text[:-2] + b" \n",
        "b.conllu.gz": gzip.compress(long_text + TEXT),
    }
    skipped_files = {
        "a (1).conllu": long_text,
        "a.conllu.gz": gzip.compress(long_text),
        "old/a.conllu.bz2": bz2.compress(long_text),
        "c.conllu._COPYING_": TEXT[:999],
    }
    write_files(tmp_path, distinct_files | skipped_files)
    assert list_names(tmp_path) == list(distinct_files)
    assert all(f"skipped {tmp_path}/{name}: " in caplog.text for name in skipped_files)
    assert list_names(tmp_path, *skipped_files, *distinct_files) == list(distinct_files)


def test_files_named_like_documentation_are_judged_by_content(tmp_path, caplog):
    data_files = {
        "copying.xml.gz": gzip.compress(samples.format_agiga(build_parses()).encode()),
        "license-agreements.tsv": samples.format_instances_tsv(None),
        "license-texts.json": '{"text": "Dogs bark."}\n',
        "licenses/readme-files": TEXT,
    }
    documentation = {
        ".git": "",
        "LICENSE.txt": "You may copy this.\n",
        "README": "# Title\n",
        "README.md": f"A treebank.\n\nFor example:\n\n{generate_planted_corpus(2)}Cite us.\n",
        "_SUCCESS": "",
        "a.conllu.bak": TEXT[:999],
        "index.html": "<html><body><p>A treebank</p></body></html>",
        "license.tsv": "file\tlicense\na.conllu\tCC0\n",
        "manifest.json": '{"files": ["a.conllu"]}\n',
        "stats.xml": "<treebank><size><sentences>9</sentences></size></treebank>",
    }
    write_files(tmp_path, data_files | documentation)
    assert list_names(tmp_path) == list(data_files)
    assert [record.args[0] for record in caplog.records] == [
        f"{tmp_path}/{name}" for name in documentation
    ]
    assert list_names(tmp_path, "LICENSE.txt") == ["LICENSE.txt"]


def test_content_is_judged_in_the_stated_encoding_and_truncation_is_an_error(tmp_path):
    write_files(tmp_path, {"license.tsv": samples.format_instances_tsv(None).encode("utf-16")})
    assert list_names(tmp_path, settings=CorpusSettings(encoding="utf-16")) == ["license.tsv"]
    write_files(tmp_path, {"copying.gz": gzip.compress(TEXT[:5000])[:-20]})
    with pytest.raises(InputError, match=r"copying\.gz: the gzip data is truncated"):
        list_names(tmp_path)


@pytest.mark.parametrize("options", [(), ("--drop-repeats",)], ids=["carried", "read again"])
def test_max_rejected_applies_to_the_new_files_alone(corpus, cli, tmp_path, options):
    write_files(tmp_path, {"night.conllu": "1\tloops\tloop\tVERB\t_\t_\t1\troot\t_\t_\n\n" * 5})
    inputs = (corpus / "a.conllu", tmp_path / "night.conllu")
    result = cli(
        "run", *inputs, "--out", tmp_path / "run", "--from", corpus / "latest", *SMALL, *options
    )
    assert result.status == 1
    assert "5 of 5 sentences of new or changed files were rejected" in result.err
    assert "night.conllu:1" in result.err


@pytest.mark.parametrize("defect", ["no tokenization", "no token list", "unknown token"])
def test_an_invalid_concrete_sentence_is_the_only_one_rejected(defect):
    concrete = pytest.importorskip("concrete")
    from thrift.protocol.TCompactProtocol import TCompactProtocolFactory
    from thrift.TSerialization import deserialize, serialize

    valid_data, protocol = samples.format_communication(build_parses()), TCompactProtocolFactory()
    document = deserialize(concrete.Communication(), valid_data, protocol)
    sentence = document.sectionList[0].sentenceList[1]
    if defect == "no tokenization":
        sentence.tokenization = None
    elif defect == "no token list":
        sentence.tokenization.tokenList = None
    else:
        sentence.tokenization.tokenTaggingList[0].taggedTokenList[0].tokenIndex = 99
    rows, report = read_sample(valid_data + serialize(document, protocol) + valid_data)
    assert summarize_instances(rows) == EXPECTED + EXPECTED[:1] + EXPECTED[2:] + EXPECTED
    assert rows[-1]["position"] == read_sample(valid_data * 3)[0][-1]["position"]
    assert [(row["line"], "token" in row["reason"]) for row in report.rejections] == [(2, True)]


def test_a_corrupt_concrete_record_never_hides_the_rest_of_a_bare_file():
    data = samples.format_communication(build_parses())
    for remainder in (b"\0" * 9 + data, data[:-50]):
        with pytest.raises(InputError, match=f"sample:2: .* last {len(remainder):,} bytes"):
            read_sample(data + remainder)


def test_an_archive_member_named_like_documentation_is_judged_by_content():
    members = {"LICENSE": b"CC0", "license-1": samples.format_communication(build_parses())}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    rows, report = read_sample(data.getvalue())
    assert (summarize_instances(rows), report.rejected) == (EXPECTED, 0)
