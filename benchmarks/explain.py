#!/usr/bin/env python3
"""Time SHAP values against XGBoost's, and print the milliseconds as rows of a Markdown table.

    explain.py [--device cuda]

Each library trains 100 trees of each depth on the same random table, and explains its own. On the CPU
both have one thread. The best of three calls counts, and XGBoost's `DMatrix` is made beforehand.
"""

import argparse
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import xgboost

import boskage

DEPTHS = [4, 6, 8, 10]
BACKGROUND_ROWS = 100
CASES = {
    "cpu": [("Values", 2_000), ("Values", 1), ("Interactions", 200), ("Background", 500)],
    "cuda": [("Values", 100_000), ("Interactions", 10_000), ("Background", 10_000)],
}


def milliseconds(call: Callable[[], object]) -> str:
    best = 1000 * min(timeit.repeat(call, number=1, repeat=3))
    return f"{best:,.{int(best < 10)}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=CASES, default="cpu")
    device = parser.parse_args().device
    threads = int(device == "cpu")

    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (100_000, 28)).astype(np.float32)
    terms = np.sin(3 * x) * np.roll(x, 3, axis=1) / (1 + np.arange(28) / 4) + 0.2 * abs(x)
    y = terms.sum(axis=1) + random.uniform(size=len(x))
    models = []
    for depth in DEPTHS:
        params = {"max_depth": depth, "eta": 0.1, "device": device, "nthread": threads}
        ours = boskage.train(params, boskage.Dataset(x, y), 100)
        models.append((ours, xgboost.train(params, xgboost.DMatrix(x, y, nthread=threads), 100)))
    leaves = [
        f"{ours.importance('count').sum() + 100:,.0f} / {''.join(theirs.get_dump()).count('leaf'):,}"
        for ours, theirs in models
    ]
    print("| Leaves | |", " | ".join(leaves), "|")

    for name, rows in CASES[device]:
        interactions, background = (
            name == "Interactions",
            x[-BACKGROUND_ROWS:] if name == "Background" else None,
        )
        matrix, cells = xgboost.DMatrix(x[:rows], nthread=threads), []
        for ours, theirs in models:
            calls = [partial(ours.explain, x[:rows], interactions, background, device=device, n_jobs=threads)]
            if background is None:
                calls.append(
                    partial(
                        theirs.predict, matrix, pred_contribs=not interactions, pred_interactions=interactions
                    )
                )
            cells.append(" / ".join(map(milliseconds, calls)))
        print(f"| {name} | {rows:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
