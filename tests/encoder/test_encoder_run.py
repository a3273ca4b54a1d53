"""Whole runs with a tiny encoder, on the synthetic corpus with planted senses."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.run.directory import Run
from verbspark.senses.kinds.encoder import vector_stage
from verbspark.senses.kinds.encoder.loading import EncoderReference
from verbspark.senses.kinds.encoder.model import EncoderModel

LOCAL = ("--master", "none")


def read_tables(run):
    names = ("senses", "classes", "vectors", "model/prototypes", "model/labels", "profiles/fillers")
    return {name: Run(run).read_table(name) for name in names}


def score_run(cli, run, corpus, *options):
    result = cli("evaluate", run, "--gold", corpus, "--json", *options)
    assert result.status == 0, result.err
    return json.loads(result.out)["scores"]


def count_encoded(run):
    return Run(run).require_stage("vectors")["encoded"]


def get_sense(lexicon, verb, *args):
    return lexicon.assign([{"verb": verb, "args": list(args)}])["sense"][0].as_py()


def find_planted_classes(run, verb):
    """Return the planted classes that contain the first three substitutes of a sense of `verb`."""
    return {
        name
        for sense in verbspark.load(run).verb(verb).senses
        for name, (verbs, _, _) in CLASSES.items()
        if len(set(sense.substitutes[:3]) & set(verbs.split())) == 3
    }


def test_planted_senses_are_found_with_their_substitutes(cli, run, corpus):
    scores = score_run(cli, run, corpus)
    assert scores["sense_ami"] > 85
    assert scores["sense_f1"] > 85
    assert scores["cross_verb_f1"] > 50
    assert find_planted_classes(run, "play") == {"perform", "compete"}
    assert find_planted_classes(run, "walk") == {"travel", "go"}
    # Its third class has only three sampled instances, which is too few for a sense.
    assert find_planted_classes(run, "run") >= {"manage", "go"}
    for sense in verbspark.load(run).verb("run").senses:
        assert sense.label == "run: " + ", ".join(sense.substitutes[:3])
        assert sense.label in cli("show", run, "run").out
        assert sense.examples


def test_counts_are_estimated_from_a_sample(cli, run, corpus, tmp_path):
    assert Run(run).require_stage("vectors")["instances"] < 1000
    assert cli("assign", run, corpus, "--out", tmp_path / "labels", *LOCAL).status == 0
    labels = pq.read_table(tmp_path / "labels").to_pydict()
    assert all(0 < probability <= 1 for probability in labels["probability"])
    senses = pq.read_table(run / "senses").to_pylist()
    estimates = Counter()
    for row in senses:
        estimates[row["verb"]] += row["count"]
    for verb, count in Counter(labels["verb"]).items():
        assert estimates[verb] == pytest.approx(count, rel=0.1)
    counts = Counter(labels["sense"])
    assert sum(abs(row["count"] - counts[row["sense"]]) for row in senses) < 0.15 * 3000


def test_another_granularity_encodes_nothing(cli, run, tmp_path, monkeypatch):
    shutil.copytree(run, copy := tmp_path / "run")
    monkeypatch.setattr(vector_stage, "_encode_occurrences", None)
    sense_counts = []
    for granularity in (0.1, 10):
        assert cli("senses", copy, "--granularity", granularity, "--overwrite", *LOCAL).status == 0
        sense_counts.append(len(pq.read_table(copy / "senses")))
    assert sense_counts[0] < len(pq.read_table(run / "senses")) < sense_counts[1]


def test_other_labels_with_the_same_sense_sizes_have_another_model_id(run):
    model = verbspark.load(run).labeller.model
    keys = model.labels["key"].to_numpy().copy()
    keys[[0, -1]] = keys[[-1, 0]]  # of the first and the last sense
    other = replace(model, labels=model.labels.set_column(0, "key", [keys]))
    assert model.compute_metadata({})["model_id"] == Run(run).require_stage("senses")["model_id"]
    assert model.compute_metadata({})["model_id"] != other.compute_metadata({})["model_id"]


def test_files_of_vectors_are_read_twice_and_do_not_change_the_senses(
    cli, run, tmp_path, monkeypatch
):
    shutil.copytree(run, copy := tmp_path / "run")
    read_files, reads = vector_stage._read_files, Counter()

    def record_reads(columns, index, files):
        for name, table in read_files(columns, index, files):
            reads[name] += "verb" in table.column_names
            yield name, table

    monkeypatch.setattr(vector_stage, "_read_files", record_reads)
    monkeypatch.setattr(vector_stage, "_ROWS_PER_FILE", 300)
    # No verb is that rare, so this only rewrites the stage.
    assert cli("senses", copy, "--min-verb-count", 19, "--overwrite", *LOCAL).status == 0
    assert count_encoded(copy) == 0
    assert list(reads.values()) == [2, 2, 2]
    tables = (Run(path).read_table("senses", ["sense", "substitutes"]) for path in (copy, run))
    actual, expected = (table.sort_by("sense") for table in tables)
    assert actual == expected


def test_a_failed_job_resumes_with_the_same_tables(
    cli, run, encoder, corpus, tmp_path, monkeypatch
):
    arguments = ("run", corpus, "--out", tmp_path / "run", "--encoder", encoder, *LOCAL)
    arguments += ("--sample-scale", 2)
    encode_partition = vector_stage._encode_partition

    def fail_after_first_task(reference, index, tables):
        if index:
            raise OSError("injected failure")
        return encode_partition(reference, index, tables)

    with monkeypatch.context() as patch:
        patch.setitem(vector_stage._SENTENCES_PER_TASK, "cpu", 100)
        patch.setitem(vector_stage._SENTENCES_PER_TASK, "cuda", 100)
        patch.setattr(vector_stage, "_encode_partition", fail_after_first_task)
        assert cli(*arguments).status == 1
    assert cli(*arguments).status == 0
    assert count_encoded(tmp_path / "run") == count_encoded(run) - 100
    assert read_tables(tmp_path / "run") == read_tables(run)


def test_continuing_encodes_only_new_sentences_and_keeps_ids(cli, run, corpus, tmp_path):
    (extra := tmp_path / "extra.conllu").write_text(generate_planted_corpus(300, seed=5))
    assert cli("run", corpus, extra, "--from", run, "--out", tmp_path / "next", *LOCAL).status == 0
    assert 0 < count_encoded(tmp_path / "next") < 0.2 * count_encoded(run)
    old, new = (
        verbspark.load(path).assign(pq.read_table(run / "instances"))["sense"].to_pylist()
        for path in (run, tmp_path / "next")
    )
    assert sum(a == b for a, b in zip(old, new, strict=True)) > 0.9 * len(old)


def test_ids_continue_from_a_count_model(cli, encoder, corpus, tmp_path):
    counts, continued = tmp_path / "counts", tmp_path / "encoder"
    assert cli("run", corpus, "--out", counts, *LOCAL).status == 0
    arguments = ("--from", counts, "--out", continued, "--encoder", encoder, *LOCAL)
    assert cli("run", corpus, *arguments).status == 0
    old, new = (
        verbspark.load(path).assign(pq.read_table(counts / "instances"))["sense"].to_pylist()
        for path in (counts, continued)
    )
    assert sum(a == b for a, b in zip(old, new, strict=True)) > 0.8 * len(old)


def test_rows_without_sentences_are_labelled_from_their_arguments(run):
    lexicon = verbspark.load(run)
    rows = [
        {"verb": "run", "args": ["subj:woman", "prep_to:river"], "particle": "off"},
        {"verb": "run", "args": ["subj:<name>", "dobj:firm"], "particle": None},
    ]
    sentences = [
        {"text": "woman run off to river .", "start": 6, "end": 9},
        {"text": "run firm .", "start": 0, "end": 3},
    ]
    expected = lexicon.assign([row | more for row, more in zip(rows, sentences, strict=True)])
    names = ["sense", "probability"]
    assert lexicon.assign(rows).select(names) == expected.select(names)
    other = lexicon.assign(
        [rows[0] | {"text": "The man will run the firm", "start": 13, "end": 16}]
    )
    assert other["probability"][0] != expected["probability"][0]
    assert get_sense(lexicon, "zorble", "dobj:mile") is None


def test_assign_uses_sentences_that_it_does_not_keep(cli, run, corpus, tmp_path):
    for name, options in {"text": (), "none": ("--no-keep-text",)}.items():
        assert cli("assign", run, corpus, "--out", tmp_path / name, *options, *LOCAL).status == 0
    with_text, without_text = (pq.read_table(tmp_path / name) for name in ("text", "none"))
    assert without_text["text"].null_count == len(without_text)
    assert without_text.drop_columns("text") == with_text.drop_columns("text")


def test_a_verb_with_one_sense_needs_no_encoder(run, monkeypatch):
    lexicon = verbspark.load(run)
    verb = next(verb for verb in lexicon if len(lexicon.verb(verb).senses) == 1)
    monkeypatch.setattr(EncoderReference, "load_network", None)
    assert get_sense(lexicon, verb, "dobj:soup") == f"{verb}.1"


def test_fast_labels_keep_most_of_the_accuracy(cli, run, corpus):
    assert score_run(cli, run, corpus, "--fast")["sense_ami"] > 60


def test_a_copy_of_the_encoder_serves_and_other_weights_do_not(
    cli, transformers, run, encoder, corpus, tmp_path
):
    shutil.copytree(encoder, copy := tmp_path / "copy")
    assert score_run(cli, run, corpus, "--encoder-path", copy) == score_run(cli, run, corpus)
    shutil.copytree(encoder, other := tmp_path / "other")
    config = transformers.AutoConfig.from_pretrained(encoder)
    transformers.BertForMaskedLM(config).save_pretrained(other)
    result = cli("evaluate", run, "--gold", corpus, "--encoder-path", other)
    assert result.status == 1
    assert "other weights" in result.err


def test_input_without_sentences_is_refused_before_encoding(cli, encoder, corpus, tmp_path):
    options = ("--encoder", encoder, *LOCAL)
    result = cli("run", corpus, "--out", tmp_path / "run", "--no-keep-text", *options)
    assert (result.status, (tmp_path / "run" / "instances").exists()) == (2, False)
    assert "--no-keep-text" in result.err
    (table := tmp_path / "table.tsv").write_text("verb\targs\tcount\nrun\tdobj:mile\t50\n")
    result = cli("run", table, "--out", tmp_path / "table", *options)
    assert result.status == 1
    assert "needs sentences" in result.err


def test_every_query_works(cli, run, corpus, tmp_path):
    shutil.copytree(run, copy := tmp_path / "run")
    (seeds := tmp_path / "seeds.csv").write_text(
        "verb,class\n"
        + "".join(
            f"{verb},{name}\n"
            for name, (verbs, _, _) in CLASSES.items()
            for verb in verbs.split()
            if verb != "bake"
        )
    )
    (pairs := tmp_path / "pairs.tsv").write_text("eat\tcook\neat\thike\n")
    assert cli("extract", corpus, "--out", tmp_path / "other", *LOCAL).status == 0
    for arguments in (
        ("status", copy, "--check"),
        ("diagnose", copy, *LOCAL),
        ("examples", copy, "run"),
        ("compare", copy, tmp_path / "other", *LOCAL),
        ("export", copy, "--out", tmp_path / "export"),
        ("classes", copy, "--name", "seeded", "--seeds", seeds),
    ):
        result = cli(*arguments)
        assert result.status == 0, (arguments, result.err)
    suggestions = json.loads(cli("suggest", copy, "--name", "seeded", "--json").out)
    assert ("bake", "eat") in [(row["verb"], row["verb_class"]) for row in suggestions]
    rows = json.loads(cli("words", "pairs", copy, pairs, "--measure", "encoder", "--json").out)
    similar, dissimilar = (row["similarity"] for row in rows)
    assert similar > dissimilar + 0.3


def test_compare_announces_the_encoding_and_does_it_once(cli, run, corpus, tmp_path, monkeypatch):
    assert cli("extract", corpus, "--out", tmp_path / "other", *LOCAL).status == 0
    predict, calls = EncoderModel.predict, []

    def record_call(model, batch):
        calls.append((len(batch), model.is_fast))
        return predict(model, batch)

    monkeypatch.setattr(EncoderModel, "predict", record_call)
    result = cli("compare", run, tmp_path / "other", "--fast")
    assert "encoding up to all 3,000 instances" in result.err
    assert calls == [(3000, True)]


@pytest.mark.spark
def test_spark_writes_the_same_tables(cli, run, encoder, corpus, tmp_path):
    arguments = ("--out", tmp_path / "run", "--encoder", encoder, "--master", "local[1]")
    assert cli("run", corpus, *arguments, "--sample-scale", 2).status == 0
    assert read_tables(tmp_path / "run") == read_tables(run)


@pytest.mark.slow
def test_bert_tells_apart_senses_with_one_frame(cli, transformers, tmp_path):
    classes = {
        "dismiss": ("fire dismiss sack", "", "manager coach employee director worker secretary"),
        "shoot": ("fire shoot aim", "", "cannon rifle gun pistol missile musket"),
        "eat": CLASSES["eat"],
    }
    (corpus := tmp_path / "corpus.conllu").write_text(generate_planted_corpus(500, 0, classes))
    options = ("--encoder", "google-bert/bert-base-uncased", *LOCAL)
    assert cli("run", corpus, "--out", tmp_path / "run", *options).status == 0
    assert score_run(cli, tmp_path / "run", corpus)["sense_ami"] > 60
