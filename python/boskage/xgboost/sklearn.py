"""XGBoost's scikit-learn estimators."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.estimator import IndexCheckedScore
from boskage._distributed.team import team
from boskage._sklearn.conventions import ClassifierMixin, RegressorMixin
from boskage.xgboost._booster import Booster
from boskage.xgboost._estimator import EstimatorBase, IterationRange
from boskage.xgboost._matrix import DMatrix
from boskage.xgboost.training import train

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["XGBClassifier", "XGBModel", "XGBRFClassifier", "XGBRFRegressor", "XGBRanker", "XGBRegressor"]


class XGBModel(EstimatorBase):
    """The base class of the estimators.

    A parameter that is `None` has XGBoost's default, and `kwargs` are any more of XGBoost's parameters.
    `objective` may be a function `f(y, margin) -> (gradient, hessian)`, and `eval_metric` may hold functions
    `f(y, prediction) -> value`. If the rows have weights, those functions also get `sample_weight`.
    """

    __module__ = "boskage.xgboost"

    def _train(self, **arguments: Any) -> Booster:
        # MLflow's autologging replaces the `train` of this module.
        return train(**arguments)


class XGBRegressor(IndexCheckedScore, RegressorMixin, XGBModel):
    """A regressor for one target or several. The parameters are those of `XGBModel`.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> model = xgb.XGBRegressor(n_estimators=50).fit([[1], [2], [8], [9]], [0, 0, 10, 10])
    >>> model.predict([[8.5]]).round(2).tolist()
    [10.0]
    """

    def __init__(self, *, objective: Any = "reg:squarederror", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def _more_tags(self) -> dict[str, Any]:
        return {"multioutput": True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class XGBClassifier(IndexCheckedScore, ClassifierMixin, XGBModel):
    """A classifier for the classes 0, 1, 2 and so on, or for several binary labels.

    The parameters are those of `XGBModel`.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> model = xgb.XGBClassifier().fit([[x] for x in range(30)], [x // 10 for x in range(30)])
    >>> model.predict([[3], [14], [25]]).tolist()
    [0, 1, 2]
    """

    _kind = "classifier"

    def __init__(self, *, objective: Any = "binary:logistic", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def _more_tags(self) -> dict[str, Any]:
        return {"multilabel": True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _training_params(self, data: DMatrix) -> dict[str, Any]:
        params, classes = self.get_xgb_params(), team().unique(data.get_label())
        if (classes != np.arange(len(classes))).any():
            raise ValueError(
                f"the classes must be 0, 1, 2 and so on, but y holds {classes}; use a LabelEncoder"
            )
        params["objective"] = params.get("objective") or "binary:logistic"
        if len(classes) > 2:
            params["num_class"] = len(classes)
            if params["objective"] != "multi:softmax":
                params["objective"] = "multi:softprob"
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
        iteration_range: IterationRange = None,
    ) -> NDArray[Any]:
        """Returns each row's most probable class or, for several labels, 0 or 1 for each."""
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
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: IterationRange = None,
    ) -> NDArray[Any]:
        """Returns the probability of each class or, for several labels, of each label."""
        model = self.get_booster()._model
        # multi:softmax predicts a class, so its probabilities are computed from its margins.
        predicts_class = model.link == "best_class"
        scores = self._predict(
            X, validate_features, base_margin, iteration_range, output_margin=predicts_class
        )
        if predicts_class:
            probabilities = scores.astype(np.float64).ravel()
            model.native.margins_to_probabilities(probabilities)
            return probabilities.reshape(scores.shape).astype(np.float32)
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])


class XGBRanker(XGBModel):
    """Predicts scores that rank the rows of each query. The parameters are those of `XGBModel`.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> X, relevance = [[0], [1], [2]] * 20, [0, 1, 2] * 20
    >>> model = xgb.XGBRanker(n_estimators=5).fit(X, relevance, group=[3] * 20)
    >>> model.predict([[2], [0], [1]]).argsort().tolist()
    [1, 2, 0]
    """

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
        """Like `XGBModel.fit`, with the size of each query as `group`, or each row's query as `qid`.

        A data frame may instead have a column `qid`. There is one weight for each query.
        """
        if not str(self.objective).startswith("rank:"):
            raise ValueError(f"a ranker's objective must start with rank:, but it is {self.objective!r}")
        fields = {
            "group": (group, eval_group),
            "qid": (qid, eval_qid),
            "weight": (sample_weight, sample_weight_eval_set),
            "base_margin": (base_margin, base_margin_eval_set),
        }
        return self._fit(X, y, eval_set, fields, verbose, xgb_model, feature_weights)

    def _to_matrix(self, X: Any, **fields: Any) -> DMatrix:
        if "qid" in getattr(X, "columns", ()):
            if fields.get("qid") is not None:
                raise ValueError("the queries are both a column of X and the argument qid; keep one")
            X, fields["qid"] = X[[name for name in X.columns if name != "qid"]], X["qid"]
        if "label" not in fields:
            # Prediction needs no queries, so the rows may be in any order.
            fields.pop("qid", None)
        elif fields.get("group") is None and fields.get("qid") is None:
            raise ValueError("ranking needs the queries of each set, as group or qid")
        return super()._to_matrix(X, **fields)

    def _call_metric(self, function: Callable[..., float], scores: NDArray[Any], data: DMatrix) -> float:
        """The mean over the queries. A query of one row scores 1."""
        ends, weights = data.get_uint_info("group_ptr")[1:-1], data.get_weight()
        queries = zip(np.split(data.get_label(), ends), np.split(scores, ends), strict=True)
        values = [function(*query) if len(query[0]) > 1 else 1.0 for query in queries]
        return float(np.average(values, weights=weights if len(weights) else None))

    def score(self, X: Any, y: Any) -> float:
        """Returns the value of the last metric. `X` is a data frame that has the column `qid`."""
        metric = self._as_metric([self.eval_metric] if callable(self.eval_metric) else [])
        evals = [(self._to_matrix(X, label=y), "eval")]
        return float(self.get_booster()._evaluate(evals, metric, output_margin=True)[-1].value)


class _RandomForest(XGBModel):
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


class XGBRFRegressor(_RandomForest, XGBRegressor):
    """A random forest regressor. Its `n_estimators` trees are grown as a single round."""


class XGBRFClassifier(_RandomForest, XGBClassifier):
    """A random forest classifier. Its `n_estimators` trees are grown as a single round."""
