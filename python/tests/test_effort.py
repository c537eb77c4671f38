"""`effort="high"`, and the blends that it trains."""

import os
import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest

import boskage as bk


def houses(rng, rows):
    street, kind = rng.integers(12, size=(2, rows))
    x = pd.DataFrame(1 + rng.random((rows, 3)), columns=["area", "plot", "age"])
    x["street"], x["kind"] = pd.Categorical(street), pd.Categorical(kind)
    levels = np.random.default_rng(0).normal(size=(12, 12))
    return x, (4 * x["area"] / x["plot"] + levels[street, kind] + 0.3 * rng.normal(size=rows)).to_numpy()


@pytest.fixture(scope="module")
def fitted():
    x, y = houses(np.random.default_rng(1), 1000)
    return x, y, bk.Regressor(effort="high", learning_rate=0.2).fit(x, y)


def test_it_beats_the_standard_effort_and_knows_how_good_it_is(fitted, rng):
    (x, y, model), (x_new, y_new) = fitted, houses(rng, 4000)
    high, standard = (
        np.sqrt(np.mean((m.predict(x_new) - y_new) ** 2)) for m in (model, bk.Regressor().fit(x, y))
    )
    assert high < 0.95 * standard
    assert model.cv_score_["rmse"] == pytest.approx(high, rel=0.2)
    assert model.cv_score_["rmse"] == pytest.approx(np.sqrt(np.nanmean((model.out_of_fold_ - y) ** 2)))


def test_shap_values_add_up_over_the_input_columns(fitted):
    x, _, model = fitted
    values = model.explain(x.head(20))
    assert values.shape == (20, 6)
    assert values.sum(axis=1) == pytest.approx(model.predict(x.head(20)))


def test_a_loaded_blend_predicts_and_trains_the_same(fitted, tmp_path):
    x, y, model = fitted
    model.save(tmp_path / "model.bsk")
    loaded = bk.Regressor.load(tmp_path / "model.bsk")
    assert (loaded.predict(x) == pickle.loads(pickle.dumps(model)).predict(x)).all()
    assert loaded.fit(x, y).booster_.to_bytes() == model.booster_.to_bytes()


def test_the_recipe_of_a_search_trains_the_same_bytes_without_a_clock(rng):
    x, y = houses(rng, 300)
    booster = bk.Regressor(effort="high", time_limit=3).fit(x, y).booster_
    assert "time_limit" not in booster.params
    assert bk.train(booster.params, bk.Dataset(x, y)).to_bytes() == booster.to_bytes()


def test_pure_noise_scores_no_better_than_a_constant(rng):
    x, _ = houses(rng, 2000)
    x["id"], y = pd.Categorical(np.arange(2000) // 4), rng.normal(size=2000)
    assert bk.Regressor(effort="high").fit(x, y).cv_score_["rmse"] > 0.99 * y.std()


def test_monotone_constraints_hold(rng):
    x, y = houses(rng, 500)
    model = bk.Regressor(effort="high", learning_rate=0.3, monotone_constraints={"area": 1, "age": -1}).fit(
        x, y
    )
    for column, sign in (("area", 1), ("age", -1)):
        curves = [model.predict(x.head(40).assign(**{column: value})) for value in np.linspace(0.5, 2.5, 30)]
        assert (sign * np.diff(curves, axis=0) >= -1e-12).all()


def test_every_member_keeps_what_the_user_has_set(rng):
    given = {"max_depth": 2, "linear_tree": False, "learning_rate": 0.3}
    params = bk.Regressor(effort="high", **given).fit(*houses(rng, 500)).booster_.params
    assert params["members"]
    assert given.items() <= params.items()


def test_groups_and_times_are_not_rewarded_for_being_recognised(rng):
    ids = np.arange(1500) // 10
    x, y = pd.DataFrame({"id": ids, "code": rng.random(150)[ids]}), rng.normal(size=150)[ids]
    assert bk.Regressor(effort="high", learning_rate=0.3).fit(x, y).cv_score_["rmse"] < 0.3
    for column in ("group_column", "time_column"):
        assert (
            bk.Regressor(effort="high", learning_rate=0.3, **{column: "id"}).fit(x, y).cv_score_["rmse"] > 0.8
        )


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "quantile", "quantile_alpha": [0.1, 0.9]},
        {"objective": "poisson"},
        {"objective": "cox"},
        {"multi_strategy": "multi_output_tree", "objective": "expectile", "quantile_alpha": [0.2, 0.8]},
        {"interaction_constraints": [["area", "street"]]},
        {"offset_column": "age"},
    ],
    ids=str,
)
def test_other_tasks_get_a_blend_that_learns(rng, params):
    x, y = houses(rng, 300)
    model = bk.Regressor(effort="high", learning_rate=0.3, **params).fit(x, y + 5)
    assert model.booster_.params["members"]
    assert abs(np.corrcoef(model.predict(x).reshape(300, -1)[:, 0], y)[0, 1]) > 0.5


