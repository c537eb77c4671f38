"""Our models, loaded by the real XGBoost, LightGBM, ONNX Runtime, shap and Treelite."""

import json
import pickle
import re
from pathlib import Path

import lightgbm as lgb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from peers import (
    XGBOOST,
    as_codes,
    assert_close,
    assert_like_lightgbm,
    assert_like_xgboost,
    dataset,
    frame,
    imported,
    labels,
    matrix,
    numbers,
    on_thresholds,
    since_xgboost,
    train_lightgbm,
    train_xgboost,
)

import boskage as bk
import boskage.xgboost

FORMATS = ["xgboost", "lightgbm", "onnx"]
LEVELS = {"quantile_alpha": [0.45, 0.5, 0.55]}
PLAIN = [
    *("squared_error", "absolute_error", "mape", "huber", "pseudo_huber", "fair"),
    *("poisson", "gamma", "tweedie", "cox", "aft", "logistic", "logistic_raw", "focal", "softmax"),
    *("lambdarank", "lambdarank_map", "pairwise", "rank_xendcg"),
]
# Each objective, with the formats that cannot express its link.
OBJECTIVES = [
    *((objective, {}, []) for objective in PLAIN),
    pytest.param("quantile", {}, [], marks=since_xgboost(2, 0)),
    pytest.param("expectile", {}, [], marks=since_xgboost(3, 3)),
    ("squared_log_error", {}, ["xgboost", "lightgbm"]),
    ("one_vs_all", {}, ["xgboost", "lightgbm"]),
    ("cross_entropy_lambda", {}, ["xgboost"]),
    ("hinge", {}, ["lightgbm"]),
    ("softmax_class", {}, ["lightgbm"]),
    pytest.param("quantile", LEVELS, ["lightgbm"], marks=since_xgboost(3, 4)),
    pytest.param("expectile", LEVELS, ["lightgbm"], marks=since_xgboost(3, 4)),
]


def train(x, y, rounds=6, **params):
    data = dataset(x, y, params.get("objective", ""))
    return bk.train({"max_depth": 3, "learning_rate": 0.3, **params}, data, rounds)


@pytest.fixture
def export(tmp_path):
    """Saves a model, and opens it in the format's own library."""

    def export(booster, format, name="model.json"):
        path = str(tmp_path / name)
        booster.save(path, format)
        if format == "xgboost":
            return xgb.Booster({"nthread": 1}, model_file=path)
        if format == "lightgbm":
            return lgb.Booster(model_file=path)
        onnx.checker.check_model(onnx.load(path, "protobuf"), full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(path, options)

    return export


def feed(session, x):
    if session.get_inputs()[0].name == "X":
        return {"X": np.asarray(x, dtype=np.float64)}
    return {
        graph_input.name: x[graph_input.name].astype(object).fillna("").to_numpy(dtype=object)
        if graph_input.type == "tensor(string)"
        else x[graph_input.name].to_numpy(dtype=np.float64, na_value=np.nan)
        for graph_input in session.get_inputs()
    }


@pytest.fixture
def check(export, tmp_path):
    """Asserts that an export predicts as the model does, both in its library and when imported again."""

    def check(booster, format, x, explains=True):
        if isinstance(x, np.ndarray) and booster.importance("count").any():
            x = on_thresholds(booster, x, np.float32 if format == "xgboost" else np.float64)
            # LightGBM reads them as 0.
            x = np.where(abs(x) < 1e-34, 0, x) if format == "lightgbm" else x
        peer = export(booster, format)
        if format == "onnx":
            predictions, margins = peer.run(["prediction", "margin"], feed(peer, x))
            assert (predictions.shape, margins.shape) == (
                booster.predict(x).shape,
                booster.predict(x, "margin").shape,
            )
            assert_close(predictions, booster.predict(x))
            assert_close(margins, booster.predict(x, "margin"))
            return
        (assert_like_xgboost if format == "xgboost" else assert_like_lightgbm)(booster, peer, x, explains)
        assert_close(bk.load(tmp_path / "model.json").predict(x), booster.predict(x))

    return check


@pytest.mark.parametrize(("objective", "params", "lacking"), OBJECTIVES)
def test_every_objective_predicts_and_explains_alike_or_is_refused(
    objective, params, lacking, check, tmp_path
):
    x, signal = numbers()
    booster = train(x, labels(signal, objective), objective=objective, **params)
    for format in FORMATS:
        if format in lacking:
            with pytest.raises(bk.ParameterError, match=f"its objective {objective} .*export to ONNX"):
                booster.save(tmp_path / "refused", format)
            assert not (tmp_path / "refused").exists()
        else:
            check(booster, format, x)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "params",
    [
        {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"boosting": "forest", "learning_rate": 1},
        {"num_parallel_tree": 2, "subsample": 0.6},
        {"multi_strategy": "multi_output_tree"},
        {"max_depth": 12, "min_child_weight": 0.5},
        {"min_split_gain": 1e9},
        {"rounds": 0},
    ],
    ids=["dart", "forest", "parallel", "vector leaves", "deep", "stumps", "no trees"],
)
def test_every_form_of_tree(format, params, check):
    x, signal = numbers()
    check(train(x, labels(signal, "softmax"), objective="softmax", **params), format, x)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("objective", ["squared_error", "logistic"])
