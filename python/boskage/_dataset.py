"""A table with its labels."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from boskage import _native
from boskage._columns import to_column, to_offsets
from boskage._errors import DataError, warn, within
from boskage._tables import to_labels, to_table

Columns = Iterable[int | str] | int | str


class Dataset:
    """Rows to train or to evaluate on.

    It reads `X` in place, so `X` must not change while the dataset is in use. The first fit bins
    it, and later fits with the same `max_bin` use those bins again.

    Parameters
    ----------
    X
        An array, a sparse matrix, a data frame, a mapping of columns, or an array on a GPU.
    y
        A number or a class for each row; or a table with several amounts, or several labels of 0 or 1.
    weight
        A weight for each row. A row of weight 0 takes no part in anything.
    group
        For ranking, the id of each row's query. A query's rows need not lie together.
    offset
        Margins to build on, of shape `(n,)` or `(n, K)`. The model then needs offsets to predict.
    label_bounds
        For survival, `(lower, upper)` in place of `y`. They are equal for a time that is known, and
        `upper` is infinity for a row that has had no event yet.
    categorical
        Columns, by name or position, whose numbers are categories. Text always is.
    feature_names
        Names for the columns, in place of any that `X` has.
    """

    __module__ = "boskage"

    def __init__(
        self,
        X: Any,
        y: Any = None,
        weight: Any = None,
        *,
        group: Any = None,
        offset: Any = None,
        label_bounds: tuple[Any, Any] | None = None,
        categorical: Columns | None = None,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        table = to_table(X)
        if feature_names is not None:
            table = table.with_names([str(name) for name in feature_names])
        marked = [] if categorical is None else _column_keys(categorical)
        table = table.with_categorical(marked) if marked else table
        for position, name in table.numbers_as_text():
            if position not in marked and name not in marked:
                warn(
                    f"column {position if name is None else name!r} holds numbers as text, and each is taken "
                    "as a category; convert it to numbers, or list it in `categorical` if that is meant"
                )
        labels = _labels(y, label_bounds)
        with within("group"):
            groups = None if group is None else to_column(group)
        with within("weight"):
            weights = None if weight is None else to_column(weight)
        offsets = None if offset is None else _native.Column.numbers(to_offsets(offset, table.shape[0]))
        self._native = _native.Dataset(
            table, labels, are_bounds=y is None, weights=weights, groups=groups, offsets=offsets
        )
        # For a splitter to read.
        self._sources = X, y, group
        self._shape = table.shape

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._shape

    def __repr__(self) -> str:
        return f"<boskage.Dataset of {self.shape[0]} rows and {self.shape[1]} columns>"


def checked(data: object) -> Dataset:
    if not isinstance(data, Dataset):
        raise DataError(f"data must be a Dataset, not {type(data).__name__}")
    return data


def _labels(y: Any, bounds: tuple[Any, Any] | None) -> tuple[list[_native.Column], list[str]]:
    if (y is None) == (bounds is None):
        raise DataError("a Dataset needs either y or, for survival, label_bounds")
    if bounds is None:
        with within("label"):
            return to_labels(y)
    if not isinstance(bounds, tuple | list):
        raise DataError("label_bounds must be a pair: the lower bounds, and the upper ones")
    with within("label_bounds"):
        return [to_column(ends) for ends in bounds], []


def _column_keys(columns: Columns) -> list[int | str]:
    keys = [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else list(columns)
    if hasattr(columns, "items") or len(set(map(repr, keys))) < len(keys):
        raise DataError("categorical: list each categorical column once, and no others; it is not a mask")
    for key in keys:
        # True and False would pass for columns 1 and 0.
        is_position = isinstance(key, Integral) and not isinstance(key, bool | np.bool_) and int(key) >= 0
        if not is_position and not isinstance(key, str):
            raise DataError(f"categorical: {key!r} is neither a column's name nor its position from 0")
    return [key if isinstance(key, str) else int(key) for key in keys]
