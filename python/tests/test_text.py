"""Features that are derived from free text."""

import pickle
import uuid

import numpy as np
import pandas as pd
import pytest
from made_up_tables import FILLER, reviews, sentences

import boskage as bk


def train(X, y, rounds=20, **params):
    return bk.train({"text": "auto", "objective": "logistic"} | params, bk.Dataset(X, y), rounds)


def is_taken_for_text(values, **arguments):
    data = bk.Dataset({"x": values}, np.arange(len(values)) % 2, **arguments)
    return "text" in bk.train({"text": "auto"}, data, 1).params


def weak_words(rows, seed):
    """Each of 500 words says a little about the label."""
    effects = np.random.default_rng(0).normal(size=500)
    words = np.random.default_rng(seed).integers(500, size=(rows, 20))
    text = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"note": text}), effects[words].sum(axis=1)


def test_free_text_is_told_from_categories_and_ids():
    rng = np.random.default_rng(0)
    assert is_taken_for_text(sentences(300, rng))
    assert is_taken_for_text(["".join(rng.choice(list("很好吃不新鲜贵快慢"), 8)) for _ in range(300)])
    assert is_taken_for_text(sentences(300, rng, words=2))
    assert not is_taken_for_text(rng.choice(sentences(40, rng, words=3), 3000))
    assert not is_taken_for_text([str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(300)])
    assert not is_taken_for_text([f"anna.berg{number}@example.com" for number in range(300)])
    assert not is_taken_for_text([f"Order {number}" for number in range(300)])
    assert not is_taken_for_text(pd.Categorical(sentences(300, rng)))
    assert not is_taken_for_text(sentences(300, rng), categorical=["x"])


def test_the_defaults_learn_a_word_and_train_derives_nothing():
    (X, y), (new_X, new_y) = reviews(), reviews(seed=1)
    model = bk.Classifier().fit(X, y)
    assert model.score(new_X, new_y) == 1
    assert train(X, y, 1).derived_feature_names == ["review", "price", 'review has "stale"']
    assert train(X, y, text=None).derived_feature_names == ["review", "price"]


def test_a_score_adds_up_many_weak_words():
    (X, y), (new_X, new_y) = weak_words(3000, seed=1), weak_words(1000, seed=2)
    assert bk.Regressor().fit(X, y).score(new_X, new_y) > 0.85


def test_each_class_gets_a_score():
    (X, y), (new_X, new_y) = weak_words(2000, seed=1), weak_words(500, seed=2)
    classes = np.array(["low", "mid", "top"])
    model = bk.Classifier(n_estimators=50).fit(X, classes[np.digitize(y, [-2, 2])])
    assert {"score(note, low)", "score(note, top)"} <= set(model.booster_.derived_feature_names)
    assert model.score(new_X, classes[np.digitize(new_y, [-2, 2])]) > 0.65


def test_no_score_sees_its_own_label_or_its_fold_s():
    X, _ = weak_words(1000, seed=1)
    noise = np.random.default_rng(2).normal(size=len(X))
    params = {"text": "note", "max_depth": 2}
    result = bk.cv(params, bk.Dataset(X, noise), 20)
    assert abs(np.corrcoef(result.out_of_fold, noise)[0, 1]) < 0.1
    # Trees that trusted a score of the training labels would be far worse than a constant.
    assert 0.99 < result.history["valid"]["rmse"][-1] / noise.std() < 1.05


def test_a_fold_s_model_does_not_depend_on_its_held_out_labels():
    X, y = weak_words(500, seed=1)
    folds = [(np.arange(400), np.arange(400, 500))]
    one, other = (
        bk.cv({"text": "note"}, bk.Dataset(X, labels), 5, folds) for labels in (y, np.r_[y[:400], -y[400:]])
    )
    assert "score(note)" in one.boosters[0].derived_feature_names
    assert one.boosters[0].to_bytes() == other.boosters[0].to_bytes()
    assert one.history["valid"]["rmse"][-1] == pytest.approx(
        np.sqrt(np.mean((one.out_of_fold - y)[400:] ** 2))
    )


def test_the_copies_of_a_group_do_not_teach_each_other_s_score():
    X, _ = weak_words(200, seed=1)
    who = np.repeat(np.arange(200), 10)
    X, y = X.iloc[who].assign(who=who), np.random.default_rng(2).normal(size=200)[who]

    def share_of_score(**params):
        booster = bk.train({"text": "note", "ignored_features": "who"} | params, bk.Dataset(X, y), 3)
        gains = dict(zip(booster.derived_feature_names, booster.importance(derived=True), strict=True))
        return gains.get("score(note)", 0) / sum(gains.values())

    assert share_of_score(group_column="who") < 0.3 < 0.8 < share_of_score()


