"""A kind of sense model is added by adding one directory."""

import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

import verbspark
from verbspark.run.directory import Run


def test_a_kind_that_labels_a_sample_works_after_copying_its_directory(planted, tmp_path):
    package = shutil.copytree(Path(verbspark.__file__).parent, tmp_path / "verbspark")
    shutil.copytree(Path(__file__).with_name("minimal_kind"), package / "senses/kinds/my_kind")

    def run_command(*arguments):
        command = [sys.executable, "-m", "verbspark", *map(str, arguments), "--master", "none"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run_command("run", planted, "--out", "run", "--sense-model", "my-kind", "--label-stride", 3)
    run = Run(tmp_path / "run")
    settings = run.require_stage("senses")["settings"]
    assert settings["label_stride"] == 3
    assert "topics" not in settings
    senses, instances = run.read_table("senses"), run.read_table("instances")
    assert senses.column_names == ["verb", "sense", "count", "gloss"]
    labelled_count = (instances["position"].to_numpy() % 3 == 0).sum()
    assert senses["count"].to_numpy().sum() == 3 * labelled_count
    examples = run.read_table("examples")["examples"].to_pylist()
    assert {example["position"] % 3 for sense in examples for example in sense} == {0}

    run_command("assign", "run", planted, "--out", "labels")
    assert pq.read_table(tmp_path / "labels")["sense"].null_count == 0
    assert run_command("diagnose", "run") == "stride 3\n"
