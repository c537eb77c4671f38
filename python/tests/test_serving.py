"""One row, in any container, gets what it would get in a table; and tables are read in place."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import boskage as bk


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.normal(size=300), "code": random.integers(5, size=300)})
    frame["town"] = random.choice(["Oslo", "Lima", "Malmö"], 300)
    frame.loc[::7, ["age", "town"]] = None
    return frame


def fit(x, objective="softmax", **options):
    y = np.random.default_rng(1).integers(2 if objective == "logistic" else 3, size=len(x))
    return bk.train({"objective": objective}, bk.Dataset(x, y, **options), 20)


@pytest.mark.parametrize("objective", ["logistic", "softmax", "softmax_class"])
@pytest.mark.parametrize("output", ["value", "margin", "leaf"])
@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "f2"])
def test_a_row_of_an_array(frame, objective, output, dtype):
    x = frame[["age", "code"]].to_numpy(dtype)
    booster = fit(x, objective, categorical=[1])
    expected = booster.predict(x, output)
    for table in (x, np.asfortranarray(x), x[:, ::-1].copy()[:, ::-1]):
        found = np.concatenate([booster.predict(table[at : at + 1], output) for at in range(len(x))])
        np.testing.assert_array_equal(found, expected, strict=True)


def test_a_dictionary_or_a_list_from_many_threads(frame):
    booster = fit(frame, categorical=["code"])
    frame = frame.replace({"town": {"Lima": "never seen"}})
    records = [{"spare": 1, **record} for record in frame.to_dict("records")]
    lists = [[row] for row in frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
    for rows in (records, lists):
        assert all(booster._native.predict_row(row, "value") is not None for row in rows)
        with ThreadPoolExecutor(4) as pool:
            found = np.concatenate(list(pool.map(booster.predict, rows)))
        np.testing.assert_array_equal(found, booster.predict(frame), strict=True)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"age": 1, "code": 2}, "lacks columns"),
        ({"age": "old", "code": 2, "town": "Oslo"}, 'column "age", row 0: it holds "old"'),
        ({"age": 1, "code": 2, "town": 3}, "which is a number"),
        (np.zeros((1, 2)), "has 2 columns"),
    ],
)
def test_a_bad_row_is_refused(frame, row, cause):
    with pytest.raises(bk.DataError, match=cause):
        fit(frame).predict(row)


def test_a_row_needs_its_offset_and_its_times():
    x = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=50)})
    with pytest.raises(bk.DataError, match="trained on dates"):
        fit(x).predict({"day": 1.5e9})
    with pytest.raises(bk.DataError, match="needs one too"):
        fit(np.eye(9), "logistic", offset=np.ones(9)).predict(np.ones((1, 9)))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory in Linux's unit")
@pytest.mark.parametrize("wrap", ["x", "pd.DataFrame(x, copy=False)"])
def test_bytes_are_never_copied_whole_to_floats(wrap):
    script = f"""
import numpy as np, pandas as pd, boskage as bk
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
x = np.random.default_rng(0).integers(255, size=(400_000, 100), dtype=np.uint8)
booster = bk.train({{}}, bk.Dataset(x[:2000], x[:2000].sum(axis=1)), 30)
assert booster.importance("count").all()
before = peak()
booster.predict({wrap}, n_jobs=2)
assert (peak() - before) * 1024 < x.nbytes / 3, peak() - before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
