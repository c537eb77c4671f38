"""What the parameters do to trees."""

import numpy as np
import pytest
from fitting import column, fit, fit_exactly, leaf_sizes
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeRegressor

import boskage as bk


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"max_depth": 4}, {"max_depth": 4}),
        ({"num_leaves": 13}, {"max_leaf_nodes": 13}),
        ({"max_depth": 0, "min_child_samples": 25}, {"min_samples_leaf": 25}),
    ],
)
def test_one_tree_is_the_tree_of_scikit_learn(rng, ours, theirs):
    x = rng.integers(30, size=(1000, 4)).astype(float)
    y, weight = np.sin(x[:, 0] / 4) * x[:, 1] + rng.normal(size=1000), rng.uniform(0.1, 5, 1000)
    oracle = DecisionTreeRegressor(**theirs).fit(x, y, weight)
    assert_allclose(fit_exactly(x, y, weight=weight, **ours).predict(x), oracle.predict(x), atol=1e-9)


@pytest.mark.parametrize(
    ("params", "value"),
    [
        ({}, 3.0),
        ({"reg_lambda": 4}, 1.0),
        ({"reg_alpha": 2}, 2.0),
        ({"reg_alpha": 7}, 0.0),
        ({"max_delta_step": 0.5, "learning_rate": 0.5}, 0.25),
        ({"min_child_weight": 2}, 3.0),
        ({"min_child_weight": 2.01}, 0.0),
        ({"min_split_gain": 36}, 3.0),
        ({"min_split_gain": 36.01}, 0.0),
    ],
)
def test_penalties_and_limits_give_the_textbook_leaves(params, value):
    booster = fit_exactly(column([0, 0, 1, 1]), [-3, -3, 3, 3], **params)
    assert_allclose(booster.predict(column([0, 1])), [-value, value])


@pytest.mark.parametrize("grow_policy", ["depthwise", "lossguide"])
def test_max_leaves_and_max_depth_both_limit_a_tree(table, grow_policy):
    x, y = table
    assert {len(sizes) for sizes in leaf_sizes(fit(x, y, max_leaves=21, grow_policy=grow_policy), x)} == {21}
    shallow = fit(x, y, max_leaves=21, max_depth=3, grow_policy=grow_policy)
    assert max(len(sizes) for sizes in leaf_sizes(shallow, x)) == 8


def test_min_child_samples_counts_rows_whatever_their_hessians(table, rng):
    x, y = table
    booster = fit(x, y > 1, 60, weight=rng.lognormal(0, 2, 600), objective="logistic", min_child_samples=17)
    assert min(sizes.min() for sizes in leaf_sizes(booster, x)) == 17


def test_one_heavy_row_does_not_hide_a_split():
    x, weight = np.repeat([-1.0, 1.0], 50), np.r_[1e6, np.ones(99)]
    booster = fit_exactly(column(x), x, weight=weight, min_child_samples=20, histogram_precision="auto")
    assert_allclose(booster.predict(column([-1, 1])), [-1, 1], atol=1e-3)


@pytest.mark.parametrize("label_of_missing", [0.0, 9.0])
def test_missing_values_take_the_better_side(label_of_missing):
    booster = fit_exactly(column([0, 1, 2, 3, np.nan]), [0, 0, 9, 9, label_of_missing], max_depth=1)
    assert_allclose(booster.predict(column([0, 3, np.nan])), [0, 9, label_of_missing], atol=1e-12)


@pytest.mark.parametrize(("minimum", "expected"), [(0, 1), (0.5, 9), (-1, 9)])
def test_unseen_missing_values_go_with_zero_only_in_a_column_that_starts_at_zero(minimum, expected):
    booster = fit_exactly(column([minimum, 2, 2]), [1, 9, 9])
    assert_allclose(booster.predict(column([np.nan])), [expected])