def test_parts_of_words_are_found_in_short_text():
    rng = np.random.default_rng(0)
    stems = ["".join(rng.choice(list("bcdfgklmaeiou"), 6)) for _ in range(1200)]
    is_son = rng.random(len(stems)) < 0.5
    X = pd.DataFrame({"name": np.char.add(stems, np.where(is_son, "son", "dal"))})
    model = bk.Classifier(text=["name"]).fit(X[:1000], is_son[:1000])
    assert model.score(X[1000:], is_son[1000:]) == 1


def test_a_model_holds_no_rare_term_no_whole_value_and_no_unused_word():
    X, y = weak_words(1000, seed=1)
    X.loc[:1, "note"] += " hunter2"
    X.loc[10:39, "note"], y[10:40] = "call anna berg now", 50
    X.loc[40:69, "note"], y[40:70] = "confidential", -50
    content = train(X, y, objective="squared_error").to_bytes()
    assert b"w123" in content
    assert not any(secret in content for secret in (b"hunter2", b"anna berg", b"confidential"))
    assert not any(f"{word}".encode() in train(*reviews(), 1).to_bytes() for word in FILLER if len(word) > 4)


def test_rows_tables_files_and_pickles_agree_on_any_text(tmp_path):
    X, y = weak_words(500, seed=1)
    booster = train(X, y, objective="squared_error")
    notes = [*X["note"][:20], "", None, "W1\u3000\uff57\uff12 🙂", "w3 " * 50_000, "unknown words"]
    expected = booster.predict({"note": notes})
    assert expected[20] == expected[21]
    assert expected[22] == booster.predict({"note": "w1 w2 x"})
    booster.save(tmp_path / "model.bsk")
    for model in booster, bk.load(tmp_path / "model.bsk"), pickle.loads(pickle.dumps(booster)):
        np.testing.assert_array_equal([model.predict({"note": note})[0] for note in notes], expected)
    assert booster.predict({"note": [None, None]}).tolist() == [expected[20]] * 2
    assert booster.predict({"note": [17]}) == booster.predict({"note": 17}) == booster.predict({"note": "17"})


def test_shap_values_and_importances_add_up_for_columns_and_for_derived_features():
    X, y = weak_words(500, seed=1)
    X["size"] = np.random.default_rng(0).random(len(X))
    model = bk.Regressor(n_estimators=30).fit(X, y + 5 * X["size"].to_numpy())
    booster, margins = model.booster_, model.predict(X)
    columns, derived = model.explain(X), model.explain(X, derived=True)
    assert (columns.shape, derived.shape) == ((500, 3), (500, len(booster.derived_feature_names) + 1))
    np.testing.assert_allclose(columns.sum(axis=1), margins, atol=1e-9)
    np.testing.assert_allclose(derived[:, 2:-1].sum(axis=1), columns[:, 0], atol=1e-9)
    np.testing.assert_allclose(model.explain(X[:9], interactions=True).sum(axis=2), columns[:9], atol=1e-9)
    np.testing.assert_allclose(model.explain(X[:9], background=X[9:20]).sum(axis=1), margins[:9], atol=1e-9)
    assert booster.importance()[0] == pytest.approx(booster.importance(derived=True)[2:].sum())
    assert model.shap_explanation(X[:9]).values.shape == (9, 2)


def test_more_rounds_on_other_rows_keep_the_earlier_predictions():
    (X, y), (new_X, new_y) = weak_words(500, seed=1), weak_words(500, seed=2)
    first = train(X, y, objective="squared_error")
    more = bk.train({}, bk.Dataset(new_X, new_y), 20, init_model=first)
    np.testing.assert_array_equal(more.predict(new_X, rounds=20), first.predict(new_X))
    X, y = weak_words(500, seed=3)
    assert np.mean((more.predict(X) - y) ** 2) < np.mean((first.predict(X) - y) ** 2)


def test_a_validation_set_is_measured_as_it_is_predicted():
    (X, y), (new_X, new_y) = weak_words(500, seed=1), weak_words(200, seed=2)
    valid = bk.Dataset(new_X, new_y)
    booster = bk.train({"text": "note"}, bk.Dataset(X, y), 10, evals={"valid": valid})
    assert booster.history["valid"]["rmse"][-1] == booster.evaluate(valid, "rmse")["rmse"]


def test_a_column_that_cannot_be_text_is_named(tmp_path):
    X, y = reviews(100)
    with pytest.raises(bk.ParameterError, match='"price" holds numbers, not text'):
        train(X, y, text=["price"])
    with pytest.raises(bk.ParameterError, match="also listed as categorical"):
        bk.Classifier(text=["review"], categorical=["review"]).fit(X, y)
    with pytest.raises(bk.ParameterError, match=r"train with text=\[\]"):
        train(X, y).save(tmp_path / "model.onnx", "onnx")
