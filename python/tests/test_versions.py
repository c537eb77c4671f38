"""The main use of each optional dependency, in ways that its oldest supported release has too."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boskage as bk
import boskage.lightgbm as lgb
import boskage.xgboost as xgb

RNG = np.random.default_rng(0)
COLUMNS = {
    "size": [None if value < 0.1 else value for value in RNG.random(300).tolist()],
    "town": RNG.choice(["ely", "rye", "york"], 300).tolist(),
    "day": pd.date_range("2024", periods=300).to_pydatetime().tolist(),
}
Y = np.array(
    [(size or 0) + (town == "rye") for size, town in zip(COLUMNS["size"], COLUMNS["town"], strict=True)]
)


@pytest.mark.parametrize("container", [pl.DataFrame, pa.table])
def test_every_kind_of_frame_gives_the_same_predictions(container):
    expected = bk.Regressor(n_estimators=30).fit(pd.DataFrame(COLUMNS), Y).predict(pd.DataFrame(COLUMNS))
    assert np.corrcoef(expected, Y)[0, 1] > 0.95
    table = container(COLUMNS)
    np.testing.assert_array_equal(bk.Regressor(n_estimators=30).fit(table, Y).predict(table), expected)


def test_shap_and_sparse_matrices():
    table = scipy.sparse.random(300, 4, 0.5, "csr", random_state=0)
    model = bk.Regressor(n_estimators=5).fit(table, Y)
    explanation = model.shap_explanation(table.toarray())
    np.testing.assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, model.predict(table))


@pytest.mark.parametrize("kind", [bk.Classifier, xgb.XGBClassifier, lgb.LGBMClassifier])
def test_scikit_learns_meta_estimators_pass_missing_values_on(kind):
    x = np.column_stack([np.array(COLUMNS["size"], float), RNG.random(300)])
    y = (~(x[:, 0] < 0.5)).astype(int)
    model = kind(n_estimators=20)
    assert RFE(model, n_features_to_select=1).fit(x, y).support_.tolist() == [True, False]
    for wrapper in (
        GridSearchCV(model, {"max_depth": [1, 2]}, cv=2),
        CalibratedClassifierCV(model, cv=2),
        make_pipeline(StandardScaler(), model),
    ):
        assert wrapper.fit(x, y).score(x, y) > 0.95


def test_a_release_that_is_too_old_is_named(monkeypatch):
    model = bk.Regressor(n_estimators=1).fit([[1], [2]], [1, 2])
    for package in ("shap", "pandas", "polars"):
        monkeypatch.setattr(f"{package}.__version__", "0.9.1")
    with pytest.raises(ImportError, match=r"needs shap 0\.45 or later, but 0\.9\.1 is installed"):
        model.shap_explanation([[1]])
    with pytest.raises(bk.DataError, match=r"needs polars 1\.3 or later"):
        model.predict(pl.DataFrame({"a": [1]}))
    with pytest.warns(UserWarning, match=r"needs pandas 1\.5 or later"):
        bk.Dataset(pd.DataFrame({"a": [1]}), [1])
