"""Models that the real LightGBM trained."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from peers import (
    as_codes,
    assert_can_keep_learning,
    assert_close,
    assert_like_lightgbm,
    frame,
    imported,
    labels,
    numbers,
    on_thresholds,
    train_lightgbm,
)

import boskage as bk
import boskage.lightgbm

ROOTED = ["regression", "regression_l1", "fair", "quantile", "mape"]
OBJECTIVES = [
    *ROOTED,
    *("huber", "poisson", "gamma", "tweedie", "binary", "cross_entropy", "cross_entropy_lambda"),
    *("multiclass", "multiclassova", "lambdarank", "rank_xendcg"),
]
CASES = [
    *(pytest.param(objective, {}, id=objective) for objective in OBJECTIVES),
    *((objective, {"reg_sqrt": True}) for objective in ROOTED),
    ("binary", {"sigmoid": 2.5, "is_unbalance": True}),
    ("multiclassova", {"sigmoid": 0.5}),
    ("poisson", {"boost_from_average": False}),
    ("regression", {"monotone_constraints": [0, 0, 0, 1], "interaction_constraints": [[0, 3], [1, 2]]}),
]


@pytest.mark.parametrize(("objective", "params"), CASES)
def test_every_objective_predicts_explains_refits_and_continues_training(objective, params):
    x, signal = numbers()
    peer = train_lightgbm(x, labels(signal, objective), objective=objective, **params)
    booster = imported(peer)
    assert_like_lightgbm(booster, peer, on_thresholds(booster, x), factor=params.get("sigmoid", 1))
    assert_can_keep_learning(booster, x, labels(1 - signal, objective))


@pytest.mark.parametrize("params", [{}, {"reg_sqrt": True}, {"objective": "binary", "sigmoid": 2}])
def test_a_refit_to_the_same_rows_changes_little(params):
    x, y = numbers()
    y = y > 0.5 if "objective" in params else y
    booster = imported(train_lightgbm(x, y, **params))
    np.testing.assert_allclose(
        booster.refit(bk.Dataset(x, y), decay=0).predict(x), booster.predict(x), atol=0.01
    )


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize(
    ("params", "factor"),
    [
        ({"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}, 1),
        ({"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}, 1 / 6),
        ({"zero_as_missing": True}, 1),
        ({"use_missing": False}, 1),
        ({"linear_tree": True}, 1),
    ],
    ids=["dart", "forest", "zero as missing", "missing as zero", "linear leaves"],
)
def test_every_form_of_tree(objective, params, factor):
    x, signal = numbers()
    peer = train_lightgbm(x, labels(signal, objective), objective=objective, **params)
    booster, is_linear = imported(peer), "linear_tree" in params
    rows = on_thresholds(booster, x)
    assert_like_lightgbm(booster, peer, rows, explains=not is_linear, factor=factor)
    assert_like_lightgbm(booster, peer, scipy.sparse.csr_matrix(x), explains=False, factor=factor)
    assert_close(booster.explain(rows).sum(axis=-1), booster.predict(rows, "margin"))
    assert_can_keep_learning(booster, x, labels(1 - signal, objective))


def test_linear_leaves_extrapolate_without_limit():
    x, y = numbers()
    peer = train_lightgbm(x, y, linear_tree=True)
    assert_like_lightgbm(imported(peer), peer, x * 1e12, explains=False)


def test_a_model_without_splits_or_without_an_objective():
    x, y = numbers()
    peer = train_lightgbm(x, y, min_gain_to_split=1e9)
    assert_like_lightgbm(imported(peer), peer, x)
    peer = lgb.Booster({"objective": "none", "num_threads": 1, "verbose": -1}, lgb.Dataset(x, y))
    peer.update(fobj=lambda margins, _: (margins - y, np.ones_like(y)))
    assert imported(peer).params["objective"] == "custom"
    assert_like_lightgbm(imported(peer), peer, x)


@pytest.mark.parametrize(
    "params", [{"max_cat_to_onehot": 1}, {"max_cat_to_onehot": 99}, {"linear_tree": True}]
)
def test_categories_are_matched_by_name(params):
    x, y = frame()
    peer = train_lightgbm(x, y, **params)
    booster = imported(peer)
    new = x.assign(town=x["town"].cat.rename_categories({"york": "oslo"}))
    for rows in (x, new):
        assert_like_lightgbm(booster, peer, rows, explains="linear_tree" not in params)
    assert (booster.predict(x.astype({"town": object, "size": float})) == booster.predict(x)).all()
    longer = bk.train({}, bk.Dataset(new, y), 2, init_model=booster)
    assert (longer.predict(new, rounds=6) == booster.predict(new)).all()


def test_a_column_is_found_though_the_file_has_underscores_for_its_spaces():
    x, y = frame()
    x = x.rename(columns={"age": "age in_years"})
    peer = train_lightgbm(x, y)
    booster = imported(peer)
    assert_like_lightgbm(booster, peer, x)
    assert_like_lightgbm(booster, peer, x.rename(columns={"age in_years": "age_in_years"}))
    assert_close(booster.predict(x.iloc[0].to_dict()), peer.predict(x[:1]))
    assert_can_keep_learning(booster, x, -y)
    with pytest.raises(bk.DataError, match=r'lacks columns .*"age_in_years"'):
        booster.predict(x.assign(**{"age_in years": 0}))


def test_categories_without_names_are_their_codes():
    x, y = frame()
    codes = as_codes(x) * [1, 40, 1]
    peer = train_lightgbm(codes, y, categorical=[1, 2])
    codes[::3, 1], codes[::5, 2] = 77, -1
    assert_like_lightgbm(imported(peer), peer, codes)


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_names_find_their_columns_among_ordered_constant_and_declared_ones(zero_as_missing):
    x, y = frame()
    x["town"] = x["town"].cat.as_ordered()
    x.insert(0, "flag", (y > 1).astype(int))
    x.insert(2, "constant", pd.Categorical(["same"] * len(x)))
    x["shop"] = np.digitize(y, np.arange(-4, 5)) * 7 % 11
    peer = train_lightgbm(x, y, 20, categorical=["constant", "size", "shop"], zero_as_missing=zero_as_missing)
    booster = imported(peer)
    assert booster.importance()[3:].all()
    assert_like_lightgbm(booster, peer, x)


def test_names_that_may_belong_to_either_of_two_columns_are_refused():
    x, y = frame()
    x = x[["size"]].assign(twin=np.arange(len(x)) % 5)
    peer = train_lightgbm(x, y, categorical=["size", "twin"])
    with pytest.raises(bk.ModelFileError, match="which columns its 1 lists of categories belong to"):
        imported(peer)


def graded(levels, seen, other):
    """A column of whole numbers below `other`, and one with rows in only the first `seen` of its levels."""
    rng = np.random.default_rng(0)
    codes = rng.integers(seen, size=400)
    x = pd.DataFrame(
        {"visits": rng.integers(other, size=400), "grade": pd.Categorical.from_codes(codes, levels)}
    )
    return x, x["visits"] + 10.0 * (codes % 2)


@pytest.mark.parametrize(
    ("levels", "seen", "other", "categorical"),
    [
        ([1, 2, 3, 4, 5], 4, 5, ["visits", "grade"]),
        (list("abcde"), 4, 5, ["visits", "grade"]),
        ([1, 2, 3, 4, 5], 5, 2, ["visits", "grade"]),
        ([1, 2, 3, 4, 5], 4, 5, []),
        ([1, 2, 3, 4, 5], 2, 5, ["grade"]),
    ],
)
def test_a_category_list_is_not_matched_to_another_column_that_happens_to_fit(
    levels, seen, other, categorical
):
    with pytest.raises(bk.ModelFileError, match="lists of categories belong to"):
        imported(train_lightgbm(*graded(levels, seen, other), categorical=categorical))


@pytest.mark.parametrize(
    ("levels", "seen", "other", "categorical"),
    [
        ([1, 2, 3, 4, 5], 4, 5, "auto"),
        (list("abcde"), 5, 2, ["visits", "grade"]),
        ([0, 1, 2, 3, 4], 4, 5, ["visits", "grade"]),
    ],
    ids=["the only categorical column", "text beside a flag", "categories that are their codes"],
)
def test_an_unambiguous_category_list_is_read(levels, seen, other, categorical):
    x, y = graded(levels, seen, other)
    peer = train_lightgbm(x, y, categorical=categorical)
    assert_like_lightgbm(imported(peer), peer, x)


def test_categories_are_not_read_as_numbers_where_the_file_suggests_that_they_belong_to_another_column():
    x, y = graded([1, 2, 3, 4, 5], 5, 5)
    booster = imported(train_lightgbm(x, y, categorical=["visits"]))
    with pytest.raises(bk.DataError, match=r'"grade" holds categories'):
        booster.predict(x)


@pytest.mark.parametrize("version", ["version=v2\n", ""])
@pytest.mark.parametrize("ending", ["", "\npandas_categorical:null\n"])
def test_an_old_file_has_no_parameters_and_other_names_for_objectives(version, ending):
    x, signal = numbers()
    peer = train_lightgbm(x, labels(signal, "binary"), objective="cross_entropy")
    trees = peer.model_to_string().partition("end of trees")[0]
    trees = trees.replace("version=v4\n", version).replace("=cross_entropy", "=xentropy")
    text = f"{trees}feature importances:\nColumn_0=7\n{ending}"
    assert_like_lightgbm(bk.Booster.from_bytes(text.encode()), peer, x)
    assert_close(boskage.lightgbm.Booster(model_str=text).predict(x), peer.predict(x))
    with pytest.raises(bk.ModelFileError, match="cut short"):
        bk.Booster.from_bytes(trees.encode())


EARLIEST = """tree
num_class=1
num_tree_per_iteration=1
max_feature_idx=0
objective=poisson
boost_from_average
feature_names=Column_0
feature_infos=[-3:3]

