"""The default features of an instance: its frame, its head filler, and that filler's class."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.arrays.embedding import embed_counts
from verbspark.arrays.lookup import Lookup
from verbspark.runtime.reducers import Batches, SumReducer
from verbspark.senses.arguments import Arguments
from verbspark.senses.count_models.confidence import (
    MERGED_FRAME_FACTOR,
    UNKNOWN_FILLER_FACTOR,
    UNSEEN_FRAME_FACTOR,
)
from verbspark.senses.count_models.features import UNKNOWN, EncodedBatch, Features
from verbspark.senses.count_models.filler_classes import cluster_fillers, find_generic_fillers
from verbspark.senses.frames import (
    INTRANSITIVE,
    classify_frames,
    compute_frames,
    find_ignored_heads,
    list_frame_slots,
    merge_rare_frames,
)
from verbspark.senses.kinds.shared.settings import SharedSettings
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.shard import estimate_sampling_costs
from verbspark.senses.vocabulary import Vocabulary

_DIMENSION_COUNT = 100
# These limit the driver to about a minute and 1 GB on the largest corpora.
_MAX_FILLERS = 100_000
_MAX_CELLS = 5_000_000
_MIN_CONTEXT_COUNT = 5


class HeadStatistics(NamedTuple):
    """The input of topic merging. A filler's index is its feature index in the first channel."""

    counts: sparse.csr_array  # (documents, fillers), without the generic fillers
    subject_counts: sparse.csr_array  # the same for subjects, whether or not they are heads
    vectors: np.ndarray  # (fillers, dimensions)


