"""No command passes a corpus's control characters to the terminal."""

import sys

import pytest

from verbspark.base.terminal_text import print_text
from verbspark.demo import generate_planted_corpus
from verbspark.lexicon.terminal import format_bold

UNSAFE_TEXT = "a\x1b[1m\x9b\x07\u202e\r\tb\nc"
SANITIZED_TEXT = "a\ufffd[1m\ufffd\ufffd\ufffd \tb\nc"


def test_word_tools_print_no_escape_sequence(cli, tmp_path):
    corpus, run = tmp_path / "a.conllu", tmp_path / "run"
    corpus.write_text(generate_planted_corpus(400).replace("soup", "soup\x1b[2j"))
    assert cli("words", "build", corpus, "--out", run, "--master", "none").status == 0
    for command, *arguments in (("similar", "bread"), ("expand", "bread", "--top", 9), ["cluster"]):
        output = cli("words", command, run, *arguments).out
        assert "soup\ufffd[2j" in output
        assert "\x1b" not in output


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_gets_bold_and_only_a_redirected_file_copy_is_unchanged(
    capsys, monkeypatch, is_terminal
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    print_text(format_bold("run") + UNSAFE_TEXT, end="")
    assert (
        capsys.readouterr().out == ("\x1b[1mrun\x1b[0m" if is_terminal else "run") + SANITIZED_TEXT
    )
    print_text(UNSAFE_TEXT, end="", is_file_copy=True)
    assert capsys.readouterr().out == (SANITIZED_TEXT if is_terminal else UNSAFE_TEXT)
