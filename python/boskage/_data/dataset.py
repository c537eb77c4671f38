"""A table with its labels."""

import os
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from boskage import _native
from boskage._data.columns import to_column, to_offsets
from boskage._data.indexes import check_index, has_index
from boskage._data.tables import known_labels, to_labels, to_table
from boskage._errors import DataError, warn, within

Columns = Iterable[int | str] | int | str
_CONVERTERS = {"numbers": "to_numeric", "dates": "to_datetime"}


class Dataset:
    """Rows to train or to evaluate on.

    It reads `X` and `y` in place, and refuses to be used once they have been edited. The first fit bins
    it, and later fits with the same `max_bin` use those bins again. Rows are paired by position, and a
    pandas index that is a shuffle of another is an error.

    Parameters
    ----------
    X
        An array, a sparse matrix, a data frame, a mapping of columns, a list of dictionaries, or an array
        on a GPU. Text is taken as categories, even if it spells numbers or dates.
    y
        A number or a class for each row; or a table with several amounts, or several labels of 0 or 1.
    weight
        A weight for each row. A row of weight 0 takes no part in anything.
    group
        For ranking, the id of each row's query. A query's rows need not lie together.
    offset
        Margins to build on, of shape `(n,)` or `(n, K)`, or one number for all. The model then needs
        offsets to predict.
    label_bounds
        For survival, `(lower, upper)` in place of `y`. They are equal for a time that is known, and
        `upper` is infinity for a row that has had no event yet.
    categorical
        Columns, by name or position, whose numbers are categories. Text always is.
    feature_names
        Names for the columns, in place of any that `X` has.
    """

    __module__ = "boskage"
    # Of the memory that it borrows, as that was at first.
    _checksum: list[int] | None = None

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
        bounds = label_bounds if isinstance(label_bounds, tuple | list) else ()
        ends = dict(zip(("the lower bound", "the upper bound"), bounds, strict=False))
        check_index(X, y=y, weight=weight, group=group, offset=offset, **ends)
        table = to_table(X)
        if feature_names is not None:
            table = table.with_names([str(name) for name in feature_names])
        marked = [] if categorical is None else _column_keys(categorical)
        table = table.with_categorical(marked) if marked else table
        for position, name, what in table.misread_as_text():
            if position not in marked and name not in marked:
                warn(
                    f"column {position if name is None else name!r} holds {what} as text, and each is taken "
                    f"as a category; convert it to {what}, as pandas.{_CONVERTERS[what]} does, or list it in "
                    "`categorical` if that is meant"
                )
        labels = _labels(y, label_bounds)
        self._check_leaks(table, y)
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
        if not isinstance(X, _native.Table):
            self._guard_against_edits()

    def _guard_against_edits(self) -> None:
        # pandas 3 copies a column before it is edited, as long as another frame shares it.
        X, y, group = (it.copy(deep=False) if has_index(it) else it for it in self._sources)
        self._sources, self._checksum = (X, y, group), self._native.checksum({})

    def _unedited(self, n_jobs: int | None = None) -> _native.Dataset:
        """The native dataset, if the memory that it borrows is still as it was."""
        if self._checksum is not None:
            now = self._native.checksum({"n_jobs": n_jobs})
            for name, before, after in zip(("X", "y"), self._checksum, now, strict=True):
                if before != after:
                    raise DataError(
                        f"{name} has been edited since its Dataset was made, which reads it in place; make "
                        f"the Dataset again, or make it from a copy of {name}"
                    )
        return self._native

    def _check_leaks(self, X: Any, y: Any) -> None:
        warn_of_leaks(X, y)

    @classmethod
    def from_batches(
        cls,
        make_iterator: Callable[[], Iterable[Any]],
        *,
        categorical: Columns | None = None,
        max_bin: int | None = None,
        n_jobs: int | None = None,
    ) -> "Dataset":
        """Joins batches of rows, of which only one need be in memory, and keeps only their bins.

        It trains as a dataset of all the rows would, however they are cut up.

        Parameters
        ----------
        make_iterator
            Gives the batches. Each is a pair `(X, y)` or, for weights and the like, a `Dataset`.
        categorical
            For the pairs, as for a `Dataset`.
        max_bin
            As in training, which must then not set another.
        n_jobs
            The number of threads that bin the rows.
        """
        if not callable(make_iterator):
            raise DataError("make_iterator must be a function that gives the batches, such as a generator's")

        def batches() -> Iterator[_native.Dataset]:
            for number, batch in enumerate(make_iterator()):
                with within(f"batch {number}"):
                    if isinstance(batch, tuple | list) and len(batch) == 2:
                        batch = (FurtherDataset if number else cls)(*batch, categorical=categorical)
                    elif not isinstance(batch, Dataset):
                        raise DataError(f"it must be a pair (X, y) or a Dataset, not {type(batch).__name__}")
                    elif categorical is not None:
                        raise DataError("it is a Dataset, so give categorical where that is made")
                yield batch._unedited(n_jobs)

        return cls._wrap(_native.Dataset.from_batches(batches(), {"max_bin": max_bin, "n_jobs": n_jobs}))

    def save(
        self, path: str | os.PathLike[str], *, max_bin: int | None = None, n_jobs: int | None = None
    ) -> None:
        """Writes its bins, labels, weights, offsets and groups to a file, whole or not at all.

        `max_bin` and `n_jobs` are as for `from_batches`.
        """
        self._unedited(n_jobs).save(path, {"max_bin": max_bin, "n_jobs": n_jobs})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Dataset":
        """Maps a file that `save` wrote. It may be larger than memory, and must not change meanwhile."""
        return cls._wrap(_native.Dataset.load(path))

    @classmethod
    def _wrap(cls, native: _native.Dataset) -> "Dataset":
        data = cls.__new__(cls)
        data._native, data._sources = native, (np.empty((native.shape[0], 0)), None, None)
        return data

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._native.shape

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Dataset cannot be pickled; use its save, and Dataset.load")

    def __repr__(self) -> str:
        return f"<boskage.Dataset of {self.shape[0]} rows and {self.shape[1]} columns>"


class FurtherDataset(Dataset):
    """For a caller that uses it at once, and that itself warns of leaks or has no need to."""

    def _guard_against_edits(self) -> None:
        pass

    def _check_leaks(self, X: Any, y: Any) -> None:
        pass


def warn_of_leaks(X: Any, y: Any) -> None:
    """Of columns whose names suggest that they give the answer away."""
    columns = [label for label in known_labels(X) if isinstance(label, str)]
    targets = {name for name in (getattr(y, "name", None), *known_labels(y)) if isinstance(name, str)}
    if target := next((name for name in columns if name in targets), None):
        warn(
            f'X has a column "{target}", which is also the name of y, so the model may just read the '
            "answer; drop it from X, or rename y if they differ"
        )
    # Polars leaves such a column without a name, and pandas makes one up.
    if index := next((f'"{name}"' for name in columns if name in ("", "Unnamed: 0")), None):
        warn(
            f"X has a column {index}, which is probably an index that was saved with the table, so the "
            "model may learn the order of the rows; drop it from X, or rename it"
        )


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
