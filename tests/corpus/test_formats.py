import gzip
import io
import json
import zipfile
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus import samples
from tests.corpus.samples import (
    EXPECTED,
    SCHEMES,
    WRITERS,
    Word,
    build_parses,
    read_sample,
    read_summaries,
    summarize_instances,
)
from verbspark.base.errors import InputError
from verbspark.corpus.detection import detect_format
from verbspark.corpus.extraction import build_instance_schema
from verbspark.corpus.reading import read_sentences
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.text_io.streams import read_file_chunks

FORMAT_SCHEME_PAIRS = [
    (format, scheme)
    for format in WRITERS
    for scheme in SCHEMES
    if (format, scheme) != ("docbin", "stanford-collapsed")  # spaCy gives every word an arc
]


def format_parquet(rows, schema=None):
    data = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, schema), data)
    return data.getvalue()


@pytest.mark.parametrize(("format", "scheme"), FORMAT_SCHEME_PAIRS)
def test_every_format_and_scheme_gives_the_same_instances(format, scheme):
    data = WRITERS[format](build_parses(scheme))
    rows, report = read_sample(data)
    assert summarize_instances(rows) == EXPECTED
    assert (report.format, report.rejected) == (format, 0)
    assert report.scheme == (None if format == "instances-tsv" else scheme)
    assert len({(row["position"], row["token"]) for row in rows}) == len(rows)
    assert read_sample(data, format=format, scheme=scheme)[0] == rows


def test_text_offsets_locate_the_words():
    text = (
        "# newdoc id = d\n# sent_id = s1\n# speaker = Zoë\n"
        "1-2\tZoë's\t_\t_\t_\t_\t_\t_\t_\t_\n"
        "1\tZoë\tZoë\tPROPN\tNNP\t_\t3\tnsubj\t_\tNER=B-PER\n"
        "2\t's\tbe\tAUX\tVBZ\t_\t3\taux\t_\t_\n"
        "3\tadding\tadd\tVERB\tVBG\t_\t0\troot\t_\tTokenRange=40:46\n"
        "3.1\tadding\tadd\tVERB\tVBG\t_\t_\t_\t3:conj\t_\n"
        "4\t#\t#\tSYM\tNN\t_\t3\tobj\t_\tSpaceAfter=No\n"
        "5\t!\t!\tPUNCT\t.\t_\t3\tpunct\t_\t_\n"
    )
    [row], _ = read_sample(text, keep=("speaker",))
    assert row["text"] == "Zoë's adding #!"
    spans = [row["text"][word["start"] : word["end"]] for word in (row, *row["args"])]
    assert spans == ["adding", "Zoë", "#"]
    names = ("document", "sentence", "speaker", "token", "char_start", "char_end")
    assert [row[name] for name in names] == ["d", "s1", "Zoë", 3, 40, 46]
    assert row["args"][0]["entity"] == "PER"
    assert read_sample(text, keep_text=False)[0][0]["text"] is None


NGRAMS = (
    "added\tadded/VBN/partmod/0 1/2/CD/dobj/1 to/TO/prep/1 //NN/pobj/3\t5000000000"
    "\t1950,5000000000\n"
    'cup\t"/NN/nn/2 cup/NN/pobj/0 broke/VBD/rcmod/2\t12\t1900,12\n'
    "lay\tmen/NNS/nsubj/2 lay/VBD/conj/0\t14\t1921,3\t1987,11\n"
    "lay\tlay/VB/xcomp/0 eggs/NNS/dobj/1\t10\t2001,10\n"
    "blorfing\tblorfing/VBG/ROOT/0\t10\t1800,10\n"
)


def test_ngrams_are_lemmatised_and_keep_their_counts():
    rows, report = read_sample(NGRAMS)
    assert summarize_instances(rows) == [
        "add dobj:1/2 prep_to:/",
        "lie subj:man",
        "lay dobj:egg",
        "blorf",
    ]
    assert [row["count"] for row in rows] == [5_000_000_000, 14, 10, 10]
    assert [row["position"] for row in rows] == [1, 3, 4, 5]
    assert report.rejected == 0


