"""`Dataset`: a table with its labels. It is copied at once, and read when it is first needed."""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.binary_file import is_binary_file, load_rows, save_rows
from boskage._compat.config import bin_edges
from boskage._compat.conversion import index_only
from boskage._compat.errors import reraise_as
from boskage._compat.features import Features
from boskage._compat.identity import Renamable
from boskage._compat.parameters import column_position
from boskage._compat.rows import LabelledRows
from boskage._data.indexes import check_index
from boskage._extras import require
from boskage._model.booster import Path
from boskage.lightgbm._binning import binning_params
from boskage.lightgbm._conversion import (
    FIELDS,
    categorical_positions,
    checked_feature_names,
    is_auto,
    read_table,
    with_categorical,
    with_field,
)
from boskage.lightgbm._messages import LightGBMError
from boskage.lightgbm._parameters import PARAMETERS, by_main_name, with_changes
from boskage.lightgbm._prediction import thread_count
from boskage.lightgbm._text_file import read_training_file
from boskage.lightgbm._translation import with_defaults

# The parameters that a dataset passes on to training, and to the datasets that refer to it.
_DATASET_PARAMS = [
    "bin_construct_sample_cnt",
    "categorical_feature",
    "data_random_seed",
    "enable_bundle",
    "feature_pre_filter",
    "forcedbins_filename",
    "group_column",
    "header",
    "ignore_column",
    "is_enable_sparse",
    "label_column",
    "linear_tree",
    "max_bin",
    "max_bin_by_feature",
    "min_data_in_bin",
    "pre_partition",
    "precise_float_parser",
    "two_round",
    "use_missing",
    "weight_column",
    "zero_as_missing",
]