def test_several_targets(format, objective, check):
    x, signal = numbers()
    check(train(x, labels(np.column_stack([signal, x[:, 1]]), objective), objective=objective), format, x)


@pytest.mark.parametrize("format", FORMATS)
def test_only_the_best_rounds_are_written(format, check):
    x, y = numbers()
    booster = train(x, y, 100, learning_rate=1, early_stopping_rounds=3, validation_fraction=0.3)
    assert booster.best_rounds < booster.rounds
    check(booster, format, x)


@pytest.mark.parametrize("format", FORMATS)
def test_an_extreme_intercept_and_a_split_of_missing_values_from_all_others(format, check):
    x, _ = numbers()
    booster = train(x, np.isnan(x[:, 0]), objective="logistic", base_score=20)
    assert np.isinf(booster.to_frame()["threshold"]).any()
    check(booster, format, np.vstack([x, np.full((1, 4), 3e38)]))


@pytest.mark.parametrize("format", [pytest.param("xgboost", marks=since_xgboost(3, 1)), "lightgbm", "onnx"])
@pytest.mark.parametrize("max_cat_to_onehot", [1, 100])
def test_categories_are_written_with_their_names(format, max_cat_to_onehot, check):
    x, y = frame()
    booster = train(x, y, max_cat_to_onehot=max_cat_to_onehot, cat_smooth=1)
    check(booster, format, x)
    if format != "xgboost":
        renamed = {
            "town": x["town"].cat.rename_categories({"york": "oslo"}),
            "size": x["size"].cat.rename_categories({3: 5}),
        }
        check(booster, format, x.assign(**renamed))


@pytest.mark.parametrize("format", FORMATS)
def test_whole_numbers_in_an_array_stay_the_categories_that_they_are(format, export):
    x, y = frame()
    codes = as_codes(x) * [1, 40, 3]
    booster = bk.train({"cat_smooth": 1}, bk.Dataset(codes, y, categorical=[1, 2]), 6)
    peer = export(booster, format)
    codes[::3, 1], codes[::5, 2] = 41, 1000
    predict = {"xgboost": "inplace_predict", "lightgbm": "predict"}.get(format)
    theirs = getattr(peer, predict)(codes) if predict else peer.run(["prediction"], {"X": codes})[0]
    assert_close(booster.predict(codes), theirs)


