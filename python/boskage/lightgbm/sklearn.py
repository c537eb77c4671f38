"""LightGBM's scikit-learn estimators."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.estimator import IndexCheckedScore
from boskage._distributed.team import team
from boskage._sklearn.conventions import ClassifierMixin, RegressorMixin
from boskage.lightgbm._booster import Booster
from boskage.lightgbm._estimator import EstimatorBase
from boskage.lightgbm._messages import warn
from boskage.lightgbm._parameters import by_main_name
from boskage.lightgbm.engine import train

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["LGBMClassifier", "LGBMModel", "LGBMRanker", "LGBMRegressor"]
# MLflow's autologging finds the estimators as the subclasses of this name.
_LGBMModelBase = EstimatorBase


class LGBMModel(EstimatorBase):
    """The base class of the estimators. `kwargs` are any more of LightGBM's parameters.

    `objective` may be a function `f(y, margin) -> (gradient, hessian)`. If it has a third and a fourth
    parameter, they get the weights and the groups.
    """

    __module__ = "boskage.lightgbm"

    def _train(self, **arguments: Any) -> Booster:
        # MLflow's autologging replaces the `train` of this module.
        return train(**arguments)


class LGBMRegressor(IndexCheckedScore, RegressorMixin, LGBMModel):
    """A regressor. The parameters are those of `LGBMModel`.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> model = lgb.LGBMRegressor().fit([[1], [2], [8], [9]] * 10, [0, 0, 10, 10] * 10)
    >>> model.predict([[8.5]]).round(2).tolist()
    [10.0]
    """


class LGBMClassifier(IndexCheckedScore, ClassifierMixin, LGBMModel):
    """A classifier, whose classes may be numbers or strings. The parameters are those of `LGBMModel`.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> model = lgb.LGBMClassifier().fit([[x] for x in range(60)], ["low"] * 30 + ["high"] * 30)
    >>> model.predict([[3], [55]]).tolist()
    ['low', 'high']
    """

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of their probabilities."""
        self._check_fitted()
        return self._classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    def _learn_classes(self, y: Any) -> None:
        classes = team().unique(np.asarray(y))
        if classes.dtype.kind == "f" and not (np.isfinite(classes).all() and (classes % 1 == 0).all()):
            raise ValueError("the labels are continuous or missing, but classes are whole numbers or text")
        self._classes: NDArray[Any] = classes

    def _encode_labels(self, y: Any) -> Any:
        labels = np.asarray(y)
        if not np.isin(labels, self._classes).all():
            raise ValueError(f"a validation set has labels that are not among the classes {self._classes}")
        return np.searchsorted(self._classes, labels)

    def _default_objective(self) -> str:
        return "multiclass" if len(self._classes) > 2 else "binary"

    def _training_params(self, metrics: list[str]) -> dict[str, Any]:
        num_class = len(self._classes)
        # As in LightGBM, any spelling of log loss or error rate means the one for this number of classes.
        is_multiclass = num_class > 2 or by_main_name(self.get_params()).get("num_class", 1) > 1
        prefix = "multi_" if is_multiclass else "binary_"
        renamed = {
            old_prefix + stem: prefix + stem
            for stem in ("logloss", "error")
            for old_prefix in ("", "binary_", "multi_")
        }
        params = super()._training_params([renamed.get(name, name) for name in metrics])
        return params | {"num_class": num_class} if num_class > 2 else params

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
        """Returns each row's most probable class, unless the arguments ask for something else."""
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
        """Returns each class's probability, unless the arguments ask for something else."""
        arguments = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib, validate_features
        scores = super().predict(X, *arguments, **kwargs)
        if raw_score or pred_leaf or pred_contrib:
            return scores
        if callable(self._objective):
            warn("a custom objective has no known link to probabilities, so these are margins")
            return scores
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])

    def decision_function(
        self,
        X: Any,
        *,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Returns the margins. Other arguments are as for `predict`."""
        return super().predict(
            X, True, start_iteration, num_iteration, False, False, validate_features, **kwargs
        )


class LGBMRanker(LGBMModel):
    """Predicts scores that rank the rows of each query. The parameters are those of `LGBMModel`.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> X, relevance = [[0], [1], [2]] * 20, [0, 1, 2] * 20
    >>> model = lgb.LGBMRanker(n_estimators=5).fit(X, relevance, group=[3] * 20)
    >>> model.predict([[2], [0], [1]]).argsort().tolist()
    [1, 2, 0]
    """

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
        """Like `LGBMModel.fit`. `group` has the size of each query, and `eval_at` the cutoffs for NDCG."""
        has_sets = kwargs.get("eval_set") is not None or kwargs.get("eval_X") is not None
        if group is None or (has_sets and kwargs.get("eval_group") is None):
            raise ValueError("ranking needs the queries of each set, as group and eval_group")
        self._eval_at = eval_at
        return super().fit(X, y, sample_weight, init_score, group, **kwargs)

    def _default_objective(self) -> str:
        return "lambdarank"

    def _training_params(self, metrics: list[str]) -> dict[str, Any]:
        params = super()._training_params(metrics)
        return params if "eval_at" in by_main_name(params) else params | {"eval_at": self._eval_at}
