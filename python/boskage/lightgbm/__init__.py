"""LightGBM's interface, names and defaults on Boskage's engine: `import boskage.lightgbm as lgb`.

The manual's page on migrating lists what differs.
"""

from typing import NoReturn

from boskage._compat.refusals import refuse_name as _refuse_name
from boskage.lightgbm.basic import Booster, Dataset, EvalResult, Sequence, register_logger
from boskage.lightgbm.callback import (
    EarlyStopException,
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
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
# The release whose interface this is, for scripts that choose their calls by it.
__version__ = "4.7.0"

_LACKING = dict.fromkeys(
    ("DaskLGBMClassifier", "DaskLGBMRanker", "DaskLGBMRegressor", "dask"), "use boskage.dask"
)


def __getattr__(name: str) -> NoReturn:
    _refuse_name("lightgbm", name, _LACKING)
