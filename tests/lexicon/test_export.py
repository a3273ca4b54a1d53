"""Exports, read back with their target tools."""

import csv
import json
import re
from dataclasses import asdict
from itertools import product
from xml.etree import ElementTree

import pyarrow as pa
import pytest

import verbspark
from verbspark.corpus.verbnet import read_class_files, read_members
from verbspark.demo import CLASSES
from verbspark.lexicon.csv_text import serialize_csv


def read_csv_rows(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_csv_and_json_lines_hold_the_entries(cli, run, lexicon, tmp_path):
    assert cli("export", run, "--out", tmp_path, "--format", "csv", "--format", "jsonl").status == 0
    senses = [lexicon.sense(name) for name in lexicon.senses["sense"].to_pylist()]
    lines = (tmp_path / "senses.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line) for line in lines] == [asdict(sense) for sense in senses]
    assert [row[:5] for row in read_csv_rows(tmp_path / "fillers.csv")[1:]] == [
        [sense.verb, sense.sense, slot.slot, filler.filler, str(filler.count)]
        for sense in senses
        for slot in sense.slots
        for filler in slot.fillers
    ]


def test_no_cell_is_a_formula_whatever_the_delimiter(cli, special_character_run, tmp_path):
    assert cli("export", special_character_run, "--out", tmp_path).status == 0
    for delimiter in ",;\t":
        rows = (row for path in tmp_path.glob("*.csv") for row in read_csv_rows(path, delimiter))
        cells = {cell for row in rows for cell in row}
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
        assert delimiter != "," or {"'=cmd()", "走る", '"quoted"'} <= cells
    trees = map(ElementTree.parse, (tmp_path / "verbnet").iterdir())
    members = {member.get("name") for tree in trees for member in tree.iter("MEMBER")}
    assert members == set(verbspark.load(special_character_run))


def test_nltk_reads_the_classes(cli, run, lexicon, tmp_path, monkeypatch):
    nltk = pytest.importorskip("nltk")
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    cli("export", run, "--out", tmp_path, "--format", "verbnet")
    reader = nltk.corpus.reader.VerbnetCorpusReader(str(tmp_path / "verbnet"), r".*\.xml")
    assert len(reader.classids()) == len(lexicon.classes)
    assert len(reader.classids(lemma="run")) == len(
        {sense.verb_class for sense in lexicon["run"].senses}
    )
    for name in reader.classids():
        entry = lexicon.verb_class(reader.vnclass(name).get("verb_class"))
        assert set(reader.lemmas(name)) == {member.verb for member in entry.members}
        frames = reader.frames(name)
        assert [frame["description"]["primary"] for frame in frames] == [
            frame.frame for frame in entry.frames
        ]
        assert frames[0]["example"] in reader.pprint(name).replace("\n", " ")


def test_gensim_loads_the_vectors(cli, run, tmp_path):
    models = pytest.importorskip("gensim.models")
    cli("export", run, "--out", tmp_path, "--format", "word2vec")
    vectors = models.KeyedVectors.load_word2vec_format(tmp_path / "senses.vec")
    nearest = {key.partition(".")[0] for key, _ in vectors.most_similar("eat.1", topn=4)}
    assert nearest == set(CLASSES["eat"][0].split()) - {"eat"}


def test_export_omits_examples_on_request_and_never_overwrites_foreign_files(cli, run, tmp_path):
    assert cli("export", run, "--out", tmp_path / "a", "--no-examples").status == 0
    assert not any(b"The " in path.read_bytes() for path in (tmp_path / "a").rglob("*.*"))
    assert "--overwrite" in cli("export", run, "--out", tmp_path / "a").err
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "senses.csv").write_text("user data")
    assert cli("export", run, "--out", tmp_path / "b", "--overwrite").status == 1
    assert (tmp_path / "b" / "senses.csv").read_text() == "user data"


def test_no_combination_of_delimiters_and_quotes_hides_a_formula():
    texts = ["".join(characters) for characters in product(';\t\n" a=', repeat=4)]
    csv_text = serialize_csv(pa.table({"text": texts})).decode()
    cells = re.split(r"[,;\t\n]", csv_text.replace('"', ""))
    assert not [cell for cell in cells if cell.lstrip().startswith("=")]


ACCEPTED_EDITS = """
[[accept]]
verb = "Hand over"
class = "give-13.1"
[[accept]]
verb = "a&b"
class = "13.1-1"
[[accept]]
verb = "lend"
class = "give-13.1"
[[accept]]
verb = "zap"
class = "give-13.1"
[[reject]]
verb = "zap"
"""


@pytest.mark.parametrize("version", ["synthetic", "3.2", "3.4"])
def test_accepted_suggestions_extend_a_copy_of_verbnet(
    cli, run, tmp_path, monkeypatch, request, version
):
    if version == "synthetic":
        (path := tmp_path / "give-13.1.xml").write_bytes(
            b'<VNCLASS ID="give-13.1"><!-- <MEMBERS> -->\r\n<MEMBERS>\r\n <MEMBER name="lend"/>'
            b'</MEMBERS><SUBCLASSES><VNSUBCLASS ID="give-13.1-1"><MEMBERS/></VNSUBCLASS>'
            b"</SUBCLASSES></VNCLASS>"
        )
    else:
        path = request.getfixturevalue("shared") / "verbnet" / f"verbnet{version}.tar.gz"
    (edits := tmp_path / "edits.toml").write_text(ACCEPTED_EDITS)
    arguments = ("export", run, "--verbnet", path, "--out", output := tmp_path / "copy")
    assert "no suggestion is accepted" in cli(*arguments).err
    assert cli(*arguments, "--edits", edits).status == 0

    old_members, new_members = (set(read_members(source)) for source in (path, output))
    differences = {(member.verb, member.subclass) for member in old_members ^ new_members}
    assert differences == {("hand_over", "13.1"), ("a&b", "13.1-1")}
    for name, data in read_class_files(path).items():
        copy = re.sub(
            rb'<MEMBER name="(hand_over|a&amp;b)".*?/>\s*', b"", (output / name).read_bytes()
        )
        assert copy.replace(b"<MEMBERS></MEMBERS>", b"<MEMBERS/>") == data
    nltk = pytest.importorskip("nltk")
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    reader = nltk.corpus.reader.VerbnetCorpusReader(str(output), r".*\.xml")
    assert "give-13.1" in reader.classids(lemma="hand_over")
    assert reader.lemmas("give-13.1").count("lend") == 1

    edits.write_text(ACCEPTED_EDITS.replace("13.1-1", "99.99"))
    assert "has no class '99.99'" in cli(*arguments, "--edits", edits).err
