"""Checkpoints: a fit resumes from its own, and never resumes from or destroys another fit's."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from fitting import fail_in_round

import boskage as bk


def rounds_in(folder):
    """The number of rounds in each of a folder's model files, by name."""
    return {path.name: bk.load(path).rounds for path in folder.iterdir()}


@pytest.mark.parametrize("initial_rounds", [None, 3, 200])
@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.6},
        {"learning_rate": np.linspace(0.5, 0.1, 12)},
        {"boosting": "dart", "drop_rate": 0.5},
    ],
    ids=["sampled", "scheduled", "dart"],
)
def test_the_same_call_finishes_an_interrupted_fit(table, tmp_path, params, initial_rounds):
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", every=5, resume=True)
    stopping = {"early_stopping_rounds": 5, "validation_fraction": 0.2, "learning_rate": 1}
    initial_model = initial_rounds and bk.train(stopping, data, initial_rounds)
    params = {**params, "early_stopping_rounds": 0}
    uninterrupted, seen = bk.train(params, data, 12, init_model=initial_model), []

    def crash(env):
        seen.append(env.iteration)
        if len(seen) == 7:
            raise OSError("the power has gone")

    with pytest.raises(OSError, match="power"):
        bk.train(params, data, 12, init_model=initial_model, callbacks=[checkpoint, crash])
    saved_rounds = bk.load(checkpoint.path).rounds
    for _ in ("resumed", "already finished"):
        booster = bk.train(params, data, 12, init_model=initial_model, callbacks=[checkpoint, crash])
        assert booster.to_bytes() == uninterrupted.to_bytes()
    assert seen[7:] == list(range(saved_rounds, uninterrupted.rounds))


def test_a_resumed_fit_stops_early_at_the_same_round(table, tmp_path):
    params = {"early_stopping_rounds": 5, "validation_fraction": 0.2, "learning_rate": 1}
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", resume=True)
    uninterrupted = bk.train(params, data, 200)
    bk.train(params, data, 200, callbacks=[checkpoint, lambda env: env.iteration == uninterrupted.rounds - 3])
    for _ in ("resumed", "already finished"):
        assert bk.train(params, data, 200, callbacks=[checkpoint]).to_bytes() == uninterrupted.to_bytes()


def test_a_checkpoint_of_other_parameters_is_not_resumed(table, tmp_path):
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", resume=True)
    bk.train({"max_depth": 3}, data, 5, callbacks=[checkpoint])
    with pytest.raises(bk.ParameterError, match="trained with max_depth=3, but this fit has 4"):
        bk.train({"max_depth": 4}, data, 9, callbacks=[checkpoint])
    with pytest.raises(bk.ParameterError, match="has 5 rounds, but this fit goes from 0 to 4"):
        bk.train({"max_depth": 3}, data, 4, callbacks=[checkpoint])
    assert bk.load(checkpoint.path).rounds == 5


def dataset_arguments(rng):
    x = pd.DataFrame({"a": rng.normal(size=60), "town": rng.choice(list("abc"), 60)})
    numbers = {name: rng.uniform(size=60) for name in ("y", "weight", "offset")}
    return {"X": x, **numbers, "group": np.arange(60) // 6}


def edited(values, row, value):
    values = values.copy()
    values[row] = value
    return values


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda given: {"X": given["X"].assign(a=edited(given["X"].a, 59, 0.0))}, "other rows"),
        (lambda given: {"X": given["X"].assign(town=edited(given["X"].town, 3, None))}, "other rows"),
        (lambda given: {"X": given["X"][::-1]}, "other rows"),
        (lambda given: {name: part[1:] for name, part in given.items()}, "another number of rows"),
        (lambda given: {"y": edited(given["y"], [0, 1], given["y"][[1, 0]])}, "other labels"),
        (lambda given: {"weight": None}, "other weights"),
        (lambda given: {"offset": edited(given["offset"], 5, 2.0)}, "other offsets"),
        (lambda given: {"group": edited(given["group"], 0, 1)}, "other groups"),
        (lambda given: {"X": given["X"].rename(columns={"a": "b"})}, "lacks columns"),
    ],
)
def test_a_checkpoint_is_not_resumed_on_other_data(rng, tmp_path, change, cause):
    given, path = dataset_arguments(rng), tmp_path / "run.bsk"
    bk.train({}, bk.Dataset(**given), 3, callbacks=[bk.Checkpoint(path)])
    before = path.read_bytes()
    with pytest.raises(bk.Error, match=rf"run\.bsk.*{cause}"):
        bk.train({}, bk.Dataset(**given | change(given)), 5, callbacks=[bk.Checkpoint(path, resume=True)])
    assert path.read_bytes() == before