@pytest.mark.parametrize("format", [pytest.param("xgboost", marks=since_xgboost(3, 1)), "lightgbm", "onnx"])
@pytest.mark.parametrize("columns", [["age"], ["age", "town"]])
def test_rare_and_unused_categories_stay_out_of_an_export(format, columns, export, tmp_path):
    x, y = frame()
    emails = [f"user{row}@example.com" for row in range(len(x))]
    x["town"] = pd.Categorical(np.where(np.arange(len(x)) % 50, x["town"], emails))
    x = x[columns].assign(email=pd.Categorical(emails))
    booster = train(x, y)
    peer, content = export(booster, format), (tmp_path / "model.json").read_bytes()
    assert b"example" not in content
    assert ",".join(map(str, b"example")).encode() not in content
    if format == "onnx":
        assert_close(booster.predict(x), peer.run(["prediction"], feed(peer, x))[0])
        return
    assert_close(booster.predict(x), bk.Booster.from_bytes(content).predict(x))
    known = x
    if format == "xgboost" and "town" in columns:
        towns = json.loads(booster.to_json())["features"][1]["categories"]
        known = x.assign(town=x["town"].cat.set_categories(towns), email=np.nan)
    assert_close(booster.predict(x), peer.predict(matrix(known) if format == "xgboost" else known))


def test_onnx_keeps_the_rule_for_unknown_categories(check, export):
    x, y = frame()
    new = x.assign(town=x["town"].cat.rename_categories({"york": "oslo"}))
    check(train(x, y, unknown_category="unlisted"), "onnx", new)
    strict = train(x, y, unknown_category="error")
    check(strict, "onnx", x)
    session = export(strict, "onnx")
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, feed(session, new))


@pytest.mark.parametrize("objective", ["squared_error", "softmax"])
def test_linear_leaves(objective, check):
    x, signal = numbers()
    y, params = labels(signal, objective), {"objective": objective, "linear_tree": True}
    far = np.vstack([x, 30 * x])
    check(train(x, y, **params), "onnx", far)
    check(
        train(x, y, **params, linear_extrapolation=np.inf, max_delta_step=0), "lightgbm", far, explains=False
    )
    x, signal = frame()
    check(train(x, labels(signal, objective), **params), "onnx", x)


def test_offsets_are_an_input_of_onnx_and_the_base_margin_of_xgboost(export, check):
    x, signal = numbers()
    y, offset = labels(signal, "poisson"), x[:, 1] / 3
    booster = bk.train({"objective": "poisson"}, bk.Dataset(x, y, offset=offset), 6)
    x = x.astype(np.float32).astype(np.float64)
    ours = booster.predict(x, offset=offset)
    assert_close(ours, export(booster, "onnx").run(["prediction"], {"X": x, "offset": offset})[0])
    assert_close(ours, export(booster, "xgboost").predict(xgb.DMatrix(x, base_margin=offset)))
    check(train(x, y, objective="poisson", offset_column=1), "onnx", pd.DataFrame(x))


def test_onnx_takes_times_as_seconds_and_any_names(export):
    x, y = frame()
    seconds = 1.7e9 + np.argsort(np.argsort(y))
    x = x.rename(columns={"age": "prediction"}).assign(when=pd.to_datetime(seconds, unit="s"))
    booster = train(x, y)
    session = export(booster, "onnx")
    assert_close(booster.predict(x), session.run(["prediction_"], feed(session, x.assign(when=seconds)))[0])


def test_xgboost_gets_ubjson_where_it_expects_it(export, tmp_path):
    x, y = frame() if XGBOOST >= (3, 1) else numbers()
    booster = train(x, y)
    assert_like_xgboost(booster, export(booster, "xgboost", "model.ubj"), x)
    booster.save(tmp_path / "model.json", "xgboost")
    assert bk.load(tmp_path / "model.ubj").to_bytes() == bk.load(tmp_path / "model.json").to_bytes()


def test_models_pass_between_the_other_libraries(check, export):
    x, signal = numbers()
    for format in FORMATS:
        check(imported(train_xgboost(x, signal)), format, x)
        check(imported(train_lightgbm(x, labels(signal, "multi"), objective="multiclassova")), format, x)
    for format in ("lightgbm", "onnx"):
        for params in ({"reg_sqrt": True}, {"zero_as_missing": True}, {"linear_tree": True}):
            check(
                imported(train_lightgbm(x, signal, **params)), format, x, explains="linear_tree" not in params
            )
    peer = train_xgboost(x, signal)
    rows = on_thresholds(imported(peer), x)
    assert_close(export(imported(peer), "xgboost").predict(matrix(rows)), peer.predict(matrix(rows)))


