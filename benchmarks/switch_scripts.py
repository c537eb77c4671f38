"""Five scripts for XGBoost and five for LightGBM, as their users write them. switching.py runs them.

Each takes a table and a seed, and returns a loss on rows that it has held out.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tables import TABLES

Script = Callable[[pd.DataFrame, Any, int], Any]
# Each script, with the name of its table.
SCRIPTS: dict[str, tuple[Script, str]] = {}


def on_table(table: str) -> Callable[[Script], Script]:
    def register(script: Script) -> Script:
        SCRIPTS[script.__name__] = script, table
        return script

    return register


@on_table("flights")
def xgboost_early_stopping(X: pd.DataFrame, y: Any, seed: int) -> Any:
    X, X_test, y, y_test = train_test_split(X.drop(columns=["flight", "tailnum"]), y, random_state=seed)
    X, X_valid, y, y_valid = train_test_split(X, y, test_size=0.1, random_state=seed)
    model = xgb.XGBClassifier(
        n_estimators=400, learning_rate=0.1, early_stopping_rounds=20, enable_categorical=True
    )
    model.fit(X, y, eval_set=[(X_valid, y_valid)], verbose=False)
    return metrics.log_loss(y_test, model.predict_proba(X_test))


@on_table("diamonds")
def xgboost_grid_search(X: pd.DataFrame, y: Any, seed: int) -> Any:
    X, X_test, y, y_test = train_test_split(X, np.log(y), random_state=seed)
    categories = make_column_selector(dtype_include="category")
    encoder = make_column_transformer(
        (OneHotEncoder(), categories), remainder="passthrough", sparse_threshold=0
    )
    grid = {"xgbregressor__max_depth": [4, 6, 8], "xgbregressor__subsample": [0.7, 1.0]}
    search = GridSearchCV(
        make_pipeline(encoder, xgb.XGBRegressor(n_estimators=300, learning_rate=0.05)), grid, cv=3
    )
    return metrics.mean_squared_error(y_test, search.fit(X, y).predict(X_test))


@on_table("loans")
def xgboost_cv_then_train(X: pd.DataFrame, y: Any, seed: int) -> Any:
    X, X_test, y, y_test = train_test_split(
        X.drop(columns="emp_title", errors="ignore"), y, random_state=seed
    )
    data = xgb.DMatrix(X, y, enable_categorical=True)
    params = {"eta": 0.03, "max_depth": 5, "subsample": 0.8, "colsample_bytree": 0.8, "seed": seed}
    booster = xgb.train(params, data, len(xgb.cv(params, data, 1000, nfold=5, early_stopping_rounds=30)))
    return metrics.mean_squared_error(y_test, booster.predict(xgb.DMatrix(X_test, enable_categorical=True)))


@on_table("diamonds")
def xgboost_classes_and_shap(X: pd.DataFrame, y: Any, seed: int) -> Any:
    X, y = X.drop(columns="cut").assign(price=y), X["cut"].cat.codes
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    model = xgb.XGBClassifier(n_estimators=200, learning_rate=0.1, enable_categorical=True).fit(X, y)
    model.get_booster().predict(xgb.DMatrix(X_test[:1000], enable_categorical=True), pred_contribs=True)
    return metrics.log_loss(y_test, model.predict_proba(X_test))


@on_table("movielens")
def xgboost_ranking(X: pd.DataFrame, y: Any, seed: int) -> Any:
    train, test, table = by_user(X, seed)
    model = xgb.XGBRanker(n_estimators=200, learning_rate=0.1).fit(table[train], y[train], qid=X.index[train])
    return 1 - mean_ndcg(y[test], model.predict(table[test]), X.index[test])


@on_table("flights")
def lightgbm_early_stopping(X: pd.DataFrame, y: Any, seed: int) -> Any:
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    X, X_valid, y, y_valid = train_test_split(X, y, test_size=0.1, random_state=seed)
    data, params = (
        lgb.Dataset(X, y),
        {"objective": "binary", "metric": "auc", "num_leaves": 63, "verbose": -1},
    )
    valid = lgb.Dataset(X_valid, y_valid, reference=data)
    booster = lgb.train(params, data, 400, [valid], callbacks=[lgb.early_stopping(20, verbose=False)])
    return metrics.log_loss(y_test, booster.predict(X_test))


@on_table("loans")
def lightgbm_out_of_fold(X: pd.DataFrame, y: Any, seed: int) -> Any:
    predictions = np.zeros(len(y))
    for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
        model = lgb.LGBMRegressor(n_estimators=400, learning_rate=0.02, colsample_bytree=0.7, verbose=-1)
        model.set_params(subsample=0.8, subsample_freq=1, random_state=seed).fit(X.iloc[train], y[train])
        predictions[test] = model.predict(X.iloc[test])
    return metrics.mean_squared_error(y, predictions)


@on_table("diamonds")
def lightgbm_quantiles(X: pd.DataFrame, y: Any, seed: int) -> Any:
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    losses = []
    for alpha in (0.1, 0.5, 0.9):
        model = lgb.LGBMRegressor(objective="quantile", alpha=alpha, n_estimators=500, verbose=-1).fit(X, y)
        losses.append(metrics.mean_pinball_loss(y_test, model.predict(X_test), alpha=alpha))
    return np.mean(losses)


@on_table("diamonds")
def lightgbm_classes_and_shap(X: pd.DataFrame, y: Any, seed: int) -> Any:
    X, y = X.drop(columns="cut").assign(price=y), X["cut"]
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    model = lgb.LGBMClassifier(n_estimators=200, learning_rate=0.05, verbose=-1).fit(X, y)
    model.predict(X_test[:1000], pred_contrib=True)
    return metrics.log_loss(y_test, model.predict_proba(X_test))


@on_table("movielens")
def lightgbm_ranking(X: pd.DataFrame, y: Any, seed: int) -> Any:
    train, test, table = by_user(X, seed)
    sizes = np.unique(X.index[train], return_counts=True)[1]
    model = lgb.LGBMRanker(n_estimators=200, verbose=-1).fit(table[train], y[train].astype(int), group=sizes)
    return 1 - mean_ndcg(y[test], model.predict(table[test]), X.index[test])


def by_user(films: pd.DataFrame, seed: int) -> tuple[Any, Any, Any]:
    """The training rows, the test rows, and a matrix of each film's year, number of ratings and genres."""
    train, test = next(GroupShuffleSplit(1, random_state=seed).split(films, groups=films.index))
    ratings = films.groupby("movieId", observed=True)["movieId"].transform("size")
    genres = films["genres"].astype(str).str.get_dummies()
    return train, test, np.column_stack([films["year"], ratings, genres])


def mean_ndcg(labels: Any, scores: Any, users: Any) -> Any:
    rows = pd.DataFrame({"label": labels, "score": scores}).groupby(np.asarray(users))
    return np.mean([metrics.ndcg_score([user.label], [user.score], k=10) for _, user in rows])


if __name__ == "__main__":
    script, table = SCRIPTS[sys.argv[1]]
    X, y, _ = TABLES[table]()
    start = time.perf_counter()
    loss = float(script(X, y, int(sys.argv[2])))
    print(json.dumps([time.perf_counter() - start, loss]))
