#!/usr/bin/env python3
"""Compare Boskage with LightGBM at matched settings, on the real tables that have categories.

    categories.py [--seeds 3] [TABLE...]

Both grow 31 leaves best-first for 200 rounds, with rate 0.05, L2 1 and 20 rows a leaf, and keep
their own defaults for categories. Loss is log loss or mean squared error on a random quarter of at
most 100,000 rows, averaged over the seeds.
"""

import argparse
from typing import Any

import lightgbm
import numpy as np
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

import boskage
from tables import TABLES, Table

ROWS = 100_000
ROUNDS = 200
MATCHED = {"num_leaves": 31, "learning_rate": 0.05, "lambda_l2": 1.0, "min_data_in_leaf": 20}
USUAL = ["flights", "credit", "hpc_jobs", "diamonds", "loans", "doctor_visits", "movielens"]


def losses(table: Table, seed: int) -> list[float]:
    """Boskage's and LightGBM's. Counts and ratings are fitted by squared error."""
    x, y, task = table
    rows = np.random.default_rng(seed).permutation(len(y))[:ROWS]
    train_x, test_x, train_y, test_y = train_test_split(x.iloc[rows], y[rows], random_state=seed)
    classify = task in ("binary", "multiclass")
    params: dict[str, Any] = {**MATCHED, "objective": task if classify else "regression"}
    if task == "multiclass":
        params["num_class"] = int(y.max()) + 1
    models = (
        boskage.train(params, boskage.Dataset(train_x, train_y), ROUNDS),
        lightgbm.train({**params, "verbose": -1}, lightgbm.Dataset(train_x, train_y), ROUNDS),
    )
    loss = log_loss if classify else mean_squared_error
    return [loss(test_y, model.predict(test_x)) for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=USUAL)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print(f"{'table':14}{'boskage':>12}{'lightgbm':>12}{'ratio':>8}")
    ratios = []
    for name in args.tables:
        table = TABLES[name]()
        ours, theirs = np.mean([losses(table, seed) for seed in range(args.seeds)], axis=0)
        ratios.append(ours / theirs)
        print(f"{name:14}{ours:12.5g}{theirs:12.5g}{ours / theirs:8.3f}", flush=True)
    print(f"geometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.3f}")


if __name__ == "__main__":
    main()
