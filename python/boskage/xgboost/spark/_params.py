"""The Spark ML parameters that XGBoost's estimators and models share, and the features that they name."""

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.ml.param import Param
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasValidationIndicatorCol,
    HasWeightCol,
)
from pyspark.sql import Column, DataFrame

from boskage.spark._arrow import to_features
from boskage.spark._columns import features_struct
from boskage.spark._params import param
from boskage.spark._shard import ReadFeatures
from boskage.spark._storage import Persistent
from boskage.xgboost.collective import Config
from boskage.xgboost.sklearn import XGBModel

if TYPE_CHECKING:
    from typing_extensions import Self

# XGBoost's constructors take Spark's own parameters under these names.
_SPARK_NAMES = {
    "features_col": "featuresCol",
    "label_col": "labelCol",
    "prediction_col": "predictionCol",
    "probability_col": "probabilityCol",
    "raw_prediction_col": "rawPredictionCol",
    "validation_indicator_col": "validationIndicatorCol",
    "weight_col": "weightCol",
}
_LOCAL_DEFAULTS = {name: value for name, value in XGBModel().get_params().items() if name != "n_jobs"}
_NO_EFFECT = "It has no effect, since Boskage spreads the rows and connects the workers by itself."
# The other parameters, with their defaults and what they mean.
_OTHERS: dict[str, tuple[Any, str]] = {
    "features_cols": (None, "Plain columns of features, in place of featuresCol."),
    "feature_names": (None, "The names of the features."),
    "base_margin_col": (None, "The column of starting margins."),
    "qid_col": (None, "The column with the id of each row's query."),
    "pred_contrib_col": (None, "The name for a new column of SHAP values."),
    "num_workers": (1, "The number of training tasks."),
    "enable_sparse_data_optim": (False, "Whether vectors stay sparse, which needs missing=0."),
    "arbitrary_params_dict": ({}, "The parameters of XGBoost that have no Spark parameter."),
    "xgb_model": (None, "A booster to continue training from."),
    "verbose": (True, "Whether, or how often, the first worker prints the metrics."),
    "iteration_range": (None, "The rounds that predict."),
    "coll_cfg": (None, "The settings of the workers' connections, of which only timeout has an effect."),
    "force_repartition": (False, _NO_EFFECT),
    "repartition_random_shuffle": (False, _NO_EFFECT),
    "launch_tracker_on_driver": (True, _NO_EFFECT),
}


class StageParams(
    HasFeaturesCol, HasLabelCol, HasPredictionCol, HasValidationIndicatorCol, HasWeightCol, Persistent
):
    # The estimator that does the work within each task.
    _LOCAL: ClassVar[type[XGBModel]]

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**_LOCAL_DEFAULTS | {"n_estimators": 100, "objective": self._LOCAL().objective})
        self._setDefault(**{name: default for name, (default, _) in _OTHERS.items()})

    def setParams(self, **params: Any) -> "Self":
        """Sets parameters by name. `features_col` may be a list of plain columns."""
        if isinstance(params.get("features_col"), list | tuple):
            params["features_cols"] = list(params.pop("features_col"))
        named = {_SPARK_NAMES.get(name, name): value for name, value in params.items()}
        others = {
            name: named.pop(name) for name in list(named) if not isinstance(getattr(self, name, None), Param)
        }
        return self._set(**named, arbitrary_params_dict=self._value("arbitrary_params_dict") | others)

    def set_device(self, value: str) -> "Self":
        """Sets the parameter `device`."""
        return self._set(device=value)

    def set_coll_cfg(self, value: Config) -> "Self":
        """Sets the parameter `coll_cfg`."""
        return self._set(coll_cfg=value)

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _local_estimator(self) -> XGBModel:
        params = {name: self._value(name) for name in _LOCAL_DEFAULTS}
        return self._LOCAL(**params | self._value("arbitrary_params_dict"))

    def _features(self, frame: DataFrame) -> Column:
        return features_struct(frame, self._value("features_cols") or self._value("featuresCol"))

    def _feature_reader(self) -> ReadFeatures:
        keeps_sparse = self._value("enable_sparse_data_optim")
        if keeps_sparse and self._value("missing") != 0:
            raise ValueError("enable_sparse_data_optim takes zeros as missing values, so it needs missing=0")
        return partial(_read_features, _to_csr if keeps_sparse else _to_dense)


for _name in _LOCAL_DEFAULTS:
    setattr(StageParams, _name, param(_name, f"XGBoost's parameter {_name}."))
for _name, (_, _doc) in _OTHERS.items():
    setattr(StageParams, _name, param(_name, _doc))


def _read_features(from_csr: Any, features: pa.ChunkedArray, width: int | None) -> Any:
    table = to_features(features, width, from_csr)
    if isinstance(table, pa.Table):
        return np.column_stack([column.cast(pa.float32(), safe=False).to_numpy() for column in table.columns])
    # Every worker must hold the same kind of table, whichever vectors it got.
    return _csr_matrix(table) if from_csr is _to_csr else table


def _csr_matrix(*arguments: Any) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix(*arguments)


def _to_csr(offsets: NDArray[Any], indices: NDArray[Any], values: NDArray[Any], width: int) -> Any:
    return _csr_matrix((values, indices, offsets), (len(offsets) - 1, width))


def _to_dense(offsets: NDArray[Any], indices: NDArray[Any], values: NDArray[Any], width: int) -> Any:
    """An entry that a vector leaves out is 0, and not missing as it is in a sparse matrix."""
    table = np.zeros((len(offsets) - 1, width), np.float32)
    table[np.repeat(np.arange(len(table)), np.diff(offsets)), indices] = values
    return table
