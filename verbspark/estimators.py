"""The paper's three models as scikit-learn estimators over any counts, with no Spark and no verbs.

`docs/library.md` is the guide.

Peterson and Palmer (2018), "Bayesian Verb Sense Clustering", AAAI.
"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from verbspark.arrays.offsets import compute_offsets
from verbspark.base.errors import UsageError
from verbspark.base.options import format_flag
from verbspark.base.threads import count_cores
from verbspark.classes.mixtures import fit_mixture
from verbspark.classes.settings import ClassSettings
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.driver import sample_topics_in_memory
from verbspark.senses.sampler.posterior import (
    FeatureDistributions,
    SensePosterior,
    VerbMixtures,
    predict_senses,
)
from verbspark.senses.sampler.priors import Priors, summarize_counts
from verbspark.senses.sampler.settings import SamplerSettings

__all__ = ["DirichletMultinomialMixture", "GroupedLDA", "PpmiMixture"]

# The sampler expands a row's counts into a list of features.
MAX_FEATURES_PER_INSTANCE = 1000


class _CountEstimator(ClusterMixin, BaseEstimator):
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _validate_counts(self, X: Any, *, reset: bool) -> sparse.csr_array:
        matrix = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=reset)
        check_non_negative(matrix, type(self).__name__)
        counts = sparse.csr_array(matrix, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        return counts

    def _build_settings(self, settings_type: Any, parameters: dict[str, str], **fixed: Any) -> Any:
        """Validate and build `settings_type`. `parameters` maps its fields to parameter names."""
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        values = {field: getattr(self, parameter) for field, parameter in parameters.items()}
        values = {
            field: value.item() if isinstance(value, np.generic) else value
            for field, value in values.items()
        }
        try:
            return settings_type(**values, **fixed, seed=seed)
        except UsageError as error:
            parameters = parameters | {"seed": "random_state"}
            flags = {format_flag(field): parameter for field, parameter in parameters.items()}
            message = " ".join(flags.get(word, word) for word in str(error).split())
            raise ValueError(message) from None


class GroupedLDA(_CountEstimator):
    """LDA in which all of an instance's features take one topic. A group has a mixture of topics.

    `X` holds integer counts, (instances, features), and `groups` gives each instance's group, such
    as its word; without it all are in one. `sample_weight` counts copies of an instance.

    After `fit`: `labels_` (instances,); `groups_`, sorted; `group_counts_` (groups, topics);
    `components_` (topics, features), counts; `doc_topic_prior_` (α, for each topic) and
    `topic_word_prior_` (β); and `trace_`, the log likelihood per instance by sweep.

    >>> X = [[1, 1, 0, 0]] * 20 + [[0, 0, 1, 1]] * 20
    >>> labels = GroupedLDA(2, random_state=0).fit_predict(X, groups=["bank"] * 40)
    >>> np.bincount(labels).tolist()
    [20, 20]
    """

    def __init__(
        self,
        n_components: int = 100,
        *,
        doc_topic_prior: float = 0.1,
        topic_word_prior: float = 0.05,
        learn_priors: bool = False,
        max_iter: int = 200,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learn_priors = learn_priors
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None) -> Self:
        parameters = {
            "topics": "n_components",
            "alpha": "doc_topic_prior",
            "beta": "topic_word_prior",
            "learn_priors": "learn_priors",
            "sweeps": "max_iter",
        }
        settings = self._build_settings(SamplerSettings, parameters)
        counts = self._validate_counts(X, reset=True)
        if groups is not None and any(group is None or group != group for group in groups):
            raise ValueError("groups contains None or NaN: every instance needs a group")
        self.groups_ = np.unique([0] if groups is None else groups)
        bags = self._build_bags(counts, groups, sample_weight)
        if not bags.counts @ bags.lengths:
            raise ValueError("no instance has both a feature and a positive sample_weight")
        priors = Priors.from_symmetric(
            settings.topics, settings.alpha, settings.beta, [counts.shape[1]]
        )
        model = sample_topics_in_memory(
            bags, priors, settings, thread_count=_get_thread_count(self.n_jobs)
        )
        feature_counts, group_counts, priors = model.feature_counts, model.verb_counts, model.priors
        totals = summarize_counts(feature_counts, 0, priors)[0] + priors.beta_sums[:, None]
        # Each topic is its own sense, so the posterior's sense indices are topic indices.
        self._mixtures = VerbMixtures.from_counts(group_counts, priors.alpha, group_counts.indices)
        self._distributions = FeatureDistributions.from_counts(feature_counts, priors, totals)
        self.components_, self.group_counts_ = feature_counts.T.toarray(), group_counts.toarray()
        self.doc_topic_prior_, self.topic_word_prior_ = priors.alpha, priors.beta[0]
        self.trace_ = {row["sweeps"]: row["log_likelihood"] for row in model.trace}
        self.n_iter_ = settings.sweeps
        self.labels_ = predict_senses(bags, self._mixtures, self._distributions).senses
        return self

    def predict(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """Return each row's most probable topic among its group's, or -1 for an unknown group."""
        return self._compute_posterior(X, groups).senses

    def score(self, X: Any, y: Any = None, *, groups: Any = None) -> float:
        """Return the mean log likelihood of the rows of `X` whose `groups` are known."""
        posterior = self._compute_posterior(X, groups)
        if (posterior.senses < 0).all():
            raise ValueError("none of these groups was seen in fit")
        return float(posterior.log_likelihoods[posterior.senses >= 0].mean())

    def _compute_posterior(self, X: Any, groups: Any) -> SensePosterior:
        check_is_fitted(self)
        bags = self._build_bags(self._validate_counts(X, reset=False), groups, None)
        return predict_senses(bags, self._mixtures, self._distributions)

    def _build_bags(self, counts: sparse.csr_array, groups: Any, weights: Any) -> Bags:
        row_count = counts.shape[0]
        if groups is None and len(self.groups_) > 1:
            raise ValueError("groups is required, since the model was fitted with groups")
        groups = np.repeat(self.groups_, row_count) if groups is None else np.asarray(groups)
        weights = np.ones(row_count) if weights is None else np.asarray(weights, float)
        if groups.shape != (row_count,) or weights.shape != (row_count,):
            raise ValueError(
                f"groups and sample_weight need an entry for each of {row_count} instances"
            )
        for name, values in {"X": counts.data, "sample_weight": weights}.items():
            is_valid = (values >= 0) & (values < 2**53) & (values == np.floor(values))
            if not is_valid.all():
                raise ValueError(f"{name} must contain integer counts, not {values[~is_valid][0]}")
        lengths = counts.sum(axis=1)
        if lengths.max() > MAX_FEATURES_PER_INSTANCE:
            raise ValueError(
                f"row {lengths.argmax()} of X sums to {lengths.max():.0f}, and an instance may "
                f"have {MAX_FEATURES_PER_INSTANCE} features; to cluster long rows, use a mixture"
            )
        group_indices = {group: index for index, group in enumerate(self.groups_.tolist())}
        return Bags(
            np.array([group_indices.get(group, -1) for group in groups.tolist()], np.int32),
            compute_offsets(lengths.astype(np.int64)),
            np.repeat(counts.indices, counts.data.astype(np.int64)).astype(np.int32),
            weights.astype(np.int64),
        )


class _MixtureEstimator(_CountEstimator):
    def _fit_mixture(
        self, X: Any, class_model: str, parameters: dict[str, str], thread_count: int = 1
    ) -> dict[str, Any]:
        parameters = parameters | {
            "classes": "n_clusters",
            "max_classes": "max_clusters",
            "class_alpha": "concentration",
            "class_iterations": "max_iter",
        }
        settings = self._build_settings(ClassSettings, parameters, class_model=class_model)
        labels, metadata = fit_mixture(self._validate_counts(X, reset=True), settings, thread_count)
        unique_labels, self.labels_ = np.unique(labels, return_inverse=True)
        self.n_clusters_, self.n_iter_ = len(unique_labels), settings.class_iterations
        return metadata


class PpmiMixture(_MixtureEstimator):
    """Clusters rows of counts by their PPMI vectors. A lower `temperature` (τ) gives more clusters.

    Given `n_clusters`, τ is searched for. After `fit`: `labels_`, `n_clusters_`, and
    `temperature_`, which is None if the search fell back to the Dirichlet-multinomial mixture.

    >>> X = [[9, 8, 0, 1], [7, 9, 1, 0]] * 10 + [[0, 1, 9, 9], [1, 0, 8, 9]] * 10
    >>> np.bincount(PpmiMixture(max_clusters=8, random_state=0).fit_predict(X)).tolist()
    [20, 20]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        max_clusters: int = 200,
        concentration: float = 1.0,
        temperature: float = 0.1,
        anneal_from: float | None = None,
        max_iter: int = 100,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.concentration = concentration
        self.temperature = temperature
        self.anneal_from = anneal_from
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        parameters = {"temperature": "temperature", "anneal_from": "anneal_from"}
        metadata = self._fit_mixture(X, "ppmi", parameters, _get_thread_count(self.n_jobs))
        self.temperature_ = metadata.get("temperature")
        return self


