import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.cli.main import main
from verbspark.demo import CLASSES, generate_planted_corpus

SPECIAL_CHARACTER_CLASSES = {
    "markup": (
        "<script>alert(1)</script> it's a\"b &amp; __proto__",
        "",
        '</script><img/src=x/onerror=alert(1)> "quoted" back\\slash constructor 100%',
    ),
    "scripts": ("走る бежать ركض überlegen", "", "道 дорога طريق 𐌰𐌱😀"),
    "formulas": ("=1+1 a|b a/b#c", "with", "=cmd() @sum(1) -2+3 x;=1 \x1b[31mred"),
}
# Each has a form, its lemma, a particle and an object.
INFLECTED_VERBS = [
    ("ran", "run", None, "shop"),
    ("taking", "take", None, "twenty"),
    ("went", "go", None, "mile"),
    ("ging", "gehen", "aus", "weg"),
    ("found", "find", None, "key"),
    ("found", "find", None, "cure"),
    ("founded", "found", None, "firm"),
    ("gave", "give", "up", "hope"),
    ("gives", "give", None, "money"),
    ("insults", "insult", None, "guest"),
]


@pytest.fixture(scope="session")
def create_run(tmp_path_factory):
    """A factory that runs all stages on `text`, stored as `name` in the run's parent directory."""

    def run_all_stages(text, *options, name="corpus.conllu"):
        directory = tmp_path_factory.mktemp("private")
        (directory / name).write_text(text, "utf-8")
        arguments = ["run", directory / name, "--out", directory / "run", "--master", "none"]
        assert main([*map(str, arguments), *map(str, options)]) == 0
        return directory / "run"

    return run_all_stages


@pytest.fixture(scope="session")
def run(create_run, planted):
    return create_run(planted.read_text("utf-8"), "--gold", planted)


@pytest.fixture(scope="session")
def special_character_run(create_run):
    """A run whose words contain markup, formulas, control characters and non-Latin scripts."""
    corpus = generate_planted_corpus(1500, classes=SPECIAL_CHARACTER_CLASSES)
    # Extraction strips a lemma's punctuation, but an instance table or an older run may have any.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("verbspark.corpus.multiword_verbs._normalize_lemma", lambda lemma, *_: lemma)
        return create_run(corpus.replace("\tThe\t", "\t😀\t"))


@pytest.fixture(scope="session")
def other_run(create_run):
    """A run with three of the planted classes, and the additional words `jog` and `furlong`."""
    verbs, _, nouns = CLASSES["travel"]
    classes = {name: CLASSES[name] for name in ("eat", "write")}
    classes["travel"] = (f"{verbs} jog", "", f"{nouns} furlong")
    return create_run(generate_planted_corpus(2000, seed=1, classes=classes), name="other.conllu")


@pytest.fixture
def mutable_run(run, tmp_path):
    """A copy of `run` that a test may modify."""
    return Path(shutil.copytree(run, tmp_path / "copy"))


@pytest.fixture
def sampled_run(mutable_run):
    """A copy of `run` that simulates a model which labels every third instance, with weight 3."""
    [label_file] = (mutable_run / "training_labels").glob("*.parquet")
    labels = pq.read_table(label_file)
    is_sampled = np.arange(len(labels)) % 3 == 0
    sample_labels = {
        "sense_index": np.where(is_sampled, labels["sense_index"], -1),
        "probability": labels["probability"],
        "weight": 3 * is_sampled,
    }
    pq.write_table(pa.table(sample_labels, schema=labels.schema), label_file)
    return mutable_run


@pytest.fixture(scope="session")
def lexicon(run):
    return verbspark.load(run)


@pytest.fixture(scope="session")
def labelled_rows(run, planted, tmp_path_factory):
    """The run's instances as `assign` labels them, sorted by position."""
    output_directory = tmp_path_factory.mktemp("labelled")
    arguments = ["assign", run, planted, "--out", output_directory, "--master", "none"]
    assert main(list(map(str, arguments))) == 0
    return pq.read_table(output_directory).sort_by("position").to_pylist()


@pytest.fixture(scope="session")
def inflected_run(create_run):
    """A run of a synthetic corpus with 24 sentences for each of `INFLECTED_VERBS`."""
    blocks = []
    for index, (form, lemma, particle, noun) in product(range(24), INFLECTED_VERBS):
        subject = ("Maria", "Maria", "PROPN") if index % 2 else ("They", "they", "PRON")
        last_word = "Wetback" if lemma == "insult" else "yesterday"
        tokens = [
            (*subject, 2, "nsubj"),
            (form, lemma, "VERB", 0, "root"),
            *([(particle, particle, "ADP", 2, "compound:prt")] if particle else []),
            (noun, noun, "NOUN", 2, "obj"),
            (last_word, last_word.lower(), "ADV", 2, "advmod"),
        ]
        lines = [f"# newdoc id = d{index}", f"# text = {' '.join(token[0] for token in tokens)}"]
        lines += [
            f"{token_id}\t{word}\t{word_lemma}\t{tag}\t_\t_\t{head}\t{label}\t_\t_"
            for token_id, (word, word_lemma, tag, head, label) in enumerate(tokens, 1)
        ]
        blocks.append("\n".join(lines) + "\n\n")
    return create_run("".join(blocks), "--min-verb-count", 3, "--sweeps", 8)
