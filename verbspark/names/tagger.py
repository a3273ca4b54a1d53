"""A linear-chain name tagger: its parameters, their serialization, and Viterbi decoding."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from verbspark.arrays.jit import jit_compile
from verbspark.arrays.lookup import Lookup
from verbspark.names.features import FeatureExtractor
from verbspark.runtime.storage import Location
from verbspark.runtime.store import Store

STAGE = "names"
_BATCH_SENTENCES = 20_000
_IOBES_TO_IOB2 = {"S": "B", "E": "I"}


class NameTagger:
    """`weights` (features, tags) has a row for each of the feature `hashes` (features,).

    `transitions` is (tags, next tags). `tags` are IOB2 or IOBES, which adds E-X for the last word
    of a name and S-X for a one-word name. `paths` are the Brown clusters used in training, if any.
    """

    def __init__(
        self,
        tags: Sequence[str],
        hashes: np.ndarray,
        weights: np.ndarray,
        transitions: np.ndarray,
        paths: pa.Table | None,
    ) -> None:
        self.tags, self.hashes, self.transitions = list(tags), hashes, transitions
        self.weights = np.ascontiguousarray(weights, np.float32)
        self.extractor = FeatureExtractor(paths)
        self._lookup = Lookup(pa.array(hashes))
        # I-X and E-X may only follow B-X or I-X.
        self._start_scores = np.array([-np.inf if tag[0] in "IE" else 0.0 for tag in tags])
        can_continue = np.array([[a[0] in "BI" and a[2:] == b[2:] for b in tags] for a in tags])
        self._transition_scores = transitions + np.where(can_continue, 0.0, self._start_scores)

    def tag(self, words: pa.Array, offsets: np.ndarray) -> list[str]:
        """Return an IOB2 tag for each word. Sentence i is `words[offsets[i] : offsets[i + 1]]`."""
        iob2_tags = [_IOBES_TO_IOB2.get(tag[0], tag[0]) + tag[1:] for tag in self.tags]
        return np.array(iob2_tags, object)[self._predict_tag_indices(words, offsets)].tolist()

    def predict_entity_types(self, words: pa.Array, offsets: np.ndarray) -> pa.DictionaryArray:
        """Return the entity type of each of `words`, or null. `offsets` is as for `tag`."""
        types = pa.array([tag[2:] or None for tag in self.tags], pa.string()).dictionary_encode()
        return types.take(self._predict_tag_indices(words, offsets))

    def _predict_tag_indices(self, words: pa.Array, offsets: np.ndarray) -> np.ndarray:
        tag_indices = np.zeros(len(words), np.int32)
        for first_sentence in range(0, len(offsets) - 1, _BATCH_SENTENCES):
            bounds = offsets[first_sentence : first_sentence + _BATCH_SENTENCES + 1]
            start, end = int(bounds[0]), int(bounds[-1])
            batch_offsets = bounds.astype(np.int64) - start
            scores = np.zeros((end - start, len(self.tags)), np.float32)
            for hashes in self.extractor.compute_features(words[start:end], batch_offsets):
                _add_weights(scores, self.weights, self._lookup.find_indices(pa.array(hashes)))
            tag_indices[start:end] = decode_viterbi(
                scores, batch_offsets, self._start_scores, self._transition_scores
            )
        return tag_indices

    def to_tables(self) -> dict[str, pa.Table]:
        """Return the tables that `load` reads, by file stem."""
        paths = self.extractor.paths
        return {
            "weights": pa.table([self.hashes, *self.weights.T], ["feature", *self.tags]),
            "transitions": pa.table(list(self.transitions.T), self.tags),
        } | ({} if paths is None else {"clusters": paths})

    @classmethod
    def load(cls, location: Location) -> "NameTagger":
        """Read the model that `names train` wrote to the directory `location`."""
        store = Store(location)
        tables = {
            PurePosixPath(name).stem: store.directory.read_table(name)
            for name in store.require_stage(STAGE)["files"]
        }
        hashes, *weights = tables["weights"].columns
        return cls(
            tables["transitions"].column_names,
            hashes.to_numpy(),
            np.column_stack(weights),
            np.column_stack(tables["transitions"].columns),
            tables.get("clusters"),
        )


@jit_compile
def _add_weights(scores: np.ndarray, weights: np.ndarray, feature_indices: np.ndarray) -> None:
    """Add `weights[feature_indices]` to `scores` in place, skipping negative indices."""
    for token, feature in enumerate(feature_indices):
        if feature >= 0:
            for tag in range(scores.shape[1]):
                scores[token, tag] += weights[feature, tag]


@jit_compile
def decode_viterbi(
    scores: np.ndarray, offsets: np.ndarray, start_scores: np.ndarray, transitions: np.ndarray
) -> np.ndarray:
    """Return the tag indices (tokens,) that maximize each sentence's total score.

    `scores` is (tokens, tags), `offsets` (sentences + 1,), `start_scores` (tags,) and
    `transitions` (tags, next tags).
    """
    token_count, tag_count = scores.shape
    tag_indices = np.zeros(token_count, np.int32)
    backpointers = np.zeros((token_count, tag_count), np.int32)
    path_scores, previous_scores = np.zeros(tag_count), np.zeros(tag_count)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for token in range(start, end):
            path_scores, previous_scores = previous_scores, path_scores
            for tag in range(tag_count):
                max_score = start_scores[tag] if token == start else -np.inf
                for previous_tag in range(0 if token == start else tag_count):
                    if previous_scores[previous_tag] + transitions[previous_tag, tag] > max_score:
                        max_score = previous_scores[previous_tag] + transitions[previous_tag, tag]
                        backpointers[token, tag] = previous_tag
                path_scores[tag] = max_score + scores[token, tag]
        path_tag = np.argmax(path_scores)
        for token in range(end - 1, start - 1, -1):
            tag_indices[token] = path_tag
            path_tag = backpointers[token, path_tag]
    return tag_indices