Tree=0
num_leaves=2
split_feature=0
split_gain=-1
threshold=0
decision_type=0
default_value=0
left_child=-1
right_child=-2
leaf_parent=0 0
leaf_value=5 5
leaf_count=0 0
internal_count=0

Tree=1
num_leaves=2
split_feature=0
split_gain=4
threshold=1
decision_type=0
default_value=2
left_child=-1
right_child=-2
leaf_parent=0 0
leaf_value=-1 2
leaf_count=6 3
internal_count=9

feature importances:
"""


def test_the_earliest_files_have_a_default_value_for_zeros_and_no_log_link():
    booster = bk.Booster.from_bytes(EARLIEST.encode())
    assert booster.predict(np.array([[0.5], [3], [0], [np.nan]])).tolist() == [4, 7, 7, 7]
    assert booster.importance("gain").tolist() == [4]
    with pytest.raises(bk.ModelFileError, match=r"categories as LightGBM did before 2\.0\.5"):
        bk.Booster.from_bytes(EARLIEST.replace("decision_type=0", "decision_type=1").encode())
    forest = EARLIEST.replace("poisson\nboost_from_average", "binary sigmoid:1\naverage_output")
    with pytest.raises(bk.ModelFileError, match="margins or predictions"):
        bk.Booster.from_bytes(forest.encode())


def test_zeros_that_are_missing_in_only_some_rounds_are_refused():
    x, y = numbers()
    peer = train_lightgbm(x, -y, init_model=train_lightgbm(x, y, zero_as_missing=True))
    with pytest.raises(bk.ModelFileError, match="the same zero_as_missing"):
        imported(peer)


def test_line_endings_and_a_byte_order_mark_do_not_matter():
    peer = train_lightgbm(*frame())
    for ending in ("\r\n", "\r", "\r\r\n"):
        content = peer.model_to_string().replace("\n", ending).encode("utf-8-sig")
        assert bk.Booster.from_bytes(content).to_bytes() == imported(peer).to_bytes()


@pytest.mark.parametrize(
    ("estimator", "objective"),
    [
        (bk.Regressor, "tweedie"),
        (bk.Classifier, "binary"),
        (bk.Classifier, "multiclassova"),
        (bk.Ranker, "lambdarank"),
    ],
)
def test_estimators_load_the_file_and_continue_training(estimator, objective, tmp_path):
    x, signal = frame()
    y, path = labels(signal, objective), tmp_path / "model.txt"
    peer = train_lightgbm(x, y, objective=objective, lambda_l2=2.5)
    peer.save_model(path)
    model = estimator.load(path)
    assert (model.reg_lambda, model.max_leaves, model.categorical) == (2.5, 8, ["town", "size"])
    ours = model.predict_proba(x) if estimator is bk.Classifier else model.predict(x)
    assert_close(ours[:, 1] if objective == "binary" else ours, peer.predict(x))
    groups = {"group": np.arange(len(x)) // 20} if estimator is bk.Ranker else {}
    assert model.fit(x, y, init_model=path, **groups).booster_.rounds == 12
