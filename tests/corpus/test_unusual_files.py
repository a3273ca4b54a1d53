"""Variants of the formats, and files that must be refused. All the text is invented."""

import json
import random

import pyarrow as pa
import pytest

from tests.corpus import samples
from tests.corpus.samples import EXPECTED, Word, build_parses, read_sample, read_summaries
from tests.corpus.test_formats import format_parquet
from tests.corpus.test_untidy import mutate_bytes, small_blocks  # noqa: F401
from verbspark.base.errors import InputError, VerbsparkError
from verbspark.corpus import limits
from verbspark.corpus.detection import CONLLU_COLUMNS, detect_format
from verbspark.corpus.extraction import SENTENCE_HASH
from verbspark.corpus.settings import CorpusSettings

CONLLU = samples.format_conllu(build_parses("ud2"))


def format_conllu_plus(header):
    def format_line(line):
        cells = dict(zip(CONLLU_COLUMNS, line.split("\t"), strict=False))
        return line and "\t".join(cells.get(name, "*") for name in header.split())

    return f"# global.columns = {header}\n" + "\n".join(map(format_line, CONLLU.split("\n")))


def redact_words(sentences):
    return [[word._replace(form="_", lemma="_") for word in words] for words in sentences]


@pytest.mark.parametrize(
    "header",
    [
        "ID FORM UPOS XPOS FEATS HEAD DEPREL",
        "FORM DEPREL ID LEMMA HEAD UPOS XPOS MY:A MY:B MY:C",
        " ".join([*CONLLU_COLUMNS, "PARSEME:MWE"]),
    ],
)
def test_conllu_plus_is_read_by_its_header(header, small_blocks):  # noqa: F811
    text = format_conllu_plus(header)
    assert read_summaries(text) == read_summaries(text, format="conllu") == EXPECTED
    assert read_summaries(text + format_conllu_plus("ID FORM XPOS HEAD DEPREL")) == EXPECTED * 2
    for invalid_form, cause in ((b"Mice\tx", "header's columns"), (b"Mic\xe9", "--encoding")):
        rows, report = read_sample(text.encode().replace(b"Mice", invalid_form))
        assert samples.summarize_instances(rows) == EXPECTED[:1] + EXPECTED[2:]
        assert report.rejections[0]["line"] == 9
        assert cause in report.rejections[0]["reason"] or not header.startswith("ID")


def test_conllu_plus_without_a_parse_is_refused():
    with pytest.raises(InputError, match=r"sample:1: global\.columns has no HEAD"):
        read_sample(format_conllu_plus("ID FORM UPOS"))


def test_seven_other_columns_need_their_header():
    text = format_conllu_plus("ID FORM UPOS XPOS FEATS HEAD DEPREL")
    assert read_summaries(text.replace("# ", "#\xa0")) == EXPECTED
    with pytest.raises(InputError, match="column 3 holds tags"):
        read_sample(text.partition("\n")[2])


def test_tags_around_conll_sentences_give_ids(small_blocks):  # noqa: F811
    blocks = CONLLU.strip().split("\n\n")
    body = "".join(f'<s id="s{n}">\n{block}\n</s>\n' for n, block in enumerate(blocks, 1))
    rows, report = read_sample(f'<?xml version="1.0"?>\n<text id="a&amp;b">\n{body}</text>\n')
    assert (samples.summarize_instances(rows), report.rejected) == (EXPECTED, 0)
    assert all((row["document"], row["sentence"]) == ("a&b", f"s{row['position']}") for row in rows)


@pytest.mark.parametrize("whitespace", ["\n", "\n\n  ", "\t", " "])
def test_unescaped_whitespace_tokens_are_read(whitespace, small_blocks):  # noqa: F811
    sentence = (
        f"# sent_id = s\n# text = Owls{whitespace}hunt\n"
        "1\tOwls\towl\tNOUN\tNNS\t_\t3\tnsubj\t_\t_\n"
        f"2\t{whitespace}\t{whitespace}\tSPACE\t_SP\t_\t1\tdep\t_\t_\n"
        "3\thunt\thunt\tVERB\tVBP\t_\t0\tROOT\t_\t_\n"
        f"4\t{whitespace}\t{whitespace}\tSPACE\t_SP\t_\t3\tdep\t_\t_\n\n"
    )
    rows, report = read_sample(sentence * 20 + "1\tx\tx\tX\tX\t_\t7\tdep\t_\t_\n")
    assert samples.summarize_instances(rows) == ["hunt subj:owl"] * 20
    assert {row["sentence"] for row in rows} == {"s"}
    assert [row["line"] for row in report.rejections] == [20 * sentence.count("\n") + 1]


