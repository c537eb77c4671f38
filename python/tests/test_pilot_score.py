"""`cv_score_` and `out_of_fold_`: what the estimators learn from their pilot about new rows."""

import pickle

import numpy as np
import pytest
from made_up_tables import trips
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

import boskage as bk


def test_the_score_of_noise_is_that_of_a_constant_and_no_row_sees_its_label(rng):
    x, y = rng.normal(size=(3000, 5)), rng.normal(size=3000)
    model = bk.Regressor().fit(x, y)
    is_held_out = ~np.isnan(model.out_of_fold_)
    assert is_held_out.sum() == 1800
    assert model.cv_score_ == {"rmse": pytest.approx(y[is_held_out].std(), rel=0.01)}
    assert abs(np.corrcoef(model.out_of_fold_[is_held_out], y[is_held_out])[0, 1]) < 0.07


@pytest.mark.parametrize(("classes", "shape"), [(2, (600,)), (3, (600, 3))])
@pytest.mark.parametrize("class_weight", [None, {0: 5}])
def test_the_score_is_the_plain_loss_of_the_predictions(table, classes, shape, class_weight):
    y = table.y.argsort().argsort() * classes // 600
    model = bk.Classifier(class_weight=class_weight).fit(table.x, y)
    assert model.out_of_fold_.shape == shape
    is_held_out = ~np.isnan(model.out_of_fold_.reshape(600, -1)[:, 0])
    (score,) = model.cv_score_.values()
    assert score == pytest.approx(log_loss(y[is_held_out], model.out_of_fold_[is_held_out]))


def test_offsets_are_part_of_the_predictions(table, rng):
    offset = rng.normal(0, 100, 600)
    model = bk.Regressor().fit(table.x, table.y + offset, offset=offset)
    assert np.nanstd(model.out_of_fold_ - table.y - offset) == pytest.approx(
        model.cv_score_["rmse"], rel=0.05
    )


def test_a_forecast_holds_out_its_later_rows():
    model = bk.Regressor().fit(*trips(1000))
    np.testing.assert_array_equal(np.isnan(model.out_of_fold_), np.arange(1000) < 400)


def test_a_fit_without_a_pilot_has_no_score(table, tmp_path):
    model = bk.Regressor()
    with pytest.raises(NotFittedError):
        _ = model.out_of_fold_
    model.fit(*table).save(tmp_path / "model.bsk")
    for other in [model.set_params(n_estimators=5).fit(*table), bk.Regressor.load(tmp_path / "model.bsk")]:
        assert (other.cv_score_, other.out_of_fold_) == (None, None)


def test_a_pickle_keeps_the_score_but_nothing_about_single_rows(table):
    model = bk.Regressor().fit(*table)
    pickled = pickle.dumps(model)
    assert np.nanmax(model.out_of_fold_).tobytes() not in pickled
    copy = pickle.loads(pickled)
    assert copy.cv_score_ == model.cv_score_
    with pytest.raises(AttributeError, match="not kept in a pickle"):
        _ = copy.out_of_fold_
