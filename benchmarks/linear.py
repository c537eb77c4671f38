#!/usr/bin/env python3
"""Measures linear leaves.

    linear.py accuracy        the RMSE of constant and linear leaves on real tables, compared with LightGBM
    linear.py speed           the seconds to train on the workload `year`, compared with LightGBM
    linear.py extrapolation   what `linear_extrapolation` gains on trends, and loses on extreme inputs

Both libraries grow 31 leaves leaf-wise, with a learning rate of 0.1, an L2 penalty of 1 and at least 20 rows
per leaf. Each keeps its own defaults for linear leaves. `speed` also uses the two tree sizes of race.py.
"""

import argparse
import time
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import boskage
import workloads
from measuring import print_header, print_row
from tables import SERIES, TABLES

PARAMS = {"num_leaves": 31, "learning_rate": 0.1, "lambda_l2": 1.0, "min_data_in_leaf": 20, "verbose": -1}
TABLE_NAMES = ["diamonds", "concrete", "loans", "ames", "wages"]
EXTRAPOLATIONS = [0, 1, 3, 10, 100, np.inf]
ROUNDS = 200


class Split(NamedTuple):
    train_x: Any
    test_x: Any
    train_y: np.ndarray
    test_y: np.ndarray


def rmse(library: Any, split: Split, **extra_params: Any) -> float:
    params = {**PARAMS, **extra_params}
    # LightGBM's dataset must know about linear leaves, to keep the raw values.
    dataset_options = {"params": params} if library is lightgbm else {}
    model = library.train(params, library.Dataset(split.train_x, split.train_y, **dataset_options), ROUNDS)
    return float(root_mean_squared_error(split.test_y, model.predict(split.test_x)))


def random_splits(table: str, count: int) -> list[Split]:
    x, y, _ = TABLES[table]()
    return [Split(*train_test_split(x, y, random_state=seed)) for seed in range(count)]


def compare_accuracy(threads: int) -> None:
    models = ["Boskage, constant", "Boskage, linear", "LightGBM, constant", "LightGBM, linear"]
    print_header(["Table", *models, "Boskage linear / constant", "Boskage linear / LightGBM's better"])
    all_ratios = []
    for table in TABLE_NAMES:
        splits = random_splits(table, count=5)
        errors = [
            np.mean([rmse(library, split, linear_tree=is_linear, n_jobs=threads) for split in splits])
            for library in (boskage, lightgbm)
            for is_linear in (False, True)
        ]
        our_constant, our_linear, *lightgbm_errors = errors
        ratios = [our_linear / our_constant, our_linear / min(lightgbm_errors)]
        all_ratios.append(ratios)
        print_row([table, *(f"{error:.5g}" for error in errors), *np.round(ratios, 3)])
    print("Geometric means of the ratios:", gmean(all_ratios).round(3))


def compare_speed(threads: int) -> None:
    (x, y), (test_x, test_y) = workloads.load("year")
    for tree_size in ({"num_leaves": 256, "max_depth": 8}, {"num_leaves": 255}, {"num_leaves": 31}):
        for library in (boskage, lightgbm):
            params = {**PARAMS, **tree_size, "linear_tree": True, "n_jobs": threads}
            start = time.perf_counter()
            model = library.train(params, library.Dataset(x, y), 100)
            seconds = time.perf_counter() - start
            error = root_mean_squared_error(test_y, model.predict(test_x))
            print(f"{tree_size!s:38}{library.__name__:10}{seconds:7.1f} s   RMSE {error:.4f}", flush=True)


def forecast_splits(series: str) -> list[Split]:
    """Each split trains on the start of a time series, and tests on the next tenth of it."""
    x, y = SERIES[series]()
    splits = []
    for fraction in (0.6, 0.7, 0.8, 0.9):
        end = int(len(y) * fraction)
        past, future = slice(end), slice(end, end + len(y) // 10)
        splits.append(Split(x[past], x[future], y[past], y[future]))
    return splits


def with_extreme_inputs(split: Split) -> Split:
    """Multiplies one number in 1% of the test rows by 100, as a mistake of unit would."""
    rng, test_x = np.random.default_rng(0), split.test_x.copy()
    numeric = test_x.select_dtypes("number").columns
    test_x[numeric] = test_x[numeric].astype(float)
    for row in rng.choice(test_x.index, len(test_x) // 100, replace=False):
        test_x.loc[row, rng.choice(numeric)] *= 100
    return split._replace(test_x=test_x)


def relative_errors(split: Split, threads: int) -> list[float]:
    """For each of `EXTRAPOLATIONS`, the RMSE of linear leaves divided by that of constant leaves."""
    constant_error = rmse(boskage, split, n_jobs=threads)
    return [
        rmse(boskage, split, n_jobs=threads, linear_tree=True, linear_extrapolation=value) / constant_error
        for value in EXTRAPOLATIONS
    ]


def compare_extrapolation(threads: int) -> None:
    scenarios = {
        "Forecasting the next tenth of a series": {series: forecast_splits(series) for series in SERIES},
        "With extreme inputs": {
            table: [with_extreme_inputs(split) for split in random_splits(table, count=2)]
            for table in TABLE_NAMES
        },
    }
    for title, splits_by_name in scenarios.items():
        report = pd.DataFrame(columns=EXTRAPOLATIONS, dtype=float)
        for name, splits in splits_by_name.items():
            report.loc[name] = gmean([relative_errors(split, threads) for split in splits])
        report.loc["geometric mean"] = gmean(report.to_numpy())
        print(f"{title}: the RMSE divided by that of constant leaves\n{report.round(2)}", flush=True)


MEASUREMENTS = {"accuracy": compare_accuracy, "speed": compare_speed, "extrapolation": compare_extrapolation}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurement", choices=MEASUREMENTS)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    MEASUREMENTS[args.measurement](args.threads)


if __name__ == "__main__":
    main()
