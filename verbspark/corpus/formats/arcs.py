"""Build dependency trees from lists of arcs, as CoreNLP and Concrete store them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.corpus.report import RecordError, build_record_errors

NO_PARSE_REASON = "the sentence has no parse"


class Arcs(NamedTuple):
    """Arrays of shape (arcs,). Token ids start at 1 in each sentence; governor 0 is the root."""

    sentence_indices: np.ndarray
    governors: np.ndarray
    dependents: np.ndarray
    labels: pa.DictionaryArray


class Trees(NamedTuple):
    heads: np.ndarray  # (tokens,)
    labels: pa.DictionaryArray  # (tokens,)
    invalid_sentences: dict[str, np.ndarray]  # sentence indices, by rejection reason


def build_trees(arcs: Arcs, offsets: np.ndarray) -> Trees:
    """Select each token's head from `arcs`: of several, the one nearest the root.

    `offsets` (sentences + 1,) holds the index of each sentence's first token.
    """
    lengths = np.diff(offsets)
    max_ids, id_offsets = lengths[arcs.sentence_indices], offsets[arcs.sentence_indices] - 1
    in_range = (arcs.governors >= 0) & (arcs.governors <= max_ids)
    in_range &= (arcs.dependents >= 1) & (arcs.dependents <= max_ids)
    # A self-loop links a word to its copy node.
    candidates = np.flatnonzero(in_range & (arcs.governors != arcs.dependents))
    children = (id_offsets + arcs.dependents)[candidates]

    head_arcs = np.full(offsets[-1], -1)
    head_arcs[children[::-1]] = candidates[::-1]
    if np.count_nonzero(head_arcs >= 0) < len(candidates):  # breadth-first search from the root
        parents = np.where(arcs.governors > 0, id_offsets + arcs.governors, -1)[candidates]
        visited = np.append(head_arcs < 0, True)
        while len(frontier := np.flatnonzero(visited[parents] & ~visited[children])[::-1]):
            head_arcs[children[frontier]], visited[children[frontier]] = candidates[frontier], True
            pending = ~visited[children]
            candidates, parents, children = candidates[pending], parents[pending], children[pending]

    has_arcs = np.bincount(arcs.sentence_indices, minlength=len(lengths)) > 0
    invalid_sentences = {
        "an arc's end is not a word of the sentence": arcs.sentence_indices[~in_range],
        NO_PARSE_REASON: np.flatnonzero(~has_arcs & (lengths > 1)),
    }
    labels = columns.fill_null(columns.take_rows(arcs.labels, head_arcs))
    return Trees(np.append(arcs.governors, 0)[head_arcs], labels, invalid_sentences)


def build_sentence_errors(
    invalid_sentences: dict[str, np.ndarray], positions: np.ndarray, lines: np.ndarray
) -> list[RecordError]:
    """Locate `invalid_sentences`, as in `Trees`, by `positions` and `lines` (sentences,)."""
    return [
        error
        for reason, indices in invalid_sentences.items()
        for error in build_record_errors(positions[indices], lines[indices], reason)
    ]
