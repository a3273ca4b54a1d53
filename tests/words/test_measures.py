import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial import distance

from verbspark.words import measures
from verbspark.words.measures import Measure
from verbspark.words.vectors import reduce_dimensions


def compute_skew_divergence(p, q):
    p, q = p / p.sum(), q / q.sum()
    return stats.entropy(p, 0.99 * q + 0.01 * p)


REFERENCES = {
    "cosine": lambda p, q: 1 - distance.cosine(p, q),
    "euclidean": lambda p, q: -distance.euclidean(p, q),
    "l1": lambda p, q: -distance.cityblock(p, q),
    "irad": lambda p, q: -2 * distance.jensenshannon(p, q) ** 2,
    "kl": lambda p, q: -compute_skew_divergence(p, q),
    "lin": lambda p, q: (p + q)[p * q > 0].sum() / (p + q).sum(),
}


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("seed", range(3))
def test_measures_agree_with_scipy(name, seed, monkeypatch):
    monkeypatch.setattr(measures, "_CELLS_PER_BLOCK", 50)
    rng = np.random.default_rng(seed)
    dense = rng.random((12, 30)) * (rng.random((12, 30)) < 0.4)
    measure, rows = Measure(sparse.csr_array(dense), name), np.arange(12)
    expected = np.array([[REFERENCES[name](p, q) for q in dense] for p in dense])
    assert measure.compare_all(rows, rows) == pytest.approx(expected, abs=1e-6)
    assert measure.compare_pairs(rows, 11 - rows) == pytest.approx(
        expected[rows, 11 - rows], abs=1e-6
    )
    np.fill_diagonal(expected, -np.inf)
    neighbours, values = measure.find_nearest(rows, rows, 3)
    assert (neighbours == np.argsort(-expected)[:, :3]).all()
    assert values == pytest.approx(-np.sort(-expected)[:, :3])


def test_worked_examples():
    vectors = sparse.csr_array([[2.0, 1, 0], [0, 3, 4]])
    assert Measure(vectors, "lin").compare_pairs(np.array([0]), np.array([1])) == pytest.approx(
        4 / 10
    )
    p, q = [0.5, 0.5, 0], [0.25, 0.25, 0.5]
    unskewed = Measure(sparse.csr_array([p, q]), "kl", skew=1 - 1e-9)
    assert unskewed.compare_pairs(np.array([0]), np.array([1])) == pytest.approx(-np.log(2))


@pytest.mark.parametrize("name", ["cosine", "euclidean"])
def test_svd_agrees_with_numpy(name):
    dense = np.random.default_rng(0).random((9, 20))
    left, values, _ = np.linalg.svd(dense)
    points, rows = left[:, :4] * np.sqrt(values[:4]), np.arange(9)
    expected = np.array([[REFERENCES[name](p, q) for q in points] for p in points])
    actual = Measure(reduce_dimensions(sparse.csr_array(dense), 4), name).compare_all(rows, rows)
    assert actual == pytest.approx(expected, abs=1e-3)


def test_all_neighbours_need_no_dense_matrix(monkeypatch):
    monkeypatch.setattr(measures, "_CELLS_PER_BLOCK", 100_000)
    measure = Measure(sparse.random_array((4000, 500), density=0.01, format="csr"), "cosine")
    rows = np.arange(4000)
    measure.find_nearest(rows[:2], rows, 5)
    tracemalloc.start()
    measure.find_nearest(rows, rows, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 8 / 10
