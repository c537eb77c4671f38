"""A table with its labels."""

import os
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from boskage import _native
from boskage._data.columns import to_column, to_offsets
from boskage._data.indexes import check_index, has_index
from boskage._data.mistakes import warn_of_leaks
from boskage._data.tables import to_labels, to_table
from boskage._errors import DataError, within

# One column or several, by name or position.
Columns = Iterable[int | str] | int | str
# Keyword arguments for `Dataset`, such as `X`, `y` and `weight`.
DatasetArguments = dict[str, Any]


class _Sources(NamedTuple):
    """The user's own containers, which `cv` passes to a scikit-learn splitter."""

    X: Any
    y: Any = None
    group: Any = None


class Dataset:
    """The rows to train or evaluate on, like XGBoost's `DMatrix` or LightGBM's `Dataset`.

    It reads `X` and `y` in place, and raises an error if they are edited while it is in use. The first fit
    bins the data, and later fits with the same `max_bin` reuse the bins. Rows are paired by position, and a
    pandas index that is a permutation of another is an error.

    Parameters
    ----------
    X
        The features: an array, a sparse matrix, a data frame, a mapping of columns, a list of dictionaries,
        or an array on a GPU. Text is categorical, even if it spells numbers or dates.
    y
        A number or a class for each row, or a table with several numeric targets or several 0/1 labels.
    weight
        A weight for each row. A row of weight 0 is ignored.
    group
        For ranking, the id of each row's query. A query's rows need not be adjacent.
    offset
        Added to the margins, like XGBoost's `base_margin`: an array of shape `(n,)` or `(n, K)`, or one
        number. The model then needs offsets to predict.
    label_bounds
        For survival analysis, `(lower, upper)` instead of `y`. The bounds are equal for a known time, and
        `upper` is infinite for a right-censored row.
    categorical
        Numeric columns to treat as categorical, by name or position.
    feature_names
        Names for the columns, instead of any that `X` has.

    Examples
    --------
    >>> import boskage as bk
    >>> flats = {"area": [40, 55, 90], "town": ["Oslo", "Lima", "Oslo"]}
    >>> bk.Dataset(flats, [210, 90, 450], weight=[1, 1, 2])
    <boskage.Dataset of 3 rows and 2 columns>
    """

    __module__ = "boskage"
    _IS_TRANSIENT: ClassVar[bool] = False
    # The checksums of the memory of `X` and of `y` when the dataset was made.
    _checksums: list[int] | None = None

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
        named_bounds = dict(zip(("the lower bound", "the upper bound"), bounds, strict=False))
        check_index(X, y=y, weight=weight, group=group, offset=offset, **named_bounds)
        table = _features(X, feature_names, categorical)
        labels = _labels(y, label_bounds)
        if not self._IS_TRANSIENT:
            warn_of_leaks(table, y)
        with within("group"):
            groups = None if group is None else to_column(group)
        with within("weight"):
            weights = None if weight is None else to_column(weight)
        offsets = None if offset is None else _native.Column.numbers(to_offsets(offset, table.shape[0]))
        self._native = _native.Dataset(
            table, labels, are_bounds=y is None, weights=weights, groups=groups, offsets=offsets
        )
        self._sources = _Sources(X, y, group)
        if not self._IS_TRANSIENT and not isinstance(X, _native.Table):
            self._guard_against_edits()

    @classmethod
    def from_batches(
        cls,
        make_iterator: Callable[[], Iterable[Any]],
        *,
        categorical: Columns | None = None,
        max_bin: int | None = None,
        n_jobs: int | None = None,
    ) -> "Dataset":
        """Builds a dataset from batches of rows, and keeps only their bins.

        Only one batch need be in memory at a time. The result trains the same model as a dataset of all the
        rows, however they are divided.

        Parameters
        ----------
        make_iterator
            A function that returns the batches. Each is a pair `(X, y)`, or a `Dataset` if it has weights,
            groups or offsets.
        categorical
            As for `Dataset`. It applies to batches that are pairs.
        max_bin
            The training parameter of that name. Training must not set another value.
        n_jobs
            The number of threads that bin the rows.

        Examples
        --------
        >>> import boskage as bk
        >>> def batches():
        ...     yield [[1], [2]], [0, 0]
        ...     yield [[7], [8]], [1, 1]
        >>> bk.Dataset.from_batches(batches).shape
        (4, 1)
        """
        if not callable(make_iterator):
            raise DataError("make_iterator must be a function that gives the batches, such as a generator's")

        def native_batches() -> Iterator[_native.Dataset]:
            for number, batch in enumerate(make_iterator()):
                with within(f"batch {number}"):
                    if isinstance(batch, tuple | list) and len(batch) == 2:
                        # Only the first batch warns of leaks.
                        batch = (cls if number == 0 else TransientDataset)(*batch, categorical=categorical)
                    elif not isinstance(batch, Dataset):
                        raise DataError(f"it must be a pair (X, y) or a Dataset, not {type(batch).__name__}")
                    elif categorical is not None:
                        raise DataError("it is a Dataset, so give categorical where that is made")
                yield batch._unedited(n_jobs)

        params = {"max_bin": max_bin, "n_jobs": n_jobs}
        return cls._wrap(_native.Dataset.from_batches(native_batches(), params))

    def save(
        self, path: str | os.PathLike[str], *, max_bin: int | None = None, n_jobs: int | None = None
    ) -> None:
        """Writes the bins, labels, weights, offsets and groups to a file, whole or not at all.

        `max_bin` and `n_jobs` are as for `from_batches`.

        Examples
        --------
        >>> import boskage as bk
        >>> bk.Dataset([[1], [2], [3]], [0, 0, 1]).save("rows.bsd")
        >>> bk.Dataset.load("rows.bsd").shape
        (3, 1)
        """
        self._unedited(n_jobs).save(path, {"max_bin": max_bin, "n_jobs": n_jobs})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Dataset":
        """Memory-maps a file that `save` wrote. It may be larger than memory, and must not change."""
        return cls._wrap(_native.Dataset.load(path))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._native.shape

    @classmethod
    def _wrap(cls, native: _native.Dataset) -> "Dataset":
        data = cls.__new__(cls)
        data._native = native
        # Only the bins are left, so a splitter gets no more than the number of rows.
        data._sources = _Sources(np.empty((native.shape[0], 0)))
        return data

    def _guard_against_edits(self) -> None:
        # While this shallow copy shares a column, pandas 3 copies that column before it is edited.
        shared = [source.copy(deep=False) if has_index(source) else source for source in self._sources]
        self._sources = _Sources(*shared)
        self._checksums = self._native.checksum({})

    def _unedited(self, n_jobs: int | None = None) -> _native.Dataset:
        """The native dataset, after checking that the memory that it borrows has not changed."""
        if self._checksums is not None:
            checksums = self._native.checksum({"n_jobs": n_jobs})
            for name, before, now in zip(("X", "y"), self._checksums, checksums, strict=True):
                if before != now:
                    raise DataError(
                        f"{name} has been edited since its Dataset was made, which reads it in place; make "
                        f"the Dataset again, or make it from a copy of {name}"
                    )
        return self._native

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Dataset cannot be pickled; use its save, and Dataset.load")

    def __repr__(self) -> str:
        return f"<boskage.Dataset of {self.shape[0]} rows and {self.shape[1]} columns>"


