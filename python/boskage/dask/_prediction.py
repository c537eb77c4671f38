"""Lazy prediction, partition by partition."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Literal

import dask.array as da
from dask.delayed import delayed
from numpy.typing import NDArray

from boskage._distributed.predicting import no_rows
from boskage._errors import DataError
from boskage._model.booster import Booster
from boskage._sklearn.estimator import Estimator
from boskage.dask._partitions import aligned, is_frame, partitions

# It is given a partition's rows, and their `offset`.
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
    """What `Booster.predict` gives, as a lazy collection that is partitioned like `X`.

    `model` is a `Booster`, or a fitted estimator, whose booster is then used. An array gives an array. A data
    frame gives a series with the same index, or for several outputs a data frame with a column for each.
    """
    booster = Booster._of(model)
    # Dask runs a task on each of a worker's threads, so a task has one.
    function = partial(booster.predict, output=output, rounds=rounds, n_jobs=1)
    sample = function(**no_rows(booster, has_offset=offset is not None))
    return by_partition(partial(function, device=device), sample, X, offset)


def by_partition(function: Predict, sample: NDArray[Any], X: Any, offset: Any) -> Any:
    """`sample` is a result for no rows."""
    if isinstance(offset, Real):
        return by_partition(partial(_with_offset, function, offset), sample, X, None)
    # As a task of its own, the model travels to each worker once.
    shared = delayed(_Sealed(function), traverse=False)
    if is_frame(X) and X.ndim == 2:
        if offset is not None and not is_frame(offset):
            raise DataError(f"X is a Dask data frame, so offset must be one, not {type(offset).__name__}")
        offset = None if offset is None else aligned("offset", offset, X)
        meta = _indexed(sample, X._meta.index)
        return X.map_partitions(_on_frame, shared, offset, meta=meta, enforce_metadata=False)
    pieces = partitions({"X": X, "offset": offset})
    results = (delayed(_on_array)(shared, it["X"], it.get("offset")) for it in pieces)
    return da.concatenate(
        [
            da.from_delayed(result, (rows, *sample.shape[1:]), meta=sample)
            for result, rows in zip(results, X.chunks[0], strict=True)
        ]
    )


class _Sealed:
    """A function that Dask takes for plain data."""

    def __init__(self, function: Predict) -> None:
        self.function = function


def _with_offset(function: Predict, number: Real, X: Any, offset: None) -> NDArray[Any]:
    return function(X, offset=number)


def _on_array(shared: _Sealed, X: Any, offset: Any) -> NDArray[Any]:
    return shared.function(X, offset=offset)


def _on_frame(X: Any, shared: _Sealed, offset: Any) -> Any:
    return _indexed(shared.function(X, offset=offset), X.index)


def _indexed(values: NDArray[Any], index: Any) -> Any:
    import pandas as pd

    return pd.Series(values, index, values.dtype) if values.ndim == 1 else pd.DataFrame(values, index)
