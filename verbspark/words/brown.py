"""Brown clustering (Brown et al. 1992) over a window of clusters, as in Liang (2005).

The most frequent words start as singleton clusters. Each further word is inserted as one more
cluster, and the two clusters whose union loses the least mutual information are merged. Merging
until one cluster remains gives the tree.

With n the bigram counts between clusters, u the word counts and r a cluster's bigram total inside
the window, the objective is Σ n[c,d] log n[c,d] - Σ r[c] log u[c].

Only lower bounds on the pairwise losses are maintained. A loss is recomputed when its bound falls
below the current minimum, so the merges are exact:

- Inserting a word lowers no loss.
- A merge with loss L lowers the losses of the merged cluster by at most L.
- It lowers the loss of two other clusters by at most the terms of L that their counts supply.

The cost per word is therefore O(clusters · adjacent clusters), not O(clusters²).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_compile, jit_inline
from verbspark.base.progress import Progress

_LOG_TABLE_SIZE = 2**20
_STEPS_PER_PROGRESS_UPDATE = 1000


class _Window(NamedTuple):
    """Per-slot state. There is one more slot than clusters; a free slot has a word count of 0."""

    pair_counts: np.ndarray  # (2, slots, slots) n, and its transpose
    word_counts: np.ndarray  # u
    bigram_totals: np.ndarray  # r
    slack: np.ndarray  # upper bound on how far merges have lowered a slot's losses
    bounds: np.ndarray  # bounds[c, d] - slack[c] - slack[d] <= loss(c, d)
    keys: np.ndarray  # (keys[c] + keys[d]) / 2 <= loss(c, d)
    representatives: np.ndarray  # the most frequent word of each slot
    log_table: np.ndarray


def brown_merges(bigrams: sparse.csr_array, counts: np.ndarray, clusters: int) -> np.ndarray:
    """Return the merges in order, as (words - 1, 2). A cluster's id is its most frequent word.

    Words are numbered by descending `counts` (words,), and `bigrams[a, b]` is how often b follows
    a. The last `clusters - 1` merges form the tree.
    """
    word_count, slot_count = len(counts), min(clusters, len(counts)) + 1
    window = _Window(
        pair_counts=np.zeros((2, slot_count, slot_count), np.int64),
        word_counts=np.zeros(slot_count, np.int64),
        bigram_totals=np.zeros(slot_count, np.int64),
        slack=np.zeros(slot_count),
        bounds=np.full((slot_count, slot_count), np.inf),
        keys=np.full(slot_count, np.inf),
        representatives=np.zeros(slot_count, np.int64),
        log_table=_build_log_table(_LOG_TABLE_SIZE),
    )
    # Row w holds the lower-numbered words that follow w, then those that precede it.
    lower = sparse.hstack([sparse.tril(bigrams), sparse.tril(bigrams.T, -1)], format="csr")
    adjacency = tuple(array.astype(np.int64) for array in (lower.indptr, lower.indices, lower.data))
    counts, parents = counts.astype(np.int64), np.arange(word_count)
    word_slots = np.zeros(word_count, np.int64)
    merges = np.zeros((max(word_count - 1, 0), 2), np.int64)
    step_count = word_count + slot_count - 2
    with Progress("brown", step_count, "steps") as progress:
        for start in range(0, step_count, _STEPS_PER_PROGRESS_UPDATE):
            end = min(start + _STEPS_PER_PROGRESS_UPDATE, step_count)
            _run_steps(window, adjacency, counts, parents, word_slots, merges, start, end)
            progress.update(end)
    return merges


def compute_bit_strings(merges: np.ndarray, cluster_count: int) -> list[str]:
    """Return each word's path in the tree of the last `cluster_count - 1` rows of `merges`.

    The branch with the most frequent word is 0.
    """
    paths = [""] * (len(merges) + 1)
    for depth, (target, source) in enumerate(merges[::-1].tolist()):
        path = paths[target]
        paths[target], paths[source] = (
            (path + "0", path + "1") if depth < cluster_count - 1 else [path] * 2
        )
    return [path or "0" for path in paths]


def compute_mutual_information(bigrams: sparse.csr_array, labels: np.ndarray) -> float:
    """Return the mutual information, in bits, of the cluster `labels` (words,) in `bigrams`."""
    cells = bigrams.tocoo()
    pairs, shape = (labels[cells.row], labels[cells.col]), (labels.max() + 1,) * 2
    joint = sparse.coo_array((cells.data / cells.sum(), pairs), shape).tocsr().tocoo()
    independent = joint.sum(axis=1)[joint.row] * joint.sum(axis=0)[joint.col]
    return float(joint.data @ np.log2(joint.data / independent))


@jit_compile
def _build_log_table(size: int) -> np.ndarray:
    # Compiled because NumPy's log rounds differently on different CPUs.
    log_table = np.zeros(size)
    for x in range(1, size):
        log_table[x] = np.log(x)
    return log_table


@jit_compile
def _run_steps(
    window: _Window,
    adjacency: tuple[np.ndarray, np.ndarray, np.ndarray],
    counts: np.ndarray,
    parents: np.ndarray,
    word_slots: np.ndarray,
    merges: np.ndarray,
    start: int,
    end: int,
) -> None:
    """Run steps `start:end`. Each inserts a word, if any remain, and merges if the window is full.

    `parents` is a union-find forest over words, and `word_slots` maps its roots to slots.
    """
    offsets, neighbours, bigram_counts = adjacency
    word_count, slot_count = len(counts), len(window.word_counts)
    losses, representatives = np.empty(slot_count), window.representatives
    for step in range(start, end):
        min_loss, slot, target, source = np.inf, -1, -1, -1
        if step < word_count:
            slot = int(np.argmin(window.word_counts))
            word_slots[step], representatives[slot] = slot, step
            window.word_counts[slot] = counts[step]
            for cell in range(offsets[step], offsets[step + 1]):
                side = int(neighbours[cell] >= word_count)
                word = neighbours[cell] - side * word_count
                while parents[word] != word:
                    parents[word] = parents[parents[word]]
                    word = parents[word]
                other, count = word_slots[word], bigram_counts[cell]
                _add_count(window.pair_counts, window.bigram_totals, side, slot, other, count)
            target, source = _compute_slot_losses(window, slot, losses), slot
            min_loss = losses[target]
        if step >= slot_count - 1:
            min_loss, target, source = _find_best_merge(window, min_loss, target, source)
        # Most words are merged immediately, so their losses are never stored.
        if slot >= 0 and (step < slot_count - 1 or source != slot):
            for other in range(slot_count):
                bound = losses[other] + window.slack[slot] + window.slack[other]
                window.bounds[slot, other] = window.bounds[other, slot] = bound
            _set_key(window, slot, losses.min())
        if step >= slot_count - 1:
            if representatives[target] > representatives[source]:
                target, source = source, target
            merge_index = step - slot_count + 1
            merges[merge_index, 0] = parents[representatives[source]] = representatives[target]
            merges[merge_index, 1] = representatives[source]
            _merge_slots(window, target, source, min_loss)
            for other in range(slot_count if source != slot else 0):
                window.bounds[source, other] = window.bounds[other, source] = np.inf


@jit_inline
def _get_log(log_table: np.ndarray, x: int) -> float:
    return log_table[np.uint64(x)] if x < _LOG_TABLE_SIZE else np.log(x)


@jit_inline
def _compute_gain(log_table: np.ndarray, x: int, y: int) -> float:
    """Return the increase in Σ n log n when cells with counts `x` and `y` are merged."""
    merged_term = (x + y) * _get_log(log_table, x + y)
    return merged_term - x * _get_log(log_table, x) - y * _get_log(log_table, y)


@jit_inline
def _add_count(
    pair_counts: np.ndarray, bigram_totals: np.ndarray, side: int, slot: int, other: int, count: int
) -> None:
    """Add `count` to n[slot, other] if `side` is 0, or to n[other, slot] if it is 1."""
    pair_counts[side, slot, other] += count
    pair_counts[1 - side, other, slot] += count
    bigram_totals[slot] += count
    bigram_totals[other] += count


@jit_inline
def _compute_base_loss(
    pair_counts: np.ndarray,
    word_counts: np.ndarray,
    bigram_totals: np.ndarray,
    log_table: np.ndarray,
    c: int,
    d: int,
) -> float:
    """Return the loss of merging slots `c` and `d`, before subtracting row and column gains."""
    log_union = _get_log(log_table, word_counts[c] + word_counts[d])
    log_c, log_d = _get_log(log_table, word_counts[c]), _get_log(log_table, word_counts[d])
    loss = bigram_totals[c] * (log_union - log_c) + bigram_totals[d] * (log_union - log_d)
    cc, cd, dc = pair_counts[0, c, c], pair_counts[0, c, d], pair_counts[1, c, d]
    if cc or cd or dc:  # these four cells belong to both the rows and the columns
        dd = pair_counts[0, d, d]
        loss += (
            _compute_gain(log_table, cc, dc)
            + _compute_gain(log_table, cd, dd)
            - _compute_gain(log_table, cc + cd, dc + dd)
        )
    return loss


@jit_compile
def _compute_slot_losses(window: _Window, slot: int, losses: np.ndarray) -> int:
    """Fill `losses` (slots,) with the loss of merging `slot` with each slot; return the argmin."""
    pair_counts, word_counts = window.pair_counts, window.word_counts
    bigram_totals, log_table = window.bigram_totals, window.log_table
    for other in range(len(word_counts)):
        losses[other] = (
            _compute_base_loss(pair_counts, word_counts, bigram_totals, log_table, slot, other)
            if other != slot and word_counts[other] > 0
            else np.inf
        )
    for side in range(2):
        for neighbour in range(len(word_counts)):
            count = pair_counts[side, slot, neighbour]
            if count:
                other_counts = pair_counts[1 - side, neighbour]
                for other in range(len(word_counts)):
                    losses[other] -= _compute_gain(log_table, count, other_counts[other])
    return int(np.argmin(losses))


@jit_compile
def _find_best_merge(
    window: _Window, min_loss: float, target: int, source: int
) -> tuple[float, int, int]:
    """Return the minimum loss and its slots, starting from (`min_loss`, `target`, `source`)."""
    pair_counts, word_counts = window.pair_counts, window.word_counts
    bigram_totals, log_table = window.bigram_totals, window.log_table
    bounds, slack = window.bounds, window.slack
    for slot in range(len(word_counts)):
        if window.keys[slot] >= min_loss:
            continue
        key = np.inf
        for other in range(len(word_counts)):
            loss = bounds[slot, other] - slack[slot] - slack[other]
            if loss < min_loss:
                loss = _compute_base_loss(
                    pair_counts, word_counts, bigram_totals, log_table, slot, other
                )
                for side in range(2):
                    slot_row, other_row = pair_counts[side, slot], pair_counts[side, other]
                    for column in range(len(word_counts)):
                        if min(slot_row[column], other_row[column]):
                            loss -= _compute_gain(log_table, slot_row[column], other_row[column])
                bounds[slot, other] = bounds[other, slot] = loss + slack[slot] + slack[other]
                if loss < min_loss:
                    min_loss, target, source = loss, slot, other
            key = min(key, loss)
        _set_key(window, slot, key)
    return min_loss, target, source


@jit_compile
def _set_key(window: _Window, slot: int, key: float) -> None:
    """Set `key`, a lower bound on the losses of `slot`. No other key is lowered below `key`."""
    bounds, slack, keys = window.bounds[slot], window.slack, window.keys
    if key < np.inf:
        for other in range(len(keys)):
            keys[other] = min(keys[other], 2 * (bounds[other] - slack[slot] - slack[other]) - key)
    keys[slot] = key


@jit_compile
def _merge_slots(window: _Window, target: int, source: int, loss: float) -> None:
    """Move the counts of slot `source` into `target`, and add the terms of `loss` to the slack."""
    pair_counts, word_counts = window.pair_counts, window.word_counts
    bigram_totals, log_table = window.bigram_totals, window.log_table
    slack, keys = window.slack, window.keys
    log_union = _get_log(log_table, word_counts[target] + word_counts[source])
    target_cost = log_union - _get_log(log_table, word_counts[target])
    source_cost = log_union - _get_log(log_table, word_counts[source])
    for other in range(len(word_counts)):
        increment = 0.0
        for side in range(2):
            x, y = pair_counts[side, target, other], pair_counts[side, source, other]
            source_term = y * source_cost - _compute_gain(log_table, x, y) if y else 0.0
            increment += x * target_cost + source_term
        increment = loss if other == target else increment
        slack[other] += increment
        keys[other] -= 2 * increment
    for side in range(2):
        for other in range(len(word_counts)):
            count = pair_counts[side, source, other]
            if count:
                destination = target if other == source else other
                _add_count(pair_counts, bigram_totals, side, source, other, -count)
                _add_count(pair_counts, bigram_totals, side, target, destination, count)
    word_counts[target] += word_counts[source]
    word_counts[source], keys[source] = 0, np.inf
