"""`LGBMModel`: what LightGBM's estimators have in common."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.estimator import OpenEstimator
from boskage._compat.features import read_numbers
from boskage._data.indexes import check_index
from boskage._sklearn.conventions import check_has_labels, check_width, seed_from
from boskage.lightgbm._booster import Booster
from boskage.lightgbm._dataset import BorrowingDataset, Dataset
from boskage.lightgbm._metrics import metric_names
from boskage.lightgbm._parameters import own_names, replacing
from boskage.lightgbm.callback import record_evaluation
from boskage.lightgbm.engine import train

if TYPE_CHECKING:
    from typing_extensions import Self

# A list with an entry for each evaluation set, or a mapping from their positions.
PerSet = Sequence[Any] | Mapping[int, Any] | None


class LGBMModel(OpenEstimator):
    """The base of the estimators. `kwargs` are any more of LightGBM's parameters.

    `objective` may be a function of the labels, the margins, and perhaps the weights and the groups. It
    gives the gradients and the hessians.
    """

    __module__ = "boskage.lightgbm"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init__(
        self,
        boosting_type: str = "gbdt",
        num_leaves: int = 31,
        max_depth: int = -1,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        *,
        subsample_for_bin: int = 200_000,
        objective: Any = None,
        class_weight: Any = None,
        min_split_gain: float = 0.0,
        min_child_weight: float = 0.001,
        min_child_samples: int = 20,
        subsample: float = 1.0,
        subsample_freq: int = 0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
        random_state: Any = None,
        n_jobs: int | None = None,
        importance_type: str = "split",
        **kwargs: Any,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: PerSet = None,
        eval_class_weight: PerSet = None,
        eval_init_score: PerSet = None,
        eval_group: PerSet = None,
        eval_metric: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Sequence[Callable[..., Any]] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> "Self":
        """Trains a model, or adds to `init_model`.

        The sets to measure are the pairs of `eval_set`, or else `eval_X` and `eval_y`, which may be tuples of
        several. `eval_metric` adds metrics: names, or functions that take what an objective does and give a
        name, a value and whether higher is better.
        """
        check_has_labels(self, y)
        check_index(X, y=y, sample_weight=sample_weight)
        self._learn_labels(y)
        weight = self._weights(y, sample_weight, self.class_weight)
        data = BorrowingDataset(
            X, self._encoded(y), None, weight, group, init_score, feature_name, categorical_feature
        )
        sets: list[Dataset] = []
        for at, (X_eval, y_eval) in enumerate(_pairs(eval_set, eval_X, eval_y)):
            check_index(X_eval, y=y_eval, eval_sample_weight=_entry(eval_sample_weight, at))
            weight = self._weights(y_eval, _entry(eval_sample_weight, at), _entry(eval_class_weight, at))
            parts = weight, _entry(eval_group, at), _entry(eval_init_score, at)
            is_same = X_eval is X and y_eval is y
            sets.append(data if is_same else BorrowingDataset(X_eval, self._encoded(y_eval), data, *parts))

        metrics = list(eval_metric) if isinstance(eval_metric, list | tuple) else [eval_metric]
        params, history = self._params_for([it for it in metrics if isinstance(it, str)]), dict[str, Any]()
        objective = params["objective"]
        self._Booster: Booster = train(
            params | {"objective": _adapted(objective) if callable(objective) else objective},
            data,
            self.n_estimators,
            sets,
            eval_names,
            [_adapted(it) for it in metrics if callable(it)],
            init_model.booster_ if isinstance(init_model, LGBMModel) else init_model,
            callbacks=[*(callbacks or ()), record_evaluation(history)],
        )
        self._evals_result, self._objective = history, objective
        self._has_names = data._rows.features.names is not None or not isinstance(feature_name, str)
        return self

    def _learn_labels(self, y: Any) -> None:
        """Takes note of any classes."""

    def _encoded(self, y: Any) -> Any:
        return y

    def _default_objective(self) -> str:
        return "regression"

    def _params_for(self, metrics: list[str]) -> dict[str, Any]:
        """The `metrics` come before those of the parameters, or else the objective's own."""
        given = self.get_params() | {"random_state": seed_from(self.random_state)}
        for name in ("class_weight", "importance_type", "n_estimators"):
            del given[name]
        named = own_names(given)
        objective = named.get("objective", self._default_objective())
        usual = self._default_objective() if callable(objective) else objective
        own = {"objective": objective, "metric": [*metrics, *metric_names(named.get("metric", usual))]}
        return replacing(given, own)

    @staticmethod
    def _weights(y: Any, sample_weight: Any, class_weight: Any) -> Any:
        if class_weight is None:
            return sample_weight
        classes, positions, counts = np.unique(np.ravel(y), return_inverse=True, return_counts=True)
        if isinstance(class_weight, Mapping):
            listed, present = set(class_weight), set(classes.tolist())
            if listed - present and present - listed:
                raise ValueError(f"class_weight lists {list(class_weight)}, but the classes are {classes}")
            factors = np.array([class_weight.get(it, 1.0) for it in classes.tolist()])
        elif class_weight == "balanced":
            factors = len(positions) / (len(classes) * counts)
        else:
            raise ValueError(f"class_weight is {class_weight!r}, but must be a mapping or 'balanced'")
        return factors[positions] * (1 if sample_weight is None else read_numbers(sample_weight, np.float64))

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
        """As `Booster.predict`."""
        booster, shape = self.booster_, X.shape if hasattr(X, "shape") else np.asarray(X).shape
        if len(shape) == 2:
            check_width(self, shape[1])
        options = {"validate_features": validate_features, "n_jobs": self.n_jobs, **kwargs}
        return booster.predict(
            X, start_iteration, num_iteration, raw_score, pred_leaf, pred_contrib, **options
        )

    @property
    def booster_(self) -> Booster:
        """The fitted model."""
        self._check_fitted()
        return self._Booster

    @property
    def best_iteration_(self) -> int:
        """The number of rounds that scored best under early stopping; otherwise 0."""
        return self.booster_.best_iteration

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """By set and metric, the values of that round, or else of the last."""
        return self.booster_.best_score

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """Each metric on each set, after every round."""
        self._check_fitted()
        return self._evals_result

    @property
    def objective_(self) -> Any:
        """The objective that it was trained by."""
        self._check_fitted()
        return self._objective

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that it has."""
        return self.booster_.current_iteration()

    n_iter_ = n_estimators_

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self.booster_.num_feature()

    n_features_ = n_features_in_

    @property
    def feature_name_(self) -> list[str]:
        """The names of the columns: `Column_0` and so on, if the table had none."""
        return self.booster_.feature_name()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the columns, if the training table had any."""
        names = self.feature_name_
        if not self._has_names:
            raise AttributeError("the training table had no names of columns")
        return np.array(names, dtype=object)

    @property
    def feature_importances_(self) -> NDArray[Any]:
        """Each column's number of splits, or its total gain, as `importance_type` says."""
        return self.booster_.feature_importance(self.importance_type)


