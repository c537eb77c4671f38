#!/usr/bin/env python3
"""Times SHAP values against XGBoost's, and prints the milliseconds as a Markdown table.

    explain.py [--device cuda]

For each depth, each library trains 100 trees on the same random table, and explains its own model. On a CPU,
both use one thread. Each figure is the best of three calls. XGBoost's `DMatrix` is built beforehand.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import xgboost

import boskage
from measuring import Work, best_of_three, print_header, print_row

DEPTHS = [4, 6, 8, 10]
ROUNDS = 100
BACKGROUND_ROWS = 100
# For each device, what to compute and for how many rows.
CASES = {
    "cpu": [("Values", 2_000), ("Values", 1), ("Interactions", 200), ("Background", 500)],
    "cuda": [("Values", 100_000), ("Interactions", 10_000), ("Background", 10_000)],
}


def make_table() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (100_000, 28)).astype(np.float32)
    terms = np.sin(3 * x) * np.roll(x, 3, axis=1) / (1 + np.arange(28) / 4) + 0.2 * abs(x)
    return x, terms.sum(axis=1) + rng.uniform(size=len(x))


def leaf_counts(ours: boskage.Booster, theirs: Any) -> str:
    our_leaves = ours.importance("count").sum() + ROUNDS  # Each tree has one more leaf than splits.
    their_leaves = "".join(theirs.get_dump()).count("leaf")
    return f"{our_leaves:,.0f} / {their_leaves:,}"


def milliseconds(call: Work) -> str:
    best = 1000 * best_of_three(call)
    return f"{best:.1f}" if best < 10 else f"{best:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=CASES, default="cpu")
    device = parser.parse_args().device
    threads = 1 if device == "cpu" else 0

    x, y = make_table()
    models = []
    for depth in DEPTHS:
        params = {"max_depth": depth, "eta": 0.1, "device": device, "nthread": threads}
        ours = boskage.train(params, boskage.Dataset(x, y), ROUNDS)
        theirs = xgboost.train(params, xgboost.DMatrix(x, y, nthread=threads), ROUNDS)
        models.append((ours, theirs))

    print_header(["Boskage / XGBoost", "Rows", *(f"Depth {depth}" for depth in DEPTHS)])
    print_row(["Leaves", "", *(leaf_counts(ours, theirs) for ours, theirs in models)])
    for case, rows in CASES[device]:
        interactions = case == "Interactions"
        background = x[-BACKGROUND_ROWS:] if case == "Background" else None
        matrix = xgboost.DMatrix(x[:rows], nthread=threads)
        xgboost_options = {"pred_contribs": not interactions, "pred_interactions": interactions}
        cells = []
        for ours, theirs in models:
            calls = [partial(ours.explain, x[:rows], interactions, background, device=device, n_jobs=threads)]
            if background is None:
                calls.append(partial(theirs.predict, matrix, **xgboost_options))
            cells.append(" / ".join(map(milliseconds, calls)))
        print_row([case, f"{rows:,}", *cells])


if __name__ == "__main__":
    main()
