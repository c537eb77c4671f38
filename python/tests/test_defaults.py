"""The automatic defaults: how the estimators choose unset parameters. See docs/defaults.md."""

import numpy as np
import pytest
from fitting import PLAIN, fit

import boskage as bk


def chosen_params(x, y, **given):
    return bk.Regressor(**given).fit(x, y).booster_.params


def total_step(params):
    """How far a fit goes. Halving the learning rate and doubling the rounds leaves it the same."""
    return params["n_estimators"] * params["learning_rate"]


def test_the_chosen_parameters_train_the_same_model_again(table, device):
    booster = bk.Regressor(device=device).fit(*table).booster_
    assert booster.rounds == booster.best_rounds == booster.params["n_estimators"] > 100
    assert bk.train(booster.params, bk.Dataset(*table)).to_bytes() == booster.to_bytes()
    assert bk.Regressor(n_jobs=3).fit(*table).booster_.to_bytes() == booster.to_bytes()


def test_training_stops_early_on_noise_and_continues_on_a_signal(rng):
    x, noise = rng.normal(size=(4000, 4)), rng.normal(size=4000)
    signal = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2]
    assert 20 * total_step(chosen_params(x[:1000], noise[:1000])) < total_step(
        chosen_params(x[:1000], signal[:1000])
    )
    for y in (noise, signal, signal + noise):
        models = bk.Regressor().fit(x[:1000], y[:1000]), fit(x[:1000], y[:1000], 100)
        automatic_error, fixed_error = (
            np.mean((model.predict(x[1000:]) - y[1000:]) ** 2) for model in models
        )
        assert automatic_error < fixed_error


@pytest.mark.parametrize(
    ("given", "implied"),
    [
        ({"num_leaves": 99}, {"max_depth": 0, "grow_policy": "lossguide"}),
        ({"subsample": 0.9}, {"sampling_method": "uniform"}),
        ({"sampling_method": "goss"}, {"subsample": 1}),
        ({"colsample_bytree": 0.8}, {"colsample_bynode": 1}),
        ({**PLAIN, "learning_rate": 0.123}, {}),
    ],
    ids=str,
)
def test_a_given_parameter_wins_and_related_ones_keep_their_fixed_defaults(table, given, implied):
    params = chosen_params(*table, n_estimators=2, **given)
    expected = {name.replace("num_", "max_"): value for name, value in {**given, **implied}.items()}
    assert {name: params[name] for name in expected} == expected


@pytest.mark.parametrize(("effect", "max_cat_threshold"), [(0, 4), (5, 256)])
def test_splits_list_many_categories_only_where_ids_matter(rng, effect, max_cat_threshold):
    ids, numbers = rng.integers(400, size=2000), rng.normal(size=2000)
    y = numbers + effect * rng.normal(size=400)[ids] + rng.normal(size=2000)
    params = chosen_params(np.column_stack([ids, numbers]), y, categorical=[0], learning_rate=0.2)
    assert params["max_cat_threshold"] == max_cat_threshold


def test_a_given_learning_rate_gets_the_rounds_for_the_same_total_step(table):
    assert total_step(chosen_params(*table, learning_rate=0.07)) == pytest.approx(
        total_step(chosen_params(*table)), rel=0.02
    )


@pytest.mark.parametrize(
    ("given", "rate"),
    [
        ({"n_estimators": 4}, 0.3),
        ({"n_estimators": 400}, 0.05),
        ({"early_stopping_rounds": 3}, 0.05),
        ({"n_estimators": 10**6, "early_stopping_rounds": 3}, 0.05),
        ({"boosting": "dart"}, 0.1),
        ({"objective": lambda y, margin: (margin - y, 1)}, 0.1),
    ],
)
def test_without_a_pilot_the_learning_rate_follows_from_the_rounds(table, given, rate):
    assert chosen_params(*table, **given)["learning_rate"] == rate


def test_tiny_tables_and_forests_get_the_fixed_defaults(table):
    x, y = table
    weight = np.arange(600) < 99
    assert bk.Regressor().fit(x, y, weight).booster_.to_bytes() == fit(x[:99], y[:99], 100).to_bytes()
    assert chosen_params(x, y, boosting="forest") == fit(x, y, 100, boosting="forest").params


def test_a_large_table_gets_deeper_trees_and_fewer_rounds(rng):
    x = rng.integers(9, size=(50_001, 1))
    params = chosen_params(x, x[:, 0] + 10 * rng.normal(size=len(x)))
    assert params["max_depth"] == 8
    assert 280 < params["n_estimators"] <= 1050


def test_continued_training_keeps_the_chosen_parameters(table):
    first = bk.Regressor(max_leaves=5, reg_lambda=7).fit(*table)
    continued = bk.Regressor(n_estimators=5).fit(*table, init_model=first).booster_
    uninterrupted = bk.train({**first.booster_.params, "n_estimators": continued.rounds}, bk.Dataset(*table))
    assert continued.rounds == first.booster_.rounds + 5
    assert continued.to_bytes() == uninterrupted.to_bytes()


