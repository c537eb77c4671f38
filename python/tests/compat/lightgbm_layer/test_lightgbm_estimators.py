"""The estimators for scikit-learn."""

import pickle

import numpy as np
import pytest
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
    logistic,
    squared_error,
)
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")

SMALL = {"n_estimators": 4, "num_leaves": 4, "min_child_samples": 1, "n_jobs": 1, "verbose": -1}
WORDS = np.array(["low", "mid", "high"])


@pytest.mark.parametrize("name", ["Model", "Regressor", "Classifier", "Ranker"])
def test_the_parameters_and_their_defaults_are_the_same(agree, name):
    def script(lgb):
        model = clone(getattr(lgb, f"LGBM{name}")(max_bin=9).set_params(max_depth=3, cat_l2=1))
        return model.get_params(), is_classifier(model)

    agree(script)


def test_a_regressor_stops_early(agree):
    def largest(y, prediction, weight):
        return "largest", float(np.max(weight * abs(y - prediction))), False

    def script(lgb):
        y = TARGET + 2 * NOISE
        model = lgb.LGBMRegressor(
            **SMALL | {"n_estimators": 99, "learning_rate": 0.4, "max_cat_to_onehot": 10}
        )
        sets = {
            "eval_X": FRAME[VALID],
            "eval_y": y[VALID],
            "eval_sample_weight": [WEIGHT[VALID]],
            "eval_names": ["new"],
        }
        callbacks = [lgb.early_stopping(2, first_metric_only=True, verbose=False)]
        model.fit(
            FRAME[TRAIN], y[TRAIN], WEIGHT[TRAIN], eval_metric=["mae", largest], callbacks=callbacks, **sets
        )
        model = pickle.loads(pickle.dumps(model))
        return {
            "stopping": [model.best_iteration_, model.best_score_, model.evals_result_, model.n_estimators_],
            "predictions": [
                model.predict(FRAME),
                model.predict(FRAME, num_iteration=1),
                model.score(FRAME, y),
            ],
            "columns": [
                model.n_features_in_,
                model.feature_name_,
                model.feature_names_in_,
                model.feature_importances_,
            ],
            "others": [model.objective_, model.n_iter_, model.n_features_, model.booster_.num_trees()],
        }

    agree(script)


@pytest.mark.parametrize(
    ("y", "params"),
    [
        (BINARY > 0, {}),
        (WORDS[BINARY], {"class_weight": {"mid": 3}}),
        (WORDS[CLASS], {"class_weight": "balanced"}),
        (10 * CLASS - 5, {"objective": "multiclassova", "metric": "multi_error"}),
    ],
    ids=["flags", "two words", "three words", "numbers"],
)
def test_a_classifier_predicts_alike(agree, y, params):
    def script(lgb):
        model = lgb.LGBMClassifier(**SMALL, **params)
        model.fit(X, y, eval_set=[(X[TRAIN], y[TRAIN]), (X[VALID], y[VALID])], eval_metric="error")
        predictions = model.predict(X), model.predict_proba(X), model.decision_function(X)
        return predictions, model.classes_, model.n_classes_, model.evals_result_, model.score(X, y)

    agree(script)


def test_an_objective_may_be_a_function(agree):
    def script(lgb):
        regressor = lgb.LGBMRegressor(**SMALL, objective=squared_error).fit(X, TARGET, eval_set=(X, TARGET))
        classifier = lgb.LGBMClassifier(**SMALL, objective=logistic).fit(X, BINARY, eval_set=[(X, BINARY)])
        with pytest.warns(UserWarning, match="objective"):
            margins = classifier.predict_proba(X)
        return regressor.predict(X), regressor.evals_result_, margins, classifier.evals_result_

    agree(script)


def test_a_ranker_reaches_about_the_same_scores(agree):
    def script(lgb):
        sets = {"eval_set": [(X[VALID], CLASS[VALID])], "eval_group": [GROUP_SIZES[:10]], "eval_at": [3, 10]}
        model = lgb.LGBMRanker(**SMALL | {"n_estimators": 40}).fit(
            X[TRAIN], CLASS[TRAIN], group=GROUP_SIZES[:20], **sets
        )
        return model.best_score_, model.predict(X).shape, model.objective_

    agree(script, tolerance=0.02)


def test_a_search_and_a_second_fit_agree(agree):
    def script(lgb):
        grid = {"num_leaves": [2, 3], "lambda_l2": [0, 50]}
        search = GridSearchCV(lgb.LGBMRegressor(**SMALL), grid, cv=2).fit(X, TARGET)
        more = lgb.LGBMRegressor(**SMALL, importance_type="gain").fit(
            X, TARGET, init_model=search.best_estimator_
        )
        return (
            search.best_params_,
            search.cv_results_["mean_test_score"],
            more.predict(X),
            more.feature_importances_,
        )

    agree(script)


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        (NotFittedError, lambda lgb: lgb.LGBMRegressor().predict(X)),
        (NotFittedError, lambda lgb: lgb.LGBMClassifier().classes_),
        (AttributeError, lambda lgb: lgb.LGBMRegressor(**SMALL).fit(X, TARGET).feature_names_in_),
        (ValueError, lambda lgb: lgb.LGBMRegressor(**SMALL).fit(X, TARGET).predict(X[:, :2])),
        (ValueError, lambda lgb: lgb.LGBMRegressor(**SMALL).fit(X, TARGET[:9])),
        (ValueError, lambda lgb: lgb.LGBMClassifier(**SMALL).fit(X, TARGET)),
        (ValueError, lambda lgb: lgb.LGBMClassifier(**SMALL).fit(X, BINARY, eval_set=[(X, CLASS)])),
        (
            TypeError,
            lambda lgb: lgb.LGBMRegressor(**SMALL).fit(
                X, BINARY, eval_set=(X, NOISE), eval_sample_weight=WEIGHT
            ),
        ),
        (ValueError, lambda lgb: lgb.LGBMRanker(**SMALL).fit(X, CLASS)),
        (
            ValueError,
            lambda lgb: lgb.LGBMRanker(**SMALL).fit(X, CLASS, group=GROUP_SIZES, eval_set=[(X, CLASS)]),
        ),
    ],
)
def test_a_mistake_with_an_estimator_raises_the_same_type(lgb, kind, mistake):
    with pytest.raises(kind):
        mistake(lgb)


def test_a_parameter_beyond_the_signature_is_an_attribute_too(lgb):
    model = lgb.LGBMRegressor(metric="l1").set_params(max_bin=9)
    assert (model.metric, model.max_bin) == ("l1", 9)
