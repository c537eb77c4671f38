"""The options that few scripts use, and the edge cases, compared with the real library."""

import json
import pickle

import lightgbm
import numpy as np
import pytest
import scipy.sparse
from layer_comparison import (
    BINARY,
    CLASS,
    FRAME,
    GROUP_SIZES,
    POSITIVE,
    ROWS,
    TARGET,
    X_WITH_NAN,
    X,
    assert_alike,
)
from sklearn.datasets import make_regression

import boskage.lightgbm as ours

BAGGING = {"bagging_freq": 1, "bagging_fraction": 0.7}
MONOTONE = {"monotone_constraints": [0, 1, 1, -1, 0]}


def trained(lgb, params, x=X, y=TARGET, rounds=8, **fields):
    # LightGBM estimates a leaf's rows from their hessians.
    params = {"num_leaves": 8, "min_data_in_leaf": 1, "verbose": -1, "num_threads": 1} | params
    return lgb.train(params, lgb.Dataset(x, y, **fields), rounds)


def roots(booster):
    return [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]


@pytest.mark.parametrize(
    ("params", "x", "y"),
    [
        ({"feature_contri": [0.2, 1, 1, 0.5, 3]}, X, TARGET),
        ({"cegb_penalty_split": 0.05}, X, TARGET),
        ({"cegb_penalty_feature_coupled": [0, 500, 0, 20, 0], "cegb_tradeoff": 2}, X, TARGET),
        (MONOTONE | {"monotone_penalty": 2}, X, TARGET),
        ({"use_missing": False}, X_WITH_NAN, TARGET),
        ({"zero_as_missing": True}, X_WITH_NAN, TARGET),
        ({"objective": "binary", "sigmoid": 2.5, "lambda_l2": 3}, X, BINARY),
        ({"objective": "multiclassova", "num_class": 3, "sigmoid": 2, "lambda_l2": 8}, X, CLASS),
        ({"reg_sqrt": True}, X, TARGET),
        ({"interaction_constraints": [[0, 1]]}, X, TARGET),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_option_grows_the_same_trees_and_each_library_reads_the_file(params, x, y):
    mine, theirs = (trained(lgb, params, x, y) for lgb in (ours, lightgbm))
    plain = trained(
        ours, {name: params[name] for name in params.keys() & {"objective", "num_class", "lambda_l2"}}, x, y
    )
    assert np.abs(mine.predict(x) - plain.predict(x)).max() > 0.01
    assert_alike(mine.predict(x), theirs.predict(x))
    assert_alike(lightgbm.Booster(model_str=mine.model_to_string()).predict(x), mine.predict(x), 1e-9)
    assert_alike(ours.Booster(model_str=theirs.model_to_string()).predict(x), theirs.predict(x), 1e-9)


@pytest.mark.parametrize(("objective", "y"), [("regression", TARGET), ("binary", BINARY)])
def test_a_forest_averages_its_trees(objective, y):
    params = {"boosting": "rf", "objective": objective} | BAGGING
    mine, theirs = (trained(lgb, params, y=y, rounds=60) for lgb in (ours, lightgbm))
    assert np.abs(mine.predict(X) - theirs.predict(X)).mean() < 0.05 * y.std()
    for booster, other in ((mine, lightgbm), (theirs, ours)):
        loaded = other.Booster(model_str=booster.model_to_string())
        for options in ({}, {"num_iteration": 5}, {"start_iteration": 3, "raw_score": True}):
            assert_alike(loaded.predict(X, **options), booster.predict(X, **options), 1e-9)
    assert_alike(pickle.loads(pickle.dumps(mine)).predict(X), mine.predict(X), 0)


def test_a_forest_needs_randomness(lgb):
    with pytest.raises(lgb.basic.LightGBMError):
        trained(lgb, {"boosting": "rf"})


def test_a_cost_for_each_row_keeps_a_column_out(lgb):
    booster = trained(lgb, {"cegb_penalty_feature_lazy": [5, 0, 0, 0, 0]})
    assert booster.feature_importance()[0] == 0 < trained(lgb, {}).feature_importance()[0]


def test_the_intermediate_method_fits_better_and_stays_monotone(lgb):
    basic, intermediate = (
        trained(lgb, MONOTONE | {"monotone_constraints_method": method, "num_leaves": 24})
        for method in ("basic", "intermediate")
    )
    assert np.mean((intermediate.predict(X) - TARGET) ** 2) < np.mean((basic.predict(X) - TARGET) ** 2)
    assert (intermediate.predict(np.add(X, [0, 1, 2, -1, 0])) >= intermediate.predict(X)).all()


def test_forced_splits_start_every_tree(agree, tmp_path):
    path = tmp_path / "splits.json"
    path.write_text(json.dumps({"feature": 3, "threshold": 2, "right": {"feature": 1, "threshold": 5}}))

    def script(lgb):
        booster = trained(lgb, {"forcedsplits_filename": str(path)}, rounds=3)
        features = [(root["split_feature"], root["right_child"]["split_feature"]) for root in roots(booster)]
        assert features == [(3, 1)] * 3
        return booster.predict(X)

    agree(script)


def test_the_bins_can_be_forced_and_limited(lgb, tmp_path):
    x, path = np.arange(ROWS, dtype=float)[:, None] + 1, tmp_path / "bins.json"
    path.write_text(json.dumps([{"feature": 0, "bin_upper_bound": [123.5]}]))
    forced = trained(lgb, {"forcedbins_filename": str(path), "max_bin": 5}, x, x[:, 0] > 123)
    assert roots(forced)[0]["threshold"] == pytest.approx(123.5)
    for params, most in (({"max_bin_by_feature": [4]}, 4), ({"min_data_in_bin": 100}, 6)):
        assert 2 < len(np.unique(trained(lgb, params, x, x[:, 0], 30).predict(x))) <= most


def test_a_group_of_categories_needs_enough_rows(lgb):
    for least, has_splits in ((10, True), (ROWS, False)):
        booster = trained(lgb, {"min_data_per_group": least}, FRAME)
        assert (booster.feature_importance()[1] > 0) == has_splits


def test_bagging_by_class_shifts_the_predictions(lgb):
    params = {"objective": "binary", "bagging_freq": 1, "neg_bagging_fraction": 0.3}
    assert trained(lgb, params, y=BINARY, rounds=30).predict(X).mean() > BINARY.mean() + 0.1


def test_a_sample_lasts_for_bagging_freq_rounds(lgb):
    booster = trained(lgb, BAGGING | {"bagging_freq": 3}, rounds=6)
    weights = [root["internal_weight"] for root in roots(booster)]
    assert len(set(weights[:3])) == len(set(weights[3:])) == 1
    assert weights[0] != weights[3]


def test_position_bias_is_kept_out_of_the_model(lgb, rng):
    """The rows were shown in the order of column 1, which says nothing else about their relevance."""
    x = rng.normal(size=(6000, 2))
    position = x[:, 1].reshape(-1, 10).argsort().argsort().ravel()
    clicks = rng.random(6000) < np.where(x[:, 0] > 0, 0.9, 0.3) / (1 + position)
    biased, debiased = (
        trained(lgb, {"objective": "lambdarank"}, x, clicks, 40, group=[10] * 600, **fields).predict(x)
        for fields in ({}, {"position": position})
    )
    assert np.corrcoef(debiased, x[:, 0] > 0)[0, 1] > np.corrcoef(biased, x[:, 0] > 0)[0, 1] + 0.1


@pytest.mark.parametrize(
    ("params", "y"), [({"objective": "binary"}, BINARY), ({"objective": "multiclass", "num_class": 3}, CLASS)]
)
def test_prediction_stops_early(agree, params, y):
    def script(lgb):
        booster = trained(lgb, params, y=y, rounds=20)
        early = booster.predict(X, pred_early_stop=True, pred_early_stop_freq=5, pred_early_stop_margin=1)
        assert (early != booster.predict(X)).any()
        return early

    agree(script)


def test_the_check_of_the_width_can_be_turned_off(agree):
    agree(lambda lgb: trained(lgb, {}).predict(X[:, :3], predict_disable_shape_check=True))


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_rows_get_sparse_shap_values(layout):
    table = scipy.sparse.hstack([X, scipy.sparse.csr_matrix((ROWS, 200_000))], format=layout)
    values = trained(ours, {}, table).predict(table, pred_contrib=True)
    assert (values.format, values.shape) == (layout, (ROWS, 200_006))
    assert_alike(
        values[:, [0, 1, 2, 3, 4, -1]].toarray(), trained(ours, {}).predict(X, pred_contrib=True), 1e-9
    )


def test_a_libsvm_file_is_read_with_its_side_files(agree, tmp_path):
    lines = [
        " ".join([str(y), *(f"{at}:{x:g}" for at, x in enumerate(row) if x)])
        for y, row in zip(CLASS, X, strict=True)
    ]
    path = tmp_path / "rank.train"
    path.write_text("\n".join(lines) + "\n")
    np.savetxt(f"{path}.query", GROUP_SIZES, "%d")
    np.savetxt(f"{path}.weight", POSITIVE, "%.3f")

    def script(lgb):
        data = lgb.Dataset(path, params={"verbose": -1}).construct()
        fields = [
            np.asarray(field, float) for field in (data.get_label(), data.get_weight(), data.get_group())
        ]
        return fields, trained(lgb, {}, str(path), None).predict(str(path))

    agree(script)


def test_a_csv_file_names_its_special_columns(agree, tmp_path):
    path = tmp_path / "rows.csv"
    rows = np.column_stack([X, TARGET, POSITIVE])
    np.savetxt(path, rows, "%.4f", ",", header="a,b,c,d,e,y,w", comments="")
    params = {"header": True, "label_column": "name:y", "weight_column": "name:w", "ignore_column": "name:b"}

    def script(lgb):
        booster = trained(lgb, params, path, None)
        return booster.feature_name(), booster.predict(np.delete(rows, 5, axis=1))

    agree(script)


# Edge cases


def test_the_counts_of_a_binary_model_are_of_rows():
    booster = trained(ours, {"objective": "binary"}, y=BINARY)
    for model in (
        booster,
        pickle.loads(pickle.dumps(booster)),
        ours.Booster(model_str=booster.model_to_string()),
    ):
        nodes = model.trees_to_dataframe()
        assert set(nodes["count"][nodes.node_depth == 1]) == {ROWS}
        assert set(nodes[nodes.left_child.isna()].groupby("tree_index")["count"].sum()) == {ROWS}


@pytest.mark.filterwarnings("ignore:.*categorical")
def test_a_single_categorical_column_may_be_a_number():
    by_number, by_list = (trained(ours, {"categorical_column": value}) for value in (0, [0]))
    assert by_number.model_to_string().count("cat_threshold") > 0
    assert_alike(by_number.predict(X), by_list.predict(X), 0)


def test_poisson_fits_a_small_table_as_well():
    def error(lgb, seed):
        x, y = make_regression(100, 4, n_informative=2, random_state=seed)
        booster = trained(lgb, {"objective": "poisson", "min_data_in_leaf": 20}, x[:90], abs(y[:90]), 50)
        return np.mean((booster.predict(x[90:]) - abs(y[90:])) ** 2)

    mine, theirs = (np.mean([error(lgb, seed) for seed in range(30)]) for lgb in (ours, lightgbm))
    assert mine < 1.03 * theirs


def test_without_a_split_nothing_is_added_to_init_score(agree):
    agree(
        lambda lgb: trained(lgb, {}, np.ones((ROWS, 1)), init_score=POSITIVE).predict(
            X[:3, :1], raw_score=True
        )
    )


@pytest.mark.parametrize(
    ("params", "x", "y", "fields"),
    [
        (
            {"objective": "multiclass", "num_class": 3, "metric": "multi_error"},
            X[:, :1] * 0,
            np.arange(ROWS) % 3,
            {},
        ),
        ({"objective": "lambdarank"}, X, np.ones(ROWS), {"group": GROUP_SIZES}),
        ({"objective": "lambdarank"}, X, np.zeros(ROWS), {"group": GROUP_SIZES}),
    ],
)
def test_a_metric_of_ties_is_the_same(agree, params, x, y, fields):
    def script(lgb):
        data, history = lgb.Dataset(x, y, **fields), {}
        lgb.train(params | {"verbose": -1}, data, 2, [data], callbacks=[lgb.record_evaluation(history)])
        return history

    agree(script)


def test_average_precision_on_one_class_does_not_stop_training(lgb):
    data = lgb.Dataset(X, np.ones(ROWS))
    booster = lgb.train(
        {"objective": "binary", "metric": "average_precision", "verbose": -1}, data, 2, [data]
    )
    assert booster.predict(X).min() > 0.99


def test_two_classes_under_multiclass_take_a_binary_metric(agree):
    def script(lgb):
        model = lgb.LGBMClassifier(objective="multiclass", num_class=2, n_estimators=3, verbose=-1)
        model.fit(X, BINARY, eval_X=X, eval_y=BINARY, eval_metric="binary_logloss")
        return list(model.evals_result_.values())

    agree(script)


@pytest.mark.filterwarnings("ignore:Overriding the parameters")
def test_a_dataset_has_the_parameters_of_its_reference(agree):
    agree(
        lambda lgb: (
            lgb.Dataset(X, reference=lgb.Dataset(X, params={"max_bin": 7}))
            .construct()
            .get_params()["max_bin"]
        )
    )
