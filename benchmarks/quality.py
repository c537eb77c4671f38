#!/usr/bin/env python3
"""Compares the accuracy of libraries without tuning, on real tables.

    quality.py [--contenders standard high catboost] [--seeds 3] [unseen | seen | tuning | TABLE...]

The loss is log loss or mean squared error on a random quarter of the rows, averaged over the seeds. It prints
a Markdown table of each contender's loss divided by the last one's, and its processor time on one thread.
`standard` and `high` are Boskage's efforts, and those named `no_...` each leave out one step.
"""

import argparse
import pickle
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean

from held_out import Measures, Run, Split, measure_all, split_of, table_names
from measuring import cpu_seconds, print_header, print_row

# What each library puts before "Classifier" and "Regressor".
CLASS_PREFIXES = {"boskage": "", "xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}
# The peers are set only to be quiet and to read categories.
CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "standard": ("boskage", {}),
    "high": ("boskage", {"effort": "high"}),
    "xgboost": ("xgboost", {"enable_categorical": True}),
    "lightgbm": ("lightgbm", {"verbose": -1}),
    "catboost": ("catboost", {"verbose": 0, "allow_writing_files": False}),
    "no_additive_start": ("boskage", {"additive_start": 0}),
    "no_statistics": ("boskage", {"effort": "high", "target_statistics": []}),
    "no_arithmetic": ("boskage", {"effort": "high", "arithmetic": []}),
    "no_linear_leaves": ("boskage", {"effort": "high", "linear_tree": False}),
    "no_extra_trees": ("boskage", {"effort": "high", "extra_trees": False}),
}


def new_model(contender: str, split: Split) -> Any:
    library, options = CONTENDERS[contender]
    if library == "catboost":
        options = options | {"thread_count": 1, "cat_features": list(split.train_x.select_dtypes("category"))}
    else:
        options = options | {"n_jobs": 1}
    kind = "Classifier" if split.has_classes else "Regressor"
    return getattr(import_module(library), CLASS_PREFIXES[library] + kind)(**options)


def measure(run: Run) -> Measures:
    split = split_of(run)
    model = new_model(run.contender, split)
    seconds = cpu_seconds(lambda: model.fit(split.train_x, split.train_y))
    loss = split.loss(model)
    predicting = cpu_seconds(lambda: model.predict(split.train_x))
    return {
        "loss": loss,
        "seconds": seconds,
        "microseconds": 1e6 * predicting / len(split.train_y),
        "megabytes": len(pickle.dumps(model)) / 1e6,
    }


def print_table(tables: list[str], contenders: list[str], means: dict[str, np.ndarray]) -> None:
    """Each of the `means` has a row for each table, and a column for each contender."""
    ratios, seconds = means["loss"] / means["loss"][:, -1:], means["seconds"]
    print_header(["Table", *contenders])
    for table, *cells in zip(tables, ratios, seconds, strict=True):
        print_row([f"`{table}`", *(f"{ratio:.3f} ({time:.1f})" for ratio, time in zip(*cells, strict=True))])
    summaries = [
        ("Median", np.median(ratios, axis=0), ".3f"),
        ("Geometric mean", gmean(ratios), ".3f"),
        ("Worst", ratios.max(axis=0), ".3f"),
        ("Tables won", (ratios < 1).mean(axis=0), ".0%"),
        ("Total time, over the last one's", seconds.sum(axis=0) / seconds[:, -1].sum(), ".3f"),
        ("Microseconds to predict a row, median", np.median(means["microseconds"], axis=0), ".1f"),
        ("Megabytes of a pickle, median", np.median(means["megabytes"], axis=0), ".1f"),
    ]
    for title, values, spec in summaries:
        print_row([title, *(format(value, spec) for value in values)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["unseen"])
    parser.add_argument("--contenders", nargs="+", default=list(CONTENDERS)[:5], choices=CONTENDERS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--max-rows", type=int, default=200_000)
    parser.add_argument("--log", type=Path, help="a file that keeps the results, to resume from")
    args = parser.parse_args()
    tables, shape = table_names(args.tables), (-1, len(args.contenders), args.seeds)

    runs = [
        Run(contender, table, seed, args.max_rows)
        for table in tables
        for contender in args.contenders
        for seed in range(args.seeds)
    ]
    results = measure_all(runs, measure, args.log)
    means = {
        name: np.reshape([results[run][name] for run in runs], shape).mean(axis=2)
        for name in results[runs[0]]
    }
    print_table(tables, args.contenders, means)


if __name__ == "__main__":
    main()
