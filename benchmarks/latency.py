#!/usr/bin/env python3
"""Measures fixed overheads, and how training scales.

    latency.py tiny       100 trees on 1,000 rows, compared with other libraries
    latency.py first      the first GPU fit of a process, with an empty and with a filled kernel cache
    latency.py growth     training with ten times the rows, the columns or the rounds
    latency.py rows       predicting one row: with a date, or sparse with more and more columns

`first` and `growth` run `twice` and `shape` in new processes.
"""

import argparse
import datetime as dt
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse

import boskage
import workloads
from libraries import LIBRARIES, Data, Job, Params, fit_boskage
from measuring import Work, peak_mib, reset_peak_memory, resident_mib, wall_seconds


def best_milliseconds(work: Work, repeats: int) -> str:
    return f"{1000 * min(wall_seconds(work) for _ in range(repeats)):.1f} ms"


def time_tiny_fits() -> None:
    data = Data(*workloads.regression(1000, 10, seed=0))

    def fit(params: Params) -> None:
        boskage.train(params, boskage.Dataset(data.x, data.y), 100)

    for params in [{}, {"max_depth": 3}, {"min_child_samples": 20}]:
        print(f"boskage {params}: {best_milliseconds(partial(fit, params), repeats=50)}")
    job = Job(classes=1, growth="depth", rounds=100, device="cpu", threads=1, everyday=True)
    for name in ["boskage", "xgboost", "lightgbm", "bonsai", "hessboost"]:
        print(
            f"{name}, everyday settings:", best_milliseconds(partial(LIBRARIES[name], job, data), repeats=20)
        )


def time_first_gpu_fit() -> None:
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "BOSKAGE_CACHE_DIR": cache}
        for state in ["cold", "warm"]:
            print(state, end=" cache: ", flush=True)
            subprocess.run([sys.executable, __file__, "twice"], env=environment, check=True)


def fit_twice_on_gpu() -> None:
    job = Job(classes=2, growth="depth", rounds=100, device="cuda", threads=0)
    fit = partial(fit_boskage, job, Data(*workloads.binary(10_000, 20, seed=0)))
    first, second = wall_seconds(fit), wall_seconds(fit)
    print(f"the first fit takes {first - second:.2f} s more than the second")


def time_scaling() -> None:
    for sizes in [(200_000, 30, 30), (2_000_000, 30, 30), (200_000, 300, 30), (200_000, 30, 300)]:
        subprocess.run([sys.executable, __file__, "shape", *map(str, sizes)], check=True)


def time_one_shape(rows: int, columns: int, rounds: int) -> None:
    data = Data(*workloads.binary(rows, columns, seed=0))
    job = partial(Job, classes=2, growth="depth", device="cpu", threads=0)
    fit_boskage(job(rounds=2), data.head(5000))  # A warm-up.
    reset_peak_memory()
    mib_before = resident_mib()
    seconds = wall_seconds(partial(fit_boskage, job(rounds=rounds), data))
    print(f"{rows:,} x {columns}, {rounds} rounds: {seconds:.2f} s, {peak_mib() - mib_before:.0f} MiB")


def time_single_rows() -> None:
    def report(name: str, table: object, row: object) -> None:
        booster = boskage.train({}, boskage.Dataset(table, np.arange(50.0) % 5), 10)
        seconds = min(timeit.repeat(lambda: booster.predict(row), number=100, repeat=20)) / 100
        print(f"{name}: {1e6 * seconds:.1f} µs")

    times = [dt.datetime(2024, 1, 1) + dt.timedelta(days=day) for day in range(50)]
    report("a number", {"x": np.arange(50.0)}, {"x": 7.0})
    report("a datetime", {"x": times}, {"x": times[7]})
    report("ISO text", {"x": times}, {"x": times[7].isoformat()})
    for columns in [2**10, 2**15, 2**20]:
        x = scipy.sparse.csr_matrix((np.ones(50), (np.arange(50), np.arange(50) % 5)), (50, columns))
        report(f"a sparse row of {columns:,} columns", x, x[0])


MEASUREMENTS: dict[str, Callable[..., None]] = {
    "tiny": time_tiny_fits,
    "first": time_first_gpu_fit,
    "twice": fit_twice_on_gpu,
    "growth": time_scaling,
    "shape": time_one_shape,
    "rows": time_single_rows,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurement", choices=MEASUREMENTS)
    parser.add_argument("sizes", nargs="*", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    MEASUREMENTS[args.measurement](*args.sizes)


if __name__ == "__main__":
    main()
