"""Two-dimensional containers as native tables."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from boskage._data.columns import is_instance, is_one_value, readable, to_array, to_column
from boskage._data.device_arrays import to_device_array
from boskage._data.indexes import check_index
from boskage._errors import DataError, OutOfMemoryError, warn
from boskage._native import Column, Table

# Words that may well be categories, and that pandas.read_csv turns into NaN.
MISSING_TO_PANDAS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "None", "NULL", "null", "NaN", "nan")


def to_table(data: Any, wanted: Sequence[str] | None = None) -> Table:
    """If `data` has columns of all the `wanted` names, its others are passed over."""
    if isinstance(data, Table):
        return data
    if is_instance(data, "pandas", "DataFrame"):
        return _from_pandas(data, wanted)
    if is_instance(data, "pandas", "Series"):
        raise DataError(
            'a table is needed, not a Series: one row is X.iloc[[0]], and one column is X[["name"]]'
        )
    if isinstance(data, str | os.PathLike):
        raise DataError(
            f"X must be a table, not a path or other text: {str(data)[:80]!r}; "
            "read it first, as with pandas.read_csv or json.loads"
        )
    if _is_records(data):
        return _from_records(data, wanted)
    if wanted and isinstance(data, list) and not data:
        return _from_named(((name, []) for name in wanted), None)
    if isinstance(data, Mapping) and not hasattr(data, "tocsr"):
        check_index(data)
        columns = ((name, [values] if is_one_value(values) else values) for name, values in data.items())
        return _from_named(columns, wanted)
    if is_instance(data, "polars", "LazyFrame"):
        raise DataError("the Polars frame is lazy; call .collect() on it")
    if hasattr(data, "__arrow_c_stream__"):
        return Table.from_arrow(data, None if wanted is None else set(wanted))
    if hasattr(data, "tocsr"):
        return _from_sparse(data)
    if is_instance(data, "torch", "Tensor"):
        data = data.detach()
    if is_instance(data, "torch", "Tensor") and data.is_cuda:
        return _from_device(data.float() if data.is_floating_point() and data.element_size() < 4 else data)
    if hasattr(data, "__cuda_array_interface__"):
        return _from_device(data.astype("float32") if getattr(data, "dtype", None) == np.float16 else data)

    array = to_array(data)
    if array.dtype.names and array.ndim == 1:
        return _from_named(((name, array[name]) for name in array.dtype.names), wanted)
    _check_shape(array.shape)
    if array.dtype.kind in "biufc" and not isinstance(array, np.ma.MaskedArray):
        return Table.from_matrix(readable(array))
    return _from_columns(enumerate(array.T))


def check_codes(data: Any) -> None:
    """For a model that has no names of categories: a frame's categories must be their own codes."""
    if not is_instance(data, "pandas", "DataFrame"):
        return
    for name, dtype in data.dtypes.items():
        categories = list(getattr(dtype, "categories", ()))
        if categories != list(range(len(categories))):
            raise DataError(
                f'column "{name}": the model knows its categories only by their codes; give '
                "column.cat.codes.replace(-1, np.nan), with the categories in their order of training"
            )


def warn_of_lost_levels(data: Any, levels: Iterable[tuple[str, str]]) -> None:
    """`levels` are those of a model that are `MISSING_TO_PANDAS`, each after the name of its column."""
    for name, level in levels:
        column = data.get(name) if is_instance(data, "pandas", "DataFrame") else None
        if column is not None and column.isna().any() and not column.isin([level]).any():
            warn(
                f'column "{name}": the model knows the category "{level}", which pandas reads as missing; if '
                "that is what this column's missing values were, read it with keep_default_na=False"
            )


def has_labels_other_than_text(data: Any) -> bool:
    """Whether `to_table` has to turn some label of a column into text."""
    return not all(isinstance(label, str) for label in known_labels(data))


def column_labels(data: Any) -> Iterable[Any] | None:
    """Found without reading the table. There are none for a matrix; `None` if only reading would tell."""
    if isinstance(data, Mapping):
        return () if hasattr(data, "tocsr") else data
    if isinstance(data, list | tuple):
        return column_labels(data[0]) if _is_records(data) else ()
    if isinstance(data, np.ndarray):
        return data.dtype.names or ()
    if any(is_instance(data, module, "DataFrame") for module in ("pandas", "polars", "dask.dataframe")):
        return cast(Iterable[Any], data.columns)
    if isinstance(data, Table):
        return data.names() or ()
    if hasattr(data, "__arrow_c_stream__"):
        names = getattr(getattr(data, "schema", None), "names", None)
        return names if isinstance(names, list) else None
    return ()


