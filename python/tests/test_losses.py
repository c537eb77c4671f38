"""The objectives, their intercepts, and the safeguards against divergence."""

import numpy as np
import pandas as pd
import polars
import pytest
from fitting import column, fit
from numpy.testing import assert_allclose
from scipy import special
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
    class_frequencies = np.bincount(classes_of(y), weight) / weight.sum()
    for objective in ("softmax", "one_vs_all"):
        assert_allclose(
            fit(x, classes_of(y), 0, weight=weight, objective=objective).predict(x)[0], class_frequencies
        )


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
    softmax_model, class_model, one_vs_all_model = (
        fit(x, labels, objective=name) for name in ("softmax", "multi:softmax", "one_vs_all")
    )
    assert softmax_model.classes == [-4, 1, 30]
    assert_allclose(softmax_model.predict(x), softmax(softmax_model.predict(x, "margin"), axis=1))
    assert (
        class_model.predict(x) == np.take(softmax_model.classes, softmax_model.predict(x).argmax(axis=1))
    ).all()
    binary_probabilities = np.column_stack(
        [fit(x, labels == label, objective="logistic").predict(x) for label in one_vs_all_model.classes]
    )
    assert_allclose(
        one_vs_all_model.predict(x), binary_probabilities / binary_probabilities.sum(axis=1, keepdims=True)
    )


def test_tweedie_with_a_power_of_one_is_poisson(table, rng):
    x, y = table.x, rng.poisson(np.exp(table.y / 3))
    tweedie = fit(x, y, objective="tweedie", tweedie_variance_power=1)
    poisson = fit(x, y, objective="poisson", poisson_max_delta_step=0)
    assert_allclose(tweedie.predict(x), poisson.predict(x), rtol=1e-6)
    deviance = tweedie.evaluate(bk.Dataset(x, y))["tweedie_deviance"]
    assert deviance == pytest.approx(metrics.mean_tweedie_deviance(y, tweedie.predict(x), power=1))


def test_listed_classes_need_not_occur_and_can_be_any_two_labels():
    x = column([0, 1, 2, 3])
    probabilities = fit(x, ["a", "a", "c", "c"], objective="softmax", classes=["a", "b", "c"]).predict(x)
    assert probabilities.argmax(axis=1).tolist() == [0, 0, 2, 2]
    assert probabilities[:, 1].max() < 1e-9
    booster = fit(x, [1, 1, 2, 2], objective="logistic", classes=[1, 2])
    assert (booster.predict(x) > 0.5).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("params", "loss"),
    [
        ({"objective": "absolute_error"}, lambda y, prediction: abs(y - prediction)),
        ({"objective": "mape"}, lambda y, prediction: abs(y - prediction) / y),
        ({"objective": "squared_log_error"}, lambda y, prediction: np.log((1 + y) / (1 + prediction)) ** 2),
        (
            {"objective": "huber", "huber_delta": 0.5},
            lambda y, prediction: special.huber(0.5, y - prediction),
        ),
        ({"objective": "pseudo_huber"}, lambda y, prediction: special.pseudo_huber(1, y - prediction)),
        ({"objective": "fair"}, lambda y, prediction: abs(y - prediction) - np.log1p(abs(y - prediction))),
        (
            {"objective": "quantile", "quantile_alpha": 0.8},
            lambda y, prediction: (0.8 - (y < prediction)) * (y - prediction),
        ),
        (
            {"objective": "expectile", "quantile_alpha": 0.8},
            lambda y, prediction: abs(0.8 - (y < prediction)) * (y - prediction) ** 2,
        ),
        ({"objective": "poisson"}, lambda y, prediction: prediction - y * np.log(prediction)),
        ({"objective": "gamma"}, lambda y, prediction: y / prediction + np.log(prediction)),
        ({"objective": "tweedie"}, lambda y, prediction: (y + prediction) / np.sqrt(prediction)),
    ],
    ids=lambda argument: argument["objective"] if isinstance(argument, dict) else "",
)
def test_a_regression_loss_starts_at_its_best_constant_and_falls(table, rng, params, loss):
    x, y, weight = table.x, np.exp(table.y / 2), rng.uniform(0, 3, 600)
    booster = fit(x, y, 30, weight=weight, **params)
    intercept = booster.predict(x[:1], rounds=0)
    at_intercept, *near_intercept, final = (
        weight @ loss(y, predicted)
        for predicted in (intercept, intercept * 0.999, intercept * 1.001, booster.predict(x))
    )
    perfect = weight @ loss(y, y)
    assert at_intercept <= min(near_intercept)
    assert final - perfect < 0.5 * (at_intercept - perfect)


