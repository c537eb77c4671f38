"""Equivalent calls for each library's part in the whole jobs of `jobs.py`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from libraries import Params

CLASSES = 50
FOLDS = 5


@dataclass(frozen=True)
class Task:
    """What to train, under Boskage's names."""

    objective: str
    rounds: int
    params: Params = field(default_factory=dict)
    metric: str | None = None
    """It is measured on a fifth of the rows after every round."""


class Rows(NamedTuple):
    x: Any
    y: np.ndarray
    query_ids: np.ndarray | None = None

    def take(self, part: slice | np.ndarray) -> "Rows":
        return Rows(self.x[part], self.y[part], None if self.query_ids is None else self.query_ids[part])


class Library(Protocol):
    """The methods that train return the last value of the task's metric, or NaN if it has none."""

    def dataset(self, rows: Rows, training: Any = None) -> Any:
        """The library's own form of `rows`. For a validation set, it also gets the `training` set."""

    def train(self, task: Task, training: Any, validation: Any = None) -> float: ...

    def cross_validate(self, task: Task, rows: Rows) -> float: ...

    def fit_classifier(self, task: Task, training: Rows, validation: Rows) -> float:
        """Fits the scikit-learn estimator, and predicts the validation rows."""


def logistic_derivatives(y: Any, margin: Any) -> tuple[Any, Any]:
    """The custom loss, for arrays of NumPy or of CuPy."""
    p = 1 / (1 + np.exp(-margin))
    return p - y, p * (1 - p)


def objective_of_dataset(device: str, *, takes_cupy: bool) -> Callable[[np.ndarray, Any], tuple[Any, Any]]:
    """The custom loss for one fit of a library that hands over its margins in NumPy, and its dataset.

    On a GPU it runs in CuPy for every library. The labels are uploaded once, and the derivatives come back
    to the host unless the library `takes_cupy`.
    """
    if device == "cpu":
        return lambda margin, dataset: logistic_derivatives(dataset.get_label(), margin)
    import cupy

    labels_of = cache(lambda dataset: cupy.asarray(dataset.get_label()))

    def objective(margin: np.ndarray, dataset: Any) -> tuple[Any, Any]:
        gradient, hessian = logistic_derivatives(labels_of(dataset), cupy.asarray(margin))
        if takes_cupy:
            return gradient, hessian
        return gradient.astype(np.float32).get(), hessian.astype(np.float32).get()

    return objective


def last_value(history: Mapping[str, Sequence[float]]) -> float:
    """Of the first metric."""
    return float(next(iter(history.values()))[-1])


class Boskage:
    def __init__(self, module: str, device: str, threads: int) -> None:
        self.module, self.device, self.threads = import_module(module), device, threads

    def custom_loss(self) -> Any:
        if self.device == "cuda":
            return self.module.Loss(logistic_derivatives, arrays="cupy")
        return logistic_derivatives

    def params(self, task: Task) -> Params:
        return {
            "objective": self.custom_loss() if task.objective == "custom" else task.objective,
            "min_child_weight": 1.0,
            "device": self.device,
            "n_jobs": self.threads,
            "verbose": 0,
            **task.params,
            **({"grow_policy": "lossguide"} if "max_leaves" in task.params else {}),
            **({"metric": task.metric} if task.metric else {}),
        }

    def dataset(self, rows: Rows, training: Any = None) -> Any:
        return self.module.Dataset(rows.x, rows.y, group=rows.query_ids)

    def train(self, task: Task, training: Any, validation: Any = None) -> float:
        evals = {"valid": validation} if task.metric else None
        model = self.module.train(self.params(task), training, task.rounds, evals=evals)
        return last_value(model.history["valid"]) if task.metric else np.nan

    def cross_validate(self, task: Task, rows: Rows) -> float:
        result = self.module.cv(self.params(task), self.dataset(rows), task.rounds, folds=FOLDS)
        return last_value(result.history["valid"])

    def fit_classifier(self, task: Task, training: Rows, validation: Rows) -> float:
        """Boskage's own estimator chooses its settings, so this uses the one that has XGBoost's."""
        library = XGBoost("boskage.xgboost", self.device, self.threads)
        return library.fit_classifier(task, training, validation)


