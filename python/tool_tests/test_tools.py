"""Other packages take the compatibility layers for the libraries. scripts/check-tools runs these."""

import subprocess
import sys

import lightgbm as lgb
import mlflow
import numpy as np
import optuna
import pandas as pd
import pytest
import shap
import xgboost as xgb
from flaml import AutoML
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from mlforecast import MLForecast
from optuna_integration import LightGBMPruningCallback, XGBoostPruningCallback
from optuna_integration.lightgbm import LightGBMTuner
from skforecast.recursive import ForecasterRecursive
from sklearn.metrics import r2_score

import boskage as bk
import boskage.mlflow

# These packages warn of much that has nothing to do with the model.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(3000, 4)), columns=list("abcd"))
Y = 2 * X.a + X.b**2 + RNG.normal(size=3000)
TRAIN, VALID, TEST = slice(1500), slice(1500, 2200), slice(2200, None)
REGRESSORS = [xgb.XGBRegressor, lgb.LGBMRegressor]


def test_the_libraries_are_the_layers():
    assert (xgb.__name__, lgb.__name__) == ("boskage.xgboost", "boskage.lightgbm")


@pytest.mark.parametrize("explainer", [shap.TreeExplainer, shap.Explainer, "with a background"])
@pytest.mark.parametrize(
    ("kind", "y"),
    [
        *((kind, Y) for kind in REGRESSORS),
        *(
            (kind, y)
            for kind in (xgb.XGBClassifier, lgb.LGBMClassifier)
            for y in (Y > 1, np.digitize(Y, [0, 2]))
        ),
    ],
)
def test_shap_values_add_up_to_the_margins(explainer, kind, y):
    model, rows = kind(n_estimators=10).fit(X, y), X[:20]
    margins = model.predict(rows, **{"output_margin" if "XGB" in kind.__name__ else "raw_score": True})
    explanation = (explainer(model) if callable(explainer) else shap.TreeExplainer(model, X[:50]))(rows)
    errors = explanation.values.sum(axis=1) + explanation.base_values - margins
    # With a background, shap gives every class the first one's intercept. It does so for XGBoost itself too.
    is_shifted = not callable(explainer) and kind is xgb.XGBClassifier and margins.ndim == 2
    np.testing.assert_allclose(errors - errors[0] * is_shifted, 0, atol=1e-4)


def test_shap_takes_boosters_and_gives_interactions():
    for booster in (xgb.train({}, xgb.DMatrix(X, Y), 5), lgb.train({}, lgb.Dataset(X, Y), 5)):
        explainer = shap.TreeExplainer(booster)
        interactions = explainer.shap_interaction_values(X[:5])
        np.testing.assert_allclose(interactions.sum(axis=2), explainer.shap_values(X[:5]), atol=1e-4)


@pytest.fixture
def tracking(tmp_path):
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/runs.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("test", artifact_location=tmp_path.as_uri()))
    yield
    for flavour in (mlflow.xgboost, mlflow.lightgbm, bk.mlflow):
        flavour.autolog(disable=True)


def fit_xgboost_booster():
    data = xgb.DMatrix(X, Y)
    return xgb.train({"max_depth": 3}, data, 7, evals=[(data, "valid")]).inplace_predict


def fit_lightgbm_booster():
    data = lgb.Dataset(X, Y)
    return lgb.train({"max_depth": 3}, data, 7, [data], ["valid"]).predict


def fit_estimator(kind, **validation):
    return lambda: kind(n_estimators=7, max_depth=3).fit(X, Y, **validation).predict


@pytest.mark.usefixtures("tracking")
@pytest.mark.parametrize(
    ("flavour", "fit", "metric"),
    [
        (mlflow.xgboost, fit_xgboost_booster, "valid-rmse"),
        (mlflow.xgboost, fit_estimator(xgb.XGBRegressor, eval_set=[(X, Y)]), "validation_0-rmse"),
        (mlflow.lightgbm, fit_lightgbm_booster, "valid-l2"),
        (mlflow.lightgbm, fit_estimator(lgb.LGBMRegressor, eval_set=[(X, Y)]), "training-l2"),
        (bk.mlflow, fit_estimator(bk.Regressor, X_val=X, y_val=Y), "valid_rmse"),
    ],
)
def test_autolog_logs_the_parameters_every_round_and_the_model(flavour, fit, metric):
    flavour.autolog()
    predict = fit()
    run = mlflow.last_active_run()
    assert run.data.params["max_depth"] == "3"
    assert len({each.step for each in mlflow.MlflowClient().get_metric_history(run.info.run_id, metric)}) == 7
    loaded = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")
    np.testing.assert_array_equal(loaded.predict(X), predict(X))


