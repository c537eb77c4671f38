"""The fitted models, which add columns of predictions to a data frame."""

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
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import from_arrow_type

from boskage._distributed.predicting import no_rows
from boskage._errors import DataError, ParameterError
from boskage._model.booster import Booster
from boskage._sklearn.classifier import Classifier
from boskage._sklearn.estimator import Estimator
from boskage._sklearn.ranker import Ranker
from boskage._sklearn.regressor import Regressor
from boskage.spark import _columns
from boskage.spark._arrow import to_features, to_values
from boskage.spark._params import ModelParams
from boskage.spark._storage import Stored

# It is given a fitted estimator, `X` and `offset`.
_Method = Callable[..., NDArray[Any]]


class BoostedModel(Model, ModelParams, Stored):
    _LOCAL: ClassVar[type[Estimator]]

    def __init__(self, booster: Booster, **params: Any) -> None:
        super().__init__()
        self.booster = Booster._of(booster)
        if not self._LOCAL._suits(self.booster):
            raise ParameterError(f"a {self.booster._objective} model is no {type(self).__name__}")
        self.setParams(**params)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._with(dataset, "predictionCol", self._predicted(dataset, _amounts))

    def _with(self, frame: DataFrame, setting: str, column: Column) -> DataFrame:
        """An empty name leaves the column out, as it does in Spark's own models."""
        name = self._value(setting)
        if name in frame.columns:
            raise DataError(f"the data frame already has a column {name!r}; drop it, or change {setting}")
        return frame.withColumn(name, column) if name else frame

    def _predicted(self, frame: DataFrame, method: _Method) -> Column:
        local = self._LOCAL()
        local._adopt(self.booster)
        inputs = [_columns.features(frame, self._value("featuresCol"))]
        if offset := self._value("offsetCol"):
            inputs.append(_columns.one_or_several(frame, offset, "offsetCol"))
        sample = _to_arrow(method(local, **no_rows(self.booster, has_offset=bool(offset))))

        def predict(*columns: pa.Array) -> pa.Array:
            return _predict(partial(method, local), local, *columns)

        # Its stubs ask for the kind of function, but it warns if that is given.
        udf = arrow_udf(predict, from_arrow_type(sample.type))  # type: ignore[call-overload]
        column: Column = udf(*inputs)
        return column


class ClassifierModel(BoostedModel, HasProbabilityCol, HasRawPredictionCol):
    """Adds the likeliest class, and vectors of the probabilities and the margins of `booster.classes`.

    Attributes
    ----------
    booster
        The model itself. `ClassifierModel(booster, **params)` brings any such model to Spark.
    """

    __module__ = "boskage.spark"
    _LOCAL = Classifier

    def _transform(self, dataset: DataFrame) -> DataFrame:
        vectors: dict[str, _Method] = {"rawPredictionCol": _margins}
        if self.booster._objective != "hinge":
            vectors["probabilityCol"] = _probabilities
        # Spark computes only those of the columns that are read.
        for setting, method in vectors.items():
            dataset = self._with(dataset, setting, array_to_vector(self._predicted(dataset, method)))
        return self._with(dataset, "predictionCol", self._predicted(dataset, _classes))


class RegressorModel(BoostedModel):
    """Adds a prediction, which for several outputs is an array.

    Attributes
    ----------
    booster
        The model itself. `RegressorModel(booster, **params)` brings any such model to Spark.
    """

    __module__ = "boskage.spark"
    _LOCAL = Regressor


class RankerModel(BoostedModel):
    """Adds a score, of which only the order within a query means anything.

    Attributes
    ----------
    booster
        The model itself. `RankerModel(booster, **params)` brings any such model to Spark.
    """

    __module__ = "boskage.spark"
    _LOCAL = Ranker


def _predict(
    method: _Method, local: Estimator, features: pa.Array, offset: pa.Array | None = None
) -> pa.Array:
    task = TaskContext.get()
    local.n_jobs = task.cpus() if task else None
    X = to_features(pa.chunked_array([features]), local.n_features_in_)
    return _to_arrow(method(X, None if offset is None else to_values(pa.chunked_array([offset]))))


def _amounts(local: Regressor | Ranker, X: Any, offset: Any) -> NDArray[Any]:
    return local.predict(X, offset)


def _probabilities(local: Classifier, X: Any, offset: Any) -> NDArray[Any]:
    return local.predict_proba(X, offset)


def _margins(local: Classifier, X: Any, offset: Any) -> NDArray[Any]:
    """Spark's evaluators expect one for each class."""
    margins = local.decision_function(X, offset)
    return margins if margins.ndim == 2 else np.column_stack([-margins, margins])


def _classes(local: Classifier, X: Any, offset: Any) -> NDArray[Any]:
    """Spark's evaluators take only doubles, so whole numbers become those unless they would be rounded."""
    classes = local.predict(X, offset)
    are_doubles = local.classes_.dtype.kind in "iu" and all(float(it) == it for it in local.classes_.tolist())
    return classes.astype(np.float64) if are_doubles else classes


def _to_arrow(values: NDArray[Any]) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values, pa.string() if values.dtype == object else None)
    return pa.ListArray.from_arrays(np.arange(len(values) + 1) * values.shape[1], values.ravel())
