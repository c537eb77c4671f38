#!/usr/bin/env python3
"""Compares the accuracy of libraries at their default settings, on real tables.

    quality.py [--libs boskage catboost] [--seeds 3] [unseen | tuning | TABLE...]

The loss is log loss or mean squared error on a random quarter of at most 20,000 rows, averaged over the
seeds. It prints a Markdown table of each library's loss divided by CatBoost's, and its training time.
"""

import argparse
import warnings
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

from everyday_tables import TUNING, UNSEEN
from measuring import print_header, print_row, wall_seconds
from tables import Table

MAX_ROWS = 20_000
# What each library puts before "Classifier" and "Regressor".
CLASS_PREFIXES = {"boskage": "", "xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}
TABLE_GROUPS = {"unseen": list(UNSEEN), "tuning": list(TUNING)}


def default_model(library: str, kind: str, x: pd.DataFrame) -> Any:
    """A library's "Classifier" or "Regressor", set only to be quiet and to read categories."""
    options: dict[str, dict[str, Any]] = {
        "boskage": {},
        "xgboost": {"enable_categorical": True},
        "lightgbm": {"verbose": -1},
        "catboost": {
            "verbose": 0,
            "allow_writing_files": False,
            "cat_features": list(x.select_dtypes("category")),
        },
    }
    model_class = getattr(import_module(library), CLASS_PREFIXES[library] + kind)
    return model_class(**options[library])


def loss_and_seconds(library: str, table: Table, seed: int) -> tuple[float, float]:
    """The held-out loss, and the training time."""
    x, y, task = table
    has_classes = task in ("binary", "multiclass")
    rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
    x, y = x.iloc[rows].reset_index(drop=True), y[rows].astype(int if has_classes else float)
    # Text without missing values is the only form of category that all the libraries accept.
    for name in x.select_dtypes("category"):
        x[name] = x[name].astype(object).fillna("missing").astype(str).astype("category")
    strata = y if has_classes else None
    train_x, test_x, train_y, test_y = train_test_split(x, y, random_state=seed, stratify=strata)

    model = default_model(library, "Classifier" if has_classes else "Regressor", train_x)
    seconds = wall_seconds(lambda: model.fit(train_x, train_y))
    if has_classes:
        return log_loss(test_y, model.predict_proba(test_x)), seconds
    return mean_squared_error(test_y, model.predict(test_x)), seconds


def print_scores(title: str, ratios: np.ndarray, seconds: np.ndarray) -> None:
    print_row([title, *(f"{ratio:.3f} ({time:.2f} s)" for ratio, time in zip(ratios, seconds, strict=True))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["unseen"])
    parser.add_argument("--libs", nargs="+", default=list(CLASS_PREFIXES), choices=CLASS_PREFIXES)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    # CatBoost is the reference, so it always runs, and comes last.
    libraries = [*(library for library in args.libs if library != "catboost"), "catboost"]
    names = [name for given in args.tables for name in TABLE_GROUPS.get(given, [given])]

    print_header(["Table", *libraries])
    all_ratios, all_seconds = [], []
    for name in names:
        table = (TUNING | UNSEEN)[name]()
        runs = [
            [loss_and_seconds(library, table, seed) for library in libraries] for seed in range(args.seeds)
        ]
        losses, seconds = np.mean(runs, axis=0).T
        ratios = losses / losses[-1]
        print_scores(f"`{name}`", ratios, seconds)
        all_ratios.append(ratios)
        all_seconds.append(seconds)
    print_scores("Geometric mean (total)", gmean(all_ratios), np.sum(all_seconds, axis=0))


if __name__ == "__main__":
    main()
