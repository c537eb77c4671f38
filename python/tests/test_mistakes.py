"""Common mistakes get a warning or an error that says how to fix them, and correct calls get neither."""

import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.inspection import permutation_importance
from sklearn.multiclass import OneVsRestClassifier

import boskage as bk

X = pd.DataFrame({"tenure": np.arange(60.0), "bill": np.arange(60.0) % 7})
Y = pd.Series(np.arange(60) // 30, name="churn")
X_WITH_TARGET = X.assign(churn=Y)
ESTIMATORS = [bk.Classifier, bk.Regressor]


@pytest.mark.parametrize(
    "call",
    [
        lambda: bk.Dataset(X_WITH_TARGET, Y),
        lambda: bk.Dataset(X_WITH_TARGET, X_WITH_TARGET[["churn"]]),
        lambda: bk.Dataset(pl.from_pandas(X_WITH_TARGET), pl.from_pandas(Y)),
        lambda: bk.Dataset.from_batches(lambda: [(X_WITH_TARGET, Y), (X_WITH_TARGET, Y)]),
        lambda: (
            bk.Classifier(n_estimators=2)
            .fit(X_WITH_TARGET, Y, X_val=X_WITH_TARGET, y_val=Y)
            .score(X_WITH_TARGET, Y)
        ),
        lambda: (
            bk.Regressor(n_estimators=2)
            .fit(X_WITH_TARGET, Y, X_val=X_WITH_TARGET, y_val=Y)
            .score(X_WITH_TARGET, Y)
        ),
        lambda: bk.Ranker(n_estimators=2).fit(X_WITH_TARGET, Y, group=X.bill),
    ],
)
def test_a_target_among_the_columns_gets_one_warning(call):
    with pytest.warns(UserWarning, match='column "churn", which is also the name of y') as caught:
        call()
    assert [warning.filename for warning in caught] == [__file__]


def test_a_target_with_another_name_or_none_gets_no_warning():
    bk.Dataset(X_WITH_TARGET, Y.rename("next_month"))
    bk.Dataset(pd.DataFrame(X.to_numpy()), Y.rename(0))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_estimator_warns_if_only_one_side_has_names(estimator):
    matrix, row = X.to_numpy(), {"tenure": 1, "bill": 2}
    named, unnamed = (estimator(n_estimators=2).fit(table, Y) for table in (X, matrix))
    with_names = [X, row, [row], pl.from_pandas(X), pa.table(X), X.to_records(index=False)]
    without_names = [matrix, matrix.tolist(), pd.DataFrame(matrix)]
    for model, matching, mismatched, message in [
        (named, with_names, without_names, "X does not have valid feature names, but .* fitted with "),
        (unnamed, without_names, with_names, "X has feature names, but .* fitted without "),
    ]:
        for table in matching:
            model.predict(table)
        for table in mismatched:
            labels = Y[: len(model.booster_.predict(table))]
            with pytest.warns(UserWarning, match=message) as caught:
                model.predict(table), model.explain(table), model.score(table, labels)
            assert [warning.filename for warning in caught] == [__file__] * 3
    with pytest.warns(UserWarning, match="background does not have"):
        named.explain(X, background=matrix)


@pytest.mark.parametrize("labels", [[10, 20], ["0", "1"], ["a", 1]])
def test_the_training_table_never_gets_a_warning_about_names(labels, tmp_path):
    frame = X.set_axis(labels, axis=1)
    model = bk.Regressor(n_estimators=2).fit(frame, Y)
    model.save(tmp_path / "model.bsk")
    assert (model.predict(frame) == bk.Regressor.load(tmp_path / "model.bsk").predict(frame)).all()


def test_meta_estimators_raise_no_warning_about_names():
    model = bk.Classifier(n_estimators=2)
    for outer in [
        BaggingClassifier(model, n_estimators=2),
        CalibratedClassifierCV(model, cv=2),
        OneVsRestClassifier(model),
        RFE(model, n_features_to_select=1),
        StackingClassifier([("trees", model)], model, cv=2),
    ]:
        outer.fit(X, Y).predict(X)
    permutation_importance(model.fit(X, Y), X, Y, n_repeats=1)


def test_a_regressor_does_not_load_a_model_of_text_classes(tmp_path):
    path = tmp_path / "model.bsk"
    bk.Classifier(n_estimators=2).fit(X, Y.map({0: "no", 1: "yes"})).save(path)
    with pytest.raises(bk.ModelFileError, match=r"\['no', 'yes'\], which is no Regressor.*Classifier\.load"):
        bk.Regressor.load(path)
    bk.Regressor(objective="logistic", n_estimators=2).fit(X, Y).save(path)
    bk.Regressor.load(path)


@pytest.mark.parametrize(
    ("name", "format"),
    [("m.json", "xgboost"), ("m.ubj", "xgboost"), ("m.TXT", "lightgbm"), ("m.onnx", "onnx")],
)
def test_a_file_name_that_suggests_another_format_requires_an_explicit_format(name, format, tmp_path):
    path, models = tmp_path / name, [estimator(n_estimators=2).fit(X, Y) for estimator in ESTIMATORS]
    for model in [*models, models[0].booster_]:
        with pytest.raises(bk.ParameterError, match=f'pass format="{format}"'):
            model.save(path)
    with pytest.raises(bk.ParameterError, match=r"end it in \.bsk"):
        bk.Checkpoint(path)
    assert not path.exists()
    models[1].save(path, format="boskage")
    assert path.read_bytes() == models[1].booster_.to_bytes()


def test_a_list_of_dictionaries_is_a_table():
    frame = X.assign(plan=["a", "b", None] * 20, since=pd.date_range("2024-01-01", periods=60))
    rows = frame.to_dict("records")
    booster, from_rows = (bk.train({}, bk.Dataset(table, Y), 3) for table in (frame, rows))
    assert from_rows.to_bytes() == booster.to_bytes()
    rows[1] = {"spare": [], **dict(reversed(rows[1].items()))}
    assert (booster.predict(rows) == booster.predict(frame)).all()
    assert booster.predict(rows[:1]) == booster.predict(rows[0])
    with pytest.raises(bk.DataError, match='row 0 lacks the key "spare"'):
        bk.Dataset(rows, Y)
    del rows[2]["tenure"]
    with pytest.raises(bk.DataError, match='row 2 lacks the key "tenure"'):
        booster.predict(rows)
    with pytest.raises(bk.DataError, match="row 1 must be a dictionary"):
        booster.predict([rows[0], [1, 2, 3, 4]])


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit(X, Y).predict(X.iloc[0]), r"one row is X\.iloc\[\[0\]\]"),
        (lambda model: model.fit(X.tenure, Y), r'one column is X\[\["name"\]\]'),
        (lambda model: model.fit(X_WITH_TARGET, "churn"), "y must be the values, not a column's name"),
        (lambda model: model.fit("churn.csv", Y), "X must be a table, not a path"),
        (lambda model: model.fit(Path("churn.csv"), Y), "X must be a table, not a path"),
        (lambda model: model.fit(X, Y, eval_set=[(X, Y)]), "pass X_val and y_val"),
        (lambda model: model.fit(X, Y, early_stopping_rounds=5), "give it to the constructor"),
        (lambda model: type(model)(enable_categorical=True), "enable_categorical is not needed"),
    ],
)
def test_an_error_names_the_mistake(estimator, call, message):
    with pytest.raises(bk.Error, match=message):
        call(estimator(n_estimators=2))
    assert "eval_set" not in inspect.signature(estimator.fit).parameters


def test_a_saved_index_gives_a_warning_and_is_found_by_the_command(tmp_path):
    pd.DataFrame({"x": np.arange(40) % 7}).to_csv(tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    with pytest.warns(UserWarning, match='"Unnamed: 0", which is probably an index'):
        model = bk.Regressor(n_estimators=5).fit(rows, np.arange(40))
    model.save(tmp_path / "model.bsk")
    command = [sys.executable, "-m", "boskage", "predict", "model.bsk", "rows.csv", "--output=answers.csv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "answers.csv")["prediction"], model.predict(rows))


def test_an_empty_list_of_rows_gets_empty_predictions():
    model = bk.Classifier(n_estimators=2).fit({"x": [1, 2, 3], "kind": ["a", "b", "a"]}, ["no", "yes", "no"])
    assert model.predict([]).shape == (0,)
    assert model.predict_proba([]).shape == (0, 2)
