"""How well a split by three examples generalises, on MASC's senses.

`python -m benchmarks.splits RUN` scores a finished run, and by default the English one.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.corpora import WORK_DIRECTORY
from benchmarks.measure import (
    DATA_DIRECTORY,
    VERBSPARK,
    list_english_corpus,
    print_table,
    run_process,
)
from verbspark.evaluation.gold import read_gold
from verbspark.run.directory import Run
from verbspark.run.model_storage import load_model, load_profiles
from verbspark.senses.corrections.embedding import ArgumentEmbedder
from verbspark.senses.corrections.rules import NearestMeanRule, VerbLabels
from verbspark.senses.interface import InstanceEmbedder, TrainingLabels

EXAMPLE_COUNT, DRAW_COUNT = 3, 10
MIN_SENSE_TOKENS, MAX_VERB_TOKENS = 8, 120
FIRST_TARGET = 10**9  # above every sense index


def load_verbs(run: Run, gold_path: Path) -> Iterator[tuple[VerbLabels, np.ndarray]]:
    """Yield the induced and gold labels of each verb with two senses of `MIN_SENSE_TOKENS`."""
    model, rng = load_model(run), np.random.default_rng(0)
    embedder = model
    if not isinstance(model, InstanceEmbedder):
        embedder = ArgumentEmbedder.from_profiles(load_profiles(run))
    gold = read_gold(gold_path, run.get_extraction_rules(), "NOAD")
    instances = pa.Table.from_batches(gold.instances).unify_dictionaries().combine_chunks()
    tokens = gold.tokens.filter(gold.tokens["instance"].is_valid())
    verbs, senses, rows = (tokens[name].to_numpy() for name in ("verb", "gold", "instance"))
    for verb in sorted(set(verbs) & set(run.read_table("senses")["verb"].to_pylist())):
        indices = rng.permutation(np.flatnonzero(verbs == verb))[:MAX_VERB_TOKENS]
        _, codes, counts = np.unique(senses[indices], return_inverse=True, return_counts=True)
        if (counts >= MIN_SENSE_TOKENS).sum() > 1:
            indices = indices[counts[codes] >= MIN_SENSE_TOKENS]
            batch = instances.take(rows[indices]).to_batches()[0]
            labels = TrainingLabels(*model.predict(batch)[:2], np.ones(len(batch), np.int64))
            targets = FIRST_TARGET + np.unique(senses[indices], return_inverse=True)[1]
            yield VerbLabels(batch, labels, embedder), targets


def apply_split(verb: VerbLabels, examples: dict[int, np.ndarray], keep_rest: bool) -> np.ndarray:
    """Return the senses of `verb` after a split by the rows in `examples`, by target."""
    labels = VerbLabels(verb.batch, (verb.senses, verb.probabilities, verb.weights), None)
    labels.vectors = verb.vectors
    vectors = {target: verb.vectors[rows] for target, rows in examples.items()}
    NearestMeanRule.from_examples(None, vectors, rest=verb if keep_rest else None).update_labels(
        labels
    )
    return labels.senses


def score_verb(verb: VerbLabels, targets: np.ndarray, rng: np.random.Generator) -> list[float]:
    """Return the balanced accuracy with all senses given, its chance level, and with one given.

    The last value is the F1 of that one sense.
    """
    examples = {
        target: rng.choice(np.flatnonzero(targets == target), EXAMPLE_COUNT, replace=False)
        for target in np.unique(targets).tolist()
    }
    is_test = ~np.isin(np.arange(len(targets)), list(examples.values()))
    expected = targets[is_test]
    actual = apply_split(verb, examples, False)[is_test]
    recalls = [(actual[expected == target] == target).mean() for target in examples]
    single_scores = []
    for target, rows in examples.items():
        is_taken = apply_split(verb, {target: rows}, True)[is_test] == target
        is_member = expected == target
        accuracy = (is_taken[is_member].mean() + 1 - is_taken[~is_member].mean()) / 2
        f1 = 2 * (is_taken & is_member).sum() / (is_taken.sum() + is_member.sum())
        single_scores.append([accuracy, f1])
    return [np.mean(recalls), 1 / len(examples), *np.mean(single_scores, axis=0)]


def measure_rows(run: Run, gold_path: Path) -> list[list[Any]]:
    verbs, rng = list(load_verbs(run, gold_path)), np.random.default_rng(0)
    scores = [[score_verb(*verb, rng) for verb in verbs] for _ in range(DRAW_COUNT)]
    draws = 100 * np.mean(scores, axis=1)
    (joint, chance, single, f1), deviations = draws.mean(axis=0), draws.std(axis=0)
    return [
        ["every sense, `keep_rest = false`", len(verbs), joint, deviations[0], chance, ""],
        ["one sense, against the rest of the verb", len(verbs), single, deviations[2], 50.0, f1],
    ]


if __name__ == "__main__":
    location = sys.argv[1] if sys.argv[1:] else WORK_DIRECTORY / "splits"
    if not sys.argv[1:]:
        run_process([*VERBSPARK, "run", *list_english_corpus(), "--out", location])
    header = ["examples of", "verbs", "balanced accuracy", "SD over draws", "chance", "F1"]
    table = measure_rows(Run(location).to_induced(), DATA_DIRECTORY / "gold/masc-dev.conllu.gz")
    print_table("Splits by three examples on MASC, mean over verbs", header, table)
