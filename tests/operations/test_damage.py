"""Damage to a stored file is reported with the file's name, and never changes a result."""

import errno
import json
import os
import pickle
import random
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from verbspark.base.errors import DamagedFileError
from verbspark.cli.main import main
from verbspark.demo import generate_planted_corpus
from verbspark.runtime.engine import Engine, OutputFile
from verbspark.runtime.storage import LocalDirectory, serialize_parquet

NO_SPARK = ("--master", "none")
SMALL = ("--topics", 12, "--sweeps", 3, "--min-verb-count", 3, *NO_SPARK)
UNCHECKSUMMED_RUN = Path(__file__).parents[1] / "stages/stored/format-1-default"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A directory with `a.conllu`, its `run` with a thesaurus, and both kinds of labels."""
    directory = tmp_path_factory.mktemp("damage")
    corpus, run = directory / "a.conllu", directory / "run"
    corpus.write_text(generate_planted_corpus(200))
    for command in (
        ("run", corpus, "--out", run, *SMALL),
        ("words", "build", corpus, "--out", run, *NO_SPARK),
        ("assign", run, corpus, "--out", directory / "labels", *NO_SPARK),
        ("assign", run, corpus, "--out", directory / "conllu", "--conllu", *NO_SPARK),
    ):
        assert main(list(map(str, command))) == 0
    return directory


@contextmanager
def flip_bit(path, bit_index):
    """Invert the bit `bit_index` of the file `path` within the block."""
    data = np.memmap(path, np.uint8, "r+")
    data[bit_index // 8] ^= 1 << bit_index % 8
    try:
        yield
    finally:
        data[bit_index // 8] ^= 1 << bit_index % 8


def flip_random_bit(path, rng):
    return flip_bit(path, rng.randrange(8 * path.stat().st_size))


def list_stored_files(directory):
    return sorted(path for path in directory.rglob("*") if path.is_file() and path.stat().st_size)


def test_a_flip_in_any_byte_of_a_table_or_manifest_is_detected(tmp_path):
    directory, rng = LocalDirectory(tmp_path), random.Random(0)
    table, manifest = pa.table({"sense": ["run.1", "é"], "count": [3, 5]}), {"a": 1e-9, "b": ["é"]}
    directory.write_bytes("table", serialize_parquet(table))
    directory.write_json("manifest", manifest)
    assert pq.read_table(tmp_path / "table", page_checksum_verification=True) == table
    assert json.loads((tmp_path / "manifest").read_text()).items() >= manifest.items()
    for name, read_file, expected in [
        ("table", directory.read_table, table),
        ("table", lambda name: directory.read_table(name, None, lambda _: [0]), table),
        ("manifest", directory.read_json, manifest),
    ]:
        assert read_file(name) == expected
        for offset in range((tmp_path / name).stat().st_size):
            with (
                flip_bit(tmp_path / name, 8 * offset + rng.randrange(8)),
                pytest.raises(DamagedFileError, match=f"/{name}: damaged"),
            ):
                read_file(name)


def test_a_partial_read_verifies_only_its_row_groups(tmp_path):
    directory, values = LocalDirectory(tmp_path), np.random.default_rng(0).random(200_000)
    directory.write_bytes("table", serialize_parquet(pa.table({"x": values}), 50_000))
    with flip_bit(tmp_path / "table", 8 * ((tmp_path / "table").stat().st_size - 100_000)):
        first_group = directory.read_table("table", select_row_groups=lambda _: [0])
        assert np.array_equal(first_group["x"], values[:50_000])
        with pytest.raises(DamagedFileError, match="checksum mismatch in bytes"):
            directory.read_table("table", select_row_groups=lambda _: [0, 3])


def test_a_partial_read_verifies_only_its_columns(tmp_path):
    directory, values = LocalDirectory(tmp_path), np.random.default_rng(0).random((100_000, 2))
    table = pa.table({"x": values[:, 0], "lists": values[:, 1:].tolist()})
    directory.write_bytes("table", serialize_parquet(table))
    with flip_bit(tmp_path / "table", 8 * ((tmp_path / "table").stat().st_size - 100_000)):
        assert directory.read_table("table", ["x"], lambda _: [0]) == table.select(["x"])
        with pytest.raises(DamagedFileError, match="checksum mismatch in bytes"):
            directory.read_table("table", ["lists"], lambda _: [0])


def test_tasks_write_and_verify_checksums(tmp_path):
    engine, directory, table = Engine(2), LocalDirectory(tmp_path), pa.table({"x": range(100)})
    engine.write_files(engine.parallelize([OutputFile("a", serialize_parquet(table))]), directory)
    [(_, file)] = engine.read_files(directory, [["a"]]).collect()
    assert pq.read_table(pickle.loads(pickle.dumps(file))) == table  # as in a shuffle
    with flip_bit(tmp_path / "a", 400), pytest.raises(DamagedFileError, match="/a: damaged"):
        engine.read_files(directory, [["a"]]).collect()


def test_status_check_detects_200_random_flips(original, cli):
    rng = random.Random(0)
    files = [
        (original / name, path)
        for name in ("run", "labels", "conllu")
        for path in list_stored_files(original / name)
    ]
    assert len(files) < 200
    for store, path in (files * 200)[:200]:
        with flip_random_bit(path, rng):
            result = cli("status", store, "--check")
        assert (result.status, f"{path}: damaged" in result.err) == (1, True), path
    assert {cli("status", store, "--check").status for store in dict(files)} == {0}


@pytest.mark.parametrize(
    ("command", "expected_file"),
    [
        ("show RUN run --json", "profiles/fillers.parquet"),
        ("examples RUN run --json", "instances/part-000000-0000.parquet"),
        ("words similar RUN bread --pos noun", "words/noun-counts.parquet"),
        ("assign RUN CORPUS --out OUT --master none", "model/feature_topics.parquet"),
    ],
)
def test_a_command_gives_the_same_result_or_names_the_damaged_file(
    original, cli, tmp_path, command, expected_file
):
    run, output_directory, rng = original / "run", tmp_path / "out", random.Random(0)
    values = {"RUN": run, "CORPUS": original / "a.conllu", "OUT": output_directory}

    def run_command():
        result = cli(*(values.get(word, word) for word in command.split()))
        tables = [path.read_bytes() for path in output_directory.glob("*.parquet")]
        shutil.rmtree(output_directory, ignore_errors=True)
        return result, (result.status, result.out, tables)

    (_, expected), detected_paths = run_command(), set()
    assert expected[0] == 0
    for path in list_stored_files(run):
        if path.is_relative_to(run / "report"):
            continue
        with flip_random_bit(path, rng):
            result, outcome = run_command()
        if outcome != expected:
            assert (result.status, f"{path}: damaged" in result.err) == (1, True), path
            detected_paths.add(path)
    assert run / expected_file in detected_paths


def test_a_damaged_manifest_is_not_taken_for_an_unfinished_stage(original, cli, tmp_path):
    run = shutil.copytree(original / "run", tmp_path / "run")
    os.truncate(manifest := run / "_verbspark/stages/senses.json", 100)
    result = cli("senses", run, "--overwrite", *NO_SPARK)
    assert (result.status, f"{manifest}: damaged" in result.err) == (1, True)


def test_a_rerun_reports_damage_and_overwrite_repairs_it(original, cli, tmp_path):
    labels = shutil.copytree(original / "labels", tmp_path / "labels")
    command = ("assign", original / "run", original / "a.conllu", "--out", labels, *NO_SPARK)
    [path] = labels.glob("*.parquet")
    with flip_bit(path, 800):
        for result in (
            cli(*command),
            cli("extract", labels, "--out", tmp_path / "run", *NO_SPARK),
            cli("status", labels),
        ):
            assert (result.status, path.name in result.err) == (1, True)
        assert cli(*command, "--overwrite").status == 0
        assert path.read_bytes() == (original / "labels" / path.name).read_bytes()


def test_status_check_fails_for_a_stale_or_unfinished_stage(original, cli, tmp_path):
    run = shutil.copytree(original / "run", tmp_path / "run")
    (run / "_verbspark/work/classes-new").mkdir(parents=True)
    (run / "_verbspark/work/classes-new/begun").touch()
    assert cli("status", run).status == 0
    result = cli("status", run, "--check")
    assert (result.status, "is unfinished" in result.err) == (1, True)
    shutil.rmtree(run / "_verbspark/work")
    cli("extract", original / "a.conllu", "--out", run, "--limit", 50, "--overwrite", *NO_SPARK)
    result = cli("status", run, "--check", "--json")
    assert (result.status, "is stale" in result.err) == (1, True)
    assert json.loads(result.out)["stages"]["senses"]["state"] == "stale"


@pytest.mark.parametrize("name", ["instances/part-000000-0000.parquet", "profiles/totals.parquet"])
@pytest.mark.parametrize("offset", [4, -20], ids=["page header", "footer"])
def test_an_undecodable_file_without_checksums_is_named(cli, tmp_path, name, offset):
    run = shutil.copytree(UNCHECKSUMMED_RUN, tmp_path / "run")
    assert cli("status", run, "--check").status == 0
    data = bytearray((run / name).read_bytes())
    data[offset : offset + 16] = b"\xff" * 16
    (run / name).write_bytes(data)
    result = cli("report", run, *NO_SPARK)
    assert (result.status, f"{run / name}: damaged" in result.err) == (1, True)


def test_a_write_error_names_its_file(original, cli, tmp_path, monkeypatch):
    def fail_unless_empty(descriptor):
        if os.fstat(descriptor).st_size:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_unless_empty)
    result = cli("extract", original / "a.conllu", "--out", tmp_path, *NO_SPARK)
    assert result.status == 1
    assert f"No space left on device: '{tmp_path}/" in result.err
    assert "/rejected/part-00000.parquet" in result.err  # the first file that is written
