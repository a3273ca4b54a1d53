"""WordNet's senses, relations and similarities, through NLTK's reader."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.words.settings import WORDNET_MEASURES

DEFAULT_DIRECTORY = "/usr/share/wordnet"  # installed by Debian's wordnet-base
_TAG_BY_POS = {"noun": "n", "verb": "v", "adj": "a"}


@dataclass(frozen=True)
class Sense:
    name: str
    definition: str
    synonyms: list[str]
    hypernyms: list[list[str]]  # each chain runs from the direct hypernym to a root
    meronyms: list[str]  # parts, members and substances
    antonyms: list[str]

    def format_lines(self) -> Iterator[str]:
        yield f"{self.name}: {self.definition}"
        yield f"  synonyms: {', '.join(self.synonyms)}"
        yield from (f"  hypernyms: {' > '.join(chain)}" for chain in self.hypernyms)
        for relation, words in (("meronyms", self.meronyms), ("antonyms", self.antonyms)):
            if words:
                yield f"  {relation}: {', '.join(words)}"


class WordNet:
    """The database in `directory`, else in $WNSEARCHDIR, else in `DEFAULT_DIRECTORY`."""

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        directory = Path(directory or os.environ.get("WNSEARCHDIR") or DEFAULT_DIRECTORY).resolve()
        if not (directory / "data.noun").is_file():
            raise VerbsparkError(
                f"no WordNet database in {directory}: install it with `apt-get install "
                "wordnet-base`, or pass the directory that contains data.noun as --wordnet"
            )
        self._reader = _open_reader(directory)

    def find_synsets(self, word: str, pos: str | None = None) -> list[Any]:
        """Return NLTK's synsets of `word`, restricted to `pos` if given."""
        return self._reader.synsets("_".join(word.split()), _TAG_BY_POS[pos] if pos else None)

    def senses(self, word: str, pos: str | None = None) -> list[Sense]:
        """Return the senses of `word`, which may be inflected, by frequency within each `pos`."""
        return [_build_sense(synset) for synset in self.find_synsets(word, pos)]


class WordNetMeasure:
    """The maximum of the measure `name` (path, wup or lch) over two words' senses as `pos`."""

    def __init__(self, wordnet: WordNet, pos: str, name: str) -> None:
        if name not in WORDNET_MEASURES:
            raise UsageError(f"WordNet's measures are path, wup and lch, not {name!r}")
        self.wordnet, self.pos, self.name = wordnet, pos, name

    def __contains__(self, word: str) -> bool:
        # Adjectives have no hypernyms, so no path connects two of them.
        return self.pos != "adj" and bool(self.wordnet.find_synsets(word, self.pos))

    def similarities(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Return the similarity of each of the word `pairs`, as (pairs,)."""
        return np.array([self._compute_max_similarity(*pair) for pair in pairs], float)

    def compute_similarity_matrix(self, words: Sequence[str]) -> np.ndarray:
        """Return the pairwise similarities of `words`, as (words, words)."""
        upper = np.triu_indices(len(words))
        matrix = np.zeros((len(words), len(words)))
        pairs = [(words[int(i)], words[int(j)]) for i, j in zip(*upper, strict=True)]
        matrix[upper] = matrix[upper[::-1]] = self.similarities(pairs)
        return matrix

    def _compute_max_similarity(self, *words: str) -> float:
        for word in words:
            if word not in self:
                raise VerbsparkError(f"WordNet's hierarchies have no {self.pos} {word!r}")
        synset_pairs = product(*(self.wordnet.find_synsets(word, self.pos) for word in words))
        return max(getattr(a, f"{self.name}_similarity")(b) or 0.0 for a, b in synset_pairs)


def _build_sense(synset: Any) -> Sense:
    meronyms = synset.part_meronyms() + synset.member_meronyms() + synset.substance_meronyms()
    return Sense(
        synset.name(),
        synset.definition(),
        [_format_lemma(lemma) for lemma in synset.lemmas()],
        sorted(
            [_format_lemma(hypernym.lemmas()[0]) for hypernym in chain[-2::-1]]
            for chain in synset.hypernym_paths()
            if len(chain) > 1
        ),
        sorted({_format_lemma(meronym.lemmas()[0]) for meronym in meronyms}),
        sorted({_format_lemma(other) for lemma in synset.lemmas() for other in lemma.antonyms()}),
    )


def _format_lemma(lemma: Any) -> str:
    return lemma.name().replace("_", " ")


def _open_reader(directory: Path) -> Any:
    import nltk
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    class Reader(WordNetCorpusReader):
        def open(self, file: str) -> Any:
            # Debian omits `lexnames`. NLTK requires the file, but its contents are unused here.
            if file == "lexnames":
                return io.StringIO("".join(f"{index} {index} 0\n" for index in range(100)))
            return super().open(file)

        def map_wn(self, version: str = "wordnet") -> None:
            """Skip the mapping to NLTK's own WordNet, which only multilingual lookups need."""

    if str(directory) not in nltk.data.path:  # NLTK reads only the directories in this list
        nltk.data.path.append(str(directory))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return Reader(str(directory), None)
