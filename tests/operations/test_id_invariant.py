"""An id never changes meaning and is never lost, and text stays out once it is switched off.

The corpora are synthetic. The sense model reads the planted classes, so each check is exact.
"""

import random
import re
import shutil
from itertools import count

import pyarrow.parquet as pq
import pytest

from tests.operations.planted_kind import read_sense_ids, use_planted_kind
from tests.operations.test_faults import (
    ERRORS,
    SimulatedKill,
    inject_storage_fault,
    iterate_faults,
)
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.run.directory import Run

NO_SPARK = ("--master", "none")
CLASS_BY_NOUN = {noun: name for name, (*_, nouns) in CLASSES.items() for noun in nouns.split()}
SENTENCE_PATTERN = re.compile(r"The \w+ (will|may|might|should)")


@pytest.fixture(autouse=True)
def _read_meanings_from_nouns(monkeypatch):
    use_planted_kind(monkeypatch, lambda row: CLASS_BY_NOUN[row["args"][-1]["filler"]])


def write_class_file(corpus, name, sentence_count):
    corpus.mkdir(exist_ok=True)
    text = generate_planted_corpus(sentence_count, 0, {name: CLASSES[name]})
    (corpus / f"{name}.conllu").write_text(text)


def has_sentences(directory):
    return any(
        SENTENCE_PATTERN.search(
            repr(pq.read_table(path).to_pydict())
            if ".parquet" in path.name and path.read_bytes().endswith(b"PAR1")
            else path.read_text("latin-1")
        )
        for path in directory.rglob("*")
        if path.is_file()
    )


def read_class_members(run):
    members = {}
    for row in Run(run).read_table("classes").to_pylist():
        members.setdefault(row["verb_class"], set()).add(row["sense"])
    return members


class Lineage:
    """Applies random operations to the newest run of a chain, and checks each committed state."""

    def __init__(self, root, cli, monkeypatch, seed):
        self.root, self.cli, self.monkeypatch = root, cli, monkeypatch
        self.rng, self.run_numbers = random.Random(seed), count(1)
        self.corpus, self.run, self.parent = root / "corpus", root / "0", None
        self.ids_by_meaning, self.class_history, self.last_classes = {}, {}, {}
        self.is_text_off = self.are_examples_off = False
        # The first file never changes, so that some verb always reaches --min-verb-count.
        for name, sentence_count in zip(CLASSES, [150, 40, 40, 40, 40], strict=False):
            write_class_file(self.corpus, name, sentence_count)
        assert cli("run", self.corpus, "--out", self.run, *NO_SPARK).status == 0
        assert has_sentences(self.run / "instances")
        assert has_sentences(self.run / "report")
        self.check_ids()

    def apply_operation(self):
        for name in self.rng.sample(list(CLASSES)[1:], self.rng.randrange(3)):
            write_class_file(self.corpus, name, self.rng.choice([0, 0, 30, 50, 80]))
        text_options = self.rng.choice([()] * 6 + [("--no-keep-text",), ("--keep-text",)])
        operation = self.rng.choice(["from", "from", "redo", "overwrite", "stage", "report"])
        if operation == "from" and Run(self.run).has_stage("senses"):
            self.parent, self.run = self.run, self.root / str(next(self.run_numbers))
            self.run_pipeline("--from", self.parent, "--allow-shrink", *text_options, retry=True)
        elif operation == "redo" and self.parent:
            self.last_classes = {}  # the classes continue from the parent's again
            self.run_pipeline("--from", self.parent, "--allow-shrink", "--overwrite")
        elif operation == "stage":
            stage, option = self.rng.choice([("senses", "--seed"), ("classes", "--classes")])
            self.run_command(stage, self.run, option, self.rng.randrange(2, 12), "--overwrite")
        elif operation == "report":
            self.are_examples_off |= self.run_command("report", self.run, "--examples", 0)
        else:
            self.run_pipeline("--overwrite", *text_options)
        self.check_ids()

    def run_command(self, *command):
        """Run `command`, half of the time with a fault. Return whether it succeeded."""
        with self.monkeypatch.context() as patch:
            if self.rng.random() < 0.5:
                step = self.rng.randrange(200 if command[0] == "run" else 40)
                inject_storage_fault(patch, step, self.rng.choice(ERRORS))
            try:
                return self.cli(*command, *NO_SPARK).status == 0
            except SimulatedKill:
                return False

    def run_pipeline(self, *options, retry=False):
        command = ("run", self.corpus, "--out", self.run, *options)
        self.is_text_off &= "--keep-text" not in options
        if not self.run_command(*command):
            self.check_ids()
            # A new run that has only senses is left for the next operation to continue.
            if not (retry and not Run(self.run).has_stage("senses")) and self.rng.random() < 0.5:
                return
            result = self.cli(*command, *NO_SPARK)
            assert result.status == 0, result.err
        self.is_text_off |= "--no-keep-text" in options
        assert not (self.is_text_off and has_sentences(self.run))
        assert not (self.are_examples_off and has_sentences(self.run / "report"))

    def check_ids(self):
        if not Run(self.run).has_stage("senses"):
            return
        for meaning, sense_id in read_sense_ids(self.run).items():
            assert self.ids_by_meaning.setdefault(meaning, sense_id) == sense_id
        assert len(set(self.ids_by_meaning.values())) == len(self.ids_by_meaning)
        if not Run(self.run).has_stage("classes"):
            return
        classes = read_class_members(self.run)
        for class_id, members in classes.items():
            history = self.class_history.setdefault(class_id, [members])
            assert any(2 * len(members & old) >= min(len(members), len(old)) for old in history)
            history.append(members)
            assert self.last_classes.get(frozenset(members), class_id) == class_id
        self.last_classes = {frozenset(members): name for name, members in classes.items()}


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))]
)
def test_random_operations_and_faults_preserve_ids_and_the_text_setting(
    tmp_path, cli, monkeypatch, seed
):
    lineage = Lineage(tmp_path, cli, monkeypatch, seed)
    for _ in range(20):
        lineage.apply_operation()
    lineage.run_pipeline("--overwrite", "--no-keep-text")


@pytest.mark.parametrize(("stage", "option"), [("senses", "--seed"), ("classes", "--classes")])
def test_a_kill_at_any_write_of_overwrite_keeps_the_ids(tmp_path, cli, monkeypatch, stage, option):
    corpus, original, run = (tmp_path / name for name in ("corpus", "original", "run"))
    # `run` has the larger sense second, and the classes skip numbers, unlike in a new run.
    for name, sentence_count in [("eat", 99), ("manage", 30), ("travel", 60)]:
        write_class_file(corpus, name, sentence_count)
        assert cli("run", corpus, "--out", original, "--overwrite", *NO_SPARK).status == 0
    assert read_sense_ids(original)["run", "travel"] == "run.2"
    command = (stage, run, option, 5, "--overwrite", *NO_SPARK)
    shutil.copytree(original, run)
    assert cli(*command).status == 0
    expected = Run(run).read_table(stage)
    assert read_sense_ids(run) == read_sense_ids(original)

    def restore_run():
        shutil.rmtree(run)
        shutil.copytree(original, run, ignore=shutil.ignore_patterns("report"))

    restore_run()
    for _ in iterate_faults(monkeypatch, cli, SimulatedKill(), *command):
        assert cli(*command).status == 0
        assert Run(run).read_table(stage) == expected
        restore_run()
