"""The same values give the same model, whatever container holds them."""

import ctypes
import datetime as dt
import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from fitting import column, fit, fit_exactly
from numpy.testing import assert_allclose

import boskage as bk

NAMES = ["a", "b", "c", "d"]


def unaligned(x):
    shifted = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    shifted[:] = x
    return shifted


def in_chunks(table):
    """The same rows in chunks that start in the middle of their buffers, one of them empty."""
    padded = pa.concat_tables([table.slice(0, 3), table]).combine_chunks()
    return pa.concat_tables([padded.slice(3, 10), padded.slice(5, 0), padded.slice(13)])


def with_duplicates(x):
    """A CSR matrix that stores each entry as two halves, with the columns out of order."""
    half = scipy.sparse.csr_matrix(x / 2)
    order = np.concatenate(
        [np.tile(np.arange(*ends)[::-1], 2) for ends in zip(half.indptr, half.indptr[1:], strict=False)]
    )
    return scipy.sparse.csr_matrix((half.data[order], half.indices[order], 2 * half.indptr), x.shape)


def frame(x):
    return pd.DataFrame(x, columns=NAMES)


CONTAINERS = {
    "float32": lambda x: x.astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "long double": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f8"),
    "column-major": np.asfortranarray,
    "strided backwards": lambda x: np.repeat(x[::-1, ::-1], 2, axis=1)[::-1, ::-2],
    "unaligned": unaligned,
    "objects": lambda x: np.where(np.isnan(x), None, x),
    "lists": lambda x: x.tolist(),
    "masked": lambda x: np.ma.masked_array(np.nan_to_num(x, nan=99).astype(int), np.isnan(x)),
    "records": lambda x: frame(x).to_records(index=False),
    "dict": lambda x: dict(zip(NAMES, x.T, strict=True)),
    "csr": scipy.sparse.csr_matrix,
    "csc": scipy.sparse.csc_array,
    "coo": scipy.sparse.coo_array,
    "dok": scipy.sparse.dok_matrix,
    "csr with duplicates": with_duplicates,
    "pandas": frame,
    "pandas nullable": lambda x: frame(x).astype(
        {"a": "Int64", "b": "UInt8", "c": "Float32", "d": "boolean"}
    ),
    "pandas objects": lambda x: frame(x).astype("Int64").astype(object),
    "pandas decimals": lambda x: frame(x).map(lambda value: None if np.isnan(value) else Decimal(value)),
    "pandas arrow": lambda x: frame(x).astype({"a": "int16[pyarrow]", "b": "double[pyarrow]"}),
    "pandas sparse": lambda x: frame(x).astype(pd.SparseDtype(float, 0)),
    "pandas sparse of nan": lambda x: frame(x).astype(pd.SparseDtype(float, np.nan)),
    "polars": lambda x: (
        pl.DataFrame(x, NAMES, nan_to_null=True).fill_nan(None).cast({"a": pl.Int32, "d": pl.Boolean})
    ),
    "arrow": lambda x: pa.Table.from_pandas(frame(x)),
    "arrow chunks": lambda x: in_chunks(pa.Table.from_pandas(frame(x).astype({"a": "Int8", "d": "boolean"}))),
    "arrow batch": lambda x: pa.RecordBatch.from_pandas(frame(x)),
}


def integer_problem(seed):
    """Small integers, which every container can hold exactly; their labels; and the random generator."""
    rng = np.random.default_rng(seed)
    x = rng.integers([100, 5, 100, 2], size=(300, 4)) * (rng.random((300, 4)) < [1, 0.5, 0.05, 1])
    return x.astype(float), x @ [0.1, 1, 0.1, 2] + rng.normal(size=300), rng


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_bytes_and_predictions(container, seed):
    x, y, rng = integer_problem(seed)
    x[rng.random(x.shape) < 0.03] = np.nan
    expected, converted = fit(x, y, names=NAMES), CONTAINERS[container](x)
    assert fit(converted, y, names=NAMES).to_bytes() == expected.to_bytes()
    assert (expected.predict(converted) == expected.predict(x)).all()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">u2", "i4", "u4", ">i8", "u8"])
def test_any_integer_type_gives_the_same_bytes(dtype):
    x, y, _ = integer_problem(0)
    assert fit(x.astype(dtype), y).to_bytes() == fit(x, y).to_bytes()
    assert fit(scipy.sparse.csr_array(x.astype(dtype.strip(">"))), y).to_bytes() == fit(x, y).to_bytes()
    assert fit(x > 1, y).to_bytes() == fit(1.0 * (x > 1), y).to_bytes()


@pytest.mark.parametrize(
    "container", [list, pd.Series, pl.Series, pa.array, column, pd.DataFrame, pl.DataFrame, pd.array]
)
def test_labels_and_weights_may_be_in_any_container(table, container):
    x, y = table
    assert fit(x, container(y), weight=container(y * y)).to_bytes() == fit(x, y, weight=y * y).to_bytes()


