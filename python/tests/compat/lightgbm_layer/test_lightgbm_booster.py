"""Datasets, predictions, files, dumps and plots."""

import copy
import pickle
import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from layer_comparison import (
    BINARY,
    CLASS,
    FRAME,
    GROUP_SIZES,
    POSITIVE,
    RECODED,
    TARGET,
    WEIGHT,
    X_WITH_NAN,
    X,
    assert_alike,
)
from peers import as_codes

import boskage as bk
import boskage.lightgbm as ours

SMALL = {"num_leaves": 4, "learning_rate": 0.3, "min_data_in_leaf": 1, "min_data_per_group": 1, "verbose": -1}
SOFTMAX = {"objective": "multiclass", "num_class": 3}
MODELS = {
    "amount": ({}, X_WITH_NAN, TARGET),
    "frame": ({"objective": "binary", "monotone_constraints": [1, 0, 0, 0, 0]}, FRAME, BINARY),
    "fraction": ({"objective": "cross_entropy"}, X, BINARY),
    "mean": ({"objective": "tweedie", "interaction_constraints": [[0, 1], [2, 3, 4]]}, X, POSITIVE),
    "classes": (SOFTMAX, FRAME, CLASS),
    "one against all": ({"objective": "multiclassova", "num_class": 3}, X, CLASS),
    "dart": ({"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}, X, TARGET),
    "linear": ({"linear_tree": True}, X_WITH_NAN, TARGET),
}


def small(lgb, params=None, x=X, y=TARGET, rounds=4):
    return lgb.train(SMALL | (params or {}), lgb.Dataset(x, y), rounds)


def describe(data):
    data.construct()
    parts = [data.get_label(), data.get_weight(), data.get_init_score(), data.get_field("group")]
    return data.num_data(), data.num_feature(), data.get_feature_name(), parts


@pytest.mark.filterwarnings("ignore:Resetting categorical features")
def test_a_dataset_holds_what_it_is_given(agree, tmp_path):
    def script(lgb):
        quiet = {"params": {"verbose": -1}, "free_raw_data": False}
        data = lgb.Dataset(X_WITH_NAN, list(TARGET), weight=WEIGHT, feature_name=list("abcd "), **quiet)
        data.save_binary(tmp_path / lgb.__name__).set_init_score(POSITIVE)
        ranked = lgb.Dataset(FRAME, **quiet).set_label(CLASS).set_group(GROUP_SIZES)
        wide = lgb.Dataset(X, TARGET, **quiet).construct()
        wide.add_features_from(lgb.Dataset(X[:, :1], feature_name=["more"], **quiet).construct())
        others = [data.subset([7, 2, 30]), lgb.Dataset(tmp_path / lgb.__name__, **quiet), wide]
        chain = data.create_valid(X).get_ref_chain()
        return [describe(dataset) for dataset in (data, ranked, *others)], data.get_data(), len(chain)

    agree(script)


@pytest.mark.parametrize("x", [X, FRAME, scipy.sparse.csr_matrix(X)], ids=["array", "frame", "sparse"])
def test_a_subset_has_its_rows_of_the_table(agree, x):
    agree(lambda lgb: lgb.Dataset(x, free_raw_data=False).subset([7, 2, 30]).construct().get_data())


def test_parts_train_as_the_whole_table_does(lgb):
    class Rows(lgb.Sequence):
        batch_size = 250

        def __getitem__(self, index):
            return X[index]

        def __len__(self):
            return len(X)

    whole = small(lgb).predict(X)
    assert all((small(lgb, x=parts).predict(X) == whole).all() for parts in (Rows(), [X[:100], X[100:]]))


def test_a_constructed_dataset_no_longer_reads_the_table(lgb):
    x = X.copy()
    data = lgb.Dataset(x, TARGET, params=SMALL).construct()
    x[:] = 0
    assert (lgb.train(SMALL, data, 4).predict(X) == small(lgb).predict(X)).all()


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        (ValueError, lambda lgb: small(lgb, x=FRAME.astype({"town": object}))),
        (ValueError, lambda lgb: small(lgb, rounds=0)),
        (ValueError, lambda lgb: lgb.Dataset(X, feature_name=["a"]).construct()),
        (ValueError, lambda lgb: small(lgb).predict(X[0])),
        (ValueError, lambda lgb: small(lgb, x=FRAME).predict(FRAME.astype({"size": int}))),
        (ValueError, lambda lgb: pickle.dumps(lgb.Dataset(X).construct())),
        (TypeError, lambda lgb: lgb.train({}, X)),
        (TypeError, lambda lgb: lgb.Booster()),
        (TypeError, lambda lgb: lgb.Dataset(FRAME, categorical_feature=["absent"]).construct()),
        (TypeError, lambda lgb: small(lgb).predict(lgb.Dataset(X))),
        (None, lambda lgb: small(lgb, y=TARGET[:9])),
        (None, lambda lgb: small(lgb, x=FRAME.rename(columns={"age": "a:b"}))),
        (None, lambda lgb: lgb.Dataset(X, TARGET, group=[3]).construct()),
        (None, lambda lgb: lgb.Dataset(X).construct().get_data()),
        (None, lambda lgb: lgb.Dataset(X).subset([0, 1]).construct().get_data()),
        (None, lambda lgb: lgb.Dataset(X).subset([-1]).construct()),
        (None, lambda lgb: lgb.Dataset(X).subset([600]).construct()),
        (None, lambda lgb: small(lgb).predict(X[:, :2])),
        (
            None,
            lambda lgb: small(lgb, x=FRAME).predict(
                FRAME.rename(columns={"age": "b"}), validate_features=True
            ),
        ),
        (None, lambda lgb: small(lgb, x=FRAME).get_split_value_histogram("town")),
        (None, lambda lgb: small(lgb).get_leaf_output(9, 0)),
        (None, lambda lgb: lgb.Booster(model_file="absent.txt")),
        (None, lambda lgb: lgb.Booster(model_str="nonsense")),
    ],
)
def test_a_mistake_raises_the_same_type(lgb, kind, mistake):
    with pytest.raises(kind or lgb.basic.LightGBMError):
        mistake(lgb)


