"""Serving: a single row gets the same prediction as in a table, and tables are read in place."""

import datetime as dt
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import boskage as bk


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(size=300), "code": rng.integers(5, size=300)})
    frame["town"] = rng.choice(["Oslo", "Lima", "Malmö"], 300)
    frame.loc[::7, ["age", "town"]] = None
    return frame


def fit(x, objective="softmax", **options):
    y = np.random.default_rng(1).integers(2 if objective == "logistic" else 3, size=len(x))
    return bk.train({"objective": objective}, bk.Dataset(x, y, **options), 20)


@pytest.mark.parametrize("objective", ["logistic", "softmax", "softmax_class"])
@pytest.mark.parametrize("output", ["value", "margin", "leaf"])
@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "f2"])
def test_a_row_of_an_array_predicts_as_in_the_whole_array(frame, objective, output, dtype):
    x = frame[["age", "code"]].to_numpy(dtype)
    booster = fit(x, objective, categorical=[1])
    expected = booster.predict(x, output)
    for table in (x, np.asfortranarray(x), x[:, ::-1].copy()[:, ::-1]):
        predicted = np.concatenate([booster.predict(table[row : row + 1], output) for row in range(len(x))])
        np.testing.assert_array_equal(predicted, expected, strict=True)


def test_dictionaries_and_lists_take_the_single_row_path_from_many_threads(frame):
    booster = fit(frame, categorical=["code"])
    frame = frame.replace({"town": {"Lima": "never seen"}})
    records = [{"spare": 1, **record} for record in frame.to_dict("records")]
    lists = [[row] for row in frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
    for rows in (records, lists):
        assert all(booster._native.predict_row(row, "value") is not None for row in rows)
        with ThreadPoolExecutor(4) as pool:
            predicted = np.concatenate(list(pool.map(booster.predict, rows)))
        np.testing.assert_array_equal(predicted, booster.predict(frame), strict=True)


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


def test_a_single_row_is_checked_for_times_and_offsets_too():
    x = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=50)})
    with pytest.raises(bk.DataError, match="trained on dates"):
        fit(x).predict({"day": 1.5e9})
    with pytest.raises(bk.DataError, match="needs one too"):
        fit(np.eye(9), "logistic", offset=np.ones(9)).predict(np.ones((1, 9)))


@pytest.mark.parametrize(
    "times",
    [
        pd.Series(pd.date_range("1969-12-01", periods=60).date),
        pd.Series(pd.date_range("2024-03-30", periods=60, freq="3600001ms")),
        pd.Series(pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Oslo")),
        pd.Series(pd.timedelta_range("0s", periods=60, freq="3600001ms")),
        pd.Series([dt.time(9, minute) for minute in range(60)]),
    ],
    ids=["dates", "local", "zoned", "durations", "times of day"],
)
def test_a_time_in_a_row_may_be_an_object_or_iso_text(times):
    frame = pd.DataFrame({"when": times})
    booster = bk.train({"linear_tree": True}, bk.Dataset(frame, np.arange(60.0)), 5)
    expected = booster.predict(frame)
    forms = [list(times), [time.isoformat() for time in times]]
    for values in [*forms, list(times.to_numpy())] if times.dtype.kind == "M" else forms:
        rows = [{"when": value} for value in values]
        np.testing.assert_array_equal(booster.predict(rows), expected)
        singly = [booster._native.predict_row(row, "value") for row in rows]
        np.testing.assert_array_equal(np.concatenate(singly), expected)


@pytest.mark.parametrize(
    ("zone", "text", "cause"),
    [
        (None, "02/11/2024", 'row 0: .*"02/11/2024" is ambiguous.*ISO 8601'),
        (None, "2024-03-01T00:00:00Z", "its times have a zone"),
        ("UTC", "2024-03-01", "its times have no zone"),
    ],
)
def test_an_ambiguous_time_is_refused(zone, text, cause):
    booster = fit(pd.DataFrame({"day": pd.date_range("2020-01-01", periods=50, tz=zone)}))
    with pytest.raises(bk.DataError, match=cause):
        booster.predict({"day": text})


def test_a_booster_needs_only_the_named_columns_that_its_trees_use(frame):
    y = frame["code"].to_numpy() * 2.0
    model = bk.Regressor(n_estimators=3, max_depth=1, colsample_bynode=1).fit(frame, y)
    booster, used = model.booster_, frame[["code"]]
    for x in (used, pa.table(used), used.to_dict("records"), frame.assign(age="unknown", town=3)):
        np.testing.assert_array_equal(booster.predict(x), booster.predict(frame))
        np.testing.assert_array_equal(booster.explain(x, background=x), booster.explain(frame, False, frame))
    assert booster.predict({"code": 3}) == booster.predict({"code": [3]})
    assert booster.evaluate(bk.Dataset(used, y)) == booster.evaluate(bk.Dataset(frame, y))
    assert booster.refit(bk.Dataset(used, y)).to_bytes() == booster.refit(bk.Dataset(frame, y)).to_bytes()
    with pytest.raises(bk.DataError, match=r'lacks columns .*: "code"$'):
        booster.predict(frame[["age"]])
    with pytest.raises(bk.DataError, match=r'lacks columns .*: "age", "town"'):
        model.predict(used)


@pytest.mark.parametrize("rows", [1, 60, 400])
def test_a_few_sparse_rows_of_a_wide_model_predict_as_in_a_large_batch(rows):
    x = scipy.sparse.random(3000, 20, 0.3, format="csr", random_state=0)
    x = scipy.sparse.csr_matrix((x.data, x.indices * 100, x.indptr), (3000, 2000))
    booster = bk.train({}, bk.Dataset(x, x @ np.arange(2000.0)), 5)
    np.testing.assert_array_equal(booster.predict(x[:rows]), booster.predict(x)[:rows])
    np.testing.assert_array_equal(booster.explain(x[:rows]), booster.explain(x[:rows].toarray()))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, for its unit of peak memory")
@pytest.mark.parametrize("container", ["x", "pd.DataFrame(x, copy=False)"])
def test_bytes_are_never_copied_whole_to_floats(container):
    script = f"""
import numpy as np, pandas as pd, boskage as bk
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
x = np.random.default_rng(0).integers(255, size=(400_000, 100), dtype=np.uint8)
booster = bk.train({{}}, bk.Dataset(x[:2000], x[:2000].sum(axis=1)), 30)
assert booster.importance("count").all()
before = peak()
booster.predict({container}, n_jobs=2)
assert (peak() - before) * 1024 < x.nbytes / 3, peak() - before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
