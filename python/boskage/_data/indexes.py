"""Checks that pandas indexes agree with pairing rows by position.

Boskage pairs a table with its labels by position, and refuses them if one index is a permutation of the
other. Aligning them by index would be no safer: a table that was shuffled together with its labels and then
had its index reset looks just like a table whose labels alone were shuffled.
"""

from collections.abc import Mapping
from typing import Any

from boskage._data.columns import is_instance, is_sparse
from boskage._errors import DataError


def check_index(X: Any, **others: Any) -> None:
    """Fails if one index is a permutation of the first, among `X` (or its columns) and the `others`."""
    if isinstance(X, Mapping) and not is_sparse(X):
        arguments = {f'column "{name}"': values for name, values in X.items()} | others
    else:
        arguments = {"X": X} | others
    indexes = [(name, values.index) for name, values in arguments.items() if has_index(values)]
    for name, index in indexes[1:]:
        first_name, first_index = indexes[0]
        if _is_permutation(index, first_index):
            raise DataError(
                f"{name} has the index of {first_name} in another order, but rows are paired by position; "
                "to pair them by index, reorder one with .loc[other.index], or if they already line up, "
                "drop the index with .to_numpy()"
            )


def has_index(values: Any) -> bool:
    return is_instance(values, "pandas", "Series") or is_instance(values, "pandas", "DataFrame")


def indexes_differ(one: Any, other: Any) -> bool:
    """Whether two indexes of the same length have different labels at some position."""
    if one.equals(other):
        return False
    # `equals` can tell equal labels apart by their types.
    return bool(one.dtype == other.dtype or not one.astype(object).equals(other.astype(object)))


def _is_permutation(one: Any, other: Any) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
        return False
    # A shortcut for the usual harmless case: one is a sample of a larger table, and the other was reset.
    if one.dtype == other.dtype == "int64" and one.to_numpy().sum() != other.to_numpy().sum():
        return False
    return bool(one.isin(other).all() and other.isin(one).all()) and indexes_differ(one, other)
