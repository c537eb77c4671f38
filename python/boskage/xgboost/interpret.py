"""SHAP values with the bias apart."""

from typing import Any

from numpy.typing import NDArray

from boskage.xgboost._booster import Booster
from boskage.xgboost._estimator import EstimatorBase, IterationRange
from boskage.xgboost._matrix import DMatrix

__all__ = ["shap_values"]


def shap_values(
    model: Booster | EstimatorBase,
    X: Any,
    *,
    X_background: Any = None,
    output_margin: bool = False,
    iteration_range: IterationRange = None,
    missing: float | None = None,
    validate_features: bool = True,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the margins' SHAP values, and their bias. With `X_background`, they are interventional."""
    if isinstance(model, EstimatorBase):
        booster, iteration_range = model.get_booster(), model._rounds_or_best(iteration_range)
    elif isinstance(model, Booster):
        booster = model
    else:
        raise TypeError(f"a Booster or a fitted estimator is needed, not {type(model).__name__}")
    if missing is not None and isinstance(X, DMatrix):
        raise ValueError("a DMatrix has its own missing; leave that argument out")

    def to_matrix(table: Any) -> DMatrix:
        marker = getattr(model, "missing", None) if missing is None else missing
        types = model.feature_types if isinstance(model, EstimatorBase) else None
        return table if isinstance(table, DMatrix) else DMatrix(table, missing=marker, feature_types=types)

    data = to_matrix(X)
    if validate_features:
        booster._metadata.check_feature_names(data)
    background = None if X_background is None else to_matrix(X_background)
    values = booster._explain(data, background, iteration_range or (0, 0))
    return values[..., :-1], values[..., -1]
