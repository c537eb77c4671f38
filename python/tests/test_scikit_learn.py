"""The estimators inside scikit-learn's tools."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import boskage as bk


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@parametrize_with_checks([bk.Classifier(), bk.Regressor()])
def test_the_estimator_checks(estimator, check):
    # These checks fit many times, so skip the pilot cross-validation, which they do not depend on.
    if check.func.__name__.endswith(("_train", "_data_not_an_array")):
        estimator = clone(estimator).set_params(n_estimators=30)
    check(estimator)


def test_a_grid_search_over_a_pipeline_finds_the_deeper_trees(table):
    x, y = table
    pipeline = make_pipeline(StandardScaler(), bk.Classifier(n_estimators=40))
    search = GridSearchCV(pipeline, {"classifier__max_depth": [1, 5]}, scoring="roc_auc", cv=3).fit(x, y > 0)
    assert search.best_params_ == {"classifier__max_depth": 5}


class Shifted(bk.Regressor):
    """Its `alpha` is its own, though XGBoost has a parameter of that name."""

    def __init__(self, alpha=0.0, *, scaler=None, n_estimators=2):
        super().__init__(n_estimators=n_estimators)
        self.alpha, self.scaler = alpha, scaler

    def predict(self, X):
        return super().predict(X) + self.alpha


def test_a_search_tunes_the_parameters_that_a_subclass_adds(table):
    search = GridSearchCV(Shifted(), {"alpha": [9, 0, -9]}, scoring="r2", cv=2)
    assert search.fit(*table).best_params_ == {"alpha": 0}
    model = Shifted().set_params(scaler__with_std=False, scaler=StandardScaler(), alpha=2, eta=0.3)
    assert (model.alpha, model.reg_alpha, model.learning_rate, model.scaler.with_std) == (2, None, 0.3, False)
    with pytest.raises(bk.ParameterError, match="alpha is 2, which has no parameters"):
        model.set_params(alpha__size=1)
    with pytest.raises(bk.ParameterError, match="scalar__with_std"):
        model.set_params(scalar__with_std=True)


def test_only_string_column_labels_become_feature_names(table):
    x, y = table
    numbered, model = pd.DataFrame(x, columns=[10, 20, 30, 40, 50]), bk.Regressor(n_estimators=2)
    assert model.fit(numbered.rename(columns=str), y).feature_names_in_.tolist() == list(map(str, numbered))
    for container in (numbered, numbered.rename(columns={10: "a"}), dict(numbered.items())):
        assert not hasattr(model.fit(container, y), "feature_names_in_")
    selector = SelectFromModel(model, max_features=1).fit(numbered, y)
    assert selector.transform(numbered).shape == (600, 1)


@pytest.mark.usefixtures("routing")
def test_a_pipeline_transforms_the_validation_rows(table):
    x, y = 1000 * table.x + 5000, table.y
    model = bk.Regressor(n_estimators=10).set_fit_request(X_val=True, y_val=True)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", model)], transform_input=["X_val"])
    pipeline.fit(x[:400], y[:400], X_val=x[400:], y_val=y[400:])
    errors = pipeline.predict(x[400:]) - y[400:]
    assert model.booster_.history["valid"]["rmse"][-1] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.usefixtures("routing")
def test_weights_and_offsets_are_routed_to_fit_and_score(table, rng):
    (x, y), given = table, {"sample_weight": rng.uniform(size=600), "offset": rng.normal(size=600)}
    wanted = dict.fromkeys(given, True)
    model = bk.Regressor(n_estimators=10).set_fit_request(**wanted).set_score_request(**wanted)
    scores = cross_validate(model, x, y, cv=KFold(2), params=given)["test_score"]
    first, second = (
        {name: values[half] for name, values in given.items()} for half in np.split(np.arange(600), 2)
    )
    assert scores[1] == model.fit(x[:300], y[:300], **first).score(x[300:], y[300:], **second)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.7]])
def test_calibration_corrects_an_overconfident_classifier(table, rng, cuts):
    x, y = table.x, np.array(["a", "b", "c"])[np.digitize(table.y + rng.normal(size=600), cuts)]
    model = bk.Classifier(learning_rate=1, n_estimators=30)
    raw_loss, calibrated_loss = [
        log_loss(y[400:], estimator.fit(x[:400], y[:400]).predict_proba(x[400:]))
        for estimator in (model, CalibratedClassifierCV(model, cv=3))
    ]
    assert calibrated_loss < 0.9 * raw_loss


def test_partial_dependence_recovers_a_slope_and_a_category(rng):
    x = pd.DataFrame({"size": rng.uniform(size=600), "town": rng.choice(["a", "b"], 600)})
    model = bk.Regressor(n_estimators=100, min_child_samples=1).fit(x, 2 * x["size"] + (x.town == "b"))
    slope = partial_dependence(model, x, ["size"], grid_resolution=5)
    assert_allclose(np.diff(slope["average"][0]), 2 * np.diff(slope["grid_values"][0]), atol=0.03)
    step = partial_dependence(model, x, ["town"], categorical_features=["town"])
    assert_allclose(np.diff(step["average"][0]), 1, atol=0.01)


@pytest.mark.usefixtures("routing")
def test_a_search_routes_queries_to_a_ranker(table):
    (x, y), queries = table, np.arange(600) % 30
    model = bk.Ranker(early_stopping_rounds=5).set_fit_request(group=True).set_score_request(group=True)
    search = GridSearchCV(model, {"n_estimators": [0, 20]}, cv=GroupKFold(2))
    assert search.fit(x, y > 1, group=queries, groups=queries).best_params_ == {"n_estimators": 20}