def known_labels(data: Any) -> Iterable[Any]:
    labels = column_labels(data)
    return () if labels is None else labels


def has_names(data: Any) -> bool:
    """Whether its columns can be matched by name. The labels 0, 1, 2 and so on are no names."""
    labels = column_labels(data)
    return labels is None or any(str(label) != str(at) for at, label in enumerate(labels))


def to_labels(values: Any) -> tuple[list[Column], list[str]]:
    """One column or several, and any names that they have."""
    if isinstance(values, str):
        raise DataError(
            f"y must be the values, not a column's name; take them out of the table with X.pop({values!r})"
        )
    if hasattr(type(values), "columns"):
        table = to_table(values)
        return table.columns(), table.names() or []
    values = values.toarray() if hasattr(values, "tocsr") else values
    values = to_array(values) if isinstance(values, Sequence) else values
    if len(getattr(values, "shape", ())) != 2:
        return [to_column(values)], []
    return [to_column(column) for column in to_array(values).T], []


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DataError(
            f"a table of rows and columns is needed, but the shape is {shape}. Reshape your data: "
            "X.reshape(-1, 1) makes one column, and X.reshape(1, -1) one row"
        )
    if shape[1] == 0:
        # In the words that scikit-learn's checks look for.
        raise DataError(
            f"the table has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def _from_columns(keyed: Iterable[tuple[int | str, Any]]) -> Table:
    """One error names every column that cannot be read."""
    columns, faults = [], []
    for key, values in keyed:
        try:
            columns.append(to_column(values))
        except (DataError, UnicodeEncodeError) as error:
            faults.append(f"column {json.dumps(key, ensure_ascii=False)}: {error}")
            if isinstance(error, OutOfMemoryError):
                raise OutOfMemoryError(faults[-1]) from None
    if len(faults) > 1:
        raise DataError("\n  ".join([f"{len(faults)} columns cannot be read:", *faults]))
    if faults:
        raise DataError(faults[0])
    return Table.from_columns(columns)


def _from_named(columns: Iterable[tuple[object, Any]], wanted: Sequence[str] | None) -> Table:
    named = [(str(name), values) for name, values in columns]
    needed = set(wanted or ())
    if needed and needed <= {name for name, _ in named}:
        named = [(name, values) for name, values in named if name in needed]
    table = _from_columns(named)
    return table.with_names([name for name, _ in named])


def _is_records(data: Any) -> bool:
    is_filled = isinstance(data, list | tuple) and len(data) > 0
    return is_filled and isinstance(data[0], Mapping) and not hasattr(data[0], "tocsr")


def _from_records(rows: Sequence[Any], wanted: Sequence[str] | None) -> Table:
    for at, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise DataError(f"row {at} must be a dictionary, as row 0 is, not {type(row).__name__}")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    needed = set(wanted or ())
    if needed and needed <= set(map(str, keys)):
        keys = [key for key in keys if str(key) in needed]
    for at, row in enumerate(rows):
        for key in keys:
            if key not in row:
                raise DataError(f'row {at} lacks the key "{key}"; for a missing value, give None')
    _check_shape((len(rows), len(keys)))
    return _from_named(((key, [row[key] for row in rows]) for key in keys), None)


def _from_pandas(frame: Any, wanted: Sequence[str] | None) -> Table:
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and getattr(dtypes.pop(), "fill_value", None) == 0:
        return _from_sparse(frame.sparse.to_coo()).with_names([str(name) for name in frame.columns])
    return _from_named(frame.items(), wanted)


def _from_sparse(matrix: Any) -> Table:
    _check_shape(matrix.shape)
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if not isinstance(matrix.data, np.ndarray):
        raise DataError("a sparse matrix must be in host memory; call .get() on it")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    by_rows = matrix.format == "csr"
    parts = readable(matrix.indptr), readable(matrix.indices), readable(matrix.data)
    line_length = matrix.shape[1] if by_rows else matrix.shape[0]
    return Table.from_compressed(*parts, line_length, by_rows=by_rows)


def _from_device(array: Any) -> Table:
    _check_shape(tuple(array.__cuda_array_interface__["shape"]))
    return Table.from_device(to_device_array(array))
