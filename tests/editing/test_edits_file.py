"""A wrong file of edits is refused with the entry at fault, and nothing is written."""

import pytest

from verbspark.editing.edits_file import read_entries

SPLIT = '[[split]]\nverb = "run"\nname = "x"\n'
CASES = [
    ("[[merg]]", "no kind of edit 'merg'; did you mean 'merge'?"),
    ('[hide]\nverb = "run"', "in double brackets"),
    ('[[merge]]\nsense = ["run.1", "run.2"]', "unknown key 'sense'; did you mean 'senses'?"),
    ('[[merge]]\nsenses = "run.1"', "senses must be a list of two or more ids"),
    ('[[merge]]\nsenses = ["run.1", "run.1"]', "all of its ids stand for the sense run.1"),
    ('[[merge]]\nsenses = ["run.1", "run.9"]', "has no sense 'run.9'"),
    ('[[merge]]\nsenses = ["run.1", "eat.1"]', "senses of different verbs"),
    ('[[merge]]\nclasses = ["c1", "c99"]', "has no class 'c99'"),
    (SPLIT, "needs exactly one of fillers, frame, examples"),
    (SPLIT + 'frame = "NP V NP"\nexact = true', "exact needs fillers"),
    (SPLIT + 'frame = "NP V S"', "has no frame 'NP V S'"),
    (SPLIT + 'fillers = ["obj:shop"]', "did you mean 'dobj'?"),
    (SPLIT + 'fillers = ["dobj:compny"]', "no filler 'compny'; did you mean 'company'?"),
    (SPLIT + 'fillers = ["dobj:soup"]', "the sense 'x' has no instances"),
    (SPLIT + 'examples = ["No such sentence"]', "no instance of 'run' in 'No such sentence'"),
    (SPLIT + "examples = [{ start = 3 }]", "examples must be a list"),
    ('[[sense]]\nid = "run.1"', "needs one of name, definition, class"),
    ('[[sense]]\nid = "run.1"\nname = "a\\nb"', "string of one line"),
    ('[[sense]]\nid = "run.1"\nname = "taken"', "already has that name"),
    ('[[sense]]\nid = "hum.1"\nname = "x"', "also drops the verb 'hum'"),
    ('[[class]]\nname = "empty"', "the class 'empty' has no senses"),
    ('[[class]]\nid = "c1"\nname = "c2"', "is the id of another class"),
    ("[[revert]]\nedit = 1", "has no edit 1"),
]
VALID_ENTRIES = '[[drop]]\nverb = "hum"\n[[sense]]\nid = "run.2"\nname = "taken"\n'


@pytest.mark.parametrize(("text", "message"), CASES)
def test_a_wrong_entry_is_refused(cli, run, tmp_path, text, message):
    path = tmp_path / "edits.toml"
    path.write_text(VALID_ENTRIES + text, "utf-8")
    result = cli("edit", run, path, "--out", tmp_path / "new")
    assert result.status == 2
    assert f"{path}:6: " in result.err
    assert message in result.err
    assert not (tmp_path / "new").exists()


def test_an_unusable_file_or_output_is_refused(cli, run, tmp_path):
    path = tmp_path / "edits.toml"
    for text, output, message in [
        ("# nothing\n", tmp_path / "new", "has no edits"),
        ("[[drop]]\nverb = hum", tmp_path / "new", "line 2"),
        (VALID_ENTRIES, run, "RUN is never changed"),
    ]:
        path.write_text(text, "utf-8")
        result = cli("edit", run, path, "--out", output, "--overwrite")
        assert result.status == 2
        assert message in result.err


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    path = tmp_path / "edits.toml"
    path.write_text(VALID_ENTRIES, "utf-8")
    expected = read_entries(path)
    path.write_text(VALID_ENTRIES, "utf-8-sig", newline="\r\n")
    assert read_entries(path) == expected
