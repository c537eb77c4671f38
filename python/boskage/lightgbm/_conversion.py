"""LightGBM's rules for reading a table, its column names, its categorical columns and its fields."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.conversion import to_features, to_numbers
from boskage._compat.features import Features
from boskage._compat.parameters import column_position
from boskage._compat.rows import LabelledRows
from boskage.lightgbm._messages import LightGBMError

# By LightGBM's name, the field of `LabelledRows` and its type.
FIELDS: dict[str, tuple[str, type[np.generic]]] = {
    "label": ("label", np.float32),
    "weight": ("weight", np.float32),
    "init_score": ("offset", np.float64),
    "group": ("group_sizes", np.int32),
    "position": ("position", np.int32),
}
_FORBIDDEN_IN_NAMES = frozenset('",:[]{}\0\n\r')


class Sequence(ABC):
    """Subclass this to give a `Dataset` its rows by index and by slice. All of them are kept in memory."""

    __module__ = "boskage.lightgbm"
    batch_size = 4096

    @abstractmethod
    def __getitem__(self, idx: Any) -> NDArray[Any]: ...

    @abstractmethod
    def __len__(self) -> int: ...


def read_table(data: Any, n_jobs: int | None, *, copy: bool = False) -> Features:
    """Beside the usual tables, LightGBM takes a `Sequence`, and a list of those or of matrices."""
    parts = [data] if isinstance(data, Sequence) else data
    if isinstance(parts, list) and parts:
        if all(isinstance(part, Sequence) for part in parts):
            data = np.vstack([batch for part in parts for batch in _batches(part)])
        elif all(getattr(part, "ndim", 0) == 2 for part in parts):
            data = np.vstack(parts)
    return to_features(data, copy=copy, n_jobs=n_jobs)


def _batches(sequence: Sequence) -> list[NDArray[Any]]:
    size = sequence.batch_size
    return [sequence[start : start + size] for start in range(0, len(sequence), size)]


def normalize_name(name: object) -> str:
    """A column's name as a model file has it."""
    return str(name).replace(" ", "_")


def checked_feature_names(given: Iterable[object] | None, num_columns: int) -> list[str]:
    if given is None:
        return [f"Column_{column}" for column in range(num_columns)]
    names = [normalize_name(name) for name in given]
    if len(names) != num_columns:
        raise ValueError(f"there are {len(names)} names for {num_columns} columns")
    for name in names:
        if not name or _FORBIDDEN_IN_NAMES.intersection(name):
            raise LightGBMError(f"a model file cannot hold the name {name!r}; rename that column")
    if len(set(names)) < num_columns:
        raise LightGBMError("two columns have the same name; rename one")
    return names


def is_auto(value: object) -> bool:
    # An array would be compared element by element.
    return isinstance(value, str) and value == "auto"


def categorical_positions(given: Any, features: Features, names: list[str]) -> tuple[int, ...]:
    """The columns that a `categorical_feature` means: `"auto"`, a list, `"0,3"` or `"name:a,b"`."""
    if is_auto(given):
        given = [column for column, kind in enumerate(features.kinds or ()) if kind == "c"]
    elif isinstance(given, str | int):
        words = [word for word in str(given).removeprefix("name:").split(",") if word]
        given = words if str(given).startswith("name:") else [int(word) for word in words]
    columns = [
        normalize_name(key) if isinstance(key, str) else key for key in (() if given is None else given)
    ]
    if any(isinstance(column, str) and column not in names for column in columns):
        raise TypeError(f"categorical_feature is {given!r}, but the columns are {names}")
    positions = {column_position("categorical_feature", column, names, len(names)) for column in columns}
    return tuple(sorted(positions))


def with_categorical(features: Features, categorical: tuple[int, ...]) -> Features:
    """In these columns, codes are truncated to whole numbers, and a negative code is a missing value."""
    features = replace(features.with_truncated_codes(categorical), categorical=categorical)
    index = features.index_of(categorical)
    codes = features.stored_values[index]
    if (codes < 0).any():
        features = replace(features, values=features.values.copy())
        features.stored_values[index] = np.where(codes < 0, np.nan, codes)
    return features


def with_field(rows: LabelledRows, field: str, data: Any) -> LabelledRows:
    """With one of the `FIELDS` set to `data`, or removed if that is `None`."""
    name, dtype = FIELDS[field]
    array = None if data is None else _checked_field(field, to_numbers(data, dtype), len(rows))
    change: dict[str, Any] = {name: array}
    return replace(rows, **change)


def _checked_field(field: str, array: NDArray[Any], num_rows: int) -> NDArray[Any]:
    if field == "group":
        if array.sum() != num_rows:
            raise LightGBMError(f"the groups have {array.sum()} rows in all, but the table has {num_rows}")
        return array
    if field == "init_score" and array.ndim == 1 and len(array) > num_rows and len(array) % num_rows == 0:
        # The scores of several classes may come flattened, class after class.
        array = array.reshape(num_rows, -1, order="F")
    if len(array) != num_rows or (array.ndim > 1 and field != "init_score"):
        raise LightGBMError(f"{field} has the shape {array.shape}, but the table has {num_rows} rows")
    return array
