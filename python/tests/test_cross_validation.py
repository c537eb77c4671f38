"""Cross-validation with `cv`."""

import pickle

import numpy as np
import pytest
from fitting import column
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit

import boskage as bk


def held_out_labels(labels, folds, *, params=None, queries=None, **options):
    """For each fold, the labels of its validation rows."""
    seen = []

    def record_labels(y, _):
        seen.append(y.astype(int))
        return 0

    data = bk.Dataset(np.zeros((len(labels), 1)), labels, group=queries)
    bk.cv({**(params or {}), "metric": record_labels}, data, 1, folds, **options)
    return seen


def test_each_fold_equals_a_fit_without_its_validation_rows(table, rng):
    # With few distinct values, each fold alone would have the bins of the whole table.
    x, y = np.nan_to_num(table.x).round().clip(-1, 1), np.digitize(table.y, [-0.5, 0.7])
    weight, offset, splitter = rng.uniform(size=600), rng.normal(size=(600, 3)), StratifiedKFold(3)
    params = {"objective": "softmax", "max_depth": 2}
    result = bk.cv(params, bk.Dataset(x, y, weight, offset=offset), 5, splitter)
    losses = []
    for kept, held_out in splitter.split(x, y):
        data, valid = (
            bk.Dataset(x[rows], y[rows], weight[rows], offset=offset[rows]) for rows in (kept, held_out)
        )
        alone = bk.train(params, data, 5, evals={"valid": valid})
        losses.append(alone.history["valid"]["mlogloss"])
        assert_allclose(result.out_of_fold[held_out], alone.predict(x[held_out], offset=offset[held_out]))
    assert_allclose([booster.history["valid"]["mlogloss"] for booster in result.boosters], losses)
    assert_allclose(result.history["valid"]["mlogloss"], np.mean(losses, axis=0))
    assert_allclose(result.spread["valid"]["mlogloss"], np.std(losses, axis=0))
    assert pickle.loads(pickle.dumps(result)).history == result.history


def test_early_stopping_watches_the_mean_of_the_folds(table, pyplot):
    data = bk.Dataset(*table)
    result = bk.cv(
        {"learning_rate": 0.7, "metric": "mse"}, data, 300, 3, evals={"train": data}, early_stopping_rounds=5
    )
    means = result.history["valid"]["mse"]
    assert result.best_rounds == 1 + np.argmin(means) == result.rounds - 5
    assert [booster.best_rounds for booster in result.boosters] == [result.best_rounds] * 3
    assert metrics.mean_squared_error(table.y, result.out_of_fold) == pytest.approx(min(means))
    assert result.history["train"]["mse"][-1] < 0.2 * means[-1]
    assert len(bk.plot_history(result).lines) == 2


def test_cv_accepts_the_parameters_of_an_estimator_that_held_out_rows(table):
    params = bk.Regressor(n_estimators=5, early_stopping_rounds=3).fit(*table).booster_.params
    result = bk.cv(params, bk.Dataset(*table), folds=3)
    assert params.pop("validation_fraction") == 0.1
    assert result.history == bk.cv(params, bk.Dataset(*table), folds=3).history


def test_parallel_folds_give_the_results_of_sequential_ones(table):
    params = {"subsample": 0.6, "metric": ["mae", "r2"], "early_stopping_rounds": 3, "learning_rate": 0.5}
    results = [bk.cv({**params, "n_jobs": threads}, bk.Dataset(*table), 99, 5) for threads in (1, 2, 7)]
    sequential, *parallel = (
        (result.history, [fold.to_bytes() for fold in result.boosters]) for result in results
    )
    assert parallel == [sequential] * 2


def test_random_folds_cover_each_row_once_and_follow_the_seed():
    first, again, other = (held_out_labels(np.arange(50), 4, params={"seed": seed}) for seed in (1, 1, 2))
    assert sorted(np.concatenate(first)) == list(range(50))
    assert sorted(map(len, first)) == [12, 12, 13, 13]
    assert first[0].tolist() == again[0].tolist() != other[0].tolist()