@since_xgboost(3, 3)
@pytest.mark.parametrize("format", ["xgboost", "onnx"])
def test_stacked_expectiles_are_written_again(format, check):
    x, y = numbers()
    check(
        imported(train_xgboost(x, y, objective="reg:expectileerror", expectile_alpha=[0.1, 0.5, 0.9])),
        format,
        x,
    )


def test_categories_may_be_any_numbers_in_lightgbm_and_onnx(check):
    x, y = frame()
    x["size"] = x["size"].cat.rename_categories([-5, 0.5, 10**12, 3, 2])
    for format in ("lightgbm", "onnx"):
        check(train(x, y, cat_smooth=1), format, x)


def test_the_other_libraries_continue_training_from_an_export(export):
    x, signal = numbers()
    y = labels(signal, "tweedie")
    booster = train(x, y, objective="tweedie", tweedie_variance_power=1.2)
    longer = xgb.train({"nthread": 1}, matrix(x, y), 3, xgb_model=export(booster, "xgboost"))
    assert imported(longer).params["tweedie_variance_power"] == 1.2
    for model in (
        longer,
        train_lightgbm(x, y, 3, init_model=export(booster, "lightgbm"), objective="tweedie"),
    ):
        assert imported(model).rounds == 9
        assert abs(imported(model).predict(x) - y).mean() < abs(booster.predict(x) - y).mean()


@pytest.mark.parametrize("format", FORMATS)
def test_a_classifier_keeps_its_classes(format, tmp_path):
    x, signal = numbers()
    model, path = (
        bk.Classifier(n_estimators=5).fit(x, np.array(["b", "c", "a"])[labels(signal, "multi")]),
        tmp_path / "m",
    )
    model.save(path, format)
    if format == "onnx":
        assert json.loads(onnx.load(path).metadata_props[0].value)["classes"] == ["a", "b", "c"]
    else:
        assert (bk.Classifier.load(path).predict(x) == model.predict(x)).all()


@pytest.mark.parametrize("density", [0.3, 0.7, 0.97])
def test_xgboost_agrees_on_the_sparse_table_of_training(density, export):
    x = scipy.sparse.random(400, 4, density, format="csr", random_state=0, dtype=np.float32)
    booster = bk.Booster.from_bytes(train(x, x @ np.arange(4.0)).to_bytes())
    assert_like_xgboost(booster, export(booster, "xgboost"), x)


@pytest.mark.parametrize("way", ["pickle", "file", "continued file"])
def test_a_stored_model_remembers_a_sparse_table_that_has_negative_entries(way, export, tmp_path):
    def stored(x):
        booster = train(x, y)
        if way == "pickle":
            return pickle.loads(pickle.dumps(booster))
        if way == "continued file":
            booster = bk.train({}, bk.Dataset(x, y), 3, init_model=booster)
        booster.save(tmp_path / "model.bsk")
        return bk.load(tmp_path / "model.bsk")

    x, y = numbers()
    x[abs(x) < 0.4] = 0
    filled = scipy.sparse.csr_matrix(np.nan_to_num(x), dtype=np.float32)
    booster = stored(filled)
    assert_close(booster.predict(filled), export(booster, "xgboost").predict(matrix(filled)))
    with pytest.raises(bk.ParameterError, match=r"sparse table, and tells its absent entries in column \d"):
        export(stored(scipy.sparse.csr_matrix(x)), "xgboost")


