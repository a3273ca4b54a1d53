"""What --from and --overwrite preserve: ids, classes and settings. The corpora are synthetic."""

import gzip
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.operations.planted_kind import read_sense_ids, use_planted_kind
from tests.operations.test_id_invariant import has_sentences, read_class_members
from tests.stages.test_stored_runs import STORED_DIRECTORY
from verbspark.arrays.lookup import hash_rows
from verbspark.cli.main import main
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.run.directory import Run
from verbspark.run.edits import load_edits
from verbspark.run.inheritance import load_stated_settings

NO_SPARK = ("--master", "none")
EXTRA_CLASSES = {"execute": ("run launch debug", "", "program script code routine")}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("original")
    (root / "corpus").mkdir()
    (root / "corpus/a.conllu").write_text(generate_planted_corpus(1200))
    extra_text = generate_planted_corpus(200, 1, EXTRA_CLASSES)
    (root / "corpus/b.conllu.gz").write_bytes(gzip.compress(extra_text.encode()))
    arguments = ["run", root / "corpus", "--out", root / "0", "--sweeps", 30, *NO_SPARK]
    assert main(list(map(str, arguments))) == 0
    return root


@pytest.fixture
def run_command(original, tmp_path, cli, monkeypatch):
    """A function that runs a command line in a copy of `original`, and returns its stderr."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))

    def run_and_check(command, status=0):
        result = cli(*command.split(), *NO_SPARK)
        assert result.status == status, result.err
        return result.err

    return run_and_check


@pytest.fixture
def corpus(run_command, tmp_path):
    return tmp_path / "copy/corpus"


def read_classes(run, stage="classes"):
    return {row["sense"]: row["verb_class"] for row in Run(run).read_table(stage).to_pylist()}


def get_setting(run, stage, name):
    return Run(run).require_stage(stage)["settings"][name]


@pytest.mark.parametrize("data", [None, b"", gzip.compress(b"")], ids=["missing", "0 B", "no text"])
def test_a_lost_file_needs_allow_shrink_and_its_ids_return_with_it(run_command, corpus, data):
    run_command("run corpus --out 1 --from 0")  # the corpus of `original` has another path
    path = corpus / "b.conllu.gz"
    content = path.read_bytes()
    path.unlink() if data is None else path.write_bytes(data)
    message = run_command("run corpus --out 2 --from 1", status=1)
    assert re.search("b.conllu.gz.*--allow-shrink", message)
    run_command("run corpus --out 2 --from 1 --allow-shrink")
    retired_ids = read_classes("1").keys() - read_classes("2").keys()
    assert {"launch.1", "debug.1"} < retired_ids
    path.write_bytes(content)
    shutil.rmtree("1")
    run_command("run corpus --out 3 --from 2")
    assert {sense: read_classes("0")[sense] for sense in retired_ids}.items() <= read_classes(
        "3"
    ).items()


def test_a_new_empty_compressed_file_is_refused(run_command, corpus):
    (corpus / "c.conllu.gz").write_bytes(b"")
    assert "c.conllu.gz: the compressed file is empty" in run_command(
        "run corpus --out 1 --from 0", 1
    )


@pytest.mark.parametrize(
    "model", ["tree", "ppmi", "dm", "dm --classes 6", "tree --seeds seeds.tsv"]
)
def test_senses_stay_in_their_classes_when_text_is_added(run_command, corpus, model):
    seeds = (
        "".join(f"{verb}\teat\n" for verb in ("eat", "cook", "bake")) + "sing\tsing\nhum\tsing\n"
    )
    (corpus.parent / "seeds.tsv").write_text("verb\tclass\n" + seeds)
    run_command(f"classes 0 --overwrite --class-model {model}")
    (corpus.parent / "seeds.tsv").unlink()  # the run has a copy
    new_classes = {"eat": ("devour gobble", *CLASSES["eat"][1:])}
    (corpus / "c.conllu").write_text(generate_planted_corpus(60, 2, new_classes))
    assert re.search(
        "continued.*; 0 of .* changed class", run_command("run corpus --out 1 --from 0")
    )
    old, new = read_classes("0"), read_classes("1")
    assert all(new[sense] == old[sense] for sense in old.keys() & new.keys())
    assert model == "dm" or new["devour.1"] in {old["eat.1"], old["cook.1"], old["bake.1"]}


def test_regrouping_gives_no_used_id_to_another_class(run_command):
    for name in ("", "--name other"):
        stage, members_by_id = "classes-other" if name else "classes", {}
        for class_count in (9, 1, 30, 9):
            run_command(f"classes 0 --overwrite --classes {class_count} {name}")
            classes = read_classes("0", stage)
            for class_id in set(classes.values()):
                members = {sense for sense in classes if classes[sense] == class_id}
                old_members = members_by_id.get(class_id, members)
                assert 5 * len(members & old_members) >= len(members | old_members)
                members_by_id[class_id] = members


def test_continuing_a_run_without_classes_keeps_the_earlier_classes(run_command, cli, tmp_path):
    run_command("classes 0 --overwrite --classes 4")
    run_command("run corpus --out 1 --from 0")
    (tmp_path / "copy/1/_verbspark/stages/report.json").unlink()
    run_command("senses 1 --overwrite --sweeps 20")  # as if killed before its classes
    run_command("run corpus --out 2 --from 1")
    assert read_class_members("2").keys() == read_class_members("0").keys()
    changes = json.loads(cli("diff", "1", "2", "--json").out)
    assert "changed class" not in {row["change"] for row in changes}


def test_overwriting_with_an_unrelated_predecessor_is_refused(run_command):
    run_command("run corpus --out other --sweeps 4")
    assert "independently issued" in run_command("run corpus --out other --from 0 --overwrite", 1)


def test_a_damaged_or_missing_ledger_is_named(run_command, tmp_path):
    (path,) = (tmp_path / "copy/0/_verbspark/ledgers/senses").iterdir()
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    assert f"{path}: damaged" in run_command("run corpus --out 1 --from 0", 1)
    path.unlink()
    assert f"{path}: damaged (missing)" in run_command("senses 0 --overwrite --seed 1", 1)


def test_overwriting_a_stored_run_keeps_its_ids(run_command, corpus):
    shutil.copytree(STORED_DIRECTORY / "format-1-continued", "stored")
    expected = read_classes("stored")
    (corpus / "a.conllu").write_text(generate_planted_corpus(400))
    run_command("run corpus/a.conllu --out stored --overwrite")
    assert np.mean([read_classes("stored").get(s) == expected[s] for s in expected]) > 0.7
    assert "continues" in Run("stored").require_stage("senses")


def test_the_stored_hashes_never_change():
    assert hash_rows(pa.array(["run"]), pa.array([4])).tolist() == [0x7E1A1F79A5861F0C]


def test_senses_with_equal_arguments_are_matched_by_a_sample_of_sentences(
    run_command, corpus, monkeypatch
):
    def write_file(modal, sentence_count):
        text = generate_planted_corpus(sentence_count, 0, {"manage": CLASSES["manage"]})
        (corpus / f"{modal}.conllu").write_text(re.sub("will|may|might|should", modal, text))

    def run_with_stride(command, stride):
        use_planted_kind(monkeypatch, lambda row: row["text"].split()[2], stride)
        run_command(command)

    shutil.rmtree(corpus)
    corpus.mkdir()
    write_file("will", 1500)
    write_file("may", 500)
    run_with_stride("run corpus --out a", 1)
    write_file("may", 2000)
    run_with_stride("run corpus --out b --from a", 5)
    assert read_sense_ids("b") == read_sense_ids("a")
    (corpus / "will.conllu").rename("will.conllu")
    write_file("must", 1500)
    run_with_stride("run corpus --out b --overwrite", 5)
    assert read_sense_ids("b")["run", "must"] == "run.3"
    shutil.move("will.conllu", corpus)
    run_with_stride("run corpus --out c --from b", 5)
    assert read_sense_ids("c") == read_sense_ids("a") | read_sense_ids("b")


def test_no_keep_text_holds_until_it_is_reversed_explicitly(run_command, tmp_path):
    root = tmp_path / "copy"
    (root / "s.toml").write_text("keep_text = false")
    run_command("run corpus --out 0 --overwrite --config s.toml")
    (root / "s.toml").write_text("")
    log = run_command("run corpus --out 0 --overwrite --config s.toml --unset all --sweeps 4")
    assert "inherited --no-keep-text" in log
    run_command("assign 0 corpus --out labels")
    assert not has_sentences(root / "0")
    assert not has_sentences(root / "labels")
    assert "--keep-text" in run_command("assign 0 corpus --out conllu --conllu", 2)
    run_command("run corpus --out 0 --overwrite --keep-text")
    run_command("assign 0 corpus --out labels --overwrite")
    assert not has_sentences(root / "labels")
    run_command("assign 0 corpus --out labels --overwrite --keep-text")
    assert pq.read_table("labels")["text"].null_count == 0


def test_a_report_without_examples_is_inherited(run_command, tmp_path):
    run_command("report 0 --examples 0")
    run_command("run corpus --out 1 --from 0")
    assert not has_sentences(tmp_path / "copy/1/report")
    run_command("report 1 --examples 2")
    assert has_sentences(tmp_path / "copy/1/report")


@pytest.mark.parametrize("target", ["--out 2 --from 1", "--out 1 --overwrite"])
def test_options_are_inherited_and_a_file_replaces_the_previous_file(run_command, tmp_path, target):
    (config := tmp_path / "copy/s.toml").write_text("limit = 300\nmin_verb_count = 3")
    run_command("run corpus --out 1 --config s.toml --sweeps 4 --topics 9")
    (tmp_path / "copy/c.toml").write_text("classes = 5")
    run_command("classes 1 --overwrite --config c.toml")  # replaces no setting of another step
    assert "inherited --limit=300" in run_command("run corpus --out 1")
    config.write_text("min_verb_count = 3")
    log = run_command(f"run corpus {target} --config s.toml --unset topics")
    assert "inherited --sweeps=4\n" in log
    run = target.split()[1]
    assert get_setting(run, "extract", "limit") is None
    assert get_setting(run, "classes", "classes") is None
    assert (get_setting(run, "senses", "sweeps"), get_setting(run, "senses", "topics") != 9) == (
        4,
        True,
    )
    assert "did you mean 'topics'" in run_command("senses 1 --unset topic", 2)


def test_assign_labels_each_of_two_identical_files(run_command, corpus):
    shutil.copy(corpus / "b.conllu.gz", corpus / "c.conllu.gz")
    run_command("assign 0 corpus/b.conllu.gz corpus/c.conllu.gz --out labels")
    counts = pq.read_table("labels")["source"].value_counts().field("counts")
    assert counts.to_pylist() == [200, 200]


def test_a_preset_of_classes_leaves_the_inherited_sense_settings(run_command):
    run_command("senses 0 --overwrite --sense-model per-verb --topics 7")
    run_command("classes 0 --overwrite --preset paper")
    stated = load_stated_settings(Run("0")).stated
    assert (stated["sense_model"], stated["topics"]) == ("per-verb", 7)
    assert stated["class_model"] == "ppmi"


def test_no_keep_text_is_refused_until_a_quoting_edit_is_reverted(run_command):
    instance = next(Run("0").read_instances()).to_pylist()[0]
    entry = f'[[hide]]\nverb = "{instance["verb"]}"\nexample = {json.dumps(instance["text"])}'
    Path("hide.toml").write_text(entry)
    Path("revert.toml").write_text("[[revert]]\nedit = 1")
    run_command("edit 0 hide.toml --out 1")
    for options in ("--out 3 --from 1", "--out 1 --overwrite"):
        assert "edits quote: 1." in run_command(f"run corpus {options} --no-keep-text", 1)
    run_command("edit 1 revert.toml --out 2")
    run_command("run corpus --out 1 --from 2 --overwrite --no-keep-text")
    assert instance["text"] not in repr(load_edits(Run("1")))
    assert not has_sentences(Path("1"))