def test_a_checkpoint_is_not_resumed_with_another_initial_model_or_validation_set(table, tmp_path):
    (x, y), callbacks = table, [bk.Checkpoint(tmp_path / "run.bsk", resume=True)]
    data, one, other = bk.Dataset(x, y), bk.Dataset(x[:99], y[:99]), bk.Dataset(x[99:], y[99:])
    options = {"evals": {"valid": one}, "init_model": bk.train({}, one, 2), "early_stopping_rounds": 5}
    bk.train({}, data, 3, callbacks=callbacks, **options)
    with pytest.raises(bk.ParameterError, match="another set for early stopping"):
        bk.train({}, data, 3, callbacks=callbacks, **options | {"evals": {"valid": other}})
    with pytest.raises(bk.ParameterError, match="another initial model"):
        bk.train({}, data, 3, callbacks=callbacks, **options | {"init_model": bk.train({}, other, 2)})


def test_the_same_rows_resume_in_any_container_and_on_any_number_of_threads(rng, tmp_path):
    x = (rng.integers(9, size=(300, 4)) * (rng.random((300, 4)) < 0.5)).astype(np.int16)
    y, checkpoint = x[:, 0] + x[:, 1], bk.Checkpoint(tmp_path / "run.bsk", resume=True)
    datasets = [
        bk.Dataset(x, y),
        bk.Dataset(scipy.sparse.csc_matrix(x, dtype=np.float32), y.tolist()),
        bk.Dataset.from_batches(lambda: [(x[:99], y[:99]), (x[99:], y[99:])]),
        bk.Dataset(pd.DataFrame(x).astype("Float64"), pd.Series(y, dtype=float)),
    ]
    for rounds, data in enumerate(datasets, 1):
        seen = []
        booster = bk.train({"n_jobs": rounds}, data, rounds, callbacks=[checkpoint, seen.append])
        assert len(seen) == 1
    assert booster.to_bytes() == bk.train({}, datasets[0], 4).to_bytes()
    with pytest.raises(bk.Error, match=r"run\.bsk"):
        bk.train({}, bk.Dataset.from_batches(lambda: [(x / 3, y)]), 5, callbacks=[checkpoint])


def test_a_resumed_fit_learns_categories_that_its_checkpoint_did_not_store(rng, tmp_path):
    ids = rng.zipf(1.5, 600) % 97
    data = bk.Dataset({"a": rng.normal(size=600), "id": [f"u{number}" for number in ids]}, np.sin(ids))
    callbacks = [bk.Checkpoint(tmp_path / "run.bsk", resume=True)]
    for rounds in (0, 1, 20):
        resumed = bk.train({"max_depth": 2}, data, rounds, callbacks=callbacks)
    assert resumed.to_bytes() == bk.train({"max_depth": 2}, data, 20).to_bytes()
    assert rounds_in(tmp_path) == {"run.bsk": 20}


def test_a_finished_forest_is_resumed(table, tmp_path):
    callbacks, data = [bk.Checkpoint(tmp_path / "run.bsk", resume=True)], bk.Dataset(*table)
    forests = {bk.train({"boosting": "forest"}, data, 3, callbacks=callbacks).to_bytes() for _ in range(2)}
    assert (len(forests), rounds_in(tmp_path)) == (1, {"run.bsk": 1})


