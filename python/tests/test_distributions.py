"""The losses that learn a location and a spread, with SciPy as the oracle."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from command import run_to_frame
from scipy import stats

import boskage as bk

OBJECTIVES = ["normal", "lognormal", "student_t", "negative_binomial"]


def draw(rng, objective, rows):
    """The first column moves the location and the second the spread. The true distribution comes last."""
    x = rng.uniform(size=(rows, 3))
    location, spread = 1 + 2 * x[:, 0], 0.2 * 4 ** x[:, 1]
    truth = {
        "normal": lambda: stats.norm(location, spread),
        "lognormal": lambda: stats.lognorm(spread, scale=np.exp(location)),
        "student_t": lambda: stats.t(4, location, spread),
        "negative_binomial": lambda: stats.nbinom(spread**-2, 1 / (1 + np.exp(location) * spread**2)),
    }[objective]()
    return x, truth.rvs(random_state=rng), truth


def nll(distribution, y):
    return -(distribution.logpmf if hasattr(distribution, "pmf") else distribution.logpdf)(y).mean()


def quick(objective, x, y, **arguments):
    return bk.train({"objective": objective, "max_depth": 2}, bk.Dataset(x, y, **arguments), 30)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_default_settings_come_near_the_true_distribution(rng, objective):
    model = bk.Regressor(objective=objective).fit(*draw(rng, objective, 3000)[:2])
    x, y, truth = draw(rng, objective, 10_000)
    assert nll(model.predict_distribution(x), y) < nll(truth, y) + 0.04
    assert model.cv_score_["nll"] == pytest.approx(nll(truth, y), abs=0.1)
    lower, upper = model.predict_interval(x, 0.8).T
    assert 0.78 < ((lower <= y) & (y <= upper)).mean() < (0.88 if objective == "negative_binomial" else 0.82)
    assert model.feature_importances_[2] < 0.1 < model.feature_importances_[0]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_means_quantiles_and_metrics_are_those_of_the_distribution(rng, objective):
    x, y, _ = draw(rng, objective, 300)
    booster = quick(objective, x, y)
    distribution, levels = booster.predict_distribution(x), np.array([1e-6, 0.1, 0.5, 0.975])
    assert booster.predict(x) == pytest.approx(distribution.mean(), rel=1e-10)
    assert booster.predict(x[:1]).tolist() == booster.predict(x)[:1].tolist()
    assert booster.predict_quantiles(x, levels) == pytest.approx(
        distribution.ppf(levels[:, None]).T, rel=1e-8
    )

    scores = booster.evaluate(bk.Dataset(x, y))
    assert scores["nll"] == pytest.approx(nll(distribution, y), rel=1e-9)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((distribution.mean() - y) ** 2)))
    grid = (np.arange(1000) + 0.5) / 1000
    errors = y[:, None] - booster.predict_quantiles(x, grid)
    assert scores["crps"] == pytest.approx(
        2 * np.maximum(grid * errors, (grid - 1) * errors).mean(), rel=1e-3
    )


@pytest.mark.parametrize("rounds", [None, 300])
def test_the_spread_suits_new_rows_although_the_location_overfits(rng, rounds):
    x = rng.normal(size=(6000, 8))
    y = x[:, 0] * x[:, 1] + x[:, 2] + 0.3 * rng.normal(size=6000)
    model = bk.Regressor(objective="normal", n_estimators=rounds).fit(x[:1000], y[:1000])
    lower, upper = model.predict_quantiles(x[1000:], [0.05, 0.95]).T
    assert model.booster_.params["spread_factor"] > 1.2
    assert ((lower <= y[1000:]) & (y[1000:] <= upper)).mean() == pytest.approx(0.91, abs=0.045)
    assert (
        bk.train(model.booster_.params, bk.Dataset(x[:1000], y[:1000])).to_bytes()
        == model.booster_.to_bytes()
    )


@pytest.mark.parametrize("objective", ["normal", "student_t"])
@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_the_unit_of_the_labels_does_not_matter(rng, objective, unit):
    x, y, _ = draw(rng, objective, 500)
    plain, scaled = quick(objective, x, y), quick(objective, x, unit * y)
    assert scaled.predict_quantiles(x, 0.9) / unit == pytest.approx(plain.predict_quantiles(x, 0.9), rel=0.02)
    assert scaled.importance()[:2] == pytest.approx(plain.importance()[:2], rel=0.02)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("case", ["constant", "exact", "mostly_equal", "outlier", "one_row"])
def test_degenerate_labels_give_finite_predictions(rng, objective, case):
    x = rng.integers(4, size=(1 if case == "one_row" else 300, 1))
    y = {
        "exact": 1.0 + x[:, 0],
        "mostly_equal": np.where(rng.random(len(x)) < 0.95, 3.0, 40.0),
        "outlier": np.r_[1e9, 1.0 + rng.poisson(3, len(x) - 1)],
    }.get(case, np.full(len(x), 3.0))
    model = bk.Regressor(objective=objective).fit(x, y)
    assert np.isfinite(model.predict_quantiles(x, [0.01, 0.99])).all()
    assert np.isfinite(model.predict(x)).all()
    if case in ("constant", "exact", "one_row"):
        assert model.predict(x) == pytest.approx(y, rel=0.03)


def test_student_t_ignores_an_outlier(rng):
    x, y, truth = draw(rng, "student_t", 2000)
    y[0] = 1e12
    assert np.abs(bk.Regressor(objective="student_t").fit(x, y).predict(x) - truth.mean()).mean() < 0.1


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_whole_weight_is_as_many_rows(rng, objective):
    x, y, _ = draw(rng, objective, 200)
    copies = rng.integers(4, size=200)
    repeated = quick(objective, x.repeat(copies, axis=0), y.repeat(copies))
    assert quick(objective, x, y, weight=copies).to_bytes() == repeated.to_bytes()


def test_an_offset_moves_the_location_alone(rng, tmp_path):
    exposure = rng.uniform(0.1, 10, 3000)
    x = pd.DataFrame({"risk": rng.integers(2, size=3000)})
    y = rng.poisson(exposure * (1 + 2 * x["risk"]) * rng.gamma(4, 0.25, 3000))
    given = bk.Regressor(objective="negative_binomial").fit(x, y, offset=np.log(exposure))
    assert given.predict({"risk": [0, 1]}, np.log(2)) == pytest.approx([2, 6], rel=0.06)
    assert given.predict_distribution({"risk": [1]}, offset=3).kwds["n"] == pytest.approx(4, rel=0.25)

    table = x.assign(log_exposure=np.log(exposure))
    in_column = bk.train(
        {"objective": "negative_binomial", "offset_column": "log_exposure"}, bk.Dataset(table, y)
    )
    beside = bk.train({"objective": "negative_binomial"}, bk.Dataset(x, y, offset=np.log(exposure)))
    margins = beside.predict(x, "margin", offset=np.log(exposure))
    assert in_column.predict(table, "margin").tolist() == margins.tolist()
    assert in_column.predict(table.to_numpy()[:1], "margin").tolist() == margins[:1].tolist()
    assert in_column.explain(table).sum(axis=2) == pytest.approx(margins)
    in_column.save(tmp_path / "model.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(["margin"], {"X": table.to_numpy()})[0] == pytest.approx(margins, abs=1e-5)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_form_of_the_model_predicts_the_same(rng, objective, tmp_path):
    x, y, _ = draw(rng, objective, 200)
    booster = quick(objective, x, y)
    quantiles = booster.predict_quantiles(x, [0.1, 0.9])
    assert pickle.loads(pickle.dumps(booster)).predict_quantiles(x, [0.1, 0.9]).tolist() == quantiles.tolist()

    booster.save(tmp_path / "model.bsk")
    pd.DataFrame(x, columns=list("abc")).to_csv(tmp_path / "rows.csv", index=False)
    written = run_to_frame(tmp_path, "predict model.bsk rows.csv --quantiles 0.1,0.9")
    assert list(written) == ["prediction", "quantile_0.1", "quantile_0.9"]
    assert written.to_numpy().tolist() == np.c_[booster.predict(x), quantiles].tolist()

    booster.save(tmp_path / "model.onnx", "onnx")
    [means] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["prediction"], {"X": x})
    assert means == pytest.approx(booster.predict(x), rel=1e-5)
    for library in ("xgboost", "lightgbm"):
        with pytest.raises(bk.ParameterError, match="a location and a spread"):
            booster.save(tmp_path / "model", library)


def test_a_custom_metric_gets_the_means(rng):
    x, y, _ = draw(rng, "lognormal", 200)
    data, seen = bk.Dataset(x, y), []
    params = {"objective": "lognormal", "metric": lambda _, means: seen.append(means.copy()) or 0.0}
    assert bk.train(params, data, 3, evals={"train": data}).predict(x).tolist() == seen[-1].tolist()


def test_quantiles_come_only_from_models_that_have_them():
    data = bk.Dataset([[0]] * 9, range(9))
    trained = bk.train({"objective": "quantile", "quantile_alpha": [0.1, 0.5]}, data)
    assert trained.predict_quantiles([[0]], [0.5, 0.1]).tolist() == [[4, 0]]
    with pytest.raises(bk.ParameterError, match=r"only the quantiles 0\.1, 0\.5"):
        trained.predict_quantiles([[0]], 0.9)
    with pytest.raises(bk.ParameterError, match="squared_error predicts no distribution"):
        bk.train({}, data).predict_quantiles([[0]], 0.9)
    for levels in ([], [0], [50], [np.nan], ["0.5"]):
        with pytest.raises(bk.ParameterError, match="above 0 and below 1"):
            bk.train({"objective": "normal"}, data).predict_quantiles([[0]], levels)
