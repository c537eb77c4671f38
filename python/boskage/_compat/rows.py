"""Features with their labels, weights, offsets and query groups: the content of a `DMatrix` or `Dataset`."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from boskage._compat.features import Features
from boskage._data.dataset import Dataset
from boskage._distributed.team import team
from boskage._errors import DataError

# The fields of `LabelledRows` that have an entry for each row.
PER_ROW_FIELDS = ("label", "weight", "offset", "lower_bound", "upper_bound", "position")

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """It is immutable, so `is` tells a training session whether it still has the same rows."""

    features: Features
    label: NDArray[Any] | None = None
    weight: NDArray[Any] | None = None
    # XGBoost's `base_margin`, or LightGBM's `init_score`.
    offset: NDArray[Any] | None = None
    # The bounds on survival times.
    lower_bound: NDArray[Any] | None = None
    upper_bound: NDArray[Any] | None = None
    # The number of rows in each query. The rows of a query are consecutive.
    group_sizes: NDArray[Any] | None = None
    # Where each row was shown among the results of its query.
    position: NDArray[Any] | None = None
    # For each purpose, the key and the result of the last call of `cached`.
    _cache: dict[str, tuple[Any, Any]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return int(self.features.values.shape[0])

    def __reduce__(self) -> NoReturn:
        # Neither library pickles a table that it has read, and a pickle would freeze this private layout.
        raise ValueError("a table that has been read cannot be pickled; use save_binary")

    def cached(self, purpose: str, key: Any, make: Callable[[], _Result]) -> _Result:
        """The result of `make`, which is called again only when the `key` for this `purpose` changes."""
        if purpose not in self._cache or self._cache[purpose][0] != key:
            self._cache[purpose] = key, make()
        return cast(_Result, self._cache[purpose][1])

    def with_features(self, key: Any, convert: Callable[[Features], Features]) -> "LabelledRows":
        """With converted features. While the `key` stays equal, every call returns the same object."""

        def converted() -> LabelledRows | None:
            features = convert(self.features)
            # Caching `self` would make a reference cycle, and keep a large table alive.
            return None if features is self.features else replace(self, features=features)

        rows = self.cached("features", key, converted)
        return self if rows is None else rows

    def query_ids(self) -> NDArray[np.intp] | None:
        """The index of each row's query."""
        sizes = self.group_sizes
        if sizes is None:
            return None
        if sizes.sum() != len(self):
            raise DataError(f"the groups have {sizes.sum()} rows in all, but the table has {len(self)}")
        return np.repeat(np.arange(len(sizes)), sizes)

    def checked_positions(self, given: Any) -> NDArray[np.intp]:
        """The user's row positions. Unlike NumPy, this refuses a mask and negative positions."""
        positions = np.asarray(list(given) if isinstance(given, Iterator | Set) else given)
        if positions.ndim != 1 or positions.dtype.kind not in "iuf":
            raise DataError("rows are picked by a list of their positions; for a mask, use np.flatnonzero")
        is_valid = (positions >= 0) & (positions < len(self))
        if not is_valid.all():
            raise DataError(f"there is no row {positions[~is_valid][0]}: the table has {len(self)}")
        return positions.astype(np.intp)

    def take(self, positions: Any) -> "LabelledRows":
        """The rows at these `positions`, with what remains of their queries."""
        arrays = {name: getattr(self, name) for name in PER_ROW_FIELDS}
        taken = {name: array[positions] for name, array in arrays.items() if array is not None}
        if (query_ids := self.query_ids()) is not None:
            taken["group_sizes"] = run_lengths(query_ids[positions])
        return LabelledRows(replace(self.features, values=self.features.values[positions]), **taken)

    def to_dataset(self, table: Any = None, offset: Any = None) -> Dataset:
        """A native dataset of these labels, weights and queries. Work on labels alone needs no `table`."""
        bounds = None if self.lower_bound is None else (self.lower_bound, self.upper_bound)
        if self.label is None and bounds is None:
            raise DataError("the rows have no labels")
        table = self.constant_column() if table is None else table
        if (queries := self.query_ids()) is not None:
            # No two workers may use the same id.
            queries = queries * team().size + team().rank
        return Dataset(table, self.label, self.weight, group=queries, offset=offset, label_bounds=bounds)

    def labels_of_team(self) -> "LabelledRows":
        """The rows of all workers, without their features."""

        def gather() -> LabelledRows:
            arrays = {name: getattr(self, name) for name in (*PER_ROW_FIELDS, "group_sizes")}
            joined = {name: team().concatenate(array) for name, array in arrays.items() if array is not None}
            return LabelledRows(Features(team().concatenate(self.constant_column())), **joined)

        return self if team().size == 1 else self.cached("team", None, gather)

    def constant_column(self) -> NDArray[np.float32]:
        """A table of the right length, for a call that requires one and does not read it."""
        return np.zeros((len(self), 1), np.float32)


def run_lengths(ids: NDArray[Any]) -> NDArray[np.intp]:
    """The length of each run of equal `ids`: `[7, 7, 7, 2]` gives `[3, 1]`."""
    is_boundary = np.concatenate([[True], ids[1:] != ids[:-1], [True]])
    return np.diff(np.flatnonzero(is_boundary))
