"""Metrics that take scores for probabilities, which the engine does only where they are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.model import Floats
from boskage._compat.rows import Rows
from boskage._errors import DataError

_LEAST = 1e-15


def log_loss(rows: Rows, chances: Floats) -> float:
    label = _label(rows, chances.shape)
    losses = label * _surprise(chances) + (1 - label) * _surprise(1 - chances)
    return _mean(rows, losses.reshape(len(rows), -1).mean(axis=1))


def class_log_loss(rows: Rows, chances: Floats) -> float:
    return _mean(rows, _surprise(_of_true_class(rows, chances)))


def class_error(rows: Rows, chances: Floats) -> float:
    """A tie with another class is a miss."""
    return _mean(rows, (chances >= _of_true_class(rows, chances)[:, None]).sum(axis=1) > 1)


def _of_true_class(rows: Rows, chances: Floats) -> Floats:
    label = _label(rows, chances.shape[:1])
    if chances.ndim != 2 or not np.isin(label, np.arange(chances.shape[1])).all():
        raise DataError("a metric for several classes needs num_class, and labels from 0 to one below that")
    return chances[np.arange(len(rows)), label.astype(np.intp)]


def _label(rows: Rows, shape: tuple[int, ...]) -> Floats:
    if rows.label is None or rows.label.shape != shape:
        raise DataError(f"the metric needs labels of the shape {shape}")
    return rows.label


def _surprise(chances: Floats) -> Floats:
    return -np.log(np.maximum(chances, _LEAST))


def _mean(rows: Rows, values: NDArray[Any]) -> float:
    return float(np.average(values, weights=rows.weight))
