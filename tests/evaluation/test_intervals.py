"""The coverage of the confidence intervals, by simulation on synthetic gold sets."""

import numpy as np
import pytest

from verbspark.evaluation.scores import HEADLINE_SCORES, Scorer

GOLD_CLASS_COUNT = 150


def generate_labelling(rng, verb_count):
    """Draw independent verbs with Pareto token counts, two Zipfian classes, and two senses."""
    token_counts = np.minimum(20 / rng.random(verb_count), 800).astype(int)
    verbs, shape = np.repeat(np.arange(verb_count), token_counts), (verb_count, 2)
    class_weights = 1 / (np.arange(GOLD_CLASS_COUNT) + 3)
    gold_classes = rng.choice(GOLD_CLASS_COUNT, shape, p=class_weights / class_weights.sum())
    is_ambiguous = rng.random(verb_count) < 0.35
    second_class_fractions = rng.uniform(0.1 * is_ambiguous, np.where(is_ambiguous, 0.5, 0.05))
    gold_senses = (rng.random(len(verbs)) < second_class_fractions[verbs]).astype(int)
    is_correct = rng.random(len(verbs)) < rng.beta(1.5, 1.5, verb_count)[verbs]
    senses = np.where(is_correct, gold_senses, rng.random(len(verbs)) < 0.2)
    other_classes = GOLD_CLASS_COUNT + rng.integers(300, size=shape)
    classes = np.where(rng.random(shape) < 0.4, gold_classes, other_classes)
    return verbs, gold_classes[verbs, gold_senses], senses, classes[verbs, senses]


def simulate_coverage(verb_count, gold_set_count):
    """Return by score the fraction of intervals that contain its mean over the gold sets."""
    rng = np.random.default_rng(0)
    scorers = [Scorer(*generate_labelling(rng, verb_count)) for _ in range(gold_set_count)]
    scores = [scorer.compute_scores() for scorer in scorers]
    intervals = [scorer.compute_intervals(40) for scorer in scorers]
    coverage = {}
    for name in HEADLINE_SCORES:
        expected = np.mean([row[name] for row in scores])
        coverage[name] = np.mean([row[name][0] <= expected <= row[name][1] for row in intervals])
    return coverage


@pytest.mark.parametrize("verb_count", [80, pytest.param(170, marks=pytest.mark.slow)])
def test_intervals_have_about_their_nominal_coverage(verb_count):
    coverage = simulate_coverage(verb_count, 200)
    print(coverage)
    # With 200 gold sets, the standard error of a coverage of 0.95 is 0.015. Allow three.
    assert all(0.9 <= fraction < 1 for fraction in coverage.values()), coverage


def test_replicates_of_a_mean_over_verbs_have_its_textbook_standard_error():
    verbs, gold, senses, classes = generate_labelling(np.random.default_rng(1), 40)
    counts = np.zeros((40, GOLD_CLASS_COUNT, 2))
    np.add.at(counts, (verbs, gold, senses), 1)
    purities = 100 * counts.max(axis=2).sum(axis=1) / np.bincount(verbs)
    scorer = Scorer(verbs, gold, senses, classes)
    replicates = scorer.compute_bootstrap_scores(1000)["sense_macro_ipu"]
    assert replicates.mean() == pytest.approx(purities.mean())
    assert replicates.std() == pytest.approx(purities.std(ddof=1) / np.sqrt(40), rel=0.07)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("verb_count", "sample_count"), [(1, 20), (20, 1)])
def test_one_verb_or_one_subsample_gives_no_interval(verb_count, sample_count):
    scorer = Scorer(*generate_labelling(np.random.default_rng(0), verb_count))
    assert scorer.compute_intervals(sample_count) == dict.fromkeys(HEADLINE_SCORES)


@pytest.mark.filterwarnings("error")
def test_intervals_of_a_perfect_labelling_without_ambiguous_verbs():
    verbs = np.repeat(np.arange(20), 5)
    intervals = Scorer(verbs, verbs // 4, verbs, verbs // 4).compute_intervals(20)
    assert intervals.pop("sense_ami") is None
    assert np.array(list(intervals.values())) == pytest.approx(100)
