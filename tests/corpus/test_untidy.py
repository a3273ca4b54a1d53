import bz2
import gzip
import lzma
import random
import unicodedata

import pyarrow as pa
import pytest

from tests.corpus import samples
from tests.corpus.samples import (
    EXPECTED,
    TEXT_WRITERS,
    WRITERS,
    build_parses,
    read_sample,
    read_summaries,
    summarize_instances,
)
from verbspark.base.errors import InputError, UsageError, VerbsparkError
from verbspark.corpus import limits
from verbspark.corpus.files import check_ngram_files, list_local_files
from verbspark.corpus.report import check_rejections
from verbspark.corpus.settings import CorpusSettings
from verbspark.text_io import streams

TEXT_VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "more blank lines": lambda text: "\n \n" + text.replace("\n\n", "\n\n\t\n\n") + "\n\n",
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "no final newline": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", " \n"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
}
COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def to_bytes(data):
    return data.encode() if isinstance(data, str) else data


@pytest.fixture
def small_blocks(monkeypatch):
    """End blocks inside records. The first chunk stays large enough for format detection."""
    monkeypatch.setattr(streams, "HEAD_BYTES", 700)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 331)


@pytest.mark.parametrize("format", TEXT_WRITERS)
@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_whitespace_and_unicode_variants_give_the_same_rows(format, variant):
    text = TEXT_WRITERS[format](build_parses())
    rows, report = read_sample(TEXT_VARIANTS[variant](text))
    assert (rows, report.rejections) == (read_sample(text)[0], [])


@pytest.mark.parametrize("format", TEXT_WRITERS)
def test_rows_do_not_depend_on_where_blocks_end(format, request):
    text = TEXT_WRITERS[format](build_parses() * 2).replace("\n", "\r\n")
    expected = read_sample(text)
    request.getfixturevalue("small_blocks")
    assert read_sample(text) == expected


@pytest.mark.parametrize("format", TEXT_WRITERS)
def test_another_encoding_can_be_specified_and_is_never_inferred(format):
    text = TEXT_WRITERS[format](build_parses())
    for encoding in ("cp1252", "utf-16"):
        assert read_summaries(text.encode(encoding), encoding=encoding) == EXPECTED
    rows, report = read_sample(text.encode("cp1252"))
    assert EXPECTED[0] not in summarize_instances(rows)
    [rejection] = report.rejections
    assert "--encoding" in rejection["reason"]
    assert 0 <= text[: text.index("é")].count("\n") + 1 - rejection["line"] < 20


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_compression_is_detected_by_content_and_truncation_is_fatal(codec):
    compressed = COMPRESSORS[codec](samples.format_conllu(build_parses()).encode())
    assert read_summaries(compressed + compressed) == EXPECTED * 2
    with pytest.raises(InputError, match=f"sample: the {codec} data is truncated"):
        read_sample(compressed[:-9])
    with pytest.raises(InputError, match="corrupt"):
        read_sample(compressed[:10] + b"\xff" * 40 + compressed[50:])


@pytest.mark.parametrize("format", WRITERS)
def test_a_limit_reads_the_first_sentences(format):
    assert read_summaries(WRITERS[format](build_parses()), limit=2) == EXPECTED[:2]


@pytest.mark.parametrize("data", [b"", b"\n\n", gzip.compress(b"", mtime=0), b"# only a comment"])
def test_an_empty_file_has_no_instances(data):
    assert read_summaries(data) == []


@pytest.mark.parametrize("format", ["conllu", "verbargs", "agiga", "corenlp-json", "concrete"])
@pytest.mark.parametrize(("head", "cause"), [(1, "cycle"), (99, "sentence")])
def test_an_invalid_tree_is_skipped_and_reported_by_line(format, head, cause):
    sentences = build_parses()
    sentences[1][2] = sentences[1][2]._replace(head=head)
    data = WRITERS[format](sentences)
    if format == "verbargs":
        data = samples.format_verbargs(build_parses()).replace(
            "chased/VBN/root/0", f"chased/VBN/root/{head}"
        )
    rows, report = read_sample(data)
    assert summarize_instances(rows) == EXPECTED[:1] + EXPECTED[2:]
    [rejection] = report.rejections
    assert cause in rejection["reason"]
    if isinstance(data, str):
        start = "\n".join(data.lower().split("\n")[rejection["line"] - 1 :][:4])
        assert "mice" in start or "chased" in start


@pytest.mark.parametrize(
    ("format", "old", "new", "line", "cause"),
    [
        ("conllu", "\t3\tauxpass", "\tx\tauxpass", 9, "head is not a number"),
        ("conllu", "2\twere", "7\twere", 9, "out of sequence"),
        ("conllu", "were\tbe\tAUX\t", "were be AUX ", 9, "10 columns"),
        ("verbargs", "pobj/4\t14\t1921,3\t1987,11\ngave", "pobj/4\tmany\ngave", 2, "count is not"),
        ("verbargs", "were/VBD/auxpass/3", "were/3", 2, "word/tag/label/head"),
        ("agiga", "<word>were</word>", "<word>were", 75, "<word> is not closed"),
    ],
)
def test_only_the_malformed_sentence_is_rejected(format, old, new, line, cause):
    rows, report = read_sample(WRITERS[format](build_parses()).replace(old, new))
    assert summarize_instances(rows) == EXPECTED[:1] + EXPECTED[2:]
    assert [(row["line"], cause in row["reason"]) for row in report.rejections] == [(line, True)]