@pytest.mark.usefixtures("tracking")
@pytest.mark.parametrize(
    ("flavour", "kind"), [(mlflow.xgboost, xgb.XGBRegressor), (mlflow.lightgbm, lgb.LGBMRegressor)]
)
def test_a_logged_estimator_loads_again(flavour, kind):
    model = kind(n_estimators=5).fit(X, Y)
    with mlflow.start_run():
        logged = flavour.log_model(model, name="model", pip_requirements=["boskage"])
    np.testing.assert_array_equal(flavour.load_model(logged.model_uri).predict(X), model.predict(X))


def xgboost_trial(trial, rate):
    model = xgb.XGBRegressor(
        learning_rate=rate, callbacks=[XGBoostPruningCallback(trial, "validation_0-rmse")]
    )
    return model.fit(X[TRAIN], Y[TRAIN], eval_set=[(X[VALID], Y[VALID])], verbose=False)


def lightgbm_trial(trial, rate):
    callbacks = [LightGBMPruningCallback(trial, "l2")]
    return lgb.LGBMRegressor(learning_rate=rate).fit(
        X[TRAIN], Y[TRAIN], eval_set=[(X[VALID], Y[VALID])], callbacks=callbacks
    )


@pytest.mark.parametrize("fit", [xgboost_trial, lightgbm_trial])
def test_optuna_prunes_the_trial_that_learns_too_slowly(fit):
    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    study.optimize(
        lambda trial: -fit(trial, [0.1, 0.001][trial.number]).score(X[VALID], Y[VALID]), n_trials=2
    )
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]


def test_optunas_tuner_beats_the_defaults():
    params, data = {"objective": "regression", "metric": "l2"}, lgb.Dataset(X[TRAIN], Y[TRAIN])
    options = {"num_boost_round": 40, "valid_sets": [lgb.Dataset(X[VALID], Y[VALID])]}
    tuner = LightGBMTuner(params, data, show_progress_bar=False, optuna_seed=0, **options)
    tuner.run()
    assert tuner.best_score < lgb.train(params, data, **options).best_score["valid_0"]["l2"]
    assert r2_score(Y[TEST], tuner.get_best_booster().predict(X[TEST])) > 0.8


@pytest.mark.parametrize("learner", ["lgbm", "xgboost", "xgb_limitdepth"])
def test_flaml_searches(learner):
    search = AutoML(task="regression", estimator_list=[learner], max_iter=15, verbose=0, seed=0)
    search.fit(X[TRAIN], Y[TRAIN])
    assert type(search.model.estimator) in REGRESSORS
    assert r2_score(Y[TEST], search.predict(X[TEST])) > 0.7


@pytest.mark.parametrize("kind", REGRESSORS)
def test_skforecast_keeps_categories_as_categories(kind):
    """One stump can tell the even shops from the odd ones only as a set of categories."""
    days, shops = pd.date_range("2020", periods=1210), RNG.integers(0, 10, 1210)
    exog, sales = pd.DataFrame({"shop": pd.Categorical(shops)}, days), pd.Series(shops % 2 * 10.0, days)
    forecaster = ForecasterRecursive(kind(n_estimators=1, max_depth=1, learning_rate=1), lags=2)
    forecaster.fit(sales[:-10], exog=exog[:-10])
    np.testing.assert_allclose(forecaster.predict(10, exog=exog[-10:]), sales[-10:], atol=0.1)


def test_mlforecast_continues_a_weekly_pattern():
    days = pd.date_range("2020", periods=280)
    rows = pd.DataFrame({"unique_id": "shop", "ds": days, "y": days.dayofweek.to_numpy(float)})
    forecast = MLForecast([kind() for kind in REGRESSORS], "D", lags=[7]).fit(rows[:-7]).predict(7)
    for kind in REGRESSORS:
        np.testing.assert_allclose(forecast[kind.__name__], rows.y[-7:], atol=0.01)


@pytest.mark.parametrize(
    "wrapper",
    [
        SplitConformalRegressor(xgb.XGBRegressor(max_depth=3), prefit=False),
        ConformalizedQuantileRegressor(lgb.LGBMRegressor(objective="quantile", alpha=0.5)),
    ],
)
def test_mapies_intervals_cover_and_are_narrow(wrapper):
    _, bounds = wrapper.fit(X[TRAIN], Y[TRAIN]).conformalize(X[VALID], Y[VALID]).predict_interval(X[TEST])
    lower, upper = bounds[:, :, 0].T
    assert 0.86 < Y[TEST].between(lower, upper).mean() < 0.94
    # The noise alone needs 3.3.
    assert (upper - lower).mean() < 4.6


def test_the_notebook_extension():
    script = "%load_ext boskage.accel\nimport xgboost; print(xgboost.__name__)"
    command = [sys.executable, "-E", "-m", "IPython", "--no-banner", "-c", script]
    assert subprocess.check_output(command, text=True).split()[-1].endswith("boskage.xgboost")
