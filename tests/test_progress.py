import logging
from types import SimpleNamespace

import pytest

from verbspark.base import progress


@pytest.fixture
def log_progress(monkeypatch, caplog):
    """A function that reports `(time, sweep count)` samples of 200 sweeps, and returns the log."""

    def report_samples(*samples):
        with (
            caplog.at_level(logging.INFO, "verbspark"),
            progress.Progress("s", 200, "sweeps") as reporter,
        ):
            for now, completed in samples:
                monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda t=now: t))
                reporter.update(completed)
        return caplog.messages

    return report_samples


def test_remaining_time_excludes_a_slow_start(log_progress):
    assert log_progress((0, 0), (600, 1), (603, 4), (609, 10)) == [
        "s: 0 of 200 sweeps",
        "s: 1 of 200 sweeps",
        "s: 4 of 200 sweeps, about 03:16 left",
        "s: 10 of 200 sweeps, about 03:10 left",
    ]


def test_completion_is_logged_once_regardless_of_the_interval(log_progress):
    assert log_progress((0, 0), (0.1, 9), (0.2, 200), (5, 200)) == [
        "s: 0 of 200 sweeps",
        "s: 200 of 200 sweeps",
    ]


def test_a_terminal_gets_a_bar_with_the_same_estimate(log_progress, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert log_progress((0, 0), (600, 1), (603, 4)) == []
    assert "4/200 sweeps" in (stderr := capsys.readouterr().err) and "about 03:16 left" in stderr
