import json
import zipfile
from collections import defaultdict
from itertools import combinations
from math import log

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from verbspark.arrays.strings import encode_sorted
from verbspark.base.errors import InputError
from verbspark.cli.main import main
from verbspark.corpus.verbnet import Member, read_members
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.evaluation.gold import read_gold
from verbspark.evaluation.scores import HEADLINE_SCORES, compute_baselines, compute_scores
from verbspark.evaluation.type_level import compute_type_scores
from verbspark.run.directory import Run


@pytest.fixture(scope="module")
def run(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluated") / "run"
    options = ["--preset", "paper", "--topics", "12", "--sweeps", "40", "--master", "none"]
    assert main(["run", str(planted), "--out", str(path), *options]) == 0
    return path


def read_verb_classes(path):
    return [(member.verb, member.verb_class) for member in read_members(path)]


def run_json_command(cli, *args):
    result = cli(*args, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize(
    ("name", "token_count", "expected"),
    [("ewt", 7322, [96.1, 86.0, 0, 0]), ("semcor", 13480, [95.5, 77.2, 0, 0])],
)
def test_one_sense_and_class_per_verb_has_the_reference_scores(shared, name, token_count, expected):
    table = read_gold(shared / "gold" / f"{name}-dev.conllu.gz").select_frequent_tokens(20)
    verbs, gold = (encode_sorted(table[column])[0] for column in ("verb", "gold"))
    actual = compute_baselines(verbs, gold)["one sense and one class per verb"]
    assert len(table) == token_count
    assert [round(actual[key], 1) for key in HEADLINE_SCORES] == expected


def test_tokens_that_the_model_cannot_label_still_count(run, cli, tmp_path):
    text = generate_planted_corpus(900, seed=1).replace("\trun\tVERB\tVB\t", "\tRun\tNOUN\tNN\t")
    text = text.replace("\teat\tVERB", "\tgobble\tVERB").replace("VerbNet=", "Frame=")
    (tmp_path / "gold").write_text(text)
    command = "evaluate", run, "--gold", tmp_path / "gold", "--min-instances"
    result = run_json_command(cli, *command, 1, "--label", "Frame")
    assert result["tokens"] == 900
    assert result["unlabelled"] == text.count("\tRun\t") + text.count("gobble") > 0
    assert "--label selects another key, such as Frame" in cli(*command, 1).err
    assert "lower --min-instances" in cli(*command, 900, "--label", "Frame").err
    assert cli(*command, 0).status == 2


def test_a_table_of_the_runs_labels_scores_as_the_run_does(run, planted, cli, tmp_path):
    assert cli("assign", run, planted, "--out", tmp_path / "labels", "--master", "none").status == 0
    expected = run_json_command(cli, "evaluate", run, "--gold", planted)["scores"]
    assert expected["sense_ami"] > 60
    rows = pq.read_table(tmp_path / "labels").to_pylist()[::-1]
    lines = ["{position};{token};{sense};{verb_class}".format(**row) for row in rows]
    csv_path = tmp_path / "sheet.csv"
    csv_path.write_text(
        "\r\n".join(["\ufeffMy labels", "", "Position;Token;Sense;Verb class", *lines])
    )
    for table in (tmp_path / "labels", csv_path):
        actual = run_json_command(cli, "evaluate", "--assignments", table, "--gold", planted)[
            "scores"
        ]
        assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("position,token,sense\n1,4,a\n1,4,b\n", "table:3: an earlier row"),
        ("position,token,sense\n1,four,a\n", "table:2: token must be an integer"),
        ("position,token,sense\n1,3,a\n", "no row matches a scored token"),
        ("token,sense\n4,a\n", "identifies each gold sentence"),
        ("1,4,a\n", "expected a header"),
    ],
)
def test_an_invalid_assignments_table_is_rejected(text, message, planted, cli, tmp_path):
    (tmp_path / "table").write_text(text)
    assert message in cli("evaluate", "--assignments", tmp_path / "table", "--gold", planted).err


