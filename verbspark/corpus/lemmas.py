"""Fill in missing lemmas: from LemmInflect for English, otherwise with the lower-case form."""

import dataclasses
import gzip
import sys
from functools import cache, lru_cache
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from verbspark.arrays import columns
from verbspark.corpus.report import ReadReport
from verbspark.corpus.sentences import Sentences

_PENN_CATEGORIES = dict.fromkeys(("VBD", "VBG", "VBN", "VBZ"), "verb") | {"NNS": "noun"}
_PENN_CATEGORIES |= dict.fromkeys(("JJR", "JJS"), "adj")
# These tags do not imply English, so out-of-vocabulary words with them are left unchanged.
_UNIVERSAL_CATEGORIES = {"VERB": "verb", "AUX": "verb", "NOUN": "noun"}
_PRESENT_FORMS = {"am": "be", "'m": "be", "are": "be", "'re": "be", "'ve": "have"}


def fill_lemmas(sentences: Sentences, report: ReadReport) -> Sentences:
    """Infer the missing lemmas of `sentences`, and count them in `report.guessed_lemmas`."""
    missing_rows = np.flatnonzero(columns.is_in(sentences.lemmas, ["", "-PRON-"]))
    if not len(missing_rows):
        return sentences
    words = columns.to_lowercase(columns.take_rows(sentences.forms, missing_rows))
    if not sentences.is_fragment:  # n-grams never have lemmas, and the lemma of "_" is "_"
        report.guessed_lemmas += int(np.count_nonzero(~columns.is_in(words, ["_"])))
    tags = columns.take_rows(sentences.tags, missing_rows)
    inflected_rows = np.flatnonzero(
        columns.is_in(tags, [*_PENN_CATEGORIES, *_UNIVERSAL_CATEGORIES, "VBP"])
    )
    base_forms = columns.map_combinations(
        infer_lemma, words.take(inflected_rows), tags.take(inflected_rows)
    )
    lemmas = columns.replace_rows(words, inflected_rows, base_forms)
    return dataclasses.replace(
        sentences, lemmas=columns.replace_rows(sentences.lemmas, missing_rows, lemmas)
    )


@lru_cache(maxsize=1 << 18)
def infer_lemma(word: str, tag: str) -> str:
    """Return the likeliest lemma of the lower-case `word`, whose `tag` is of an inflected form."""
    if tag == "VBP" or word == "_":
        return _PRESENT_FORMS.get(word, word)
    category = _PENN_CATEGORIES.get(tag) or _UNIVERSAL_CATEGORIES[tag]
    if lemmas := _load_lemma_table(category).get(word):
        return lemmas.partition("/")[0]
    if tag in _PENN_CATEGORIES and word.isascii() and word.isalpha():
        upos = category.upper()
        return _load_lemmatizer().getAllLemmasOOV(word, upos).get(upos, [""])[0] or word
    return word


def get_english_verb_lemmas(form: str) -> list[str]:
    """Return the dictionary's lemmas for the lower-case verb `form`, with the likeliest first."""
    lemmas = _load_lemma_table("verb").get(form)
    return lemmas.split("/") if lemmas else []


@cache
def get_english_verbs() -> frozenset[str]:
    """Return the dictionary's verb lemmas."""
    return frozenset("/".join(_load_lemma_table("verb").values()).split("/"))


@cache
def _load_lemmatizer() -> Any:
    """Import LemmInflect under an alias, without its `__init__`, which imports spaCy."""
    package = sys.modules.setdefault("_lemminflect", ModuleType("_lemminflect"))
    package.__path__ = [str(_get_package_directory())]
    return import_module("_lemminflect.core.Lemmatizer").Lemmatizer()


def _get_package_directory() -> Path:
    return Path(str(distribution("lemminflect").locate_file("lemminflect")))


@cache
def _load_lemma_table(category: str) -> dict[str, str]:
    """Return LemmInflect's lemmas for each word of `category`, with the likeliest first."""
    directory = _get_package_directory() / "resources"
    table = gzip.decompress((directory / "lemma_lu.csv.gz").read_bytes()).decode()
    table += "\n" + (directory / "lemma_overrides.csv").read_text("utf-8").lower()
    separator = f",{category},"
    return dict(line.split(separator, 1) for line in table.split("\n") if separator in line)
