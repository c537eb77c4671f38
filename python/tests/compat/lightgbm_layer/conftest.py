import lightgbm
import pytest
from layer_comparison import assert_alike
from threadpoolctl import threadpool_limits

import boskage.lightgbm


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1, "openmp"):
        yield


@pytest.fixture(params=[lightgbm, boskage.lightgbm], ids=["real", "ours"])
def lgb(request):
    return request.param


@pytest.fixture
def agree():
    """Runs `script(module)` on the layer and on the real library, and compares the results."""
    return lambda script, **options: assert_alike(script(boskage.lightgbm), script(lightgbm), **options)
