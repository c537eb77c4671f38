#!/usr/bin/env python3
"""Compare each loss and way of boosting with the peers that have it, on a real table.

    losses.py [--seeds 5] [--threads 2] [CASE...]

All grow 100 rounds to depth 6, with rate 0.1, L2 1 and a least hessian of 1 in a leaf. Categories are
treated as in XGBoost, which cannot be set otherwise: put in order by their leaf values, with no more
penalty. The loss is on a random quarter of at most 100,000 rows, and is the same formula for all. Both
it and the seconds to fit, loading included, are means over the seeds. A table of under 10,000 rows is
noisy, and gets six times as many. It prints a Markdown table.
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
from tables import TABLES, Table

ROWS = 100_000
ROUNDS = 100
MATCHED = {
    "max_depth": 6,
    "learning_rate": 0.1,
    "reg_lambda": 1.0,
    "min_child_weight": 1.0,
    "max_cat_threshold": 32,
}
PLAIN_CATEGORIES = {"cat_l2": 0, "cat_smooth": MATCHED["reg_lambda"]}
Params = dict[str, Any]
Array = np.ndarray


@dataclass
class Case:
    table: str
    loss: Callable[..., Any]
    """Of the labels and the predictions; for ranking, of the query ids too."""
    boskage: Params
    xgboost: Params | None = None
    lightgbm: Params | None = None
    _: KW_ONLY
    labels: Callable[[pd.DataFrame, Array], Array] = field(default=lambda x, y: y)
    dropped: tuple[str, ...] = ()


def pinball(y: Array, p: Array, levels: list[float]) -> Any:
    error = y[:, None] - p.reshape(len(y), -1)
    return np.maximum(error * levels, error * (np.array(levels) - 1)).mean()


def cox(y: Array, hazard: Array) -> Any:
    order = np.argsort(np.abs(y))
    at_risk = np.cumsum(hazard[order][::-1])[::-1][np.searchsorted(np.abs(y)[order], y[y > 0])]
    return np.mean(np.log(at_risk / hazard[y > 0]))


def aft(y: Array, median: Array) -> Any:
    noise = stats.lognorm(s=1.0, scale=median)
    return -np.where(y > 0, noise.logpdf(np.abs(y)), noise.logsf(np.abs(y))).mean()


def by_query(score: Callable[[Array], float], y: Array, p: Array, query: Array) -> Any:
    """One less the mean `score` of each query's labels in the predicted order. Ties fall at random."""
    ranked = pd.DataFrame({"y": y, "p": p, "query": query}).sort_values("p", ascending=False, kind="stable")
    return 1 - np.mean([score(rows["y"].to_numpy()) for _, rows in ranked.groupby("query")])


def ndcg(y: Array) -> float:
    ours, ideal = (((2 ** it[:10] - 1) / np.log2(np.arange(10) + 2)).sum() for it in (y, np.sort(y)[::-1]))
    return float(ours / ideal) if ideal else 1.0


def average_precision(y: Array) -> float:
    return float((np.cumsum(y) / np.arange(1, len(y) + 1))[y > 0].mean()) if y.any() else 1.0


def named(*objectives: str | None, **params: Any) -> list[Any]:
    """Boskage's, XGBoost's and LightGBM's parameters, where they differ only in the objective's name."""
    return [name and {"objective": name, **params} for name in objectives]


def sizes(x: pd.DataFrame, _: Array) -> Array:
    return np.asarray(x[["x", "y", "z"]])


