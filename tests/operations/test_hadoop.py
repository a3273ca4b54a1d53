"""Inputs and runs on viewfs://, which only Hadoop can open, and which needs no server."""

import bz2
import codecs
import gzip
import json
import random

import pytest

from tests.corpus.samples import build_conllu
from verbspark.base.errors import InputError, VerbsparkError
from verbspark.classes.vectors import embed_words
from verbspark.corpus.settings import CorpusSettings
from verbspark.corpus.verbnet import read_members
from verbspark.demo import generate_planted_corpus
from verbspark.evaluation.gold import read_gold
from verbspark.ingest import transport
from verbspark.ingest.listing import list_corpus
from verbspark.run.settings import read_config
from verbspark.runtime.backends import open_directory, open_engine
from verbspark.runtime.external_files import is_directory
from verbspark.runtime.model_versions import get_vectors_id
from verbspark.runtime.spark.internals import get_active_context, get_hadoop_configuration
from verbspark.runtime.spark.session import get_spark_context, open_session_scope

pytestmark = pytest.mark.spark

ROOT_URI = "viewfs://test/mount"
SMALL_RUN_OPTIONS = ("--topics", 12, "--sweeps", 3, "--shards", 2, "--min-verb-count", 3)


@pytest.fixture(scope="module")
def mount(tmp_path_factory):
    """The local directory mounted at ROOT_URI, in a session that the jobs did not start."""
    path = tmp_path_factory.mktemp("mount")
    with open_session_scope("local[1]"):
        context = get_spark_context()
        configuration = get_hadoop_configuration(context)
        for mount_table in ("test", "default"):
            configuration.set(f"fs.viewfs.mounttable.{mount_table}.link./mount", str(path))
        yield path
        assert get_active_context() is context, "a job stopped a session that it did not start"


def test_executors_receive_exactly_the_stored_bytes(mount, monkeypatch):
    monkeypatch.setattr(transport, "BYTES_PER_TASK", 20_000)
    text, noise = generate_planted_corpus(300).encode(), random.Random(0).randbytes(90_000)
    files = {
        "plain.conllu": text,
        "windows [1], 50%.conllu": codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n").rstrip(),
        "short tail.conllu": text[:40_010],
        "year=2020/noise.gz": gzip.compress(noise),
        "no-codec-in-hadoop.zst": b"\x28\xb5\x2f\xfd" + noise,
        "splittable.bz2": bz2.compress(noise),
        "small {a,b}.conllu": text[:500],
        "2020-01-01T12:00/small?.conllu": text[:600],
        "2020-01-01T12:00/large.conllu": text[:30_000],
        "empty.conllu": b"",
    }
    for name, data in (files | {"README.md": b"no corpus", "_SUCCESS": b""}).items():
        (mount / "bytes" / name).parent.mkdir(parents=True, exist_ok=True)
        (mount / "bytes" / name).write_bytes(data)
    (mount / "local.conllu").write_bytes(text + b"\n")

    settings = CorpusSettings()
    with open_engine() as engine:
        corpus_files = list_corpus([f"{ROOT_URI}/bytes", mount / "local.conllu"])
        parts = (
            transport.stream_corpus(engine, corpus_files, settings)
            .map_partitions(
                lambda _, streams: [(s.source, s.split_index, b"".join(s)) for s in streams]
            )
            .collect()
        )
    received = {}
    for source, _, data in sorted(parts):
        received.setdefault(source.removeprefix(f"{ROOT_URI}/bytes/"), []).append(data)
    assert b"".join(received.pop(str(mount / "local.conllu"))) == text + b"\n"
    assert {name: b"".join(splits) for name, splits in received.items()} == files
    assert len(received["plain.conllu"]) == 5
    assert all(split.lstrip().startswith(b"# sent_id") for split in received["plain.conllu"])


def test_a_run_on_hadoop_equals_one_on_the_local_disk(mount, tmp_path, cli, rows):
    (mount / "in").mkdir()
    (mount / "in/a.conllu").write_text(generate_planted_corpus(300, 1))
    (mount / "in/b.conllu.gz").write_bytes(gzip.compress(generate_planted_corpus(300, 2).encode()))
    for inputs, out, master in [(mount, tmp_path, ["--master", "none"]), (ROOT_URI, ROOT_URI, [])]:
        result = cli("run", f"{inputs}/in/*", "--out", f"{out}/run", *SMALL_RUN_OPTIONS, *master)
        assert result.status == 0, result.err
        result = cli("assign", f"{out}/run", f"{inputs}/in", "--out", f"{out}/labels", *master)
        assert result.status == 0, result.err
    for table in ("run/instances", "run/senses", "run/classes", "labels"):
        assert rows(mount / table) == rows(tmp_path / table) != []
    for name in ("work", "locks"):
        assert not [path for path in mount.glob(f"run/_verbspark/{name}/**/*") if path.is_file()]

    rerun = cli("run", f"{ROOT_URI}/in/*", "--out", f"{ROOT_URI}/run", *SMALL_RUN_OPTIONS)
    assert rerun.status == 0
    assert "senses: already done" in rerun.err
    stages = json.loads(cli("status", f"{ROOT_URI}/run", "--json").out)["stages"]
    assert stages["extract"]["inputs"][0]["source"] == f"{ROOT_URI}/in/a.conllu"


