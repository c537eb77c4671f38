"""Data and helpers for tests that run one script on a real library and on its compatibility layer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse

ROWS = 600
GROUP_SIZES = [20] * (ROWS // 20)

# Every value gets a bin of its own in any library, so all of them can grow the same trees.
_rng = np.random.default_rng(4)
X = _rng.integers(0, 9, size=(ROWS, 5)).astype(float)
TARGET = np.sin(X[:, 0]) + 0.05 * X[:, 1] * X[:, 2] - 0.2 * X[:, 3] + 0.4 * _rng.normal(size=ROWS)
POSITIVE, BINARY, CLASS = np.exp(TARGET / 2), (TARGET > 0.6).astype(int), np.digitize(TARGET, [-0.4, 0.7])
WEIGHT, NOISE = _rng.uniform(0.5, 2, ROWS), _rng.normal(size=ROWS)
X_WITH_NAN = np.where(_rng.random(X.shape) < 0.1, np.nan, X)
TRAIN, VALID = slice(400), slice(400, None)

TOWNS = ["york", "bath", "Łódź", "ely", "hull", "Aden", "cork", "rye", "deal"]
FRAME = pd.DataFrame(
    {
        "age": X[:, 1].astype(int),
        "town": pd.Categorical.from_codes(X[:, 0].astype(int), TOWNS),
        "size": pd.Categorical.from_codes(X[:, 3].astype(int) // 3, [40, 3, 36]),
        "cost": X[:, 2] / 4,
        "is_new": X[:, 4] > 4,
    }
)
# The same rows, in which each category has another code.
RECODED = FRAME.assign(town=FRAME["town"].cat.reorder_categories(sorted(TOWNS)))


def assert_alike(ours, theirs, tolerance=1e-3, where="the result"):
    """Asserts that nested results have the same keys, shapes and dtypes, and nearly the same numbers."""
    if scipy.sparse.issparse(theirs):
        assert_alike(ours.toarray(), theirs.toarray(), tolerance, where)
    elif isinstance(theirs, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, rtol=tolerance, atol=tolerance, obj=where)
    elif isinstance(theirs, Mapping):
        assert sorted(ours) == sorted(theirs), where
        for key in theirs:
            assert_alike(ours[key], theirs[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), where
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_alike(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(theirs, np.ndarray) and theirs.dtype.kind in "iuf":
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), where
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=where)
    elif isinstance(theirs, float | np.floating):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=where)
    else:
        assert np.array_equal(ours, theirs), f"{where}: {ours!r} is not {theirs!r}"


def squared_error(labels, margins):
    return margins - labels, np.ones(len(labels))


def logistic(labels, margins):
    probabilities = 1 / (1 + np.exp(-margins))
    return probabilities - labels, probabilities * (1 - probabilities)


def softmax(labels, margins):
    probabilities = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    one_hot = np.eye(margins.shape[1])[labels.astype(int)]
    return probabilities - one_hot, 2 * probabilities * (1 - probabilities)