@pytest.mark.parametrize(("params", "y"), [({}, TARGET), (SOFTMAX, CLASS)], ids=["amount", "classes"])
@pytest.mark.parametrize(
    "span", [{}, {"num_iteration": 1}, {"start_iteration": 1, "num_iteration": 2}], ids=str
)
def test_predictions_have_the_same_shapes(agree, params, y, span):
    def script(lgb):
        booster = small(lgb, params, y=y)
        values = [
            booster.predict(x, raw_score=is_raw, **span)
            for x in (X[:1], X.tolist())
            for is_raw in (False, True)
        ]
        leaves, parts = (
            booster.predict(X[:9], **span, **{kind: True}) for kind in ("pred_leaf", "pred_contrib")
        )
        return values, leaves.shape, leaves.dtype.name, parts.reshape(9, -1, 6).sum(axis=2)

    agree(script)


def test_shap_values_agree_where_every_row_has_the_same_hessian(agree):
    agree(lambda lgb: [small(lgb).predict(x, pred_contrib=True) for x in (X, scipy.sparse.csr_matrix(X))])


def test_leaves_and_shap_values_are_not_predicted_at_once():
    with pytest.raises(ValueError, match="keep one"):
        small(ours).predict(X, pred_leaf=True, pred_contrib=True)


def test_parameters_beside_a_saved_model_are_not_used(lgb):
    with pytest.warns(UserWarning, match="params"):
        assert (
            lgb.Booster({"num_leaves": 9}, model_str=small(lgb).model_to_string()).params["num_leaves"] == 4
        )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("writer", "reader"), [(ours, lightgbm), (lightgbm, ours)], ids=["out", "in"])
def test_each_library_reads_the_other_s_files(tmp_path, writer, reader, model):
    params, x, y = MODELS[model]
    booster = small(writer, params, x, y).save_model(tmp_path / "model.txt")
    loaded, x = reader.Booster(model_file=tmp_path / "model.txt"), RECODED if x is FRAME else x

    def script(bst):
        sizes = (bst.num_trees(), bst.num_feature(), bst.num_model_per_iteration(), bst.current_iteration())
        facts = (
            sizes,
            bst.feature_name(),
            bst.pandas_categorical,
            bst.feature_importance(),
            bst.dump_model()["objective"],
        )
        leaves = bst.predict(x, pred_leaf=True)[0]
        outputs = [bst.get_leaf_output(tree, int(leaf)) for tree, leaf in enumerate(leaves)]
        return facts, bst.predict(x), bst.predict(x, 1, 2, raw_score=True), model == "linear" or outputs

    assert_alike(script(loaded), script(booster), 1e-6)
    assert {name: loaded.params[name] for name in params} == params
    assert (loaded.params["num_leaves"], loaded.best_iteration) == (4, -1)


