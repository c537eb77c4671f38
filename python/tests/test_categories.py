"""Categorical columns: how they are split, and how categories are matched by value."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from fitting import column, fit, fit_exactly
from numpy.testing import assert_allclose

import boskage as bk

TEXT_COLUMN_TYPES = {
    "objects": lambda values: pd.Series(values, dtype=object),
    "pandas text": lambda values: pd.Series(values, dtype="string"),
    "pandas python text": lambda values: pd.Series(values, dtype="string[python]"),
    "pandas in another order": lambda values: pd.Categorical(values, ["unused", *"hgfedcba"], ordered=True),
    "polars text": pl.Series,
    "polars categorical": lambda values: pl.Series(values, dtype=pl.Categorical),
    "polars enum": lambda values: pl.Series(values, dtype=pl.Enum(list("zhgfedcba"))),
    "arrow dictionaries": lambda values: pa.chunked_array(
        [pa.array(part, pa.string()).dictionary_encode() for part in (values[:50], [], values[50:])]
    ),
}


@pytest.mark.parametrize("column_type", TEXT_COLUMN_TYPES)
def test_any_type_of_text_column_gives_the_same_bytes(rng, column_type):
    codes = rng.integers(9, size=400)
    values, y = [[*"abcdefgh", None][code] for code in codes], np.sin(codes) + rng.normal(size=400)
    expected = fit({"kind": values}, y)
    assert fit({"kind": TEXT_COLUMN_TYPES[column_type](values)}, y).to_bytes() == expected.to_bytes()
    assert (
        expected.predict({"kind": TEXT_COLUMN_TYPES[column_type](values)})
        == expected.predict({"kind": values})
    ).all()


@pytest.mark.parametrize(
    "ids", [[2**40, 2**40 + 1], [-1, -2], [2**64 - 1, 2**64 - 2], [0.5, 0.25], [True, False]]
)
def test_any_distinct_numbers_are_distinct_categories(ids):
    booster = bk.Booster.from_bytes(fit_exactly(column(ids), [0, 10], categorical=[0]).to_bytes())
    assert_allclose(booster.predict(column(ids[::-1])), [10, 0])


def test_a_frame_with_one_category_gets_that_categorys_prediction():
    booster = fit_exactly(pd.DataFrame({"kind": pd.Categorical(list("ab"))}), [0, 10])
    assert_allclose(booster.predict(pd.DataFrame({"kind": pd.Categorical(["b"])})), [10])


def test_an_array_of_the_same_values_gets_the_same_predictions():
    frame = pd.DataFrame({"kind": pd.Categorical([20, 10, 10])})
    booster = fit_exactly(frame, [7, 1, 1])
    for container in (
        frame,
        frame.to_numpy(),
        frame.to_numpy(float),
        scipy.sparse.csr_array(frame.to_numpy(int)),
    ):
        assert_allclose(booster.predict(container), [7, 1, 1])


def test_one_split_separates_any_two_groups_of_categories(rng):
    codes = rng.integers(40, size=4000)
    y = 1.0 * np.isin(codes, rng.permutation(40)[:17])
    booster = fit_exactly(column(codes), y, categorical=[0], max_depth=1)
    assert_allclose(booster.predict(column(codes)), y, atol=1e-9)


def test_rare_categories_do_not_overfit_noise(rng):
    x, noise = column(rng.integers(1500, size=3000)), rng.normal(size=3000)
    regularised_spread, unregularised_spread = (
        fit(x, noise, 50, categorical=[0], min_child_samples=20, **params).predict(x).std()
        for params in ({}, {"cat_smooth": 0, "cat_l2": 0})
    )
    assert regularised_spread < 0.05 < 0.5 < unregularised_spread


def test_tens_of_thousands_of_categories_work(rng, device):
    codes = np.r_[np.arange(70_000), 1000 * rng.integers(60, size=30_000)]
    y = 1.0 * (codes % 2000 == 0)
    x = {"id": [f"user {code}" for code in codes]}
    booster = bk.Booster.from_bytes(fit(x, y, 60, device=device).to_bytes())
    assert abs(booster.predict(x, device=device) - y)[70_000:].max() < 0.05


@pytest.mark.parametrize("categories", [list("abc"), list("zyx"), [5, 0, -5]])
def test_an_unknown_category_is_missing_and_missing_follows_the_heavier_child(categories):
    rare, common, unknown = categories
    booster = fit_exactly({"kind": [rare, common, common]}, [0, 9, 9], categorical="kind")
    assert_allclose(booster.predict({"kind": [unknown, None]}), [9, 9])
    trained_with_missing = fit_exactly(
        {"kind": [rare, common, common, None]}, [0, 9, 9, 4], categorical="kind"
    )
    assert_allclose(trained_with_missing.predict({"kind": [unknown, None]}), [4, 4])


def test_an_unknown_category_can_be_an_error():
    booster = bk.Booster.from_bytes(fit({"kind": list("ab")}, [0, 1], unknown_category="error").to_bytes())
    assert len(booster.predict({"kind": pd.Categorical(["a", None], ["a", "unused"])})) == 2
    with pytest.raises(bk.DataError, match='column "kind", row 1: it holds "c", which training never saw'):
        booster.predict({"kind": list("ac")})


def test_categories_match_across_numeric_types():
    for trained, given in [
        (np.float64([0.1, 0.3]), np.float32([0.1, 0.3])),
        (np.float32([0.1, 0.3]), np.float64([0.1, 0.3])),
        (pd.cut([-1, 1], [-9, 0, 9]), pd.cut([-1, 1], [-9.0, 0.0, 9.0])),
    ]:
        assert_allclose(fit_exactly({"a": trained}, [3, 7], categorical="a").predict({"a": given}), [3, 7])
    flags, numbers = (fit(column(values), [3, 7], categorical=0) for values in ([False, True], [0, 1]))
    assert flags.to_bytes() == numbers.to_bytes()


@pytest.mark.parametrize(
    "make_rows", [dict, lambda **row: pd.DataFrame([row, row])], ids=["one row", "table"]
)
def test_a_category_that_differs_only_in_case_or_spaces_gives_a_warning(make_rows):
    booster = fit({"town": ["New York", "Oslo"]}, [1, 2])
    unknown = booster.predict(make_rows(town="Lima"))
    for misspelled in ("new york", "New York "):
        with pytest.warns(UserWarning, match=f'does not know "{misspelled}", though it knows "New York"'):
            assert (booster.predict(make_rows(town=misspelled)) == unknown).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(30) % 25, "25 classes in 30 rows"),
        (["Yes", "yes", "No"] * 10, '"Yes" and "yes" look alike'),
    ],
)
def test_labels_that_are_probably_not_classes_give_a_warning(labels, message):
    with pytest.warns(UserWarning, match=message):
        fit(column(range(30)), labels, 1, objective="softmax")
    fit(column(range(30)), labels, 1, objective="softmax", classes=sorted(set(labels)))


@pytest.mark.parametrize("command", ["train", "bin"])
def test_numbers_passed_to_the_missing_flag_are_missing_in_every_container(tmp_path, command):
    (tmp_path / "rows.csv").write_text("x,y\n" + "1,1.5\n-99.9,10.5\n-200,1.5\n-50,1.5\n" * 5)
    arguments = [command, "rows.csv", "--target=y", "--missing=-99.9", "--output=saved"]
    subprocess.run([sys.executable, "-m", "boskage", *arguments], cwd=tmp_path, check=True)
    saved = tmp_path / "saved"
    booster = bk.load(saved) if command == "train" else bk.train({}, bk.Dataset.load(saved))
    rows = np.full((100, 1), -99.9)
    for x in (rows, rows[:1], rows.astype("f4"), scipy.sparse.csr_matrix(rows), {"x": -99.9}):
        assert_allclose(booster.predict(x), 10.5, atol=0.05)
    assert_allclose(booster.explain(rows).sum(axis=1), 10.5, atol=0.05)
    with_sentinel, with_nan = (bk.Dataset({"x": [number, 1]}, [20, 0]) for number in (-99.9, np.nan))
    assert booster.evaluate(with_sentinel) == booster.evaluate(with_nan)
    assert (
        len({bk.train({}, data, 2, init_model=booster).to_bytes() for data in (with_sentinel, with_nan)}) == 1
    )


def test_a_category_that_pandas_reads_as_missing_gives_a_warning(tmp_path):
    rows = pd.DataFrame({"region": ["NA", "EU", None, "EU"] * 10})
    model = bk.Regressor(n_estimators=2).fit(rows, np.arange(40) % 4)
    rows.dropna().to_csv(tmp_path / "rows.csv", index=False)
    with pytest.warns(UserWarning, match='"region": the model knows the category "NA".*keep_default_na'):
        model.predict(pd.read_csv(tmp_path / "rows.csv"))
    kept = pd.read_csv(tmp_path / "rows.csv", keep_default_na=False)
    np.testing.assert_array_equal(model.predict(kept), model.predict(rows)[rows["region"].notna()])
