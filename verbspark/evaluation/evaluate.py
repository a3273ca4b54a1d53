"""Score a run, or any other labelling of a gold file's tokens, together with the baselines."""

import os
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.arrays.strings import encode_sorted
from verbspark.evaluation.gold import DEFAULT_LABEL_KEY, Gold, read_gold
from verbspark.evaluation.scores import Scorer, compute_baselines
from verbspark.evaluation.seed_verbs import exclude_seed_verbs
from verbspark.run.class_ledger import read_stored_seeds
from verbspark.run.directory import Run
from verbspark.run.labeller import Labeller
from verbspark.senses.settings import InferenceSettings

MIN_INSTANCES = 20


def evaluate_run(
    run: Run,
    gold: str | os.PathLike[str] | Gold,
    *,
    min_instances: int = MIN_INSTANCES,
    label: str = DEFAULT_LABEL_KEY,
    classes: str | None = None,
    bootstrap: int = 0,
    include_seeds: bool = False,
    inference: InferenceSettings | None = None,
) -> dict[str, Any]:
    """Score `run` against `gold`, and return the result as in `evaluate --json`.

    Only verbs with at least `min_instances` labelled tokens are scored. `label` is the MISC key of
    the gold classes, `classes` the name of a result of step 2, and `bootstrap` the number of
    subsamples for confidence intervals. The verbs in the run's seeds are scored only with
    `include_seeds`. `inference` says how an encoder is run.
    """
    labeller = Labeller.from_run(run, classes, inference)
    gold = gold if isinstance(gold, Gold) else read_gold_for_run(run, gold, label)
    stage = run.get_labelling_stage(classes)
    seeds = [] if include_seeds or stage == "senses" else read_stored_seeds(run, stage)
    tokens = label_gold(labeller, gold, min_instances)
    tokens, seed_verb_count = exclude_seed_verbs(tokens, seeds, gold.source)
    metadata = {
        "system": str(run),
        "model_id": labeller.model_id,
        "excluded_seed_verbs": seed_verb_count,
    }
    return metadata | score_tokens(gold, tokens, min_instances, bootstrap)


def read_gold_for_run(
    run: Run, path: str | os.PathLike[str], label: str = DEFAULT_LABEL_KEY
) -> Gold:
    """Read the gold at `path`, whose MISC key is `label`, with the extraction rules of `run`."""
    return read_gold(path, run.get_extraction_rules(), label)


def label_gold(labeller: Labeller, gold: Gold, min_instances: int) -> pa.Table:
    """Return the tokens of `gold` whose verb has `min_instances`, labelled by `labeller`.

    The appended columns `sense` and `verb_class` are null where the model predicts nothing.
    """
    tokens = gold.select_frequent_tokens(min_instances)
    batches = [labeller.label_batch(batch) for batch in gold.instances]
    for name in ("sense", "verb_class"):
        labels = pa.chunked_array([batch[name].cast(pa.string()) for batch in batches], pa.string())
        tokens = tokens.append_column(name, labels.take(tokens["instance"]))
    return tokens


def score_tokens(
    gold: Gold, tokens: pa.Table, min_instances: int, bootstrap: int = 0
) -> dict[str, Any]:
    """Score `tokens`, rows of `gold` with the columns `verb`, `gold`, `sense` and `verb_class`.

    The class scores are None if only senses are labelled. `min_instances` is only recorded, and
    `bootstrap` is as in `evaluate_run`.
    """
    verbs, gold_classes, senses, classes = (
        encode_sorted(tokens[name])[0] for name in ("verb", "gold", "sense", "verb_class")
    )
    scorer = Scorer(verbs, gold_classes, senses, classes)
    has_classes = (classes >= 0).any() or (senses < 0).all()

    def mask_undefined(scores: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value if has_classes or name.startswith("sense") else None
            for name, value in scores.items()
        }

    result = {
        "gold": gold.source,
        "label": gold.label,
        "min_instances": min_instances,
        "tokens": len(tokens),
        "verbs": len(scorer.token_counts),
        "ambiguous_verbs": int(scorer.is_ambiguous.sum()),
        "gold_classes": int(gold_classes.max()) + 1,
        "senses": len(np.unique(senses[senses >= 0])),
        "classes": len(np.unique(classes[classes >= 0])),
        "unlabelled": int((senses < 0).sum()),
        "coverage": 100 * float((senses >= 0).mean()),
        "gold_coverage": gold.source_label_count
        and 100 * len(gold.tokens) / gold.source_label_count,
        "scores": mask_undefined(scorer.compute_scores()),
        "baselines": compute_baselines(verbs, gold_classes),
    }
    if bootstrap:
        result["intervals"] = mask_undefined(scorer.compute_intervals(bootstrap))
    return result
