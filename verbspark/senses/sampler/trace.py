"""Combine the tasks' reports into a trace, with one row for each merge of the counts."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from verbspark.senses.sampler.messages import KernelTiming, RangeSummary
from verbspark.senses.sampler.priors import Priors, compute_log_likelihood

TraceRow = dict[str, Any]


class TraceCollector:
    """Calls `on_progress` with a row once all `range_count` ranges have reported a merge."""

    def __init__(self, range_count: int, on_progress: Callable[[TraceRow], None]) -> None:
        self._range_count, self._on_progress = range_count, on_progress
        self._pending_summaries: dict[int, dict[int, RangeSummary]] = defaultdict(dict)
        self.priors_by_sweep: dict[int, Priors] = {}
        self.rows_by_sweep: dict[int, TraceRow] = {}
        self.kernel_seconds: dict[tuple[int, int], float] = {}  # by (start sweep, shard index)

    def receive_report(self, report: RangeSummary | KernelTiming) -> None:
        """Record `report`. A retried task can send it twice."""
        if isinstance(report, KernelTiming):
            self.kernel_seconds[report.start_sweep, report.shard_index] = report.seconds
            return
        sweep = report.completed_sweeps
        if sweep in self.rows_by_sweep:
            return
        self._pending_summaries[sweep].setdefault(report.range_index, report)
        if len(self._pending_summaries[sweep]) == self._range_count:
            ranges = [summary for _, summary in sorted(self._pending_summaries.pop(sweep).items())]
            log_likelihood = compute_log_likelihood(
                sum(summary.likelihood_terms for summary in ranges),
                np.sum([summary.totals for summary in ranges], axis=0),
                self.priors_by_sweep[sweep],
            )
            instance_count = sum(summary.instance_count for summary in ranges)
            self.rows_by_sweep[sweep] = {
                "sweeps": sweep,
                "log_likelihood": round(log_likelihood / max(instance_count, 1), 6),
                "bytes_to_ranges": sum(summary.received_bytes for summary in ranges),
                "bytes_to_shards": sum(summary.sent_bytes for summary in ranges),
            }
            self._on_progress(self.rows_by_sweep[sweep])

    def get_rows(self) -> list[TraceRow]:
        """Return the complete rows, ordered by sweep."""
        return [row for _, row in sorted(self.rows_by_sweep.items())]
