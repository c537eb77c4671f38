"""An exception says in its attributes where it arose, so that a program need not read its message."""

import datetime as dt
import pickle

import numpy as np
import pytest

import boskage as bk

X = {"age": [30, 40, 50], "town": ["a", "b", "a"]}
Y = [1, 2, 3]
BAD_LABELS = [1, 2, np.nan]


def fields(error):
    return {
        name: value for name in ("row", "column", "set", "worker") if (value := vars(error)[name]) is not None
    }


def predict(rows):
    bk.train({"unknown_category": "error"}, bk.Dataset(X, Y), 1).predict(rows)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: bk.Dataset(X, Y, weight=[1, -1, 1]), {"row": 1}),
        (lambda: bk.Dataset(X | {"age": [30, "old", 50]}, Y), {"row": 1, "column": "age"}),
        (lambda: bk.Dataset([[1, dt.date.min], [2, 7]], [1, 2]), {"row": 1, "column": 1}),
        (lambda: bk.Dataset([{"age": 1}, {}], [1, 2]), {"row": 1, "column": "age"}),
        (lambda: predict(X | {"town": ["a", "b", "z"]}), {"row": 2, "column": "town"}),
        (
            lambda: bk.train({}, bk.Dataset(X, Y), evals={"later": bk.Dataset(X, BAD_LABELS)}),
            {"row": 2, "set": "later"},
        ),
        (
            lambda: bk.Regressor().fit(X, Y, X_val=X, y_val=Y, sample_weight_val=[-1, 1, 1]),
            {"row": 0, "set": "valid"},
        ),
        (lambda: bk.train({"max_depht": 3}, bk.Dataset(X, Y)), {}),
        (lambda: bk.load("absent.bsk"), {}),
    ],
)
def test_an_error_has_its_row_column_and_set_even_after_pickling(call, expected):
    with pytest.raises(bk.Error) as caught:
        call()
    unpickled = pickle.loads(pickle.dumps(caught.value.with_traceback(None)))
    assert fields(caught.value) == fields(unpickled) == expected
    assert str(unpickled) == str(caught.value)
