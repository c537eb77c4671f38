"""The estimators for scikit-learn."""

import pickle

import numpy as np
import pytest
import xgboost
from layer_comparison import (
    BINARY,
    CLASS,
    FRAME,
    GROUP_SIZES,
    NOISE,
    TARGET,
    TRAIN,
    VALID,
    WEIGHT,
    X,
    assert_alike,
    logistic,
    softmax,
)
from peers import since_xgboost
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV

import boskage.xgboost as ours

pytestmark = pytest.mark.filterwarnings("ignore:`XGBRF")

SMALL = {"n_estimators": 4, "max_depth": 2, "n_jobs": 1}
QUERIES = np.arange(len(X)) // 20


@pytest.mark.parametrize(
    "name", ["Model", "Regressor", "Classifier", "Ranker", "RFRegressor", "RFClassifier"]
)
def test_the_parameters_and_their_defaults_are_the_same(agree, name):
    def script(xgb):
        model = clone(getattr(xgb, f"XGB{name}")(eta=0.2).set_params(max_depth=3, alpha=1))
        return (
            model.get_params(),
            model.get_xgb_params(),
            model.get_num_boosting_rounds(),
            is_classifier(model),
        )

    agree(script)


def test_kwargs_holds_the_parameters_beyond_the_signature_and_can_change_them(agree):
    def script(xgb):
        model = xgb.XGBRegressor(**SMALL, eta=0.1).set_params(alpha=1)
        model.kwargs["eta"] = 0.9
        changed = dict(model.kwargs), clone(model).fit(X, TARGET).predict(X)
        model.kwargs = {"lambda": 500}
        return changed, model.fit(X, TARGET).predict(X)

    agree(script)


def test_a_regressor_stops_early_and_predicts_with_its_best_rounds(agree):
    def script(xgb):
        y, metrics = TARGET + 2 * NOISE, ["rmse", mean_absolute_error]
        model = xgb.XGBRegressor(max_depth=2, early_stopping_rounds=2, eval_metric=metrics, n_jobs=1)
        sets = {"eval_set": [(FRAME[VALID], y[VALID])], "sample_weight_eval_set": [WEIGHT[VALID]]}
        model.fit(FRAME[TRAIN], y[TRAIN], sample_weight=WEIGHT[TRAIN], verbose=False, **sets)
        return {
            "stopping": [model.best_iteration, model.best_score, model.evals_result()],
            "predictions": [
                model.predict(FRAME),
                model.predict(FRAME, iteration_range=(0, 1)),
                model.apply(FRAME).shape,
            ],
            "columns": [model.n_features_in_, model.feature_names_in_, model.feature_importances_],
            "others": [model.intercept_, model.score(FRAME, y), model.get_booster().num_boosted_rounds()],
        }

    agree(script)


@pytest.mark.parametrize(
    ("y", "params"),
    [
        (BINARY, {}),
        (BINARY > 0, {"objective": logistic}),
        (CLASS, {}),
        (CLASS, {"objective": "multi:softmax"}),
        (CLASS, {"objective": softmax}),
        (np.column_stack([BINARY, NOISE > 0]), {}),
    ],
    ids=["two", "two by a function", "three", "softmax", "three by a function", "labels"],
)
def test_a_classifier_predicts_alike(agree, y, params):
    def script(xgb):
        model = xgb.XGBClassifier(**SMALL, **params).fit(X, y, eval_set=[(X, y)], verbose=False)
        predictions = model.predict(X), model.predict_proba(X), model.predict(X, output_margin=True)
        return predictions, model.classes_, model.n_classes_, model.evals_result(), model.score(X, y)

    agree(script)


