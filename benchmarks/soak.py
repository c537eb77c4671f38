#!/usr/bin/env python3
"""Checks for leaks: it fits, predicts and provokes errors thousands of times in one process.

    soak.py [--fits 6000] [--device cuda]

It prints the process's resources as it goes. It fails if it ends with more threads or open files than it had
in the first half of the run, or with over 2% more memory. On a GPU, it needs `pip install nvidia-ml-py`.
"""

import argparse
import gc
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

import boskage
from measuring import gpu_mib, print_header, print_row, resident_mib

READINGS = 6
ALLOWED_GROWTH = {"MiB": 1.02, "GPU MiB": 1.02, "Threads": 1, "Files": 1}
PARAMS: list[dict[str, Any]] = [
    {"objective": "squared_error", "linear_tree": True},
    {"objective": "logistic", "max_leaves": 20, "subsample": 0.7, "metric": "auc"},
    {"objective": "softmax", "multi_strategy": "multi_output_tree"},
    {"objective": "quantile", "quantile_alpha": [0.1, 0.9]},
    {"objective": "poisson", "boosting": "dart"},
]


def make_table(iteration: int) -> tuple[Any, np.ndarray]:
    """The size and the container keep changing, so that reused buffers cannot hide a leak."""
    rng = np.random.default_rng(iteration)
    x = rng.normal(size=(rng.integers(200, 4000), rng.integers(3, 20)))
    y = x[:, 0] > 0
    if iteration % 3 == 0:
        return pd.DataFrame(x).add_prefix("x").assign(town=rng.choice(list("abcde"), len(x))), y
    if iteration % 3 == 1:
        return scipy.sparse.csr_matrix(x.clip(0)), y
    return x, y


def failing_callback(_: boskage.Round) -> None:
    raise InterruptedError


def exercise(iteration: int, device: str, path: Path) -> None:
    x, y = make_table(iteration)
    data = boskage.Dataset(x, y)
    params = {**PARAMS[iteration % len(PARAMS)], "device": device, "n_jobs": 1 + iteration % 2}
    booster = pickle.loads(pickle.dumps(boskage.train(params, data, 5, evals={"train": data})))
    booster.save(path)
    boskage.load(path).predict(x, device=device)
    booster.predict(x[:1])
    booster.explain(x[:20], device=device)
    with suppress(InterruptedError):
        boskage.train(params, data, 5, callbacks=[failing_callback])
    with suppress(boskage.DataError):
        booster.predict(np.zeros((2, 99)), device=device)


def resources_in_use(device: str) -> dict[str, float]:
    gc.collect()
    return {
        "MiB": resident_mib(),
        "GPU MiB": gpu_mib() if device == "cuda" else 0,
        "Threads": len(os.listdir("/proc/self/task")),
        "Files": len(os.listdir("/proc/self/fd")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fits", type=int, default=6000)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()

    print_header(["Fits", *ALLOWED_GROWTH])
    readings = []
    with tempfile.TemporaryDirectory() as folder:
        for iterations in np.array_split(np.arange(args.fits), READINGS):
            for iteration in iterations.tolist():
                exercise(iteration, args.device, Path(folder, "model.bsk"))
            reading = resources_in_use(args.device)
            readings.append(reading)
            print_row([f"{iterations[-1] + 1:,}", *(f"{value:.0f}" for value in reading.values())])

    for resource, allowed_growth in ALLOWED_GROWTH.items():
        first_half_peak = max(reading[resource] for reading in readings[: READINGS // 2])
        if readings[-1][resource] > first_half_peak * allowed_growth:
            sys.exit(f"a leak: {resource} grew from {first_half_peak:.0f} to {readings[-1][resource]:.0f}")


if __name__ == "__main__":
    main()
