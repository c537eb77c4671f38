"""Spark ML parameters: the columns, the cluster's settings, and Boskage's own under their own names."""

from typing import Any, TypeVar

from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasPredictionCol, HasValidationIndicatorCol, HasWeightCol

from boskage import _native
from boskage._distributed.driver import DEFAULT_TIMEOUT
from boskage._errors import ParameterError
from boskage._training.params import own_names

_Self = TypeVar("_Self", bound="ModelParams")


def param(name: str, doc: str) -> Param[Any]:
    return Param(Params._dummy(), name, doc)


class ModelParams(HasPredictionCol):
    """What an estimator hands on to its model."""

    featuresCol = param("featuresCol", "A column of vectors or of arrays, or a list of plain columns.")
    offsetCol = param("offsetCol", "The column of margins to build on, or a list with one for each output.")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(featuresCol="features")

    def setParams(self: _Self, **params: Any) -> _Self:
        """Sets parameters by name. Boskage's own also go by XGBoost's and LightGBM's names."""
        known = {name: params.pop(name) for name in list(params) if self._takes(name)}
        translated = own_names(params)
        for name in translated:
            if not self._takes(name):
                raise ParameterError(f"a {type(self).__name__} has no parameter {name}")
        return self._set(**{**translated, **known})

    def _takes(self, name: str) -> bool:
        return isinstance(getattr(self, name, None), Param)

    def _value(self, name: str) -> Any:
        """`None` if it is unset."""
        return self.getOrDefault(name) if self._takes(name) and self.isDefined(name) else None


class EstimatorParams(ModelParams, HasWeightCol, HasValidationIndicatorCol):
    labelCol = param("labelCol", "The column of labels, or a list: several targets, or a time's two bounds.")
    numWorkers = param("numWorkers", "The number of tasks that train. Unset, as many as can run at once.")
    timeout = param("timeout", "The seconds for which one worker may keep the others waiting.")
    categorical = param("categorical", "Features, by name or position, whose numbers are categories.")
    callbacks = param("callbacks", "Functions that the driver calls after every round.")
    init_model = param("init_model", "A fitted model, a Booster or its file, to add the rounds to.")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(labelCol="label", timeout=DEFAULT_TIMEOUT)


for _row in _native.parameters():
    setattr(EstimatorParams, _row["name"], param(_row["name"], _row["sentence"]))
