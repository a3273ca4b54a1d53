from collections import Counter

import pytest

from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.transport import ByteStream
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import Store
from verbspark.words import count_matrix
from verbspark.words.build import build_words
from verbspark.words.contexts import count_contexts
from verbspark.words.counts import WordCounts

WORDS = "Fish/NOUN be/AUX eat/VERB by/ADP cat/NOUN in/ADP big/ADJ barn/NOUN ./PUNCT"
PARSES = {
    "ud2": "3/nsubj:pass 3/aux:pass 0/root 5/case 3/obl:agent 8/case 8/amod 3/obl 3/punct",
    "ud1": "3/nsubjpass 3/auxpass 0/root 5/case 3/nmod:agent 8/case 8/amod 3/nmod 3/punct",
    "spacy": "3/nsubjpass 3/auxpass 0/ROOT 3/agent 4/pobj 3/prep 8/amod 6/pobj 3/punct",
}


def count_sample_contexts(parse):
    lines = []
    for token_id, (token, arc) in enumerate(zip(WORDS.split(), parse.split(), strict=True), 1):
        (word, tag), (head, label) = token.split("/"), arc.split("/")
        lines.append(f"{token_id}\t{word}\t{word}\t{tag}\t_\t_\t{head}\t{label}\t_\t_\n")
    stream = ByteStream("test.conllu", 0, [("".join(lines) + "\n").encode() * 2])
    matrix = count_matrix.sum_matrices(count_contexts(2, stream, CorpusSettings(), ReadReport()))
    names = matrix.column_names.to_pylist()
    return {
        word: {name: count for name, count in zip(names, row, strict=True) if count and name}
        for word, row in zip(matrix.row_names.to_pylist(), matrix.counts.toarray(), strict=True)
    }


@pytest.mark.parametrize("scheme", PARSES)
def test_every_scheme_gives_the_same_relations(scheme):
    contexts = count_sample_contexts(PARSES[scheme])
    assert contexts["noun:fish"] == {"dobj-of:eat": 2, "next:be": 2, "after:be": 2, "after:eat": 2}
    expected = {"prep_in-of:eat", "amod:big", "before:in", "before:big", "after:.", "next:."}
    assert set(contexts["noun:barn"]) == expected
    assert "subj-of:eat" in contexts["noun:cat"]
    assert {"dobj:fish", "subj:cat", "prep_in:barn", "prep:in"} < set(contexts["verb:eat"])
    assert "amod-of:barn" in contexts["adj:big"]


def test_counts_match_a_reference_count(word_corpus, word_run):
    expected = Counter()
    for file in word_corpus.iterdir():
        for sentence in file.read_text().strip().split("\n\n"):
            words = [line.split("\t")[1] for line in sentence.split("\n")]
            expected[words[4], f"dobj-of:{words[1]}"] += 1
    pairs, _ = WordCounts.load(Store(word_run), "noun").split_by_relation("dobj-of")
    cells = pairs.matrix.tocoo()
    names = pairs.words.take(cells.row).to_pylist(), pairs.contexts.take(cells.col).to_pylist()
    assert dict(zip(zip(*names, strict=True), cells.data, strict=True)) == expected


def read_word_tables(run):
    return {file.name: file.read_bytes() for file in (run / "words").glob("*.parquet")}


def test_counts_are_independent_of_task_count(word_corpus, word_run, tmp_path, monkeypatch):
    monkeypatch.setattr(count_matrix, "_MIN_PENDING_CELLS", 1)
    build_words(Engine(3), [str(word_corpus)], Store(tmp_path))
    assert read_word_tables(tmp_path) == read_word_tables(word_run) != {}


@pytest.mark.spark
def test_spark_gives_the_same_files(cli, word_corpus, word_run, tmp_path):
    assert cli("words", "build", word_corpus, "--out", tmp_path, "--master", "local[2]")[0] == 0
    assert read_word_tables(tmp_path) == read_word_tables(word_run)


def test_a_finished_build_is_replaced_only_with_overwrite(cli, word_corpus, tmp_path):
    build = ("words", "build", word_corpus, "--out", tmp_path, "--master", "none")
    assert cli(*build)[0] == 0
    assert "already done" in cli(*build)[2]
    status, _, err = cli(*build, "--window", "1")
    assert status == 1
    assert "--window was 2" in err
    assert cli(*build, "--window", "1", "--overwrite")[0] == 0
