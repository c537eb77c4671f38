"""Training and prediction on Dask equal those of one process."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from clusters import FEATURES, PROBLEMS, ROWS, SAMPLING, arguments, sorted_frame
from dask_clusters import addresses, frame_of, local_client, spread_array, spread_frame
from distributed import get_worker, wait
from docstrings import check_examples, examples_in
from made_up_tables import raw_orders
from sklearn.base import clone

import boskage as bk
import boskage.dask as bkd

FRAME = sorted_frame()
MATRIX, AMOUNT = FRAME[["a", "b", "c", "late"]].to_numpy(), FRAME.amount.to_numpy()


@pytest.fixture(scope="module")
def client():
    with local_client(3) as client:
        yield client


@pytest.fixture(scope="module")
def frame(client):
    return spread_frame(client, FRAME)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_model_and_the_history_are_those_of_one_process(client, frame, problem, device):
    (params, columns), others = PROBLEMS[problem], sorted_frame(1)[::3]
    # One worker holds all the rows of the evaluation set.
    valid = arguments(spread_frame(client, others, [0, len(others)]), columns)
    rows = arguments(frame, columns)
    distributed = bkd.train(client, {**params, "device": device}, rounds=6, **rows, evals={"other": valid})
    data, valid = bk.Dataset(**arguments(FRAME, columns)), bk.Dataset(**arguments(others, columns))
    local = bk.train(params, data, 6, evals={"other": valid})
    assert distributed.to_bytes() == local.to_bytes()
    assert distributed.history == local.history


@pytest.mark.parametrize("kind", [np.asarray, np.ma.masked_invalid, scipy.sparse.csr_matrix])
def test_arrays_need_not_be_chunked_alike(client, kind):
    x = kind(np.where(MATRIX > 0, 0, MATRIX.round()))
    y = da.from_array(AMOUNT, chunks=77)
    distributed = bkd.train(client, SAMPLING, spread_array(client, x), y, 5, categorical=[2])
    assert distributed.to_bytes() == bk.train(SAMPLING, bk.Dataset(x, AMOUNT, categorical=[2]), 5).to_bytes()


def test_an_array_may_be_cut_across_its_columns_and_have_unknown_lengths(client):
    x, y = da.from_array(MATRIX, chunks=(200, 3)), da.from_array(AMOUNT, chunks=200)
    distributed = bkd.train(client, {}, x[y > 0], y[y > 0], 5)
    assert (
        distributed.to_bytes()
        == bk.train({}, bk.Dataset(MATRIX[AMOUNT > 0], AMOUNT[AMOUNT > 0]), 5).to_bytes()
    )
    assert (bkd.predict(distributed, x[y > 0]).compute() == distributed.predict(MATRIX[AMOUNT > 0])).all()


def test_partitions_may_differ_in_their_types(client):
    whole = FRAME.assign(code=FRAME.grade * 10 + FRAME.relevance)
    whole.loc[:99, ["town", "code"]] = np.nan
    kinds = {"town": "category", "code": "category", "name": "category"}
    pieces = [whole[start : start + 100].astype(kinds) for start in range(0, ROWS, 100)]
    pieces[0] = pieces[0].assign(town=np.nan, late=None)
    parts, names = frame_of(client, pieces), [*FEATURES, "code"]
    distributed = bkd.train(client, {"objective": "softmax"}, parts[names], parts.name, 5)
    local = bk.train({"objective": "softmax"}, bk.Dataset(whole.astype(kinds)[names], whole.name), 5)
    assert distributed.to_bytes() == local.to_bytes()


def test_labels_stay_with_their_rows_through_a_shuffle(client):
    rows = dd.from_pandas(FRAME.assign(same=FRAME.a), npartitions=7).shuffle("query", ignore_index=True)
    booster = bkd.train(client, {"learning_rate": 1}, rows[["a", "c"]], rows.same, 3)
    assert np.mean((booster.predict(FRAME) - FRAME.a) ** 2) < 0.01


def frame_on_the_tasks_of(x):
    """`dd.from_dask_array` would fuse them for itself."""
    pieces = x.to_delayed(optimize_graph=False).ravel()
    return dd.from_delayed([dask.delayed(pd.DataFrame)(piece) for piece in pieces], meta={0: float})


@pytest.mark.parametrize("hold", [lambda x: x, frame_on_the_tasks_of], ids=["array", "frame"])
def test_a_table_and_its_labels_share_one_random_draw(client, hold):
    def draw():
        """It uses new keys each time, since the scheduler may still hold part of an earlier draw."""
        drawn = da.from_array(MATRIX[:, :1], 300, name=False).map_blocks(
            lambda block: np.random.permutation(block)
        )
        return drawn + 0, drawn[:, 0] + 0

    x, y = draw()
    model = bkd.Regressor(n_estimators=3, learning_rate=1).fit(hold(x), y)
    assert model.score(MATRIX[:, :1], MATRIX[:, 0]) > 0.95
    assert model.score(*draw()) > 0.95


@pytest.mark.parametrize("is_passed", [True, False], ids=["passed", "held elsewhere"])
def test_persisted_labels_are_not_paired_with_another_draw_of_their_table(client, is_passed):
    def table(last_part):
        parts = [dask.delayed(make)(MATRIX[:300]) for make in (np.copy, last_part)]
        return da.concatenate([da.from_delayed(part, MATRIX[:300].shape, float) for part in parts])

    def train(x):
        y = da.nan_to_num(x[:, 0])
        kept = y.persist()
        wait(kept)
        return bkd.train(client, {}, x, kept if is_passed else y, 2)

    with pytest.raises(bk.DataError, match="partition 1 of X comes out differently"):
        train(table(lambda rows: np.random.default_rng().permutation(rows)))
    assert train(table(np.flip)).rounds == 2


def test_noise_may_be_added_to_labels_that_come_from_a_persisted_table(client):
    x = spread_array(client, MATRIX, [0, ROWS])
    noise = da.from_delayed(dask.delayed(np.random.standard_normal)(ROWS), (ROWS,), float)
    assert bkd.train(client, {}, x, x[:, 0] + noise, 2).rounds == 2


def test_labels_that_were_shuffled_across_partitions_are_refused(client, frame):
    shuffled = spread_frame(client, FRAME.sample(frac=1, random_state=0))
    with pytest.raises(bk.DataError, match="y has the index of X in another order"):
        bkd.train(client, {}, frame[FEATURES], shuffled.amount, 1)
    assert bkd.train(client, {}, frame[FEATURES], frame.amount.reset_index(drop=True), 1).rounds == 1


def test_one_number_is_the_offset_of_every_row(client, frame):
    booster = bkd.train(client, {}, frame[FEATURES], frame.amount, 2, offset=0.5)
    local = bk.train({}, bk.Dataset(FRAME[FEATURES], FRAME.amount, offset=0.5), 2)
    predicted = bkd.predict(booster, frame[FEATURES], offset=1).compute()
    assert (predicted == local.predict(FRAME, offset=np.ones(ROWS))).all()


def test_an_array_that_is_persisted_elsewhere_keeps_its_tasks(client):
    def complaints():
        return [text for _, text in client.get_scheduler_logs() if "different `run_spec`" in text]

    x, y = (spread_array(client, MATRIX) + 1) * 2, (spread_array(client, AMOUNT) + 1) * 2
    kept, before = [x.persist(), y.persist()], complaints()
    wait(kept)
    model = bkd.Regressor(n_estimators=2).fit(x, y)
    local = bk.Regressor(n_estimators=2).fit((MATRIX + 1) * 2, (AMOUNT + 1) * 2)
    assert model.score(x, y) == local.score((MATRIX + 1) * 2, (AMOUNT + 1) * 2)
    assert (model.predict(x).compute() == local.predict((MATRIX + 1) * 2)).all()
    assert complaints() == before


def test_a_worker_may_hold_only_rows_to_evaluate(client):
    first, *others = addresses(client)
    rows, valid = (
        spread_frame(client, FRAME, workers=others),
        spread_frame(client, FRAME[::2], workers=[first]),
    )
    X, y = rows[FEATURES], rows.visits
    evals = {"valid": (valid[FEATURES], valid.time), "train": (X, y)}
    distributed = bkd.train(client, {"eta": 1}, X, y, 50, evals=evals, early_stopping_rounds=3)
    data = bk.Dataset(FRAME[FEATURES], FRAME.visits)
    evals = {"valid": bk.Dataset(FRAME[::2][FEATURES], FRAME[::2].time), "train": data}
    local = bk.train({"eta": 1}, data, 50, evals=evals, early_stopping_rounds=3)
    assert (distributed.to_bytes(), distributed.history) == (local.to_bytes(), local.history)
    assert distributed.rounds < 50


def test_rows_stay_on_their_workers(client):
    x, y = spread_array(client, MATRIX), spread_array(client, AMOUNT)
    holders, places = client.who_has(client.futures_of(x)), []

    def counting(y, margin):
        get_worker().rows_seen = len(y)
        return margin - y, 1

    def look(env):
        places.append(client.who_has(client.futures_of(x)))

    bkd.train(client, {"objective": counting}, x, y, 1, callbacks=[look])
    seen = client.run(lambda dask_worker: dask_worker.rows_seen)
    assert [seen[address] for address in addresses(client)] == [30 + 80, 400, 390]
    assert places == [holders]


def test_callbacks_run_once_in_the_client_and_stop_all_workers(client, frame):
    seen, lock = [], threading.Lock()

    def watch(env):
        with lock:  # A lock cannot be pickled, so this cannot run on a worker.
            seen.append((env.iteration, env.model.rounds, env.evaluation_result_list[0][2]))
        return env.iteration == 2

    X, y = frame[FEATURES], frame.amount
    booster = bkd.train(client, {}, X, y, 50, evals={"train": (X, y)}, callbacks=[watch])
    assert seen == [(index, index + 1, loss) for index, loss in enumerate(booster.history["train"]["rmse"])]
    assert booster.to_bytes() == bk.train({}, bk.Dataset(FRAME[FEATURES], FRAME.amount), 3).to_bytes()


def test_a_model_from_one_process_can_be_continued(client, frame):
    data = bk.Dataset(FRAME[FEATURES], FRAME.amount)
    first = bk.train(SAMPLING, data, 3)
    distributed = bkd.train(client, SAMPLING, frame[FEATURES], frame.amount, 3, init_model=first)
    assert distributed.to_bytes() == bk.train(SAMPLING, data, 6).to_bytes()


def test_a_checkpoint_of_one_process_is_resumed_on_the_same_rows_only(client, frame, tmp_path):
    params = {"objective": "lambdarank", "early_stopping_rounds": 9}
    columns = {"X": FEATURES, "y": "relevance", "weight": "weight", "group": "query", "offset": "offset"}
    in_pandas, in_dask = ({name: rows[column] for name, column in columns.items()} for rows in (FRAME, frame))
    in_pandas["weight"], in_dask["weight"] = FRAME["query"] + 1, frame["query"] + 1
    valid, callbacks = {"valid": bk.Dataset(**in_pandas)}, [bk.Checkpoint(tmp_path / "run.bsk", resume=True)]
    bk.train(params, bk.Dataset(**in_pandas), 2, evals=valid, callbacks=callbacks)
    call = {"rounds": 4, "evals": {"valid": in_dask | {"X": frame[FEATURES]}}, "callbacks": callbacks}
    with pytest.raises(bk.ParameterError, match="other labels"):
        bkd.train(client, params, **in_dask | {"y": frame.grade}, **call)
    resumed = bkd.train(client, params, **in_dask, **call)
    assert len(resumed.history["valid"]["ndcg"]) == 2
    assert resumed.to_bytes() == bk.train(params, bk.Dataset(**in_pandas), 4, evals=valid).to_bytes()


def test_two_fits_share_the_workers(client, frame):
    with ThreadPoolExecutor() as pool:
        fits = [
            pool.submit(bkd.train, client, {}, frame[FEATURES], frame.amount, 5, timeout=60) for _ in "ab"
        ]
    assert fits[0].result().to_bytes() == fits[1].result().to_bytes()


def test_the_workers_warnings_reach_the_client_once(client, frame):
    with pytest.warns(UserWarning, match="drop_rate has no effect") as caught:
        bkd.train(client, {"drop_rate": 0.5}, frame[FEATURES], frame.amount, 1)
    assert sum("drop_rate" in str(warning.message) for warning in caught) == 1


@pytest.mark.parametrize("groups", ["none", "column", "argument"])
def test_a_raw_table_gives_the_model_of_one_process(client, groups):
    whole = raw_orders(ROWS)
    parts, names = spread_frame(client, whole), list(whole.columns[:-1])
    params = {"max_depth": 3, "learning_rate": 0.3, "group_column": "shop" if groups == "column" else None}
    distributed, local = (
        estimator(**params).fit(rows[names], rows.y, group=rows.shop if groups == "argument" else None)
        for estimator, rows in [(bkd.Regressor, parts), (bk.Regressor, whole)]
    )
    assert distributed.booster_.to_bytes() == local.booster_.to_bytes()
    assert distributed.cv_score_ == local.cv_score_ is not None
    assert {"weekday(leaves)", 'review has "stale"'} <= set(local.booster_.derived_feature_names)
    np.testing.assert_array_equal(distributed.predict(parts[names]).compute(), local.predict(whole[names]))


@pytest.mark.parametrize("output", ["value", "margin", "leaf"])
def test_predictions_are_partitioned_like_the_rows(client, frame, output):
    booster = bk.train({"objective": "softmax"}, bk.Dataset(FRAME[FEATURES], FRAME.name), 3)
    lazy = bkd.predict(booster, frame, output, rounds=2)
    assert lazy.npartitions == frame.npartitions
    pd.testing.assert_frame_equal(lazy.compute(), pd.DataFrame(booster.predict(FRAME, output, rounds=2)))

    booster = bk.train({}, bk.Dataset(MATRIX, AMOUNT, offset=FRAME.offset), 3)
    x, offset = spread_array(client, MATRIX), da.from_array(FRAME.offset.to_numpy(), chunks=100)
    lazy, expected = (
        bkd.predict(booster, x, output, offset=offset),
        booster.predict(MATRIX, output, offset=FRAME.offset),
    )
    assert (lazy.chunks[0], lazy.shape, lazy.dtype) == (x.chunks[0], expected.shape, expected.dtype)
    assert (lazy.compute() == expected).all()


def test_predictions_can_join_their_frame(frame):
    booster = bk.train({}, bk.Dataset(FRAME[FEATURES], FRAME.amount, offset=FRAME.offset), 3)
    joined = frame.assign(guess=bkd.predict(booster, frame[FEATURES], offset=frame.offset)).compute()
    assert (joined.guess == booster.predict(FRAME, offset=FRAME.offset)).all()
    with pytest.raises(bk.DataError, match="offset"):
        bkd.predict(booster, frame)


@pytest.mark.parametrize(
    ("kind", "label", "others"),
    [
        ("Classifier", "name", {}),
        ("Classifier", "is_high", {}),
        ("Classifier", "grade", {"sample_weight": "is_high"}),
        ("Regressor", "amount", {"sample_weight": "weight"}),
        ("Ranker", "relevance", {"group": "query"}),
    ],
)
def test_estimators_equal_those_of_one_process(frame, kind, label, others):
    def fitted(model, rows):
        return model.fit(
            rows[FEATURES], rows[label], **{name: rows[column] for name, column in others.items()}
        )

    params = {"n_estimators": 8, "early_stopping_rounds": 2, "learning_rate": 0.5}
    distributed, local = (
        fitted(clone(getattr(bkd, kind)(**params)), frame),
        fitted(getattr(bk, kind)(**params), FRAME),
    )
    assert distributed.booster_.to_bytes() == local.booster_.to_bytes()
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(local, method):
            lazy = getattr(pickle.loads(pickle.dumps(distributed)), method)(frame[FEATURES])
            assert (lazy.compute().to_numpy() == getattr(local, method)(FRAME)).all()
    score = distributed.score(
        frame[FEATURES], frame[label], **{name: frame[column] for name, column in others.items()}
    )
    assert score == local.score(
        FRAME, FRAME[label], **{name: FRAME[column] for name, column in others.items()}
    )


@pytest.mark.parametrize(
    ("kind", "label", "others"),
    [("Classifier", "name", {"sample_weight": "weight"}), ("Ranker", "relevance", {"group": "query"})],
)
def test_estimators_choose_as_those_of_one_process_do(frame, kind, label, others):
    distributed, local = (
        getattr(module, kind)(learning_rate=0.4).fit(
            rows[FEATURES], rows[label], **{name: rows[column] for name, column in others.items()}
        )
        for module, rows in [(bkd, frame), (bk, FRAME)]
    )
    assert distributed.booster_.to_bytes() == local.booster_.to_bytes()


def test_an_estimator_that_resumes_keeps_the_rounds_that_it_chose(frame, tmp_path):
    checkpoint = bk.Checkpoint(tmp_path / "run.bsk", resume=True)
    for callbacks in ([checkpoint, lambda env: env.iteration == 2], [checkpoint]):
        model = bkd.Regressor(learning_rate=1, callbacks=callbacks).fit(frame[FEATURES], frame.amount)
    whole = bk.Regressor(learning_rate=1).fit(FRAME[FEATURES], FRAME.amount).booster_
    assert whole.rounds > 3
    assert model.booster_.to_bytes() == whole.to_bytes()


def test_workers_read_labels_by_the_objective_that_is_inherited(frame):
    bounds = ["time", "until"]
    first = bk.Regressor(objective="aft", n_estimators=1).fit(FRAME[FEATURES], FRAME[bounds])
    distributed, local = (
        module.Regressor(n_estimators=1).fit(rows[FEATURES], rows[bounds], init_model=first)
        for module, rows in [(bkd, frame), (bk, FRAME)]
    )
    assert distributed.booster_.to_bytes() == local.booster_.to_bytes()


def test_an_estimator_takes_validation_rows_and_several_labels(client):
    labels = np.column_stack([FRAME.is_high, FRAME.a > 0]).astype(int)
    x, y = spread_array(client, MATRIX), spread_array(client, labels)
    distributed = bkd.Classifier(n_estimators=4).fit(x, y, X_val=x[::2], y_val=y[::2])
    local = bk.Classifier(n_estimators=4).fit(MATRIX, labels, X_val=MATRIX[::2], y_val=labels[::2])
    assert distributed.booster_.history == local.booster_.history
    assert (distributed.predict(x).compute() == local.predict(MATRIX)).all()


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (lambda rows: {"y": AMOUNT}, bk.DataError, "y must be a Dask array or data frame, not ndarray"),
        (
            lambda rows: {"y": rows.amount.repartition(npartitions=2)},
            bk.DataError,
            "y has 2 partitions, but X has 5",
        ),
        (lambda rows: {"y": da.zeros(ROWS, chunks=180)}, bk.DataError, r"partition \d: y has 180 rows there"),
        (lambda rows: {"y": rows.amount.map_partitions(lambda y: y[::-1])}, bk.DataError, "in another order"),
        (
            lambda rows: {"y": rows.amount.where(rows.grade < 2)},
            bk.DataError,
            r"worker \d \(tcp.*own rows.*row \d",
        ),
        (lambda rows: {"evals": {"v": rows}}, bk.DataError, r"set 'v': it must be \(X, y\)"),
        (lambda rows: {"timeout": 0}, bk.ParameterError, "timeout is 0"),
        (lambda rows: {"params": {"max_depht": 3}}, bk.ParameterError, "max_depth"),
        (lambda rows: {"params": {"metric": lambda y, p: 0.0}}, bk.ParameterError, "metric"),
        (
            lambda rows: {"params": {"objective": "lambdarank"}, "y": rows.relevance, "group": rows.visits},
            bk.DataError,
            "query",
        ),
    ],
)
def test_bad_input_is_named(client, frame, change, error, cause):
    given = {"params": {}, "X": frame[FEATURES], "y": frame.amount, "rounds": 2, **change(frame)}
    with pytest.raises(error, match=cause):
        bkd.train(client, **given)


def test_an_error_has_its_worker_and_the_row_among_that_workers_rows(client):
    labels = np.where(np.arange(ROWS) == 505, np.nan, AMOUNT)
    x, y = (spread_array(client, values, [0, 500, ROWS]) for values in (MATRIX, labels))
    with pytest.raises(bk.DataError) as caught:
        bkd.train(client, {}, x, y, 1)
    assert (caught.value.worker, caught.value.row) == (1, 5)


@pytest.mark.parametrize("docstring", examples_in(bkd))
def test_an_example_gives_the_output_that_it_shows(client, docstring):
    check_examples(docstring, client=client)
