"""Boskage inside a shared process: threads, forks, signals and memory."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fitting import fit

import boskage as bk

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to read /proc or to fork")


def printed_words(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_threads_share_a_dataset_and_a_model(table):
    x, y = table
    data, expected = bk.Dataset(x, y), fit(x, y)
    with ThreadPoolExecutor(4) as pool:
        models = pool.map(lambda _: bk.train({"n_jobs": 2}, data, 10).to_bytes(), range(8))
        predictions = pool.map(lambda _: expected.predict(x).tobytes(), range(8))
        assert (set(models), len(set(predictions))) == ({expected.to_bytes()}, 1)


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_and_predicts(rng):
    x = rng.normal(size=(20_000, 9))
    booster = fit(x, x[:, 0], n_jobs=3)
    expected = booster.predict(x, n_jobs=3)

    def child():
        assert fit(x, x[:, 0], n_jobs=3).to_bytes() == booster.to_bytes()
        assert (booster.predict(x, n_jobs=3) == expected).all()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix, to send itself a signal")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("call", ["binning", "training", "prediction", "evaluation", "dataset"])
def test_ctrl_c_stops_a_long_call_and_the_library_still_works(table, call, n_jobs):
    x, y = table
    booster = fit(x, y, 3000)
    wide = np.broadcast_to(np.arange(2e5)[:, None], (200_000, 50_000)), np.zeros(200_000)
    # Each call would take minutes. The timer's thread can only send the signal if the call releases the GIL.
    calls = {
        "binning": lambda: bk.Regressor(n_estimators=1, n_jobs=n_jobs).fit(*wide),
        "dataset": lambda: bk.Dataset(*wide),
        "evaluation": lambda: booster.evaluate(
            bk.Dataset(np.broadcast_to(x[0], (10**7, 5)), np.zeros(10**7)), n_jobs=n_jobs
        ),
        "training": lambda: fit(x, y, 10**8, n_jobs=n_jobs),
        "prediction": lambda: booster.predict(np.broadcast_to(x[0], (10**8, 5)), n_jobs=n_jobs),
    }
    start = time.process_time()
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        calls[call]()
    # This is processor time, which does not grow when the machine is busy.
    assert time.process_time() - start < 1.5 * n_jobs
    assert (fit(x, y).predict(x) == booster.predict(x, rounds=10)).all()


@on_linux
@pytest.mark.parametrize(("cpus", "rows"), [(1, 200_000), (None, 1_000)])
def test_one_allowed_cpu_or_a_small_table_means_one_thread(cpus, rows):
    script = f"""
