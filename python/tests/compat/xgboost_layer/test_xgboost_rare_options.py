"""The options that few scripts use, and the edge cases, compared with the real library."""

import pickle

import numpy as np
import pytest
import xgboost
from layer_comparison import (
    BINARY,
    CLASS,
    GROUP_SIZES,
    POSITIVE,
    ROWS,
    TARGET,
    TRAIN,
    VALID,
    X_WITH_NAN,
    X,
    assert_alike,
)
from peers import since_xgboost

import boskage as bk
import boskage.xgboost as ours

pytestmark = pytest.mark.filterwarnings("ignore:.*gblinear` is deprecated")

# Each library gets to the optimum by its own steps.
LINEAR_ROUNDS = 1500
LINEAR = {"booster": "gblinear", "updater": "coord_descent"}


def trained(xgb, params, x=X, y=TARGET, rounds=6, **fields):
    return xgb.train(params, xgb.DMatrix(x, y, **fields), rounds)


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({}, TARGET),
        ({"lambda": 0.5, "alpha": 0.1, "eta": 0.3}, TARGET),
        ({"objective": "binary:logistic"}, BINARY),
        ({"objective": "multi:softprob", "num_class": 3}, CLASS),
    ],
)
def test_a_linear_booster_has_the_same_weights_and_each_library_reads_the_file(params, y):
    mine, theirs = (trained(xgb, LINEAR | params, X_WITH_NAN, y, LINEAR_ROUNDS) for xgb in (ours, xgboost))
    expected = theirs.predict(xgboost.DMatrix(X_WITH_NAN))
    assert_alike(mine.predict(ours.DMatrix(X_WITH_NAN)), expected, 5e-3)
    assert_alike(ours.Booster(model_file=theirs.save_raw()).predict(ours.DMatrix(X_WITH_NAN)), expected, 1e-5)
    np.testing.assert_allclose(
        bk.Booster.from_bytes(bytes(theirs.save_raw())).predict(X_WITH_NAN), expected, atol=1e-5
    )
    loaded = xgboost.Booster(model_file=pickle.loads(pickle.dumps(mine)).save_raw())
    for options in ({}, {"pred_contribs": True}):
        assert_alike(
            mine.predict(ours.DMatrix(X), **options), loaded.predict(xgboost.DMatrix(X), **options), 1e-5
        )


def test_a_linear_estimator_has_coefficients(agree):
    def script(xgb):
        model = xgb.XGBRegressor(n_estimators=LINEAR_ROUNDS, **LINEAR).fit(X, TARGET)
        return [
            np.asarray(each, float) for each in (model.coef_, model.intercept_, model.feature_importances_)
        ]

    agree(script)


def test_feature_weights_steer_the_sampling(xgb):
    booster = trained(xgb, {"colsample_bynode": 0.2}, rounds=20, feature_weights=[0, 1, 1, 1, 20])
    splits = booster.get_score()
    assert "f0" not in splits
    assert splits["f4"] > splits["f1"]


@pytest.mark.parametrize("params", [{"updater": "refresh"}, {"updater": "prune", "gamma": 3}], ids=str)
def test_an_update_edits_the_trees(agree, params):
    def script(xgb):
        first = trained(xgb, {"max_depth": 3}, X[TRAIN], TARGET[TRAIN])
        data = xgb.DMatrix(X, TARGET + X[:, 4])
        with xgb.config_context(verbosity=0):
            updated = xgb.train(params | {"process_type": "update"}, data, 6, xgb_model=first)
        assert np.abs(updated.predict(data) - first.predict(data)).max() > 0.05
        return updated.predict(data)

    agree(script)


def test_approximate_contributions(agree):
    agree(
        lambda xgb: trained(xgb, {"max_depth": 3}).predict(
            xgb.DMatrix(X), pred_contribs=True, approx_contribs=True
        )
    )


def test_the_quantile_cuts_lie_between_the_values(xgb):
    starts, cuts = xgb.QuantileDMatrix(X).get_quantile_cut()
    assert starts.tolist() == [0, 10, 20, 30, 40, 50]
    assert np.searchsorted(cuts[:10], range(9), "right").tolist() == list(range(1, 10))


