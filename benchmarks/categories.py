#!/usr/bin/env python3
"""Compares Boskage's accuracy with LightGBM's on real tables that have categorical columns.

    categories.py [--seeds 3] [TABLE...]

Both grow 31 leaves leaf-wise for 200 rounds, with a learning rate of 0.05, an L2 penalty of 1 and at least
20 rows per leaf. Each keeps its own defaults for categories. The loss is log loss or mean squared error on a
random quarter of at most 100,000 rows, averaged over the seeds.
"""

import argparse
import statistics
from typing import Any

import lightgbm
import numpy as np
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

import boskage
from tables import TABLES, Table

MAX_ROWS = 100_000
ROUNDS = 200
PARAMS = {"num_leaves": 31, "learning_rate": 0.05, "lambda_l2": 1.0, "min_data_in_leaf": 20}
DEFAULT_TABLES = ["flights", "credit", "hpc_jobs", "diamonds", "loans", "doctor_visits", "movielens"]


def held_out_losses(table: Table, seed: int) -> list[float]:
    """Boskage's loss and LightGBM's. Counts and ratings are fitted with squared error."""
    x, y, task = table
    rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
    train_x, test_x, train_y, test_y = train_test_split(x.iloc[rows], y[rows], random_state=seed)
    is_classification = task in ("binary", "multiclass")
    params: dict[str, Any] = {**PARAMS, "objective": task if is_classification else "regression"}
    if task == "multiclass":
        params["num_class"] = int(y.max()) + 1
    models = (
        boskage.train(params, boskage.Dataset(train_x, train_y), ROUNDS),
        lightgbm.train({**params, "verbose": -1}, lightgbm.Dataset(train_x, train_y), ROUNDS),
    )
    loss = log_loss if is_classification else mean_squared_error
    return [loss(test_y, model.predict(test_x)) for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=DEFAULT_TABLES)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print(f"{'table':14}{'boskage':>12}{'lightgbm':>12}{'ratio':>8}")
    ratios = []
    for name in args.tables:
        table = TABLES[name]()
        ours, theirs = np.mean([held_out_losses(table, seed) for seed in range(args.seeds)], axis=0)
        ratios.append(ours / theirs)
        print(f"{name:14}{ours:12.5g}{theirs:12.5g}{ours / theirs:8.3f}", flush=True)
    print(f"geometric mean of the ratios: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
