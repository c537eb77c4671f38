"""Custom objectives and metrics."""

import numpy as np
import pandas as pd
import pytest
from fitting import fit
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import metrics

import boskage as bk


def squared_error(y, margin):
    return margin - y, 1


def cross_entropy(y, margin):
    if margin.ndim == 1:
        return expit(margin) - y, expit(margin) * expit(-margin)
    probabilities, classes = softmax(margin, axis=1), margin.shape[1]
    return probabilities - np.eye(classes)[y.astype(int)], classes / (classes - 1) * probabilities * (
        1 - probabilities
    )


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.7]])
def test_a_custom_softmax_gives_the_built_in_model(table, rng, device, cuts):
    x, y, weight = table.x, np.array(["a", "b", "c"])[np.digitize(table.y, cuts)], rng.uniform(size=600)
    custom, built_in = (
        bk.Classifier(objective=objective, n_estimators=10, max_depth=3, device=device).fit(x, y, weight)
        for objective in (cross_entropy, None)
    )
    assert_allclose(custom.predict_proba(x), built_in.predict_proba(x), atol=1e-5)
    assert custom.booster_.params["objective"] == "custom"


@pytest.mark.parametrize("columns", [(), (1,), (3,)])
def test_weights_and_offsets_are_applied_to_a_custom_objective(table, rng, columns):
    x, y, seen = table.x, rng.normal(5, size=(600, *columns)), set()
    options = {"weight": rng.integers(3, size=600), "offset": rng.normal(size=y.shape), "max_depth": 2}

    def overwriting_its_arguments(y, margin):
        seen.add((y.shape, margin.shape))
        margin -= y
        y[:] = 0
        return margin, np.ones_like(margin)

    custom = fit(x, y, objective=overwriting_its_arguments, **options).predict(x, offset=options["offset"])
    built_in = fit(x, y, **options).predict(x, offset=options["offset"])
    assert_allclose(custom, built_in, atol=1e-5)
    assert seen == {(y.squeeze().shape,) * 2}


def test_a_loss_may_keep_the_arrays_that_it_is_given(table):
    kept = []

    def keeping_its_arguments(y, margin):
        kept.append((y, margin, y.copy(), margin.copy()))
        return margin - y, 1

    booster = fit(*table, objective=bk.Loss(keeping_its_arguments))
    assert booster.to_bytes() == fit(*table, objective=squared_error).to_bytes()
    assert all(
        (y == y_then).all() and (margin == margin_then).all() for y, margin, y_then, margin_then in kept
    )


@pytest.mark.parametrize("wrapper", [bk.Loss, bk.Metric])
def test_only_a_function_of_known_arrays_can_be_wrapped(wrapper):
    with pytest.raises(bk.ParameterError, match="takes a function, not 'mae'"):
        wrapper("mae")
    with pytest.raises(bk.ParameterError, match="arrays is 'jax', but must be"):
        wrapper(squared_error, arrays="jax")


def test_a_hessian_that_rounding_made_negative_counts_as_zero(table):
    x, y = table
    slightly_negative, zero = (
        fit(x, y, objective=lambda y, margin, first=first: (margin - y, np.r_[first, np.ones(599)]))
        for first in (-1e-9, 0)
    )
    assert slightly_negative.to_bytes() == zero.to_bytes()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, margin: margin - y, r"must give \(gradient, hessian\), not ndarray"),
        (
            lambda y, margin: (margin.T, margin.T),
            r"gradient of shape \(2, 600\) for margins of shape \(600, 2\)",
        ),
        (lambda y, margin: (margin, np.ones(2)), r"hessian of shape \(2,\)"),
        (lambda y, margin: (margin, None), "hessian of type object"),
        (lambda y, margin: (margin * np.nan, 1), "row 0 the gradient NaN"),
        (lambda y, margin: (margin, -1), "needs a floor"),
    ],
)
def test_an_objective_that_returns_the_wrong_thing_is_refused(table, loss, message):
    with pytest.raises(bk.DataError, match=message):
        fit(table.x, np.ones((600, 2)), objective=loss)


@pytest.mark.parametrize("role", ["objective", "metric", "learning_rate", "callback"])
def test_an_exception_passes_through_unwrapped(table, role):
    raised, data = LookupError("mine"), bk.Dataset(*table)

    def failing(*_):
        raise raised

    params, callbacks = ({}, [failing]) if role == "callback" else ({role: failing}, [])
    with pytest.raises(LookupError) as caught:
        bk.train(params, data, evals={"train": data}, callbacks=callbacks)
    assert caught.value is raised


def test_custom_metrics_get_predictions_and_weights(table, rng):
    (x, y), weight = table, rng.integers(3, size=600)
    data = bk.Dataset(x, y > 0, weight)

    def missed(y, probabilities, weight=None):
        return np.average(y != (probabilities > 0.5), weights=weight)

    params = {"objective": "logistic", "eval_metric": [metrics.log_loss, missed, "logloss", "error"]}
    history = bk.train(params, data, 3, evals={"train": data}).history["train"]
    assert_allclose([history["log_loss"], history["missed"]], [history["logloss"], history["error"]])
    with pytest.warns(UserWarning, match="the metric rows ignores the rows' weights") as caught:
        booster = bk.train({"metric": bk.Metric(lambda y, _: len(y), "rows")}, data, 2, evals={"train": data})
    assert [warning.filename for warning in caught] == [__file__]
    assert booster.history == {"train": {"rows": [(weight > 0).sum()] * 2}}


def test_early_stopping_follows_the_direction_of_a_custom_metric(table):
    def best_rounds(metric):
        model = bk.Regressor(metric=metric, learning_rate=0.5, early_stopping_rounds=5)
        return model.fit(*table).best_rounds_

    negative_mse = bk.Metric(
        lambda y, prediction: -metrics.mean_squared_error(y, prediction), higher_is_better=True
    )
    assert {*map(best_rounds, [negative_mse, metrics.r2_score, metrics.mean_squared_error])} == {
        best_rounds("rmse")
    }
    assert best_rounds("rmse") > 1
    with pytest.raises(bk.ParameterError, match="'mae' is listed first"):
        best_rounds(["mae", negative_mse])


@pytest.mark.parametrize("value", [np.nan, None, "1", ("name", 1.0, True), np.ones(2)], ids=str)
def test_a_metric_that_returns_no_number_is_refused(table, value):
    data = bk.Dataset(*table)
    with pytest.raises(bk.DataError, match="the metric <lambda> gave"):
        bk.train({"metric": lambda y, prediction: value}, data, evals={"train": data})


def test_a_model_of_a_custom_objective_loads_without_the_function(table, tmp_path):
    x, y = table
    model = bk.Regressor(objective=squared_error, eta=0.3, n_estimators=5).fit(x, y)
    model.save(tmp_path / "model.bsk")
    assert bk.Regressor.load(tmp_path / "model.bsk").score(x, y) == model.score(x, y)
    with pytest.raises(bk.ModelFileError, match="no Classifier"):
        bk.Classifier.load(tmp_path / "model.bsk")


def test_a_regressor_reads_categorical_labels_as_numbers():
    model = bk.Regressor(objective=squared_error).fit([[0], [0]], pd.Categorical([10, 20]))
    assert model.predict([[0]]) == pytest.approx(15)
    with pytest.raises(bk.DataError, match="must hold numbers"):
        model.fit([[0], [0]], ["a", "b"])
