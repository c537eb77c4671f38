"""Lazy prediction must declare the type and shape of its result before it has seen a row."""

from typing import Any

import numpy as np

from boskage._model.booster import Booster


def empty_input(booster: Booster, *, has_offset: bool) -> dict[str, Any]:
    """The arguments for predicting no rows. The result, or the error, is like that of real rows."""
    native = booster._native
    offset = np.empty((0, native.outputs())) if has_offset else None
    return {"X": np.empty((0, native.features())), "offset": offset}
