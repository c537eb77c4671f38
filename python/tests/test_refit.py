"""Refitting: new leaf values for a model's existing splits."""

import numpy as np
import pandas as pd
import pytest
from fitting import column, fit, fit_exactly
from numpy.testing import assert_allclose

import boskage as bk


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"linear_tree": True},
        {"objective": "absolute_error"},
        {"objective": "softmax"},
        {"path_smooth": 9},
    ],
    ids=str,
)
def test_the_training_rows_give_the_same_leaves_again(table, params):
    x, y = table.x, np.digitize(table.y, [-0.5, 0.7])
    booster = fit(x, y, max_depth=3, **params)
    assert_allclose(booster.refit(bk.Dataset(x, y), 0).predict(x), booster.predict(x), atol=1e-4)


@pytest.mark.parametrize("linear_tree", [False, True])
def test_decay_blends_old_leaves_with_new_ones_and_the_splits_stay(rng, linear_tree):
    x = column(rng.uniform(size=500))
    old = fit_exactly(x, 2 * x, max_depth=2, linear_tree=linear_tree, linear_lambda=float(not linear_tree))
    before, data = old.to_bytes(), bk.Dataset(x, 5 - 3 * x)
    new, blend = old.refit(data, 0), old.refit(data)
    assert_allclose(new.predict(x), 5 - 3 * x[:, 0], atol=1e-3 if linear_tree else 0.5)
    assert_allclose(blend.predict(x), 0.9 * old.predict(x) + 0.1 * new.predict(x))
    assert (new.predict(x, "leaf") == old.predict(x, "leaf")).all()
    assert old.refit(data, 1).to_bytes() == old.to_bytes() == before


def test_a_leaf_without_new_rows_stays_as_it_was():
    booster = fit_exactly(column([0, 1]), [0, 10]).refit(bk.Dataset([[0], [1]], [4, 99], [1, 0]), 0)
    assert_allclose(booster.predict([[0], [1]]), [4, 10])


@pytest.mark.parametrize("objective", ["logistic", "softmax"])
def test_one_class_and_only_categories_give_constant_leaves(objective):
    x = pd.DataFrame({"town": list("abc") * 10})
    booster = fit(x, ["no", "yes", "yes"] * 10, objective=objective, linear_tree=True)
    refitted = booster.refit(bk.Dataset(x.replace("c", "new"), ["no"] * 30), 0)
    assert refitted.to_frame().slopes.isna().all()
    assert refitted.classes == ["no", "yes"]
    assert (refitted.predict(x).reshape(30, -1)[:, -1] < 0.5).all()


def test_misuse_is_refused(table):
    (x, y), booster = table, fit(*table)
    for call, message in [
        (lambda: booster.refit(bk.Dataset(x, y), 1.5), "from 0 to 1"),
        (lambda: booster.refit(bk.Dataset(x, y), None), "from 0 to 1"),
        (lambda: booster.refit(x, 0.5), "must be a Dataset"),
        (lambda: booster.refit(bk.Dataset(x[:, :2], y)), "2 columns"),
        (lambda: fit(x, y, offset=y).refit(bk.Dataset(x, y)), "offset"),
        (
            lambda: fit(x, y, objective=lambda y, margin: (margin - y, 1)).refit(bk.Dataset(x, y)),
            "custom loss",
        ),
    ]:
        with pytest.raises(bk.Error, match=message):
            call()


@pytest.mark.parametrize("decay", [0.9, 0.999999])
def test_an_extreme_new_row_does_not_stretch_the_old_slopes(decay):
    x = np.linspace(0, 1, 1000)[:, None]
    booster = bk.train({"linear_tree": True}, bk.Dataset(x, 2 * x[:, 0]), 100)
    refitted = booster.refit(bk.Dataset(np.r_[x, [[1000.0]]], np.r_[2 * x[:, 0], 1.0]), decay)
    change = refitted.predict([[0.99], [1000]]) - booster.predict([[0.99], [1000]])
    assert np.abs(change).max() < 10 * (1 - decay)
