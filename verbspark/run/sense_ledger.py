"""Every sense id that a run or its ancestors issued, with the evidence of its meaning."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.arrays.strings import encode_sorted
from verbspark.run.directory import Run, StaleRun
from verbspark.run.id_matching import assign_sense_ids, check_origins, match_senses
from verbspark.run.ledgers import LedgerContent, read_ledger
from verbspark.run.overlap import EVIDENCE_SCHEMA, MAX_EVIDENCE_ROWS, Overlaps, scan_instances
from verbspark.run.training_labels import LabelledInstances
from verbspark.runtime.engine import Engine

_EVIDENCE_TYPE = pa.list_(pa.struct(list(EVIDENCE_SCHEMA)[1:]))
_SCHEMA = pa.schema(
    {
        "verb": pa.string(),
        "sense": pa.string(),
        "count": pa.int64(),  # in the last model that had the sense
        "origin": pa.string(),  # the key of the stage that issued the id, if known
        "evidence": _EVIDENCE_TYPE,
    }
)
# A verb is matched by arguments if its sentences give less than this fraction of that overlap.
_MIN_SENTENCE_FRACTION = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SenseLedger:
    # The current senses, followed by the retired ones, most recently retired first.
    senses: pa.Table = field(default_factory=_SCHEMA.empty_table)
    current_count: int = 0
    model_ids: list[str] = field(default_factory=list)  # of every model so far, newest first
    has_own_ids: bool = False  # whether this run directory has ever had senses

    @classmethod
    def load(cls, engine: Engine, run: Run) -> "SenseLedger":
        """Load the ledger of `run`, which is empty if it has never had senses."""
        if content := read_ledger(run, "senses"):
            return cls(content.table, **content.metadata)
        return (
            cls._from_stage(engine, StaleRun(run.directory))
            if run.read_manifest("senses")
            else cls()
        )

    @classmethod
    def _from_stage(cls, engine: Engine, run: StaleRun) -> "SenseLedger":
        """Build the ledger of a run that was written by release 0.2.0 or earlier."""
        manifest, senses = run.require_intact_stage("senses"), run.read_table("senses")
        evidence, _ = cls()._scan_instances(LabelledInstances.from_run(engine, run), senses)
        model_ids = [manifest["model_id"], *manifest.get("ancestors", [])]
        table = _build_rows(senses, senses["sense"], [None] * len(senses), evidence)
        last_ids = []
        if "last_class" in manifest:  # only the highest number of each verb was stored
            last_ids = [
                {"verb": row["verb"], "sense": f"{row['verb']}.{row['last']}", "count": 0}
                for row in run.read_table("history/issued").to_pylist()
            ]
        return cls(
            _append_retired(table, pa.Table.from_pylist(last_ids, _SCHEMA)),
            len(table),
            model_ids,
            True,
        )

    @property
    def current_ids(self) -> pa.Array:
        return self.senses["sense"][: self.current_count].combine_chunks()

    def to_content(self) -> LedgerContent:
        return LedgerContent({k: v for k, v in vars(self).items() if k != "senses"}, self.senses)

    def merge_ledger(self, other: "SenseLedger") -> "SenseLedger":
        """Return this ledger with the further ids of `other` as retired ones."""
        check_origins(self._get_origins(), other._get_origins())
        model_ids = list(dict.fromkeys(self.model_ids + other.model_ids))
        current, retired = self.senses[: self.current_count], self.senses[self.current_count :]
        senses = _append_retired(current, _append_retired(retired, other.senses))
        return replace(self, senses=senses, model_ids=model_ids)

    def issue_ids(
        self, instances: LabelledInstances, senses: pa.Table, origin: str
    ) -> tuple["SenseLedger", float]:
        """Return the ledger whose current rows are `senses`, with inherited or new ids.

        `instances` are labelled with rows of `senses`, and `origin` is the key of their stage.
        Also returns the estimated fraction of the common instances that keep their id.
        """
        evidence, overlaps = self._scan_instances(instances, senses)
        overlap = self._select_overlap(overlaps, evidence["sentence"].to_numpy().any())
        old_sizes, sizes = (table["count"].to_numpy() for table in (self.senses, senses))
        matches = match_senses(overlap, old_sizes, sizes, self.current_count)
        old_ids, old_origins = self.senses["sense"].to_pylist(), self.senses["origin"].to_pylist()
        inherited_ids = {column: old_ids[row] for column, row in matches.items()}
        ids = assign_sense_ids(
            senses["verb"].to_pylist(), inherited_ids, _find_last_numbers(old_ids)
        )
        origins = [old_origins[matches[i]] if i in matches else origin for i in range(len(senses))]
        table = _append_retired(_build_rows(senses, ids, origins, evidence), self.senses)

        cells = overlap[: self.current_count].tocoo()
        matched_rows = np.array([matches.get(column, -1) for column in range(len(senses))])
        stable_count = cells.data[matched_rows[cells.col] == cells.row].sum()
        stable_fraction = round(float(stable_count / max(cells.sum(), 1)), 4)
        if len(self.senses):
            returned_count = int((matched_rows >= self.current_count).sum())
            log.info(
                "senses: %.1f%% of the instances in both runs keep their sense id; "
                "%d ids are new, %d retired and %d restored",
                100 * stable_fraction,
                len(senses) - len(matches),
                self.current_count - len(matches) + returned_count,
                returned_count,
            )
        return SenseLedger(table, len(senses), self.model_ids, True), stable_fraction

    def _get_origins(self) -> dict[str, str]:
        rows = self.senses.select(["sense", "origin"]).drop_null()
        return dict(zip(*rows.to_pydict().values(), strict=True))

    def _scan_instances(
        self, instances: LabelledInstances, senses: pa.Table
    ) -> tuple[pa.Table, Overlaps]:
        lists = self.senses["evidence"].combine_chunks()
        columns = [pc.list_parent_indices(lists).cast(pa.int32()), *lists.flatten().flatten()]
        evidence, old_sizes = (
            pa.table(columns, schema=EVIDENCE_SCHEMA),
            self.senses["count"].to_numpy(),
        )
        return scan_instances(instances, senses["count"].to_numpy(), evidence, old_sizes)

    def _select_overlap(self, overlaps: Overlaps, has_text: bool) -> sparse.csr_array:
        """Match by sentence, unless the new run lacks text, or a verb's sentences were replaced."""
        verb_indices, _ = encode_sorted(self.senses["verb"])
        is_current = np.arange(len(self.senses)) < self.current_count
        sentence_totals, argument_totals = (
            np.bincount(verb_indices, overlap.sum(axis=1) * is_current)[verb_indices]
            for overlap in (overlaps.by_sentence, overlaps.by_arguments)
        )
        is_replaced = is_current & (sentence_totals < _MIN_SENTENCE_FRACTION * argument_totals)
        uses_arguments = (is_replaced | (not has_text))[:, None]
        return sparse.csr_array(
            overlaps.without_text
            + overlaps.by_sentence.multiply(~uses_arguments)
            + overlaps.by_arguments.multiply(uses_arguments)
        )


