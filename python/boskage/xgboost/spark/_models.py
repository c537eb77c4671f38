"""XGBoost's fitted Spark ML models, which add columns of predictions to a data frame."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import TaskContext
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param.shared import HasProbabilityCol, HasRawPredictionCol
from pyspark.sql import DataFrame

from boskage.spark._arrow import to_arrow
from boskage.spark._columns import column_or_struct, with_new_column
from boskage.spark._shard import ReadFeatures
from boskage.spark._udf import arrow_column
from boskage.xgboost._booster import Booster
from boskage.xgboost.sklearn import XGBClassifier, XGBModel, XGBRanker, XGBRegressor
from boskage.xgboost.spark._params import StageParams

# It is called with a fitted estimator, `X`, `base_margin` and `iteration_range`.
_Predict = Callable[..., NDArray[Any]]


class TrainingSummary(NamedTuple):
    """Each metric after every round. The training rows are not evaluated."""

    train_objective_history: dict[str, list[float]]
    validation_objective_history: dict[str, list[float]]


class BoostedModel(Model, StageParams):
    def __init__(self, xgb_sklearn_model: XGBModel) -> None:
        super().__init__()
        self._fitted = xgb_sklearn_model
        history = getattr(xgb_sklearn_model, "evals_result_", {})
        self.training_summary = TrainingSummary({}, history.get("validation_0", {}))

    def get_booster(self) -> Booster:
        """Returns the fitted booster."""
        return self._fitted.get_booster()

    def get_feature_importances(self, importance_type: str = "weight") -> dict[str, Any]:
        """Like `Booster.get_score`."""
        return self.get_booster().get_score(importance_type=importance_type)

    def _model_file(self) -> bytes:
        return bytes(self.get_booster().save_raw())

    @classmethod
    def _from_model_file(cls, content: bytes) -> "BoostedModel":
        estimator = cls._LOCAL()
        estimator.load_model(bytearray(content))
        return cls(estimator)

    def _outputs(self) -> dict[str, _Predict]:
        """By the parameter that names each new column."""
        return {"predictionCol": _predictions, "pred_contrib_col": _shap_values}

    def _transform(self, dataset: DataFrame) -> DataFrame:
        estimator = self._LOCAL(missing=self._value("missing"))
        estimator._Booster = self.get_booster()
        inputs = [self._features(dataset)]
        if name := self._value("base_margin_col"):
            inputs.append(column_or_struct(dataset, name, "base_margin_col"))
        for param_name, output in self._outputs().items():
            if not (name := self._value(param_name)):
                continue
            predict = partial(output, iteration_range=self._value("iteration_range"))
            one_row = predict(estimator, np.full((1, estimator.n_features_in_), np.nan), base_margin=None)
            predict_batch = partial(_predict_batch, predict, estimator, self._feature_reader())
            column = arrow_column(predict_batch, _to_doubles(one_row).type, dataset, inputs)
            dataset = with_new_column(
                dataset, name, param_name, array_to_vector(column) if one_row.ndim > 1 else column
            )
        return dataset


class SparkXGBClassifierModel(BoostedModel, HasProbabilityCol, HasRawPredictionCol):
    """Adds the most likely class, and vectors of the classes' margins and probabilities."""

    __module__ = "boskage.xgboost.spark"
    _LOCAL = XGBClassifier

    def _outputs(self) -> dict[str, _Predict]:
        return {
            "rawPredictionCol": _margins,
            "predictionCol": _predictions,
            "probabilityCol": XGBClassifier.predict_proba,
            "pred_contrib_col": _shap_values,
        }


class SparkXGBRegressorModel(BoostedModel):
    """Adds a prediction."""

    __module__ = "boskage.xgboost.spark"
    _LOCAL = XGBRegressor


class SparkXGBRankerModel(BoostedModel):
    """Adds a score. Only the order of the scores within a query is meaningful."""

    __module__ = "boskage.xgboost.spark"
    _LOCAL = XGBRanker


def _predict_batch(
    predict: _Predict,
    estimator: XGBModel,
    read_features: ReadFeatures,
    features: pa.Array,
    base_margin: pa.Array | None = None,
) -> pa.Array:
    task = TaskContext.get()
    estimator.set_params(n_jobs=task.cpus() if task else None)
    X = read_features(pa.chunked_array([features]), estimator.n_features_in_)
    return _to_doubles(predict(estimator, X, base_margin=base_margin))


def _to_doubles(values: NDArray[Any]) -> pa.Array:
    return to_arrow(values.astype(np.float64))


def _predictions(estimator: XGBModel, X: Any, **options: Any) -> NDArray[Any]:
    return estimator.predict(X, **options)


def _margins(estimator: XGBModel, X: Any, **options: Any) -> NDArray[Any]:
    """Spark's evaluators expect a margin for each class, even if there are two."""
    margins = estimator.predict(X, output_margin=True, **options)
    return margins if margins.ndim == 2 else np.column_stack([-margins, margins])


def _shap_values(estimator: XGBModel, X: Any, **options: Any) -> NDArray[Any]:
    """For each output in turn, those of the features and then the bias."""
    values = estimator._predict(X, False, pred_contribs=True, **options)
    return values.reshape(len(values), -1)