import os, pathlib, threading, numpy as np, boskage as bk
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cpus}])
x = np.random.default_rng(0).normal(size=({rows}, 10))
def helpers(**params):
    arguments, seen = (params, bk.Dataset(x, x[:, 0]), 2_000_000 // len(x)), set()
    fitting = threading.Thread(target=bk.train, args=arguments)
    fitting.start()
    while fitting.is_alive():
        for task in os.listdir("/proc/self/task"):
            try: seen.add(pathlib.Path("/proc/self/task", task, "comm").read_text())
            except OSError: pass
        fitting.join(0.005)
    return sum(name.startswith("boskage-") for name in seen)
print(helpers(), helpers(n_jobs=3))
"""
    assert printed_words(script) == ["0", "2"]


@on_linux
@pytest.mark.skipif(len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2, reason="needs two cores")
def test_omp_num_threads_and_threadpoolctl_limit_the_default_threads():
    script = """
import os, numpy as np, boskage as bk, threadpoolctl
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
x = np.random.default_rng(0).normal(size=(20_000, 10))
def helpers(**params):
    counts, before = [], set(os.listdir("/proc/self/task"))
    count = lambda env: counts.append(len(set(os.listdir("/proc/self/task")) - before))
    bk.train(params, bk.Dataset(x, x[:, 0]), 1, callbacks=[count])
    return counts[0]
os.environ.pop("OMP_NUM_THREADS", None)
print(helpers())
for api in (None, "openmp", "blas"):
    with threadpoolctl.threadpool_limits(1, api):
        print(helpers())
os.environ["OMP_NUM_THREADS"] = "1,4"
print(helpers(), helpers(n_jobs=3))
"""
    assert printed_words(script) == ["1", "0", "0", "1", "0", "2"]


@on_linux
def test_a_million_sparse_rows_of_100_000_columns_train_in_under_2_gib():
    script = """
import numpy as np, scipy.sparse, boskage as bk
rows, columns, each = 1_000_000, 100_000, 30
rng, stretch = np.random.default_rng(0), np.int32(columns // each)
indices = rng.integers(stretch, size=(rows, each), dtype=np.int32) + stretch * np.arange(each, dtype=np.int32)
values = rng.random(rows * each, np.float32)
starts = np.arange(rows + 1, dtype=np.int32) * each
x = scipy.sparse.csr_matrix((values, indices.ravel(), starts), (rows, columns))
y = indices[:, 0] < 10
booster = bk.train({"objective": "logistic", "num_leaves": 31, "n_jobs": 2}, bk.Dataset(x, y), 2)
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(*np.flatnonzero(booster.importance())[:10], peak)
"""
    *used, peak_kib = map(int, printed_words(script))
    assert used == list(range(10))
    assert peak_kib < 2 * 2**20


@on_linux
@pytest.mark.parametrize("container", ["x", "pandas.DataFrame(x, copy=False)", "polars.DataFrame(x)"])
def test_a_table_of_bytes_is_never_copied_to_floats(container):
    script = f"""
import numpy as np, pandas, polars, boskage as bk
x = np.random.default_rng(0).integers(256, size=(300_000, 100), dtype=np.uint8)
table, y = {container}, x[:, 0]
def kib(field): return int(next(line for line in open("/proc/self/status") if field in line).split()[1])
open("/proc/self/clear_refs", "w").write("5")
before = kib("VmRSS")
bk.train({{"n_jobs": 1}}, bk.Dataset(table, y), 1).predict(table)
print(1024 * (kib("VmHWM") - before) / x.size)
"""
    assert float(printed_words(script)[0]) < 4


@on_linux
def test_a_job_that_does_not_fit_in_memory_is_an_error():
    script = """
import resource, numpy as np, boskage as bk
x = np.arange(300_000.0).reshape(-1, 1)
booster = bk.train({}, bk.Dataset(x[:9], x[:9]), 5000)
resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
many_classes = bk.Dataset(x, x % 9000)
for job in (lambda: booster.predict(x, "leaf"), lambda: bk.train({"objective": "softmax"}, many_classes)):
    try: job()
    except bk.DataError as error: print("GiB" in str(error) and isinstance(error, MemoryError))
"""
    assert printed_words(script) == ["True", "True"]


@on_linux
def test_a_job_under_any_memory_limit_succeeds_or_raises_but_never_crashes():
    script = """
import os, resource, numpy as np, scipy.sparse, boskage as bk
rows = np.arange(400_000)
x, y, one = (rows % 7.0)[:, None], rows % 3, {"n_jobs": 1, "max_depth": 1}
booster, wide = bk.train(one, bk.Dataset(x[:9], y[:9]), 1), scipy.sparse.eye(2, 50_000, format="csr")
jobs = [
    lambda: bk.train({**one, "objective": "softmax", "n_jobs": 2}, bk.Dataset(x, y, y + 1), 1),
    lambda: bk.train({**one, "objective": "absolute_error"}, bk.Dataset(x, y), 1),
    lambda: bk.train(one, bk.Dataset(wide, [0, 1]), 1),
    lambda: bk.cv(one, bk.Dataset(x, y), 1, 2),
    lambda: booster.explain(x, interactions=True, n_jobs=1),
    lambda: booster.evaluate(bk.Dataset(x, y), n_jobs=1),
    lambda: bk.Dataset.from_batches(lambda: [(x, y)] * 2, n_jobs=1),
]
def ending(job, room):
    if child := os.fork():
        return {0: "done", 256: "refused"}.get(os.waitpid(child, 0)[1], "crashed")
    held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (held + room, held + room))
    try: job()
    except (MemoryError, bk.Error): os._exit(1)
    os._exit(0)
for job in jobs:
    endings, room = [], 2 << 20
    while "done" not in endings and room < 256 << 20:
        endings.append(ending(job, room))
        room = room * 3 // 2
    print(",".join(dict.fromkeys(endings)), flush=True)
"""
    assert printed_words(script) == ["refused,done"] * 7


def degenerate_tree(depth):
    """A LightGBM file of one tree in which every left child is a leaf. It predicts `ceil(x)`."""
    splits = range(depth)
    lists = {
        "split_feature": [0] * depth,
        "split_gain": [1] * depth,
        "threshold": splits,
        "decision_type": [2] * depth,
        "left_child": [~split for split in splits],
        "right_child": [*splits[1:], ~depth],
        "leaf_value": range(depth + 1),
        "leaf_count": [1] * (depth + 1),
        "internal_count": range(depth + 1, 1, -1),
    }
    head = "tree version=v4 num_class=1 num_tree_per_iteration=1 max_feature_idx=0 objective=regression"
    tree = f"feature_names=a feature_infos=[0:1] Tree=0 num_leaves={depth + 1} num_cat=0 shrinkage=1"
    lines = [f"{name}={' '.join(map(str, values))}" for name, values in lists.items()]
    return "\n".join(
        [*head.split(), *tree.split(), *lines, "end of trees", "pandas_categorical:null"]
    ).encode()


def test_a_very_deep_tree_needs_little_stack(tmp_path):
    x = np.array([[0.5], [19_998.5]])

    def use():
        booster = bk.Booster.from_bytes(degenerate_tree(20_000))
        for format in ("onnx", "xgboost", "lightgbm", "boskage"):
            booster.save(tmp_path / format, format)
        assert len(booster.to_frame()) == 40_001
        assert booster.refit(bk.Dataset(x, [0, 1])).rounds == 1
        for background in (None, x):
            assert booster.explain(x, background=background).sum(axis=1) == pytest.approx([1, 19_999])
        return bk.load(tmp_path / "boskage").predict(x.repeat(500, axis=0))[::500].tolist()

    default_stack_size = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(use).result() == [1, 19_999]
    finally:
        threading.stack_size(default_stack_size)