@pytest.mark.parametrize(
    "params", [{}, {"multi_strategy": "multi_output_tree"}, {"boosting": "dart"}], ids=str
)
def test_quantiles_never_cross_and_cover_their_fractions_of_the_rows(rng, params):
    x, levels = rng.uniform(size=(2000, 2)), [0.1, 0.49, 0.5, 0.9]
    y = x[:, 0] + x[:, 1] * rng.normal(size=2000)
    booster = fit(
        x, y, 60, objective="quantile", quantile_alpha=levels, max_depth=3, learning_rate=0.3, **params
    )
    for rounds in (1, 60):
        assert (np.diff(booster.predict(rng.uniform(-1, 2, size=(3000, 2)), rounds=rounds)) >= 0).all()
    assert_allclose((y[:, None] <= booster.predict(x)).mean(axis=0), levels, atol=0.04)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "absolute_error"},
        {"objective": "absolute_error", "num_leaves": 20, "path_smooth": 5, "subsample": 0.7},
        {"objective": "mape"},
        {"objective": "quantile", "quantile_alpha": 0.9},
        {"objective": "quantile", "quantile_alpha": [0.1, 0.5, 0.9]},
        {"objective": "quantile", "quantile_alpha": [0.1, 0.9], "multi_strategy": "multi_output_tree"},
    ],
    ids=str,
)
def test_monotone_constraints_hold_where_leaves_are_quantiles(table, params):
    x, y = table
    booster = fit(x, y + 9, 20, learning_rate=0.5, monotone_constraints=[1, 0, 0, -1, 0], **params)
    for feature, sign in [(0, 1), (3, -1)]:
        grid = np.repeat(x[:40], 60, axis=0)
        grid[:, feature] = np.tile(np.linspace(-3, 3, 60), 40)
        assert (sign * np.diff(booster.predict(grid).reshape(40, 60, -1), axis=1) >= 0).all()
    assert booster.importance()[0] > 0


@pytest.mark.parametrize("params", [{}, {"reg_lambda": 0}, {"reg_lambda": 0, "min_child_weight": 0}], ids=str)
def test_softmax_stays_bounded_with_classes_of_one_row(rng, params):
    x, y = rng.normal(size=(1200, 5)), np.r_[2:22, rng.integers(2, size=580)]
    booster = fit(x[:600], y, 50, objective="softmax", **params)
    assert abs(booster.predict(x, "margin")).max() < 30
    assert booster.predict(x[600:])[:, :2].sum(axis=1).mean() > 0.9


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets_are_each_learned(table, strategy):
    x, y = table
    targets = pd.DataFrame({"plain": y, "other": np.nan_to_num(x[:, 4]) + 7})
    booster = fit(x, targets, 40, multi_strategy=strategy)
    assert metrics.r2_score(targets, booster.predict(x), multioutput="raw_values").min() > 0.9
    for container in (
        targets.to_numpy(),
        targets.to_numpy().tolist(),
        polars.DataFrame(targets.to_dict("list")),
    ):
        assert (fit(x, container, 40, multi_strategy=strategy).predict(x) == booster.predict(x)).all()
    with pytest.raises(bk.DataError, match="reorder them"):
        bk.Booster.from_bytes(booster.to_bytes()).evaluate(bk.Dataset(x, targets[["other", "plain"]]))
    with pytest.raises(bk.DataError, match="reorder them"):
        bk.train({}, bk.Dataset(x, targets), evals={"valid": bk.Dataset(x, targets[["other", "plain"]])})


@pytest.mark.parametrize("objective", ["lambdarank", "lambdarank_map", "pairwise", "rank_xendcg"])
def test_query_ids_need_not_be_sorted(table, rng, objective):
    x, relevance, queries = table.x, classes_of(table.y), rng.integers(40, size=600)
    booster, order = fit(x, relevance, group=queries, objective=objective), queries.argsort(kind="stable")
    assert booster.evaluate(bk.Dataset(x, relevance, group=queries), "ndcg")["ndcg"] > 0.9
    named = fit(x, relevance, group=[f"query {query}" for query in queries], objective=objective)
    assert named.to_bytes() == booster.to_bytes()
    # rank_xendcg draws random numbers by row position, so reordering the rows changes its model.
    if objective != "rank_xendcg":
        from_sorted = fit(x[order], relevance[order], group=queries[order], objective=objective)
        assert from_sorted.to_bytes() == booster.to_bytes()


@pytest.mark.parametrize(("objective", "effect"), [("cox", 1), ("aft", -1)])
def test_survival_objectives_recover_the_effect_despite_censoring(rng, objective, effect):
    x, censoring_time = column([0, 1] * 2000), rng.exponential(size=4000)
    time = rng.exponential(np.exp(-x[:, 0]))
    bounds = np.minimum(time, censoring_time), np.where(time < censoring_time, time, np.inf)
    params = {"objective": objective, **({"aft_distribution": "extreme"} if objective == "aft" else {})}
    booster = fit(x, None, 60, bounds=bounds, **params)
    assert np.diff(np.log(booster.predict(x[:2]))) == pytest.approx(effect, abs=0.1)
    assert (
        fit(x, np.where(time < censoring_time, time, -censoring_time), 60, **params).to_bytes()
        == booster.to_bytes()
    )


