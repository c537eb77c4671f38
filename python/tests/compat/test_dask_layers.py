"""On Dask, each compatibility layer trains the model that it trains in one process."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_clusters import frame_of, local_client, spread_array
from docstrings import check_examples, examples_in
from scipy import sparse
from sklearn.base import clone

import boskage as bk
import boskage.lightgbm as lgb
import boskage.xgboost as xgb
import boskage.xgboost.dask as dxgb

CUTS = [0, 150, 150, 420, 600]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
TARGET = X[:, 0] + X[:, 1] ** 2 + RNG.normal(size=600) / 3
# In order, so that no worker sees every class.
X, TARGET = X[TARGET.argsort()], np.sort(TARGET)
CLASSES, WEIGHTS = np.arange(600) // 200, RNG.uniform(0.5, 2, 600)
VALID = RNG.normal(size=(90, 4))
VALID_TARGET, VALID_CLASSES = VALID[:, 0] + RNG.normal(size=90), np.arange(90) % 3
QUERIES, RELEVANCE = np.arange(600) // 10, (X[:, 2] > 0) + (X[:, 3] > 1).astype(int)


@pytest.fixture(scope="module")
def client():
    with local_client(2) as client:
        yield client


@pytest.fixture(scope="module")
def spread(client):
    """The validation rows are all on one worker."""
    return lambda array: spread_array(client, array, CUTS if array.shape[0] == 600 else [0, 90])


@pytest.mark.parametrize("docstring", examples_in(dxgb, lgb.dask))
def test_an_example_gives_the_output_that_it_shows(client, docstring):
    check_examples(docstring, client=client)


# A lambda is pickled whole. The workers could not import a function from here.
CUSTOM = {"obj": lambda margins, data: (margins - data.get_label(), np.ones(len(margins)))}


@pytest.mark.parametrize(
    ("params", "labels", "options"),
    [
        ({"subsample": 0.7}, (TARGET, VALID_TARGET), {"early_stopping_rounds": 2}),
        ({"objective": "multi:softprob", "num_class": 3, "eval_metric": "auc"}, (CLASSES, VALID_CLASSES), {}),
        ({"objective": "binary:logistic", "eval_metric": "auc"}, (CLASSES == 2, VALID_CLASSES == 2), {}),
        ({"eval_metric": ["mae", "logloss"]}, (CLASSES / 2, VALID_CLASSES / 2), CUSTOM),
    ],
)
def test_xgboost_train(client, spread, params, labels, options):
    options = options | {"verbose_eval": False}
    dtrain, history = xgb.DMatrix(X, labels[0], weight=WEIGHTS), {}
    evals = [(dtrain, "train"), (xgb.DMatrix(VALID, labels[1]), "valid")]
    local = xgb.train(params, dtrain, 20, evals, evals_result=history, **options)

    dtrain = dxgb.DaskDMatrix(client, spread(X), spread(labels[0]), weight=spread(WEIGHTS))
    evals = [(dtrain, "train"), (dxgb.DaskQuantileDMatrix(client, spread(VALID), spread(labels[1])), "valid")]
    output = dxgb.train(client, params, dtrain, 20, evals=evals, **options)
    assert output["booster"].save_raw() == local.save_raw()
    assert list(output["history"]) == ["train", "valid"]
    for name, metrics in history.items():
        assert output["history"][name] == {
            metric: pytest.approx(values) for metric, values in metrics.items()
        }


def test_xgboost_trains_on_sparse_rows(client, spread):
    table = sparse.random(600, 40, 0.05, "csr", random_state=0)
    output = dxgb.train(client, {}, dxgb.DaskDMatrix(client, spread(table), spread(TARGET)), 5)
    assert output["booster"].save_raw() == xgb.train({}, xgb.DMatrix(table, TARGET), 5).save_raw()


def test_a_custom_metric_is_averaged_and_may_ask_the_other_workers(client, spread):
    def metrics(predictions, data):
        rows = xgb.collective.allreduce(np.array([data.num_row()]), xgb.collective.Op.SUM)[0]
        return [
            ("mean", data.get_label().mean()),
            ("rows", rows),
            ("workers", xgb.collective.get_world_size()),
        ]

    dtrain = dxgb.DaskDMatrix(client, spread(X), spread(CLASSES))
    output = dxgb.train(client, {}, dtrain, 1, evals=[(dtrain, "train")], custom_metric=metrics)
    history = output["history"]["train"]
    assert [history["mean"], history["rows"], history["workers"]] == [pytest.approx([1]), [600], [2]]


@pytest.mark.parametrize("kind", ["output_margin", "pred_leaf", "pred_contribs", "pred_interactions"])
def test_xgboost_predicts_lazily(client, spread, kind):
    frame = pd.DataFrame(X, np.arange(600) * 2, list("abcd"))
    booster = xgb.train({"objective": "binary:logistic"}, xgb.DMatrix(frame, CLASSES == 1), 3)
    expected = booster.predict(xgb.DMatrix(frame), **{kind: True})
    rows = dd.from_pandas(frame, 3)
    for data in (spread(X), rows, dxgb.DaskDMatrix(client, rows)):
        np.testing.assert_array_equal(dxgb.predict(client, booster, data, **{kind: True}).compute(), expected)
    values = dxgb.inplace_predict(client, client.scatter(booster), rows).compute()
    pd.testing.assert_series_equal(values, pd.Series(booster.inplace_predict(frame), frame.index))


@pytest.mark.parametrize(
    ("name", "labels"),
    [("Regressor", TARGET), ("Classifier", CLASSES), ("RFRegressor", TARGET), ("RFClassifier", CLASSES)],
)
def test_xgboost_estimators(spread, name, labels):
    local = getattr(xgb, f"XGB{name}")(n_estimators=5).fit(X, labels, eval_set=[(X, labels)], verbose=False)
    rows, y = spread(X), spread(labels)
    model = clone(getattr(dxgb, f"DaskXGB{name}")(n_estimators=5)).fit(rows, y, eval_set=[(rows, y)])
    assert model.get_booster().save_raw() == local.get_booster().save_raw()
    assert model.evals_result() == local.evals_result()
    for method in ("predict", "apply", "predict_proba")[: 3 if "Classifier" in name else 2]:
        lazy = getattr(pickle.loads(pickle.dumps(model)), method)(rows)
        np.testing.assert_array_equal(lazy.compute(), getattr(local, method)(X))


def test_xgboost_ranks_whole_queries(spread):
    local = xgb.XGBRanker(n_estimators=5).fit(X, RELEVANCE, qid=QUERIES)
    model = dxgb.DaskXGBRanker(n_estimators=5).fit(spread(X), spread(RELEVANCE), qid=spread(QUERIES))
    assert model.get_booster().save_raw() == local.get_booster().save_raw()
    with pytest.raises(bk.DataError, match="the rows of the query 0 are apart"):
        model.fit(spread(X), spread(RELEVANCE), qid=spread(QUERIES % 7))


@pytest.mark.parametrize(
    ("name", "labels", "params"),
    [
        (
            "Regressor",
            (TARGET, VALID_TARGET),
            {"subsample": 0.7, "subsample_freq": 1, "early_stopping_round": 2},
        ),
        ("Regressor", (TARGET, VALID_TARGET), {"boosting_type": "rf", "colsample_bytree": 0.5}),
        ("Classifier", (np.array([*"abc"])[CLASSES], np.array([*"abc"])[VALID_CLASSES]), {}),
        ("Classifier", (CLASSES == 2, VALID_CLASSES == 2), {"is_unbalance": True, "metric": ["auc", "l2"]}),
        ("Classifier", (CLASSES == 2, VALID_CLASSES == 2), {"class_weight": "balanced"}),
    ],
)
def test_lightgbm_estimators(client, spread, name, labels, params):
    local = getattr(lgb, f"LGBM{name}")(n_estimators=20, **params)
    local.fit(X, labels[0], WEIGHTS, eval_set=[(VALID, labels[1])])
    model = getattr(lgb, f"DaskLGBM{name}")(n_estimators=20, client=client, **params)
    model.fit(spread(X), spread(labels[0]), spread(WEIGHTS), eval_set=[(spread(VALID), spread(labels[1]))])
    assert model.booster_.model_to_string() == local.booster_.model_to_string()
    assert (model.evals_result_, model.best_iteration_) == (local.evals_result_, local.best_iteration_)
    assert type(model.to_local()) is type(local)
    for options in ({}, {"pred_contrib": True}):
        lazy = pickle.loads(pickle.dumps(model)).predict(spread(X), **options)
        np.testing.assert_array_equal(lazy.compute(), local.predict(X, **options))


def test_lightgbm_ranks(client, spread):
    sizes = spread_array(client, np.full(60, 10), [cut // 10 for cut in CUTS])
    model = lgb.DaskLGBMRanker(n_estimators=5).fit(spread(X), spread(RELEVANCE), group=sizes)
    local = lgb.LGBMRanker(n_estimators=5).fit(X, RELEVANCE, group=[10] * 60)
    assert model.booster_.model_to_string() == local.booster_.model_to_string()


@pytest.mark.parametrize(
    ("distributed", "local"),
    [(lgb.DaskLGBMRegressor, lgb.LGBMRegressor), (dxgb.DaskXGBRegressor, xgb.XGBRegressor)],
)
def test_partitions_may_list_different_categories(client, distributed, local):
    frame = pd.DataFrame({"a": X[:, 2], "size": np.array(["small", "medium", "large"])[CLASSES], "y": TARGET})
    pieces = [frame[start : start + 300].astype({"size": "category"}) for start in (0, 300)]
    rows, whole = frame_of(client, pieces), frame.astype({"size": "category"})
    model = distributed(n_estimators=5).fit(rows[["a", "size"]], rows["y"])
    expected = local(n_estimators=5).fit(whole[["a", "size"]], TARGET).predict(whole[["a", "size"]])
    np.testing.assert_array_equal(model.predict(dd.from_pandas(whole[["a", "size"]], 2)).compute(), expected)


def test_an_error_on_one_worker_keeps_its_type_and_cause(spread):
    labels = np.where(np.arange(600) == 500, np.nan, TARGET)
    with pytest.raises(lgb.basic.LightGBMError, match="label"):
        lgb.DaskLGBMRegressor().fit(spread(X), spread(labels))
    with pytest.raises(xgb.core.XGBoostError, match="label"):
        dxgb.DaskXGBRegressor().fit(spread(X), spread(labels))
