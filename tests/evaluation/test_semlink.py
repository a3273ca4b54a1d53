"""All sentences here are invented."""

import json
import re

import pytest

from verbspark.base.errors import InputError
from verbspark.evaluation.alignment import align_labels
from verbspark.evaluation.gold import read_gold
from verbspark.evaluation.semlink_labels import read_labels
from verbspark.evaluation.treebank import Leaf, read_leaves

TREES = r"""
( (S (NP-SBJ-1 (NNS Otters) )
    (VP (VBD were) (VP (VBN fed) (NP (-NONE- *-1) )
      (S (NP-SBJ (-NONE- *) ) (VP (TO to) (VP (VB calm) (NP (PRP them) ))))))
    (. .) ))
(TOP (S (NP-SBJ (JJ Well-paid) (NNS cooks) (-LRB- -LRB-) (CD 1\/2) (-RRB- -RRB-))
  (VP (VBD sold) (NP (NN soup)) (CC and) (VBD sold) (NP (NN bread)))))
"""
PARSES = [
    "Otters/NNS/3/nsubjpass were/VBD/3/auxpass fed/VBN/0/root to/TO/5/aux calm/VB/3/xcomp "
    "them/PRP/5/dobj ././3/punct",
    "Well/RB/3/advmod -/HYPH/3/punct paid/VBN/4/amod cooks/NNS/8/nsubj (/-LRB-/6/punct "
    "1/2/CD/4/appos )/-RRB-/6/punct sold/VBD/0/root soup/NN/8/dobj and/CC/8/cc sold/NN/8/conj "
    "bread/NN/11/dobj",
]
LABELS = """\
wsj/00/wsj_0001.mrg 0 2 gold feed-v 39.7 NF feed.01 null vp--p 2:0-rel
wsj/00/wsj_0001.mrg 0 6 gold calm-v 31.1 NF calm.01 null ----- 6:0-rel
wsj/00/wsj_0001.mrg 0 6 gold calm-v 31.1 NF calm.01 null ----- 6:0-rel
nw/wsj/00/wsj_0001.parse 1 8 gold sell-v 13.1-1 NF sell.01 1 ----- 8:0-rel
nw/wsj/00/wsj_0001.parse 1 11 gold sell-v 13.10 NF sell.01 1 ----- 11:0-rel
nw/wsj/00/wsj_0001.parse 1 2 gold pay-v 68 NF pay.01 1 ----- 2:0-rel
nw/wsj/00/wsj_0001.parse 7 2 gold pay-v 68 NF pay.01 1 ----- 2:0-rel
nw/wsj/00/wsj_0002.parse 0 1 gold say-v 37.7 IN say.01 1 ----- 1:0-rel
"""


