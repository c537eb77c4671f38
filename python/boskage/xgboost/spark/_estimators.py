"""XGBoost's Spark ML estimators. Each task fits the scikit-learn estimator of the same kind to its shard."""

from functools import partial
from typing import Any, ClassVar

from pyspark.ml import Estimator
from pyspark.ml.param.shared import HasProbabilityCol, HasRawPredictionCol
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from boskage._distributed.driver import DEFAULT_TIMEOUT, run_distributed
from boskage.spark._columns import boolean_column, column_or_struct
from boskage.spark._shard import distribute_rows
from boskage.spark._worker_group import SparkWorkerGroup, count_workers
from boskage.xgboost._shards import fit_shard
from boskage.xgboost.sklearn import XGBClassifier, XGBRanker, XGBRegressor
from boskage.xgboost.spark._models import (
    BoostedModel,
    SparkXGBClassifierModel,
    SparkXGBRankerModel,
    SparkXGBRegressorModel,
)
from boskage.xgboost.spark._params import StageParams

# For each field of a shard besides `X`, the parameter that names its column.
_COLUMN_PARAMS = {"y": "labelCol", "weight": "weightCol", "group": "qid_col", "offset": "base_margin_col"}


class _SparkEstimator(Estimator[Any], StageParams):
    _MODEL: ClassVar[type[BoostedModel]]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def _fit(self, dataset: DataFrame) -> Any:
        if (self._value("qid_col") is not None) != (self._LOCAL is XGBRanker):
            raise ValueError("a SparkXGBRanker needs qid_col, and no other estimator takes it")
        if query := self._value("qid_col"):
            # The rows of each query come together, in their own order.
            numbered = dataset.withColumn("boskage:row", F.monotonically_increasing_id())
            dataset = numbered.orderBy(column_or_struct(numbered, query, "qid_col"), "boskage:row")
        columns = {"X": self._features(dataset)}
        for field, param_name in _COLUMN_PARAMS.items():
            if name := self._value(param_name):
                columns[field] = column_or_struct(dataset, name, param_name)
        indicator = self._value("validationIndicatorCol")
        is_validation = boolean_column(dataset, indicator, "validation_indicator_col") if indicator else None
        count = count_workers(dataset, self._value("num_workers"), "num_workers")
        make_workers = partial(
            SparkWorkerGroup,
            distribute_rows(dataset, columns, is_validation, count),
            count,
            has_validation_set=is_validation is not None,
            read_features=self._feature_reader(),
        )
        options = {name: self._value(name) for name in ("verbose", "xgb_model")}
        timeout = getattr(self._value("coll_cfg"), "timeout", None) or DEFAULT_TIMEOUT
        fitted = run_distributed(make_workers, partial(fit_shard, self._local_estimator(), options), timeout)
        if names := self._value("feature_names"):
            fitted.get_booster().feature_names = names
        model = self._copyValues(self._MODEL(fitted))
        # These were for training alone, and would keep the model from being saved.
        for name in ("callbacks", "coll_cfg", "xgb_model"):
            model.clear(model.getParam(name))
        return model


class SparkXGBClassifier(_SparkEstimator, HasProbabilityCol, HasRawPredictionCol):
    """Fits a `SparkXGBClassifierModel` to the classes 0, 1, 2 and so on.

    Examples
    --------
    >>> from boskage.xgboost.spark import SparkXGBClassifier
    >>> rows = spark.createDataFrame([(hours, hours // 10) for hours in range(20)], ["hours", "label"])
    >>> SparkXGBClassifier(features_col=["hours"]).fit(rows).transform(rows).columns
    ['hours', 'label', 'rawPrediction', 'prediction', 'probability']
    """

    __module__ = "boskage.xgboost.spark"
    _LOCAL, _MODEL = XGBClassifier, SparkXGBClassifierModel


class SparkXGBRegressor(_SparkEstimator):
    """Fits a `SparkXGBRegressorModel`. `explainParams()` lists what it takes."""

    __module__ = "boskage.xgboost.spark"
    _LOCAL, _MODEL = XGBRegressor, SparkXGBRegressorModel


class SparkXGBRanker(_SparkEstimator):
    """Fits a `SparkXGBRankerModel` to the queries of `qid_col`. `explainParams()` lists what it takes."""

    __module__ = "boskage.xgboost.spark"
    _LOCAL, _MODEL = XGBRanker, SparkXGBRankerModel
