"""LightGBM's feature importances."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.model import Model
from boskage._compat.parameters import choose


def importances(model: Model, importance_type: str) -> NDArray[Any]:
    """Each column's number of splits, or their total gain."""
    kind = choose("importance_type", importance_type, {"split": "count", "gain": "gain"})
    return model.booster.importance(kind).astype(np.int32 if kind == "count" else np.float64)
