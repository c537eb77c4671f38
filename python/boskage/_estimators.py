"""Estimators in scikit-learn's manner."""

import warnings
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from boskage import _conformal, _native
from boskage._booster import Booster, Path, load
from boskage._columns import to_array, to_column, to_floats
from boskage._dataset import Dataset
from boskage._errors import DataError, ModelFileError, ParameterError, within
from boskage._estimator_base import ClassifierMixin, NotFittedError, RegressorMixin
from boskage._estimator_parameters import NAMES, Parameters
from boskage._training import train

_Self = TypeVar("_Self", bound="_Estimator")


class _Estimator(Parameters):
    _OBJECTIVES: tuple[str, ...]

    def fit(
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
    ) -> _Self:
        """Trains on `X` and `y`, which may be anything that `Dataset` takes.

        If `X_val` and `y_val` are given, they are measured after every round, and the results are in
        `booster_.history["valid"]`.
        """
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if (X_val is None) != (y_val is None):
            raise DataError("X_val and y_val must be given together")
        if X_val is None and not (sample_weight_val is None and offset_val is None):
            raise DataError("sample_weight_val and offset_val need X_val and y_val")
        data = Dataset(X, self._labels(y), sample_weight, offset=offset, categorical=self.categorical)
        evals = {}
        if X_val is not None:
            with within("validation data"):
                evals["valid"] = Dataset(X_val, self._labels(y_val), sample_weight_val, offset=offset_val)

        given = {name: getattr(self, name) for name in NAMES}
        if isinstance(given["random_state"], np.random.RandomState):
            given["random_state"] = given["random_state"].randint(2**31 - 1)
        params = _native.own_names(given)
        if "objective" not in params:
            params["objective"] = self._objective(data, params)
        if params["objective"] not in self._OBJECTIVES:
            suited = ", ".join(self._OBJECTIVES)
            raise ParameterError(
                f"objective is {self.objective!r}, but a {type(self).__name__} takes {suited}"
            )
        self._adopt(train(params, data, evals=evals), y)
        return self

    def set_params(self: _Self, **params: Any) -> _Self:
        """Sets parameters, by their own names or by XGBoost's or LightGBM's."""
        own = {name: params.pop(name) for name in (*NAMES, "categorical") if name in params}
        self.__dict__.update(_native.own_names(params), **own)
        return self

    def _labels(self, y: Any) -> Any:
        return y

    def _objective(self, data: Dataset, params: dict[str, Any]) -> str:
        return self._OBJECTIVES[0]

    def _adopt(self, booster: Booster, y: Any = None) -> None:
        self.booster_ = booster
        self.n_features_in_ = booster._native.features()
        self.__dict__.pop("feature_names_in_", None)
        if booster.feature_names is not None:
            self.feature_names_in_ = np.array(booster.feature_names, dtype=object)

    def _fitted(self) -> Booster:
        if "booster_" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.booster_

    def _predict(self, X: Any, offset: Any, output: Any = "value") -> NDArray[np.float64]:
        booster = self._fitted()
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 2 and shape[1] != self.n_features_in_ and not hasattr(X, "columns"):
            # In the words that scikit-learn's checks look for.
            raise DataError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return booster.predict(X, output, offset=offset, n_jobs=self.n_jobs)

    def explain(
        self, X: Any, interactions: bool = False, background: Any = None, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """Exact SHAP values of the margins, with the bias last. See `Booster.explain`."""
        return self._fitted().explain(X, interactions, background, offset=offset, n_jobs=self.n_jobs)

    def shap_explanation(self, X: Any, background: Any = None, *, offset: Any = None) -> Any:
        """What `explain` gives, as a `shap.Explanation` with names and values, for that package's plots."""
        return self._fitted().shap_explanation(X, background, offset=offset, n_jobs=self.n_jobs)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the total gain."""
        gains = self._fitted().importance("gain")
        return gains / (gains.sum() or 1.0)

    def save(self, path: Path) -> None:
        """Writes the model to a file, which `load`, `boskage.load` and the command line all read."""
        self._fitted().save(path)

    @classmethod
    def load(cls: type[_Self], path: Path) -> _Self:
        """A fitted estimator, with the parameters that shaped the saved model."""
        booster = load(path)
        objective = booster.params["objective"]
        if objective not in cls._OBJECTIVES:
            raise ModelFileError(
                f"{path} holds a {objective} model, which is no {cls.__name__}; open it with boskage.load"
            )
        names = booster.feature_names
        categorical = [names[at] if names else at for at in booster._native.categorical()]
        estimator = cls(**booster.params, categorical=categorical or None)
        estimator._adopt(booster)
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from an earlier release lacks the parameters that were added since.
        self.__dict__.update({**vars(Parameters()), **state})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    with within("weight"):
        weights = np.ones(rows) if sample_weight is None else to_floats(sample_weight, rows)
        if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
            raise DataError("weights must be finite and not negative, and some must be above zero")
    return weights


class Regressor(RegressorMixin, _Estimator):
    """Predicts a number.

    It takes Boskage's parameters by name, and `categorical` as `Dataset` does. One that is left as
    `None` is chosen when fitting; `booster_.params` shows the choice.
    """

    __module__ = "boskage"
    _OBJECTIVES = ("squared_error", "logistic")

    def predict(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """The predicted number for each row."""
        return self._predict(X, offset)

    def calibrate_interval(self, X: Any, y: Any, *, offset: Any = None) -> "Regressor":
        """Measures the model's errors, for `predict_interval`. These rows must have had no part in `fit`."""
        predicted = self.predict(X, offset)
        with within("label"):
            truth = to_floats(y, len(predicted))
            for row in np.flatnonzero(~np.isfinite(truth)):
                raise DataError(f"row {row}: {truth[row]} is not finite")
        self.calibration_residuals_ = truth - predicted
        return self

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> NDArray[np.float64]:
        """A lower and an upper end for each row: `(n, 2)`, or `(n, K, 2)` for several targets.

        A new row that is drawn as the calibration rows were has its label between them with a chance
        of at least `coverage`. The width is the same for all rows, unless the model has several
        quantiles.
        """
        predicted = self.predict(X, offset)
        if "calibration_residuals_" not in vars(self):
            raise NotFittedError("intervals are not calibrated; call calibrate_interval with held-out rows")
        levels = self.booster_.params.get("quantile_alpha")
        if isinstance(levels, list) and len(levels) > 1:
            return _conformal.around_quantiles(predicted, self.calibration_residuals_, levels, coverage)
        return _conformal.around_points(predicted, self.calibration_residuals_, coverage)

    def save(self, path: Path) -> None:
        """Writes the model to a file, which `load`, `boskage.load` and the command line all read."""
        super().save(path)
        if "calibration_residuals_" in vars(self):
            warnings.warn(
                "a model file does not hold the calibration of intervals; pickle the estimator to keep it, "
                "or call calibrate_interval again after loading",
                stacklevel=2,
            )

    def _adopt(self, booster: Booster, y: Any = None) -> None:
        super()._adopt(booster)
        self.__dict__.pop("calibration_residuals_", None)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The coefficient of determination, R²."""
        predicted = self.predict(X, offset)
        weights = _weights(sample_weight, len(predicted))
        with within("label"):
            truth = np.where(weights > 0, to_floats(y, len(predicted)), 0)
            for row in np.flatnonzero(~np.isfinite(truth)):
                raise DataError(f"row {row}: {truth[row]} is not finite")
        unexplained = np.average((truth - predicted) ** 2, weights=weights)
        spread = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
        return float(1 - unexplained / spread if spread else unexplained == 0)


class Classifier(ClassifierMixin, _Estimator):
    """Predicts a class. Labels may be whole numbers, booleans or text.

    It takes Boskage's parameters by name, and `categorical` as `Dataset` does. One that is left as
    `None` is chosen when fitting; `booster_.params` shows the choice.
    """

    __module__ = "boskage"
    _OBJECTIVES = ("logistic", "softmax", "one_vs_all")

    def _labels(self, y: Any) -> Any:
        with within("label"):
            levels = getattr(getattr(y, "dtype", None), "categories", None)
            if getattr(levels, "inferred_type", None) == "interval":
                raise DataError("intervals cannot be classes; pass y.astype(str) or its codes")
            return to_column(y).to_categories()

    def _objective(self, data: Dataset, params: dict[str, Any]) -> str:
        return data._native.classifier_objective(params)

    def _adopt(self, booster: Booster, y: Any = None) -> None:
        super()._adopt(booster)
        classes = booster.classes or [0, 1]
        dtype = getattr(y, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind == "f" and not isinstance(classes[-1], str):
            self.classes_ = np.array(classes, dtype=np.float64)
        else:
            is_uniform = np.array(classes).tolist() == classes and not isinstance(classes[-1], str)
            self.classes_ = np.array(classes, dtype=None if is_uniform else object)

    def predict_proba(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        chances = self._predict(X, offset)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    def decision_function(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """The margins: for two classes, one for each row, which is positive for the second class."""
        margins = self._predict(X, offset, "margin")
        return margins[:, 1] - margins[:, 0] if margins.shape[1:] == (2,) else margins

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The likeliest class for each row."""
        likeliest = self.predict_proba(X, offset).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of rows whose class is predicted correctly."""
        predicted = self.predict(X, offset)
        truth, weights = to_array(y).ravel(), _weights(sample_weight, len(predicted))
        if len(truth) != len(predicted):
            raise DataError(f"there are {len(truth)} labels for {len(predicted)} rows")
        is_right = predicted.astype(object) == truth.astype(object)
        # A class that training never saw is simply wrong, but a label of another type is a mistake.
        kinds = {isinstance(label, str) for label in self.classes_}
        for row in np.flatnonzero(~is_right & (weights > 0)):
            if isinstance(truth[row], str) not in kinds or truth[row] is None or truth[row] != truth[row]:
                raise DataError(f"label, row {row}: {truth[row]!r} is not like the classes {self.classes_}")
        return float(np.average(is_right, weights=weights))
