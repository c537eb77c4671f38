"""Folds and hold-outs follow the order of time, and keep groups whole."""

import json

import numpy as np
import pandas as pd
import pytest
from made_up_tables import squared_error, trips, visits

import boskage as bk


def sides_of_folds(params, X, folds, **arguments):
    """Each fold's training rows and held-out rows. Each row is a target, so intercepts reveal the former."""
    held_out = []

    def metric(y, prediction):
        held_out.append(y.argmax(axis=1))
        return 0.0

    data = bk.Dataset(X, np.eye(len(X)))
    params = params | {"metric": metric, "max_depth": 1, "multi_strategy": "multi_output_tree"}
    boosters = bk.cv(params, data, 1, folds, **arguments).boosters
    training = [np.flatnonzero(json.loads(booster.to_json())["intercepts"]) for booster in boosters]
    assert len(training) == len(held_out) == folds
    return list(zip(training, held_out, strict=True))


@pytest.mark.parametrize("step", [1, -1])
def test_rows_in_the_order_of_a_date_are_validated_forward(step):
    X, y = trips(400)
    model = bk.Regressor().fit(X[::step], y[::step])
    assert model.booster_.params["time_column"] == "leaves"
    assert 'forward in time, because the rows stand in the order of column "leaves"' in model.validation_


def test_several_series_one_after_another_count_as_in_order():
    X, y = trips(100)
    model = bk.Regressor().fit(pd.concat([X, X, X], ignore_index=True), np.tile(y, 3))
    assert model.booster_.params["time_column"] == "leaves"


def test_shuffled_rows_and_none_are_validated_at_random():
    X, y = trips(400)
    order = np.random.default_rng(0).permutation(len(X))
    for model in bk.Regressor().fit(X.iloc[order], y[order]), bk.Regressor(time_column=None).fit(X, y):
        assert "time_column" not in model.booster_.params
        assert "random rows" in model.validation_


def test_the_scheme_is_printed_unless_it_is_random(capsys):
    X, y = trips(200)
    bk.Regressor(verbose=1, time_column="leaves").fit(X, y)
    assert 'because column "leaves" is the time_column' in capsys.readouterr().err
    bk.Regressor(verbose=0).fit(X, y)
    bk.Regressor(verbose=1, time_column=None).fit(X, y)
    assert capsys.readouterr().err == ""


def test_each_fold_trains_only_on_earlier_times():
    day = np.random.default_rng(0).integers(-20, 20, 400).astype(float)
    day[:5] = np.nan
    sides = sides_of_folds({"time_column": "day"}, pd.DataFrame({"day": day}), 3)
    for training, held_out in sides:
        assert set(training) == set(np.flatnonzero(~(day >= day[held_out].min())))
        assert 80 < len(held_out) < 120
    assert day[sides[-1][1]].max() == 19


@pytest.mark.parametrize("time_column", [None, "day"])
@pytest.mark.parametrize("as_argument", [False, True])
def test_no_group_is_on_both_sides(time_column, as_argument):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": rng.integers(100, size=600), "shop": rng.integers(20, size=600)})
    params, arguments = ({}, {"group": X["shop"]}) if as_argument else ({"group_column": "shop"}, {})
    for training, held_out in sides_of_folds(params | {"time_column": time_column}, X, 3, **arguments):
        assert set(X["shop"][training]).isdisjoint(X["shop"][held_out])
        assert time_column is None or X["day"][training].max() < X["day"][held_out].min()


def test_early_stopping_holds_out_the_latest_rows():
    X, _ = trips(500)
    y = 100.0 * (X.index >= 450)
    model = bk.Regressor(early_stopping_rounds=2).fit(X, y)
    assert model.booster_.history["valid"]["rmse"][0] == 100


def test_a_timestamp_that_only_recognises_days_is_left_out():
    rng = np.random.default_rng(0)
    leaves = pd.Series(pd.date_range("2023-01-01", periods=4800, freq="h"))
    y = np.repeat(rng.normal(size=200), 24) + (leaves.dt.hour > 12) + rng.normal(size=len(leaves))
    model = bk.Regressor().fit(pd.DataFrame({"leaves": leaves}), y)
    assert {"leaves", "day_of_year(leaves)"} <= set(model.booster_.params["ignored_features"])
    assert "left out" in model.validation_
    assert model.booster_.importance("count", derived=True)[0] == 0


@pytest.mark.parametrize("rounds", [None, 200])
def test_a_timestamp_that_carries_a_trend_is_kept(rounds):
    X, y = trips()
    y = y + np.linspace(0, 100, len(y))
    model = bk.Regressor(n_estimators=rounds).fit(X[:1900], y[:1900])
    assert "ignored_features" not in model.booster_.params
    assert squared_error(model, X[1900:], y[1900:]) < 40


def test_groups_of_near_copies_come_close_to_the_least_error():
    (X, y), (new_X, new_y) = visits(1000, seed=0), visits(4000, seed=1)
    least = np.mean((new_X["a"] - new_y) ** 2)
    assert squared_error(bk.Regressor(group_column="customer").fit(X, y), new_X, new_y) < 1.05 * least
    assert squared_error(bk.Regressor().fit(X, y), new_X, new_y) > 1.1 * least


def test_the_group_column_is_no_feature_and_equals_the_argument():
    X, y = visits(60, seed=0)
    model = bk.Regressor(group_column="customer", unknown_category="error").fit(X, y)
    without = X.drop(columns="customer")
    from_argument = bk.Regressor().fit(without, y, group=X["customer"])
    np.testing.assert_array_equal(model.booster_.predict(without), from_argument.predict(without))
    np.testing.assert_array_equal(model.predict(X.assign(customer="new")), model.predict(X))
    assert b"C0-1" not in model.booster_.to_bytes()
    assert "No group" in model.validation_
    assert "No group" in from_argument.validation_


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"time_column": "leave"}, 'time_column.*did you mean "leaves"'),
        ({"time_column": "town"}, "town.* holds categories, which have no order"),
        ({"time_column": ["leaves", "distance"]}, "must be auto, none, or a column"),
        ({"group_column": "twon"}, "group_column.*twon"),
        ({"ignored_features": "month(leave)"}, r'did you mean "month\(leaves\)"'),
    ],
)
def test_a_wrong_column_is_named(params, message):
    X, y = trips(200)
    with pytest.raises(bk.Error, match=message):
        bk.Regressor(**params).fit(X.assign(town="Oslo"), y)


def test_forward_folds_need_enough_times_and_no_strata():
    data = bk.Dataset({"day": [1, 1, 1, 2, 2, 2]}, [0, 1] * 3)
    with pytest.raises(bk.ParameterError, match="cannot be 3 folds forward in time"):
        bk.cv({"time_column": "day"}, data, 1, 3)
    with pytest.raises(bk.ParameterError, match="cannot be stratified"):
        bk.cv({"time_column": "day"}, data, 1, 1, stratified=True)


@pytest.mark.parametrize("key", ["customer", 0])
def test_new_rows_need_no_group(rng, key):
    X = pd.DataFrame({"customer": np.arange(200) // 4, "x": rng.normal(size=200), "constant": 1})
    model = bk.Regressor(group_column=key, n_estimators=5).fit(X, X["x"].to_numpy())
    np.testing.assert_array_equal(model.predict(X.drop(columns="customer")), model.predict(X))
    with pytest.raises(bk.DataError, match=r'lacks.*"constant"'):
        model.predict(X[["x"]])
