"""Some of a model's rounds, picked by an `iteration_range` or by a subscript."""

from numbers import Integral
from typing import Any

from boskage.xgboost._errors import XGBoostError


def within(rounds: int, iteration_range: tuple[int, int]) -> range:
    """Among so many `rounds`. An end of 0 stands for the last round."""
    begin, end = iteration_range
    if not 0 <= begin <= (end or rounds) <= rounds:
        raise XGBoostError(f"iteration_range is {iteration_range}, but the model has {rounds} rounds")
    return range(begin, end or rounds)


def subscripted(rounds: int, key: Any) -> range:
    if isinstance(key, Integral):
        key = slice(int(key), int(key) + 1)
    elif key is Ellipsis:
        key = slice(None)
    elif not isinstance(key, slice):
        raise TypeError(f"a booster's rounds are picked by a whole number or a slice, not {key!r}")
    begin, end, step = key.start or 0, key.stop or rounds, key.step or 1
    if end > rounds:
        raise IndexError(f"the model has only {rounds} rounds")
    if not (0 <= begin < end and step > 0):
        raise XGBoostError("a slice of a booster must go forwards from 0 or later, and have some rounds")
    return range(begin, end, step)
