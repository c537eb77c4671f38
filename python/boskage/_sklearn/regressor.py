"""The estimator for regression, quantile regression and survival analysis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import to_numbers
from boskage._data.dataset import Dataset
from boskage._data.tables import to_labels
from boskage._errors import ModelFileError, within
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

    def predict_distribution(self, X: Any, *, offset: Any = None) -> Any:
        """The distribution of each row's label, as one frozen distribution of `scipy.stats`.

        The objective must be `normal`, `lognormal`, `student_t` or `negative_binomial`.
        """
        distribution = self._fitted_booster(X).predict_distribution(X, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        return distribution

    def predict_quantiles(self, X: Any, levels: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """Each row's quantile at each of the `levels`. See `Booster.predict_quantiles`."""
        quantiles = self._fitted_booster(X).predict_quantiles(X, levels, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        return quantiles

    def calibrate_interval(self, X: Any, y: Any, *, offset: Any = None, adaptive: bool = True) -> "Regressor":
        """Measures the model's errors for `predict_interval`, and returns the estimator.

        These rows must not have been used in `fit`. The calibration becomes part of the model, so files and
        pickles keep it. Unless `adaptive` is false, it also learns which rows have larger errors.
        """
        data, params = self._held_out(X, y, offset=offset)._native, {"n_jobs": self.n_jobs}
        self._replace_model(
            _native.calibrate_interval(self.booster_._native, data, params, is_adaptive=bool(adaptive))
        )
        return self

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> NDArray[np.float64]:
        """Conformal prediction intervals, whose width follows the noise. Call `calibrate_interval` first.

        If a row comes from the same distribution as the calibration rows, its label lies in the interval
        with a probability of `coverage`. A model of a distribution needs no calibration, and then gives its
        own quantiles.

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
        booster = self._fitted_booster(X)
        if not booster._native.predicts_intervals():
            raise NotFittedError("intervals are not calibrated; call calibrate_interval with held-out rows")
        intervals = booster.predict_interval(X, coverage, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        return intervals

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
