"""A table as both libraries hold it: one matrix of numbers, in which a category is its code."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._data.columns import is_instance, to_array
from boskage._data.indexes import has_index
from boskage._errors import DataError
from boskage._extras import require

# For some columns, by position, the name of each code.
Categories = dict[int, list[Any]]


@dataclass(frozen=True, eq=False)
class Features:
    # An array of floats, or a CSR matrix of them.
    values: Any
    # These three come from a data frame. A kind is NumPy's letter, `c` for categories or `o` if ordered.
    names: list[str] | None = None
    kinds: list[str] | None = None
    categories: Categories = field(default_factory=dict)
    # The columns that are split by sets of codes.
    categorical: tuple[int, ...] = ()

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def cells(self) -> NDArray[Any]:
        """The values that are stored."""
        return np.asarray(self.values.data) if self.is_sparse else np.asarray(self.values)

    @property
    def is_of_frame(self) -> bool:
        return self.names is not None or bool(self.categories)

    @cached_property
    def digest(self) -> Hashable:
        """It is equal only for tables of equal values."""
        values, sha = self.values, hashlib.sha256()
        is_by_column = not self.is_sparse and values.flags.f_contiguous
        for part in (values.data, values.indices, values.indptr) if self.is_sparse else (values,):
            sha.update(np.ascontiguousarray(part.T if is_by_column else part).data)
        return values.shape, values.dtype, self.is_sparse, is_by_column, sha.digest()

    @cached_property
    def present_codes(self) -> dict[int, set[int]]:
        """For each column of a frame's categories, the codes that any row holds."""
        distinct = {at: np.unique(self.values[:, at]) for at in self.categories}
        return {at: set(codes[codes >= 0].astype(int).tolist()) for at, codes in distinct.items()}

    def reordered(self, order: Sequence[int]) -> "Features":
        """A data frame's columns from those positions, in that order."""
        assert self.names is not None
        assert self.kinds is not None
        moves = list(enumerate(order))
        return Features(
            self.values[:, order],
            [self.names[old] for old in order],
            [self.kinds[old] for old in order],
            {new: self.categories[old] for new, old in moves if old in self.categories},
            tuple(new for new, old in moves if old in self.categorical),
        )

    def check_codes(self, known: Mapping[int, list[Any]], names: Sequence[str] | None) -> None:
        """Plain numbers where a model has `known` categories are taken for their codes, so they must be."""
        for at, categories in known.items():
            if at in self.categories or at >= self.values.shape[1] or not categories:
                continue
            cells = self.cells[self.places([at])]
            # pandas' code for a missing value is -1.
            strays = cells[(cells < -1) | (cells >= len(categories)) | (cells > np.floor(cells))]
            if len(strays):
                raise DataError(
                    f"column {names[at] if names else at!r} holds {strays[0]:g}, but in an array its "
                    f"categories are given by their codes, 0 to {len(categories) - 1}; pass a data frame "
                    "in which it has the type category"
                )

    def without(self, marker: float | None) -> "Features":
        """With NaN for each value that equals the `marker`."""
        if marker is None or np.isnan(marker):
            return self
        features = replace(self, values=self.values.copy())
        cells = features.cells
        is_marked = cells == cells.dtype.type(marker)
        if self.categories:
            is_marked[:, list(self.categories)] = False
        cells[is_marked] = np.nan
        return features

    def places(self, columns: Sequence[int]) -> Any:
        """An index of `cells`, for those `columns`."""
        return np.isin(self.values.indices, columns) if self.is_sparse else np.s_[:, list(columns)]

    def with_whole_codes(self, categorical: Sequence[int]) -> "Features":
        """Both libraries cut the fractions off the numbers in `categorical` columns."""
        columns = [at for at in categorical if at < self.values.shape[1] and at not in self.categories]
        if not columns or not (self.cells[places := self.places(columns)] % 1 > 0).any():
            return self
        features = replace(self, values=self.values.copy())
        features.cells[places] = np.trunc(features.cells[places])
        return features

    def recoded(self, known: Mapping[int, list[Any]], *, refuses_new: bool) -> "Features":
        """With the codes that a model has for the same names. A new name is missing, or an error.

        Where the model has stand-ins for rare names, a new name may be one of those, and gets its code.
        """
        differing = [at for at, names in self.categories.items() if known.get(at, names) != names]
        if not differing:
            return self
        values = self.values.copy(order="K")
        for at in differing:
            codes = {name: code for code, name in enumerate(known[at])}
            hidden = first_stand_in(known[at]) if refuses_new else None
            new_code = np.nan if hidden is None else hidden
            recoding = np.array([*(codes.get(name, new_code) for name in self.categories[at]), np.nan])
            old = np.nan_to_num(values[:, at], nan=-1).astype(np.intp)
            values[:, at] = recoding[old]
            new = old[(old >= 0) & np.isnan(values[:, at])]
            if refuses_new and len(new):
                column, name = self.names[at] if self.names else at, self.categories[at][new[0]]
                raise DataError(f"column {column!r} holds the category {name!r}, which training never saw")
        return replace(self, values=values, categories=self.categories | {at: known[at] for at in differing})


