"""Read word pairs with optional human ratings, score them, and correlate scores with ratings."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verbspark.base.errors import InputError
from verbspark.text_io.delimited import detect_delimiter
from verbspark.text_io.lines import FilePath, read_lines
from verbspark.words.sources import SimilaritySource

_POS_BY_TAG = {"n": "noun", "v": "verb", "a": "adj", "j": "adj", "adjective": "adj"}
_POS_BY_TAG |= {name: name for name in _POS_BY_TAG.values()}
_WORD_HEADER = re.compile(r"(?i)(word|w|verb|noun|term|lemma)[ _-]?[12ab]")
_TAGGED_WORD = re.compile(r"(?i)(.+)[-_./#](n|v|a|j|adj|noun|verb)")
_RATING_HEADER = re.compile(r"(?i)sim|score|rating|human|gold|mean")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MISSING_RATINGS = ("", "na", "n/a", "nan", "-")


class Pair(NamedTuple):
    first: str
    second: str
    pos: str | None = None
    rating: float = math.nan


def read_pairs(path: FilePath) -> list[Pair]:
    """Read two words from each line of `path`, with a part of speech and a rating if present.

    The rating is the column with a header such as `score`, or else the first numeric column.
    """
    rows = _read_cells(path)
    header = rows.pop(0)[1] if rows and _is_header(rows[0][1], rows[1:2]) else []
    if not rows:
        raise InputError(path, None, "contains no pairs of words")
    if sum(bool(_WORD_HEADER.fullmatch(name)) for name in header) == 1:
        raise InputError(path, None, f"the header ({', '.join(header)}) lacks a second word column")
    columns = _select_columns(header, [cells for _, cells in rows])
    pairs = []
    for (line_number, _), first, second, tag, rating in zip(rows, *columns, strict=True):
        if not first or not second:
            reason = "expected two words, separated by a tab, comma or space"
            raise InputError(path, line_number, reason)
        is_missing = rating.lower() in _MISSING_RATINGS
        if not is_missing and not _NUMBER.fullmatch(rating):
            raise InputError(path, line_number, f"expected a rating, not {rating[:40]!r}")
        value = math.nan if is_missing else float(rating.replace(",", "."))
        pairs.append(Pair(first, second, _POS_BY_TAG.get(tag.lower()), value))
    for words in columns[:2]:
        is_numeric = _is_majority([bool(_NUMBER.fullmatch(word)) for word in words])
        if is_numeric or all(word.isupper() and word.lower() in _POS_BY_TAG for word in words):
            reason = f"a word column is missing: found {words[-1][:40]!r} in its position"
            raise InputError(path, rows[-1][0], reason)
    return _split_pos_suffixes(pairs)


def _split_pos_suffixes(pairs: list[Pair]) -> list[Pair]:
    """If most words of `pairs` are like `ferry-n`, move their suffixes to `pos`."""
    if not _is_majority([all(map(_TAGGED_WORD.fullmatch, pair[:2])) for pair in pairs]):
        return pairs

    def split_pair(pair: Pair) -> Pair:
        matches = [_TAGGED_WORD.fullmatch(word) for word in pair[:2]]
        first, second = (m[1] if m else word for m, word in zip(matches, pair[:2], strict=True))
        tags = {_POS_BY_TAG[match[2].lower()] for match in matches if match}
        return Pair(first, second, tags.pop() if len(tags) == 1 else pair.pos, pair.rating)

    return list(map(split_pair, pairs))


def score_pairs(
    source: SimilaritySource, pairs: Sequence[Pair], pos: str | None = None
) -> np.ndarray:
    """Return the similarities of `pairs` in `source`, as (pairs,); NaN if a word is unknown.

    The part of speech is `pos`, or else the pair's own, or else inferred.
    """
    indices_by_pos = defaultdict(list)
    for index, pair in enumerate(pairs):
        indices_by_pos[pos or pair.pos or source.infer_pos(pair[:2])].append(index)
    scores = np.full(len(pairs), np.nan)
    for pair_pos, indices in indices_by_pos.items():
        similarity = source.get_similarity(pair_pos)
        known_indices = [i for i in indices if all(word in similarity for word in pairs[i][:2])]
        scores[known_indices] = similarity.similarities([pairs[i][:2] for i in known_indices])
    return scores


def compute_spearman(pairs: Sequence[Pair], scores: np.ndarray) -> float:
    """Return ρ between the ratings of `pairs` and `scores` (pairs,), ignoring pairs with a NaN.

    The result is NaN if either variable is constant.
    """
    from scipy.stats import spearmanr

    values = np.array([[pair.rating for pair in pairs], scores])
    values = values[:, ~np.isnan(values).any(axis=0)]
    return float(spearmanr(*values)[0]) if all(len(set(row)) > 1 for row in values) else math.nan


def _read_cells(path: FilePath) -> list[tuple[int, list[str]]]:
    """Return the line number and cells of each line that is neither blank nor a comment."""
    lines = {
        line_number: line
        for line_number, line in enumerate(read_lines(path), 1)
        if line.strip(' \t,;|"') and line[0] != "#"
    }
    delimiter, rows = detect_delimiter([line.strip() for line in lines.values()], "\t;|,"), []
    for line_number, line in lines.items():
        try:
            cells = next(csv.reader([line], delimiter=delimiter)) if delimiter else line.split()
        except csv.Error as error:
            raise InputError(path, line_number, f"invalid table row: {error}") from error
        rows.append((line_number, [" ".join(cell.split()) for cell in cells]))
    # A first row with one non-empty cell is a caption.
    return rows[1:] if len(rows) > 1 and sum(map(bool, rows[0][1])) == 1 else rows


def _select_columns(header: list[str], rows: list[list[str]]) -> list[tuple[str, ...]]:
    """Return the columns of the two words, the tag and the rating. An absent one is blank."""
    width = max(map(len, rows))
    columns = list(zip(*(cells + [""] * (width + 2 - len(cells)) for cells in rows), strict=True))
    word_indices = [i for i, name in enumerate(header[:width]) if _WORD_HEADER.fullmatch(name)]
    if len(word_indices) != 2:
        has_row_numbers = width > 2 and all(cell.isdecimal() for cell in columns[0])
        word_indices = [1, 2] if has_row_numbers else [0, 1]
    values = {i: list(filter(None, columns[i])) for i in range(width) if i not in word_indices}
    tag_indices = [i for i in values if _is_majority([v.lower() in _POS_BY_TAG for v in values[i]])]
    numeric_indices = [
        i for i in values if _is_majority([bool(_NUMBER.fullmatch(v)) for v in values[i]])
    ]
    rating_indices = [
        i for i in numeric_indices if i < len(header) and _RATING_HEADER.search(header[i])
    ] or [i for i in numeric_indices if i > word_indices[1]]
    return [columns[i] for i in (*word_indices, (*tag_indices, -1)[0], (*rating_indices, -1)[0])]


def _is_header(cells: list[str], next_rows: list[tuple[int, list[str]]]) -> bool:
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    next_cells = next_rows[0][1] if next_rows else []
    has_numeric_column = any(
        _NUMBER.fullmatch(cell) and name.lower() not in _MISSING_RATINGS
        for name, cell in zip(cells[2:], next_cells[2:], strict=False)
    )
    return has_numeric_column or sum(bool(_WORD_HEADER.fullmatch(cell)) for cell in cells) == 2


def _is_majority(flags: list[bool]) -> bool:
    """Whether `flags` is non-empty and at least half of it is true."""
    return 2 * sum(flags) >= len(flags) > 0
