"""Dask collections as lists of partitions, in which a table and its labels line up."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boskage._columns import is_instance
from boskage._errors import DataError

# For each partition, its piece of each collection.
Partitions = list[dict[str, Any]]


def is_array(values: object) -> bool:
    return is_instance(values, "dask.array", "Array")


def is_frame(values: object) -> bool:
    return any(is_instance(values, "dask.dataframe", kind) for kind in ("DataFrame", "Series", "Index"))


def partitions(collections: Mapping[str, Any]) -> Partitions:
    """The `Delayed` pieces of `X` and of whatever goes with it."""
    given = {name: values for name, values in collections.items() if values is not None or name == "X"}
    for name, values in given.items():
        if not (is_array(values) or is_frame(values)):
            raise DataError(
                f"{name} must be a Dask array or data frame, not {type(values).__name__}; "
                "convert it with dask.array.from_array or dask.dataframe.from_pandas"
            )
        if values.ndim not in ((2,) if name == "X" else (1, 2)):
            raise DataError(f"{name} has {values.ndim} dimensions, but must have rows and columns")
    pieces = {name: _pieces(aligned(name, values, given["X"])) for name, values in given.items()}
    return [dict(zip(pieces, partition, strict=True)) for partition in zip(*pieces.values(), strict=True)]


def aligned(name: str, values: Any, X: Any) -> Any:
    """Cut as `X` is. Where the lengths are not known yet, they are compared when the rows are read."""
    if _has_known_lengths(values) and _has_known_lengths(X):
        if len(values) != len(X):
            raise DataError(f"{name} has {len(values)} rows, but X has {len(X)}")
        return values.rechunk({0: X.chunks[0]})
    if _count(values) != _count(X):
        raise DataError(
            f"{name} has {_count(values)} partitions, but X has {_count(X)}; take both from one data frame, "
            "or make both arrays with known chunks"
        )
    return values


def _has_known_lengths(values: Any) -> bool:
    return is_array(values) and not np.isnan(values.shape[0])


def _count(values: Any) -> int:
    return int(values.numblocks[0] if is_array(values) else values.npartitions)


def _pieces(values: Any) -> list[Any]:
    if is_array(values) and values.ndim == 2 and values.numblocks[1] > 1:
        values = values.rechunk({1: -1})
    # Optimised apart, a table and its labels would each repeat a shuffle, and might differ in its order.
    pieces = values.to_delayed(optimize_graph=False)
    return list(pieces.ravel() if is_array(values) else pieces)
