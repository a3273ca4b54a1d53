"""Token-level scores of induced senses and classes against gold classes, from 0 to 100.

`verbs`, `gold`, `senses` and `classes` are integer codes of shape (tokens,). A token with a
negative sense or class is unlabelled, and counts as a singleton cluster. `docs/evaluation.md`
defines the scores.
"""

import numpy as np
from scipy.special import expit, logit, stdtrit

from verbspark.evaluation.contingency import ContingencyTable, encode_rows

HEADLINE_SCORES = ("sense_f1", "class_f1", "sense_ami", "cross_verb_f1")
_OMITTED_FRACTION = 0.1  # of the verbs, in each subsample
_PERMUTATION_COUNT = 10

Scores = dict[str, float | None]


def compute_scores(
    verbs: np.ndarray, gold: np.ndarray, senses: np.ndarray, classes: np.ndarray
) -> Scores:
    """Score `senses` and `classes` against `gold`. AMI is None if none of `verbs` is ambiguous."""
    return Scorer(verbs, gold, senses, classes).compute_scores()


def compute_baselines(verbs: np.ndarray, gold: np.ndarray) -> dict[str, Scores]:
    """Score the trivial labellings, which depend only on `verbs`, against `gold`."""
    return {
        "one sense and one class per verb": compute_scores(verbs, gold, verbs, verbs),
        "one sense per verb, one class": compute_scores(verbs, gold, verbs, np.zeros_like(verbs)),
    }


def compute_random_class_f1(verbs: np.ndarray, gold: np.ndarray, classes: np.ndarray) -> float:
    """Return the mean class F1 after permuting `classes` among the (verb, class) token groups.

    Each class keeps its number of groups, and tokens of a verb that share a class still do. So
    the difference from the class F1 of `classes` is due only to which verbs share a class.
    """
    verbs, gold, is_labelled = encode_rows(verbs), encode_rows(gold), classes >= 0
    _, first_tokens, groups = np.unique(
        encode_rows(verbs, classes + 1)[is_labelled], return_index=True, return_inverse=True
    )
    group_classes, rng = classes[is_labelled][first_tokens], np.random.default_rng(0)
    random_classes, weights, scores = classes.copy(), np.ones(verbs.max() + 1), []
    for _ in range(_PERMUTATION_COUNT):
        random_classes[is_labelled] = rng.permutation(group_classes)[groups]
        table = ContingencyTable(verbs, gold, encode_rows(_fill_singletons(random_classes)))
        scores.append(table.compute_agreement("class", weights)["class_f1"])
    return 100 * float(np.mean(scores))


class Scorer:
    """Reduces a labelling to contingency tables, so that a resample of its verbs scores quickly."""

    def __init__(
        self, verbs: np.ndarray, gold: np.ndarray, senses: np.ndarray, classes: np.ndarray
    ) -> None:
        verbs, gold = encode_rows(verbs), encode_rows(gold)
        self.token_counts = np.bincount(verbs).astype(float)
        self._senses = ContingencyTable(
            verbs, encode_rows(verbs, gold), encode_rows(verbs, _fill_singletons(senses))
        )
        self._classes = ContingencyTable(verbs, gold, encode_rows(_fill_singletons(classes)))
        self.is_ambiguous, self.ami = self._senses.compute_ami()

    def compute_scores(self, verb_weights: np.ndarray | None = None) -> Scores:
        """Return every score. `verb_weights` (verbs,) is in order of verb code (default: 1)."""
        weights = np.ones(len(self.token_counts)) if verb_weights is None else verb_weights
        ratios = self._senses.compute_agreement("sense", weights)
        ratios |= self._senses.compute_agreement("sense_macro", weights / self.token_counts)
        ratios |= self._classes.compute_agreement("class", weights)
        ratios |= self._classes.compute_cross_verb_scores(weights / self.token_counts)
        scores: Scores = {name: 100 * float(ratio) for name, ratio in ratios.items()}
        ami_weights = weights * self.token_counts * self.is_ambiguous
        scores["sense_ami"] = (
            100 * float(ami_weights @ self.ami / ami_weights.sum()) if ami_weights.any() else None
        )
        return scores

    def compute_bootstrap_scores(
        self, sample_count: int = 1000, seed: int = 0
    ) -> dict[str, np.ndarray]:
        """Return replicates of each score, shape (sample_count,); NaN if undefined.

        Their mean is the score, and their standard deviation its standard error by the delete-d
        jackknife. Drawing verbs with replacement would give fewer distinct verbs, and so purer
        classes. The same `seed` omits the same verbs, so two systems are paired.
        """
        verb_count, rng = len(self.token_counts), np.random.default_rng(seed)
        omitted_count = max(int(_OMITTED_FRACTION * verb_count), 1)
        scores = self.compute_scores()
        if verb_count == 1:
            return {name: np.full(sample_count, np.nan) for name in scores}
        masks = (rng.permutation(verb_count) >= omitted_count for _ in range(sample_count))
        rows = [self.compute_scores(mask) for mask in masks]
        samples = np.ma.masked_invalid(np.array([list(row.values()) for row in rows], float))
        deviations = (samples - samples.mean(axis=0)) * np.sqrt(verb_count / omitted_count - 1)
        replicates = np.array(list(scores.values()), float) + deviations.filled(np.nan)
        return dict(zip(scores, replicates.T, strict=True))

    def compute_intervals(self, sample_count: int) -> dict[str, list[float] | None]:
        """Return the 95% intervals of `HEADLINE_SCORES` from `sample_count` subsamples of verbs."""
        replicates = self.compute_bootstrap_scores(sample_count)
        return {name: self.compute_interval(name, replicates[name]) for name in HEADLINE_SCORES}

    def compute_interval(self, name: str, replicates: np.ndarray) -> list[float] | None:
        """Return the 95% interval of the score `name`, from its `compute_bootstrap_scores`.

        None if it has fewer than two verbs or `replicates`.
        """
        # The relative contribution of each verb to the variance. Verbs share classes, so the
        # variance of class F1 is less concentrated than that of a mean over verbs.
        weights = {
            "sense_f1": self.token_counts**2,
            "sense_ami": self.token_counts**2 * self.is_ambiguous,
            "cross_verb_f1": np.ones(len(self.token_counts)),
        }.get(name, self.token_counts)
        replicates = replicates[~np.isnan(replicates)] / 100
        if np.count_nonzero(weights) < 2 or len(replicates) < 2:
            return None
        # Satterthwaite's approximation.
        degrees_of_freedom = min(weights.sum() ** 2 / (weights @ weights), len(replicates) - 1)
        score = replicates.mean()
        margin = stdtrit(degrees_of_freedom, 0.975) * replicates.std(ddof=1)
        offsets = np.array([-margin, margin])
        if name == "sense_ami" or not 0 < score < 1:  # the logit is undefined
            minimum = -1 if name == "sense_ami" else 0
            return (100 * np.clip(score + offsets, minimum, 1)).tolist()
        return (100 * expit(logit(score) + offsets / (score * (1 - score)))).tolist()


def _fill_singletons(labels: np.ndarray) -> np.ndarray:
    """Replace each negative label with a unique one."""
    return np.where(labels < 0, len(labels) + np.arange(len(labels)), encode_rows(labels))