@pytest.mark.slow
def test_learned_rules_are_applied_on_hadoop(mount, cli, rows):
    (mount / "lemmas").mkdir()
    for name, word in (("a", "remixed/remixe"), ("b", "remix/remix")):
        (mount / "lemmas" / f"{name}.conllu").write_text(build_conllu(f"{word}/VERB/0/root"))
    result = cli("extract", f"{ROOT_URI}/lemmas", "--out", f"{ROOT_URI}/lemma-run")
    assert result.status == 0, result.err
    assert [row["verb"] for row in rows(mount / "lemma-run" / "instances")] == ["remix", "remix"]


def test_checkpoints_and_from_work_on_hadoop(mount, tmp_path, cli, rows):
    (mount / "nightly").mkdir()
    for night, previous in [(1, None), (2, 1)]:
        (mount / f"nightly/{night}.conllu").write_text(generate_planted_corpus(400, night))
        for inputs, out, master in [
            (mount, tmp_path, ["--master", "none"]),
            (ROOT_URI, ROOT_URI, []),
        ]:
            options = [*SMALL_RUN_OPTIONS, *master, "--checkpoint-seconds", 0]
            options += ["--from", f"{out}/{previous}"] if previous else []
            result = cli("run", f"{inputs}/nightly", "--out", f"{out}/{night}", *options)
            assert result.status == 0, result.err
    assert "1 files unchanged" in result.err
    for table in ("2/instances", "2/classes"):
        assert rows(mount / table) == rows(tmp_path / table)


def test_hadoop_listings_skip_the_same_files_as_local_ones(mount, cli):
    (corpus := mount / "untidy").mkdir()
    (corpus / "a.conllu").write_text(text := generate_planted_corpus(20))
    assert cli("extract", corpus, "--out", corpus / "run", "--master", "none").status == 0
    (corpus / "a.conllu.gz").write_bytes(gzip.compress(text.encode()))
    (corpus / "b.conllu._COPYING_").write_text(text[:999])
    (corpus / "LICENSE").write_text("All rights reserved.")
    (corpus / "license-cases").write_text(generate_planted_corpus(20, 1))
    expected = [f"{ROOT_URI}/untidy/{name}" for name in ("a.conllu", "license-cases")]
    for pattern in ("untidy", "untidy/*"):
        assert [file.source for file in list_corpus([f"{ROOT_URI}/{pattern}"])] == expected


def test_a_run_inside_the_corpus_is_no_input_however_it_is_spelled(mount):
    for name, seed in [("a.conllu", 0), ("run/b.conllu", 1)]:
        text = generate_planted_corpus(5, seed)
        open_directory(mount / "nested").write_bytes(name, text.encode())
    output_directory = open_directory("VIEWFS://test//mount/other/../nested/run/")
    files = list_corpus([f"{ROOT_URI}/./nested"], output_directory)
    assert [file.source for file in files] == [f"{ROOT_URI}/nested/a.conllu"]


def test_a_recursive_glob_on_hadoop_matches_every_level(mount):
    names = ["0.conllu", "a/1.conllu", "a/b/c/2.conllu"]
    for seed, name in enumerate([*names, "a/3.conll"]):
        open_directory(mount / "deep").write_bytes(name, generate_planted_corpus(5, seed).encode())
    files = list_corpus([f"{ROOT_URI}/deep/**/*.conllu"])
    assert [file.source for file in files] == [f"{ROOT_URI}/deep/{name}" for name in names]


def test_settings_gold_seeds_and_vectors_are_read_from_uris(mount, cli):
    directory, uri = open_directory(mount / "options"), f"{ROOT_URI}/options"
    for name, text in {
        "settings.toml": "\ufefftopics = 7\r\n",
        "gold/a.conllu": generate_planted_corpus(20),
        "verbnet/run.xml": '<VNCLASS ID="run-51"><MEMBERS><MEMBER name="run"/></MEMBERS></VNCLASS>',
        "vectors.txt": "run 1 2\n",
        "invalid.txt": "walk 1 2\nrun 1 x\n",
    }.items():
        directory.write_bytes(name, text.encode())
    assert read_config(f"{uri}/settings.toml") == {"topics": 7}
    assert read_gold(f"{uri}/gold").tokens["source"].to_pylist() == [f"{uri}/gold/a.conllu"] * 20
    assert [member.verb for member in read_members(f"{uri}/verbnet")] == ["run"]
    assert embed_words(f"{uri}/vectors.txt", ["run"]).tolist() == [[1, 2]]
    assert get_vectors_id(f"{uri}/vectors.txt") == get_vectors_id(f"{directory}/vectors.txt")
    with pytest.raises(InputError, match=f"^{uri}/invalid.txt:2: "):
        embed_words(f"{uri}/invalid.txt", ["run"])
    assert cli("inspect", f"{uri}/gold").out == cli("inspect", f"{directory}/gold").out.replace(
        str(directory), uri
    )


