"""Columns that a parameter refers to."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from boskage._errors import ParameterError


def position(parameter: str, column: Any, names: Sequence[str] | None, count: int) -> int:
    """The place among `count` columns of one that is given by name or by position."""
    if isinstance(column, str) and names and column in names:
        return names.index(column)
    if isinstance(column, Integral) and 0 <= int(column) < count:
        return int(column)
    raise ParameterError(f"{parameter} lists the column {column!r}, which the table does not have")


def interaction_groups(groups: Any, names: Sequence[str] | None, count: int) -> list[list[int]]:
    if not all(isinstance(group, tuple) for group in groups):
        raise ParameterError(f"interaction_constraints is {groups!r}, but must be a list of lists of columns")
    return [[position("interaction_constraints", it, names, count) for it in group] for group in groups]


def ungrouped(groups: list[list[int]], count: int) -> list[int]:
    """The columns that are in none of the `groups`, if there are any groups."""
    return sorted(set(range(count)).difference(*groups)) if groups else []
