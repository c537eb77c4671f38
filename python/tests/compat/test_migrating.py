"""The tables that docs/migrating.md is generated from match the compatibility layers."""

import csv
import importlib
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from layer_comparison import TARGET, X
from peers import since_xgboost

import boskage as bk
import boskage.lightgbm as lgb
import boskage.xgboost as xgb

with open(Path(__file__).parents[3] / "scripts/migrating.csv", encoding="utf-8", newline="") as file:
    ROWS = list(csv.DictReader(file))
OWNERS = sorted({(row["library"], row["owner"]) for row in ROWS})
TABLES = {"xgboost": xgb._parameters.PARAMETERS, "lightgbm": lgb._parameters.PARAMETERS}
TRAINED = {
    "xgboost": lambda params: xgb.train(params, xgb.DMatrix(X, TARGET), 2).save_raw(),
    "lightgbm": lambda params: lgb.train(params, lgb.Dataset(X, TARGET), 2).model_to_string(),
}


def case(library, *values):
    """Names and defaults are those of one release."""
    return pytest.param(*values, marks=[since_xgboost(3, 4)] if library == "xgboost" else [])


def owners(library, owner):
    """In the real library, and in the compatibility layer."""
    modules = (importlib.import_module(name) for name in (library, f"boskage.{library}"))
    return [getattr(module, owner) if owner else module for module in modules]


def arguments(function):
    return {parameter.name: parameter for parameter in inspect.signature(function).parameters.values()}


def with_status(status):
    return [
        (library, entry) for library, table in TABLES.items() for entry in table if entry.status == status
    ]


@pytest.mark.parametrize(
    "row",
    [case(row["library"], row) for row in ROWS],
    ids=lambda row: f"{row['library']}.{row['owner']}.{row['names'].split()[0]}",
)
def test_a_listed_name_takes_the_same_arguments_or_is_unsupported(row):
    real, ours = owners(row["library"], row["owner"])
    for name in row["names"].split():
        theirs = getattr(real, name)
        assert hasattr(ours, name) == (row["status"] != "unsupported"), name
        if row["status"] == "unsupported" or not callable(theirs):
            continue
        our_arguments = arguments(getattr(ours, name))
        takes_any = any(argument.kind == argument.VAR_KEYWORD for argument in our_arguments.values())
        for argument in arguments(theirs).values():
            if argument.name in our_arguments and isinstance(argument.default, int | str | tuple):
                assert our_arguments[argument.name].default == argument.default, (name, argument)
            is_named = argument.kind != argument.VAR_KEYWORD and f"`{argument.name}`" not in row["note"]
            assert argument.name in our_arguments or takes_any or not is_named, (name, argument)


@pytest.mark.parametrize(("library", "owner"), [case(owner[0], *owner) for owner in OWNERS])
def test_every_public_name_is_listed(library, owner):
    real, ours = owners(library, owner)
    rows = [row for row in ROWS if (row["library"], row["owner"]) == (library, owner)]
    listed = {name for row in rows for name in row["names"].split()}
    if inspect.ismodule(real):
        assert listed >= set(real.__all__)
    else:
        inherited = {name for base in real.__bases__ for name in dir(base)}
        assert (
            listed
            >= {name for name in vars(real) if not re.fullmatch(r"_.*|set_.*_request", name)} - inherited
        )
    added = set(ours.__all__) if inspect.ismodule(ours) else {name for name in vars(ours) if name[0] != "_"}
    # The real libraries set these on instances.
    assert added - set(dir(real)) <= {"kwargs", "n_classes_", "pandas_categorical"}


def test_an_unsupported_name_says_what_to_do():
    with pytest.raises(AttributeError, match=r"Boskage does not support xgboost\.dask; use boskage\.dask"):
        _ = xgb.dask
    with pytest.raises(
        AttributeError, match=r"Boskage does not support Booster\.set_network; use boskage\.dask"
    ):
        _ = lgb.Booster.set_network


def test_every_parameter_of_xgboost_is_listed_with_its_default():
    def leaves(section):
        for name, value in section.items():
            yield from leaves(value) if isinstance(value, dict) else [(name, value)]

    table, booster = (
        TABLES["xgboost"],
        xgboost.train({"nthread": 1}, xgboost.DMatrix(X, TARGET, nthread=1), 1),
    )
    theirs = dict(leaves(json.loads(booster.save_config())["learner"]))
    facts = {"metrics", "name", "num_feature", "num_trees", "rng_state", "specified_updater", "updater_seq"}
    for name in theirs.keys() - facts - {"base_score", "n_jobs", "nthread", "updater"}:
        if table[name].status != "no effect":
            assert table[name].parse(theirs[name]) == pytest.approx(table[name].default), name


