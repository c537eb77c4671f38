"""`DMatrix`: a table with its labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.binary_file import is_binary_file, load_rows, save_rows
from boskage._compat.config import bin_edges
from boskage._compat.conversion import index_only, to_features, to_numbers
from boskage._compat.errors import reraise_as
from boskage._compat.features import Categories
from boskage._compat.identity import Renamable
from boskage._compat.rows import LabelledRows, run_lengths
from boskage._data.indexes import check_index
from boskage._extras import require
from boskage._model.booster import Path
from boskage.xgboost._batches import DataIter, concatenate
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._text_file import read_rows, split_uri
from boskage.xgboost.config import get_config

_MAX_BIN = 256
# From XGBoost's names to those of the fields of `LabelledRows`.
_FLOAT_FIELDS = {
    "label": "label",
    "weight": "weight",
    "base_margin": "offset",
    "label_lower_bound": "lower_bound",
    "label_upper_bound": "upper_bound",
}
# From `Features.kinds` to XGBoost's feature types. Its `i` means an indicator.
_FEATURE_TYPES = {"b": "i", "i": "int", "u": "int", "f": "float", "c": "c", "o": "c"}


class DMatrix(metaclass=Renamable):
    """A float32 copy of a table, with its labels.

    Parameters
    ----------
    data
        An array, a sparse matrix, a data frame, a `DataIter`, or the path of a file from `save_binary`. Or a
        text file, as `train.svm?format=libsvm` or `train.csv?format=csv&label_column=0`. An entry that a
        sparse matrix or a LibSVM file leaves out is a missing value.
    missing
        A number that marks missing values, beside NaN.
    feature_types
        A type for each column, of which `"c"` means categorical. Or the result of `get_categories`, to give
        a data frame's categories those codes.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> data = xgb.DMatrix([[1, -999], [2, 5]], label=[0, 1], missing=-999)
    >>> data.num_row(), data.num_col(), data.num_nonmissing()
    (2, 2, 3)
    """

    __module__ = "boskage.xgboost"
    _copies_data = True
    _feature_weights: tuple[float, ...] = ()
    # The pandas index of the table, if it had one. Labels and weights are checked against it.
    _index: Any = None
    missing, nthread, silent = np.nan, -1, False

    @reraise_as(XGBoostError)
    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: "Sequence[str] | CategoryNames | None" = None,
        nthread: int | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
    ) -> None:
        self._feature_names: list[str] | None = None
        self._feature_types: list[str] | None = None
        self.missing, self.silent = np.nan if missing is None else missing, silent
        self.nthread = -1 if nthread is None else nthread
        self._missing_markers = missing_markers(missing)
        self._index = index_only(data)
        self._read(data, missing, max(get_config()["nthread"] if nthread is None else int(nthread), 0))
        if self._rows.features.categories and not enable_categorical:
            raise ValueError("the table has columns of the type category; pass enable_categorical=True")
        self.set_info(
            label=label,
            weight=weight,
            base_margin=base_margin,
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_names=feature_names,
            feature_types=feature_types,
            feature_weights=feature_weights,
        )

    def _read(self, data: Any, missing: float | None, n_jobs: int) -> None:
        if isinstance(data, str | os.PathLike):
            path, options = split_uri(data)
            if is_binary_file(path):
                self._rows, saved = load_rows(path)
                self._feature_names, self._feature_types = saved.get("names"), saved.get("types")
                self._missing_markers = saved.get("missing", [])
                self._feature_weights = tuple(saved.get("feature_weights", ()))
            elif "format" not in options:
                raise XGBoostError(
                    f"{path} is damaged, or Boskage's save_binary did not write it; for a text file, add "
                    "?format=libsvm or ?format=csv to the path"
                )
            else:
                rows = read_rows(path, options)
                self._rows = replace(rows, features=rows.features.with_nan_for(missing))
            return
        if isinstance(data, DataIter):
            self._read_batches(data, missing, n_jobs)
            return
        features = to_features(data, np.float32, copy=self._copies_data, n_jobs=n_jobs).with_nan_for(missing)
        self._rows = LabelledRows(features)
        self.feature_names = features.names
        self.feature_types = features.kinds and [_FEATURE_TYPES[kind] for kind in features.kinds]

    def _read_batches(self, data: DataIter, missing: float | None, n_jobs: int) -> None:
        batches: list[DMatrix] = []
        data.reset()
        while data.next(
            lambda **arguments: batches.append(DMatrix(**arguments, missing=missing, nthread=n_jobs))
        ):
            pass
        data.reset()
        if not batches:
            raise XGBoostError("the iterator gave no batch")
        if len({(batch.num_col(), tuple(batch.feature_names or ())) for batch in batches}) > 1:
            raise XGBoostError("the batches have different columns")
        vars(self).update(vars(batches[0]._with_rows(concatenate([batch._rows for batch in batches]))))

    def _with_rows(self, rows: LabelledRows) -> "DMatrix":
        """A matrix of other `rows` that have the same columns."""
        other = DMatrix.__new__(DMatrix)
        other._rows, other._missing_markers = rows, self._missing_markers
        other._feature_names, other._feature_types = self._feature_names, self._feature_types
        other._feature_weights = self._feature_weights
        return other

    @reraise_as(XGBoostError)
    def set_info(
        self,
        *,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: "Sequence[str] | CategoryNames | None" = None,
        feature_weights: Any = None,
    ) -> None:
        """Sets the fields that are given."""
        if feature_weights is not None:
            self.set_float_info("feature_weights", feature_weights)
        if group is not None and qid is not None:
            raise ValueError("group and qid both define the queries; keep one")
        arrays = (label, weight, base_margin, label_lower_bound, label_upper_bound)
        float_fields = dict(zip(_FLOAT_FIELDS, arrays, strict=True))
        check_index(self._index, qid=qid, **float_fields)
        for field, array in float_fields.items():
            if array is not None:
                self.set_float_info(field, array)
        if group is not None:
            self.set_group(group)
        if qid is not None:
            self.set_uint_info("qid", qid)
        if feature_names is not None:
            self.feature_names = feature_names
        if isinstance(feature_types, CategoryNames):
            features = self._rows.features.recoded(feature_types._categories, reject_unseen=True)
            self._rows = replace(self._rows, features=features)
        elif feature_types is not None:
            self.feature_types = feature_types

    @reraise_as(XGBoostError)
    def set_float_info(self, field: str, data: Any) -> None:
        """Sets `label`, `weight`, `base_margin`, `feature_weights`, or a label's lower or upper bound."""
        if field == "feature_weights":
            weights = to_numbers(data)
            if weights.shape not in ((0,), (self.num_col(),)) or not (weights >= 0).all():
                raise XGBoostError(
                    f"feature_weights must be a number, 0 or more, for each of the {self.num_col()} columns"
                )
            self._feature_weights = tuple(weights.tolist())
            return
        check_index(self._index, **{field: data})
        array, num_rows = to_numbers(data), self.num_row()
        if field == "label" and not np.isfinite(array).all():
            raise XGBoostError("a label is missing or infinite; drop its row")
        # Several values for each row may come flattened.
        if field in ("label", "base_margin") and array.ndim == 1 and 0 < num_rows < len(array):
            if len(array) % num_rows:
                raise XGBoostError(f"{field} has {len(array)} values, but the table has {num_rows} rows")
            array = array.reshape(num_rows, -1)
        change: dict[str, Any] = {_float_field(field): array if len(array) or not num_rows else None}
        self._rows = replace(self._rows, **change)

    set_float_info_npy2d = set_float_info

    def get_float_info(self, field: str) -> NDArray[np.float32]:
        """Returns a flat copy of a field of `set_float_info`, which is empty if it is not set."""
        if field == "feature_weights":
            return np.array(self._feature_weights, np.float32)
        array = getattr(self._rows, _float_field(field))
        return np.empty(0, np.float32) if array is None else array.flatten()

    def set_uint_info(self, field: str, data: Any) -> None:
        """Sets the queries by their sizes (`group`), their starts (`group_ptr`) or each row's id (`qid`)."""
        numbers = to_numbers(data, np.int64)
        if field == "group":
            sizes = numbers
        elif field == "group_ptr":
            sizes = np.diff(numbers)
        elif field == "qid":
            if (np.diff(numbers) < 0).any():
                raise XGBoostError("qid must never decrease from one row to the next; sort the rows by it")
            sizes = run_lengths(numbers)
        else:
            raise XGBoostError(f"there is no field {field!r}; there are group, group_ptr and qid")
        self._rows = replace(self._rows, group_sizes=sizes if len(numbers) or not self.num_row() else None)

    def get_uint_info(self, field: str) -> NDArray[np.uint32]:
        """Returns `group_ptr`: the row where each query starts, and then the number of rows."""
        if field != "group_ptr":
            raise XGBoostError(f"there is no field {field!r}; there is group_ptr")
        sizes = self._rows.group_sizes
        return np.cumsum([] if sizes is None else [0, *sizes], dtype=np.uint32)

    def set_label(self, label: Any) -> None:
        """Sets a label for each row, or a column of labels for each target."""
        self.set_float_info("label", label)

    def get_label(self) -> NDArray[np.float32]:
        """Returns the labels, with a column for each target if there are several."""
        return np.empty(0, np.float32) if self._rows.label is None else self._rows.label.copy()

    def set_weight(self, weight: Any) -> None:
        """Sets a weight for each row or, if there are groups, for each query."""
        self.set_float_info("weight", weight)

    def get_weight(self) -> NDArray[np.float32]:
        """Returns the weights, or an empty array."""
        return self.get_float_info("weight")

    def set_base_margin(self, margin: Any) -> None:
        """Sets the margins that the rows start from, in place of the intercept."""
        self.set_float_info("base_margin", margin)

    def get_base_margin(self) -> NDArray[np.float32]:
        """Returns the margins that the rows start from, or an empty array."""
        return self.get_float_info("base_margin")

    def set_group(self, group: Any) -> None:
        """Sets the number of rows in each query."""
        self.set_uint_info("group", group)

    def get_group(self) -> NDArray[np.uint32]:
        """Returns the number of rows in each query, or an empty array."""
        return np.diff(self.get_uint_info("group_ptr"))

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns, if they have any."""
        return None if self._feature_names is None else list(self._feature_names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        checked = self._one_per_column("feature_names", names)
        if checked and len(set(checked)) < len(checked):
            raise ValueError("two columns have the same name; rename one")
        self._feature_names = checked

    @property
    def feature_types(self) -> list[str] | None:
        """For each column, `"c"` if it holds category codes. Every other type is numeric."""
        return None if self._feature_types is None else list(self._feature_types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        types = [types] * self.num_col() if isinstance(types, str) else types
        self._feature_types = self._one_per_column("feature_types", types)
        categorical = tuple(column for column, kind in enumerate(self._feature_types or ()) if kind == "c")
        features = self._rows.features
        if categorical != features.categorical:
            codes = features.stored_values[features.index_of(categorical)]
            if ((codes < 0) | (codes % 1 > 0)).any():
                raise XGBoostError("a categorical column must hold whole numbers from 0")
            self._rows = replace(self._rows, features=replace(features, categorical=categorical))

    def _one_per_column(self, argument: str, texts: Sequence[str] | None) -> list[str] | None:
        if texts is None:
            return None
        if len(texts) != self.num_col() or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"{argument} must have one string for each of the {self.num_col()} columns")
        return [str(text) for text in texts]

    def num_row(self) -> int:
        """Returns the number of rows."""
        return len(self._rows)

    def num_col(self) -> int:
        """Returns the number of columns."""
        return self._rows.features.num_columns

    def num_nonmissing(self) -> int:
        """Returns the number of values that are not missing."""
        return int(np.count_nonzero(~np.isnan(self._rows.features.stored_values)))

    def get_data(self) -> Any:
        """Returns the values that are not missing, as a CSR matrix."""
        table, sparse = self._rows.features.values, require("scipy.sparse", "get_data")
        if self._rows.features.is_sparse:
            entries = table.tocoo()
            values, coordinates = entries.data, np.array([entries.row, entries.col])
        else:
            values, coordinates = table.ravel(), np.indices(table.shape).reshape(2, -1)
        is_present = ~np.isnan(values)
        return sparse.csr_matrix((values[is_present], tuple(coordinates[:, is_present])), table.shape)

    def get_categories(self, export_to_arrow: bool = False) -> "CategoryNames":
        """Returns the names of the categories that came with a data frame."""
        return CategoryNames(self._rows.features.categories, self._feature_names)

    @reraise_as(XGBoostError)
    def slice(self, rindex: Any, allow_groups: bool = False) -> "DMatrix":
        """Returns the rows at the positions `rindex`, without their groups."""
        rows = self._rows
        if rows.group_sizes is not None:
            if not allow_groups:
                raise XGBoostError("a slice has no groups; pass allow_groups=True, and then set them")
            has_query_weights = rows.weight is not None and len(rows.weight) != len(rows)
            rows = replace(rows, group_sizes=None, weight=None if has_query_weights else rows.weight)
        return self._with_rows(rows.take(rows.checked_positions(rindex)))

    @reraise_as(XGBoostError)
    def save_binary(self, fname: Path, silent: bool = True) -> None:
        """Writes a file that `DMatrix` can read. XGBoost itself cannot."""
        saved = {"names": self._feature_names, "types": self._feature_types, "missing": self._missing_markers}
        save_rows(fname, self._rows, saved | {"feature_weights": self._feature_weights})

    @reraise_as(XGBoostError)
    def get_quantile_cut(self) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
        """Returns where each column's bin edges start, and the edges, from below its values to above."""
        cuts, features = [], self._rows.features
        by_column = bin_edges(self._rows, {"max_bin": getattr(self, "max_bin", None) or _MAX_BIN})
        for column, edges in enumerate(by_column):
            values = features.stored_values[features.index_of([column])]
            values = values[~np.isnan(values)]
            if column in features.categorical:
                cuts.append(np.arange(values.max(initial=-1) + 1))
            else:
                cuts.append(
                    np.array([-np.inf, *(edges or ()), np.nextafter(values.max(initial=-np.inf), np.inf)])
                )
        return np.cumsum([0, *map(len, cuts)], dtype=np.uint64), np.concatenate(cuts).astype(np.float32)


