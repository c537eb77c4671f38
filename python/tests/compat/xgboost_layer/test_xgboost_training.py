"""`train`, `cv`, callbacks, and rounds that are added by hand."""

import pickle

import numpy as np
import pytest
from layer_comparison import (
    BINARY,
    CLASS,
    GROUP_SIZES,
    NOISE,
    TARGET,
    TRAIN,
    VALID,
    WEIGHT,
    X,
    assert_alike,
    logistic,
    softmax,
    squared_error,
)
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import boskage.xgboost as ours
from boskage._compat.session import TrainingSession

SMALL = {"max_depth": 2}
NOISY = TARGET + 2 * NOISE


def halves(xgb, y=TARGET, weight=WEIGHT):
    return [
        (xgb.DMatrix(X[rows], y[rows], weight=weight[rows]), name)
        for rows, name in ((TRAIN, "fit"), (VALID, "new"))
    ]


def trained(xgb, params, rounds, y=TARGET, weight=WEIGHT, **options):
    evals, history = halves(xgb, y, weight), {}
    options = {"evals": evals, "evals_result": history, "verbose_eval": False, **options}
    booster = xgb.train(SMALL | params, evals[0][0], rounds, **options)
    best = getattr(booster, "best_iteration", None), getattr(booster, "best_score", None)
    return history, best, booster.num_boosted_rounds(), booster.predict(evals[1][0])


def mean_score(scores, data):
    return "mean", float(scores.mean() + scores[0].sum())


@pytest.mark.parametrize("metric", ["logloss", "auc", ["auc", "error"]], ids=str)
def test_early_stopping_watches_the_last_metric_and_keeps_the_later_rounds(agree, metric):
    params = {"objective": "binary:logistic", "eval_metric": metric}
    agree(lambda xgb: trained(xgb, params, 100, NOISY > 0, early_stopping_rounds=3))


@pytest.mark.parametrize(
    "options",
    [{"save_best": True}, {"min_delta": 0.02}, {"data_name": "fit", "metric_name": "mae", "maximize": True}],
    ids=str,
)
def test_the_callback_for_early_stopping_takes_options(agree, options):
    def script(xgb):
        callbacks = [xgb.callback.EarlyStopping(rounds=3, **options)]
        return trained(xgb, {"eval_metric": ["mae", "rmse"]}, 100, NOISY, callbacks=callbacks)

    agree(script)


def test_early_stopping_needs_a_set(xgb):
    with pytest.raises(ValueError, match="early stopping"):
        xgb.train({}, xgb.DMatrix(X, TARGET), early_stopping_rounds=2)


def test_the_same_rounds_are_printed(agree, capsys):
    def script(xgb):
        trained(xgb, {}, 6, verbose_eval=4)
        trained(xgb, {}, 100, NOISY, verbose_eval=True, early_stopping_rounds=2)
        xgb.cv(SMALL, xgb.DMatrix(X, TARGET), 2, verbose_eval=True)
        return capsys.readouterr().out.translate(str.maketrans("123456789", "0" * 9))

    agree(script)


def test_a_schedule_changes_the_rate_after_each_round(agree):
    agree(lambda xgb: trained(xgb, {}, 4, callbacks=[xgb.callback.LearningRateScheduler([0.8, 0.0, 0.1, 1])]))


def test_a_callback_sees_each_step_and_may_change_the_model_or_stop(agree):
    def script(xgb):
        seen = []

        class Watcher(xgb.callback.TrainingCallback):
            def before_iteration(self, model, epoch, evals_log):
                model.set_param("max_depth", 1 + epoch)
                return False

            def after_iteration(self, model, epoch, evals_log):
                seen.append((epoch, len(evals_log["new"]["rmse"]), model.predict(xgb.DMatrix(X[:5]))))
                return epoch == 2

        return trained(xgb, {}, 9, callbacks=[Watcher()]), seen

    agree(script)


@pytest.mark.parametrize("as_pickle", [False, True])
def test_checkpoints_are_numbered_by_round(xgb, tmp_path, as_pickle):
    trained(
        xgb, {}, 6, callbacks=[xgb.callback.TrainingCheckPoint(tmp_path, as_pickle=as_pickle, interval=2)]
    )
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == [
        f"model_{iteration}.{'pkl' if as_pickle else 'ubj'}" for iteration in (2, 4)
    ]
    last = pickle.loads(files[1].read_bytes()) if as_pickle else xgb.Booster(model_file=files[1])
    assert last.num_boosted_rounds() == 5


@pytest.mark.parametrize(
    ("params", "y", "loss"),
    [
        ({}, TARGET, squared_error),
        ({"objective": "binary:logistic", "eval_metric": ["logloss", "auc"]}, BINARY, logistic),
        ({"objective": "multi:softprob", "num_class": 3}, CLASS, softmax),
        ({"num_class": 3, "disable_default_eval_metric": True}, CLASS, softmax),
    ],
    ids=["amount", "flag", "probabilities", "classes"],
)
def test_a_custom_objective_gets_margins_and_no_weights_are_applied(agree, params, y, loss):
    options = {"obj": lambda margins, data: loss(data.get_label(), margins), "custom_metric": mean_score}
    agree(lambda xgb: trained(xgb, params, 4, y, **options))