class TransientDataset(Dataset):
    """A dataset that is used at once, so it skips the check for edits. The caller warns of any leaks."""

    _IS_TRANSIENT = True


def require_dataset(data: object) -> Dataset:
    if not isinstance(data, Dataset):
        raise DataError(f"data must be a Dataset, not {type(data).__name__}")
    return data


def _features(X: Any, names: Iterable[str] | None, categorical: Columns | None) -> _native.Table:
    table = to_table(X)
    if names is not None:
        table = table.with_names([str(name) for name in names])
    categorical_keys = [] if categorical is None else _column_keys(categorical)
    if categorical_keys:
        table = table.with_categorical(categorical_keys)
    return table


def _labels(y: Any, bounds: tuple[Any, Any] | None) -> tuple[list[_native.Column], list[str]]:
    if (y is None) == (bounds is None):
        raise DataError("a Dataset needs either y or, for survival, label_bounds")
    if bounds is None:
        with within("label"):
            return to_labels(y)
    if not isinstance(bounds, tuple | list):
        raise DataError("label_bounds must be a pair: the lower bounds, and the upper ones")
    with within("label_bounds"):
        return [to_column(bound) for bound in bounds], []


def _column_keys(columns: Columns) -> list[int | str]:
    keys = [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else list(columns)
    has_repeats = len(set(map(repr, keys))) < len(keys)
    if hasattr(columns, "items") or has_repeats:
        raise DataError("categorical: list each categorical column once, and no others; it is not a mask")
    for key in keys:
        # True and False would pass for columns 1 and 0.
        is_position = isinstance(key, Integral) and not isinstance(key, bool | np.bool_) and int(key) >= 0
        if not is_position and not isinstance(key, str):
            raise DataError(f"categorical: {key!r} is neither a column's name nor its position from 0")
    return [key if isinstance(key, str) else int(key) for key in keys]
