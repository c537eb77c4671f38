#!/usr/bin/env python3
"""What a fit costs beyond its steady work.

latency.py tiny       100 trees on 1,000 rows, beside the peers
latency.py first      a process's first fit on a GPU, with a cold and a warm kernel cache
latency.py growth     ten times the rows, the columns and the rounds
latency.py rows       one prediction for a row with a date, and for a sparse row of ever more columns
"""

import argparse
import datetime as dt
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse

import race
import workloads
from entrants import LIBRARIES, Data, Job


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def tiny() -> None:
    import boskage

    data = Data(*workloads.regression(1000, 10, 0))
    for options in [{}, {"max_depth": 3}, {"min_child_samples": 20}]:
        fit = partial(lambda params: boskage.train(params, boskage.Dataset(data.x, data.y), 100), options)
        print(f"boskage {options}: {1000 * min(seconds(fit) for _ in range(50)):.1f} ms")
    for name in ["boskage", "xgboost", "lightgbm", "bonsai", "hessboost"]:
        entrant = partial(LIBRARIES[name], Job(1, "depth", 100, "cpu", 1, everyday=True), data)
        print(f"{name}, everyday settings: {1000 * min(seconds(entrant) for _ in range(20)):.1f} ms")


def first() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ["cold", "warm"]:
            print(state, end=" cache: ", flush=True)
            environment = {**os.environ, "BOSKAGE_CACHE_DIR": cache}
            subprocess.run([sys.executable, __file__, "twice"], env=environment, check=True)


def twice() -> None:
    import boskage  # noqa: F401  (not to be timed)

    fit = partial(
        LIBRARIES["boskage"], Job(2, "depth", 100, "cuda", 0), Data(*workloads.binary(10_000, 20, 0))
    )
    print(f"the first fit takes {seconds(fit) - seconds(fit):.2f} s more than the second")


def growth() -> None:
    for shape in [(200_000, 30, 30), (2_000_000, 30, 30), (200_000, 300, 30), (200_000, 30, 300)]:
        subprocess.run([sys.executable, __file__, "shape", *map(str, shape)], check=True)


def rows() -> None:
    import boskage

    def report(name: str, table: object, row: object) -> None:
        booster = boskage.train({}, boskage.Dataset(table, np.arange(50.0) % 5), 10)
        best = min(timeit.repeat(lambda: booster.predict(row), number=100, repeat=20)) / 100
        print(f"{name}: {1e6 * best:.1f} µs")

    times = [dt.datetime(2024, 1, 1) + dt.timedelta(days=day) for day in range(50)]
    report("a number", {"x": np.arange(50.0)}, {"x": 7.0})
    report("a datetime", {"x": times}, {"x": times[7]})
    report("ISO text", {"x": times}, {"x": times[7].isoformat()})
    for columns in [2**10, 2**15, 2**20]:
        x = scipy.sparse.csr_matrix((np.ones(50), (np.arange(50), np.arange(50) % 5)), (50, columns))
        report(f"a sparse row of {columns:,} columns", x, x[0])


def shape(rows: int, columns: int, rounds: int) -> None:
    data, job = Data(*workloads.binary(rows, columns, 0)), Job(2, "depth", rounds, "cpu", 0)
    LIBRARIES["boskage"](Job(2, "depth", 2, "cpu", 0), data.head(5000))
    Path("/proc/self/clear_refs").write_text("5")
    before, took = race.resident_mib(), seconds(partial(LIBRARIES["boskage"], job, data))
    print(f"{rows:,} x {columns}, {rounds} rounds: {took:.2f} s, {race.peak_mib() - before:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts: list[Callable[..., None]] = [tiny, first, twice, growth, rows, shape]
    parser.add_argument("part", choices=[part.__name__ for part in parts])
    parser.add_argument("sizes", nargs="*", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    next(part for part in parts if part.__name__ == args.part)(*args.sizes)