@pytest.mark.parametrize("seed", range(4))
def test_hinge_labels_at_a_margin_of_zero_are_the_same_everywhere(seed, export):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 3)).round()
    y = x[:, 0] + rng.normal(size=200) > -0.5
    booster = bk.train({"objective": "hinge", "reg_lambda": 0}, bk.Dataset(x, y), 10)
    assert (export(booster, "xgboost").inplace_predict(x) == booster.predict(x)).all()
    for model in (
        booster,
        imported(train_xgboost(x, y, 10, objective="binary:hinge", reg_lambda=0, eta=0.1)),
    ):
        predictions, margins = export(model, "onnx").run(None, {"X": x})
        assert (predictions == model.predict(x)).all()
        assert (margins == model.predict(x, "margin")).all()


@pytest.mark.parametrize("far", [np.inf, 1e300])
def test_values_beyond_float32_stay_apart_in_xgboost(far, export):
    x = np.array([[-far], [0], [far]]).repeat(20, axis=0)
    booster = train(x, np.repeat([1.0, 5, 9], 20))
    assert_close(booster.predict(x), export(booster, "xgboost").inplace_predict(x))


def with_missing_number(number):
    x, y = numbers()
    x = np.nan_to_num(x, nan=number).astype(np.float32)
    model = boskage.xgboost.XGBRegressor(missing=number, n_estimators=4, max_depth=3).fit(x, y)
    return bk.Booster.from_bytes(bytes(model.get_booster().save_raw())), x


@pytest.mark.parametrize(
    ("number", "format"), [(-999, "onnx"), (-999.9, "onnx"), (0, "onnx"), (0, "lightgbm")]
)
def test_missing_numbers_stay_missing(number, format, check):
    booster, x = with_missing_number(number)
    check(booster, format, x.astype(np.float64))


ODD_TEXT = ["price [USD]", 'say "hi"', "a\\n", "a\nb\tc", " größe ", "x<=1, {y}: z", "=", "\u2028😀"]


