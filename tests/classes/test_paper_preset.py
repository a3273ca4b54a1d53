"""The paper's classes in runs that were stored before the mixtures had cutoffs and smoothing."""

import re
import shutil
from pathlib import Path

import pytest
from sklearn.metrics import adjusted_rand_score

from verbspark.run.directory import Run

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(ROOT / "tests/stages/stored/format-1-paper", tmp_path / "run")


def has_stored_partition(run, stage):
    tables = (Run(run).read_table(name) for name in ("classes", stage))
    return adjusted_rand_score(*(table["verb_class"].to_pylist() for table in tables)) == 1


def test_a_setting_that_a_manifest_lacks_has_its_default(run, cli):
    assert "already done" in cli("classes", run).err
    assert "--class-min-count was 1 and is now 9" in cli("classes", run, "--class-min-count", 9).err


def test_a_stored_run_inherits_the_preset_that_it_was_made_with(run, cli):
    assert cli("classes", run, "--name", "again").status == 0
    assert has_stored_partition(run, "classes-again")


def test_the_options_in_the_changelog_reproduce_the_earlier_preset(run, cli):
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    options = re.search(r"`(--preset paper --max-classes [^`]+)`", changelog)[1].split()
    assert cli("classes", run, "--name", "old", *options).status == 0
    assert cli("classes", run, "--name", "new", "--preset", "paper").status == 0
    assert has_stored_partition(run, "classes-old")
    assert not has_stored_partition(run, "classes-new")
