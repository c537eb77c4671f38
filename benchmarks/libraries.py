"""Equivalent training calls for Boskage and the libraries that it is compared with.

Each `fit_*` function trains a model, and returns the function that predicts with it. It imports its own
library, so that only the libraries under test need to be installed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

Predict = Callable[[Any], Any]
Params = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """What to train, in terms that are independent of the library."""

    classes: int
    """The number of classes, or 1 for regression."""
    growth: str
    """Either "depth" for depth-wise growth, or "leaf" for leaf-wise growth."""
    rounds: int
    device: str
    threads: int
    everyday: bool = False
    """Whether to use settings that are closer to everyday use: smaller trees, at least 20 rows per leaf,
    80% of the rows and columns, row weights and a validation set."""

    @property
    def max_depth(self) -> int:
        return 6 if self.everyday else 8

    @property
    def max_leaves(self) -> int:
        return 31 if self.everyday else 255

    @property
    def min_leaf_rows(self) -> int:
        return 20 if self.everyday else 1

    @property
    def sample_fraction(self) -> float:
        return 0.8 if self.everyday else 1.0

    def objective(self, regression: str, binary: str, multiclass: str) -> str:
        """Picks from a library's names for the three objectives."""
        return {1: regression, 2: binary}.get(self.classes, multiclass)

    def growth_params(self, depth_wise: Params, leaf_wise: Params) -> Params:
        return depth_wise if self.growth == "depth" else leaf_wise

    def multiclass_params(self, class_count_name: str) -> Params:
        return {class_count_name: self.classes} if self.classes > 2 else {}


@dataclass(frozen=True)
class Data:
    x: Any
    y: np.ndarray
    weight: np.ndarray | None = None
    validation_sets: tuple[tuple[Any, np.ndarray], ...] = ()

    def head(self, rows: int) -> "Data":
        weight = None if self.weight is None else self.weight[:rows]
        validation_sets = tuple((x[:rows], y[:rows]) for x, y in self.validation_sets)
        return Data(self.x[:rows], self.y[:rows], weight, validation_sets)


def boskage_params(job: Job) -> Params:
    return {
        "objective": job.objective("squared_error", "logistic", "softmax"),
        "learning_rate": 0.1,
        "reg_lambda": 1.0,
        "min_child_weight": 1.0,
        "min_child_samples": job.min_leaf_rows,
        "max_bin": 255,
        "subsample": job.sample_fraction,
        "colsample_bytree": job.sample_fraction,
        "colsample_bynode": 1.0,
        "device": job.device,
        "n_jobs": job.threads,
        **job.growth_params(
            depth_wise={"grow_policy": "depthwise", "max_depth": job.max_depth, "max_leaves": 0},
            leaf_wise={"grow_policy": "lossguide", "max_depth": 0, "max_leaves": job.max_leaves},
        ),
    }


def fit_boskage(job: Job, data: Data) -> Predict:
    import boskage

    evals = {f"valid{index}": boskage.Dataset(x, y) for index, (x, y) in enumerate(data.validation_sets)}
    training = boskage.Dataset(data.x, data.y, weight=data.weight)
    return boskage.train(boskage_params(job), training, job.rounds, evals=evals).predict


def xgboost_params(job: Job) -> Params:
    """XGBoost has no parameter for the minimum number of rows in a leaf."""
    return {
        "objective": job.objective("reg:squarederror", "binary:logistic", "multi:softprob"),
        "eta": 0.1,
        "lambda": 1.0,
        "min_child_weight": 1.0,
        "max_bin": 255,
        "subsample": job.sample_fraction,
        "colsample_bytree": job.sample_fraction,
        "tree_method": "hist",
        "nthread": job.threads,
        **job.multiclass_params("num_class"),
        **job.growth_params(
            depth_wise={"max_depth": job.max_depth},
            leaf_wise={"grow_policy": "lossguide", "max_depth": 0, "max_leaves": job.max_leaves},
        ),
    }


def fit_xgboost(job: Job, data: Data) -> Predict:
    import xgboost

    matrix = partial(xgboost.QuantileDMatrix, max_bin=255, nthread=job.threads, enable_categorical=True)
    training = matrix(data.x, data.y, weight=data.weight)
    evals = [(matrix(x, y, ref=training), "valid") for x, y in data.validation_sets]
    params = {**xgboost_params(job), "device": job.device}
    model = xgboost.train(params, training, job.rounds, evals=evals, verbose_eval=False)
    predict: Predict = model.inplace_predict
    return predict


