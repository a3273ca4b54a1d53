"""The pseudo-word test of Dagan, Lee & Pereira (1997), on a run's verb-object pairs.

Verbs are paired in order of frequency. Given a noun and a verb pair, neither verb of which
occurred with it in training, a model must select the verb of the held-out occurrence.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.storage import Location
from verbspark.runtime.store import Store
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.driver import sample_topics_in_memory
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.sampler.settings import SamplerSettings
from verbspark.words import smoothing
from verbspark.words.counts import WordCounts
from verbspark.words.measures import to_probabilities

_FOLD_FRACTIONS = (0.8, 0.1, 0.1)  # training, tuning, test
_GAMMAS = (0.01, 0.05, 0.15, 0.3, 0.6)
_BETAS = {"l1": (2, 4, 6, 8), "irad": (2, 4, 6, 8, 12), "kl": (0.5, 1, 2, 3), "cosine": (2, 3, 4)}
_MAX_DENSE_CELLS = 200_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PseudowordResult:
    """The test scores of one model. An infinite perplexity is None."""

    model: str
    error: float
    perplexity: float | None
    unseen_perplexity: float | None
    tuned: dict[str, float]


class Fold:
    """Held-out `counts`, and the pairs that are in the training data, both (nouns, verbs).

    Columns 2i and 2i + 1 are the two verbs of a pseudo-word.
    """

    def __init__(self, counts: sparse.csr_array, is_seen: np.ndarray) -> None:
        cells = counts.tocoo()
        self.nouns, self.verbs, self.counts = cells.row, cells.col, cells.data
        self.is_unseen = ~is_seen[self.nouns, self.verbs]
        self.case_counts = self.counts * (self.is_unseen & ~is_seen[self.nouns, self.verbs ^ 1])

    def compute_error(self, probabilities: np.ndarray) -> float:
        """Return (wrong + ties / 2) / N for `probabilities` (nouns, verbs)."""
        true, false = (probabilities[self.nouns, verbs] for verbs in (self.verbs, self.verbs ^ 1))
        return float(np.average((true < false) + (true == false) / 2, weights=self.case_counts))

    def compute_perplexity(
        self, probabilities: np.ndarray, *, unseen_only: bool = False
    ) -> float | None:
        """Return the perplexity of `probabilities` (nouns, verbs), or None if it is infinite."""
        selection = self.is_unseen if unseen_only else slice(None)
        likelihoods = probabilities[self.nouns[selection], self.verbs[selection]]
        if not likelihoods.all():
            return None
        return math.exp(-np.average(np.log(likelihoods), weights=self.counts[selection]))


def run_pseudowords(run: Location, noun_count: int = 1000, seed: int = 0) -> list[PseudowordResult]:
    """Evaluate every model on the `noun_count` most frequent objects in `run`."""
    pairs, others = WordCounts.load(Store(run), "noun").split_by_relation("dobj-of")
    return list(evaluate_models(pairs.matrix, others.matrix, noun_count, seed))


def evaluate_models(
    pair_counts: sparse.csr_array,
    other_counts: sparse.csr_array,
    noun_count: int = 1000,
    seed: int = 0,
) -> Iterator[PseudowordResult]:
    """Yield each model's result on the `noun_count` most frequent nouns; `seed` draws the folds.

    `pair_counts` is (nouns, verbs), and `other_counts` is (nouns, contexts in other relations).
    """
    rng = np.random.default_rng(seed)
    train, *held_out = split_into_folds(pair_counts, rng)
    known_nouns = np.flatnonzero(train.sum(axis=1))
    nouns = _rank_by_frequency(train.sum(axis=1))[:noun_count]
    if len(nouns) * max(len(known_nouns), train.shape[1]) > _MAX_DENSE_CELLS:
        raise VerbsparkError(
            f"--nouns {noun_count} needs too much memory for this corpus: lower it"
        )
    tuning, test = (Fold(counts[nouns], train[nouns].toarray() > 0) for counts in held_out)
    if not (tuning.case_counts.any() and test.case_counts.any()):
        raise VerbsparkError(
            f"{pair_counts.sum():,} verb-object pairs leave no unseen pairs to test on"
        )
    sizes = (f"{n:,}" for n in (train.sum(), len(nouns), train.shape[1], test.case_counts.sum()))
    log.info("pseudowords: %s training pairs, %s nouns, %s verbs, %s test cases", *sizes)
    back_off = smoothing.BackOff(train)

    def score_model(model: str, probabilities: np.ndarray, **tuned: float) -> PseudowordResult:
        return PseudowordResult(
            model,
            test.compute_error(probabilities),
            test.compute_perplexity(probabilities),
            test.compute_perplexity(probabilities, unseen_only=True),
            tuned,
        )

    def tune_model(
        model: str, compute_fallback: Callable[..., np.ndarray], **grid: Sequence[float]
    ) -> PseudowordResult:
        """Select the hyperparameter in `grid` by tuning error, and then γ by perplexity."""
        log.info("pseudowords: %s", model)
        trials = [{name: value} for name in grid for value in grid[name]] or [{}]
        parameters, fallback = min(
            ((trial, compute_fallback(**trial)) for trial in trials),
            key=lambda candidate: tuning.compute_error(candidate[1]),
        )
        gamma, probabilities = min(
            ((gamma, back_off.compute_distributions(nouns, fallback, gamma)) for gamma in _GAMMAS),
            key=lambda candidate: tuning.compute_perplexity(candidate[1]) or math.inf,
        )
        return score_model(model, probabilities, **parameters, gamma=gamma)

    def tune_similarity_model(
        model: str,
        measure: str,
        vectors: sparse.csr_array,
        candidates: np.ndarray,
        evidence: sparse.csr_array,
    ) -> PseudowordResult:
        distances = smoothing.compute_distances(vectors, measure, nouns, candidates)
        compute_weights = partial(smoothing.compute_neighbour_weights, distances, measure)
        return tune_model(
            model,
            lambda beta: smoothing.average_neighbours(compute_weights(beta), evidence[candidates]),
            beta=_BETAS[measure],
        )

    conditionals = to_probabilities(train)
    yield score_model("Katz", back_off.compute_distributions(nouns, back_off.unigram))
    yield score_model("maximum likelihood", conditionals[nouns].toarray())
    noise = rng.random((len(nouns), len(nouns)))
    yield tune_model(
        "random weights", lambda: smoothing.average_neighbours(noise, conditionals[nouns])
    )
    for model, measure in (("KL divergence", "kl"), ("L1", "l1"), ("information radius", "irad")):
        yield tune_similarity_model(model, measure, train, nouns, conditionals)
    yield tune_model(
        "classes",
        lambda classes: smoothing.fit_class_model(train, classes)(nouns),
        classes=(25, 50, 100, 200),
    )
    yield tune_model("sense model", lambda: _predict_with_topics(train, nouns, seed))
    vectors = sparse.hstack([train, other_counts], format="csr")
    evidence = smoothing.damp_counts(train)
    yield tune_similarity_model("syntax", "cosine", vectors, known_nouns, evidence)


def split_into_folds(
    pair_counts: sparse.csr_array, rng: np.random.Generator
) -> list[sparse.csr_array]:
    """Split the occurrences in `pair_counts` (nouns, verbs) into training, tuning and test folds.

    The verbs are sorted by descending training count and truncated to an even number.
    """
    folds = [
        sparse.csr_array((data, pair_counts.indices, pair_counts.indptr), pair_counts.shape)
        for data in rng.multinomial(pair_counts.data, _FOLD_FRACTIONS).T
    ]
    verbs = _rank_by_frequency(folds[0].sum(axis=0))
    folds = [fold[:, verbs[: len(verbs) // 2 * 2]] for fold in folds]
    for fold in folds:
        fold.eliminate_zeros()
    return folds


def format_results(results: Sequence[PseudowordResult]) -> Iterator[str]:
    """Yield a header and a tab-separated line for each of `results`."""
    yield "model\terror\tperplexity\tunseen perplexity\ttuned"
    for row in results:
        perplexities = (f"{p or math.inf:.1f}" for p in (row.perplexity, row.unseen_perplexity))
        tuned = " ".join(f"{name}={value:g}" for name, value in row.tuned.items())
        yield "\t".join([row.model, f"{row.error:.3f}", *perplexities, tuned])


def _predict_with_topics(train: sparse.csr_array, nouns: np.ndarray, seed: int) -> np.ndarray:
    """Return P(verb|noun) as (nouns, verbs), from step 1 of the paper fitted to `train`.

    The run's own sense model is not used, because its training data includes the test pairs.
    """
    settings = SamplerSettings(seed=seed)  # the defaults are the paper's values
    cells = train.tocoo()
    objects, features = np.unique(cells.row, return_inverse=True)
    offsets = np.arange(cells.nnz + 1)
    bags = Bags(cells.col.astype(np.int32), offsets, features.astype(np.int32), cells.data)
    priors = Priors.from_symmetric(settings.topics, settings.alpha, settings.beta, [len(objects)])
    model = sample_topics_in_memory(bags, priors, settings)
    noun_topics = model.feature_counts.toarray() + settings.beta
    verb_topics = model.verb_counts.toarray() + settings.alpha
    verb_topics *= (train.sum(axis=0) / verb_topics.sum(axis=1))[:, None]
    noun_topics = (noun_topics / noun_topics.sum(axis=0))[np.searchsorted(objects, nouns)]
    return smoothing.normalize_distributions(noun_topics @ verb_topics.T)


def _rank_by_frequency(totals: np.ndarray) -> np.ndarray:
    """Return the indices of the non-zero `totals`, in descending order of value."""
    return np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
