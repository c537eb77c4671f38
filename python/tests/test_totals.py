"""Skewed labels: means add up as the labels do, and ties do not stall quantiles."""

import lightgbm
import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

import boskage as bk


def skewed(rng, objective, rows):
    x = rng.normal(size=(rows, 6))
    rates = np.exp(0.5 * x[:, 0] + 0.3 * x[:, 1] * x[:, 2]) * rng.gamma(0.5, 2, rows)
    y = {"gamma": 1000 * rates + 1e-6, "tweedie": 1000 * rng.poisson(rates / 4) * rng.gamma(2, 1, rows)}
    return x, y.get(objective, rng.poisson(3 * rates))


@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie", "negative_binomial"])
def test_a_default_fit_predicts_the_total_for_new_rows(rng, objective):
    x, y = skewed(rng, objective, 5000)
    model = bk.Regressor(objective=objective).fit(x, y)
    assert model.predict(skewed(rng, objective, 20_000)[0]).mean() == pytest.approx(y.mean(), rel=0.04)
    is_held_out = ~np.isnan(model.out_of_fold_)
    assert model.out_of_fold_[is_held_out].mean() == pytest.approx(y.mean(), rel=0.06)


@pytest.mark.parametrize("params", [{"n_estimators": 100}, {"early_stopping_rounds": 10}], ids=str)
def test_a_fit_without_a_pilot_does_too_unless_the_factor_is_given(rng, params):
    (x, y), (new, _) = skewed(rng, "gamma", 5000), skewed(rng, "gamma", 20_000)
    chosen, given = (bk.Regressor(objective="gamma", mean_factor=f, **params).fit(x, y) for f in (None, 1))
    assert chosen.predict(new).mean() == pytest.approx(y.mean(), rel=0.08)
    assert given.predict(new).mean() < 0.9 * y.mean()


def test_weights_count_in_the_total_and_each_target_has_its_own(rng):
    (x, y), weight = skewed(rng, "gamma", 4000), rng.uniform(0.1, 1, 4000)
    targets = np.c_[y, np.exp(x[:, 0])]
    predicted = bk.Regressor(objective="gamma").fit(x, targets, weight).predict(x)
    assert weight @ predicted == pytest.approx(weight @ targets, rel=0.06)
    with pytest.raises(bk.ParameterError, match="3 entries for 2 targets"):
        bk.train({"objective": "gamma", "mean_factor": [1, 2, 3]}, bk.Dataset(x, targets))


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_quantiles_of_counts_with_many_ties_are_as_good_as_lightgbms(rng, level):
    x = rng.normal(size=(20_000, 3))
    y = rng.poisson(0.5 * np.exp(x[:, 0] + 0.5 * (x[:, 1] > 1)) * rng.gamma(4, 0.25, 20_000))
    ours = bk.Regressor(objective="quantile", quantile_alpha=level)
    theirs = lightgbm.LGBMRegressor(objective="quantile", alpha=level, verbose=-1, n_jobs=1)
    predictions = (model.fit(x[:8000], y[:8000]).predict(x[8000:]) for model in (ours, theirs))
    own, other = (mean_pinball_loss(y[8000:], predicted, alpha=level) for predicted in predictions)
    assert own < 1.015 * other
