"""What lazy prediction must know before it has seen a row."""

from typing import Any

import numpy as np

from boskage._model.booster import Booster


def no_rows(booster: Booster, *, has_offset: bool) -> dict[str, Any]:
    """Arguments for a prediction that shows the type and the width of the real ones, or their fault."""
    native = booster._native
    offset = np.empty((0, native.outputs())) if has_offset else None
    return {"X": np.empty((0, native.features())), "offset": offset}
