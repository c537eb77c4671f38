"""`XGBModel`: what XGBoost's estimators have in common."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.estimator import OpenEstimator
from boskage._compat.refusals import Lacking
from boskage._model.booster import Path
from boskage._sklearn.conventions import check_has_labels, check_width, seed_from
from boskage.xgboost._booster import Booster, Metric, Objective
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._importances import importances
from boskage.xgboost._matrix import BorrowingMatrix, DMatrix, missing_numbers
from boskage.xgboost._scores import base_scores
from boskage.xgboost.training import train

if TYPE_CHECKING:
    from typing_extensions import Self

Span = tuple[int, int] | None

# An estimator's own parameters, which its booster does not take.
_NOT_FOR_BOOSTER = (
    "callbacks",
    "early_stopping_rounds",
    "enable_categorical",
    "feature_types",
    "feature_weights",
    "importance_type",
    "missing",
    "n_estimators",
    "use_label_encoder",
)


class XGBModel(OpenEstimator):
    """The base of the estimators. A parameter that is `None` has XGBoost's default, and `kwargs` are more.

    `objective` may be `f(y, margin) -> (gradient, hessian)`, and `eval_metric` may hold `f(y, prediction)`.
    Those get any weights as `sample_weight`.
    """

    __module__ = "boskage.xgboost"
    # For the file, which says what kind of estimator wrote it.
    _kind = "regressor"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        max_bin: int | None = None,
        grow_policy: str | None = None,
        learning_rate: float | None = None,
        n_estimators: int | None = None,
        verbosity: int | None = None,
        objective: Any = None,
        booster: str | None = None,
        tree_method: str | None = None,
        n_jobs: int | None = None,
        gamma: float | None = None,
        min_child_weight: float | None = None,
        max_delta_step: float | None = None,
        subsample: float | None = None,
        sampling_method: str | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        scale_pos_weight: float | None = None,
        base_score: Any = None,
        random_state: Any = None,
        missing: float = np.nan,
        num_parallel_tree: int | None = None,
        monotone_constraints: Any = None,
        interaction_constraints: Any = None,
        importance_type: str | None = None,
        device: str | None = None,
        validate_parameters: bool | None = None,
        enable_categorical: bool = True,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
        max_cat_to_onehot: int | None = None,
        max_cat_threshold: int | None = None,
        multi_strategy: str | None = None,
        eval_metric: Any = None,
        early_stopping_rounds: int | None = None,
        callbacks: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self._store(locals())

    @property
    def kwargs(self) -> dict[str, Any]:
        """The parameters that the signature does not name. A change to it holds for the next `fit`."""
        return self._other_params

    @kwargs.setter
    def kwargs(self, params: dict[str, Any]) -> None:
        self._other_params = params

    def set_params(self, **params: Any) -> "Self":
        """Sets parameters. A fitted booster hears of `n_jobs`, `device` and `verbosity` at once."""
        if self.__sklearn_is_fitted__():
            self._Booster.set_param({name: params.get(name) for name in ("n_jobs", "device", "verbosity")})
        return super().set_params(**params)

    def get_xgb_params(self) -> dict[str, Any]:
        """The parameters that are for the booster."""
        params = {name: it for name, it in self.get_params().items() if name not in _NOT_FOR_BOOSTER}
        params["random_state"] = seed_from(self.random_state)
        return {name: it for name, it in params.items() if not callable(it)}

    def get_num_boosting_rounds(self) -> int:
        """How many rounds `fit` adds, unless it stops early."""
        return 100 if self.n_estimators is None else int(self.n_estimators)

    def get_booster(self) -> Booster:
        """The fitted model."""
        self._check_fitted()
        return self._Booster

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        verbose: bool | int | None = True,
        xgb_model: Any = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> "Self":
        """Trains a model, or adds to `xgb_model`. The pairs of `eval_set` are `validation_0` and so on."""
        parts = {
            "weight": (sample_weight, sample_weight_eval_set),
            "base_margin": (base_margin, base_margin_eval_set),
        }
        return self._fit(X, y, eval_set, parts, verbose, xgb_model, feature_weights)

    def _fit(
        self,
        X: Any,
        y: Any,
        eval_set: Sequence[tuple[Any, Any]] | None,
        parts: dict[str, tuple[Any, Sequence[Any] | None]],
        verbose: bool | int | None,
        xgb_model: Any,
        feature_weights: Any,
    ) -> "Self":
        """`parts` are further arguments of a `DMatrix`: the training set's, and one for each other set."""
        check_has_labels(self, y)
        own = {name: part for name, (part, _) in parts.items()}
        feature_weights = self.feature_weights if feature_weights is None else feature_weights
        data, evals = self._matrix(X, label=y, feature_weights=feature_weights, **own), []
        if any(listed is not None and len(listed) != len(eval_set or ()) for _, listed in parts.values()):
            raise ValueError("a list of weights, margins or groups must have one entry for each of eval_set")
        for at, (X_eval, y_eval) in enumerate(eval_set or ()):
            its = {name: None if listed is None else listed[at] for name, (_, listed) in parts.items()}
            is_same = X_eval is X and y_eval is y and all(its[name] is own[name] for name in own)
            evals.append((data if is_same else self._matrix(X_eval, label=y_eval, **its), f"validation_{at}"))

        metrics = list(self.eval_metric) if isinstance(self.eval_metric, list | tuple) else [self.eval_metric]
        names = [it for it in metrics if isinstance(it, str)]
        functions = [it for it in metrics if callable(it)]
        history: dict[str, Any] = {}
        self._Booster: Booster = train(
            self._params_for(data) | {"eval_metric": names or None},
            data,
            self.get_num_boosting_rounds(),
            evals,
            _as_objective(self.objective) if callable(self.objective) else None,
            early_stopping_rounds=self.early_stopping_rounds,
            evals_result=history,
            verbose_eval=verbose,
            xgb_model=xgb_model.get_booster() if isinstance(xgb_model, XGBModel) else xgb_model,
            callbacks=self.callbacks,
            custom_metric=self._as_metric(functions) if functions else None,
        )
        self.__dict__.pop("evals_result_", None)
        if history:
            self.evals_result_ = history
        return self

    def _params_for(self, data: DMatrix) -> dict[str, Any]:
        return self.get_xgb_params()

    def _as_metric(self, functions: list[Callable[..., float]]) -> Metric:
        return lambda scores, data: [(_name(it), self._measure(it, scores, data)) for it in functions]

    def _measure(self, function: Callable[..., float], scores: NDArray[Any], data: DMatrix) -> float:
        weights = data.get_weight()
        return function(data.get_label(), scores, **({"sample_weight": weights} if len(weights) else {}))

    def _matrix(self, X: Any, **parts: Any) -> DMatrix:
        options = {"missing": self.missing, "enable_categorical": self.enable_categorical}
        return BorrowingMatrix(X, feature_types=self.feature_types, **options, **parts)

    def _predict(
        self, X: Any, validate_features: bool, base_margin: Any, iteration_range: Span, **options: bool
    ) -> NDArray[Any]:
        booster, data = self.get_booster(), self._matrix(X, base_margin=base_margin)
        check_width(self, data.num_col())
        if iteration_range is None or iteration_range[1] == 0:
            iteration_range = (0, getattr(booster, "best_iteration", -1) + 1)
        validates = validate_features and data._names is not None
        return booster.predict(data, validate_features=validates, iteration_range=iteration_range, **options)

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        *,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: Span = None,
    ) -> NDArray[Any]:
        """Predicts with the rounds up to the best, unless `iteration_range` picks others."""
        return self._predict(X, validate_features, base_margin, iteration_range, output_margin=output_margin)

    def apply(self, X: Any, iteration_range: Span = None) -> NDArray[Any]:
        """For each row and tree, the number of the leaf where it ends."""
        return self._predict(X, True, None, iteration_range, pred_leaf=True)

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Each metric on each of `eval_set`, after every round."""
        if "evals_result_" not in vars(self):
            raise XGBoostError("there are no results, because fit had no eval_set")
        return self.evals_result_

    def save_model(self, fname: Path) -> None:
        """As `Booster.save_model`."""
        booster = self.get_booster().copy()
        booster._notes.add_missing(missing_numbers(self.missing))
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": self._kind}))
        booster.save_model(fname)

    def load_model(self, fname: Path | bytearray) -> None:
        """Takes its model, its objective and any `missing` from a file, or from the content of one."""
        booster = Booster({"n_jobs": self.n_jobs, "device": self.device}, model_file=fname)
        saved = json.loads(booster.attr("scikit_learn") or "{}")
        if (classes := saved.get("classes_", [])) != list(range(len(classes))):
            raise XGBoostError(
                f"the file's classes are {classes}, but here they must be 0, 1, 2 and so on; load it with "
                "boskage.Classifier.load"
            )
        if (kind := saved.get("_estimator_type", self._kind)) != self._kind:
            raise TypeError(f"the file holds a {kind}, which a {type(self).__name__} cannot load")
        booster.set_attr(scikit_learn=None)
        self._Booster, self.objective = booster, booster._values["objective"]
        if booster._notes.missing and not missing_numbers(self.missing):
            self.missing: float = booster._notes.missing[-1]

    @property
    def best_iteration(self) -> int:
        """The round, from 0, that scored best under early stopping."""
        return self.get_booster().best_iteration

    @property
    def best_score(self) -> float:
        """The score of that round."""
        return self.get_booster().best_score

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the columns, if the training table had any."""
        if (names := self.get_booster().feature_names) is None:
            raise AttributeError("the training table had no names of columns")
        return np.array(names, dtype=object)

    @property
    def feature_importances_(self) -> NDArray[np.float32]:
        """Each column's share of the `importance_type`, which is the mean gain by default."""
        scores = importances(self.get_booster()._model, self.importance_type or "gain")
        return np.asarray(scores / (scores.sum() or 1), np.float32)

    @property
    def intercept_(self) -> NDArray[np.float32]:
        """The `base_score` of each output."""
        return np.array(base_scores(self.get_booster()._model), np.float32)

    coef_ = Lacking("it belongs to gblinear")


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _as_objective(function: Callable[..., tuple[Any, Any]]) -> Objective:
    def objective(margins: NDArray[Any], data: DMatrix) -> tuple[Any, Any]:
        if not len(weights := data.get_weight()):
            return function(data.get_label(), margins)
        if "sample_weight" not in inspect.signature(function).parameters:
            raise ValueError("the rows have weights, so the objective needs a parameter sample_weight")
        return function(data.get_label(), margins, sample_weight=weights)

    return objective
