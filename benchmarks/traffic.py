#!/usr/bin/env python3
"""Counts the megabytes that each worker of a cluster sends, and prints a Markdown table.

    traffic.py [WORKLOAD] [--workers 2 4 8]

The workers are threads of this process, connected over loopback, and each has an equal range of the rows.
Each cell gives the mean over the workers, with the busiest worker's figure in brackets.
"""

import argparse
import secrets
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import boskage
import workloads
from boskage import _native
from measuring import print_header, print_row

ROUNDS = 10


def bytes_sent(x: Any, y: np.ndarray, workers: int, precision: str) -> np.ndarray:
    """A row for each worker: the bytes that it sent before the first tree, and the mean per tree."""
    listeners = [_native.Listener("127.0.0.1") for _ in range(workers)]
    peers = [(listener.address, listener.address) for listener in listeners]
    secret = secrets.token_bytes(32)
    params = {"objective": "logistic", "max_depth": 8, "histogram_precision": precision, "n_jobs": 1}

    def run_worker(rank: int) -> tuple[float, float]:
        cluster = listeners[rank].join(rank, peers, secret, 600)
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
        return np.array(list(pool.map(run_worker, range(workers))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    binary_workloads = [name for name, workload in workloads.WORKLOADS.items() if workload.classes == 2]
    parser.add_argument("workload", nargs="?", default="tall", choices=binary_workloads)
    parser.add_argument("--workers", nargs="+", type=int, default=[2, 3, 4, 8, 16, 24, 32])
    args = parser.parse_args()
    (x, y), _ = workloads.load(args.workload)
    print_header(["Workers", "Before the first tree", "Per tree", "Per tree, with 64-bit sums"])
    for workers in args.workers:
        setup, per_tree = bytes_sent(x, y, workers, "auto").T / 1e6
        _, per_wide_tree = bytes_sent(x, y, workers, "full").T / 1e6
        cells = [f"{sent.mean():.1f} ({sent.max():.1f})" for sent in (setup, per_tree, per_wide_tree)]
        print_row([workers, *cells])


if __name__ == "__main__":
    main()
