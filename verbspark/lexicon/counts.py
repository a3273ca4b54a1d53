"""Integer-encoded sense profiles: the input of word sketches and sense vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.strings import encode_sorted, find_indices
from verbspark.lexicon.arrow_columns import to_array
from verbspark.lexicon.formatting import format_frame_name, is_word
from verbspark.lexicon.sparse_counts import SparseCounts


@dataclass(frozen=True)
class ProfileCounts:
    """The profiles of `senses`. Vocabularies are sorted, so ties are broken alphabetically."""

    senses: pa.Table
    frames: SparseCounts  # by sense and frame
    particles: SparseCounts  # by sense and particle
    slots: SparseCounts  # by sense and slot
    fillers: SparseCounts  # by row of `slots` and filler
    frame_names: pa.Array
    particle_names: pa.Array
    slot_names: pa.Array
    filler_names: pa.Array
    filler_totals: np.ndarray  # (fillers,): over all senses and slots of the corpus
    argument_count: int  # in the corpus

    @classmethod
    def from_tables(
        cls, senses: pa.Table, patterns: pa.Table, fillers: pa.Table, totals: pa.Table
    ) -> "ProfileCounts":
        """Encode the `RUN/profiles` tables `patterns`, `fillers` and `totals` for `senses`."""
        sense_ids = to_array(senses["sense"])
        pattern_senses = find_indices(patterns["sense"], sense_ids)
        pattern_counts = patterns["count"].to_numpy()
        frame_codes, frame_names = encode_frames(patterns)
        particle_codes, particle_names = encode_sorted(patterns["particle"].fill_null(""))

        slot_codes, slot_names = encode_sorted(fillers["slot"])
        filler_codes, filler_names = encode_sorted(fillers["filler"])
        filler_senses = find_indices(fillers["sense"], sense_ids)
        row_counts = fillers["count"].to_numpy()
        # Slot counts come from `patterns`, because `fillers` is truncated for a large corpus.
        slot_lists = pc.split_pattern(to_array(patterns["pattern"]), "/")
        pattern_slots = find_indices(slot_lists.flatten(), slot_names)
        pattern_rows = slot_lists.value_parent_indices().to_numpy()[pattern_slots >= 0]
        filled_slots = SparseCounts.from_coordinates(filler_senses, slot_codes, row_counts)
        slot_counts = SparseCounts.from_coordinates(
            np.concatenate([pattern_senses[pattern_rows], filled_slots.group_indices]),
            np.concatenate([pattern_slots[pattern_slots >= 0], filled_slots.item_indices]),
            np.concatenate([pattern_counts[pattern_rows], np.zeros_like(filled_slots.counts)]),
        )
        filler_counts = SparseCounts.from_coordinates(
            slot_counts.find_rows(filler_senses, slot_codes), filler_codes, row_counts
        )
        np.maximum.at(slot_counts.counts, filler_counts.group_indices, filler_counts.counts)

        total_codes = find_indices(totals["filler"], filler_names)
        filler_totals = np.zeros(len(filler_names), np.int64)
        filler_totals[total_codes[total_codes >= 0]] = totals["count"].to_numpy()[total_codes >= 0]
        return cls(
            senses,
            SparseCounts.from_coordinates(pattern_senses, frame_codes, pattern_counts),
            SparseCounts.from_coordinates(pattern_senses, particle_codes, pattern_counts),
            slot_counts,
            filler_counts,
            frame_names,
            particle_names,
            slot_names,
            filler_names,
            filler_totals,
            int(totals["count"].to_numpy().sum()),
        )

    @cached_property
    def instance_counts(self) -> np.ndarray:
        """(senses,): the number of instances of each sense."""
        return self.senses["count"].to_numpy()

    @cached_property
    def word_mask(self) -> np.ndarray:
        """(fillers,): false for placeholders such as `<name>`."""
        return np.array([is_word(filler) for filler in self.filler_names.to_pylist()], bool)


def encode_frames(patterns: pa.Table) -> tuple[np.ndarray, pa.Array]:
    """Return the frame code of each row of `patterns`, and the sorted frame names.

    A frame is determined by the columns `pattern`, `particle` and `voice`.
    """
    columns = [patterns[name] for name in ("pattern", "particle", "voice")]
    keys = np.zeros(len(patterns), np.int64)
    for column in columns:
        codes, vocabulary = encode_sorted(column, encode_nulls=True)
        keys = keys * len(vocabulary) + codes
    _, first_rows, key_indices = np.unique(keys, return_index=True, return_inverse=True)
    names = map(format_frame_name, *(column.take(first_rows).to_pylist() for column in columns))
    frame_codes, frame_names = encode_sorted(pa.array(names, pa.string()))
    return frame_codes[key_indices], frame_names
