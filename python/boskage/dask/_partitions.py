"""Dask collections as lists of partitions, in which a table and its labels line up."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from dask.delayed import delayed
from dask.highlevelgraph import HighLevelGraph

from boskage._data.columns import is_instance
from boskage._errors import DataError

# For each partition, its piece of each collection.
Partitions = list[dict[str, Any]]


def is_array(values: object) -> bool:
    return is_instance(values, "dask.array", "Array")


def is_frame(values: object) -> bool:
    return any(is_instance(values, "dask.dataframe", kind) for kind in ("DataFrame", "Series", "Index"))


def fused(sets: Sequence[Mapping[Any, Any]]) -> list[dict[Any, Any]]:
    """The same collections, with the arrays' tasks fused as Dask's `persist` would fuse them.

    The scheduler may know an array in that form already, and warns of deadlocks if its keys come again with
    other dependencies. All are fused as one graph, so that what they share is still computed once;
    `dask.optimize` would take them one by one.
    """
    given = [values for it in sets for values in it.values()]
    graphs = [values.__dask_graph__() for values in given if is_array(values)]
    # A frame may share tasks with the arrays, and fusing would lose annotations.
    if not graphs or any(map(is_frame, given)) or not all(map(_is_plain, graphs)):
        return [dict(it) for it in sets]
    arrays = list(filter(is_array, given))
    graph = arrays[0].__dask_optimize__(HighLevelGraph.merge(*graphs), [it.__dask_keys__() for it in arrays])

    def rebuilt(array: Any) -> Any:
        rebuild, arguments = array.__dask_postpersist__()
        return rebuild(graph, *arguments)

    return [
        {name: rebuilt(values) if is_array(values) else values for name, values in it.items()} for it in sets
    ]


def _is_plain(graph: object) -> bool:
    return isinstance(graph, HighLevelGraph) and not any(it.annotations for it in graph.layers.values())


def partitions(collections: Mapping[str, Any]) -> Partitions:
    """The `Delayed` pieces of `X` and of whatever goes with it."""
    given = {name: values for name, values in collections.items() if values is not None or name == "X"}
    offset = given.pop("offset") if isinstance(given.get("offset"), Real) else None
    for name, values in given.items():
        if not (is_array(values) or is_frame(values)):
            raise DataError(
                f"{name} must be a Dask array or data frame, not {type(values).__name__}; "
                "convert it with dask.array.from_array or dask.dataframe.from_pandas"
            )
        if values.ndim not in ((2,) if name == "X" else (1, 2)):
            raise DataError(f"{name} has {values.ndim} dimensions, but must have rows and columns")
    pieces = {name: _pieces(aligned(name, values, given["X"])) for name, values in given.items()}
    if offset is not None:
        pieces["offset"] = [delayed(float)(offset)] * len(pieces["X"])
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
