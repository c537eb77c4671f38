"""The names of `xgboost.core`."""

from typing import Any

from boskage import _native
from boskage.xgboost._batches import DataIter
from boskage.xgboost._booster import Booster
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix
from boskage.xgboost._quantile_matrix import ExtMemQuantileDMatrix, QuantileDMatrix

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]


def build_info() -> dict[str, Any]:
    """Returns Boskage's version, and which of XGBoost's optional parts have a counterpart here."""
    lacking = ("DEBUG", "USE_DLOPEN_NCCL", "USE_FEDERATED", "USE_NCCL", "USE_OPENMP", "USE_RMM")
    return {"BOSKAGE_VERSION": _native.VERSION, "USE_CUDA": True, **dict.fromkeys(lacking, False)}