def test_weighted_classes_and_rankings_get_a_blend_that_learns(rng):
    x, y = houses(rng, 400)
    classes = np.digitize(y, [3, 6])
    classifier = bk.Classifier(effort="high", class_weight="balanced", learning_rate=0.3).fit(x, classes)
    ranker = bk.Ranker(effort="high", learning_rate=0.3).fit(x, classes, group=np.arange(400) // 10)
    assert classifier.booster_.params["members"]
    assert ranker.booster_.params["members"]
    assert classifier.score(x, classes) > 0.8
    assert np.corrcoef(ranker.predict(x), classes)[0, 1] > 0.5


def test_ctrl_c_leaves_the_best_blend_so_far(rng):
    x, y = houses(rng, 1000)
    model = bk.Regressor(effort="high", time_limit=10_000)
    # On a busy machine, the signal may come before the first run is done.
    for seconds in (1, 3, 9):
        threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt) as raised:
            model.fit(x, y)
        if hasattr(model, "booster_"):
            break
    assert raised.value.booster is model.booster_
    assert model.score(x, y) > 0.8


def test_members_are_a_weighted_mean_of_their_models(rng):
    x, y = houses(rng, 300)
    own, data = [{"max_depth": 1}, {"eta": 0.5, "n_estimators": 3}], bk.Dataset(x, y)
    blend = bk.train({"members": [own[0] | {"weight": 3}, own[1] | {"weight": 1}], "n_estimators": 8}, data)
    first, second = (bk.train({"n_estimators": 8} | params, data).predict(x) for params in own)
    assert blend.predict(x) == pytest.approx(0.75 * first + 0.25 * second)


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ({"max_depth": 2}, "each with a weight"),
        ({"weight": 1, "max_dept": 2}, "member 0.*max_dept"),
        ({"weight": 1, "objective": "poisson"}, "all members share their objective"),
    ],
)
def test_a_bad_member_is_named(rng, member, message):
    with pytest.raises(bk.ParameterError, match=message):
        bk.train({"members": [member]}, bk.Dataset(*houses(rng, 50)))


def test_what_needs_a_single_model_is_refused_before_the_search(fitted, tmp_path):
    x, y, blend = fitted
    data = bk.Dataset(x, y)

    def high(**params):
        return bk.Regressor(effort="high", time_limit=10_000, **params)

    calls = {
        "n_estimators": lambda: high(n_estimators=5).fit(x, y),
        "early stopping": lambda: high(early_stopping_rounds=5).fit(x, y),
        "a validation set": lambda: high().fit(x, y, X_val=x, y_val=y),
        "a checkpoint": lambda: high(callbacks=[bk.Checkpoint(tmp_path / "model.bsk")]).fit(x, y),
        "an initial model": lambda: high().fit(x, y, init_model=bk.train({}, data, 1)),
        "DART": lambda: high(boosting="dart").fit(x, y),
        "cross-validation": lambda: bk.cv(blend.booster_.params, data),
        "use an estimator": lambda: bk.train({"effort": "high"}, data),
        "cannot be trained further": lambda: bk.train({}, data, 1, init_model=blend.booster_),
    }
    for message, call in calls.items():
        with pytest.raises(bk.ParameterError, match=message):
            call()
