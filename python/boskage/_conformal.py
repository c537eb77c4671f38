"""Split conformal intervals: a prediction, widened by what sufficed on rows that training never saw."""

import math
from collections.abc import Sequence
from fractions import Fraction
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from boskage._errors import DataError, ParameterError

Floats = NDArray[np.float64]


def around_points(predicted: Floats, residuals: Floats, coverage: float) -> Floats:
    """`residuals` are the calibration rows' labels less their predictions. Each output stands alone."""
    reach = _covering(abs(residuals), coverage)
    return np.stack([predicted - reach, predicted + reach], axis=-1)


def around_quantiles(
    predicted: Floats, residuals: Floats, levels: Sequence[float], coverage: float
) -> Floats:
    """Conformalised quantile regression, from the two `levels` nearest to the interval's ends."""
    tail, rising = float(1 - _exact(coverage)) / 2, np.sort(levels)
    low = int(abs(rising[:-1] - tail).argmin())
    high = low + 1 + int(abs(rising[low + 1 :] - (1 - tail)).argmin())
    reach = _covering(np.maximum(-residuals[:, low], residuals[:, high]), coverage)
    lower, upper = predicted[:, low] - reach, predicted[:, high] + reach
    # A negative reach can leave nothing between the ends. Their midpoint covers no less than that.
    middle = (lower + upper) / 2
    return np.stack([np.minimum(lower, middle), np.maximum(upper, middle)], axis=-1)


def _exact(coverage: float) -> Fraction:
    """0.9 as nine tenths: the nearest float is a little more, which would cost a rank."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise ParameterError(f"coverage is {coverage!r}, but must be above 0 and below 1, such as 0.9")
    return Fraction(str(coverage))


def _covering(scores: Floats, coverage: float) -> Floats:
    """The least score that a new row's stays within, with a chance of at least `coverage`."""
    share, rows = _exact(coverage), len(scores)
    rank = math.ceil((rows + 1) * share)
    if rank > rows:
        raise DataError(
            f"a coverage of {coverage} needs at least {math.ceil(share / (1 - share))} calibration rows, "
            f"but there were {rows}; calibrate on more rows, or ask for less"
        )
    return np.asarray(np.partition(scores, rank - 1, axis=0)[rank - 1])
