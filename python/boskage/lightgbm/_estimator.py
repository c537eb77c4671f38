"""All of `LGBMModel` but its call of `train`."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.conversion import to_numbers
from boskage._compat.estimator import KwargsEstimator
from boskage._data.indexes import check_index
from boskage._distributed.team import team
from boskage._sklearn.conventions import check_has_labels, check_width, seed_from
from boskage._training.params import as_list
from boskage.lightgbm._booster import Booster
from boskage.lightgbm._dataset import BorrowingDataset, Dataset
from boskage.lightgbm._metrics import metric_names
from boskage.lightgbm._parameters import by_main_name, with_changes
from boskage.lightgbm.callback import record_evaluation

if TYPE_CHECKING:
    from typing_extensions import Self

# A list with an entry for each evaluation set, or a mapping from their positions.
PerSet = Sequence[Any] | Mapping[int, Any] | None


class EstimatorBase(KwargsEstimator):
    if TYPE_CHECKING:
        # Each parameter is an attribute.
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
        self._store_arguments(locals())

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
        """Trains a model, or continues from `init_model`.

        The validation sets are the pairs of `eval_set`; or else `eval_X` and `eval_y`, which may be tuples of
        several. `eval_metric` adds metrics, by name or as functions. A function takes the same arguments as a
        custom objective, and returns `(name, value, is_higher_better)`.
        """
        check_has_labels(self, y)
        check_index(X, y=y, sample_weight=sample_weight)
        self._learn_classes(y)
        weight = _combine_weights(y, sample_weight, self.class_weight)
        data = BorrowingDataset(
            X, self._encode_labels(y), None, weight, group, init_score, feature_name, categorical_feature
        )
        valid_sets: list[Dataset] = []
        for index, (X_eval, y_eval) in enumerate(eval_pairs(eval_set, eval_X, eval_y)):
            weight = entry_for_set(eval_sample_weight, index)
            check_index(X_eval, y=y_eval, eval_sample_weight=weight)
            fields = {
                "weight": _combine_weights(y_eval, weight, entry_for_set(eval_class_weight, index)),
                "group": entry_for_set(eval_group, index),
                "init_score": entry_for_set(eval_init_score, index),
            }
            if X_eval is X and y_eval is y:
                valid_sets.append(data)
            else:
                valid_sets.append(BorrowingDataset(X_eval, self._encode_labels(y_eval), data, **fields))

        params = self._training_params([metric for metric in as_list(eval_metric) if isinstance(metric, str)])
        objective = params["objective"]
        history: dict[str, Any] = {}
        self._Booster: Booster = self._train(
            params=params | {"objective": _adapt_function(objective) if callable(objective) else objective},
            train_set=data,
            num_boost_round=self.n_estimators,
            valid_sets=valid_sets,
            valid_names=eval_names,
            feval=[_adapt_function(metric) for metric in as_list(eval_metric) if callable(metric)],
            init_model=init_model.booster_ if isinstance(init_model, EstimatorBase) else init_model,
            callbacks=[*(callbacks or ()), record_evaluation(history)],
        )
        self._evals_result, self._objective = history, objective
        self._has_names = data._rows.features.names is not None or not isinstance(feature_name, str)
        return self

    @abstractmethod
    def _train(self, **arguments: Any) -> Booster: ...

    def _learn_classes(self, y: Any) -> None:
        """A classifier records the classes that `y` holds."""

    def _encode_labels(self, y: Any) -> Any:
        return y

    def _default_objective(self) -> str:
        return "regression"

    def _training_params(self, metrics: list[str]) -> dict[str, Any]:
        """`metrics` come first, and then those of the parameter `metric` or else the objective's default."""
        given = self.get_params() | {"random_state": seed_from(self.random_state)}
        for name in ("class_weight", "importance_type", "n_estimators"):
            del given[name]
        named = by_main_name(given)
        objective = named.get("objective", self._default_objective())
        # The name of an objective also stands for its metric.
        default_metric = self._default_objective() if callable(objective) else objective
        metrics = [*metrics, *metric_names(named.get("metric", default_metric))]
        return with_changes(given, {"objective": objective, "metric": metrics})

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
        """Like `Booster.predict`."""
        booster = self.booster_
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        if len(shape) == 2:
            check_width(self, shape[1])
        options = {"validate_features": validate_features, "n_jobs": self.n_jobs, **kwargs}
        return booster.predict(
            X, start_iteration, num_iteration, raw_score, pred_leaf, pred_contrib, **options
        )

    @property
    def fitted_(self) -> bool:
        """`True`. Before `fit`, it is not there."""
        self._check_fitted()
        return True

    @property
    def booster_(self) -> Booster:
        """The fitted booster."""
        self._check_fitted()
        return self._Booster

    @property
    def best_iteration_(self) -> int:
        """The number of rounds that scored best under early stopping; otherwise 0."""
        return self.booster_.best_iteration

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """By set and metric, the values at that round, or else at the last."""
        return self.booster_.best_score

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """Each metric on each set, after every round."""
        self._check_fitted()
        return self._evals_result

    @property
    def objective_(self) -> Any:
        """The objective that it was trained with."""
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
            raise AttributeError("the training table had no column names")
        return np.array(names, dtype=object)

    @property
    def feature_importances_(self) -> NDArray[Any]:
        """Each column's number of splits, or its total gain, according to `importance_type`."""
        return self.booster_.feature_importance(self.importance_type)