def test_truncated_xml_is_reported():
    text = samples.format_agiga(build_parses())
    rows, report = read_sample(text[: text.rindex("<dep ")])
    assert summarize_instances(rows) == EXPECTED[:-1]
    assert [row["reason"] for row in report.rejections] == ["the sentence is cut off"]


def test_missing_lemmas_are_supplied_and_counted():
    sentences = [[word._replace(lemma="_") for word in words] for words in build_parses()]
    rows, report = read_sample(samples.format_conllx(sentences))
    assert summarize_instances(rows) == EXPECTED
    assert report.guessed_lemmas == sum(map(len, sentences))


def test_too_many_rejections_fail_with_the_most_frequent_reason():
    _, report = read_sample(samples.format_conllu(build_parses()).replace("\t0\troot", "\t1\troot"))
    with pytest.raises(VerbsparkError, match=r"9 of 9 .* sample:1: the heads form a cycle"):
        check_rejections([report], CorpusSettings())


def test_unbounded_input_raises_at_the_size_limit(monkeypatch):
    monkeypatch.setattr(streams, "MAX_RECORD_BYTES", 1 << 20)
    infinite_chunks = iter(lambda: b"x" * 100_000, None)
    with pytest.raises(InputError, match="over 1 MiB"):
        list(streams.read_blocks(infinite_chunks, "sample", streams.find_last_line_end))


def test_a_long_sentence_or_line_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SENTENCE_TOKENS", 6)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    _, report = read_sample(samples.format_conllu(build_parses()).replace("Mice", "M" * 100))
    assert [row["line"] for row in report.rejections] == [8, 20]


def test_a_docbin_is_rejected_by_its_decompressed_size(monkeypatch):
    data = samples.format_docbin(build_parses())
    monkeypatch.setattr(limits, "MAX_DOCBIN_BYTES", len(data) + 1)
    with pytest.raises(InputError, match="may hold at most"):
        read_sample(data)


def mutate_bytes(data, rng):
    """Return `data` with 1 to 8 random insertions, deletions or replacements drawn from `rng`."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        start, copy_start = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        special_byte = rng.choice([*b'\t\n\r <>/"&#0-9_{}[],:\x00\xff']).to_bytes()
        replacement = rng.choice(
            [
                b"",
                special_byte,
                special_byte,
                b"9" * 30,
                data[copy_start : copy_start + rng.randrange(300)],
            ]
        )
        data[start : start + rng.choice([0, 1, 1, 5, 200, len(data)])] = replacement
    return bytes(data)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("trial_count", [40, pytest.param(500, marks=pytest.mark.slow)])
def test_fuzzed_files_give_valid_rows_or_a_clear_error(format, trial_count):
    data = to_bytes(WRITERS[format](build_parses()[:3]))
    nonempty_count = 0
    for seed in range(trial_count):
        rng = random.Random(seed)
        try:
            rows, report = read_sample(mutate_bytes(data, rng), format=rng.choice(["auto", format]))
        except VerbsparkError as error:
            assert "sample" in str(error)
            continue
        nonempty_count += bool(rows)
        assert len({(row["position"], row["token"]) for row in rows}) == report.instances
        assert all(row["verb"] and row["count"] > 0 for row in rows)
        assert all(arg["slot"] and arg["filler"] for row in rows for arg in row["args"])
        assert all(row["line"] > 0 for row in report.rejections)
    # The zlib checksum of a DocBin detects almost every mutation.
    assert nonempty_count >= (1 if format == "docbin" else trial_count // 20)


def test_directories_globs_and_duplicates_list_each_corpus_file_once(tmp_path):
    expected = [tmp_path / "a b" / "[1].CONLLU.GZ", tmp_path / "a b" / "deep" / "readme.conllu"]
    ignored_names = [
        "README.md",
        "LICENSE.txt",
        ".DS_Store",
        ".git/config",
        "_SUCCESS",
        "._x.conllu",
    ]
    for path in [*expected, *(tmp_path / "a b" / name for name in ignored_names)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (tmp_path / "link").symlink_to(tmp_path)
    assert list_local_files([tmp_path, expected[0], f"{tmp_path}/a*/*"]) == expected
    with pytest.raises(InputError, match="no such file"):
        list_local_files([tmp_path / "missing*"])


def test_unlexicalised_ngrams_are_not_mixed_in():
    names = ["eng/verbargs.00-of-99.gz", "eng/unlex-verbargs.00-of-99.gz"]
    check_ngram_files(names[1:])
    with pytest.raises(UsageError, match="unlex"):
        check_ngram_files(names)


def test_the_tag_scanner_stays_in_bounds_and_agrees_when_interpreted():
    data = samples.format_agiga(build_parses()[:2]).encode()
    for seed in range(25):
        text = mutate_bytes(data, random.Random(seed))
        assert read_sample(b"<FILE>" + text, format="agiga", limit=99) == read_sample(
            b"<FILE>" + text, format="agiga"
        )
