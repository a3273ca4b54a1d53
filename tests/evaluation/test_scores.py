from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from verbspark.evaluation.scores import (
    Scorer,
    compute_baselines,
    compute_random_class_f1,
    compute_scores,
)


def compute_f1(precision, recall):
    return 2 * precision * recall / (precision + recall) if precision + recall else 0


def compute_agreement(gold, clusters):
    pairs, sizes = Counter(zip(clusters, gold, strict=True)), Counter(clusters)
    purity = sum(max(pairs[c, g] for g in gold) for c in sizes if sizes[c] > 1)
    inverse_purity = sum(max(pairs[c, g] for c in sizes) for g in set(gold))
    precision = sum(n * n / sizes[c] for (c, _), n in pairs.items())
    recall = sum(n * n / gold.count(g) for (_, g), n in pairs.items())
    return np.array([purity, inverse_purity, precision, recall]) / len(gold)


def name_scores(prefix, values):
    names = ["mpu", "ipu", "bcubed_precision", "bcubed_recall", "f1", "bcubed_f1"]
    values = [*values, compute_f1(*values[:2]), compute_f1(*values[2:])]
    return {f"{prefix}_{name}": value for name, value in zip(names, values, strict=True)}


def compute_reference_scores(verbs, gold, senses, classes):
    verbs, gold = verbs.tolist(), gold.tolist()
    senses, classes = (
        [str(label) if label >= 0 else f"singleton{i}" for i, label in enumerate(labels)]
        for labels in (senses, classes)
    )
    sizes, per_verb, amis = Counter(verbs), [], []
    for verb in sizes:
        verb_gold, verb_senses = (
            [x for x, v in zip(xs, verbs, strict=True) if v == verb] for xs in (gold, senses)
        )
        per_verb.append(compute_agreement(verb_gold, verb_senses))
        if max(Counter(verb_gold).values()) / len(verb_senses) <= 0.9:
            amis.append((adjusted_mutual_info_score(verb_gold, verb_senses), len(verb_senses)))
    correct = predicted = expected = 0
    for i, j in permutations(range(len(verbs)), 2):
        weight = (verbs[i] != verbs[j]) / sizes[verbs[i]] / sizes[verbs[j]]
        predicted += weight * (classes[i] == classes[j])
        expected += weight * (gold[i] == gold[j])
        correct += weight * (classes[i] == classes[j] and gold[i] == gold[j])
    precision, recall = correct / (predicted or 1), correct / (expected or 1)
    scores = name_scores("sense", np.average(per_verb, 0, list(sizes.values())))
    scores |= name_scores("sense_macro", np.mean(per_verb, 0)) | name_scores(
        "class", compute_agreement(gold, classes)
    )
    scores |= {"cross_verb_precision": precision, "cross_verb_recall": recall}
    scores["cross_verb_f1"] = compute_f1(precision, recall)
    scores = {name: 100 * value for name, value in scores.items()}
    ami = 100 * sum(a * n for a, n in amis) / sum(n for _, n in amis) if amis else None
    return scores | {"sense_ami": ami}


def generate_labelling(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 120)
    verbs = 3 * rng.integers(0, rng.integers(1, 8), n)
    gold = np.where(rng.random(n) < rng.random(), verbs % 4, rng.integers(0, 5, n))
    senses, classes = (rng.geometric(rng.uniform(0.1, 0.9), n) - 2 for _ in range(2))
    return verbs, gold, senses, classes


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("seed", range(40))
def test_every_score_matches_brute_force(seed):
    labelling = generate_labelling(seed)
    assert compute_scores(*labelling) == pytest.approx(
        compute_reference_scores(*labelling), abs=1e-7
    )


def test_a_verb_of_weight_zero_is_excluded():
    verbs, gold, senses, _ = generate_labelling(7)
    mask = verbs != verbs.min()
    weights = np.arange(len(set(verbs))) > 0
    expected = compute_scores(verbs[mask], gold[mask], senses[mask], gold[mask] // 2)
    assert Scorer(verbs, gold, senses, gold // 2).compute_scores(weights) == pytest.approx(expected)


def test_the_trivial_baseline_scores_exactly_zero_on_ami_and_across_verbs():
    verbs, gold, _, _ = generate_labelling(7)
    baseline = compute_baselines(verbs, gold)["one sense and one class per verb"]
    assert (baseline["sense_ami"], baseline["cross_verb_f1"]) == (0, 0)


def test_random_classes_keep_the_class_sizes_and_the_partition_of_each_verb():
    verbs = np.repeat(np.arange(400), 3)
    assert compute_random_class_f1(verbs, verbs // 2, verbs) == pytest.approx(compute_f1(100, 50))
    # Two random verbs almost never have the same gold class, so both purities are about 50.
    assert compute_random_class_f1(verbs, verbs // 2, verbs // 2) == pytest.approx(50, abs=1)
    assert compute_random_class_f1(verbs, verbs, np.full(len(verbs), -1)) == 0


def test_intervals_contain_the_score():
    scorer = Scorer(*generate_labelling(7))
    for name, (low, high) in scorer.compute_intervals(200).items():
        assert low < scorer.compute_scores()[name] < high
