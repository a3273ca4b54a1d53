"""The tagger's hashed features. Attributes are computed once for each distinct word."""

import zlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import GOLDEN_GAMMA, Lookup, hash_rows

PREFIX_BITS = (4, 6, 8, 12, 16, 20)

# A template is a conjunction of (attribute, position) pairs. A position is an offset from the
# current token, one of `_RUN_EDGES` of its run of capitalised words, or "sentence".
# Stored weights are keyed by a hash of the template's `repr`, so these strings must not change.
Position = int | str
Template = tuple[tuple[str, Position], ...]

_RUN_EDGES = ("before", "first", "last", "after")
_SENTENCE_CASE_COUNT = 10


def _build_templates(attribute: str, *positions: Position) -> list[Template]:
    return [((attribute, position),) for position in positions]


_SPELLING_TEMPLATES: list[Template] = [
    *_build_templates("bias", 0),
    *_build_templates("word", 0),
    *_build_templates("lower", -2, -1, 0, 1, 2),
    *_build_templates("shape", -2, -1, 0, 1, 2),
    *_build_templates("long shape", 0),
    *(((f"{affix} {length}", 0),) for length in (1, 2, 3, 4) for affix in ("prefix", "suffix")),
    *_build_templates("suffix 3", -1, 1),
    (("shape", -1), ("shape", 0)),
    (("shape", 0), ("shape", 1)),
    (("shape", -1), ("shape", 0), ("shape", 1)),
    (("lower", -1), ("shape", 0)),
    (("shape", 0), ("lower", 1)),
    (("lower", -1), ("lower", 0)),
    (("lower", 0), ("lower", 1)),
    tuple(("capitalised", offset) for offset in range(-2, 3)),
    *((("capitalised", 0), ("lower", edge)) for edge in _RUN_EDGES),
    (("case", "sentence"), ("shape", 0)),
]
_CLUSTER_TEMPLATES: list[Template] = [
    *(((f"bits {length}", offset),) for length in PREFIX_BITS for offset in (-1, 0, 1)),
    *(((f"{case} bits {length}", 0),) for length in PREFIX_BITS for case in ("title", "lower")),
    *_build_templates("capitals", -1, 0, 1),
    (("capitals", 0), ("shape", 0)),
    (("capitals", 0), ("shape", 0), ("shape", -1)),
]


