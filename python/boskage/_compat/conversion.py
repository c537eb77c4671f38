"""From the user's arrays, sparse matrices and data frames to `Features` and plain arrays."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.features import Features
from boskage._data.columns import is_instance, is_sparse, to_array
from boskage._data.indexes import has_index
from boskage._extras import require

FloatType = type[np.floating[Any]]

# A thread takes about a millisecond to copy this many cells, which pays for starting it.
_CELLS_PER_THREAD = 1 << 20


def to_features(
    data: Any, dtype: FloatType | None = None, *, copy: bool = False, n_jobs: int | None = None
) -> Features:
    """Without a `dtype`, float32 stays float32 and everything else becomes float64."""
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    if hasattr(type(data), "to_pandas"):
        data = data.to_pandas()
    if is_instance(data, "pandas", "Series"):
        data = data.to_frame()
    if is_instance(data, "pandas", "DataFrame"):
        return _from_frame(data, dtype or _float_type_for(*data.dtypes), n_jobs)
    values = data.tocsr() if is_sparse(data) else to_array(data)
    if values.ndim == 0:
        raise TypeError(f"a table must be an array, a data frame or sparse, not {type(data).__name__}")
    # scikit-learn's checks of an estimator look for "Reshape your data" and "Complex data not supported".
    if values.ndim != 2:
        raise ValueError(f"a table has two dimensions, but the shape is {values.shape}. Reshape your data")
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported; pass the real and imaginary parts as columns")
    values = values.astype(dtype or _float_type_for(values.dtype), copy=copy)
    return Features(values.filled(np.nan) if isinstance(values, np.ma.MaskedArray) else values)


def to_numbers(values: Any, dtype: type[np.generic] = np.float32) -> NDArray[Any]:
    """A copy of labels, weights or the like. A table of one column becomes a vector."""
    array = np.array(to_array(values), dtype=dtype, order="C")
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def index_only(data: Any) -> Any:
    """The pandas index of `data`, in a frame without columns, for `check_index`. `None` if it has none."""
    return require("pandas", "a data frame").DataFrame(index=data.index) if has_index(data) else None


def _float_type_for(*dtypes: Any) -> FloatType:
    return np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64


def _from_frame(frame: Any, dtype: FloatType, n_jobs: int | None) -> Features:
    pandas = require("pandas", "a data frame")
    values = np.empty(frame.shape, dtype, order="F")
    kinds, categories, plain_columns = [], {}, {}
    for position, (name, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pandas.CategoricalDtype):
            codes = column.array.codes
            values[:, position] = np.where(codes < 0, np.nan, codes)
            categories[position] = column.cat.categories.tolist()
            kinds.append("o" if column.dtype.ordered else "c")
        elif column.dtype.kind in "biuf":
            if isinstance(column.dtype, np.dtype):
                plain_columns[position] = column.to_numpy()
            else:
                values[:, position] = column.to_numpy(dtype, na_value=np.nan)
            kinds.append(column.dtype.kind)
        else:
            raise ValueError(
                f"column {name!r} has the type {column.dtype}; convert it to numbers, or to the type category"
            )
    _copy_columns(plain_columns, values, n_jobs)
    # The labels of a MultiIndex are tuples.
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return Features(values, names, kinds, categories)


def _copy_columns(by_position: dict[int, NDArray[Any]], matrix: NDArray[Any], n_jobs: int | None) -> None:
    """NumPy releases the GIL while it copies, so threads can share the columns of a large table."""

    def copy(position: int) -> None:
        matrix[:, position] = by_position[position]

    threads = min(n_jobs or _native.thread_limit(), len(matrix) * len(by_position) // _CELLS_PER_THREAD)
    if threads > 1:
        with ThreadPoolExecutor(threads) as executor:
            list(executor.map(copy, by_position))
    else:
        list(map(copy, by_position))
