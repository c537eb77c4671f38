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
from sklearn.metrics import ndcg_score
from sklearn.model_selection import KFold

import boskage.lightgbm as ours
from boskage._compat.session import TrainingSession

pytestmark = pytest.mark.filterwarnings("ignore:The groups parameter is ignored")

SMALL = {"num_leaves": 4, "learning_rate": 0.3, "min_data_in_leaf": 1, "verbose": -1}
NOISY = TARGET + 2 * NOISE


def halves(lgb, y=TARGET):
    data = lgb.Dataset(X[TRAIN], y[TRAIN], weight=WEIGHT[TRAIN], free_raw_data=False)
    return data, data.create_valid(X[VALID], y[VALID], WEIGHT[VALID])


def trained(lgb, params, rounds, y=TARGET, callbacks=(), **options):
    sets, history = halves(lgb, y), {}
    callbacks = [*callbacks, lgb.record_evaluation(history)]
    booster = lgb.train(SMALL | params, sets[0], rounds, list(sets), callbacks=callbacks, **options)
    return (
        history,
        booster.best_iteration,
        booster.best_score,
        booster.current_iteration(),
        booster.predict(X[VALID]),
    )


def mean_score(scores, data):
    return "mean", float(scores.mean() + scores[0].sum()), False


def by_labels(loss):
    return lambda margins, data: loss(data.get_label(), margins)


@pytest.mark.parametrize("rounds", [4, 100])
@pytest.mark.parametrize(
    "options", [{}, {"first_metric_only": True}, {"min_delta": 0.01}, {"min_delta": [0, 0.02]}], ids=str
)
def test_early_stopping_watches_every_metric_and_drops_the_later_rounds(agree, options, rounds):
    params = {"objective": "binary", "metric": ["binary_logloss", "auc"]}
    agree(
        lambda lgb: trained(lgb, params, rounds, NOISY > 0, [lgb.early_stopping(3, verbose=False, **options)])
    )


def test_early_stopping_may_be_a_parameter_and_the_later_rounds_may_stay(agree):
    params = {"early_stopping_rounds": 2, "early_stopping_min_delta": 0.001, "first_metric_only": True}
    agree(
        lambda lgb: trained(lgb, params, 100, NOISY, valid_names=["fit", "new"], keep_training_booster=True)
    )


def test_early_stopping_needs_a_set_that_is_not_trained_on_and_no_dart(lgb):
    data = lgb.Dataset(X, TARGET)
    with pytest.raises(ValueError, match="early stopping"):
        lgb.train(SMALL, data, callbacks=[lgb.early_stopping(2)])
    with pytest.warns(UserWarning, match="training set"):
        assert lgb.train(SMALL, data, 3, [data], callbacks=[lgb.early_stopping(1)]).best_iteration == 0
    with pytest.warns(UserWarning, match="dart"):
        assert trained(lgb, {"boosting": "dart"}, 9, NOISE, [lgb.early_stopping(1)])[3] == 9


def test_the_same_lines_are_logged(agree, capsys):
    def script(lgb):
        trained(lgb, {}, 5, callbacks=[lgb.log_evaluation(2)])
        lgb.cv(SMALL, lgb.Dataset(X, TARGET), 1, stratified=False, callbacks=[lgb.log_evaluation()])
        words = capsys.readouterr().out.replace("\t", " | ").split()
        return [float(word) if word[0].isdigit() else word for word in words]

    agree(script)


def test_a_logger_gets_the_lines(monkeypatch):
    class Logger(list):
        info = warning = list.append

    monkeypatch.setattr(ours._messages, "_log_functions", {})
    ours.register_logger(lines := Logger())
    trained(ours, {}, 2, callbacks=[ours.log_evaluation()])
    assert [line[:4] for line in lines] == ["[1]\t", "[2]\t"]


def test_a_schedule_changes_parameters_before_each_round(agree):
    def script(lgb):
        rates = lgb.reset_parameter(learning_rate=[0.8, 0.1, 0.5, 1])
        return trained(
            lgb, {}, 4, callbacks=[rates, lgb.reset_parameter(num_leaves=lambda iteration: 2 + iteration)]
        )

    agree(script)


def test_a_callback_sees_each_round_and_may_stop(agree):
    def script(lgb):
        seen = []

        def watch(env):
            results = [[*result] for result in env.evaluation_result_list]
            seen.append(
                (env.iteration, env.begin_iteration, env.end_iteration, results, env.model.predict(X[:5]))
            )
            if env.iteration == 2:
                raise lgb.EarlyStopException(1, env.evaluation_result_list)

        return trained(lgb, {}, 9, callbacks=[watch]), seen

    agree(script)


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({"objective": by_labels(squared_error)}, TARGET),
        ({"objective": by_labels(logistic), "metric": ["auc", "binary_error", "binary_logloss"]}, BINARY),
        (
            {"objective": by_labels(softmax), "num_class": 3, "metric": ["multi_error", "multi_logloss"]},
            CLASS,
        ),
        ({"objective": "binary"}, BINARY),
        ({"objective": "multiclass", "num_class": 3}, CLASS),
        ({"objective": "ova", "num_class": 3, "metric": "None"}, CLASS),
    ],
    ids=["own amount", "own flag", "own classes", "flag", "classes", "one against all"],
)
def test_custom_objectives_and_metrics_get_the_same_scores(agree, params, y):
    agree(lambda lgb: trained(lgb, params, 4, y, feval=[mean_score, lambda *_: [("one", 1.0, True)]]))


