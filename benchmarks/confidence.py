"""How well `probability` predicts another seed's label, and errors against gold senses.

The arguments are finished runs that differ only in `--seed`.
"""

import argparse
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score

from benchmarks.measure import DATA_DIRECTORY, print_table
from verbspark.arrays.groups import compute_group_modes
from verbspark.arrays.strings import encode_sorted
from verbspark.evaluation.evaluate import MIN_INSTANCES, read_gold_for_run
from verbspark.run.directory import Run
from verbspark.run.model_storage import load_model

GOLD_PATH, GOLD_LABEL = DATA_DIRECTORY / "gold" / "masc-dev.conllu.gz", "NOAD"


class TokenLabels(NamedTuple):
    """One run's labels. Each array has shape (tokens,)."""

    senses: np.ndarray  # -1 if unlabelled
    probabilities: np.ndarray
    is_polysemous: np.ndarray  # the run gives the token's verb several senses


def measure_confidence(runs: Sequence[Run]) -> dict[str, float]:
    """Return `score_confidence` of `runs`, which differ in seed, on MASC's scored tokens."""
    gold = read_gold_for_run(runs[0], GOLD_PATH, GOLD_LABEL)
    tokens = gold.select_frequent_tokens(MIN_INSTANCES)
    tokens = tokens.filter(tokens["instance"].is_valid())
    instances = pa.Table.from_batches(gold.instances).take(tokens["instance"])
    (batch,) = instances.unify_dictionaries().combine_chunks().to_batches()
    labels = []
    for run in runs:
        senses, probabilities, _ = load_model(run).predict(batch)
        sense_verbs = encode_sorted(run.read_table("senses", ["verb"])["verb"])[0]
        is_polysemous = (np.bincount(sense_verbs)[sense_verbs] > 1)[senses] & (senses >= 0)
        labels.append(TokenLabels(senses, probabilities, is_polysemous))
    verbs, gold_senses = (encode_sorted(tokens[name])[0] for name in ("verb", "gold"))
    return score_confidence(labels, verbs, gold_senses)


def score_confidence(
    labels: Sequence[TokenLabels], verbs: np.ndarray, gold_senses: np.ndarray
) -> dict[str, float]:
    """Average over the runs of `labels`, or their ordered pairs. One run has no seed scores."""
    scores = {}
    if len(labels) > 1:
        pair_scores = [score_agreement(a, b, verbs) for a, b in permutations(labels, 2)]
        scores["seed agreement AUC"], scores["seed agreement, %"] = np.mean(pair_scores, axis=0)
    low, rest = np.mean([compute_error_rates(run, gold_senses) for run in labels], axis=0)
    scores |= {"errors in the least confident fifth, %": low, "errors in the rest, %": rest}
    return {name: float(value) for name, value in (scores | {"error ratio": low / rest}).items()}


def score_agreement(
    labels: TokenLabels, other: TokenLabels, verbs: np.ndarray
) -> tuple[float, float]:
    """Return the AUC of `probabilities` for agreement with `other`, and the agreement in percent.

    Each verb's senses are matched one to one, by their tokens. Only polysemous verbs count.
    """
    is_scored, agrees = labels.is_polysemous & (other.senses >= 0), np.zeros(len(verbs), bool)
    for verb in np.unique(verbs[is_scored]):
        mask = is_scored & (verbs == verb)
        rows, columns = (
            np.unique(run.senses[mask], return_inverse=True)[1] for run in (labels, other)
        )
        overlaps = sparse.coo_array((np.ones(len(rows)), (rows, columns))).toarray()
        is_matched = np.zeros(overlaps.shape, bool)
        is_matched[linear_sum_assignment(overlaps, maximize=True)] = True
        agrees[mask] = is_matched[rows, columns]
    agrees = agrees[is_scored]
    return roc_auc_score(agrees, labels.probabilities[is_scored]), 100 * agrees.mean()


def compute_error_rates(labels: TokenLabels, gold_senses: np.ndarray) -> tuple[float, float]:
    """Return the percentage of errors in the least confident fifth, and in the other tokens.

    An error differs from the most frequent gold sense of its induced sense.
    """
    is_labelled = labels.senses >= 0
    senses, gold_senses = labels.senses[is_labelled], gold_senses[is_labelled]
    is_error = compute_group_modes(senses, gold_senses, np.ones(len(senses)))[senses] != gold_senses
    tie_breakers = np.random.default_rng(0).random(len(senses))
    order = np.lexsort((tie_breakers, labels.probabilities[is_labelled]))
    low, rest = np.split(is_error[order], [len(order) // 5])
    return 100 * low.mean(), 100 * rest.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    scores = measure_confidence([Run(path) for path in parser.parse_args().runs])
    print_table("Confidence on MASC", ["", "value"], scores.items())


if __name__ == "__main__":
    main()
