#!/usr/bin/env python3
"""Count the bytes that workers send, and print them as rows of a Markdown table.

    traffic.py [WORKLOAD] [--workers 2 4 8]

The workers are threads of this process, joined over loopback, with equal shares of the rows.
"""

import argparse
import secrets
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import boskage
import workloads
from boskage import _native

ROUNDS = 10


def count(x: Any, y: np.ndarray, workers: int, precision: str) -> np.ndarray:
    """For each worker, the bytes before the first tree, and the mean for a tree."""
    listeners, secret = [_native.Listener("127.0.0.1") for _ in range(workers)], secrets.token_bytes(32)
    params = {"objective": "logistic", "max_depth": 8, "histogram_precision": precision, "n_jobs": 1}

    def work(rank: int) -> tuple[float, float]:
        cluster = listeners[rank].join(rank, [it.address for it in listeners], secret, 600)
        start, end = rank * len(y) // workers, (rank + 1) * len(y) // workers
        data = boskage.Dataset(x[start:end], y[start:end])
        inputs = {"evaluations": [], "metrics": [], "shard": (cluster, [(start, end)])}
        training = _native.Training(
            params, data._native, dict.fromkeys(["init_model", "loss", "folds"]) | inputs
        )
        before = cluster.bytes_sent
        for _ in range(ROUNDS):
            training.advance(0)
        return before, (cluster.bytes_sent - before) / ROUNDS

    with ThreadPoolExecutor(workers) as pool:
        return np.array(list(pool.map(work, range(workers))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    binary = [name for name, (classes, _) in workloads.WORKLOADS.items() if classes == 2]
    parser.add_argument("workload", nargs="?", default="tall", choices=binary)
    parser.add_argument("--workers", nargs="+", type=int, default=[2, 3, 4, 8, 16, 24, 32])
    options = parser.parse_args()
    (x, y), _ = workloads.load(options.workload)
    print("| Workers | Set-up | A tree | A tree, with wide cells |")
    for workers in options.workers:
        (before, usual), (_, wide) = (count(x, y, workers, it).T / 1e6 for it in ("auto", "full"))
        cells = [f"{sent.mean():.1f} ({sent.max():.1f})" for sent in (before, usual, wide)]
        print(f"| {workers} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
