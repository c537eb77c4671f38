"""Rows stay aligned with their labels, whatever pandas' indexes say and whatever is edited later."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import boskage as bk

QUICK = {"n_estimators": 2}


@pytest.fixture(params=["range", "repeated", "text", "multi"])
def rows(request, rng):
    positions = np.arange(40)
    indexes = {
        "range": pd.RangeIndex(40),
        "repeated": pd.Index(positions % 20),
        "text": pd.Index(positions.astype(str)),
        "multi": pd.MultiIndex.from_arrays([positions // 8, positions % 8]),
    }
    return pd.DataFrame(
        {"a": rng.normal(size=40), "y": positions % 2, "w": 1.0 + positions}, indexes[request.param]
    )


def test_an_index_in_another_order_is_refused_everywhere(rows):
    X, y, w, shuffled = rows[["a"]], rows.y, rows.w, rows.sample(frac=1, random_state=0)
    regressor, classifier = (estimator(**QUICK).fit(X, y) for estimator in (bk.Regressor, bk.Classifier))
    calls = [
        lambda: bk.Dataset(X, shuffled.y),
        lambda: bk.Dataset(X, shuffled[["y", "w"]]),
        lambda: bk.Dataset(X, y, shuffled.w),
        lambda: bk.Dataset(X, y, offset=shuffled.w),
        lambda: bk.Dataset(X, y, group=shuffled.y),
        lambda: bk.Dataset(X, label_bounds=(w, shuffled.w)),
        lambda: bk.Dataset(X.to_numpy(), y, shuffled.w),
        lambda: bk.Dataset({"a": X.a, "w": shuffled.w}, y.to_numpy()),
        lambda: bk.Dataset.from_batches(lambda: [(X, shuffled.y)]),
        lambda: bk.cv({}, bk.Dataset(X, y), 1, 2, group=shuffled.y),
        lambda: bk.Classifier(**QUICK).fit(X, shuffled.y),
        lambda: bk.Classifier(**QUICK).fit(X, y, X_val=X, y_val=shuffled.y),
        lambda: bk.Regressor(objective="aft").fit(X, shuffled[["w", "w"]]),
        lambda: bk.Ranker().fit(X, y, group=shuffled.y),
        lambda: classifier.score(X, shuffled.y),
        lambda: regressor.score(X, y, shuffled.w),
        lambda: regressor.predict(X, offset=shuffled.w),
        lambda: regressor.predict({"a": X.a, "w": shuffled.w}),
        lambda: regressor.explain(X, offset=shuffled.w),
        lambda: regressor.calibrate_interval(X, shuffled.y),
    ]
    for call in calls:
        with pytest.raises(bk.DataError, match=r"has the index of .* in another order"):
            call()


def test_indexes_that_are_not_a_shuffle_are_matched_by_position(rows):
    part = rows.iloc[3::2].sample(frac=1, random_state=0)
    X, y = part[["a"]], part.w
    pairs = [
        (X, y),
        (X.reset_index(drop=True), y),
        (X, y.reset_index(drop=True)),
        (X, y.set_axis(y.index.astype(object))),
        (X, y.to_numpy()),
    ]
    assert len({bk.train(QUICK, bk.Dataset(*pair)).to_bytes() for pair in pairs}) == 1
    assert bk.Dataset(rows[["a"]].iloc[:-1], rows.y.iloc[1:]).shape == (39, 1)


@pytest.mark.parametrize(
    "container",
    [
        lambda x: x,
        lambda x: x[:, 1:],
        lambda x: x.T[:, :3],
        lambda x: pd.DataFrame(x, copy=False),
        lambda x: {"a": x[:, 0], "b": x[:, 2], "town": ["Oslo", "Lima"] * 20},
        lambda x: pa.table({"a": x[2]}),
        lambda x: scipy.sparse.csr_matrix((x.ravel(), np.tile(range(40), 40), range(0, 1601, 40))),
    ],
    ids=["rows", "slice", "columns", "frame", "mapping", "arrow", "sparse"],
)
def test_a_dataset_is_refused_once_a_cell_that_it_borrows_is_edited(rng, tmp_path, container):
    x, y = rng.normal(size=(40, 40)), rng.normal(size=40)
    data, other = bk.Dataset(container(x), y), bk.Dataset(container(x.copy()), y)
    booster = bk.train(QUICK, data)
    x[2, 2] = np.nextafter(x[2, 2], 9)
    for call in [
        lambda: bk.train(QUICK, data),
        lambda: bk.train(QUICK, other, evals={"valid": data}),
        lambda: bk.cv(QUICK, data),
        lambda: booster.evaluate(data),
        lambda: booster.refit(data),
        lambda: data.save(tmp_path / "rows.bsd"),
    ]:
        with pytest.raises(bk.DataError, match="X has been edited"):
            call()
    y[[0, 1]] = y[[1, 0]]
    with pytest.raises(bk.DataError, match="y has been edited"):
        bk.train(QUICK, other)


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_edit_of_the_last_cell_of_a_large_table_is_noticed(order):
    x = np.zeros((600_000, 2), order=order)
    data = bk.Dataset(x, np.zeros(len(x)))
    x[-1, -1] = 1
    with pytest.raises(bk.DataError, match="X has been edited"):
        bk.train(QUICK, data)


@pytest.mark.skipif(int(pd.__version__.partition(".")[0]) < 3, reason="needs pandas 3, for copy on write")
def test_an_edit_through_pandas_is_harmless(rng):
    X, y = pd.DataFrame(rng.normal(size=(40, 2))), pd.Series(rng.normal(size=40))
    data, expected = bk.Dataset(X, y), bk.train(QUICK, bk.Dataset(X.copy(), y.copy()))
    X.loc[:, 0], y.iloc[3] = 0.0, 99.0
    assert bk.train(QUICK, data).to_bytes() == expected.to_bytes()


def test_batches_may_reuse_one_buffer(rng):
    x, buffer = rng.normal(size=(40, 2)), np.empty((20, 2))

    def batches():
        for half in np.split(x, 2):
            buffer[:] = half
            yield buffer, buffer[:, 0]

    joined, whole = bk.Dataset.from_batches(batches), bk.Dataset(x, x[:, 0])
    assert bk.train(QUICK, joined).to_bytes() == bk.train(QUICK, whole).to_bytes()


@pytest.mark.parametrize(
    "container", [np.array, list, pd.Series, pd.Categorical], ids=lambda container: container.__name__
)
def test_labels_that_are_bytes_are_predicted_as_bytes(container):
    x, words = np.arange(40.0)[:, None], ["não"] * 20 + ["sim"] * 20
    labels = [word.encode() for word in words]
    model, from_text = bk.Classifier(**QUICK).fit(x, container(labels)), bk.Classifier(**QUICK).fit(x, words)
    assert model.booster_.to_bytes() == from_text.booster_.to_bytes()
    assert model.predict(x).tolist() == labels
    assert model.score(x, container(labels)) == from_text.score(x, container(labels)) == 1
    with pytest.raises(bk.DataError, match="UTF-8"):
        model.fit(x, [word.encode("latin-1") for word in words])
