"""The training problems on which Dask and Spark must give the model of a single process."""

import os
import signal
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd

ROWS = 900
# Partitions of uneven lengths, one of them empty. Each cut falls between two queries.
CUTS = [0, 30, 30, 420, 500, ROWS]
SAMPLING = {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bynode": 0.8, "random_state": 5}
FEATURES = ["a", "b", "c", "late", "town"]


def sorted_frame(seed=0):
    """Sorted by class, so that workers lack classes, categories, and any value of the column `late`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=["a", "b", "c", "late"])
    frame["amount"] = np.sin(2 * frame.a) + frame.b * frame.c + 0.3 * rng.normal(size=ROWS)
    frame = frame.sort_values("amount", ignore_index=True)
    frame.loc[rng.random(ROWS) < 0.1, "b"] = np.nan
    frame.loc[:499, "late"] = np.nan
    grade = np.digitize(np.arange(ROWS), [420, 700])
    time = np.exp(frame.amount / 2)
    return frame.assign(
        town=np.array(list("abcdefghi"))[2 * grade + rng.integers(5, size=ROWS)],
        grade=grade,
        name=np.array(["low", "mid", "high"])[grade],
        is_high=grade > 0,
        visits=rng.poisson(time),
        time=time,
        until=np.where(rng.random(ROWS) < 0.3, np.inf, time),
        weight=rng.uniform(size=ROWS) * (rng.random(ROWS) < 0.9),
        offset=rng.normal(size=ROWS) / 4,
        query=np.arange(ROWS) // 10,
        relevance=np.digitize(frame.a + rng.normal(size=ROWS), [0, 1]),
    )


def squared_error(y, margin):
    return margin - y, 1


# Each problem is its parameters, and the columns that hold the arguments of `Dataset`.
PROBLEMS = {
    "sampled": (SAMPLING, {"y": "amount", "weight": "weight"}),
    "logistic": ({"objective": "logistic", "class_weight": "balanced", "num_leaves": 9}, {"y": "is_high"}),
    "softmax": ({"objective": "softmax", "metric": ["mlogloss", "merror"]}, {"y": "name"}),
    "quantiles": ({"objective": "quantile", "quantile_alpha": [0.2, 0.8]}, {"y": "amount"}),
    "poisson": ({"objective": "poisson", "sampling_method": "goss"}, {"y": "visits", "offset": "offset"}),
    "linear": ({"linear_tree": True, "monotone_constraints": {"a": 1}}, {"y": "amount"}),
    "targets": ({"multi_strategy": "multi_output_tree"}, {"y": ["amount", "time"]}),
    "dart": ({"boosting": "dart", "drop_rate": 0.5, "objective": "absolute_error"}, {"y": "amount"}),
    "stopped": (
        {"early_stopping_rounds": 2, "validation_fraction": 0.2, "learning_rate": 1},
        {"y": "visits"},
    ),
    "ranking": ({"objective": "lambdarank", **SAMPLING}, {"y": "relevance", "group": "query"}),
    "aft": ({"objective": "aft"}, {"label_bounds": ("time", "until")}),
    "cox": ({"objective": "cox"}, {"label_bounds": ("time", "until")}),
    "custom": ({"objective": squared_error}, {"y": "amount", "weight": "weight"}),
    "schedule": ({"learning_rate": lambda round: 0.5 * 0.8**round}, {"y": "amount"}),
}


def arguments(frame, columns):
    """The arguments of `Dataset`, from a pandas or a Dask frame."""
    return {
        "X": frame[FEATURES],
        **{
            name: tuple(frame[bound] for bound in key) if isinstance(key, tuple) else frame[key]
            for name, key in columns.items()
        },
    }


@contextmanager
def signal_sender():
    """Yields a function that sends a signal to a worker's process. Frozen workers are resumed at the end."""
    signalled = []

    def send(pid, number):
        signalled.append(pid)
        os.kill(pid, number)

    try:
        yield send
    finally:
        for pid in signalled:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