class DirichletMultinomialMixture(_MixtureEstimator):
    """Clusters rows of counts by Gibbs sampling. After `fit`: `labels_` and `n_clusters_`.

    The paper's geometric mean weights a row like one token, and finds only sharply distinct
    clusters. `raw_product` uses the full counts; `n_clusters` adds final greedy sweeps.

    >>> X = [[9, 8, 0, 1], [7, 9, 1, 0]] * 10 + [[0, 1, 9, 9], [1, 0, 8, 9]] * 10
    >>> np.bincount(DirichletMultinomialMixture(2, random_state=0).fit_predict(X)).tolist()
    [20, 20]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        max_clusters: int = 200,
        concentration: float = 1.0,
        feature_prior: float = 0.1,
        raw_product: bool = False,
        max_iter: int = 100,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.concentration = concentration
        self.feature_prior = feature_prior
        self.raw_product = raw_product
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_mixture(X, "dm", {"class_beta": "feature_prior", "raw_product": "raw_product"})
        return self


def _get_thread_count(n_jobs: int | None) -> int:
    """Interpret `n_jobs` as scikit-learn does: None is 1, -1 is all cores, -2 all but one."""
    n_jobs = n_jobs or 1
    return n_jobs if n_jobs > 0 else max(count_cores() + 1 + n_jobs, 1)
