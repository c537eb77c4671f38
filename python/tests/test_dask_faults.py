"""A fit on Dask fails in time when a worker does, names it, and can be resumed."""

import os
import re
import signal
import sys
import threading
import time

import dask.array as da
import pytest
from clusters import FEATURES, SAMPLING, signal_sender, sorted_frame
from dask_clusters import addresses, local_client, spread_frame
from distributed import get_worker

import boskage as bk
import boskage.dask as bkd

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix, to kill and freeze workers")

FRAME = sorted_frame()
TIMEOUT = 3
# Far below the default timeout, and far above what any of these failures takes.
DEADLINE = 60


@pytest.fixture(scope="module")
def shared_client():
    with local_client(3) as client:
        yield client


@pytest.fixture
def client(shared_client):
    """Each test starts with three workers, and must leave none of them training."""
    shared_client.wait_for_workers(3, timeout=DEADLINE)
    # A worker that has just replaced another may spend longer than TIMEOUT on its imports.
    train(shared_client, spread_frame(shared_client, FRAME), rounds=1)
    deadline = time.monotonic() + DEADLINE
    yield shared_client
    while any(shared_client.run(lambda dask_worker: len(dask_worker.active_threads)).values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert time.monotonic() < deadline
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("boskage")]


def train(client, rows, params=SAMPLING, rounds=12, **options):
    return bkd.train(client, params, rows[FEATURES], rows.amount, rounds, **options)


@pytest.mark.parametrize(
    ("number", "timeout", "cause"),
    [("SIGKILL", None, "has died"), ("SIGSTOP", TIMEOUT, "has not answered for 3")],
)
def test_a_fit_that_loses_a_worker_resumes_on_fewer(client, tmp_path, number, timeout, cause):
    first, victim, last = addresses(client)
    pid, checkpoint = client.run(os.getpid)[victim], bk.Checkpoint(tmp_path / "run.bsk", every=4, resume=True)
    rows = spread_frame(client, FRAME)
    with signal_sender() as send:

        def send_signal(env):
            if env.iteration == 5:
                send(pid, getattr(signal, number))

        with pytest.raises(bk.ClusterError, match=rf"{re.escape(victim)}.*{cause}") as caught:
            train(client, rows, callbacks=[checkpoint, send_signal], timeout=timeout)
    assert caught.value.worker == 1
    # The others may have had time to send the rounds since the last save.
    assert (saved := bk.load(checkpoint.path).rounds) in (4, 6)

    rows, seen = spread_frame(client, FRAME, [0, 700, 900], [last, first]), []
    resumed = train(client, rows, callbacks=[checkpoint, lambda env: seen.append(env.iteration)])
    assert seen == list(range(saved, 12))
    assert resumed.to_bytes() == bk.train(SAMPLING, bk.Dataset(FRAME[FEATURES], FRAME.amount), 12).to_bytes()


@pytest.mark.parametrize(("number", "timeout"), [("SIGKILL", None), ("SIGSTOP", TIMEOUT)])
def test_a_lone_worker_is_found_lost_in_the_middle_of_a_round(client, number, timeout):
    victim = addresses(client)[0]

    def fatal(y, margin):
        if not margin.any():
            os.kill(os.getpid(), getattr(signal, number))
        return margin - y, 1

    rows = spread_frame(client, FRAME, [0, 900], [victim])
    with signal_sender() as send:
        send(client.run(os.getpid)[victim], signal.SIGCONT)
        with pytest.raises(bk.ClusterError, match=rf"worker 0 \({re.escape(victim)}\) has"):
            train(client, rows, {"objective": fatal, "base_score": 0}, timeout=timeout)


@pytest.mark.parametrize("are_rows_ready", [True, False])
def test_a_worker_that_froze_before_the_fit_is_named(client, are_rows_ready):
    x = da.random.default_rng(0).normal(size=(900, 3), chunks=(30, 3))
    y, victim = x[:, 0], addresses(client)[1]
    if are_rows_ready:
        x, y = client.persist([x, y])
        x.sum().compute(), y.sum().compute()
    with signal_sender() as send:
        send(client.run(os.getpid)[victim], signal.SIGSTOP)
        with pytest.raises(bk.ClusterError, match=rf"{re.escape(victim)}.*has not answered for 3"):
            bkd.train(client, {}, x, y, timeout=TIMEOUT)


def test_a_worker_that_is_stuck_is_named_by_its_peers(client):
    victim = addresses(client)[2]

    def slow(y, margin):
        if get_worker().address == victim:
            time.sleep(2 * TIMEOUT)
        return margin - y, 1

    with pytest.raises(bk.ClusterError, match=re.escape(victim)) as caught:
        train(client, spread_frame(client, FRAME), {"objective": slow, "base_score": 0}, timeout=TIMEOUT)
    assert str(caught.value).count("tcp://") == 1
    assert f"worker {caught.value.worker} ({victim})" in str(caught.value)


def test_a_workers_exception_is_raised_and_not_the_failures_that_follow(client):
    victim = addresses(client)[2]

    def failing(y, margin):
        if get_worker().address == victim:
            raise ZeroDivisionError("no luck")
        return margin - y, 1

    with pytest.raises(ZeroDivisionError, match="no luck") as caught:
        train(client, spread_frame(client, FRAME), {"objective": failing})
    assert victim in str(caught.value.__cause__)
    assert "in failing" in str(caught.value.__cause__)


def test_an_exception_that_cannot_be_pickled_is_described(client):
    def failing(y, margin):
        raise KeyError(threading.Lock())

    with pytest.raises(RuntimeError, match="KeyError: <unlocked"):
        train(client, spread_frame(client, FRAME), {"objective": failing})


def test_a_partition_that_cannot_be_computed_raises_its_own_error(client):
    def unreadable(rows):
        raise OSError("the disk has gone")

    rows = spread_frame(client, FRAME)
    with pytest.raises(OSError, match="the disk has gone"):
        train(client, rows.map_partitions(unreadable, meta=rows._meta))


def test_a_callbacks_exception_ends_the_workers_and_keeps_their_rounds(client):
    rows, model = spread_frame(client, FRAME), bkd.Regressor(n_estimators=9, callbacks=[lambda env: 1 / 0])
    with pytest.raises(ZeroDivisionError) as caught:
        model.fit(rows[FEATURES], rows.amount)
    assert model.booster_ is caught.value.booster
    assert model.booster_.rounds == 1


def test_a_loss_that_raises_on_a_worker_keeps_the_rounds_before(client):
    calls = []

    def failing(y, margin):
        calls.append(None)
        return margin - y, 1 / (len(y) != 400 or len(calls) < 4)

    with pytest.raises(ZeroDivisionError) as caught:
        train(client, spread_frame(client, FRAME), {"objective": failing, "base_score": 0})
    assert caught.value.booster.rounds == 3


def test_ctrl_c_ends_the_workers_and_keeps_their_rounds(client):
    driver = os.getpid()

    def interrupting(y, margin):
        if len(y) == 400 and not margin.any():
            os.kill(driver, signal.SIGINT)
        return margin - y, 1

    with pytest.raises(KeyboardInterrupt) as caught:
        train(client, spread_frame(client, FRAME), {"objective": interrupting, "base_score": 0}, 10**8)
    assert caught.value.booster.rounds > 0