@pytest.mark.slow
def test_tasks_load_a_name_tagger_from_a_uri(mount, cli, rows):
    (mount / "names.iob2").write_text("She O\nleft O\nLisbon B-LOC\n\n" * 20)
    (mount / "names.conllu").write_text(
        build_conllu("She/she/PRON/2/nsubj left/leave/VERB/0/root Lisbon/Lisbon/PROPN/2/obj")
    )
    assert cli("names", "train", mount / "names.iob2", "--out", mount / "tagger").status == 0
    options = ("--names", "type", "--name-tagger", f"{ROOT_URI}/tagger")
    result = cli("extract", f"{ROOT_URI}/names.conllu", "--out", mount / "names-run", *options)
    assert result.status == 0, result.err
    [row] = rows(mount / "names-run/instances")
    assert row["args"][-1]["filler"] == "<location>"


def test_an_emptied_or_missing_table_file_on_hadoop_is_named(mount):
    directory = open_directory(f"{ROOT_URI}/emptied")
    directory.write_bytes("a.parquet", b"")
    with open_engine() as engine:
        with pytest.raises(VerbsparkError, match=r"emptied/a\.parquet: damaged"):
            engine.read_files(directory, [["a.parquet"]]).collect()
        with pytest.raises(FileNotFoundError, match=r"emptied/b\.parquet"):
            engine.read_files(directory, [["b.parquet"]])


def test_damage_on_hadoop_is_named_by_the_executor_and_by_status(mount, planted, cli):
    run = f"{ROOT_URI}/damaged"
    cli("extract", planted, "--out", mount / "damaged", "--limit", 200, "--master", "none")
    assert cli("status", run, "--check").status == 0
    [path] = (mount / "damaged/instances").iterdir()
    path.write_bytes(path.read_bytes().replace(b"PAR1\x15", b"PAR1\x14", 1))
    for result in (cli("senses", run, *SMALL_RUN_OPTIONS), cli("status", run, "--check")):
        assert result.status == 1
        assert f"error: {run}/instances/{path.name}: damaged" in result.err


def test_a_filesystem_without_an_authority_is_read_and_spelled_as_in_hadoop(mount, monkeypatch):
    monkeypatch.setattr(transport, "BYTES_PER_TASK", 20_000)
    text = generate_planted_corpus(300).encode()
    files = {"large.conllu": text[:30_000], "small.conllu": text[:500]}
    for name, data in files.items():
        open_directory("viewfs:///mount/no-authority").write_bytes(name, data)
    with open_engine() as engine:
        corpus_files = list_corpus(["viewfs:///mount/no-authority/*.conllu"])
        streams = transport.stream_corpus(engine, corpus_files, CorpusSettings())
        splits = streams.map_partitions(
            lambda _, streams: [(s.source, s.split_index, b"".join(s)) for s in streams]
        ).collect()
    for name, data in files.items():
        source = f"viewfs:/mount/no-authority/{name}"  # as earlier releases stored it
        assert b"".join(split[2] for split in sorted(splits) if split[0] == source) == data


def test_missing_and_hidden_inputs_are_named(mount):
    (mount / "_hidden.conllu").write_text(generate_planted_corpus(1))
    for name, reason in [("nothing", "no such file"), ("_hidden.conllu", "Hadoop hides")]:
        with pytest.raises(InputError, match=f"{name}: {reason}"):
            list_corpus([f"{ROOT_URI}/{name}"])


def test_a_directory_on_hadoop_behaves_as_a_local_one(mount, tmp_path):
    for directory in (
        open_directory(f"{ROOT_URI}/a directory"),
        open_directory(tmp_path / "a directory"),
    ):
        assert directory.list_files() == []
        directory.write_bytes("x/one", b"1")
        directory.write_bytes("two", b"22")
        directory.move_file("two", "x/one")
        assert [(entry.name, entry.size) for entry in directory.list_files()] == [("x/one", 2)]
        assert (directory / "x").read_bytes("one") == b"22"
        assert directory.list_children() == {"x": None}
        names = ("x", "x/one", "missing")
        assert [is_directory(f"{directory}/{name}") for name in names] == [True, False, False]
        with pytest.raises(FileNotFoundError):
            directory.move_file("two", "x/one")
        directory.move_files({"x/one": "y/z/one"})
        assert directory.read_file_sizes(["x", "y"]) == {"y/z/one": 2}
        directory.delete_paths(["x", "y"])
        directory.delete_path("x")
        with pytest.raises(FileNotFoundError):
            directory.read_bytes("y/z/one")
