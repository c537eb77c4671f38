"""Features that are derived from dates and times."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from made_up_tables import squared_error, trips

import boskage as bk

NEW_YORK = "America/New_York"


def train(X, y, rounds=40, **params):
    return bk.train({"calendar": "auto", "learning_rate": 0.3} | params, bk.Dataset(X, y), rounds)


@pytest.mark.parametrize("zone", [None, NEW_YORK, "Asia/Kolkata"])
def test_the_parts_equal_those_that_pandas_gives(zone):
    rng = np.random.default_rng(0)
    times = pd.Series(
        pd.to_datetime(rng.integers(-(10**9), 2 * 10**9, 1000), unit="s", utc=True)
    ).dt.tz_convert(zone)
    times[::50] = pd.NaT
    parts = ["month", "day", "day_of_week", "hour", "day_of_year", "minute"]
    by_hand = pd.DataFrame({"t": times} | {part: getattr(times.dt, part) for part in parts})
    y = by_hand[parts].fillna(0).to_numpy() @ [3, 1, 5, 1, 0.1, 0.5]
    derived = train(by_hand[["t"]], y)
    assert len(derived.derived_feature_names) == 7
    np.testing.assert_array_equal(derived.predict(by_hand), train(by_hand, y, calendar=[]).predict(by_hand))


def test_the_defaults_forecast_from_a_date_and_train_derives_nothing():
    X, y = trips()
    assert squared_error(bk.Regressor().fit(X[:1500], y[:1500]), X[1500:], y[1500:]) < 0.35
    assert bk.train({}, bk.Dataset(X, y)).derived_feature_names == ["leaves", "distance"]
    assert bk.Regressor(calendar=[]).fit(X, y).booster_.derived_feature_names == ["leaves", "distance"]


def test_every_container_of_one_clock_gives_the_same_predictions():
    X, y = trips(zone=NEW_YORK)
    expected = train(X, y).predict(X)
    objects = [time.to_pydatetime().astimezone(ZoneInfo(NEW_YORK)) for time in X["leaves"]]
    with_offsets = [time.astimezone(dt.timezone(time.utcoffset())) for time in objects]
    columns = [objects, with_offsets, [time.isoformat() for time in objects]]
    tables = [{"leaves": column, "distance": X["distance"].to_numpy()} for column in columns]
    for table in [*tables, pa.Table.from_pandas(X), pl.from_pandas(X)]:
        np.testing.assert_array_equal(train(table, y).predict(X), expected)


def test_an_instant_is_read_on_the_model_s_clock_in_any_zone():
    X, y = trips(zone=NEW_YORK)
    booster = train(X, y)
    in_tokyo = X.assign(leaves=X["leaves"].dt.tz_convert("Asia/Tokyo"))
    np.testing.assert_array_equal(booster.predict(in_tokyo), booster.predict(X))
    for row in range(0, len(X), 101):
        assert booster.predict(in_tokyo.iloc[row].to_dict()) == booster.predict(X)[row]
    more = bk.train({}, bk.Dataset(in_tokyo, y), 5, init_model=booster)
    assert more.to_bytes() == bk.train({}, bk.Dataset(X, y), 5, init_model=booster).to_bytes()


def orders():
    X, _ = trips(500)
    days = np.random.default_rng(0).integers(10, size=len(X))
    return X.assign(arrives=X["leaves"] + pd.to_timedelta(days, unit="D")), 1.0 * (days > 4)


def test_the_time_between_two_dates_is_a_feature_of_both():
    X, y = orders()
    booster = train(X, y, rounds=1, max_depth=1)
    assert booster.derived_feature_names[3:] == ["arrives - leaves"]
    assert json.loads(booster.to_json())["derived_features"][0]["kind"] == "duration"
    values = booster.explain(X)
    np.testing.assert_array_equal(values[:, 0], values[:, 2])
    np.testing.assert_allclose(values.sum(axis=1), booster.predict(X))


def test_interaction_constraints_hold_for_derived_features():
    X, y = orders()
    assert "arrives - leaves" not in train(X, y, interaction_constraints=[["leaves"]]).derived_feature_names
    together = train(X, y, interaction_constraints=[["leaves", "arrives"]])
    assert "arrives - leaves" in together.derived_feature_names


def test_a_monotone_date_gets_no_parts():
    X, y = trips()
    model = bk.Regressor(monotone_constraints={"leaves": 1}).fit(X, y)
    assert (np.diff(model.predict(X.assign(distance=0.5))) >= 0).all()
    with pytest.raises(bk.ParameterError, match="monotone constraint"):
        train(X, y, calendar="leaves", monotone_constraints={"leaves": 1})


def test_a_weekday_is_shown_by_name():
    X, y = trips()
    booster = train(X, y, rounds=1)
    split = json.loads(booster.to_json())["trees"][0]["nodes"][0]["split"]
    assert (split["condition"]["text"], split["condition"]["side"]) == (
        "weekday(leaves) in {Sat, Sun}",
        "right",
    )
    assert any(
        text.get_text().startswith("weekday(leaves) in {Sat, Sun}") for text in bk.plot_tree(booster).texts
    )


def test_refitting_and_linear_leaves_read_the_parts():
    X, y = trips()
    assert squared_error(train(X, y).refit(bk.Dataset(X, 2 * y), decay=0), X, 2 * y) < 1.5
    assert squared_error(train(X, y, linear_tree=True), X, y) < 0.3


@pytest.mark.parametrize("format", ["xgboost", "lightgbm"])
def test_an_export_says_how_to_train_without_them(format, tmp_path):
    with pytest.raises(bk.ParameterError, match=r"derives the feature .* train with calendar=\[\]"):
        train(*trips(200)).save(tmp_path / "model", format)


def test_only_dates_have_a_calendar():
    with pytest.raises(bk.ParameterError, match=r'calendar.*"distance" holds numbers, not dates'):
        train(*trips(200), calendar=["distance"])


def test_a_loaded_estimator_trains_the_same_model_again(tmp_path):
    X, y = trips(300)
    for params in {}, {"calendar": [], "time_column": None}:
        model = bk.Regressor(**params).fit(X, y)
        model.save(tmp_path / "model.bsk")
        again = bk.Regressor.load(tmp_path / "model.bsk").fit(X, y)
        assert again.booster_.to_bytes() == model.booster_.to_bytes()
