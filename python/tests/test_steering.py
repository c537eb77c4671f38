"""The options that steer which columns and thresholds trees use, and the other kinds of model."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.linear_model import ElasticNet

import boskage as bk

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(2000, 3)), columns=["strong", "weak", "noise"])
Y = 2 * X.strong + X.weak + RNG.normal(size=2000) / 4


def trained(params, x=X, y=Y, rounds=10):
    return bk.train({"max_depth": 3} | params, bk.Dataset(x, y), rounds)


def splits(booster):
    """The feature and the threshold of each split, by tree."""
    trees = json.loads(booster.to_json())["trees"]
    nodes = [[node.get("split", node) for node in tree["nodes"]] for tree in trees]
    return [[(node["feature"], node["threshold"]) for node in tree if "threshold" in node] for tree in nodes]


def used(booster):
    return {feature for tree in splits(booster) for feature, _ in tree}


@pytest.mark.parametrize(
    "params",
    [
        {"feature_contri": {"strong": 0}},
        {"cegb_penalty_feature_coupled": {"strong": 1e6}},
        {"cegb_penalty_feature_lazy": {"strong": 100}},
        {"feature_weights": {"strong": 0}, "colsample_bynode": 0.5},
        {"monotone_constraints": {"strong": 1}, "monotone_penalty": 3},
    ],
    ids=str,
)
def test_an_option_keeps_the_strongest_column_out(params):
    assert 0 in used(trained({}))
    assert 1 in used(trained(params))
    assert 0 not in used(trained(params))


def test_every_tree_starts_with_the_forced_split_at_its_very_threshold():
    assert {tree[0] for tree in splits(trained({"forced_splits": [["weak", 0.123]]}))} == {(1, 0.123)}


def test_forced_bins_let_a_tree_find_a_step():
    booster = trained({"forced_bins": {"noise": [0.777]}, "max_bin": 4}, y=X.noise.to_numpy() > 0.777)
    assert splits(booster)[0][0] == (2, 0.777)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"forced_splits": [["absent", 0]]}, "absent"),
        ({"forced_splits": [["weak", 0, "left"]]}, "forced_splits"),
        ({"feature_contri": [1, 1]}, "feature_contri"),
        ({"position_column": "weak"}, "position_column"),
        ({"bagging_by_query": True}, "queries"),
    ],
    ids=str,
)
def test_a_mistake_is_named(params, cause):
    with pytest.raises(bk.Error, match=cause):
        trained(params)


def test_zeros_and_missing_values_can_be_made_one(tmp_path):
    x = X.assign(weak=np.select([X.weak < -1, X.weak > 1], [0, np.nan], X.weak))
    rows = pd.DataFrame({"strong": 0.5, "weak": [0, np.nan], "noise": 0.5})
    assert np.ptp(trained({}, x, rounds=40).predict(rows)) > 1
    for params in ({"use_missing": False}, {"zero_as_missing": True}):
        loaded = bk.Booster.from_bytes(trained(params, x, rounds=40).to_bytes())
        assert np.ptp(loaded.predict(rows)) == 0


def test_a_linear_model_is_the_elastic_net():
    params = {"boosting": "linear", "learning_rate": 1, "reg_lambda": 300, "reg_alpha": 100}
    booster = bk.train(params, bk.Dataset(X, Y), 100)
    expected = ElasticNet(alpha=400 / len(X), l1_ratio=0.25, tol=1e-10).fit(X, Y)
    np.testing.assert_allclose(booster.predict(X * 10), expected.predict(X * 10), atol=1e-4)
    np.testing.assert_allclose(booster.explain(X).sum(axis=1), booster.predict(X))


def test_prediction_stops_once_a_row_is_clear():
    booster = trained({"objective": "logistic"}, y=Y > 0, rounds=30)
    early = booster.predict(X, "margin", early_stop_margin=2, early_stop_freq=10)
    stages = np.array([booster.predict(X, "margin", rounds=rounds) for rounds in (10, 20, 30)])
    is_last = (2 * np.abs(stages) > 2) | (np.arange(3) == 2)[:, None]
    assert len(set(is_last.argmax(axis=0))) == 3
    np.testing.assert_allclose(early, stages[is_last.argmax(axis=0), np.arange(len(X))])


def test_sparse_rows_get_sparse_shap_values():
    table = scipy.sparse.hstack([X.to_numpy(), scipy.sparse.csr_matrix((len(X), 50))], format="csr")
    booster = trained({}, table)
    [values] = booster.explain_sparse(table)
    assert values.nnz <= 4 * len(X)
    np.testing.assert_array_equal(values.toarray(), booster.explain(table))


def test_the_command_reads_a_files_weights_and_queries_from_beside_it(tmp_path):
    labels, weights, path = (Y > 0).astype(int), np.repeat(np.arange(1, 101), 20), tmp_path / "rows.svm"
    path.write_text(
        "".join(f"{y} 0:{a!r} 1:{b!r}\n" for y, a, b in zip(labels, X.strong, X.weak, strict=True))
    )
    np.savetxt(f"{path}.weight", weights, "%d")
    np.savetxt(f"{path}.query", [20] * 100, "%d")
    arguments = [
        "train",
        path,
        "--objective",
        "lambdarank",
        "--n-estimators",
        "3",
        "-o",
        tmp_path / "model.bsk",
    ]
    subprocess.run([sys.executable, "-m", "boskage", *arguments], check=True, capture_output=True)
    table = scipy.sparse.csr_matrix(X.to_numpy()[:, :2])
    expected = bk.Ranker(objective="lambdarank", n_estimators=3)
    expected.fit(table, labels, sample_weight=weights, group=weights)
    np.testing.assert_array_equal(bk.load(tmp_path / "model.bsk").predict(table), expected.predict(table))
