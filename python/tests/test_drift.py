"""Monitoring: the profile of the training columns, drift from it, and metadata."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from command import run, run_to_frame

import boskage as bk


def customers(rng, rows):
    x = pd.DataFrame(
        {
            "income": rng.lognormal(10, 1, rows),
            "balance": rng.normal(size=rows),
            "noise": rng.exponential(size=rows),
            "visits": rng.poisson(0.3, rows),
            "age": np.where(rng.random(rows) < 0.01, np.nan, rng.integers(18, 80, rows)),
            "plan": rng.choice(list("abcdef"), rows, p=[0.5, 0.3, 0.15, 0.03, 0.015, 0.005]),
        }
    )
    return x, 3 * np.log(x["income"]) + x["balance"] + (x["plan"] == "b") + rng.normal(size=rows)


@pytest.fixture
def model(rng):
    return bk.Regressor(n_estimators=40).fit(*customers(rng, 5000))


def drifted(drift):
    return [found["column"] for found in drift if found["drifted"]]


@pytest.mark.parametrize("column", ["income", "balance", "noise", "age"])
def test_a_column_scaled_by_a_third_is_flagged(rng, model, column):
    x, _ = customers(rng, 1000)
    assert drifted(model.drift(x.assign(**{column: 1.3 * x[column]}))) == [column]


@pytest.mark.parametrize("rows", [1, 10, 50, 300, 3000])
def test_false_alarms_are_rare(rng, model, rows):
    alarms = [bool(drifted(model.drift(customers(rng, rows)[0]))) for _ in range(100)]
    assert np.mean(alarms) < 0.05


def test_ids_with_few_rows_each_raise_no_alarm(rng):
    def visits(rows):
        ids = rng.integers(0, 1000, rows)
        shops = np.where(rng.random(rows) < 0.3, "main", np.char.add("shop", ids.astype(str)))
        return {"customer": np.char.add("id", ids.astype(str)), "shop": shops}, ids % 7

    model = bk.Regressor(n_estimators=20).fit(*visits(10_000))
    x, _ = visits(5000)
    assert drifted(model.drift(x)) == []
    assert drifted(model.drift({**x, "shop": np.full(5000, "new")})) == ["shop"]


def test_columns_are_ranked_by_their_effect_on_the_predictions(rng, model):
    x, _ = customers(rng, 4000)
    moved = x.assign(income=1.5 * x["income"], noise=10 * x["noise"])
    drift = model.drift(moved)
    assert drifted(drift) == ["income", "noise"]
    assert drift[0]["distance"] < drift[1]["distance"]
    assert drift[0]["effect"] == pytest.approx(3 * np.log(1.5), rel=0.25)
    [predictions] = drift.predictions
    assert predictions["drifted"]
    assert predictions["mean"] == pytest.approx(model.predict(moved).mean())
    assert predictions["mean_before"] == pytest.approx(model.predict(x).mean(), abs=0.3)
    assert not model.drift(x.assign(noise=10 * x["noise"])).predictions[0]["drifted"]
    assert not drifted(model.drift(moved, threshold=10))


@pytest.mark.parametrize(("column", "value"), [("balance", np.nan), ("plan", "new"), ("plan", "b")])
def test_missing_values_and_changed_categories_are_drift(rng, model, column, value):
    x, _ = customers(rng, 1000)
    x.loc[:200, column] = value
    drift = model.drift(x)
    assert drifted(drift) == [column]
    assert drift[0]["effect"] > 0.02


def test_dates_are_not_monitored_and_fractional_weights_do_not_count(rng):
    days = np.datetime64("2024-01-01") + np.arange(2000) // 4
    x = pd.DataFrame({"day": days, "size": rng.random(2000)})
    booster = bk.train({}, bk.Dataset(x[:1000], rng.random(1000), weight=9 * x["size"][:1000]), 3)
    drift = {found["column"]: found for found in booster.drift(x[1000:])}
    assert drift["day"]["distance"] is None
    assert not drifted(drift.values())


def test_sparse_rows_classes_and_offsets_are_monitored(rng):
    x = scipy.sparse.random(3000, 5, density=0.3, random_state=0, format="csr")
    y = np.digitize(x[:, 2].toarray()[:, 0], [0.1, 0.6])
    booster = bk.train({"objective": "softmax"}, bk.Dataset(x, y, offset=0), 5)
    drift = booster.drift(x @ scipy.sparse.diags([1, 1, 2, 1, 1.0]))
    assert drifted(drift) == [2]
    assert drift.predictions[2]["mean"] > drift.predictions[2]["mean_before"] + 0.03


def test_the_profile_is_small_and_holds_no_rare_value(rng):
    x, y = customers(rng, 5000)
    x.loc[0, ["income", "plan"]] = 123_456_789.0, "secret"
    content = bk.train({}, bk.Dataset(x, y), 0).to_bytes()
    assert len(content) < 3000
    assert b"secret" not in content
    numbers = np.concatenate([np.frombuffer(content[at : at + 8], "<f8") for at in range(len(content) - 8)])
    assert not np.isin(x["income"], numbers).any()


def test_the_command_tells_a_scheduler_by_its_exit_status(rng, model, tmp_path):
    x, _ = customers(rng, 1000)
    model.save(tmp_path / "model.bsk")
    x.to_csv(tmp_path / "same.csv", index=False)
    assert not run_to_frame(tmp_path, "drift model.bsk same.csv")["drifted"].any()
    moved = x.assign(balance=x["balance"] + 1)
    moved.to_csv(tmp_path / "moved.csv", index=False)
    assert run_to_frame(tmp_path, "drift model.bsk moved.csv", status=3).to_dict("records") == model.drift(
        moved
    )
    assert pickle.loads(pickle.dumps(model)).drift(moved) == model.drift(moved)

    model.save(tmp_path / "model.txt", "lightgbm")
    imported = run(tmp_path, "drift model.txt same.csv")
    assert imported.returncode == 1
    assert "no profile" in imported.stderr
    with pytest.raises(bk.DataError, match=r'lacks columns.*"noise"'):
        model.booster_.drift(x.drop(columns="noise"))


def test_metadata_is_kept_in_the_file_and_shown(model, tmp_path):
    model.save(tmp_path / "model.bsk", metadata={"owner": "risk", "note": "två\nrader"})
    assert model.metadata == {}
    assert run(tmp_path, "convert model.bsk -o more.bsk --metadata owner=a=b").returncode == 0
    expected = {"owner": "a=b", "note": "två\nrader"}
    assert bk.Regressor.load(tmp_path / "more.bsk").metadata == expected
    assert "  owner = a=b\n" in run(tmp_path, "inspect more.bsk").stdout
    assert json.loads(bk.load(tmp_path / "more.bsk").to_json())["metadata"] == expected

    (tmp_path / "rows.csv").write_text("x,y\n1,2.5\n2,3.5\n")
    assert run(tmp_path, "train rows.csv --target y -o new.bsk --metadata run=7").returncode == 0
    assert bk.load(tmp_path / "new.bsk").metadata == {"run": "7"}
    with pytest.raises(bk.ParameterError, match="must map text to text"):
        model.save(tmp_path / "model.bsk", metadata={"version": 2})
    with pytest.raises(bk.ParameterError, match="only Boskage's own format"):
        model.save(tmp_path / "model.txt", "lightgbm", metadata={"owner": "risk"})