@pytest.mark.parametrize("form", ["booster", "file"])
def test_training_continues_from_a_model(agree, tmp_path, form):
    def script(lgb):
        params = {"objective": "binary", "monotone_constraints": [0, 1, 1, 0, 0]}
        first = lgb.train(SMALL | params, lgb.Dataset(X[TRAIN], BINARY[TRAIN]), 2).save_model(
            tmp_path / "first.txt"
        )
        earlier = first if form == "booster" else tmp_path / "first.txt"
        more = trained(lgb, params, 9, BINARY, [lgb.early_stopping(2, verbose=False)], init_model=earlier)
        return more, first.current_iteration()

    agree(script)


def test_training_does_not_continue_from_anything_else():
    with pytest.raises(TypeError, match=r"init_model must be .*, not .*LGBMRegressor"):
        ours.train(SMALL, ours.Dataset(X, TARGET), init_model=ours.LGBMRegressor())


def test_training_continues_from_rounds_kept_after_the_best(agree):
    def script(lgb):
        data, other = halves(lgb, NOISY)
        stopping = [lgb.early_stopping(2, verbose=False)]
        first = lgb.train(SMALL, data, 99, [other], callbacks=stopping, keep_training_booster=True)
        assert first.current_iteration() == first.best_iteration + 2
        return trained(lgb, {}, 2, NOISY, init_model=first)

    agree(script)


def test_rounds_can_be_added_and_taken_back_by_hand(agree):
    def script(lgb):
        data, other = halves(lgb)
        booster = lgb.Booster(SMALL, data).add_valid(other, "new").set_train_data_name("fit")
        seen = [booster.predict(X[:3]), booster.update(), booster.update(), booster.eval_train()]
        booster.rollback_one_iter().reset_parameter({"learning_rate": 0.9}).update()
        booster.update(fobj=by_labels(squared_error))
        seen += [booster.eval_valid(mean_score), booster.eval(other, "new"), booster.current_iteration()]
        barren = lgb.Booster(SMALL | {"min_data_in_leaf": 999}, lgb.Dataset(X, TARGET))
        return seen, booster.free_dataset().predict(X), barren.update()

    agree(script)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nfold": 7, "seed": 7, "stratified": False, "metrics": ["binary_error", "auc"]},
        {"shuffle": False, "stratified": False, "eval_train_metric": True, "feval": mean_score},
        {"folds": KFold(2)},
        {"folds": [(np.arange(300), np.arange(300, 400))] * 2},
        {"fpreproc": lambda kept, held_out, params: (kept, held_out, params | {"learning_rate": 1})},
    ],
    ids=lambda value: " ".join(value),
)
def test_cross_validation_has_the_same_folds_and_table(agree, options):
    params = SMALL | {"num_leaves": 2, "objective": "binary"}
    agree(lambda lgb: lgb.cv(params, lgb.Dataset(X, NOISY > 0, weight=WEIGHT), 4, **options))


def test_cross_validation_stops_early_and_gives_its_boosters(agree, tmp_path):
    def script(lgb):
        history = {}
        callbacks = [lgb.early_stopping(2, verbose=False), lgb.record_evaluation(history)]
        table = lgb.cv(
            SMALL | {"learning_rate": 0.8},
            lgb.Dataset(X, NOISY),
            99,
            KFold(3),
            callbacks=callbacks,
            return_cvbooster=True,
        )
        pack = table.pop("cvbooster").save_model(tmp_path / "folds.json")
        packs = pack, lgb.CVBooster(tmp_path / "folds.json"), pickle.loads(pickle.dumps(pack))
        return table, history, [(pack.best_iteration, len(pack.boosters), pack.predict(X)) for pack in packs]

    agree(script)


def test_cross_validation_keeps_queries_whole(agree):
    def script(lgb):
        seen = []

        def record(kept, held_out, params):
            seen.append((kept.construct().get_group().tolist(), held_out.construct().get_label()))
            return kept, held_out, params

        data = lgb.Dataset(X, CLASS, group=[5, 35, *GROUP_SIZES[2:]])
        return list(lgb.cv(SMALL | {"objective": "lambdarank"}, data, 2, nfold=3, fpreproc=record)), seen

    agree(script)


