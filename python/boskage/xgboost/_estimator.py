"""All of `XGBModel` but its call of `train`."""

import inspect
import json
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.estimator import KwargsEstimator
from boskage._model.booster import Path
from boskage._sklearn.conventions import check_has_labels, check_width, seed_from
from boskage._training.params import as_list
from boskage.xgboost._base_score import base_scores
from boskage.xgboost._booster import Booster, Metric, Objective
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import BorrowingMatrix, DMatrix, missing_markers
from boskage.xgboost._parameters import PARAMETERS

if TYPE_CHECKING:
    from typing_extensions import Self

IterationRange = tuple[int, int] | None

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
_DESCRIBE_THE_MODEL = (
    "base_score",
    "booster",
    "multi_strategy",
    "num_class",
    "num_parallel_tree",
    "objective",
)


class EstimatorBase(KwargsEstimator):
    # A saved file records the kind of estimator that wrote it.
    _kind = "regressor"

    if TYPE_CHECKING:
        # Each parameter is an attribute.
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
        self._store_arguments(locals())

    @property
    def kwargs(self) -> dict[str, Any]:
        """The parameters that the signature does not name. Changes apply from the next `fit`."""
        return self._other_params

    @kwargs.setter
    def kwargs(self, params: dict[str, Any]) -> None:
        self._other_params = params

    def set_params(self, **params: Any) -> "Self":
        """Sets parameters. They also reach a fitted booster, except those that say what its model is."""
        if self.__sklearn_is_fitted__():
            skipped = (*_NOT_FOR_BOOSTER, *_DESCRIBE_THE_MODEL)
            changes = {name: value for name, value in params.items() if name not in skipped}
            if "eval_metric" in changes:
                self._Booster._params.pop("eval_metric", None)
                changes["eval_metric"] = [
                    name for name in as_list(changes["eval_metric"]) if isinstance(name, str)
                ]
            if "random_state" in changes:
                changes["random_state"] = seed_from(changes["random_state"])
            self._Booster.set_param({name: value for name, value in changes.items() if name in PARAMETERS})
        return super().set_params(**params)

    def get_xgb_params(self) -> dict[str, Any]:
        """Returns the parameters that are passed on to the booster."""
        params = {name: value for name, value in self.get_params().items() if name not in _NOT_FOR_BOOSTER}
        params["random_state"] = seed_from(self.random_state)
        return {name: value for name, value in params.items() if not callable(value)}

    def get_num_boosting_rounds(self) -> int:
        """Returns the number of rounds that `fit` adds, unless it stops early."""
        return 100 if self.n_estimators is None else int(self.n_estimators)

    def get_booster(self) -> Booster:
        """Returns the fitted booster."""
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
        """Trains a model, or continues from `xgb_model`. The `eval_set`s are `validation_0` and so on."""
        fields = {
            "weight": (sample_weight, sample_weight_eval_set),
            "base_margin": (base_margin, base_margin_eval_set),
        }
        return self._fit(X, y, eval_set, fields, verbose, xgb_model, feature_weights)

    def _fit(
        self,
        X: Any,
        y: Any,
        eval_set: Sequence[tuple[Any, Any]] | None,
        fields: dict[str, tuple[Any, Sequence[Any] | None]],
        verbose: bool | int | None,
        xgb_model: Any,
        feature_weights: Any,
    ) -> "Self":
        """`fields` are more arguments of `DMatrix`: the training set's value, and a list for `eval_set`."""
        check_has_labels(self, y)
        train_fields = {name: value for name, (value, _) in fields.items()}
        eval_fields = {name: values for name, (_, values) in fields.items() if values is not None}
        feature_weights = self.feature_weights if feature_weights is None else feature_weights
        data = self._to_matrix(X, label=y, feature_weights=feature_weights, **train_fields)
        if any(len(values) != len(eval_set or ()) for values in eval_fields.values()):
            raise ValueError("a list of weights, margins or groups must have one entry for each of eval_set")
        evals = []
        for index, (X_eval, y_eval) in enumerate(eval_set or ()):
            own_fields = {name: values[index] for name, values in eval_fields.items()}
            has_same_fields = all(own_fields.get(name) is value for name, value in train_fields.items())
            is_training_set = X_eval is X and y_eval is y and has_same_fields
            matrix = data if is_training_set else self._to_matrix(X_eval, label=y_eval, **own_fields)
            evals.append((matrix, f"validation_{index}"))

        metric_names = [metric for metric in as_list(self.eval_metric) if isinstance(metric, str)]
        metric_functions = [metric for metric in as_list(self.eval_metric) if callable(metric)]
        history: dict[str, Any] = {}
        self._Booster: Booster = self._train(
            params=self._training_params(data) | {"eval_metric": metric_names or None},
            dtrain=data,
            num_boost_round=self.get_num_boosting_rounds(),
            evals=evals,
            obj=_as_objective(self.objective) if callable(self.objective) else None,
            early_stopping_rounds=self.early_stopping_rounds,
            evals_result=history,
            verbose_eval=verbose,
            xgb_model=xgb_model.get_booster() if isinstance(xgb_model, EstimatorBase) else xgb_model,
            callbacks=self.callbacks,
            custom_metric=self._as_metric(metric_functions),
        )
        self.__dict__.pop("evals_result_", None)
        if history:
            self.evals_result_ = history
        return self

    @abstractmethod
    def _train(self, **arguments: Any) -> Booster: ...

    def _training_params(self, data: DMatrix) -> dict[str, Any]:
        return self.get_xgb_params()

    def _as_metric(self, functions: list[Callable[..., float]]) -> Metric | None:
        """Adapts an estimator's custom metrics, if there are any, to the signature that `train` calls."""

        def metric(scores: NDArray[Any], data: DMatrix) -> list[tuple[str, float]]:
            return [(_function_name(each), self._call_metric(each, scores, data)) for each in functions]

        return metric if functions else None

    def _call_metric(self, function: Callable[..., float], scores: NDArray[Any], data: DMatrix) -> float:
        weights = data.get_weight()
        return function(data.get_label(), scores, **({"sample_weight": weights} if len(weights) else {}))

    def _to_matrix(self, X: Any, **fields: Any) -> DMatrix:
        options = {"missing": self.missing, "enable_categorical": self.enable_categorical}
        nthread = self.kwargs.get("nthread", self.n_jobs)
        return BorrowingMatrix(X, feature_types=self.feature_types, nthread=nthread, **options, **fields)

    def _predict(
        self,
        X: Any,
        validate_features: bool,
        base_margin: Any,
        iteration_range: IterationRange,
        **options: bool,
    ) -> NDArray[Any]:
        booster, data = self.get_booster(), self._to_matrix(X, base_margin=base_margin)
        check_width(self, data.num_col())
        iteration_range = self._rounds_or_best(iteration_range)
        validate = validate_features and data._feature_names is not None
        return booster.predict(data, validate_features=validate, iteration_range=iteration_range, **options)

    def _rounds_or_best(self, iteration_range: IterationRange) -> tuple[int, int]:
        booster = self.get_booster()
        if iteration_range is not None and iteration_range[1] != 0:
            return iteration_range
        return 0, 0 if booster._linear else getattr(booster, "best_iteration", -1) + 1

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        *,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: IterationRange = None,
    ) -> NDArray[Any]:
        """Predicts with the rounds up to the best, unless `iteration_range` picks others."""
        return self._predict(X, validate_features, base_margin, iteration_range, output_margin=output_margin)

    def apply(self, X: Any, iteration_range: IterationRange = None) -> NDArray[Any]:
        """Returns the index of the leaf that each row reaches in each tree."""
        return self._predict(X, True, None, iteration_range, pred_leaf=True)

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Returns each metric on each of `eval_set`, after every round."""
        if "evals_result_" not in vars(self):
            raise XGBoostError("there are no results, because fit had no eval_set")
        return self.evals_result_

    def save_model(self, fname: Path) -> None:
        """Like `Booster.save_model`. The file also records `missing` and the kind of estimator."""
        booster = self.get_booster().copy()
        booster._metadata.add_missing_markers(missing_markers(self.missing))
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": self._kind}))
        booster.save_model(fname)

    def load_model(self, fname: Path | bytearray) -> None:
        """Loads the model, its objective and any `missing` from a file, or from the content of a file."""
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
        if booster._linear:
            self.booster = "gblinear"
        if booster._metadata.missing_markers and not missing_markers(self.missing):
            self.missing: float = booster._metadata.missing_markers[-1]

    @property
    def best_iteration(self) -> int:
        """The round that scored best under early stopping, counted from 0."""
        return self.get_booster().best_iteration

    @property
    def best_score(self) -> float:
        """The score of `best_iteration`."""
        return self.get_booster().best_score

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the columns, if the training table had any."""
        if (names := self.get_booster().feature_names) is None:
            raise AttributeError("the training table had no column names")
        return np.array(names, dtype=object)

    @property
    def feature_importances_(self) -> NDArray[np.float32]:
        """Each column's `importance_type`, by default the mean gain, scaled so that they sum to 1."""
        booster = self.get_booster()
        scores = booster._importances(self.importance_type or ("weight" if booster._linear else "gain"))
        return np.asarray(scores / (scores.sum() or 1), np.float32)

    @property
    def intercept_(self) -> NDArray[np.float32]:
        """The `base_score` of each output or, for `gblinear`, its bias."""
        booster = self.get_booster()
        return (
            booster._linear.weights[-1]
            if booster._linear
            else np.array(base_scores(booster._model), np.float32)
        )

    @property
    def coef_(self) -> NDArray[np.float32]:
        """For `gblinear`, the weight of each column; in a row for each output, if there are several."""
        if (linear := self.get_booster()._linear) is None:
            raise AttributeError("only the booster gblinear has coef_")
        weights = linear.weights[:-1].T
        return weights if len(weights) > 1 else weights[0]


def _function_name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _as_objective(function: Callable[..., tuple[Any, Any]]) -> Objective:
    """Adapts an estimator's custom objective to the signature that `train` calls."""

    def objective(margins: NDArray[Any], data: DMatrix) -> tuple[Any, Any]:
        if not len(weights := data.get_weight()):
            return function(data.get_label(), margins)
        if "sample_weight" not in inspect.signature(function).parameters:
            raise ValueError("the rows have weights, so the objective needs a parameter sample_weight")
        return function(data.get_label(), margins, sample_weight=weights)

    return objective
