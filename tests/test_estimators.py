import doctest
import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from verbspark import estimators
from verbspark.estimators import DirichletMultinomialMixture, GroupedLDA, PpmiMixture


def generate_planted_counts(seed=0, row_count=600):
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=row_count)
    true_topics = (groups + rng.integers(2, size=row_count)) % 3
    return rng.multinomial(4, np.repeat(np.eye(3), 5, axis=1)[true_topics] / 5), groups, true_topics


@parametrize_with_checks(
    [PpmiMixture(max_clusters=5, max_iter=5), DirichletMultinomialMixture(max_iter=5)],
    expected_failed_checks=lambda _: {"check_clustering": "its data are negative"},
)
def test_the_mixtures_follow_scikit_learn(estimator, check):
    check(estimator)


def test_the_examples_in_the_docstrings():
    assert doctest.testmod(estimators) == (0, 7)


def test_the_guide_induces_noun_senses(pytestconfig, capsys):
    guide = (pytestconfig.rootpath / "docs" / "library.md").read_text()
    code, expected_output = re.findall(r"```\w+\n(.*?)```", guide, re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out == expected_output


def test_topics_are_recovered_and_label_new_instances():
    X, groups, true_topics = generate_planted_counts()
    model = clone(GroupedLDA(3, random_state=0)).fit(sparse.coo_array(X), groups=groups)
    assert adjusted_rand_score(true_topics, model.labels_) == 1
    assert model.components_.sum(0).tolist() == X.sum(0).tolist()
    assert model.group_counts_.sum(1).tolist() == np.bincount(groups).tolist()
    new_X, new_groups, new_true_topics = generate_planted_counts(1)
    assert adjusted_rand_score(new_true_topics, model.predict(new_X, groups=new_groups)) == 1
    assert model.predict(new_X[:1], groups=[7]).tolist() == [-1]
    # One of two topics, and then four of its five features.
    assert model.score(new_X, groups=new_groups) == pytest.approx(np.log(0.5 / 5**4), abs=0.05)


def test_weights_count_copies_and_empty_groups_are_unlabelled():
    X = [[1, 0], [0, 2], [0, 0]]
    model = GroupedLDA(3, max_iter=3).fit(X, groups=list("abc"), sample_weight=[3, 10**6, 1])
    assert model.components_.sum(0).tolist() == [3, 2 * 10**6]
    assert model.labels_[2] == -1


@pytest.mark.parametrize(
    ("model", "X", "options", "message"),
    [
        (GroupedLDA(0), [[1]], {}, "n_components must be at least 1, not 0"),
        (GroupedLDA(), [[0.5]], {}, "X must contain integer counts, not 0.5"),
        (GroupedLDA(), [[1]], {"sample_weight": [-1]}, "sample_weight must contain integer"),
        (GroupedLDA(), [[1]], {"groups": [1, 2]}, "an entry for each"),
        (GroupedLDA(), [[1], [1]], {"groups": [1, np.nan]}, "every instance needs a group"),
        (GroupedLDA(), [[1], [1]], {"groups": ["a", None]}, "every instance needs a group"),
        (GroupedLDA(), [[10**12]], {}, "may have 1000 features"),
        (GroupedLDA(), [[0]], {}, "no instance"),
        (PpmiMixture(300), [[1]], {}, "n_clusters 300 is more than max_clusters 200"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_parameter(model, X, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, **options)