def test_another_fits_rounds_are_copied_before_they_are_replaced(table, tmp_path, caplog):
    (x, y), callbacks = table, [bk.Checkpoint(tmp_path / "run.bsk", every=2)]
    with caplog.at_level(logging.WARNING, "boskage"):
        for labels, rounds in [(y, 9), (y, 9), (y, 3), (-y, 5), (-y, 7)]:
            bk.train({}, bk.Dataset(x, labels), rounds, callbacks=callbacks)
    assert rounds_in(tmp_path) == {"run.1.bsk": 9, "run.2.bsk": 3, "run.bsk": 7}
    assert [record.getMessage().rpartition("run")[2] for record in caplog.records] == [".1.bsk", ".2.bsk"]


def test_a_rerun_that_fails_early_leaves_the_longer_checkpoint_in_place(table, tmp_path):
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", every=2)
    bk.train({}, data, 9, callbacks=[checkpoint])
    with pytest.raises(ZeroDivisionError):
        bk.train({}, data, 9, callbacks=[checkpoint, fail_in_round(4)])
    assert rounds_in(tmp_path) == {"run.bsk": 9}


def test_concurrent_fits_end_up_with_a_file_each(table, tmp_path):
    (x, y), checkpoint = table, bk.Checkpoint(tmp_path / "run.bsk", every=1)

    def other_fit(env):
        if env.iteration == 1:
            bk.train({}, bk.Dataset(x, -y), 4, callbacks=[checkpoint])

    bk.train({}, bk.Dataset(x, y), 6, callbacks=[checkpoint, other_fit])
    assert rounds_in(tmp_path) == {"run.1.bsk": 2, "run.bsk": 4, "run.2.bsk": 6}


def test_a_checkpoint_that_cannot_be_written_gives_one_warning(table, tmp_path):
    folder = tmp_path / "mount"
    folder.mkdir()

    def remove_the_folder_for_a_while(env):
        if env.iteration == 1:
            shutil.rmtree(folder)
        elif env.iteration == 6:
            folder.mkdir()

    callbacks = [bk.Checkpoint(folder / "run.bsk", every=2), remove_the_folder_for_a_while]
    with pytest.warns(UserWarning, match="the checkpoint was not saved") as caught:
        assert bk.train({}, bk.Dataset(*table), 7, callbacks=callbacks).rounds == 7
    assert (len(caught), rounds_in(folder)) == (1, {"run.bsk": 7})


def test_an_estimator_refuses_an_unusable_path_before_its_pilot_cross_validation(
    table, tmp_path, monkeypatch
):
    monkeypatch.setattr(bk.Regressor, "_choose_params", pytest.fail)
    with pytest.raises(bk.MissingFileError, match="absent"):
        bk.Regressor(callbacks=[bk.Checkpoint(tmp_path / "absent" / "run.bsk")]).fit(*table)


def test_a_checkpoint_is_saved_every_hundred_rounds_by_default(tmp_path):
    path, seen = tmp_path / "run.bsk", set()
    callbacks = [bk.Checkpoint(path), lambda env: seen.add(path.exists() and bk.load(path).rounds)]
    bk.train({}, bk.Dataset([[0], [1]], [0, 1]), 210, callbacks=callbacks)
    assert (seen, bk.load(path).rounds) == ({False, 100, 200}, 210)


def test_an_estimator_inherits_the_parameters_of_a_checkpoint_without_a_fingerprint(table, tmp_path):
    params = {"max_depth": 2, "path_smooth": 7, "eta": 0.4}
    data, path = bk.Dataset(*table), tmp_path / "run.bsk"
    bk.train(params, data, 3).save(path)
    model = bk.Regressor(n_estimators=5, callbacks=[bk.Checkpoint(path, resume=True)]).fit(*table)
    assert model.booster_.to_bytes() == bk.train(params, data, 5).to_bytes()
