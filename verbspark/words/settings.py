"""Settings of the word tools."""

from dataclasses import dataclass

from verbspark.base.errors import UsageError
from verbspark.base.options import Options, define_option

PARTS_OF_SPEECH = ("noun", "verb", "adj")
CONTEXT_KINDS = ("dependency", "window", "next")
SIMILARITIES = ("cosine", "lin")
DISTANCES = ("euclidean", "l1", "irad", "kl")
WORDNET_MEASURES = ("path", "wup", "lch")
# These compare only the words that they are given, and need no `words build`.
PAIRWISE_MEASURES = (*WORDNET_MEASURES, "encoder")
LINKAGES = ("average", "single", "complete")


@dataclass(frozen=True, kw_only=True)
class BuildSettings(Options):
    window: int = define_option(
        2, "the window size: tokens on each side of a word", minimum=1, maximum=20
    )
    min_count: int = define_option(3, "omit words with fewer occurrences", minimum=1)


@dataclass(frozen=True, kw_only=True)
class VectorSettings(Options):
    measure: str = define_option(
        "cosine",
        "how words are compared; irad is information radius, path, wup and lch use WordNet, and "
        "encoder uses the verbs of a run made with --encoder",
        choices=(*SIMILARITIES, *DISTANCES, *PAIRWISE_MEASURES),
    )
    weights: str | None = define_option(
        None,
        "the vectors' entries (default: probability for l1, irad and kl, and otherwise ppmi)",
        choices=("raw", "probability", "ppmi"),
    )
    contexts: tuple[str, ...] = define_option(
        (),
        "use this kind of context; may be repeated (default: dependency and window)",
        choices=CONTEXT_KINDS,
    )
    relation: tuple[str, ...] = define_option(
        (), "use only this relation, such as dobj-of; may be repeated"
    )
    shift: float | None = define_option(
        None,
        "ppmi: subtract the logarithm of this (default: 3, or less for few words)",
        exclusive_minimum=0,
    )
    context_smoothing: float = define_option(
        0.75, "ppmi: raise the contexts' totals to this power", exclusive_minimum=0, maximum=1
    )
    window_weight: float = define_option(
        0.4, "ppmi: the weight of non-dependency contexts", exclusive_minimum=0
    )
    svd: int | None = define_option(None, "reduce vectors to N dimensions", minimum=1, maximum=2000)
    skew: float = define_option(
        0.99, "kl compares p with skew·q + (1 - skew)·p", exclusive_minimum=0, maximum=1 - 1e-9
    )
    wordnet: str | None = define_option(None, "the directory of WordNet's database")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.svd and self.measure not in ("cosine", "euclidean"):
            raise UsageError(f"--svd requires --measure cosine or euclidean, not {self.measure}")

    @property
    def context_kinds(self) -> tuple[str, ...]:
        return self.contexts or (CONTEXT_KINDS if self.relation else ("dependency", "window"))

    @property
    def weighting(self) -> str:
        return self.weights or ("probability" if self.measure in ("l1", "irad", "kl") else "ppmi")


@dataclass(frozen=True, kw_only=True)
class BrownSettings(Options):
    clusters: int = define_option(1000, "the number of clusters", minimum=1, maximum=10_000)
    min_count: int = define_option(1, "omit words with fewer occurrences", minimum=1)


@dataclass(frozen=True, kw_only=True)
class SmoothingSettings(Options):
    model: str = define_option(
        "similarity",
        "the back-off distribution for unseen pairs",
        choices=("similarity", "syntax", "katz", "classes"),
    )
    relation: str = define_option(
        "dobj-of", "the relation of W2 to W1: any context relation, such as next"
    )
    measure: str = define_option(
        "irad", "how W1 is compared with other words", choices=(*SIMILARITIES, *DISTANCES)
    )
    beta: float | None = define_option(
        None,
        "the decay rate of a neighbour's weight, β (default: by measure)",
        minimum=0,
        maximum=100,
    )
    neighbours: int | None = define_option(
        None, "use the nearest N words (default: all)", minimum=1
    )
    threshold: float | None = define_option(None, "use only words within this distance", minimum=0)
    gamma: float = define_option(
        0.05, "the weight of P(W2) for unseen pairs, γ", minimum=0, maximum=1
    )
    classes: int = define_option(50, "the number of classes of W1", minimum=1, maximum=5000)