class FrameFeatures(Features):
    """Each frame of a verb is a document, and each instance has two features.

    Besides `features`, the tables are `slots`, `fillers` (`filler`, `class`), `documents` (`verb`,
    `frame`, `count`, `work`), and `frames`, which maps `verb` and `frame` to a `document` and
    `ignores_head`. There, a null frame is the fallback for frames that the verb did not have in
    training.
    """

    document_key = ("verb", "frame")
    ignores_particles = False
    head_statistics: HeadStatistics  # set by `fit`, and not pickled

    def __init__(self, tables: Mapping[str, pa.Table]) -> None:
        self.tables = dict(tables)
        self.table = tables["features"]
        self._filler_lookup = Lookup(tables["fillers"]["filler"])
        # Runs of release 0.2.0 and earlier have no table of slots.
        self._slot_lookup = Lookup(
            tables["slots"]["slot"]
            if "slots" in tables
            else list_frame_slots(tables["frames"]["frame"])
        )
        self._frame_lookup = Lookup(tables["frames"]["verb"], tables["frames"]["frame"])
        self._frame_documents = np.append(tables["frames"]["document"], -1).astype(np.int32)
        # Runs of release 0.3.0 and earlier use every head.
        self._ignores_head = np.zeros(len(self._frame_documents), bool)
        if "ignores_head" in tables["frames"].column_names:
            self._ignores_head[:-1] = tables["frames"]["ignores_head"]
        self._frame_factors = np.append(_compute_frame_factors(tables), 0.0)
        classes = tables["fillers"]["class"].to_numpy()
        # (fillers, 2). The last row is <unk>, so that index -1 selects it.
        self.filler_features = np.c_[np.arange(len(classes)), len(classes) + classes].astype(
            np.int32
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "head_statistics"}

    @classmethod
    def fit(
        cls,
        instances: Batches,
        vocabulary: Vocabulary,
        settings: SharedSettings,
        previous: Features | None = None,
    ) -> "FrameFeatures":
        """Find the documents and filler classes of `instances`. `previous`' classes are kept."""
        verbs = vocabulary.verbs["verb"].combine_chunks()
        fillers = _select_frequent_fillers(vocabulary, settings.min_feature_count)
        names = pa.concat_arrays([*fillers["filler"].chunks, pa.array([UNKNOWN])])
        lookups = Lookup(verbs), Lookup(vocabulary.slots["slot"]), Lookup(fillers["filler"])
        reducers = {
            "frames": SumReducer(("verb", "frame")),
            "heads": SumReducer(("verb", "frame", "filler"), limit=_MAX_CELLS),
            "subjects": SumReducer(("verb", "frame", "filler"), limit=_MAX_CELLS),
            "totals": SumReducer(("filler",)),
            "contexts": SumReducer(("cell",), limit=_MAX_CELLS),
        }
        sums = instances.aggregate(partial(_count_batch, *lookups), reducers)

        contexts = _build_context_matrix(sums["contexts"], len(names))
        vectors = embed_counts(contexts, _DIMENSION_COUNT, settings.seed)
        classes = _assign_classes(fillers, vectors[:-1], settings, previous)
        frames = _add_intransitives(sums["frames"], len(verbs))
        frame_lookup = Lookup(frames["verb"], frames["frame"])
        heads, subjects = (
            _build_filler_matrix(sums[name], frame_lookup, len(names))
            for name in ("heads", "subjects")
        )
        target_rows = merge_rare_frames(frames)
        ignores_head = find_ignored_heads(frames, target_rows)

        totals = np.zeros(len(names), np.int64)
        totals[sums["totals"]["filler"].to_numpy()] = sums["totals"]["count"]
        ignored_totals = ignores_head @ heads
        totals -= ignored_totals
        totals[-1] += ignored_totals.sum()
        tables = _build_frame_tables(frames, target_rows, ignores_head, verbs)
        tables["slots"] = vocabulary.slots.select(["slot"])
        tables["fillers"] = pa.table({"filler": names, "class": classes})
        features = cls(tables | {"features": _build_feature_table(names, classes, totals)})

        is_informative = ~find_generic_fillers(contexts)

        def sum_by_document(cells: sparse.coo_array, frame_mask: np.ndarray) -> sparse.csr_array:
            mask = is_informative[cells.col] & frame_mask[cells.row]
            indices = features._frame_documents[cells.row[mask]], cells.col[mask]
            shape = len(tables["documents"]), len(names)
            return sparse.csr_array((cells.data[mask], indices), shape)

        features.head_statistics = HeadStatistics(
            sum_by_document(heads, ~ignores_head),
            sum_by_document(subjects, np.ones(len(frames), bool)),
            vectors,
        )
        return features

    def get_documents(self, verbs: pa.Table) -> pa.Table:
        return self.tables["documents"]

    def find_documents(self, verb_lookup: Lookup, keys: pa.Table) -> np.ndarray:
        return self._frame_documents[self._frame_lookup.find_indices(keys["verb"], keys["frame"])]

    def encode_batch(self, verb_lookup: Lookup, batch: pa.RecordBatch) -> EncodedBatch:
        arguments = Arguments.from_batch(batch)
        frames, is_oblique, head_indices, _ = compute_frames(batch, arguments)
        backoff = pa.array(np.zeros(len(batch), np.int32), mask=~is_oblique)
        backoff = pa.DictionaryArray.from_arrays(backoff, [INTRANSITIVE])
        frame_rows = self._frame_lookup.find_indices(batch["verb"], frames)
        unseen = np.flatnonzero(frame_rows < 0)
        frame_rows[unseen] = self._frame_lookup.find_indices(
            batch["verb"].take(unseen), backoff.take(unseen)
        )
        documents = self._frame_documents[frame_rows]
        head_indices[self._ignores_head[frame_rows]] = -1

        fillers = self._filler_lookup.find_indices(arguments.fillers)
        head_fillers = np.append(fillers, -1)[head_indices]
        factors = self._frame_factors[frame_rows]
        factors[unseen] = np.minimum(factors[unseen], MERGED_FRAME_FACTOR)
        factors[(head_indices >= 0) & (head_fillers < 0)] *= UNKNOWN_FILLER_FACTOR
        features = self.filler_features[head_fillers].ravel()
        bags = Bags(documents, 2 * np.arange(len(batch) + 1), features, np.array(batch["count"]))
        is_known = (fillers >= 0) & (fillers < len(self.filler_features) - 1)
        is_known &= self._slot_lookup.find_indices(arguments.slots) >= 0
        return EncodedBatch(bags, arguments.count_per_instance(is_known), factors)