def fit_hessboost(job: Job, data: Data) -> Predict:
    import hessboost

    training = hessboost.DMatrix(data.x, data.y, weight=data.weight)
    evals = [(hessboost.DMatrix(x, y), "valid") for x, y in data.validation_sets]
    model = hessboost.train(xgboost_params(job), training, job.rounds, evals=evals, verbose_eval=False)
    return lambda rows: model.predict(hessboost.DMatrix(rows))


def fit_lightgbm(module: str, extra_params: Params, job: Job, data: Data) -> Predict:
    """Trains with LightGBM, or with another `module` that has its interface."""
    library = import_module(module)
    params = {
        "objective": job.objective("regression", "binary", "multiclass"),
        "learning_rate": 0.1,
        "lambda_l2": 1.0,
        "min_sum_hessian_in_leaf": 1.0,
        "min_data_in_leaf": job.min_leaf_rows,
        "feature_fraction": job.sample_fraction,
        "bagging_fraction": job.sample_fraction,
        "bagging_freq": 1 if job.everyday else 0,
        "max_bin": 255,
        "device_type": job.device,
        "num_threads": job.threads,
        "verbose": -1,
        **job.multiclass_params("num_class"),
        **extra_params,
        **job.growth_params(
            depth_wise={"max_depth": job.max_depth, "num_leaves": 2**job.max_depth},
            leaf_wise={"num_leaves": job.max_leaves},
        ),
    }
    training = library.Dataset(data.x, data.y, weight=data.weight, params=params)
    evals = [training.create_valid(x, y) for x, y in data.validation_sets]
    predict: Predict = library.train(params, training, job.rounds, valid_sets=evals).predict
    return predict


def fit_bonsai(job: Job, data: Data) -> Predict:
    import bonsai

    prefix = "cuda_" if job.device == "cuda" else ""
    params = {
        "dispatch.objective_name": job.objective("mse", "logloss", "softmax"),
        "booster.n_iters": job.rounds,
        "booster.learning_rate": 0.1,
        "tree.lambda_l2": 1.0,
        "tree.min_child_hess": 1.0,
        "tree.min_data_in_leaf": job.min_leaf_rows,
        "bin_mapper.max_bin": 255,
        "dispatch.sampler_name": "bernoulli" if job.everyday else "all_rows",
        "sampler.subsample": job.sample_fraction,
        "tree.feature_fraction": job.sample_fraction,
        # bonsai scores a validation set only for early stopping, so turn that on but out of reach.
        "booster.early_stopping_rounds": job.rounds * len(data.validation_sets),
        "parallel.n_threads": job.threads,
        **job.multiclass_params("objective.n_classes"),
        **job.growth_params(
            depth_wise={"dispatch.grower_name": prefix + "depthwise", "tree.max_depth": job.max_depth},
            leaf_wise={
                "dispatch.grower_name": prefix + "leafwise",
                "tree.max_depth": 64,
                "tree.max_leaves": job.max_leaves,
            },
        ),
    }
    validation_set = data.validation_sets[0] if data.validation_sets else None
    model = bonsai.train(params, data.x, data.y, eval_set=validation_set, sample_weight=data.weight)
    predict: Predict = model.predict if job.classes == 1 else model.predict_proba
    return predict


LIBRARIES: dict[str, Callable[[Job, Data], Predict]] = {
    "boskage": fit_boskage,
    "xgboost": fit_xgboost,
    "hessboost": fit_hessboost,
    "lightgbm": partial(fit_lightgbm, "lightgbm", {}),
    "lightgbm-quant": partial(fit_lightgbm, "lightgbm", {"use_quantized_grad": True}),
    "falcata": partial(fit_lightgbm, "falcata", {"quant_mode": "fixedpoint", "cuda_precision": "fp32"}),
    "falcata-quant": partial(fit_lightgbm, "falcata", {"quant_mode": "stochastic", "cuda_precision": "fp32"}),
    "bonsai": fit_bonsai,
}