RMSE, LOG_LOSS, DELTA = metrics.root_mean_squared_error, metrics.log_loss, 500.0
SQUARED = ("squared_error", "reg:squarederror", "regression")
DART = {"booster": "dart", "rate_drop": 0.1, "skip_drop": 0.5}
FOREST = {"subsample": 0.632, "colsample_bynode": 0.8}
VECTOR = {"multi_strategy": "multi_output_tree"}
CASES = {
    "squared_error": Case("diamonds", RMSE, *named(*SQUARED)),
    "squared_log_error": Case(
        "diamonds",
        lambda y, p: RMSE(np.log1p(y), np.log1p(p.clip(0))),
        *named("squared_log_error", "reg:squaredlogerror"),
        labels=lambda x, y: y / 1000,
    ),
    "absolute_error": Case(
        "diamonds", metrics.mean_absolute_error, *named("absolute_error", "reg:absoluteerror", "l1")
    ),
    "mape": Case("diamonds", metrics.mean_absolute_percentage_error, *named("mape", None, "mape")),
    "huber": Case(
        "diamonds",
        lambda y, p: special.huber(DELTA, p - y).mean(),
        {"objective": "huber", "huber_delta": DELTA},
        lightgbm={"objective": "huber", "alpha": DELTA},
    ),
    "pseudo_huber": Case(
        "diamonds",
        lambda y, p: special.pseudo_huber(DELTA, p - y).mean(),
        *named("pseudo_huber", "reg:pseudohubererror", huber_slope=DELTA),
    ),
    "fair": Case(
        "diamonds",
        lambda y, p: DELTA * np.mean(np.abs(p - y) - DELTA * np.log1p(np.abs(p - y) / DELTA)),
        *named("fair", None, "fair", fair_c=DELTA),
    ),
    "quantile": Case(
        "diamonds",
        partial(pinball, levels=[0.9]),
        {"objective": "quantile", "quantile_alpha": 0.9},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
        {"objective": "quantile", "alpha": 0.9},
    ),
    "three quantiles": Case(
        "diamonds",
        partial(pinball, levels=[0.1, 0.5, 0.9]),
        *named("quantile", "reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9]),
    ),
    "expectile": Case(
        "diamonds",
        lambda y, p: np.mean(np.where(y > p, 0.9, 0.1) * (y - p) ** 2),
        *named("expectile", "reg:expectileerror", expectile_alpha=0.9),
    ),
    "poisson": Case(
        "doctor_visits", metrics.mean_poisson_deviance, *named("poisson", "count:poisson", "poisson")
    ),
    "gamma": Case("diamonds", metrics.mean_gamma_deviance, *named("gamma", "reg:gamma", "gamma")),
    "tweedie": Case(
        "medical_costs",
        partial(metrics.mean_tweedie_deviance, power=1.5),
        *named("tweedie", "reg:tweedie", "tweedie"),
    ),
    "three targets": Case("diamonds", RMSE, *named(*SQUARED[:2]), labels=sizes, dropped=("x", "y", "z")),
    "vector leaves": Case(
        "diamonds", RMSE, *named(*SQUARED[:2], **VECTOR), labels=sizes, dropped=("x", "y", "z")
    ),
    "logistic": Case("flights", LOG_LOSS, *named("logistic", "binary:logistic", "binary")),
    "hinge": Case("flights", metrics.zero_one_loss, *named("hinge", "binary:hinge")),
    "cross_entropy_lambda": Case(
        "flights",
        lambda y, p: LOG_LOSS(y, -np.expm1(-p)),
        *named("cross_entropy_lambda", None, "cross_entropy_lambda"),
    ),
    "three labels": Case(
        "doctor_visits",
        lambda y, p: LOG_LOSS(y.ravel(), p.ravel()),
        *named("logistic", "binary:logistic"),
        labels=lambda x, y: (y[:, None] > [0, 4, 10]).astype(float),
    ),
    "softmax": Case("hpc_jobs", LOG_LOSS, *named("softmax", "multi:softprob", "multiclass", num_class=4)),
    "vector softmax": Case("hpc_jobs", LOG_LOSS, *named("softmax", "multi:softprob", num_class=4, **VECTOR)),
    "one_vs_all": Case(
        "hpc_jobs",
        lambda y, p: LOG_LOSS(y, p / p.sum(axis=1, keepdims=True)),
        *named("one_vs_all", None, "multiclassova", num_class=4),
    ),
    "lambdarank": Case("movielens", partial(by_query, ndcg), *named("lambdarank", "rank:ndcg", "lambdarank")),
    "lambdarank_map": Case(
        "movielens",
        partial(by_query, average_precision),
        *named("lambdarank_map", "rank:map"),
        labels=lambda x, y: (y == 4).astype(float),
    ),
    "pairwise": Case("movielens", partial(by_query, ndcg), *named("pairwise", "rank:pairwise")),
    "rank_xendcg": Case("movielens", partial(by_query, ndcg), *named("rank_xendcg", None, "rank_xendcg")),
    "cox": Case("flchain", cox, *named("cox", "survival:cox")),
    "aft": Case("flchain", aft, *named("aft", "survival:aft")),
    "dart": Case("diamonds", RMSE, DART, DART, {"boosting": "dart"}),
    "goss": Case("diamonds", RMSE, {"sampling_method": "goss"}, lightgbm={"data_sample_strategy": "goss"}),
    "forest": Case(
        "diamonds",
        RMSE,
        {"boosting": "forest", "learning_rate": 1, **FOREST},
        lightgbm={"boosting": "rf", "bagging_freq": 1, **FOREST},
    ),
    "extra_trees": Case("diamonds", RMSE, *named(SQUARED[0], None, SQUARED[2], extra_trees=True)),
    "path_smooth": Case("diamonds", RMSE, *named(SQUARED[0], None, SQUARED[2], path_smooth=20)),
}


def fit(library: str, params: Params, x: pd.DataFrame, y: Array, query: Array | None) -> Any:
    """The fitted model's way to predict. The rows are in the order of their queries."""
    if library == "boskage":
        return boskage.train(
            {**params, **PLAIN_CATEGORIES}, boskage.Dataset(x, y, group=query), ROUNDS
        ).predict
    if library == "lightgbm":
        group = None if query is None else np.unique(query, return_counts=True)[1]
        params = {
            **params,
            **PLAIN_CATEGORIES,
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


def measure(case: Case, library: str, seed: int, threads: int) -> tuple[float, float]:
    x, y, task = load(case.table)
    x, y, rng = x.drop(columns=list(case.dropped)), case.labels(x, y), np.random.default_rng(seed)
    query = np.asarray(x.index) if task == "ranking" else np.arange(len(y))
    rows = rng.permutation(len(y))[:ROWS]
    split = GroupShuffleSplit(1, test_size=0.25, random_state=seed).split(rows, groups=query[rows])
    train, test = (rows[part] for part in next(split))
    train = train[np.argsort(query[train], kind="stable")]
    queries = [query[train], query[test]] if task == "ranking" else [None]

    params, train_x = {**MATCHED, **getattr(case, library), "n_jobs": threads, "verbosity": 0}, x.iloc[train]
    start = time.perf_counter()
    predict = fit(library, params, train_x, y[train], queries[0])
    seconds = time.perf_counter() - start
    return case.loss(y[test], np.asarray(predict(x.iloc[test]), float), *queries[1:]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Case | Table | Boskage | XGBoost | LightGBM | Loss over the better | Seconds | Times as fast |")
    print("|---" * 8 + "|")
    for name in args.cases:
        case, results = CASES[name], {}
        seeds = range(args.seeds * (6 if len(load(case.table)[1]) < 10_000 else 1))
        for library in filter(partial(getattr, case), ("boskage", "xgboost", "lightgbm")):
            runs = [measure(case, library, seed, args.threads) for seed in seeds]
            results[library] = np.mean(runs, axis=0)
        losses = [
            f"{results[it][0]:.5g}" if it in results else "" for it in ("boskage", "xgboost", "lightgbm")
        ]
        (loss, seconds), best = results.pop("boskage"), np.min(list(results.values()), axis=0)
        figures = [f"{loss / best[0]:.3f}", f"{seconds:.3f}", f"{best[1] / seconds:.1f}"]
        print("| " + " | ".join([name, case.table, *losses, *figures]) + " |", flush=True)


if __name__ == "__main__":
    main()