def test_infinity_is_a_value_and_nan_is_not(tmp_path):
    x, y = column([0, 1, np.inf, np.nan, np.nan]), [0, 0, 0, 1, 1]
    fit_exactly(x, y, max_depth=1).save(tmp_path / "model.bsk")
    assert_allclose(bk.load(tmp_path / "model.bsk").predict(x), y, atol=1e-12)
    ends = column([-np.inf, 0, np.inf])
    assert_allclose(
        fit_exactly(ends, [1, 2, 3]).predict(column([-np.inf, -1e308, 1e308, np.inf])), [1, 2, 2, 3]
    )


def test_many_bins_distinguish_many_values():
    x = column(np.arange(3000))
    assert_allclose(fit_exactly(x, x, max_depth=0, max_bin=65_535).predict(x), x[:, 0], atol=1e-6)
    assert len(np.unique(fit_exactly(x, x, max_depth=0, max_bin=300).predict(x))) == 300


@pytest.mark.parametrize("seed", range(8))
def test_monotone_constraints_hold_everywhere(table, seed):
    x, y = table
    params = {"num_leaves": 40} if seed % 2 else {"reg_alpha": 0.3, "subsample": 0.7, "random_state": seed}
    booster = fit(x, y, 25, monotone_constraints=[1, -1, 0, 0, 0], **params)
    for feature, sign in [(0, 1), (1, -1)]:
        sweeps = np.repeat(x[seed::20], 80, axis=0)
        sweeps[:, feature] = np.tile(np.linspace(-4, 4, 80), len(sweeps) // 80)
        steps = sign * np.diff(booster.predict(sweeps).reshape(-1, 80))
        assert steps.min() >= 0
        assert steps.max() > 0


def test_columns_in_different_interaction_groups_have_only_additive_effects(table):
    x = table.x
    y = np.nan_to_num(x[:, 1]) * (1 + np.nan_to_num(x[:, 2]))

    def interaction(booster):
        """0 if swapping the first two columns between two rows leaves the sum of their predictions alone."""
        a, b = x[:300], x[300:]
        mixed = [np.where([1, 1, 0, 0, 0], first, second) for first, second in [(a, b), (b, a)]]
        return abs(booster.predict(a) + booster.predict(b) - sum(map(booster.predict, mixed))).max()

    assert interaction(fit(x, y, interaction_constraints=[[0, 1]])) < 1e-12
    assert interaction(fit(x, y, interaction_constraints=[[0, 1], [1, 2]])) > 0.1


@pytest.mark.parametrize("name", ["subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"])
def test_sampling_follows_the_seed(table, name):
    x, y = table
    first, again, other = (fit(x, y, random_state=seed, **{name: 0.5}).predict(x) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_sampling_takes_the_requested_fraction(table):
    x, y = table
    assert np.count_nonzero(fit(x, y, 1, colsample_bytree=0.4).importance("count")) == 2
    sampled_rows = fit(x, y, 100, max_depth=1, subsample=0.25).importance("cover").sum()
    assert sampled_rows == pytest.approx(100 * 0.25 * 600, rel=0.03)


def test_a_sample_of_rows_is_reused_for_subsample_freq_rounds(table):
    def rows_per_round(**params):
        nodes = fit(*table, 7, subsample=0.5, **params).to_frame()
        return nodes.groupby("tree")["cover"].max().tolist()

    fresh = rows_per_round()
    assert len(set(fresh[::3])) == 3
    assert rows_per_round(subsample_freq=3) == [fresh[index // 3 * 3] for index in range(7)]
    with pytest.warns(UserWarning, match="subsample_freq has no effect without boosting with a uniform"):
        with_ignored_freq = rows_per_round(sampling_method="gradient", subsample_freq=3)
    assert with_ignored_freq == rows_per_round(sampling_method="gradient")


def test_one_huge_label_does_not_swamp_the_others(rng):
    x = rng.uniform(size=(2000, 2))
    y = 1 + np.sin(6 * x[:, 0])
    x[0], y[0] = 5, 1e9
    predicted = fit(x, y, 300, base_score=1.0, max_bin=4000).predict(x[1:])
    assert 1 - np.mean((predicted - y[1:]) ** 2) / y[1:].var() > 0.99
    predicted = fit(x, y, 300, max_bin=4000).predict(x[1:])
    assert 1 - np.mean((predicted - y[1:]) ** 2) / y[1:].var() > 0.99