@pytest.mark.parametrize("weight", [WEIGHT, np.round(WEIGHT - 0.2)], ids=["weights", "some zero"])
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary:logistic"},
        {"objective": "binary:logitraw", "base_score": 0.1, "eval_metric": "auc"},
        {"objective": "multi:softmax", "num_class": 2},
    ],
    ids=lambda value: value["objective"],
)
def test_a_custom_metric_gets_predictions(agree, params, weight):
    agree(lambda xgb: trained(xgb, params, 3, BINARY, weight, custom_metric=mean_score))


def test_an_exception_in_user_code_passes_through(xgb):
    def fail(*_):
        raise KeyError("mine")

    for argument in ("obj", "custom_metric"):
        with pytest.raises(KeyError, match="mine"):
            trained(xgb, {}, 2, **{argument: fail})


@pytest.mark.parametrize("form", ["booster", "file", "bytes"])
def test_training_continues_from_a_model(agree, tmp_path, form):
    def script(xgb):
        params = {"objective": "binary:logistic", "monotone_constraints": (0, 1, 1, 0, 0)}
        first = xgb.train(SMALL | params, xgb.DMatrix(X[TRAIN], BINARY[TRAIN]), 2)
        first.save_model(tmp_path / "first.json")
        earlier = {"booster": first, "file": tmp_path / "first.json", "bytes": first.save_raw()}[form]
        more = trained(xgb, params, 30, BINARY, xgb_model=earlier, early_stopping_rounds=2)
        again = xgb.train(SMALL, xgb.DMatrix(X, BINARY), 2, xgb_model=earlier)
        return more, first.num_boosted_rounds(), xgb.Booster(model_file=again.save_raw()).num_boosted_rounds()

    agree(script)


def test_rounds_can_be_added_by_hand(agree):
    def script(xgb):
        (data, _), (other, _) = halves(xgb)
        booster, seen = xgb.Booster(SMALL, [data]), []
        for iteration in range(2):
            seen.append(booster.predict(data, output_margin=True, training=True))
            gradient, hessian = squared_error(data.get_label(), seen[-1])
            booster.boost(data, iteration, grad=gradient, hess=hessian)
        booster.update(data, 2)
        data.set_label(TARGET[TRAIN] + 1)
        booster.update(data, 3)
        booster.update(other, 4)
        lines = [booster.eval(other), booster.eval_set([(data, "a"), (other, "b")], 7, mean_score)]
        parts = [part.partition(":") for line in lines for part in line.split("\t")]
        return seen, [(name, float(value or 0)) for name, _, value in parts], booster.reset().predict(other)

    agree(script)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nfold": 4, "seed": 7, "metrics": ["error", "auc"], "as_pandas": False},
        {"stratified": True},
        {"shuffle": False, "early_stopping_rounds": 1, "num_boost_round": 50},
        {"folds": KFold(2)},
        {"folds": [(np.arange(300), np.arange(300, 400))] * 2, "nfold": 2},
        {"custom_metric": mean_score, "obj": lambda margins, data: logistic(data.get_label(), margins)},
        {"fpreproc": lambda kept, held_out, params: (kept, held_out, params | {"eta": 1})},
    ],
    ids=lambda value: " ".join(value),
)
def test_cross_validation_has_the_same_folds_and_table(agree, options):
    params = {"max_depth": 1, "objective": "binary:logistic"}
    agree(lambda xgb: xgb.cv(params, xgb.DMatrix(X, NOISY > 0, weight=WEIGHT), **options))


def test_cross_validation_keeps_queries_whole(agree):
    def script(xgb):
        sizes = []

        def record(kept, held_out, params):
            sizes.append((kept.get_group(), held_out.get_group(), held_out.get_label()))
            return kept, held_out, params

        data = xgb.DMatrix(X, CLASS, group=[5, 35, *GROUP_SIZES[2:]])
        return list(xgb.cv({"objective": "rank:ndcg"}, data, 2, fpreproc=record)), sizes

    agree(script)


