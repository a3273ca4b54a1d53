import json

import numpy as np
import pytest
from scipy.stats import spearmanr

from verbspark.base.errors import InputError
from verbspark.runtime.store import Store
from verbspark.words.expansion import Term, format_query
from verbspark.words.hierarchy import Tree
from verbspark.words.pairs import Pair, read_pairs
from verbspark.words.settings import DISTANCES, SIMILARITIES, VectorSettings
from verbspark.words.thesaurus import Thesaurus, build_thesaurus_table


@pytest.mark.parametrize("weights", [None, "probability", "raw"])
@pytest.mark.parametrize("measure", [*SIMILARITIES, *DISTANCES])
def test_planted_neighbours_come_first(word_run, word_groups, measure, weights):
    thesaurus = Thesaurus(word_run, "noun", VectorSettings(measure=measure, weights=weights))
    for nouns, _, _ in word_groups.values():
        assert {other.word for other in thesaurus.similar(nouns[0], 3)} == set(nouns[1:])


def test_similar_shows_shared_contexts(cli, word_run):
    status, out, _ = cli("words", "similar", word_run, "Apple", "--relation", "dobj-of", "--json")
    assert status == 0
    assert set(json.loads(out)[0]["shared"]) == {"dobj-of:eat", "dobj-of:peel", "dobj-of:slice"}


def test_min_count_filters_neighbours(word_run):
    thesaurus = Thesaurus(word_run, "noun", VectorSettings(measure="l1"))
    all_neighbours = thesaurus.similar("apple", 99)
    frequent_neighbours = thesaurus.similar("apple", 99, min_count=100)
    assert frequent_neighbours == [other for other in all_neighbours if other.count >= 100]
    assert 0 < len(frequent_neighbours) < len(all_neighbours)


def test_the_table_agrees_with_single_queries(word_run, tmp_path):
    assert build_thesaurus_table(Store(tmp_path)) is None
    rows = build_thesaurus_table(Store(word_run), 2).to_pylist()
    assert len(rows) == 12 + 9 + 6
    for row in rows[::5]:
        neighbours = Thesaurus(word_run, row["pos"]).similar(row["word"], 2)
        assert [(n["word"], n["shared"]) for n in row["neighbours"]] == [
            (n.word, n.shared[:3]) for n in neighbours
        ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["pear"], 1, "no noun 'pear'"),
        (["apple", "--relation", "nope"], 1, "relation nope"),
        (["apple", "--svd", "5", "--measure", "kl"], 2, "--svd"),
        (["apple", "--pos", "noun", "--measure", "wup"], 2, "pairs"),
    ],
)
def test_wrong_queries_are_explained(cli, word_run, arguments, status, message):
    actual_status, _, err = cli("words", "similar", word_run, *arguments)
    assert actual_status == status
    assert message in err


def test_similar_rejects_a_wordnet_measure(cli, word_run, wordnet_directory):
    """Without --pos, the part of speech is looked up in WordNet before the measure is checked."""
    options = ("--measure", "wup", "--wordnet", wordnet_directory)
    status, _, err = cli("words", "similar", word_run, "apple", *options)
    assert status == 2
    assert "pairs" in err


def test_pairs_prints_every_pair_and_rho(cli, word_run, tmp_path):
    file = tmp_path / "pairs.tsv"
    file.write_text("eat\tpeel\t9\neat\tfly\t5\nhug\tgreet\t3\neat\ttow\t4\n")
    status, out, err = cli("words", "pairs", word_run, file, "--pos", "verb")
    rows = [line.split("\t") for line in out.splitlines()]
    assert (status, rows[1]) == (0, ["eat", "fly", "nan"])
    rho = spearmanr([float(rows[i][2]) for i in (0, 2, 3)], [9, 3, 4])[0]
    assert "3 of 4" in err
    assert f"{rho:.4f}" in err


