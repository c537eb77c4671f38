"""Splits Dask collections into partitions, in each of which a table and its labels have the same rows."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from dask.highlevelgraph import HighLevelGraph

from boskage._data.columns import is_instance
from boskage._errors import DataError

# For each partition, its piece of each collection by name: `X`, `y` and so on.
Partitions = list[dict[str, Any]]


def is_array(values: object) -> bool:
    return is_instance(values, "dask.array", "Array")


def is_frame(values: object) -> bool:
    return any(is_instance(values, "dask.dataframe", kind) for kind in ("DataFrame", "Series", "Index"))


def fuse_arrays(sets: Sequence[Mapping[Any, Any]]) -> list[dict[Any, Any]]:
    """The same collections, with the tasks of the arrays fused as Dask's `persist` would fuse them.

    The scheduler may already know an array in that form, and warns of deadlocks if the same keys come again
    with other dependencies. All arrays are fused as one graph, so that what they share is computed once.
    `dask.optimize` would fuse them one by one.
    """
    collections = [collection for of_set in sets for collection in of_set.values()]
    arrays = list(filter(is_array, collections))
    graphs = [array.__dask_graph__() for array in arrays]
    # A frame may share tasks with the arrays, and fusing would lose annotations.
    if not arrays or any(map(is_frame, collections)) or not all(map(_has_no_annotations, graphs)):
        return [dict(of_set) for of_set in sets]
    keys = [array.__dask_keys__() for array in arrays]
    fused_graph = arrays[0].__dask_optimize__(HighLevelGraph.merge(*graphs), keys)

    def on_fused_graph(collection: Any) -> Any:
        if not is_array(collection):
            return collection
        rebuild, arguments = collection.__dask_postpersist__()
        return rebuild(fused_graph, *arguments)

    return [{name: on_fused_graph(collection) for name, collection in of_set.items()} for of_set in sets]


def to_partitions(collections: Mapping[str, Any]) -> Partitions:
    """The `Delayed` pieces of `X` and of the collections that go with it."""
    given = {name: values for name, values in collections.items() if values is not None or name == "X"}
    scalar_offset = given.pop("offset") if isinstance(given.get("offset"), Real) else None
    for name, values in given.items():
        if not (is_array(values) or is_frame(values)):
            raise DataError(
                f"{name} must be a Dask array or data frame, not {type(values).__name__}; "
                "convert it with dask.array.from_array or dask.dataframe.from_pandas"
            )
        if values.ndim not in ((2,) if name == "X" else (1, 2)):
            raise DataError(f"{name} has {values.ndim} dimensions, but must have rows and columns")
    pieces = {name: _to_delayed(partition_like(given["X"], name, values)) for name, values in given.items()}
    if scalar_offset is not None:
        pieces["offset"] = [delayed(float)(scalar_offset)] * len(pieces["X"])
    return [dict(zip(pieces, partition, strict=True)) for partition in zip(*pieces.values(), strict=True)]


def partition_like(X: Any, name: str, values: Any) -> Any:
    """`values` with the partitions of `X`. Lengths that are not known yet are compared on the workers."""
    if _has_known_lengths(values) and _has_known_lengths(X):
        if len(values) != len(X):
            raise DataError(f"{name} has {len(values)} rows, but X has {len(X)}")
        return values.rechunk({0: X.chunks[0]})
    count, expected = _partition_count(values), _partition_count(X)
    if count != expected:
        raise DataError(
            f"{name} has {count} partitions, but X has {expected}; take both from one data frame, "
            "or make both arrays with known chunks"
        )
    return values


def query_ids_from_sizes(X: Any, sizes: Any) -> Any:
    """An id for each row's query. Each partition of `sizes` lists the queries of that partition of `X`."""
    if not (is_array(sizes) or is_frame(sizes)) or _partition_count(sizes) != _partition_count(X):
        raise DataError("group must be a Dask array or series with a partition for each partition of X")
    row_counts = X.chunks[0] if is_array(X) else [np.nan] * X.npartitions
    blocks = [
        da.from_delayed(delayed(_repeat_ids)(number, piece), (rows,), np.int64)
        for number, (piece, rows) in enumerate(zip(_to_delayed(sizes), row_counts, strict=True))
    ]
    return da.concatenate(blocks)


def _repeat_ids(partition: int, sizes: Any) -> Any:
    return np.repeat((partition << 32) + np.arange(len(sizes)), np.asarray(sizes, np.int64))


def _has_no_annotations(graph: object) -> bool:
    return isinstance(graph, HighLevelGraph) and not any(layer.annotations for layer in graph.layers.values())


def _has_known_lengths(values: Any) -> bool:
    return is_array(values) and not np.isnan(values.shape[0])


def _partition_count(values: Any) -> int:
    return int(values.numblocks[0] if is_array(values) else values.npartitions)


def _to_delayed(values: Any) -> list[Any]:
    if is_array(values) and values.ndim == 2 and values.numblocks[1] > 1:
        values = values.rechunk({1: -1})
    # Optimised separately, a table and its labels would each repeat a shuffle, perhaps in different orders.
    pieces = values.to_delayed(optimize_graph=False)
    return list(pieces.ravel() if is_array(values) else pieces)
