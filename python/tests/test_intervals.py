"""Conformal prediction intervals, and sets of classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from command import run, run_to_frame
from sklearn.exceptions import NotFittedError

import boskage as bk


def predicting_zero(residuals):
    """A model that always predicts 0, calibrated on rows whose labels are these `residuals`."""
    model = bk.Regressor(n_estimators=0).fit([[0], [0]], [-1, 1])
    return model.calibrate_interval(np.zeros((len(residuals), 1)), residuals)


def heteroscedastic_problem(rng, rows):
    """The first column is the mean, and the noise grows with the second."""
    x = rng.uniform(size=(rows, 2))
    return x, x[:, 0] + (0.05 + x[:, 1]) * rng.normal(size=rows)


def covers(interval, y):
    return (interval[..., 0] <= y) & (y <= interval[..., 1])


@pytest.mark.parametrize(
    ("rows", "coverage", "rank"), [(9, 0.9, 9), (99, 0.55, 55), (100, 0.9, 91), (1, 0.5, 1)]
)
def test_the_width_is_the_residual_of_the_finite_sample_rank(rng, rows, coverage, rank):
    residuals = rng.permutation(np.arange(1, rows + 1)) * rng.choice([-1, 1], rows)
    assert predicting_zero(residuals).predict_interval([[0]], coverage).tolist() == [[-rank, rank]]


def test_an_overfitted_model_gets_the_coverage_asked_for(rng):
    model = bk.Regressor(learning_rate=1, n_estimators=30).fit(*heteroscedastic_problem(rng, 300))
    model.calibrate_interval(*heteroscedastic_problem(rng, 4000))
    x, y = heteroscedastic_problem(rng, 10_000)
    for coverage in (0.5, 0.9):
        assert covers(model.predict_interval(x, coverage), y).mean() == pytest.approx(coverage, abs=0.025)


def test_a_coverage_that_cannot_be_guaranteed_is_refused():
    model = predicting_zero(np.arange(18))
    with pytest.raises(bk.DataError, match="needs at least 19 calibration rows, but there were 18"):
        model.predict_interval([[0]], 0.95)
    for coverage in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(bk.ParameterError, match="above 0 and below 1"):
            model.predict_interval([[0]], coverage)
    with pytest.raises(bk.DataError, match=r"label.*row 1"):
        predicting_zero([0, np.nan])


def test_a_calibration_survives_a_pickle_and_a_file(tmp_path):
    model = predicting_zero(np.arange(9))
    model.save(tmp_path / "model.bsk")
    for restored in (pickle.loads(pickle.dumps(model)), bk.Regressor.load(tmp_path / "model.bsk")):
        assert restored.predict_interval([[0]]).tolist() == [[-8, 8]]


def test_the_command_calibrates_a_model_and_writes_its_intervals(tmp_path):
    (tmp_path / "rows.csv").write_text("x\n0\n")
    pd.DataFrame({"x": 0, "y": range(9)}).to_csv(tmp_path / "held_out.csv", index=False)
    bk.Regressor(n_estimators=0).fit([[0], [0]], [-1, 1]).save(tmp_path / "model.bsk")
    assert "boskage calibrate" in run(tmp_path, "predict model.bsk rows.csv --coverage 0.8").stderr
    assert run(tmp_path, "calibrate model.bsk held_out.csv --target y -o calibrated.bsk").returncode == 0
    written = run_to_frame(tmp_path, "predict calibrated.bsk rows.csv --coverage 0.8")
    assert written.to_dict("records") == [{"prediction": 0, "lower": -7, "upper": 7}]


def test_a_file_does_not_reveal_which_row_had_which_residual():
    one, other = (predicting_zero(labels).booster_.to_bytes() for labels in ([3, -1, 2], [2, 3, -1]))
    assert one == other


def test_changing_the_trees_discards_the_calibration(tmp_path):
    model = predicting_zero(np.arange(9))
    model.booster_.refit(bk.Dataset([[0]], [5])).save(tmp_path / "refitted.bsk")
    continued = bk.Regressor(n_estimators=1).fit([[0]], [5], init_model=model)
    for changed in (bk.Regressor.load(tmp_path / "refitted.bsk"), continued, model.fit([[0]], [5])):
        with pytest.raises(NotFittedError, match="call calibrate_interval"):
            changed.predict_interval([[0]])


@pytest.mark.parametrize(
    ("objective", "minimum", "maximum"),
    [("poisson", 0, np.inf), ("tweedie", 0, np.inf), ("squared_log_error", -1, np.inf), ("logistic", 0, 1)],
)
def test_intervals_stay_within_the_range_of_the_labels(rng, objective, minimum, maximum):
    x = rng.normal(size=(3000, 1))
    y = np.minimum(rng.gamma(2, np.exp(1.5 * x[:, 0]) / 2), maximum)
    model = bk.Regressor(objective=objective, n_estimators=30).fit(x[:500], y[:500])
    interval = model.calibrate_interval(x[500:1500], y[500:1500]).predict_interval(x[1500:])
    assert interval.min() == minimum
    assert interval.max() <= maximum
    assert covers(interval, y[1500:]).mean() > 0.87
    with pytest.raises(bk.DataError, match=r"row 1.*-2.0 is outside"):
        model.calibrate_interval(x[:2], [0.5, -2])


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_quantiles_give_intervals_that_follow_the_noise(rng, coverage):
    model = bk.Regressor(objective="quantile", quantile_alpha=[0.1, 0.25, 0.75, 0.9], max_depth=2)
    model.fit(*heteroscedastic_problem(rng, 2000)).calibrate_interval(*heteroscedastic_problem(rng, 4000))
    x, y = heteroscedastic_problem(rng, 10_000)
    interval = model.predict_interval(x, coverage)
    assert covers(interval, y).mean() == pytest.approx(coverage, abs=0.025)
    assert np.corrcoef(np.diff(interval)[:, 0], x[:, 1])[0, 1] > 0.9
    assert np.diff(model.predict_interval(x, 0.01)).min() >= 0


def test_each_target_gets_its_own_width():
    x, residuals = np.zeros((9, 1)), np.arange(9)[:, None] * [1, -10]
    model = bk.Regressor().fit(x, 0 * residuals).calibrate_interval(x, residuals)
    assert model.predict_interval([[0]]).tolist() == [[[-8, 8], [-80, 80]]]
    with pytest.raises(bk.DataError, match="1 columns, but the model has 2 outputs"):
        model.calibrate_interval(x, residuals[:, 0])
    with pytest.raises(bk.ParameterError, match="survival model has no intervals"):
        bk.Regressor(objective="cox").fit(x, range(9)).calibrate_interval(x, range(9))


def twentyfold_noise(rng, rows):
    x = pd.DataFrame(rng.uniform(size=(rows, 4)), columns=list("abcd"))
    return x, 5 * x["a"] + 0.1 * 20 ** x["b"] * rng.normal(size=rows)


@pytest.mark.parametrize("objective", ["squared_error", "normal"])
def test_each_quarter_of_a_twentyfold_noise_gets_its_coverage(rng, objective):
    model = bk.Regressor(objective=objective).fit(*twentyfold_noise(rng, 4000))
    model.calibrate_interval(*twentyfold_noise(rng, 4000))
    x, y = twentyfold_noise(rng, 40_000)
    by_quarter = covers(model.predict_interval(x), y).groupby((4 * x["b"]).astype(int)).mean()
    assert by_quarter.between(0.87, 0.93).all(), by_quarter


def test_the_noise_may_follow_a_column_that_the_predictions_ignore(rng, tmp_path):
    x, y = twentyfold_noise(rng, 3000)
    model = bk.Regressor(ignored_features="b", n_estimators=30).fit(x[:1000], y[:1000])
    intervals = model.calibrate_interval(x[1000:], y[1000:]).predict_interval(x)
    assert np.corrcoef(np.log(np.diff(intervals)[:, 0]), x["b"])[0, 1] > 0.95

    model.save(tmp_path / "model.bsk")
    x.iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    written = run_to_frame(tmp_path, "predict model.bsk rows.csv --coverage 0.9")
    assert written[["lower", "upper"]].to_numpy().tolist() == intervals.tolist()
    with pytest.raises(bk.DataError, match=r'lacks columns.*"b"'):
        bk.load(tmp_path / "model.bsk").predict_interval(x.drop(columns="b"))
    constant = model.calibrate_interval(x[1000:], y[1000:], adaptive=False).predict_interval(x)
    assert np.ptp(np.diff(constant)) < 1e-12


def test_the_noise_may_follow_a_category_and_the_threads_do_not_matter(rng):
    x = pd.DataFrame({"shop": rng.choice(["calm", "wild"], 3000), "price": rng.random(3000)})
    y = x["price"].to_numpy() + np.where(x["shop"] == "wild", 2, 0.1) * rng.normal(size=3000)
    one, two = (
        bk.Regressor(n_estimators=30, n_jobs=n_jobs)
        .fit(x[:1000], y[:1000])
        .calibrate_interval(x[1000:], y[1000:])
        for n_jobs in (1, 2)
    )
    assert one.booster_.to_bytes() == two.booster_.to_bytes()
    calm, wild = np.diff(one.predict_interval({"shop": ["calm", "wild"], "price": [0.5, 0.5]}))
    assert wild / calm == pytest.approx(20, rel=0.3)


def test_a_constant_noise_keeps_a_constant_width(rng):
    x, y = rng.normal(size=(3000, 5)), rng.normal(size=3000)
    model = bk.Regressor().fit(x[:1000], y[:1000]).calibrate_interval(x[1000:], y[1000:])
    assert np.ptp(np.diff(model.predict_interval(x))) < 1e-12


@pytest.mark.parametrize("objective", ["normal", "lognormal", "student_t", "negative_binomial"])
def test_calibration_mends_a_distribution_of_the_wrong_spread(rng, objective):
    x, y = rng.uniform(size=(9000, 1)), 1 + rng.poisson(rng.gamma(3, 20, 9000))
    model = bk.Regressor(objective=objective, spread_factor=0.5, n_estimators=5).fit(x[:1000], y[:1000])
    assert covers(model.predict_interval(x[4000:]), y[4000:]).mean() < 0.8
    model = pickle.loads(pickle.dumps(model.calibrate_interval(x[1000:4000], y[1000:4000])))
    assert covers(model.predict_interval(x[4000:]), y[4000:]).mean() == pytest.approx(0.905, abs=0.02)


@pytest.mark.parametrize(
    ("objective", "classes"),
    [(None, 2), ("logistic_raw", 2), (None, 4), ("softmax_class", 3), ("one_vs_all", 3)],
)
def test_sets_hold_the_true_class_as_often_as_asked(rng, objective, classes, tmp_path):
    x = pd.DataFrame(rng.normal(size=(9000, 4)), columns=list("abcd"))
    codes = (x.to_numpy() + rng.gumbel(size=x.shape))[:, :classes].argmax(axis=1)
    y = np.array(list("pqrs"))[codes]
    model = bk.Classifier(objective=objective, n_estimators=20).fit(x[:1000], y[:1000])
    with pytest.raises(NotFittedError, match="call calibrate_set"):
        model.predict_set(x)
    sets = model.calibrate_set(x[1000:4000], y[1000:4000]).predict_set(x, 0.9)
    assert sets[np.arange(4000, 9000), codes[4000:]].mean() == pytest.approx(0.9, abs=0.02)
    assert (model.classes_[model.predict_set(x, 0.01).argmax(axis=1)] == model.predict(x)).all()

    model.save(tmp_path / "model.bsk")
    x[:50].to_csv(tmp_path / "rows.csv", index=False)
    written = run_to_frame(tmp_path, "predict model.bsk rows.csv --coverage 0.9")
    assert written[[f"in_set_{name}" for name in model.classes_]].to_numpy().tolist() == sets[:50].tolist()


def test_sets_need_one_known_class_for_each_row():
    x = [[1], [2], [7], [8]]
    with pytest.raises(bk.DataError, match="row 1"):
        bk.Classifier().fit(x, list("aabb")).calibrate_set(x, list("acbb"))
    with pytest.raises(bk.ParameterError, match="gives each row one class"):
        bk.Classifier().fit(x, np.eye(2)[[0, 0, 1, 1]]).calibrate_set(x, np.eye(2)[[0, 0, 1, 1]])
