#!/usr/bin/env python3
"""Fit, predict and fail thousands of times in one process, and print what it holds as it goes.

    soak.py [--fits 6000] [--device cuda]

It fails if the second half ends with more threads or open files than the first, or with 2% more memory.
On a GPU it needs `pip install nvidia-ml-py`.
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
from race import resident_mib

STAGES = 6
SETTINGS: list[dict[str, Any]] = [
    {"objective": "squared_error", "linear_tree": True},
    {"objective": "logistic", "max_leaves": 20, "subsample": 0.7, "metric": "auc"},
    {"objective": "softmax", "multi_strategy": "multi_output_tree"},
    {"objective": "quantile", "quantile_alpha": [0.1, 0.9]},
    {"objective": "poisson", "boosting": "dart"},
]


def make_table(turn: int) -> tuple[Any, np.ndarray]:
    """Its size and its container change from turn to turn, so that no buffer is simply used again."""
    rng = np.random.default_rng(turn)
    x = rng.normal(size=(rng.integers(200, 4000), rng.integers(3, 20)))
    if turn % 3 == 0:
        return pd.DataFrame(x).add_prefix("x").assign(town=rng.choice(list("abcde"), len(x))), x[:, 0] > 0
    return scipy.sparse.csr_matrix(x.clip(0)) if turn % 3 == 1 else x, x[:, 0] > 0


def fail(_: boskage.Round) -> None:
    raise InterruptedError


def work(turn: int, device: str, path: Path) -> None:
    x, y = make_table(turn)
    data = boskage.Dataset(x, y)
    params = {**SETTINGS[turn % len(SETTINGS)], "device": device, "n_jobs": 1 + turn % 2}
    booster = pickle.loads(pickle.dumps(boskage.train(params, data, 5, evals={"train": data})))
    booster.save(path)
    boskage.load(path).predict(x, device=device)
    booster.predict(x[:1])
    booster.explain(x[:20], device=device)
    with suppress(InterruptedError):
        boskage.train(params, data, 5, callbacks=[fail])
    with suppress(boskage.DataError):
        booster.predict(np.zeros((2, 99)), device=device)


def gpu_mib() -> float:
    import pynvml

    pynvml.nvmlInit()
    return float(pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).used / 2**20)


def holdings(device: str) -> list[float]:
    gc.collect()
    on_gpu = gpu_mib() if device == "cuda" else 0
    counts = [len(os.listdir(f"/proc/self/{folder}")) for folder in ("task", "fd")]
    return [resident_mib(), on_gpu, *counts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fits", type=int, default=6000)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options, held = parser.parse_args(), []
    print("| Fits | MiB | GPU MiB | Threads | Files |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for turns in np.array_split(np.arange(options.fits), STAGES):
            for turn in turns.tolist():
                work(turn, options.device, Path(folder, "model.bsk"))
            held.append(holdings(options.device))
            print(f"| {turns[-1] + 1:,} |", *(f"{value:.0f} |" for value in held[-1]), flush=True)
    if (held[-1] > np.max(held[: STAGES // 2], axis=0) * [1.02, 1.02, 1, 1]).any():
        sys.exit("it holds more at the end than it did half way")


if __name__ == "__main__":
    main()
