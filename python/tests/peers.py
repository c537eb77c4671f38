"""Small models trained in the real XGBoost and LightGBM, and helpers to compare ours with them."""

import json

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import boskage as bk

ROWS = 400
XGBOOST = tuple(int(part) for part in xgb.__version__.split(".")[:2])
QUERIES = [20] * (ROWS // 20)


def since_xgboost(*version):
    return pytest.mark.skipif(version > XGBOOST, reason=f"needs XGBoost {version}")


def numbers():
    """A table and a target. Column 0 has missing values, column 2 whole numbers, and column 3 many zeros."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(ROWS, 4))
    x[:, 2] = rng.integers(-3, 4, ROWS)
    x[rng.random(ROWS) < 0.3, 3] = 0
    signal = np.sin(2 * x[:, 0]) + 0.4 * x[:, 1] * x[:, 2] + (x[:, 3] == 0) + 0.3 * x[:, 3]
    x[rng.random(ROWS) < 0.15, 0] = np.nan
    return x, signal + np.isnan(x[:, 0]) + 0.1 * rng.normal(size=ROWS)


def frame():
    """A data frame and a target. Its categories are text and numbers, neither in sorted order."""
    rng = np.random.default_rng(2)
    towns = ["york", "bath", "Łódź" if XGBOOST >= (3, 4) else "Lodz", "ely", "hull", "Aden", "cork"]
    town, size = rng.integers(-1, 7, ROWS), rng.integers(-1, 5, ROWS)
    x = pd.DataFrame(
        {
            "age": rng.normal(size=ROWS),
            "town": pd.Categorical.from_codes(town, towns),
            "size": pd.Categorical.from_codes(size, [40, 3, 36, 0, 7]),
        }
    )
    effects = rng.normal(size=(8, 6))
    return x, x["age"].to_numpy() + effects[town, size] + 2 * effects[town, 0] + 2 * effects[0, size]


def as_codes(x):
    """The frame as an array of the codes that pandas has for its categories."""
    codes = {name: x[name].cat.codes.replace(-1, np.nan) for name in x.select_dtypes("category")}
    return x.assign(**codes).to_numpy(dtype=float)


def labels(signal, objective):
    """Turns `signal` into labels that suit `objective`, which may be any library's name."""
    if any(word in objective for word in ("multi", "softmax", "one_vs_all")):
        return np.digitize(signal, [0, 1])
    if any(word in objective for word in ("binary", "logistic", "entropy", "hinge", "focal", "rank", "pair")):
        return (signal > 0.5).astype(int)
    return np.exp(signal / 2)


def matrix(x, y=None):
    return xgb.DMatrix(x, y, enable_categorical=True, nthread=1)


def train_xgboost(x, y, rounds=6, **params):
    data, objective = matrix(x, y), params.get("objective", "")
    if objective.startswith("rank"):
        data.set_group(QUERIES)
    if objective == "survival:aft":
        data.set_info(label_lower_bound=y, label_upper_bound=y)
    if objective.startswith("multi"):
        params["num_class"] = 3
    return xgb.train(
        {"max_depth": 3, "tree_method": "hist", "nthread": 1, "verbosity": 0, **params}, data, rounds
    )


def train_lightgbm(x, y, rounds=6, categorical="auto", init_model=None, **params):
    objective = params.get("objective", "")
    group = QUERIES if "rank" in objective else None
    if objective.startswith("multi"):
        params["num_class"] = 3
    small = {"num_leaves": 8, "min_data_in_leaf": 5, "min_data_per_group": 5, "learning_rate": 0.3}
    params = {**small, "num_threads": 1, "verbose": -1, **params}
    data = lgb.Dataset(x, y, group=group, categorical_feature=categorical, free_raw_data=False)
    older = {"categorical_feature": categorical} if lgb.__version__ < "4" else {}
    return lgb.train(params, data, rounds, init_model=init_model, **older)


def dataset(x, y, objective=""):
    is_ranking = "rank" in objective or "pair" in objective
    return bk.Dataset(x, y, group=np.arange(ROWS) // 20 if is_ranking else None)


def imported(peer):
    """Imports `peer`, then saves and reloads it in our own format, which must lose nothing."""
    content = peer.save_raw("ubj") if isinstance(peer, xgb.Booster) else peer.model_to_string().encode()
    return bk.Booster.from_bytes(bk.Booster.from_bytes(content).to_bytes())


def on_thresholds(booster, x, dtype=np.float64):
    """`x`, plus rows with missing values, with zeros, and with values on or next to each threshold."""
    nodes = [node for tree in json.loads(booster.to_json())["trees"] for node in tree["nodes"]]
    all_splits = (node.get("split", node) for node in nodes)
    splits = {(split["feature"], float(split["threshold"])) for split in all_splits if "threshold" in split}
    assert splits
    rng, parts = np.random.default_rng(3), [x]
    cells = [(feature, value) for feature, threshold in sorted(splits) for value in _around(threshold, dtype)]
    cells += [(feature, value) for feature in range(x.shape[1]) for value in (np.nan, 0.0) * 3]
    for feature, value in cells:
        parts.append(x[rng.integers(len(x), size=4)])
        parts[-1][:, feature] = value
    return np.vstack(parts).astype(dtype)


def _around(threshold, dtype):
    if abs(threshold) > 1e38:
        return []
    centres = {dtype(threshold), dtype(np.float32(threshold))}
    return [
        value
        for centre in sorted(centres)
        for value in (np.nextafter(centre, dtype(-np.inf)), centre, np.nextafter(centre, dtype(np.inf)))
    ]


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, np.reshape(theirs, np.shape(ours)), rtol=1e-5, atol=1e-5)


def assert_like_xgboost(booster, peer, x, explains=True):
    data = matrix(x)
    assert_close(booster.predict(x), peer.predict(data))
    if explains:
        ours, theirs = booster.explain(x), peer.predict(data, pred_contribs=True)
        is_sorted = json.loads(booster.to_json())["link"] == "sorted"
        if is_sorted:
            theirs = np.take_along_axis(theirs, theirs.sum(axis=2).argsort(axis=1)[..., None], axis=1)
        assert_close(ours, theirs)


def assert_like_lightgbm(booster, peer, x, explains=True, factor=1.0):
    """Our margins are LightGBM's times the `factor`."""
    assert_close(booster.predict(x), peer.predict(x, num_threads=1))
    assert_close(booster.predict(x, "margin"), factor * peer.predict(x, raw_score=True, num_threads=1))
    if explains:
        assert_close(booster.explain(x), factor * peer.predict(x, pred_contrib=True, num_threads=1))


def assert_can_keep_learning(booster, x, y):
    """Asserts that both a refit and more rounds lower the loss on these rows."""
    data = dataset(x, y, booster.params["objective"])

    def loss(model):
        metric, value = next(iter(model.evaluate(data).items()))
        return -value if metric in ("ndcg", "map") else value

    longer = bk.train({}, data, 5, init_model=booster)
    assert longer.rounds == booster.rounds + 5
    assert (longer.predict(x, rounds=booster.rounds) == booster.predict(x)).all()
    assert loss(longer) < loss(booster)
    assert loss(booster.refit(data, decay=0)) < loss(booster)
