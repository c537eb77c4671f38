"""Shorthands for training, which many tests share."""

import numpy as np

import boskage as bk

# With these, one round sets each leaf to the exact mean of its rows' labels.
EXACT = {"learning_rate": 1.0, "reg_lambda": 0.0, "cat_l2": 0.0, "histogram_precision": "full"}
# The fixed defaults of `train`. An estimator that is given these chooses only its rounds and learning rate.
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
    """Builds a `Dataset` and trains on it. Any other keyword is a training parameter."""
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
    """Trains one tree with no shrinkage or penalty, so that its predictions can be worked out by hand."""
    return fit(x, y, 1, **{**EXACT, **options})


def fail_in_round(iteration):
    """A callback that raises `ZeroDivisionError` after this round, counted from 0."""

    def callback(env):
        if env.iteration == iteration:
            raise ZeroDivisionError

    return callback


def column(values):
    """A table with a single column."""
    return np.asarray(values).reshape(-1, 1)


def leaf_sizes(booster, x):
    """For each tree, the number of rows of `x` that reach each of its leaves."""
    return [np.unique(leaves, return_counts=True)[1] for leaves in booster.predict(x, "leaf").T]
