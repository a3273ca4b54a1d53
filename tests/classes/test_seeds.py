import json
import shutil

import numpy as np
import pytest

from verbspark.classes.calibration import Calibrator, limit_probabilities
from verbspark.classes.suggestions import _detect_valid_verbs
from verbspark.cli.main import main
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.run.directory import Run

# *run* and *play* lack a class each, and *bake*, *draft* and the class "speak" are held out.
SEEDS = {
    "manage": "run manage own lead head",
    "travel": "walk hike drive cover",
    "go": "run walk drive hurry rush_to",
    "eat": "eat cook serve taste",
    "perform": "play sing hum compose rehearse",
    "write": "write read compose sign",
}


def write_seeds(path, seeds=SEEDS):
    rows = (f"{verb}\t{name}\n" for name, verbs in seeds.items() for verb in verbs.split())
    path.write_text("verb\tclass\n" + "".join(rows))
    return path


@pytest.fixture(scope="module")
def unseeded_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("seeds")
    errors = {"errors": ("= 1990s", "", CLASSES["eat"][2])}
    (directory / "corpus.conllu").write_text(generate_planted_corpus(classes=CLASSES | errors))
    arguments = ["run", directory / "corpus.conllu", "--out", directory / "run", "--master", "none"]
    assert main([*map(str, arguments), "--sweeps", "40"]) == 0
    return directory / "run"


@pytest.fixture
def run(unseeded_run, tmp_path):
    return shutil.copytree(unseeded_run, tmp_path / "run")


def read_classes_by_verb(run, stage):
    classes = {}
    for row in Run(run).read_table(stage).to_pylist():
        classes.setdefault(row["verb"], set()).add(row["verb_class"])
    return classes


def test_without_seeds_each_sense_joins_its_planted_class(unseeded_run):
    classes = read_classes_by_verb(unseeded_run, "classes")
    assert classes["run"] == classes["own"] | classes["hike"] | classes["hurry"]
    assert len(classes["run"]) == 3


def test_seeds_name_classes_assign_unlisted_verbs_and_allow_new_classes(run, tmp_path, cli):
    seeds = write_seeds(tmp_path / "seeds.tsv")
    assert cli("classes", run, "--name", "vn", "--seeds", seeds).status == 0
    classes = read_classes_by_verb(run, "classes-vn")
    assert (classes["bake"], classes["draft"]) == ({"eat"}, {"write"})
    assert classes["run"] == {"manage", "travel", "go"}
    assert classes["play"] == {"perform"} | classes["win"]
    assert classes["talk"] == classes["chat"] != classes["win"]
    assert not (classes["talk"] | classes["win"]) & set(SEEDS)


def test_suggest_lists_unlisted_verbs_and_new_senses(unseeded_run, tmp_path, cli):
    seeds = write_seeds(tmp_path / "seeds.tsv")
    rows = json.loads(cli("suggest", unseeded_run, "--verbnet", seeds, "--json").out)
    suggestions = {row["verb"]: (row["kind"], row["verb_class"]) for row in rows}
    unassigned_verbs = "talk speak chat argue plead win lose watch referee"
    assert suggestions == dict.fromkeys(unassigned_verbs.split(), ("verb", None)) | {
        "bake": ("verb", "eat"),
        "draft": ("verb", "write"),
        "run": ("sense", "travel"),
        "play": ("sense", None),
    }
    assert [row["count"] for row in rows] == sorted((row["count"] for row in rows), reverse=True)
    text = cli("suggest", unseeded_run, "--verbnet", seeds, "--verb", "Play").out
    assert "none fits" in text
    assert "tournament" in text


