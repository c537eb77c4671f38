#!/usr/bin/env python3
"""Compare libraries at their default settings on real tables, as a user with no time to tune meets them.

    quality.py [--libs boskage catboost] [--seeds 3] [unseen | tuning | TABLE...]

Loss is log loss or mean squared error on a random quarter of at most 20,000 rows, averaged over the seeds.
It prints a Markdown table of each library's loss over CatBoost's, and its seconds for a fit.
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

from everyday_tables import TUNING, UNSEEN
from tables import Table

ROWS = 20_000
LIBRARIES = {"boskage": "", "xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}
GROUPS = {"unseen": list(UNSEEN), "tuning": list(TUNING)}


def default_model(library: str, classify: bool, x: pd.DataFrame) -> Any:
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
    name = LIBRARIES[library] + ("Classifier" if classify else "Regressor")
    return getattr(__import__(library), name)(**options[library])


def split(table: Table, seed: int) -> tuple[bool, list[Any]]:
    """Whether it has classes; and the training and the test rows, and then their labels."""
    x, y, task = table
    classify = task in ("binary", "multiclass")
    rows = np.random.default_rng(seed).permutation(len(y))[:ROWS]
    x, y = x.iloc[rows].reset_index(drop=True), y[rows].astype(int if classify else float)
    for name in x.select_dtypes("category"):  # The one spelling of categories that every peer takes.
        x[name] = x[name].astype(object).fillna("missing").astype(str).astype("category")
    return classify, train_test_split(x, y, random_state=seed, stratify=y if classify else None)


def score(library: str, table: Table, seed: int) -> tuple[float, float]:
    """The held-out loss, and the seconds of the fit."""
    classify, (train_x, test_x, train_y, test_y) = split(table, seed)
    model, start = default_model(library, classify, train_x), time.perf_counter()
    model.fit(train_x, train_y)
    seconds = time.perf_counter() - start
    if classify:
        return log_loss(test_y, model.predict_proba(test_x)), seconds
    return mean_squared_error(test_y, model.predict(test_x)), seconds


def print_row(name: str, ratios: np.ndarray, seconds: np.ndarray) -> None:
    cells = (f"{ratio:.3f} ({time:.2f} s)" for ratio, time in zip(ratios, seconds, strict=True))
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["unseen"])
    parser.add_argument("--libs", nargs="+", default=list(LIBRARIES), choices=LIBRARIES)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    libraries = [*(it for it in options.libs if it != "catboost"), "catboost"]

    print("| Table |", " | ".join(libraries), "|")
    all_ratios, all_seconds = [], []
    for name in (name for given in options.tables for name in GROUPS.get(given, [given])):
        table = (TUNING | UNSEEN)[name]()
        scores = [[score(it, table, seed) for it in libraries] for seed in range(options.seeds)]
        losses, seconds = np.mean(scores, axis=0).T
        all_ratios.append(losses / losses[-1])
        all_seconds.append(seconds)
        print_row(f"`{name}`", all_ratios[-1], seconds)
    print_row(
        "Geometric mean, and total", np.exp(np.log(all_ratios).mean(axis=0)), np.sum(all_seconds, axis=0)
    )


if __name__ == "__main__":
    main()
