"""Invalid input gets an error that names the cause."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from fitting import column, fit

import boskage as bk

X = column([0.0, 1.0, 2.0, 3.0])
FRAME = pd.DataFrame({"age": [30, 40, 50, 60], "city": list("abab")})
Y = [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, np.nan, 1], {}, r"label, row 2: it is missing \(NaN\)"),
        ([0, 1, np.nan, 1], {"objective": "softmax"}, "label, row 2: it is missing"),
        ([0, np.inf, 0, 1], {}, "label, row 1: inf is outside"),
        ([0, 1, 0, 1.5], {"objective": "logistic"}, r"label, row 3: 1.5 is outside \[0.0, 1.0\]"),
        ([-1, 1, -1, 1], {"objective": "logistic"}, "row 0: -1.0 .* list them in the parameter classes"),
        ([0, 1, 2, 0.5], {"objective": "softmax"}, "label, row 3: 0.5 is not a class"),
        (
            [0, 1, 2, 3],
            {"objective": "softmax", "num_class": 3},
            "row 3: 3 is not one of the classes 0, 1, 2",
        ),
        ([7, 7, 7, 7], {"objective": "softmax"}, "only one class, 7"),
        (list("abca"), {"objective": "logistic"}, "two classes, but there are 3.*use softmax"),
        (list("abab"), {}, 'label, row 0: "a" is not a number'),
        (Y[:3], {}, "3 labels for 4 rows"),
        (np.zeros((4, 2, 2)), {}, r"label: .* shape is \(4, 2, 2\)"),
        (np.eye(4), {"objective": "softmax"}, "4 columns, but softmax takes one"),
        (np.eye(4), {"objective": "quantile", "quantile_alpha": [0.1, 0.9]}, "quantile takes one when"),
        ([1, 2, -1, 0], {"objective": "poisson"}, "label, row 2: -1.0"),
        ([1, 0, 1, 1], {"objective": "gamma"}, "label, row 1: 0.0"),
        ([1, 0, 1, 1], {"objective": "mape"}, "label, row 1: 0.0"),
        ([1, 0, 1, 1], {"objective": "aft"}, "row 1: the time is 0"),
        ([1, 0, -1, 1], {"objective": "squared_log_error"}, "label, row 2: -1.0"),
        (None, {}, "either y or, for survival, label_bounds"),
        (Y, {"bounds": (Y, Y)}, "either y or"),
        (None, {"bounds": np.ones((4, 2)), "objective": "aft"}, "must be a pair"),
        (None, {"bounds": (Y, Y, Y), "objective": "aft"}, "must be a pair"),
        (None, {"bounds": ([1, 3, 1, 1], [2] * 4), "objective": "aft"}, "row 1: 3.0 and 2.0 are not bounds"),
        (None, {"bounds": ([1] * 4, [2] * 4), "objective": "cox"}, "aft takes any bounds"),
        (None, {"bounds": ([1] * 4, [2] * 4)}, "label_bounds"),
        (Y, {"objective": "lambdarank"}, "group"),
        (Y, {"objective": "lambdarank", "group": [2, 2]}, "not the sizes of the groups"),
        (Y, {"objective": "lambdarank", "group": ["a", None, "a", "b"]}, "group, row 1: it is missing"),
        (Y, {"weight": [1, -2, 1, 1]}, "weight, row 1: -2.0"),
        (Y, {"weight": [1, 1, np.inf, 1]}, "weight, row 2: inf"),
        (Y, {"weight": [1, 1, 1, np.nan]}, "weight, row 3: NaN"),
        (Y, {"weight": [0, 0, 0, 0]}, "every row's weight is zero"),
        (Y, {"offset": [0, np.nan, 0, 0]}, "offset, row 1: NaN"),
        (Y, {"offset": np.zeros(4), "objective": "softmax"}, "each row needs 2"),
        (Y, {"offset": np.zeros((2, 4)), "objective": "softmax"}, r"shape is \(2, 4\)"),
        ([0, 1e150, 0, 1], {"learning_rate": 1e100}, "overflowed"),
        (Y, {"objective": "logistic", "learning_rate": 1e300}, "a leaf's value has overflowed"),
        (Y, {"objective": "logistic", "base_score": 1e300}, "the intercept has overflowed"),
    ],
)
def test_bad_labels_weights_and_offsets(device, y, options, message):
    with pytest.raises(bk.DataError, match=message):
        fit(X, y, device=device, **options)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rat": 0.1}, 'no parameter "learning_rat"; did you mean "learning_rate"'),
        ({"learning_rat": None}, 'no parameter "learning_rat"'),
        ({"classes": [1, 0], "objective": "logistic"}, "must be a sorted list"),
        ({"alpha": 1}, "ambiguous.*reg_alpha"),
        ({"eta": 0.1, "learning_rate": 0.2}, "both set learning_rate; keep one"),
        ({"n_estimators": 5}, "rounds is 10, but n_estimators is 5"),
        ({"max_bin": 65_536}, "max_bin is 65536, but must be a whole number from 2 to 65535"),
        ({"max_depth": True}, "max_depth is true"),
        ({"subsample": object()}, "subsample holds <object"),
        ({"device": "tpu"}, "cpu, cuda .*, hip .*, gpu"),
        ({"device": "cuda:0,"}, "as in cuda:0,1"),
        ({"device": "cuda:0" + ",0" * 16}, "up to 16 GPUs"),
        ({"metric": "merror"}, "merror cannot evaluate the objective squared_error; some that can are rmse"),
        ({"scale_pos_weight": 2}, "is for logistic, focal and hinge"),
        ({"quantile_alpha": 0.9}, "is for quantile and expectile"),
        ({"objective": "quantile", "quantile_alpha": 1}, "quantile_alpha is 1"),
        ({"objective": "custom"}, "a loss of your own"),
        ({"early_stopping_rounds": 3}, "needs rows that are not trained on"),
        ({"boosting": "forest", "learning_rate": 0.1}, "a forest is one round"),
        ({"sampling_method": "goss", "subsample": 0.5}, "no subsample"),
        ({"linear_tree": True, "multi_strategy": "multi_output_tree"}, "either linear or a vector"),
        ({"linear_tree": True, "linear_features": ["city"]}, "linear_features: "),
        ({"offset_column": "city"}, "offset_column: "),
        ({"class_weight": {2: 1}, "objective": "logistic"}, "class_weight lists 2, but the classes are 0, 1"),
        ({"monotone_constraints": [1]}, "monotone_constraints: it has 1 entries for 2 columns; give one for"),
        ({"monotone_constraints": {"city": 1}}, '"city" holds categories, which have no order; list them'),
        ({"monotone_constraints": {"aeg": 1}}, 'no column "aeg"; did you mean "age"'),
        ({"interaction_constraints": [[0, 2]]}, "interaction_constraints: there is no column 2"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(bk.ParameterError, match=message):
        fit(FRAME, Y, **params)


def broken_csr():
    matrix = scipy.sparse.csr_matrix(np.eye(4))
    matrix.indices[2] = 9
    return matrix


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.arange(4), {}, r"shape is \(4,\). Reshape"),
        (np.zeros((4, 0)), {}, "no columns"),
        ([[1], [2], [3, 4], [5]], {}, "rectangular"),
        (X * 1j, {}, "Complex"),
        (
            pd.DataFrame({"age": [1, "n/a", 3, 4]}),
            {},
            "\"age\": row 1: it holds the text 'n/a', but row 0 the number 1",
        ),
        (pd.DataFrame({"tags": [[1]] * 4}), {}, r'"tags": row 0: \[1\] is not a number'),
        (pd.DataFrame({"name": ["\ud800"] * 4}, dtype=object), {}, '"name": .*surrogates'),
        (FRAME.set_axis(["a", "a"], axis=1), {}, 'columns 0 and 1 are both named "a"'),
        (FRAME, {"categorical": ["Age"]}, 'categorical: there is no column "Age"; did you mean "age"'),
        (FRAME, {"categorical": [True, False]}, "neither a column's name nor its position"),
        (FRAME, {"categorical": [0, 0, 1]}, "not a mask"),
        (X, {"offset": np.zeros(4, "M8[s]")}, "offset: it must hold numbers"),
        (X, {"names": ["a", "b"]}, "2 names for 1 columns"),
        (broken_csr(), {}, "sparse row 2: column 9"),
    ],
)
def test_bad_tables(x, options, message):
    with pytest.raises(bk.DataError, match=message):
        fit(x, Y, **options)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (FRAME.rename(columns={"age": "Age"}), 'lacks .*: "age"; did you mean "Age"'),
        (np.zeros((1, 3)), "3 columns, but the model was trained on 2"),
        (FRAME.assign(age=list("1b34")), '"age", row 1: it holds "b", but the model was trained on numbers'),
        (
            FRAME.assign(city=[0, 1, 0, 1]),
            '"city", row 0: it holds 0, which is a number, but the model\'s categories',
        ),
        (FRAME.assign(age=pd.Timestamp("2020")), '"age": it holds dates or times, but .* numbers'),
    ],
)
def test_tables_that_do_not_match_the_model(x, message):
    with pytest.raises(bk.DataError, match=message):
        bk.train({}, bk.Dataset(FRAME, [0, 10, 5, 15]), 50).predict(x)


def test_an_error_in_a_validation_set_names_the_set():
    with pytest.raises(bk.DataError, match='set "held out": label, row 1: 5 is not one of the classes 0, 1'):
        bk.train({"objective": "softmax"}, bk.Dataset(X, Y), evals={"held out": bk.Dataset(X, [0, 5, 0, 1])})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 11}, "from 0 to 10"),
        ({"rounds": -1}, "from 0 to 10"),
        ({"output": "raw"}, "value, margin, leaf"),
    ],
)
def test_bad_prediction_options(options, message):
    with pytest.raises(bk.ParameterError, match=message):
        fit(X, Y).predict(X, **options)


def test_pickling_a_dataset_is_an_error_that_points_to_save():
    with pytest.raises(TypeError, match=r"use its save, and Dataset\.load"):
        pickle.dumps(bk.Dataset(X, Y))


def test_a_machine_without_a_gpu_says_what_to_do(gpu_error):
    if gpu_error is None:
        pytest.skip("needs a machine without a GPU")
    assert any(way_out in str(gpu_error) for way_out in ('use device "cpu"', "pip install"))
    with pytest.raises(bk.DeviceError):
        fit(X, Y).predict(X, device="cuda")
