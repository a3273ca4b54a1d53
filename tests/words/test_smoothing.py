import json

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import jensenshannon

from verbspark.words.language import PairModel
from verbspark.words.pseudowords import Fold, evaluate_models, split_into_folds
from verbspark.words.settings import SmoothingSettings
from verbspark.words.smoothing import compute_discount_ratios

MODELS = [
    {"model": "katz"},
    {"model": "classes", "classes": 3},
    {"model": "syntax"},
    *({"measure": measure} for measure in ("irad", "l1", "kl", "cosine", "lin", "euclidean")),
    {"neighbours": 2},
    {"threshold": 0.0},
]


def build_model(counts, **settings):
    rows, columns = ([str(i) for i in range(size)] for size in counts.shape)
    return PairModel(rows, columns, sparse.csr_array(counts), SmoothingSettings(**settings))


def generate_counts(seed, shape=(30, 60)):
    rng = np.random.default_rng(seed)
    return rng.zipf(2.2, shape) * (rng.random(shape) < 0.3)


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_every_model_is_a_distribution(settings):
    counts = generate_counts(0)
    counts[0], counts[1], counts[2] = 0, 1, 9 * (counts[2] > 0)  # empty, full, undiscounted
    model = build_model(counts, **settings)
    for row in range(6):
        probabilities = model.distribution(str(row))
        assert probabilities.sum() == pytest.approx(1)
        assert probabilities.min() > 0


def test_good_turing_discounts_the_mass_of_singletons():
    counts = np.repeat([1, 2, 3, 4, 5, 6, 40], [1000, 300, 150, 90, 60, 40, 10])
    ratios = compute_discount_ratios(counts)
    assert ratios[1] == pytest.approx((2 * 300 / 1000 - 6 * 40 / 1000) / (1 - 6 * 40 / 1000))
    assert (counts * (1 - ratios[np.minimum(counts, 6)])).sum() == pytest.approx(1000)


@pytest.mark.parametrize("limit", [{}, {"neighbours": 4}, {"threshold": 1.0}])
def test_the_estimate_follows_the_paper(limit):
    counts = generate_counts(1)
    conditionals = counts / counts.sum(axis=1, keepdims=True)
    distances = {
        row: 2 * jensenshannon(conditionals[0], conditionals[row]) ** 2
        for row in range(1, len(counts))
    }
    neighbours = [
        row
        for row in sorted(distances, key=distances.get)
        if distances[row] <= limit.get("threshold", 9)
    ]
    fallback = sum(
        10 ** (-4 * distances[row]) * conditionals[row]
        for row in neighbours[: limit.get("neighbours")]
    )
    seen = conditionals[0] * compute_discount_ratios(counts[counts > 0])[np.minimum(counts[0], 6)]
    unseen = fallback * (counts[0] == 0)
    probabilities = build_model(counts, beta=4, gamma=0, **limit).distribution("0")
    assert probabilities == pytest.approx(seen + (1 - seen.sum()) * unseen / unseen.sum())


def test_error_counts_ties_as_half_and_skips_seen_pairs():
    seen = np.array([[0, 0, 0, 0, 0, 0, 1, 0]], bool)
    fold = Fold(sparse.csr_array([[1, 0, 2, 0, 0, 5, 7, 7]]), seen)
    assert fold.compute_error(np.array([[0.1, 0.2, 0.1, 0.1, 0.1, 0.2, 0.2, 0]])) == (1 + 2 / 2) / 8


def test_folds_partition_the_occurrences():
    counts = sparse.csr_array(generate_counts(2))
    folds = split_into_folds(counts, np.random.default_rng(0))
    assert sorted(sum(folds).sum(axis=0)) == sorted(counts.sum(axis=0))
    assert (np.diff(folds[0].sum(axis=0)) <= 0).all()


@pytest.mark.parametrize("planted", [True, False])
def test_pseudowords_finds_structure_only_if_it_is_planted(planted):
    is_compatible = np.arange(120)[:, None] % 4 == np.arange(300) % 4
    counts = np.random.default_rng(0).poisson(
        0.8 * is_compatible + 0.002 if planted else 0.2, is_compatible.shape
    )
    results = evaluate_models(sparse.csr_array(counts), sparse.csr_array((120, 1), dtype=int))
    errors = {result.model: result.error for result in results}
    assert errors.pop("maximum likelihood") == 0.5
    for model, error in errors.items():
        should_learn = planted and model not in ("Katz", "random weights")
        assert error < 0.3 if should_learn else error > 0.4, model


def test_a_run_can_be_queried(cli, word_run):
    estimates = json.loads(cli("words", "probability", word_run, "apple", "--json")[1])
    assert {row["word"] for row in estimates[:3]} == {"eat", "peel", "slice"}
    assert sum(row["probability"] for row in estimates) == pytest.approx(1)
    assert cli("words", "probability", word_run, "apple", "fly")[0] == 1
    assert "no unseen" in cli("words", "pseudowords", word_run)[2]
