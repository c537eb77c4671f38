"""LightGBM's parameters, objectives and metrics mean the same in the compatibility layer."""

import numpy as np
import pytest
import scipy.sparse
from layer_comparison import (
    BINARY,
    CLASS,
    FRAME,
    GROUP_SIZES,
    NOISE,
    POSITIVE,
    RECODED,
    TARGET,
    TRAIN,
    VALID,
    WEIGHT,
    X_WITH_NAN,
    X,
)

import boskage.lightgbm as ours

# LightGBM estimates a leaf's rows from their hessians, so a limit on them is left to its own test.
SMALL = {"num_leaves": 6, "learning_rate": 0.3, "min_data_in_leaf": 1, "verbose": -1}
SOFTMAX = {"objective": "multiclass", "num_class": 3}


def fitted(lgb, params, y=TARGET, x=X, rounds=5, **parts):
    """Predictions, margins and the history of a fit."""
    data, history = lgb.Dataset(x, y, **parts), {}
    booster = lgb.train(SMALL | params, data, rounds, [data], callbacks=[lgb.record_evaluation(history)])
    return booster.predict(x), booster.predict(x, raw_score=True), history


def test_the_defaults_are_the_same(agree):
    agree(lambda lgb: lgb.train({"verbose": -1}, lgb.Dataset(X, TARGET)).predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {"learning_rate": "0.05", "max_depth": "2"},
        {"eta": 0.9, "max_leaves": 3},
        {"min_data_in_leaf": None, "min_data": 90, "min_child_samples": 5},
        {"min_data_in_leaf": None, "min_child_samples": 5, "min_data_per_leaf": 150},
        {"min_data_in_leaf": None, "min_data_per_leaf": 150, "min_child_samples": 5},
        {"min_child_weight": 70},
        {"min_gain_to_split": 8},
        {"reg_alpha": 5, "reg_lambda": 20},
        {"max_delta_step": 0.7},
        {"boost_from_average": "false"},
        {"objective": "Regression", "boosting": "GBDT", "data_sample_strategy": "Bagging", "device": "CPU"},
        {"monotone_constraints": [1, 0, 0, 1, 0]},
        {"interaction_constraints": [[0, 1], [2, 3, 4]]},
        {"path_smooth": 30},
        {"n_estimators": 2},
        {"subsample": 0.5},
        {"max_bin": 63, "num_threads": 1, "device": "cpu", "force_row_wise": True, "deterministic": True},
    ],
    ids=str,
)
def test_a_parameter_grows_the_same_trees(agree, params):
    agree(lambda lgb: fitted(lgb, params))


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({"objective": "rmse"}, TARGET),
        ({"objective": "binary"}, CLASS - 1),
        ({"objective": "binary", "scale_pos_weight": 3}, BINARY),
        ({"objective": "binary", "is_unbalance": True, "lambda_l2": 9}, BINARY),
        ({"objective": "binary", "is_unbalance": True, "lambda_l2": 9, "min_hessian": 20}, 1 - BINARY),
        ({"objective": "xentropy"}, 1 / (1 + POSITIVE)),
        ({"objective": "poisson"}, np.round(POSITIVE)),
        ({"objective": "gamma"}, POSITIVE),
        ({"objective": "tweedie", "tweedie_variance_power": 1.2}, POSITIVE),
        (SOFTMAX, CLASS),
        ({"objective": "ova", "num_class": 3, "metric": "multi_error"}, CLASS),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_objective_grows_the_same_trees(agree, params, y):
    agree(lambda lgb: fitted(lgb, params, y, weight=WEIGHT))


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({"objective": "mae"}, TARGET),
        ({"objective": "huber", "alpha": 0.5}, TARGET),
        ({"objective": "fair", "fair_c": 2}, TARGET),
        ({"objective": "quantile", "alpha": 0.2}, TARGET),
        ({"objective": "mape"}, POSITIVE),
        ({"objective": "cross_entropy_lambda"}, BINARY),
        ({"objective": "lambdarank", "eval_at": [5, 3], "label_gain": [0, 1, 2]}, CLASS),
        ({"objective": "rank_xendcg"}, CLASS),
        (
            {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.8, "colsample_bynode": 0.9},
            TARGET,
        ),
        ({"data_sample_strategy": "goss", "top_rate": 0.4, "other_rate": 0.4}, TARGET),
        ({"boosting": "dart", "drop_rate": 0.02}, TARGET),
        ({"extra_trees": True}, TARGET),
        ({"linear_tree": True, "linear_lambda": 0.1}, TARGET),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_other_leaf_values_or_random_samples_reach_about_the_same_loss(agree, params, y):
    def script(lgb):
        values, _, history = fitted(lgb, params, y, rounds=40, group=GROUP_SIZES)
        return values.shape, {name: float(losses[-1]) for name, losses in history["training"].items()}

    agree(script, tolerance=0.05)