class XGBoost:
    OBJECTIVES: ClassVar[dict[str, Params]] = {
        "squared_error": {"objective": "reg:squarederror"},
        "quantile": {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
        "logistic": {"objective": "binary:logistic"},
        "softmax": {"objective": "multi:softprob", "num_class": CLASSES},
        "lambdarank": {"objective": "rank:ndcg"},
        "cox": {"objective": "survival:cox"},
        "custom": {},
    }

    def __init__(self, module: str, device: str, threads: int) -> None:
        self.module, self.device, self.threads = import_module(module), device, threads

    def params(self, task: Task) -> Params:
        return {
            "eta": 0.1,
            "max_bin": 255,
            "nthread": self.threads,
            **task.params,
            **self.OBJECTIVES[task.objective],
            **({"device": "cuda"} if self.device == "cuda" else {}),
            **({"grow_policy": "lossguide", "max_depth": 0} if "max_leaves" in task.params else {}),
            **({"eval_metric": task.metric} if task.metric else {}),
        }

    def dataset(self, rows: Rows, training: Any = None) -> Any:
        options = {"max_bin": 255, "nthread": self.threads, "enable_categorical": True}
        return self.module.QuantileDMatrix(rows.x, rows.y, qid=rows.query_ids, ref=training, **options)

    def train(self, task: Task, training: Any, validation: Any = None) -> float:
        history: dict[str, Any] = {}
        options: Params = {}
        if task.objective == "custom":
            options["obj"] = objective_of_dataset(self.device, takes_cupy=True)
        if task.metric:
            options |= {"evals": [(validation, "valid")], "evals_result": history, "verbose_eval": False}
        self.module.train(self.params(task), training, task.rounds, **options)
        return last_value(history["valid"]) if task.metric else np.nan

    def cross_validate(self, task: Task, rows: Rows) -> float:
        """`cv` does not take a `QuantileDMatrix`."""
        table = self.module.cv(
            self.params(task), self.module.DMatrix(rows.x, rows.y), task.rounds, nfold=FOLDS
        )
        return float(np.asarray(table[f"test-{task.metric}-mean"])[-1])

    def classifier_class(self) -> Any:
        return self.module.XGBClassifier

    def fit_classifier(self, task: Task, training: Rows, validation: Rows) -> float:
        model = self.classifier_class()(
            n_estimators=task.rounds,
            learning_rate=0.1,
            device=self.device,
            n_jobs=self.threads,
            **task.params,
        )
        model.fit(training.x, training.y, eval_set=[(validation.x, validation.y)], verbose=False)
        model.predict_proba(validation.x)
        return last_value(model.evals_result()["validation_0"])


class Hessboost(XGBoost):
    def dataset(self, rows: Rows, training: Any = None) -> Any:
        return self.module.DMatrix(rows.x, rows.y, qid=rows.query_ids)

    def classifier_class(self) -> Any:
        return import_module("hessboost.sklearn").HessboostClassifier


class LightGBM:
    """LightGBM, or another `module` that has its interface."""

    OBJECTIVES: ClassVar[dict[str, Params]] = {
        "squared_error": {"objective": "regression"},
        "quantile": {"objective": "quantile", "alpha": 0.5},
        "logistic": {"objective": "binary"},
        "softmax": {"objective": "multiclass", "num_class": CLASSES},
        "lambdarank": {"objective": "lambdarank", "eval_at": [10]},
        "custom": {},
    }
    METRICS: ClassVar[dict[str | None, str]] = {
        "logloss": "binary_logloss",
        "mlogloss": "multi_logloss",
        "ndcg@10": "ndcg",
        "auc": "auc",
        None: "None",
    }

    def __init__(self, module: str, device: str, threads: int) -> None:
        self.module, self.device = import_module(module), device
        # What a dataset needs too. Without `feature_pre_filter`, it serves any number of leaves.
        self.engine = {
            "device_type": device,
            "num_threads": threads,
            "verbose": -1,
            "feature_pre_filter": False,
            **({"quant_mode": "fixedpoint", "cuda_precision": "fp32"} if module == "falcata" else {}),
        }

    def tree_params(self, task: Task) -> Params:
        given = dict(task.params)
        return {
            "num_leaves": given.pop("max_leaves", 0) or 2 ** given["max_depth"],
            "lambda_l2": 1.0,
            "min_sum_hessian_in_leaf": 1.0,
            "min_data_in_leaf": 1,
            "subsample_freq": 1,
            **given,
            **self.engine,
        }

    def params(self, task: Task) -> Params:
        if task.objective not in self.OBJECTIVES:
            raise SystemExit(f"it has no {task.objective} objective")
        params = {**self.OBJECTIVES[task.objective], "metric": self.METRICS[task.metric]}
        if task.objective == "custom":
            params["objective"] = objective_of_dataset(self.device, takes_cupy=False)
        return params | self.tree_params(task)

    def dataset(self, rows: Rows, training: Any = None) -> Any:
        sizes = None if rows.query_ids is None else np.unique(rows.query_ids, return_counts=True)[1]
        return self.module.Dataset(rows.x, rows.y, group=sizes, reference=training, params=dict(self.engine))

    def train(self, task: Task, training: Any, validation: Any = None) -> float:
        history: dict[str, Any] = {}
        evals, callbacks = [validation] if task.metric else None, [self.module.record_evaluation(history)]
        self.module.train(self.params(task), training, task.rounds, evals, callbacks=callbacks)
        return last_value(history["valid_0"]) if task.metric else np.nan

    def cross_validate(self, task: Task, rows: Rows) -> float:
        return last_value(self.module.cv(self.params(task), self.dataset(rows), task.rounds, nfold=FOLDS))

    def fit_classifier(self, task: Task, training: Rows, validation: Rows) -> float:
        model = self.module.LGBMClassifier(n_estimators=task.rounds, **self.tree_params(task))
        model.fit(training.x, training.y, eval_set=[(validation.x, validation.y)])
        model.predict_proba(validation.x)
        return last_value(model.evals_result_["valid_0"])


LIBRARIES: dict[str, type[Boskage | XGBoost | LightGBM]] = {
    "boskage": Boskage,
    "xgboost": XGBoost,
    "hessboost": Hessboost,
    "lightgbm": LightGBM,
    "falcata": LightGBM,
}
