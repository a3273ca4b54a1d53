"""Compare log likelihood over time with a plain serial collapsed sampler of the same model.

Both run on one core. The plot is written to `runs/bench/mixing.svg`.
"""

import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import pyplot
from scipy import sparse

from benchmarks import corpora
from benchmarks.measure import print_table
from benchmarks.tokens import Tokens, build_shared_settings
from verbspark.arrays.jit import jit_compile
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.driver import sample_topics_in_memory
from verbspark.senses.sampler.priors import Priors, compute_log_likelihood, summarize_counts
from verbspark.senses.sampler.settings import SamplerSettings

SHARD_COUNTS = (1, 2, 4, 256)

Curve = list[tuple[float, float]]  # (seconds, log likelihood per instance)


@jit_compile
def _run_serial_sweep(
    bags: Bags,
    topics: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    channels: np.ndarray,
    priors: Priors,
    beta_sums: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Resample each instance from its full conditional. Topic -1 means unassigned."""
    weights, first_verb_row = np.empty(len(priors.alpha)), len(channels)
    for i in range(len(topics)):
        verb_row = first_verb_row + bags.verbs[i]
        bag = bags.features[bags.offsets[i] : bags.offsets[i + 1]]
        if topics[i] < 0:
            topics[i] = rng.integers(0, len(weights))
        else:
            counts[verb_row, topics[i]] -= 1
            for feature in bag:
                counts[feature, topics[i]] -= 1
                totals[channels[feature], topics[i]] -= 1
            for k in range(len(weights)):
                weights[k] = counts[verb_row, k] + priors.alpha[k]
            for j, feature in enumerate(bag):
                channel, numerator, denominator = channels[feature], 0.0, 0.0
                for earlier_feature in bag[:j]:
                    numerator += earlier_feature == feature
                    denominator += channels[earlier_feature] == channel
                numerator += priors.beta[channel]
                denominator += beta_sums[channel]
                for k in range(len(weights)):
                    weights[k] *= (counts[feature, k] + numerator) / (
                        totals[channel, k] + denominator
                    )
            target, topic = rng.random() * weights.sum(), 0
            while topic < len(weights) - 1 and target >= weights[topic]:
                target -= weights[topic]
                topic += 1
            topics[i] = topic
        counts[verb_row, topics[i]] += 1
        for feature in bag:
            counts[feature, topics[i]] += 1
            totals[channels[feature], topics[i]] += 1


def trace_serial_sampler(bags: Bags, priors: Priors, sweep_count: int) -> Curve:
    bags = bags.take(np.repeat(np.arange(len(bags.verbs)), bags.counts * (bags.lengths > 0)))
    bags = bags.take(np.argsort(bags.verbs, kind="stable"))
    topics = np.full(len(bags.verbs), -1)
    channels = priors.find_channels(np.arange(priors.feature_count))
    counts = np.zeros((priors.feature_count + bags.verbs.max() + 1, priors.topic_count), np.int32)
    totals, rng = np.zeros((len(priors.beta), priors.topic_count)), np.random.default_rng(0)
    state = bags, topics, counts, totals, channels, priors, priors.beta_sums, rng
    _run_serial_sweep(*state)
    curve, seconds = [], 0.0
    for sweep in range(1, sweep_count + 1):
        start_time = time.perf_counter()
        _run_serial_sweep(*state)
        seconds += time.perf_counter() - start_time
        if sweep < 10 or sweep % 10 == 0 or sweep == sweep_count:
            channel_totals, row_terms = summarize_counts(sparse.csr_array(counts), 0, priors)
            log_likelihood = compute_log_likelihood(row_terms, channel_totals, priors)
            curve.append((seconds, log_likelihood / len(topics)))
    return curve


def trace_sharded_sampler(bags: Bags, priors: Priors, settings: SamplerSettings) -> Curve:
    curve = []
    warm_up_settings = dataclasses.replace(settings, sweeps=1, shards=1)
    sample_topics_in_memory(bags, priors, warm_up_settings)  # compiles the kernel
    sample_topics_in_memory(
        bags,
        priors,
        settings,
        on_progress=lambda row: curve.append((time.perf_counter(), row["log_likelihood"])),
    )
    return [(timestamp - curve[0][0], value) for timestamp, value in curve[1:]]


def compare_samplers(preset: str, axes: Any) -> Iterator[list[Any]]:
    settings = build_shared_settings(preset, learn_priors=False)
    tokens = Tokens.from_run(corpora.extract_english(), settings)
    bags, priors = tokens.bags, tokens.build_priors(settings)
    curves = {"plain serial": trace_serial_sampler(bags, priors, settings.sweeps)}
    unskipped_settings = dataclasses.replace(settings, shards=2, max_visit_interval=1)
    curves["2 shards, no skipping"] = trace_sharded_sampler(bags, priors, unskipped_settings)
    for shard_count in SHARD_COUNTS:
        name = f"{shard_count} shard" + "s" * (shard_count > 1)
        shard_settings = dataclasses.replace(settings, shards=shard_count)
        curves[name] = trace_sharded_sampler(bags, priors, shard_settings)
    baseline = curves["plain serial"][-1][1]
    for name, curve in curves.items():
        seconds, value = curve[-1]
        axes.plot(*np.transpose(curve), label=name)
        yield [preset, name, seconds, f"{value:.3f}", f"{(value - baseline) / -baseline:+.2%}"]
    axes.set(title=preset, xscale="log", xlabel="seconds", ylim=(baseline * 1.08, baseline * 0.985))


def main() -> None:
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    header = ["model", "sampler", "seconds", "log likelihood", "relative to serial"]
    cases = zip(("paper", "default"), panels, strict=True)
    print_table("Mixing", header, (row for case in cases for row in compare_samplers(*case)))
    panels[0].set_ylabel("log likelihood per instance")
    panels[0].legend(loc="lower right", fontsize="small")
    with pyplot.rc_context({"svg.fonttype": "none"}):
        path = corpora.WORK_DIRECTORY / "mixing.svg"
        figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
