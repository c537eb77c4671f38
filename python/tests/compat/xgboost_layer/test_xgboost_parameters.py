"""XGBoost's parameters, objectives and metrics mean the same in the compatibility layer."""

import warnings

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
from peers import since_xgboost

import boskage.xgboost as ours

SOFTMAX = {"objective": "multi:softprob", "num_class": 3}


def fitted(xgb, params, y=TARGET, x=X, rounds=5, **parts):
    """Predictions, margins and the history of a fit."""
    data, history = xgb.DMatrix(x, y, **parts), {}
    booster = xgb.train(
        {"max_depth": 3, **params},
        data,
        rounds,
        evals=[(data, "all")],
        evals_result=history,
        verbose_eval=False,
    )
    return booster.predict(data), booster.predict(data, output_margin=True), history


def test_the_defaults_are_the_same(agree):
    agree(lambda xgb: xgb.train({}, xgb.DMatrix(X, TARGET)).predict(xgb.DMatrix(X)))


@pytest.mark.parametrize(
    "params",
    [
        {"eta": 0.05},
        {"learning_rate": "0.7", "max_depth": "2"},
        {"max_depth": 0, "max_leaves": 7, "grow_policy": "lossguide"},
        {"max_leaves": 50, "grow_policy": "lossguide"},
        {"max_leaves": 4},
        {"min_child_weight": 60},
        {"gamma": 8},
        {"alpha": 5, "lambda": 20},
        {"max_delta_step": 0.3},
        {"base_score": 2},
        {"monotone_constraints": "(1,0,0,1)"},
        {"interaction_constraints": "[[0, 1], [2, 3, 4]]"},
        {"interaction_constraints": "[[0, 3]]"},
        {"num_parallel_tree": 3},
        {"max_bin": 64, "tree_method": "approx", "nthread": 1, "device": "cpu", "verbosity": 0, "seed": 3},
    ],
    ids=str,
)
def test_a_parameter_grows_the_same_trees(agree, params):
    agree(lambda xgb: fitted(xgb, params))


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({"objective": "reg:squarederror"}, np.column_stack([TARGET, POSITIVE])),
        ({"multi_strategy": "multi_output_tree"}, np.column_stack([TARGET, POSITIVE])),
        ({"objective": "reg:logistic"}, 1 / (1 + POSITIVE)),
        ({"objective": "binary:logistic"}, BINARY),
        ({"objective": "binary:logistic", "scale_pos_weight": 3, "base_score": 0.4}, BINARY),
        ({"objective": "binary:logitraw", "base_score": 0.4, "eval_metric": "auc"}, BINARY),
        ({"objective": "count:poisson"}, np.round(POSITIVE)),
        ({"objective": "reg:gamma"}, POSITIVE),
        ({"objective": "reg:tweedie", "tweedie_variance_power": 1.2}, POSITIVE),
        (SOFTMAX, CLASS),
        ({**SOFTMAX, "gamma": 3, "lambda": 5, "min_child_weight": 8, "max_delta_step": 0.9}, CLASS),
        ({"num_class": 3}, CLASS),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_objective_grows_the_same_trees(agree, params, y):
    agree(lambda xgb: fitted(xgb, params, y, weight=WEIGHT))


