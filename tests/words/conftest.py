from pathlib import Path

import numpy as np
import pytest

from verbspark.runtime.engine import Engine
from verbspark.runtime.store import Store
from verbspark.words.build import build_words
from verbspark.words.wordnet import DEFAULT_DIRECTORY

WORD_GROUPS = {
    "fruit": (
        ["apple", "banana", "grape", "grapefruit"],
        ["eat", "peel", "slice"],
        ["ripe", "sweet"],
    ),
    "people": (["man", "woman", "baby", "infant"], ["greet", "hug", "praise"], ["kind", "tired"]),
    "vehicles": (["car", "truck", "bus", "van"], ["drive", "park", "tow"], ["fast", "rusty"]),
}


@pytest.fixture(scope="session")
def word_groups():
    return WORD_GROUPS


@pytest.fixture(scope="session")
def word_corpus(tmp_path_factory):
    """Three synthetic files, in which each group of nouns has its own verbs and adjectives."""
    directory, rng = tmp_path_factory.mktemp("word-corpus"), np.random.default_rng(0)
    for file_index in range(3):
        sentences = []
        for group in rng.choice(list(WORD_GROUPS), 400):
            noun, verb, adjective = map(rng.choice, WORD_GROUPS[group])
            rows = [
                ("they", "PRON", 2, "nsubj"),
                (verb, "VERB", 0, "root"),
                ("the", "DET", 5, "det"),
                (adjective, "ADJ", 5, "amod"),
                (noun, "NOUN", 2, "obj"),
            ]
            sentences += [
                f"{i}\t{word}\t{word}\t{tag}\t_\t_\t{head}\t{label}\t_\t_\n"
                for i, (word, tag, head, label) in enumerate(rows, 1)
            ] + ["\n"]
        (directory / f"{file_index}.conllu").write_text("".join(sentences))
    return directory


@pytest.fixture(scope="session")
def word_run(word_corpus, tmp_path_factory):
    run = tmp_path_factory.mktemp("word-run")
    build_words(Engine(1), [str(word_corpus)], Store(run))
    return run


@pytest.fixture(scope="session")
def wordnet_directory():
    if not Path(DEFAULT_DIRECTORY, "data.noun").exists():
        pytest.skip(f"needs WordNet in {DEFAULT_DIRECTORY}: apt-get install wordnet-base")
    return DEFAULT_DIRECTORY
