"""The rules that relabel one verb's instances. Their fields are JSON values.

A rule refers to a sense by its *working index*: first the senses of the wrapped model, and then
those that edits create. A `source` of None is every sense of the verb.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import softmax

from verbspark.arrays.embedding import normalize_rows, quantize_vectors
from verbspark.arrays.lookup import Lookup
from verbspark.arrays.strings import decode_dictionary
from verbspark.senses.arguments import Arguments
from verbspark.senses.interface import InstanceEmbedder, TrainingLabels

# A split does not override a label of a higher priority.
SIMILAR, LISTED, SENTENCE = range(3)
_TEMPERATURE = 0.1  # of the softmax that converts cosines to a probability


class VerbLabels:
    """The mutable labels of `batch`, which has one verb. An unlabelled row has the sense -1."""

    def __init__(
        self, batch: pa.RecordBatch, labels: TrainingLabels, embedder: InstanceEmbedder | None
    ) -> None:
        self.batch, self.embedder = batch, embedder
        self.senses, self.probabilities, self.weights = map(np.array, labels)
        self.priorities = np.full(len(batch), SIMILAR)
        self.donors = np.full(len(batch), -1)  # the sense that a split or move took the row from

    @cached_property
    def vectors(self) -> np.ndarray:
        """(rows, dimensions). Embedding may be expensive, so an unlabelled row's vector is zero."""
        assert self.embedder
        rows = np.flatnonzero(self.senses >= 0)
        embedded = self.embedder.embed_instances(self.batch.take(rows))
        vectors = np.zeros((len(self.batch), embedded.shape[1]), np.float32)
        vectors[rows] = quantize_vectors(embedded)
        return vectors

    def select_candidates(self, source: int | None, priority: int) -> np.ndarray:
        """Return a mask of the rows that a split of `source` with `priority` may relabel."""
        if source is None:
            return (self.senses >= 0) & (self.priorities <= priority)
        return (self.senses == source) & (self.priorities < SENTENCE)

    def relabel_rows(self, rows: Any, senses: Any, probabilities: Any, priority: int) -> None:
        old_senses = self.senses[rows]
        self.donors[rows] = np.where(old_senses == senses, self.donors[rows], old_senses)
        self.senses[rows], self.probabilities[rows] = senses, probabilities
        self.priorities[rows] = priority


@dataclass(frozen=True)
class MergeRule:
    sources: list[int]
    target: int

    def update_labels(self, labels: VerbLabels) -> None:
        labels.senses[np.isin(labels.senses, self.sources)] = self.target


@dataclass(frozen=True)
class SentenceRule:
    """Labels the verbs at `starts` in `texts` as `target`, or with None fixes their label."""

    texts: list[str]
    starts: list[int]
    target: int | None

    def update_labels(self, labels: VerbLabels) -> None:
        mask = match_sentences(labels.batch, self.texts, self.starts)
        if self.target is None:
            labels.priorities[mask] = SENTENCE
            return
        is_unsampled = mask & (labels.senses < 0)
        labels.weights[is_unsampled] = labels.batch["count"].to_numpy()[is_unsampled]
        labels.relabel_rows(mask, self.target, 1.0, SENTENCE)


@dataclass(frozen=True)
class FillerRule:
    """Takes the instances that have `fillers[i]` in `slots[i]`, with `probabilities[i]`."""

    source: int | None
    target: int
    slots: list[str]
    fillers: list[str]
    probabilities: list[float]
    priority: int

    def update_labels(self, labels: VerbLabels) -> None:
        arguments, scores = Arguments.from_batch(labels.batch), np.zeros(len(labels.batch))
        lookup = Lookup(pa.array(self.slots, pa.string()), pa.array(self.fillers, pa.string()))
        indices = lookup.find_indices(arguments.slots, arguments.fillers)
        rows = arguments.instance_indices
        np.maximum.at(scores, rows, np.append(self.probabilities, 0)[indices])
        mask = (scores > 0) & labels.select_candidates(self.source, self.priority)
        labels.relabel_rows(mask, self.target, scores[mask], self.priority)


