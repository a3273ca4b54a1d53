"""The settings of step 2."""

from dataclasses import dataclass
from typing import Any

from verbspark.base.errors import UsageError
from verbspark.base.options import Options, define_option

DEFAULT_MIN_PRECISION = 0.5  # of the class that `suggest` names


@dataclass(frozen=True, kw_only=True)
class ClassSettings(Options):
    class_model: str = define_option(
        "tree",
        "average-link tree, topics as classes, Dirichlet-multinomial mixture, or PPMI mixture",
        choices=("tree", "none", "dm", "ppmi"),
    )
    class_similarity: float = define_option(
        0.61, "tree: merge threshold, as a fraction of nearest verbs' similarity", minimum=0
    )
    class_damping: float = define_option(
        0.07,
        "tree: exponent by which frequent verbs' similarities are reduced",
        minimum=0,
        maximum=1,
    )
    sense_margin: float = define_option(
        0.15, "tree: a sense joins another verb's class if it is closer by this margin", minimum=0
    )
    vectors: str | None = define_option(
        None, "tree: pretrained vectors, a file or a Hugging Face model"
    )
    seeds: str | None = define_option(
        None, "tree: VerbNet's XML or a verb-class table of seed classes"
    )
    class_features: str = define_option(
        "patterns", "the features of a sense in the mixtures", choices=("slots", "patterns")
    )
    class_max_features: int | None = define_option(
        None, "mixtures: keep this many of the most frequent slots or patterns", minimum=1
    )
    class_min_count: int = define_option(
        1, "mixtures: pool a sense with fewer instances with its verb's largest", minimum=1
    )
    classes: int | None = define_option(
        None, "target number of classes", minimum=1, maximum=100_000
    )
    max_classes: int = define_option(200, "clusters in a mixture, C", minimum=1, maximum=100_000)
    class_alpha: float = define_option(
        1.0, "a mixture's concentration, α", minimum=1e-9, maximum=1e9
    )
    class_beta: float = define_option(
        0.1, "dm: prior count of each feature in a cluster", minimum=1e-9, maximum=1e9
    )
    raw_product: bool = define_option(
        False, "dm: multiply probabilities, without the geometric mean"
    )
    temperature: float = define_option(0.1, "ppmi: τ; lower gives more classes", minimum=1e-9)
    anneal_from: float | None = define_option(
        None, "ppmi: initial τ, annealed geometrically to --temperature", minimum=1e-9
    )
    ppmi_smoothing: float = define_option(
        1.0,
        "ppmi: exponent of the features' totals; below 1 it discounts rare features",
        exclusive_minimum=0,
        maximum=1,
    )
    class_iterations: int = define_option(
        100, "iterations of a mixture", minimum=0, maximum=1_000_000
    )
    seed: int = define_option(0, "random seed", minimum=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("seeds", "vectors"):
            if getattr(self, name) is not None and self.class_model != "tree":
                raise UsageError(
                    f"--{name} needs --class-model tree, not {self.class_model}, "
                    "which was set by --class-model or a preset"
                )
        if self.class_model == "none" and self.classes is not None:
            raise UsageError(
                "--class-model none takes the topics as classes, so it cannot give "
                f"--classes {self.classes}: set --topics, or choose another model"
            )
        if self.class_model == "ppmi" and (self.classes or 0) > self.max_classes:
            raise UsageError(
                f"--classes {self.classes} is more than --max-classes {self.max_classes}: "
                "increase --max-classes to about twice that number"
            )


PAPER: dict[str, Any] = {
    "class_model": "ppmi",
    "class_features": "patterns",
    "class_max_features": 300,
    "class_min_count": 200,
    "classes": None,
    "max_classes": 100,
    "class_alpha": 1.0,
    "class_beta": 0.1,
    "raw_product": False,
    "temperature": 0.03,
    "anneal_from": None,
    "ppmi_smoothing": 0.75,
    "class_iterations": 100,
}
