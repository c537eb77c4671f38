"""The methods of `Booster` for reviewing and monitoring it."""

from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from boskage import _native
from boskage._errors import ParameterError
from boskage._model.reading import TableReader
from boskage._model.shape_functions import ShapeFunction, ShapeFunctions

Direction = Literal["both", "for", "against"]


class Drift(list[dict[str, Any]]):
    """What `drift` returns: a dictionary for each column, the most harmful first.

    Attributes
    ----------
    predictions
        A dictionary for each number that the model predicts: its `mean`, the `mean_before` that it would have
        without the columns' drift, the `distance` between the two distributions, and whether it has
        `drifted`.

    Examples
    --------
    >>> import boskage as bk
    >>> ages = [20 + row % 50 for row in range(1000)]
    >>> drift = bk.train({}, bk.Dataset({"age": ages}, ages)).drift({"age": [1.3 * age for age in ages]})
    >>> drift[0]["column"], drift[0]["drifted"], drift.predictions[0]["drifted"]
    ('age', True, True)
    """

    __module__ = "boskage"
    predictions: list[dict[str, Any]]


class ReviewMethods(TableReader):
    def reasons(
        self,
        X: Any,
        top: int = 4,
        *,
        direction: Direction = "both",
        offset: Any = None,
        n_jobs: int | None = None,
    ) -> list[list[dict[str, Any]]]:
        """For each row, the columns that weigh most in its prediction, the strongest first.

        They are about the second of two classes, the predicted one of several, or a distribution's location.

        Parameters
        ----------
        top
            The most reasons that a row gets. A column that adds nothing is no reason.
        direction
            `"for"` keeps only the columns that raise the margin, and `"against"` those that lower it.

        Returns
        -------
        list
            For each row, a list of dictionaries: the `column`, the row's `value` there, and its
            `contribution`, which is its SHAP value.

        Examples
        --------
        >>> import boskage as bk
        >>> flats = {"area": [40, 40, 90, 90], "floor": [1, 1, 1, 1]}
        >>> [[reason]] = bk.train({}, bk.Dataset(flats, [100, 100, 300, 300])).reasons({"area": 90})
        >>> reason["column"], reason["value"], round(reason["contribution"])
        ('area', 90, 100)
        """
        if not (isinstance(top, Integral) and top > 0):
            raise ParameterError(f"top is {top!r}, but must be a whole number above 0")
        table = self._to_table(X)
        options = self._options(X, table, offset=offset, n_jobs=n_jobs)
        return _native.reasons(
            self._native, table, min(top, self._native.features()), str(direction), options
        )

    def shape_functions(self) -> ShapeFunctions:
        """The exact tables of a model that was trained with a `max_interaction` of 1 or 2."""
        intercepts, native_functions = _native.shape_functions(self._native)
        outputs = [len(intercepts)] if len(intercepts) > 1 else []
        functions = ShapeFunctions()
        functions.intercept = np.array(intercepts) if outputs else intercepts[0]
        for axes, values, gain in native_functions:
            features, bins = zip(*axes, strict=True)
            functions.append(ShapeFunction(features, bins, values.reshape(*outputs, *map(len, bins)), gain))
        return functions

    def drift(
        self, X: Any, *, threshold: float | None = None, offset: Any = None, n_jobs: int | None = None
    ) -> Drift:
        """Compares the rows of `X` with the model's profile of its training rows.

        Parameters
        ----------
        threshold
            The `distance` above which a column counts as drifted, unless that may be chance. The default is
            0.02.

        Returns
        -------
        Drift
            For each column, a dictionary of its name as `column`, its population stability index as
            `distance`, whether it has `drifted`, and the `effect` of that: how far it moves a prediction on
            average. The distance is `None` for a column without a profile, such as a date.
        """
        if not (threshold is None or isinstance(threshold, Real)):
            raise ParameterError(f"threshold is {threshold!r}, but must be a number, 0 or more")
        table = self._to_table(X, self._names_of(self._native.monitored_features()))
        options = self._options(X, table, offset=offset, n_jobs=n_jobs)
        columns, predictions = _native.drift(self._native, table, threshold, options)
        drift = Drift(columns)
        drift.predictions = predictions
        return drift
