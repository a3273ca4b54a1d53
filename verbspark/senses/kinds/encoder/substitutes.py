"""The verbs that could replace a sense's verb, which head its entry."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.arrays.lookup import Lookup
from verbspark.arrays.matrices import to_matrix, unpack_rows
from verbspark.arrays.offsets import compute_offsets
from verbspark.arrays.ranking import select_top_k
from verbspark.arrays.strings import encode_sorted
from verbspark.senses.interface import InstanceSource
from verbspark.senses.kinds.encoder.opposites import find_opposites

_MAX_SUBSTITUTES, _CANDIDATE_COUNT = 5, 12
_TOKENS_PER_SENSE = 100
# A candidate scores its cosine with the sense, plus this weight times its log share of the votes.
_VOTE_WEIGHT, _MIN_VOTE_SHARE = 0.12, 0.01
_ROWS_PER_BLOCK = 512


def count_substitutes(table: pa.Table, row_senses: np.ndarray) -> pa.Table:
    """Return the top `token`s of each `sense`, whose `count` sums 1 / rank over its rows.

    `table` is a file of the stage `vectors`. Ranks vote, since the verb itself takes nearly all of
    the probability.
    """
    token_ids = unpack_rows(table["substitute_ids"], np.int32)
    rows, ranks = np.nonzero(token_ids >= 0)
    shape = row_senses.max() + 1, token_ids.max(initial=0) + 1
    votes = sparse.csr_array((1 / (ranks + 2), (row_senses[rows], token_ids[rows, ranks])), shape)
    cells = votes.tocoo()
    top = select_top_k(cells.row, np.log(cells.data), _TOKENS_PER_SENSE)
    return pa.table({"sense": cells.row[top], "token": cells.col[top], "count": cells.data[top]})


def select_substitutes(
    instances: InstanceSource,
    verb_counts: pa.Table,
    senses: pa.Table,
    token_counts: pa.Table,
    token_lemmas: pa.Array,
) -> pa.ListArray:
    """Return other verbs for each of `senses` (`verb`, `vector`), the best first.

    `token_counts` is from `count_substitutes`, and `token_lemmas` gives each token's verb or null.
    A verb must be predicted in the sense's contexts, or have a similar sense; both is best.
    """
    sense_verbs, verbs = encode_sorted(senses["verb"])
    lookup = Lookup(verbs)
    vote_senses, tokens, counts = (column.to_numpy() for column in token_counts.columns)
    vote_verbs = np.append(lookup.find_indices(token_lemmas), -1).take(tokens, mode="clip")
    mask = (vote_verbs >= 0) & (vote_verbs != sense_verbs[vote_senses])
    shares = counts[mask] / np.bincount(vote_senses[mask], counts[mask])[vote_senses[mask]]
    votes = sparse.csr_array(
        (shares, (vote_senses[mask], vote_verbs[mask])), (len(senses), len(verbs))
    )
    rows, candidates = _rank_candidates(to_matrix(senses["vector"]), sense_verbs, votes)
    is_opposite = find_opposites(
        instances, verb_counts, verbs.take(sense_verbs[rows]), verbs.take(candidates)
    )
    top = select_top_k(rows, np.zeros(len(rows)), _MAX_SUBSTITUTES, ~is_opposite)
    offsets = compute_offsets(np.bincount(rows[top], minlength=len(senses))).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, verbs.take(candidates[top]))


def lemmatize_tokens(token_texts: Sequence[str], forms: pa.Table) -> pa.Array:
    """Return the verb that has each token as its most frequent form in `forms`, or null."""
    forms = forms.sort_by([("size", "ascending"), ("verb", "descending")])
    lemmas = dict(zip(forms["form"].to_pylist(), forms["verb"].to_pylist(), strict=True))
    return pa.array([lemmas.get(text) for text in token_texts], pa.string())


def _rank_candidates(
    vectors: np.ndarray, sense_verbs: np.ndarray, votes: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of a sense index and a verb index, by sense and then by descending score."""
    order = np.argsort(sense_verbs, kind="stable")
    sorted_vectors, verb_starts = vectors[order], compute_offsets(np.bincount(sense_verbs))[:-1]
    pairs = []
    for start in range(0, len(vectors), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        cosines = np.maximum.reduceat(vectors[block] @ sorted_vectors.T, verb_starts, axis=1)
        scores = cosines + _VOTE_WEIGHT * np.log1p(votes[block].toarray() / _MIN_VOTE_SHARE)
        scores[np.arange(len(scores)), sense_verbs[block]] = 0
        rank = min(_CANDIDATE_COUNT, scores.shape[1])
        rows, verbs = np.nonzero(scores >= np.partition(scores, -rank, axis=1)[:, [-rank]])
        top = select_top_k(rows, scores[rows, verbs], rank, scores[rows, verbs] > 0)
        pairs.append([start + rows[top], verbs[top]])
    sense_indices, verb_indices = np.concatenate(pairs, axis=1)
    return sense_indices, verb_indices
