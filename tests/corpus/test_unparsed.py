import csv
import gzip
import io
import json
import random
import shutil
import sys
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus.samples import read_sample, read_summaries, summarize_instances
from tests.corpus.test_formats import format_parquet
from tests.corpus.test_untidy import mutate_bytes
from verbspark.base.errors import InputError, UsageError, VerbsparkError
from verbspark.corpus.formats import texts, unparsed
from verbspark.corpus.rows import CONTENT_COLUMN, SOURCE_COLUMN, extract_rows
from verbspark.corpus.settings import CorpusSettings
from verbspark.runtime.model_versions import get_parser_id
from verbspark.stages import parse
from verbspark.text_io import streams

TEXT = "Owls  hunt\nmice\n\n Chefs sauté leeks"
EXPECTED = ["hunt subj:owls dobj:mice", "sauté subj:chefs dobj:leeks"]
RECORDS = [
    {"key": 7, "body": TEXT, "who": " two\nlines = 2"},
    {"key": 8, "body": None, "who": "nobody"},
    {"key": 9, "body": unicodedata.normalize("NFD", "Cafés sauté eggs"), "who": None},
]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
SGML = (
    '<DOC id="A" type="story" >\n<HEADLINE>\nNot this one\n</HEADLINE>\n<TEXT>\n'
    "<P>\nOwls hunt\nmice\n</P>\n<P>\nChefs sauté leeks\n</P>\n</TEXT>\n</DOC>\n"
    '<DOC id="B" type="multi" >\n<TEXT>\nFirms fund R&amp;D\n</TEXT>\n</DOC>\n'
)
COLUMNS = {"text_column": "body", "id_column": "key", "keep": ("who",)}
OPTIONS = ["--text-column", "body", "--id-column", "key", "--keep", "who", "--master", "none"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The directory of a pipeline that parses every three words as subject, verb and object."""
    spacy = pytest.importorskip("spacy")

    @spacy.Language.component("parse_triples", assigns=["token.dep"])
    def parse_triples(doc):
        for token in doc:
            token.head = doc[min(token.i // 3 * 3 + 1, len(doc) - 1)]
            token.dep_, token.tag_ = [("nsubj", "NN"), ("ROOT", "VB"), ("dobj", "NN")][token.i % 3]
            token.lemma_ = token.text
        return doc

    nlp, path = spacy.blank("xx"), tmp_path_factory.mktemp("model")
    nlp.add_pipe("parse_triples")
    nlp.to_disk(path)
    return str(path)


def test_plain_text_is_parsed_by_paragraph_with_offsets(model):
    rows, _ = read_sample(TEXT, parser=model)
    assert summarize_instances(rows) == EXPECTED
    assert [TEXT[row["char_start"] : row["char_end"]] for row in rows] == ["hunt", "sauté"]
    denormalized = "\ufeff" + unicodedata.normalize("NFD", TEXT).replace("\n", "\r\n")
    assert read_summaries(denormalized, parser=model) == EXPECTED


def test_long_text_is_split_between_words_wherever_blocks_end(model, monkeypatch):
    text = "Owls hunt mice\n" * 50
    monkeypatch.setattr(texts, "MAX_PASSAGE_CHARACTERS", 30)
    monkeypatch.setattr(streams, "HEAD_BYTES", 101)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 67)
    assert [row["char_start"] for row in read_sample(text, parser=model)[0]] == list(
        range(5, 750, 15)
    )


@pytest.mark.parametrize("data", [JSONL, format_parquet(RECORDS)], ids=["jsonl", "parquet"])
def test_records_keep_their_ids_columns_and_offsets(model, data):
    rows, _ = read_sample(data, parser=model, **COLUMNS)
    records = [RECORDS[0], RECORDS[0], RECORDS[2]]
    for row, record in zip(rows, records, strict=True):
        assert (row["document"], row["who"]) == (str(record["key"]), record["who"])
        word = record["body"][row["char_start"] : row["char_end"]]
        assert unicodedata.normalize("NFC", word) == row["form"]
    with pytest.raises(InputError, match="no column 'text'; the columns are key, body, who"):
        read_sample(data, parser=model)


def test_sgml_gives_the_text_of_the_selected_documents(model):
    assert read_summaries(SGML, parser=model) == [*EXPECTED, "fund subj:firms dobj:r&d"]
    rows, _ = read_sample(SGML, parser=model, document_types=("story",))
    assert [row["document"] for row in rows] == ["A", "A"]


def test_invalid_text_is_reported_by_line(model):
    def get_rejected_lines(data, **settings):
        return [row["line"] for row in read_sample(data, parser=model, **settings)[1].rejections]

    assert get_rejected_lines(TEXT.encode("cp1252")) == [4]
    assert get_rejected_lines(SGML[:-8]) == [15]
    assert get_rejected_lines(JSONL + '[1]\n{"body": 3}\n{"body": "\\ud800"}\n', **COLUMNS) == [
        4,
        5,
        6,
    ]


@pytest.mark.parametrize("format", ["text", "jsonl", "sgml"])
def test_fuzzed_text_gives_rows_or_a_clear_error(model, format):
    data = {"text": TEXT, "jsonl": JSONL, "sgml": SGML}[format].encode()
    nonempty_count = 0
    for seed in range(40):
        try:
            rows, _ = read_sample(
                mutate_bytes(data, random.Random(seed)), parser=model, format=format, **COLUMNS
            )
        except InputError as error:
            assert error.source == "sample"
        else:
            nonempty_count += bool(rows)
            assert all(row["char_start"] < row["char_end"] for row in rows)
    assert nonempty_count >= 10


def test_errors_name_the_missing_option_or_extra(monkeypatch):
    with pytest.raises(UsageError, match="--parser"):
        read_sample(TEXT)
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(VerbsparkError, match="'spacy' extra"):
        read_sample(TEXT, parser="any_model")


def test_stored_parses_give_the_rows_of_direct_parsing(model, cli, tmp_path):
    (source := tmp_path / "in.jsonl").write_text(JSONL)
    assert (
        cli("parse", source, "--out", tmp_path / "parsed", "--parser", model, *OPTIONS).status == 0
    )
    [part] = (tmp_path / "parsed").glob("*.conllu.gz")
    assert (
        read_sample(part.read_bytes(), keep=("who",))[0]
        == read_sample(JSONL, parser=model, **COLUMNS)[0]
    )


def test_ids_and_columns_reach_the_labels(model, cli, planted, tmp_path):
    (source := tmp_path / "in.jsonl").write_text(JSONL)
    run, parsed, output_directory = tmp_path / "run", tmp_path / "parsed", tmp_path / "labels"
    assert cli("extract", planted, "--out", run, "--master", "none").status == 0
    assert cli("senses", run, "--sweeps", 2, "--master", "none").status == 0
    assert cli("parse", source, "--out", parsed, "--parser", model, *OPTIONS).status == 0
    assert (
        cli(
            "assign", run, parsed, "--out", output_directory, "--keep", "who", "--master", "none"
        ).status
        == 0
    )
    assert pq.read_table(
        output_directory, columns=["document", "who", "char_start"]
    ).to_pydict() == {
        "document": ["7", "7", "9"],
        "who": [RECORDS[0]["who"]] * 2 + [None],
        "char_start": [6, 24, 7],
    }


def test_no_text_is_parsed_twice(model, cli, tmp_path, monkeypatch):
    (source := tmp_path / "in").mkdir()
    (source / "blank.txt").write_text("\n \n")
    (source / "a.txt").write_text("".join(f"Owls hunt mice{n}\n\n" for n in range(5)))
    parse_passages, parsed_texts, interrupted = unparsed.parse_passages, [], []

    def record_and_parse(passages, *arguments):
        if "mice3" in passages[0].text and not interrupted:
            interrupted.append(True)
            raise OSError("the disk is full")
        parsed_texts.extend(passage.text for passage in passages)
        return parse_passages(passages, *arguments)

    monkeypatch.setattr(parse, "CHARACTERS_PER_PART", 1)
    monkeypatch.setattr(unparsed, "parse_passages", record_and_parse)
    command = ["parse", source, "--out", tmp_path / "out", "--parser", model, "--master", "none"]
    assert cli(*command).status == 1
    assert not list((tmp_path / "out").glob("*.gz"))
    assert cli(*command).status == 0
    (source / "b.txt").write_text("Cats chase birds")
    assert "--overwrite" in cli(*command).err
    assert cli(*command, "--overwrite").status == 0
    assert "a.txt (text)" in cli("status", tmp_path / "out").out
    assert len(parsed_texts) == len(set(parsed_texts)) == 6
    text = b"".join(
        gzip.decompress(p.read_bytes()) for p in sorted((tmp_path / "out").glob("*.gz"))
    )
    assert [summary.rpartition(":")[2] for summary in read_summaries(text)] == [
        *(f"mice{n}" for n in range(5)),
        "birds",
    ]


def test_a_real_replacement_character_does_not_hide_undecodable_bytes(model):
    data = "Owls hunt \ufffd\n".encode() + b"Chefs saut\xe9 leeks\n\nCats chase \xef\xbf\xbd\n"
    rows, report = read_sample(data, parser=model, format="text")
    assert [row["verb"] for row in rows] == ["chase"]
    assert [row["line"] for row in report.rejections] == [2]


def test_parse_does_not_ignore_no_keep_text(cli, tmp_path):
    result = cli(
        "parse",
        tmp_path,
        "--out",
        tmp_path / "out",
        "--parser",
        "x",
        "--no-keep-text",
        "--master",
        "none",
    )
    assert result.status == 2
    assert "every sentence" in result.err


def test_another_version_of_the_parser_is_detected(cli, model, tmp_path):
    (text := tmp_path / "text.txt").write_text("Owls hunt mice\n\n" * 60)
    model_directory, old_run = shutil.copytree(model, tmp_path / "model"), tmp_path / "old"
    job_arguments = (text, "--parser", model_directory, "--master", "none")
    parse_command = ("parse", *job_arguments, "--out", tmp_path / "parsed")
    assert (
        cli(*parse_command).status
        == cli("run", *job_arguments, "--out", old_run, "--sweeps", 4).status
        == 0
    )
    assert (
        "1 files unchanged"
        in cli("run", *job_arguments, "--out", tmp_path / "same", "--from", old_run).err
    )
    meta = json.loads((model_directory / "meta.json").read_text())
    (model_directory / "meta.json").write_text(json.dumps(meta | {"version": "2.0.0"}))
    unparsed.load_pipeline.cache_clear()
    continuation_log = cli("run", *job_arguments, "--out", tmp_path / "new", "--from", old_run).err
    assert "every file again, since the model of --parser has changed" in continuation_log
    assert "with 4 sweeps" in continuation_log
    assert "--parser has changed" in cli("extract", *job_arguments, "--out", old_run).err
    assert "the model was xx_pipeline-0.0.0" in cli(*parse_command).err


def test_an_installed_parser_is_identified_by_its_version(tmp_path, monkeypatch):
    (package := tmp_path / "xx_tiny.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    for version in ("3.7.1", "3.8.0"):
        (package / "METADATA").write_text(f"Name: xx_tiny\nVersion: {version}\n")
        assert get_parser_id("xx_tiny") == version
    assert get_parser_id("xx_absent") is None


def format_csv(records, delimiter):
    writer = csv.DictWriter(file := io.StringIO(), list(records[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue()


@pytest.mark.parametrize("delimiter", "\t,;")
def test_csv_gives_the_rows_of_json_lines(model, delimiter):
    text = "\ufeff" + format_csv(RECORDS, delimiter)
    for options in (COLUMNS, {"text_column": "body"}):
        assert (
            read_sample(text, parser=model, **options)[0]
            == (read_sample(JSONL, parser=model, **options)[0])
        )


def test_invalid_quoting_affects_only_its_row(model):
    text = 'id,text\n1,"Owls hunt mice\n2,"Cats chase birds"\n3,Dogs, eat\n4\n5,Cows eat hay\n'
    rows, report = read_sample(text, parser=model)
    assert [(row["document"], row["verb"]) for row in rows] == [("2", "chase"), ("5", "eat")]
    assert [row["line"] for row in report.rejections] == [2, 4, 5]
    rows, report = read_sample('id\ttext\n1\t"Owls\n2\t"Cats eat\n3\tCows eat hay\n', parser=model)
    assert ([row["text"] for row in rows][-1], report.rejected) == ("Cows eat hay", 0)


def test_sentence_per_line_gives_one_sentence_for_each_line(model):
    text = "Owls hunt\nCats chase birds Cows eat hay\n\nDogs bark"
    for data in (text, json.dumps({"text": text})):
        rows, _ = read_sample(data, parser=model, sentence_per_line=True)
        assert [row["position"] for row in rows] == [1, 2, 2, 3]
        words = [text[row["char_start"] : row["char_end"]] for row in rows]
        assert words == ["hunt", "chase", "eat", "bark"]


def test_a_vertical_file_keeps_its_tokens_sentences_and_attributes(model):
    text = (
        '<text id="d" year="1999">\n<s>\nOwls\tNNS\nhunt\tVVP\n</s>\n'
        "<s>\nFirms\tNNS\n<g/>\nfund\tVVP\n(R&amp;D)\tNN\n</s>\n</text>\n"
    )
    with pytest.raises(UsageError, match="a vertical file without a parse"):
        read_sample(text)
    rows, _ = read_sample(text, parser=model, keep=("year",))
    assert summarize_instances(rows) == ["hunt subj:owls", "fund subj:firms dobj:(r&d)"]
    assert {(row["document"], row["year"]) for row in rows} == {("d", "1999")}


def test_document_rows_are_never_detected_as_another_format(model):
    bodies = ["Owls\r\nhunt mice", None, "# sauté leeks", "{ eat hay"]
    batch = pa.record_batch(
        {
            SOURCE_COLUMN: [f"row {index}" for index in range(4)],
            CONTENT_COLUMN: bodies,
            "document": [0, 1, 2, 3],
            "stars": [True, None, False, None],
        }
    )
    settings = CorpusSettings(parser=model, id_column="id", keep=("stars",), encoding="cp1252")
    rows = pa.Table.from_batches(extract_rows(settings, True, [batch])).to_pylist()
    assert [(row["document"], row["stars"], row["form"]) for row in rows] == [
        ("0", "true", "hunt"),
        ("2", "false", "sauté"),
        ("3", None, "eat"),
    ]
    for row in rows:
        assert bodies[int(row["document"])][row["char_start"] : row["char_end"]] == row["form"]
