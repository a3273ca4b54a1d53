"""Map each induced class to its nearest VerbNet class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.arrays.ranking import select_top_k
from verbspark.arrays.strings import encode_sorted, find_indices
from verbspark.corpus.verbnet import Member
from verbspark.lexicon.sparse_counts import sum_counts

_MAX_LISTED_VERBS = 12


def find_nearest_verbnet_classes(
    senses: pa.Table, members: Sequence[Member]
) -> dict[str, dict[str, Any]]:
    """Map each class id in `senses` to the `name` and shared `verbs` of its nearest VerbNet class.

    Similarity is the cosine over the lexicon's verbs, each weighted by the share of its instances
    in the induced class. A match needs two verbs of `members`, or one if the class has only one.
    """
    verb_codes, verbs = encode_sorted(senses["verb"])
    class_codes, class_ids = encode_sorted(senses["verb_class"], encode_nulls=True)
    counts = senses["count"].to_numpy()
    shares = counts / sum_counts(verb_codes, counts, len(verbs))[verb_codes]
    induced = sparse.csr_array((shares, (class_codes, verb_codes)))

    pairs = sorted({(member.name, member.verb) for member in members})
    member_classes, verbnet_names = encode_sorted(pa.array(name for name, _ in pairs))
    member_verbs = find_indices(pa.array(verb for _, verb in pairs), verbs)
    coordinates = (member_classes[member_verbs >= 0], member_verbs[member_verbs >= 0])
    shape = (len(verbnet_names), len(verbs))
    verbnet = sparse.csr_array((np.ones(len(coordinates[0])), coordinates), shape)

    overlap = (induced @ verbnet.T).tocoo()
    shared_counts = (induced.sign() @ verbnet.T).tocoo().data  # same sparsity pattern as `overlap`
    is_eligible = shared_counts >= np.minimum(np.diff(induced.indptr), 2)[overlap.row]
    scores = overlap.data / np.sqrt(np.diff(verbnet.indptr))[overlap.col]
    matches = {}
    for entry in select_top_k(overlap.row, np.log(scores), 1, is_eligible):
        class_index, verbnet_index = overlap.row[entry], overlap.col[entry]
        intersection = (induced[[class_index]] * verbnet[[verbnet_index]]).tocoo()
        order = np.argsort(-intersection.data, kind="stable")[:_MAX_LISTED_VERBS]
        matches[class_ids[class_index].as_py()] = {
            "name": verbnet_names[verbnet_index].as_py(),
            "verbs": verbs.take(intersection.col[order]).to_pylist(),
        }
    return {class_id: match for class_id, match in matches.items() if class_id is not None}
