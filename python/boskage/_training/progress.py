"""The progress bar, for a person who is waiting at a terminal or in a notebook."""

import shutil
import sys
import threading
import time
from contextlib import suppress
from typing import TextIO

from boskage._training.steps import Results, Steps

# A fit that ends sooner shows nothing.
DELAY_SECONDS = 1.0
REDRAW_SECONDS = 0.1
_CELLS = 20


def _watched_stream() -> TextIO | None:
    # Fits that run side by side would draw over each other.
    processes = sys.modules.get("multiprocessing")
    if threading.current_thread() is not threading.main_thread() or (
        processes and processes.parent_process()
    ):
        return None
    if type(sys.stdout).__module__.startswith("ipykernel."):
        # Notebooks show standard error as an alarm.
        return sys.stdout
    with suppress(AttributeError, ValueError):
        return sys.stderr if sys.stderr.isatty() else None
    return None


def results_text(results: Results) -> str:
    return ", ".join(f"{name} {metric} {value:.5g}" for name, metric, value, _ in results)


class ProgressBar:
    """One line, which is drawn over as training goes on, and wiped at the end."""

    def __init__(self, *, is_wanted: bool) -> None:
        self._stream = _watched_stream() if is_wanted else None
        self._due = time.monotonic() + DELAY_SECONDS
        self._first: tuple[float, int] | None = None
        self._width = 0

    @property
    def is_watched(self) -> bool:
        return self._stream is not None

    def update(self, training: Steps, planned: int) -> None:
        now, rounds = time.monotonic(), training.rounds()
        self._first = self._first or (now, rounds)
        since, first = self._first
        if now < self._due or rounds == first:
            return
        self._due = now + REDRAW_SECONDS
        minutes, seconds = divmod(round((now - since) / (rounds - first) * (planned - rounds)), 60)
        bar = ("=" * (_CELLS * rounds // planned)).ljust(_CELLS)
        results = results_text(training.latest())
        line = f"[{bar}] {rounds}/{planned} rounds, {minutes}:{seconds:02} left  {results}"
        # A line that wraps cannot be drawn over.
        self._draw(line[: shutil.get_terminal_size((100, 0)).columns - 1])

    def close(self) -> None:
        if self._width:
            self._draw("", end="\r")

    def _draw(self, line: str, end: str = "") -> None:
        # Training goes on if the terminal has gone.
        with suppress(OSError, ValueError):
            print(f"\r{line.ljust(self._width)}", end=end, file=self._stream, flush=True)
        self._width = len(line)
