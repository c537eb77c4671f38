"""Lazy prediction with a booster, one partition at a time."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from boskage.dask._prediction import map_partitions
from boskage.xgboost._booster import Booster
from boskage.xgboost._matrix import BorrowingMatrix
from boskage.xgboost.dask._matrix import DaskDMatrix


def predict(
    client: Any,
    model: Any,
    data: Any,
    *,
    missing: float = np.nan,
    validate_features: bool = True,
    **options: Any,
) -> Any:
    """Like `Booster.predict`. `model` is a booster, a future of one, or the result of `train`.

    A Dask data frame gives a series or a data frame. An array or a `DaskDMatrix` gives an array.
    """
    if isinstance(data, DaskDMatrix):
        X, base_margin, matrix_options = data._collections["X"], data._collections["offset"], data._options
    else:
        X, base_margin, matrix_options = data, None, {"missing": missing}
    options["validate_features"] = validate_features
    return _lazily(model, X, base_margin, matrix_options, options, as_array=X is not data)


def inplace_predict(
    client: Any,
    model: Any,
    data: Any,
    *,
    predict_type: str = "value",
    missing: float = np.nan,
    validate_features: bool = True,
    base_margin: Any = None,
    **options: Any,
) -> Any:
    """Like `Booster.inplace_predict`. The `model` and the result are as for `predict`."""
    options |= {"output_margin": predict_type == "margin", "validate_features": validate_features}
    return _lazily(model, data, base_margin, {"missing": missing}, options, as_array=False)


def _lazily(
    model: Any,
    X: Any,
    base_margin: Any,
    matrix_options: dict[str, Any],
    options: dict[str, Any],
    *,
    as_array: bool,
) -> Any:
    model = model.result() if isinstance(model, Future) else model
    booster = (model["booster"] if isinstance(model, Mapping) else model).copy()
    # Dask runs a task on each of a worker's threads, so each task gets one thread.
    booster.set_param("nthread", 1)
    one_row = _predict_partition(booster, {}, options, np.full((1, booster.num_features()), np.nan))
    function = partial(_predict_partition, booster, matrix_options, options)
    return map_partitions(function, X, base_margin, one_row[:0], as_array=as_array)


def _predict_partition(
    booster: Booster, matrix_options: dict[str, Any], options: dict[str, Any], X: Any, offset: Any = None
) -> NDArray[Any]:
    data = BorrowingMatrix(X, base_margin=offset, **matrix_options)
    validate = options["validate_features"] and data.feature_names is not None
    options = options | {"validate_features": validate}
    return booster.predict(data, **options)