class FeatureExtractor:
    """`paths` are optional Brown clusters, whose counts also give capitalisation odds."""

    def __init__(self, paths: pa.Table | None) -> None:
        self.paths = paths
        self.templates = _SPELLING_TEMPLATES + (_CLUSTER_TEMPLATES if paths is not None else [])
        if paths is not None:
            self._vocabulary = Lookup(paths["word"])
            # The appended row, at index -1, is for out-of-vocabulary words.
            self._counts = np.append(paths["count"].to_numpy(), 0).astype(float)
            bits = paths["bits"].combine_chunks().dictionary_encode()
            self._cluster_indices = np.append(bits.indices, len(bits.dictionary))
            self._bit_strings = pa.concat_arrays([bits.dictionary, pa.array([""])])

    def group_templates(self) -> list[list[int]]:
        """Return the indices of `templates`, grouped by the positions that they depend on."""
        groups: dict[frozenset[Position], list[int]] = {}
        for index, template in enumerate(self.templates):
            groups.setdefault(frozenset(position for _, position in template), []).append(index)
        return list(groups.values())

    def compute_features(self, words: pa.Array, offsets: np.ndarray) -> Iterator[np.ndarray]:
        """Yield int64 hashes (tokens,) for each template.

        `words` has shape (tokens,), and `offsets` (sentences + 1,) delimits its sentences.
        """
        encoded = words.dictionary_encode()
        vocabulary = encoded.dictionary.cast(pa.string()).fill_null("")
        attributes = self._compute_attributes(vocabulary)
        # Two padding tokens, with the code `len(vocabulary)`, separate the sentences.
        sentence_indices = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        padded_indices = np.arange(len(words)) + 2 * (sentence_indices + 1)
        padded_codes = np.full(len(words) + 2 * len(offsets), len(vocabulary))
        padded_codes[padded_indices] = encoded.indices.fill_null(len(vocabulary)).to_numpy()
        codes_at: dict[Position, np.ndarray] = {
            offset: padded_codes[padded_indices + offset] for offset in range(-2, 3)
        }
        is_upper = np.append(is_capitalised(vocabulary), False)
        for edge, indices in zip(_RUN_EDGES, _find_run_edges(is_upper[padded_codes]), strict=True):
            codes_at[edge] = padded_codes[indices[padded_indices]]
        is_alphabetic = np.append(_has_prefix(vocabulary, r"\p{L}"), False)
        codes_at["sentence"] = _classify_sentence_case(
            is_upper[codes_at[0]], is_alphabetic[codes_at[0]], sentence_indices
        )
        attributes["case"] = pa.array(range(_SENTENCE_CASE_COUNT))
        attribute_hashes = {
            name: np.append(hash_rows(values), np.uint64(1)) for name, values in attributes.items()
        }
        for template in self.templates:
            hashes = np.full(len(words), zlib.crc32(repr(template).encode()), np.uint64)
            for name, position in template:
                hashes = hashes * GOLDEN_GAMMA + attribute_hashes[name][codes_at[position]]
            yield hashes.view(np.int64)

    def _compute_attributes(self, words: pa.Array) -> dict[str, pa.Array]:
        lower, shape = pc.utf8_lower(words), words
        for pattern, symbol in ((r"\p{Lu}", "X"), (r"[\p{Ll}\p{Lo}\p{M}]", "x"), (r"\p{N}", "d")):
            shape = pc.replace_substring_regex(shape, pattern, symbol)
        attributes = {
            "bias": pa.repeat("", len(words)),
            "word": words,
            "lower": lower,
            "capitalised": pa.array(is_capitalised(words).astype(np.int64)),
            "shape": pc.replace_substring_regex(shape, "(X)X+|(x)x+|(d)d+", r"\1\2\3"),
            "long shape": pc.utf8_slice_codeunits(shape, 0, 6),
        }
        for length in (1, 2, 3, 4):
            attributes[f"prefix {length}"] = pc.utf8_slice_codeunits(lower, 0, length)
            attributes[f"suffix {length}"] = pc.utf8_slice_codeunits(lower, -length)
        return attributes | ({} if self.paths is None else self._compute_cluster_attributes(words))

    def _compute_cluster_attributes(self, words: pa.Array) -> dict[str, pa.Array]:
        spellings = (words, pc.utf8_lower(words), pc.utf8_capitalize(words), pc.utf8_upper(words))
        rows = np.array([self._vocabulary.find_indices(spelling) for spelling in spellings])
        _, lower_rows, title_rows, upper_rows = rows
        _, lower_counts, title_counts, upper_counts = counts = self._counts[rows]
        modal_rows = rows[counts.argmax(axis=0), np.arange(len(words))]
        rows_by_attribute = {
            "bits": modal_rows,
            "title bits": np.where(title_counts >= upper_counts, title_rows, upper_rows),
            "lower bits": lower_rows,
        }
        log_odds = np.log2((title_counts + upper_counts + 0.5) / (lower_counts + 0.5))
        odds_bins = np.where(modal_rows < 0, 9, np.clip(np.round(log_odds / 2), -4, 4))
        return {"capitals": pa.array(odds_bins.astype(np.int64))} | {
            f"{name} {length}": pa.DictionaryArray.from_arrays(
                self._cluster_indices[word_rows],
                pc.utf8_slice_codeunits(self._bit_strings, 0, length),
            )
            for name, word_rows in rows_by_attribute.items()
            for length in PREFIX_BITS
        }


def is_capitalised(words: pa.Array) -> np.ndarray:
    """Return whether each of `words` starts with an upper-case letter."""
    return _has_prefix(words, r"\p{Lu}")


def _has_prefix(words: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(words, f"^{pattern}").to_numpy(zero_copy_only=False)


def _find_run_edges(is_upper: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each padded token's index for each of `_RUN_EDGES`; 0 (padding) outside a run."""
    indices = np.arange(len(is_upper))
    before = np.maximum.accumulate(np.where(is_upper, 0, indices))
    after = np.minimum.accumulate(np.where(is_upper, len(is_upper), indices)[::-1])[::-1]
    return (np.where(is_upper, edge, 0) for edge in (before, before + 1, after - 1, after))


def _classify_sentence_case(
    is_upper: np.ndarray, is_alphabetic: np.ndarray, sentence_indices: np.ndarray
) -> np.ndarray:
    """Return the capitalisation class of each token's sentence, below `_SENTENCE_CASE_COUNT`.

    It encodes the case of the first word and the capitalised fraction of the others, because a
    word's case is uninformative in title-case or all-lower-case text.
    """
    is_first = np.diff(sentence_indices, prepend=-1) > 0
    starts_upper, upper_counts, word_counts = (
        np.bincount(sentence_indices, mask)
        for mask in (is_upper & is_first, is_upper & ~is_first, is_alphabetic & ~is_first)
    )
    bins = np.where(word_counts < 2, 4, np.ceil(3 * upper_counts / np.maximum(word_counts, 1)))
    return (2 * bins + starts_upper).astype(np.int64)[sentence_indices]
