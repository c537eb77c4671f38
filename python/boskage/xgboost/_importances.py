"""XGBoost's measures of how much each column matters."""

import numpy as np

from boskage._compat.model import Floats, Model
from boskage._compat.parameters import choice
from boskage._compat.refusals import raising
from boskage.xgboost._errors import XGBoostError

# The engine's total, and whether it is divided by the number of splits.
_IMPORTANCES = {
    "weight": ("count", False),
    "gain": ("gain", True),
    "cover": ("cover", True),
    "total_gain": ("gain", False),
    "total_cover": ("cover", False),
}


@raising(XGBoostError)
def importances(model: Model, importance_type: str) -> Floats:
    kind, is_mean = choice("importance_type", importance_type, _IMPORTANCES)
    totals = model.booster.importance(kind)
    return totals / np.maximum(model.booster.importance("count"), 1) if is_mean else totals