def test_large_integers_are_distinguished():
    x = column([1_700_000_000, 1_700_000_001])
    assert_allclose(fit_exactly(x, [0, 10]).predict(x), [0, 10])


def test_columns_are_matched_by_name():
    x, y, _ = integer_problem(0)
    booster = fit(frame(x), y)
    shuffled = frame(x)[NAMES[::-1]].assign(notes=[[]] * 300)
    for container in (shuffled, pl.from_pandas(shuffled), x):
        assert (booster.predict(container) == booster.predict(frame(x))).all()


def test_default_column_labels_are_positions_and_shuffled_ones_are_refused():
    x, y, _ = integer_problem(0)
    plain, shuffled = pd.DataFrame(x), pd.DataFrame(x)[[2, 0, 3, 1]]
    assert fit(plain, y).to_bytes() == fit(x, y).to_bytes()
    assert (fit(shuffled, y).predict(shuffled[[3, 2, 1, 0]]) == fit(shuffled, y).predict(shuffled)).all()
    for trained, given in [(plain, shuffled), (shuffled, plain), (shuffled, shuffled.to_numpy())]:
        with pytest.raises(bk.DataError, match="labelled 0 to 3 out of order"):
            fit(trained, y).predict(given)
    with pytest.raises(bk.DataError, match="1 may be a position, or the label"):
        fit(shuffled, y, categorical=[1])


def test_an_empty_column_is_the_same_in_any_type_and_accepts_anything_later():
    empties = [pd.Series([None] * 2, dtype=dtype) for dtype in (object, float, "string", "category", "M8[s]")]
    boosters = [fit_exactly({"x": [0, 1], "notes": empty}, [0, 5]) for empty in empties]
    assert len({booster.to_bytes() for booster in boosters}) == 1
    assert_allclose(boosters[0].predict({"x": [1], "notes": ["new"]}), [5])


def test_a_series_of_constraints_keeps_its_index():
    x, y, _ = integer_problem(0)
    constraints = {"d": 0, "c": 0, "b": 0, "a": -1}
    assert (
        fit(frame(x), y, monotone_constraints=pd.Series(constraints)).params["monotone_constraints"]
        == constraints
    )


def test_any_name_survives_a_save(tmp_path):
    names = ["", ' a "b",\n\0', "年齢 🌲", "[x<1]"]
    x, y, _ = integer_problem(0)
    with pytest.warns(UserWarning, match='"", which is probably an index'):
        fit(pd.DataFrame(x, columns=names), y).save(tmp_path / "é.bsk")
    assert bk.load(tmp_path / "é.bsk").feature_names == names


def test_a_one_row_frame_predicts_as_in_the_full_frame():
    rows = [
        {"age": 30 + n % 7, "city": "abc"[n % 3], "since": dt.date(2020, 1, 1 + n % 5)} for n in range(60)
    ]
    rows[5] = dict.fromkeys(rows[0])
    booster = fit(pd.DataFrame(rows), np.arange(60) % 11)
    for row, expected in zip(rows[:8], booster.predict(pd.DataFrame(rows)), strict=False):
        for container in (
            pd.DataFrame([row]),
            pd.Series(row).to_frame().T,
            pl.DataFrame([row]),
            row,
            [list(row.values())],
        ):
            assert booster.predict(container).tolist() == [expected]