@pytest.mark.parametrize(
    ("objective", "y"),
    [
        *[(name, [0, 0, 1, 1]) for name in ("squared_error", "absolute_error", "logistic", "focal", "hinge")],
        *[(name, [0, 0, 1, 2]) for name in ("softmax", "poisson", "tweedie", "lambdarank", "rank_xendcg")],
        *[(name, [1, 2, 3, -4]) for name in ("cox", "aft")],
    ],
)
def test_20_000_rounds_on_a_perfectly_fitted_table_end_finite(objective, y):
    x, params = column(range(4)), {"learning_rate": 1, "reg_lambda": 0, "min_child_weight": 0}
    data = bk.Dataset(x, y, group=[0] * 4)
    booster = bk.train({"objective": objective, **params}, data, 20_000, evals={"train": data})
    assert np.isfinite(bk.Booster.from_bytes(booster.to_bytes()).predict(x)).all()


@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie", "logistic", "softmax", "one_vs_all"])
def test_a_forest_predicts_the_means_of_its_leaves(objective):
    x = np.repeat([0, 1], [4500, 500])[:, None]
    rare = np.arange(5000) % np.where(x[:, 0], 2, 50) == 0
    y = rare * 100.0 + 1 if objective in ("poisson", "gamma", "tweedie") else rare
    booster = fit(x, y, 3, objective=objective, boosting="forest", learning_rate=1, subsample=1, reg_lambda=0)
    predicted = booster.predict([[0], [1]]).reshape(2, -1)[:, -1]
    assert predicted == pytest.approx([y[:4500].mean(), y[4500:].mean()], rel=1e-3)


def test_a_forest_refuses_a_loss_that_one_round_cannot_solve(table):
    with pytest.raises(bk.ParameterError, match="one round cannot"):
        bk.Regressor(objective="huber", boosting="forest").fit(*table)


@pytest.mark.parametrize("objective", ["huber", "pseudo_huber", "fair"])
def test_robust_losses_learn_labels_in_large_units(table, objective):
    x, y = table
    assert metrics.r2_score(1e7 * y, fit(x, 1e7 * y, 100, objective=objective).predict(x)) > 0.9


def test_weights_that_are_tiny_beside_a_given_penalty_give_a_warning(table):
    x, y = table
    with pytest.warns(UserWarning, match="scale them to a mean of about 1"):
        bk.train({"reg_lambda": 1}, bk.Dataset(x, y, np.full(len(y), 1 / len(y))), 1)


def test_dart_keeps_the_precision_of_a_small_target_beside_a_huge_one(table):
    x, y = table
    both = fit(x, np.c_[1e-3 * y, 1e12 * y], 20, boosting="dart").predict(x)
    assert both[:, 0] == pytest.approx(fit(x, 1e-3 * y, 20, boosting="dart").predict(x), abs=1e-12)
    outlying = fit(x, np.r_[1e15, y[1:]], 60, boosting="dart", objective="absolute_error")
    assert np.median(np.abs(outlying.predict(x) - y)) < 0.2 * y.std()


@pytest.mark.parametrize(("low", "high"), [(-3, 3), (-90, -80), (0, 100), (-1e9, 1e9)])
@pytest.mark.parametrize("objective", ["lambdarank", "pairwise", "rank_xendcg"])
def test_any_finite_number_is_a_relevance_label(rng, objective, low, high):
    x = rng.random((600, 2))
    relevance = np.floor(low + (high - low) * x[:, 0])
    booster = fit(x, relevance, 20, group=np.arange(600) // 20, objective=objective)
    assert np.corrcoef(booster.predict(x), relevance)[0, 1] > 0.7
    assert booster.params["ndcg_exp_gain"] == (high - low < 31)


UNBOUNDED = {"reg_lambda": 0, "max_delta_step": 0, "min_child_samples": 20}


@pytest.mark.parametrize("params", [{"scale_pos_weight": 400}, {"learning_rate": 0.5}], ids=str)
def test_a_rare_class_does_not_make_training_diverge(rng, params):
    x, y = rng.normal(size=(12_000, 3)), np.arange(12_000) % 300 == 0
    x[y, :2] += 1.5
    booster = fit(x, y, 30, objective="logistic", **UNBOUNDED, **params)
    assert abs(booster.predict(x, "margin")).max() < 60
    assert metrics.roc_auc_score(y, booster.predict(x)) > 0.95


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "gamma"},
        {"objective": "aft", "aft_distribution": "extreme", "aft_scale": 0.3, "learning_rate": 0.3},
        {"objective": "aft", "aft_distribution": "logistic", "aft_scale": 0.1, "learning_rate": 0.3},
    ],
    ids=str,
)
def test_labels_of_very_different_sizes_do_not_make_training_diverge(rng, params):
    x = rng.normal(size=(1000, 2))
    booster = fit(x, np.exp(3 * x[:, 0]), 100, **UNBOUNDED, **params)
    assert np.mean(abs(booster.predict(x, "margin") - 3 * x[:, 0])) < 0.3


def test_a_long_newton_step_below_the_overshoot_limit_is_not_damped():
    x, y = column(np.arange(100) < 2), np.arange(100) < 2
    booster = fit(x, y, 1, objective="logistic", learning_rate=0.3, reg_lambda=0, max_delta_step=0)
    assert booster.predict(column([1]), "margin")[0] == pytest.approx(np.log(2 / 98) + 0.3 * 50, rel=1e-3)
