"""Continued training: adding rounds to an `init_model`."""

import numpy as np
import pandas as pd
import pytest
from fitting import column, fit

import boskage as bk

SAMPLING = {"colsample_bytree": 0.8, "colsample_bynode": 0.7, "random_state": 3}


@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.6},
        {"subsample": 0.6, "sampling_method": "gradient"},
        {"sampling_method": "goss"},
        {"subsample": 0.6, "boosting": "dart", "drop_rate": 0.5, "skip_drop": 0.1},
        {"subsample": 0.6, "num_parallel_tree": 3},
        {"subsample": 0.6, "linear_tree": True},
        {"extra_trees": True, "path_smooth": 3, "num_leaves": 12},
        {"subsample": 0.6, "objective": "softmax"},
        {"subsample": 0.6, "objective": "softmax", "multi_strategy": "multi_output_tree"},
        {"subsample": 0.6, "objective": "quantile", "quantile_alpha": [0.2, 0.8]},
        {"subsample": 0.6, "objective": "rank_xendcg"},
        {"subsample": 0.6, "objective": "cox"},
        {"subsample": 0.6, "objective": lambda y, margin: (margin - y, 1)},
        {"early_stopping_rounds": 20, "validation_fraction": 0.2, "learning_rate": 1},
    ],
    ids=lambda params: ",".join(value if isinstance(value, str) else name for name, value in params.items()),
)
def test_five_rounds_saved_and_five_more_equal_ten(table, rng, tmp_path, params):
    (x, y), params = table, {**SAMPLING, **params}
    frame = pd.DataFrame(x).assign(town=np.where(y > 1, "a", rng.choice(list("abcdefg"), 600)))
    data = bk.Dataset(frame, np.digitize(y, [-0.5, 0.7]), rng.uniform(size=600), group=np.arange(600) % 50)
    bk.train(params, data, 5).save(tmp_path / "five.bsk")
    continued = bk.train(params, data, 5, init_model=tmp_path / "five.bsk")
    assert continued.to_bytes() == bk.train(params, data, 10).to_bytes()


def test_a_forest_is_one_round_that_averages_its_trees(table):
    (x, y), params = table, {"boosting": "forest", "max_depth": 0}
    forest = fit(x[:400], y[:400], 50, **params)
    assert forest.predict(x, "leaf").shape == (600, 50)
    single_tree = fit(x[:400], y[:400], 1, **params)
    forest_error, tree_error = (np.var(model.predict(x[400:]) - y[400:]) for model in (forest, single_tree))
    assert forest_error < 0.7 * tree_error


def test_rounds_added_to_a_forest_do_not_inherit_its_learning_rate(table):
    forest = fit(*table, 5, boosting="forest")
    by_train = bk.train({}, bk.Dataset(*table), 2, init_model=forest)
    by_estimator = bk.Regressor(n_estimators=2).fit(*table, init_model=forest).booster_
    assert by_estimator.params["learning_rate"] == by_train.params["learning_rate"] == 0.1


def test_new_rows_may_bring_new_categories_and_lack_classes():
    x = pd.DataFrame({"town": list("bcd") * 4})
    first = bk.Classifier(n_estimators=5).fit(x, list("xyz") * 4)
    before, new = first.booster_.to_bytes(), pd.DataFrame({"town": list("ab") * 4})
    second = bk.Classifier(n_estimators=30).fit(new, list("yx") * 4, init_model=first)
    assert second.predict(new).tolist() == list("yx") * 4
    assert (second.booster_.predict(x, rounds=5) == first.predict_proba(x)).all()
    assert first.booster_.to_bytes() == before


def test_an_incompatible_initial_model_is_refused(table):
    data = bk.Dataset(table.x, table.y > 0)
    with pytest.raises(bk.ParameterError, match="by the objective logistic"):
        bk.train({"objective": "huber"}, data, init_model=bk.train({"objective": "logistic"}, data, 1))
    with pytest.raises(bk.DataError, match="5 columns"):
        bk.train({}, data, init_model=fit(column([0, 1]), [0, 1]))
    with pytest.raises(bk.ParameterError, match="not dict"):
        bk.train({}, data, init_model={})


def test_the_objective_and_the_constraints_are_inherited(table):
    x, y = table
    constraints = [0, 1, 0, 0, 0]
    first = bk.Regressor(
        objective="quantile", quantile_alpha=0.9, monotone_constraints=constraints, n_estimators=5
    )
    params = bk.Regressor(n_estimators=5).fit(x, y, init_model=first.fit(x, y)).booster_.params
    assert (params["objective"], params["quantile_alpha"]) == ("quantile", 0.9)
    assert params["monotone_constraints"] == constraints