@pytest.mark.parametrize(
    ("params", "y", "parts"),
    [
        ({"objective": "reg:absoluteerror"}, TARGET, {}),
        ({"objective": "reg:squaredlogerror"}, POSITIVE, {}),
        ({"objective": "reg:pseudohubererror", "huber_slope": 2}, TARGET, {}),
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}, TARGET, {}),
        pytest.param(
            {"objective": "reg:expectileerror", "expectile_alpha": 0.3}, TARGET, {}, marks=since_xgboost(3, 4)
        ),
        ({"objective": "binary:hinge"}, BINARY, {}),
        ({"objective": "survival:cox"}, POSITIVE, {}),
        (
            {"objective": "survival:aft"},
            None,
            {"label_lower_bound": POSITIVE, "label_upper_bound": 2 * POSITIVE},
        ),
        ({"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": 8}, CLASS, {"group": GROUP_SIZES}),
        ({"objective": "rank:map"}, BINARY, {"qid": np.arange(len(X)) // 20}),
        ({"objective": "rank:pairwise"}, CLASS, {"group": GROUP_SIZES, "weight": WEIGHT[: len(GROUP_SIZES)]}),
        ({"subsample": 0.7, "sampling_method": "gradient_based"}, TARGET, {}),
        (
            {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bylevel": 0.9, "colsample_bynode": 0.9},
            TARGET,
            {},
        ),
        pytest.param(
            {"rate_drop": 0.1, "skip_drop": 0.5, "normalize_type": "forest"},
            TARGET,
            {},
            marks=since_xgboost(3, 4),
        ),
    ],
    ids=lambda value: str(value) if "objective" in str(value) or "_" in str(value)[:20] else "",
)
def test_other_leaf_values_or_random_samples_reach_about_the_same_loss(agree, params, y, parts):
    def script(xgb):
        values, _, history = fitted(xgb, params, y, rounds=40, **parts)
        return values.shape, {name: float(losses[-1]) for name, losses in history["all"].items()}

    agree(script, tolerance=0.05)


@pytest.mark.parametrize("name", ["subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"])
def test_the_seed_decides_the_sample(xgb, name):
    first, again, other = (fitted(xgb, {name: 0.5, "seed": seed})[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_max_bin_limits_the_thresholds(xgb):
    booster = xgb.train({"max_bin": 4}, xgb.DMatrix(NOISE[:, None], TARGET + NOISE))
    assert booster.trees_to_dataframe()["Split"].nunique() == 3


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({"eval_metric": ["rmse", "rmsle", "mae", "mape", "mphe"], "huber_slope": 2}, POSITIVE),
        (
            {
                "objective": "reg:gamma",
                "eval_metric": ["gamma-nloglik", "poisson-nloglik", "tweedie-nloglik@1.3"],
            },
            POSITIVE,
        ),
        (
            {"objective": "binary:logistic", "eval_metric": ["error", "error@0.7", "auc", "aucpr", "rmse"]},
            BINARY,
        ),
        ({"eval_metric": ["auc", "error"]}, BINARY),
        ({"eval_metric": "logloss", "eta": 0.1}, BINARY),
        ({**SOFTMAX, "eval_metric": ["merror", "mlogloss", "auc"]}, CLASS),
        ({"disable_default_eval_metric": 1}, TARGET),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_metrics_have_the_same_names_and_values(agree, params, y):
    agree(lambda xgb: fitted(xgb, params, y, weight=WEIGHT)[2])


def test_ranking_metrics_agree_where_no_scores_tie(agree):
    params = {"eval_metric": ["ndcg", "ndcg@5", "ndcg@3-", "map", "pre@4"]}
    agree(lambda xgb: fitted(xgb, params, BINARY, group=GROUP_SIZES, base_margin=NOISE)[2])


@pytest.mark.parametrize(
    ("x", "parts"),
    [
        (X_WITH_NAN, {}),
        (X, {"missing": 3}),
        (scipy.sparse.csr_matrix(X - 4), {}),
        pytest.param(scipy.sparse.csc_matrix(X > 4), {}, marks=since_xgboost(3, 4)),
        (scipy.sparse.csr_matrix(np.eye(81)[(9 * X[:, 0] + X[:, 3]).astype(int)]), {}),
        (X, {"feature_types": ["c", "q", "q", "c", "q"]}),
        (FRAME, {}),
    ],
    ids=["NaN", "marker", "absent", "flags", "one-hot", "codes", "frame"],
)
def test_missing_values_and_categories_are_read_alike(agree, x, parts):
    agree(lambda xgb: fitted(xgb, {}, x=x, **parts))


def test_a_model_of_few_positive_entries_treats_absent_ones_as_missing(xgb):
    counts = np.hstack([np.eye(12)[X[:, column].astype(int)] * (1 + X[:, [column + 1]]) for column in (0, 1)])
    data, history = xgb.DMatrix(scipy.sparse.csr_matrix(counts), TARGET), {}
    earlier = [None, xgb.train({}, data, 2), xgb.train({}, xgb.DMatrix(counts, TARGET, missing=0), 2)]
    for model in earlier:
        options = {"evals_result": history, "verbose_eval": False, "xgb_model": model}
        booster = xgb.train({}, data, 5, evals=[(data, "all")], **options)
        values = booster.predict(xgb.DMatrix(counts, missing=0))
        assert (values == booster.predict(data)).all()
        assert np.sqrt(np.mean((values - TARGET) ** 2)) == pytest.approx(history["all"]["rmse"][-1], 1e-5)
        assert model is None or (booster[:2].predict(data) == model.predict(data)).all()


@pytest.mark.parametrize("params", [{"max_cat_to_onehot": 10}, {"max_cat_to_onehot": 9}], ids=str)
def test_categories_are_split_alike(agree, params):
    agree(lambda xgb: fitted(xgb, params, x=FRAME))


def test_max_cat_threshold_limits_the_sets(xgb):
    params = {"max_cat_threshold": 2, "max_depth": 1}
    nodes = xgb.train(params, xgb.DMatrix(FRAME[["town"]], TARGET), 1).trees_to_dataframe()
    assert min(len(nodes["Category"][0]), 9 - len(nodes["Category"][0])) <= 2


@since_xgboost(3, 4)
def test_categories_are_matched_by_name_and_a_new_one_is_an_error(xgb):
    booster = xgb.train({}, xgb.DMatrix(FRAME, TARGET), 3)
    assert (booster.predict(xgb.DMatrix(RECODED)) == booster.predict(xgb.DMatrix(FRAME))).all()
    with pytest.raises(xgb.core.XGBoostError):
        booster.predict(xgb.DMatrix(FRAME.assign(town=FRAME["town"].cat.rename_categories({"ely": "zed"}))))


def test_a_frame_whose_categories_became_numbers_is_an_error(xgb):
    booster = xgb.train({}, xgb.DMatrix(FRAME, TARGET), 3)
    with pytest.raises(xgb.core.XGBoostError):
        booster.predict(xgb.DMatrix(FRAME.astype({"size": int})))


def test_columns_in_another_order_are_reported_by_name(xgb):
    booster = xgb.train({}, xgb.DMatrix(FRAME, TARGET), 3)
    with pytest.raises(ValueError, match="'town', 'age'"):
        booster.predict(xgb.DMatrix(FRAME[["town", "age", "size", "cost", "is_new"]]))


def test_a_fractional_category_code_is_truncated(xgb):
    booster = xgb.train({}, xgb.DMatrix(X[:, :1], TARGET, feature_types=["c"]), 3)
    assert (booster.inplace_predict(X[:, :1] + 0.75) == booster.inplace_predict(X[:, :1])).all()


def test_constraints_take_names(agree):
    params = {
        "monotone_constraints": {"cost": -1},
        "interaction_constraints": [["age", "cost"], ["town", "size"]],
    }
    agree(lambda xgb: fitted(xgb, params, x=FRAME))


@pytest.mark.parametrize(("params", "y"), [({}, TARGET), (SOFTMAX, CLASS)], ids=["amount", "classes"])
def test_a_base_margin_takes_the_place_of_the_intercept(agree, params, y):
    margins = np.outer(NOISE, [0.3, 0.1, -0.2]) if params else NOISE

    def script(xgb):
        data, history = xgb.DMatrix(X[TRAIN], y[TRAIN], base_margin=margins[TRAIN]), {}
        sets = [(xgb.DMatrix(X[VALID], y[VALID]), "plain"), (data, "offset")]
        booster = xgb.train(
            {"max_depth": 2, **params}, data, 4, evals=sets, evals_result=history, verbose_eval=False
        )
        return (
            history,
            [booster.predict(matrix) for matrix, _ in sets],
            booster.predict(data, pred_contribs=True),
        )

    agree(script)


@pytest.mark.parametrize(
    "params",
    [
        {"min_child_weight": -1},
        {"eta": "fast"},
        {"subsample": 2},
        {"objective": "nonsense"},
        {"objective": "multi:softprob"},
        {"objective": "binary:logistic"},
        {"tree_method": "nonsense"},
        {"eval_metric": "nonsense"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_the_library_s_own_error(xgb, params):
    with pytest.raises(xgb.core.XGBoostError):
        fitted(xgb, params)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "names",
    [("eta", "learning_rate"), ("lambda", "reg_lambda"), ("alpha", "reg_alpha"), ("gamma", "min_split_loss")],
    ids=str,
)
def test_the_same_alias_wins_in_either_order(agree, names, step):
    agree(lambda xgb: fitted(xgb, dict(list(zip(names, (0.1, 1.5), strict=True))[::step])))


@pytest.mark.parametrize(("share", "count"), [(0.05, 1), (0.29, 2), (0.7, 7), (0.96, 9)])
def test_colsample_is_rounded_down(xgb, share, count):
    x = np.hstack([X, X[::-1]])
    booster = xgb.train({"colsample_bytree": share, "max_depth": 12, "lambda": 0}, xgb.DMatrix(x, NOISE), 1)
    assert len(booster.get_score()) == count


def test_an_unknown_parameter_is_a_warning(xgb):
    with pytest.warns(UserWarning, match="n_estimators"):
        fitted(xgb, {"n_estimators": 3})
    with xgb.config_context(verbosity=0):
        assert xgb.get_config()["verbosity"] == 0
        fitted(xgb, {"n_estimators": 3})
    assert xgb.get_config()["verbosity"] == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"tree_method": "gpu_hist", "single_precision_histogram": True, "predictor": "gpu_predictor"}, {}),
        ({"gpu_id": 0, "objective": "gpu:reg:linear", "silent": 1}, {}),
        ({"objective": "reg:linear"}, {}),
        ({"objective": "gpu:binary:logitraw"}, {"objective": "binary:logitraw"}),
    ],
    ids=str,
)
def test_deprecated_names_give_the_same_model(old, new):
    data = ours.DMatrix(X, BINARY)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the CPU is used instead")
        assert ours.train(old, data).save_raw() == ours.train(new, data).save_raw()


def test_training_falls_back_to_the_cpu_unless_a_gpu_is_required():
    with pytest.warns(UserWarning, match="the CPU is used instead of cuda:99"):
        fitted(ours, {"tree_method": "gpu_hist", "gpu_id": 99})
    with pytest.raises(ours.core.XGBoostError):
        fitted(ours, {"device": "cuda:99", "fail_on_invalid_gpu_id": True})


@pytest.mark.parametrize("params", [{"scale_pos_weight": 2}, {"default_direction": "left"}], ids=str)
def test_an_unsupported_parameter_is_an_error(params):
    with pytest.raises(ours.core.XGBoostError, match=next(iter(params))):
        fitted(ours, params)


def test_a_missing_value_that_training_never_saw_goes_the_same_way(agree):
    x, new = X[:, :2] - 3, [[np.nan, 1], [1, np.nan], [np.nan, np.nan]]
    for y in (x[:, 0] < -1, x[:, 0] > 3, TARGET):
        agree(lambda xgb, y=y: xgb.train({"max_depth": 3}, xgb.DMatrix(x, y), 3).predict(xgb.DMatrix(new)))
