"""Checkpoints: a fit resumes its own, and neither resumes nor destroys another's."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import boskage as bk


def rounds_in(folder):
    return {path.name: bk.load(path).rounds for path in folder.iterdir()}


@pytest.mark.parametrize("earlier_rounds", [None, 3, 200])
@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.6},
        {"learning_rate": np.linspace(0.5, 0.1, 12)},
        {"boosting": "dart", "drop_rate": 0.5},
    ],
    ids=["sampled", "scheduled", "dart"],
)
def test_the_same_call_finishes_a_fit_that_was_cut_short(table, tmp_path, params, earlier_rounds):
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", every=5, resume=True)
    stopping = {"early_stopping_rounds": 5, "validation_fraction": 0.2, "learning_rate": 1}
    earlier = earlier_rounds and bk.train(stopping, data, earlier_rounds)
    params = {**params, "early_stopping_rounds": 0}
    whole, seen = bk.train(params, data, 12, init_model=earlier), []

    def crash(env):
        seen.append(env.iteration)
        if len(seen) == 7:
            raise OSError("the power has gone")

    with pytest.raises(OSError, match="power"):
        bk.train(params, data, 12, init_model=earlier, callbacks=[checkpoint, crash])
    saved = bk.load(checkpoint.path).rounds
    for _ in ("resumed", "already finished"):
        booster = bk.train(params, data, 12, init_model=earlier, callbacks=[checkpoint, crash])
        assert booster.to_bytes() == whole.to_bytes()
    assert seen[7:] == list(range(saved, whole.rounds))


def test_a_resumed_fit_stops_early_where_it_would_have(table, tmp_path):
    params = {"early_stopping_rounds": 5, "validation_fraction": 0.2, "learning_rate": 1}
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", resume=True)
    whole = bk.train(params, data, 200)
    bk.train(params, data, 200, callbacks=[checkpoint, lambda env: env.iteration == whole.rounds - 3])
    for _ in ("resumed", "already finished"):
        assert bk.train(params, data, 200, callbacks=[checkpoint]).to_bytes() == whole.to_bytes()


def test_another_calls_checkpoint_is_not_resumed(table, tmp_path):
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", resume=True)
    bk.train({"max_depth": 3}, data, 5, callbacks=[checkpoint])
    with pytest.raises(bk.ParameterError, match="trained with max_depth=3, but this fit has 4"):
        bk.train({"max_depth": 4}, data, 9, callbacks=[checkpoint])
    with pytest.raises(bk.ParameterError, match="has 5 rounds, but this fit goes from 0 to 4"):
        bk.train({"max_depth": 3}, data, 4, callbacks=[checkpoint])
    assert bk.load(checkpoint.path).rounds == 5


def parts(rng):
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
        (lambda it: {"X": it["X"].assign(a=edited(it["X"].a, 59, 0.0))}, "other rows"),
        (lambda it: {"X": it["X"].assign(town=edited(it["X"].town, 3, None))}, "other rows"),
        (lambda it: {"X": it["X"][::-1]}, "other rows"),
        (lambda it: {name: part[1:] for name, part in it.items()}, "another number of rows"),
        (lambda it: {"y": edited(it["y"], [0, 1], it["y"][[1, 0]])}, "other labels"),
        (lambda it: {"weight": None}, "other weights"),
        (lambda it: {"offset": edited(it["offset"], 5, 2.0)}, "other offsets"),
        (lambda it: {"group": edited(it["group"], 0, 1)}, "other groups"),
        (lambda it: {"X": it["X"].rename(columns={"a": "b"})}, "lacks columns"),
    ],
)
def test_a_checkpoint_is_not_resumed_on_other_data(rng, tmp_path, change, cause):
    given, path = parts(rng), tmp_path / "run.bsk"
    bk.train({}, bk.Dataset(**given), 3, callbacks=[bk.Checkpoint(path)])
    before = path.read_bytes()
    with pytest.raises(bk.Error, match=rf"run\.bsk.*{cause}"):
        bk.train({}, bk.Dataset(**given | change(given)), 5, callbacks=[bk.Checkpoint(path, resume=True)])
    assert path.read_bytes() == before


def test_nor_with_another_initial_model_or_another_set_to_stop_on(table, tmp_path):
    (x, y), callbacks = table, [bk.Checkpoint(tmp_path / "run.bsk", resume=True)]
    data, one, other = bk.Dataset(x, y), bk.Dataset(x[:99], y[:99]), bk.Dataset(x[99:], y[99:])
    call = {"evals": {"valid": one}, "init_model": bk.train({}, one, 2), "early_stopping_rounds": 5}
    bk.train({}, data, 3, callbacks=callbacks, **call)
    with pytest.raises(bk.ParameterError, match="another set for early stopping"):
        bk.train({}, data, 3, callbacks=callbacks, **call | {"evals": {"valid": other}})
    with pytest.raises(bk.ParameterError, match="another initial model"):
        bk.train({}, data, 3, callbacks=callbacks, **call | {"init_model": bk.train({}, other, 2)})


def test_the_same_rows_resume_in_any_container_on_any_threads(rng, tmp_path):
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


def test_a_resumed_fit_learns_levels_that_its_checkpoint_did_not_keep(rng, tmp_path):
    ids = rng.zipf(1.5, 600) % 97
    data = bk.Dataset({"a": rng.normal(size=600), "id": [f"u{it}" for it in ids]}, np.sin(ids))
    callbacks = [bk.Checkpoint(tmp_path / "run.bsk", resume=True)]
    resumed = [bk.train({"max_depth": 2}, data, rounds, callbacks=callbacks) for rounds in (0, 1, 20)][-1]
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
    assert [it.getMessage().rpartition("run")[2] for it in caplog.records] == [".1.bsk", ".2.bsk"]


def test_a_rerun_that_fails_early_leaves_the_longer_checkpoint_in_place(table, tmp_path):
    data, checkpoint = bk.Dataset(*table), bk.Checkpoint(tmp_path / "run.bsk", every=2)
    bk.train({}, data, 9, callbacks=[checkpoint])
    with pytest.raises(ZeroDivisionError):
        bk.train({}, data, 9, callbacks=[checkpoint, lambda env: 1 / (4 - env.iteration)])
    assert rounds_in(tmp_path) == {"run.bsk": 9}


def test_fits_side_by_side_end_up_with_a_file_each(table, tmp_path):
    (x, y), checkpoint = table, bk.Checkpoint(tmp_path / "run.bsk", every=1)

    def other_fit(env):
        if env.iteration == 1:
            bk.train({}, bk.Dataset(x, -y), 4, callbacks=[checkpoint])

    bk.train({}, bk.Dataset(x, y), 6, callbacks=[checkpoint, other_fit])
    assert rounds_in(tmp_path) == {"run.1.bsk": 2, "run.bsk": 4, "run.2.bsk": 6}


def test_a_checkpoint_that_cannot_be_written_is_one_warning(table, tmp_path):
    folder = tmp_path / "mount"
    folder.mkdir()
    events = {1: lambda: shutil.rmtree(folder), 6: folder.mkdir}
    callbacks = [bk.Checkpoint(folder / "run.bsk", every=2), lambda env: events.get(env.iteration, int)()]
    with pytest.warns(UserWarning, match="the checkpoint was not saved") as caught:
        assert bk.train({}, bk.Dataset(*table), 7, callbacks=callbacks).rounds == 7
    assert (len(caught), rounds_in(folder)) == (1, {"run.bsk": 7})


def test_an_estimator_refuses_an_impossible_path_before_it_chooses_its_rounds(table, tmp_path, monkeypatch):
    monkeypatch.setattr(bk.Regressor, "_choose", pytest.fail)
    with pytest.raises(bk.MissingFileError, match="absent"):
        bk.Regressor(callbacks=[bk.Checkpoint(tmp_path / "absent" / "run.bsk")]).fit(*table)


def test_by_default_it_saves_every_hundred_rounds(tmp_path):
    path, seen = tmp_path / "run.bsk", set()
    callbacks = [bk.Checkpoint(path), lambda env: seen.add(path.exists() and bk.load(path).rounds)]
    bk.train({}, bk.Dataset([[0], [1]], [0, 1]), 210, callbacks=callbacks)
    assert (seen, bk.load(path).rounds) == ({False, 100, 200}, 210)


def test_an_estimator_keeps_the_choices_in_a_checkpoint_without_a_fingerprint(table, tmp_path):
    params, data, path = (
        {"max_depth": 2, "path_smooth": 7, "eta": 0.4},
        bk.Dataset(*table),
        tmp_path / "run.bsk",
    )
    bk.train(params, data, 3).save(path)
    model = bk.Regressor(n_estimators=5, callbacks=[bk.Checkpoint(path, resume=True)]).fit(*table)
    assert model.booster_.to_bytes() == bk.train(params, data, 5).to_bytes()
