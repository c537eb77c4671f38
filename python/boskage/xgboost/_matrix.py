"""`DMatrix`: a table with its labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.features import Categories, Features, index_only, read_features, read_numbers
from boskage._compat.refusals import Lacking, raising
from boskage._compat.rows import Rows, run_lengths
from boskage._compat.rows_file import load_rows, save_rows
from boskage._data.indexes import check_index
from boskage._extras import require
from boskage._model.booster import Path
from boskage.xgboost._errors import XGBoostError

# The fields of `Rows`, by XGBoost's names.
_FIELDS = {
    "label": "label",
    "weight": "weight",
    "base_margin": "offset",
    "label_lower_bound": "lower",
    "label_upper_bound": "upper",
}
_TYPES = {"b": "i", "i": "int", "u": "int", "f": "float", "c": "c", "o": "c"}


class DMatrix:
    """A copy of a table in single precision, with its labels.

    `data` is an array, a sparse matrix, a data frame, or a file of `save_binary`. An entry that a
    sparse matrix leaves out is missing. `feature_types` may also be what `get_categories` gave, for a
    frame's categories to get those codes.
    """

    __module__ = "boskage.xgboost"
    _copies = True
    _index: Any = None

    @raising(XGBoostError)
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
        self._names: list[str] | None = None
        self._types: list[str] | None = None
        # The number that stood for missing values, if any. A booster that is trained on it takes that over.
        self._missing = missing_numbers(missing)
        self._index = index_only(data)
        self._read(data, missing)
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

    def _read(self, data: Any, missing: float | None) -> None:
        if isinstance(data, str | os.PathLike):
            self._rows, notes = load_rows(data)
            self._names, self._types = notes.get("names"), notes.get("types")
            self._missing = notes.get("missing", [])
            return
        features = read_features(data, np.float32, copy=self._copies).without(missing)
        self._rows = Rows(features)
        self.feature_names = features.names
        self.feature_types = features.kinds and [_TYPES[kind] for kind in features.kinds]

    @raising(XGBoostError)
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
        """Sets those that are given."""
        if feature_weights is not None:
            self.set_float_info("feature_weights", feature_weights)
        if group is not None and qid is not None:
            raise ValueError("group and qid both tell the queries; keep one")
        parts = (label, weight, base_margin, label_lower_bound, label_upper_bound)
        check_index(self._index, qid=qid, **dict(zip(_FIELDS, parts, strict=True)))
        for field, part in zip(_FIELDS, parts, strict=True):
            if part is not None:
                self.set_float_info(field, part)
        if group is not None:
            self.set_group(group)
        if qid is not None:
            self.set_uint_info("qid", qid)
        if feature_names is not None:
            self.feature_names = feature_names
        if isinstance(feature_types, CategoryNames):
            features = self._rows.features.recoded(feature_types._categories, refuses_new=True)
            self._rows = replace(self._rows, features=features)
        elif feature_types is not None:
            self.feature_types = feature_types

    @raising(XGBoostError)
    def set_float_info(self, field: str, data: Any) -> None:
        """Sets `label`, `weight`, `base_margin`, `label_lower_bound` or `label_upper_bound`."""
        if field == "feature_weights":
            if len(set(read_numbers(data).tolist())) > 1:
                raise XGBoostError(
                    "Boskage lacks feature_weights, and samples columns evenly; leave them out"
                )
            return
        check_index(self._index, **{field: data})
        part = read_numbers(data)
        if field == "label" and not np.isfinite(part).all():
            raise XGBoostError("a label is missing or infinite; drop its row")
        if field in ("label", "base_margin") and part.ndim == 1 and 0 < self.num_row() < len(part):
            if len(part) % self.num_row():
                raise XGBoostError(f"{field} has {len(part)} values, but the table has {self.num_row()} rows")
            part = part.reshape(self.num_row(), -1)
        changes: dict[str, Any] = {_field(field): part if len(part) else None}
        self._rows = replace(self._rows, **changes)

    set_float_info_npy2d = set_float_info

    def get_float_info(self, field: str) -> NDArray[np.float32]:
        """A flat copy of what `set_float_info` set; empty if it is not set."""
        part = getattr(self._rows, _field(field))
        return np.empty(0, np.float32) if part is None else part.flatten()

    def set_uint_info(self, field: str, data: Any) -> None:
        """Sets the queries by their sizes (`group`), their starts (`group_ptr`) or each row's id (`qid`)."""
        numbers = read_numbers(data, np.int64)
        if field == "qid" and (np.diff(numbers) < 0).any():
            raise XGBoostError("qid must never fall from one row to the next; sort the rows by it")
        if field not in ("group", "group_ptr", "qid"):
            raise XGBoostError(f"there is no field {field!r}; there are group, group_ptr and qid")
        sizes = numbers
        if field != "group":
            sizes = run_lengths(numbers) if field == "qid" else np.diff(numbers)
        self._rows = replace(self._rows, sizes=sizes if len(numbers) else None)

    def get_uint_info(self, field: str) -> NDArray[np.uint32]:
        """For `group_ptr`, where each query starts and where the last one ends."""
        if field != "group_ptr":
            raise XGBoostError(f"there is no field {field!r}; there is group_ptr")
        return np.cumsum([] if self._rows.sizes is None else [0, *self._rows.sizes], dtype=np.uint32)

    def set_label(self, label: Any) -> None:
        """Sets a label for each row, or a row of them."""
        self.set_float_info("label", label)

    def get_label(self) -> NDArray[np.float32]:
        """The labels; with a column for each target, if there are several."""
        return np.empty(0, np.float32) if self._rows.label is None else self._rows.label.copy()

    def set_weight(self, weight: Any) -> None:
        """Sets a weight for each row or, with groups, for each query."""
        self.set_float_info("weight", weight)

    def get_weight(self) -> NDArray[np.float32]:
        """The weights; empty if there are none."""
        return self.get_float_info("weight")

    def set_base_margin(self, margin: Any) -> None:
        """Sets the margins that rows start from, in place of the intercept."""
        self.set_float_info("base_margin", margin)

    def get_base_margin(self) -> NDArray[np.float32]:
        """The margins that rows start from; empty if there are none."""
        return self.get_float_info("base_margin")

    def set_group(self, group: Any) -> None:
        """Sets how many rows each query has."""
        self.set_uint_info("group", group)

    def get_group(self) -> NDArray[np.uint32]:
        """How many rows each query has; empty if there are none."""
        return np.diff(self.get_uint_info("group_ptr"))

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns, if they have any."""
        return None if self._names is None else list(self._names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        listed = None if names is None else self._for_each_column("feature_names", names)
        if listed and len(set(listed)) < len(listed):
            raise ValueError("two columns have the same name; rename one")
        self._names = listed

    @property
    def feature_types(self) -> list[str] | None:
        """For each column, `c` if it holds the codes of categories. Any other type is a number."""
        return None if self._types is None else list(self._types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        types = [types] * self.num_col() if isinstance(types, str) else types
        self._types = None if types is None else self._for_each_column("feature_types", types)
        categorical = tuple(at for at, kind in enumerate(self._types or ()) if kind == "c")
        if categorical != self._rows.features.categorical:
            features = replace(self._rows.features, categorical=categorical)
            _check_codes(features)
            self._rows = replace(self._rows, features=features)

    def _for_each_column(self, what: str, texts: Sequence[str]) -> list[str]:
        if len(texts) != self.num_col() or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"{what} must have one text for each of the {self.num_col()} columns")
        return [str(text) for text in texts]

    def num_row(self) -> int:
        """The number of rows."""
        return len(self._rows)

    def num_col(self) -> int:
        """The number of columns."""
        return int(self._rows.features.values.shape[1])

    def num_nonmissing(self) -> int:
        """The number of cells that have a value."""
        return int(np.count_nonzero(~np.isnan(self._rows.features.cells)))

    def get_data(self) -> Any:
        """The cells that have a value, as a CSR matrix."""
        features, sparse = self._rows.features, require("scipy.sparse", "get_data")
        if features.is_sparse:
            entries = features.values.tocoo()
            cells, places = entries.data, np.array([entries.row, entries.col])
        else:
            cells, places = features.values.ravel(), np.indices(features.values.shape).reshape(2, -1)
        is_present = ~np.isnan(cells)
        return sparse.csr_matrix((cells[is_present], tuple(places[:, is_present])), features.values.shape)

    def get_categories(self, export_to_arrow: bool = False) -> "CategoryNames":
        """The names of the categories that came with a data frame."""
        return CategoryNames(self._rows.features.categories, self._names)

    @raising(XGBoostError)
    def slice(self, rindex: Any, allow_groups: bool = False) -> "DMatrix":
        """The rows at those positions, without their groups."""
        rows = self._rows
        if rows.sizes is not None and not allow_groups:
            raise XGBoostError("a slice has no groups; pass allow_groups=True, and then set them")
        has_query_weights = (
            rows.sizes is not None and rows.weight is not None and len(rows.weight) != len(rows)
        )
        plain = replace(rows, sizes=None, weight=None if has_query_weights else rows.weight)
        return self._with(plain.take(rows.positions(rindex)))

    def _with(self, rows: Rows) -> "DMatrix":
        other = DMatrix.__new__(DMatrix)
        other._rows, other._names, other._types = rows, self._names, self._types
        other._missing = self._missing
        return other

    @raising(XGBoostError)
    def save_binary(self, fname: Path, silent: bool = True) -> None:
        """Writes a file that `DMatrix` reads. XGBoost itself cannot."""
        save_rows(fname, self._rows, {"names": self._names, "types": self._types, "missing": self._missing})

    get_quantile_cut = Lacking("the thresholds in use are in Booster.trees_to_dataframe")


class BorrowingMatrix(DMatrix):
    """For a table that cannot change before the call is over."""

    _copies = False


class CategoryNames:
    """What `get_categories` gives."""

    def __init__(self, categories: Categories, names: Sequence[str] | None) -> None:
        self._categories, self._names = categories, names

    def empty(self) -> bool:
        """Whether no column has any."""
        return not self._categories

    def to_arrow(self) -> list[tuple[str, Any]]:
        """Each column's name, with an array of its categories or else `None`."""
        array = require("pyarrow", "to_arrow").array
        columns = enumerate(self._names or ()) if self._categories else ()
        return [
            (name, array(self._categories[at]) if at in self._categories else None) for at, name in columns
        ]


def missing_numbers(missing: float | None) -> list[float]:
    """The argument `missing` as a list, which is empty for NaN."""
    # By way of its text, so that a float32 gives the decimal that the user wrote.
    return [] if missing is None or np.isnan(missing) else [float(str(missing + 0))]


def checked(data: object) -> DMatrix:
    if not isinstance(data, DMatrix):
        raise TypeError(f"a DMatrix is needed, not {type(data).__name__}")
    return data


def _field(name: str) -> str:
    if name not in _FIELDS:
        raise XGBoostError(f"there is no field {name!r}; there are {', '.join(_FIELDS)}")
    return _FIELDS[name]


def _check_codes(features: Features) -> None:
    codes = features.cells[features.places(features.categorical)]
    if ((codes < 0) | (codes % 1 > 0)).any():
        raise XGBoostError("a categorical column must hold whole numbers from 0")
