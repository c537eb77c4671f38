"""Matrices, predictions, files, dumps and plots."""

import copy
import json
import pickle
import re
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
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
from peers import as_codes, since_xgboost

import boskage as bk
import boskage.xgboost as ours

SOFTMAX = {"objective": "multi:softprob", "num_class": 3}
MODELS = {
    "amount": ({}, X_WITH_NAN, TARGET),
    "frame": ({"objective": "binary:logistic"}, FRAME, BINARY),
    "fraction": ({"objective": "reg:logistic"}, X, BINARY),
    "mean": ({"objective": "reg:tweedie", "tweedie_variance_power": 1.3}, X, POSITIVE),
    "log error": ({"objective": "reg:squaredlogerror"}, X, POSITIVE),
    "quantiles": ({"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, X, TARGET),
    "forests": ({**SOFTMAX, "num_parallel_tree": 2, "subsample": 0.7}, FRAME, CLASS),
    "dart": ({"rate_drop": 0.5}, X, TARGET),
}
# Earlier releases garble names that are not ASCII, lose them in slices, and drop trees only as `dart`.
KINDS = [
    pytest.param(name, marks=[since_xgboost(3, 4)] if x is FRAME or name == "dart" else [])
    for name, (_, x, _) in MODELS.items()
]


def small(xgb, params=None, x=X, y=TARGET, rounds=4):
    data = xgb.DMatrix(x, y)
    return xgb.train({"max_depth": 2, **(params or {})}, data, rounds), data


def describe(data):
    parts = [data.get_label(), data.get_weight(), data.get_base_margin(), data.get_group(), data.get_data()]
    return (
        data.num_row(),
        data.num_col(),
        data.num_nonmissing(),
        data.feature_names,
        data.feature_types,
        parts,
    )


def test_a_matrix_holds_what_it_is_given(agree, tmp_path):
    def script(xgb):
        data = xgb.DMatrix(X_WITH_NAN, TARGET, weight=WEIGHT, feature_names=list("abcde"))
        data.set_base_margin(POSITIVE)
        data.set_float_info("label_lower_bound", POSITIVE)
        data.save_binary(tmp_path / "rows")
        ranked = xgb.DMatrix(X.tolist(), qid=np.arange(len(X)) // 20)
        ranked.set_label(CLASS)
        others = [
            data.slice([7, 2, 2]),
            xgb.DMatrix(tmp_path / "rows"),
            xgb.DMatrix(FRAME.drop(columns=["town", "size"])),
        ]
        fields = data.get_float_info("label_lower_bound"), ranked.get_uint_info("group_ptr")
        return (
            [describe(matrix) for matrix in (data, ranked, *others)],
            fields,
            xgb.DMatrix(FRAME).feature_types,
        )

    agree(script)


def test_a_matrix_has_its_own_copy(xgb):
    x = X.astype(np.float32)
    data = xgb.DMatrix(x)
    x[:] = 0
    assert (data.get_data().toarray() == X).all()


def test_a_frame_can_be_given_the_codes_of_a_model(agree):
    def script(xgb):
        # Earlier releases garble names that are not ASCII.
        frame, recoded = (
            table.assign(town=table["town"].cat.rename_categories(ascii)) for table in (FRAME, RECODED)
        )
        return describe(xgb.DMatrix(recoded, feature_types=small(xgb, x=frame)[0].get_categories()))

    agree(script)


@pytest.mark.parametrize(
    ("positions", "message"), [([0, 600], "no row 600"), ([-1], "no row -1"), (BINARY > 0, "for a mask")]
)
def test_a_slice_takes_only_positions_of_rows(positions, message):
    with pytest.raises(ours.core.XGBoostError, match=message):
        ours.DMatrix(X).slice(positions)


def test_batches_and_other_frames_train_as_the_whole_table_does(xgb):
    class Batches(xgb.DataIter):
        start = 0

        def reset(self):
            self.start = 0

        def next(self, input_data):
            rows, self.start = slice(self.start, self.start + 250), self.start + 250
            if len(X[rows]):
                input_data(data=X[rows], label=TARGET[rows])
            return len(X[rows]) > 0

    booster, whole = small(xgb)
    for data in (
        xgb.QuantileDMatrix(Batches()),
        xgb.QuantileDMatrix(X, TARGET),
        xgb.DMatrix(pl.DataFrame(X), TARGET),
    ):
        other = xgb.train({"max_depth": 2}, data, 4)
        assert (other.predict(data) == booster.predict(whole)).all()
    assert xgb.QuantileDMatrix(X[:9], ref=xgb.QuantileDMatrix(X)).num_row() == 9


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        (ValueError, lambda xgb: xgb.DMatrix(FRAME.astype({"town": object}))),
        (ValueError, lambda xgb: xgb.DMatrix(FRAME, enable_categorical=False)),
        (ValueError, lambda xgb: xgb.DMatrix(X, feature_names=list("aabcd"))),
        (ValueError, lambda xgb: xgb.DMatrix(X, feature_names=["a"])),
        (ValueError, lambda xgb: small(xgb, x=FRAME)[0].predict(xgb.DMatrix(FRAME.iloc[:, ::-1]))),
        (TypeError, lambda xgb: small(xgb)[0].predict(X)),
        (TypeError, lambda xgb: small(xgb)[0]["first"]),
        (ValueError, lambda xgb: small(xgb)[0].predict(xgb.DMatrix(X), pred_leaf=True, pred_contribs=True)),
        (ValueError, lambda xgb: pickle.dumps(xgb.DMatrix(X))),
        (IndexError, lambda xgb: small(xgb)[0][2:9]),
        (AttributeError, lambda xgb: small(xgb)[0].best_iteration),
        (None, lambda xgb: xgb.DMatrix(X, np.full(len(X), np.nan))),
        (None, lambda xgb: xgb.DMatrix(X, qid=np.arange(len(X))[::-1])),
        (None, lambda xgb: xgb.DMatrix(X, group=GROUP_SIZES).slice([0])),
        (None, lambda xgb: small(xgb, y=TARGET[:9])),
        (None, lambda xgb: small(xgb, y=None)),
        (None, lambda xgb: small(xgb, x=FRAME)[0].inplace_predict(FRAME.astype({"age": "category"}))),
        (None, lambda xgb: xgb.train({}, xgb.QuantileDMatrix(X, TARGET, max_bin=8))),
        (None, lambda xgb: small(xgb)[0].predict(xgb.DMatrix(np.hstack([X, X])))),
        (None, lambda xgb: small(xgb)[0].predict(xgb.DMatrix(X), iteration_range=(0, 9))),
        (None, lambda xgb: small(xgb)[0].get_score(importance_type="nonsense")),
        (None, lambda xgb: xgb.Booster(model_file="absent.json")),
        (None, lambda xgb: xgb.Booster(model_file=bytearray(b'{"learner": 1}'))),
    ],
)
def test_a_mistake_raises_the_same_type(xgb, kind, mistake):
    with pytest.raises(kind or xgb.core.XGBoostError):
        mistake(xgb)


@pytest.mark.parametrize("strict_shape", [False, True])
@pytest.mark.parametrize("kind", ["", "output_margin", "pred_leaf", "pred_contribs", "pred_interactions"])
@pytest.mark.parametrize(
    ("params", "y"), [({"objective": "binary:logistic"}, BINARY), (SOFTMAX, CLASS)], ids=["2", "3"]
)
def test_predictions_have_the_same_shapes_and_values(agree, params, y, kind, strict_shape):
    def script(xgb):
        options = {"strict_shape": strict_shape, **({kind: True} if kind else {})}
        booster = small(xgb, params, y=y)[0]
        return [
            booster.predict(xgb.DMatrix(X[:rows]), iteration_range=(0, end), **options)
            for rows, end in ((1, 1), (9, 0))
        ]

    agree(script)


def test_rounds_can_be_picked(agree):
    def script(xgb):
        booster, data = small(xgb, SOFTMAX, y=CLASS, rounds=5)
        parts = [booster[1], booster[1:3], booster[:4:2], booster[...], *booster]
        return booster.predict(data, iteration_range=(2, 4)), [
            part.predict(data, output_margin=True) for part in parts
        ]

    agree(script)


@since_xgboost(3, 4)
def test_tables_need_no_matrix(agree):
    def script(xgb):
        numbers, frames = small(xgb, {"objective": "binary:logistic"}, y=BINARY)[0], small(xgb, x=FRAME)[0]
        margins = numbers.inplace_predict(
            X, predict_type="margin", base_margin=TARGET, iteration_range=(0, 2)
        )
        return margins, numbers.inplace_predict(X[:1]), frames.inplace_predict(RECODED)

    agree(script)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("model", KINDS)
@pytest.mark.parametrize(("writer", "reader"), [(ours, xgboost), (xgboost, ours)], ids=["out", "in"])
def test_each_library_reads_the_other_s_files(tmp_path, writer, reader, model, suffix):
    params, x, y = MODELS[model]
    booster = small(writer, params, x, y)[0]
    booster.set_attr(best_iteration=1, note='a "b" ł')
    booster.save_model(tmp_path / f"model.{suffix}")

    def script(xgb, bst):
        data = xgb.DMatrix(RECODED if x is FRAME else x)
        facts = (
            bst.attributes(),
            bst.feature_names,
            bst.feature_types,
            bst.num_features(),
            bst.num_boosted_rounds(),
        )
        objective = json.loads(bst.save_config())["learner"]["objective"]["name"]
        return (
            facts,
            objective,
            bst.predict(data),
            bst.predict(data, pred_leaf=True),
            bst[1:3].predict(data),
        )

    assert_alike(
        script(reader, reader.Booster(model_file=tmp_path / f"model.{suffix}")), script(writer, booster), 1e-5
    )


@pytest.mark.parametrize("model", KINDS)
def test_a_model_predicts_exactly_the_same_after_any_round_trip(xgb, model):
    booster, data = small(xgb, *MODELS[model])
    loaded = xgb.Booster()
    loaded.load_model(booster.save_raw("json"))
    others = [
        loaded,
        xgb.Booster(model_file=loaded.save_raw()),
        pickle.loads(pickle.dumps(booster)),
        copy.deepcopy(booster),
    ]
    assert all((other.predict(data) == booster.predict(data)).all() for other in others)


def test_a_copy_is_independent(xgb):
    booster, data = small(xgb)
    booster.set_attr(kept=1, dropped=2)
    other = booster.copy()
    other.update(data, 4)
    other.set_attr(dropped=None)
    assert (booster.num_boosted_rounds(), booster.attr("dropped")) == (4, "2")
    assert (other.num_boosted_rounds(), other.attributes()) == (5, {"kept": "1"})


def test_another_objective_changes_what_a_model_predicts(agree):
    def script(xgb):
        booster, data = small(xgb, SOFTMAX, y=CLASS)
        booster.set_param("objective", "multi:softmax")
        return booster.predict(data)

    agree(script)


def test_a_model_may_have_no_rounds(agree):
    def script(xgb):
        booster, data = small(xgb, rounds=0)
        loaded = xgb.Booster(model_file=booster.save_raw())
        return loaded.num_boosted_rounds(), loaded.predict(data), booster.get_dump()

    agree(script)


@pytest.mark.parametrize(
    "reader", [ours, pytest.param(xgboost, marks=since_xgboost(3, 4))], ids=["ours", "real"]
)
def test_a_configuration_carries_the_parameters(xgb, reader):
    params = {
        "objective": "count:poisson",
        "eta": 0.5,
        "alpha": 1,
        "eval_metric": "mae",
        "monotone_constraints": (0, 1),
    }
    booster = small(xgb, params, y=POSITIVE)[0]
    learner = json.loads(booster.save_config())["learner"]
    assert learner["gradient_booster"]["tree_train_param"]["max_depth"] == "2"
    assert learner["learner_model_param"]["num_feature"] == "5"

    other, data = reader.Booster(model_file=booster[:2].save_raw()), reader.DMatrix(X, POSITIVE)
    other.load_config(booster.save_config())
    for iteration in (2, 3):
        other.update(data, iteration)
    assert_alike(other.predict(data), booster.predict(xgb.DMatrix(X)))
    assert other.eval(data).startswith("[0]\teval-mae:")


@pytest.mark.parametrize("kind", ["weight", "gain", "cover", "total_gain", "total_cover"])
def test_importances_agree(agree, kind):
    agree(lambda xgb: [small(xgb, x=x)[0].get_score(importance_type=kind) for x in (X, FRAME)])


@since_xgboost(3, 4)
def test_dumps_of_one_model_agree(agree, tmp_path):
    content = small(xgboost, {"max_depth": 4}, FRAME.astype({"is_new": int}))[0].save_raw()
    (tmp_path / "map").write_text("0 a int\n1 b c\n2 c c\n3 d q\n4 e int\n")

    def script(xgb):
        booster = xgb.Booster(model_file=content)
        booster.dump_model(tmp_path / "dump.txt", tmp_path / "map", with_stats=True)
        booster.dump_model(tmp_path / "dump.json", with_stats=True, dump_format="json")
        return {
            "text": [booster.get_dump(), (tmp_path / "dump.txt").read_text()],
            "json": [
                json.loads((tmp_path / "dump.json").read_text()),
                json.loads(booster.get_dump(dump_format="json")[0]),
            ],
            "frame": booster.trees_to_dataframe(),
            "counts": booster.get_fscore(tmp_path / "map"),
            "bins": [
                booster.get_split_value_histogram("cost"),
                booster.get_split_value_histogram("age", "", 2, False),
            ],
            "names": [
                (name, categories and categories.to_pylist())
                for name, categories in booster.get_categories(True).to_arrow()
            ],
        }

    agree(script)


def test_a_dump_answers_yes_where_a_flag_is_set():
    booster = small(ours, x=FRAME[["is_new"]], y=FRAME["is_new"], rounds=1)[0]
    assert re.fullmatch(r"0:\[is_new\] yes=2,no=1\n\t1:leaf=-.*\n\t2:leaf=0.*\n", booster.get_dump()[0])


def test_the_plot_of_importances_has_the_same_bars(agree, pyplot):
    def script(xgb):
        ax = xgb.plot_importance(small(xgb)[0], importance_type="gain", max_num_features=3, title="mine")
        names = [label.get_text() for label in ax.get_yticklabels()]
        return (
            names,
            [float(bar.get_width()) for bar in ax.patches],
            ax.get_title(),
            ax.get_xlabel(),
            len(ax.texts),
        )

    agree(script)


def test_a_tree_is_a_graph(xgb):
    source = xgb.to_graphviz(small(xgb)[0], tree_idx=1, rankdir="LR", yes_color="#00FF00").source
    assert (source.count("->"), source.count("leaf="), source.count("#00FF00")) == (6, 4, 3)
    assert re.search(r'rankdir="?LR', source)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_a_tree_is_drawn(xgb, pyplot):
    assert len(xgb.plot_tree(small(xgb)[0]).images) == 1


def test_a_name_in_a_graph_stays_text():
    data = ours.DMatrix(X[:, :1], TARGET, feature_names=['<b>"\\N'])
    assert r'label="<b>\"\\N<' in ours.to_graphviz(ours.train({}, data, 1)).source


def test_control_characters_and_entities_in_a_name_stay_text(agree, tmp_path):
    def trained(xgb):
        return xgb.train({"max_depth": 1}, xgb.DMatrix(X[:, :1], TARGET, feature_names=['a\n"&lt;\x1b']), 1)

    agree(lambda xgb: trained(xgb).get_dump()[0].partition("<")[0])
    assert r'label="a\\n\"&amp;lt;\\x1b<' in ours.to_graphviz(trained(ours)).source
    assert xgboost.Booster(model_file=trained(ours).save_raw()).feature_names == ['a\n"&lt;\x1b']
    with pytest.raises(ours.core.XGBoostError, match=r"control character.*\.ubj"):
        trained(ours).save_model(tmp_path / "model.json")


@pytest.mark.parametrize("missing", [-999, -999.9, 0])
def test_the_missing_number_survives_every_way_of_saving(missing, tmp_path):
    x = np.where(np.isnan(X_WITH_NAN), missing, X_WITH_NAN + 1)
    model = ours.XGBRegressor(missing=missing, n_estimators=4).fit(x, TARGET + 5 * np.isnan(X_WITH_NAN[:, 0]))
    booster, expected = model.get_booster(), model.predict(X_WITH_NAN + 1)
    for name in ("model.json", "model.ubj"):
        model.save_model(tmp_path / name)
        loaded = ours.XGBRegressor()
        loaded.load_model(tmp_path / name)
        assert (loaded.missing, loaded.get_booster().attributes()) == (missing, {})
        assert_alike(loaded.predict(x), expected, 0)
        assert_alike(bk.load(tmp_path / name).predict(x).astype(np.float32), expected, 1e-6)
        assert_alike(
            xgboost.Booster(model_file=tmp_path / name).inplace_predict(x, missing=missing), expected
        )
    for again in (
        ours.Booster(model_file=booster.save_raw()),
        pickle.loads(pickle.dumps(booster)),
        booster[:],
    ):
        assert_alike(again.predict(ours.DMatrix(x)), expected, 0)


def test_a_missing_number_that_is_also_a_category_is_left_to_the_layer():
    booster = ours.train({}, ours.DMatrix(FRAME, TARGET, missing=3), 4)
    loaded = ours.Booster(model_file=booster.save_raw())
    assert_alike(loaded.inplace_predict(FRAME), booster.inplace_predict(FRAME, missing=3), 0)
    with pytest.raises(bk.ModelFileError, match='also a category of column "size"'):
        bk.Booster.from_bytes(bytes(booster.save_raw()))


def test_an_array_must_hold_the_codes_of_named_categories():
    x = FRAME[["cost", "size"]]
    booster, _ = small(ours, x=x)
    assert_alike(booster.inplace_predict(as_codes(x)), booster.inplace_predict(x), 0)
    with pytest.raises(ours.core.XGBoostError, match=r"'size' holds \d+, .* codes, 0 to 2"):
        booster.inplace_predict(x.to_numpy(float))


@pytest.mark.parametrize("columns", [["cost"], ["cost", "size"]])
def test_files_and_pickles_hold_no_categories_of_an_unused_column(columns):
    x = FRAME[columns].assign(email=pd.Categorical([f"user{row}@example.com" for row in range(len(X))]))
    booster, _ = small(ours, {"max_depth": 1, "max_cat_to_onehot": 1000}, x, X[:, 2] + 5 * (X[:, 3] < 3))
    assert sorted(booster.get_score()) == columns
    raw, expected = booster.save_raw("json"), booster.inplace_predict(x)
    assert b"example" not in pickle.dumps(booster)
    assert ",".join(map(str, b"example")).encode() not in raw
    for again in (ours.Booster(model_file=raw), pickle.loads(pickle.dumps(booster))):
        assert_alike(again.inplace_predict(x), expected, 0)
    assert_alike(bk.Booster.from_bytes(bytes(raw)).predict(x).astype(np.float32), expected)
    blanked = x.assign(email=np.nan) if "size" in columns else x
    assert_alike(xgboost.Booster(model_file=raw).inplace_predict(blanked), expected)


@pytest.mark.parametrize("name", ["user{}@example.com".format, (7_000_000).__add__], ids=["text", "number"])
def test_files_and_pickles_hold_no_ids_of_a_column_that_has_common_categories_too(name):
    numbers = np.where(np.arange(600) % 2, 1000 + np.arange(600), np.arange(600) % 6)
    x = pd.DataFrame({"who": pd.Categorical([name(int(number)) for number in numbers])})
    y = np.minimum(numbers, 9) + np.random.default_rng(0).normal(size=600)
    booster = ours.train({}, ours.DMatrix(x, y), 20)
    raw, expected = booster.save_raw("json"), booster.inplace_predict(x)
    assert np.abs(expected - np.minimum(numbers, 9)).max() < 0.5
    for again in (ours.Booster(model_file=raw), pickle.loads(pickle.dumps(booster.copy()))):
        kept = again.get_categories(export_to_arrow=True).to_arrow()[0][1].to_pylist()
        assert set(kept) & set(x["who"]) == {name(0), name(2), name(4)}
        assert_alike(again.inplace_predict(x), expected, 0)
    assert_alike(bk.Booster.from_bytes(bytes(raw)).predict(x).astype(np.float32), expected)


def test_labels_whose_index_is_a_shuffle_of_the_tables_are_refused():
    shuffled = pd.Series(BINARY).sample(frac=1, random_state=0)
    for attempt in (
        lambda: ours.DMatrix(FRAME, shuffled),
        lambda: ours.DMatrix(X, pd.Series(BINARY), weight=shuffled),
        lambda: ours.DMatrix(FRAME).set_base_margin(shuffled),
        lambda: ours.XGBClassifier().fit(FRAME, BINARY, eval_set=[(FRAME, shuffled)]),
    ):
        with pytest.raises(ours.core.XGBoostError, match=r"index of \w+ in another order"):
            attempt()
    assert (ours.DMatrix(FRAME.loc[shuffled.index], shuffled).get_label() == shuffled).all()


def test_a_frame_that_several_threads_copy_holds_the_values_that_pandas_gives(monkeypatch):
    monkeypatch.setattr("boskage._compat.conversion._CELLS_PER_THREAD", 10)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "double": np.where(rng.random(50) < 0.2, np.nan, rng.normal(size=50)),
            "long": rng.integers(2**62, size=50),
            "nullable": pd.array([None, *range(49)], "Int64"),
            "flag": rng.random(50) < 0.5,
            "half": rng.normal(size=50).astype(np.float16),
        }
    )
    expected = np.column_stack([frame[name].to_numpy(np.float32, na_value=np.nan) for name in frame])
    for nthread in (1, 3):
        matrix = ours.DMatrix(frame, nthread=nthread)
        assert matrix.num_nonmissing() == np.count_nonzero(~np.isnan(expected))
        np.testing.assert_array_equal(matrix.get_data().toarray(), np.nan_to_num(expected))
