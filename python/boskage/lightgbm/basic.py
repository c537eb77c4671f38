"""The names of `lightgbm.basic`."""

from boskage.lightgbm._booster import Booster
from boskage.lightgbm._conversion import Sequence
from boskage.lightgbm._dataset import Dataset
from boskage.lightgbm._messages import LGBMDeprecationWarning, LightGBMError, register_logger
from boskage.lightgbm._results import EvalResult

__all__ = [
    "Booster",
    "Dataset",
    "EvalResult",
    "LGBMDeprecationWarning",
    "LightGBMError",
    "Sequence",
    "register_logger",
]
