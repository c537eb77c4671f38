"""What the estimators choose when they are left to."""

import numpy as np
import pytest
from fitting import PLAIN, fit

import boskage as bk


def chosen(x, y, **given):
    return bk.Regressor(**given).fit(x, y).booster_.params


def distance(params):
    return params["n_estimators"] * params["learning_rate"]


def test_the_model_shows_all_that_is_needed_to_train_it_again(table, device):
    booster = bk.Regressor(device=device).fit(*table).booster_
    assert booster.rounds == booster.best_rounds == booster.params["n_estimators"] > 100
    assert bk.train(booster.params, bk.Dataset(*table)).to_bytes() == booster.to_bytes()
    assert bk.Regressor(n_jobs=3).fit(*table).booster_.to_bytes() == booster.to_bytes()


def test_noise_is_left_alone_and_a_signal_is_followed(rng):
    x, noise = rng.normal(size=(4000, 4)), rng.normal(size=4000)
    signal = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2]
    assert 20 * distance(chosen(x[:1000], noise[:1000])) < distance(chosen(x[:1000], signal[:1000]))
    for y in (noise, signal, signal + noise):
        models = bk.Regressor().fit(x[:1000], y[:1000]), fit(x[:1000], y[:1000], 100)
        own, plain = (np.mean((it.predict(x[1000:]) - y[1000:]) ** 2) for it in models)
        assert own < plain


@pytest.mark.parametrize(
    ("given", "also"),
    [
        ({"num_leaves": 99}, {"max_depth": 0, "grow_policy": "lossguide"}),
        ({"subsample": 0.9}, {"sampling_method": "uniform"}),
        ({"sampling_method": "goss"}, {"subsample": 1}),
        ({"colsample_bytree": 0.8}, {"colsample_bynode": 1}),
        ({**PLAIN, "learning_rate": 0.123}, {}),
    ],
    ids=str,
)
def test_a_given_parameter_wins_and_its_kin_are_left_plain(table, given, also):
    params = chosen(*table, n_estimators=2, **given)
    expected = {name.replace("num_", "max_"): value for name, value in {**given, **also}.items()}
    assert {name: params[name] for name in expected} == expected


@pytest.mark.parametrize(("effect", "longest"), [(0, 4), (5, 256)])
def test_lists_of_levels_are_long_only_where_ids_matter(rng, effect, longest):
    ids, amounts = rng.integers(400, size=2000), rng.normal(size=2000)
    y = amounts + effect * rng.normal(size=400)[ids] + rng.normal(size=2000)
    params = chosen(np.column_stack([ids, amounts]), y, categorical=[0], learning_rate=0.2)
    assert params["max_cat_threshold"] == longest


def test_a_given_rate_gets_the_rounds_that_go_as_far(table):
    assert distance(chosen(*table, learning_rate=0.07)) == pytest.approx(distance(chosen(*table)), rel=0.02)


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
def test_without_a_probe_the_rate_follows_from_the_rounds(table, given, rate):
    assert chosen(*table, **given)["learning_rate"] == rate


def test_tiny_tables_and_forests_get_the_plain_defaults(table):
    x, y = table
    weight = np.arange(600) < 99
    assert bk.Regressor().fit(x, y, weight).booster_.to_bytes() == fit(x[:99], y[:99], 100).to_bytes()
    assert chosen(x, y, boosting="forest") == fit(x, y, 100, boosting="forest").params


def test_a_large_table_gets_deeper_trees_and_fewer_rounds(rng):
    x = rng.integers(9, size=(50_001, 1))
    params = chosen(x, x[:, 0] + 10 * rng.normal(size=len(x)))
    assert params["max_depth"] == 8
    assert 280 < params["n_estimators"] <= 1050


def test_a_model_that_is_trained_on_keeps_its_choices(table):
    first = bk.Regressor(max_leaves=5, reg_lambda=7).fit(*table)
    more = bk.Regressor(n_estimators=5).fit(*table, init_model=first).booster_
    whole = bk.train({**first.booster_.params, "n_estimators": more.rounds}, bk.Dataset(*table))
    assert more.rounds == first.booster_.rounds + 5
    assert more.to_bytes() == whole.to_bytes()


