"""`Classifier` and `Regressor`."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fitting import column, fit
from numpy.testing import assert_allclose
from sklearn import base, metrics
from sklearn.exceptions import NotFittedError

import boskage as bk


@pytest.mark.parametrize(
    "classes",
    [[0, 1, 3], [1, 2], [-1.0, 1.0], [False, True], ["no", "yes"], ["10", "9", "é"], [2**63, 2**63 + 1]],
)
@pytest.mark.parametrize("hold", [np.array, list, pd.Series, pd.Categorical])
def test_any_labels_come_back_as_they_were_given(classes, hold, tmp_path):
    x, y = column(range(4 * len(classes))), hold([label for label in classes[::-1] for _ in range(4)])
    model = bk.Classifier(metric="merror" if len(classes) > 2 else "error").fit(
        x, y, X_val=x[-4:], y_val=y[-4:]
    )
    model.save(tmp_path / "model.bsk")
    assert [series[-1] for series in model.booster_.history["valid"].values()] == [0]
    for again in (model, pickle.loads(pickle.dumps(model)), bk.Classifier.load(tmp_path / "model.bsk")):
        assert again.classes_.tolist() == classes
        assert again.predict(x).tolist() == list(y)
        assert (again.predict_proba(x) == model.predict_proba(x)).all()
        assert again.score(x, y) == 1


def test_class_weight_is_keyed_by_the_labels():
    x, y = np.zeros((4, 1)), ["cat", "cat", "cat", "dog"]
    for class_weight, dog in [(None, 0.25), ({"dog": 9}, 0.75), ("balanced", 0.5)]:
        assert_allclose(
            bk.Classifier(class_weight=class_weight).fit(x, y).predict_proba(x)[:, 1], dog, atol=1e-4
        )


def test_a_regressor_is_train_by_another_name(table, rng, tmp_path):
    (x, y), weight = table, rng.uniform(size=600)
    frame = pd.DataFrame(x, columns=list("abcde")).assign(e=rng.integers(9, size=600))
    params = {"n_estimators": 10, "monotone_constraints": {"d": 1}, "interaction_constraints": [["b", "c"]]}
    model = bk.Regressor(**params, categorical=["e"]).fit(frame, y, weight)
    assert model.booster_.to_bytes() == fit(frame, y, weight=weight, categorical=["e"], **params).to_bytes()
    assert model.score(frame, y, weight) == pytest.approx(
        metrics.r2_score(y, model.predict(frame), sample_weight=weight)
    )
    assert model.feature_names_in_.tolist() == list("abcde")
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmax() == 0

    model.save(tmp_path / "model.bsk")
    again = base.clone(bk.Regressor.load(tmp_path / "model.bsk")).fit(frame, y, weight)
    assert again.booster_.to_bytes() == model.booster_.to_bytes()
    with pytest.raises(bk.ModelFileError, match="squared_error model, which is no Classifier"):
        bk.Classifier.load(tmp_path / "model.bsk")
    assert not hasattr(
        again.set_params(monotone_constraints=None, interaction_constraints=None, categorical=None).fit(x, y),
        "feature_names_in_",
    )


def test_peers_names_are_taken_and_misspelt_ones_refused():
    params = base.clone(bk.Regressor(num_leaves=9, eta=0.2)).get_params()
    assert (params["max_leaves"], params["grow_policy"], params["learning_rate"]) == (9, "lossguide", 0.2)
    assert bk.Regressor().set_params(eta=0.3).learning_rate == 0.3
    with pytest.raises(bk.ParameterError, match='did you mean "max_depth"'):
        bk.Regressor(max_dept=3)


def test_misuse_is_refused(table):
    x, y = table
    with pytest.raises(NotFittedError):
        bk.Classifier().predict(x)
    with pytest.raises(bk.DataError, match="is not a class"):
        bk.Classifier().fit(x, y)
    with pytest.raises(bk.ParameterError, match="a Regressor takes squared_error"):
        bk.Regressor(objective="softmax").fit(x, y)
    with pytest.raises(bk.DataError, match="together"):
        bk.Regressor().fit(x, y, X_val=x)


def test_numpy_is_the_only_library_needed():
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "pandas", "scipy", "pyarrow", "polars"]))
import boskage as bk
model = bk.Classifier().set_params(max_depth=2).fit([[0, "a"], [1, "b"]], ["x", "y"])
print(model.predict([[1, "b"]])[0], model.get_params()["max_depth"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["y", "2"]


def test_score_checks_its_labels_and_weights():
    x, y = column([0, 0, 1, 1]), [0, 0, 1, 1]
    classifier, regressor = bk.Classifier().fit(x, y), bk.Regressor().fit(x, y)
    assert classifier.score(x, [0, 0, 1, 7]) == 0.75
    assert regressor.score(x, [0, 0, 1, np.nan], [1, 1, 1, 0]) > 0.99
    for model in (classifier, regressor):
        for labels, weights in [
            (list("0011"), None),
            ([0, 0, 1, np.nan], None),
            (y, [1, -1, 1, 1]),
            (y, [1]),
        ]:
            with pytest.raises(bk.DataError):
                model.score(x, labels, weights)
