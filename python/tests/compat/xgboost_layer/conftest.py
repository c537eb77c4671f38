import inspect

import pytest
import xgboost
from layer_comparison import assert_alike

import boskage.xgboost


@pytest.fixture(autouse=True)
def one_thread():
    # A fit that is told to be quiet silences all later ones.
    with xgboost.config_context(nthread=1, verbosity=1):
        yield


@pytest.fixture(autouse=True)
def categories_by_default(monkeypatch):
    """The layer follows XGBoost 3.4. Python before 3.12 gets an older one, where categories are opt-in."""
    for kind in (xgboost.DMatrix, xgboost.QuantileDMatrix, xgboost.XGBModel):
        monkeypatch.setitem(inspect.unwrap(kind.__init__).__kwdefaults__, "enable_categorical", True)


@pytest.fixture(params=[xgboost, boskage.xgboost], ids=["real", "ours"])
def xgb(request):
    return request.param


@pytest.fixture
def agree():
    """Runs `script(module)` on the layer and on the real library, and compares the results."""
    return lambda script, **options: assert_alike(script(boskage.xgboost), script(xgboost), **options)
