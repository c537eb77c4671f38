"""The names that LightGBM has in its module of this name."""

from boskage.lightgbm._booster import Booster
from boskage.lightgbm._dataset import Dataset, Sequence
from boskage.lightgbm._messages import LightGBMError, register_logger
from boskage.lightgbm._results import EvalResult

__all__ = ["Booster", "Dataset", "EvalResult", "LightGBMError", "Sequence", "register_logger"]