@dataclass(frozen=True)
class FrameRule:
    """Takes the instances whose result of `build_frame_keys` is in `keys`."""

    source: int | None
    target: int
    keys: list[str]

    def update_labels(self, labels: VerbLabels) -> None:
        batch = labels.batch
        patterns = Arguments.from_batch(batch).compute_patterns()
        keys = build_frame_keys(patterns, batch["particle"], batch["voice"])
        mask = np.asarray(pc.is_in(keys, pa.array(self.keys, pa.string())))
        mask = mask & labels.select_candidates(self.source, LISTED)
        labels.relabel_rows(mask, self.target, 1.0, LISTED)


@dataclass(frozen=True)
class NearestMeanRule:
    """Gives an instance `targets[i]` if `means[i]` has the highest dot product with its vector.

    An instance keeps its sense if one of `rest_means` has a higher one.
    """

    source: int | None
    targets: list[int]
    means: list[list[float]]
    rest_means: list[list[float]]

    @classmethod
    def from_examples(
        cls,
        source: int | None,
        examples: dict[int, np.ndarray],
        counterexamples: Sequence[np.ndarray] = (),
        rest: VerbLabels | None = None,
    ) -> Self:
        """Fit to the vectors (examples, dimensions) of each target, and of `counterexamples`.

        `rest` is a weighted sample of the verb's instances, whose mean in `source` also competes.
        """
        means, rest_means = (
            [normalize_rows(vectors.sum(axis=0, keepdims=True))[0].tolist() for vectors in groups]
            for groups in (examples.values(), counterexamples)
        )
        if rest is not None and (mask := rest.select_candidates(source, SIMILAR)).any():
            mean = np.average(rest.vectors[mask], axis=0, weights=rest.weights[mask].astype(float))
            # The mean of many instances is less noisy than that of a few examples, and would
            # usually be nearer. So divide it by the expected norm of a mean of equally few.
            square, example_count = mean @ mean, np.mean(list(map(len, examples.values())))
            expected_norm = np.sqrt(square + (1 - square) / example_count)
            rest_means.append(quantize_vectors(mean / expected_norm).tolist())
        return cls(source, list(examples), means, rest_means)

    def update_labels(self, labels: VerbLabels) -> None:
        rows = np.flatnonzero(labels.select_candidates(self.source, SIMILAR))
        if not len(rows):
            return
        scores = labels.vectors[rows] @ np.array([*self.means, *self.rest_means], np.float32).T
        nearest = scores.argmax(axis=1)
        probabilities = softmax(scores.astype(float) / _TEMPERATURE, axis=1).max(axis=1)
        mask = nearest < len(self.targets)
        targets = np.array(self.targets)[nearest[mask]]
        labels.relabel_rows(rows[mask], targets, probabilities[mask], SIMILAR)


Rule = MergeRule | SentenceRule | FillerRule | FrameRule | NearestMeanRule
# The keys are stored.
RULE_TYPES: dict[str, type[Rule]] = {
    "merge": MergeRule,
    "sentence": SentenceRule,
    "filler": FillerRule,
    "frame": FrameRule,
    "nearest mean": NearestMeanRule,
}


def match_sentences(batch: pa.RecordBatch, texts: list[str], starts: list[int]) -> np.ndarray:
    """Return a mask of the rows of `batch` whose verb is at `starts[i]` in `texts[i]`."""
    lookup = Lookup(pa.array(texts, pa.string()), pa.array(starts, pa.int32()))
    return lookup.find_indices(batch["text"], batch["start"].fill_null(0)) >= 0


def build_frame_keys(patterns: pa.Array, particles: pa.Array, voices: pa.Array) -> pa.Array:
    """Return a string that identifies each row's frame. A frame does not depend on the subject."""
    patterns, particles, voices = (
        decode_dictionary(column).cast(pa.string()).fill_null("")
        for column in (patterns, particles, voices)
    )
    complements = pc.replace_substring_regex(patterns, r"^(subj(/|$))+|/subj\b", "")
    is_passive = pc.equal(voices, "passive").cast(pa.string())
    return pc.binary_join_element_wise(complements, particles, is_passive, "\t")
