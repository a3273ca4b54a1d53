"""Expand a search query with the nearest neighbours of its words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from verbspark.words.counts import OTHER_POS
from verbspark.words.sources import SimilaritySource

_TERM_PATTERN = re.compile(r'[-+]?"[^"]*"|\S+')
_WORD_PATTERN = re.compile(r"\w+(-\w+)*")
_OPERATORS = ("AND", "OR", "NOT")


@dataclass(frozen=True)
class Term:
    text: str
    neighbours: list[str]


def expand_query(
    source: SimilaritySource, query: str, top: int = 3, pos: str | None = None
) -> list[Term]:
    """Return each term of `query` with its `top` neighbours in `source`, as `pos` if given.

    Quoted phrases, operators, names and function words get no neighbours.
    """
    texts = _TERM_PATTERN.findall(query)
    return [Term(text, _find_neighbours(source, text, top, pos)) for text in texts]


def format_query(terms: Sequence[Term]) -> str:
    """Format `terms` in Lucene's syntax. Neighbours are quoted unless they are alphanumeric."""
    return " ".join(
        f"({' OR '.join([term.text, *map(_quote_word, term.neighbours)])})"
        if term.neighbours
        else term.text
        for term in terms
    )


def _find_neighbours(source: SimilaritySource, text: str, top: int, pos: str | None) -> list[str]:
    if not _WORD_PATTERN.fullmatch(text) or text in _OPERATORS:
        return []
    from lemminflect import getAllLemmas

    lemmas = [lemma for pos_lemmas in getAllLemmas(text.lower()).values() for lemma in pos_lemmas]
    candidates = [(word, pos or source.infer_pos([word])) for word in (text, *lemmas)]
    word, pos = max(candidates, key=lambda candidate: source.get_count(*candidate))
    if source.get_count(word, pos) <= source.get_count(word, OTHER_POS):
        return []
    thesaurus = source.get_thesaurus(pos)
    return [other.word for other in thesaurus.similar(word, top)] if word in thesaurus else []


def _quote_word(word: str) -> str:
    return word if word.isalnum() else '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'
