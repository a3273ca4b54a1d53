"""Select typical, readable and diverse examples of each sense from the labelled instances."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from verbspark.arrays.lookup import Lookup, factorize_hashes, hash_rows
from verbspark.arrays.ranking import argsort_integers, compute_group_ranks, select_top_k
from verbspark.lexicon.sentences import (
    build_examples,
    compute_sort_keys,
    compute_text_fingerprints,
)
from verbspark.lexicon.sketches import Sketches
from verbspark.lexicon.slurs import SlurList
from verbspark.senses.arguments import Arguments

_TYPICAL_FILLERS_PER_SLOT = 12


class ExampleScorer:
    """Scores labelled instances as examples of their senses, up to `max_examples` per sense.

    `sketch_indices` (the run's senses,) has each sense's row in `sketches`, or -1 to skip it.
    """

    def __init__(self, sketches: Sketches, sketch_indices: np.ndarray, max_examples: int) -> None:
        # An appended last element is the value for the index -1.
        self.sketch_indices = np.append(sketch_indices, -1)
        quotas = np.minimum(np.ceil(np.sqrt(sketches.instance_counts)), max_examples)
        self.quotas = quotas.astype(np.int32)
        slots, fillers, counts = sketches.slots, sketches.fillers, sketches.counts
        is_eligible = counts.word_mask[fillers.item_indices] & (fillers.counts > 1)
        rows = select_top_k(
            fillers.group_indices, sketches.typicality, _TYPICAL_FILLERS_PER_SLOT, is_eligible
        )
        slot_rows = fillers.group_indices[rows]
        self.typical_fillers = Lookup(
            pa.array(slots.group_indices[slot_rows]),
            pa.DictionaryArray.from_arrays(slots.item_indices[slot_rows], counts.slot_names),
            pa.DictionaryArray.from_arrays(fillers.item_indices[rows], counts.filler_names),
        )
        slot_weights = np.minimum(sketches.slot_coverage, 1) * 0.5
        slot_weights[sketches.primary_slot_rows] = 1.5
        rank_discounts = 1 + 0.1 * compute_group_ranks(slot_rows)
        self.filler_weights = np.append(slot_weights[slot_rows] / rank_discounts, 0)
        # A filler may recur in proportion to its share of the slot, as in "take place".
        shares = fillers.counts[rows] / slots.counts[slot_rows]
        self.bucket_counts = np.append(1 + shares * max_examples, 2**32).astype(np.uint64)

    def score_batch(self, batch: pa.RecordBatch, readability: np.ndarray) -> pa.Table:
        """Return a row for each instance of `batch` that has a text and a selected sense.

        The columns are `row` (in `batch`), `sense` (in the sketches), `top_filler` (the most
        typical one, or -1), `sort_key`, `bucket` and `quota`.
        """
        arguments, rows = Arguments.from_batch(batch), np.arange(len(batch))
        senses = self.sketch_indices[batch["sense_index"].to_numpy()]
        filler_indices = self.typical_fillers.find_indices(
            pa.array(arguments.repeat_per_argument(senses)), arguments.slots, arguments.fillers
        )
        argument_rows = arguments.repeat_per_argument(rows)
        weights = self.filler_weights[filler_indices]
        top_arguments = select_top_k(argument_rows, weights, 1, filler_indices >= 0)
        top_fillers = np.full(len(batch), -1)
        top_fillers[argument_rows[top_arguments]] = filler_indices[top_arguments]
        weight_sums = np.bincount(argument_rows, weights, len(batch))
        scores = 0.75 * self.filler_weights[top_fillers] + 0.25 * weight_sums
        scores += batch["probability"].to_numpy() + readability
        # Hashing the text puts duplicate sentences into the same bucket.
        fingerprints = compute_text_fingerprints(batch["text"])
        text_buckets = (fingerprints % self.bucket_counts[top_fillers]).astype(np.int64)
        columns = {
            "row": rows,
            "sense": senses,
            "top_filler": top_fillers,
            "sort_key": compute_sort_keys(scores, batch),
            "bucket": hash_rows(*map(pa.array, (senses, top_fillers, text_buckets))),
            "quota": self.quotas[senses],
        }
        return pa.table(columns).filter((senses >= 0) & np.asarray(batch["text"].is_valid()))


@dataclass(frozen=True)
class _DiversityReducer:
    """Keeps the lowest `sort_key` of each `bucket`, and then each sense's first `quota` rows."""

    keys: tuple[str, ...] = ("sense",)

    def combine_rows(self, table: pa.Table) -> pa.Table:
        senses, sort_keys, buckets, quotas = (
            table[name].to_numpy() for name in ("sense", "sort_key", "bucket", "quota")
        )
        rows = np.argsort(sort_keys)
        rows = rows[factorize_hashes(buckets[rows])[0]]
        rows = rows[argsort_integers(senses[rows])]
        return table.take(rows[compute_group_ranks(senses[rows]) < quotas[rows]])

    finalize_rows = combine_rows


class ExampleSelector:
    """A `SentenceSelector` of up to `max_examples` without `slurs` per sense of `sketches`."""

    reducer = _DiversityReducer()

    def __init__(self, sketches: Sketches, slurs: SlurList, max_examples: int) -> None:
        self.scorer = ExampleScorer(sketches, np.arange(sketches.group_count), max_examples)
        self.slurs = slurs

    def rank_batch(self, batch: pa.RecordBatch, readability: np.ndarray) -> pa.Table:
        def compute_slur_mask(table: pa.Table) -> np.ndarray:
            return self.slurs.compute_mask(batch["text"].take(table["row"].to_numpy()))

        # Matching every text is slow, so only the senses whose selection has a slur are redone.
        candidates = self.scorer.score_batch(batch, readability)
        examples = self.reducer.combine_rows(candidates)
        senses = examples["sense"].to_numpy()
        affected_senses = senses[compute_slur_mask(examples)]
        if not len(affected_senses):
            return examples
        candidates = candidates.filter(np.isin(candidates["sense"].to_numpy(), affected_senses))
        replacements = self.reducer.combine_rows(candidates.filter(~compute_slur_mask(candidates)))
        return pa.concat_tables([examples.filter(~np.isin(senses, affected_senses)), replacements])

    def build_sentences(self, batch: pa.RecordBatch) -> pa.StructArray:
        return build_examples(batch)