def test_callbacks_and_validation_rows_see_only_the_final_fit(table):
    (x, y), seen = table, []
    model = bk.Regressor(callbacks=[lambda env: seen.append(env.iteration)], metric="mae")
    booster = model.fit(x, y, X_val=x[:9], y_val=-y[:9]).booster_
    assert seen == list(range(booster.rounds))
    assert booster.rounds == len(booster.history["valid"]["mae"]) == chosen(x, y)["n_estimators"]


def test_rows_that_are_hard_to_divide_still_train(table):
    x, rows = table[0][:120], np.arange(120)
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
    assert chosen(*table, time_limit=1e6) == chosen(*table)


def test_a_time_limit_that_ends_the_probe_still_gives_a_model(table):
    booster = bk.Regressor(time_limit=1e-9).fit(*table).booster_
    assert (booster.rounds, booster.params["learning_rate"]) == (1, 0.3)


def rare_class(rng, rows):
    x = rng.normal(size=(rows, 6))
    return x, (x[:, 0] + x[:, 1] + 1.2 * rng.logistic(size=rows) > 6).astype(int)


@pytest.mark.parametrize("stopping", [{}, {"early_stopping_rounds": 20}], ids=["probe", "early stopping"])
@pytest.mark.parametrize("weights", [{"class_weight": "balanced"}, {"scale_pos_weight": 70}], ids=str)
def test_the_rounds_serve_the_class_weights(rng, weights, stopping):
    (x, y), (x_new, y_new) = rare_class(rng, 6000), rare_class(rng, 10_000)
    model = bk.Classifier(**weights, **stopping).fit(x, y)
    assert model.predict(x_new)[y_new == 1].mean() > 0.4


def test_the_weighted_loss_that_stops_a_fit_is_beside_the_plain_one(rng):
    (x, y), (x_new, y_new) = rare_class(rng, 2000), rare_class(rng, 2000)
    weight = np.where(y_new == 1, 9, 1)
    for weights, total in [({"class_weight": {1: 9}}, weight.sum()), ({"scale_pos_weight": 9}, len(weight))]:
        model = bk.Classifier(n_estimators=3, early_stopping_rounds=5, **weights)
        booster = model.fit(x, y, X_val=x_new, y_val=y_new).booster_
        chance = booster.predict(x_new, rounds=3)
        losses = -np.log(np.where(y_new == 1, chance, 1 - chance))
        assert booster.history["valid"]["logloss"][-1] == pytest.approx(losses.mean())
        assert booster.history["valid_weighted"]["logloss"][-1] == pytest.approx(losses @ weight / total)


@pytest.mark.parametrize(
    ("mistyped", "given"),
    [
        ([1e6], {}),
        ([1e6, -1e6, 3e5, 1e9], {}),
        ([1e6, 1e5, 1e4, 1e3, 1e2], {}),
        ([1e6], {"n_estimators": 100}),
        ([1e6], {"objective": "poisson"}),
    ],
    ids=str,
)
def test_mistyped_labels_do_not_spoil_the_other_rows(rng, mistyped, given):
    x = rng.normal(size=(2000, 4))
    truth = 20 + 3 * x[:, 0] + x[:, 1]
    y = np.concatenate([mistyped, truth[len(mistyped) : 1000]])
    predicted = bk.Regressor(**given).fit(x[:1000], y).predict(x[1000:])
    assert np.median(abs(predicted - truth[1000:])) < 0.3


def test_heavy_tails_and_rare_events_are_no_mistakes(rng):
    x = rng.normal(size=(3000, 2))
    claims = rng.lognormal(sigma=2, size=3000) * (rng.random(3000) < 0.05)
    for y in (rng.lognormal(sigma=2, size=3000), claims, np.arange(3000) < 9):
        assert chosen(x, y, n_estimators=1)["path_smooth"] == 20


@pytest.mark.parametrize(
    ("objective", "floor"), [("huber", 0), ("pseudo_huber", 0), ("fair", 0), ("mape", 1)]
)
@pytest.mark.parametrize("share", [0.7, 0.97])
def test_a_robust_loss_learns_where_most_labels_are_equal(rng, objective, floor, share):
    x = rng.random((1500, 3))
    y = np.where(x[:, 0] < share, floor, 1000 + 2000 * x[:, 1])
    model = bk.Regressor(objective=objective, n_estimators=100).fit(x, y)
    assert np.mean(abs(model.predict(x) - y)) < 0.15 * np.mean(y)


