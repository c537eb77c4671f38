"""Fits a model on three quarters of a real table, and measures it on the rest."""

import json
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

from everyday_tables import SEEN, TUNING, UNSEEN

TABLE_GROUPS = {"unseen": list(UNSEEN), "seen": list(SEEN), "tuning": list(TUNING)}
Measures = dict[str, float]


class Run(NamedTuple):
    contender: str
    table: str
    seed: int
    max_rows: int


@dataclass
class Split:
    train_x: pd.DataFrame
    test_x: pd.DataFrame
    train_y: np.ndarray
    test_y: np.ndarray
    has_classes: bool

    def loss(self, model: Any) -> float:
        """Log loss or mean squared error."""
        if self.has_classes:
            return float(log_loss(self.test_y, model.predict_proba(self.test_x)))
        return float(mean_squared_error(self.test_y, model.predict(self.test_x)))


def table_names(arguments: Iterable[str]) -> list[str]:
    return [name for given in arguments for name in TABLE_GROUPS.get(given, [given])]


def split_of(run: Run) -> Split:
    x, y, task = (TUNING | UNSEEN)[run.table]()
    has_classes = task in ("binary", "multiclass")
    rows = np.random.default_rng(run.seed).permutation(len(y))[: run.max_rows]
    x, y = x.iloc[rows].reset_index(drop=True), y[rows].astype(int if has_classes else float)
    # Text without missing values is the only form of category that all the libraries accept.
    for name in x.select_dtypes("category"):
        x[name] = x[name].astype(object).fillna("missing").astype(str).astype("category")
    strata = y if has_classes else None
    train_x, test_x, train_y, test_y = train_test_split(x, y, random_state=run.seed, stratify=strata)
    return Split(train_x, test_x, train_y, test_y, has_classes)


def measure_all(runs: list[Run], measure: Callable[[Run], Measures], log: Path | None) -> dict[Run, Measures]:
    """Gives each run a core. Those that the `log` already has are not repeated, and the others are added."""
    lines = log.read_text().splitlines() if log and log.exists() else []
    results = {Run(*run): measures for run, measures in map(json.loads, lines)}
    missing = [run for run in runs if run not in results]
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(cores, initializer=warnings.simplefilter, initargs=("ignore",)) as pool:
        for run, measures in zip(missing, pool.map(measure, missing), strict=True):
            results[run] = measures
            if log:
                with log.open("a") as file:
                    print(json.dumps([run, measures]), file=file)
    return results