class BorrowingMatrix(DMatrix):
    """Skips the copy, for a call during which the user cannot change the table."""

    _copies_data = False


class CategoryNames:
    """The result of `get_categories`."""

    # An estimator's `feature_types` may be one, so pickles hold this module's name and these attributes.
    def __init__(self, categories: Categories, names: Sequence[str] | None) -> None:
        self._categories, self._names = categories, names

    def empty(self) -> bool:
        """Returns whether no column has named categories."""
        return not self._categories

    def to_arrow(self) -> list[tuple[str, Any]]:
        """Returns each column's name, with an Arrow array of its categories or with `None`."""
        pyarrow = require("pyarrow", "to_arrow")
        arrays = {column: pyarrow.array(names) for column, names in self._categories.items()}
        return [(name, arrays.get(column)) for column, name in enumerate(self._names or ())] if arrays else []


def missing_markers(missing: float | None) -> list[float]:
    """The argument `missing` as a list, which is empty for NaN."""
    # Converting through text makes a float32 give the decimal that the user wrote. Adding 0 turns -0.0 and
    # booleans into plain numbers.
    return [] if missing is None or np.isnan(missing) else [float(str(missing + 0))]


def check_is_matrix(data: object) -> DMatrix:
    if not isinstance(data, DMatrix):
        raise TypeError(f"a DMatrix is needed, not {type(data).__name__}")
    return data


def _float_field(name: str) -> str:
    if name not in _FLOAT_FIELDS:
        raise XGBoostError(f"there is no field {name!r}; there are {', '.join(_FLOAT_FIELDS)}")
    return _FLOAT_FIELDS[name]