@pytest.mark.parametrize("model", MODELS)
def test_a_model_predicts_the_same_after_any_round_trip(lgb, model):
    params, x, y = MODELS[model]
    booster = small(lgb, params, x, y)
    loaded = lgb.Booster(model_str=booster.model_to_string())
    others = [
        loaded,
        lgb.Booster(model_str=loaded.model_to_string()),
        pickle.loads(pickle.dumps(booster)),
        copy.deepcopy(booster),
    ]
    assert_alike([other.predict(x) for other in others], [booster.predict(x)] * 4, 1e-12)


def test_part_of_a_model_can_be_saved(agree):
    agree(lambda lgb: lgb.Booster(model_str=small(lgb).model_to_string(2, 1)).predict(X))


def test_leaves_can_be_changed_and_rounds_shuffled(agree):
    def script(lgb):
        booster = small(lgb)
        bounds, leaves = (
            (booster.lower_bound(), booster.upper_bound()),
            booster.predict(X[:1], pred_leaf=True)[0],
        )
        booster.set_leaf_output(0, int(leaves[0]), 5.0).set_leaf_output(2, int(leaves[2]), -1.0)
        return bounds, booster.get_leaf_output(0, int(leaves[0])), booster.shuffle_models().predict(X)

    agree(script)


def test_a_refit_moves_towards_new_labels(lgb):
    booster = small(lgb, x=FRAME)
    losses = [
        np.mean((booster.refit(FRAME, -TARGET, decay).predict(FRAME) + TARGET) ** 2) for decay in (1, 0.5, 0)
    ]
    assert losses[0] == pytest.approx(np.mean((booster.predict(FRAME) + TARGET) ** 2))
    assert losses[0] > losses[1] > losses[2]


def test_a_refit_takes_other_parameters(lgb):
    booster = small(lgb)
    plain, damped = (
        booster.refit(X, TARGET, 0, dataset_params={"lambda_l2": penalty}) for penalty in (0, 1e9)
    )
    assert damped.predict(X).std() < 1e-5 * plain.predict(X).std()


def test_importances_and_thresholds_agree(agree):
    def script(lgb):
        booster = small(lgb)
        totals = [
            booster.feature_importance(kind, rounds) for kind in ("split", "gain") for rounds in (None, 2)
        ]
        return (
            totals,
            booster.get_split_value_histogram(0),
            booster.get_split_value_histogram("Column_0", 2, True),
        )

    agree(script)


@pytest.mark.parametrize("model", ["amount", "classes", "linear"])
def test_dumps_are_those_of_the_model_s_file(model):
    booster = small(ours, *MODELS[model])
    real = lightgbm.Booster(model_str=booster.model_to_string())
    # Without the number of rows, a dump has the file's own counts.
    booster._metadata.num_rows = None
    assert_alike(booster.dump_model(), real.dump_model(), 1e-5)
    assert_alike(booster.trees_to_dataframe(), real.trees_to_dataframe(), 1e-5)


def test_plots_have_the_same_bars_and_lines(agree, pyplot):
    def script(lgb):
        booster = small(lgb)
        bars = lgb.plot_importance(booster, importance_type="gain", max_num_features=3, figsize=(3, 2))
        bins = lgb.plot_split_value_histogram(booster, 0)
        lines = lgb.plot_metric({"fit": {"l2": [3.0, 2.0]}, "new": {"l2": [4.0, 1.0]}}, dataset_names=["new"])
        return {
            "bars": [
                [label.get_text() for label in bars.get_yticklabels()],
                [float(bar.get_width()) for bar in bars.patches],
            ],
            "bins": [(float(bar.get_x()), float(bar.get_height())) for bar in bins.patches],
            "lines": [(line.get_label(), list(line.get_ydata())) for line in lines.lines],
            "words": [(ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) for ax in (bars, bins, lines)],
        }

    agree(script)


def test_a_tree_is_a_graph(lgb):
    options = {"show_info": ["split_gain", "data_percentage"], "example_case": X[:1], "name": "mine"}
    graph = lgb.create_tree_digraph(small(lgb), 1, orientation="vertical", **options)
    assert (graph.name, graph.source.count("->"), graph.source.count("leaf ")) == ("mine", 6, 4)
    assert "rankdir=TB" in graph.source
    assert "color=blue" in graph.source


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_a_tree_is_drawn(lgb, pyplot):
    assert len(lgb.plot_tree(small(lgb), tree_index=1).images) == 1


