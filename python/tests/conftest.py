import signal
from typing import NamedTuple

import numpy as np
import pytest

import boskage as bk

pytest_plugins = ["expected_skips", "pytester"]


@pytest.fixture(scope="session", autouse=True)
def _hear_ctrl_c():
    """A process that was started in the background inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Table(NamedTuple):
    x: np.ndarray
    y: np.ndarray


@pytest.fixture
def table(rng):
    """A regression problem of 600 rows and 5 columns, with an interaction and some missing values."""
    x = rng.normal(size=(600, 5))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.5 * x[:, 3] + 0.1 * rng.normal(size=600)
    x[rng.random(x.shape) < 0.05] = np.nan
    return Table(x, y)


@pytest.fixture(scope="session")
def gpu_error():
    """Why this machine cannot train on a GPU; None if it can."""
    try:
        bk.train({"device": "cuda"}, bk.Dataset([[0], [1]], [0, 1]), 1)
    except bk.DeviceError as error:
        return error
    return None


@pytest.fixture
def gpu(gpu_error):
    if gpu_error:
        pytest.skip(f"needs a GPU: {gpu_error}")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


@pytest.fixture
def pyplot():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield pyplot
    pyplot.close("all")
