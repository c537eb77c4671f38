"""A model holds no training data that its predictions do not need."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fitting import fit

import boskage as bk

SECRET = b"@example.com"


def addresses(numbers):
    return [f"person{number}@example.com" for number in numbers]


@pytest.fixture
def customers(rng):
    """`plan` has a few common categories, many rare ones and missing values, which all affect the target."""
    kind = rng.integers(8, size=2000)
    plan = np.array(["a", "b", "c", "d", "e", None, None, None], dtype=object)[kind]
    plan[kind > 5] = addresses(np.arange((kind > 5).sum()) // 3)
    return pd.DataFrame({"plan": plan, "age": rng.random(2000)}), kind + rng.normal(size=2000)


def stored_forms(booster, folder):
    yield from (booster.to_bytes(), pickle.dumps(booster), booster.to_json().encode())
    for kind in ("xgboost", "lightgbm", "onnx"):
        booster.save(folder / "model", kind)
        yield (folder / "model").read_bytes()


def test_an_unused_column_leaves_no_categories_in_the_model(rng, tmp_path):
    x = pd.DataFrame({"age": rng.random(2000), "email": addresses(np.arange(2000) // 20)})
    booster = fit(x, 10 * x["age"].to_numpy(), 3, max_depth=1)
    assert booster.importance("count").tolist() == [3, 0]
    assert not any(SECRET in stored for stored in stored_forms(booster, tmp_path))


def test_rare_categories_count_as_unknown(customers, tmp_path):
    x, y = customers
    booster = fit(x, y)
    assert not any(SECRET in stored for stored in stored_forms(booster, tmp_path))
    is_rare = x["plan"].str.contains("@", na=False)
    assert booster.to_bytes() == fit(x.assign(plan=x["plan"].mask(is_rare)), y).to_bytes()


def test_long_category_lists_leave_out_ids_that_occur_once(rng):
    ids = np.concatenate([np.arange(1500) // 5, 1000 + np.arange(500)])
    y = 5 * rng.normal(size=2000)[ids] + rng.normal(size=2000)
    names = [f"shop {number}" for number in ids[:1500]] + addresses(ids[1500:])
    model = bk.Regressor(learning_rate=0.3).fit({"id": names}, y)
    assert model.booster_.params["max_cat_threshold"] == 256
    assert SECRET not in pickle.dumps(model)


def test_categories_of_one_row_are_learned_where_many_others_recur():
    ids = np.concatenate([np.arange(100), np.arange(50)])
    booster = fit({"id": addresses(ids)}, 10.0 * (ids % 2), 60, cat_smooth=1, max_cat_threshold=256)
    assert booster.predict({"id": addresses([98, 99])}) == pytest.approx([0, 10], abs=1)


@pytest.mark.parametrize("params", [{}, {"cat_smooth": 0, "unknown_category": "unlisted"}], ids=str)
def test_a_large_weight_does_not_make_an_id_frequent(rng, params):
    x, y = {"age": rng.random(2000), "email": addresses(range(2000))}, rng.random(2000) < 0.03
    for weight in (np.where(y, 16.5, 0.5), np.full(2000, 100)):
        assert SECRET not in fit(x, y, weight=weight, objective="logistic", **params).to_bytes()


def test_a_short_table_of_totals_is_learned():
    x, y = {"region": [f"region {number}" for number in range(20)]}, np.arange(20.0)
    assert fit(x, y, 60, weight=np.full(20, 100)).predict(x) == pytest.approx(y, abs=0.5)


def test_a_category_too_rare_for_a_leaf_is_dropped_from_a_column_of_few_categories():
    x = {"answer": ["yes", "no"] * 100 + addresses([1])}
    assert SECRET not in fit(x, np.arange(201) % 2, min_child_samples=5).to_bytes()
    assert SECRET in fit(x, np.arange(201) % 2, min_child_samples=1).to_bytes()


def test_unlisted_categories_are_dropped_without_changing_a_prediction(customers):
    data = bk.Dataset(*customers)
    booster = bk.train({"unknown_category": "unlisted"}, data, 5, evals={"train": data})
    assert SECRET not in booster.to_bytes()
    assert booster.evaluate(data, "rmse")["rmse"] == booster.history["train"]["rmse"][-1]


@pytest.mark.parametrize("sign", [1, -1])
def test_unlisted_rare_categories_are_distinguished_from_missing_values(customers, sign):
    x, _ = customers
    y = sign * x["plan"].str.contains("@", na=False).to_numpy(float)
    booster = fit(x, y, 5, learning_rate=1, unknown_category="unlisted")
    assert SECRET not in booster.to_bytes()
    assert booster.predict(x) == pytest.approx(y, abs=1e-3)


def test_a_model_that_refuses_unknown_categories_stores_all_known_ones(customers):
    x, y = customers
    booster = fit(x, y, unknown_category="error")
    assert np.isfinite(booster.predict(x)).all()
    with pytest.raises(bk.DataError, match="never saw"):
        booster.predict({"plan": "z", "age": 0.5})


@pytest.mark.parametrize("unknown", ["missing", "unlisted"])
def test_dropping_categories_does_not_change_continued_training_or_binned_datasets(
    customers, tmp_path, unknown
):
    x, y = customers
    x = x.assign(shop=np.array(list("uvw"))[np.arange(2000) % 3])
    params = {"max_depth": 2, "learning_rate": 0.5, "unknown_category": unknown}
    bk.Dataset(x, y).save(tmp_path / "rows.bsd")
    uninterrupted = bk.train(params, bk.Dataset(x, y), 40)
    for data in (bk.Dataset(x, y), bk.Dataset.load(tmp_path / "rows.bsd")):
        first = bk.train(params, data, 1)
        assert first.importance("count")[2] == 0 < uninterrupted.importance("count")[2]
        assert bk.train(params, data, 39, init_model=first).to_bytes() == uninterrupted.to_bytes()


def test_more_categories_than_the_limit_are_reported():
    data = bk.Dataset({"id": addresses(range(66_000)) * 2}, np.arange(132_000) % 2)
    with pytest.warns(UserWarning, match='"id" has more categories than the 65,535'):
        bk.train({}, data, 1)
    with pytest.raises(bk.DataError, match="would refuse its own rows"):
        bk.train({"unknown_category": "error"}, data, 1)
