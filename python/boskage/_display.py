"""Columns and times as people read them."""

import datetime as dt
from typing import Any


def column_text(name: Any, position: int) -> str:
    return f"column {position}" if name is None else str(name)


def time_text(seconds: float, kind: str) -> str:
    """`kind` is "instant", "local_time" or "duration"."""
    try:
        span = dt.timedelta(seconds=seconds)
        return str(span if kind == "duration" else dt.datetime(1970, 1, 1) + span)
    except (OverflowError, ValueError):
        return str(seconds)
