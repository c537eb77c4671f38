"""Objectives, intercepts and metrics."""

import numpy as np
import pytest
from fitting import column, fit
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import metrics

import boskage as bk


def classes_of(y):
    return np.digitize(y, [-0.5, 0.7])


def test_a_model_of_no_rounds_is_the_best_constant(table, rng):
    (x, y), weight = table, rng.uniform(0, 3, 600)
    fractions = expit(y)
    assert_allclose(fit(x, y, 0, weight=weight).predict(x), np.average(y, weights=weight))
    assert_allclose(fit(x, fractions, 0, objective="logistic").predict(x), fractions.mean())
    odds = 4 * (y > 1).sum() / (y <= 1).sum()
    assert_allclose(fit(x, y > 1, 0, objective="logistic", scale_pos_weight=4).predict(x), odds / (1 + odds))
    shares = np.bincount(classes_of(y), weight) / weight.sum()
    for objective in ("softmax", "one_vs_all"):
        assert_allclose(fit(x, classes_of(y), 0, weight=weight, objective=objective).predict(x)[0], shares)


def test_the_intercept_is_learned_on_top_of_an_offset(table, rng):
    (x, y), offset = table, rng.normal(3, 2, size=(600, 3))
    for objective, labels, given, totals in [
        ("squared_error", y, offset[:, 0], y.sum()),
        ("logistic", y > 1, offset[:, 0], (y > 1).sum()),
        ("softmax", classes_of(y), offset, np.bincount(classes_of(y))),
    ]:
        booster = fit(x, labels, 0, offset=given, objective=objective)
        assert_allclose(booster.predict(x, offset=given).sum(axis=0), totals)
        with pytest.raises(bk.DataError, match="trained with an offset"):
            booster.predict(x)


def test_predictions_are_the_link_of_the_margins(table):
    x, y = table
    logistic, raw = (fit(x, y > 0, objective=name) for name in ("binary:logistic", "binary:logitraw"))
    assert_allclose(logistic.predict(x), expit(logistic.predict(x, "margin")))
    assert (raw.predict(x) == logistic.predict(x, "margin")).all()

    labels = np.array([-4, 1, 30])[classes_of(y)]
    shares, best, each = (fit(x, labels, objective=it) for it in ("softmax", "multi:softmax", "one_vs_all"))
    assert shares.classes == [-4, 1, 30]
    assert_allclose(shares.predict(x), softmax(shares.predict(x, "margin"), axis=1))
    assert (best.predict(x) == np.take(shares.classes, shares.predict(x).argmax(axis=1))).all()
    alone = np.column_stack(
        [fit(x, labels == label, objective="logistic").predict(x) for label in each.classes]
    )
    assert_allclose(each.predict(x), alone / alone.sum(axis=1, keepdims=True))


def error_rate(y, chances, sample_weight):
    likeliest = chances.argmax(axis=1) if chances.ndim == 2 else chances > 0.5
    return 1 - metrics.accuracy_score(y, likeliest, sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("objective", "metric", "oracle"),
    [
        ("squared_error", "rmse", metrics.root_mean_squared_error),
        ("logistic", "logloss", metrics.log_loss),
        ("logistic", "error", error_rate),
        ("softmax", "mlogloss", metrics.log_loss),
        ("softmax", "merror", error_rate),
        ("one_vs_all", "mlogloss", metrics.log_loss),
    ],
)
def test_each_round_of_the_history_is_the_weighted_metric(table, rng, device, objective, metric, oracle):
    (x, y), weight = table, rng.uniform(0, 4, 200)
    y = {"squared_error": y, "logistic": y > 0}.get(objective, classes_of(y))
    evals = {"valid": bk.Dataset(x[400:], y[400:], weight)}
    params = {"objective": objective, "metric": metric, "device": device}
    booster = bk.train(params, bk.Dataset(x[:400], y[:400]), 6, evals=evals)
    expected = [
        oracle(y[400:], booster.predict(x[400:], rounds=n), sample_weight=weight) for n in range(1, 7)
    ]
    assert booster.history == {"valid": {metric: pytest.approx(expected, rel=1e-12)}}


def test_a_certain_mistake_costs_a_finite_amount():
    x, offset = column([0, 1]), [[900, 0], [0, 900]]
    evals = {"wrong": bk.Dataset(x, [1, 0], offset=offset)}
    booster = bk.train({"objective": "softmax"}, bk.Dataset(x, [0, 1], offset=offset), 1, evals=evals)
    assert booster.history["wrong"]["mlogloss"] == [pytest.approx(-np.log(1e-16))]


def test_listed_classes_need_not_occur_and_may_be_any_two_labels():
    x = column([0, 1, 2, 3])
    chances = fit(x, ["a", "a", "c", "c"], objective="softmax", classes=["a", "b", "c"]).predict(x)
    assert chances.argmax(axis=1).tolist() == [0, 0, 2, 2]
    assert chances[:, 1].max() < 1e-9
    assert (fit(x, [1, 1, 2, 2], objective="logistic", classes=[1, 2]).predict(x) > 0.5).tolist() == [
        0,
        0,
        1,
        1,
    ]