def test_smoothing_is_left_out_only_where_hessians_are_uneven(table):
    x, y = table
    times = np.exp(3 * y)
    for labels, given, smoothing in [
        (y, {"objective": "huber"}, 20),
        (times, {"objective": "aft"}, 20),
        (times, {"objective": "aft", "aft_distribution": "extreme", "aft_scale": 0.3}, 0),
    ]:
        assert chosen(x, labels, n_estimators=1, **given)["path_smooth"] == smoothing
    one_heavy = bk.Regressor(n_estimators=1).fit(x, y, np.where(np.arange(600) == 0, 1e6, 1))
    assert one_heavy.booster_.params["path_smooth"] == 0


@pytest.mark.parametrize("rows", [60, 600])
def test_the_unit_of_the_weights_does_not_decide_what_is_learned(table, rows):
    x, y = (part[:rows] for part in table)
    for train in (
        lambda w: bk.Regressor(n_estimators=30).fit(x, y, w).booster_,
        lambda w: fit(x, y, weight=w),
    ):
        ones, shares = (train(np.full(rows, weight)) for weight in (1, 1e-6))
        errors = [np.mean((booster.predict(x) - y) ** 2) for booster in (ones, shares)]
        assert errors[1] == pytest.approx(errors[0], rel=0.1)
        again = bk.train(shares.params, bk.Dataset(x, y, np.full(rows, 1e-6)))
        assert again.to_bytes() == shares.to_bytes()


def test_inherited_penalties_follow_tiny_weights_once(table):
    x, y = table
    tiny = np.full(len(y), 1e-6)
    for train in (
        lambda w, start, rounds: bk.train({}, bk.Dataset(x, y, w), rounds, init_model=start),
        lambda w, start, rounds: (
            bk.Regressor(n_estimators=rounds, learning_rate=0.1).fit(x, y, w, init_model=start).booster_
        ),
    ):
        ones, shares = (train(w, train(None, None, 2), 30) for w in (None, tiny))
        errors = [np.mean((booster.predict(x) - y) ** 2) for booster in (ones, shares)]
        assert errors[1] == pytest.approx(errors[0], rel=0.1)
        assert train(tiny, train(tiny, None, 2), 3).to_bytes() == train(tiny, None, 5).to_bytes()


def test_tiny_class_weights_count_as_tiny_weights_do(table):
    x, y = table[0], table[1] > 0
    assert bk.Classifier(n_estimators=30, class_weight={0: 1e-6, 1: 2e-6}).fit(x, y).score(x, y) > 0.8


@pytest.mark.parametrize("objective", ["poisson", "tweedie"])
def test_the_unit_of_counts_does_not_decide_what_is_learned(rng, objective):
    x = rng.normal(size=(1000, 2))
    mean = np.exp(1 + x[:, 0])
    y = 1e-12 * rng.poisson(mean)
    for model in (bk.Regressor(objective=objective).fit(x, y), fit(x, y, 60, objective=objective)):
        assert np.mean(abs(1e12 * model.predict(x) - mean)) < 0.4 * np.mean(abs(mean.mean() - mean))


def test_rare_events_keep_the_usual_penalty(rng):
    x, exposure = rng.normal(size=(2000, 2)), rng.uniform(0.2, 1, 2000)
    model = bk.Regressor(objective="poisson", n_estimators=1)
    assert model.fit(x, rng.poisson(0.02 * exposure) / exposure, exposure).booster_.params["reg_lambda"] == 3


def test_rare_levels_that_recur_are_told_from_missing_values(rng):
    x = {"coupon": [f"code {row // 6}" if row % 3 else None for row in range(480)], "age": rng.random(480)}
    y = x["age"] + 5 * (np.arange(480) % 3 == 0)
    assert np.mean(abs(bk.Regressor(learning_rate=0.2).fit(x, y).predict(x) - y)) < 0.5
