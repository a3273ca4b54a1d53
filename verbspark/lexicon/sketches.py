"""Word sketches: the frames, fillers and label of each sense, or of each group of senses."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.ranking import compute_dense_ranks, select_top_k
from verbspark.arrays.strings import find_indices
from verbspark.lexicon.arrow_columns import build_lists, build_struct_lists, join_strings, to_array
from verbspark.lexicon.counts import ProfileCounts
from verbspark.lexicon.formatting import SUBJECT_SLOT, format_slot_title
from verbspark.lexicon.sparse_counts import SparseCounts, sum_counts
from verbspark.run.edits import get_annotations

_MAX_FRAMES, _MAX_SLOTS, _MAX_FILLERS = 8, 12, 20
_MIN_SLOT_COVERAGE = 0.01
_WORDS_PER_LABEL = 3
# Nearly every instance has a subject, so it is the primary slot only if all others are rare.
_SUBJECT_WEIGHT = 0.45
# A filler above this share of all arguments is treated as a stop word, in any language.
_STOP_WORD_SHARE = 0.004


def compute_log_dice(
    joint_counts: np.ndarray, slot_counts: np.ndarray, filler_counts: np.ndarray
) -> np.ndarray:
    """Return logDice (Rychlý 2008), at most 14, of `joint_counts` given the two marginal counts."""
    return 14 + np.log2(2 * joint_counts / (slot_counts + filler_counts))


class Sketches:
    """A word sketch for each group of the senses in `counts`.

    `group_indices` (senses,) defaults to one group per sense. A positive `sharing_weight` favours
    the frames and fillers that occur with many senses of a group.
    """

    def __init__(
        self,
        counts: ProfileCounts,
        group_indices: np.ndarray | None = None,
        *,
        sharing_weight: float = 0.0,
    ) -> None:
        if group_indices is None:
            group_indices = np.arange(len(counts.senses))
        self.counts, self.group_indices, self.sharing_weight = counts, group_indices, sharing_weight
        self.group_count = int(group_indices.max(initial=-1)) + 1
        self.instance_counts = sum_counts(group_indices, counts.instance_counts, self.group_count)
        self.slots = slots = counts.slots.merge_groups(group_indices)
        self.fillers = fillers = counts.fillers.merge_groups(
            slots.find_rows(group_indices[counts.slots.group_indices], counts.slots.item_indices)
        )
        self.log_dice = compute_log_dice(
            fillers.counts,
            slots.counts[fillers.group_indices],
            counts.filler_totals[fillers.item_indices],
        )
        # Fillers with a count of 1 rank last, since logDice is unreliable for them.
        sharing_bonus = sharing_weight * np.log2(fillers.multiplicities)
        self.filler_scores = self.log_dice + sharing_bonus - 100 * (fillers.counts < 2)
        self.slot_coverage = slots.counts / self.instance_counts[slots.group_indices]
        titles = map(format_slot_title, counts.slot_names.to_pylist())
        self.slot_titles = pa.array(titles, pa.string())

    @cached_property
    def _subject_mask(self) -> np.ndarray:
        is_subject = find_indices(self.counts.slot_names, pa.array([SUBJECT_SLOT])) >= 0
        return is_subject[self.slots.item_indices]

    @cached_property
    def primary_slot_rows(self) -> np.ndarray:
        """The row in `slots` of the most informative slot of each group that has a slot."""
        slots, fillers = self.slots, self.fillers
        word_counts = fillers.counts * self.counts.word_mask[fillers.item_indices]
        word_totals = sum_counts(fillers.group_indices, word_counts, len(slots.counts))
        word_shares = word_totals / slots.counts
        weights = np.where(self._subject_mask, _SUBJECT_WEIGHT, 0.9 + 0.1 * word_shares)
        return select_top_k(slots.group_indices, self.slot_coverage * weights, 1)

    @cached_property
    def typicality(self) -> np.ndarray:
        """For each row of `fillers`: its score, plus a frequency term, less a stop word penalty."""
        counts, fillers = self.counts, self.fillers
        is_stop_word = counts.filler_totals > _STOP_WORD_SHARE * counts.argument_count
        penalties = 5 * is_stop_word[fillers.item_indices]
        return self.filler_scores + 0.5 * np.log2(fillers.counts) - penalties

    def build_frame_lists(self) -> pa.ListArray:
        """Return the most frequent frames of each group."""
        frames = self.counts.frames.merge_groups(self.group_indices)
        scores = np.log2(frames.counts) + self.sharing_weight / 2 * np.log2(frames.multiplicities)
        rows = select_top_k(frames.group_indices, scores, _MAX_FRAMES)
        columns = {
            "frame": self.counts.frame_names.take(frames.item_indices[rows]),
            "count": frames.counts[rows],
            "senses": frames.multiplicities[rows],
        }
        return build_struct_lists(frames.group_indices[rows], self.group_count, columns)

    def build_slot_lists(self) -> pa.ListArray:
        """Return the most frequent slots of each group, each with its highest-scoring fillers."""
        slots, fillers = self.slots, self.fillers
        is_common = self.slot_coverage >= _MIN_SLOT_COVERAGE
        slot_rows = select_top_k(slots.group_indices, np.log2(slots.counts), _MAX_SLOTS, is_common)
        list_indices = _invert_indices(slot_rows, len(slots.counts))[fillers.group_indices]
        rows = select_top_k(list_indices, self.filler_scores, _MAX_FILLERS)
        filler_columns = {
            "filler": self.counts.filler_names.take(fillers.item_indices[rows]),
            "count": fillers.counts[rows],
            "score": self.log_dice[rows].round(1),
            "senses": fillers.multiplicities[rows],
        }
        columns = self._build_slot_columns(slots, slot_rows)
        columns["fillers"] = build_struct_lists(list_indices[rows], len(slot_rows), filler_columns)
        return build_struct_lists(slots.group_indices[slot_rows], self.group_count, columns)

    def build_use_lists(self, filler_indices: np.ndarray) -> pa.ListArray:
        """Return the inverted index: for each of `filler_indices`, all its slots and senses.

        The sketches must have one group per sense.
        """
        fillers, vocabulary_size = self.fillers, len(self.counts.filler_names)
        query_indices = _invert_indices(filler_indices, vocabulary_size)[fillers.item_indices]
        matches = np.flatnonzero(query_indices >= 0)
        keys = query_indices[matches], self.slots.item_indices[fillers.group_indices[matches]]
        slots = SparseCounts.from_coordinates(*keys, fillers.counts[matches])
        slot_rows = select_top_k(slots.group_indices, np.log2(slots.counts), len(matches))
        # As `slots.find_rows(*keys)`, whose binary search is slower for unsorted keys.
        match_slots, _ = compute_dense_ranks(keys[0] * len(self.counts.slot_names) + keys[1])
        list_indices = _invert_indices(slot_rows, len(slots.counts))[match_slots]
        order = select_top_k(list_indices, self.typicality[matches], len(matches))
        rows = matches[order]
        sense_indices = self.slots.group_indices[fillers.group_indices[rows]]
        uses = {name: self.counts.senses[name].take(sense_indices) for name in ("verb", "sense")}
        uses |= {"count": fillers.counts[rows], "score": self.log_dice[rows].round(1)}
        columns = self._build_slot_columns(slots, slot_rows)
        columns["senses"] = build_struct_lists(list_indices[order], len(slot_rows), uses)
        return build_struct_lists(slots.group_indices[slot_rows], len(filler_indices), columns)

    def build_sense_labels(self) -> pa.Array:
        """Return each sense's name, or else its induced label. Each group must be one sense."""
        senses = self.counts.senses
        substitutes = pc.binary_join(
            pc.list_slice(get_substitutes(senses), 0, _WORDS_PER_LABEL), ", "
        )
        phrases = pc.binary_join_element_wise(
            senses["verb"], self._particles, " ", null_handling="skip"
        )
        glosses = join_strings(phrases, ": ", _replace_empty_by_null(substitutes))
        return pc.coalesce(
            get_annotations(senses)["name"], glosses, self.build_labels(senses["verb"])
        )

    @cached_property
    def _particles(self) -> pa.Array:
        """(groups,): the particle of most of a group's instances, or null."""
        particles = self.counts.particles.merge_groups(self.group_indices)
        is_majority = 2 * particles.counts > self.instance_counts[particles.group_indices]
        names = self.counts.particle_names.take(particles.item_indices[is_majority])
        return _replace_empty_by_null(
            self._scatter_strings(particles.group_indices[is_majority], names)
        )

    def build_labels(self, heads: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Return labels like `run + object: company, shop`, where `heads` (groups,) has `run`."""
        counts, slots, fillers = self.counts, self.slots, self.fillers
        is_primary = _invert_indices(self.primary_slot_rows, len(slots.counts)) >= 0
        is_secondary = (self.slot_coverage >= 0.6) & ~is_primary & ~self._subject_mask
        secondary_rows = select_top_k(slots.group_indices, self.slot_coverage, 1, is_secondary)
        secondary_titles, primary_titles = (
            self._scatter_strings(
                slots.group_indices[rows], self.slot_titles.take(slots.item_indices[rows])
            )
            for rows in (secondary_rows, self.primary_slot_rows)
        )

        filler_groups = slots.group_indices[fillers.group_indices]
        is_candidate = is_primary[fillers.group_indices] & counts.word_mask[fillers.item_indices]
        filler_rows = select_top_k(filler_groups, self.typicality, _WORDS_PER_LABEL, is_candidate)
        words = counts.filler_names.take(fillers.item_indices[filler_rows])
        word_lists = build_lists(filler_groups[filler_rows], self.group_count, words)

        components = [
            (" ", self._particles.fill_null("")),
            (" + ", secondary_titles),
            (" + ", primary_titles),
            (": ", pc.binary_join(word_lists, ", ")),
        ]
        suffixes = (
            pc.if_else(pc.equal(texts, ""), "", join_strings(separator, texts))
            for separator, texts in components
        )
        return join_strings(to_array(heads), *suffixes)

    def _build_slot_columns(self, slots: SparseCounts, rows: np.ndarray) -> dict[str, pa.Array]:
        slot_codes = slots.item_indices[rows]
        return {
            "slot": self.counts.slot_names.take(slot_codes),
            "title": self.slot_titles.take(slot_codes),
            "count": slots.counts[rows],
        }

    def _scatter_strings(self, group_indices: np.ndarray, strings: pa.Array) -> pa.Array:
        """Return (groups,): `strings` at `group_indices`, and "" elsewhere."""
        rows = _invert_indices(group_indices, self.group_count)
        return strings.take(pa.array(rows, mask=rows < 0)).fill_null("")


def get_substitutes(senses: pa.Table) -> pa.Array:
    """Return the substitutes of each of `senses`, which are empty if its model gives none."""
    empty_list = pa.scalar([], pa.list_(pa.string()))
    if "substitutes" not in senses.column_names:
        return pa.repeat(empty_list, len(senses))
    return to_array(senses["substitutes"]).cast(empty_list.type).fill_null(empty_list)


def _replace_empty_by_null(strings: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(strings, ""), None, strings)


def _invert_indices(indices: np.ndarray, size: int) -> np.ndarray:
    """Return (size,): the position of each integer below `size` in `indices`, or -1."""
    positions = np.full(size, -1)
    positions[indices] = np.arange(len(indices))
    return positions
