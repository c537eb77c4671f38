#!/usr/bin/env python3
"""Races `effort="high"` against tuning tools that get ten times its time. Each runs on one thread.

    tuners.py [--seconds 60] [--contenders high optuna flaml] [unseen | seen | TABLE...]

It prints a Markdown table of each contender's held-out loss divided by that of CatBoost's defaults, and the
seconds that it took. It needs `pip install optuna flaml[automl]`.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from held_out import Measures, Run, Split, measure_all, split_of, table_names
from measuring import print_header, print_row
from quality import new_model

MAX_ROWS = 20_000


def catboost(split: Split, _seconds: float) -> Any:
    return new_model("catboost", split).fit(split.train_x, split.train_y)


def high(split: Split, seconds: float) -> Any:
    model = new_model("high", split).set_params(time_limit=seconds / 10)
    return model.fit(split.train_x, split.train_y)


def optuna(split: Split, seconds: float) -> Any:
    """TPE over LightGBM's main parameters, by three folds with early stopping, and then a fit on all rows."""
    import lightgbm
    import optuna

    classes = len(np.unique(split.train_y)) if split.has_classes else 0
    task: dict[str, Any] = {"objective": "binary" if classes else "regression", "n_jobs": 1, "verbose": -1}
    if classes > 2:
        task |= {"objective": "multiclass", "num_class": classes}
    fixed = task | {"subsample_freq": 1}

    def cross_validate(trial: Any) -> float:
        params = fixed | {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.2, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
            "min_child_samples": trial.suggest_int("min_child_samples", 2, 100, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.4, 1.0),
            "subsample": trial.suggest_float("subsample", 0.6, 1.0),
            "reg_lambda": trial.suggest_float("reg_lambda", 0.01, 100.0, log=True),
            "cat_smooth": trial.suggest_float("cat_smooth", 1.0, 100.0, log=True),
            "min_data_per_group": trial.suggest_int("min_data_per_group", 2, 100, log=True),
        }
        data, stop = (
            lightgbm.Dataset(split.train_x, split.train_y),
            lightgbm.early_stopping(30, verbose=False),
        )
        history = lightgbm.cv(params, data, 2000, nfold=3, stratified=split.has_classes, callbacks=[stop])
        means: Any = next(values for name, values in history.items() if name.endswith("-mean"))
        trial.set_user_attr("rounds", len(means))
        return float(means[-1])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(cross_validate, timeout=seconds)
    rounds = round(1.25 * study.best_trial.user_attrs["rounds"])
    model = new_model("lightgbm", split).set_params(
        n_estimators=rounds, subsample_freq=1, **study.best_params
    )
    return model.fit(split.train_x, split.train_y)


def flaml(split: Split, seconds: float) -> Any:
    from flaml import AutoML

    task, metric = ("classification", "log_loss") if split.has_classes else ("regression", "mse")
    model = AutoML(task=task, metric=metric, time_budget=seconds, n_jobs=1, verbose=0, seed=0)
    # These are its default learners but for the linear ones, which fail with the current scikit-learn.
    learners = ["lgbm", "xgboost", "xgb_limitdepth", "catboost", "rf", "extra_tree"]
    model.fit(split.train_x, split.train_y, estimator_list=learners)
    return model


CONTENDERS = {fit.__name__: fit for fit in (high, optuna, flaml, catboost)}


def measure(run: Run, seconds: float) -> Measures:
    split, start = split_of(run), time.perf_counter()
    model = CONTENDERS[run.contender](split, seconds)
    return {"seconds": time.perf_counter() - start, "loss": split.loss(model)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["unseen"])
    parser.add_argument("--contenders", nargs="+", default=list(CONTENDERS)[:-1], choices=CONTENDERS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--log", type=Path, help="a file that keeps the results, to resume from")
    args = parser.parse_args()
    tables, contenders = table_names(args.tables), [*args.contenders, "catboost"]

    runs = [Run(contender, table, 0, MAX_ROWS) for table in tables for contender in contenders]
    results = measure_all(runs, partial(measure, seconds=args.seconds), args.log)
    losses, seconds = (
        np.reshape([results[run][name] for run in runs], (len(tables), -1)) for name in ("loss", "seconds")
    )
    ratios = losses / losses[:, -1:]
    print_header(["Table", *contenders])
    for table, *cells in zip(tables, ratios, seconds, strict=True):
        print_row([f"`{table}`", *(f"{ratio:.3f} ({time:.0f})" for ratio, time in zip(*cells, strict=True))])
    print_row(["Median", *(f"{ratio:.3f}" for ratio in np.median(ratios, axis=0))])


if __name__ == "__main__":
    main()
