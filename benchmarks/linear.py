#!/usr/bin/env python3
"""Measure linear leaves.

    linear.py accuracy        RMSE on real tables, with constant and linear leaves, beside LightGBM
    linear.py speed           seconds to fit the race's `year`, beside LightGBM
    linear.py extrapolation   what `linear_extrapolation` gains on trends and risks on far-out rows

Both libraries grow 31 leaves best-first, with rate 0.1, L2 1 and 20 rows a leaf, and keep their own
defaults for linear leaves. `speed` also takes the two sizes of tree that the race does.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import boskage
import workloads
from tables import SERIES, TABLES

MATCHED = {"num_leaves": 31, "learning_rate": 0.1, "lambda_l2": 1.0, "min_data_in_leaf": 20, "verbose": -1}
ROUNDS = 200
SEEDS = 5
Split = tuple[Any, Any, np.ndarray, np.ndarray]


def rmse(library: Any, split: Split, **params: Any) -> float:
    train_x, test_x, train_y, test_y = split
    params = {**MATCHED, **params}
    options = {"params": params} if library is lightgbm else {}
    model = library.train(params, library.Dataset(train_x, train_y, **options), ROUNDS)
    return float(root_mean_squared_error(test_y, model.predict(test_x)))


def random_splits() -> Iterator[tuple[str, list[Split]]]:
    for name in ("diamonds", "concrete", "loans", "ames", "wages"):
        x, y, _ = TABLES[name]()
        yield name, [tuple(train_test_split(x, y, random_state=seed)) for seed in range(SEEDS)]


def geometric_mean(ratios: Any) -> Any:
    return np.exp(np.log(ratios).mean(axis=0))


def accuracy(threads: int) -> None:
    print(f"{'':10}{'constant':>12}{'linear':>12}{'LightGBM':>12}{'linear':>12}  over ours, over its better")
    ratios = []
    for name, splits in random_splits():
        errors = [
            np.mean([rmse(library, split, linear_tree=linear, n_jobs=threads) for split in splits])
            for library in (boskage, lightgbm)
            for linear in (False, True)
        ]
        ratios.append([errors[1] / errors[0], errors[1] / min(errors[2:])])
        print(
            f"{name:10}" + "".join(f"{error:12.5g}" for error in errors), np.round(ratios[-1], 3), flush=True
        )
    print("geometric means:", geometric_mean(ratios).round(3))


def speed(threads: int) -> None:
    (x, y), (test_x, test_y) = (table[:2] for table in workloads.load("year"))
    for shape in ({"num_leaves": 256, "max_depth": 8}, {"num_leaves": 255}, {"num_leaves": 31}):
        for library in (boskage, lightgbm):
            params = {**MATCHED, **shape, "linear_tree": True, "n_jobs": threads}
            start = time.perf_counter()
            model = library.train(params, library.Dataset(x, y), 100)
            seconds = time.perf_counter() - start
            error = root_mean_squared_error(test_y, model.predict(test_x))
            print(f"{shape!s:38}{library.__name__:10}{seconds:7.1f} s   RMSE {error:.4f}", flush=True)


def with_far_out_rows(split: Split, seed: int) -> Split:
    """One number in 1% of the test rows is a hundred times too great, as after a slip of unit."""
    rng, test_x = np.random.default_rng(seed), split[1].copy()
    numeric = test_x.select_dtypes("number").columns
    test_x[numeric] = test_x[numeric].astype(float)
    for row in rng.choice(test_x.index, len(test_x) // 100, replace=False):
        test_x.loc[row, rng.choice(numeric)] *= 100
    return split[0], test_x, split[2], split[3]


def extrapolation(threads: int) -> None:
    reaches = [0, 1, 3, 10, 100, np.inf]
    futures = []
    for name, load in SERIES.items():
        x, y = load()
        ends = [int(len(y) * share) for share in (0.6, 0.7, 0.8, 0.9)]
        rows = [(slice(end), slice(end, end + len(y) // 10)) for end in ends]
        futures.append((name, [(x[past], x[ahead], y[past], y[ahead]) for past, ahead in rows]))
    slips = [(name, [with_far_out_rows(it, 0) for it in splits[:2]]) for name, splits in random_splits()]

    for title, cases in (("The next tenth of a series", futures), ("With far-out rows", slips)):
        table = pd.DataFrame(columns=reaches, dtype=float)
        for name, splits in cases:
            choices = [{}, *({"linear_tree": True, "linear_extrapolation": it} for it in reaches)]
            errors = np.array([[rmse(boskage, s, n_jobs=threads, **it) for it in choices] for s in splits])
            table.loc[name] = geometric_mean(errors[:, 1:] / errors[:, :1])
        table.loc["geometric mean"] = geometric_mean(table.to_numpy())
        print(f"{title}: RMSE over that of constant leaves\n{table.round(2)}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, speed, extrapolation)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    parts[args.part](args.threads)


if __name__ == "__main__":
    main()
