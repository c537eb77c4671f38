"""The compatibility layer for XGBoost: its interface, names and defaults, with Boskage doing the work.

>>> import boskage.xgboost as xgb
>>> dtrain = xgb.DMatrix([[1], [2], [8], [9]], label=[0, 0, 10, 10])
>>> booster = xgb.train({"max_depth": 1}, dtrain, num_boost_round=50)
>>> booster.predict(xgb.DMatrix([[8.5]])).round(2).tolist()
[10.0]

The manual's page on migrating lists what differs.
"""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from boskage._compat.errors import raise_attribute_error as _raise_attribute_error
from boskage.xgboost import callback, collective, interpret
from boskage.xgboost._parameters import XGBOOST_VERSION as _XGBOOST_VERSION
from boskage.xgboost.config import config_context, get_config, set_config
from boskage.xgboost.core import (
    Booster,
    DataIter,
    DMatrix,
    ExtMemQuantileDMatrix,
    QuantileDMatrix,
    build_info,
)
from boskage.xgboost.plotting import plot_importance, plot_tree, to_graphviz
from boskage.xgboost.sklearn import (
    XGBClassifier,
    XGBModel,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)
from boskage.xgboost.training import cv, train

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "build_info",
    "callback",
    "collective",
    "config_context",
    "cv",
    "get_config",
    "interpret",
    "plot_importance",
    "plot_tree",
    "set_config",
    "to_graphviz",
    "train",
]
# Scripts check this to choose their calls, so it is the version of XGBoost whose interface this follows.
__version__ = ".".join(map(str, _XGBOOST_VERSION))

_UNSUPPORTED = {"RabitTracker": "use xgboost.dask, boskage.dask or boskage.spark"}


def __getattr__(name: str) -> _ModuleType:
    if name in ("dask", "spark"):
        return _import_module(f"{__name__}.{name}")
    _raise_attribute_error("xgboost", name, _UNSUPPORTED)
