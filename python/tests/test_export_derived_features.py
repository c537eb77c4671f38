"""ONNX graphs of models that derive features. test_exchange_exports.py has those of other models."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from awkward_models import calendar_case, case, in_seconds, rows

import boskage as bk


def by_onnx(model, x, path):
    model.save(path, format="onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)

    def as_input(column):
        if column.dtype == object:
            return column.fillna("not a category").to_numpy()
        return in_seconds(column).to_numpy(float, na_value=np.nan)

    columns = {name: as_input(x[name]) for name in x}
    columns["X"] = np.column_stack(list(columns.values()))
    return session.run(["prediction"], {spec.name: columns[spec.name] for spec in session.get_inputs()})[0]


@pytest.mark.parametrize(
    "name", ["plain", "linear leaves", "arithmetic", "vector softmax", "hinge", "calendar"]
)
def test_a_graph_computes_parts_of_dates_and_arithmetic(name, tmp_path):
    booster, x = calendar_case() if name == "calendar" else case(name)
    assert booster.derived_feature_names
    np.testing.assert_allclose(by_onnx(booster, x, tmp_path / "model.onnx"), booster.predict(x), atol=1e-5)


def test_a_blend_without_target_statistics_is_exported(tmp_path):
    x, y = rows(400, seed=0)
    x = x.select_dtypes(["float", "datetime"])
    model = bk.Regressor(effort="high", target_statistics=[]).fit(x, y)
    assert len(json.loads(model.booster_.to_json())["members"]) > 1
    new = rows(200, seed=1)[0][x.columns]
    np.testing.assert_allclose(by_onnx(model, new, tmp_path / "model.onnx"), model.predict(new), atol=1e-5)


def test_unused_free_text_is_no_input(tmp_path):
    x = pd.DataFrame(
        {"size": np.arange(200.0), "review": pd.Series(["all the same words"] * 200, dtype=object)}
    )
    booster = bk.train({"text": ["review"]}, bk.Dataset(x, np.arange(200)), 3)
    np.testing.assert_allclose(by_onnx(booster, x, tmp_path / "model.onnx"), booster.predict(x), rtol=1e-6)
