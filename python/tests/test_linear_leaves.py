"""Linear leaves."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from fitting import column, fit, fit_exactly
from numpy.testing import assert_allclose

import boskage as bk

LINE = np.linspace(0, 1, 1000)


def one_tree(x, y, **params):
    return fit(x, y, 1, learning_rate=1, linear_tree=True, **params)


def test_one_tree_finds_a_line_and_extrapolates_it():
    booster = one_tree(column(LINE), 2 * LINE)
    assert_allclose(booster.predict(column(LINE)), 2 * LINE, atol=0.02)
    assert one_tree(column(LINE), 2 * LINE, max_depth=1).predict([[1.3]]) == pytest.approx(2.6, rel=0.01)


@pytest.mark.parametrize("objective", ["squared_error", "quantile"])
def test_shifting_a_column_or_scaling_the_target_does_not_change_the_fit(rng, objective):
    y = 2 * LINE + rng.normal(0, 0.1, 1000)
    plain, shifted, scaled = (
        one_tree(column(x), y * unit, objective=objective, max_depth=3).predict(column(x)) / unit
        for x, unit in [(LINE, 1), (200 * LINE + 1e6, 1), (LINE, 2.0**-40)]
    )
    assert_allclose([shifted, scaled], [plain, plain], atol=1e-6)


def test_an_infinite_value_harms_no_other_row():
    x = column(np.append(LINE, np.inf))
    predicted = one_tree(x, np.append(2 * LINE, 2)).predict(x)
    assert_allclose(predicted[:-1], 2 * LINE, atol=0.02)
    assert np.isfinite(predicted[-1])


def test_nearly_equal_features_get_no_opposing_slopes(rng):
    y = 2 * LINE + rng.normal(0, 0.1, 1000)
    booster = fit(np.column_stack([LINE, LINE + rng.normal(0, 0.003, 1000)]), y, 100, linear_tree=True)
    predicted = booster.predict(np.column_stack([LINE, LINE + rng.choice([-0.2, 0.2], 1000)]))
    assert y.min() - 0.3 < predicted.min() < predicted.max() < y.max() + 0.3


def test_a_monotone_fit_of_a_wave_never_decreases():
    booster = fit(column(LINE), np.sin(6 * LINE) + 2 * LINE, 50, linear_tree=True, monotone_constraints=[1])
    assert np.diff(booster.predict(column(np.linspace(-2, 3, 50_000)))).min() >= 0
    assert booster.to_frame().slopes.notna().any()


def test_a_tree_that_cannot_split_is_a_constant():
    assert_allclose(one_tree(column(LINE), LINE, min_split_gain=1e9).predict([[-5], [5]]), 0.5, atol=1e-4)
    assert_allclose(one_tree(np.ones((9, 1)), range(9)).predict([[-5], [5]]), 4)


def test_a_leaf_holds_the_ridge_solution_of_its_complete_rows(table, rng):
    (x, y), weight = table, rng.uniform(size=600)
    booster = fit_exactly(
        x, y, weight=weight, max_depth=2, linear_tree=True, linear_lambda=3, min_child_samples=30
    )
    leaves, predicted, nodes = booster.predict(x, "leaf")[:, 0], booster.predict(x), booster.to_frame()
    assert nodes.slopes.notna().sum() == 4
    for leaf in nodes[nodes.slopes.notna()].itertuples():
        features = x[:, list(leaf.slopes)]
        is_complete = ~np.isnan(features).any(axis=1)
        rows = (leaves == leaf.node) & is_complete
        covariance = np.atleast_2d(np.cov(features[rows].T, y[rows], aweights=weight[rows], ddof=0))
        ridge = 3 / weight[rows].sum() * np.diag(covariance.diagonal()[:-1])
        slopes = np.linalg.solve(covariance[:-1, :-1] + ridge, covariance[:-1, -1])
        assert_allclose(list(leaf.slopes.values()), slopes, rtol=1e-3)
        start = np.average(y, weights=weight)
        assert_allclose(predicted[rows], start + leaf.intercept + features[rows] @ list(leaf.slopes.values()))
        assert_allclose(predicted[(leaves == leaf.node) & ~is_complete], start + leaf.value)


def test_only_linear_features_get_slopes(table):
    booster = fit(*table, linear_tree=True, linear_features=["b", "d"], names=list("abcde"))
    assert set().union(*booster.to_frame().slopes.dropna()) == {"b", "d"}


@pytest.mark.parametrize(("extrapolation", "expected"), [(0, 2), (1, 3), (np.inf, 200)])
def test_linear_extrapolation_limits_how_far_a_slope_continues(extrapolation, expected):
    booster = one_tree(column(LINE), 2 * LINE, max_depth=1, linear_extrapolation=extrapolation)
    assert booster.predict([[100]]) == pytest.approx(expected, rel=0.01)
    assert np.isfinite(booster.predict(column([-np.inf, -1e308, 1e308, np.inf, np.nan]))).all()


def test_a_reused_sparse_dataset_gives_the_dense_model_with_both_kinds_of_leaf(table):
    x, y = np.where(table.x > 0, table.x, 0), table.y
    data = bk.Dataset(scipy.sparse.csr_array(x), y)
    for is_linear in (False, True, False):
        from_sparse = bk.train({"linear_tree": is_linear}, data, 10)
        assert from_sparse.to_bytes() == fit(x, y, linear_tree=is_linear).to_bytes()


def non_monotone_problem(rng, rows):
    """Heavy-tailed columns with missing values and a category, and a wavy target with interactions."""
    x = pd.DataFrame(rng.standard_t(3, size=(rows, 4)).round(rng.integers(1, 4)), columns=list("abcd"))
    y = np.sin(x.to_numpy() @ rng.normal(size=(4, 3))).sum(axis=1) + 0.3 * x.to_numpy() @ rng.normal(size=4)
    town = rng.integers(6, size=rows)
    return x.mask(rng.random(x.shape) < 0.1).assign(town=town.astype(str)), y + town * x.a.to_numpy() / 5


@pytest.mark.parametrize("seed", range(40))
def test_monotone_constraints_hold_on_random_data_and_after_a_refit(seed):
    rng = np.random.default_rng(seed)
    constraints = {name: int(rng.choice([-1, 1])) for name in "abc"[: rng.integers(1, 4)]}
    params = {
        "objective": str(rng.choice(["squared_error", "logistic", "quantile", "huber"])),
        "learning_rate": rng.choice([0.3, 1]),
        "linear_lambda": rng.choice([0, 1]),
        "linear_extrapolation": rng.choice([0, 1, np.inf]),
        **rng.choice([{"max_depth": 2}, {"num_leaves": 12}, {"subsample": 0.7}, {"boosting": "dart"}]),
    }
    old, new = (non_monotone_problem(rng, 400) for _ in range(2))
    old, new = ((x, y > 0 if params["objective"] == "logistic" else y) for x, y in (old, new))
    booster = fit(*old, 8, linear_tree=True, monotone_constraints=constraints, **params)
    nodes = booster.to_frame()
    for model in (booster, booster.refit(bk.Dataset(*new), rng.choice([0, 0.5]))):
        for name, sign in constraints.items():
            thresholds = nodes.threshold[nodes.feature == name].to_numpy()
            extremes = [-np.inf, -1e300, -1e3, 1e3, 1e300, np.inf]
            sweep = np.unique(
                [*thresholds, *np.nextafter(thresholds, np.inf), *np.linspace(-6, 6, 50), *extremes]
            )
            grid = old[0].iloc[np.arange(30).repeat(len(sweep))].assign(**{name: np.tile(sweep, 30)})
            assert (sign * np.diff(model.predict(grid, "margin").reshape(30, -1)) >= 0).all()


def test_the_example_forecasts_better_with_linear_leaves(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "forecast.py"
    printed = subprocess.run([sys.executable, script, tmp_path / "plot.png"], capture_output=True, check=True)
    constant, linear = (float(line.split()[-1]) for line in printed.stdout.splitlines())
    assert linear < 0.7 * constant
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", [2, 3, 11, 12])
def test_an_infinite_value_shares_no_bin_with_the_largest_finite_ones(seed):
    x = np.random.default_rng(seed).uniform(size=(1000, 1))
    y = 2 * x[:, 0]
    x[0] = np.inf
    booster = bk.train({"linear_tree": True, "learning_rate": 1}, bk.Dataset(x, y), 1)
    assert np.abs(booster.predict(x) - y)[1:].max() < 0.02


@pytest.mark.parametrize("alpha", [0.05, 0.5, 0.9])
def test_the_first_tree_of_a_quantile_finds_the_line(alpha):
    x = np.linspace(0, 1, 4000)[:, None]
    params = {"objective": "quantile", "quantile_alpha": alpha, "linear_tree": True, "learning_rate": 1}
    assert np.abs(bk.train(params, bk.Dataset(x, 2 * x[:, 0]), 1).predict(x) - 2 * x[:, 0]).max() < 0.02
