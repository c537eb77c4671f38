"""Models that the real XGBoost trained."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from peers import (
    XGBOOST,
    as_codes,
    assert_can_keep_learning,
    assert_close,
    assert_like_xgboost,
    dataset,
    frame,
    imported,
    labels,
    matrix,
    numbers,
    on_thresholds,
    since_xgboost,
    train_xgboost,
)

import boskage as bk
import boskage.xgboost

LEVELS = [0.45, 0.5, 0.55]
OBJECTIVES = [
    *(f"reg:{name}" for name in ("squarederror", "squaredlogerror", "absoluteerror", "logistic", "gamma")),
    *(f"binary:{name}" for name in ("logistic", "logitraw", "hinge")),
    *(f"rank:{name}" for name in ("ndcg", "map", "pairwise")),
    *("count:poisson", "survival:cox", "multi:softmax", "multi:softprob"),
]
CASES = [
    *(pytest.param(objective, {}, id=objective) for objective in OBJECTIVES),
    ("reg:pseudohubererror", {"huber_slope": 2.5}),
    ("reg:tweedie", {"tweedie_variance_power": 1.3}),
    ("survival:aft", {"aft_loss_distribution": "logistic", "aft_loss_distribution_scale": 0.7}),
    (
        "binary:logistic",
        {"base_score": 0.99999, "scale_pos_weight": 3, "min_child_weight": 0, "max_delta_step": 3},
    ),
    pytest.param("reg:quantileerror", {"quantile_alpha": 0.8}, marks=since_xgboost(2, 0)),
    pytest.param("reg:quantileerror", {"quantile_alpha": LEVELS}, marks=since_xgboost(2, 0)),
    pytest.param("reg:expectileerror", {"expectile_alpha": 0.8}, marks=since_xgboost(3, 3)),
]


@pytest.mark.parametrize(("objective", "params"), CASES)
def test_every_objective_predicts_explains_refits_and_continues_training(objective, params):
    x, signal = numbers()
    peer = train_xgboost(x, labels(signal, objective), objective=objective, **params)
    booster = imported(peer)
    assert_like_xgboost(booster, peer, on_thresholds(booster, x))
    assert_can_keep_learning(booster, x, labels(1 - signal, objective))


@since_xgboost(3, 3)
def test_stacked_expectiles_predict_and_explain_but_do_not_train():
    x, y = numbers()
    peer = train_xgboost(x, y, objective="reg:expectileerror", expectile_alpha=[0.1, 0.5, 0.9])
    booster = imported(peer)
    assert_like_xgboost(booster, peer, x)
    errors = y[:, None] - peer.predict(matrix(x))
    loss = np.mean(errors**2 * np.abs(np.array([0.1, 0.5, 0.9]) - (errors < 0)))
    assert booster.evaluate(bk.Dataset(x, y))["expectile"] == pytest.approx(loss, rel=1e-5)
    with pytest.raises(bk.ParameterError, match="stacks each of its expectiles"):
        booster.refit(bk.Dataset(x, y))


@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob"])
@pytest.mark.parametrize(
    "params",
    [
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.7},
        {"tree_method": "exact", "gamma": 5, "max_depth": 6},
        {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0},
        {"gamma": 1e9},
        pytest.param({"multi_strategy": "multi_output_tree"}, marks=since_xgboost(2, 0)),
    ],
    ids=["dart", "forest", "pruned", "deep", "stumps", "vector leaves"],
)
def test_every_form_of_tree(objective, params):
    x, signal = numbers()
    peer = train_xgboost(x, labels(signal, objective), objective=objective, **params)
    booster = imported(peer)
    assert booster.rounds == 6
    assert_like_xgboost(booster, peer, x, explains="multi_strategy" not in params or XGBOOST >= (3, 3))
    assert_close(booster.predict(x, rounds=2), peer.predict(matrix(x), iteration_range=(0, 2)))
    longer = bk.train({}, dataset(x, labels(signal, objective)), 1, init_model=booster)
    assert (longer.predict(x, rounds=6) == booster.predict(x)).all()


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
@pytest.mark.parametrize(
    "strategy", ["one_output_per_tree", pytest.param("multi_output_tree", marks=since_xgboost(2, 0))]
)
def test_several_targets(objective, strategy):
    x, signal = numbers()
    y = labels(np.column_stack([signal, x[:, 1]]), objective)
    peer = train_xgboost(x, y, objective=objective, multi_strategy=strategy)
    booster = imported(peer)
    assert_like_xgboost(booster, peer, x, explains=strategy != "multi_output_tree" or XGBOOST >= (3, 3))
    assert_can_keep_learning(booster, x, y[:, ::-1])


def test_rounds_of_different_sizes_keep_their_predictions():
    x, y = numbers()
    peer = xgb.train(
        {"num_parallel_tree": 3, "nthread": 1}, matrix(x, y), 2, xgb_model=train_xgboost(x, y, 1)
    )
    assert_close(imported(peer).predict(x), peer.predict(matrix(x)))


def test_json_and_ubjson_are_recognized_by_content_and_give_one_model(tmp_path):
    peer = train_xgboost(*frame())
    text = bytes(peer.save_raw("json"))
    spaced = json.dumps(json.loads(text), indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    for content in (text, spaced, peer.save_raw("ubj")):
        (tmp_path / "model").write_bytes(content)
        assert bk.load(tmp_path / "model").to_bytes() == imported(peer).to_bytes()


@since_xgboost(3, 1)
@pytest.mark.parametrize("max_cat_to_onehot", [1, 100])
def test_categories_are_matched_by_name(max_cat_to_onehot):
    x, y = frame()
    peer = train_xgboost(x, y, max_cat_to_onehot=max_cat_to_onehot)
    booster = imported(peer)
    assert booster.feature_names == ["age", "town", "size"]
    assert_like_xgboost(booster, peer, x)
    plain = x.astype({"town": object, "size": float})[["size", "age", "town"]]
    assert (booster.predict(plain) == booster.predict(x)).all()
    with pytest.raises(bk.DataError, match='"oslo", which training never saw'):
        booster.predict(plain.assign(town="oslo"))
    assert_can_keep_learning(booster, plain, -y)


@pytest.mark.parametrize("key", ["values", "utf8_bytes"])
@pytest.mark.parametrize("last_name", ["zug", "zürich"])
def test_the_bytes_of_names_may_be_stored_as_before_or_since_xgboost_3_5(key, last_name, tmp_path):
    x = pd.DataFrame({"town": pd.Categorical(["aarau", "bern", last_name] * 20)})
    booster = bk.train({"min_child_samples": 1}, bk.Dataset(x, x["town"].cat.codes), 3)
    path = tmp_path / "model.json"
    booster.save(path, format="xgboost")
    document = json.loads(path.read_text())
    (names,) = document["learner"]["gradient_booster"]["model"]["cats"]["enc"]
    assert ("utf8_bytes" in names) == last_name.isascii()

    names.pop("utf8_bytes", None)
    signed = names.pop("values")
    names[key] = signed if key == "values" else [byte % 256 for byte in signed]
    path.write_text(json.dumps(document))
    assert len(set(booster.predict(x))) == 3
    np.testing.assert_allclose(bk.load(path).predict(x), booster.predict(x), atol=1e-6)


@since_xgboost(3, 4)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint16", "int32", "uint32", "uint64"])
def test_categories_may_be_integers_of_any_type(dtype):
    x, y = frame()
    most = min(np.iinfo(dtype).max, 2**63 - 1)
    x["size"] = x["size"].cat.rename_categories(pd.Index([most, 3, np.iinfo(dtype).min, 1, 7], dtype=dtype))
    peer = train_xgboost(x, y)
    assert_like_xgboost(imported(peer), peer, x)


def test_a_code_that_no_split_lists_goes_its_own_way_through_refits_and_more_rounds():
    x, y = frame()
    codes, types = as_codes(x), {"feature_types": ["q", "c", "c"], "enable_categorical": True}
    params = {"nthread": 1, "tree_method": "hist", "max_depth": 3, "max_cat_to_onehot": 1, "eta": 0.5}
    peer = xgb.train(params, xgb.DMatrix(codes, y, **types), 4)
    booster, new = imported(peer), codes.copy()
    with pytest.raises(bk.DataError, match="only by their codes"):
        booster.predict(pd.DataFrame({0: [0.5], 1: [0], 2: pd.Categorical([3])}))
    new[::3, 1], new[::5, 2] = 50, 9
    assert_close(booster.predict(new), peer.predict(xgb.DMatrix(new, **types)))
    assert_close(booster.explain(new), peer.predict(xgb.DMatrix(new, **types), pred_contribs=True))

    longer = bk.train({}, bk.Dataset(new, y), 2, init_model=booster)
    assert (longer.predict(new, rounds=4) == booster.predict(new)).all()
    leaves = booster.predict(new, "leaf")[:, 0]
    residuals = pd.Series(y - booster.predict(new, rounds=0)).groupby(leaves)
    steps = 0.5 * residuals.transform("sum") / (residuals.transform("size") + 1)
    refitted = booster.refit(bk.Dataset(new, y), decay=0)
    np.testing.assert_allclose(
        refitted.predict(new, rounds=1) - booster.predict(new, rounds=0), steps, atol=1e-3
    )


def test_an_absent_entry_of_a_sparse_matrix_is_missing():
    x, y = numbers()
    sparse = scipy.sparse.csr_matrix(np.nan_to_num(x))
    peer = train_xgboost(sparse, y)
    booster = imported(peer)
    assert_like_xgboost(booster, peer, sparse)
    assert_like_xgboost(booster, peer, sparse.toarray())
    assert_can_keep_learning(booster, sparse, -y)


@pytest.mark.parametrize("rate", [0.02, 0.3, 1.0])
@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
def test_the_learning_rate_is_recovered_so_that_a_refit_to_the_same_rows_changes_little(objective, rate):
    x, signal = numbers()
    y = labels(signal, objective)
    booster = imported(train_xgboost(x, y, objective=objective, eta=rate))
    assert booster.params["learning_rate"] == rate
    np.testing.assert_allclose(
        booster.refit(bk.Dataset(x, y), decay=0).predict(x), booster.predict(x), atol=1e-3
    )


def test_the_best_round_counts_where_it_does_in_xgboost(tmp_path):
    x, signal = numbers()
    y = labels(signal, "multi")
    peer = xgb.XGBClassifier(early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    peer.fit(x[:300], y[:300], eval_set=[(x[300:], y[300:])], verbose=False)
    peer.save_model(tmp_path / "model.json")
    classifier = bk.Classifier.load(tmp_path / "model.json")
    assert classifier.best_rounds_ < classifier.booster_.rounds
    assert_close(classifier.predict_proba(x), peer.predict_proba(x))
    assert (classifier.predict(x) == peer.predict(x)).all()
    assert_like_xgboost(imported(peer.get_booster()), peer.get_booster(), x)
    with pytest.raises(bk.ModelFileError, match="no Regressor"):
        bk.Regressor.load(tmp_path / "model.json")


@pytest.mark.filterwarnings("ignore:.*gblinear` is deprecated")
def test_a_linear_booster_predicts_and_explains_the_same():
    x, y = numbers()
    peer = xgb.train({"booster": "gblinear", "nthread": 1, "verbosity": 0}, matrix(x, y), 5)
    booster = imported(peer)
    assert_close(booster.predict(x), peer.predict(matrix(x)))
    assert_close(booster.explain(x), peer.predict(matrix(x), pred_contribs=True))


def as_old_file(peer, version, **attributes):
    """The JSON that a release before 1.6 writes. The peer must have a base_score of its own."""
    document = json.loads(peer.save_raw("json"))
    learner = document["learner"]
    ensemble, sizes = learner["gradient_booster"]["model"], learner["learner_model_param"]
    sizes["base_score"] = sizes["base_score"].strip("[]").split(",")[0]
    for key in ("cats", "iteration_indptr"):
        ensemble.pop(key, None)
    del ensemble["gbtree_model_param"]["num_parallel_tree"], sizes["num_target"]
    for tree in ensemble["trees"]:
        tree["default_left"] = [bool(side) for side in tree["default_left"]]
        if version < [1, 3, 0]:
            tree["leaf_child_counts"] = [0] * len(tree.pop("split_type"))
    learner["attributes"] = attributes
    return json.dumps(document | {"version": version}).encode()


@pytest.mark.parametrize("version", [[1, 0, 2], [1, 3, 3], [1, 5, 2]])
@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_files_from_before_1_6_are_read_with_their_forests_whole(version, objective):
    x, signal = numbers()
    peer = train_xgboost(
        x, labels(signal, objective), 2, objective=objective, base_score=0.3, num_parallel_tree=3
    )
    content = as_old_file(peer, version, best_iteration="1", best_ntree_limit="6", scikit_learn="{}")
    booster, layer = bk.Booster.from_bytes(content), boskage.xgboost.Booster(model_file=content)
    assert booster.rounds == layer.num_boosted_rounds() == 2
    assert_like_xgboost(booster, peer, x)
    assert_close(layer.inplace_predict(x), peer.inplace_predict(x))


def test_the_base_score_of_raw_logits_was_a_probability_before_1_3_1():
    x, signal = numbers()
    peer = train_xgboost(x, signal > 0, objective="binary:logitraw", base_score=0.2)
    before, after = (bk.Booster.from_bytes(as_old_file(peer, [1, 3, patch])).predict(x) for patch in (0, 1))
    assert_close(after, peer.inplace_predict(x))
    assert_close(before, after - 0.2 + np.log(0.2 / 0.8))


def test_an_old_estimator_brings_its_classes_and_its_missing_number(tmp_path):
    x, signal = numbers()
    peer, path = (
        train_xgboost(x, signal > 0, objective="binary:logistic", base_score=0.5),
        tmp_path / "m.json",
    )
    saved = json.dumps({"missing": -999, "classes_": ["no", "yes"], "base_score": np.nan})
    path.write_bytes(as_old_file(peer, [1, 5, 2], scikit_learn=saved))
    marked, probabilities = np.nan_to_num(x, nan=-999), peer.inplace_predict(x)
    assert (bk.Classifier.load(path).predict(marked) == np.where(probabilities > 0.5, "yes", "no")).all()
    assert_close(boskage.xgboost.Booster(model_file=path).inplace_predict(marked), probabilities)
    with pytest.raises(boskage.xgboost.core.XGBoostError, match=r"boskage\.Classifier\.load"):
        boskage.xgboost.XGBClassifier().load_model(path)
