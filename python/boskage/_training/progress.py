"""The progress bar, for a terminal or a notebook. It is written here so that NumPy is the only dependency."""

import shutil
import sys
import threading
import time
from contextlib import suppress
from typing import TextIO

from boskage._training.stepwise import Results, StepwiseTraining

# A fit that ends sooner than this shows no bar.
DELAY_SECONDS = 1.0
REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20


def show_note(note: str, verbose: int | None) -> None:
    """Unless `verbose` is set, a note appears only where a progress bar would."""
    stream = _interactive_stream() if verbose is None else sys.stderr if verbose > 0 else None
    if stream is not None:
        print(note, file=stream)


class ProgressBar:
    """One line that is redrawn during training, and erased at the end."""

    def __init__(self, *, is_enabled: bool) -> None:
        self._stream = _interactive_stream() if is_enabled else None
        self._next_draw = time.monotonic() + DELAY_SECONDS
        # The time and the rounds of the first update, from which the speed is measured.
        self._first_update: tuple[float, int] | None = None
        self._drawn_width = 0

    @property
    def is_visible(self) -> bool:
        return self._stream is not None

    def update(self, training: StepwiseTraining, planned_rounds: int) -> None:
        now, rounds = time.monotonic(), training.rounds()
        self._first_update = self._first_update or (now, rounds)
        first_time, first_rounds = self._first_update
        if now < self._next_draw or rounds == first_rounds:
            return
        self._next_draw = now + REDRAW_SECONDS
        seconds_per_round = (now - first_time) / (rounds - first_rounds)
        minutes, seconds = divmod(round(seconds_per_round * (planned_rounds - rounds)), 60)
        bar = ("=" * (_BAR_WIDTH * rounds // planned_rounds)).ljust(_BAR_WIDTH)
        results = format_results(training.latest())
        line = f"[{bar}] {rounds}/{planned_rounds} rounds, {minutes}:{seconds:02} left  {results}"
        self._draw(line)

    def update_pilot(self, run: int, rounds: int, metric: str, value: float) -> None:
        """The pilot stops early, so nobody knows how much of it is left."""
        if (now := time.monotonic()) >= self._next_draw:
            self._next_draw = now + REDRAW_SECONDS
            self._draw(f"Choosing the parameters: run {run}, round {rounds}  valid {metric} {value:.5g}")

    def close(self) -> None:
        if self._drawn_width:
            self._draw("", end="\r")

    def _draw(self, line: str, end: str = "") -> None:
        # A line that wraps cannot be redrawn.
        line = line[: shutil.get_terminal_size((100, 0)).columns - 1]
        with suppress(OSError, ValueError):  # Training continues if the terminal has been closed.
            print(f"\r{line.ljust(self._drawn_width)}", end=end, file=self._stream, flush=True)
        self._drawn_width = len(line)


def format_results(results: Results) -> str:
    return ", ".join(f"{set_name} {metric} {value:.5g}" for set_name, metric, value, _ in results)


def _interactive_stream() -> TextIO | None:
    """The stream that a person is watching, if there is one."""
    # Fits in other threads or processes would draw over each other.
    multiprocessing = sys.modules.get("multiprocessing")
    is_child_process = multiprocessing is not None and multiprocessing.parent_process() is not None
    if is_child_process or threading.current_thread() is not threading.main_thread():
        return None
    if type(sys.stdout).__module__.startswith("ipykernel."):
        return sys.stdout  # Notebooks show standard error in red.
    with suppress(AttributeError, ValueError):  # Standard error may be absent or closed.
        return sys.stderr if sys.stderr.isatty() else None
    return None
