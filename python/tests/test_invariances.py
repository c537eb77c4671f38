"""Invariances: changes to the input that must not change the model, tested on seeded random problems."""

import numpy as np
import pytest
from fitting import fit
from numpy.testing import assert_allclose

pytestmark = pytest.mark.parametrize("seed", range(12))
OBJECTIVES = ["squared_error", "logistic", "softmax", "one_vs_all"]


def problem(seed, objective=None):
    """A continuous, a mostly zero, a coarse and a categorical column, all with missing values."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(900, 4))
    x[:, 1] *= rng.random(900) < 0.08
    x[:, 2:] = np.round(x[:, 2:] * [2, 4])
    y = np.sin(2 * x[:, 0]) + x[:, 1] + np.cos(x[:, 3]) + 0.3 * rng.normal(size=900)
    x[rng.random(x.shape) < 0.03] = np.nan
    objective = objective or OBJECTIVES[seed % 4]
    y = {"squared_error": y, "logistic": y > 0}.get(objective, np.digitize(y, [-0.5, 0.5]))
    growth = {"max_leaves": 12, "grow_policy": "lossguide"} if seed % 3 else {"max_depth": 4}
    return rng, x, y, {"objective": objective, "categorical": [3], "max_bin": 40, **growth}


def test_weight_zero_equals_dropping_the_row(seed):
    rng, x, y, options = problem(seed)
    weight = rng.uniform(0.1, 3, 900) * (rng.random(900) < 0.7)
    kept = weight > 0
    dropped = fit(x[kept], y[kept], weight=weight[kept], min_child_samples=5, **options)
    # Whatever the rows of weight 0 hold must make no difference.
    x[~kept], y = 1e6, np.where(kept, y, np.nan)
    weighted = fit(x, y, weight=weight, min_child_samples=5, **options)
    assert weighted.predict(x).tolist() == dropped.predict(x).tolist()


def test_an_integer_weight_equals_repeating_the_row(seed):
    rng, x, y, options = problem(seed)
    weight = rng.integers(4, size=900)
    rows = rng.permutation(np.repeat(np.arange(900), weight))
    assert fit(x, y, weight=weight, **options).to_bytes() == fit(x[rows], y[rows], **options).to_bytes()


@pytest.mark.parametrize(("factor", "shift"), [(1e-12, 0), (1e30, 0), (1, 1e9)])
def test_scaling_or_shifting_the_target_does_not_matter(seed, factor, shift):
    _, x, y, options = problem(seed, "squared_error")
    options["min_child_samples"] = 10
    transformed_back = (fit(x, y * factor + shift, **options).predict(x) - shift) / factor
    assert_allclose(transformed_back, fit(x, y, **options).predict(x), atol=1e-4)


def test_constant_and_empty_columns_change_nothing(seed):
    _, x, y, options = problem(seed)
    options |= {"colsample_bytree": 0.75, "colsample_bynode": 0.7, "subsample": 0.8}
    padded = np.column_stack(
        [np.full(900, 7.0), np.full(900, np.nan), x, np.zeros(900), np.full(900, np.nan)]
    )
    booster = fit(padded, y, **{**options, "categorical": [0, 5, 7]})
    assert (booster.predict(padded) == fit(x, y, **options).predict(x)).all()


def test_an_unseen_nan_goes_the_same_way_wherever_zero_lies(seed):
    rng, x, y, options = problem(seed)
    x = np.round(8 * np.nan_to_num(x))
    with_missing = np.where(rng.random(x.shape) < 0.3, np.nan, x)
    unshifted, shifted = (fit(x + shift, y, **options).predict(with_missing + shift) for shift in (0, 1000))
    assert (unshifted == shifted).all()
