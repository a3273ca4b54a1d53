"""Match new senses or classes to old ones by their overlap, so that they inherit ids."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from verbspark.base.errors import VerbsparkError

_MIN_OVERLAP_RATIO = 0.1  # of a sense's expected overlap, which is proportional to its size
_MIN_CLASS_OVERLAP_RATIO = 1 / 3  # of the larger class
# A retired sense that merged into a current one overlaps the same new sense, and must not win.
_RETIRED_GAIN_FACTOR = 0.5


def match_senses(
    overlap: sparse.csr_array, old_sizes: np.ndarray, new_sizes: np.ndarray, current_count: int
) -> dict[int, int]:
    """Map new senses to old ones, given their sizes and `overlap` (old senses, new senses).

    The matching is one-to-one and maximizes the total overlap. A pair is eligible if its overlap
    is at least half of the smaller of its row sum and its column sum. The rows from `current_count`
    are retired senses, which need half of the row sum.
    """
    cells = overlap.tocoo()
    if not cells.nnz:
        return {}
    # Ignore negligible cells, or the residue of a vanished sense would pass its id to another.
    common_count = min(cells.sum(), new_sizes.sum())
    expected = np.maximum(
        old_sizes[cells.row] * min(common_count / max(old_sizes[:current_count].sum(), 1), 1),
        new_sizes[cells.col] * (common_count / max(new_sizes.sum(), 1)),
    )
    overlap = _mask_cells(cells, cells.data >= _MIN_OVERLAP_RATIO * expected).tocsr()
    retired = overlap[current_count:].tocoo()
    is_majority = 2 * retired.data >= cells.sum(axis=1)[current_count + retired.row]
    retired_gains = _RETIRED_GAIN_FACTOR * _mask_cells(retired, is_majority)
    return _solve_matching(
        sparse.vstack([_select_eligible(overlap[:current_count]), retired_gains])
    )


def _mask_cells(cells: sparse.coo_array, mask: np.ndarray) -> sparse.coo_array:
    return sparse.coo_array((cells.data[mask], (cells.row[mask], cells.col[mask])), cells.shape)


def _select_eligible(overlap: sparse.sparray, min_ratio: float = 0) -> sparse.coo_array:
    """Keep the cells with half of their smaller marginal sum, and `min_ratio` of the larger."""
    cells = sparse.coo_array(overlap)
    cells.sum_duplicates()
    sums = cells.sum(axis=1)[cells.row], cells.sum(axis=0)[cells.col]
    min_overlaps = np.maximum(np.minimum(*sums) / 2, min_ratio * np.maximum(*sums))
    return _mask_cells(cells, cells.data >= min_overlaps)


def _solve_matching(gains: sparse.sparray) -> dict[int, int]:
    cells = sparse.coo_array(gains)
    cells = _mask_cells(cells, cells.data > 0)
    row_count, column_count = cells.shape
    if not cells.nnz:
        return {}
    # A dummy column for each row allows it to stay unmatched. The solver treats 0 as no edge, and
    # may not terminate if rounding errors accumulate, so the gains are integers.
    cells.data = np.ceil(cells.data) + 1.0
    graph = sparse.csr_matrix(sparse.hstack([cells, sparse.eye_array(row_count)]))
    rows, columns = min_weight_full_bipartite_matching(graph, maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {column: row for row, column in pairs if column < column_count}


def check_origins(origins: Mapping[str, str], other_origins: Mapping[str, str]) -> None:
    """Raise if two ledgers, given as the key of the stage that issued each id, share an id."""
    for name, origin in origins.items():
        if other_origins.get(name, origin) != origin:
            raise VerbsparkError(
                f"--out and --from have independently issued ids such as {name}, so --overwrite "
                "would change their meaning: write to a new directory"
            )


def assign_sense_ids(
    verbs: list[str], inherited_ids: Mapping[int, str], last_numbers: Mapping[str, int]
) -> pa.Array:
    """Give sense i `inherited_ids[i]`, or else the number after `last_numbers[verbs[i]]`."""
    numbers, ids = dict(last_numbers), []
    for index, verb in enumerate(verbs):
        if index not in inherited_ids:
            numbers[verb] = numbers.get(verb, 0) + 1
        ids.append(inherited_ids.get(index) or f"{verb}.{numbers[verb]}")
    return pa.array(ids, pa.string())


def match_classes(old: pa.Table, senses: pa.Table, labels: np.ndarray) -> dict[int, str]:
    """Map `labels`, one for each row of `senses`, to `verb_class` values of `old`."""
    new = senses.select(["sense", "count"]).append_column("label", pa.array(labels))
    joined = old.join(new, "sense", join_type="inner", right_suffix="_new")
    if not len(joined):
        return {}
    class_ids, rows = np.unique(joined["verb_class"].to_pylist(), return_inverse=True)
    distinct_labels, columns = np.unique(joined["label"].to_numpy(), return_inverse=True)
    overlap = np.minimum(joined["count"].to_numpy(), joined["count_new"].to_numpy())
    cells = sparse.coo_array((overlap, (rows, columns)))
    matches = _solve_matching(_select_eligible(cells, _MIN_CLASS_OVERLAP_RATIO))
    return {int(distinct_labels[column]): str(class_ids[row]) for column, row in matches.items()}