@pytest.mark.parametrize(
    "text",
    [
        "eat\tpeel\tV\t9.5\tSYN\nhug\ttow\tV\t1\tNONE",
        "\ufeffword1\tword2\tPOS\tSimLex999\tconc\r\neat\tpeel\tV\t9.5\t2\r\n\r\nhug\ttow\tv\t1\t3\r\n",
        'Ratings,,,\nWord 1,Word 2,pos,Human (mean)\n"eat",peel,verb,9.5\nhug, tow,verb,1\n,,,\n',
        ",a,b,pos,score\n0,eat,peel,V,9.5\n1,hug,tow,V,1\n",
        "1\teat\tpeel\tV\t9.5\n2\thug\ttow\tV\t1\n",
        ",word1,word2,similarity\n0,eat-v,peel-v,9.5\n1,hug-v,tow-v,1\n",
        "eat;peel;V;9,5\nhug;tow;V;1\n",
        "# two pairs\neat  peel V 9.5\nhug tow V 1.0\n",
        "id,score,word1,word2,pos\n1,9.5,eat,peel,V\n2,1,hug,tow,V\n",
        "My verb pairs\nleft\tright\tpos\tjudgement\neat\tpeel\tV\t9.5\nhug\ttow\tV\t1\n",
    ],
)
def test_pairs_are_read_from_common_table_layouts(tmp_path, text):
    (tmp_path / "p").write_bytes(text.encode())
    assert read_pairs(tmp_path / "p") == [
        Pair("eat", "peel", "verb", 9.5),
        Pair("hug", "tow", "verb", 1),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\tb\t1\nc\n", ":2: expected two words"),
        (b"a\tb\t1\nc\td\thigh\ne\tf\t2\n", ":2: expected a rating"),
        (b"\n", "no pairs"),
        (b"word1,score\neat,9\nhug,1\n", "word column"),
        (b"word1,relation,score\neat,synonym,9\n", "word column"),
        (b"eat\tV\t9\nhug\tV\t1\n", "word column"),
        ("a\tb\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_pairs_are_reported_with_their_line(tmp_path, data, message):
    (tmp_path / "p").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_pairs(tmp_path / "p")


def test_expand_skips_phrases_operators_and_function_words(cli, word_run):
    out = cli("words", "expand", word_run, 'the cars AND "ripe apple" -van')[1].strip()
    group = out.removeprefix("the (").removesuffix(') AND "ripe apple" -van').split(" OR ")
    assert (group[0], set(group[1:])) == ("cars", {"truck", "bus", "van"})


def test_neighbours_are_escaped_in_a_query():
    assert format_query([Term("a", ['x") OR (*', "b"])]) == r'(a OR "x\") OR (*" OR b)'


@pytest.mark.parametrize(
    ("linkage", "aggregate"), [("single", min), ("complete", max), ("average", np.mean)]
)
def test_linkage_agrees_with_a_naive_implementation(word_run, linkage, aggregate):
    thesaurus = Thesaurus(word_run, "noun", VectorSettings(measure="l1"))
    words = thesaurus.words
    tree, distances = (
        Tree.of(words, thesaurus, "l1", linkage),
        -thesaurus.compute_similarity_matrix(words),
    )
    groups = [[index] for index in range(len(words))]
    while len(groups) > 1:
        pairs = [(a, b) for a in groups for b in groups if a < b]
        height, a, b = min((aggregate(distances[np.ix_(a, b)].ravel()), a, b) for a, b in pairs)
        groups = sorted([g for g in groups if g not in (a, b)] + [sorted(a + b)])
        expected = [[words[index] for index in group] for group in groups]
        assert tree.merges[len(words) - len(groups) - 1, 2] == pytest.approx(height)
        if len(groups) >= 3:  # the three word groups are equidistant
            assert tree.cut(len(groups)) == tree.cut(distance=height + 1e-12) == expected


def test_cluster_cuts_plots_and_never_overwrites_a_plot(cli, word_run, tmp_path):
    command = ("words", "cluster", word_run, "apple,", "man", "grape", "baby", "zebra")
    _, out, err = cli(*command, "--clusters", "2")
    assert out == "apple\tgrape\nman\tbaby\n"
    assert "zebra" in err
    pytest.importorskip("matplotlib")
    status, out, _ = cli(*command, "--plot", tmp_path / "tree.svg")
    assert (status, len(out.splitlines())) == (0, 7)
    assert "grape" in (tmp_path / "tree.svg").read_text()
    assert cli(*command, "--plot", tmp_path / "tree.svg")[0] == 1
