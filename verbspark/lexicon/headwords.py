"""Headwords: the verbs, phrasal verbs, senses and classes that a look-up leads to."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.strings import encode_sorted
from verbspark.lexicon.arrow_columns import join_strings
from verbspark.lexicon.counts import ProfileCounts
from verbspark.lexicon.sparse_counts import sum_counts

_MIN_PHRASAL_SHARE = 0.1


class Headword(NamedTuple):
    column: str  # of `Lexicon.senses`: verb, sense or verb_class
    key: str  # a value of that column
    particle: str | None = None  # of a phrasal verb

    @property
    def name(self) -> str:
        return f"{self.key} {self.particle}" if self.particle else self.key


def build_phrasal_table(counts: ProfileCounts) -> pa.Table:
    """Return a row for each sense of each phrasal verb in `counts`, by descending `sense_count`.

    The columns are `name`, `verb`, `particle`, `count` (of the phrasal verb), `sense` and
    `sense_count` (its instances with the particle). A sense is listed if most of its instances
    have the particle, or if it has at least a tenth as many as the first sense.
    """
    particles = counts.particles
    has_particle = np.asarray(pc.not_equal(counts.particle_names, ""))[particles.item_indices]
    rows = np.flatnonzero(has_particle)
    rows = rows[np.argsort(-particles.counts[rows], kind="stable")]
    sense_indices, sense_counts = particles.group_indices[rows], particles.counts[rows]
    senses = counts.senses.take(sense_indices)
    particle_names = counts.particle_names.take(particles.item_indices[rows])
    names = join_strings(senses["verb"], particle_names, separator=" ")
    codes, vocabulary = encode_sorted(names)
    max_counts = sense_counts[np.unique(codes, return_index=True)[1]][codes]
    table = pa.table(
        {
            "name": names,
            "verb": senses["verb"],
            "particle": particle_names,
            "count": sum_counts(codes, sense_counts, len(vocabulary))[codes],
            "sense": senses["sense"],
            "sense_count": sense_counts,
        }
    )
    is_majority = 2 * sense_counts > counts.instance_counts[sense_indices]
    return table.filter(is_majority | (sense_counts >= _MIN_PHRASAL_SHARE * max_counts))