@pytest.mark.parametrize(
    ("params", "seed"),
    [
        ({"bagging_fraction": 0.5, "bagging_freq": 2}, "bagging_seed"),
        ({"feature_fraction": 0.5}, "seed"),
        ({"feature_fraction_bynode": 0.5}, "feature_fraction_seed"),
    ],
    ids=str,
)
def test_the_seed_decides_the_sample(lgb, params, seed):
    first, again, other = (fitted(lgb, params | {seed: value})[0] for value in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_bag_is_kept_for_bagging_freq_rounds(lgb):
    params = SMALL | {"bagging_fraction": 0.5, "bagging_freq": 3}
    trees = lgb.train(params, lgb.Dataset(X, TARGET), 9).dump_model()["tree_info"]
    rows = np.reshape([tree["tree_structure"]["internal_weight"] for tree in trees], (3, 3))
    assert (rows == rows[:, :1]).all()
    assert len(set(rows[:, 0])) > 1


def test_max_bin_of_the_dataset_limits_the_thresholds(lgb):
    booster = lgb.train(SMALL, lgb.Dataset(POSITIVE[:, None], TARGET, params={"max_bin": 4}), 5)
    assert 2 <= booster.trees_to_dataframe()["threshold"].nunique() <= 3


@pytest.mark.parametrize(
    ("params", "y"),
    [
        (
            {"metric": ["mae", "mse", "rmse", "r2", "mape", "quantile", "huber", "fair"], "alpha": 0.3},
            POSITIVE,
        ),
        ({"objective": "gamma", "metric": "gamma,gamma_deviance,poisson,tweedie"}, POSITIVE),
        ({"objective": "binary", "metric": {"binary_error", "auc", "average_precision", "binary"}}, BINARY),
        ({"objective": "xentropy", "metric": "kldiv"}, 1 / (1 + POSITIVE)),
        ({"metric": ["auc", "binary_logloss"], "learning_rate": 0.1}, BINARY),
        ({**SOFTMAX, "metric": ["multi_error", "auc_mu"], "multi_error_top_k": 2}, CLASS),
        ({"metric": "None"}, TARGET),
    ],
    ids=lambda value: str(sorted(value)) if isinstance(value, dict) else "",
)
def test_metrics_have_the_same_names_and_values(agree, params, y):
    agree(lambda lgb: fitted(lgb, params, y, weight=WEIGHT)[2])


def test_ranking_metrics_agree_where_no_scores_tie(agree):
    params = {"metric": ["ndcg", "map"], "eval_at": [3, 20]}
    agree(lambda lgb: fitted(lgb, params, BINARY, group=GROUP_SIZES, init_score=NOISE)[2])


@pytest.mark.parametrize(
    ("x", "params", "parts"),
    [
        (X_WITH_NAN, {}, {}),
        (scipy.sparse.csr_matrix(X - 4), {}, {}),
        (X, {"max_cat_to_onehot": 10}, {"categorical_feature": [0, 3]}),
        (X, {"max_cat_to_onehot": 10, "categorical_feature": "0,3"}, {}),
        (X + 0.75, {"max_cat_to_onehot": 10}, {"categorical_feature": [0]}),
        (FRAME, {"max_cat_to_onehot": 10}, {}),
        (FRAME, {}, {"categorical_feature": ["size"]}),
        (FRAME.assign(town=FRAME["town"].cat.as_ordered()), {}, {}),
    ],
    ids=["NaN", "sparse", "codes", "parameter", "fractions", "frame", "chosen", "ordered"],
)
@pytest.mark.filterwarnings("ignore:categorical_feature keyword")
def test_missing_values_and_categories_are_read_alike(agree, x, params, parts):
    agree(lambda lgb: fitted(lgb, params, x=x, **parts))


@pytest.mark.parametrize("params", [{"cat_l2": 500}, {"cat_smooth": 80}, {"max_cat_threshold": 1}], ids=str)
def test_a_parameter_regularizes_splits_on_many_categories(lgb, params):
    def loss(more):
        return fitted(lgb, {"min_data_per_group": 1, "num_leaves": 2} | more, x=FRAME, rounds=2)[2][
            "training"
        ]["l2"][-1]

    assert loss({}) < loss(params)


def test_a_negative_code_is_missing(lgb):
    tables = (np.where(X[:, :1] == 2, code, X[:, :1]) for code in (-3, np.nan))
    negative, absent = (
        fitted(lgb, {"min_data_per_group": 1}, x=x, categorical_feature=[0])[0] for x in tables
    )
    assert (negative == absent).all()


def test_categories_are_matched_by_name_and_a_new_one_is_missing(lgb):
    booster = lgb.train(SMALL | {"min_data_per_group": 1}, lgb.Dataset(FRAME, TARGET), 3)
    assert (booster.predict(RECODED) == booster.predict(FRAME)).all()
    towns = FRAME["town"].cat
    new, absent = (
        FRAME.assign(town=table)
        for table in (
            towns.rename_categories({"bath": "zed", "hull": "zug"}),
            towns.remove_categories(["bath", "hull"]),
        )
    )
    assert (booster.predict(new) == booster.predict(absent)).all()
    assert (booster.predict(new) != booster.predict(FRAME)).any()


@pytest.mark.parametrize("has_own", [(True, True), (True, False), (False, True)], ids=str)
@pytest.mark.parametrize(("params", "y"), [({}, TARGET), (SOFTMAX, CLASS)], ids=["amount", "classes"])
def test_an_init_score_counts_in_training_and_not_in_predictions(agree, params, y, has_own):
    margins = np.outer(NOISE, [0.3, 0.1, -0.2]) if params else NOISE

    def script(lgb):
        data, other = (
            lgb.Dataset(X[rows], y[rows], init_score=margins[rows].ravel(order="F") if has else None)
            for rows, has in zip((TRAIN, VALID), has_own, strict=True)
        )
        history = {}
        booster = lgb.train(
            SMALL | params | {"num_leaves": 3},
            data,
            3,
            [data, other],
            callbacks=[lgb.record_evaluation(history)],
        )
        return history, booster.predict(X)

    agree(script)


@pytest.mark.parametrize(
    "params",
    [
        {"num_leaves": 1},
        {"learning_rate": "fast"},
        {"learning_rate": 0},
        {"feature_fraction": 2},
        {"objective": "nonsense"},
        {"objective": "multiclass"},
        {"objective": "lambdarank"},
        {"objective": "poisson"},
        {"objective": "binary", "is_unbalance": True, "scale_pos_weight": 2},
        {"boosting": "nonsense"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_the_library_s_own_error(lgb, params):
    with pytest.raises(lgb.basic.LightGBMError):
        fitted(lgb, params)


@pytest.mark.parametrize("metric", ["rmsle", "l1,rmsle"])
def test_an_unknown_metric_is_ignored_with_a_warning(agree, metric):
    with pytest.warns(UserWarning, match="ignored: rmsle$"):
        agree(lambda lgb: fitted(lgb, {"metric": metric}))


def test_an_unknown_parameter_is_a_warning():
    with pytest.warns(UserWarning, match="gamma"):
        fitted(ours, {"gamma": 3, "verbose": 0})


@pytest.mark.parametrize(
    "params",
    [
        {"num_machines": 2},
        {"label_gain": [0, 5, 6]},
    ],
    ids=str,
)
def test_an_unsupported_parameter_is_an_error(params):
    with pytest.raises(ours.basic.LightGBMError, match=next(iter(params))):
        fitted(ours, params, x=FRAME)


def test_a_missing_value_that_training_never_saw_goes_the_same_way(agree):
    x, new = X[:, :2] - 3, [[np.nan, 1], [1, np.nan], [np.nan, np.nan]]
    for y in (x[:, 0] < -1, x[:, 0] > 3, TARGET):
        agree(lambda lgb, y=y: lgb.train(SMALL, lgb.Dataset(x, y), 3).predict(np.array(new)))
