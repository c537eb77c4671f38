"""The compatibility layer for LightGBM: its interface, names and defaults, with Boskage doing the work.

>>> import boskage.lightgbm as lgb
>>> train_set = lgb.Dataset([[1], [2], [8], [9]], label=[0, 0, 10, 10])
>>> booster = lgb.train({"min_data_in_leaf": 1, "min_data_in_bin": 1}, train_set, num_boost_round=100)
>>> booster.predict([[8.5]]).round(2).tolist()
[10.0]

The manual's page on migrating lists what differs.
"""

from boskage.lightgbm.basic import Booster, Dataset, EvalResult, Sequence, register_logger
from boskage.lightgbm.callback import (
    EarlyStopException,
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from boskage.lightgbm.dask import DaskLGBMClassifier, DaskLGBMRanker, DaskLGBMRegressor
from boskage.lightgbm.engine import CVBooster, cv, train
from boskage.lightgbm.plotting import (
    create_tree_digraph,
    plot_importance,
    plot_metric,
    plot_split_value_histogram,
    plot_tree,
)
from boskage.lightgbm.sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

__all__ = [
    "Booster",
    "CVBooster",
    "DaskLGBMClassifier",
    "DaskLGBMRanker",
    "DaskLGBMRegressor",
    "Dataset",
    "EarlyStopException",
    "EvalResult",
    "LGBMClassifier",
    "LGBMModel",
    "LGBMRanker",
    "LGBMRegressor",
    "Sequence",
    "create_tree_digraph",
    "cv",
    "early_stopping",
    "log_evaluation",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
    "record_evaluation",
    "register_logger",
    "reset_parameter",
    "train",
]
# Scripts check this to choose their calls, so it is the version of LightGBM whose interface this follows.
__version__ = "4.7.0"
