"""Short ways to train, for tests."""

import numpy as np

import boskage as bk

# One round of these puts each leaf at its rows' mean.
EXACT = {"learning_rate": 1.0, "reg_lambda": 0.0, "cat_l2": 0.0, "histogram_precision": "full"}
# With these given, an estimator has nothing to choose but its rounds and its rate.
PLAIN = {
    "max_depth": 6,
    "subsample": 1.0,
    "colsample_bynode": 1.0,
    "min_child_samples": 1,
    "reg_lambda": 1.0,
    "path_smooth": 0.0,
    "max_cat_threshold": 32,
    "cat_l2": 10.0,
}


def fit(
    x,
    y,
    rounds=10,
    *,
    weight=None,
    group=None,
    offset=None,
    bounds=None,
    categorical=None,
    names=None,
    **params,
):
    data = bk.Dataset(
        x,
        y,
        weight,
        group=group,
        offset=offset,
        label_bounds=bounds,
        categorical=categorical,
        feature_names=names,
    )
    return bk.train(params, data, rounds)


def fit_exactly(x, y, **options):
    return fit(x, y, 1, **{**EXACT, **options})


def column(values):
    return np.asarray(values).reshape(-1, 1)


def leaf_sizes(booster, x):
    """For each tree, how many rows of `x` each of its leaves gets."""
    return [np.unique(leaves, return_counts=True)[1] for leaves in booster.predict(x, "leaf").T]