def _compute_frame_factors(tables: Mapping[str, pa.Table]) -> np.ndarray:
    """Return the confidence factor of each row of `frames`: 1 if its document is its own."""
    frames = tables["frames"]
    names = frames["frame"].fill_null("")
    document_names = tables["documents"]["frame"].take(frames["document"])
    is_particle, _, is_oblique = classify_frames(names)
    is_own = pc.equal(names, document_names).to_numpy()
    is_own |= is_oblique & pc.equal(document_names, INTRANSITIVE).to_numpy()
    # A rare particle usually changes the sense; another rare frame is usually a parser error.
    is_unseen = frames["frame"].is_null().to_numpy() | (is_particle & ~is_own)
    return np.select([is_unseen, is_own], [UNSEEN_FRAME_FACTOR, 1.0], MERGED_FRAME_FACTOR)


def _select_frequent_fillers(vocabulary: Vocabulary, min_count: int) -> pa.Table:
    reducer = SumReducer(("filler",), min_count, _MAX_FILLERS)
    fillers = vocabulary.fillers.filter(pc.field("filler") != UNKNOWN)
    return reducer.sum_rows(fillers.select(["filler", "count"]))


def _count_batch(
    verb_lookup: Lookup, slot_lookup: Lookup, filler_lookup: Lookup, batch: pa.RecordBatch
) -> dict[str, pa.Table]:
    arguments, counts = Arguments.from_batch(batch), batch["count"].to_numpy()
    verbs = verb_lookup.find_indices(batch["verb"])
    fillers = filler_lookup.find_indices(arguments.fillers)
    frames, _, head_indices, subject_indices = compute_frames(batch, arguments)
    head_fillers, subject_fillers = np.append(fillers, -1)[[head_indices, subject_indices]]
    columns = {"verb": verbs, "frame": frames, "filler": head_fillers}
    subjects = pa.table(columns | {"filler": subject_fillers, "count": counts})
    columns |= {"count": counts, "work": estimate_sampling_costs(counts)}
    heads = SumReducer(("verb", "frame", "filler")).combine_rows(
        pa.table(columns).filter(verbs >= 0)
    )
    argument_verbs = arguments.repeat_per_argument(verbs).astype(np.int64)
    contexts = argument_verbs * len(slot_lookup.hashes) + slot_lookup.find_indices(arguments.slots)
    cells = {
        "cell": contexts * _MAX_FILLERS + fillers,
        "count": arguments.repeat_per_argument(counts),
    }
    return {
        "frames": heads.drop_columns("filler"),
        "heads": heads.drop_columns("work"),
        "subjects": subjects.filter((verbs >= 0) & (subject_fillers >= 0)),
        "totals": heads.select(["filler", "count"]),
        "contexts": pa.table(cells).filter((argument_verbs >= 0) & (fillers >= 0)),
    }


def _build_context_matrix(cells: pa.Table, filler_count: int) -> sparse.csr_array:
    """Return counts of shape (fillers, contexts), where a context is a (verb, slot) pair."""
    contexts, rows = np.divmod(cells["cell"].to_numpy(), _MAX_FILLERS)
    distinct_contexts, columns = np.unique(contexts, return_inverse=True)
    counts = sparse.csr_array(
        (cells["count"].to_numpy(), (rows, columns)), (filler_count, len(distinct_contexts))
    )
    return counts[:, counts.sum(axis=0) >= _MIN_CONTEXT_COUNT]


