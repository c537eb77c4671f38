"""The additive model that boosting starts from."""

import numpy as np
import pandas as pd
import pytest
from fitting import fit

import boskage as bk


def smooth_problem(rng, rows):
    x = rng.normal(size=(rows, 8))
    return x, x[:, :6] @ np.linspace(1, 0.3, 6) + np.sin(2 * x[:, 6])


def test_the_start_alone_finds_smooth_effects_categories_and_missing_values(rng):
    shop, size = rng.integers(40, size=4000), rng.random(4000)
    is_missing = rng.random(4000) < 0.1
    truth = rng.normal(size=40)[shop] + np.where(is_missing, 3, 4 * size**2)
    x = pd.DataFrame({"shop": pd.Categorical(shop), "size": np.where(is_missing, np.nan, size)})
    booster = fit(x, truth + rng.normal(size=4000), 2, additive_start=1)
    assert np.sqrt(np.mean((booster.predict(x) - truth) ** 2)) < 0.15


def test_each_of_the_first_rounds_reads_one_column(rng):
    x, y = smooth_problem(rng, 1000)
    x[:, 7] = 0
    booster = fit(x, y, 9, additive_start=0.5)
    columns_read = [np.flatnonzero(fit(x, y, n, additive_start=0.5).importance("count")) for n in (1, 2, 3)]
    assert [columns.tolist() for columns in columns_read] == [[0], [0, 1], [0, 1, 2]]
    assert (booster.predict(x, rounds=7) == fit(x, y, 7, additive_start=0.5, max_depth=1).predict(x)).all()
    assert (booster.predict(x, rounds=8) != fit(x, y, 8, additive_start=0.5, max_depth=1).predict(x)).any()


def test_the_default_is_better_for_it_on_a_smooth_target(rng):
    (x, y), (x_new, y_new) = smooth_problem(rng, 600), smooth_problem(rng, 3000)
    y = y + rng.normal(size=600)
    errors = [
        np.mean((bk.Regressor(additive_start=f).fit(x, y).predict(x_new) - y_new) ** 2) for f in (None, 0)
    ]
    assert errors[0] < 0.8 * errors[1]


def test_many_classes_that_the_columns_separate_do_not_make_it_diverge(rng):
    y = np.arange(900) % 30
    x = rng.normal(size=(30, 40))[y] + 0.1 * rng.normal(size=(900, 40))
    booster = fit(x, y, 40, objective="softmax", additive_start=1)
    assert booster.predict(x)[np.arange(900), y].min() > 0.5


def test_it_keeps_monotone_constraints(rng):
    x, y = smooth_problem(rng, 1000)
    booster = fit(x, y, 20, additive_start=1, monotone_constraints={6: 1})
    line = np.repeat(x[:1], 200, axis=0)
    line[:, 6] = np.linspace(-3, 3, 200)
    assert (np.diff(booster.predict(line)) >= 0).all()


def test_importances_are_about_those_of_a_model_without_it(rng):
    x = rng.normal(size=(5000, 3))
    y = x[:, 0] + np.sign(x[:, 1]) * np.sign(x[:, 2]) + rng.normal(size=5000)
    with_start, without = (bk.Regressor(additive_start=f).fit(x, y).feature_importances_ for f in (None, 0))
    assert with_start == pytest.approx(without, abs=0.08)


@pytest.mark.parametrize("params", [{"max_depth": 2}, {"n_estimators": 30}, {"objective": "huber"}], ids=str)
def test_the_estimators_leave_it_out_where_it_would_contradict_the_user(rng, params):
    x, y = smooth_problem(rng, 300)
    assert bk.Regressor().fit(x, y).booster_.params["additive_start"] == 0.5
    assert "additive_start" not in bk.Regressor(**params).fit(x, y).booster_.params


def test_it_has_no_effect_under_a_method_that_it_does_not_suit(rng):
    x, y = smooth_problem(rng, 300)
    with pytest.warns(UserWarning, match="additive_start has no effect without plain boosting"):
        booster = fit(x, y, additive_start=0.5, boosting="dart")
    assert booster.to_bytes() == fit(x, y, boosting="dart").to_bytes()


def test_early_stopping_waits_for_its_end(rng):
    x, y = rng.normal(size=(400, 12)), rng.normal(size=400)
    params = {"additive_start": 1, "validation_fraction": 0.3, "early_stopping_rounds": 2}
    assert fit(x, y, 100, **params).best_rounds >= 12


def test_it_cannot_be_added_to_a_model_that_had_none(rng):
    data = bk.Dataset(*smooth_problem(rng, 300))
    with pytest.raises(bk.ParameterError, match="init_model has had its start"):
        bk.train({"additive_start": 0.5}, data, 5, init_model=bk.train({}, data, 2))