def test_a_file_without_words_is_refused_and_redacted_sentences_are_skipped():
    redacted = samples.format_conllu(redact_words(build_parses("ud2")))
    with pytest.raises(InputError, match="the file has no words"):
        read_sample(redacted)
    rows, report = read_sample(redacted + CONLLU)
    assert (samples.summarize_instances(rows), report.rejected) == (EXPECTED, len(build_parses()))
    assert read_summaries(CONLLU + "1\t_\t_\tPUNCT\tNFP\t_\t0\troot\t_\t_\n") == EXPECTED


@pytest.mark.parametrize(("format", "noun"), [("docbin", "DocBin"), ("conllu", "file")])
def test_labels_without_heads_are_refused(format, noun):
    sentences = [[word._replace(head=0) for word in words] for words in build_parses()]
    with pytest.raises(InputError, match=f"the {noun} has no heads"):
        read_sample(samples.WRITERS[format](sentences))


@pytest.mark.parametrize("form_key", ["text", "word"])
def test_json_of_another_parser_is_refused(form_key):
    tokens = [{form_key: "Run", "upos": "VERB", "head": 0, "deprel": "root"}]
    with pytest.raises(InputError, match="this JSON is not CoreNLP's"):
        read_sample(json.dumps({"sentences": [{"tokens": tokens}]}))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.vrt", "<doc>\n<s>\nOwls\nhunt\n</s>\n</doc>\n", "vertical"),
        ("a.txt", "Owls\tNNS\towl\nhunt\tVVP\thunt\n", "vertical"),
        ("a.txt", "text\tNN\ttext\nhunt\tVVP\thunt\n", "vertical"),
        ("a.txt", "Owls NNS O\nhunt VBP O\nmice NNS O\n", "vertical"),
        ("a.txt", "Owls hunt mice\n" * 9, "text"),
        ("a.txt", "1\tOwls hunt mice\n2\tCats sleep\n", "text"),
        ("a.txt", "Images, text, sound\nare all media.\n", "text"),
        ("export", "id,text\n1,Owls hunt\n", "csv"),
        ("a.tsv", "id\ta\tb\tc\td\te\tText\n1\t2\t3\t4\t5\t6\tOwls hunt\n", "csv"),
        ("a.csv", "Tickets;\n\nid;text\n1;Owls hunt\n", "csv"),
        ("a.tsv", CONLLU, "conllu"),
        ("a.tsv", "\t".join(CONLLU_COLUMNS).replace("FORM", "text") + "\n" + CONLLU, "conllu"),
    ],
    ids=lambda value: value[:12],
)
def test_unparsed_formats_are_distinguished(name, text, expected):
    assert detect_format(text.encode(), name, CorpusSettings()) == expected


def test_a_table_without_the_text_column_is_refused():
    with pytest.raises(InputError, match=r"no column 'text' in the header .*body.*--text-column"):
        detect_format(b"id\ta\tb\tbody\n1\tx\ty\tOwls hunt\n", "a.tsv", CorpusSettings())


def test_fuzzed_conllu_plus_gives_rows_or_a_clear_error():
    data, row_count = format_conllu_plus("FORM ID XPOS HEAD DEPREL").encode(), 0
    for seed in range(40):
        try:
            row_count += len(read_sample(mutate_bytes(data, random.Random(seed)))[0])
        except VerbsparkError as error:
            assert "sample" in str(error)
    assert row_count > 100


def test_a_long_sentence_gives_excerpts_with_valid_offsets():
    words = [Word("Zoë", "Zoë", "NNP", 2000, "nsubj")]
    for token in range(2, 2002, 2):
        words.append(Word(f"sauté{token}", "sauté", "VB", 0 if token == 2 else 2, "conj"))
        words.append(Word(f"leek{token}", "leek", "NN", token, "dobj"))
    short_rows = read_sample(CONLLU)[0]
    rows = read_sample(CONLLU + samples.format_conllu([words]))[0]
    assert rows[: len(short_rows)] == short_rows
    assert len(rows) == len(short_rows) + 1000
    forms = {word.form for word in words}
    for row in rows[len(short_rows) :]:
        text, span = row["text"], row["args"][-1]
        assert len(text) <= 2 * limits.EXCERPT_CONTEXT_CHARACTERS + len(row["form"])
        assert text[row["start"] : row["end"]] == row["form"]
        assert text[span["start"] : span["end"]] == f"leek{row['token']}"
        assert set(text.split(" ")) <= forms
    assert (rows[-1]["args"][0]["slot"], rows[-1]["args"][0]["start"]) == ("subj", None)


def test_the_verbs_of_one_sentence_in_a_table_are_not_repeats():
    table = [{"verb": verb, "args": "subj:i", "text": "I came, saw"} for verb in ("come", "see")]
    rows, _ = read_sample(format_parquet(table * 2), drop_repeats=True)
    assert pa.array([row[SENTENCE_HASH] for row in rows]).dictionary_encode().indices.tolist() == [
        0,
        1,
        0,
        1,
    ]