DAYS = [dt.datetime(1969, 12, 20) + dt.timedelta(3 * n) for n in range(9)] + [None]
ZONED = pd.Series(DAYS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
DURATIONS = [dt.timedelta(minutes=50 * n) for n in range(9)] + [None]
TIMES_OF_DAY = [(dt.datetime.min + span).time() for span in DURATIONS[:-1]] + [None]


@pytest.mark.parametrize(
    "forms",
    [
        [
            *(np.array(DAYS, f"M8[{unit}]") for unit in ("D", "h", "12h", "s", "ms", "ns")),
            pd.Series(DAYS).dt.to_period("D"),
            pd.Series(DAYS).dt.date,
            pd.Series(DAYS).astype("category"),
            pd.Series(DAYS).dt.date.astype("category"),
            pl.Series(DAYS),
            pl.Series(DAYS).cast(pl.Date),
        ],
        [ZONED, ZONED.astype(object), ZONED.astype("category"), pa.array(DAYS, pa.timestamp("ms", "UTC"))],
        [
            np.array(DURATIONS, "m8[m]"),
            pd.Series(DURATIONS),
            pl.Series(DURATIONS),
            DURATIONS,
            TIMES_OF_DAY,
            pl.Series(TIMES_OF_DAY),
        ],
    ],
    ids=["local times", "instants", "durations"],
)
def test_equal_times_give_the_same_bytes_in_any_unit(forms):
    boosters = [fit_exactly({"when": form}, np.arange(10) ** 2) for form in forms]
    assert len({booster.to_bytes() for booster in boosters}) == 1
    assert_allclose(boosters[0].predict({"when": forms[-1]}), np.arange(10) ** 2, atol=1e-9)


def test_times_with_a_zone_never_mix_with_those_without():
    for trained, given, fault in [(DAYS, ZONED, "have a zone"), (ZONED, DAYS, "have no zone")]:
        with pytest.raises(bk.DataError, match=fault):
            fit_exactly({"when": trained}, np.arange(10)).predict({"when": given})
    with pytest.raises(bk.DataError, match=r"row 1: .* time zone"):
        fit_exactly({"when": [DAYS[0], ZONED[1]]}, [0, 1])


def test_an_empty_table_gets_empty_predictions(table):
    x, y = table
    assert fit(x, y).predict(x[:0]).shape == (0,)
    assert fit(x, np.digitize(y, [0, 1]), objective="softmax").predict(x[:0]).shape == (0, 3)
    with pytest.raises(bk.DataError, match="no rows"):
        fit(x[:0], y[:0])


def test_a_stream_may_be_fed_by_threads_that_run_python():
    """There are more batches than the scanner reads ahead, so its threads need the GIL while we wait."""
    script = """
import numpy as np, pyarrow as pa, pyarrow.dataset as ds
import boskage as bk

x = np.arange(200_000.0) % 7
table = pa.table({"x": x})
booster = bk.train({}, bk.Dataset(table[:100], x[:100]), 1)
stream = ds.Scanner.from_batches(iter(table.to_batches(100)), schema=table.schema).to_reader()
assert (booster.predict(stream) == booster.predict(table)).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


class Uncounted:
    """An Arrow stream whose batches report a `null_count` of -1, for unknown, as the C interface allows."""

    # `get_next` is the second field of an ArrowArrayStream, and `null_count` the second of an ArrowArray.
    GET_NEXT = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_int64))
    OPEN = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)

    def __init__(self, rows):
        self.rows = pa.chunked_array([rows])

    def __arrow_c_stream__(self, requested_schema=None):
        capsule = self.rows.__arrow_c_stream__()
        stream = self.OPEN(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_array_stream")
        original_get_next = self.GET_NEXT(stream[1])

        def get_next(source, batch):
            status = original_get_next(source, batch)
            batch[1] = -1
            return status

        self.get_next = self.GET_NEXT(get_next)
        stream[1] = ctypes.cast(self.get_next, ctypes.c_void_p).value
        return capsule


def test_null_rows_are_refused_whether_or_not_their_producer_counted_them():
    x = np.arange(20.0)
    booster = fit_exactly({"x": x}, x)
    rows = pa.StructArray.from_arrays([pa.array(x)], ["x"], mask=pa.array(x == 10))
    for stream in (pa.chunked_array([rows]), Uncounted(rows), Uncounted(rows[9:11])):
        with pytest.raises(bk.DataError, match="null"):
            booster.predict(stream)
    for part in (slice(10), slice(11, None)):
        assert (booster.predict(Uncounted(rows[part])) == booster.predict({"x": x[part]})).all()


def test_a_mapping_may_hold_columns_that_are_only_streams():
    x = np.arange(20.0)
    stream = SimpleNamespace(__arrow_c_stream__=pa.chunked_array([x]).__arrow_c_stream__)
    assert fit({"x": stream}, x).to_bytes() == fit({"x": x}, x).to_bytes()


@pytest.mark.parametrize("argument", ["y", "weight", "group", "offset"])
def test_labels_and_weights_that_only_a_gpu_can_read_are_refused(argument):
    interface = {"shape": (2,), "typestr": "<f8", "data": (0, False), "version": 3}
    given = {"X": column([0, 1]), "y": [0, 1], argument: SimpleNamespace(__cuda_array_interface__=interface)}
    with pytest.raises(bk.DataError, match=r"is on a GPU, .* copy it to a NumPy array"):
        bk.Dataset(**given)


def test_an_arrow_array_that_is_not_a_stream_is_refused():
    x, y = (
        SimpleNamespace(__arrow_c_array__=array.__arrow_c_array__)
        for array in (pa.record_batch({"x": [0, 1]}), pa.array([0, 1]))
    )
    for given in [(x, [0, 1]), ({"x": y}, [0, 1]), (column([0, 1]), y)]:
        with pytest.raises(bk.DataError, match=r"a stream \(__arrow_c_stream__\) is needed"):
            bk.Dataset(*given)
    assert bk.Dataset(pa.record_batch(x), pa.array(y)).shape == (2, 1)
