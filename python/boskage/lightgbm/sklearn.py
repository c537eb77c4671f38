"""LightGBM's estimators for scikit-learn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.estimator import PairedScore
from boskage._sklearn.conventions import ClassifierMixin, RegressorMixin
from boskage.lightgbm._estimator import LGBMModel
from boskage.lightgbm._messages import warn
from boskage.lightgbm._parameters import own_names

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["LGBMClassifier", "LGBMModel", "LGBMRanker", "LGBMRegressor"]


class LGBMRegressor(PairedScore, RegressorMixin, LGBMModel):
    """Predicts an amount. The parameters are those of `LGBMModel`."""


class LGBMClassifier(PairedScore, ClassifierMixin, LGBMModel):
    """Predicts classes, which may be numbers or text. The parameters are those of `LGBMModel`."""

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of their probabilities."""
        self._check_fitted()
        return self._classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    def _learn_labels(self, y: Any) -> None:
        classes = np.unique(np.asarray(y))
        if classes.dtype.kind == "f" and not (np.isfinite(classes).all() and (classes % 1 == 0).all()):
            raise ValueError("the labels are continuous or missing, but classes are whole numbers or text")
        self._classes: NDArray[Any] = classes

    def _encoded(self, y: Any) -> Any:
        labels = np.asarray(y)
        if not np.isin(labels, self._classes).all():
            raise ValueError(f"a set to measure has other labels than the classes, {self._classes}")
        return np.searchsorted(self._classes, labels)

    def _default_objective(self) -> str:
        return "multiclass" if len(self._classes) > 2 else "binary"

    def _params_for(self, metrics: list[str]) -> dict[str, Any]:
        count = len(self._classes)
        stems = [it.removeprefix("binary_").removeprefix("multi_") for it in metrics]
        prefix = "multi_" if count > 2 else "binary_"
        fitting = [
            prefix + it if it in ("logloss", "error") else name
            for it, name in zip(stems, metrics, strict=True)
        ]
        params = super()._params_for(fitting)
        return params | {"num_class": count} if count > 2 else params

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Each row's likeliest class, unless the arguments ask for something else."""
        arguments = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib, validate_features
        scores = self.predict_proba(X, *arguments, **kwargs)
        if raw_score or pred_leaf or pred_contrib or callable(self._objective):
            return scores
        return self._classes[scores[:, : len(self._classes)].argmax(axis=1)]

    def predict_proba(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Each class's probability, unless the arguments ask for something else."""
        arguments = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib, validate_features
        scores = super().predict(X, *arguments, **kwargs)
        if raw_score or pred_leaf or pred_contrib:
            return scores
        if callable(self._objective):
            warn("an objective of your own has no known probabilities, so these are margins")
            return scores
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])

    def decision_function(self, X: Any, **kwargs: Any) -> Any:
        """The margins. Other arguments are as for `predict`."""
        return super().predict(X, raw_score=True, **kwargs)


class LGBMRanker(LGBMModel):
    """Predicts scores that put each query's rows in order. The parameters are those of `LGBMModel`."""

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        *,
        eval_at: Sequence[int] = (1, 2, 3, 4, 5),
        **kwargs: Any,
    ) -> "Self":
        """As `LGBMModel.fit`. `group` has each query's size, and `eval_at` the ranks that NDCG goes to."""
        has_sets = kwargs.get("eval_set") is not None or kwargs.get("eval_X") is not None
        if group is None or (has_sets and kwargs.get("eval_group") is None):
            raise ValueError("ranking needs the queries of each set, as group and eval_group")
        self._eval_at = eval_at
        return super().fit(X, y, sample_weight, init_score, group, **kwargs)

    def _default_objective(self) -> str:
        return "lambdarank"

    def _params_for(self, metrics: list[str]) -> dict[str, Any]:
        params = super()._params_for(metrics)
        return params if "eval_at" in own_names(params) else params | {"eval_at": self._eval_at}
