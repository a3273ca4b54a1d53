"""Predict missing entity types with a tagger from `verbspark names train`."""

import dataclasses
from functools import lru_cache
from typing import Any

import numpy as np

from verbspark.arrays import columns
from verbspark.corpus.sentences import Sentences
from verbspark.runtime.external_files import fetch_local_path


def fill_entities(sentences: Sentences, tagger_path: str | None) -> Sentences:
    """Tag the `sentences` that have no entity, with the model at `tagger_path`.

    N-grams have too little context, and are returned unchanged.
    """
    if tagger_path is None or sentences.is_fragment:
        return sentences
    has_entity = np.zeros(len(sentences), bool)
    has_entity[sentences.sentence_indices[~columns.is_in(sentences.entities, [""])]] = True
    untagged = sentences.filter_sentences(~has_entity)
    predictions = _load_tagger(tagger_path).predict_entity_types(untagged.forms, untagged.offsets)
    rows = np.flatnonzero(~has_entity[sentences.sentence_indices])
    entities = columns.replace_rows(sentences.entities, rows, columns.fill_null(predictions))
    return dataclasses.replace(sentences, entities=entities)


@lru_cache(maxsize=1)
def _load_tagger(tagger_path: str) -> Any:
    from verbspark.names.tagger import NameTagger

    return NameTagger.load(fetch_local_path(tagger_path))
