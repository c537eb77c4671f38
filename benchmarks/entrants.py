"""How each library in the race is asked for the same work."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Predict = Callable[[Any], Any]
Options = dict[str, Any]


@dataclass(frozen=True)
class Job:
    classes: int
    growth: str
    rounds: int
    device: str
    threads: int
    everyday: bool = False
    """Smaller trees with 20 rows a leaf, on 80% of the rows and columns, with weights and an
    evaluation set."""

    @property
    def depth(self) -> int:
        return 6 if self.everyday else 8

    @property
    def leaves(self) -> int:
        return 31 if self.everyday else 255

    @property
    def leaf_rows(self) -> int:
        return 20 if self.everyday else 1

    @property
    def share(self) -> float:
        return 0.8 if self.everyday else 1.0

    def objective(self, regression: str, binary: str, multiclass: str) -> str:
        return (regression, binary, multiclass)[min(self.classes, 3) - 1]

    def by_growth(self, depth: Options, leaf: Options) -> Options:
        return depth if self.growth == "depth" else leaf

    def class_count(self, key: str) -> Options:
        return {key: self.classes} if self.classes > 2 else {}


@dataclass(frozen=True)
class Data:
    x: Any
    y: np.ndarray
    weight: np.ndarray | None = None
    evaluations: tuple[tuple[Any, np.ndarray], ...] = ()

    def head(self, rows: int) -> "Data":
        weight = None if self.weight is None else self.weight[:rows]
        evaluations = tuple((x[:rows], y[:rows]) for x, y in self.evaluations)
        return Data(self.x[:rows], self.y[:rows], weight, evaluations)


def boskage_params(job: Job) -> Options:
    return {
        "objective": job.objective("squared_error", "logistic", "softmax"),
        "learning_rate": 0.1, "reg_lambda": 1.0, "min_child_weight": 1.0, "min_child_samples": job.leaf_rows,
        "max_bin": 255, "subsample": job.share, "colsample_bytree": job.share, "colsample_bynode": 1.0,
        "device": job.device, "n_jobs": job.threads,
        **job.by_growth(
            {"grow_policy": "depthwise", "max_depth": job.depth, "max_leaves": 0},
            {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": job.leaves},
        ),
    }  # fmt: skip


def fit_boskage(job: Job, data: Data) -> Predict:
    import boskage

    evals = {f"valid{at}": boskage.Dataset(x, y) for at, (x, y) in enumerate(data.evaluations)}
    training = boskage.Dataset(data.x, data.y, weight=data.weight)
    return boskage.train(boskage_params(job), training, job.rounds, evals=evals).predict


def xgboost_params(job: Job) -> Options:
    """These have no least number of rows in a leaf."""
    return {
        "objective": job.objective("reg:squarederror", "binary:logistic", "multi:softprob"),
        "eta": 0.1, "lambda": 1.0, "min_child_weight": 1.0, "max_bin": 255,
        "subsample": job.share, "colsample_bytree": job.share,
        "tree_method": "hist", "nthread": job.threads, **job.class_count("num_class"),
        **job.by_growth(
            {"max_depth": job.depth}, {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": job.leaves}
        ),
    }  # fmt: skip


def fit_xgboost(module: str, job: Job, data: Data) -> Predict:
    library, params = __import__(module), xgboost_params(job)
    if module == "hessboost":
        training = library.DMatrix(data.x, data.y, weight=data.weight)
        evals = [(library.DMatrix(x, y), "valid") for x, y in data.evaluations]
        model = library.train(params, training, job.rounds, evals=evals, verbose_eval=False)
        return lambda rows: model.predict(library.DMatrix(rows))
    matrix = partial(library.QuantileDMatrix, max_bin=255, nthread=job.threads, enable_categorical=True)
    training = matrix(data.x, data.y, weight=data.weight)
    evals = [(matrix(x, y, ref=training), "valid") for x, y in data.evaluations]
    params["device"] = job.device
    model = library.train(params, training, job.rounds, evals=evals, verbose_eval=False)
    predict: Predict = model.inplace_predict
    return predict


def fit_lightgbm(module: str, extra: Options, job: Job, data: Data) -> Predict:
    library = __import__(module)
    params = {
        "objective": job.objective("regression", "binary", "multiclass"),
        "learning_rate": 0.1, "lambda_l2": 1.0, "min_sum_hessian_in_leaf": 1.0,
        "min_data_in_leaf": job.leaf_rows, "feature_fraction": job.share,
        "bagging_fraction": job.share, "bagging_freq": int(job.everyday),
        "max_bin": 255, "device_type": job.device, "num_threads": job.threads, "verbose": -1,
        **job.class_count("num_class"), **extra,
        **job.by_growth({"max_depth": job.depth, "num_leaves": 2**job.depth}, {"num_leaves": job.leaves}),
    }  # fmt: skip
    training = library.Dataset(data.x, data.y, weight=data.weight, params=params)
    evals = [training.create_valid(x, y) for x, y in data.evaluations]
    predict: Predict = library.train(params, training, job.rounds, valid_sets=evals).predict
    return predict


def fit_bonsai(job: Job, data: Data) -> Predict:
    import bonsai

    grower, prefix = "dispatch.grower_name", "cuda_" if job.device == "cuda" else ""
    params = {
        "dispatch.objective_name": job.objective("mse", "logloss", "softmax"),
        "booster.n_iters": job.rounds, "booster.learning_rate": 0.1, "tree.lambda_l2": 1.0,
        "tree.min_child_hess": 1.0, "tree.min_data_in_leaf": job.leaf_rows, "bin_mapper.max_bin": 255,
        "dispatch.sampler_name": "bernoulli" if job.everyday else "all_rows",
        "sampler.subsample": job.share, "tree.feature_fraction": job.share,
        # It measures an evaluation set only to stop early.
        "booster.early_stopping_rounds": job.rounds * len(data.evaluations),
        "parallel.n_threads": job.threads, **job.class_count("objective.n_classes"),
        **job.by_growth(
            {grower: prefix + "depthwise", "tree.max_depth": job.depth},
            {grower: prefix + "leafwise", "tree.max_depth": 64, "tree.max_leaves": job.leaves},
        ),
    }  # fmt: skip
    evaluation = next(iter(data.evaluations), None)
    model = bonsai.train(params, data.x, data.y, eval_set=evaluation, sample_weight=data.weight)
    predict: Predict = model.predict if job.classes == 1 else model.predict_proba
    return predict


LIBRARIES: dict[str, Callable[[Job, Data], Predict]] = {
    "boskage": fit_boskage,
    "xgboost": partial(fit_xgboost, "xgboost"),
    "hessboost": partial(fit_xgboost, "hessboost"),
    "lightgbm": partial(fit_lightgbm, "lightgbm", {}),
    "lightgbm-quant": partial(fit_lightgbm, "lightgbm", {"use_quantized_grad": True}),
    "falcata": partial(fit_lightgbm, "falcata", {"quant_mode": "fixedpoint", "cuda_precision": "fp32"}),
    "falcata-quant": partial(fit_lightgbm, "falcata", {"quant_mode": "stochastic", "cuda_precision": "fp32"}),
    "bonsai": fit_bonsai,
}
