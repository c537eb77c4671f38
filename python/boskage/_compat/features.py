"""A feature matrix as both libraries hold it: all numbers, with each category replaced by its code."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._distributed.team import team
from boskage._errors import DataError

# By the position of a column, the names of its categories. A category's code is its index in the list.
Categories = dict[int, list[Any]]


@dataclass(frozen=True, eq=False)
class Features:
    """It is immutable. Each method that changes something returns `self` if there is nothing to change."""

    # An array of floats, or a CSR matrix of them.
    values: Any
    # The next three come from a data frame.
    names: list[str] | None = None
    # NumPy's letter for each column's type; or `c` for categories, and `o` for ordered ones.
    kinds: list[str] | None = None
    categories: Categories = field(default_factory=dict)
    # The columns that training treats as categorical.
    categorical: tuple[int, ...] = ()
    # A LibSVM file does not say how many columns it has, so it takes the model's number.
    has_open_width: bool = False

    @property
    def num_columns(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def is_from_frame(self) -> bool:
        return self.names is not None or bool(self.categories)

    @property
    def stored_values(self) -> NDArray[Any]:
        """A view of a dense matrix, or of the entries of a sparse one."""
        return np.asarray(self.values.data if self.is_sparse else self.values)

    def index_of(self, columns: Sequence[int]) -> Any:
        """The index into `stored_values` that selects these `columns`."""
        return np.isin(self.values.indices, columns) if self.is_sparse else np.s_[:, list(columns)]

    @cached_property
    def digest(self) -> Hashable:
        """A key that two matrices share only if their values are equal."""
        values = self.values
        is_column_major = not self.is_sparse and values.flags.f_contiguous
        sha = hashlib.sha256()
        for array in (values.data, values.indices, values.indptr) if self.is_sparse else (values,):
            sha.update(np.ascontiguousarray(array.T if is_column_major else array).data)
        return values.shape, values.dtype, self.is_sparse, is_column_major, sha.digest()

    @cached_property
    def present_codes(self) -> dict[int, set[int]]:
        """For each column of named categories, the codes that occur in some row, on any worker."""
        distinct = {column: team().unique(self.values[:, column]) for column in self.categories}
        return {column: set(codes[codes >= 0].astype(int).tolist()) for column, codes in distinct.items()}

    def reordered(self, order: Sequence[int]) -> "Features":
        """A data frame's columns, taken from the positions in `order`."""
        assert self.names is not None
        assert self.kinds is not None
        return Features(
            self.values[:, order],
            [self.names[old] for old in order],
            [self.kinds[old] for old in order],
            {new: self.categories[old] for new, old in enumerate(order) if old in self.categories},
            tuple(new for new, old in enumerate(order) if old in self.categorical),
        )

    def with_width(self, num_columns: int) -> "Features":
        """Without the columns past that number, or with more that are 0 or, if it is sparse, absent."""
        if num_columns == self.num_columns:
            return self
        values = self.values[:, :num_columns]
        if self.is_sparse:
            values.resize(values.shape[0], num_columns)
        else:
            values = np.pad(values, [(0, 0), (0, num_columns - values.shape[1])])
        return Features(
            values, categories={at: names for at, names in self.categories.items() if at < num_columns}
        )

    def with_nan_for(self, marker: float | None) -> "Features":
        """With NaN in place of a number that marks missing values, such as -999. Codes are left alone."""
        if marker is None or np.isnan(marker):
            return self
        features = replace(self, values=self.values.copy())
        stored = features.stored_values
        is_marked = stored == stored.dtype.type(marker)
        if self.categories:
            is_marked[:, list(self.categories)] = False
        stored[is_marked] = np.nan
        return features

    def with_truncated_codes(self, categorical: Sequence[int]) -> "Features":
        """With whole numbers in the `categorical` columns. Both libraries read the code 2.75 as 2."""
        columns = [
            column for column in categorical if column < self.num_columns and column not in self.categories
        ]
        if not columns:
            return self
        index = self.index_of(columns)
        codes = self.stored_values[index]
        if not (codes % 1 > 0).any():
            return self
        features = replace(self, values=self.values.copy())
        features.stored_values[index] = np.trunc(codes)
        return features

    def check_codes(self, known: Mapping[int, list[Any]], feature_names: Sequence[str] | None) -> None:
        """Checks that a column of plain numbers holds valid codes, where a model has `known` categories."""
        for column, categories in known.items():
            if column in self.categories or column >= self.num_columns or not categories:
                continue
            codes = self.stored_values[self.index_of([column])]
            # pandas' code for a missing value is -1.
            invalid = codes[(codes < -1) | (codes >= len(categories)) | (codes > np.floor(codes))]
            if len(invalid):
                raise DataError(
                    f"column {feature_names[column] if feature_names else column!r} holds {invalid[0]:g}, "
                    f"but in an array its categories are given by their codes, 0 to {len(categories) - 1}; "
                    "pass a data frame in which it has the type category"
                )

    def recoded(self, known: Mapping[int, list[Any]], *, reject_unseen: bool) -> "Features":
        """With the codes that a model has for the same category names.

        A name that is not `known` becomes a missing value, or with `reject_unseen` an error. In that case,
        if the model has placeholders, they may hide that name, and so it gets the code of the first.
        """
        differing = [column for column, names in self.categories.items() if known.get(column, names) != names]
        if not differing:
            return self
        values = self.values.copy(order="K")
        for column in differing:
            names, known_codes = self.categories[column], {name: i for i, name in enumerate(known[column])}
            hidden_code = first_placeholder(known[column]) if reject_unseen else None
            unseen_code = np.nan if hidden_code is None else hidden_code
            # The last entry is for missing values, which get the index -1.
            new_codes = np.array([*(known_codes.get(name, unseen_code) for name in names), np.nan])
            old_codes = np.nan_to_num(values[:, column], nan=-1).astype(np.intp)
            values[:, column] = new_codes[old_codes]
            unseen = old_codes[(old_codes >= 0) & np.isnan(values[:, column])]
            if reject_unseen and len(unseen):
                raise DataError(
                    f"column {self.names[column] if self.names else column!r} holds the category "
                    f"{names[unseen[0]]!r}, which training never saw"
                )
        categories = self.categories | {column: known[column] for column in differing}
        return replace(self, values=values, categories=categories)


def placeholder(code: int, *, like: Any) -> str | int:
    """What a file calls a category whose name it must not reveal. It has the type of the name `like`."""
    return f"<unused {code}>" if isinstance(like, str) else -(2**52) - code


def first_placeholder(names: Sequence[Any]) -> int | None:
    """The lowest code whose name is hidden, if there is one."""
    return next((code for code, name in enumerate(names) if name == placeholder(code, like=name)), None)
