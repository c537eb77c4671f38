"""The estimator for regression, quantile regression and survival analysis."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import to_floats, to_numbers
from boskage._data.dataset import Dataset
from boskage._data.indexes import check_index
from boskage._data.tables import to_labels
from boskage._errors import ModelFileError, ParameterError, within
from boskage._model.booster import Booster, Path
from boskage._sklearn import objectives
from boskage._sklearn.conventions import NotFittedError, RegressorMixin
from boskage._sklearn.estimator import Estimator


class Regressor(RegressorMixin, Estimator):
    """A scikit-learn regressor. It predicts one number, or one for each column of `y` or each quantile.

    The constructor takes Boskage's parameters by name, `categorical` as `Dataset` does, and `callbacks` as
    `train` does. A parameter that is left as `None` is chosen from the data, and `booster_.params` shows the
    choice.

    For the survival objectives `cox` and `aft`, `y` has two columns: a lower and an upper bound on each time.

    Attributes
    ----------
    booster_ : Booster
        The fitted model.
    cv_score_ : dict or None
        The objective's default metric on the rows that the pilot held out, by its name. `None` if the pilot
        did not choose the rounds.
    validation_ : str
        Which rows the fit validated on, and why.

    Examples
    --------
    >>> import boskage as bk
    >>> model = bk.Regressor().fit({"area": [40, 40, 90, 90]}, [100, 100, 300, 300])
    >>> model.predict({"area": [40, 90]}).round()
    array([100., 300.])
    """

    __module__ = "boskage"
    _KIND = "regressor"

    def predict(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """The predictions, of shape `(n,)`, or `(n, K)` for several targets or quantiles.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Regressor(objective="quantile", quantile_alpha=[0.1, 0.5, 0.9])
        >>> model.fit([[1], [2], [3], [4]], [1, 2, 3, 4]).predict([[2]]).shape
        (1, 3)
        """
        return self._predict(X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The coefficient of determination, R², averaged over the targets.

        For survival analysis it is the concordance index. For `quantile`, `expectile` and
        `cross_entropy_lambda` it is the mean loss, negated so that higher is still better.

        Examples
        --------
        >>> import boskage as bk
        >>> X, y = [[40], [40], [90], [90]], [100, 100, 300, 300]
        >>> round(bk.Regressor().fit(X, y).score(X, y), 3)
        1.0
        """
        objective = self._fitted_booster()._objective
        if objectives.is_scored_by_loss(objective):
            return -self._evaluate(objective, X, y, weight=sample_weight, offset=offset)
        metric = "concordance" if objectives.is_survival(objective) else "r2"
        return self._evaluate(metric, X, y, weight=sample_weight, offset=offset)

    def calibrate_interval(self, X: Any, y: Any, *, offset: Any = None) -> "Regressor":
        """Measures the model's errors for `predict_interval`, and returns the estimator.

        These rows must not have been used in `fit`. The calibration becomes part of the model, so files and
        pickles keep it.
        """
        check_index(X, y=y)
        predictions = self._predict(X, offset)
        with within("label"):
            labels = to_floats(y, len(predictions), allow_matrix=True)
        self._replace_model(self.booster_._native.calibrate_interval(predictions.ravel(), labels))
        return self

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> NDArray[np.float64]:
        """Split conformal prediction intervals. Call `calibrate_interval` first.

        If a row comes from the same distribution as the calibration rows, its label lies in the interval
        with a probability of at least `coverage`. All intervals have the same width, unless the model has
        several quantiles or an interval is clipped to the range of the objective's labels.

        Returns
        -------
        numpy.ndarray
            The lower and upper bounds, of shape `(n, 2)`, or `(n, K, 2)` for several targets.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Regressor().fit([[40], [40], [90], [90]], [100, 100, 300, 300])
        >>> model = model.calibrate_interval([[40], [40], [90]], [90, 110, 310])
        >>> model.predict_interval([[90]], coverage=0.75).round()
        array([[290., 310.]])
        """
        predictions = self._predict(X, offset)
        if not self.booster_._native.is_calibrated():
            raise NotFittedError("intervals are not calibrated; call calibrate_interval with held-out rows")
        if not isinstance(coverage, Real):
            raise ParameterError(f"coverage is {coverage!r}, but must be above 0 and below 1, such as 0.9")
        # A float32 0.9 is not the float64 0.9, but it prints the same.
        probability = float(str(coverage)) if isinstance(coverage, np.floating) else float(coverage)
        bounds, width = self.booster_._native.intervals(predictions.ravel(), probability)
        return bounds.reshape(-1, 2) if width == 2 else bounds.reshape(-1, width // 2, 2)

    def _make_dataset(self, objective: Any, X: Any, y: Any, **arguments: Any) -> Dataset:
        with within("label"):
            if objectives.is_survival(objective):
                columns, _ = to_labels(y)
                if len(columns) == 2:
                    y, arguments["label_bounds"] = None, tuple(columns)
            elif callable(objective):
                y = to_numbers(y)  # With categorical labels, a custom loss would train a classifier.
        return super()._make_dataset(objective, X, y, **arguments)

    @classmethod
    def _check_loaded(cls, booster: Booster, path: Path) -> None:
        super()._check_loaded(booster, path)
        if any(isinstance(label, str) for label in booster.classes or ()):
            raise ModelFileError(
                f"{path} holds a model of the classes {booster.classes}, which is no {cls.__name__}; "
                "open it with Classifier.load or boskage.load"
            )

    def _replace_model(self, native: _native.Booster) -> None:
        """Keeps the history."""
        history = self.booster_.history
        self.booster_ = Booster._wrap(native)
        self.booster_.history = history

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Release 0.1 kept the calibration beside the model.
        if (residuals := self.__dict__.pop("calibration_residuals_", None)) is not None:
            self._replace_model(self.booster_._native.with_residuals(residuals.ravel()))

    def _more_tags(self) -> dict[str, Any]:
        return {"multioutput": True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
