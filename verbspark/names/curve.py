"""The name tagger's learning curve: span F1 by training size, with and without clusters."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.base.errors import VerbsparkError
from verbspark.names.columns import Text
from verbspark.names.scores import score_tagger
from verbspark.names.settings import TaggerSettings
from verbspark.names.training import train_tagger

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CurvePoint:
    """The field names are those of `names curve --json`."""

    words: int
    f1: float
    f1_with_clusters: float | None


def compute_learning_curve(
    train: Text,
    test: Text | None = None,
    paths: pa.Table | None = None,
    settings: TaggerSettings | None = None,
    sizes: Sequence[int] | None = None,
    seed: int = 0,
) -> list[CurvePoint]:
    """Train on nested samples of `train`, of `sizes` words, and score each tagger on `test`.

    `test` defaults to the last tenth of `train`. `paths` are Brown clusters, and `seed` shuffles
    the sentences.
    """
    sentence_count = len(train.offsets) - 1
    if test is None:
        if sentence_count < 10:
            raise VerbsparkError(f"{sentence_count} sentences are too few to hold out a tenth")
        # Contiguous, because a random sample would share documents, and so names, with `train`.
        held_out = np.arange(sentence_count - sentence_count // 10, sentence_count)
        test, sentence_count = train.take(held_out), held_out[0]
    order = np.random.default_rng(abs(seed)).permutation(sentence_count)
    word_counts = np.cumsum(np.diff(train.offsets)[order])
    max_size = word_counts[-1]
    target_sizes = np.minimum(sizes or [max_size // 3**step for step in range(4)], max_size)

    def compute_f1(sample: Text, clusters: pa.Table | None) -> float:
        return score_tagger(train_tagger(sample, clusters, settings), test)["all"].f1

    points = []
    for last_index in np.unique(np.searchsorted(word_counts, target_sizes)):
        log.info("curve: training on %s words", f"{word_counts[last_index]:,}")
        sample = train.take(np.sort(order[: last_index + 1]))
        f1 = compute_f1(sample, None)
        f1_with_clusters = None if paths is None else compute_f1(sample, paths)
        points.append(CurvePoint(int(word_counts[last_index]), f1, f1_with_clusters))
    return points


def format_curve(points: Sequence[CurvePoint]) -> Iterator[str]:
    """Yield a tab-separated header, and a line for each of `points`."""
    has_clusters = points[0].f1_with_clusters is not None
    yield "words\tF1" + "\tF1 with clusters\tfewer errors" * has_clusters
    for point in points:
        line = f"{point.words}\t{point.f1:.2f}"
        if point.f1_with_clusters is not None:
            error_reduction = (point.f1_with_clusters - point.f1) / max(100 - point.f1, 1e-9)
            line += f"\t{point.f1_with_clusters:.2f}\t{error_reduction:.1%}"
        yield line


def plot_curve(axes: Any, points: Sequence[CurvePoint]) -> None:
    """Plot `points` on the Matplotlib `axes`."""
    sizes = [point.words for point in points]
    if points[0].f1_with_clusters is not None:
        axes.plot(sizes, [point.f1_with_clusters for point in points], "o-", label="with clusters")
    axes.plot(sizes, [point.f1 for point in points], "s--", label="without clusters")
    axes.set(xscale="log", xlabel="labelled words", ylabel="span F1")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