@pytest.mark.parametrize(
    "text",
    [
        "verb\tclass\ngive\t13.1\nput\t9.10\n",
        '"verb","class","count"\n"give","13.1","5.7E+01"\n"put","9.10","3"\n',
        "give 13.1\n\n  put   9.10  ",
        '\ufeffMy verbs\r\n\r\nClass;"Lemma";note\r\n13.1;Give;\r\n;;\r\n9.10; PUT ;a, b\r\n',
        "# a comment\ngive,13.1\nput,9.10\n",
    ],
)
def test_a_verb_class_table_is_read_in_any_dialect(text, tmp_path):
    (tmp_path / "table").write_text(text)
    assert read_verb_classes(tmp_path / "table") == [("give", "13.1"), ("put", "9.10")]


def test_class_files_are_read_from_a_directory_or_an_archive(tmp_path):
    (tmp_path / "hand-1.2.xml").write_text(
        '<VNCLASS ID="hand-1.2"><MEMBERS><MEMBER name="Hand"/></MEMBERS><SUBCLASSES>'
        '<VNSUBCLASS ID="hand-1.2-1"><MEMBERS><MEMBER name="pass on"/></MEMBERS></VNSUBCLASS>'
        "</SUBCLASSES></VNCLASS>"
    )
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / "hand-1.2.xml", "a/hand-1.2.xml")
    expected = [
        Member("hand", "1.2", "1.2", "hand-1.2"),
        Member("pass_on", "1.2", "1.2-1", "hand-1.2"),
    ]
    assert read_members(tmp_path) == read_members(tmp_path / "all.zip") == expected
    (tmp_path / "cut.xml").write_text("<VNCLASS>\n<MEMBERS>")
    with pytest.raises(InputError, match=r"cut\.xml:2: not well-formed"):
        read_members(tmp_path)


def test_all_verbnet_members_are_read(shared):
    members = read_members(shared / "verbnet" / "verbnet3.2.tar.gz")
    assert len({member.verb for member in members}) == 4402
    assert len({member.verb_class for member in members}) == 272


@pytest.mark.parametrize("seed", range(5))
def test_type_scores_of_hard_classes_are_the_token_scores(seed):
    gold, induced = (np.random.default_rng([seed, n]).integers(n, size=300) for n in (9, 150))
    actual = compute_type_scores(
        *(sparse.csr_array(np.eye(150)[labels]) for labels in (gold, induced))
    )
    expected = compute_scores(np.arange(300), gold, induced, induced)
    assert actual == pytest.approx({k: expected[k.replace("type", "class")] for k in actual})


def test_type_scores_of_soft_classes_match_the_dense_formula():
    rng = np.random.default_rng(0)
    gold, induced = (rng.multinomial(4, np.full(n, 1 / n), 40) / 4 for n in (5, 7))
    actual = compute_type_scores(sparse.csr_array(gold), sparse.csr_array(induced))
    overlaps = np.minimum(induced[:, :, None], gold[:, None]).sum(0)
    correct = np.minimum(induced @ induced.T, gold @ gold.T).sum(1)
    assert actual["type_mpu"] == pytest.approx(100 * overlaps.max(1).sum() / 40)
    assert actual["type_ipu"] == pytest.approx(100 * overlaps.max(0).sum() / 40)
    assert actual["type_bcubed_recall"] == pytest.approx(
        100 * (correct / (gold @ gold.T).sum(1)).mean()
    )


def test_the_planted_classes_score_well_at_type_level(run, cli, tmp_path):
    rows = [f"{verb},{name}" for name, (verbs, *_) in CLASSES.items() for verb in verbs.split()]
    (tmp_path / "table").write_text("\n".join([*rows, "unheard,eat"]))
    result = run_json_command(cli, "evaluate", run, "--verb-classes", tmp_path / "table")
    assert result["coverage"] == pytest.approx(100 * result["verbs"] / (result["verbs"] + 1))
    assert result["scores"]["type_f1"] > 2 * result["baselines"]["one class"]["type_f1"]
    assert "type level" in cli("evaluate", run, "--verb-classes", tmp_path / "table").out


