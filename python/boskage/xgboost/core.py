"""The classes that XGBoost has in its module of this name."""

from boskage.xgboost._batches import DataIter, QuantileDMatrix
from boskage.xgboost._booster import Booster
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix

__all__ = ["Booster", "DMatrix", "DataIter", "QuantileDMatrix", "XGBoostError"]
