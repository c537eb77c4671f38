"""Tests that need a GPU. The full comparison with the CPU is in the Rust tests."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from fitting import fit
from made_up_tables import reviews

import boskage as bk

pytestmark = pytest.mark.usefixtures("gpu")


def test_categories_and_sparse_data_give_the_bytes_of_the_cpu(rng):
    sparse = scipy.sparse.random_array((30_000, 3000), density=0.004, format="csr", rng=rng)
    codes = rng.zipf(1.3, size=(30_000, 3)) % [3, 200, 20_000]
    frame = pd.DataFrame(codes, columns=list("abc")).astype(str).assign(d=rng.normal(size=30_000))
    y = (sparse @ rng.normal(size=3000) + np.sin(codes).sum(axis=1)) > 1
    for x in (sparse, frame):
        data = bk.Dataset(x, y)
        cpu, gpu = (
            bk.train(
                {"objective": "logistic", "num_leaves": 40, "min_child_samples": 5, "device": device},
                data,
                15,
                evals={"train": data},
            )
            for device in ("cpu", "cuda:0")
        )
        assert (gpu.to_bytes(), gpu.history) == (cpu.to_bytes(), cpu.history)
        assert (gpu.predict(x, device="cuda") == cpu.predict(x)).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_a_table_that_is_uploaded_unconverted_gives_the_bytes_of_the_cpu(rng, dtype):
    x = (100 * rng.random((40_000, 37))).astype(dtype)
    x[:, 5] = 1
    y = x[:, [0, 6, 36]].sum(axis=1) + rng.normal(size=len(x))
    for view in (x, x[::-1], x[:, 1:]):
        cpu, gpu = (bk.train({"device": device}, bk.Dataset(view, y), 5) for device in ("cpu", "cuda"))
        assert gpu.to_bytes() == cpu.to_bytes()


def on_cpu_and_gpu(job):
    return job("cpu"), job("cuda")


@pytest.fixture
def data(table, rng):
    x, y = table
    frame = pd.DataFrame(x).assign(town=np.where(y > 1, "a", rng.choice(list("abcdefg"), 600)))
    return frame, np.digitize(y, [-0.5, 0.7]), rng.uniform(size=600)


KINDS_OF_MODEL = pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.7},
        {"linear_tree": True, "monotone_constraints": {"3": 1}},
        {"objective": "softmax", "multi_strategy": "multi_output_tree"},
        {"objective": "quantile", "quantile_alpha": [0.3, 0.7]},
        {"boosting": "dart", "drop_rate": 0.5},
    ],
    ids=str,
)


def test_a_custom_loss_and_metric_give_the_bytes_of_the_cpu(data):
    params = {
        "objective": lambda y, margin: (np.tanh(margin - y), 1),
        "metric": lambda y, prediction, weight: abs(y - prediction) @ weight,
    }
    data = bk.Dataset(*data)
    cpu, gpu = on_cpu_and_gpu(
        lambda device: bk.train({**params, "device": device}, data, 8, evals={"train": data})
    )
    assert (gpu.to_bytes(), gpu.history) == (cpu.to_bytes(), cpu.history)


@pytest.mark.parametrize("device", ["cuda", "cuda:0,0,0"])
@pytest.mark.parametrize(
    ("objective", "metrics"),
    [
        ("logistic", ["auc", "aucpr", "average_precision", "ams", "ams@0.2", "ndcg@3"]),
        ("softmax", ["auc", "aucpr", "auc_mu"]),
        ("lambdarank", ["ndcg", "ndcg@4", "map", "precision@2", "auc"]),
        ("rank_xendcg", ["ndcg-"]),
        ("cox", ["cox_nll", "concordance"]),
    ],
)
def test_losses_and_metrics_that_compare_rows_give_the_results_of_the_cpu(
    table, rng, device, objective, metrics
):
    labels = {"logistic": table.y > 0, "cox": np.exp(table.y) * rng.choice([-1, 1], 600)}
    y = labels.get(objective, np.digitize(table.y, [-1, 0, 1]))
    data = bk.Dataset(table.x, y, rng.uniform(0, 3, 600), group=np.sort(rng.integers(40, size=600)))
    cpu, gpu = (
        bk.cv({"objective": objective, "metric": metrics, "device": device}, data, 3, 2)
        for device in ("cpu", device)
    )
    assert gpu.history == cpu.history
    assert (gpu.out_of_fold == cpu.out_of_fold).all()


@KINDS_OF_MODEL
def test_cross_validation_gives_the_results_of_the_cpu(data, params):
    data = bk.Dataset(*data)
    cpu, gpu = on_cpu_and_gpu(
        lambda device: bk.cv({**params, "device": device}, data, 8, 3, early_stopping_rounds=2)
    )
    assert (gpu.history, gpu.best_rounds) == (cpu.history, cpu.best_rounds)
    assert (gpu.out_of_fold == cpu.out_of_fold).all()


@KINDS_OF_MODEL
def test_a_fit_on_several_gpus_gives_the_results_of_the_cpu(data, params):
    x, data, multi_gpu_params = data[0], bk.Dataset(*data), {**params, "device": "cuda:0,0,0"}
    cpu = bk.train(params, data, 8)
    # A dataset caches its bins in one back end's layout. Another back end must not reuse them.
    for device in ("cuda:0,0,0", "cuda", "cuda:0,0"):
        assert bk.train({**params, "device": device}, data, 8).to_bytes() == cpu.to_bytes()
    assert (cpu.predict(x, device="cuda:0,0") == cpu.predict(x)).all()
    assert cpu.refit(data, device="cuda:0,0").to_bytes() == cpu.refit(data).to_bytes()
    assert bk.cv(multi_gpu_params, data, 5, 3).history == bk.cv(params, data, 5, 3).history


@pytest.mark.parametrize("device", ["cuda", "cuda:0,0"])
def test_a_saved_dataset_gives_the_bytes_of_the_cpu(data, tmp_path, device):
    bk.Dataset(*data).save(tmp_path / "rows.bsd")
    booster = bk.train({"device": device}, bk.Dataset.load(tmp_path / "rows.bsd"), 8)
    assert booster.to_bytes() == bk.train({}, bk.Dataset(*data), 8).to_bytes()


@KINDS_OF_MODEL
def test_a_fit_can_be_continued_on_the_other_device(data, params):
    data = bk.Dataset(*data)
    cpu, gpu = on_cpu_and_gpu(lambda device: bk.train({**params, "device": device}, data, 5))
    for first, device in [(cpu, "cuda"), (gpu, "cpu")]:
        continued = bk.train({**params, "device": device}, data, 5, init_model=first)
        assert continued.to_bytes() == bk.train(params, data, 10).to_bytes()


@KINDS_OF_MODEL
def test_refits_and_explanations_are_those_of_the_cpu(data, params):
    x, y, weight = data
    booster, new = fit(x[:300], y[:300], **params), bk.Dataset(x[300:], y[300:], weight[300:])
    cpu, gpu = on_cpu_and_gpu(lambda device: booster.refit(new, 0.3, device=device))
    assert gpu.to_bytes() == cpu.to_bytes()
    for options in ({}, {"interactions": True}, {"background": x[:20]}):
        assert (booster.explain(x, device="cuda", **options) == booster.explain(x, **options)).all()


def on_gpu(library, array):
    module = pytest.importorskip(library)
    return module.asarray(array) if library == "cupy" else module.from_numpy(array).cuda()


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4", "i8", "u1", "bool"])
def test_arrays_on_the_gpu_give_the_bytes_of_their_host_copies(rng, library, dtype):
    x = (rng.normal(size=(3000, 8)) * 20 + 50).clip(0, 120).astype(dtype)
    x[:, 2] = rng.integers(6, size=3000)
    y = x[:, 0] * 0.1 + np.sin(1.0 * x[:, 2]) + rng.normal(size=3000)
    for view in (lambda array: array, lambda array: array[:, ::2], lambda array: array.reshape(8, 3000).T):
        device_x, options = view(on_gpu(library, x)), {"categorical": [1], "max_bin": 256}
        expected = fit(view(x), y, **options)
        assert fit(device_x, on_gpu(library, y), **options).to_bytes() == expected.to_bytes()
        assert (expected.predict(device_x) == expected.predict(view(x))).all()


def quartic(y, margin):
    """Its arithmetic is exact to the last bit in every library, and it overwrites its arguments."""
    margin -= y
    y *= 0
    return margin * margin * margin + margin, 3 * margin * margin + 1


def worst_error(y, prediction, weight):
    errors = abs(y - prediction).reshape(len(y), -1)
    return (errors if weight is None else errors * weight[:, None]).max()


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("device", ["cuda", "cuda:0,0", "cpu"])
@pytest.mark.parametrize("columns", [(), (3,)])
def test_functions_of_gpu_arrays_give_the_results_of_numpy_functions(table, rng, library, device, columns):
    pytest.importorskip(library)
    y, seen = rng.normal(3, size=(600, *columns)), set()
    data = bk.Dataset(table.x, y, rng.integers(3, size=600) * 0.7, offset=rng.normal(size=y.shape))

    def recording(function):
        def recorded(y, scores, weight=None):
            arguments = [y, scores] if weight is None else [y, scores, weight]
            seen.update(
                (type(array).__module__, hasattr(array, "__cuda_array_interface__")) for array in arguments
            )
            return function(*arguments)

        return recorded

    on_host = bk.Metric(worst_error, "on host")
    plain = {"objective": quartic, "metric": [bk.Metric(worst_error, "worst"), on_host, "mae"]}
    params = {
        "objective": bk.Loss(recording(quartic), arrays=library),
        "metric": [bk.Metric(recording(worst_error), "worst", arrays=library), on_host, "mae"],
        "device": device,
    }
    expected, actual = (bk.train(given, data, 6, evals={"train": data}) for given in (plain, params))
    assert (actual.to_bytes(), actual.history) == (expected.to_bytes(), expected.history)
    assert bk.cv(params, data, 3, 3).history == bk.cv(plain, data, 3, 3).history
    assert seen == {(library, library == "cupy" or device != "cpu")}


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_loss_of_gpu_arrays_may_return_any_type_and_layout(table, library):
    module = pytest.importorskip(library)
    x, y = on_gpu(library, table.x), np.column_stack([table.y, -table.y])

    def rounded(y, margin):
        return (margin - y).astype(np.float32), 0.3

    def strided(y, margin):
        gradient = module.asarray(margin - y, dtype=module.float32)
        return module.stack([gradient[:, 0], gradient[:, 1]]).T, 0.3

    expected = fit(table.x, y, objective=rounded)
    assert fit(x, y, objective=bk.Loss(strided, library)).to_bytes() == expected.to_bytes()


def test_a_loss_may_use_autograd(table):
    torch = pytest.importorskip("torch")

    def squared_error(y, margin):
        loss = ((margin.requires_grad_() - y) ** 2).sum() / 2
        (gradient,) = torch.autograd.grad(loss, margin, create_graph=True)
        return gradient, torch.autograd.grad(gradient.sum(), margin)[0]

    booster = fit(*table, objective=bk.Loss(squared_error, "torch"), device="cuda")
    assert booster.to_bytes() == fit(*table, objective=lambda y, margin: (margin - y, 1)).to_bytes()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, margin: (margin[1:], 1), r"gradient of shape \(599,\) for margins of shape \(600,\)"),
        (lambda y, margin: (margin, margin * 1j), "hessian of type complex128"),
        (lambda y, margin: (margin, None), "hessian of type object"),
        (lambda y, margin: (margin * np.nan, 1), "row 0 the gradient NaN"),
        (
            lambda y, margin: (margin, np.r_[np.ones(599), -1]),
            "row 599 the gradient 0.0 and the hessian -1.0",
        ),
    ],
)
def test_a_loss_of_gpu_arrays_is_checked(table, loss, message):
    pytest.importorskip("cupy")
    with pytest.raises(bk.DataError, match=message):
        fit(*table, objective=bk.Loss(loss, "cupy"), device="cuda")


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("objective", ["logistic", "softmax"])
def test_predictions_can_stay_on_the_gpu(table, library, objective):
    x, y = table
    booster = fit(x, y > 0, objective=objective)
    for rows in (x, x[:1], x[:0], on_gpu(library, x)):
        for output in ("value", "margin", "leaf"):
            expected = booster.predict(x[: len(rows)], output)
            out = on_gpu(library, np.zeros(expected.shape))
            assert booster.predict(rows, output, out=out) is out
            assert out.tolist() == expected.tolist()


def test_an_array_that_cannot_hold_the_predictions_is_refused(table):
    booster, zeros = fit(*table), pytest.importorskip("cupy").zeros
    for out, options, message in [
        (zeros(599), {}, r"shape \(599, 1\), but the answer has 600 row"),
        (zeros((600, 2)), {}, r"shape \(600, 2\)"),
        (zeros((600, 1, 1)), {}, "one or two axes"),
        (zeros(600, "f4"), {}, "float64"),
        (zeros(1200)[::2], {}, "no gaps"),
        (zeros(600), {"device": "cpu"}, "out is on cuda:0, but the device is cpu"),
    ]:
        with pytest.raises(bk.Error, match=message):
            booster.predict(table.x, out=out, **options)
        assert not out.any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("columns", [1, 48, 49, 96, 97])
def test_rows_predict_alike_whether_or_not_they_fit_in_shared_memory(rng, dtype, columns):
    x = rng.normal(size=(70_001, columns)).astype(dtype)
    x[rng.random(x.shape) < 0.02] = np.nan
    booster = fit(x[:5000], np.nansum(x[:5000], axis=1), 30, max_depth=7)
    assert booster.importance("count").all()
    assert (booster.predict(on_gpu("cupy", x)) == booster.predict(x)).all()


def test_predictions_that_take_several_transfers_land_in_the_right_rows(rng):
    x = rng.normal(size=(300_000, 2))
    booster = fit(x[:5000], rng.integers(50, size=5000), 1, objective="softmax")
    expected = booster.predict(x)
    assert (booster.predict(x, device="cuda") == expected).all()
    assert (booster.predict(x, out=on_gpu("cupy", np.zeros_like(expected))).get() == expected).all()


def test_threads_share_a_model_on_the_gpu(table):
    x, y = table
    booster = fit(x, y, offset=y / 2)

    def agrees(call):
        options = {"rounds": call % 11, "offset": y + call}
        return (booster.predict(x, device="cuda", **options) == booster.predict(x, **options)).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(agrees, range(4000)))


def test_a_large_array_on_the_gpu_is_sampled_as_on_the_host(rng):
    x = rng.normal(size=(700_000, 3))
    device_x = on_gpu("cupy", x[::-1].copy())[::-1]
    booster = bk.train({}, bk.Dataset(device_x, x[:, 0]), 10, evals={"same": bk.Dataset(device_x, x[:, 0])})
    assert booster.to_bytes() == fit(x, x[:, 0]).to_bytes()
    with pytest.raises(bk.DeviceError, match="a table is on cuda:0, but the device is cpu"):
        booster.predict(device_x, device="cpu")


def test_a_table_too_large_for_one_upload_gives_the_bytes_of_the_cpu(rng):
    x = rng.normal(size=(400_000, 100))
    booster = fit(x, x[:, 0] * x[:, 99], 3, device="cuda")
    assert booster.to_bytes() == fit(x, x[:, 0] * x[:, 99], 3).to_bytes()
    leaves = fit(x, x[:, 0], 200, max_depth=1)
    assert (leaves.predict(x, "leaf", device="cuda") == leaves.predict(x, "leaf")).all()


def test_a_wrong_device_number_is_an_error(table):
    with pytest.raises(bk.DeviceError, match="no device cuda:99; this process sees"):
        fit(*table, device="cuda:99")
    with pytest.raises(bk.DeviceError, match="no device cuda:99; this process sees"):
        fit(*table, device="cuda:0,99")
    with pytest.raises(bk.DeviceError, match="a table is on cuda:0, but the device is cuda:0,0"):
        fit(on_gpu("cupy", table.x), table.y, device="cuda:0,0")


def test_running_out_of_memory_is_an_error_that_the_process_survives(rng):
    cupy = pytest.importorskip("cupy")
    x = rng.normal(size=(4_000_000, 2))
    free, _ = cupy.cuda.runtime.memGetInfo()
    allocation = cupy.cuda.runtime.malloc(free - 100 * 2**20)
    try:
        with pytest.raises(bk.DeviceError, match="too little free memory"):
            fit(x, x[:, 0], device="cuda")
    finally:
        cupy.cuda.runtime.free(allocation)
    assert fit(x, x[:, 0], 2, device="cuda").to_bytes() == fit(x, x[:, 0], 2).to_bytes()


TRAIN_BEFORE_AND_AFTER_A_FORK = """
import os, boskage as bk
def attempt():
    try: bk.train({"device": "cuda"}, bk.Dataset([[0], [1]], [0, 1]), 1)
    except bk.DeviceError as error: print(error, flush=True)
