"""XGBoost's interface, names and defaults on Boskage's engine: `import boskage.xgboost as xgb`.

The manual's page on migrating lists what differs.
"""

from typing import NoReturn

from boskage._compat.refusals import refuse_name as _refuse_name
from boskage.xgboost import callback
from boskage.xgboost._configuration import RELEASE as _RELEASE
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
# The release whose interface this is, for scripts that choose their calls by it.
__version__ = ".".join(map(str, _RELEASE))

_LACKING = {
    "ExtMemQuantileDMatrix": "use boskage.Dataset.from_batches",
    "RabitTracker": "use boskage.dask or boskage.spark",
    "collective": "use boskage.dask or boskage.spark",
    "dask": "use boskage.dask",
    "spark": "use boskage.spark",
    "build_info": "see boskage.__version__",
    "interpret": "use pred_contribs",
}


def __getattr__(name: str) -> NoReturn:
    _refuse_name("xgboost", name, _LACKING)
