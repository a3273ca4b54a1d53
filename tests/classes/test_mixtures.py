from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import gammaln, softmax
from sklearn.metrics import adjusted_rand_score

from verbspark.arrays.ppmi import compute_ppmi
from verbspark.base.errors import UsageError
from verbspark.classes import mixtures
from verbspark.classes.counts import build_sense_count_matrix, pool_small_senses
from verbspark.classes.dm_mixture import DmChain
from verbspark.classes.induce import induce_classes
from verbspark.classes.mixtures import fit_mixture
from verbspark.classes.ppmi_mixture import PpmiChain
from verbspark.classes.previous import PreviousClasses
from verbspark.classes.settings import ClassSettings
from verbspark.senses.profiles import SenseProfiles


def compute_reference_ppmi(counts, smoothing=1, shift=1):
    columns = counts.sum(0) ** smoothing
    with np.errstate(divide="ignore", invalid="ignore"):
        pmi = np.log(counts / counts.sum(1, keepdims=True) / (columns / columns.sum()) / shift)
    return np.where(pmi > 0, pmi, 0)


def draw_reference_cluster(log_weights, uniform):
    return np.searchsorted(softmax(log_weights).cumsum(), uniform, side="right")


def generate_random_counts(rng, row_count=40, feature_count=14):
    counts = rng.poisson(rng.gamma(0.5, 4, (row_count, feature_count)))
    counts[3] = counts[:, 5] = 0
    return counts


