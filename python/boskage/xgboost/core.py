"""The classes of `xgboost.core`."""

from boskage.xgboost._booster import Booster
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix
from boskage.xgboost._quantile_matrix import DataIter, QuantileDMatrix

__all__ = ["Booster", "DMatrix", "DataIter", "QuantileDMatrix", "XGBoostError"]
