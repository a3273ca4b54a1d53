"""Diagnostics of a count model that need no gold labels: its trace and its topics."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.base.plurals import format_count
from verbspark.base.terminal_text import sanitize_text
from verbspark.base.text_tables import align_columns
from verbspark.runtime.engine import Broadcast
from verbspark.runtime.reducers import SumReducer
from verbspark.senses.count_models.model import CountModel
from verbspark.senses.interface import InstanceSource

TOP_FEATURE_COUNT = 10
_COLUMN_FORMATS = {
    "topic": "",
    "instances": ",",
    "alpha": ".3g",
    "coherence": ".1f",
    "exclusivity": ".3f",
}


def compute_topic_diagnostics(
    model: CountModel,
    instances: InstanceSource,
    trace: Sequence[Mapping[str, Any]],
    *,
    has_learnt_priors: bool = False,
    held_out_scores: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the result of `diagnose --json` for `model`, its training `instances` and `trace`."""
    return {
        "trace": [{key: row[key] for key in ("sweeps", "log_likelihood")} for row in trace],
        "learnt_priors": has_learnt_priors,
        "beta": model.topics.priors.beta.tolist(),
        "held_out": held_out_scores,
        "topics": list(_describe_topics(model, instances)),
    }


def compute_coherence(documents: Sequence[set[int]]) -> float:
    """Return Mimno et al.'s (2011) score, given the `documents` of each top feature in order."""
    pairs = combinations(documents, 2)
    return float(sum(np.log((len(first & later) + 1) / len(first)) for first, later in pairs))


def _describe_topics(model: CountModel, instances: InstanceSource) -> Iterator[dict[str, Any]]:
    """Yield the non-empty topics, largest first."""
    counts = sparse.csr_array(model.topics.feature_counts.T, dtype=float)
    top_features = [
        counts.indices[start:end][
            np.argsort(-counts.data[start:end], kind="stable")[:TOP_FEATURE_COUNT]
        ]
        for start, end in pairwise(counts.indptr)
    ]
    is_top = np.zeros(counts.shape[1], bool)
    is_top[np.concatenate(top_features)] = True
    map_batch = partial(_find_occurrences, instances.engine.broadcast((model, is_top)))
    reducers = {"cells": SumReducer(("feature", "document"))}
    cells = instances.to_batches().aggregate(map_batch, reducers)["cells"]
    bounds = np.searchsorted(cells["feature"].to_numpy(), np.arange(1, len(is_top)))
    documents = [set(part.tolist()) for part in np.split(cells["document"].to_numpy(), bounds)]
    probabilities = sparse.diags_array(1 / np.maximum(counts.sum(axis=1), 1)) @ counts
    probability_sums = probabilities.sum(axis=0)
    sizes, table = model.topics.verb_counts.sum(axis=0), model.features.table
    names = list(map("{}:{}".format, table["slot"].to_pylist(), table["filler"].to_pylist()))
    for topic in np.argsort(-sizes, kind="stable").tolist():
        if len(features := top_features[topic]):
            topic_probabilities = probabilities[np.full_like(features, topic), features]
            yield {
                "topic": topic,
                "instances": int(sizes[topic]),
                "alpha": float(model.topics.priors.alpha[topic]),
                "coherence": compute_coherence([documents[feature] for feature in features]),
                "exclusivity": float(np.mean(topic_probabilities / probability_sums[features])),
                "features": [names[feature] for feature in features],
            }


def _find_occurrences(broadcast: Broadcast, batch: pa.RecordBatch) -> dict[str, pa.Table]:
    model, is_top = broadcast.value
    bags = model.encode_batch(batch).bags
    documents = np.repeat(bags.verbs, bags.lengths)
    cells = {"feature": bags.features, "document": documents, "count": np.ones(len(documents))}
    return {"cells": pa.table(cells).filter(is_top[bags.features] & (documents >= 0))}


def format_topic_diagnostics(diagnostics: Mapping[str, Any], max_rows: int | None) -> str:
    """Format the result of `compute_topic_diagnostics`, listing at most `max_rows` topics."""
    trace = [[f"{row['sweeps']}", f"{row['log_likelihood']:.4f}"] for row in diagnostics["trace"]]
    sections = [align_columns([["sweeps", "log likelihood per instance"], *trace])]
    if scores := diagnostics["held_out"]:
        sections.append(
            f"Held out: {scores['instances']:,} instances ({scores['coverage']:.1f}% of those with "
            f"arguments), log likelihood {scores['log_likelihood']:.4f} each.\n"
            f"Perplexity per feature {scores['perplexity']:,.1f}; "
            f"with one topic, {scores['one_topic_perplexity']:,.1f}."
        )
    topics, beta = diagnostics["topics"], ", ".join(f"{v:.3g}" for v in diagnostics["beta"])
    origin = "learnt" if diagnostics["learnt_priors"] else "fixed"
    sections.append(
        f"{format_count(len(topics), 'topic')} in use. The priors were {origin}; β = {beta}."
    )
    listed = topics[:max_rows]
    rows = [[format(topic[key], spec) for key, spec in _COLUMN_FORMATS.items()] for topic in listed]
    lines = align_columns([list(_COLUMN_FORMATS), *rows]).split("\n")
    features = ["top features", *(" ".join(topic["features"][:5]) for topic in listed)]
    sections.append("\n".join(map("{}   {}".format, lines, map(sanitize_text, features))))
    if len(listed) < len(topics):
        sections.append(f"--all prints the {len(topics) - len(listed):,} smaller topics too.")
    return "\n\n".join(sections)
