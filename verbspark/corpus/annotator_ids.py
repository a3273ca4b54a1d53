"""Identify and distribute the parser and the name tagger, which affect the extracted instances."""

from verbspark.corpus.settings import CorpusSettings
from verbspark.runtime.external_files import distribute_model
from verbspark.runtime.model_versions import get_parser_id
from verbspark.runtime.store import Store

# Manifest key -> the option that selects the model.
ANNOTATOR_OPTIONS = {"tagger_id": "--name-tagger", "parser_id": "--parser"}


def get_annotator_ids(settings: CorpusSettings) -> dict[str, str]:
    """Return the id of each model that `settings` selects, by manifest key."""
    manifest = Store(settings.name_tagger).read_manifest("names") if settings.name_tagger else None
    annotator_ids = {
        "tagger_id": manifest["key"] if manifest else None,
        "parser_id": get_parser_id(settings.parser),
    }
    return {key: annotator_id for key, annotator_id in annotator_ids.items() if annotator_id}


def distribute_annotators(settings: CorpusSettings) -> None:
    """Let Spark's tasks load the models that `settings` gives as URIs."""
    for location in (settings.name_tagger, settings.parser):
        distribute_model(location)