def eval_pairs(eval_set: Any, eval_X: Any, eval_y: Any) -> list[tuple[Any, Any]]:
    if eval_X is None and eval_y is None:
        return [eval_set] if isinstance(eval_set, tuple) else list(eval_set or ())
    if eval_set is not None or eval_X is None or eval_y is None:
        raise ValueError("give either eval_set, or both eval_X and eval_y")
    return list(zip(eval_X, eval_y, strict=True)) if isinstance(eval_X, tuple) else [(eval_X, eval_y)]


def entry_for_set(per_set: PerSet, index: int) -> Any:
    """The entry for one validation set, or `None`."""
    if isinstance(per_set, Mapping):
        return per_set.get(index)
    if not isinstance(per_set, list | tuple | None):
        raise TypeError(
            "the weights, scores or groups of the validation sets must be a list with an entry for each set, "
            f"not {type(per_set).__name__}"
        )
    return per_set[index] if per_set is not None and index < len(per_set) else None


def _combine_weights(y: Any, sample_weight: Any, class_weight: Any) -> Any:
    """Each row's `sample_weight` times the weight of its class."""
    if class_weight is None:
        return sample_weight
    classes = team().unique(np.ravel(y))
    class_of_row = np.searchsorted(classes, np.ravel(y))
    counts = np.sum(team().gather(np.bincount(class_of_row, minlength=len(classes)).tolist()), axis=0)
    if isinstance(class_weight, Mapping):
        listed, present = set(class_weight), set(classes.tolist())
        if listed - present and present - listed:
            raise ValueError(f"class_weight lists {list(class_weight)}, but the classes are {classes}")
        factors = np.array([class_weight.get(label, 1.0) for label in classes.tolist()])
    elif class_weight == "balanced":
        factors = counts.sum() / (len(classes) * counts)
    else:
        raise ValueError(f"class_weight is {class_weight!r}, but must be a mapping or 'balanced'")
    return factors[class_of_row] * (1 if sample_weight is None else to_numbers(sample_weight, np.float64))


def _adapt_function(function: Callable[..., Any]) -> Callable[[NDArray[Any], Dataset], Any]:
    """Adapts an estimator's custom objective or metric to the signature that `train` calls."""
    count = len(inspect.signature(function).parameters)
    if not 2 <= count <= 4:
        raise TypeError(f"an objective or a metric has {count} parameters, but must have from 2 to 4")

    def adapted(scores: NDArray[Any], data: Dataset) -> Any:
        arguments = data.get_label(), scores, data.get_weight(), data.get_group()
        return function(*arguments[:count])

    return adapted
