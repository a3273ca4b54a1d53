"""The encoding of instances as bags of features."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.lookup import Lookup
from verbspark.arrays.offsets import compute_offsets
from verbspark.runtime.reducers import SumReducer
from verbspark.senses.arguments import Arguments
from verbspark.senses.count_models.confidence import UNKNOWN_FILLER_FACTOR, UNSEEN_FRAME_FACTOR
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.vocabulary import Vocabulary

UNKNOWN = "<unk>"


class EncodedBatch(NamedTuple):
    bags: Bags  # `features` are rows of the feature table; `verbs` are document indices, or -1
    known_argument_counts: np.ndarray  # (instances,) arguments that are not mapped to <unk>
    confidence_factors: np.ndarray  # (instances,) below 1 for an unfamiliar frame or filler


class Features:
    """The paper's features: `slot:filler`, or `slot:<unk>` for a rare filler.

    `tables` is the stored state. Its `features` table has a row for each feature, with `channel`,
    `slot`, `filler` and `count`; the rows of a channel are contiguous.

    A *document* is the unit that has a mixture of topics. Here it is a verb.
    """

    document_key: tuple[str, ...] = ("verb",)
    ignores_particles = True

    def __init__(self, tables: Mapping[str, pa.Table]) -> None:
        self.tables = dict(tables)
        self.table = tables["features"]
        self._lookup = Lookup(self.table["slot"], self.table["filler"])

    @staticmethod
    def from_vocabulary(vocabulary: Vocabulary, min_count: int) -> "Features":
        """Create a feature for each filler of `vocabulary` that occurs `min_count` times."""
        frequent = vocabulary.fillers.filter(
            (pc.field("count") >= min_count) & (pc.field("filler") != UNKNOWN)
        )
        negated = pa.table({"slot": frequent["slot"], "count": pc.negate(frequent["count"])})
        rare = SumReducer(("slot",)).sum_rows(pa.concat_tables([vocabulary.slots, negated]))
        rare = rare.filter(pc.field("count") > 0)
        rare = rare.add_column(1, "filler", pa.repeat(UNKNOWN, len(rare)))
        table = SumReducer(("slot", "filler")).sum_rows(pa.concat_tables([frequent, rare]))
        channels = pa.repeat("filler", len(table))
        return Features({"features": table.add_column(0, "channel", channels)})

    @property
    def channel_sizes(self) -> list[int]:
        return pc.value_counts(self.table["channel"]).field("counts").to_pylist()

    def get_filler_counts(self) -> np.ndarray:
        """Return the count of each feature that is a known filler, and 0 for the others."""
        is_filler = pc.equal(self.table["channel"], "filler")
        is_known = pc.and_(is_filler, pc.not_equal(self.table["filler"], UNKNOWN))
        return self.table["count"].to_numpy() * is_known.to_numpy().astype(float)

    def get_documents(self, verbs: pa.Table) -> pa.Table:
        """Return the documents of `verbs`, sorted by verb: `document_key`, `count` and `work`."""
        return verbs

    def find_documents(self, verb_lookup: Lookup, keys: pa.Table) -> np.ndarray:
        """Return the document index of each row of `keys` (`document_key`), or -1."""
        return verb_lookup.find_indices(keys["verb"])

    def encode_batch(self, verb_lookup: Lookup, batch: pa.RecordBatch) -> EncodedBatch:
        """Encode `batch` for the sampler. A verb absent from `verb_lookup` gets document -1."""
        arguments = Arguments.from_batch(batch)
        features = self._lookup.find_indices(arguments.slots, arguments.fillers)
        is_known = features >= 0
        rare_indices = np.flatnonzero(~is_known)
        unknown = pa.DictionaryArray.from_arrays(np.zeros(len(rare_indices), np.int32), [UNKNOWN])
        rare_slots = arguments.slots.take(rare_indices)
        features[rare_indices] = self._lookup.find_indices(rare_slots, unknown)
        keep_mask = features >= 0
        offsets = compute_offsets(arguments.count_per_instance(keep_mask))
        documents = verb_lookup.find_indices(batch["verb"])
        bags = Bags(documents, offsets, features[keep_mask], np.array(batch["count"]))
        known_counts = arguments.count_per_instance(is_known)
        factors = np.where(known_counts > 0, 1.0, UNKNOWN_FILLER_FACTOR)
        factors[bags.lengths < np.diff(arguments.offsets)] *= UNSEEN_FRAME_FACTOR
        return EncodedBatch(bags, known_counts, factors)
