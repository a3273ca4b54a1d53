"""The commands of docs/tutorial.md, with local corpora substituted for the two downloads."""

import gzip
import re
import shlex
from pathlib import Path

import pytest

from verbspark.demo import generate_planted_corpus

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")
REAL_CORPORA = ("en-gold/gum.conllu.gz", "en-gold-nc/lines.conllu.gz")


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_tutorial(cli, tmp_path, monkeypatch, request, capsys, is_real):
    if is_real:
        directory = request.getfixturevalue("shared") / "corpus"
        corpora = (gzip.decompress((directory / name).read_bytes()) for name in REAL_CORPORA)
    else:
        corpora = (generate_planted_corpus(1500, seed).encode() for seed in (0, 1))
    monkeypatch.chdir(tmp_path)
    for block in re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL):
        for program, *args in map(shlex.split, block.splitlines()):
            if program == "git":
                clone = Path(Path(args[-1]).name)
                clone.mkdir()
                (clone / "train.conllu").write_bytes(next(corpora))
            else:
                result = cli(*args)
                assert result.status == 0, result.err
    exec(re.search(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)[1])
    assert "% run" in capsys.readouterr().out
    assert "VerbSense=run." in Path("labelled/train.conllu").read_text("utf-8")
    for name in (
        "runs/gum/report/index.html",
        "runs/gum/report/data/corpora.js",
        "exported/senses.csv",
    ):
        assert Path(name).is_file()