def test_an_update_loop_evaluates_its_sets_without_predicting_them_again(monkeypatch):
    params, (data, other) = SMALL | {"bagging_fraction": 0.7, "bagging_freq": 1}, halves(ours)
    booster = ours.Booster(params, data).add_valid(other, "new")
    with monkeypatch.context() as patch:
        for iteration in range(4):
            if iteration == 1:
                patch.delattr("boskage._compat.model.Model.predict")
            booster.update()
            booster.eval_train(mean_score)
            booster.eval_valid(mean_score)
    assert (booster.predict(X) == ours.train(params, data, 4).predict(X)).all()


def test_pickled_callbacks_have_fixed_names_and_work_again():
    def best_round(given):
        data, valid = halves(ours, NOISY)
        return ours.train(SMALL, data, 30, valid_sets=[valid], callbacks=given).best_iteration

    used = [
        ours.log_evaluation(0),
        ours.record_evaluation({}),
        ours.reset_parameter(learning_rate=[0.9] * 30),
        ours.early_stopping(2, verbose=False),
    ]
    best = best_round(used)
    copies = pickle.loads(pickle.dumps(used))
    assert {type(callback).__module__ for callback in copies} == {"boskage.lightgbm.callback"}
    assert {type(callback).__name__: list(vars(callback)) for callback in copies} == {
        "_LogEvaluationCallback": ["period", "show_stdv"],
        "_RecordEvaluationCallback": ["eval_result"],
        "_ResetParameterCallback": ["schedules"],
        "_EarlyStoppingCallback": ["stopping_rounds", "first_metric_only", "verbose", "min_delta"],
    }
    assert 0 < best_round(copies) == best < 28


@pytest.mark.parametrize(
    ("params", "y"), [({"linear_tree": True}, TARGET), ({"objective": "multiclass", "num_class": 3}, CLASS)]
)
def test_predictions_between_rounds_are_those_of_the_whole_model(params, y):
    booster = ours.Booster(SMALL | params, ours.Dataset(X, y))
    for iteration in range(5):
        booster.update()
        calls = [
            {},
            {"raw_score": True},
            {"start_iteration": iteration},
            {"num_iteration": iteration // 2 + 1},
        ]
        running = [booster.predict(X[VALID], **options) for options in calls]
        whole = pickle.loads(pickle.dumps(booster))
        assert_alike(running, [whole.predict(X[VALID], **options) for options in calls], 0)


def test_a_loop_of_updates_and_metrics_copies_each_round_a_fixed_number_of_times(monkeypatch):
    copied, copy = [], TrainingSession.copy_rounds
    monkeypatch.setattr(
        TrainingSession,
        "copy_rounds",
        lambda self, rounds, *rest: copied.extend(rounds) or copy(self, rounds, *rest),
    )
    data, held_out = halves(ours)
    booster = ours.Booster(SMALL, data).add_valid(held_out, "valid")
    booster.eval_train()
    for _ in range(20):
        booster.update()
        booster.eval_train(), booster.eval_valid(), booster.predict(X), booster.num_trees()
    assert sorted(copied) == sorted(2 * list(range(20)))


def test_a_metric_that_is_undefined_is_nan_and_stops_nothing():
    params = SMALL | {"objective": "binary", "metric": "average_precision", "early_stopping_round": 2}
    data, alike = ours.Dataset(X, BINARY), ours.Dataset(X[BINARY == 0], BINARY[BINARY == 0])
    with pytest.warns(UserWarning, match="average_precision is NaN on valid_0"):
        booster = ours.train(params, data, 6, [alike])
    assert booster.best_iteration == 6
    assert np.isnan(booster.best_score["valid_0"]["average_precision"])
    rows = np.arange(len(X))
    folds = [(rows[TRAIN], rows[VALID]), (rows[VALID], rows[TRAIN][BINARY[TRAIN] == 0])]
    assert ours.cv(params, data, 3, folds) == ours.cv(params, data, 3, folds[:1])


def test_any_increasing_label_gains_are_measured_as_lightgbm_does():
    params = SMALL | {"objective": "lambdarank", "label_gain": [1, 5, 6], "eval_at": 20, "num_leaves": 31}
    data = ours.Dataset(X, CLASS, group=GROUP_SIZES)
    booster = ours.train(params, data, 5, [data])
    gains, scores = np.array([1, 5, 6])[CLASS].reshape(-1, 20), booster.predict(X).reshape(-1, 20)
    assert booster.best_score["training"]["ndcg@20"] == pytest.approx(ndcg_score(gains, scores))


def test_default_penalties_do_not_swamp_poisson_labels_in_a_tiny_unit():
    tiny, plain = (
        ours.train(SMALL | {"objective": "poisson"}, ours.Dataset(X, unit * CLASS), 5).predict(X) / unit
        for unit in (1e-8, 1)
    )
    assert_alike(tiny, plain)
