"""Strings that spell numbers or dates are read as the command reads them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from made_up_tables import reviews, trips

import boskage as bk


def kind_of(values, **arguments):
    booster = bk.train({}, bk.Dataset({"x": values}, np.arange(len(values)), **arguments), 1)
    return json.loads(booster.to_json())["features"][0]["kind"]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1.5", " 2 ", "NA", "", None, "-3e2"], "number"),
        (["$1,200.50", "(3.00)", "15%"], "number"),
        (["2024-03-01", "3 Apr 2025 9:30 pm"], "local_time"),
        (["2024-03-01T09:30:00Z", "2024-03-01 11:00+02:00"], "instant"),
        (["9:30", "13:45:10"], "duration"),
        (["02134", "10001"], "category"),
        (["2", "4", "5more"], "category"),
        ([f"{code}.5" for code in range(100)] + ["V57"], "category"),
        (pd.Categorical(["1", "2"]), "category"),
    ],
)
def test_the_kind_is_what_all_strings_spell(values, kind):
    assert kind_of(values) == kind
    assert kind_of(values, categorical=["x"]) == "category"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["03/04/2025", "05/06/2025"], "row 0.*the day or the month may come first"),
        (["13/04/2025", "04/13/2025"], "disagree on whether the day comes first"),
        (["13/04/25"], "its year has two digits"),
        (["7", "1,234"], "row 1.*its comma may start the fraction or group thousands"),
        (["$5", "€6"], "different currencies"),
        (["2024-03-01T09:30Z", "2024-03-01T09:30"], "row 1.*has no time zone"),
        ([*map(str, range(100)), "unknown"], '"unknown" is not a number'),
    ],
)
def test_what_is_ambiguous_or_mistyped_is_refused(values, message):
    with pytest.raises(bk.DataError, match=message) as caught:
        kind_of(values)
    assert '"x"' in str(caught.value)
    assert kind_of(values, categorical=["x"]) == "category"


def test_a_model_reads_later_strings_in_the_notation_of_training():
    days = pd.date_range("2025-01-01", periods=200)
    typed = pd.DataFrame({"day": days, "amount": np.arange(200) * 12.5})
    written = pd.DataFrame(
        {"day": days.strftime("%d/%m/%Y"), "amount": [f"{x:.1f}".replace(".", ",") for x in typed["amount"]]}
    )
    y = np.random.default_rng(0).normal(size=200)
    booster = bk.train({}, bk.Dataset(written, y))
    np.testing.assert_array_equal(booster.predict(written), bk.train({}, bk.Dataset(typed, y)).predict(typed))
    np.testing.assert_array_equal(booster.predict(typed), booster.predict(written))
    expected = booster.predict({"day": "2025-04-03", "amount": 1250})
    assert booster.predict({"day": "03/04/2025", "amount": "1.250"}) == expected
    with pytest.raises(bk.DataError, match="not written like the dates"):
        booster.predict({"day": "04/13/2025", "amount": 1})


def test_a_frame_of_strings_trains_the_command_s_model(tmp_path):
    X, minutes = trips(600, zone="Europe/Oslo")
    X = X.join(reviews()[0]).assign(minutes=minutes + 5 * reviews()[1])
    X.to_csv(tmp_path / "trips.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "boskage",
        "train",
        "trips.csv",
        "--target",
        "minutes",
        "-o",
        "model.bsk",
    ]
    notes = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
    assert "Validation is forward in time" in notes
    strings = pd.read_csv(tmp_path / "trips.csv", dtype=str).drop(columns="minutes")
    model = bk.Regressor().fit(strings, X["minutes"])
    assert model.booster_.to_bytes() == bk.load(tmp_path / "model.bsk").to_bytes()
