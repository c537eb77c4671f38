"""XGBoost's interface for Dask. The model is the one that a single process trains on the same rows.

As in XGBoost, callbacks and custom functions run on every worker. In the examples, `client` is a
`distributed.Client`.
"""

from boskage._extras import require

require("distributed", "xgboost.dask")

from boskage.xgboost.collective import CommunicatorContext  # noqa: E402
from boskage.xgboost.dask._estimators import (  # noqa: E402
    DaskXGBClassifier,
    DaskXGBRanker,
    DaskXGBRegressor,
    DaskXGBRFClassifier,
    DaskXGBRFRegressor,
)
from boskage.xgboost.dask._matrix import DaskDMatrix, DaskQuantileDMatrix  # noqa: E402
from boskage.xgboost.dask._prediction import inplace_predict, predict  # noqa: E402
from boskage.xgboost.dask._training import train  # noqa: E402

__all__ = [
    "CommunicatorContext",
    "DaskDMatrix",
    "DaskQuantileDMatrix",
    "DaskXGBClassifier",
    "DaskXGBRFClassifier",
    "DaskXGBRFRegressor",
    "DaskXGBRanker",
    "DaskXGBRegressor",
    "inplace_predict",
    "predict",
    "train",
]
