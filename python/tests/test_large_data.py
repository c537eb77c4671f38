"""Binned datasets, built from batches or loaded from a file, train the same model as the whole table."""

import os
import subprocess
import sys
import zlib
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import boskage as bk

ROWS = 3000
# Ways to cut the rows into batches. Some batches are empty, or have one row.
CUTS = [[0, ROWS], [0, 0, 1, 2, 700, 700, 2999, ROWS], list(range(0, ROWS + 1, 250))]


@pytest.fixture(scope="module")
def frame():
    """Its batches differ: it is sorted by `size`, and its first rows have no town and fit in float32."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": np.sort(rng.normal(size=ROWS)), "same": 1, "none": np.nan})
    frame.loc[:1000, "size"] = frame["size"][:1001].astype(np.float32)
    frame["rare"] = rng.exponential(size=ROWS) * (rng.random(ROWS) < 0.05)
    frame["holes"] = rng.choice([-np.inf, -1.0, 0.0, 2.5, np.inf, np.nan], ROWS)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D")
    frame["town"] = pd.Series(rng.integers(400, size=ROWS).astype(str), dtype=object).mask(
        frame.index < 800, None
    )
    frame["flag"] = rng.random(ROWS) < 0.5
    return frame


def signal(frame):
    effects = frame["rare"] + frame["holes"].isna() + frame["day"].dt.year % 2 + frame["flag"]
    return (frame["size"] + effects + frame["town"].fillna("0").astype(int) % 2).to_numpy()


def batches(frame, cuts, **arguments):
    """Yields a `Dataset` for each range of rows. Some have their columns in reverse order."""

    def cut(argument, rows):
        return tuple(bound[rows] for bound in argument) if isinstance(argument, tuple) else argument[rows]

    for rows in (slice(*ends) for ends in pairwise(cuts)):
        table = frame[rows] if rows.start % 2 == 0 else frame[rows][frame.columns[::-1]]
        yield bk.Dataset(table, **{name: cut(argument, rows) for name, argument in arguments.items()})


# The parameters, and a function from the signal to the arguments of `Dataset`.
CASES = {
    "plain": ({}, lambda y: {"y": y}),
    "fine bins": ({"max_bin": 1000, "subsample": 0.5}, lambda y: {"y": y, "weight": np.arange(ROWS) % 4 / 3}),
    "text classes": (
        {"objective": "softmax"},
        lambda y: {"y": np.array(list("abc"))[np.arange(ROWS) // 1001]},
    ),
    "flags": ({"objective": "softmax"}, lambda y: {"y": y > 2}),
    "dart": ({"boosting": "dart", "skip_drop": 0}, lambda y: {"y": np.c_[y, -y], "offset": np.c_[y, y] / 9}),
    "forest": ({"num_parallel_tree": 3, "objective": "quantile"}, lambda y: {"y": y}),
    "ranking": ({"objective": "lambdarank"}, lambda y: {"y": (y > 2) * 1, "group": np.arange(ROWS) % 99}),
    "survival": ({"objective": "aft"}, lambda y: {"label_bounds": (np.exp(y), np.exp(y + 1))}),
    "stopping": ({"validation_fraction": 0.3, "early_stopping_rounds": 1, "eta": 1}, lambda y: {"y": y}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_model_is_that_of_the_whole_table(frame, case, tmp_path):
    params, make_arguments = CASES[case]
    arguments = make_arguments(signal(frame))
    whole, max_bin = bk.Dataset(frame, **arguments), params.get("max_bin")
    expected = bk.train(params, whole, 8)
    whole.save(tmp_path / "whole.bsd", max_bin=max_bin)
    for cuts in CUTS:
        data = bk.Dataset.from_batches(lambda cuts=cuts: batches(frame, cuts, **arguments), max_bin=max_bin)
        data.save(tmp_path / "joined.bsd")
        for binned in (
            data,
            bk.Dataset.load(tmp_path / "joined.bsd"),
            bk.Dataset.load(tmp_path / "whole.bsd"),
        ):
            assert bk.train(params, binned, 8).to_bytes() == expected.to_bytes()
    assert expected.evaluate(data) == expected.evaluate(whole)


def test_a_binned_dataset_can_continue_refit_and_cross_validate(frame):
    whole = bk.Dataset(frame, signal(frame))
    data = bk.Dataset.from_batches(lambda: batches(frame, CUTS[1], y=signal(frame)))
    half = bk.train({}, data, 4)
    assert bk.train({}, data, 4, init_model=half).to_bytes() == bk.train({}, whole, 8).to_bytes()
    assert half.refit(data, 0.5).to_bytes() == half.refit(whole, 0.5).to_bytes()
    assert bk.cv({}, data, 3).history == bk.cv({}, whole, 3).history


def test_a_table_large_enough_to_be_sampled_gets_the_same_bin_edges():
    x = np.random.default_rng(0).normal(size=(250_000, 3))
    x[:, 2] = np.arange(len(x)) == 777
    y = x[:, 0] + 1000 * x[:, 2]
    data = bk.Dataset.from_batches(lambda: zip(np.array_split(x, 7), np.array_split(y, 7), strict=True))
    assert bk.train({}, data, 3).to_bytes() == bk.train({}, bk.Dataset(x, y), 3).to_bytes()


def test_what_needs_the_raw_values_is_refused(frame):
    y = signal(frame)
    whole, data = bk.Dataset(frame, y), bk.Dataset.from_batches(lambda: [(frame, y)], max_bin=16)
    finer = bk.train({}, whole, 3)
    for call, cause in [
        (lambda: bk.train({"max_bin": 32}, data), "binned with 16"),
        (lambda: bk.train({"linear_tree": True}, data), "linear_tree needs the values"),
        (lambda: bk.train({"offset_column": "size"}, data), "offset_column needs"),
        (lambda: bk.train({}, whole, evals={"valid": data}), "bins of its own"),
        (lambda: bk.train({}, data, init_model=finer), "than its bins"),
        (lambda: finer.evaluate(data), "than its bins"),
        (lambda: finer.refit(data), "than its bins"),
    ]:
        with pytest.raises(bk.Error, match=cause):
            call()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (({"a": ["x"]}, [1]), 'batch 1: column "a" holds categories, but held numbers'),
        (({"b": [1]}, [1]), "batch 1: the table lacks columns"),
        (({"a": [1], "b": [1]}, [1]), "batch 1: it has 2 columns"),
        (({"a": [1]}, ["x"]), "batch 1: label: it is of another type"),
        (({"a": [1]}, [2**53 + 1]), "more digits than a float holds"),
        (({"a": [1]}, [1, 2]), "batch 1: there are 2 labels"),
        (bk.Dataset({"a": [1]}, [1], weight=[2]), "batch 1: it differs from the first"),
        ((scipy.sparse.eye(1), [1]), "must be dense"),
        (np.eye(3), "batch 1: it must be a pair"),
    ],
)
def test_an_incompatible_batch_is_named_in_the_error(second, cause):
    with pytest.raises(bk.DataError, match=cause):
        bk.Dataset.from_batches(lambda: [({"a": [1, 2]}, [0, 1]), second])


def test_a_dataset_without_batches_is_refused():
    with pytest.raises(bk.DataError, match="no rows"):
        bk.Dataset.from_batches(list)


def test_corruption_is_detected_and_a_file_with_a_forged_checksum_is_harmless(frame, tmp_path):
    path = tmp_path / "rows.bsd"
    bk.Dataset(frame[795:810], np.arange(15) % 2 == 0, group=np.arange(15) // 5).save(path)
    good, trained = path.read_bytes(), 0
    for position in range(len(good)):
        flipped = good[:position] + bytes([good[position] ^ 1 << position % 8]) + good[position + 1 :]
        for bad in (good[:position], flipped):
            path.write_bytes(bad)
            with pytest.raises(bk.DataError, match=r"rows\.bsd"):
                bk.Dataset.load(path)
        forged = tmp_path / f"{position}.bsd"
        forged.write_bytes(flipped[:-4] + zlib.crc32(flipped[:-4]).to_bytes(4, "little"))
        try:
            trained += bk.train({}, bk.Dataset.load(forged), 2).rounds == 2
        except bk.Error:
            continue
    assert 0 < trained < len(good)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to enforce the cap")
def test_a_table_four_times_the_memory_cap_trains_under_it():
    script = """
import resource, numpy as np, boskage as bk
CAP, ROWS, COLUMNS = 160 << 20, 2000, 200
resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
try:
    raise SystemExit(f"the cap allowed {np.ones(CAP, np.uint8).nbytes} bytes")
except MemoryError:
    pass
def batches():
    x = np.random.default_rng(0).random((ROWS, COLUMNS), np.float32)
    for turn in range(4 * CAP // x.nbytes + 1):
        x = np.roll(x, 1)
        yield x, x[:, -1] > 0.5
data = bk.Dataset.from_batches(batches, n_jobs=2)
assert data.shape[0] * COLUMNS > CAP
booster = bk.train({"objective": "logistic", "n_jobs": 2, "max_depth": 3}, data, 2)
assert booster.importance().argmax() == COLUMNS - 1
"""
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script], check=True, env={**os.environ, **threads})
