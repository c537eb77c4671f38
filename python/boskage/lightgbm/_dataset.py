"""`Dataset`: a table with its labels, which is copied at once and read when it is first needed."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.columns import position
from boskage._compat.features import Features, index_only, read_features, read_numbers
from boskage._compat.refusals import Lacking, raising
from boskage._compat.rows import Rows
from boskage._compat.rows_file import load_rows, save_rows
from boskage._data.indexes import check_index
from boskage._extras import require
from boskage._model.booster import Path
from boskage.lightgbm._messages import LightGBMError
from boskage.lightgbm._parameters import PARAMETERS, own_names, replacing

# By LightGBM's name, the field of `Rows` and its type.
_FIELDS: dict[str, tuple[str, type[np.generic]]] = {
    "label": ("label", np.float32),
    "weight": ("weight", np.float32),
    "init_score": ("offset", np.float64),
    "group": ("sizes", np.int32),
}
# The parameters that a dataset passes on to training.
_OF_DATASETS = (
    "categorical_feature",
    "forcedbins_filename",
    "ignore_column",
    "linear_tree",
    "max_bin",
    "max_bin_by_feature",
    "min_data_in_bin",
    "use_missing",
    "zero_as_missing",
)
_NO_POSITIONS = "ranking here knows no bias of position"


class Sequence(ABC):
    """The base of a class that gives rows by index and by slice. All of them are then held in memory."""

    __module__ = "boskage.lightgbm"
    batch_size = 4096

    @abstractmethod
    def __getitem__(self, idx: Any) -> NDArray[Any]: ...

    @abstractmethod
    def __len__(self) -> int: ...


class Dataset:
    """Rows to train or to evaluate on.

    `data` is an array, a sparse matrix, a data frame, a file of `save_binary`, or a list of arrays or
    `Sequence`s. `group` has the size of each query. By default, the categorical columns are a data
    frame's unordered ones.
    """

    __module__ = "boskage.lightgbm"
    _copies = True
    _index: Any = None
    # For a subset, the dataset that it was taken from and the positions of its rows there.
    _origin: "tuple[Dataset, NDArray[np.intp]] | None" = None
    # Until it is constructed, the user's table with a copy that later edits do not reach.
    _snapshot: tuple[Any, Any] | None = None

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: "Dataset | None" = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        position: Any = None,
    ) -> None:
        if position is not None:
            raise LightGBMError(f"Boskage lacks position; {_NO_POSITIONS}")
        self.data, self.reference, self.free_raw_data = data, reference, free_raw_data
        self._snapshot = (data, _copied(data)) if self._copies else None
        self.label, self.weight, self.group, self.init_score = map(
            _copied, (label, weight, group, init_score)
        )
        self.feature_name, self.categorical_feature = feature_name, categorical_feature
        self.params = dict(params or {})
        self._built: Rows | None = None

    @raising(LightGBMError)
    def construct(self) -> "Dataset":
        """Reads and copies the table, unless that is done. Training does it by itself."""
        if self._built is not None:
            return self
        if isinstance(self.data, str | os.PathLike):
            rows, notes = load_rows(self.data)
            names, is_marked = notes.get("names"), _is_auto(self.categorical_feature)
        else:
            table = self._snapshot[1] if self._snapshot and self._snapshot[0] is self.data else self.data
            rows = Rows(read_table(table, copies=self._copies and table is self.data))
            names, is_marked, self._index = rows.features.names, False, index_only(table)
        check_index(self._index, label=self.label, weight=self.weight, init_score=self.init_score)
        for field in _FIELDS:
            if (part := getattr(self, field)) is not None:
                rows = _with_field(rows, field, part)
        self._adopt(rows, _names(names if _is_auto(self.feature_name) else self.feature_name, rows))
        if not is_marked:
            try:
                self._mark(self.categorical_feature)
            except BaseException:
                self._built = None
                raise
        self.data, self._snapshot = None if self.free_raw_data else self.data, None
        return self

    def _adopt(self, rows: Rows, names: list[str]) -> "Dataset":
        self._built, self.feature_name = rows, names
        for field, (name, _) in _FIELDS.items():
            # A script may write to what it reads, and training must not see that.
            setattr(self, field, copy.copy(getattr(rows, name)))
        return self

    @property
    def _rows(self) -> Rows:
        rows = self.construct()._built
        assert rows is not None
        return rows

    def _mark(self, columns: Any) -> None:
        """Makes those `columns` the categorical ones."""
        features, names = self._rows.features, self.feature_name
        columns = own_names(self.params).get("categorical_feature", "auto") if _is_auto(columns) else columns
        if _is_auto(columns):
            columns = [at for at, kind in enumerate(features.kinds or ()) if kind == "c"]
        elif isinstance(columns, str | int):
            columns = str(columns)
            words = filter(None, columns.removeprefix("name:").split(","))
            columns = list(words if columns.startswith("name:") else map(int, words))
        keys = [spelt(it) if isinstance(it, str) else it for it in (() if columns is None else columns)]
        if any(isinstance(key, str) and key not in names for key in keys):
            raise TypeError(f"categorical_feature is {columns!r}, but the columns are {names}")
        marked = tuple(sorted({position("categorical_feature", key, names, len(names)) for key in keys}))
        if marked != features.categorical:
            self._built = replace(self._rows, features=_with_codes(features, marked))

    def _for_training(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Takes any categorical columns from `params`, and gives those with its own added."""
        named = own_names(params)
        if "categorical_feature" in named and _is_auto(self.categorical_feature):
            self._mark(named["categorical_feature"])
        return replacing(self.get_params(), params)

    def get_params(self) -> dict[str, Any]:
        """Those of its parameters that training takes over."""
        return {name: it for name, it in self.params.items() if PARAMETERS.own_name(name) in _OF_DATASETS}

    def create_valid(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        params: Mapping[str, Any] | None = None,
        position: Any = None,
    ) -> "Dataset":
        """Another dataset, with this one as its reference."""
        return Dataset(
            data,
            label,
            reference=self,
            weight=weight,
            group=group,
            init_score=init_score,
            params=params,
            free_raw_data=self.free_raw_data,
            position=position,
        )

    @raising(LightGBMError)
    def subset(self, used_indices: Iterable[int], params: Mapping[str, Any] | None = None) -> "Dataset":
        """The rows at those positions, in their order here."""
        positions = np.sort(self._rows.positions(used_indices))
        part = Dataset(None, reference=self, params=self.params if params is None else params)
        part.categorical_feature, part._origin = self.categorical_feature, (self, positions)
        return part._adopt(self._rows.take(positions), self.feature_name)

    def add_features_from(self, other: "Dataset") -> "Dataset":
        """Appends the columns of `other`. Both must have been constructed."""
        if self._built is None or other._built is None:
            raise ValueError("call construct on both datasets first")
        if len(self._built) != len(other._built):
            raise LightGBMError(
                f"this dataset has {len(self._built)} rows, and the other {len(other._built)}"
            )
        left, right, count = self._built.features, other._built.features, self.num_feature()
        tables = [left.values, right.values]
        is_sparse = left.is_sparse or right.is_sparse
        features = Features(
            require("scipy.sparse", "a sparse table").hstack(tables, "csr")
            if is_sparse
            else np.hstack(tables),
            categories=left.categories | {count + at: names for at, names in right.categories.items()},
            categorical=(*left.categorical, *(count + at for at in right.categorical)),
        )
        names = [
            f"D{count + at}_{it}" if it in self.feature_name else it
            for at, it in enumerate(other.feature_name)
        ]
        self.data, self._origin = None if self.data is None else features.values, None
        return self._adopt(replace(self._built, features=features), [*self.feature_name, *names])

    @raising(LightGBMError)
    def save_binary(self, filename: Path) -> "Dataset":
        """Writes a file that `Dataset` reads. LightGBM itself cannot."""
        save_rows(filename, self._rows, {"names": self.feature_name})
        return self

    @raising(LightGBMError)
    def set_field(self, field_name: str, data: Any) -> "Dataset":
        """Sets `label`, `weight`, `init_score` or `group`. `None` removes it."""
        _check_field(field_name)
        if self._built is not None:
            if field_name != "group":
                check_index(self._index, **{field_name: data})
            return self._adopt(_with_field(self._built, field_name, data), self.feature_name)
        setattr(self, field_name, data)
        return self

    def get_field(self, field_name: str) -> NDArray[Any] | None:
        """One of the fields, as an array. For `group`, where each query starts and the last one ends."""
        _check_field(field_name)
        part: NDArray[Any] | None = getattr(self.construct(), field_name)
        return np.cumsum([0, *part], dtype=np.int32) if field_name == "group" and part is not None else part

    def set_label(self, label: Any) -> "Dataset":
        """Sets a label for each row."""
        return self.set_field("label", label)

    def get_label(self) -> Any:
        """The labels, if there are any."""
        return self.label

    def set_weight(self, weight: Any) -> "Dataset":
        """Sets a weight for each row."""
        return self.set_field("weight", weight)

    def get_weight(self) -> Any:
        """The weights, if there are any."""
        return self.weight

    def set_init_score(self, init_score: Any) -> "Dataset":
        """Sets the margins that training starts from. Predictions do not include them."""
        return self.set_field("init_score", init_score)

    def get_init_score(self) -> Any:
        """The margins that training starts from, if there are any."""
        return self.init_score

    def set_group(self, group: Any) -> "Dataset":
        """Sets how many rows each query has."""
        return self.set_field("group", group)

    def get_group(self) -> Any:
        """How many rows each query has, if there are any."""
        return self.group

    def set_feature_name(self, feature_name: Any) -> "Dataset":
        """Names the columns. Spaces become underscores."""
        if not _is_auto(feature_name):
            self.feature_name = feature_name if self._built is None else _names(feature_name, self._built)
        return self

    def get_feature_name(self) -> list[str]:
        """The names of the columns."""
        return list(self.construct().feature_name)

    @raising(LightGBMError)
    def set_categorical_feature(self, categorical_feature: Any) -> "Dataset":
        """Chooses the categorical columns, by name or by position."""
        self.categorical_feature = categorical_feature
        if self._built is not None and not _is_auto(categorical_feature):
            self._mark(categorical_feature)
        return self

    def set_reference(self, reference: "Dataset") -> "Dataset":
        """Records the training set. No bins are shared, so results do not depend on it."""
        self.reference = reference
        return self

    def get_ref_chain(self, ref_limit: int = 100) -> set["Dataset"]:
        """This dataset, its reference, that one's and so on."""
        chain: set[Dataset] = set()
        link: Dataset | None = self
        while link is not None and link not in chain and len(chain) < ref_limit:
            chain.add(link)
            link = link.reference
        return chain

    def get_data(self) -> Any:
        """The table that it was made from; for a subset, its rows of that."""
        if self.data is None and self._origin is not None:
            whole, positions = self._origin
            table = whole.get_data()
            if isinstance(table, np.ndarray) or hasattr(table, "iloc"):
                return table.take(positions, axis=0)
            return self._rows.features.values.copy()
        if self.data is None:
            raise LightGBMError("the dataset no longer has its table; make it with free_raw_data=False")
        return self.data

    def num_data(self) -> int:
        """The number of rows."""
        return len(self._rows)

    def num_feature(self) -> int:
        """The number of columns."""
        return int(self._rows.features.values.shape[1])

    feature_num_bin = Lacking("the thresholds in use are in Booster.trees_to_dataframe")
    get_position = Lacking(_NO_POSITIONS)
    set_position = Lacking(_NO_POSITIONS)