@pytest.mark.parametrize(
    ("group", "options", "message"),
    [
        (None, {"nfold": 1}, "nfold is 1, but must be from 2 to the 600"),
        (GROUP_SIZES, {"nfold": 31}, "nfold is 31, but must be from 2 to the 30"),
        (None, {"folds": iter(())}, "folds is empty"),
        (None, {"folds": [(BINARY > 0, BINARY == 0)]}, "for a mask"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(group, options, message):
    with pytest.raises(ours.core.XGBoostError, match=message):
        ours.cv({}, ours.DMatrix(X, CLASS, group=group), 1, **options)


def test_checkpoints_need_an_interval(tmp_path):
    with pytest.raises(ValueError, match="interval is 0"):
        ours.callback.TrainingCheckPoint(tmp_path, interval=0)


def test_the_model_is_the_same_on_any_number_of_threads():
    data, params = ours.DMatrix(X, CLASS), {"num_class": 3, "subsample": 0.5}
    assert len({bytes(ours.train(params | {"nthread": count}, data).save_raw()) for count in (1, 3)}) == 1


def test_cross_validation_that_stops_in_its_last_round_ends_with_the_best(xgb):
    def rounds(most):
        return len(xgb.cv(SMALL, xgb.DMatrix(X, NOISY), most, early_stopping_rounds=3))

    best = rounds(99)
    assert [rounds(best + 2), rounds(best + 3)] == [best + 2, best]


def test_an_update_loop_evaluates_its_sets_without_predicting_them_again(monkeypatch):
    params, evals = SMALL | {"subsample": 0.7}, halves(ours)
    booster = ours.Booster(params, [*(data for data, _ in evals), ours.DMatrix(X)])
    with monkeypatch.context() as patch:
        patch.delattr("boskage._compat.model.Model.predict")
        for iteration in range(4):
            booster.update(evals[0][0], iteration)
            booster.eval_set(evals, iteration)
    assert booster.save_raw() == ours.train(params, evals[0][0], 4).save_raw()


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({"objective": "binary:logistic", "num_parallel_tree": 2, "subsample": 0.7}, BINARY),
        ({"objective": "multi:softmax", "num_class": 3}, CLASS),
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]}, TARGET),
        ({"rate_drop": 0.5}, TARGET),
    ],
)
def test_predictions_between_rounds_are_those_of_the_whole_model(params, y):
    data, x = ours.DMatrix(X, y), X[VALID].astype(np.float32)
    booster = ours.Booster(SMALL | params, [data])
    for iteration in range(5):
        booster.update(data, iteration)
        x[iteration] = 0
        margins = np.tile(NOISE[VALID, None], booster.predict(data, True, strict_shape=True).shape[1])
        calls = [
            {},
            {"predict_type": "margin"},
            {"base_margin": margins},
            {"iteration_range": (iteration, iteration + 1)},
            {"iteration_range": (0, iteration // 2 + 1)},
        ]
        running = [booster.inplace_predict(x, **options) for options in calls]
        whole = booster.copy()
        assert_alike(running, [whole.inplace_predict(x, **options) for options in calls], 0)


def test_a_loop_of_updates_and_predictions_copies_each_round_a_fixed_number_of_times(monkeypatch):
    copied, copy = [], TrainingSession.copy_rounds
    monkeypatch.setattr(
        TrainingSession,
        "copy_rounds",
        lambda self, rounds, *rest: copied.extend(rounds) or copy(self, rounds, *rest),
    )
    data, booster = ours.DMatrix(X, TARGET), ours.Booster(SMALL)
    for iteration in range(20):
        booster.update(data, iteration)
        booster.predict(data), booster.eval(ours.DMatrix(X[VALID], TARGET[VALID])), booster.num_features()
    assert sorted(copied) == sorted(2 * list(range(20)))


def test_continuing_from_no_rounds_fits_the_intercept():
    data = ours.DMatrix(X, BINARY)
    params = SMALL | {"objective": "binary:logistic"}
    continued = ours.train(params, data, 3, xgb_model=ours.train(params, data, 0))
    assert_alike(continued.predict(data), ours.train(params, data, 3).predict(data), 0)


def test_a_metric_that_is_undefined_is_nan_and_stops_nothing():
    data, alike = ours.DMatrix(X, BINARY), ours.DMatrix(X[BINARY == 0], BINARY[BINARY == 0])
    params, history = SMALL | {"objective": "binary:logistic", "eval_metric": ["logloss", "auc"]}, {}
    options = {"evals_result": history, "verbose_eval": False, "early_stopping_rounds": 2}
    with pytest.warns(UserWarning, match="auc is NaN on alike"):
        booster = ours.train(params, data, 6, [(data, "all"), (alike, "alike")], **options)
    assert booster.best_iteration == 5
    assert np.isnan(history["alike"]["auc"]).all()
    assert history["alike"]["logloss"][-1] == pytest.approx(-np.log1p(-booster.predict(alike)).mean())
    assert history["all"]["auc"][-1] == pytest.approx(roc_auc_score(BINARY, booster.predict(data)))


def test_an_objective_may_be_concave_at_some_rows_but_not_at_all():
    data = ours.DMatrix(X, TARGET)

    def trained_with(hessians):
        return ours.train(SMALL, data, 3, obj=lambda margins, _: (margins - TARGET, hessians)).predict(data)

    assert_alike(trained_with(np.where(NOISE > 2, -0.3, 1)), trained_with(np.where(NOISE > 2, 0, 1)), 0)
    with pytest.raises(ours.core.XGBoostError, match="hessian -1"):
        trained_with(-np.ones(len(X)))


def test_default_penalties_do_not_swamp_weights_that_add_up_to_one():
    def predictions(weight, **params):
        data = ours.DMatrix(X, TARGET, weight=np.full(len(X), weight))
        return ours.train(SMALL | params, data, 5).predict(data)

    assert_alike(predictions(0.001), predictions(1))
    assert_alike(predictions(0.001, reg_lambda=0.002), predictions(1, reg_lambda=2))