def _pairs(eval_set: Any, eval_X: Any, eval_y: Any) -> list[tuple[Any, Any]]:
    if eval_X is None and eval_y is None:
        return [eval_set] if isinstance(eval_set, tuple) else list(eval_set or ())
    if eval_set is not None or eval_X is None or eval_y is None:
        raise ValueError("give either eval_set, or both eval_X and eval_y")
    return list(zip(eval_X, eval_y, strict=True)) if isinstance(eval_X, tuple) else [(eval_X, eval_y)]


def _entry(parts: PerSet, at: int) -> Any:
    if isinstance(parts, Mapping):
        return parts.get(at)
    if not isinstance(parts, list | tuple | None):
        raise TypeError(
            "the weights, scores or groups of the sets to measure must be a list with an entry for each set, "
            f"not {type(parts).__name__}"
        )
    return parts[at] if parts is not None and at < len(parts) else None


def _adapted(function: Callable[..., Any]) -> Callable[[NDArray[Any], Dataset], Any]:
    """A function in the estimators' form, in that of `train`."""
    count = len(inspect.signature(function).parameters)
    if not 2 <= count <= 4:
        raise TypeError(f"an objective or a metric has {count} parameters, but must have from 2 to 4")
    return lambda scores, data: function(
        *(data.get_label(), scores, data.get_weight(), data.get_group())[:count]
    )
