import pytest
import xgboost
from fronts import assert_alike

import boskage.xgboost


@pytest.fixture(autouse=True)
def one_thread():
    with xgboost.config_context(nthread=1):
        yield


@pytest.fixture(params=[xgboost, boskage.xgboost], ids=["real", "front"])
def xgb(request):
    return request.param


@pytest.fixture
def agree():
    """Runs a script on both, and compares what it gives."""
    return lambda script, **options: assert_alike(script(boskage.xgboost), script(xgboost), **options)