def test_every_parameter_of_lightgbm_is_listed_with_its_default_and_aliases():
    table, aliases = TABLES["lightgbm"], lightgbm.basic._ConfigAliases._get_all_param_aliases()
    assert {entry.name: {entry.name, *entry.aliases.split()} for entry in table} == {
        name: set(its) for name, its in aliases.items()
    }
    given = {"num_threads": 1, "verbosity": -1, "num_iterations": 1}
    text = lightgbm.train(given, lightgbm.Dataset(X, TARGET)).model_to_string()
    for name, value in re.findall(r"^\[(\w+): (.+)\]$", text, re.MULTILINE):
        if table[name].default is not None and name not in given:
            assert table[name].parse(value) == table[name].default, name


@pytest.mark.parametrize("library", TABLES)
def test_the_parameters_without_effect_leave_the_model_as_it_is(library):
    params = {entry.name: 1 for its_library, entry in with_status("no effect") if its_library == library}
    assert TRAINED[library](params) == TRAINED[library]({})


@pytest.mark.parametrize(
    ("library", "parameter"), with_status("unsupported"), ids=lambda value: getattr(value, "name", value)
)
def test_an_unsupported_parameter_is_an_error_unless_it_has_its_default(library, parameter):
    default = parameter.default
    other = {bool: not default, int: 7, float: 0.5, str: "other", tuple: [2] * 5}[type(default)]
    for name in (parameter.name, *parameter.aliases.split()):
        with pytest.raises(bk.Error, match=f"{parameter.name} is .*, which Boskage does not support"):
            TRAINED[library]({name: other})
    assert all(TRAINED[library]({parameter.name: value}) for value in (default, *parameter.also_accepts))


def test_the_layers_are_imported_only_on_request_and_need_only_numpy():
    script = """
import sys
sys.modules.update(dict.fromkeys(["xgboost", "lightgbm", "sklearn", "pandas", "scipy"]))
import boskage
assert not {"boskage.xgboost", "boskage.lightgbm", "boskage._compat"} & set(sys.modules)
import boskage.lightgbm as lgb, boskage.xgboost as xgb
x, y = [[row] for row in range(80)], [0] * 40 + [1] * 40
print([model().fit(x, y).predict([[3], [77]]).tolist() for model in (xgb.XGBClassifier, lgb.LGBMClassifier)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[[0, 1], [0, 1]]"


@pytest.mark.parametrize("estimator", [xgb.XGBRegressor, lgb.LGBMRegressor])
def test_a_layer_does_not_score_labels_with_a_shuffled_index(table, estimator):
    x, y = pd.DataFrame(table[0]), pd.Series(table[1])
    model = estimator(n_estimators=20).fit(x, y)
    assert model.score(x, y) > 0.5
    with pytest.raises(bk.DataError, match="index"):
        model.score(x, y[::-1])


def test_a_raising_callback_keeps_the_finished_rounds(table):
    class Failing(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            return 1 / (4 - epoch) < 0

    x, y = table
    with pytest.raises(ZeroDivisionError) as caught:
        xgb.XGBRegressor(callbacks=[Failing()]).fit(x, y)
    whole = xgb.XGBRegressor(n_estimators=5).fit(x, y)
    assert (caught.value.booster.inplace_predict(x) == whole.predict(x)).all()
    with pytest.raises(ZeroDivisionError) as caught:
        lgb.LGBMRegressor().fit(x, y, callbacks=[lambda env: 1 / (4 - env.iteration)])
    assert (caught.value.booster.predict(x) == lgb.LGBMRegressor(n_estimators=5).fit(x, y).predict(x)).all()


def test_a_split_of_missing_values_from_all_categories_is_saved_for_xgboost(rng, tmp_path):
    x = pd.DataFrame({"age": rng.random(600), "plan": pd.Categorical(["a", "b", None] * 200)})
    model = xgb.XGBRegressor(n_estimators=5, enable_categorical=True).fit(x, x["age"] + 5 * x["plan"].isna())
    model.save_model(tmp_path / "model.json")
    for loaded in (xgb.XGBRegressor(enable_categorical=True), xgboost.XGBRegressor(enable_categorical=True)):
        loaded.load_model(tmp_path / "model.json")
        np.testing.assert_allclose(loaded.predict(x), model.predict(x), rtol=1e-5)
