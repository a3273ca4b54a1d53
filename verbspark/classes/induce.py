"""Step 2: assign a class to each sense, with the model that the settings select."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verbspark.base.errors import UsageError
from verbspark.base.threads import count_cores
from verbspark.classes.counts import build_sense_count_matrix, pool_small_senses
from verbspark.classes.embeddings import embed_senses
from verbspark.classes.mixtures import continue_mixture, fit_mixture
from verbspark.classes.previous import PreviousClasses
from verbspark.classes.seeds import (
    assign_seed_classes,
    cluster_unassigned_senses,
    retain_previous_classes,
)
from verbspark.classes.settings import ClassSettings
from verbspark.classes.tree import induce_tree_classes
from verbspark.corpus.verbnet import Member, read_members
from verbspark.senses.profiles import SenseProfiles


@dataclass(frozen=True)
class InducedClasses:
    labels: np.ndarray  # (senses,) integers
    names: dict[int, str] | None = None  # of the labels that are seed classes
    metadata: dict[str, Any] = field(default_factory=dict)  # for the stage's manifest


def induce_classes(
    profiles: SenseProfiles,
    settings: ClassSettings,
    seeds: Sequence[Member] | None = None,
    previous: PreviousClasses | None = None,
) -> InducedClasses:
    """Label each row of `profiles.senses` with the model `settings.class_model`.

    `seeds` default to the file `settings.seeds`. `previous` must have had the same `settings`.
    """
    if settings.class_model == "none":
        return _use_topics(profiles)
    if settings.class_model != "tree":
        return _fit_mixture_model(profiles, settings, previous)
    if seeds is None and settings.seeds is not None:
        seeds = read_members(settings.seeds)
    return _fit_tree_model(profiles, settings, seeds, previous)


def _use_topics(profiles: SenseProfiles) -> InducedClasses:
    senses = profiles.senses
    if "topic" not in senses.column_names or senses["topic"].null_count:
        raise UsageError(
            "--class-model none uses each sense's topic as its class, but this run has senses "
            "without a topic: use --class-model tree, dm or ppmi"
        )
    return InducedClasses(senses["topic"].to_numpy(), metadata={"model": "none"})


def _fit_mixture_model(
    profiles: SenseProfiles, settings: ClassSettings, previous: PreviousClasses | None
) -> InducedClasses:
    counts, _ = build_sense_count_matrix(profiles, settings.class_features)
    pooled = pool_small_senses(profiles.senses, counts, settings.class_min_count)
    if previous:
        previous = previous._replace(labels=previous.labels[pooled.main_senses])
        labels, metadata = continue_mixture(pooled.counts, settings, previous)
    else:
        labels, metadata = fit_mixture(pooled.counts, settings, count_cores())
    return InducedClasses(labels[pooled.row_indices], metadata=metadata | {"rows": len(labels)})


def _fit_tree_model(
    profiles: SenseProfiles,
    settings: ClassSettings,
    seeds: Sequence[Member] | None,
    previous: PreviousClasses | None,
) -> InducedClasses:
    embeddings = embed_senses(profiles, settings.vectors, settings.seed)
    previous_labels = previous.labels if previous else None
    if seeds is None:
        labels = induce_tree_classes(embeddings, settings, previous_labels)
        return InducedClasses(labels, metadata={"model": "tree"})
    assignment = assign_seed_classes(profiles, embeddings, seeds, settings)
    if previous:
        assignment = retain_previous_classes(assignment, previous)
    return InducedClasses(
        cluster_unassigned_senses(embeddings, assignment, settings, previous_labels),
        dict(enumerate(assignment.class_names)),
        {
            "model": "tree",
            "listed_senses": int(assignment.is_listed.sum()),
            "senses_in_new_classes": int((assignment.class_indices < 0).sum()),
        },
    )
