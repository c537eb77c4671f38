"""Finds the names of a container's columns without reading its values."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from boskage._data.columns import is_instance, is_sparse
from boskage._native import Table


def column_names(data: Any) -> Iterable[Any]:
    """The names, which need not be text. Empty for a matrix, and if only reading the data would tell."""
    names = _names_or_unknown(data)
    return () if names is None else names


def has_names(data: Any) -> bool:
    """Whether the columns can be matched by name. 0, 1, 2 and so on are positions and not names."""
    names = _names_or_unknown(data)
    return names is None or any(str(name) != str(position) for position, name in enumerate(names))


def has_non_text_names(data: Any) -> bool:
    return not all(isinstance(name, str) for name in column_names(data))


def is_records(data: Any) -> bool:
    """Whether it is a list with a dictionary for each row."""
    has_rows = isinstance(data, list | tuple) and len(data) > 0
    return has_rows and isinstance(data[0], Mapping) and not is_sparse(data[0])


def _names_or_unknown(data: Any) -> Iterable[Any] | None:
    if isinstance(data, Mapping):
        # SciPy's DOK matrix is a mapping too.
        return () if is_sparse(data) else data
    if isinstance(data, list | tuple):
        return _names_or_unknown(data[0]) if is_records(data) else ()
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
