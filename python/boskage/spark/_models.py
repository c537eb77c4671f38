"""The fitted Spark ML models, which add columns of predictions to a data frame."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import TaskContext
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param.shared import HasProbabilityCol, HasRawPredictionCol
from pyspark.sql import Column, DataFrame

from boskage._distributed.empty_input import empty_input
from boskage._errors import ParameterError
from boskage._model.booster import Booster, booster_of
from boskage._sklearn import objectives
from boskage._sklearn.classifier import Classifier
from boskage._sklearn.estimator import Estimator
from boskage._sklearn.ranker import Ranker
from boskage._sklearn.regressor import Regressor
from boskage.spark._arrow import to_arrow, to_features, to_values
from boskage.spark._columns import column_or_struct, features_struct, with_new_column
from boskage.spark._params import ModelParams
from boskage.spark._storage import Persistent
from boskage.spark._udf import arrow_column

# It is called with a fitted scikit-learn estimator, `X` and `offset`.
_Predict = Callable[..., NDArray[Any]]


class BoostedModel(Model, ModelParams, Persistent):
    # The scikit-learn estimator that predicts within each task.
    _LOCAL_ESTIMATOR: ClassVar[type[Estimator]]

    def __init__(self, booster: Booster, **params: Any) -> None:
        super().__init__()
        self.booster = booster_of(booster)
        if not self._LOCAL_ESTIMATOR._suits(self.booster):
            raise ParameterError(f"a {self.booster._objective} model is no {type(self).__name__}")
        self.setParams(**params)

    def _model_file(self) -> bytes:
        return self.booster._native.file_content()

    @classmethod
    def _from_model_file(cls, content: bytes) -> "BoostedModel":
        return cls(Booster.from_bytes(content))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._add_column(dataset, "predictionCol", self._prediction_column(dataset, _values))

    def _add_column(self, frame: DataFrame, param_name: str, column: Column) -> DataFrame:
        return with_new_column(frame, self._value_or_none(param_name), param_name, column)

    def _prediction_column(self, frame: DataFrame, predict: _Predict) -> Column:
        estimator = self._LOCAL_ESTIMATOR()
        estimator._set_booster(self.booster)
        inputs = [features_struct(frame, self._value_or_none("featuresCol"))]
        if offset_names := self._value_or_none("offsetCol"):
            inputs.append(column_or_struct(frame, offset_names, "offsetCol"))
        empty_result = predict(estimator, **empty_input(self.booster, has_offset=bool(offset_names)))
        predict_batch = partial(_predict_batch, predict, estimator)
        return arrow_column(predict_batch, to_arrow(empty_result).type, frame, inputs)


class ClassifierModel(BoostedModel, HasProbabilityCol, HasRawPredictionCol):
    """Adds the most likely class, and vectors of the probabilities and margins of `booster.classes`.

    Attributes
    ----------
    booster
        The model itself. `ClassifierModel(booster, **params)` brings any classifier to Spark.

    Examples
    --------
    >>> import boskage as bk, boskage.spark
    >>> local = bk.Classifier().fit({"hours": [1, 2, 7, 8]}, ["no", "no", "yes", "yes"])
    >>> model = bk.spark.ClassifierModel(local.booster_, featuresCol=["hours"])
    >>> model.transform(spark.createDataFrame([(9,)], ["hours"])).columns
    ['hours', 'rawPrediction', 'probability', 'prediction']
    """

    __module__ = "boskage.spark"
    _LOCAL_ESTIMATOR = Classifier

    def _transform(self, dataset: DataFrame) -> DataFrame:
        vector_columns: dict[str, _Predict] = {"rawPredictionCol": _margins}
        if objectives.has_probabilities(self.booster._objective):
            vector_columns["probabilityCol"] = _probabilities
        # Spark computes only those columns that are read later.
        for param_name, predict in vector_columns.items():
            vectors = array_to_vector(self._prediction_column(dataset, predict))
            dataset = self._add_column(dataset, param_name, vectors)
        return self._add_column(dataset, "predictionCol", self._prediction_column(dataset, _classes))


class RegressorModel(BoostedModel):
    """Adds a prediction, which is an array if the model has several outputs.

    Attributes
    ----------
    booster
        The model itself. `RegressorModel(booster, **params)` brings any regressor to Spark.

    Examples
    --------
    >>> import boskage as bk, boskage.spark
    >>> booster = bk.train({}, bk.Dataset({"area": [40, 40, 90, 90]}, [100, 100, 300, 300]))
    >>> model = bk.spark.RegressorModel(booster, featuresCol=["area"])
    >>> round(model.transform(spark.createDataFrame([(90,)], ["area"])).first().prediction)
    300
    """

    __module__ = "boskage.spark"
    _LOCAL_ESTIMATOR = Regressor


class RankerModel(BoostedModel):
    """Adds a score. Only the order of the scores within a query is meaningful.

    Attributes
    ----------
    booster
        The model itself. `RankerModel(booster, **params)` brings any ranker to Spark.

    Examples
    --------
    >>> import boskage as bk, boskage.spark
    >>> local = bk.Ranker().fit({"matches": [3, 0]}, [2, 0], group=["tea", "tea"])
    >>> model = bk.spark.RankerModel(local.booster_, featuresCol=["matches"], predictionCol="score")
    >>> model.transform(spark.createDataFrame([(3,)], ["matches"])).columns
    ['matches', 'score']
    """

    __module__ = "boskage.spark"
    _LOCAL_ESTIMATOR = Ranker


def _predict_batch(
    predict: _Predict, estimator: Estimator, features: pa.Array, offset: pa.Array | None = None
) -> pa.Array:
    task = TaskContext.get()
    estimator.n_jobs = task.cpus() if task else None
    X = to_features(pa.chunked_array([features]), estimator.n_features_in_)
    offsets = None if offset is None else to_values(pa.chunked_array([offset]))
    return to_arrow(predict(estimator, X, offsets))


def _values(estimator: Regressor | Ranker, X: Any, offset: Any) -> NDArray[Any]:
    return estimator.predict(X, offset)


def _probabilities(estimator: Classifier, X: Any, offset: Any) -> NDArray[Any]:
    return estimator.predict_proba(X, offset)


def _margins(estimator: Classifier, X: Any, offset: Any) -> NDArray[Any]:
    """Spark's evaluators expect a margin for each class, even if there are two."""
    margins = estimator.decision_function(X, offset)
    return margins if margins.ndim == 2 else np.column_stack([-margins, margins])


def _classes(estimator: Classifier, X: Any, offset: Any) -> NDArray[Any]:
    """Spark's evaluators take only doubles, so integer classes become those unless they would be rounded."""
    predicted, classes = estimator.predict(X, offset), estimator.classes_
    fit_doubles = classes.dtype.kind in "iu" and all(float(label) == label for label in classes.tolist())
    return predicted.astype(np.float64) if fit_doubles else predicted
