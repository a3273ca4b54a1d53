import math

import pytest

from verbspark.words.hierarchy import Tree
from verbspark.words.wordnet import WordNet, WordNetMeasure

WORDS = ["apple", "infant", "man", "banana", "grapefruit", "baby", "grape", "woman"]


@pytest.fixture(scope="module")
def wordnet(wordnet_directory):
    return WordNet(wordnet_directory)


def test_relations(wordnet):
    car, woman = wordnet.senses("Cars", "noun")[0], wordnet.senses("woman")[0]
    assert "automobile" in car.synonyms
    assert "bumper" in car.meronyms
    assert {(chain[0], chain[-1]) for chain in car.hypernyms} == {("motor vehicle", "entity")}
    assert woman.antonyms == ["man"]
    assert "bad" in wordnet.senses("good", "adj")[0].antonyms


def test_measures_match_manual_calculation(wordnet):
    """Both words have one sense, a direct hyponym of `hand tool`. The hierarchy's depth is 19."""
    (sense,) = wordnet.senses("trowel", "noun")
    depth = max(map(len, sense.hypernyms))
    expected = {"path": 1 / 3, "lch": -math.log(3 / 38), "wup": depth / (depth + 1)}
    for name, value in expected.items():
        actual = WordNetMeasure(wordnet, "noun", name).similarities([("pitchfork", "trowel")])
        assert actual == pytest.approx(value)


@pytest.mark.parametrize("name", ["path", "wup", "lch"])
def test_fruit_is_separated_from_people(wordnet, name):
    groups = Tree.of(WORDS, WordNetMeasure(wordnet, "noun", name), name).cut(2)
    assert groups == [
        ["apple", "banana", "grapefruit", "grape"],
        ["infant", "man", "baby", "woman"],
    ]


def test_pairs_by_wordnet_need_no_run(cli, wordnet, tmp_path):
    (tmp_path / "p").write_text("car\tautomobile\ncar\tqqq\n")
    out = cli("words", "pairs", "-", tmp_path / "p", "--measure", "path")[1]
    assert out == "car\tautomobile\t1\ncar\tqqq\tnan\n"


def test_a_missing_wordnet_error_names_the_package(cli, tmp_path):
    status, _, err = cli("words", "wordnet", "dog", "--wordnet", tmp_path)
    assert status == 1
    assert "wordnet-base" in err
