"""Converts two-dimensional containers to native tables."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from boskage._data.column_names import is_records
from boskage._data.columns import (
    is_instance,
    is_scalar,
    is_sparse,
    refuse_old_arrow,
    to_array,
    to_column,
    with_native_dtype,
)
from boskage._data.device_arrays import readable_on_gpu, to_device_array
from boskage._data.indexes import check_index
from boskage._errors import DataError, OutOfMemoryError, warn, with_context
from boskage._extras import too_old
from boskage._native import Column, Table


def to_table(data: Any, wanted: Sequence[str] | None = None) -> Table:
    """If `data` has all the `wanted` columns, its other columns are ignored."""
    if isinstance(data, Table):
        return data
    if is_instance(data, "pandas", "DataFrame"):
        return _from_pandas(data, wanted)
    _refuse_non_tables(data)
    if is_records(data):
        return _from_records(data, wanted)
    if wanted and isinstance(data, list) and not data:
        return _from_named_columns(((name, []) for name in wanted), None)
    if isinstance(data, Mapping) and not is_sparse(data):
        check_index(data)
        columns = ((name, [values] if is_scalar(values) else values) for name, values in data.items())
        return _from_named_columns(columns, wanted)
    if hasattr(data, "__arrow_c_stream__"):
        return Table.from_arrow(data, None if wanted is None else set(wanted))
    if is_sparse(data):
        return _from_sparse(data)
    if (on_gpu := readable_on_gpu(data)) is not None:
        return _from_device(on_gpu)

    array = to_array(data)
    if array.dtype.names and array.ndim == 1:
        return _from_named_columns(((name, array[name]) for name in array.dtype.names), wanted)
    _check_shape(array.shape)
    if array.dtype.kind in "biufc" and not isinstance(array, np.ma.MaskedArray):
        return Table.from_matrix(with_native_dtype(array))
    return _from_columns(enumerate(array.T))


def to_labels(values: Any) -> tuple[list[Column], list[str]]:
    """The one or more columns of labels, and their names if they have any."""
    if isinstance(values, str):
        raise DataError(
            f"y must be the values, not a column's name; take them out of the table with X.pop({values!r})"
        )
    if hasattr(type(values), "columns"):
        table = to_table(values)
        return table.columns(), table.names() or []
    if is_sparse(values):
        values = values.toarray()
    elif isinstance(values, Sequence):
        values = to_array(values)
    if len(getattr(values, "shape", ())) != 2:
        return [to_column(values)], []
    return [to_column(column) for column in to_array(values).T], []


def _refuse_non_tables(data: Any) -> None:
    """Gives advice for what is often passed by mistake."""
    if is_instance(data, "pandas", "Series"):
        raise DataError(
            'a table is needed, not a Series: one row is X.iloc[[0]], and one column is X[["name"]]'
        )
    if isinstance(data, str | os.PathLike):
        raise DataError(
            f"X must be a table, not a path or other text: {str(data)[:80]!r}; "
            "read it first, as with pandas.read_csv or json.loads"
        )
    refuse_old_arrow(data)
    if is_instance(data, "polars", "LazyFrame"):
        raise DataError("the Polars frame is lazy; call .collect() on it")


def _check_shape(shape: tuple[int, ...]) -> None:
    # scikit-learn's estimator checks look for "Reshape your data" and for "0 feature(s) ...".
    if len(shape) != 2:
        raise DataError(
            f"a table of rows and columns is needed, but the shape is {shape}. Reshape your data: "
            "X.reshape(-1, 1) makes one column, and X.reshape(1, -1) one row"
        )
    if shape[1] == 0:
        raise DataError(
            f"the table has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def _from_columns(keyed_values: Iterable[tuple[int | str, Any]]) -> Table:
    """One error lists every column that cannot be read. Its attributes are those of the first."""
    columns, errors = [], []
    for key, values in keyed_values:
        try:
            columns.append(to_column(values))
        except (DataError, UnicodeEncodeError) as error:
            errors.append(with_context(error, f"column {json.dumps(key, ensure_ascii=False)}", column=key))
            if isinstance(error, OutOfMemoryError):
                raise errors[-1] from None
    if len(errors) > 1:
        lines = [f"{len(errors)} columns cannot be read:", *map(str, errors)]
        raise DataError("\n  ".join(lines), row=errors[0].row, column=errors[0].column)
    if errors:
        raise errors[0]
    return Table.from_columns(columns)


def _from_named_columns(columns: Iterable[tuple[object, Any]], wanted: Sequence[str] | None) -> Table:
    named = [(str(name), values) for name, values in columns]
    needed = set(wanted or ())
    if needed and needed <= {name for name, _ in named}:
        named = [(name, values) for name, values in named if name in needed]
    return _from_columns(named).with_names([name for name, _ in named])


def _from_records(records: Sequence[Any], wanted: Sequence[str] | None) -> Table:
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            kind = type(record).__name__
            raise DataError(f"row {row} must be a dictionary, as row 0 is, not {kind}", row=row)
    keys = list(dict.fromkeys(key for record in records for key in record))
    needed = set(wanted or ())
    if needed and needed <= set(map(str, keys)):
        keys = [key for key in keys if str(key) in needed]
    for row, record in enumerate(records):
        for key in keys:
            if key not in record:
                message = f'row {row} lacks the key "{key}"; for a missing value, give None'
                raise DataError(message, row=row, column=str(key))
    _check_shape((len(records), len(keys)))
    return _from_named_columns(((key, [record[key] for record in records]) for key in keys), None)


def _from_pandas(frame: Any, wanted: Sequence[str] | None) -> Table:
    if complaint := too_old("pandas"):
        warn(complaint)
    dtypes = set(frame.dtypes)
    is_all_sparse = len(dtypes) == 1 and getattr(dtypes.pop(), "fill_value", None) == 0
    if is_all_sparse:
        return _from_sparse(frame.sparse.to_coo()).with_names([str(name) for name in frame.columns])
    return _from_named_columns(frame.items(), wanted)


def _from_sparse(matrix: Any) -> Table:
    _check_shape(matrix.shape)
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if not isinstance(matrix.data, np.ndarray):
        raise DataError("a sparse matrix must be in host memory; call .get() on it")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    offsets, indices, values = map(with_native_dtype, (matrix.indptr, matrix.indices, matrix.data))
    by_rows = matrix.format == "csr"
    line_length = matrix.shape[1] if by_rows else matrix.shape[0]
    return Table.from_compressed(offsets, indices, values, line_length, by_rows=by_rows)


def _from_device(array: Any) -> Table:
    _check_shape(tuple(array.__cuda_array_interface__["shape"]))
    return Table.from_device(to_device_array(array))
