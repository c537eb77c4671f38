#!/usr/bin/env python3
"""Measures the tools for review and monitoring.

review.py glass-box [TABLE...]   additive models against InterpretML's EBM, each with its defaults
review.py drift [TABLE...]       how often drift is flagged, with and without a shifted column
review.py report                 the time of a report on 100,000 rows of 50 columns
"""

import argparse
import statistics
import time
import warnings
from functools import partial

import numpy as np

import boskage as bk
from held_out import Measures, Run, Split, measure_all, split_of
from measuring import print_header, print_row, wall_seconds

# The defaults of additive models were designed on the first three.
GLASS_BOX_TABLES = "credit wages saratoga grades arrests donations heart_attacks"
DRIFT_TABLES = "diamonds flights loans young_women unemployed"
DRIFT_SAMPLES = 200


def measure_glass_box(run: Run) -> Measures:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    library, order = run.contender.split()
    split = split_of(run)
    if library == "boskage":
        ours = bk.Classifier if split.has_classes else bk.Regressor
        model = ours(max_interaction=int(order), n_jobs=1, verbose=0)
    else:
        theirs = ExplainableBoostingClassifier if split.has_classes else ExplainableBoostingRegressor
        model = theirs(n_jobs=1, **({"interactions": 0} if order == "1" else {}))
    start = time.process_time()
    model.fit(split.train_x, split.train_y)
    return {"seconds": time.process_time() - start, "loss": split.loss(model)}


def compare_glass_boxes(tables: list[str]) -> None:
    contenders = [f"{library} {order}" for order in (1, 2) for library in ("boskage", "ebm")]
    runs = [Run(contender, table, 0, 6000) for table in tables for contender in contenders]
    results = [[run["loss"], run["seconds"]] for run in measure_all(runs, measure_glass_box, None).values()]
    ours, theirs = np.moveaxis(np.reshape(results, (len(tables), 2, 2, 2)), 2, 0)
    losses, speedups = ours[..., 0] / theirs[..., 0], theirs[..., 1] / ours[..., 1]
    print_header(["Table", "Single columns: loss / EBM's", "Speedup", "With pairs: loss / EBM's", "Speedup"])
    rows = np.stack([losses, speedups], axis=2).reshape(len(tables), 4)
    means = [statistics.geometric_mean(column) for column in rows.T]
    for title, row in zip(
        [*(f"`{table}`" for table in tables), "Geometric mean"], [*rows, means], strict=True
    ):
        print_row([title, *(f"{cell:.{digits}f}" for cell, digits in zip(row, (3, 1, 3, 1), strict=True))])


def drift_alarms(split: Split) -> list[str]:
    """Columns with few distinct values are left unshifted, since they are codes more than quantities."""
    model = (bk.Classifier if split.has_classes else bk.Regressor)(n_estimators=50, verbose=0)
    model.fit(split.train_x, split.train_y)

    def flagged(rows: int, seed: int, column: str | None = None) -> list[str]:
        sample = split.test_x.sample(rows, random_state=seed)
        if column:
            sample[column] = 1.3 * sample[column]
        return [found["column"] for found in model.drift(sample) if found["drifted"]]

    columns = [name for name, values in split.test_x.select_dtypes("number").items() if values.nunique() > 10]
    false_alarms = [
        np.mean([bool(flagged(rows, seed)) for seed in range(DRIFT_SAMPLES)]) for rows in (100, 2000)
    ]
    hits = sum(column in flagged(2000, 0, column) for column in columns)
    return [*(f"{share:.1%}" for share in false_alarms), f"{hits} of {len(columns)}"]


def time_report() -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200_000, 50))
    signal = x[:, :20] @ rng.normal(size=20) / 4 + x[:, 0] * x[:, 1] + rng.normal(size=len(x))
    for task, model, y in (
        ("regression", bk.Regressor(verbose=0), signal),
        ("two classes", bk.Classifier(verbose=0), signal > 0),
        ("five classes", bk.Classifier(verbose=0, n_estimators=300), np.digitize(signal, [-2, -0.5, 0.5, 2])),
    ):
        model.fit(x[:100_000], y[:100_000])
        seconds = wall_seconds(partial(bk.report, model, x[100_000:], y[100_000:]))
        print(f"{task}, {model.best_rounds_} rounds: {seconds:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["glass-box", "drift", "report"])
    parser.add_argument("tables", nargs="*")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.what == "glass-box":
        compare_glass_boxes(args.tables or GLASS_BOX_TABLES.split())
    elif args.what == "drift":
        print_header(["Table", "False alarms, 100 rows", "2,000 rows", "Scaled columns flagged"])
        for table in args.tables or DRIFT_TABLES.split():
            print_row([f"`{table}`", *drift_alarms(split_of(Run("", table, 0, 60_000)))])
    else:
        time_report()


if __name__ == "__main__":
    main()
