"""The made-up data and files that the manual's examples assume.

A setup writes the files that a page needs to the current folder, and yields the variables that the page
uses without defining them. `SETUPS`, at the end, maps each page to its setup.
"""

from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn

import boskage as bk

FEATURES = ["hour", "carrier", "distance"]


def flights(seed, count=200):
    """Flights with the `FEATURES` and two targets: `delay` in hours, and whether the flight is `late`."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "hour": rng.integers(5, 23, count),
            "carrier": rng.choice(["AA", "DL", "UA"], count),
            "distance": rng.uniform(200, 2500, count).round(),
        }
    )
    delay = rows.hour / 12 + (rows.carrier == "UA") / 2 + rng.normal(0, 0.4, count)
    return rows.assign(delay=delay, late=delay > 1.5)


def late_flight_classifier():
    rows = flights(0)
    return bk.train({"objective": "logistic"}, bk.Dataset(rows[FEATURES], rows.late), 10)


def write_flights_folder():
    Path("flights").mkdir()
    for month in (1, 2):
        flights(month)[[*FEATURES, "late"]].to_parquet(f"flights/{month}.parquet")


@contextmanager
def classification_data():
    train, valid, new = flights(0), flights(1), flights(2)
    numeric = ["hour", "distance"]
    rng = np.random.default_rng(0)
    weight, years, years_new = rng.uniform(0.5, 2, (3, len(train)))
    # training.md turns on metadata routing, which must not leak into other tests.
    with sklearn.config_context():
        yield {
            "X": train[numeric],
            "y": np.where(train.late, "late", "on time"),
            "X_valid": valid[numeric],
            "y_valid": np.where(valid.late, "late", "on time"),
            "X_new": new[numeric],
            "weight": weight,
            "claims": rng.poisson(years),
            "years": years,
            "years_new": years_new,
        }


@contextmanager
def regression_data():
    train, held_out, new = flights(0), flights(1), flights(2)
    yield {
        "X": train[FEATURES],
        "y": train.delay,
        "X_held_out": held_out[FEATURES],
        "y_held_out": held_out.delay,
        "X_new": new[FEATURES],
        "params": {"max_depth": 3},
        "data": bk.Dataset(train[FEATURES], train.delay),
        "valid": bk.Dataset(held_out[FEATURES], held_out.delay),
        "new_data": bk.Dataset(new[FEATURES], new.delay),
    }


@contextmanager
def price_model_and_new_prices():
    last_year, this_year = (flights(seed)[FEATURES].eval("price = 50 + distance / 10") for seed in range(2))
    bk.train({}, bk.Dataset(last_year[FEATURES], last_year.price), 10).save("prices.bsk")
    this_year.to_csv("this-year.csv", index=False)
    yield {}


@contextmanager
def loan_model_and_applicants():
    rng = np.random.default_rng(0)
    applicants = pd.DataFrame(rng.lognormal(10, 0.5, (50, 2)), columns=["income", "debt"])
    is_approved = applicants.income > applicants.debt
    approved = applicants[is_approved]
    bk.train({"objective": "logistic"}, bk.Dataset(applicants, is_approved), 10).save("loans.bsk")
    applicants.to_csv("applicants.csv", index_label="id")
    approved.to_csv("approved.csv", index_label="id")
    yield {"applicants": applicants, "approved": approved}


@contextmanager
def saved_classifier():
    late_flight_classifier().save("late.bsk")
    yield {"table": flights(1)[FEATURES]}


@contextmanager
def exported_models():
    booster = late_flight_classifier()
    booster.save("churn.json", format="xgboost")
    booster.save("churn.txt", format="lightgbm")
    yield {}


@contextmanager
def parquet_folder():
    write_flights_folder()
    yield {}


@contextmanager
def dask_cluster():
    """The workers are threads, because those start quickly. `test_dask.py` tests worker processes."""
    from distributed import LocalCluster, default_client

    write_flights_folder()
    network = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **network) as cluster:
        try:
            yield {"scheduler_address": cluster.scheduler_address}
        finally:
            with suppress(ValueError):  # The page failed before it created a client.
                default_client().close()


SETUPS = {
    "checkpoints.md": regression_data,
    "clusters.md": dask_cluster,
    "command-line.md": price_model_and_new_prices,
    "custom.md": regression_data,
    "defaults.md": classification_data,
    "early-stopping.md": regression_data,
    "effort.md": regression_data,
    "exchange.md": exported_models,
    "explanations.md": loan_model_and_applicants,
    "large-data.md": parquet_folder,
    "monitoring.md": regression_data,
    "serving.md": saved_classifier,
    "training.md": classification_data,
    "tuning.md": regression_data,
    "uncertainty.md": regression_data,
}
