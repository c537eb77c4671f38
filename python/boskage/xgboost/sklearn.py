"""XGBoost's estimators for scikit-learn."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.estimator import PairedScore
from boskage._sklearn.conventions import ClassifierMixin, RegressorMixin
from boskage.xgboost._estimator import Span, XGBModel
from boskage.xgboost._matrix import DMatrix

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["XGBClassifier", "XGBModel", "XGBRFClassifier", "XGBRFRegressor", "XGBRanker", "XGBRegressor"]


class XGBRegressor(PairedScore, RegressorMixin, XGBModel):
    """Predicts one amount or several. The parameters are those of `XGBModel`."""

    def __init__(self, *, objective: Any = "reg:squarederror", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class XGBClassifier(PairedScore, ClassifierMixin, XGBModel):
    """Predicts the classes 0, 1, 2 and so on, or several labels. The parameters are those of `XGBModel`."""

    _kind = "classifier"

    def __init__(self, *, objective: Any = "binary:logistic", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _params_for(self, data: DMatrix) -> dict[str, Any]:
        params, classes = self.get_xgb_params(), np.unique(data.get_label())
        if (classes != np.arange(len(classes))).any():
            raise ValueError(
                f"the classes must be 0, 1, 2 and so on, but y holds {classes}; use a LabelEncoder"
            )
        params["objective"] = params.get("objective") or "binary:logistic"
        if len(classes) > 2:
            is_plain = params["objective"] == "multi:softmax"
            params.update(objective="multi:softmax" if is_plain else "multi:softprob", num_class=len(classes))
        return params

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return max(int(self.get_booster()._values["num_class"]), 2)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of their probabilities."""
        return np.arange(self.n_classes_)

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        *,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: Span = None,
    ) -> NDArray[Any]:
        """Each row's likeliest class; for several labels, 0 or 1 for each."""
        scores = self._predict(
            X, validate_features, base_margin, iteration_range, output_margin=output_margin
        )
        link = self.get_booster()._model.link
        if output_margin:
            return scores
        if link == "best_class":
            return scores.astype(np.int32)
        if link == "softmax":
            return np.asarray(scores.argmax(axis=1))
        return (scores > 0.5).astype(np.int64 if scores.ndim == 1 else np.float64)

    def predict_proba(
        self, X: Any, validate_features: bool = True, base_margin: Any = None, iteration_range: Span = None
    ) -> NDArray[Any]:
        """Each class's probability; for several labels, each one's."""
        has_margins = self.get_booster()._model.link == "best_class"
        scores = self._predict(X, validate_features, base_margin, iteration_range, output_margin=has_margins)
        if has_margins:
            shares = scores.astype(np.float64).ravel()
            self.get_booster()._model.native.margins_to_probabilities(shares)
            return shares.reshape(scores.shape).astype(np.float32)
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])


class XGBRanker(XGBModel):
    """Predicts scores that put each query's rows in order. A data frame may hold the queries as `qid`."""

    _kind = "ranker"

    def __init__(self, *, objective: Any = "rank:ndcg", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        group: Any = None,
        *,
        qid: Any = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        eval_group: Sequence[Any] | None = None,
        eval_qid: Sequence[Any] | None = None,
        verbose: bool | int | None = True,
        xgb_model: Any = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> "Self":
        """As `XGBModel.fit`, with each query's size as `group` or each row's query as `qid`.

        A weight belongs to a whole query.
        """
        if not str(self.objective).startswith("rank:"):
            raise ValueError(f"a ranker's objective starts with rank:, unlike {self.objective!r}")
        parts = {
            "group": (group, eval_group),
            "qid": (qid, eval_qid),
            "weight": (sample_weight, sample_weight_eval_set),
            "base_margin": (base_margin, base_margin_eval_set),
        }
        return self._fit(X, y, eval_set, parts, verbose, xgb_model, feature_weights)

    def _matrix(self, X: Any, **parts: Any) -> DMatrix:
        if "qid" in getattr(X, "columns", ()):
            if parts.get("qid") is not None:
                raise ValueError("the queries are both a column of X and the argument qid; keep one")
            X, parts["qid"] = X[[name for name in X.columns if name != "qid"]], X["qid"]
        if "label" not in parts:
            parts.pop("qid", None)
        elif parts.get("group") is None and parts.get("qid") is None:
            raise ValueError("ranking needs the queries of each set, as group or qid")
        return super()._matrix(X, **parts)

    def _measure(self, function: Callable[..., float], scores: NDArray[Any], data: DMatrix) -> float:
        """The mean over the queries. One with a single row scores 1."""
        ends, weights = data.get_uint_info("group_ptr")[1:-1], data.get_weight()
        queries = zip(np.split(data.get_label(), ends), np.split(scores, ends), strict=True)
        values = [function(labels, its) if len(its) > 1 else 1.0 for labels, its in queries]
        return float(np.average(values, weights=weights if len(weights) else None))

    def score(self, X: Any, y: Any) -> float:
        """The last metric, on a data frame that has the column `qid`."""
        functions = [self.eval_metric] if callable(self.eval_metric) else []
        metric = self._as_metric(functions) if functions else None
        return self.get_booster()._results([(self._matrix(X, label=y), "eval")], metric, True)[-1][2]


class _Forest(XGBModel):
    def __init__(
        self,
        *,
        learning_rate: float = 1.0,
        subsample: float = 0.8,
        colsample_bynode: float = 0.8,
        reg_lambda: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            subsample=subsample,
            colsample_bynode=colsample_bynode,
            reg_lambda=reg_lambda,
            **kwargs,
        )

    def get_xgb_params(self) -> dict[str, Any]:
        if self.early_stopping_rounds is not None or self.callbacks is not None:
            raise NotImplementedError("a forest is one round, so it takes no early stopping or callbacks")
        return super().get_xgb_params() | {"num_parallel_tree": super().get_num_boosting_rounds()}

    def get_num_boosting_rounds(self) -> int:
        return 1


class XGBRFRegressor(_Forest, XGBRegressor):
    """A random forest of `n_estimators` trees for amounts, grown as one round."""


class XGBRFClassifier(_Forest, XGBClassifier):
    """A random forest of `n_estimators` trees for classes, grown as one round."""
