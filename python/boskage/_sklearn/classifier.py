"""The estimator for classes, and for several yes-or-no labels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from boskage._data.columns import is_instance, to_array, to_floats, to_numbers
from boskage._data.dataset import Dataset, FurtherDataset
from boskage._data.indexes import check_index, has_index
from boskage._data.tables import to_labels
from boskage._errors import DataError, ParameterError, within
from boskage._model.booster import Booster
from boskage._sklearn import objectives
from boskage._sklearn.conventions import ClassifierMixin
from boskage._sklearn.estimator import Estimator

_Method = TypeVar("_Method", bound=Callable[..., Any])


def unless_hinge(method: _Method) -> _Method:
    """Hides the method from a model without probabilities, since scikit-learn's tools ask `hasattr`."""

    class Conditional:
        def __get__(self, model: Any, owner: type) -> Any:
            objective = (
                model.booster_._objective if hasattr(model, "booster_") else getattr(model, "objective", None)
            )
            if not objectives.has_probabilities(objective):
                raise AttributeError("hinge gives no probabilities; use decision_function, or logistic")
            return method.__get__(model, owner)

    return cast(_Method, Conditional())


class Classifier(ClassifierMixin, Estimator):
    """Predicts a class. Labels may be whole numbers, booleans, text or bytes.

    It takes Boskage's parameters by name, `categorical` as `Dataset` does, and `callbacks` as `train`
    does. One that is left as `None` is chosen when fitting; `booster_.params` shows the choice.

    If `y` has several columns of 0 and 1, each is a label that a row may have or lack. `classes_` is
    then their positions, and every prediction has a column for each.
    """

    __module__ = "boskage"
    _KIND = "classifier"

    def _dataset(self, objective: Any, X: Any, y: Any, **others: Any) -> Dataset:
        with within("label"):
            levels = getattr(getattr(y, "dtype", None), "categories", None)
            if getattr(levels, "inferred_type", None) == "interval":
                raise DataError("intervals cannot be classes; pass y.astype(str) or its codes")
            columns, _ = to_labels(y)
            if len(columns) == 1:
                y = columns[0].to_categories()
        if len(columns) > 1:
            if callable(objective):
                raise ParameterError("a Classifier takes no loss of your own for several labels; use train")
            _indicators(y, others["weight"])
        return FurtherDataset(X, y, **others)

    def _adopt(self, booster: Booster, y: Any = None) -> None:
        super()._adopt(booster)
        classes = booster.classes or list(range(max(booster._native.outputs(), 2)))
        dtype = getattr(y, "dtype", None)
        is_text = isinstance(classes[-1], str)
        if is_text and _holds_bytes(y):
            self.classes_ = np.array([label.encode() for label in booster.classes or ()], dtype=object)
        elif booster.classes and isinstance(dtype, np.dtype) and dtype.kind == "f" and not is_text:
            self.classes_ = np.array(classes, dtype=np.float64)
        else:
            is_uniform = np.array(classes).tolist() == classes and not is_text
            self.classes_ = np.array(classes, dtype=None if is_uniform else object)

    def _has_several_labels(self) -> bool:
        booster = self._fitted()
        return booster._native.outputs() > 1 and booster.classes is None

    @unless_hinge
    def predict_proba(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        if self._fitted()._native.hides_probabilities():
            chances = self._predict(X, offset, "margin")
            self.booster_._native.margins_to_probabilities(chances.ravel())
        else:
            chances = self._predict(X, offset)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    def decision_function(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """The margins: for two classes, one for each row, which is positive for the second class."""
        margins = self._predict(X, offset, "margin")
        is_pair = margins.shape[1:] == (2,) and not self._has_several_labels()
        return margins[:, 1] - margins[:, 0] if is_pair else margins

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """The likeliest class for each row; or, for several labels, 0 or 1 for each."""
        if self._has_several_labels():
            return (self.decision_function(X, offset) > 0).astype(np.int64)
        if self.booster_._objective == "hinge":
            return np.asarray(self.classes_[self._predict(X, offset).astype(np.intp)])
        return np.asarray(self.classes_[self.predict_proba(X, offset).argmax(axis=1)])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of rows whose class, or whose every label, is predicted correctly."""
        check_index(X, y=y, sample_weight=sample_weight, offset=offset)
        predicted = self.predict(X, offset)
        weights = _weights(sample_weight, len(predicted))
        truth = _indicators(y, weights) if predicted.ndim == 2 else to_array(y).ravel()
        if truth.shape != predicted.shape:
            raise DataError(f"the labels have the shape {truth.shape}, but the predictions {predicted.shape}")
        if predicted.ndim == 2:
            return float(np.average((predicted == truth).all(axis=1), weights=weights))
        predicted, truth = _decoded(predicted), _decoded(truth)
        is_right = predicted == truth
        # A class that training never saw is simply wrong, but a label of another type is a mistake.
        kinds = {isinstance(label, str | bytes) for label in self.classes_}
        for row in np.flatnonzero(~is_right & (weights > 0)):
            if isinstance(truth[row], str) not in kinds or truth[row] is None or truth[row] != truth[row]:
                raise DataError(f"label, row {row}: {truth[row]!r} is not like the classes {self.classes_}")
        return float(np.average(is_right, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


def _holds_bytes(y: Any) -> bool:
    """Models hold such labels as text, but predictions must compare equal to them."""
    values = np.asarray(y[:1]) if is_instance(y, "pandas", "Categorical") else y
    if isinstance(values, list | tuple | np.ndarray) or has_index(values):
        return any(isinstance(label, bytes) for label in to_array(getattr(values, "iloc", values)[:1]).flat)
    # Reading a Dask or Arrow column would take a copy or a computation, so its type must tell.
    kind = str(getattr(y, "type", getattr(y, "dtype", "")))
    return "binary" in kind.lower() or kind.startswith("|S")


def _decoded(labels: NDArray[Any]) -> NDArray[np.object_]:
    if labels.dtype.kind not in "OS":
        return labels.astype(object)
    texts = (it.decode(errors="replace") if isinstance(it, bytes) else it for it in labels.astype(object))
    return np.fromiter(texts, object, len(labels))


def _indicators(y: Any, sample_weight: Any) -> NDArray[np.float64]:
    with within("label"):
        labels = to_numbers(y)
    has_weight = _weights(sample_weight, len(labels)) > 0
    table = labels.reshape(len(labels), -1)
    wrong = np.argwhere(~np.isin(table, (0, 1)) & has_weight[:, None])
    if len(wrong):
        row, column = wrong[0]
        raise DataError(
            f"label, row {row}: {table[row, column]} is not 0 or 1, as each of several labels must be"
        )
    return labels


def _weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    with within("weight"):
        weights = np.ones(rows) if sample_weight is None else to_floats(sample_weight, rows)
        if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
            raise DataError("weights must be finite and not negative, and some must be above zero")
    return weights