@pytest.mark.parametrize(
    ("years", "counts"), [("1980-", [11, 10]), ("-1921", [3, 10]), ("1921-1949", [3]), ("1999", [])]
)
def test_years_select_counts(years, counts):
    assert [row["count"] for row in read_sample(NGRAMS, years=years)[0]] == counts


def test_document_types_select_documents_and_keep_positions():
    text = "".join(
        samples.format_agiga_document(build_parses()[:1], f"D{n}", document_type)
        for n, document_type in enumerate(["story", "advis", "story"])
    )
    rows, _ = read_sample(text, document_types=("Story",))
    assert [(row["document"], row["position"]) for row in rows] == [("D0", 1), ("D2", 3)]
    data = samples.format_communication(build_parses()[:1], "advis") + samples.format_communication(
        build_parses()[1:2]
    )
    assert read_summaries(data, document_types=("story",)) == EXPECTED[1:2]


def test_a_collapsed_graph_with_a_cycle_is_read_as_its_tree():
    tagged = [("Dogs", "NNS"), ("that", "WDT"), ("bark", "VBP"), ("bite", "VBP")]
    arcs = [("nsubj", 3, 1), ("rcmod", 1, 3), ("nsubj", 4, 1), ("root", 0, 4)]
    sentence = {
        "tokens": [{"word": word, "pos": tag} for word, tag in tagged],
        "collapsed-dependencies": [{"dep": a, "governor": g, "dependent": d} for a, g, d in arcs],
    }
    assert read_summaries(json.dumps({"sentences": [sentence]})) == ["bark", "bite subj:dog"]


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_json_documents_may_be_concatenated(indent):
    text = samples.format_corenlp_json(build_parses(), indent)
    assert read_summaries(text * 3) == EXPECTED * 3
    rows, report = read_sample(text + '{"sentences": [{"tok\n' + text)
    assert summarize_instances(rows) == EXPECTED * 2
    assert [row["line"] for row in report.rejections] == [text.count("\n") + 1]


def test_xml_may_be_on_one_line_with_comments_and_character_data():
    text = samples.format_corenlp_xml(build_parses()).replace("\n", "").replace('"', "'")
    text = text.replace("R&amp;D", "<![CDATA[R&D]]>").replace("é", "&#233;")
    assert read_summaries(text.replace("<tokens>", "<tokens><!-- <token id='9'> -->")) == EXPECTED


def test_xml_custom_entities_are_not_expanded(tmp_path):
    (external_file := tmp_path / "note.txt").write_text("outside")
    uri = external_file.as_uri()
    doctype = f'<!DOCTYPE root [<!ENTITY a "inside"><!ENTITY b SYSTEM "{uri}">]>\n<root>'
    text = (
        samples.format_corenlp_xml(build_parses()[:1])
        .replace("<root>", doctype)
        .replace("rosé", "&a;&b;")
    )
    assert read_summaries(text) == ["pour subj:<name> dobj:&a;&b; prep_into:glass"]


def test_penn_escapes_are_decoded():
    words = [Word("add", "add", "VB", 0, "root"), Word("1\\/2", "1\\/2", "CD", 1, "dobj")]
    [row], _ = read_sample(
        samples.format_agiga([[*words, Word("-LRB-", "-lrb-", "-LRB-", None, None)]])
    )
    assert (row["text"], row["args"][0]["filler"]) == ("add 1/2 (", "1/2")


def test_communications_may_be_zipped():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("a.concrete", samples.format_communication(build_parses()))
    assert read_summaries(data.getvalue()) == EXPECTED


def test_a_stored_instance_table_is_read_back():
    rows, _ = read_sample(samples.format_agiga(build_parses()))
    reread_rows, report = read_sample(format_parquet(rows, build_instance_schema(CorpusSettings())))
    assert report.format == "instances-parquet"
    ignored = dict.fromkeys(["position", "parsed_verb", "parsed_particle"])
    assert [row | ignored for row in reread_rows] == [row | ignored for row in rows]


@pytest.mark.parametrize(
    "args",
    [
        "dobj:ice cream, subj:Cat",
        "dobj:ice cream\xa0subj:cat",
        ["dobj:ice cream", "subj:cat"],
        [{"slot": "dobj", "filler": "ice cream"}, {"slot": "subj", "filler": "cat"}],
    ],
)
def test_a_table_may_give_arguments_in_three_ways(args):
    table = [{"Verb": "Eat", "args": args, "count": 3.0}, {"Verb": "rain", "count": 1.0}]
    rows, _ = read_sample(format_parquet(table))
    assert summarize_instances(rows) == ["eat subj:cat dobj:ice cream", "rain"]
    assert [row["count"] for row in rows] == [3, 1]


