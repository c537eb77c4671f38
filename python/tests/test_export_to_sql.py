"""Runs exported queries on the real databases. scripts/check-exports starts a PostgreSQL for them."""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from awkward_models import CASES, HOSTILE, calendar_case, case, id_case, rows
from command import run

import boskage as bk

POSTGRESQL_TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "m": "interval", "O": "text"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def plain_values(x):
    return x.astype(object).where(x.notna(), None).to_numpy().tolist()


def on_duckdb(x, table, query):
    with closing(duckdb.connect(config={"autoinstall_known_extensions": False})) as database:
        database.register("frame", x)
        database.execute(f"CREATE TABLE {quoted(table)} AS FROM frame")
        return database.execute(query).df()


def on_sqlite(x, table, query):
    def stored(value):
        if isinstance(value, pd.Timedelta):
            return value.total_seconds()
        # SQLite reads no offset that has seconds.
        if isinstance(value, pd.Timestamp):
            return (value.tz_convert("UTC") if value.tz else value).isoformat()
        return value

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(map(quoted, x))})")
        values = [list(map(stored, row)) for row in plain_values(x)]
        database.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * x.shape[1])})", values)
        cursor = database.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


def on_postgresql(x, table, query):
    import psycopg

    def type_of(column):
        if column.dtype.kind == "M":
            return "timestamptz" if column.dt.tz else "timestamp"
        return "real" if column.dtype == "float32" else POSTGRESQL_TYPES[column.dtype.kind]

    with psycopg.connect(os.environ["BOSKAGE_TEST_POSTGRESQL"]) as database:
        columns = ", ".join(f"{quoted(name)} {type_of(x[name])}" for name in x)
        database.execute(f"CREATE TEMPORARY TABLE {quoted(table)} ({columns})")
        with database.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
            for row in plain_values(x):
                copy.write_row(row)
        cursor = database.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def dialect(request):
    if request.param == "postgresql" and "BOSKAGE_TEST_POSTGRESQL" not in os.environ:
        pytest.skip("needs scripts/check-exports")
    return request.param


@pytest.fixture
def select(dialect, tmp_path):
    def select(model, x, table="input"):
        model.save(tmp_path / "model.sql", format="sql", dialect=dialect, table=table)
        x = x.astype(dict.fromkeys(x.select_dtypes("category"), "Int64"))
        result = globals()[f"on_{dialect}"](x, table, (tmp_path / "model.sql").read_bytes().decode())
        assert list(result)[: x.shape[1]] == list(x)
        return result.iloc[:, x.shape[1] :]

    return select


def assert_same(found, expected):
    np.testing.assert_allclose(found.to_numpy(float).reshape(expected.shape), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_a_query_predicts_as_the_model_does(select, name):
    booster, x = case(name)
    assert_same(select(booster, x, table=HOSTILE), booster.predict(x))


@pytest.mark.parametrize("make", [calendar_case, id_case])
def test_every_part_of_a_date_and_thousands_of_categories(select, make):
    booster, x = make()
    assert_same(select(booster, x), booster.predict(x))


def test_the_results_are_named_for_what_they_are(select):
    names = {name: list(select(*case(name))) for name in ("logistic", "quantiles", "vector softmax")}
    assert names["logistic"] == ["prediction"]
    assert names["quantiles"] == ["quantile_0.45", "quantile_0.5", "quantile_0.55"]
    assert names["vector softmax"] == ["probability_high", "probability_low", f"probability_{HOSTILE}"]


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 3000, "max_depth": 2},
        {"n_estimators": 1, "max_depth": 13},
        {"n_estimators": 2, "max_depth": 2, "objective": "softmax"},
    ],
)
def test_many_trees_deep_trees_and_many_classes_stay_within_the_limits(select, params):
    x = pd.DataFrame({"column_0": np.arange(8192.0)})
    y = x["column_0"] // 60 if "objective" in params else x["column_0"]
    booster = bk.train(
        {"max_bin": 10_000, "reg_lambda": 0, "learning_rate": 0.01, **params}, bk.Dataset(x.to_numpy(), y)
    )
    assert_same(select(booster, x[::41]), booster.predict(x.to_numpy()[::41]))


def test_a_value_on_either_side_of_a_threshold_goes_its_own_way(select, rng):
    numbers = rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
    x = pd.DataFrame({"x": np.concatenate([numbers, np.nextafter(numbers, np.inf)])})
    params = {"max_bin": 1000, "max_depth": 0, "max_leaves": 600}
    booster = bk.train(params, bk.Dataset(x, np.repeat([0, 1], 300)), 3)
    assert_same(select(booster, x), booster.predict(x))


def test_offsets_and_numbers_that_mean_missing(select, table, tmp_path):
    x = pd.DataFrame(table.x, columns=list("abcde")).fillna(-999).assign(offset=table.y / 2)
    x.assign(y=table.y).to_csv(tmp_path / "rows.csv", index=False)
    trained = run(
        tmp_path, "train rows.csv --target y --offset offset --missing=-999 --n-estimators 20 -o model.bsk"
    )
    assert trained.returncode == 0, trained.stderr
    booster = bk.load(tmp_path / "model.bsk")
    assert_same(select(booster, x), booster.predict(x, offset=x["offset"]))


def test_an_unknown_category_stops_the_query_of_a_model_that_refuses_them(select):
    x, y = rows(500, seed=0)
    x = x[["flag", "town"]]
    booster = bk.train({"unknown_category": "error"}, bk.Dataset(x[["town"]], y), 5)
    assert_same(select(booster, x), booster.predict(x))
    with pytest.raises(Exception, match="does not know a category of town: Bergen"):
        select(booster, x.assign(town="Bergen").astype({"town": object}))


def test_an_absent_column_is_an_error(select):
    booster, x = case("plain")
    with pytest.raises(Exception, match="town"):
        select(booster, x.drop(columns="town"))


def test_the_command_writes_the_same_query(tmp_path):
    booster, _ = case("plain")
    booster.save(tmp_path / "model.bsk")
    booster.save(tmp_path / "own.sql", format="sql", dialect="sqlite", table=("main", "rows"))
    assert (
        run(tmp_path, "convert model.bsk -o its.sql --dialect sqlite --table main --table rows").returncode
        == 0
    )
    assert (tmp_path / "its.sql").read_bytes() == (tmp_path / "own.sql").read_bytes()
    assert b'FROM "main"."rows"' in (tmp_path / "own.sql").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "sql", "dialect": "oracle"}, "must be duckdb, postgresql or sqlite"),
        ({"format": "sql", "table": ""}, "is empty"),
        ({"format": "sql", "table": 7}, "must be a name"),
        ({"format": "c", "dialect": "sqlite"}, "only the format sql"),
        ({}, 'pass format="sql"'),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(bk.ParameterError, match=message):
        case("plain")[0].save(tmp_path / "model.sql", **options)


@pytest.mark.parametrize("format", ["sql", "c", "onnx"])
def test_features_of_text_are_refused_with_the_way_out(tmp_path, format):
    reviews = {"review": [f"{'stale' if row % 2 else 'fresh'} bread number {row}" for row in range(200)]}
    booster = bk.train({"text": ["review"]}, bk.Dataset(reviews, np.arange(200) % 2), 3)
    with pytest.raises(bk.ParameterError, match=r"derives the feature .* train with text=\[\]"):
        booster.save(tmp_path / "model", format=format)
