"""The command reads Parquet from pandas, PyArrow and Polars as Python reads the same table."""

import datetime as dt
import os
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import boskage as bk

Y = [1.5, 2.5, 4.0]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, **options):
    options = options or {"capture_output": True}
    return subprocess.run([sys.executable, "-m", "boskage", *line.split()], text=True, check=False, **options)


def output_of(line):
    result = run(line)
    assert result.returncode == 0, result.stderr
    return result.stdout


def binned(table, y=Y):
    """A table as a binned dataset. Equal bytes mean equal column types, edges, categories and bins."""
    bk.Dataset(table, y).save("table.bsd")
    return Path("table.bsd").read_bytes()


def binned_file(path):
    """As `binned`, for a file that the command reads."""
    output_of(f"bin {path} --target y --output file.bsd")
    return Path("file.bsd").read_bytes()


def copied_cells(path, columns):
    """For each row, the text that `predict --copy` writes for these columns."""
    bk.train({}, bk.Dataset({"y": Y}, Y), 1).save("model.bsk")
    _header, *lines = output_of(f"predict model.bsk {path} --copy {columns}").splitlines()
    return [line.rsplit(",", 1)[0] for line in lines]


def test_pandas_types_are_read_from_parquet_as_from_a_frame():
    days = pd.to_datetime(pd.Series(["1969-03-05 01:02:03", None, "2024-12-31 23:59:58"]))
    frequencies = [
        "Y",
        "Y-JUN",
        "Q",
        "Q-JAN",
        "M",
        "2M",
        "W",
        "W-WED",
        "D",
        "h",
        "min",
        "s",
        "ms",
        "us",
        "ns",
    ]
    frame = pd.DataFrame({frequency: days.dt.to_period(frequency) for frequency in frequencies})
    frame["flags"] = pd.Categorical([True, None, False])
    frame["numbers"] = pd.Categorical([30, 10, 20])
    frame["days"] = days.astype("category")
    frame["spans"] = (days - days[0]).astype("category")
    frame.assign(y=Y).to_parquet("rows.parquet", compression="brotli")
    assert binned_file("rows.parquet") == binned(frame) == binned(pa.table(frame))


def test_encoded_and_wide_arrow_types_give_their_plain_values():
    ids = [uuid.UUID(int=number << 70) for number in (3, 1, 2)]
    days = [dt.date(2020, 1, 1), dt.date(2020, 1, 1), None]
    durations = [dt.timedelta(days=1, seconds=1), None, dt.timedelta(0)]
    huge = pa.opaque(pa.binary(16), "hugeint", "DuckDB")
    # Each entry is an encoded column and its plain equivalent. Parquet can store only the first group.
    stored = {
        "bytes": (pa.array([b"north", None, "süd".encode()]), ["north", None, "süd"]),
        "fixed": (pa.array([b"NO", b"PE", None], pa.binary(2)), ["NO", "PE", None]),
        "uuid": (pa.array([value.bytes for value in ids], pa.uuid()), [str(value) for value in ids]),
        "decimal": (pa.array([Decimal(10**30), None, Decimal(-1)], pa.decimal128(38)), [1e30, None, -1]),
    }
    in_memory = {
        "runs": (pa.RunEndEncodedArray.from_arrays([1, 3, 9], ["x", "b", "a"])[1:4], ["b", "b", "a"]),
        "runs of days": (pa.RunEndEncodedArray.from_arrays([2, 3], days[1:]), days),
        "interval": (pa.array([(0, 1, 10**9), None, (0, 0, 0)], pa.month_day_nano_interval()), durations),
        "hugeint": (
            pa.array([value.to_bytes(16, "little", signed=True) for value in (-1, 2**100, 0)], huge),
            [-1.0, 2.0**100, 0.0],
        ),
    }

    def tables(pairs):
        return [pa.table({name: pair[side] for name, pair in pairs.items()}) for side in (0, 1)]

    encoded, plain = tables(stored | in_memory)
    assert binned(encoded) == binned(plain)
    encoded, plain = tables(stored)
    pq.write_table(encoded.append_column("y", [Y]), "rows.parquet", store_schema=False)
    assert binned_file("rows.parquet") == binned(plain)


