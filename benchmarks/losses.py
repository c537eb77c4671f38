#!/usr/bin/env python3
"""Compares each objective and boosting method with XGBoost's and LightGBM's, on a real table.

    losses.py [--seeds 5] [--threads 2] [CASE...]

All libraries train 100 rounds to depth 6, with a learning rate of 0.1, an L2 penalty of 1 and a minimum
hessian sum of 1 per leaf. All handle categories in XGBoost's way, which it cannot change: sorted by their
leaf values, with no extra penalty.

One formula scores all libraries, on a random quarter of at most 100,000 rows. The time includes building the
library's dataset. Both are means over the seeds. A table of fewer than 10,000 rows is noisy, so it gets six
times as many seeds. The output is a Markdown table.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy import special, stats
from sklearn import metrics
from sklearn.model_selection import GroupShuffleSplit

import boskage
from measuring import print_header, print_row
from tables import TABLES, Table

LIBRARIES = ["boskage", "xgboost", "lightgbm"]
MAX_ROWS = 100_000
ROUNDS = 100
SHARED_PARAMS = {
    "max_depth": 6,
    "learning_rate": 0.1,
    "reg_lambda": 1.0,
    "min_child_weight": 1.0,
    "max_cat_threshold": 32,
}
XGBOOST_STYLE_CATEGORIES = {"cat_l2": 0, "cat_smooth": SHARED_PARAMS["reg_lambda"]}
Params = dict[str, Any]
Array = np.ndarray


@dataclass
class Case:
    """One row of the report: a table, a loss, and the parameters of each library that takes part."""

    table: str
    loss: Callable[..., Any]
    """A function of the labels and the predictions, and for ranking also of the query ids."""
    boskage: Params
    xgboost: Params | None = None
    lightgbm: Params | None = None
    _: KW_ONLY
    labels: Callable[[pd.DataFrame, Array], Array] = field(default=lambda x, y: y)
    """Derives the labels from the table's features and target."""
    dropped: tuple[str, ...] = ()
    """The features to leave out."""


def pinball_loss(y: Array, predicted: Array, levels: list[float]) -> Any:
    error = y[:, None] - predicted.reshape(len(y), -1)
    return np.maximum(error * levels, error * (np.array(levels) - 1)).mean()


def cox_loss(y: Array, hazard: Array) -> Any:
    """The negative partial log-likelihood per event. A negative label is a censored time."""
    times, is_event = np.abs(y), y > 0
    order = np.argsort(times)
    hazard_from_here_on = np.cumsum(hazard[order][::-1])[::-1]
    hazard_at_risk = hazard_from_here_on[np.searchsorted(times[order], times[is_event])]
    return np.mean(np.log(hazard_at_risk / hazard[is_event]))


def aft_loss(y: Array, median: Array) -> Any:
    """The mean negative log-likelihood of log-normal times. A negative label is a censored time."""
    distribution = stats.lognorm(s=1.0, scale=median)
    return -np.where(y > 0, distribution.logpdf(np.abs(y)), distribution.logsf(np.abs(y))).mean()


def ranking_loss(score: Callable[[Array], float], y: Array, predicted: Array, query: Array) -> Any:
    """1 minus the mean `score` of each query's labels in predicted order. Ties keep the shuffled order."""
    rows = pd.DataFrame({"y": y, "predicted": predicted, "query": query})
    ranked = rows.sort_values("predicted", ascending=False, kind="stable")
    return 1 - np.mean([score(group["y"].to_numpy()) for _, group in ranked.groupby("query")])


def ndcg_at_10(ranked_labels: Array) -> float:
    def dcg(labels: Array) -> float:
        return float(((2 ** labels[:10] - 1) / np.log2(np.arange(10) + 2)).sum())

    ideal = dcg(np.sort(ranked_labels)[::-1])
    return dcg(ranked_labels) / ideal if ideal else 1.0


def average_precision(ranked_labels: Array) -> float:
    precisions = np.cumsum(ranked_labels) / np.arange(1, len(ranked_labels) + 1)
    return float(precisions[ranked_labels > 0].mean()) if ranked_labels.any() else 1.0


def per_library(*objectives: str | None, **params: Any) -> list[Any]:
    """Boskage's, XGBoost's and LightGBM's parameters, if they differ only in the name of the objective.

    A library whose objective is `None`, or is not given, does not take part.
    """
    return [None if name is None else {"objective": name, **params} for name in objectives]


def diamond_dimensions(x: pd.DataFrame, _: Array) -> Array:
    return np.asarray(x[["x", "y", "z"]])


