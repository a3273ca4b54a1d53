"""Compare a finished run with a lexicon of verb classes. Nothing is written."""

from verbspark.base.errors import UsageError
from verbspark.classes.embeddings import embed_senses
from verbspark.classes.seeds import assign_seed_classes
from verbspark.classes.settings import DEFAULT_MIN_PRECISION, ClassSettings
from verbspark.classes.suggestions import Suggestion, build_suggestions, count_forms
from verbspark.corpus.verbnet import read_members
from verbspark.lexicon.forms import count_verb_forms
from verbspark.run.class_ledger import read_stored_seeds
from verbspark.run.directory import Run
from verbspark.run.model_storage import load_profiles
from verbspark.runtime.engine import Engine


def suggest_for_run(
    engine: Engine,
    run: Run,
    *,
    classes: str | None = None,
    verbnet: str | None = None,
    vectors: str | None = None,
    min_precision: float = DEFAULT_MIN_PRECISION,
) -> list[Suggestion]:
    """Return class suggestions from `run` for the lexicon at `verbnet`.

    `verbnet` and `vectors` default to the seeds and vectors of the result named `classes`.
    `min_precision` is as in `build_suggestions`.
    """
    if not 0 <= min_precision <= 1:
        raise UsageError(f"--min-precision must be between 0 and 1, not {min_precision}")
    stage = run.get_labelling_stage(classes)
    settings = ClassSettings.from_mapping(run.require_stage(stage)["settings"])
    if verbnet is not None:
        members = read_members(verbnet)
    elif settings.seeds is not None:
        members = read_stored_seeds(run, stage)
    else:
        raise UsageError(
            f"{run} was made without --seeds: pass --verbnet, VerbNet's XML or a verb-class table"
        )
    profiles = load_profiles(run)
    embeddings = embed_senses(profiles, vectors or settings.vectors, settings.seed)
    assignment = assign_seed_classes(profiles, embeddings, members, settings)
    forms = run.read_table("forms") if run.has_stage("forms") else count_verb_forms(engine, run)
    return build_suggestions(profiles, embeddings, assignment, count_forms(forms), min_precision)