def generate_planted_counts(cluster_count=4, row_count=200, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    true_labels = np.arange(row_count) % cluster_count
    topics = (1 - noise) * np.repeat(np.eye(cluster_count), 6, axis=1) / 6 + noise / (
        6 * cluster_count
    )
    return sparse.csr_array(rng.multinomial(60, topics[true_labels])), true_labels


@pytest.mark.parametrize(("smoothing", "shift"), [(1, 1), (0.75, 2)])
def test_ppmi_matches_the_dense_formula(smoothing, shift):
    counts = generate_random_counts(np.random.default_rng(0))
    actual = compute_ppmi(sparse.csr_array(counts), smoothing=smoothing, shift=shift).toarray()
    np.testing.assert_allclose(actual, compute_reference_ppmi(counts, smoothing, shift), atol=1e-6)


@pytest.mark.parametrize("smoothing", [1, 0.75])
@pytest.mark.parametrize("temperature", [10, 1, 0.1, 1e-4])
def test_ppmi_chain_matches_the_reference_draws(temperature, smoothing):
    rng = np.random.default_rng(1)
    counts, cluster_count = generate_random_counts(rng), 7
    settings = ClassSettings(max_classes=cluster_count, class_alpha=2, ppmi_smoothing=smoothing)
    chain, labels = PpmiChain(sparse.csr_array(counts), settings), rng.integers(6, size=40)
    vectors = compute_reference_ppmi(counts, smoothing)
    for _ in range(10):
        cluster_vectors = compute_reference_ppmi(
            np.eye(cluster_count)[labels].T @ counts, smoothing
        )
        cluster_vectors /= np.maximum(np.linalg.norm(cluster_vectors, axis=1, keepdims=True), 1e-30)
        prior = np.bincount(labels, minlength=cluster_count) + 2 / cluster_count
        log_weights = np.log(prior) + vectors @ cluster_vectors.T / temperature
        uniforms = rng.random(40)
        labels = chain.run_sweep(labels, temperature, uniforms)
        assert labels.tolist() == list(map(draw_reference_cluster, log_weights, uniforms))


@pytest.mark.parametrize("raw_product", [False, True])
def test_dm_chain_matches_the_reference_draws(raw_product):
    rng = np.random.default_rng(2)
    counts, labels = generate_random_counts(rng), rng.integers(5, size=40)
    settings = ClassSettings(max_classes=5, class_alpha=2, class_beta=0.3, raw_product=raw_product)
    chain = DmChain(sparse.csr_array(counts), labels, settings)
    for uniforms in rng.random((10, 40)):
        for i, row in enumerate(counts):
            others = np.delete(np.eye(5)[labels], i, 0)
            smoothed = others.T @ np.delete(counts, i, 0) + 0.3
            likelihood = np.log(smoothed / smoothed.sum(1, keepdims=True)) @ row
            likelihood /= 1 if raw_product else max(row.sum(), 1)
            labels[i] = draw_reference_cluster(
                np.log(others.sum(0) + 2 / 5) + likelihood, uniforms[i]
            )
        assert chain.run_sweep(uniforms).tolist() == labels.tolist()


def test_dm_chain_has_the_enumerated_posterior_when_rows_hold_one_token():
    counts = np.eye(3, dtype=int)[[0, 0, 1, 2]]
    log_joints = []
    for labels in product(range(2), repeat=4):
        members = np.eye(2)[list(labels)]
        sizes = members.sum(0)
        cells = gammaln(members.T @ counts + 0.5).sum()
        log_joints.append(gammaln(sizes + 1).sum() + cells - gammaln(sizes + 1.5).sum())
    settings = ClassSettings(max_classes=2, class_alpha=2, class_beta=0.5)
    chain = DmChain(sparse.csr_array(counts), np.zeros(4), settings)
    states = [
        chain.run_sweep(uniforms) @ [8, 4, 2, 1]
        for uniforms in np.random.default_rng(0).random((30_000, 4))
    ]
    np.testing.assert_allclose(np.bincount(states) / len(states), softmax(log_joints), atol=0.008)


@pytest.mark.parametrize(
    "options",
    [
        {"class_model": "ppmi", "temperature": 0.5},
        {"class_model": "ppmi", "temperature": 1e-4, "anneal_from": 10.0, "class_iterations": 500},
        {"class_model": "ppmi", "classes": 4},
        {"class_model": "dm", "raw_product": True},
        {"class_model": "dm", "classes": 4},
    ],
)
def test_planted_clusters_are_recovered(options):
    counts, true_labels = generate_planted_counts()
    labels, _ = fit_mixture(counts, ClassSettings(max_classes=30, **options))
    assert adjusted_rand_score(true_labels, labels) > 0.95


def test_the_geometric_mean_recovers_clusters_that_share_no_features():
    counts, true_labels = generate_planted_counts(noise=0)
    options = {"max_classes": 4, "class_alpha": 100, "class_beta": 0.01, "class_iterations": 1000}
    labels, _ = fit_mixture(counts, ClassSettings(class_model="dm", **options))
    assert adjusted_rand_score(true_labels, labels) > 0.95


def test_threads_do_not_change_the_result():
    counts, _ = generate_planted_counts(row_count=5000)
    settings = ClassSettings(class_model="ppmi", max_classes=9, class_iterations=3)
    assert (fit_mixture(counts, settings, 1)[0] == fit_mixture(counts, settings, 3)[0]).all()


def test_search_records_a_fallback_when_no_temperature_gives_enough_classes():
    counts = sparse.csr_array(np.tile(np.eye(2, dtype=int), (30, 1)))
    _, metadata = fit_mixture(counts, ClassSettings(class_model="ppmi", classes=20, max_classes=40))
    assert metadata["model"] == "dm"
    assert "20 were requested" in metadata["fallback"]
    assert min(row["temperature"] for row in metadata["search"]) < 2e-4


@pytest.mark.parametrize(("memory_limit", "max_features"), [(24, None), (24, 50), (50, 24)])
def test_features_over_either_limit_are_dropped_rarest_first(
    memory_limit, max_features, monkeypatch
):
    counts, true_labels = generate_planted_counts()
    monkeypatch.setattr(mixtures, "MAX_TABLE_CELLS", memory_limit * 30)
    wide = sparse.hstack([sparse.eye_array(200), counts], format="csr")
    settings = ClassSettings(
        class_model="ppmi", max_classes=30, temperature=0.5, class_max_features=max_features
    )
    labels, metadata = fit_mixture(wide, settings)
    assert metadata["rare_features_dropped"] == 200
    assert adjusted_rand_score(true_labels, labels) == 1


def test_more_classes_than_clusters_is_rejected():
    with pytest.raises(UsageError, match=r"--classes 300 .* --max-classes 200"):
        ClassSettings(class_model="ppmi", classes=300, max_classes=200)


def create_profiles(*rows):
    senses = pa.table({"verb": ["a", "b"], "sense": ["a.1", "b.1"], "topic": [7, 7]})
    senses = senses.append_column("count", [[12, 5]])
    patterns = pa.table(list(zip(*rows, strict=True)), ["sense", "pattern", "count"])
    return SenseProfiles(senses, patterns, pa.table({}))


def test_slots_and_patterns_are_counted():
    profiles = create_profiles(
        ("a.1", "subj/dobj", 2), ("a.1", "subj/dobj", 1), ("a.1", "", 9), ("b.1", "subj/to/to", 5)
    )
    counts, names = build_sense_count_matrix(profiles, "patterns")
    assert names.to_pylist() == ["subj/dobj", "subj/to/to"]
    assert counts.toarray().tolist() == [[3, 0], [0, 5]]
    counts, names = build_sense_count_matrix(profiles, "slots")
    assert names.to_pylist() == ["dobj", "subj", "to"]
    assert counts.toarray().tolist() == [[3, 3, 0], [0, 5, 10]]


def test_small_senses_are_pooled_with_their_verbs_largest():
    senses = pa.table({"verb": list("abaab"), "count": [9, 2, 30, 10, 3]})
    counts = sparse.diags_array(senses["count"].to_numpy(), format="csr", dtype=int)
    pooled = pool_small_senses(senses, counts, 10)
    assert pooled.counts.toarray().tolist() == [[9, 0, 30, 0, 0], [0, 0, 0, 10, 0], [0, 2, 0, 0, 3]]
    assert pooled.main_senses.tolist() == [2, 3, 4]
    assert pooled.row_indices.tolist() == [0, 2, 0, 1, 2]
    assert (pool_small_senses(senses, counts, 1).counts != counts).nnz == 0


@pytest.mark.parametrize("options", [{"class_model": "ppmi"}, {"class_model": "dm", "classes": 2}])
def test_a_pooled_sense_has_the_class_of_its_verbs_largest(options):
    # Each verb has senses of 50, 40 and 3 instances. The last two have the other pattern.
    verbs, sense_ids = np.repeat(np.arange(40), 3).astype(str), np.arange(120).astype(str)
    planted_labels, sizes = np.tile([0, 1, 1, 1, 0, 0], 20), np.tile([50, 40, 3], 40)
    profiles = SenseProfiles(
        pa.table({"verb": verbs, "sense": sense_ids, "count": sizes}),
        pa.table({"sense": sense_ids, "pattern": planted_labels.astype(str), "count": sizes}),
        pa.table({}),
    )
    settings = ClassSettings(class_min_count=10, max_classes=4, temperature=0.3, **options)
    classes = induce_classes(profiles, settings)
    assert adjusted_rand_score(np.tile([0, 1, 0, 1, 0, 1], 20), classes.labels) == 1
    previous = PreviousClasses(np.r_[-1, -1, -1, classes.labels[3:]], [], classes.metadata)
    assert (induce_classes(profiles, settings, previous=previous).labels == classes.labels).all()


@pytest.mark.parametrize("model", ["none", "dm", "ppmi"])
@pytest.mark.parametrize("features", ["slots", "patterns"])
def test_senses_without_arguments_still_get_a_class(model, features):
    settings = ClassSettings(class_model=model, class_features=features)
    labels = induce_classes(create_profiles(("a.1", "", 9)), settings).labels
    assert [0 <= label < settings.max_classes for label in labels] == [True, True]


def test_class_model_none_uses_the_topic_column():
    classes = induce_classes(create_profiles(("a.1", "subj", 9)), ClassSettings(class_model="none"))
    assert classes.labels.tolist() == [7, 7]


@pytest.mark.parametrize("columns", [{}, {"topic": [7, None]}])
def test_class_model_none_rejects_senses_without_a_topic(columns):
    senses = pa.table({"verb": ["a", "b"], "sense": ["a.1", "b.1"], **columns})
    profiles = SenseProfiles(senses, pa.table({}), pa.table({}))
    with pytest.raises(UsageError, match="without a topic: use --class-model tree"):
        induce_classes(profiles, ClassSettings(class_model="none"))
