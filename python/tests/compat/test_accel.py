"""`boskage.accel` puts the layers in place of the libraries, which are installed here too."""

import pickle
import subprocess
import sys
import textwrap

import pytest

import boskage.lightgbm as lgb
import boskage.xgboost as xgb


@pytest.fixture
def run(tmp_path):
    def run(script, *arguments, launcher=("-m", "boskage.accel")):
        (tmp_path / "script.py").write_text(textwrap.dedent(script))
        command = [sys.executable, *launcher, "script.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def output(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_a_script_runs_as_python_would_run_it(run, tmp_path):
    (tmp_path / "neighbour.py").write_text("from xgboost.callback import EarlyStopping")
    script = """
        import sys, neighbour, lightgbm.basic, boskage.lightgbm, boskage.xgboost
        assert neighbour.EarlyStopping is boskage.xgboost.callback.EarlyStopping
        assert lightgbm.basic is boskage.lightgbm.basic
        print(__name__, *sys.argv)
        sys.exit(3)
    """
    result = run(script, "-m", "--help")
    assert (result.stdout.split(), result.returncode) == (["__main__", "script.py", "-m", "--help"], 3)


def test_a_library_that_was_already_imported_is_named(run):
    result = run("import lightgbm, boskage.accel; boskage.accel.install()", launcher=())
    assert "lightgbm was imported before boskage.accel was switched on" in result.stderr


def test_the_workers_of_joblib_and_dask_get_the_layers(run):
    script = """
        import boskage.accel
        boskage.accel.install()
        from distributed import Client
        from joblib import Parallel, delayed

        def home():
            import xgboost
            return xgboost.__name__

        if __name__ == "__main__":
            print(*Parallel(2)([delayed(home)()]))
            with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
                print(client.submit(home).result())
    """
    assert output(run(script, launcher=())) == ["boskage.xgboost"] * 2


def test_pickles_open_without_it(run, tmp_path):
    script = """
        import pickle, cloudpickle, lightgbm, xgboost
        x, y = [[row] for row in range(80)], [0] * 40 + [1] * 40
        models = [xgboost.XGBClassifier().fit(x, y), lightgbm.LGBMClassifier().fit(x, y)]
        print(*(type(each).__module__ for each in (*models, models[0].get_booster(), models[1].booster_)))
        with open("models.pickle", "wb") as file:
            pickle.dump(models, file)
            cloudpickle.dump(models, file)
    """
    assert output(run(script)) == ["xgboost.sklearn", "lightgbm.sklearn", "xgboost.core", "lightgbm.basic"]
    with open(tmp_path / "models.pickle", "rb") as file:
        models = pickle.load(file) + pickle.load(file)
    assert list(map(type, models)) == [xgb.XGBClassifier, lgb.LGBMClassifier] * 2
    assert [model.predict([[3], [77]]).tolist() for model in models] == [[0, 1]] * 4