def test_topic_diagnostics_match_their_definitions(run, cli):
    verbs = defaultdict(set)
    for row in pq.read_table(run / "instances").to_pylist():
        for argument in row["args"]:
            verbs["{slot}:{filler}".format(**argument)].add(row["verb"])
    names = [
        "{slot}:{filler}".format(**row) for row in Run(run).read_table("model/features").to_pylist()
    ]
    cells = Run(run).read_table("model/feature_topics").to_pydict()
    counts = sparse.coo_array((cells["count"], (cells["topic"], cells["feature"]))).toarray()
    probabilities = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    topics = run_json_command(cli, "diagnose", run)["topics"]
    assert sum(topic["instances"] for topic in topics) == 6000
    for topic in topics:
        pairs = combinations([verbs[name] for name in topic["features"]], 2)
        assert topic["coherence"] == pytest.approx(
            sum(log((len(a & b) + 1) / len(a)) for a, b in pairs)
        )
        top_indices = list(map(names.index, topic["features"]))
        assert topic["exclusivity"] == pytest.approx(
            (probabilities / probabilities.sum(0))[topic["topic"], top_indices].mean()
        )


def test_held_out_perplexity_is_near_that_of_the_generator(run, planted, cli, tmp_path):
    (tmp_path / "other.conllu").write_text(generate_planted_corpus(500, seed=5))
    held_out = run_json_command(cli, "diagnose", run, "--held-out", tmp_path / "other.conllu")[
        "held_out"
    ]
    assert (held_out["instances"], held_out["coverage"]) == (500, 100)
    # A topic is distributed over 6 subjects and 6 nouns, and some verbs have two or three topics.
    assert 12 < held_out["perplexity"] < 16 < held_out["one_topic_perplexity"]
    assert "not held out" in cli("diagnose", run, "--held-out", planted).err


def test_learnt_priors_is_true_only_after_an_update(planted, cli, tmp_path):
    for sweeps, expected in [(2, False), (30, True)]:
        options = "--topics", 12, "--sweeps", sweeps, "--learn-priors", "--master", "none"
        run_directory = tmp_path / str(sweeps)
        cli("extract", planted, "--out", run_directory, "--master", "none")
        cli("senses", run_directory, "--preset", "paper", *options)
        assert run_json_command(cli, "diagnose", run_directory)["learnt_priors"] is expected


def test_run_rejects_an_unusable_gold_file_before_training(planted, cli, tmp_path):
    (gold := tmp_path / "gold").write_text(
        generate_planted_corpus(30).replace("VerbNet=", "Frame=")
    )
    command = "run", planted, "--out", tmp_path / "run", "--gold", gold, "--master", "none"
    assert "--label selects another key" in cli(*command).err
    assert "lower --min-instances" in cli(*command, "--label", "Frame").err
    assert not (tmp_path / "run").exists()
    fast_options = "--preset", "paper", "--topics", 12, "--sweeps", 2
    assert "30 tokens" in cli(*command, *fast_options, "--label", "Frame", "--min-instances", 1).out


@pytest.mark.parametrize("number_format", ["{:03d}", "{}.0", "{:.3E}"])
def test_token_ids_are_parsed_in_any_integer_notation(number_format, planted, cli, tmp_path):
    tokens = read_gold(planted).select_frequent_tokens(20).to_pylist()
    row_format = f"{number_format},{number_format},a"
    rows = [row_format.format(token["position"], token["token"]) for token in tokens]
    (tmp_path / "table").write_text("\n".join(["position,token,sense", *rows]))
    result = run_json_command(
        cli, "evaluate", "--assignments", tmp_path / "table", "--gold", planted
    )
    assert result["coverage"] == 100


def test_a_header_that_lacks_a_column_is_not_read_as_a_verb(tmp_path):
    (table := tmp_path / "table").write_text("class,instances\n13.1,7\n")
    with pytest.raises(InputError, match="table:1: expected a header with verb, class"):
        read_members(table)
    table.write_text("class,29.10\n")
    assert read_verb_classes(table) == [("class", "29.10")]


def test_gold_verbs_are_lemmas_and_an_underscore_is_no_class(tmp_path):
    rows = [("ate", "VerbNet=39.1"), ("ran", "VerbNet=_"), ("sang", "VerbNet= _|Roleset=sing.01")]
    lines = (f"1\t{form}\t_\tVERB\tVBD\t_\t0\troot\t_\t{misc}\n\n" for form, misc in rows)
    (tmp_path / "gold").write_text("".join(lines))
    tokens = read_gold(tmp_path / "gold").tokens.select(["verb", "gold"])
    assert tokens.to_pylist() == [{"verb": "eat", "gold": "39.1"}]
