"""SHAP values. The comparison with brute force is in the Rust tests."""

import numpy as np
import pandas as pd
import pytest
from fitting import fit
from numpy.testing import assert_allclose

import boskage as bk


@pytest.fixture
def apartments(rng):
    x = pd.DataFrame(
        {
            "area": rng.uniform(30, 150, 200),
            "town": rng.choice(["Lund", "Ystad", None], 200),
            "sold": pd.to_datetime("2020") + pd.to_timedelta(rng.integers(99, size=200), "D"),
            "storeys": 1,
        }
    )
    return x, x.area * (1 + (x.town == "Lund"))


@pytest.mark.parametrize(
    ("params", "outputs"),
    [
        ({}, ()),
        ({"linear_tree": True}, ()),
        ({"boosting": "dart"}, ()),
        ({"objective": "quantile", "quantile_alpha": [0.4, 0.5]}, (2,)),
        ({"objective": "softmax", "multi_strategy": "multi_output_tree"}, (3,)),
        ({"objective": "softmax"}, (3,)),
    ],
    ids=str,
)
def test_values_add_up_to_the_margin(table, params, outputs):
    x, y = table
    booster = fit(x, np.digitize(y, [0, 1]) if params.get("objective") == "softmax" else y, **params)
    values, pairs = booster.explain(x[:50]), booster.explain(x[:50], interactions=True)
    assert (values.shape, pairs.shape) == ((50, *outputs, 6), (50, *outputs, 6, 6))
    assert_allclose(values.sum(axis=-1), booster.predict(x[:50], "margin"), atol=1e-12)
    assert_allclose(pairs.sum(axis=-1), values, atol=1e-12)
    assert_allclose(
        booster.explain(x, rounds=3).sum(axis=-1), booster.predict(x, "margin", rounds=3), atol=1e-12
    )
    assert booster.explain(x[:0]).shape == (0, *outputs, 6)


def test_columns_are_in_the_order_of_training(apartments):
    x, y = apartments
    model = bk.Regressor(n_estimators=10).fit(x, y)
    values = model.explain(x)
    assert (model.explain(x.iloc[:, ::-1].assign(spare=0)) == values).all()
    assert abs(values[:, :4]).mean(axis=0).argsort().tolist() == [3, 2, 1, 0]


def test_the_bias_includes_the_background_and_the_offset(table, rng):
    (x, y), offset = table, rng.normal(size=600)
    model = bk.Regressor(n_estimators=10).fit(x, y, offset=offset)
    background_mean = model.predict(x[:20], offset=np.zeros(20)).mean()
    assert_allclose(model.explain(x, background=x[:20], offset=offset)[:, -1], background_mean + offset)
    with pytest.raises(bk.DataError, match="trained with an offset"):
        model.explain(x)
    with pytest.raises(bk.DataError, match=r"background: .* 2 columns"):
        model.explain(x, background=x[:, :2], offset=offset)


@pytest.mark.filterwarnings("ignore:::shap")
def test_the_plots_of_shap_accept_the_explanation(apartments, pyplot):
    import shap

    x, y = apartments
    explanation = bk.Regressor(n_estimators=10).fit(x, y).shap_explanation(x.iloc[:, ::-1])
    assert explanation.feature_names == list(x)
    assert explanation.display_data[:, 1].tolist() == x.town.fillna("missing").tolist()
    assert explanation.display_data[0, 2] == str(x.sold[0])
    for plot, part in [
        (shap.plots.bar, explanation),
        (shap.plots.beeswarm, explanation),
        (shap.plots.scatter, explanation[:, "area"]),
        (shap.plots.scatter, explanation[:, "town"]),
        (shap.plots.waterfall, explanation[0]),
    ]:
        pyplot.figure()
        plot(part, show=False)
    assert any("town" in label.get_text() for ax in pyplot.gcf().axes for label in ax.get_yticklabels())


@pytest.mark.filterwarnings("ignore:::shap")
def test_the_explanation_of_classes_is_indexed_by_their_names(apartments, pyplot):
    import shap

    x, y = apartments
    model = bk.Classifier(n_estimators=10).fit(x, np.array(["low", "mid", "top"])[np.digitize(y, [80, 160])])
    top = model.shap_explanation(x)[:, :, "top"]
    assert_allclose(top.values.sum(axis=1) + top.base_values, model.decision_function(x)[:, 2])
    shap.plots.waterfall(top[0], show=False)