@pytest.mark.filterwarnings("ignore:.*[Tt]ext file")
def test_text_files_are_read_with_their_side_files(agree, tmp_path):
    lines = [
        " ".join([str(y), *(f"{at}:{x:g}" for at, x in enumerate(row) if x)])
        for y, row in zip(CLASS, X, strict=True)
    ]
    (tmp_path / "rows.svm").write_text("\n".join(lines) + "\n")
    np.savetxt(tmp_path / "rows.csv", np.column_stack([CLASS, X]), "%g", ",")

    def script(xgb):
        matrices = [
            xgb.DMatrix(f"{tmp_path}/rows.{end}")
            for end in ("svm?format=libsvm", "csv?format=csv&label_column=0")
        ]
        return [(data.get_label(), data.get_data()) for data in matrices]

    agree(script)
    np.savetxt(tmp_path / "rows.svm.group", GROUP_SIZES, "%d")
    assert ours.DMatrix(f"{tmp_path}/rows.svm?format=libsvm").get_group().tolist() == GROUP_SIZES


@pytest.mark.parametrize(
    "params",
    [
        {"lambdarank_pair_method": "mean"},
        {"lambdarank_num_pair_per_sample": 3},
        {"lambdarank_normalization": False},
        {"lambdarank_score_normalization": False},
        {"lambdarank_unbiased": True},
    ],
    ids=str,
)
def test_a_ranking_option_changes_the_model_and_ranks_as_well(params):
    def fitted(xgb, params):
        data = xgb.DMatrix(X, CLASS, group=[60] * 10)
        booster = xgb.train(
            {"objective": "rank:ndcg", "max_depth": 3, "eval_metric": "ndcg"} | params, data, 20
        )
        return booster.predict(data), float(booster.eval(data).rpartition(":")[2])

    scores, ndcg = fitted(ours, params)
    assert (scores != fitted(ours, {})[0]).any()
    assert ndcg > fitted(xgboost, params)[1] - 0.01


@since_xgboost(3, 4)
def test_several_expectiles(agree):
    params = {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.8], "max_depth": 3}
    agree(lambda xgb: trained(xgb, params, rounds=60).predict(xgb.DMatrix(X)).mean(axis=0), tolerance=0.05)


def test_expectiles_come_in_order():
    params = {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.8], "max_depth": 3}
    low, high = trained(ours, params, rounds=20).predict(ours.DMatrix(X)).T
    assert (low <= high).all()
    assert low.mean() < TARGET.mean() - 0.1 < TARGET.mean() + 0.1 < high.mean()


# Edge cases


def test_going_on_from_no_rounds_fits_the_intercept():
    params, data = {"objective": "binary:logistic"}, ours.DMatrix(X, BINARY)
    assert (
        ours.train(params, data, 3, xgb_model=ours.train(params, data, 0)).save_raw()
        == ours.train(params, data, 3).save_raw()
    )


def test_a_break_after_early_stopping_changes_nothing(agree, tmp_path):
    def script(xgb):
        def fit(model, **options):
            return model.fit(
                X[TRAIN], BINARY[TRAIN], eval_set=[(X[VALID], BINARY[VALID])], verbose=False, **options
            )

        first = fit(xgb.XGBClassifier(n_estimators=3, early_stopping_rounds=4, max_depth=3))
        first.save_model(tmp_path / "model.json")
        loaded = xgb.XGBClassifier(early_stopping_rounds=4, max_depth=3)
        loaded.load_model(tmp_path / "model.json")
        whole = fit(xgb.XGBClassifier(early_stopping_rounds=4, max_depth=3))
        assert fit(loaded, xgb_model=loaded).best_iteration == whole.best_iteration
        return whole.best_iteration

    agree(script)


def test_a_new_metric_reaches_a_fitted_booster(xgb):
    model = xgb.XGBRegressor(n_estimators=2).fit(X, TARGET).set_params(eval_metric="mae")
    assert "eval-mae:" in model.get_booster().eval(xgb.DMatrix(X, TARGET))


def test_a_custom_loss_may_be_concave_at_some_rows(xgb):
    def squared_log_error(margins, data):
        shifted = np.maximum(margins, -0.999) + 1
        gap = np.log(shifted) - np.log1p(data.get_label())
        return gap / shifted, (1 - gap) / shifted**2

    data = xgb.DMatrix(X, POSITIVE)
    booster = xgb.train({"base_score": 3}, data, 30, obj=squared_log_error)
    assert np.corrcoef(booster.predict(data), POSITIVE)[0, 1] > 0.8


def test_a_loaded_model_of_vector_leaves_goes_on():
    params, data = (
        {"multi_strategy": "multi_output_tree"},
        ours.DMatrix(X, np.column_stack([TARGET, POSITIVE])),
    )
    first = ours.train(params, data, 3)
    with pytest.warns(UserWarning, match="a tree for each output"):
        resumed = ours.train(params, data, 3, xgb_model=first.save_raw())
    assert_alike(resumed[:3].predict(data), first.predict(data), 1e-6)
    before, after = (
        np.abs(booster.predict(data) - data.get_label().reshape(ROWS, 2)).mean()
        for booster in (first, resumed)
    )
    assert after < before
