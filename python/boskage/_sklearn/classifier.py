"""The estimator for binary, multiclass and multi-label classification."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import is_instance, to_array, to_floats, to_numbers
from boskage._data.dataset import Dataset
from boskage._data.indexes import check_index, has_index
from boskage._data.tables import to_labels
from boskage._errors import DataError, ParameterError, within
from boskage._model.booster import Booster
from boskage._sklearn import objectives
from boskage._sklearn.conventions import ClassifierMixin, NotFittedError
from boskage._sklearn.estimator import Estimator

_Method = TypeVar("_Method", bound=Callable[..., Any])


def needs_probabilities(method: _Method) -> _Method:
    """Hides a method from a model without probabilities, since scikit-learn's tools test `hasattr`."""

    class Descriptor:
        def __get__(self, model: Any, owner: type) -> Any:
            is_fitted = hasattr(model, "booster_")
            objective = model.booster_._objective if is_fitted else getattr(model, "objective", None)
            if not objectives.has_probabilities(objective):
                raise AttributeError(
                    f"{objective} gives no probabilities; use decision_function, or logistic"
                )
            return method.__get__(model, owner)

    return cast(_Method, Descriptor())


class Classifier(ClassifierMixin, Estimator):
    """A scikit-learn classifier. Classes may be whole numbers, booleans, text or bytes.

    The constructor takes Boskage's parameters by name, `categorical` as `Dataset` does, and `callbacks` as
    `train` does. A parameter that is left as `None` is chosen from the data, and `booster_.params` shows the
    choice.

    If `y` has several columns of 0 and 1, the task is multi-label classification. `classes_` is then the
    positions of the columns, and every prediction has a column for each.

    Attributes
    ----------
    booster_ : Booster
        The fitted model.
    cv_score_ : dict or None
        The objective's default metric on the rows that the pilot held out, by its name. `None` if the pilot
        did not choose the rounds.
    validation_ : str
        Which rows the fit validated on, and why.
    classes_ : numpy.ndarray
        The classes, in the order of their probabilities.

    Examples
    --------
    >>> import boskage as bk
    >>> birds = {"mass": [3700, 3800, 5000, 5200], "island": ["Dream", "Dream", "Biscoe", "Biscoe"]}
    >>> model = bk.Classifier().fit(birds, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
    >>> model.predict({"mass": [5100], "island": ["Biscoe"]}).tolist()
    ['Gentoo']
    """

    __module__ = "boskage"
    _KIND = "classifier"

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The most likely class of each row or, for multi-label classification, 0 or 1 for each label.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Classifier().fit([[1], [2], [7], [8]], [[1, 0], [1, 0], [1, 1], [0, 1]])
        >>> model.predict([[1], [7]]).tolist()
        [[1, 0], [1, 1]]
        """
        if self._is_multi_label():
            return (self.decision_function(X, offset) > 0).astype(np.int64)
        if not objectives.has_probabilities(self.booster_._objective):
            # Such a model predicts the position of the class itself.
            return np.asarray(self.classes_[self._predict(X, offset).astype(np.intp)])
        return np.asarray(self.classes_[self.predict_proba(X, offset).argmax(axis=1)])

    @needs_probabilities
    def predict_proba(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """The probability of each of `classes_`, for each row.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Classifier().fit([[1], [2], [7], [8]], ["no", "no", "yes", "yes"])
        >>> model.predict_proba([[9]]).round()
        array([[0., 1.]])
        """
        native = self._fitted_booster()._native
        if native.hides_probabilities():
            probabilities = self._predict(X, offset, "margin")
            native.margins_to_probabilities(probabilities.ravel())
        else:
            probabilities = self._predict(X, offset)
        if probabilities.ndim == 1:
            return np.column_stack([1 - probabilities, probabilities])
        return probabilities

    def decision_function(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """The margins. With two classes there is one for each row, which is positive for the second class."""
        margins = self._predict(X, offset, "margin")
        is_two_class_softmax = margins.shape[1:] == (2,) and not self._is_multi_label()
        return margins[:, 1] - margins[:, 0] if is_two_class_softmax else margins

    def calibrate_set(self, X: Any, y: Any, *, offset: Any = None) -> "Classifier":
        """Measures the model's errors for `predict_set`, and returns the estimator.

        These rows must not have been used in `fit`. The calibration becomes part of the model, so files and
        pickles keep it.
        """
        data = self._held_out(X, y, weight=None, offset=offset)._native
        self._replace_model(_native.calibrate_set(self.booster_._native, data, {"n_jobs": self.n_jobs}))
        return self

    def predict_set(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> NDArray[np.bool_]:
        """Conformal sets: whether each of `classes_` is in each row's set. Call `calibrate_set` first.

        If a row comes from the same distribution as the calibration rows, its set holds its class with a
        probability of at least `coverage`. It always holds the most probable class.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Classifier().fit([[1], [2], [7], [8]], ["no", "no", "yes", "yes"])
        >>> model = model.calibrate_set([[0], [2], [9]], ["no", "no", "yes"])
        >>> model.predict_set([[9]], coverage=0.75).tolist()
        [[False, True]]
        """
        booster = self._fitted_booster(X)
        if not booster._native.predicts_sets():
            raise NotFittedError("sets are not calibrated; call calibrate_set with held-out rows")
        sets = booster.predict_set(X, coverage, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        return sets

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy. In multi-label classification, a row is correct only if all its labels are.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Classifier().fit([[1], [2], [7], [8]], ["no", "no", "yes", "yes"])
        >>> model.score([[0], [9]], ["no", "no"])
        0.5
        """
        check_index(X, y=y, sample_weight=sample_weight, offset=offset)
        predicted = self.predict(X, offset)
        weights = _to_weights(sample_weight, len(predicted))
        labels = _to_indicators(y, weights) if predicted.ndim == 2 else to_array(y).ravel()
        if labels.shape != predicted.shape:
            raise DataError(
                f"the labels have the shape {labels.shape}, but the predictions {predicted.shape}"
            )
        if predicted.ndim == 2:
            return float(np.average((predicted == labels).all(axis=1), weights=weights))
        labels = _decode_bytes(labels)
        is_correct = _decode_bytes(predicted) == labels
        self._check_label_types(labels, rows=np.flatnonzero(~is_correct & (weights > 0)))
        return float(np.average(is_correct, weights=weights))

    def _check_label_types(self, labels: NDArray[np.object_], rows: NDArray[np.intp]) -> None:
        """A class that training never saw is just wrong, but a missing or mistyped label is an error."""
        text_or_not = {isinstance(known, str | bytes) for known in self.classes_}
        for row in map(int, rows):
            label = labels[row]
            if isinstance(label, str) not in text_or_not or label is None or label != label:
                raise DataError(
                    f"label, row {row}: {label!r} is not like the classes {self.classes_}", row=row
                )

    def _make_dataset(self, objective: Any, X: Any, y: Any, **arguments: Any) -> Dataset:
        with within("label"):
            categories = getattr(getattr(y, "dtype", None), "categories", None)
            if getattr(categories, "inferred_type", None) == "interval":
                raise DataError("intervals cannot be classes; pass y.astype(str) or its codes")
            columns, _ = to_labels(y)
            if len(columns) == 1:
                y = columns[0].to_categories()
        if len(columns) > 1:
            if callable(objective):
                raise ParameterError("a Classifier takes no loss of your own for several labels; use train")
            _to_indicators(y, arguments["weight"])  # The objectives would also take probabilities.
        return super()._make_dataset(objective, X, y, **arguments)

    def _set_booster(self, booster: Booster, X: Any = None, y: Any = None) -> None:
        super()._set_booster(booster, X, y)
        self.classes_ = _classes_like(y, booster)

    def _is_multi_label(self) -> bool:
        booster = self._fitted_booster()
        return booster._native.outputs() > 1 and booster.classes is None

    def _more_tags(self) -> dict[str, Any]:
        return {"multioutput": True, "multilabel": True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


def _classes_like(y: Any, booster: Booster) -> NDArray[Any]:
    """The model's classes in the type of `y`. A model stores bytes as text, and whole floats as integers."""
    classes = booster.classes
    if classes is None:
        return np.array(range(max(booster._native.outputs(), 2)))
    if isinstance(classes[-1], str):  # Text is sorted after numbers.
        return np.array([label.encode() for label in classes] if _holds_bytes(y) else classes, dtype=object)
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "f":
        return np.array(classes, dtype=np.float64)
    fit_one_dtype = np.array(classes).tolist() == classes
    return np.array(classes, dtype=None if fit_one_dtype else object)


def _holds_bytes(y: Any) -> bool:
    values = np.asarray(y[:1]) if is_instance(y, "pandas", "Categorical") else y
    if isinstance(values, list | tuple | np.ndarray) or has_index(values):
        first_row = to_array(getattr(values, "iloc", values)[:1])
        return any(isinstance(label, bytes) for label in first_row.flat)
    # Reading a Dask or Arrow column would take a computation or a copy, so its type must tell.
    type_name = str(getattr(y, "type", getattr(y, "dtype", "")))
    return "binary" in type_name.lower() or type_name.startswith("|S")


def _decode_bytes(labels: NDArray[Any]) -> NDArray[np.object_]:
    objects = labels.astype(object)
    if labels.dtype.kind not in "OS":
        return objects
    texts = (label.decode(errors="replace") if isinstance(label, bytes) else label for label in objects)
    return np.fromiter(texts, object, len(objects))


def _to_indicators(y: Any, sample_weight: Any) -> NDArray[np.float64]:
    """The labels of a multi-label task, which must be 0 or 1 in every row that has weight."""
    with within("label"):
        labels = to_numbers(y)
    has_weight = _to_weights(sample_weight, len(labels)) > 0
    matrix = labels.reshape(len(labels), -1)
    invalid = np.argwhere(~np.isin(matrix, (0, 1)) & has_weight[:, None])
    if len(invalid):
        row, column = invalid[0].tolist()
        message = f"label, row {row}: {matrix[row, column]} is not 0 or 1, as each of several labels must be"
        raise DataError(message, row=row)
    return labels


def _to_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    with within("weight"):
        weights = np.ones(rows) if sample_weight is None else to_floats(sample_weight, rows)
        if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
            raise DataError("weights must be finite and not negative, and some must be above zero")
    return weights