@pytest.mark.parametrize("objective", ["pairwise", "cox", "aft"])
def test_an_estimator_reads_its_labels_by_the_inherited_objective(table, objective):
    x, y = table
    if objective == "pairwise":
        estimator, labels = bk.Ranker, {"y": y > 0, "group": np.arange(600) // 20}
    else:
        estimator, labels = (
            bk.Regressor,
            {"y": np.column_stack([np.exp(y), np.where(y > 1, np.inf, np.exp(y))])},
        )
    first = estimator(objective=objective, n_estimators=2).fit(x, **labels)
    explicit, inherited = (
        estimator(objective=given, n_estimators=2).fit(x, **labels, init_model=first)
        for given in (objective, None)
    )
    assert inherited.booster_.rounds == 4
    assert (inherited.predict(x) == explicit.predict(x)).all()


@pytest.mark.parametrize(
    ("earlier", "later", "cause"),
    [
        ({}, {"monotone_constraints": {1: 1}}, "not trained under"),
        ({"monotone_constraints": {1: -1}}, {"monotone_constraints": {1: 1}}, "not trained under"),
        ({}, {"interaction_constraints": [[0, 1]]}, "not trained under"),
        ({"objective": "cox"}, {"objective": "aft"}, "by the objective cox"),
        ({"boosting": "forest"}, {"boosting": "forest"}, "takes no init_model"),
    ],
)
def test_new_constraints_and_incompatible_methods_are_refused(table, earlier, later, cause):
    data = bk.Dataset(table.x, np.abs(table.y) + 1)
    with pytest.raises(bk.ParameterError, match=cause):
        bk.train(later, data, 2, init_model=bk.train(earlier, data, 2))


def test_every_parameter_but_the_rounds_is_inherited(table):
    data = bk.Dataset(*table)
    params = {"max_depth": 2, "learning_rate": 0.03, "subsample": 0.5, "max_bin": 20, "random_state": 7}
    first, uninterrupted = bk.train(params, data, 4), bk.train(params, data, 10).to_bytes()
    assert bk.train({}, data, 6, init_model=first).to_bytes() == uninterrupted
    assert bk.Regressor(n_estimators=6).fit(*table, init_model=first).booster_.to_bytes() == uninterrupted
    assert bk.cv({}, data, 1, 2, init_model=first).boosters[0].params["max_bin"] == 20
    assert bk.train({"max_depth": 3}, data, init_model=first).rounds == 104


@pytest.mark.parametrize(
    ("earlier", "later", "dropped"),
    [
        ({"objective": "huber", "huber_delta": 3}, {"objective": "pseudo_huber"}, "huber_delta"),
        ({"boosting": "dart", "drop_rate": 0.5}, {"boosting": "gbdt"}, "drop_rate"),
        ({"subsample": 0.5, "sampling_method": "gradient"}, {"subsample": 1}, "sampling_method"),
        ({"subsample": 0.5}, {"sampling_method": "goss"}, "subsample"),
        ({"sampling_method": "goss"}, {"subsample": 0.5}, "sampling_method"),
        ({"boosting": "forest"}, {}, "boosting"),
        (
            {"early_stopping_rounds": 9, "validation_fraction": 0.2},
            {"early_stopping_rounds": 0},
            "validation_fraction",
        ),
    ],
)
def test_a_parameter_that_no_longer_applies_is_not_inherited(table, earlier, later, dropped):
    data = bk.Dataset(*table)
    first = bk.train(earlier, data, 2)
    assert bk.train(later, data, 2, init_model=first).params.get(dropped) != first.params[dropped]


def test_early_stopping_is_inherited_if_there_are_validation_rows(table):
    x, y = table
    data, valid = bk.Dataset(x[:300], y[:300]), bk.Dataset(x[300:], y[300:])
    params = {"learning_rate": 1, "early_stopping_rounds": 3}
    with_validation_set = bk.train(params, data, 1, evals={"valid": valid})
    assert bk.train({}, data, 50, init_model=with_validation_set).rounds == 51
    assert bk.train({}, data, 50, evals={"valid": valid}, init_model=with_validation_set).rounds < 51
    with_validation_fraction = bk.train({**params, "validation_fraction": 0.2}, data, 1)
    assert bk.train({}, data, 50, init_model=with_validation_fraction).rounds < 51
    model = bk.Regressor().fit(
        x[:300], y[:300], X_val=x[300:], y_val=y[300:], init_model=with_validation_fraction
    )
    assert model.booster_.rounds == model.best_rounds_ + 3
    assert "validation_fraction" not in model.booster_.params
