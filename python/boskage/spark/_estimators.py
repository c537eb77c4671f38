"""The estimators, which take their rules from those of one process."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

from pyspark.ml import Estimator
from pyspark.ml.param.shared import HasProbabilityCol, HasRawPredictionCol
from pyspark.sql import DataFrame

from boskage._distributed.driver import drive
from boskage._errors import ClusterError, ParameterError
from boskage._sklearn.parameters import NAMES
from boskage.spark import _columns
from boskage.spark._crew import SparkCrew
from boskage.spark._models import BoostedModel, ClassifierModel, RankerModel, RegressorModel
from boskage.spark._params import EstimatorParams, param
from boskage.spark._rows import deal
from boskage.spark._storage import Stored


class _Estimator(Estimator[Any], EstimatorParams, Stored):
    _MODEL: ClassVar[type[BoostedModel]]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def _fit(self, dataset: DataFrame) -> Any:
        local = self._MODEL._LOCAL(**{name: self._value(name) for name in NAMES})
        indicator = self._value("validationIndicatorCol")
        held_out = _columns.flag(dataset, indicator, "validationIndicatorCol") if indicator else None
        workers, earlier = self._workers(dataset), self._value("init_model")
        rows = deal(dataset, self._columns(dataset), held_out, workers)
        booster = drive(
            partial(SparkCrew, rows, workers, is_validated=held_out is not None),
            local._fit_params(is_validated=held_out is not None),
            None,
            timeout=self._value("timeout"),
            categorical=self._value("categorical"),
            estimator=local,
            early_stopping_rounds=None,
            callbacks=self._value("callbacks"),
            init_model=earlier.booster if isinstance(earlier, BoostedModel) else earlier,
        )
        return self._copyValues(self._MODEL(booster))

    def _columns(self, frame: DataFrame) -> dict[str, Any]:
        columns = {"X": _columns.features(frame, self._value("featuresCol"))}
        settings = {"y": "labelCol", "weight": "weightCol", "group": "groupCol", "offset": "offsetCol"}
        for argument, setting in settings.items():
            if names := self._value(setting):
                columns[argument] = _columns.one_or_several(frame, names, setting)
        return columns

    def _workers(self, frame: DataFrame) -> int:
        workers = self._value("numWorkers")
        if workers is not None and not (isinstance(workers, Integral) and int(workers) > 0):
            raise ParameterError(f"numWorkers is {workers!r}, but must be a whole number above 0")
        # PySpark has no call for this. With too few slots, Spark would try again for ten minutes.
        context = frame.sparkSession.sparkContext._jsc.sc()
        slots = int(context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile()))
        if not slots:
            raise ClusterError("Spark has no executors yet; wait for them to start")
        if workers is not None and int(workers) > slots:
            raise ParameterError(f"numWorkers is {workers}, but Spark can run only {slots} tasks at once")
        return int(workers or slots)


class Classifier(_Estimator, HasProbabilityCol, HasRawPredictionCol):
    """Fits a `ClassifierModel`. Labels may be whole numbers, booleans or text.

    It takes Boskage's parameters and Spark's by name; `explainParams()` lists them.
    """

    __module__ = "boskage.spark"
    _MODEL = ClassifierModel


class Regressor(_Estimator):
    """Fits a `RegressorModel`. For `cox` and `aft`, `labelCol` may list a lower and an upper bound.

    It takes Boskage's parameters and Spark's by name; `explainParams()` lists them.
    """

    __module__ = "boskage.spark"
    _MODEL = RegressorModel


class Ranker(_Estimator):
    """Fits a `RankerModel`. Each query's rows are moved to one worker.

    It takes Boskage's parameters and Spark's by name; `explainParams()` lists them.
    """

    __module__ = "boskage.spark"
    _MODEL = RankerModel
    groupCol = param("groupCol", "The column with the id of each row's query.")

    def _columns(self, frame: DataFrame) -> dict[str, Any]:
        if not self._value("groupCol"):
            raise ParameterError("a Ranker needs groupCol, the column with the id of each row's query")
        return super()._columns(frame)
