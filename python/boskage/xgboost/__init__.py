"""The compatibility layer for XGBoost: its interface, names and defaults, with Boskage doing the work.

>>> import boskage.xgboost as xgb
>>> dtrain = xgb.DMatrix([[1], [2], [8], [9]], label=[0, 0, 10, 10])
>>> booster = xgb.train({"max_depth": 1}, dtrain, num_boost_round=50)
>>> booster.predict(xgb.DMatrix([[8.5]])).round(2).tolist()
[10.0]

The manual's page on migrating lists what differs.
"""

from typing import NoReturn

from boskage._compat.errors import raise_attribute_error as _raise_attribute_error
from boskage.xgboost import callback
from boskage.xgboost._parameters import XGBOOST_VERSION as _XGBOOST_VERSION
from boskage.xgboost.config import config_context, get_config, set_config
from boskage.xgboost.core import Booster, DataIter, DMatrix, QuantileDMatrix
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
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "callback",
    "config_context",
    "cv",
    "get_config",
    "plot_importance",
    "plot_tree",
    "set_config",
    "to_graphviz",
    "train",
]
# Scripts check this to choose their calls, so it is the version of XGBoost whose interface this follows.
__version__ = ".".join(map(str, _XGBOOST_VERSION))

_UNSUPPORTED = {
    "ExtMemQuantileDMatrix": "use boskage.Dataset.from_batches",
    "RabitTracker": "use boskage.dask or boskage.spark",
    "collective": "use boskage.dask or boskage.spark",
    "dask": "use boskage.dask",
    "spark": "use boskage.spark",
    "build_info": "see boskage.__version__",
    "interpret": "use pred_contribs",
}


def __getattr__(name: str) -> NoReturn:
    _raise_attribute_error("xgboost", name, _UNSUPPORTED)
