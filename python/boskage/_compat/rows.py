"""Features with their labels, weights, offsets and queries."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from boskage._compat.features import Features
from boskage._data.dataset import Dataset
from boskage._errors import DataError

# The fields that have an entry for each row.
BY_ROW = ("label", "weight", "offset", "lower", "upper")


@dataclass(frozen=True, eq=False)
class Rows:
    """It never changes, so a fit knows by its identity whether it still has the same rows."""

    features: Features
    label: NDArray[Any] | None = None
    weight: NDArray[Any] | None = None
    # The margins to start from.
    offset: NDArray[Any] | None = None
    # Bounds on survival times.
    lower: NDArray[Any] | None = None
    upper: NDArray[Any] | None = None
    # How many rows each query has. Its rows follow one another.
    sizes: NDArray[Any] | None = None
    # The engine's dataset of the last fit, under what it was made from. It holds the bins.
    kept: dict[Any, Dataset] = field(default_factory=dict, init=False, repr=False)
    _adapted: list[tuple[Any, "Rows | None"]] = field(default_factory=list, init=False, repr=False)

    def __len__(self) -> int:
        return int(self.features.values.shape[0])

    def __reduce__(self) -> NoReturn:
        # Neither library pickles a table that it has read, and a pickle would fix this private layout.
        raise ValueError("a table that has been read cannot be pickled; use save_binary")

    def positions(self, given: Any) -> NDArray[np.intp]:
        """The user's positions of some rows. NumPy would take a mask too, and count back from the end."""
        positions = np.asarray(list(given) if isinstance(given, Iterator | Set) else given)
        if positions.ndim != 1 or positions.dtype.kind not in "iuf":
            raise DataError("rows are picked by a list of their positions; for a mask, use np.flatnonzero")
        if len(outside := positions[~((positions >= 0) & (positions < len(self)))]):
            raise DataError(f"there is no row {outside[0]}: the table has {len(self)}")
        return positions.astype(np.intp)

    def queries(self) -> NDArray[np.intp] | None:
        """The number of each row's query."""
        if self.sizes is None:
            return None
        if self.sizes.sum() != len(self):
            raise DataError(f"the groups have {self.sizes.sum()} rows in all, but the table has {len(self)}")
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def adapted(self, key: Any, adapt: Callable[[Features], Features]) -> "Rows":
        """With the features that a model reads. Asked again with an equal `key`, it gives the same object."""
        if not (self._adapted and self._adapted[0][0] == key):
            features = adapt(self.features)
            self._adapted[:] = [
                (key, None if features is self.features else replace(self, features=features))
            ]
        adapted = self._adapted[0][1]
        return self if adapted is None else adapted

    def take(self, positions: Any) -> "Rows":
        """The rows at those `positions`, with what remains of their queries."""
        parts = {name: part[positions] for name in BY_ROW if (part := getattr(self, name)) is not None}
        if (queries := self.queries()) is not None:
            parts["sizes"] = run_lengths(queries[positions])
        return Rows(replace(self.features, values=self.features.values[positions]), **parts)

    def dataset(self, table: Any, offset: Any = None) -> Dataset:
        """The engine's dataset of these labels, weights and queries, with that `table`."""
        bounds = None if self.lower is None else (self.lower, self.upper)
        if self.label is None and bounds is None:
            raise DataError("the rows have no labels")
        return Dataset(
            table, self.label, self.weight, group=self.queries(), offset=offset, label_bounds=bounds
        )

    def blank_table(self) -> NDArray[np.float32]:
        """One constant column, for work that needs no features."""
        return np.zeros((len(self), 1), np.float32)


def run_lengths(ids: NDArray[Any]) -> NDArray[np.intp]:
    """How long each run of equal `ids` is."""
    return np.diff(np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1], [True]])))