def test_a_ranker_takes_its_queries_in_any_form(xgb):
    frame = FRAME.assign(qid=QUERIES)
    sized = xgb.XGBRanker(**SMALL).fit(FRAME, CLASS, group=GROUP_SIZES)
    named = xgb.XGBRanker(**SMALL, eval_metric=mean_absolute_error)
    named.fit(FRAME, CLASS, qid=QUERIES, eval_set=[(FRAME, CLASS)], eval_qid=[QUERIES], verbose=False)
    framed = xgb.XGBRanker(**SMALL).fit(frame, CLASS)
    assert (sized.predict(FRAME) == named.predict(FRAME)).all()
    assert (sized.predict(FRAME) == framed.predict(frame)).all()
    assert list(named.evals_result()["validation_0"]) == ["ndcg@32", "mean_absolute_error"]
    assert 0.9 < framed.score(frame, CLASS) < 1


def test_a_forest_is_one_round(xgb):
    for model, y in (
        (xgb.XGBRFRegressor(n_estimators=9), TARGET),
        (xgb.XGBRFClassifier(n_estimators=9), BINARY),
    ):
        booster = model.set_params(n_jobs=1).fit(X, y).get_booster()
        assert (booster.num_boosted_rounds(), len(booster.get_dump())) == (1, 9)
        assert model.score(X, y) > 0.7


def test_a_search_and_a_second_fit_agree(agree):
    def script(xgb):
        search = GridSearchCV(xgb.XGBRegressor(**SMALL), {"max_depth": [1, 2], "eta": [0.1, 0.5]}, cv=2).fit(
            X, TARGET
        )
        more = xgb.XGBRegressor(**SMALL).fit(X, TARGET, base_margin=NOISE, xgb_model=search.best_estimator_)
        return search.best_params_, search.cv_results_["mean_test_score"], more.predict(X, base_margin=NOISE)

    agree(script)


@since_xgboost(3, 4)
@pytest.mark.parametrize("reader", [ours, xgboost], ids=["ours", "real"])
def test_a_classifier_is_saved_and_loaded(xgb, reader, tmp_path):
    model = xgb.XGBClassifier(max_depth=2, early_stopping_rounds=1, n_jobs=1)
    model.fit(FRAME, CLASS, eval_set=[(FRAME, CLASS[::-1])], verbose=False).save_model(
        tmp_path / "model.json"
    )
    loaded = reader.XGBClassifier(n_jobs=1)
    loaded.load_model(tmp_path / "model.json")
    for restored in (loaded, pickle.loads(pickle.dumps(model))):
        assert (restored.best_iteration, restored.n_classes_) == (model.best_iteration, 3)
        assert_alike(restored.predict_proba(FRAME), model.predict_proba(FRAME), 1e-6)
    with pytest.raises(TypeError):
        reader.XGBRegressor().load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        (NotFittedError, lambda xgb: xgb.XGBRegressor().predict(X)),
        (AttributeError, lambda xgb: xgb.XGBRegressor(**SMALL).fit(X, TARGET).feature_names_in_),
        (AttributeError, lambda xgb: xgb.XGBRegressor(**SMALL).fit(X, TARGET).coef_),
        (ValueError, lambda xgb: xgb.XGBRegressor(**SMALL).fit(X, TARGET).evals_result()),
        (ValueError, lambda xgb: xgb.XGBRegressor(**SMALL).fit(X, TARGET).predict(X[:, :2])),
        (ValueError, lambda xgb: xgb.XGBClassifier(**SMALL).fit(X, CLASS + 1)),
        (ValueError, lambda xgb: xgb.XGBClassifier(**SMALL).fit(X, np.array(["no", "yes"])[BINARY])),
        (ValueError, lambda xgb: xgb.XGBClassifier(objective=logistic).fit(X, BINARY, sample_weight=WEIGHT)),
        (ValueError, lambda xgb: xgb.XGBRanker(**SMALL).fit(X, CLASS)),
        (NotImplementedError, lambda xgb: xgb.XGBRFRegressor(early_stopping_rounds=2).fit(X, TARGET)),
    ],
)
def test_a_mistake_with_an_estimator_raises_the_same_type(xgb, kind, mistake):
    with pytest.raises(kind):
        mistake(xgb)