@pytest.mark.parametrize("format", FORMATS)
def test_odd_names_categories_and_classes_stay_what_they_are(format, export, tmp_path):
    codes = np.random.default_rng(0).integers(len(ODD_TEXT), size=(400, len(ODD_TEXT)))
    x = pd.DataFrame(codes.astype(float), columns=ODD_TEXT)
    x[ODD_TEXT[0]] = pd.Categorical.from_codes(codes[:, 0], ODD_TEXT)
    y = np.array(["a\x1b", 'b"\n', "é"])[(codes[:, 0] + codes[:, 3] // 4) % 3]
    model = bk.Classifier(n_estimators=5).fit(x, y)
    peer = export(model.booster_, format)
    if format == "onnx":
        assert_close(peer.run(["prediction"], feed(peer, x))[0], model.predict_proba(x))
        return
    if format == "xgboost":
        assert peer.feature_names == ODD_TEXT
    else:
        assert_close(peer.predict(x), model.predict_proba(x))
    again = bk.Classifier.load(tmp_path / "model.json")
    assert again.booster_.feature_names == ODD_TEXT
    assert (again.predict(x) == model.predict(x)).all()


def test_a_control_character_reaches_xgboost_in_ubjson(export):
    x, y = numbers()
    booster = train(pd.DataFrame({"a\x1bb": x[:, 1]}), y)
    assert export(booster, "xgboost", "model.ubj").feature_names == ["a\x1bb"]


def refused_models():
    x, y = numbers()
    table, signal = frame()
    both, dates = ("xgboost", "lightgbm"), pd.to_datetime(y, unit="D")
    yield train(x, y, linear_tree=True), ["xgboost"], "linear leaves"
    yield train(x, y, linear_tree=True), ["lightgbm"], "linear_extrapolation=inf"
    yield train(x, y, offset_column=1), both, "offset from column 1"
    yield bk.train({}, bk.Dataset(x, y, offset=y / 2), 1), ["lightgbm"], "needs offsets"
    yield train(pd.DataFrame({"day": dates}), y), both, '"day" holds dates'
    yield train(1.7e9 + y[:, None], y), ["xgboost"], "float32 cannot tell apart"
    yield train(x, y * 1e40), ["xgboost", "onnx"], "float32"
    yield (
        train(x, labels(y, "multi") + 1, objective="softmax_class"),
        ["xgboost"],
        "labels that are not 0, 1, 2",
    )
    yield train(x, np.exp(x[:, 1:3]), objective="poisson"), ["lightgbm"], "several targets"
    yield bk.train({"cat_smooth": 0}, bk.Dataset(x, x[:, 2], categorical=[2]), 1), both, "category -3"
    yield (
        train(table.assign(size=table["size"].cat.rename_categories({3: 0.5})), signal),
        ["xgboost"],
        "whole numbers",
    )
    yield train(table, signal, unknown_category="unlisted"), ["lightgbm"], "separates missing values"
    yield train(pd.DataFrame({"a b": y, "a_b": y}), y), ["lightgbm"], 'named "a_b"'
    yield imported(train_lightgbm(x, y, zero_as_missing=True)), ["xgboost"], "zeros of column"
    yield with_missing_number(-999)[0], both, "takes -999 in column 0 for a missing value"
    yield train(x * 1e-50, y), both, "train on its logarithm"
    yield train(pd.DataFrame({"a\x1bb": y}), y), ["xgboost"], "control character"
    yield train(pd.DataFrame({"a\0b": y}), y), ["xgboost"], "NUL"


def test_what_a_format_cannot_express_is_refused_with_the_reason(tmp_path):
    for booster, formats, reason in refused_models():
        for format in formats:
            with pytest.raises(bk.ParameterError, match=f"cannot export the model to .*{reason}"):
                booster.save(tmp_path / "model", format)
    with pytest.raises(bk.ParameterError, match="must be boskage, xgboost, lightgbm, onnx, sql or c"):
        booster.save(tmp_path / "model", "catboost")
    assert not list(tmp_path.iterdir())


def test_the_recipes_of_the_manual_work(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    manual = (root / "docs/exchange.md").read_text(encoding="utf-8")
    recipes = re.findall(r"```python\n(.*?)```", manual[manual.index("## Recipes") :], re.DOTALL)
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(recipes), names)
    model, x = names["model"], names["X"]
    assert_close(model.explain(x)[:, :-1], names["shap_values"])
    assert_close(model.predict(x), names["by_treelite"])
    assert_close(model.predict(x), names["by_onnx"])

    days = pd.Series(pd.date_range("2024-01-01", periods=60)).mask(lambda all: all.index == 7)
    x = pd.DataFrame({"day": days, "zoned": days.dt.tz_localize("Asia/Tokyo"), "age": days - days[0]})
    x = x.assign(date=days.dt.date, arrow=days.astype("date32[pyarrow]"))
    for times in x:
        rows = x[[times]].assign(kind=["a", None] * 30)
        model = bk.Regressor(n_estimators=5).fit(rows, np.arange(60))
        model.save("times.onnx", format="onnx")
        session = names["onnxruntime"].InferenceSession("times.onnx")
        for some in (rows, rows.iloc[[7]]):
            assert_close(model.predict(some), names["predict_by_onnx"](session, some))


@pytest.mark.parametrize("format", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("objective", ["squared_error", "pseudo_huber", "logistic", "softmax", "pairwise"])
def test_shap_and_treelite_read_both_formats(format, objective, export, tmp_path):
    import shap
    import treelite

    x, signal = numbers()
    x = np.nan_to_num(x).astype(np.float32)
    booster = train(x, labels(signal, objective), objective=objective)
    # With a background, shap walks the trees itself, but adds up LightGBM's classes.
    background = None if (format, objective) == ("lightgbm", "softmax") else x[:20]
    explainer = shap.TreeExplainer(export(booster, format), background)
    ours = booster.explain(x, background=background)[..., :-1]
    assert_close(np.moveaxis(ours, 1, -1), explainer.shap_values(x))
    compiled = getattr(treelite.frontend, f"load_{format}_model")(tmp_path / "model.json")
    assert_close(booster.predict(x), treelite.gtil.predict(compiled, x, nthread=1))
