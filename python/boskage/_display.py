"""Column names and times as text, for plots and explanations."""

import datetime as dt
from typing import Any

# Options for matplotlib's text. Names and categories come from the user, so $ and _ are not math.
PLAIN = {"parse_math": False, "usetex": False}
# The kinds of column whose values are seconds.
TIME_KINDS = ("instant", "local_time", "duration")


def column_text(name: Any, position: int) -> str:
    return f"column {position}" if name is None else str(name)


def time_text(seconds: float, kind: str) -> str:
    """`kind` is one of `TIME_KINDS`."""
    try:
        duration = dt.timedelta(seconds=seconds)
        return str(duration if kind == "duration" else dt.datetime(1970, 1, 1) + duration)
    except (OverflowError, ValueError):
        return str(seconds)
