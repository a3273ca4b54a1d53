"""The scores that the paper's preset must reach on real English."""

import pytest

from verbspark.evaluation.evaluate import evaluate_run
from verbspark.run.directory import Run
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Engine
from verbspark.stages.classes import run_classes_stage
from verbspark.stages.extract import run_extract_stage
from verbspark.stages.senses import run_senses_stage

pytestmark = pytest.mark.slow


def train_run(shared, directory, **options):
    engine, run, settings = (
        Engine(2),
        Run(directory),
        Settings.from_sources(preset="paper", **options),
    )
    run_extract_stage(engine, [str(shared / "corpus/en-*")], run, settings)
    run_senses_stage(engine, run, settings)
    run_classes_stage(run, settings)
    return run


def test_the_papers_preset_reaches_its_scores(shared, tmp_path):
    run = train_run(shared, tmp_path)
    scores = evaluate_run(run, shared / "gold/ewt-dev.conllu.gz", min_instances=20)["scores"]
    assert scores["sense_f1"] >= 70
    assert scores["sense_ami"] >= 7  # seeds give 7.6 to 10.7
    assert scores["class_f1"] >= 57


def test_four_shards_reach_the_likelihood_of_one(shared, tmp_path):
    manifests = (
        train_run(shared, tmp_path / str(n), shards=n).require_stage("senses") for n in (1, 4)
    )
    likelihoods = [manifest["trace"][-1]["log_likelihood"] for manifest in manifests]
    assert likelihoods[1] == pytest.approx(likelihoods[0], rel=0.01)
