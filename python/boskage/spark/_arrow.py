"""Converts Spark's columns, which reach a task as Arrow arrays, to what `Dataset` reads.

The features arrive as a struct. It has a field for each column, or the single field `VECTOR_FIELD` with a
Spark ML vector: a struct of `type`, `size`, `indices` and `values`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from boskage import _native
from boskage._errors import DataError

VECTOR_FIELD = "boskage:vector"
# The values of a vector's field `type`.
SPARSE, DENSE = 0, 1
# Makes a table of the offsets, indices, values and width of sparse rows.
FromCsr = Callable[[NDArray[Any], NDArray[Any], NDArray[Any], int], Any]


def vector_width(features: pa.ChunkedArray) -> int | None:
    """The length of the first vector, or `None` if there is none."""
    if _field_names(features) != [VECTOR_FIELD] or not len(features):
        return None
    return int(_widths(_vectors(features.slice(0, 1)))[0])


def _sparse_table(offsets: NDArray[Any], indices: NDArray[Any], values: NDArray[Any], width: int) -> Any:
    return _native.Table.from_compressed(offsets, indices, values, width, by_rows=True)


def to_features(features: pa.ChunkedArray, width: int | None, from_csr: FromCsr = _sparse_table) -> Any:
    """If the features are vectors, they must all have this `width`."""
    if _field_names(features) != [VECTOR_FIELD]:
        return pa.Table.from_arrays(features.flatten(), _field_names(features))
    assert width is not None
    if not len(features):
        return np.empty((0, width))
    vectors = _vectors(features)
    widths = _widths(vectors)
    if len(wrong_widths := widths[widths != width]):
        raise DataError(f"a vector of features has {wrong_widths[0]} values, but {width} are needed")
    value_lists = _field(vectors, "values")
    values = np.asarray(pc.list_flatten(value_lists))
    is_sparse = _field(vectors, "type").to_numpy() == SPARSE
    if not is_sparse.any():
        return values.reshape(-1, width)

    # Spark stores each vector in the form that is smaller, so most tables have both. All become CSR rows.
    values_per_row = np.asarray(pc.list_value_length(value_lists))
    is_in_sparse_row = np.repeat(is_sparse, values_per_row)
    indices = np.empty(len(values), np.int32)
    indices[is_in_sparse_row] = np.asarray(pc.list_flatten(_field(vectors, "indices")))
    indices[~is_in_sparse_row] = np.tile(np.arange(width, dtype=np.int32), np.count_nonzero(~is_sparse))
    offsets = np.concatenate([[0], np.cumsum(values_per_row, dtype=np.int64)])
    return from_csr(offsets, indices, values, width)


def to_values(column: pa.ChunkedArray) -> Any:
    """The column itself or, for a struct, a table of its fields."""
    if pa.types.is_struct(column.type):
        return pa.Table.from_arrays(column.flatten(), _field_names(column))
    return column


def to_arrow(values: NDArray[Any]) -> pa.Array:
    """A matrix becomes a list for each row."""
    if values.ndim == 1:
        return pa.array(values, pa.string() if values.dtype == object else None)
    return pa.ListArray.from_arrays(np.arange(len(values) + 1) * values.shape[1], values.ravel())


def _vectors(features: pa.ChunkedArray) -> pa.ChunkedArray:
    vectors = _field(features, VECTOR_FIELD)
    if _field(vectors, "values").null_count:
        raise DataError("a vector of features is null; fill it with NaN for missing values, or drop the row")
    return vectors


def _widths(vectors: pa.ChunkedArray) -> NDArray[Any]:
    """Only a sparse vector has its `size` set."""
    is_sparse = pc.equal(_field(vectors, "type"), SPARSE)
    stored_values = pc.list_value_length(_field(vectors, "values"))
    return np.asarray(pc.if_else(is_sparse, _field(vectors, "size"), stored_values))


def _field(structs: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    return pc.struct_field(structs, [structs.type.get_field_index(name)])


def _field_names(structs: pa.ChunkedArray) -> list[str]:
    return [field.name for field in structs.type]
