"""The conditions that select the lines of a concordance."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.lexicon.formatting import format_slot_title, get_base_name, normalize_user_input
from verbspark.lexicon.sentences import compute_frame_names
from verbspark.senses.arguments import Arguments


@dataclass(frozen=True)
class LineFilter:
    """A line must match one value of each field that is not empty."""

    fillers: tuple[str, ...] = ()  # `word` or `slot:word`; a proper name also matches its lemma
    slots: tuple[str, ...] = ()  # with `fillers`, the same argument must match both
    frames: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()  # paths, base names or glob patterns
    documents: tuple[str, ...] = ()
    particle: str | None = None

    def compute_mask(self, batch: pa.RecordBatch) -> np.ndarray:
        """Return (instances,): whether each instance of `batch` matches."""
        mask = np.ones(len(batch), bool)
        if self.fillers or self.slots:
            mask &= Arguments.from_batch(batch).count_per_instance(self._match_arguments(batch)) > 0
        if self.frames:
            mask &= _match_values(compute_frame_names(batch), self.frames)
        if self.sources:
            mask &= _evaluate_distinct(batch["source"], self._is_selected_source)
        if self.documents:
            mask &= _evaluate_distinct(batch["document"], self.documents.__contains__)
        if self.particle:
            mask &= _match_values(batch["particle"], [self.particle])
        return mask

    def _match_arguments(self, batch: pa.RecordBatch) -> np.ndarray:
        arguments = batch["args"].flatten()
        slots = arguments.field("slot")

        def match_words(words: Iterable[str]) -> np.ndarray:
            fillers, lemmas = arguments.field("filler"), arguments.field("lemma")
            return _match_values(fillers, words) | _match_values(lemmas, words)

        mask = match_words(self.fillers) if self.fillers else np.ones(len(arguments), bool)
        for slot, _, word in (filler.partition(":") for filler in self.fillers):
            if word:
                mask |= _match_slots(slots, [slot]) & match_words([word])
        return mask & _match_slots(slots, self.slots) if self.slots else mask

    def _is_selected_source(self, source: str) -> bool:
        return any(
            pattern in (source, get_base_name(source)) or fnmatchcase(f"/{source}", f"*/{pattern}")
            for pattern in self.sources
        )


def _normalize_value(text: str) -> str:
    return " ".join(normalize_user_input(text).lower().split())


def _match_values(column: pa.Array, values: Iterable[str]) -> np.ndarray:
    """Return (rows,): whether `column` equals one of `values`, ignoring case."""
    encoded = pc.dictionary_encode(column)
    value_set = pa.array(map(_normalize_value, values), pa.string())
    matches = pc.is_in(pc.utf8_lower(encoded.dictionary.cast(pa.string())), value_set)
    return np.asarray(matches.take(encoded.indices).fill_null(False))


def _match_slots(slots: pa.Array, names: Iterable[str]) -> np.ndarray:
    """A name is a slot (`dobj`, `prep_with`) or its title without quotes (`object`, `with`)."""

    def remove_quotes(title: str) -> str:
        return title.replace("“", "").replace("”", "")

    name_set = {remove_quotes(_normalize_value(name)) for name in names}
    return _evaluate_distinct(
        slots, lambda slot: bool(name_set & {slot, remove_quotes(format_slot_title(slot))})
    )


def _evaluate_distinct(column: pa.Array, predicate: Callable[[str], bool]) -> np.ndarray:
    """Return (rows,): `predicate` of `column`, called once per distinct value. Null is false."""
    encoded = pc.dictionary_encode(column)
    matches = pa.array(map(predicate, encoded.dictionary.to_pylist()), pa.bool_())
    return np.asarray(matches.take(encoded.indices).fill_null(False))
