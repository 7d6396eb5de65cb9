import sys
from types import SimpleNamespace

import pytest

from skewtune.search.execution import progress as progress_module
from skewtune.search.execution.progress import Progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0.0, monotonic=lambda: clock.seconds)
    monkeypatch.setattr(progress_module, "time", clock)
    return clock


def advance_progress(progress, clock):
    """Take 100 s over the first unit, and 1 s over each of the other 29."""
    with progress:
        for done in range(1, 31):
            clock.seconds = 99.0 + done
            progress.show(done, 0.5)


def test_log_has_whole_lines_with_time_left(clock, capsys):
    advance_progress(Progress(30), clock)
    assert capsys.readouterr().err.split("\n") == [
        "Searching 0/30 evaluations, ? left",
        "Searching 1/30 evaluations, 48:20 left, best tuning score 0.5000",
        "Searching 11/30 evaluations, 00:19 left, best tuning score 0.5000",
        "Searching 22/30 evaluations, 00:08 left, best tuning score 0.5000",
        "Searching 30/30 evaluations, 00:00 left, best tuning score 0.5000",
        "",
    ]


def test_terminal_has_one_redrawn_line(clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    advance_progress(Progress(30), clock)
    text = capsys.readouterr().err
    assert (text.count("\r"), text.count("\n")) == (31, 1)
    assert "##########.......... 15/30 evaluations, 00:15 left" in text


@pytest.mark.parametrize(
    ("verbose", "seconds", "expected"), [(None, 5, 0), (None, 25, 1), (False, 25, 0)]
)
def test_quiet_progress_appears_only_for_long_work(clock, capsys, verbose, seconds, expected):
    with Progress(2, verbose=verbose) as progress:
        clock.seconds = seconds
        progress.show(1)
    assert capsys.readouterr().err.count("\n") == expected
