"""The estimator for amounts, quantiles and survival times."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import to_floats, to_numbers
from boskage._data.dataset import Dataset, FurtherDataset
from boskage._data.indexes import check_index
from boskage._data.tables import to_labels
from boskage._errors import ModelFileError, ParameterError, within
from boskage._model.booster import Booster, Path
from boskage._sklearn import objectives
from boskage._sklearn.conventions import NotFittedError, RegressorMixin
from boskage._sklearn.estimator import Estimator


class Regressor(RegressorMixin, Estimator):
    """Predicts a number; or several, for several columns of `y` or several quantiles.

    It takes Boskage's parameters by name, `categorical` as `Dataset` does, and `callbacks` as `train`
    does. One that is left as `None` is chosen when fitting; `booster_.params` shows the choice.

    For the objectives `cox` and `aft`, `y` has two columns: a lower and an upper bound on each time.
    """

    __module__ = "boskage"
    _KIND = "regressor"

    def _dataset(self, objective: Any, X: Any, y: Any, **others: Any) -> Dataset:
        if objectives.is_survival(objective):
            with within("label"):
                columns, _ = to_labels(y)
            if len(columns) == 2:
                return FurtherDataset(X, label_bounds=(columns[0], columns[1]), **others)
        if callable(objective):
            # Labels that are held as categories would make it a classifier.
            with within("label"):
                y = to_numbers(y)
        return FurtherDataset(X, y, **others)

    @classmethod
    def _check_loaded(cls, booster: Booster, path: Path) -> None:
        super()._check_loaded(booster, path)
        if any(isinstance(label, str) for label in booster.classes or ()):
            raise ModelFileError(
                f"{path} holds a model of the classes {booster.classes}, which is no {cls.__name__}; "
                "open it with Classifier.load or boskage.load"
            )

    def predict(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """The prediction for each row: `(n,)`, or `(n, K)` for several targets or quantiles."""
        return self._predict(X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The coefficient of determination, R², as a mean over the targets.

        For survival it is the concordance index. For `quantile`, `expectile` and
        `cross_entropy_lambda` it is the mean loss, negated so that higher is still better.
        """
        objective = self._fitted()._objective
        if objectives.is_scored_by_loss(objective):
            return -self._measure(objective, X, y, weight=sample_weight, offset=offset)
        metric = "concordance" if objectives.is_survival(objective) else "r2"
        return self._measure(metric, X, y, weight=sample_weight, offset=offset)

    def calibrate_interval(self, X: Any, y: Any, *, offset: Any = None) -> "Regressor":
        """Measures the model's errors, for `predict_interval`. These rows must have had no part in `fit`.

        The calibration becomes part of the model, so files and pickles keep it.
        """
        check_index(X, y=y)
        predicted = self._predict(X, offset)
        with within("label"):
            labels = to_floats(y, len(predicted), dimensions=2)
        self._replace_model(self.booster_._native.calibrate_interval(predicted.ravel(), labels))
        return self

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> NDArray[np.float64]:
        """A lower and an upper end for each row: `(n, 2)`, or `(n, K, 2)` for several targets.

        A new row that is drawn as the calibration rows were has its label between them with a chance
        of at least `coverage`. The width is the same for all rows, unless the model has several
        quantiles, or an interval is cut to the range of the objective's labels.
        """
        predicted = self._predict(X, offset)
        if not self.booster_._native.is_calibrated():
            raise NotFittedError("intervals are not calibrated; call calibrate_interval with held-out rows")
        if not isinstance(coverage, Real):
            raise ParameterError(f"coverage is {coverage!r}, but must be above 0 and below 1, such as 0.9")
        # By way of its digits, since a float32 0.9 is not the float64 one.
        share = float(str(coverage)) if isinstance(coverage, np.floating) else float(coverage)
        ends, width = self.booster_._native.intervals(predicted.ravel(), share)
        return ends.reshape(-1, 2) if width == 2 else ends.reshape(-1, width // 2, 2)

    def _replace_model(self, native: _native.Booster) -> None:
        history, self.booster_ = self.booster_.history, Booster._wrap(native)
        self.booster_.history = history

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Release 0.1 kept the calibration beside the model.
        if (residuals := self.__dict__.pop("calibration_residuals_", None)) is not None:
            self._replace_model(self.booster_._native.with_residuals(residuals.ravel()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
