"""The methods of `Booster` that say how sure it is."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._errors import ParameterError
from boskage._extras import require
from boskage._model.reading import TableReader


class UncertaintyMethods(TableReader):
    def predict_distribution(self, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Any:
        """The distribution of each row's label, as one frozen distribution of `scipy.stats`.

        The objective must be `normal`, `lognormal`, `student_t` or `negative_binomial`.

        Examples
        --------
        >>> import boskage as bk
        >>> booster = bk.train({"objective": "normal"}, bk.Dataset([[0]] * 4, [9, 9, 11, 11]))
        >>> booster.predict_distribution([[0]]).cdf(11).round(2)
        array([0.84])
        """
        stats = require("scipy.stats", "predict_distribution")
        table = self._to_table(X)
        options = self._options(X, table, offset=offset, n_jobs=n_jobs)
        name, arguments = _native.predict_distribution(self._native, table, options)
        return getattr(stats, name)(**arguments)

    def predict_quantiles(
        self, X: Any, levels: Any, *, offset: Any = None, n_jobs: int | None = None
    ) -> NDArray[np.float64]:
        """Each row's quantile at each of the `levels`, of shape `(n, len(levels))`.

        The model must predict a distribution, or have those levels in its `quantile_alpha`.

        Examples
        --------
        >>> import boskage as bk
        >>> booster = bk.train({"objective": "normal"}, bk.Dataset([[0]] * 4, [9, 9, 11, 11]))
        >>> booster.predict_quantiles([[0]], [0.5, 0.975]).round(2)
        array([[10.  , 11.96]])
        """
        numbers = [_to_probability(level, "a level") for level in (levels if np.ndim(levels) else [levels])]
        table = self._to_table(X)
        options = self._options(X, table, offset=offset, n_jobs=n_jobs)
        values, width = _native.predict_quantiles(self._native, table, numbers, options)
        return values.reshape(-1, width)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None, n_jobs: int | None = None
    ) -> NDArray[np.float64]:
        """Prediction intervals, for a model that has been calibrated. See `Regressor.predict_interval`."""
        table = self._to_table(X)
        options = self._options(X, table, offset=offset, n_jobs=n_jobs)
        bounds, width = _native.predict_intervals(
            self._native, table, _to_probability(coverage, "coverage"), options
        )
        return bounds.reshape(-1, 2) if width == 2 else bounds.reshape(-1, width // 2, 2)

    def predict_set(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None, n_jobs: int | None = None
    ) -> NDArray[np.bool_]:
        """Sets of classes, for a model that has been calibrated. See `Classifier.predict_set`."""
        table = self._to_table(X)
        options = self._options(X, table, offset=offset, n_jobs=n_jobs)
        sets = _native.predict_sets(self._native, table, _to_probability(coverage, "coverage"), options)
        return sets.reshape(-1, max(self._native.outputs(), 2))


def _to_probability(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise ParameterError(f"{name} is {value!r}, but must be above 0 and below 1, such as 0.9")
    # A float32 0.9 is not the float64 0.9, but it prints the same.
    return float(str(value)) if isinstance(value, np.floating) else float(value)
