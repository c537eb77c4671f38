#!/usr/bin/env python3
"""Compares Boskage on raw tables with other libraries on features that were made by hand.

    raw.py [seen | unseen | TABLE ...] [--seeds N]

Boskage gets the raw frame and no settings. LightGBM and CatBoost get what a careful user would make for them:
parts of dates, words, and early stopping on the last fifth of the training rows. A table in time order is
tested on its last quarter, and any other on a random quarter. All run on one thread.

Each cell is the held-out log loss or squared error, with the seconds of the fit in brackets.
"""

import argparse
import statistics
import time
import warnings
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss, mean_squared_error

import boskage
from measuring import print_header, print_row
from raw_tables import SEEN, UNSEEN, RawTable

MAX_ROWS = 20_000
DATE_PARTS = ("month", "day", "day_of_year", "day_of_week", "hour")
PEERS = ("lightgbm", "catboost")
TABLES = {loader.__name__: [loader] for loader in SEEN + UNSEEN} | {"seen": SEEN, "unseen": UNSEEN}


class Result(NamedTuple):
    loss: float
    seconds: float


def features_by_hand(x: pd.DataFrame, text: tuple[str, ...], training_rows: int) -> pd.DataFrame:
    x = x.copy()
    for name in x.select_dtypes(["datetime", "datetimetz"]):
        parts = {f"{name}_{part}": getattr(x[name].dt, part) for part in DATE_PARTS}
        x = x.assign(**parts, **{name: (x[name] - x[name].min()).dt.total_seconds()})
    for name in text:
        column = x.pop(name).fillna("")
        words = CountVectorizer(max_features=1000, min_df=3, binary=True, ngram_range=(1, 2))
        flags = words.fit(column[:training_rows]).transform(column).toarray().astype(np.int8)
        x = x.join(pd.DataFrame(flags).add_prefix(name))
    for name in x.select_dtypes(exclude=["number", "bool"]):
        x[name] = x[name].fillna("").astype("category")
    return x


def fit_peer(library: str, x: pd.DataFrame, y: np.ndarray) -> Any:
    """Stops early on the last fifth of the rows, and then fits all of them for a little longer."""
    kind, module = "Classifier" if y.dtype == bool else "Regressor", import_module(library)
    params: dict[str, Any]
    if library == "lightgbm":
        estimator = getattr(module, f"LGBM{kind}")
        params = {"learning_rate": 0.03, "colsample_bytree": 0.7, "verbose": -1, "n_jobs": 1}
        stopping: dict[str, Any] = {"callbacks": [module.early_stopping(50, verbose=False)]}
    else:
        estimator = getattr(module, f"CatBoost{kind}")
        params = {"learning_rate": 0.08, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
        params["cat_features"] = list(x.select_dtypes("category"))
        stopping = {"early_stopping_rounds": 50}
    y, cut = y.astype(float), len(y) * 4 // 5
    first = estimator(n_estimators=2000, **params)
    first.fit(x[:cut], y[:cut], eval_set=[(x[cut:], y[cut:])], **stopping)
    return estimator(n_estimators=int(1.15 * first.best_iteration_) + 1, **params).fit(x, y)


def measure(library: str, table: RawTable, seed: int) -> Result:
    x = table.frame.sample(min(len(table.frame), MAX_ROWS), random_state=seed)
    x = (x.sort_values(table.order, kind="stable") if table.order else x).reset_index(drop=True)
    y, cut = x.pop(table.target).to_numpy(), len(x) * 3 // 4
    has_classes, start = y.dtype == bool, time.perf_counter()
    if library == "constant":
        model = (DummyClassifier if has_classes else DummyRegressor)().fit(x[:cut], y[:cut])
    elif library == "boskage":
        model = (boskage.Classifier if has_classes else boskage.Regressor)(n_jobs=1).fit(x[:cut], y[:cut])
    else:
        x = features_by_hand(x, table.text, cut)
        model = fit_peer(library, x[:cut], y[:cut])
    seconds = time.perf_counter() - start
    if has_classes:
        return Result(log_loss(y[cut:], model.predict_proba(x[cut:])), seconds)
    return Result(mean_squared_error(y[cut:], model.predict(x[cut:])), seconds)


def mean_result(library: str, table: RawTable, seeds: int) -> Result:
    return Result(*np.mean([measure(library, table, seed) for seed in range(seeds)], axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", default=["seen"], help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=1, help="the number of samples and splits to average")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    # Importing takes time that is no part of a fit.
    for library in PEERS:
        import_module(library)

    print_header(["Table", "Boskage", "LightGBM", "CatBoost", "A constant", "Over the better", "Speedup"])
    ratios = []
    for loader in (loader for name in args.tables for loader in TABLES[name]):
        table = loader()
        own, lightgbm, catboost = (mean_result(name, table, args.seeds) for name in ("boskage", *PEERS))
        ratios.append(own.loss / min(lightgbm.loss, catboost.loss))
        cells = [f"{loss:.4g} ({seconds:.2f})" for loss, seconds in (own, lightgbm, catboost)]
        constant, speedup = mean_result("constant", table, args.seeds).loss, lightgbm.seconds / own.seconds
        print_row(
            [f"`{loader.__name__}`", *cells, f"{constant:.4g}", f"**{ratios[-1]:.3f}**", f"{speedup:.1f}"]
        )
    mean, worst = statistics.geometric_mean(ratios), max(ratios)
    print(f"\nBoskage's loss over the better other library's: geometric mean {mean:.3f}, worst {worst:.3f}")


if __name__ == "__main__":
    main()