attempt()
if os.fork() == 0: attempt()
else: os.wait()
"""


@pytest.mark.parametrize(
    ("environment", "message"), [({}, '"spawn" method'), ({"CUDA_VISIBLE_DEVICES": ""}, "sees no GPU")]
)
def test_a_forked_child_or_a_hidden_gpu_gets_an_error(environment, message):
    output = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", TRAIN_BEFORE_AND_AFTER_A_FORK],
        env=os.environ | environment,
        text=True,
    )
    assert message in output


def test_the_pilot_scores_a_raw_table_as_on_the_cpu(gpu):
    X, is_happy = reviews()
    on_cpu, on_gpu = (bk.Classifier(device=device).fit(X, is_happy) for device in ("cpu", gpu))
    assert on_gpu.cv_score_ == on_cpu.cv_score_
    np.testing.assert_array_equal(on_gpu.out_of_fold_, on_cpu.out_of_fold_)


@pytest.mark.parametrize(
    "params",
    [
        {"scale_pos_weight": 30, "early_stopping_rounds": 5},
        {"class_weight": "balanced", "early_stopping_rounds": 5},
        {"reg_lambda": 0, "max_delta_step": 0, "learning_rate": 0.9},
    ],
    ids=str,
)
def test_a_rare_class_and_rare_categories_give_the_model_of_the_cpu(gpu, rng, params):
    x = np.column_stack([rng.normal(size=(6000, 2)), rng.zipf(1.5, 6000)])
    y = (x[:, 0] + x[:, 2] % 2 + rng.normal(size=6000) > 3.6).astype(int)
    cpu_model, gpu_model = (
        bk.Classifier(n_estimators=20, categorical=[2], device=device, **params).fit(x, y).booster_
        for device in ("cpu", gpu)
    )
    assert (gpu_model.to_bytes(), gpu_model.history) == (cpu_model.to_bytes(), cpu_model.history)
