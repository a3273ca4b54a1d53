"""A batch of parsed sentences in columnar form, which every reader returns."""

import dataclasses
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets

# Coarse word classes, the same for Universal and Penn tags.
OTHER, NOUN, NAME, PRONOUN, VERB, AUXILIARY, ADJECTIVE, ADVERB, ADPOSITION = range(9)

UNIVERSAL_TAGS = dict.fromkeys(
    ("CCONJ", "CONJ", "DET", "INTJ", "NUM", "PART", "PUNCT", "SCONJ", "SPACE", "SYM", "X"), OTHER
) | {
    "NOUN": NOUN,
    "PROPN": NAME,
    "PRON": PRONOUN,
    "VERB": VERB,
    "AUX": AUXILIARY,
    "ADJ": ADJECTIVE,
    "ADV": ADVERB,
    "ADP": ADPOSITION,
}
_PENN_PREFIXES = {
    "NNP": NAME,
    "NN": NOUN,
    "PRP": PRONOUN,
    "WP": PRONOUN,
    "VB": VERB,
    "MD": AUXILIARY,
    "AUX": AUXILIARY,
    "JJ": ADJECTIVE,
    "RB": ADVERB,
    "IN": ADPOSITION,
    "TO": ADPOSITION,
    "RP": ADPOSITION,
}


def _define_token_field(**options: Any) -> Any:
    return field(metadata={"axis": "token"}, **options)


def _define_sentence_field(**options: Any) -> Any:
    return field(metadata={"axis": "sentence"}, **options)


@dataclass(frozen=True, kw_only=True)
class Sentences:
    """Sentence i consists of the tokens `offsets[i]:offsets[i + 1]`, whose ids start at 1.

    Sentence fields have shape (sentences,), and token fields (tokens,). String columns are
    dictionary-encoded per batch. A missing value is '' for a token and null for a sentence.
    Fields that a format lacks may be omitted.
    """

    source: str
    offsets: np.ndarray  # (sentences + 1,)
    is_fragment: bool = False  # syntactic n-grams, in which only the root has all its arguments
    positions: np.ndarray = _define_sentence_field()  # 1-based index in the file
    counts: np.ndarray = _define_sentence_field(default=None)  # an n-gram's frequency, else 1
    documents: pa.DictionaryArray = _define_sentence_field(default=None)
    ids: pa.DictionaryArray = _define_sentence_field(default=None)
    extra_columns: dict[str, pa.DictionaryArray] = field(default_factory=dict)  # from --keep

    forms: pa.DictionaryArray = _define_token_field()
    heads: np.ndarray = _define_token_field()  # the head's id in the sentence; 0 for none
    labels: pa.DictionaryArray = _define_token_field()
    lines: np.ndarray = _define_token_field()  # 1-based line, or record of a binary format
    lemmas: pa.DictionaryArray = _define_token_field(default=None)
    upos: pa.DictionaryArray = _define_token_field(default=None)
    tags: pa.DictionaryArray = _define_token_field(default=None)  # Penn or language-specific
    features: pa.DictionaryArray = _define_token_field(default=None)
    entities: pa.DictionaryArray = _define_token_field(default=None)  # the type, without B- or I-
    misc: pa.DictionaryArray = _define_token_field(default=None)  # CoNLL-U's last column
    space_after: np.ndarray = _define_token_field(default=None)
    # (tokens, 2): start and end in the original text, or -1.
    char_ranges: np.ndarray | None = _define_token_field(default=None)

    def __post_init__(self) -> None:
        def set_default(name: str, factory: Any, *arguments: Any) -> None:
            if getattr(self, name) is None:
                object.__setattr__(self, name, factory(*arguments))

        for name in ("lemmas", "upos", "tags", "features", "entities", "misc"):
            set_default(name, columns.from_constant, "", len(self.heads))
        for name in ("documents", "ids"):
            set_default(name, columns.from_constant, None, len(self))
        set_default("counts", np.ones, len(self), np.int64)
        set_default("space_after", np.ones, len(self.heads), bool)

    def __len__(self) -> int:
        return len(self.positions)

    def repeat_per_token(self, values: np.ndarray) -> np.ndarray:
        """Expand `values` from shape (sentences,) to shape (tokens,)."""
        return np.repeat(values, np.diff(self.offsets))

    @cached_property
    def sentence_indices(self) -> np.ndarray:
        """For each token, its sentence's index in the batch."""
        return self.repeat_per_token(np.arange(len(self)))

    @cached_property
    def token_ids(self) -> np.ndarray:
        return np.arange(1, len(self.heads) + 1) - self.repeat_per_token(self.offsets[:-1])

    @cached_property
    def parents(self) -> np.ndarray:
        """For each token, its head's index in the batch, or -1."""
        parents = self.repeat_per_token(self.offsets[:-1] - 1)
        parents += self.heads
        parents[self.heads <= 0] = -1
        return parents

    @cached_property
    def word_classes(self) -> np.ndarray:
        """For each token NOUN, NAME, VERB and so on: from its UPOS, or else its Penn tag."""
        classes = columns.map_to_numpy(self.upos, lambda tag: UNIVERSAL_TAGS.get(tag, -1), np.int8)
        if classes.min(initial=0) >= 0:
            return classes
        tag_classes = columns.map_to_numpy(self.tags, _get_word_class, np.int8)
        return np.where(classes < 0, tag_classes, classes)

    def find_verb_indices(self, instances: pa.RecordBatch) -> np.ndarray:
        """Return the token index of each of `instances`, which were extracted from this batch."""
        sentence_indices = np.searchsorted(self.positions, instances["position"].to_numpy())
        return self.offsets[sentence_indices] + instances["token"].to_numpy() - 1

    def filter_sentences(self, mask: np.ndarray) -> Self:
        """Return the sentences at which `mask`, of shape (sentences,), is true."""
        if mask.all():
            return self
        rows_by_axis = {
            "sentence": np.flatnonzero(mask),
            "token": np.flatnonzero(mask.take(self.sentence_indices)),
        }
        changes: dict[str, Any] = {
            "offsets": compute_offsets(np.diff(self.offsets)[mask]),
            "extra_columns": {
                name: column.take(rows_by_axis["sentence"])
                for name, column in self.extra_columns.items()
            },
        }
        for spec in dataclasses.fields(self):
            if spec.metadata and (column := getattr(self, spec.name)) is not None:
                rows = rows_by_axis[spec.metadata["axis"]]
                is_numpy = isinstance(column, np.ndarray)
                changes[spec.name] = column[rows] if is_numpy else column.take(rows)
        return dataclasses.replace(self, **changes)


def _get_word_class(tag: str) -> int:
    matches = (value for prefix, value in _PENN_PREFIXES.items() if tag.startswith(prefix))
    return UNIVERSAL_TAGS[tag] if tag in UNIVERSAL_TAGS else next(matches, OTHER)


def parse_entity_type(tag: str) -> str:
    """Return `PERSON` for the `tag` `B-PERSON`, and '' for a token outside any entity."""
    return "" if tag in ("O", "_") else tag[2:] if tag[1:2] == "-" else tag


def parse_case(features: str | None) -> str | None:
    """Return `dat` for the `features` `Case=Dat|Number=Sing`, and `acc-gen` for `Case=Acc,Gen`."""
    match = re.search(r"(?:^|\|)Case=([^|]+)", features or "")
    return match[1].lower().replace(",", "-") if match else None
