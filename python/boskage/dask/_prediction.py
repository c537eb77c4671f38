"""Lazy prediction, one partition at a time."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Literal

import dask.array as da
from dask.delayed import delayed
from numpy.typing import NDArray

from boskage._distributed.empty_input import empty_input
from boskage._errors import DataError
from boskage._model.booster import Booster, booster_of
from boskage._sklearn.estimator import Estimator
from boskage.dask._partitions import is_frame, partition_like, to_partitions

# It is called as `predict(X, offset=offset)` on one partition.
Predict = Callable[..., NDArray[Any]]


def predict(
    model: Booster | Estimator,
    X: Any,
    output: Literal["value", "margin", "leaf"] = "value",
    *,
    rounds: int | None = None,
    offset: Any = None,
    device: str | None = None,
) -> Any:
    """Like `Booster.predict`, but returns a lazy collection with the partitions of `X`.

    The arguments that are not listed are as for `Booster.predict`.

    Parameters
    ----------
    model
        A `Booster`, or a fitted estimator whose booster is used.
    X
        A Dask array, which gives an array; or a data frame, which gives a series with the same index or, for
        several outputs, a data frame.

    Examples
    --------
    >>> import boskage as bk, boskage.dask, dask.array as da
    >>> booster = bk.train({}, bk.Dataset([[1], [2], [7], [8]], [10, 10, 50, 50]))
    >>> bk.dask.predict(booster, da.from_array([[0], [9]], chunks=1)).compute().round()
    array([10., 50.])
    """
    booster = booster_of(model)
    # Dask runs a task on each of a worker's threads, so each task gets one thread.
    predict_partition = partial(booster.predict, output=output, rounds=rounds, n_jobs=1)
    empty_result = predict_partition(**empty_input(booster, has_offset=offset is not None))
    return map_partitions(partial(predict_partition, device=device), X, offset, empty_result)


def map_partitions(
    function: Predict, X: Any, offset: Any, empty_result: NDArray[Any], *, as_array: bool = False
) -> Any:
    """`empty_result` is what `function` returns for no rows, from which Dask learns its dtype and shape.

    A data frame gives a series or a data frame, unless the result must be an array.
    """
    if isinstance(offset, Real):
        function, offset = partial(_with_scalar_offset, function, offset), None
    # As a task of its own, the model is sent to each worker only once.
    shared = delayed(_Opaque(function), traverse=False)
    if is_frame(X) and X.ndim == 2:
        if offset is not None:
            if not is_frame(offset):
                raise DataError(f"X is a Dask data frame, so offset must be one, not {type(offset).__name__}")
            offset = partition_like(X, "offset", offset)
        if as_array or empty_result.ndim > 2:
            return X.map_partitions(_predict_array, shared, offset, meta=empty_result, enforce_metadata=False)
        meta = _with_index(empty_result, X._meta.index)
        return X.map_partitions(_predict_frame, shared, offset, meta=meta, enforce_metadata=False)
    blocks = []
    for pieces, rows in zip(to_partitions({"X": X, "offset": offset}), X.chunks[0], strict=True):
        result = delayed(_predict_array)(pieces["X"], shared, pieces.get("offset"))
        blocks.append(da.from_delayed(result, (rows, *empty_result.shape[1:]), meta=empty_result))
    return da.concatenate(blocks)


class _Opaque:
    """Wraps a function so that Dask treats it as data and not as a task."""

    def __init__(self, function: Predict) -> None:
        self.function = function


def _with_scalar_offset(function: Predict, scalar: Real, X: Any, offset: None) -> NDArray[Any]:
    return function(X, offset=scalar)


def _predict_array(X: Any, shared: _Opaque, offset: Any) -> NDArray[Any]:
    return shared.function(X, offset=offset)


def _predict_frame(X: Any, shared: _Opaque, offset: Any) -> Any:
    return _with_index(shared.function(X, offset=offset), X.index)


def _with_index(values: NDArray[Any], index: Any) -> Any:
    import pandas as pd

    return pd.Series(values, index, values.dtype) if values.ndim == 1 else pd.DataFrame(values, index)
