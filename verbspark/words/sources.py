"""Select the similarity back end (counts, an encoder or WordNet), and infer parts of speech."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Protocol

import numpy as np

from verbspark.run.directory import Run
from verbspark.runtime.storage import Location
from verbspark.runtime.store import Store
from verbspark.words.counts import read_words
from verbspark.words.settings import PARTS_OF_SPEECH, WORDNET_MEASURES, VectorSettings
from verbspark.words.thesaurus import Thesaurus, normalize_word
from verbspark.words.verb_vectors import VerbVectors
from verbspark.words.wordnet import WordNet, WordNetMeasure


class Similarity(Protocol):
    def __contains__(self, word: str) -> bool: ...

    def similarities(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray: ...

    def compute_similarity_matrix(self, words: Sequence[str]) -> np.ndarray: ...


class SimilaritySource:
    """Loads each part of speech of `run` lazily. With a WordNet measure, `run` is not read."""

    def __init__(self, run: Location, settings: VectorSettings | None = None) -> None:
        self.location, self.settings = run, settings or VectorSettings()
        self.uses_wordnet = self.settings.measure in WORDNET_MEASURES
        self.get_thesaurus = cache(lambda pos: Thesaurus(self.run, pos, self.settings))
        self._get_counts = cache(self._read_counts)

    @cached_property
    def run(self) -> Store:
        return Store(self.location)

    @cached_property
    def _wordnet(self) -> WordNet:
        return WordNet(self.settings.wordnet)

    def get_similarity(self, pos: str) -> Similarity:
        """Return the configured measure over the words with the part of speech `pos`."""
        if self.uses_wordnet:
            return WordNetMeasure(self._wordnet, pos, self.settings.measure)
        if self.settings.measure == "encoder":
            return VerbVectors(Run(self.location), pos)
        return self.get_thesaurus(pos)

    def get_count(self, word: str, pos: str) -> int:
        """Return the corpus frequency of `word` as `pos`, or its number of WordNet senses."""
        if self.uses_wordnet:
            return len(self._wordnet.find_synsets(word, pos))
        return self._get_counts(pos).get(normalize_word(word), 0)

    def infer_pos(self, words: Sequence[str]) -> str:
        """Return the part of speech that covers the most `words`. Ties go by frequency."""
        if self.settings.measure == "encoder":
            return "verb"

        def score_pos(pos: str) -> tuple[int, float]:
            counts = [count for word in words if (count := self.get_count(word, pos))]
            # WordNet's sense counts are higher for verbs, and do not indicate frequency.
            return len(counts), 0 if self.uses_wordnet else np.log(counts).sum()

        return max(PARTS_OF_SPEECH, key=score_pos)

    def _read_counts(self, pos: str) -> dict[str, int]:
        return dict(zip(*read_words(self.run, pos).to_pydict().values(), strict=True))