RMSE, LOG_LOSS, DELTA = metrics.root_mean_squared_error, metrics.log_loss, 500.0
SQUARED = ("squared_error", "reg:squarederror", "regression")
DART = {"booster": "dart", "rate_drop": 0.1, "skip_drop": 0.5}
FOREST = {"subsample": 0.632, "colsample_bynode": 0.8}
VECTOR = {"multi_strategy": "multi_output_tree"}
CASES = {
    "squared_error": Case("diamonds", RMSE, *per_library(*SQUARED)),
    "squared_log_error": Case(
        "diamonds",
        lambda y, predicted: RMSE(np.log1p(y), np.log1p(predicted.clip(0))),
        *per_library("squared_log_error", "reg:squaredlogerror"),
        labels=lambda x, y: y / 1000,
    ),
    "absolute_error": Case(
        "diamonds", metrics.mean_absolute_error, *per_library("absolute_error", "reg:absoluteerror", "l1")
    ),
    "mape": Case("diamonds", metrics.mean_absolute_percentage_error, *per_library("mape", None, "mape")),
    "huber": Case(
        "diamonds",
        lambda y, predicted: special.huber(DELTA, predicted - y).mean(),
        {"objective": "huber", "huber_delta": DELTA},
        lightgbm={"objective": "huber", "alpha": DELTA},
    ),
    "pseudo_huber": Case(
        "diamonds",
        lambda y, predicted: special.pseudo_huber(DELTA, predicted - y).mean(),
        *per_library("pseudo_huber", "reg:pseudohubererror", huber_slope=DELTA),
    ),
    "fair": Case(
        "diamonds",
        lambda y, predicted: (
            DELTA * np.mean(np.abs(predicted - y) - DELTA * np.log1p(np.abs(predicted - y) / DELTA))
        ),
        *per_library("fair", None, "fair", fair_c=DELTA),
    ),
    "quantile": Case(
        "diamonds",
        partial(pinball_loss, levels=[0.9]),
        {"objective": "quantile", "quantile_alpha": 0.9},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
        {"objective": "quantile", "alpha": 0.9},
    ),
    "three quantiles": Case(
        "diamonds",
        partial(pinball_loss, levels=[0.1, 0.5, 0.9]),
        *per_library("quantile", "reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9]),
    ),
    "expectile": Case(
        "diamonds",
        lambda y, predicted: np.mean(np.where(y > predicted, 0.9, 0.1) * (y - predicted) ** 2),
        *per_library("expectile", "reg:expectileerror", expectile_alpha=0.9),
    ),
    "poisson": Case(
        "doctor_visits", metrics.mean_poisson_deviance, *per_library("poisson", "count:poisson", "poisson")
    ),
    "gamma": Case("diamonds", metrics.mean_gamma_deviance, *per_library("gamma", "reg:gamma", "gamma")),
    "tweedie": Case(
        "medical_costs",
        partial(metrics.mean_tweedie_deviance, power=1.5),
        *per_library("tweedie", "reg:tweedie", "tweedie"),
    ),
    "three targets": Case(
        "diamonds", RMSE, *per_library(*SQUARED[:2]), labels=diamond_dimensions, dropped=("x", "y", "z")
    ),
    "vector leaves": Case(
        "diamonds",
        RMSE,
        *per_library(*SQUARED[:2], **VECTOR),
        labels=diamond_dimensions,
        dropped=("x", "y", "z"),
    ),
    "logistic": Case("flights", LOG_LOSS, *per_library("logistic", "binary:logistic", "binary")),
    "hinge": Case("flights", metrics.zero_one_loss, *per_library("hinge", "binary:hinge")),
    "cross_entropy_lambda": Case(
        "flights",
        lambda y, predicted: LOG_LOSS(y, -np.expm1(-predicted)),
        *per_library("cross_entropy_lambda", None, "cross_entropy_lambda"),
    ),
    "three labels": Case(
        "doctor_visits",
        lambda y, predicted: LOG_LOSS(y.ravel(), predicted.ravel()),
        *per_library("logistic", "binary:logistic"),
        labels=lambda x, y: (y[:, None] > [0, 4, 10]).astype(float),
    ),
    "softmax": Case(
        "hpc_jobs", LOG_LOSS, *per_library("softmax", "multi:softprob", "multiclass", num_class=4)
    ),
    "vector softmax": Case(
        "hpc_jobs", LOG_LOSS, *per_library("softmax", "multi:softprob", num_class=4, **VECTOR)
    ),
    "one_vs_all": Case(
        "hpc_jobs",
        lambda y, predicted: LOG_LOSS(y, predicted / predicted.sum(axis=1, keepdims=True)),
        *per_library("one_vs_all", None, "multiclassova", num_class=4),
    ),
    "lambdarank": Case(
        "movielens", partial(ranking_loss, ndcg_at_10), *per_library("lambdarank", "rank:ndcg", "lambdarank")
    ),
    "lambdarank_map": Case(
        "movielens",
        partial(ranking_loss, average_precision),
        *per_library("lambdarank_map", "rank:map"),
        labels=lambda x, y: (y == 4).astype(float),
    ),
    "pairwise": Case(
        "movielens", partial(ranking_loss, ndcg_at_10), *per_library("pairwise", "rank:pairwise")
    ),
    "rank_xendcg": Case(
        "movielens", partial(ranking_loss, ndcg_at_10), *per_library("rank_xendcg", None, "rank_xendcg")
    ),
    "cox": Case("flchain", cox_loss, *per_library("cox", "survival:cox")),
    "aft": Case("flchain", aft_loss, *per_library("aft", "survival:aft")),
    "dart": Case("diamonds", RMSE, DART, DART, {"boosting": "dart"}),
    "goss": Case("diamonds", RMSE, {"sampling_method": "goss"}, lightgbm={"data_sample_strategy": "goss"}),
    "forest": Case(
        "diamonds",
        RMSE,
        {"boosting": "forest", "learning_rate": 1, **FOREST},
        lightgbm={"boosting": "rf", "bagging_freq": 1, **FOREST},
    ),
    "extra_trees": Case("diamonds", RMSE, *per_library(SQUARED[0], None, SQUARED[2], extra_trees=True)),
    "path_smooth": Case("diamonds", RMSE, *per_library(SQUARED[0], None, SQUARED[2], path_smooth=20)),
}


def fit(library: str, params: Params, x: pd.DataFrame, y: Array, query: Array | None) -> Any:
    """Trains a model, and returns its prediction function. The rows must be sorted by query."""
    if library == "boskage":
        return boskage.train(
            {**params, **XGBOOST_STYLE_CATEGORIES}, boskage.Dataset(x, y, group=query), ROUNDS
        ).predict
    if library == "lightgbm":
        group = None if query is None else np.unique(query, return_counts=True)[1]
        params = {
            **params,
            **XGBOOST_STYLE_CATEGORIES,
            "num_leaves": 64,
            "min_data_in_leaf": 1,
            "min_data_per_group": 1,
            "verbosity": -1,
        }
        return lightgbm.train(params, lightgbm.Dataset(x, y, group=group), ROUNDS).predict
    labels = {"label": y, "qid": query}
    if params.get("objective") == "survival:aft":
        labels = {"label_lower_bound": np.abs(y), "label_upper_bound": np.where(y > 0, y, np.inf)}
    model = xgboost.train(params, xgboost.QuantileDMatrix(x, enable_categorical=True, **labels), ROUNDS)
    return lambda x: model.predict(xgboost.DMatrix(x, enable_categorical=True))


@cache
def load(table: str) -> Table:
    return TABLES[table]()


def loss_and_seconds(case: Case, library: str, seed: int, threads: int) -> tuple[float, float]:
    """The held-out loss, and the training time."""
    x, y, task = load(case.table)
    y = case.labels(x, y)
    x = x.drop(columns=list(case.dropped))
    is_ranking = task == "ranking"

    # The split keeps queries whole. Outside ranking, each row counts as its own query.
    query = np.asarray(x.index) if is_ranking else np.arange(len(y))
    rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
    splitter = GroupShuffleSplit(1, test_size=0.25, random_state=seed)
    train, test = (rows[part] for part in next(splitter.split(rows, groups=query[rows])))
    train = train[np.argsort(query[train], kind="stable")]

    params = {**SHARED_PARAMS, **getattr(case, library), "n_jobs": threads, "verbosity": 0}
    train_x = x.iloc[train]
    train_query = query[train] if is_ranking else None
    start = time.perf_counter()
    predict = fit(library, params, train_x, y[train], train_query)
    seconds = time.perf_counter() - start

    predicted = np.asarray(predict(x.iloc[test]), float)
    loss = case.loss(y[test], predicted, query[test]) if is_ranking else case.loss(y[test], predicted)
    return loss, seconds


def compare(name: str, seeds: int, threads: int) -> None:
    case = CASES[name]
    _, labels, _ = load(case.table)
    if len(labels) < 10_000:
        seeds *= 6
    losses, seconds = {}, {}
    for library in LIBRARIES:
        if getattr(case, library):
            runs = [loss_and_seconds(case, library, seed, threads) for seed in range(seeds)]
            losses[library], seconds[library] = np.mean(runs, axis=0)

    loss_cells = [f"{losses[library]:.5g}" if library in losses else "" for library in LIBRARIES]
    our_loss, our_seconds = losses.pop("boskage"), seconds.pop("boskage")
    loss_ratio, speedup = our_loss / min(losses.values()), min(seconds.values()) / our_seconds
    print_row([name, case.table, *loss_cells, f"{loss_ratio:.3f}", f"{our_seconds:.3f}", f"{speedup:.1f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    summaries = ["Loss / the better other loss", "Boskage's seconds", "Speedup"]
    print_header(["Case", "Table", "Boskage", "XGBoost", "LightGBM", *summaries])
    for name in args.cases:
        compare(name, args.seeds, args.threads)


if __name__ == "__main__":
    main()
