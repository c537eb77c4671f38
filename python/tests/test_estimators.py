"""`Classifier`, `Regressor` and `Ranker`."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from fitting import PLAIN, column, fit
from numpy.testing import assert_allclose
from sklearn import base, metrics
from sklearn.exceptions import NotFittedError

import boskage as bk
from boskage import _native
from boskage._sklearn import objectives


@pytest.mark.parametrize(
    "classes",
    [[0, 1, 3], [1, 2], [-1.0, 1.0], [False, True], ["no", "yes"], ["10", "9", "é"], [2**63, 2**63 + 1]],
)
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pd.Categorical])
def test_any_labels_come_back_as_they_were_given(classes, container, tmp_path):
    x, y = column(range(4 * len(classes))), container([label for label in classes[::-1] for _ in range(4)])
    model = bk.Classifier(metric="merror" if len(classes) > 2 else "error").fit(
        x, y, X_val=x[-4:], y_val=y[-4:]
    )
    model.save(tmp_path / "model.bsk")
    assert [series[-1] for series in model.booster_.history["valid"].values()] == [0]
    for restored in (model, pickle.loads(pickle.dumps(model)), bk.Classifier.load(tmp_path / "model.bsk")):
        assert restored.classes_.tolist() == classes
        assert restored.predict(x).tolist() == list(y)
        assert (restored.predict_proba(x) == model.predict_proba(x)).all()
        assert restored.score(x, y) == 1


def test_class_weight_is_keyed_by_the_labels():
    x, y = np.zeros((4, 1)), ["cat", "cat", "cat", "dog"]
    for class_weight, dog in [(None, 0.25), ({"dog": 9}, 0.75), ("balanced", 0.5)]:
        assert_allclose(
            bk.Classifier(class_weight=class_weight).fit(x, y).predict_proba(x)[:, 1], dog, atol=1e-4
        )


def test_a_regressor_trains_the_model_that_train_does(table, rng, tmp_path):
    (x, y), weight = table, rng.uniform(size=600)
    frame = pd.DataFrame(x, columns=list("abcde")).assign(e=rng.integers(9, size=600))
    params = {"n_estimators": 10, "monotone_constraints": {"d": 1}, "interaction_constraints": [["b", "c"]]}
    model = bk.Regressor(**PLAIN, **params, categorical=["e"], learning_rate=0.1).fit(frame, y, weight)
    assert model.booster_.to_bytes() == fit(frame, y, weight=weight, categorical=["e"], **params).to_bytes()
    assert model.score(frame, y, weight) == pytest.approx(
        metrics.r2_score(y, model.predict(frame), sample_weight=weight)
    )
    assert model.feature_names_in_.tolist() == list("abcde")
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmax() == 0

    model.save(tmp_path / "model.bsk")
    restored = base.clone(bk.Regressor.load(tmp_path / "model.bsk")).fit(frame, y, weight)
    assert restored.booster_.to_bytes() == model.booster_.to_bytes()
    with pytest.raises(bk.ModelFileError, match="squared_error model, which is no Classifier"):
        bk.Classifier.load(tmp_path / "model.bsk")
    assert not hasattr(
        restored.set_params(monotone_constraints=None, interaction_constraints=None, categorical=None).fit(
            x, y
        ),
        "feature_names_in_",
    )


def test_aliases_are_taken_and_misspelt_ones_refused():
    params = base.clone(bk.Regressor(num_leaves=9, eta=0.2)).get_params()
    assert (params["max_leaves"], params["grow_policy"], params["learning_rate"]) == (9, "lossguide", 0.2)
    assert bk.Regressor().set_params(eta=0.3).learning_rate == 0.3
    with pytest.raises(bk.ParameterError, match='did you mean "max_depth"'):
        bk.Regressor(max_dept=3)


def test_set_params_reads_aliases_as_the_constructor_does():
    assert bk.Regressor(learning_rate=0.2).set_params(eta=None).learning_rate is None
    for take in (bk.Regressor, bk.Regressor().set_params):
        with pytest.raises(bk.ParameterError, match="learning_rate"):
            take(learning_rate=0.1, eta=0.2)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize("name", ["random_state", "seed"])
def test_a_generator_of_numpy_gives_the_seed(table, generator, name):
    def seed(start):
        model = bk.Regressor(n_estimators=1, eta=0.2, subsample=0.5, **{name: generator(start)})
        return model.fit(*table).booster_.params["random_state"]

    assert seed(1) == seed(1) != seed(2)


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


def test_the_error_before_a_fit_is_public_and_keeps_its_name_in_a_pickle(table):
    with pytest.raises(bk.NotFittedError) as caught:
        bk.Regressor().predict(table[0])
    # Once Dask is imported, a pickle would hold the traceback too.
    pickled = pickle.dumps(caught.value.with_traceback(None))
    assert type(pickle.loads(pickled)) is bk.NotFittedError
    assert b"boskage._" not in pickled


def test_early_stopping_holds_out_a_tenth_even_if_the_fraction_is_unset(table):
    model = bk.Regressor(n_estimators=2, early_stopping_rounds=1, validation_fraction=None).fit(*table)
    assert model.booster_.params["validation_fraction"] == 0.1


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


OBJECTIVES = re.findall(r"\w+", _native.parameters()[0]["domain"].removeprefix("one of"))


@pytest.mark.parametrize("objective", [name for name in OBJECTIVES if name != "custom"])
def test_every_objective_has_an_estimator_that_learns_and_loads(table, objective, tmp_path):
    x, y = table
    kinds = [
        kind
        for kind in (bk.Classifier, bk.Regressor, bk.Ranker)
        if objective in objectives.taken_by(kind._KIND)
    ]
    assert kinds
    for kind in kinds:
        labels = {
            bk.Classifier: np.where(y > 0, "yes", "no"),
            bk.Regressor: 1 / (1 + np.exp(-y)),
            bk.Ranker: y > 1,
        }[kind]
        rows = {"group": np.arange(600) % 30} if kind is bk.Ranker else {}
        constant, model = (kind(objective=objective, n_estimators=n).fit(x, labels, **rows) for n in (0, 20))
        model.save(tmp_path / "model.bsk")
        restored = kind.load(tmp_path / "model.bsk")
        assert (
            restored.score(x, labels, **rows)
            == model.score(x, labels, **rows)
            > constant.score(x, labels, **rows)
        )
        assert restored.fit(x, labels, **rows).booster_.to_bytes() == model.booster_.to_bytes()


def test_a_classifier_gives_probabilities_wherever_its_margins_stand_for_them(table):
    x, y = table[0], table[1] > 0
    for other, usual in [("logistic_raw", "logistic"), ("softmax_class", "softmax")]:
        probabilities = [
            bk.Classifier(objective=name, n_estimators=5).fit(x, y).predict_proba(x)
            for name in (other, usual)
        ]
        assert (probabilities[0] == probabilities[1]).all()
    hinge = bk.Classifier(objective="binary:hinge", n_estimators=5)
    assert not hasattr(hinge, "predict_proba")
    assert not hasattr(hinge.fit(x, y), "predict_proba")
    assert (hinge.predict(x) == (hinge.decision_function(x) > 0)).all()


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, scipy.sparse.csr_array])
def test_several_labels_are_several_classifiers(table, container, tmp_path):
    x, y = table[0], np.column_stack([table[1] > 0, table[1] > 1])
    bk.Classifier(**PLAIN, n_estimators=5).fit(x, container(y)).save(tmp_path / "model.bsk")
    model = bk.Classifier.load(tmp_path / "model.bsk")
    alone = [bk.Classifier(**PLAIN, n_estimators=5).fit(x, label).predict_proba(x)[:, 1] for label in y.T]
    assert (alone == model.predict_proba(x).T).all()
    assert model.score(x, container(y)) == metrics.accuracy_score(y, model.predict_proba(x) > 0.5)
    with pytest.raises(bk.DataError, match=r"0\.5 is not 0 or 1"):
        model.fit(x, container(y / 2))
    weight = np.arange(600) > 0
    assert model.fit(x, container(np.where(weight[:, None], y, np.nan)), weight).score(x, y) > 0.7


def test_each_kind_of_model_is_scored_by_what_it_is_for(table, rng):
    (x, y), weight, alphas = table, rng.uniform(size=600), [0.1, 0.7]
    model = bk.Regressor(objective="quantile", quantile_alpha=alphas, n_estimators=5).fit(x, y)
    losses = [
        metrics.mean_pinball_loss(y, predicted, alpha=alpha, sample_weight=weight)
        for alpha, predicted in zip(alphas, model.predict(x).T, strict=True)
    ]
    assert model.score(x, y, weight) == pytest.approx(-np.mean(losses))

    bounds = np.column_stack([np.exp(y), np.where(weight < 0.3, np.inf, np.exp(y))])
    model = bk.Regressor(objective="survival:aft", n_estimators=5).fit(x, bounds)
    data = bk.Dataset(x, label_bounds=tuple(bounds.T))
    assert model.score(x, bounds) == model.booster_.evaluate(data)["concordance"] > 0.7

    relevance, queries = y > 1, np.arange(600) // 30
    model = bk.Ranker(n_estimators=2).fit(
        x, relevance, group=queries, X_val=x, y_val=relevance, group_val=queries
    )
    expected = metrics.ndcg_score(relevance.reshape(20, 30), model.predict(x).reshape(20, 30))
    assert model.score(x, relevance, group=queries) == pytest.approx(expected)
    with pytest.raises(bk.DataError, match="needs the id of each row's query"):
        model.score(x, relevance)
