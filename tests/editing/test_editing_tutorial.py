"""The commands of docs/editing-tutorial.md, and the results that it states."""

import re
import runpy
import shlex
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import verbspark

TUTORIAL = (Path(__file__).parents[2] / "docs" / "editing-tutorial.md").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:'verbspark.demo' found in sys.modules")
def test_the_tutorial(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.DOTALL):
        if language == "toml":
            Path("edits.toml").write_text(block, "utf-8")
        else:
            for program, *args in map(shlex.split, block.splitlines()):
                if program == "python":
                    monkeypatch.setattr("sys.argv", args[1:])
                    runpy.run_module(args[1], run_name="__main__")
                else:
                    result = cli(*args)
                    assert result.status == 0, result.err
    rows = pq.read_table("labels", filters=[("verb", "==", "run")]).to_pylist()
    names = {(row["args"][-1]["filler"], row["sense_name"]) for row in rows}
    expected = {"marathon": "race", "mile": "move fast", "station": "move fast", "shop": "manage"}
    assert {pair for pair in names if pair[0] in expected} == set(expected.items())
    lexicon = verbspark.load("runs/tuesday")
    assert not any(edit.reason for edit in lexicon.edits)
    assert "To take part in a race." in Path("dictionary/senses.csv").read_text("utf-8")
