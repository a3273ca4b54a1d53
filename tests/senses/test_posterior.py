import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.posterior import FeatureDistributions, VerbMixtures, predict_senses
from verbspark.senses.sampler.priors import Priors, summarize_counts


def compute_reference_log_weights(counts, verb_counts, priors, verb, bag):
    """Return log P(topic, `bag`) by the chain rule, adding each feature to `counts` in order."""
    counts, channels = counts.astype(float), priors.find_channels(np.arange(priors.feature_count))
    prior = (verb_counts[verb] + priors.alpha) * (verb_counts[verb] > 0)
    with np.errstate(divide="ignore"):
        log_weights = np.log(prior / prior.sum())
    for feature in bag:
        smoothed = counts[channels == channels[feature]] + priors.beta[channels[feature]]
        log_weights += np.log(
            (counts[feature] + priors.beta[channels[feature]]) / smoothed.sum(axis=0)
        )
        counts[feature] += 1
    return log_weights


@pytest.mark.parametrize(("seed", "max_count"), [(0, 5), (1, 1000), (2, 2**40)])
def test_the_posterior_follows_the_chain_rule(seed, max_count):
    rng, topic_count, verb_count = np.random.default_rng(seed), 40, 5
    priors = Priors(rng.uniform(0.05, 1, topic_count), np.array([0.3, 0.01]), np.array([30, 20]))
    is_nonzero = rng.random((50, topic_count)) < rng.choice([0.03, 0.8], (50, 1))
    counts = rng.integers(1, max_count, (50, topic_count)) * is_nonzero
    verb_counts = rng.integers(1, max_count, (verb_count, topic_count)) * (
        rng.random((verb_count, topic_count)) < 0.3
    )
    senses = np.arange(verb_count)[:, None] * 4 + rng.integers(4, size=verb_counts.shape)
    lengths = rng.choice([0, 1, 2, 2, 3, 12, 13, 300], 200)
    features = [rng.integers(50, size=length).tolist() for length in lengths]
    bags = Bags.from_lists(rng.integers(-1, verb_count, 200), features)

    matrix = sparse.csr_array(counts)
    totals = summarize_counts(matrix, 0, priors)[0] + priors.beta_sums[:, None]
    mixtures = VerbMixtures.from_counts(
        sparse.csr_array(verb_counts), priors.alpha, senses[verb_counts > 0]
    )
    predictions = predict_senses(
        bags, mixtures, FeatureDistributions.from_counts(matrix, priors, totals)
    )

    for verb, bag, sense, probability, log_likelihood, cell in zip(
        bags.verbs, features, *predictions, strict=True
    ):
        if verb < 0:
            assert sense == cell == -1
            continue
        log_weights = compute_reference_log_weights(counts, verb_counts, priors, verb, bag)
        posterior = np.bincount(senses[verb], np.exp(log_weights - logsumexp(log_weights)))
        assert log_likelihood == pytest.approx(logsumexp(log_weights), rel=1e-6, abs=1e-9)
        assert probability == pytest.approx(posterior[sense], rel=1e-4)
        assert probability == pytest.approx(posterior.max(), rel=1e-4)
        cell_verb, topic = np.argwhere(verb_counts)[cell]
        assert (cell_verb, senses[verb, topic]) == (verb, sense)
        assert log_weights[topic] == pytest.approx(log_weights[senses[verb] == sense].max())