def _build_rows(senses: pa.Table, ids: Any, origins: list[Any], evidence: pa.Table) -> pa.Table:
    """`evidence` is sorted by its `sense`, a row of `senses`."""
    offsets = np.searchsorted(evidence["sense"].to_numpy(), np.arange(len(senses) + 1))
    columns = [column.combine_chunks() for column in evidence.columns[1:]]
    items = pa.StructArray.from_arrays(columns, fields=list(_EVIDENCE_TYPE.value_type))
    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), items)
    return pa.table([senses["verb"], ids, senses["count"], origins, lists], schema=_SCHEMA)


def _append_retired(senses: pa.Table, others: pa.Table) -> pa.Table:
    """Append the `others` whose id is not in `senses`, with `MAX_EVIDENCE_ROWS` at most."""
    retired = others.filter(pc.invert(pc.is_in(others["sense"], senses["sense"].combine_chunks())))
    lists = retired["evidence"].combine_chunks()
    row_counts = pc.list_value_length(lists).fill_null(0).to_numpy()
    is_dropped = np.cumsum(row_counts) > MAX_EVIDENCE_ROWS
    lists = lists.take(pa.array(np.arange(len(lists)), mask=is_dropped))
    return pa.concat_tables([senses, retired.set_column(4, _SCHEMA.field(4), lists)])


def _find_last_numbers(sense_ids: list[str]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for verb, _, number in (sense_id.rpartition(".") for sense_id in sense_ids):
        numbers[verb] = max(numbers.get(verb, 0), int(number))
    return numbers