@pytest.mark.parametrize(
    "column", [pd.cut(X[:, 0], 3), pd.Categorical(pd.to_datetime(X[:, 0], unit="D"))], ids=["spans", "days"]
)
def test_categories_that_a_file_would_lose_are_refused(column):
    booster = small(ours, x=pd.DataFrame({"column": column}))
    with pytest.raises(ours.basic.LightGBMError, match="cannot hold the category"):
        booster.model_to_string()


def test_a_name_may_hold_whitespace_other_than_spaces(agree):
    def script(lgb):
        frame = pd.DataFrame(X, columns=["\ta", "b\xa0c", "d\u3000e", "f g", "h\xa0"])
        booster = lgb.Booster(model_str=small(lgb, x=frame).model_to_string())
        return booster.feature_name(), booster.predict(frame)

    agree(script)


def test_the_names_of_categories_can_be_replaced(agree):
    def script(lgb):
        booster = small(lgb, {"max_cat_to_onehot": 10}, FRAME)
        booster.pandas_categorical = [names[::-1] for names in booster.pandas_categorical]
        return booster.predict(FRAME)

    agree(script)


def test_an_array_must_hold_the_codes_of_named_categories():
    x = FRAME[["cost", "size"]]
    booster = small(ours, x=x)
    for model in (booster, ours.Booster(model_str=booster.model_to_string())):
        assert_alike(model.predict(as_codes(x)), booster.predict(x), 1e-12)
        with pytest.raises(ours.basic.LightGBMError, match=r"'size' holds \d+, .* codes, 0 to 2"):
            model.predict(x.to_numpy(float))
    with pytest.raises(ValueError, match="'size' had the type category"):
        booster.predict(x.astype({"cost": "category", "size": int}))


def test_a_frame_with_the_columns_in_another_order_is_matched_by_name():
    backwards, data = RECODED[RECODED.columns[::-1]], ours.Dataset(FRAME, TARGET)
    booster = ours.train(SMALL, data, 4, [data, ours.Dataset(backwards, TARGET)])
    assert_alike(booster.predict(backwards), booster.predict(FRAME), 0)
    assert booster.best_score["valid_1"] == booster.best_score["training"]


def test_an_edit_after_a_dataset_was_made_does_not_reach_it():
    for x in (X.copy(), pd.DataFrame(X, copy=True)):
        y = TARGET.copy()
        data = ours.Dataset(x, y)
        x[:], y[:] = 0, 0
        assert_alike(ours.train(SMALL, data, 4).predict(X), small(ours).predict(X), 0)


def test_labels_whose_index_is_a_shuffle_of_the_tables_are_refused():
    shuffled = pd.Series(BINARY).sample(frac=1, random_state=0)
    for attempt in (
        lambda: ours.Dataset(FRAME, shuffled).construct(),
        lambda: ours.Dataset(FRAME, BINARY).construct().set_weight(shuffled),
        lambda: ours.LGBMClassifier().fit(FRAME, shuffled),
        lambda: ours.LGBMClassifier().fit(FRAME, BINARY, eval_set=[(FRAME, shuffled)]),
    ):
        with pytest.raises(bk.Error, match="index of X in another order"):
            attempt()
    assert (ours.Dataset(FRAME.loc[shuffled.index], shuffled).construct().get_label() == shuffled).all()


def test_files_and_pickles_hold_only_the_categories_that_predictions_need():
    emails = [f"user{row}@example.com" for row in range(len(X))]
    towns = np.where(np.arange(len(X)) % 50, FRAME["town"], emails)
    x = FRAME.assign(town=pd.Categorical(towns), email=pd.Categorical(emails))
    booster = small(ours, {"min_data_in_leaf": 5}, x)
    assert booster.feature_importance()[1] > 0
    text, pickled = booster.model_to_string(), pickle.dumps(booster)
    assert "example" not in f"{text}{pickled}{booster.dump_model()}"
    for again in (lightgbm.Booster(model_str=text), ours.Booster(model_str=text), pickle.loads(pickled)):
        assert_alike(again.predict(x), booster.predict(x), 1e-12)
        assert_alike(again.predict(as_codes(x)), booster.predict(x), 1e-12)
    assert_alike(bk.Booster.from_bytes(text.encode()).predict(x), booster.predict(x), 1e-12)
    longer = [
        ours.train(SMALL, ours.Dataset(x, -TARGET), 3, init_model=model).predict(x)
        for model in (booster, pickle.loads(pickled))
    ]
    assert_alike(*longer, 0)