def _build_filler_matrix(
    cells: pa.Table, frame_lookup: Lookup, filler_count: int
) -> sparse.coo_array:
    """Return the `count` of each known `filler` index in `cells`, as (frames, fillers)."""
    cells = cells.filter(pc.field("filler") >= 0)
    indices = frame_lookup.find_indices(cells["verb"], cells["frame"]), cells["filler"].to_numpy()
    shape = len(frame_lookup.hashes), filler_count
    return sparse.coo_array((cells["count"].to_numpy(), indices), shape)


def _assign_classes(
    fillers: pa.Table, vectors: np.ndarray, settings: SharedSettings, previous: Features | None
) -> np.ndarray:
    """Return the 1-based class of each filler, followed by class 0 for <unk>."""
    if not len(fillers):
        return np.zeros(1, np.int64)
    fixed_labels = np.full(len(fillers), -1)
    if isinstance(previous, FrameFeatures):
        old_classes = previous.tables["fillers"]["class"].to_numpy()
        fixed_labels = old_classes[previous._filler_lookup.find_indices(fillers["filler"])] - 1
    counts = fillers["count"].to_numpy()
    labels = cluster_fillers(vectors, counts, settings.filler_classes, settings.seed, fixed_labels)
    return np.append(labels + 1, 0)


def _build_feature_table(fillers: pa.Array, classes: np.ndarray, counts: np.ndarray) -> pa.Table:
    class_counts = np.zeros(classes.max() + 1, np.int64)
    np.add.at(class_counts, classes, counts)
    return pa.table(
        {
            "channel": ["filler"] * len(fillers) + ["class"] * len(class_counts),
            "slot": ["head"] * len(fillers) + ["head class"] * len(class_counts),
            "filler": fillers.to_pylist() + [str(index) for index in range(len(class_counts))],
            "count": np.concatenate([counts, class_counts]),
        }
    )


def _add_intransitives(counts: pa.Table, verb_count: int) -> pa.Table:
    """Give every verb an intransitive row in `counts` (`verb` index, `frame`, `count`, `work`)."""
    verb_indices, zeros = np.arange(verb_count, dtype=np.int32), np.zeros(verb_count, np.int64)
    intransitives = pa.table(
        [verb_indices, pa.repeat(INTRANSITIVE, verb_count), zeros, zeros], counts.schema.names
    )
    reducer = SumReducer(("verb", "frame"))
    return reducer.sum_rows(pa.concat_tables([counts, intransitives]))


def _build_frame_tables(
    counts: pa.Table, target_rows: np.ndarray, ignores_head: np.ndarray, verbs: pa.Array
) -> dict[str, pa.Table]:
    """Build `documents` and `frames`, given the row that each row of `counts` merges into."""
    document_rows, document_indices = np.unique(target_rows, return_inverse=True)
    keys = pa.table({"verb": verbs.take(counts["verb"]), "frame": counts["frame"]})
    sums = counts.select(["count", "work"]).append_column("document", [document_indices])
    sums = SumReducer(("document",), min_count=0).sum_rows(sums)
    documents = keys.take(document_rows)
    for name in ("count", "work"):
        documents = documents.append_column(name, sums[name])

    count_order = np.argsort(sums["count"].to_numpy(), kind="stable")
    largest_documents = np.zeros(len(verbs), np.int64)
    largest_documents[counts["verb"].to_numpy()[document_rows[count_order]]] = count_order
    frames = keys.append_column("document", pa.array(document_indices))
    frames = frames.append_column("ignores_head", pa.array(ignores_head))
    null_frames, false_mask = pa.nulls(len(verbs), pa.string()), np.zeros(len(verbs), bool)
    fallbacks = pa.table([verbs, null_frames, largest_documents, false_mask], frames.schema.names)
    return {"documents": documents, "frames": pa.concat_tables([frames, fallbacks])}
