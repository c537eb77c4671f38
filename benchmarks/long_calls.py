#!/usr/bin/env python3
"""What it costs to keep a long call safe.

long_calls.py checkpoints   a fit with the default checkpoints, beside one without
long_calls.py interrupts    the longest that each call keeps Ctrl-C waiting
long_calls.py edits         the checksum that notices an edited table, beside a fit
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import boskage as bk
import workloads

ONE_THREAD: dict[str, Any] = {"n_jobs": 1, "verbose": 0}


def seconds(work: Callable[[], object]) -> float:
    """Processor time, which a busy machine does not stretch."""
    start = time.process_time()
    work()
    return time.process_time() - start


def checkpoints(folder: Path) -> None:
    data, params = bk.Dataset(*workloads.regression(1000, 10, 0)), {**ONE_THREAD, "max_depth": 4}
    for rounds in (1500, 15_000):
        fit = partial(bk.train, params, data, rounds)
        plain = seconds(fit)
        saving = seconds(partial(fit, callbacks=[bk.Checkpoint(folder / f"{rounds}.bsk")]))
        print(f"{rounds} rounds: {plain:.2f} s, and {saving:.2f} s with checkpoints")


def longest_wait(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that `work` takes, and the most of them for which no signal handler could run."""
    heard = [time.process_time()]
    before = signal.signal(signal.SIGPROF, lambda *_: heard.append(time.process_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    try:
        work()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    heard.append(time.process_time())
    return heard[-1] - heard[0], max(later - earlier for earlier, later in pairwise(heard))


def interrupts(folder: Path) -> None:
    x, y = workloads.regression(4_000_000, 10, 0)
    queries, grades = np.arange(len(y)) // 20, np.digitize(y, np.quantile(y, [0.5, 0.9]))
    data, few = bk.Dataset(x, y), bk.Dataset(x[:20_000], y[:20_000])
    small, large = bk.train(ONE_THREAD, few, 20), bk.train({**ONE_THREAD, "max_depth": 12}, few, 500)

    def fit(labels: Any, params: dict[str, Any], **others: Any) -> None:
        rows = bk.Dataset(x, labels, **others)
        bk.train(ONE_THREAD | params, rows, 2, evals={"train": rows})

    calls: dict[str, Callable[[], object]] = {
        "fit": lambda: fit(y, {}),
        "fit of classes, with AUC": lambda: fit(grades > 0, {"objective": "logistic", "metric": "auc"}),
        "fit of a median": lambda: fit(y, {"objective": "absolute_error"}),
        "fit of a ranking": lambda: fit(grades, {"objective": "lambdarank"}, group=queries),
        "fit of survival times": lambda: fit(1 + abs(y), {"objective": "cox"}),
        "fit of linear leaves": lambda: fit(y, {"linear_tree": True}),
        "fit that holds out rows": lambda: fit(y, {"validation_fraction": 0.1}),
        "fit with a checkpoint": lambda: bk.train(
            ONE_THREAD, data, 2, callbacks=[bk.Checkpoint(folder / "c")]
        ),
        "fit on top of a large model": lambda: bk.train(
            ONE_THREAD, bk.Dataset(x[:99_999], y[:99_999]), 1, init_model=large
        ),
        "estimator's own choices": lambda: bk.Classifier(**ONE_THREAD).fit(x[:20_000], grades[:20_000]),
        "cv": lambda: bk.cv(ONE_THREAD, data, 1, 3),
        "predict": lambda: large.predict(x[:99_999], n_jobs=1),
        "leaves": lambda: small.predict(x, "leaf", n_jobs=1),
        "evaluate": lambda: small.evaluate(data, n_jobs=1),
        "refit": lambda: small.refit(data, n_jobs=1),
        "explain": lambda: large.explain(x[:200], n_jobs=1),
        "interactions": lambda: large.explain(x[:20], interactions=True, n_jobs=1),
        "explain against a background": lambda: small.explain(x[:2000], background=x[:2000], n_jobs=1),
        "save": lambda: large.save(folder / "model.bsk"),
        "load": lambda: bk.load(folder / "model.bsk"),
        "export": lambda: large.save(folder / "model.json", "xgboost"),
        "Dataset.save": lambda: data.save(folder / "rows.bsd", n_jobs=1),
        "Dataset.load": lambda: bk.Dataset.load(folder / "rows.bsd"),
        "Dataset.from_batches": lambda: bk.Dataset.from_batches(lambda: [(x, y)], n_jobs=1),
    }
    for name, call in calls.items():
        total, wait = longest_wait(call)
        print(f"{name}: {wait:.2f} s of {total:.2f} s", flush=True)


def edits(_: Path) -> None:
    x, y = workloads.regression(1_000_000, 28, 0)
    for layout, table in {"rows": x, "columns": np.asfortranarray(x)}.items():
        checksum = min(seconds(partial(bk.Dataset, table, y)) for _ in range(5))
        fit = seconds(partial(bk.train, ONE_THREAD, bk.Dataset(table, y), 100))
        print(f"by {layout}: {1000 * checksum:.0f} ms for a checksum, and {fit:.2f} s for 100 rounds")


def main() -> None:
    measurements = {it.__name__: it for it in (checkpoints, interrupts, edits)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurement", choices=measurements)
    with tempfile.TemporaryDirectory() as folder:
        measurements[parser.parse_args().measurement](Path(folder))


if __name__ == "__main__":
    main()