def test_suggest_abstains_below_the_minimum_precision(unseeded_run, tmp_path, cli):
    arguments = ["suggest", unseeded_run, "--verbnet", write_seeds(tmp_path / "seeds.tsv")]

    def suggest_bake(min_precision):
        output = cli(*arguments, "--verb", "bake", "--min-precision", min_precision, "--json").out
        return json.loads(output)[0]

    abstention = suggest_bake(1)
    candidate = abstention["candidates"][0]
    assert (abstention["verb_class"], candidate["verb_class"]) == (None, "eat")
    assert sorted(candidate["like"]) == sorted(SEEDS["eat"].split())
    assert suggest_bake(candidate["score"])["verb_class"] == "eat"


def test_suggest_accepts_a_lexicon_of_one_verb(unseeded_run, tmp_path, cli):
    seeds = write_seeds(tmp_path / "seeds.tsv", {"eat": "eat"})
    rows = json.loads(cli("suggest", unseeded_run, "--verbnet", seeds, "--json").out)
    assert {row["verb"] for row in rows if row["verb_class"]} <= set(CLASSES["eat"][0].split())


def test_a_lexicon_of_one_class_does_not_make_a_weak_match_probable():
    # Every held-out verb is in the only class, whatever its score.
    scores, counts = np.linspace(0.05, 0.3, 50)[:, None], np.full(50, 100)
    calibrated = Calibrator.fit(scores, np.ones((50, 1), bool), counts).predict(scores, counts)
    assert calibrated.min() > 0.5
    np.testing.assert_allclose(limit_probabilities(calibrated, scores, 1), scores, atol=0.01)
    assert np.array_equal(limit_probabilities(calibrated, scores, 270), calibrated)
    assert np.array_equal(limit_probabilities(scores, calibrated, 1), scores)


def test_a_lemma_that_never_inflects_is_not_suggested():
    form_counts = {"run": 4, "eat": 5, "antibodie": 1, "download": 3, "=": 3, "co-opt": 3}
    is_listed = np.array([True, True, False, False, False, False])
    is_valid = _detect_valid_verbs(list(form_counts), is_listed, form_counts)
    assert is_valid.tolist() == [True, True, False, True, False, True]


def test_a_run_stores_its_seeds_and_detects_a_changed_file(run, tmp_path, cli):
    seeds = write_seeds(tmp_path / "seeds.tsv")
    cli("classes", run, "--name", "vn", "--seeds", seeds)
    before = cli("suggest", run, "--name", "vn").out
    write_seeds(seeds, SEEDS | {"speak": "talk chat"})
    assert cli("suggest", run, "--name", "vn").out == before != ""
    status, _, error = cli("classes", run, "--name", "vn", "--seeds", seeds)
    assert (status, "contents of --seeds" in error) == (1, True)


def test_invalid_arguments_give_an_error_status_and_message(run, tmp_path, cli):
    german_seeds = write_seeds(tmp_path / "seeds.tsv", {"gehen": "laufen"})
    for arguments, status, message in [
        (("suggest", run), 2, "--verbnet"),
        (("suggest", run, "--min-precision", 50), 2, "between 0 and 1"),
        (("suggest", run, "--verbnet", german_seeds), 1, "laufen"),
        (("classes", run, "--name", "a", "--seeds", tmp_path / "absent"), 1, "absent"),
        (("classes", run, "--name", "a", "--vectors", tmp_path / "absent.vec"), 1, "absent.vec"),
        (("classes", run, "--seeds", german_seeds, "--class-model", "dm"), 2, "--class-model tree"),
    ]:
        result = cli(*arguments)
        assert (result.status, message in result.err) == (status, True), result.err


def test_pretrained_vectors_separate_verbs_with_equal_distributions(run, tmp_path, cli):
    vectors = tmp_path / "verbs.vec"
    vectors.write_text("eat 1 0\ntaste 1 0\ncook -1 0\nbake -1 0\nbread 0 1\n")
    assert cli("classes", run, "--name", "v", "--vectors", vectors).status == 0
    classes = read_classes_by_verb(run, "classes-v")
    assert classes["eat"] == classes["taste"] != classes["cook"] == classes["bake"]