@pytest.fixture
def command(tmp_path):
    rows = [
        "".join(
            "{}\t{}\t_\t_\t{}\t_\t{}\t{}\t_\t_\n".format(token_id, *word.rsplit("/", 3))
            for token_id, word in enumerate(sentence.split(), 1)
        )
        for sentence in PARSES
    ]
    files = {"labels": LABELS, "trees/00/WSJ_0001.MRG": TREES, "trees/00/wsj_0001.prop": "x"}
    for name, text in (files | {"parses/wsj_0001.mrg.conllu": "\n".join(rows)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    options = "--trees", tmp_path / "trees", "--out", tmp_path / "gold.conllu.gz"
    return "gold", "semlink", tmp_path / "labels", *options, "--parses", tmp_path / "parses"


def read_labelled_tokens(tmp_path):
    tokens = read_gold(tmp_path / "gold.conllu.gz").tokens
    assert tokens["instance"].null_count == 0
    return [
        tuple(row.values())
        for row in tokens.select(["position", "token", "verb", "gold"]).to_pylist()
    ]


def test_labels_are_aligned_despite_traces_and_shifted_leaf_indices(command, cli, tmp_path):
    result = cli(*command)
    assert re.findall(r" (\d+) +[\d.]+%", result.out) == ["7", "2", "2", "1", "0", "2", "0"]
    # The first `sell` label has the leaf index of the second verb, but is aligned by order.
    assert read_labelled_tokens(tmp_path) == [
        (1, 3, "feed", "39.7"),
        (1, 5, "calm", "31.1"),
        (2, 8, "sell", "13.1"),
        (2, 11, "sell", "13.10"),
    ]
    assert "--overwrite" in cli(*command).err

    (tmp_path / "table").write_text("sentence,token,sense\nwsj_0001-1,8,a\nwsj_0001-1,11,b\n")
    evaluate_command = (
        "evaluate",
        "--assignments",
        tmp_path / "table",
        "--gold",
        tmp_path / "gold.conllu.gz",
    )
    scores = json.loads(cli(*evaluate_command, "--min-instances", 1, "--json").out)
    assert (scores["coverage"], scores["gold_coverage"]) == (50, pytest.approx(400 / 7))
    assert "57.1% of its source's labels" in cli(*evaluate_command, "--min-instances", 1).out


def test_a_parser_is_given_the_words_of_the_trees(command, cli, tmp_path, monkeypatch):
    spacy = pytest.importorskip("spacy")

    @spacy.Language.component("attach_to_first_word")
    def attach_to_first_word(doc):
        for token in doc:
            token.head, token.dep_, token.tag_ = doc[0], "dep" if token.i else "ROOT", "NN"
        return doc

    nlp = spacy.blank("en")
    nlp.add_pipe("attach_to_first_word")
    monkeypatch.setattr("verbspark.corpus.formats.unparsed.load_pipeline", lambda _: nlp)
    assert cli(*command[:-2], "--parser", "any").status == 0
    assert [row[:2] for row in read_labelled_tokens(tmp_path)] == [(1, 3), (1, 5), (2, 6), (2, 9)]


def test_the_parse_of_another_text_is_rejected(command, cli, tmp_path):
    (tmp_path / "parses/wsj_0001.mrg.conllu").write_text("1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_\n")
    assert "only 0 of the trees' 17 words" in cli(*command).err
    assert not (tmp_path / "gold.conllu.gz").exists()


@pytest.mark.parametrize(
    ("label_indices", "expected"),
    [
        ([1], {1: 1}),
        ([2], {2: 1}),
        ([3], {}),
        ([4, 5], {5: 5, 4: 1}),
        ([0, 2], {}),
        ([40], {40: 9}),
    ],
)
def test_a_label_aligns_with_the_nearest_unmatched_verb_unless_tied(label_indices, expected):
    leaves = [Leaf("VBD", "ran") if n in (1, 5, 9) else Leaf("NN", "word") for n in range(10)]
    assert align_labels(label_indices, "run", leaves, [""] * 10) == expected


def test_a_label_stays_on_a_participle_that_is_tagged_as_an_adjective():
    leaves = [Leaf("JJ", "sold"), Leaf("NNS", "goods"), Leaf("VBP", "sell")]
    assert align_labels([0], "sell", leaves, [""] * 3) == {0: 0}


@pytest.mark.parametrize(
    "line",
    [
        "\ufeffwsj/00/wsj_0003.mrg 4 5 gold say-v 37.7-1 IN say.01 null vp--a 5:0-rel \r",
        "wsj_0003.parse 4 5 say 37.7-1 None say.01 None 5:0-rel\nwsj_0003.parse 4 9 be None None",
        "wsj/00/wsj_0003.mrg 4 5 auto say.01;VN=37.7-1 vp--a 5:0-rel",
    ],
)
def test_the_three_releases_give_the_same_label(line, tmp_path):
    (tmp_path / "labels").write_text(line + "\n\n")
    assert read_labels(tmp_path / "labels") == [("wsj_0003", 4, 5, "say", "37.7-1", "say.01")]


def test_errors_report_the_line_number(tmp_path):
    (tmp_path / "file").write_text(LABELS + "wsj_0001.mrg 0 two\n")
    with pytest.raises(InputError, match="file:9: expected SemLink's"):
        read_labels(tmp_path / "file")
    (tmp_path / "file").write_text(TREES.rstrip()[:-1])
    with pytest.raises(InputError, match="file:6: unbalanced brackets"):
        read_leaves(tmp_path / "file")


def test_all_semlink_labels_are_read(shared):
    labels = read_labels(shared / "gold" / "semlink-1.2.2c.okay.gz")
    assert len(labels) == 74_977 - 57
    assert len({label.verb_class for label in labels}) == 235