@pytest.mark.parametrize("options", [{"params": {"objective": "softmax"}}, {"stratified": True}], ids=str)
def test_stratified_folds_divide_each_class_evenly(options):
    folds = held_out_labels(np.repeat([0, 1, 2], [85, 10, 5]), 5, **options)
    assert [np.bincount(fold).tolist() for fold in folds] == [[17, 2, 1]] * 5


@pytest.mark.parametrize("folds", [3, GroupKFold(3)], ids=["count", "splitter"])
@pytest.mark.parametrize("given_as", ["group", "queries"])
def test_groups_stay_whole(rng, folds, given_as):
    ids = rng.integers(12, size=200)
    held_out = held_out_labels(ids, folds, **{given_as: ids})
    assert sorted(np.concatenate([np.unique(fold) for fold in held_out])) == list(range(12))


def test_a_row_that_is_never_held_out_has_no_prediction(table):
    result = bk.cv({}, bk.Dataset(*table), 2, list(TimeSeriesSplit(2).split(table.x)))
    assert np.isnan(result.out_of_fold).tolist() == [True] * 200 + [False] * 400


def test_a_callback_sees_every_fold_and_may_stop(table):
    result = bk.cv({}, bk.Dataset(*table), callbacks=[lambda env: env.models[4].rounds == 2])
    assert result.rounds == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "cannot be 1 folds"),
        ({"folds": 5}, "cannot be 5 folds of 4 rows"),
        ({"folds": "3"}, "must be a count"),
        ({"folds": []}, "no folds"),
        ({"folds": [0, 0, 1, 1]}, "two lists of row positions"),
        ({"folds": [([0, 1], [4])]}, "lists row 4"),
        ({"folds": [([0, 1], [-1])]}, "from 0"),
        ({"folds": [([True, True, False, False], [False, False, True, True])]}, "not masks"),
        ({"folds": [([0], [1])], "group": [0, 0, 1, 1]}, "already chosen"),
        ({"folds": 2, "callbacks": [bk.Checkpoint("model.bsk")]}, "takes no Checkpoint"),
        ({"folds": 2, "callbacks": [lambda env: env.model]}, "a model for each fold"),
    ],
)
def test_misuse_is_refused(options, message):
    with pytest.raises(bk.ParameterError, match=message):
        bk.cv({}, bk.Dataset(column(range(4)), range(4)), **options)


@pytest.mark.parametrize("output", ["value", "margin"])
@pytest.mark.parametrize(("objective", "classes"), [("poisson", 9), ("logistic", 2), ("softmax", 3)])
def test_the_result_predicts_the_mean_of_its_folds(table, objective, classes, output):
    y, offset = table.y.argsort().argsort() * classes // 600, 0.5
    result = bk.cv({"objective": objective}, bk.Dataset(table.x, y), 8, folds=3)
    each = [booster.predict(table.x, output, rounds=5, offset=offset) for booster in result.boosters]
    assert_allclose(result.predict(table.x, output, rounds=5, offset=offset), np.mean(each, axis=0))
    with pytest.raises(bk.ParameterError, match="leaves have no mean"):
        result.predict(table.x, "leaf")


def test_folds_that_predict_only_a_class_give_a_class(table):
    y = table.y.argsort().argsort() // 200
    result = bk.cv({"objective": "softmax_class"}, bk.Dataset(table.x, 10 * y), 8, folds=3)
    np.testing.assert_array_equal(
        result.predict(table.x), 10 * result.predict(table.x, "margin").argmax(axis=1)
    )
    result = bk.cv({"objective": "hinge"}, bk.Dataset(table.x, y > 0), 8, folds=3)
    np.testing.assert_array_equal(result.predict(table.x), result.predict(table.x, "margin") > 0)


def test_the_mean_needs_the_columns_of_any_fold_and_no_others():
    columns = {"a": [0, 1, 0, 0], "b": [0, 0, 0, 1], "unused": [1, 1, 1, 1]}
    folds = [([0, 1], [2, 3]), ([2, 3], [0, 1])]
    params = {"min_child_samples": 1, "learning_rate": 1, "reg_lambda": 0}
    result = bk.cv(params, bk.Dataset(columns, [0, 2, 0, 4]), 1, folds)
    assert_allclose(result.predict({"b": [0, 1], "a": [1, 1]}), [1, 3], atol=1e-3)
