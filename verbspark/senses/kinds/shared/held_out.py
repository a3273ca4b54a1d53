"""The likelihood of held-out instances under shared topics."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.engine import Broadcast, Engine
from verbspark.senses.count_models.model import CountModel
from verbspark.senses.interface import HeldOutMapper


def score_held_out(
    engine: Engine, model: CountModel, map_held_out: HeldOutMapper
) -> dict[str, Any]:
    """Score held-out features given their verbs, under `model` and under a one-topic baseline."""
    priors, counts = model.topics.priors, model.topics.feature_counts.sum(axis=1)
    channels = priors.find_channels(np.arange(priors.feature_count))
    smoothed = counts + priors.beta[channels]
    baseline_log_probabilities = np.log(smoothed / np.bincount(channels, smoothed)[channels])
    broadcast = engine.broadcast((model, baseline_log_probabilities))
    sums = sum(map_held_out(partial(_sum_batch, broadcast)), np.zeros(5))
    instance_count, known_count, feature_count, log_likelihood, baseline_log_likelihood = sums
    if not feature_count:
        raise VerbsparkError("the held-out corpus has no argument of a verb that the model knows")
    return {
        "instances": int(known_count),
        "coverage": 100 * known_count / instance_count,
        "log_likelihood": log_likelihood / known_count,
        "perplexity": np.exp(-log_likelihood / feature_count),
        "one_topic_perplexity": np.exp(-baseline_log_likelihood / feature_count),
    }


def _sum_batch(broadcast: Broadcast, batch: pa.RecordBatch) -> np.ndarray:
    model, baseline_log_probabilities = broadcast.value
    bags = model.encode_batch(batch).bags
    posterior = model.compute_posterior(bags)
    weights = bags.counts * (posterior.senses >= 0) * (bags.lengths > 0)
    return np.array(
        [
            bags.counts @ (bags.lengths > 0),
            weights.sum(),
            weights @ bags.lengths,
            weights @ posterior.log_likelihoods,
            np.repeat(weights, bags.lengths) @ baseline_log_probabilities[bags.features],
        ]
    )
