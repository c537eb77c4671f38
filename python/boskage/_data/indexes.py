"""Rows are paired by position. Where pandas indexes show that this would pair the wrong ones, it is refused.

Aligning by index would be no safer. A table that was shuffled along with its labels, and then had its index
reset, looks just like a table whose labels alone were shuffled.
"""

from collections.abc import Mapping
from typing import Any

from boskage._data.columns import is_instance
from boskage._errors import DataError


def check_index(X: Any, **others: Any) -> None:
    """Refuses any of the `others`, or any column of a mapping `X`, whose index is a shuffle of the first."""
    is_mapping = isinstance(X, Mapping) and not hasattr(X, "tocsr")
    parts = {f'column "{name}"': values for name, values in X.items()} if is_mapping else {"X": X}
    indexed = [(name, it.index) for name, it in (parts | others).items() if has_index(it)]
    for name, index in indexed[1:]:
        first_name, first = indexed[0]
        if _is_shuffle(index, first):
            raise DataError(
                f"{name} has the index of {first_name} in another order, but rows are paired by position; "
                "to pair them by index, reorder one with .loc[other.index], or if they already line up, "
                "drop the index with .to_numpy()"
            )


def has_index(values: Any) -> bool:
    return is_instance(values, "pandas", "Series") or is_instance(values, "pandas", "DataFrame")


def differ(one: Any, other: Any) -> bool:
    """Whether two indexes of one length have different labels in some place."""
    # Equal labels may be of types that `equals` tells apart.
    return not one.equals(other) and (
        one.dtype == other.dtype or not one.astype(object).equals(other.astype(object))
    )


def _is_shuffle(one: Any, other: Any) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
        return False
    # A shortcut for the usual harmless case, in which one was taken from a larger table and one was reset.
    if one.dtype == other.dtype == "int64" and one.to_numpy().sum() != other.to_numpy().sum():
        return False
    return bool(one.isin(other).all() and other.isin(one).all()) and differ(one, other)
