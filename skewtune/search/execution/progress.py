"""The progress bar: work done, time left and the best tuning score so far."""

import math
import shutil
import sys
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Self

#: Called with the number of finished evaluations and the best score.
type ProgressCallback = Callable[[int, float], None]

_QUIET_SECONDS = 20
_REDRAW_INTERVAL_SECONDS = 0.1
_LOG_INTERVAL_SECONDS = 10
# After this many units, the rate leaves out the first, which includes starting and compiling.
_STEADY_COUNT = 8


class Progress:
    """A bar on standard error. In a log, it is a complete line at growing intervals instead.

    ``verbose=None`` shows it only once the work has proved long.
    """

    def __init__(
        self,
        total: int,
        *,
        label: str = "Searching",
        unit: str = "evaluations",
        done: int = 0,
        verbose: bool | None = True,
    ) -> None:
        self._total, self._label, self._unit = total, label, unit
        self._done, self._best_score = done, -math.inf
        self._is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._start = time.monotonic(), done
        self._first_update: tuple[float, int] | None = None
        self._line, self._shown_count = "", done
        delay = _QUIET_SECONDS if verbose is None else 0 if verbose else math.inf
        self._next_time = self._start[0] + delay
        self.show(done)

    def show(self, done: int, best_score: float = -math.inf) -> None:
        """Move the bar to ``done``."""
        now = time.monotonic()
        self._done, self._best_score = done, max(self._best_score, best_score)
        if self._first_update is None and done > self._start[1]:
            self._first_update = now, done
        if now >= self._next_time:
            self._write_line(now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._line and self._done != self._shown_count:
            self._write_line(time.monotonic())
        if self._line and self._is_interactive:
            print(file=sys.stderr)

    def _write_line(self, now: float) -> None:
        filled = 20 * self._done // max(self._total, 1)
        bar = f" {'#' * filled:.<20}" if self._is_interactive else ""
        line = f"{self._label}{bar} {self._done}/{self._total} {self._unit}"
        line += f", {self._format_time_left(now)} left"
        if math.isfinite(self._best_score):
            line += f", best tuning score {self._best_score:.4f}"
        if self._is_interactive:
            # A wrapped line could not be overwritten.
            width = shutil.get_terminal_size((200, 1)).columns - 1
            print("\r" + line.ljust(len(self._line))[:width], end="", file=sys.stderr, flush=True)
            self._next_time = now + _REDRAW_INTERVAL_SECONDS
        else:
            print(line, file=sys.stderr, flush=True)
            self._next_time = now + max(_LOG_INTERVAL_SECONDS, (now - self._start[0]) / 10)
        self._line, self._shown_count = line, self._done

    def _format_time_left(self, now: float) -> str:
        if self._first_update is None:
            return "?"
        is_steady = self._done - self._first_update[1] >= _STEADY_COUNT
        since, count = self._first_update if is_steady else self._start
        seconds = (now - since) / (self._done - count) * (self._total - self._done)
        return str(timedelta(seconds=math.ceil(seconds))).removeprefix("0:")
