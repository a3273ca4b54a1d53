"""Reduce lemmas that list a word's morphemes, as Korean treebanks do, to the dictionary form."""

import dataclasses
import re

import numpy as np

from verbspark.arrays import columns
from verbspark.corpus.sentences import Sentences

# Morpheme tags of the Sejong (upper case) and KAIST (lower case) tag sets.
_ENDING_TAG = re.compile(r"E[PFCT]|e[pfct]")
_CASE_TAG = re.compile(r"JKB|jc[aj]|jct")
_SUFFIX_TAG = re.compile(rf"\+(?:{_ENDING_TAG.pattern}|J[KXC]|j[cxp]|VCP)")
_CITATION_ENDING = "다"
_LINKING_VOWEL = "으"


def strip_inflections(sentences: Sentences) -> Sentences:
    """Convert lemmas such as `말+하+았+다` to `말하다`, and oblique case suffixes to features."""
    is_inflected = columns.map_to_numpy(
        sentences.tags, lambda tag: "+" in tag and bool(_SUFFIX_TAG.search(tag)), bool
    )
    if not len(rows := np.flatnonzero(is_inflected)):
        return sentences
    lemmas, tags, features = (
        columns.take_rows(column, rows)
        for column in (sentences.lemmas, sentences.tags, sentences.features)
    )
    stems = columns.map_combinations(_join_stem, lemmas, tags)
    features = columns.map_combinations(_add_case_feature, lemmas, tags, features)
    return dataclasses.replace(
        sentences,
        lemmas=columns.replace_rows(sentences.lemmas, rows, stems),
        features=columns.replace_rows(sentences.features, rows, features),
    )


def _join_stem(lemma: str, tag: str) -> str:
    if lemma.count("+") != tag.count("+"):
        return lemma
    stem_length = _SUFFIX_TAG.split(tag)[0].count("+") + 1
    is_verbal = _ENDING_TAG.match(tag.split("+")[stem_length])
    return "".join(lemma.split("+")[:stem_length]) + (_CITATION_ENDING if is_verbal else "")


def _add_case_feature(lemma: str, tag: str, features: str) -> str:
    if lemma.count("+") == tag.count("+"):
        for morpheme, morpheme_tag in zip(lemma.split("+"), tag.split("+"), strict=True):
            if _CASE_TAG.match(morpheme_tag):
                return f"{features}|Case={morpheme.removeprefix(_LINKING_VOWEL)}".lstrip("|")
    return features