class BorrowingDataset(Dataset):
    """For a table that cannot change before the call is over."""

    _copies = False


def checked(data: object) -> Dataset:
    if not isinstance(data, Dataset):
        raise TypeError(f"a Dataset is needed, not {type(data).__name__}")
    return data


def read_table(data: Any, *, copies: bool = False) -> Features:
    parts = [data] if isinstance(data, Sequence) else data
    if isinstance(parts, list) and parts and all(isinstance(it, Sequence) for it in parts):
        data = np.vstack(
            [it[at : at + it.batch_size] for it in parts for at in range(0, len(it), it.batch_size)]
        )
    elif isinstance(parts, list) and parts and all(getattr(it, "ndim", 0) == 2 for it in parts):
        data = np.vstack(parts)
    return read_features(data, copy=copies)


def spelt(name: object) -> str:
    """As a model's file has it."""
    return str(name).replace(" ", "_")


def _copied(values: Any) -> Any:
    """A copy of an array, a sparse matrix, a data frame or a series; anything else as it is."""
    return values.copy() if hasattr(values, "shape") and hasattr(values, "copy") else values


def _check_field(name: str) -> None:
    if name not in _FIELDS:
        raise LightGBMError(f"there is no field {name!r}; there are {', '.join(_FIELDS)}")


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _names(given: Iterable[object] | None, rows: Rows) -> list[str]:
    count = rows.features.values.shape[1]
    names = [f"Column_{at}" for at in range(count)] if given is None else [spelt(name) for name in given]
    if len(names) != count:
        raise ValueError(f"there are {len(names)} names for {count} columns")
    for name in names:
        if not name or any(letter in '",:[]{}\0\n\r' for letter in name):
            raise LightGBMError(f"a model's file cannot hold the name {name!r}; rename that column")
    if len(set(names)) < count:
        raise LightGBMError("two columns have the same name; rename one")
    return names


def _with_field(rows: Rows, field: str, data: Any) -> Rows:
    name, dtype = _FIELDS[field]
    part = None if data is None else read_numbers(data, dtype)
    if part is not None:
        if field == "init_score" and part.ndim == 1 and len(part) > len(rows) and len(part) % len(rows) == 0:
            part = part.reshape(len(rows), -1, order="F")
        if field == "group" and part.sum() != len(rows):
            raise LightGBMError(f"the groups have {part.sum()} rows in all, but the table has {len(rows)}")
        if field != "group" and (len(part) != len(rows) or (part.ndim > 1 and field != "init_score")):
            raise LightGBMError(f"{field} has the shape {part.shape}, but the table has {len(rows)} rows")
    changes: dict[str, Any] = {name: part}
    return replace(rows, **changes)


def _with_codes(features: Features, marked: tuple[int, ...]) -> Features:
    """In those columns, fractions are cut off and a negative code is missing."""
    features = replace(features.with_whole_codes(marked), categorical=marked)
    codes = features.cells[places := features.places(marked)]
    if (codes < 0).any():
        features = replace(features, values=features.values.copy())
        features.cells[places] = np.where(codes < 0, np.nan, codes)
    return features
