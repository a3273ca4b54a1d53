"""The frame and head argument of an instance, and the merging of infrequent frames."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import Lookup
from verbspark.senses.arguments import Arguments

INTRANSITIVE, TRANSITIVE, CLAUSE = "intransitive", "transitive", "clause"
PARTICLE_PREFIX = "particle "

# An instance has the last of these frames for which it has a slot.
_CORE_FRAMES = {
    INTRANSITIVE: ("subj",),
    TRANSITIVE: ("dobj", "iobj"),
    CLAUSE: ("ccomp",),
    "predicative": ("pred", "xcomp"),
    "reflexive": ("refl",),
}
_CORE_SLOTS = pa.array([slot for slots in _CORE_FRAMES.values() for slot in slots])
_SLOT_RANKS = np.array([i for i, slots in enumerate(_CORE_FRAMES.values()) for _ in slots] + [-1])

MIN_FRAME_COUNT = 8
# Below these fractions of its verb's instances, a frame consists mostly of parser errors: a missed
# object, or a wrongly attached clause.
MIN_FRAME_FRACTIONS = {INTRANSITIVE: 0.12, CLAUSE: 0.05}
MIN_OTHER_FRACTION, MIN_PARTICLE_FRACTION = 0.015, 0.001
# An oblique forms a frame if it has this fraction of its verb's instances, and this multiple of
# its expected count.
MIN_OBLIQUE_FRACTION = 0.03
MIN_OBLIQUE_LIFT = 5.0


class InstanceFrames(NamedTuple):
    """Each field has shape (instances,)."""

    frames: pa.DictionaryArray  # a key of `_CORE_FRAMES`, a particle, or an oblique's slot
    is_oblique: np.ndarray  # intransitive, and named after its first oblique
    head_indices: np.ndarray  # the index of the head argument in `Arguments`, or -1
    subject_indices: np.ndarray  # the same for the subject


def list_frame_slots(frames: pa.ChunkedArray) -> pa.Array:
    """Return the core slots, and the obliques among the names `frames`."""
    return pa.concat_arrays([_CORE_SLOTS, *frames.drop_null().chunks]).unique()


def compute_frames(batch: pa.RecordBatch, arguments: Arguments) -> InstanceFrames:
    """Find the frames of `batch`. The head is the object, or the subject of an intransitive."""
    slots = _encode_strings(arguments.slots)
    slot_codes = slots.indices.to_numpy()
    core_indices = pc.index_in(slots.dictionary, _CORE_SLOTS).fill_null(-1).to_numpy()[slot_codes]
    instance_indices = arguments.instance_indices

    def find_first_argument(mask: np.ndarray) -> np.ndarray:
        matches = np.flatnonzero(mask)[::-1]
        first_indices = np.full(len(batch), -1)
        first_indices[instance_indices[matches]] = matches
        return first_indices

    ranks = (Lookup(pa.array(["passive"])).find_indices(batch["voice"]) >= 0).astype(np.int64)
    np.maximum.at(ranks, instance_indices, _SLOT_RANKS[core_indices])
    subjects = find_first_argument(core_indices == 0)
    objects = find_first_argument(core_indices == 1)
    # A clause that co-occurs with an object is more often a parser error than a complement.
    ranks[(ranks == 2) & (objects >= 0)] = 1
    head_indices = np.select([ranks == 0, ranks == 1], [subjects, objects], -1)

    particles = _encode_strings(batch["particle"])
    particle_codes = particles.indices.fill_null(-1).to_numpy()
    obliques = find_first_argument(core_indices < 0)
    is_oblique = (ranks == 0) & (obliques >= 0) & (particle_codes < 0)
    ranks[is_oblique] = len(_CORE_FRAMES) + slot_codes[obliques[is_oblique]]
    particle_offset = len(_CORE_FRAMES) + len(slots.dictionary)
    frame_codes = np.where(particle_codes < 0, ranks, particle_offset + particle_codes)
    particle_names = pc.binary_join_element_wise(PARTICLE_PREFIX, particles.dictionary, "")
    names = pa.concat_arrays([pa.array(list(_CORE_FRAMES)), slots.dictionary, particle_names])
    frames = pa.DictionaryArray.from_arrays(frame_codes.astype(np.int32), names)
    return InstanceFrames(frames, is_oblique, head_indices, subjects)


def merge_rare_frames(frames: pa.Table) -> np.ndarray:
    """Return, for each row of `frames` (`verb` index, `frame`, `count`), the row it merges into.

    A rare frame merges into its verb's most frequent frame. A rare oblique first merges into the
    intransitive, for which each verb must have a row.
    """
    verbs, counts = frames["verb"].to_numpy(), frames["count"].to_numpy().astype(float)
    names = frames["frame"].combine_chunks().dictionary_encode()
    codes = names.indices.to_numpy()
    is_particle, is_intransitive, is_oblique = classify_frames(frames["frame"])
    verb_totals = np.bincount(verbs, counts)[verbs]

    intransitive_counts = counts * (is_intransitive | is_oblique)
    corpus_rates = np.bincount(codes, counts)[codes] / max(intransitive_counts.sum(), 1)
    expected = corpus_rates * np.bincount(verbs, intransitive_counts)[verbs]
    min_counts = np.maximum(MIN_OBLIQUE_LIFT * expected, MIN_OBLIQUE_FRACTION * verb_totals)
    rows = np.arange(len(frames))
    intransitive_rows = np.zeros(verbs.max() + 1, np.int64)
    intransitive_rows[verbs[is_intransitive]] = rows[is_intransitive]
    is_rare_oblique = is_oblique & (counts < np.maximum(min_counts, MIN_FRAME_COUNT))
    target_rows = np.where(is_rare_oblique, intransitive_rows[verbs], rows)

    sizes = np.bincount(target_rows, counts, len(rows))
    size_order = np.lexsort((sizes, ~is_particle & (sizes > 0)))
    largest_rows = np.zeros(len(intransitive_rows), np.int64)
    largest_rows[verbs[size_order]] = size_order
    min_fractions = np.array(
        [MIN_FRAME_FRACTIONS.get(n, MIN_OTHER_FRACTION) for n in names.dictionary.to_pylist()]
    )
    min_fractions = np.where(is_particle, MIN_PARTICLE_FRACTION, min_fractions[codes])
    keep_mask = sizes >= np.maximum(MIN_FRAME_COUNT, min_fractions * verb_totals)
    return np.where(keep_mask[target_rows], target_rows, largest_rows[verbs])


def find_ignored_heads(frames: pa.Table, target_rows: np.ndarray) -> np.ndarray:
    """Return a mask of the `frames` whose head is a subject, unlike that of their `target_rows`.

    `target_rows` is the result of `merge_rare_frames`. Such a head would be read as an object.
    """
    _, is_intransitive, is_oblique = classify_frames(frames["frame"])
    has_objects = pc.is_in(frames["frame"], pa.array([TRANSITIVE, CLAUSE])).to_numpy()
    return (is_intransitive | is_oblique) & has_objects[target_rows]


def classify_frames(names: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return masks of the particles, the intransitives and the obliques among `names`."""
    is_particle = pc.starts_with(names, PARTICLE_PREFIX).to_numpy()
    is_core = pc.is_in(names, pa.array(list(_CORE_FRAMES))).to_numpy()
    return is_particle, pc.equal(names, INTRANSITIVE).to_numpy(), ~is_particle & ~is_core


def _encode_strings(strings: pa.Array) -> pa.DictionaryArray:
    encoded = pc.dictionary_encode(strings)
    return pa.DictionaryArray.from_arrays(encoded.indices, encoded.dictionary.cast(pa.string()))
