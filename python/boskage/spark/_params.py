"""The Spark ML parameters: the columns, the cluster's settings, and Boskage's training parameters."""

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
    """The parameters that an estimator passes on to its model."""

    featuresCol = param("featuresCol", "A column of vectors or of arrays, or a list of plain columns.")
    offsetCol = param(
        "offsetCol", "The column of offsets for the margin, or a list with one for each output."
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(featuresCol="features")

    def setParams(self: _Self, **params: Any) -> _Self:
        """Sets parameters by name. Boskage's own also take XGBoost's and LightGBM's names."""
        known = {name: value for name, value in params.items() if self._has_param(name)}
        from_aliases = own_names({name: value for name, value in params.items() if name not in known})
        for name in from_aliases:
            if not self._has_param(name):
                raise ParameterError(f"a {type(self).__name__} has no parameter {name}")
        return self._set(**from_aliases | known)

    def _has_param(self, name: str) -> bool:
        return isinstance(getattr(self, name, None), Param)

    def _value_or_none(self, name: str) -> Any:
        return self.getOrDefault(name) if self._has_param(name) and self.isDefined(name) else None


class EstimatorParams(ModelParams, HasWeightCol, HasValidationIndicatorCol):
    labelCol = param("labelCol", "The column of labels, or a list: several targets, or a time's two bounds.")
    numWorkers = param("numWorkers", "The number of training tasks. The default is all that can run at once.")
    timeout = param("timeout", "The seconds for which one worker may keep the others waiting.")
    categorical = param("categorical", "Numeric features to treat as categorical, by name or position.")
    callbacks = param("callbacks", "Functions that the driver calls after every round.")
    init_model = param("init_model", "A fitted model, a Booster or its file, to continue training from.")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(labelCol="label", timeout=DEFAULT_TIMEOUT)


for _parameter in _native.parameters():
    setattr(EstimatorParams, _parameter["name"], param(_parameter["name"], _parameter["sentence"]))