def test_callbacks_and_validation_rows_see_only_the_final_fit(table):
    (x, y), seen = table, []
    model = bk.Regressor(callbacks=[lambda env: seen.append(env.iteration)], metric="mae")
    booster = model.fit(x, y, X_val=x[:9], y_val=-y[:9]).booster_
    assert seen == list(range(booster.rounds))
    assert booster.rounds == len(booster.history["valid"]["mae"]) == chosen_params(x, y)["n_estimators"]


def test_rows_that_are_hard_to_divide_into_folds_still_train(table):
    x, rows = table.x[:120], np.arange(120)
    with pytest.warns(UserWarning, match="120 classes in 120 rows"):
        assert bk.Classifier().fit(x, rows).booster_.rounds > 0
    assert bk.Classifier(metric="auc").fit(x, rows == 7).predict_proba(x)[:, 1].argmax() == 7
    for queries in (rows * 0, rows // 12):
        assert bk.Ranker().fit(x, rows == 7, group=queries).predict(x).argmax() == 7
    one_event = np.column_stack([rows + 1, np.where(rows == 7, 8, np.inf)])
    for objective in ("cox", "aft"):
        assert np.isfinite(bk.Regressor(objective=objective).fit(x, one_event).predict(x)).all()
    for objective in ("poisson", "tweedie", "quantile"):
        assert np.isfinite(bk.Regressor(objective=objective).fit(x, rows == 7).predict(x)).all()


def test_a_generous_time_limit_changes_nothing(table):
    assert chosen_params(*table, time_limit=1e6) == chosen_params(*table)


def test_a_time_limit_that_ends_the_pilot_still_gives_a_model(table):
    booster = bk.Regressor(time_limit=1e-9).fit(*table).booster_
    assert (booster.rounds, booster.params["learning_rate"]) == (1, 0.3)


def imbalanced_problem(rng, rows):
    x = rng.normal(size=(rows, 6))
    return x, (x[:, 0] + x[:, 1] + 1.2 * rng.logistic(size=rows) > 6).astype(int)


@pytest.mark.parametrize("stopping", [{}, {"early_stopping_rounds": 20}], ids=["pilot", "early stopping"])
@pytest.mark.parametrize("weights", [{"class_weight": "balanced"}, {"scale_pos_weight": 70}], ids=str)
def test_the_chosen_rounds_respect_the_class_weights(rng, weights, stopping):
    (x, y), (x_new, y_new) = imbalanced_problem(rng, 6000), imbalanced_problem(rng, 10_000)
    model = bk.Classifier(**weights, **stopping).fit(x, y)
    assert model.predict(x_new)[y_new == 1].mean() > 0.4


def test_the_history_has_the_class_weighted_loss_beside_the_unweighted_one(rng):
    (x, y), (x_new, y_new) = imbalanced_problem(rng, 2000), imbalanced_problem(rng, 2000)
    weight = np.where(y_new == 1, 9, 1)
    for weights, total in [({"class_weight": {1: 9}}, weight.sum()), ({"scale_pos_weight": 9}, len(weight))]:
        model = bk.Classifier(n_estimators=3, early_stopping_rounds=5, **weights)
        booster = model.fit(x, y, X_val=x_new, y_val=y_new).booster_
        probability = booster.predict(x_new, rounds=3)
        losses = -np.log(np.where(y_new == 1, probability, 1 - probability))
        assert booster.history["valid"]["logloss"][-1] == pytest.approx(losses.mean())
        assert booster.history["valid_weighted"]["logloss"][-1] == pytest.approx(losses @ weight / total)


@pytest.mark.parametrize(
    ("outliers", "given"),
    [
        ([1e6], {}),
        ([1e6, -1e6, 3e5, 1e9], {}),
        ([1e6, 1e5, 1e4, 1e3, 1e2], {}),
        ([1e6], {"n_estimators": 100}),
        ([1e6], {"objective": "poisson"}),
    ],
    ids=str,
)
def test_outlying_labels_do_not_spoil_the_other_rows(rng, outliers, given):
    x = rng.normal(size=(2000, 4))
    truth = 20 + 3 * x[:, 0] + x[:, 1]
    y = np.concatenate([outliers, truth[len(outliers) : 1000]])
    predicted = bk.Regressor(**given).fit(x[:1000], y).predict(x[1000:])
    assert np.median(abs(predicted - truth[1000:])) < 0.3


def test_heavy_tails_and_rare_events_are_not_outliers(rng):
    x = rng.normal(size=(3000, 2))
    claims = rng.lognormal(sigma=2, size=3000) * (rng.random(3000) < 0.05)
    for y in (rng.lognormal(sigma=2, size=3000), claims, np.arange(3000) < 9):
        assert chosen_params(x, y, n_estimators=1)["path_smooth"] == 20


@pytest.mark.parametrize(
    ("objective", "common_label"), [("huber", 0), ("pseudo_huber", 0), ("fair", 0), ("mape", 1)]
)
@pytest.mark.parametrize("fraction", [0.7, 0.97])
def test_a_robust_loss_learns_where_most_labels_are_equal(rng, objective, common_label, fraction):
    x = rng.random((1500, 3))
    y = np.where(x[:, 0] < fraction, common_label, 1000 + 2000 * x[:, 1])
    model = bk.Regressor(objective=objective, n_estimators=100).fit(x, y)
    assert np.mean(abs(model.predict(x) - y)) < 0.15 * np.mean(y)


def test_smoothing_is_turned_off_only_where_hessians_are_uneven(table):
    x, y = table
    times = np.exp(3 * y)
    for labels, given, smoothing in [
        (y, {"objective": "huber"}, 20),
        (times, {"objective": "aft"}, 20),
        (times, {"objective": "aft", "aft_distribution": "extreme", "aft_scale": 0.3}, 0),
    ]:
        assert chosen_params(x, labels, n_estimators=1, **given)["path_smooth"] == smoothing
    one_heavy = bk.Regressor(n_estimators=1).fit(x, y, np.where(np.arange(600) == 0, 1e6, 1))
    assert one_heavy.booster_.params["path_smooth"] == 0


@pytest.mark.parametrize("rows", [60, 600])
def test_the_scale_of_the_weights_does_not_change_what_is_learned(table, rows):
    x, y = (part[:rows] for part in table)
    for train in (
        lambda weights: bk.Regressor(n_estimators=30).fit(x, y, weights).booster_,
        lambda weights: fit(x, y, weight=weights),
    ):
        unit_weights, tiny_weights = (train(np.full(rows, weight)) for weight in (1, 1e-6))
        errors = [np.mean((booster.predict(x) - y) ** 2) for booster in (unit_weights, tiny_weights)]
        assert errors[1] == pytest.approx(errors[0], rel=0.1)
        again = bk.train(tiny_weights.params, bk.Dataset(x, y, np.full(rows, 1e-6)))
        assert again.to_bytes() == tiny_weights.to_bytes()


def test_inherited_penalties_are_scaled_for_tiny_weights_only_once(table):
    x, y = table
    tiny = np.full(len(y), 1e-6)
    for train in (
        lambda weights, initial, rounds: bk.train({}, bk.Dataset(x, y, weights), rounds, init_model=initial),
        lambda weights, initial, rounds: (
            bk.Regressor(n_estimators=rounds, learning_rate=0.1)
            .fit(x, y, weights, init_model=initial)
            .booster_
        ),
    ):
        unit_weights, tiny_weights = (train(weights, train(None, None, 2), 30) for weights in (None, tiny))
        errors = [np.mean((booster.predict(x) - y) ** 2) for booster in (unit_weights, tiny_weights)]
        assert errors[1] == pytest.approx(errors[0], rel=0.1)
        assert train(tiny, train(tiny, None, 2), 3).to_bytes() == train(tiny, None, 5).to_bytes()


def test_tiny_class_weights_scale_the_penalties_too(table):
    x, y = table.x, table.y > 0
    assert bk.Classifier(n_estimators=30, class_weight={0: 1e-6, 1: 2e-6}).fit(x, y).score(x, y) > 0.8


@pytest.mark.parametrize("objective", ["poisson", "tweedie"])
def test_the_scale_of_counts_does_not_change_what_is_learned(rng, objective):
    x = rng.normal(size=(1000, 2))
    mean = np.exp(1 + x[:, 0])
    y = 1e-12 * rng.poisson(mean)
    for model in (bk.Regressor(objective=objective).fit(x, y), fit(x, y, 60, objective=objective)):
        assert np.mean(abs(1e12 * model.predict(x) - mean)) < 0.4 * np.mean(abs(mean.mean() - mean))


def test_rare_events_keep_the_usual_penalty(rng):
    x, exposure = rng.normal(size=(2000, 2)), rng.uniform(0.2, 1, 2000)
    model = bk.Regressor(objective="poisson", n_estimators=1)
    assert model.fit(x, rng.poisson(0.02 * exposure) / exposure, exposure).booster_.params["reg_lambda"] == 3


def test_rare_categories_that_recur_are_distinguished_from_missing_values(rng):
    x = {"coupon": [f"code {row // 6}" if row % 3 else None for row in range(480)], "age": rng.random(480)}
    y = x["age"] + 5 * (np.arange(480) % 3 == 0)
    assert np.mean(abs(bk.Regressor(learning_rate=0.2).fit(x, y).predict(x) - y)) < 0.5


def test_labels_without_noise_get_a_long_way_in_a_bounded_number_of_rounds(rng):
    x = rng.normal(size=(2500, 4))
    params = chosen_params(x, x.sum(axis=1) + x[:, 0] * x[:, 1])
    assert params["n_estimators"] == pytest.approx(1200, rel=0.02)
    # Twice the 1.25 * 400 * 0.1 that the pilot's last round alone would give.
    assert total_step(params) == pytest.approx(100, rel=0.02)
