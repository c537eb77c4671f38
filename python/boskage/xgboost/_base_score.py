"""XGBoost's `base_score`: the intercept after the link, such as a probability, in float32.

`exp` and `ln` use decimal arithmetic, which rounds correctly, so every machine gets the same bits.
"""

import math
from collections.abc import Mapping
from decimal import Context, Decimal
from typing import Any

import numpy as np

from boskage._compat.config import TrainingConfig
from boskage._compat.model import Model
from boskage._compat.rows import LabelledRows
from boskage._errors import ParameterError

_DEFAULT_BASE_SCORE = 0.5
_MIN_PROBABILITY = np.float32(1e-6)
_MAX_PROBABILITY = np.float32(1) - _MIN_PROBABILITY
_DECIMAL = Context(prec=40)


def find_intercepts(
    values: Mapping[str, Any], config: TrainingConfig, rows: LabelledRows | None
) -> list[float]:
    """From the parameter `base_score`; or else fitted to the `rows`, if the parameters allow that."""
    scores = list(values["base_score"])
    if not scores and rows is not None and values["boost_from_average"] and not config.has_custom_objective:
        scores = _fitted_base_scores(config, rows)
    if len(scores) not in (0, 1, config.outputs):
        raise ParameterError(
            f"base_score has {len(scores)} values, but the model has {config.outputs} outputs"
        )
    intercepts = [_to_intercept(score, config.link) for score in scores or [_DEFAULT_BASE_SCORE]]
    return intercepts * (config.outputs // len(intercepts))


def base_scores(model: Model) -> list[float]:
    return [_to_base_score(intercept, model.link) for intercept in model.intercepts]


def _fitted_base_scores(config: TrainingConfig, rows: LabelledRows) -> list[float]:
    intercepts = config.best_intercepts(rows)
    if config.objective["objective"] == "squared_log_error":
        # The native margin is ln(1 + prediction), and XGBoost's is the prediction itself.
        return [_to_base_score(intercept, "exp") - 1 for intercept in intercepts]
    # XGBoost centres the classes' intercepts on 0.
    centre = math.fsum(intercepts) / len(intercepts) if "classes" in config.objective else 0
    return [_to_base_score(intercept - centre, config.link) for intercept in intercepts]


def _to_intercept(base_score: float, link: str) -> float:
    """It rounds as XGBoost's reader does, so that a model predicts the same after it is saved and loaded."""
    score = np.float32(base_score)
    if link == "sigmoid":
        if not 0 < base_score < 1:
            raise ParameterError(f"base_score is {base_score}, but a probability must be between 0 and 1")
        one = np.float32(1)
        return -_ln(one / np.clip(score, _MIN_PROBABILITY, _MAX_PROBABILITY) - one)
    if link == "exp":
        if not score > 0:
            raise ParameterError(f"base_score is {base_score}, but this objective needs one above 0")
        return _ln(score)
    return float(score)


def _to_base_score(intercept: float, link: str) -> float:
    if link == "sigmoid":
        return float(np.clip(np.float32(1 / (1 + _exp(-intercept))), _MIN_PROBABILITY, _MAX_PROBABILITY))
    return float(np.float32(_exp(intercept) if link == "exp" else intercept))


def _ln(number: np.float32) -> float:
    return float(_DECIMAL.ln(Decimal(float(number))))


def _exp(number: float) -> float:
    return float(_DECIMAL.exp(Decimal(number)))