def stand_in(code: int, *, like: Any) -> str | int:
    """What a file calls a category whose name it must not reveal. It has the type of the name `like`."""
    return f"<unused {code}>" if isinstance(like, str) else -(2**52) - code


def first_stand_in(names: Sequence[Any]) -> int | None:
    """The first code whose name is hidden, if any is."""
    return next((code for code, name in enumerate(names) if name == stand_in(code, like=name)), None)


def read_features(data: Any, dtype: type[np.floating[Any]] | None = None, *, copy: bool = False) -> Features:
    """Without a `dtype`, single precision stays and all else becomes double."""
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    if hasattr(type(data), "to_pandas"):
        data = data.to_pandas()
    if is_instance(data, "pandas", "Series"):
        data = data.to_frame()
    if is_instance(data, "pandas", "DataFrame"):
        return _from_frame(data, dtype or _precision(*data.dtypes))
    values = data.tocsr() if hasattr(data, "tocsr") else to_array(data)
    if values.ndim == 0:
        raise TypeError(f"a table must be an array, a data frame or sparse, not {type(data).__name__}")
    if values.ndim != 2:
        raise ValueError(f"a table has two dimensions, but the shape is {values.shape}. Reshape your data")
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported; pass the real and imaginary parts as columns")
    values = values.astype(dtype or _precision(values.dtype), copy=copy)
    return Features(values.filled(np.nan) if isinstance(values, np.ma.MaskedArray) else values)


def index_only(data: Any) -> Any:
    """A frame with the pandas index of `data` and no columns, for `check_index`; or `None` without one."""
    return require("pandas", "a data frame").DataFrame(index=data.index) if has_index(data) else None


def read_numbers(values: Any, dtype: type[np.generic] = np.float32) -> NDArray[Any]:
    """A copy of labels, weights and the like. A table of one column loses its second dimension."""
    array = np.array(to_array(values), dtype=dtype, order="C")
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _precision(*dtypes: Any) -> type[np.floating[Any]]:
    return np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64


def _from_frame(frame: Any, dtype: type[np.floating[Any]]) -> Features:
    pandas = require("pandas", "a data frame")
    values, kinds, categories = np.empty(frame.shape, dtype, order="F"), [], {}
    for at, (name, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pandas.CategoricalDtype):
            codes = column.array.codes
            values[:, at], categories[at] = np.where(codes < 0, np.nan, codes), column.cat.categories.tolist()
            kinds.append("o" if column.dtype.ordered else "c")
        elif column.dtype.kind in "biuf":
            values[:, at] = column.to_numpy(dtype, na_value=np.nan)
            kinds.append(column.dtype.kind)
        else:
            raise ValueError(
                f"column {name!r} has the type {column.dtype}; convert it to numbers, or to the type category"
            )
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return Features(values, names, kinds, categories)
