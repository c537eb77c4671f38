"""Offsets, beside the table or in one of its columns."""

import numpy as np
import pandas as pd
import pytest
from fitting import fit
from sklearn.model_selection import GridSearchCV

import boskage as bk


@pytest.fixture
def policies(rng):
    x = pd.DataFrame({"age": rng.uniform(size=2000), "log_years": np.log(rng.uniform(0.01, 9, 2000))})
    return x, rng.poisson(np.exp(x.log_years - 2 * x.age))


@pytest.mark.parametrize(("rounds", "tolerance"), [(0, 1e-9), (200, 1e-3)])
def test_poisson_with_exposure_predicts_the_training_total(policies, rounds, tolerance):
    x, claims = policies
    booster = fit(x[["age"]], claims, rounds, offset=x.log_years, objective="poisson", max_depth=2)
    assert booster.predict(x, offset=x.log_years).sum() == pytest.approx(claims.sum(), rel=tolerance)


def test_an_offset_column_is_an_offset_that_no_tree_uses(policies, tmp_path):
    x, claims = policies
    fit(x, claims, offset_column="log_years", objective="poisson").save(tmp_path / "model.bsk")
    with_column = bk.load(tmp_path / "model.bsk")
    with_argument = fit(x[["age"]], claims, offset=x.log_years, objective="poisson")
    assert (with_column.predict(x) == with_argument.predict(x, offset=x.log_years)).all()
    assert with_column.importance()[1] == 0
    with pytest.raises(bk.DataError, match="give no other"):
        with_column.predict(x, offset=x.log_years)


def test_a_grid_search_works_with_an_offset_column(policies):
    model = bk.Regressor(objective="poisson", offset_column="log_years", n_estimators=40)
    search = GridSearchCV(model, {"max_depth": [1, 8]}, scoring="neg_mean_poisson_deviance", cv=2)
    assert search.fit(*policies).best_params_ == {"max_depth": 1}


def test_a_forgotten_offset_is_an_error_everywhere(policies):
    x, claims = policies
    model = bk.Regressor(objective="poisson", n_estimators=2).fit(x, claims, offset=x.log_years)
    for call in [
        lambda: model.predict(x),
        lambda: model.score(x, claims),
        lambda: model.calibrate_interval(x, claims),
        lambda: bk.Booster.from_bytes(model.booster_.to_bytes()).predict(x),
        lambda: model.fit(x, claims, offset=x.log_years, X_val=x, y_val=claims),
        lambda: model.fit(x, claims, init_model=model),
    ]:
        with pytest.raises(bk.DataError, match="offset"):
            call()


@pytest.mark.parametrize("params", [{}, {"objective": "quantile", "quantile_alpha": [0.2, 0.8]}], ids=str)
def test_one_number_is_the_offset_of_every_row_and_output(table, params):
    (x, y), results = table, []
    for offset in (0.5, np.full((600, len(params) or 1), 0.5)):
        model = bk.Regressor(n_estimators=2, **params)
        model.fit(x, y, offset=offset, X_val=x, y_val=y, offset_val=offset)
        folds = bk.cv(params, bk.Dataset(x, y, offset=offset), 2, 2)
        arrays = model.predict(x, offset), model.explain(x, offset=offset), folds.out_of_fold
        results.append([model.score(x, y, offset=offset), *(array.tobytes() for array in arrays)])
    assert results[0] == results[1]
