import re
from collections import defaultdict

import pyarrow.parquet as pq
import pytest

from verbspark.cli.main import main
from verbspark.demo import generate_planted_corpus


class Workspace:
    """Runs commands in `directory`, on synthetic corpora with planted senses."""

    def __init__(self, directory):
        self.directory, self.path_count = directory, 0

    def create_path(self, suffix="", text=None):
        self.path_count += 1
        path = self.directory / f"{self.path_count}{suffix}"
        if text is not None:
            path.write_text(text, "utf-8")
        return path

    def create_corpus(self, sentence_count, seed, **options):
        return self.create_path(".conllu", generate_planted_corpus(sentence_count, seed, **options))

    def run_command(self, *arguments):
        """Run a command with a new --out, and return that."""
        output = self.create_path()
        assert main([*map(str, arguments), "--out", str(output), "--master", "none"]) == 0
        return output

    def edit_run(self, run, text):
        return self.run_command("edit", run, self.create_path(".toml", text))

    def label_corpus(self, run, corpus):
        """Return the rows of `assign`, each with its `planted` class."""
        rows = (
            pq.read_table(self.run_command("assign", run, corpus)).sort_by("position").to_pylist()
        )
        classes = re.findall(r"VerbNet=(\w+)", corpus.read_text("utf-8"))
        return [row | {"planted": name} for row, name in zip(rows, classes, strict=True)]

    def find_labels(self, run, corpus, column="sense"):
        """Return the set of the values of `column`, by `verb/planted class`."""
        labels = defaultdict(set)
        for row in self.label_corpus(run, corpus):
            labels[f"{row['verb']}/{row['planted']}"].add(row[column])
        return labels


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("editing"))


@pytest.fixture(scope="session")
def corpus(workspace):
    return workspace.create_corpus(4000, 0)


@pytest.fixture(scope="session")
def run(workspace, corpus):
    return workspace.run_command("run", corpus)


@pytest.fixture(scope="session")
def rows(workspace, run, corpus):
    return workspace.label_corpus(run, corpus)


@pytest.fixture(scope="session")
def ids(rows):
    """The induced sense id by `verb/planted class`, and the class ids of write and speak."""
    senses = {(f"{row['verb']}/{row['planted']}", row["sense"]) for row in rows}
    classes = {
        (row["verb"], row["verb_class"]) for row in rows if row["verb"] in ("write", "speak")
    }
    ids = dict(senses | classes)
    assert len(ids) == len(senses | classes) == len(set(ids.values()))
    return ids


@pytest.fixture(scope="session")
def find_texts(rows):
    """A function that returns distinct sentences of `verb/planted class`."""

    def select_texts(key):
        texts = (row["text"] for row in rows if f"{row['verb']}/{row['planted']}" == key)
        return list(dict.fromkeys(texts))

    return select_texts