def test_the_128_bit_integers_of_polars_are_numbers():
    durations = [dt.timedelta(seconds=seconds) for seconds in (3, 1, 2)]
    wide = {
        "a": pl.Series([-(2**100), None, 5], dtype=pl.Int128),
        "b": pl.Series([2**127, 0, 1], dtype=pl.UInt128),
    }
    frame = pl.DataFrame({**wide, "spans": durations})
    frame.with_columns(y=pl.Series(Y)).write_parquet("rows.parquet")
    plain = {"a": [-(2.0**100), None, 5], "b": [2.0**127, 0, 1], "spans": durations}
    assert binned_file("rows.parquet") == binned(frame) == binned(plain)
    assert copied_cells("rows.parquet", "a,b")[0] == f"{-(2**100)},{2**127}"


def test_row_groups_may_have_dictionaries_of_their_own():
    shops = [f"shop {number}" for number in range(300)]
    parts = [
        pd.DataFrame({"shop": pd.Categorical(shops[start : start + 100]), "y": 0.5})
        for start in (0, 100, 200)
    ]
    pq.write_table(pa.concat_tables(map(pa.table, parts)), "rows.parquet", row_group_size=100)
    assert binned_file("rows.parquet") == binned({"shop": shops}, [0.5] * 300)


def test_times_far_from_today_keep_every_digit():
    times = [
        dt.datetime(1, 1, 1),
        dt.datetime(2020, 1, 1, 12),
        dt.datetime(9999, 12, 31, 23, 59, 59, 999_999),
    ]
    table = pa.table({"at": pa.array(times, pa.timestamp("us")), "y": Y})
    pq.write_table(table, "rows.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert binned_file("rows.parquet") == binned(table.select(["at"]))
    assert copied_cells("rows.parquet", "at") == [
        "0001-01-01",
        "2020-01-01T12:00:00",
        "9999-12-31T23:59:59.999999",
    ]


def test_sparks_timestamps_count_as_utc_for_a_model_that_needs_a_time_zone():
    table = pa.table({"at": pa.array([0, 3600, 7200], pa.timestamp("s", "UTC"))})
    booster = bk.train({}, bk.Dataset(table, Y), 5)
    booster.save("model.bsk")
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter("rows.parquet", table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.version": "4.1.0"})
    predicted = output_of("predict model.bsk rows.parquet").split()[1:]
    assert list(map(float, predicted)) == list(booster.predict(table))


def test_values_passed_to_the_missing_flag_are_missing():
    x, town = np.array([-99.9, 1, 2], np.float32), ["Oslo", "unknown", "Lima"]
    pq.write_table(pa.table({"x": x, "town": town, "y": Y}), "marked.parquet")
    pq.write_table(pa.table({"x": [None, 1, 2], "town": ["Oslo", None, "Lima"], "y": Y}), "plain.parquet")
    flags = "--missing -99.9 --missing unknown"
    assert binned_file(f"marked.parquet {flags}") == binned_file(f"plain.parquet {flags}")


def test_a_footer_that_miscounts_its_rows_loses_none():
    pq.write_table(pa.table({"y": Y}), "rows.parquet")
    # In Thrift's compact form: the file's count of 3 rows, and the start of its list of one row group.
    before, count, after = Path("rows.parquet").read_bytes().rpartition(b"\x16\x06\x19\x1c")
    assert count
    Path("uncounted.parquet").write_bytes(before + b"\x16\x00\x19\x1c" + after)
    assert copied_cells("uncounted.parquet", "y") == ["1.5", "2.5", "4"]
    Path("miscounted.parquet").write_bytes(before + b"\x16\x04\x19\x1c" + after)
    assert "it counts 2 rows, but holds 3" in run("predict model.bsk miscounted.parquet").stderr


def test_one_run_names_every_column_that_cannot_be_read():
    table = pa.table({"tags": [[1], [2], []], "-photo": [b"\xff", b"", b""], "x": Y, "y": Y})
    pq.write_table(table, "rows.parquet")
    message = run("train rows.parquet --target y --output model.bsk").stderr
    assert '--ignore "tags"' in message
    assert '--ignore="-photo"' in message
    for container in [table, table.to_pandas()]:
        with pytest.raises(bk.DataError, match=r'(?s)"tags".*"-photo"'):
            bk.Dataset(container, Y)


def write_parts(parts):
    for name, columns in parts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), name)


