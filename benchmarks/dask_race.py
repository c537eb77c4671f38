#!/usr/bin/env python3
"""Compares the training time of `boskage.dask` and `xgboost.dask` on the same local workers.

    dask_race.py tall --workers 2 --threads 1 --growth depth leaf

Each worker holds an equal range of the rows. The time starts there and ends with the model on the client, so
it includes binning. The settings are those of race.py. The libraries take turns, after a warm-up.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import workloads
from libraries import Job, Predict, boskage_params, xgboost_params
from race import loss

WARM_UP_ROWS = 10_000


def fit_boskage(client: Client, job: Job, x: Any, y: Any) -> Predict:
    import boskage.dask

    return boskage.dask.train(client, boskage_params(job), x, y, job.rounds).predict


def fit_xgboost(client: Client, job: Job, x: Any, y: Any) -> Predict:
    import xgboost.dask

    data = xgboost.dask.DaskQuantileDMatrix(client, x, y, max_bin=255)
    trained = xgboost.dask.train(client, xgboost_params(job), data, job.rounds, verbose_eval=False)
    predict: Predict = trained["booster"].inplace_predict
    return predict


LIBRARIES: dict[str, Callable[[Client, Job, Any, Any], Predict]] = {
    "boskage": fit_boskage,
    "xgboost": fit_xgboost,
}


def scatter_evenly(client: Client, array: np.ndarray) -> Any:
    """A Dask array with one chunk on each worker."""
    workers = sorted(client.nthreads())
    chunks = [
        da.from_delayed(client.scatter(piece, workers=[worker], hash=False), piece.shape, piece.dtype)
        for worker, piece in zip(workers, np.array_split(array, len(workers)), strict=True)
    ]
    return da.concatenate(chunks)


def race(client: Client, workload: str, job: Job, repeats: int) -> None:
    (x, y), (x_held_out, y_held_out) = workloads.load(workload)
    warm_up_rows = scatter_evenly(client, x[:WARM_UP_ROWS]), scatter_evenly(client, y[:WARM_UP_ROWS])
    for fit in LIBRARIES.values():
        fit(client, replace(job, rounds=2), *warm_up_rows)
    rows = scatter_evenly(client, x), scatter_evenly(client, y)
    seconds: dict[str, list[float]] = {name: [] for name in LIBRARIES}
    losses = {}
    for _ in range(repeats):
        for name, fit in LIBRARIES.items():
            started = time.perf_counter()
            predict = fit(client, job, *rows)
            seconds[name].append(time.perf_counter() - started)
            losses[name] = loss(job.classes, y_held_out, predict(x_held_out))
    for name, times in seconds.items():
        median, boskage_median = statistics.median(times), statistics.median(seconds["boskage"])
        print(
            f"{workload} {job.growth:5} {name:8} {median:7.2f} s ({min(times):.2f} to {max(times):.2f})  "
            f"{median / boskage_median:5.2f}x  loss {losses[name]:.5f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", nargs="?", default="tall", choices=["tall", "tall-xl", "wide", "year"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="per worker")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--growth", nargs="+", default=["depth"], choices=["depth", "leaf"])
    args = parser.parse_args()
    classes = workloads.WORKLOADS[args.workload].classes
    cluster = LocalCluster(
        n_workers=args.workers,
        threads_per_worker=args.threads,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client:
        for growth in args.growth:
            job = Job(classes, growth, args.rounds, "cpu", args.threads)
            race(client, args.workload, job, args.repeats)


if __name__ == "__main__":
    main()
