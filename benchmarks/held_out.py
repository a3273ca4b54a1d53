"""Hide verbs or classes from a seed lexicon, and score how `suggest` recovers them."""

from collections import defaultdict

import numpy as np

from verbspark.classes.embeddings import SenseEmbeddings
from verbspark.classes.seeds import assign_seed_classes
from verbspark.classes.settings import DEFAULT_MIN_PRECISION, ClassSettings
from verbspark.classes.suggestions import build_suggestions
from verbspark.corpus.verbnet import Member
from verbspark.senses.profiles import SenseProfiles

FOLD_COUNT = 5
MIN_PRECISIONS = (0.3, DEFAULT_MIN_PRECISION, 0.7)


def score_held_out_verbs(
    profiles: SenseProfiles, embeddings: SenseEmbeddings, members: list[Member], seed: int
) -> dict[str, float]:
    """Cross-validate the suggestions for the verbs in `members`. Phrases share their verb's fold.

    Each fold's scores are calibrated on the other folds.
    """
    rng, gold_classes = np.random.default_rng(seed), _group_classes_by_verb(members)
    heads = sorted({verb.partition("_")[0] for verb in gold_classes})
    folds = dict(zip(heads, rng.permutation(len(heads)) % FOLD_COUNT, strict=True))
    rows = {}
    for fold in range(FOLD_COUNT):
        seeds = [member for member in members if folds[member.verb.partition("_")[0]] != fold]
        assignment = assign_seed_classes(profiles, embeddings, seeds, ClassSettings())
        for suggestion in build_suggestions(profiles, embeddings, assignment, {}, 0):
            verb, candidates = suggestion.verb, suggestion.candidates
            if verb in gold_classes and folds.get(verb) == fold:
                hits = [candidate.verb_class in gold_classes[verb] for candidate in candidates]
                score = candidates[0].score if suggestion.verb_class else 0
                rows.setdefault(verb, (any(hits[:1]), any(hits), score))  # its most frequent use
    is_first, is_candidate, scores = np.array(list(rows.values())).T
    ratios = {"top-1 accuracy": is_first.mean(), "top-5 accuracy": is_candidate.mean()}
    for min_precision in MIN_PRECISIONS:
        is_named, prefix = scores >= min_precision, f"`--min-precision {min_precision}`"
        ratios[f"{prefix}: verbs with a class"] = is_named.mean()
        ratios[f"{prefix}: their mean score"] = scores[is_named].mean()
        ratios[f"{prefix}: precision"] = is_first[is_named].mean()
    return {name: 100 * float(ratio) for name, ratio in ratios.items()}


def score_held_out_classes(
    profiles: SenseProfiles, embeddings: SenseEmbeddings, members: list[Member], seed: int
) -> dict[str, float]:
    """Hold out one class of each verb that has several and occurs at least 100 times."""
    rng, gold_classes = np.random.default_rng(seed), _group_classes_by_verb(members)
    held_out_classes = {
        verb: rng.choice(sorted(gold_classes[verb]))
        for verb, size in zip(embeddings.lexeme_names, embeddings.lexeme_counts, strict=True)
        if len(gold_classes.get(verb, ())) > 1 and size >= 100
    }
    seeds = [member for member in members if held_out_classes.get(member.verb) != member.name]
    assignment = assign_seed_classes(profiles, embeddings, seeds, ClassSettings())
    suggested_verbs: set[str] = set()
    top_ranked_verbs: set[str] = set()
    for row, verb in enumerate(np.array(embeddings.lexeme_names)[embeddings.lexeme_indices]):
        if verb in held_out_classes:
            scores = assignment.scores[row] * (assignment.memberships[[row]].toarray()[0] == 0)
            names = [assignment.class_names[number] for number in np.argsort(-scores)[:3]]
            top_ranked_verbs |= {verb} if names[0] == held_out_classes[verb] else set()
            suggested_verbs |= (
                {verb}
                if held_out_classes[verb] in names and not assignment.is_listed[row]
                else set()
            )
    return {
        "held-out class suggested": 100 * len(suggested_verbs) / len(held_out_classes),
        "held-out class is some sense's best other class": 100
        * len(top_ranked_verbs)
        / len(held_out_classes),
    }


def _group_classes_by_verb(members: list[Member]) -> dict[str, set[str]]:
    classes = defaultdict(set)
    for member in members:
        classes[member.verb].add(member.name)
    return dict(classes)