class Dataset(metaclass=Renamable):
    """Rows to train or to evaluate on.

    Parameters
    ----------
    data
        An array, a sparse matrix, a data frame, a `Sequence`, or a list of arrays or of `Sequence`s.
        Or the path of a CSV file, a LibSVM file or a file from `save_binary`.
    group
        For ranking, the number of rows in each query.
    position
        For ranking, where each row was shown. Training then corrects for position bias.
    categorical_feature
        Columns by name or position. By default, a data frame's unordered categorical columns.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> data = lgb.Dataset([[1, 0], [2, 5]], label=[0, 1], feature_name=["age", "post code"])
    >>> data.num_data(), data.get_feature_name()
    (2, ['age', 'post_code'])
    """

    # A dataset can be pickled until it is constructed, so its attributes must keep their names.
    __module__ = "boskage.lightgbm"
    # For a `subset`, the positions of its rows.
    used_indices: list[int] | None = None
    _copies_data = True
    # The pickles of release 0.1 have none.
    position: Any = None
    # The pandas index of the table, if it had one. Labels and weights are checked against it.
    _index: Any = None
    # For a subset, the dataset that it was taken from, and the positions of its rows there.
    _origin: "tuple[Dataset, NDArray[np.intp]] | None" = None
    # Until it is constructed: the user's table, and a copy that later edits to that table do not reach.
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
        self.data, self.reference, self.free_raw_data = data, reference, free_raw_data
        self._snapshot = (data, _copy_if_array(data)) if self._copies_data else None
        self.label, self.weight = _copy_if_array(label), _copy_if_array(weight)
        self.group, self.init_score = _copy_if_array(group), _copy_if_array(init_score)
        self.position = _copy_if_array(position)
        self.feature_name, self.categorical_feature = feature_name, categorical_feature
        self.params = dict(params or {})
        # `None` until it is constructed.
        self._built: LabelledRows | None = None

    @reraise_as(LightGBMError)
    def construct(self) -> "Dataset":
        """Reads the table, unless that has been done. Training calls this itself."""
        if self._built is not None:
            return self
        is_path = isinstance(self.data, str | os.PathLike)
        is_binary = is_path and is_binary_file(self.data)
        if is_binary:
            rows, saved = load_rows(self.data)
            names = saved.get("names")
        elif is_path:
            rows = read_training_file(self.data, with_defaults(self.get_params()))
            names = rows.features.names
        else:
            # The script may have assigned another table to `data` since the snapshot was taken.
            table = self._snapshot[1] if self._snapshot and self._snapshot[0] is self.data else self.data
            must_copy = self._copies_data and table is self.data
            # Training may be limited to one thread, which a dataset is not told.
            rows = LabelledRows(read_table(table, thread_count(self.params, {}) or 1, copy=must_copy))
            names, self._index = rows.features.names, index_only(table)
        check_index(self._index, label=self.label, weight=self.weight, init_score=self.init_score)
        for field in FIELDS:
            if (array := getattr(self, field)) is not None:
                rows = with_field(rows, field, array)
        names = names if is_auto(self.feature_name) else self.feature_name
        names = checked_feature_names(names, rows.features.num_columns)
        # A binary file records its own categorical columns.
        if not (is_binary and is_auto(self.categorical_feature)):
            rows = self._with_categorical(rows, names, self.categorical_feature)
        self.data = None if self.free_raw_data else self.data
        self._snapshot = None
        return self._set_rows(rows, names)

    @property
    def _rows(self) -> LabelledRows:
        rows = self.construct()._built
        assert rows is not None
        return rows

    def _set_rows(self, rows: LabelledRows, names: list[str]) -> "Dataset":
        self._built, self.feature_name = rows, names
        for field, (name, _) in FIELDS.items():
            # A script may write to the array that it gets, and training must not see that.
            setattr(self, field, copy.copy(getattr(rows, name)))
        return self

    def _with_categorical(self, rows: LabelledRows, names: list[str], columns: Any) -> LabelledRows:
        if is_auto(columns):
            columns = by_main_name(self.params).get("categorical_feature", "auto")
        positions = categorical_positions(columns, rows.features, names)
        if positions == rows.features.categorical:
            return rows
        return replace(rows, features=with_categorical(rows.features, positions))

    def _prepare_for_training(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Takes any categorical columns from `params`. Returns those, merged with its own parameters."""
        if self._built is None and isinstance(self.data, str | os.PathLike):
            # They may say how to read the file.
            self.params = with_changes(self.params, _dataset_params(params))
        columns = by_main_name(params).get("categorical_feature")
        if columns is not None and is_auto(self.categorical_feature):
            self._built = self._with_categorical(self._rows, self.feature_name, columns)
        return with_changes(self.get_params(), params)

    def get_params(self) -> dict[str, Any]:
        """Returns those of its parameters, and of its reference's, that it passes on to training."""
        inherited = {} if self.reference is None else _dataset_params(self.reference.params)
        return with_changes(inherited, _dataset_params(self.params))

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
        """Returns a validation set that has this dataset as its reference."""
        options: dict[str, Any] = {
            "params": params,
            "free_raw_data": self.free_raw_data,
            "position": position,
        }
        return Dataset(data, label, self, weight, group, init_score, **options)

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        """If it was made of a data frame, the categories of each column of the type `category`."""
        features = self._rows.features
        return list(features.categories.values()) if features.is_from_frame else None

    @reraise_as(LightGBMError)
    def subset(self, used_indices: Iterable[int], params: Mapping[str, Any] | None = None) -> "Dataset":
        """Returns the rows at these positions, in their original order."""
        positions = np.sort(self._rows.checked_positions(used_indices))
        subset = Dataset(None, reference=self, params=self.params if params is None else params)
        subset.used_indices = positions.tolist()
        subset.categorical_feature, subset._origin = self.categorical_feature, (self, positions)
        return subset._set_rows(self._rows.take(positions), self.feature_name)

    def add_features_from(self, other: "Dataset") -> "Dataset":
        """Appends the columns of `other`. Both datasets must have been constructed."""
        if self._built is None or other._built is None:
            raise ValueError("call construct on both datasets first")
        if self.num_data() != other.num_data():
            raise LightGBMError(f"this dataset has {self.num_data()} rows, and the other {other.num_data()}")
        features = _side_by_side(self._built.features, other._built.features)
        # LightGBM's prefix for a name that is taken.
        new_names = [
            f"D{column}_{name}" if name in self.feature_name else name
            for column, name in enumerate(other.feature_name, self.num_feature())
        ]
        self.data = None if self.data is None else features.values
        self._origin = None
        return self._set_rows(replace(self._built, features=features), [*self.feature_name, *new_names])

    @reraise_as(LightGBMError)
    def save_binary(self, filename: Path) -> "Dataset":
        """Writes a file that `Dataset` can read. LightGBM itself cannot."""
        save_rows(filename, self._rows, {"names": self.feature_name})
        return self

    @reraise_as(LightGBMError)
    def set_field(self, field_name: str, data: Any) -> "Dataset":
        """Sets `label`, `weight`, `init_score`, `group` or `position`. `None` removes it."""
        _check_field_name(field_name)
        if self._built is None:
            setattr(self, field_name, data)
            return self
        if field_name != "group":
            check_index(self._index, **{field_name: data})
        return self._set_rows(with_field(self._built, field_name, data), self.feature_name)

    def get_field(self, field_name: str) -> NDArray[Any] | None:
        """Returns a field. For `group`, that is the row where each query starts, and the number of rows."""
        _check_field_name(field_name)
        array: NDArray[Any] | None = getattr(self.construct(), field_name)
        if field_name == "group" and array is not None:
            return np.cumsum([0, *array], dtype=np.int32)
        return array

    def set_label(self, label: Any) -> "Dataset":
        """Sets a label for each row."""
        return self.set_field("label", label)

    def get_label(self) -> Any:
        """Returns the labels, or `None`."""
        return self.label

    def set_weight(self, weight: Any) -> "Dataset":
        """Sets a weight for each row."""
        return self.set_field("weight", weight)

    def get_weight(self) -> Any:
        """Returns the weights, or `None`."""
        return self.weight

    def set_init_score(self, init_score: Any) -> "Dataset":
        """Sets the margins that training starts from. Predictions do not include them."""
        return self.set_field("init_score", init_score)

    def get_init_score(self) -> Any:
        """Returns the margins that training starts from, or `None`."""
        return self.init_score

    def set_group(self, group: Any) -> "Dataset":
        """Sets the number of rows in each query."""
        return self.set_field("group", group)

    def get_group(self) -> Any:
        """Returns the number of rows in each query, or `None`."""
        return self.group

    def set_position(self, position: Any) -> "Dataset":
        """Sets where each row was shown among the results of its query."""
        return self.set_field("position", position)

    def get_position(self) -> Any:
        """Returns where each row was shown, or `None`."""
        return self.position

    def set_feature_name(self, feature_name: Any) -> "Dataset":
        """Names the columns. Spaces become underscores."""
        if not is_auto(feature_name):
            if self._built is not None:
                feature_name = checked_feature_names(feature_name, self.num_feature())
            self.feature_name = feature_name
        return self

    def get_feature_name(self) -> list[str]:
        """Returns the names of the columns."""
        return list(self.construct().feature_name)

    @reraise_as(LightGBMError)
    def set_categorical_feature(self, categorical_feature: Any) -> "Dataset":
        """Chooses the categorical columns, by name or by position."""
        self.categorical_feature = categorical_feature
        if self._built is not None and not is_auto(categorical_feature):
            self._built = self._with_categorical(self._built, self.feature_name, categorical_feature)
        return self

    def set_reference(self, reference: "Dataset") -> "Dataset":
        """Records the training set. No bins are shared with it, so it affects no result."""
        self.reference = reference
        return self

    def get_ref_chain(self, ref_limit: int = 100) -> set["Dataset"]:
        """Returns this dataset, its reference, the reference of that, and so on."""
        chain: set[Dataset] = set()
        dataset: Dataset | None = self
        while dataset is not None and dataset not in chain and len(chain) < ref_limit:
            chain.add(dataset)
            dataset = dataset.reference
        return chain

    def get_data(self) -> Any:
        """Returns the table that it was made from or, for a subset, its rows of that table."""
        if self.data is not None:
            return self.data
        if self._origin is None:
            raise LightGBMError("the dataset no longer has its table; make it with free_raw_data=False")
        parent, positions = self._origin
        table = parent.get_data()
        if isinstance(table, np.ndarray) or hasattr(table, "iloc"):
            return table.take(positions, axis=0)
        return self._rows.features.values.copy()

    def num_data(self) -> int:
        """Returns the number of rows."""
        return len(self._rows)

    def num_feature(self) -> int:
        """Returns the number of columns."""
        return self._rows.features.num_columns

    @reraise_as(LightGBMError)
    def feature_num_bin(self, feature: int | str) -> int:
        """Returns the number of a column's bins, with any for missing values; or 0 if it cannot be split."""
        column = column_position("feature", feature, self.get_feature_name(), self.num_feature())
        params, features = binning_params(with_defaults(self.get_params())), self._rows.features
        edges = self._rows.cached("edges", params, lambda: bin_edges(self._rows, params))[column]
        has_missing = np.isnan(features.stored_values[features.index_of([column])]).any()
        return 0 if edges is None else len(edges) + 1 + int(has_missing or column in features.categorical)


class BorrowingDataset(Dataset):
    """Skips the copy, for a call during which the user cannot change the table."""

    _copies_data = False


def check_is_dataset(data: object) -> Dataset:
    if not isinstance(data, Dataset):
        raise TypeError(f"a Dataset is needed, not {type(data).__name__}")
    return data


def _dataset_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if PARAMETERS.main_name(name) in _DATASET_PARAMS}


def _copy_if_array(value: Any) -> Any:
    """Copies an array, a sparse matrix, a data frame or a series. Anything else is returned as it is."""
    return value.copy() if hasattr(value, "shape") and hasattr(value, "copy") else value


def _check_field_name(name: str) -> None:
    if name not in FIELDS:
        raise LightGBMError(f"there is no field {name!r}; there are {', '.join(FIELDS)}")


def _side_by_side(left: Features, right: Features) -> Features:
    if left.is_sparse or right.is_sparse:
        values = require("scipy.sparse", "a sparse table").hstack([left.values, right.values], "csr")
    else:
        values = np.hstack([left.values, right.values])
    shift = left.num_columns
    return Features(
        values,
        categories=left.categories | {shift + column: names for column, names in right.categories.items()},
        categorical=(*left.categorical, *(shift + column for column in right.categorical)),
    )
