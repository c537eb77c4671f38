"""The Spark ML estimators. Each delegates its rules to the scikit-learn estimator of the same name."""

from functools import partial
from typing import Any, ClassVar

from pyspark.ml import Estimator
from pyspark.ml.param.shared import HasProbabilityCol, HasRawPredictionCol
from pyspark.sql import Column, DataFrame

from boskage._distributed.driver import train_distributed
from boskage._errors import ParameterError
from boskage._sklearn.parameters import NAMES
from boskage.spark._columns import boolean_column, column_or_struct, features_struct
from boskage.spark._models import BoostedModel, ClassifierModel, RankerModel, RegressorModel
from boskage.spark._params import EstimatorParams, param
from boskage.spark._shard import distribute_rows
from boskage.spark._storage import Persistent
from boskage.spark._worker_group import SparkWorkerGroup, count_workers

# For each argument of `Dataset` besides `X`, the parameter that names its columns.
_COLUMN_PARAMS = {"y": "labelCol", "weight": "weightCol", "group": "groupCol", "offset": "offsetCol"}


class _SparkEstimator(Estimator[Any], EstimatorParams, Persistent):
    _MODEL: ClassVar[type[BoostedModel]]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def _fit(self, dataset: DataFrame) -> Any:
        given = {name: self.getOrDefault(name) for name in NAMES if self.isDefined(name)}
        local_estimator = self._MODEL._LOCAL_ESTIMATOR(**given)
        indicator = self._value_or_none("validationIndicatorCol")
        is_validation = boolean_column(dataset, indicator, "validationIndicatorCol") if indicator else None
        has_validation_set = is_validation is not None
        worker_count = count_workers(dataset, self._value_or_none("numWorkers"), "numWorkers")
        rows = distribute_rows(dataset, self._dataset_columns(dataset), is_validation, worker_count)
        init_model = self._value_or_none("init_model")
        booster = train_distributed(
            partial(SparkWorkerGroup, rows, worker_count, has_validation_set=has_validation_set),
            local_estimator._training_params(has_validation_set=has_validation_set),
            timeout=self._value_or_none("timeout"),
            categorical=self._value_or_none("categorical"),
            estimator=local_estimator,
            callbacks=self._value_or_none("callbacks"),
            init_model=init_model.booster if isinstance(init_model, BoostedModel) else init_model,
        )
        return self._copyValues(self._MODEL(booster))

    def _dataset_columns(self, frame: DataFrame) -> dict[str, Column]:
        columns = {"X": features_struct(frame, self._value_or_none("featuresCol"))}
        for argument, param_name in _COLUMN_PARAMS.items():
            if names := self._value_or_none(param_name):
                columns[argument] = column_or_struct(frame, names, param_name)
        return columns


class Classifier(_SparkEstimator, HasProbabilityCol, HasRawPredictionCol):
    """Fits a `ClassifierModel`. Classes may be whole numbers, booleans or text.

    It takes Boskage's parameters and Spark's by name, and `explainParams()` lists them.

    Examples
    --------
    >>> from boskage.spark import Classifier
    >>> rows = spark.createDataFrame([(1, "no"), (2, "no"), (7, "yes"), (8, "yes")], ["hours", "passed"])
    >>> Classifier(featuresCol=["hours"], labelCol="passed", n_estimators=5).fit(rows).booster.classes
    ['no', 'yes']
    """

    __module__ = "boskage.spark"
    _MODEL = ClassifierModel


class Regressor(_SparkEstimator):
    """Fits a `RegressorModel`. For `cox` and `aft`, `labelCol` may list a lower and an upper bound.

    It takes Boskage's parameters and Spark's by name, and `explainParams()` lists them.

    Examples
    --------
    >>> from boskage.spark import Regressor
    >>> rows = spark.createDataFrame([(40, 100.0), (90, 300.0)], ["area", "price"])
    >>> Regressor(featuresCol=["area"], labelCol="price", n_estimators=5).fit(rows).transform(rows).columns
    ['area', 'price', 'prediction']
    """

    __module__ = "boskage.spark"
    _MODEL = RegressorModel


class Ranker(_SparkEstimator):
    """Fits a `RankerModel`. All rows of a query are moved to the same worker.

    It takes Boskage's parameters and Spark's by name, and `explainParams()` lists them.

    Examples
    --------
    >>> from boskage.spark import Ranker
    >>> rows = spark.createDataFrame([("tea", 3, 2), ("tea", 0, 0)], ["query", "matches", "label"])
    >>> Ranker(featuresCol=["matches"], groupCol="query", n_estimators=5).fit(rows).booster.rounds
    5
    """

    __module__ = "boskage.spark"
    _MODEL = RankerModel
    groupCol = param("groupCol", "The column with the id of each row's query.")

    def _dataset_columns(self, frame: DataFrame) -> dict[str, Column]:
        if not self._value_or_none("groupCol"):
            raise ParameterError("a Ranker needs groupCol, the column with the id of each row's query")
        return super()._dataset_columns(frame)