@pytest.mark.parametrize("separator", "\t,;")
def test_a_table_may_come_from_a_spreadsheet(separator):
    lines = ["My verbs|", "", '"Verb"|"ARGS"|Count', '"eat"|"subj:cat, dobj:fish"|2', "||"]
    assert read_summaries("\n".join(lines).replace("|", separator)) == ["eat subj:cat dobj:fish"]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("eat\tsubj:cat", None),
        ("eat\tsubj:cat\tCats eat\t\t", "Cats eat"),
        ('eat\tsubj:cat\t"Cats eat', '"Cats eat'),
        ('eat\tsubj:cat\t"Cats" eat', '"Cats" eat'),
    ],
)
def test_a_table_may_have_ragged_rows_and_literal_quotes(line, text):
    rows, report = read_sample(f"verb\targs\ttext\n{line}\nrun\t\tRun\n")
    assert [(row["verb"], row["text"]) for row in rows] == [("eat", text), ("run", "Run")]
    assert report.rejections == []


def test_invalid_table_rows_are_reported_by_line():
    rows, report = read_sample(
        "verb\targs\tcount\neat\t\tmany\n\teat:x\t1\neat\tcat\t1\nrun\t\t2\na\t\t1\tx\n"
    )
    assert summarize_instances(rows) == ["run"]
    assert sorted(row["line"] for row in report.rejections) == [2, 3, 4, 6]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x7fELF" + bytes(60), "binary"),
        (samples.format_conllu(build_parses()).encode("utf-16"), "--encoding utf-16"),
        (samples.format_conllu(build_parses()).replace("\t", " ").encode(), "need tabs"),
        (b"<html><body>Not found</body></html>", "not CoreNLP's"),
        (b"PAR1 and no more", "not Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unknown_format_raises_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_sample(data)


@pytest.mark.parametrize(
    ("name", "head"), [("a.JSONL.gz", b"// note\n{}"), ("a", b'[[{"id"'), ("a", b'[\n {"text"')]
)
def test_structured_files_are_never_detected_as_plain_text(name, head):
    with pytest.raises(InputError, match="JSON"):
        detect_format(head, name, CorpusSettings())


@pytest.mark.parametrize("format", ["corenlp-xml", "agiga"])
def test_real_xml_matches_elementtree(shared, format):
    paths = list(shared.glob(f"formats/{format}/*"))
    assert paths, f"no sample files for {format}"
    for path in paths:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        expected = []
        for sentence in ElementTree.fromstring(data).iterfind(".//sentences/sentence"):
            arcs = {}
            for arc in next(layer for layer in sentence if layer.tag.endswith("dependencies")):
                head, dependent = (int(end.get("idx", end.text)) for end in arc)
                arcs[dependent] = head, arc.get("type")
            for n, token in enumerate(sentence.iter("token"), 1):
                expected.append((token.findtext("POS"), *arcs.get(n, (0, ""))))
        settings = CorpusSettings()
        actual = [
            word
            for batch in read_sentences(read_file_chunks(path), str(path), settings, ReadReport())
            for word in zip(
                batch.tags.to_pylist(), batch.heads, batch.labels.to_pylist(), strict=True
            )
        ]
        assert actual == expected != []


def test_real_conllu_agrees_with_the_conllu_package(shared):
    conllu = pytest.importorskip("conllu")
    path = shared / "corpus/en-gold/pud.conllu.gz"
    expected = [
        (word["form"], word["head"], word["deprel"])
        for sentence in conllu.parse(gzip.decompress(path.read_bytes()).decode())
        for word in sentence
        if isinstance(word["id"], int)
    ]
    actual = [
        word
        for batch in read_sentences(
            read_file_chunks(path), str(path), CorpusSettings(), ReadReport()
        )
        for word in zip(batch.forms.to_pylist(), batch.heads, batch.labels.to_pylist(), strict=True)
    ]
    assert actual == expected != []
