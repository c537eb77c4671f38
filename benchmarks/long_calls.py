#!/usr/bin/env python3
"""Measures the safeguards around long calls, in processor time.

    long_calls.py checkpoints   the time of a fit with and without the default checkpoints
    long_calls.py interrupts    the longest time for which each call ignores Ctrl-C
    long_calls.py edits         the time of the checksum that detects an edited table, compared with a fit

Everything runs on one thread.
"""

import argparse
import signal
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import boskage as bk
import workloads
from measuring import Work, cpu_seconds

ONE_THREAD: dict[str, Any] = {"n_jobs": 1, "verbose": 0}


def time_checkpoints(folder: Path) -> None:
    data, params = bk.Dataset(*workloads.regression(1000, 10, 0)), {**ONE_THREAD, "max_depth": 4}
    for rounds in (1500, 15_000):
        fit = partial(bk.train, params, data, rounds)
        without = cpu_seconds(fit)
        with_checkpoints = cpu_seconds(partial(fit, callbacks=[bk.Checkpoint(folder / f"{rounds}.bsk")]))
        print(f"{rounds} rounds: {without:.2f} s, and {with_checkpoints:.2f} s with checkpoints")


def longest_wait(work: Work) -> tuple[float, float]:
    """The total seconds of `work`, and the longest stretch in which no signal handler could run.

    A timer signal fires every 10 ms. Python runs its handler at the same points as that of Ctrl-C.
    """
    handler_times = [time.process_time()]
    previous_handler = signal.signal(signal.SIGPROF, lambda *_: handler_times.append(time.process_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    try:
        work()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)
    handler_times.append(time.process_time())
    waits = [later - earlier for earlier, later in pairwise(handler_times)]
    return sum(waits), max(waits)


def time_interrupts(folder: Path) -> None:
    x, y = workloads.regression(4_000_000, 10, 0)
    queries, relevance = np.arange(len(y)) // 20, np.digitize(y, np.quantile(y, [0.5, 0.9]))
    data, small_data = bk.Dataset(x, y), bk.Dataset(x[:20_000], y[:20_000])
    small_model = bk.train(ONE_THREAD, small_data, 20)
    large_model = bk.train({**ONE_THREAD, "max_depth": 12}, small_data, 500)

    def fit(labels: Any, params: dict[str, Any], **dataset_options: Any) -> None:
        rows = bk.Dataset(x, labels, **dataset_options)
        bk.train(ONE_THREAD | params, rows, 2, evals={"train": rows})

    calls: dict[str, Work] = {
        "fit": lambda: fit(y, {}),
        "classification, with AUC": lambda: fit(relevance > 0, {"objective": "logistic", "metric": "auc"}),
        "median regression": lambda: fit(y, {"objective": "absolute_error"}),
        "ranking": lambda: fit(relevance, {"objective": "lambdarank"}, group=queries),
        "survival analysis": lambda: fit(1 + abs(y), {"objective": "cox"}),
        "linear leaves": lambda: fit(y, {"linear_tree": True}),
        "fit that holds out rows": lambda: fit(y, {"validation_fraction": 0.1}),
        "fit with a checkpoint": lambda: bk.train(
            ONE_THREAD, data, 2, callbacks=[bk.Checkpoint(folder / "c")]
        ),
        "fit on top of a large model": lambda: bk.train(
            ONE_THREAD, bk.Dataset(x[:99_999], y[:99_999]), 1, init_model=large_model
        ),
        "automatic defaults": lambda: bk.Classifier(**ONE_THREAD).fit(x[:20_000], relevance[:20_000]),
        "cv": lambda: bk.cv(ONE_THREAD, data, 1, 3),
        "predict": lambda: large_model.predict(x[:99_999], n_jobs=1),
        "leaves": lambda: small_model.predict(x, "leaf", n_jobs=1),
        "evaluate": lambda: small_model.evaluate(data, n_jobs=1),
        "refit": lambda: small_model.refit(data, n_jobs=1),
        "explain": lambda: large_model.explain(x[:200], n_jobs=1),
        "interactions": lambda: large_model.explain(x[:20], interactions=True, n_jobs=1),
        "explain against a background": lambda: small_model.explain(x[:2000], background=x[:2000], n_jobs=1),
        "save": lambda: large_model.save(folder / "model.bsk"),
        "load": lambda: bk.load(folder / "model.bsk"),
        "export": lambda: large_model.save(folder / "model.json", "xgboost"),
        "Dataset.save": lambda: data.save(folder / "rows.bsd", n_jobs=1),
        "Dataset.load": lambda: bk.Dataset.load(folder / "rows.bsd"),
        "Dataset.from_batches": lambda: bk.Dataset.from_batches(lambda: [(x, y)], n_jobs=1),
    }
    for name, call in calls.items():
        total, wait = longest_wait(call)
        print(f"{name}: {wait:.2f} s of {total:.2f} s", flush=True)


def time_checksums(_: Path) -> None:
    x, y = workloads.regression(1_000_000, 28, 0)
    for layout, table in {"row-major": x, "column-major": np.asfortranarray(x)}.items():
        checksum = min(cpu_seconds(partial(bk.Dataset, table, y)) for _ in range(5))
        fit = cpu_seconds(partial(bk.train, ONE_THREAD, bk.Dataset(table, y), 100))
        print(f"{layout}: {1000 * checksum:.0f} ms for a checksum, and {fit:.2f} s for 100 rounds")


def main() -> None:
    measurements = {"checkpoints": time_checkpoints, "interrupts": time_interrupts, "edits": time_checksums}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurement", choices=measurements)
    with tempfile.TemporaryDirectory() as folder:
        measurements[parser.parse_args().measurement](Path(folder))


if __name__ == "__main__":
    main()
