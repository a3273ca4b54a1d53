import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import expit, logit

from verbspark.arrays import linkage as linkage_module
from verbspark.arrays.embedding import normalize_rows
from verbspark.arrays.linkage import cluster_average_linkage
from verbspark.base.errors import InputError
from verbspark.classes.calibration import Calibrator, rank_candidates
from verbspark.classes.embeddings import SenseEmbeddings
from verbspark.classes.parameters import COUNT_PARAMETERS
from verbspark.classes.ridge import KernelRidge
from verbspark.classes.settings import ClassSettings
from verbspark.classes.tree import find_stem_indices, induce_tree_classes
from verbspark.classes.vectors import embed_words


def build_coassignment_matrix(labels):
    return labels[:, None] == labels


@pytest.mark.parametrize("seed", range(8))
def test_average_link_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    vectors, counts = normalize_rows(rng.normal(size=(40, 5))), rng.integers(1, 4, 40)
    repeated = np.repeat(vectors, counts, axis=0).astype(float)
    distances = (2 - repeated @ repeated.T)[np.triu_indices(len(repeated), 1)]
    tree, rows = linkage(distances, "average"), counts.cumsum() - 1
    by_height = cluster_average_linkage(vectors, counts, counts, 0.3)
    assert np.array_equal(
        build_coassignment_matrix(by_height),
        build_coassignment_matrix(fcluster(tree, 1.7, "distance")[rows]),
    )
    by_count = cluster_average_linkage(vectors, counts, counts, 0.3, 6)
    assert np.array_equal(
        build_coassignment_matrix(by_count),
        build_coassignment_matrix(fcluster(tree, 6, "maxclust")[rows]),
    )


@pytest.mark.parametrize("row_count", [1, 2, 30])
def test_identical_rows_form_one_cluster(row_count):
    ones = np.ones(row_count)
    assert not cluster_average_linkage(
        normalize_rows(np.ones((row_count, 3))), ones, ones, 0.5
    ).any()


def test_rows_over_the_limit_join_the_nearest_cluster(monkeypatch):
    monkeypatch.setattr(linkage_module, "MAX_ROWS", 12)
    true_labels = np.arange(60) % 3
    vectors = normalize_rows(
        np.eye(3)[true_labels] + np.random.default_rng(0).normal(0, 0.1, (60, 3))
    )
    actual = cluster_average_linkage(vectors, np.ones(60), np.ones(60), 0.5)
    assert np.array_equal(build_coassignment_matrix(actual), build_coassignment_matrix(true_labels))


def test_a_row_over_the_limit_that_is_far_from_all_clusters_is_a_singleton(monkeypatch):
    monkeypatch.setattr(linkage_module, "MAX_ROWS", 2)
    vectors, ones = normalize_rows(np.eye(4)[[0, 1, 0, 2, 3]]), np.ones(5)
    labels = cluster_average_linkage(vectors, ones, ones, 0.5)
    assert (labels[0], len(set(labels))) == (labels[2], 4)
    assert len(set(cluster_average_linkage(vectors, ones, ones, 0.5, 2))) == 2


def build_embeddings(names, vectors):
    vectors, indices = normalize_rows(vectors), np.arange(len(names))
    counts, filler_vectors = np.full(len(names), 30.0), np.vstack([vectors, vectors])
    return SenseEmbeddings(
        names, indices, indices, counts, vectors, vectors, filler_vectors, COUNT_PARAMETERS
    )


def test_verbs_that_are_similar_only_by_chance_stay_in_separate_classes():
    vectors = np.random.default_rng(0).normal(size=(100, 100))
    vectors[1] += vectors[0]
    embeddings = build_embeddings([f"v{index}" for index in range(100)], vectors)
    labels = induce_tree_classes(embeddings, ClassSettings())
    assert labels[0] == labels[1]
    assert len(set(labels)) >= 98
    assert len(set(induce_tree_classes(embeddings, ClassSettings(class_similarity=0.25)))) < 70


def test_a_shared_stem_adds_to_weak_evidence_but_does_not_replace_it():
    vectors = np.eye(6)
    vectors[1, 0] = vectors[3, 2] = 0.25
    names = ["build", "rebuild", "make", "create", "press", "express"]
    labels = induce_tree_classes(build_embeddings(names, vectors), ClassSettings())
    assert (labels[0], len(set(labels))) == (labels[1], 5)


