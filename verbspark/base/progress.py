"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import logging
import sys
import time
from typing import Self

from tqdm import tqdm

_LOG_INTERVAL_SECONDS = 2.0
_BAR_FORMAT = "{l_bar}{bar}| {n_fmt}/{total_fmt} {unit} [{elapsed}{postfix}]"

log = logging.getLogger(__name__)


class Progress:
    """Reports how much of `total`, counted in `unit`, `stage` has completed."""

    def __init__(self, stage: str, total: int, unit: str) -> None:
        self.stage, self.total, self.unit = stage, total, unit
        self._samples: list[tuple[float, int]] = []  # (time, completed count)
        self._last_log_time = -_LOG_INTERVAL_SECONDS
        use_bar = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = (
            tqdm(desc=stage, total=total, unit=unit, bar_format=_BAR_FORMAT) if use_bar else None
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, completed: int, detail: str = "") -> None:
        """Report the cumulative count `completed` with `detail`, if the count has increased."""
        if self._samples and completed <= self._samples[-1][1]:
            return
        now = time.monotonic()
        self._samples.append((now, completed))
        details = list(filter(None, [detail, self._format_remaining_time()]))
        if self._bar is not None:
            self._bar.set_postfix_str(", ".join(details), refresh=False)
            self._bar.update(completed - self._bar.n)
        elif now - self._last_log_time >= _LOG_INTERVAL_SECONDS or completed >= self.total:
            self._last_log_time = now
            summary = f"{completed:,} of {self.total:,} {self.unit}"
            log.info("%s: %s", self.stage, ", ".join([summary, *details]))

    def _format_remaining_time(self) -> str:
        """Extrapolate from the second half of the samples: the first includes JIT compilation."""
        start_time, start_count = self._samples[len(self._samples) // 2]
        now, completed = self._samples[-1]
        if not start_count < completed < self.total:
            return ""
        seconds = (now - start_time) * (self.total - completed) / (completed - start_count)
        return f"about {tqdm.format_interval(seconds)} left"
