import pytest
import xgboost
from fronts import assert_alike

import boskage.xgboost


@pytest.fixture(autouse=True)
def one_thread():
    # A fit that is told to be quiet silences all later ones.
    with xgboost.config_context(nthread=1, verbosity=1):
        yield


@pytest.fixture(params=[xgboost, boskage.xgboost], ids=["real", "front"])
def xgb(request):
    return request.param


@pytest.fixture
def agree():
    """Runs a script on both, and compares what it gives."""
    return lambda script, **options: assert_alike(script(boskage.xgboost), script(xgboost), **options)
