import csv
import json
from collections import Counter
from statistics import fmean, stdev

import pyarrow.parquet as pq
import pytest

from verbspark.base.errors import UsageError
from verbspark.experiments import runner
from verbspark.experiments.grid_reader import read_grid
from verbspark.experiments.tabulation import SummaryStatistics, Table

GRID = """
gold = "planted.conllu"
seeds = [0, 1]
sweeps = 12
class_iterations = 10

[[corpora]]
name = "full"
inputs = "planted.conllu"

[[corpora]]
name = "pruned"
copy_of = "full"
min_count = 6

[[senses]]
name = "baseline"
sense_model = "per-verb"
corpora = "full"

[[senses]]
name = "shared"
topics = [12]

[[classes]]
name = "DM"
class_model = "dm"
class_features = "slots"

[[classes]]
name = "PPMI"
senses = "shared"
temperature = [0.1, 1]
"""


@pytest.fixture
def grid(tmp_path, planted):
    (tmp_path / "planted.conllu").write_bytes(planted.read_bytes())
    (tmp_path / "grid.toml").write_text(GRID)
    return tmp_path / "grid.toml"


def read_manifest_times(output_directory):
    return {
        path: path.stat().st_mtime_ns for path in output_directory.glob("*/*/_verbspark/stages/*")
    }


def check_pruning(output_directory):
    def get_key(row):
        return row["verb"], *((argument["slot"], argument["filler"]) for argument in row["args"])

    full, pruned = (
        pq.read_table(output_directory / "corpora" / name / "instances").to_pylist()
        for name in ("full", "pruned")
    )
    expected = [(k, n) for k, n in Counter(map(get_key, full)).items() if n >= 6]
    assert sorted((get_key(row), row["count"]) for row in pruned) == sorted(expected)


def test_an_interrupted_grid_resumes_and_gives_the_tables(grid, cli, monkeypatch):
    pytest.importorskip("matplotlib")
    output_directory = grid.parent / "out"
    command = "experiment", grid, "--out", output_directory, "--master", "none"

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(runner, "prune_instances", raise_interrupt)
        assert cli(*command).status == 1
    manifest_times = read_manifest_times(output_directory)
    result = cli(*command)
    assert result.status == 0, result.err
    assert manifest_times.items() < read_manifest_times(output_directory).items()
    assert cli(*command).out == result.out
    check_pruning(output_directory)

    results = output_directory / "results"
    for name in ("1-senses", "2-classes-full", "3-classes-pruned", "4-times"):
        assert {p.suffix for p in results.glob(f"table{name}.*")} == {".md", ".csv", ".tex"}
    assert (results / "purity.png").read_bytes().startswith(b"\x89PNG")
    assert "| topics | 12 | assumed |" in (results / "all.md").read_text()
    assert '| class_model | "ppmi" | published |' in (results / "all.md").read_text()

    # A cell is an ordinary run, and a table shows the mean of its scores from `evaluate`.
    cells = json.loads((results / "cells.json").read_text())["cells"]
    assert len(list((output_directory / "runs").iterdir())) == 6
    gold = grid.parent / "planted.conllu"
    evaluations = [
        cli(
            "evaluate",
            output_directory / cell["run"],
            "--name",
            cell["name"],
            "--gold",
            gold,
            "--json",
        )
        for cell in cells
        if (cell["corpus"], cell["classes_model"]) == ("full", "PPMI, τ = 0.1")
    ]
    scores = [json.loads(evaluation.out)["scores"]["class_f1"] for evaluation in evaluations]
    assert len(scores) == 2
    with (results / "table2-classes-full.csv").open() as file:
        rows = {row["step 2"]: row for row in csv.DictReader(file)}
    assert float(rows["PPMI, τ = 0.1"]["F1"]) == pytest.approx(fmean(scores), abs=1e-3)
    assert float(rows["PPMI, τ = 0.1"]["F1 sd"]) == pytest.approx(stdev(scores), abs=1e-3)
    assert float(rows["PPMI, τ = 0.1"]["random F1"]) < fmean(scores)
    assert float(rows["one class"]["iPU"]) == 100

    gold.write_text(gold.read_text().replace("soup", "stew"))
    assert "--overwrite" in cli(*command).err