def test_the_stem_is_the_shortest_name_after_a_prefix():
    names = ["reallocate", "allocate", "locate", "undo", "do", "slight", "light"]
    names += ["commemorate", "rate"]
    assert find_stem_indices(names).tolist() == [2, 2, 2, 3, 4, 5, 6, 7, 8]


def test_calibration_recovers_planted_probabilities():
    rng = np.random.default_rng(0)
    scores, counts = rng.beta(1, 5, (4000, 5)), rng.choice([10, 1000], 4000)
    expected = expit(1.5 * logit(scores) + np.where(counts > 10, 1, -1)[:, None])
    calibrator = Calibrator.fit(scores, rng.random(scores.shape) < expected, counts)
    class_indices, top_scores = rank_candidates(scores)
    errors = calibrator.predict(top_scores, counts) - np.take_along_axis(expected, class_indices, 1)
    assert np.abs(errors).max() < 0.05


def test_leaving_a_verb_out_equals_training_without_it():
    rng = np.random.default_rng(0)
    vectors, queries = (
        normalize_rows(rng.normal(size=(20, 6))),
        normalize_rows(rng.normal(size=(20, 6))),
    )
    memberships = rng.random((20, 4)) < 0.4
    model = KernelRidge(vectors, memberships)
    actual = np.stack([model.predict(queries, np.arange(20)), model.predict_training_rows()], 1)
    for row in range(20):
        held_out_model = KernelRidge(np.delete(vectors, row, 0), np.delete(memberships, row, 0))
        expected = held_out_model.predict(np.array([queries[row], vectors[row]]), np.full(2, -1))
        np.testing.assert_allclose(actual[row], expected, atol=2e-4)


@pytest.mark.parametrize(
    "data",
    [
        b"run 1 0\neat 0 2\n",
        b"\xef\xbb\xbf2 2\r\nRun 1 0\r\n\r\neat\t0\t2\r\n",
        "run 1 0\nrun\xa02 7 7\neat 0 2\neat\u3000 5 5\n".encode(),
        b"Run 9 9\nrun 1 0\nother 5 5\neat 0 2",
    ],
)
def test_vector_file_variants_are_parsed(tmp_path, data):
    (path := tmp_path / "words.vec").write_bytes(data)
    assert embed_words(str(path), ["eat", "run", "fly"]).tolist() == [[0, 2], [1, 0], [0, 0]]


@pytest.mark.parametrize("data", [b"run 1 0\neat 1\n", b"run 1 0\neat x y\n", b"run 1 0\neat\0\1"])
def test_an_invalid_vector_file_reports_its_line_number(tmp_path, data):
    (path := tmp_path / "words.txt").write_bytes(data)
    with pytest.raises(InputError, match=r"words\.txt:2"):
        embed_words(str(path), ["run", "eat"])


@pytest.mark.parametrize("max_rows", [2, 10])
@pytest.mark.parametrize(("angle", "is_moved"), [(0.85, False), (1.2, True)])
def test_a_row_leaves_its_previous_cluster_only_on_clear_evidence(
    monkeypatch, max_rows, angle, is_moved
):
    monkeypatch.setattr(linkage_module, "MAX_ROWS", max_rows)
    vectors = normalize_rows(np.array([[1, 0], [0, 1], [np.cos(angle), np.sin(angle)]]))
    weights = np.array([2, 2, 1])
    cold_labels = cluster_average_linkage(vectors, weights, weights, 0.5)
    assert cold_labels[2] == cold_labels[1] != cold_labels[0]
    labels = cluster_average_linkage(
        vectors, weights, weights, 0.5, None, np.array([0, 1, 0]), 0.125
    )
    assert labels[2] == labels[int(is_moved)] != labels[int(not is_moved)]


@pytest.mark.parametrize("max_rows", [2, 10])
@pytest.mark.parametrize(
    ("previous_labels", "similarity", "is_merged"),
    [([0, 0, 1], 0.55, True), ([0, 0, 1], 0.51, False), ([0, 0, 1, 1], 0.55, False)],
)
def test_a_previous_singleton_merges_on_less_evidence_than_a_larger_cluster(
    monkeypatch, max_rows, previous_labels, similarity, is_merged
):
    monkeypatch.setattr(linkage_module, "MAX_ROWS", max_rows)
    previous, weights = np.array(previous_labels), np.ones(len(previous_labels))
    vectors = normalize_rows(np.array([[1, 0], [similarity, np.sqrt(1 - similarity**2)]]))[previous]
    labels = cluster_average_linkage(vectors, weights, weights, 0.5, None, previous, 0.125)
    assert (labels[0] == labels[2]) == is_merged
