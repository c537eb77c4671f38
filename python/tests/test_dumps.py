"""The trees as JSON and as a data frame."""

import json

import numpy as np
import pandas as pd
import pytest
from fitting import column, fit, fit_exactly
from numpy.testing import assert_allclose


def strict_json(booster):
    return json.loads(booster.to_json(), parse_constant=pytest.fail)


def margins_by_the_dump(dump, row):
    margins = np.array(dump["intercepts"])
    for tree in dump["trees"]:
        node = tree["nodes"][0]
        while split := node.get("split"):
            value = row[split["name"]]
            if pd.isna(value):
                side = split["missing"]
            elif "categories" in split:
                side = "left" if value in split["categories"] else "right"
            else:
                side = "left" if value <= float(split["threshold"]) else "right"
            node = tree["nodes"][split[side]]
        added, terms = node["values"], node.get("linear", {}).get("terms", [])
        if terms and not any(pd.isna(row[term["name"]]) for term in terms):
            parts = [
                it["slope"] * (np.clip(row[it["name"]], it["lower"], it["upper"]) - it["centre"])
                for it in terms
            ]
            added = [node["linear"]["intercept"] + sum(parts)]
        margins[tree["output"] :][: len(added)] += added
    return margins


@pytest.fixture
def mixed(table, rng):
    x, y = table
    city = rng.choice(['Zü"rich', "名古屋", "a\\b\n", "Oslo", "Lima", None], 600)
    return pd.DataFrame(x, columns=list("abcde")).assign(city=city), y + 2 * (city == "Oslo")


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"linear_tree": True, "linear_extrapolation": 0},
        {"objective": "softmax"},
        {"objective": "softmax", "multi_strategy": "multi_output_tree"},
    ],
    ids=str,
)
def test_the_json_is_enough_to_predict_with(mixed, params):
    x, y = mixed
    booster = fit(x, np.digitize(y, [0, 1]), 4, **params)
    dump = strict_json(booster)
    by_hand = [margins_by_the_dump(dump, row) for row in x.to_dict("records")]
    assert_allclose(np.squeeze(by_hand), booster.predict(x, "margin"), atol=1e-12)
    assert dump["params"] == booster.params
    assert dump["features"][5]["categories"] == sorted(x.city.dropna().unique())


def test_infinite_thresholds_and_large_categories_stay_valid_json():
    booster = fit_exactly(column([1, 1, np.nan, np.nan]), [0, 0, 1, 1])
    assert strict_json(booster)["trees"][0]["nodes"][0]["split"]["threshold"] == "Infinity"
    assert booster.to_frame().threshold[0] == np.inf
    ids = fit(column([2**64 - 1, 2**64 - 2]), [0, 1], categorical=[0])
    assert strict_json(ids)["features"][0]["categories"] == [2**64 - 2, 2**64 - 1]


def test_the_frame_has_a_row_for_each_node(mixed):
    x, y = mixed
    booster = fit(x, y, 5)
    nodes = booster.to_frame()
    assert_allclose(
        nodes.groupby("feature").gain.sum().reindex(x.columns, fill_value=0), booster.importance()
    )
    values = nodes.set_index(["tree", "node"]).value
    added = sum(values[tree][leaves].to_numpy() for tree, leaves in enumerate(booster.predict(x, "leaf").T))
    assert_allclose(added + y.mean(), booster.predict(x))
    assert nodes[nodes.feature == "city"].categories.notna().all()
    assert nodes[nodes.depth == 0].cover.tolist() == [600] * 5


def test_the_frame_of_no_trees_or_no_names(table):
    named = fit(*table, 1).to_frame()
    assert set(named.feature.dropna()) <= set(range(5))
    assert list(fit(*table, 0).to_frame()) == list(named)
