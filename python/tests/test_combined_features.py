"""Features that combine columns: `arithmetic` and `target_statistics`."""

import numpy as np
import pandas as pd
import pytest
from fitting import fit

import boskage as bk

PAIR = {"target_statistics": [["shop", "item"]]}


def sales(rng, rows):
    """Each pair of a shop and an item has its own level, and neither says anything alone."""
    shop, item = rng.integers(25, size=(2, rows))
    x = pd.DataFrame({"shop": [f"shop {n}" for n in shop], "item": item, "price": rng.random(rows)})
    return x, np.random.default_rng(0).normal(size=(25, 25))[shop, item] + 0.3 * rng.normal(size=rows)


def test_a_ratio_is_learned_by_one_split(rng):
    x = pd.DataFrame(1 + rng.random((500, 2)), columns=["price", "area"])
    y = x["price"] / x["area"] > 1
    booster = fit(x, y, 1, arithmetic=[["price", "/", "area"]], max_depth=1, objective="logistic")
    assert booster.derived_feature_names == ["price", "area", "price / area"]
    assert np.mean((booster.predict(x) > y.mean()) == y) > 0.99


def test_a_statistic_learns_the_level_of_each_pair(rng):
    (x, y), (x_new, y_new) = sales(rng, 6000), sales(rng, 2000)
    booster = fit(x, y, 40, max_depth=2, **PAIR)
    assert "mean_by(shop, item)" in booster.derived_feature_names
    assert np.mean((booster.predict(x_new) - y_new) ** 2) < 0.2
    assert booster.explain(x_new).sum(axis=1) == pytest.approx(booster.predict(x_new))


def test_statistics_of_pure_noise_teach_nothing(rng):
    """Three rows in a group would give a statistic that saw them a third of their variance."""
    x, y = {"id": np.arange(3000.0) // 3}, rng.normal(size=3000)
    params = {"target_statistics": [["id"]], "ignored_features": ["id"], "max_depth": 1}
    data = bk.Dataset(x, y)
    assert bk.train(params, data, 50, evals={"train": data}).history["train"]["rmse"][-1] > 0.98 * y.std()
    assert min(bk.cv(params, data, 50).history["valid"]["rmse"]) > 0.995 * y.std()


def test_a_statistic_never_sees_the_rows_of_its_own_group(rng):
    ids = np.arange(3000) // 10
    x, y = {"customer": ids, "address": 1.0 * ids}, rng.normal(size=300)[ids]
    params = {"target_statistics": [["address"]], "ignored_features": ["address"]}
    assert fit(x, y, **params).importance("count", derived=True)[2:].sum() > 0
    assert fit(x, y, group_column="customer", **params).importance("count").sum() == 0


def test_a_statistic_sees_only_earlier_times(rng):
    day = np.arange(3000.0) // 10
    x, y = {"day": day}, rng.normal(size=300)[day.astype(int)]
    params = {"target_statistics": [["day"]], "ignored_features": ["day"]}
    assert fit(x, y, **params).importance("count").sum() > 0
    assert fit(x, y, time_column="day", **params).importance("count").sum() == 0


def test_a_group_of_one_row_leaves_nothing_in_the_model(rng):
    ids = np.concatenate([np.arange(1000) // 10, [555]])
    y = rng.normal(size=600)[ids]
    booster = fit({"id": ids}, y, target_statistics=[["id"]], ignored_features=["id"])
    own, unknown, known = booster.predict({"id": [555, 777, 3]})
    assert own == unknown != known


def test_continuing_on_new_categories_keeps_what_the_first_rounds_predict(rng):
    x, y = sales(rng, 3000)
    x["shop"] = x["shop"].mask(x["shop"] == "shop 3")
    first = fit(x, y, 10, **PAIR)
    later = x.assign(shop=x["shop"].fillna("a new shop"))
    continued = bk.train({}, bk.Dataset(later, y), 5, init_model=first)
    assert (continued.predict(later, rounds=10) == first.predict(later)).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"arithmetic": [["shop", "+", "price"]]}, "holds categories, not numbers"),
        ({"arithmetic": [["item", "^", "price"]]}, "one of \\+, -, \\* and /"),
        ({"target_statistics": [["shopp"]]}, "shopp"),
        ({"target_statistics": [[]]}, "has no columns"),
        (PAIR | {"monotone_constraints": {"item": 1}}, "has a monotone constraint"),
        (PAIR | {"interaction_constraints": [["shop", "price"]]}, "keeps the columns"),
        ({"target_statistics": [["price"]], "time_column": "item", "group_column": "shop"}, "not to both"),
    ],
)
def test_a_feature_that_cannot_be_made_is_refused(rng, params, message):
    with pytest.raises(bk.ParameterError, match=message):
        fit(*sales(rng, 300), **params)


def test_an_export_is_refused_with_the_way_out(rng, tmp_path):
    with pytest.raises(bk.ParameterError, match=r"train with target_statistics=\[\]"):
        fit(*sales(rng, 3000), **PAIR).save(tmp_path / "model.json", "xgboost")
