"""Score a run's classes against a list of each verb's classes, without labelled text.

A verb's membership in an induced class is the fraction of its instances in that class. Its
membership in a gold class is the fraction of the table's counts, or uniform if there are none.
All verbs have equal weight.
"""

import os
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.arrays.strings import encode_sorted
from verbspark.base.errors import InputError
from verbspark.corpus.verbnet import Member, read_members
from verbspark.evaluation.contingency import name_agreement_scores
from verbspark.evaluation.seed_verbs import exclude_seed_verbs
from verbspark.run.class_ledger import read_stored_seeds
from verbspark.run.directory import Run, get_classes_stage

_VERBS_PER_BLOCK = 256


def evaluate_types(
    run: Run,
    path: str | os.PathLike[str],
    *,
    min_instances: int = 1,
    classes: str | None = None,
    include_seeds: bool = False,
) -> dict[str, Any]:
    """Score `run` against VerbNet's XML or a verb–class table at `path`.

    `min_instances` filters verbs by the table's counts, and `classes` names a result of step 2.
    The verbs in the run's seeds are scored only with `include_seeds`.
    """
    stage = get_classes_stage(classes)
    senses, seeds = run.read_table(stage), [] if include_seeds else read_stored_seeds(run, stage)
    members = pa.Table.from_pylist(
        [member._asdict() for member in _read_frequent_members(path, min_instances)]
    )
    known_members = members.filter(pc.is_in(members["verb"], senses["verb"]))
    if not len(known_members):
        raise InputError(path, None, f"contains none of the verbs of {run}")
    scored_members, seed_verb_count = exclude_seed_verbs(known_members, seeds, str(path))
    verbs = pc.unique(scored_members["verb"])
    gold = _compute_memberships(members, "instances", verbs)
    induced = _compute_memberships(senses, "count", verbs)
    baselines = {
        "one class per verb": sparse.eye_array(len(verbs), format="csr"),
        "one class": sparse.csr_array(np.ones((len(verbs), 1))),
    }
    return {
        "system": str(run),
        "gold": str(path),
        "verbs": len(verbs),
        "excluded_seed_verbs": seed_verb_count,
        "coverage": 100 * (len(verbs) + seed_verb_count) / len(pc.unique(members["verb"])),
        "gold_classes": gold.shape[1],
        "classes": induced.shape[1],
        "scores": compute_type_scores(gold, induced),
        "baselines": {
            name: compute_type_scores(gold, matrix) for name, matrix in baselines.items()
        },
    }


def compute_type_scores(gold: sparse.csr_array, induced: sparse.csr_array) -> dict[str, float]:
    """Score `induced` against `gold`, both of shape (verbs, classes) with rows that sum to 1.

    With binary memberships, these equal the standard purities and B-cubed scores.
    """
    verb_count = gold.shape[0]
    # The overlap of two classes is the sum over verbs of the minimum of the two memberships.
    gold_entries = gold.tocoo()
    pairs = induced[gold_entries.row].tocoo()
    minima = np.minimum(pairs.data, gold_entries.data[pairs.row])
    shape = induced.shape[1], gold.shape[1]
    overlaps = sparse.csr_array((minima, (pairs.col, gold_entries.col[pairs.row])), shape)
    is_non_singleton = np.bincount(induced.indices, minlength=shape[0]) > 1
    purity = overlaps.max(axis=1).toarray().ravel() @ is_non_singleton / verb_count
    inverse_purity = overlaps.max(axis=0).sum() / verb_count
    precision = recall = 0.0
    for start in range(0, verb_count, _VERBS_PER_BLOCK):
        predicted, expected = (
            matrix[start : start + _VERBS_PER_BLOCK] @ matrix.T for matrix in (induced, gold)
        )
        correct = predicted.minimum(expected).sum(axis=1)
        precision += (correct / predicted.sum(axis=1)).sum() / verb_count
        recall += (correct / expected.sum(axis=1)).sum() / verb_count
    ratios = name_agreement_scores("type", purity, inverse_purity, precision, recall)
    return {name: 100 * float(ratio) for name, ratio in ratios.items()}


def _read_frequent_members(path: str | os.PathLike[str], min_instances: int) -> list[Member]:
    members = [member for member in read_members(path) if member.instances]
    verb_counts = defaultdict[str, float](float)
    for member in members:
        verb_counts[member.verb] += member.instances
    if max(verb_counts.values(), default=-1) < min_instances:
        raise InputError(
            path, None, f"no verb has {min_instances} instances: lower --min-instances"
        )
    return [member for member in members if verb_counts[member.verb] >= min_instances]


def _compute_memberships(table: pa.Table, weight_column: str, verbs: pa.Array) -> sparse.csr_array:
    """Return `weight_column` summed into shape (verbs, classes), with rows normalized to 1."""
    table = table.filter(pc.is_in(table["verb"], verbs))
    verb_indices = pc.index_in(table["verb"], verbs).to_numpy()
    weights = table[weight_column].to_numpy()
    fractions = weights / np.bincount(verb_indices, weights)[verb_indices]
    return sparse.csr_array((fractions, (verb_indices, encode_sorted(table["verb_class"])[0])))