def test_a_folder_is_one_table_with_the_columns_of_its_partitions():
    frame = pd.DataFrame(
        {
            "x": [3, 1, 2],
            "year": [2020, 2021, 2021],
            "town": ["a b/c=é%", "Oslo", None],
            "zip": ["007", "7", "7"],
            "day": [dt.date(2020, 1, 31), dt.date(2020, 2, 1), None],
            "open": [True, False, True],
        }
    )
    frame.assign(y=Y).to_parquet("sales", partition_cols=list(frame)[1:])
    for name in ["_SUCCESS", ".part-0.parquet.crc", "_temporary/0/part-9.parquet", "notes.txt"]:
        Path("sales", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sales", name).write_text("no table")
    assert binned_file("sales") == binned(frame)
    assert copied_cells("sales", "town") == ["a b/c=é%", "Oslo", ""]

    output_of("train sales --target y --output model.bsk --n-estimators 3")
    assert (
        Path("model.bsk").read_bytes() == bk.train({"calendar": "auto"}, bk.Dataset(frame, Y), 3).to_bytes()
    )


def test_a_partition_column_is_read_as_the_type_that_the_model_expects():
    X = {"code": ["07", "11", "11"], "month": [1, 1, 12]}
    booster = bk.train({}, bk.Dataset(X, Y), 5)
    booster.save("model.bsk")
    write_parts({"new/code=11/month=01/0.parquet": {"id": [1]}})
    assert float(output_of("predict model.bsk new").split()[1]) == booster.predict(X)[1]


def test_the_files_of_a_folder_may_differ_in_their_columns_and_types():
    noon = dt.datetime(2020, 1, 1, 12)
    write_parts(
        {
            "rows/0.parquet": {
                "x": pa.array([1], pa.int8()),
                "town": [None],
                "at": [noon.date()],
                "y": Y[:1],
            },
            "rows/1.parquet": {"y": Y[1:2], "at": pa.array([noon], pa.timestamp("ns")), "town": ["Oslo"]},
            "rows/2.parquet": {"x": pa.array([], pa.string())},
            "rows/3.parquet": {"x": [2.5], "town": pa.array(["Lima"]).dictionary_encode(), "y": Y[2:]},
        }
    )
    whole = {"x": [1, None, 2.5], "town": [None, "Oslo", "Lima"], "at": [noon.replace(hour=0), noon, None]}
    output_of("train rows --target y --output model.bsk --n-estimators 3")
    assert (
        Path("model.bsk").read_bytes() == bk.train({"calendar": "auto"}, bk.Dataset(whole, Y), 3).to_bytes()
    )
    assert binned_file("rows") == binned(whole)

    write_parts({"rows/4.parquet": {"x": ["many"], "y": [np.nan]}})
    train = "train rows --target y --output model.bsk"
    assert "it holds numbers in 0.parquet, but text in 4.parquet" in run(train).stderr
    assert "row 1 of 4.parquet: it is missing" in run(f"{train} --ignore x").stderr
    Path("rows/5.parquet").touch()
    assert "5.parquet: it cannot be read as Parquet" in run(train).stderr
    Path("rows/_delta_log").mkdir()
    assert "Delta Lake" in run(train).stderr


@pytest.mark.skipif(os.name != "posix", reason="needs Unix, for a pseudo-terminal")
def test_a_copied_escape_code_is_escaped_on_a_terminal_and_kept_in_a_pipe():
    pq.write_table(pa.table({"note": ["\x1b[31mred", "", ""], "y": Y}), "rows.parquet")
    assert copied_cells("rows.parquet", "note")[0] == "\x1b[31mred"
    reading_end, writing_end = os.openpty()
    with open(reading_end, "rb", buffering=0) as screen, open(writing_end, "wb") as terminal:
        for flags in ["", "--output /dev/stdout"]:
            run(f"predict model.bsk rows.parquet --copy note {flags}", stdout=terminal)
            shown = b""
            while shown.count(b"\n") < 4:
                shown += screen.read(4096)
            assert b"\\u001b[31mred" in shown