def test_a_stored_run_with_equivalent_settings_is_reused_under_any_digest(grid, cli):
    grid.write_text(GRID.replace("[0, 1]", "0").partition("[[classes]]")[0])
    output_directory = grid.parent / "out"
    command = "experiment", grid, "--out", output_directory, "--master", "none"
    expected = cli(*command).out
    for index, path in enumerate(sorted((output_directory / "runs").iterdir())):
        path.rename(path.with_name(f"{path.name[:-10]}{index:010x}"))
    manifest_times = read_manifest_times(output_directory)
    assert len(manifest_times) == 2 + 3 * 2  # two corpora, and three runs of two stages
    assert cli(*command).out == expected
    assert read_manifest_times(output_directory) == manifest_times


@pytest.mark.spark
@pytest.mark.slow
def test_spark_on_hadoop_gives_the_scores_of_threads(grid, cli):
    from verbspark.runtime.spark.internals import get_hadoop_configuration
    from verbspark.runtime.spark.session import get_spark_context, open_session_scope

    grid.write_text(GRID.replace("[0, 1]", "0").partition("[[classes]]")[0])
    threads = cli("experiment", grid, "--out", grid.parent / "threads", "--master", "none")
    with open_session_scope("local[2]"):
        hadoop = get_hadoop_configuration(get_spark_context())
        hadoop.set("fs.viewfs.mounttable.grid.link./mount", str(grid.parent))
        spark = cli("experiment", grid, "--out", "viewfs://grid/mount/spark")
    assert spark.status == 0, spark.err
    assert spark.out == threads.out
    check_pruning(grid.parent / "spark")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sweeps", "sweep", "'sweep' is not valid at the top level"),
        ("temperature", "topics", r"'topics' is not valid in \[\[classes"),
        ("[12]", "[12, 0]", "--topics must be at least 1"),
        ("[12]", "[]", "empty list"),
        ('senses = "shared"', 'senses = "share"', "'share', which is not among the senses"),
        ('name = "pruned"', 'name = "Full"', "a unique name"),
        ('name = "pruned"', 'name = "my corpus"', "letters, digits"),
        ('copy_of = "full"', 'copy_of = "other"', "an earlier corpus"),
        ('gold = "planted.conllu"', "", "requires gold"),
        ("[0, 1]", str(list(range(2000))), "at most 10,000 cells"),
        ('senses = "shared"', 'senses = "baseline"\ncorpora = "pruned"', "no run matches"),
    ],
    ids=range(11),
)
def test_an_invalid_grid_is_rejected_when_read(grid, old, new, message):
    grid.write_text(GRID.replace(old, new))
    with pytest.raises(UsageError, match=message):
        read_grid(grid)


@pytest.mark.parametrize("name", ["paper-grid", "open-grid"])
def test_the_shipped_grids_can_be_read(name, pytestconfig):
    grid = read_grid(pytestconfig.rootpath / "conf" / f"{name}.toml")
    assert {"shared, K = 100", "shared, K = 200"} < {model.title for model in grid.sense_models}


def test_keys_are_escaped_in_every_format():
    table = Table(
        "t", "A table.", ["name"], ["F1"], [["=a|b_c & 5%", SummaryStatistics.from_values([1, 3])]]
    )
    assert r"| =a\|b_c \& 5% | 2.0 ± 1.4 |" in table.to_markdown()
    assert "\n'=a|b_c & 5%,2.0000,1.4142\n" in table.to_csv()
    assert r"=a$|$b\_c \& 5\% & 2.0 $\pm$ 1.4 \\" in table.to_latex()
