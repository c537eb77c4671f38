"""Between intercepts and `base_score`, which is a probability or a mean, in single precision.

Decimal arithmetic rounds correctly, so the results are the same on every machine.
"""

from decimal import Context, Decimal

import numpy as np

from boskage._compat.model import Model
from boskage._errors import ParameterError

_EXACT = Context(prec=40)
_LEAST = np.float32(1e-6)


def to_intercept(base_score: float, link: str) -> float:
    """With the roundings of XGBoost's reader, so that a model predicts the same after loading."""
    score = np.float32(base_score)
    if link == "sigmoid":
        if not 0 < base_score < 1:
            raise ParameterError(f"base_score is {base_score}, but a probability must be between 0 and 1")
        one = np.float32(1)
        return -_ln(one / np.clip(score, _LEAST, one - _LEAST) - one)
    if link == "exp":
        if not score > 0:
            raise ParameterError(f"base_score is {base_score}, but this objective needs one above 0")
        return _ln(score)
    return float(score)


def to_base_score(intercept: float, link: str) -> float:
    if link == "sigmoid":
        return float(np.clip(np.float32(1 / (1 + _exp(-intercept))), _LEAST, np.float32(1) - _LEAST))
    return float(np.float32(_exp(intercept) if link == "exp" else intercept))


def base_scores(model: Model) -> list[float]:
    return [to_base_score(it, model.link) for it in model.intercepts]


def _ln(number: np.float32) -> float:
    return float(_EXACT.ln(Decimal(float(number))))


def _exp(number: float) -> float:
    return float(_EXACT.exp(Decimal(number)))
