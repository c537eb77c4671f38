#!/usr/bin/env python3
"""Measures predicted distributions and intervals.

    uncertainty.py likelihood [--max-rows 10000] [TABLE...]   against NGBoost and CatBoost
    uncertainty.py coverage                                   where the noise varies twentyfold

`likelihood` fits a normal distribution with each library's defaults, on one thread, and gives the negative
log likelihood of a held-out quarter. The labels are standardised. With its defaults CatBoost overfits the
spread, so it also runs with early stopping on a fifth of its rows. NGBoost always does.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.model_selection import train_test_split

import boskage as bk
from held_out import Measures, Run, Split, measure_all, split_of
from measuring import print_header, print_row

# The objective's defaults were designed on the first five.
DEFAULT_TABLES = "concrete ames wages diamonds loans grades young_women class_sizes rain parties personality"
PATIENCE = 50
MeansAndDeviations = tuple[np.ndarray, np.ndarray]


def fit_boskage(split: Split) -> MeansAndDeviations:
    model = bk.Regressor(objective="normal", n_jobs=1, verbose=0).fit(split.train_x, split.train_y)
    distribution = model.predict_distribution(split.test_x)
    return distribution.mean(), distribution.std()


def fit_catboost(split: Split, stops_early: bool) -> MeansAndDeviations:
    from catboost import CatBoostRegressor

    model = CatBoostRegressor(
        loss_function="RMSEWithUncertainty",
        cat_features=list(split.train_x.select_dtypes("category")),
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    if stops_early:
        x, valid_x, y, valid_y = train_test_split(split.train_x, split.train_y, test_size=0.2, random_state=0)
        model.fit(x, y, eval_set=(valid_x, valid_y), early_stopping_rounds=PATIENCE)
    else:
        model.fit(split.train_x, split.train_y)
    means, variances = model.predict(split.test_x).T
    return means, np.sqrt(variances)


def fit_ngboost(split: Split) -> MeansAndDeviations:
    from ngboost import NGBRegressor

    def to_numbers(x: pd.DataFrame) -> np.ndarray:
        codes = {name: x[name].cat.codes for name in x.select_dtypes("category")}
        return np.asarray(x.assign(**codes).astype(float).fillna(-1))

    model = NGBRegressor(early_stopping_rounds=PATIENCE, validation_fraction=0.2, verbose=0, random_state=0)
    with redirect_stdout(None):
        model.fit(to_numbers(split.train_x), split.train_y)
    distribution = model.pred_dist(to_numbers(split.test_x), max_iter=model.best_val_loss_itr + 1)
    return distribution.loc, distribution.scale


CONTENDERS: dict[str, Callable[[Split], MeansAndDeviations]] = {
    "Boskage": fit_boskage,
    "CatBoost": partial(fit_catboost, stops_early=False),
    "CatBoost, stopped early": partial(fit_catboost, stops_early=True),
    "NGBoost": fit_ngboost,
}


def measure(run: Run) -> Measures:
    import catboost  # noqa: F401 -- Loading the libraries is not timed.
    import ngboost  # noqa: F401

    split = split_of(run)
    mean, deviation = split.train_y.mean(), split.train_y.std()
    split.train_y, split.test_y = (split.train_y - mean) / deviation, (split.test_y - mean) / deviation
    start = time.process_time()
    means, deviations = CONTENDERS[run.contender](split)
    seconds = time.process_time() - start
    return {"nll": -norm.logpdf(split.test_y, means, deviations).mean(), "seconds": seconds}


def compare_likelihoods(tables: list[str], seeds: int, max_rows: int) -> None:
    print_header(["Table", *CONTENDERS])
    speedups = []
    for table in tables:
        runs = [Run(name, table, seed, max_rows) for name in CONTENDERS for seed in range(seeds)]
        results = [[found["nll"], found["seconds"]] for found in measure_all(runs, measure, None).values()]
        means = np.reshape(results, (len(CONTENDERS), seeds, 2)).mean(axis=1)
        speedups.append(means[1:, 1] / means[0, 1])
        print_row([f"`{table}`", *(f"{nll:.3f} ({seconds:.2f})" for nll, seconds in means)])
    overall = [f"**{statistics.geometric_mean(column):.1f}**" for column in np.transpose(speedups)]
    print_row(["Boskage's speedup", "", *overall])


def measure_coverage(seeds: int) -> None:
    def draw(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
        x = rng.uniform(size=(rows, 8))
        return x, 5 * x[:, 0] + np.sin(6 * x[:, 2]) + 0.1 * 20 ** x[:, 1] * rng.normal(size=rows)

    def by_quarter(objective: str, is_adaptive: bool, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        model = bk.Regressor(objective=objective, verbose=0).fit(*draw(rng, 5000))
        model.calibrate_interval(*draw(rng, 3000), adaptive=is_adaptive)
        x, y = draw(rng, 100_000)
        lower, upper = model.predict_interval(x, coverage=0.9).T
        return np.asarray(pd.Series((lower <= y) & (y <= upper)).groupby((4 * x[:, 1]).astype(int)).mean())

    print_header(["Objective", "`adaptive`", "Least noise", "Second quarter", "Third", "Most noise"])
    for objective, is_adaptive in (("squared_error", False), ("squared_error", True), ("normal", True)):
        shares = 100 * np.array([by_quarter(objective, is_adaptive, seed) for seed in range(seeds)])
        cells = [f"{column.mean():.1f} ({column.min():.1f} to {column.max():.1f})" for column in shares.T]
        print_row([f"`{objective}`", is_adaptive, *cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["likelihood", "coverage"])
    parser.add_argument("tables", nargs="*", default=DEFAULT_TABLES.split())
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--max-rows", type=int, default=10_000)
    args = parser.parse_args()
    if args.what == "likelihood":
        compare_likelihoods(args.tables, args.seeds, args.max_rows)
    else:
        measure_coverage(args.seeds)


if __name__ == "__main__":
    main()
