"""`assign --conllu` adds labels and changes no other byte."""

import gzip
import re

import pytest

from verbspark.demo import generate_planted_corpus
from verbspark.ingest import transport
from verbspark.text_io import streams

LABEL_PATTERN = re.compile(rb"\|VerbSense=([^|\s]+)\|VerbClass=([^|\s]+)")
MALFORMED_SENTENCE = "1\tbroken\n\n"
STYLES = {
    "plain": lambda text: text,
    "crlf and a byte order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "padding": lambda text: "\n\n" + text.replace("\n", " \n") + "# the end",
    "no trailing newline": str.rstrip,
    "a malformed sentence": lambda text: text.replace(
        "# sent_id = 0-9\n", MALFORMED_SENTENCE + "# sent_id = 0-9\n"
    ),
}


@pytest.fixture
def annotate(cli, run, tmp_path):
    def annotate_file(data, *options, name="in.conllu", run=run):
        (tmp_path / name).write_bytes(data)
        output_directory = tmp_path / f"out-{name}"
        result = cli(
            "assign",
            run,
            tmp_path / name,
            "--out",
            output_directory,
            "--conllu",
            "--master",
            "none",
            *options,
        )
        return (output_directory / name).read_bytes() if result.status == 0 else result.err

    return annotate_file


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("is_split", [False, True])
def test_only_labels_are_added(annotate, labelled_rows, monkeypatch, style, is_split):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 30_011)
    if is_split:
        monkeypatch.setattr(transport, "BYTES_PER_TASK", 100_003)
    data = STYLES[style](generate_planted_corpus(1200)).encode()
    output = annotate(data)
    assert LABEL_PATTERN.sub(b"", output) == data
    actual = [(sense.decode(), name.decode()) for sense, name in LABEL_PATTERN.findall(output)]
    assert actual == [(row["sense"], row["verb_class"]) for row in labelled_rows[:1200]]


def test_gzip_stays_gzip_and_labelling_again_replaces_the_labels(annotate):
    data = generate_planted_corpus(50).encode()
    annotated = gzip.decompress(annotate(gzip.compress(data), name="in.conllu.gz"))
    assert annotated == annotate(data) != data
    assert (
        annotate(annotated.replace(b"VerbClass=c", b"VerbClass=old"), name="again.conllu")
        == annotated
    )


@pytest.mark.parametrize("misc", ["\t_", "\t", ""])
def test_an_empty_column_takes_the_labels_and_an_unknown_verb_none(annotate, misc):
    known, unknown = (f"1\t{verb}\t{verb}\tVERB\tVB\t_\t0\troot\t_" for verb in ("eat", "blork"))
    output = annotate(f"{known}{misc}\n\n{unknown}{misc}\n\n".encode(), "--format", "conllu")
    expected = rf"{known}\tVerbSense=eat\.1\|VerbClass=c\d+\n\n{unknown}{misc}\n\n"
    assert re.fullmatch(expected, output.decode())


def test_a_label_is_escaped(annotate, special_character_run):
    output = annotate(b"1\ta|b\ta|b\tVERB\tVB\t_\t0\troot\t_\t_\n\n", run=special_character_run)
    assert b"\tVerbSense=a\\pb.1|VerbClass=" in output


def test_a_limit_or_an_empty_file_loses_nothing(annotate):
    data = generate_planted_corpus(3000).encode()
    assert LABEL_PATTERN.subn(b"", annotate(data, "--limit", 7)) == (data, 7)
    assert annotate(b"", name="empty.conllu") == b""


def test_another_format_is_rejected(annotate):
    error = annotate(b"ate\tcats/NNS/nsubj/2 ate/VBD/ROOT/0\t12\t2000,12\n", name="verbargs.txt")
    assert "--conllu needs CoNLL-U, and this is verbargs" in error


def test_files_with_the_same_name_keep_their_directories(cli, run, tmp_path):
    for seed in (0, 1):
        (tmp_path / "in" / str(seed)).mkdir(parents=True)
        (tmp_path / "in" / str(seed) / "x.conllu").write_text(generate_planted_corpus(5, seed))
    cli("assign", run, tmp_path / "in", "--out", tmp_path / "out", "--conllu", "--master", "none")
    for seed in (0, 1):
        output = (tmp_path / "out" / str(seed) / "x.conllu").read_bytes()
        assert LABEL_PATTERN.subn(b"", output) == (generate_planted_corpus(5, seed).encode(), 5)


@pytest.mark.parametrize("name", ["in.conllu", "_in.conllu", ".in.conllu"])
def test_an_existing_file_is_never_overwritten(annotate, tmp_path, name):
    existing_file = tmp_path / f"out-{name}" / name
    existing_file.parent.mkdir()
    existing_file.write_text("user data")
    assert "is in the way" in annotate(generate_planted_corpus(5).encode(), name=name)
    assert existing_file.read_text() == "user data"


def test_no_keep_text_is_not_ignored(annotate):
    assert "conflicts with --no-keep-text" in annotate(
        generate_planted_corpus(5).encode(), "--no-keep-text"
    )
