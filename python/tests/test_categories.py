"""Categories are matched by value."""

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

FORMS = {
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


@pytest.mark.parametrize("form", FORMS)
def test_any_spelling_of_a_text_column_gives_the_same_bytes(rng, form):
    codes = rng.integers(9, size=400)
    values, y = [[*"abcdefgh", None][code] for code in codes], np.sin(codes) + rng.normal(size=400)
    expected = fit({"kind": values}, y)
    assert fit({"kind": FORMS[form](values)}, y).to_bytes() == expected.to_bytes()
    assert (expected.predict({"kind": FORMS[form](values)}) == expected.predict({"kind": values})).all()


@pytest.mark.parametrize(
    "ids", [[2**40, 2**40 + 1], [-1, -2], [2**64 - 1, 2**64 - 2], [0.5, 0.25], [True, False]]
)
def test_any_numbers_are_distinct_levels(ids):
    booster = bk.Booster.from_bytes(fit_exactly(column(ids), [0, 10], categorical=[0]).to_bytes())
    assert_allclose(booster.predict(column(ids[::-1])), [10, 0])


def test_a_frame_with_one_level_gets_that_levels_prediction():
    booster = fit_exactly(pd.DataFrame({"kind": pd.Categorical(list("ab"))}), [0, 10])
    assert_allclose(booster.predict(pd.DataFrame({"kind": pd.Categorical(["b"])})), [10])


def test_an_array_of_the_same_values_gets_the_same_answer():
    frame = pd.DataFrame({"kind": pd.Categorical([20, 10, 10])})
    booster = fit_exactly(frame, [7, 1, 1])
    for held in (frame, frame.to_numpy(), frame.to_numpy(float), scipy.sparse.csr_array(frame.to_numpy(int))):
        assert_allclose(booster.predict(held), [7, 1, 1])


def test_one_split_separates_any_two_groups_of_levels(rng):
    codes = rng.integers(40, size=4000)
    y = 1.0 * np.isin(codes, rng.permutation(40)[:17])
    booster = fit_exactly(column(codes), y, categorical=[0], max_depth=1)
    assert_allclose(booster.predict(column(codes)), y, atol=1e-9)


def test_rare_levels_do_not_fit_noise(rng):
    x, noise = column(rng.integers(1500, size=3000)), rng.normal(size=3000)
    guarded, unguarded = (
        fit(x, noise, 50, categorical=[0], min_child_samples=20, **params).predict(x).std()
        for params in ({}, {"cat_smooth": 0, "cat_l2": 0})
    )
    assert guarded < 0.05 < 0.5 < unguarded


def test_tens_of_thousands_of_levels_work(rng, device):
    codes = np.r_[np.arange(70_000), 1000 * rng.integers(60, size=30_000)]
    y = 1.0 * (codes % 2000 == 0)
    x = {"id": [f"user {code}" for code in codes]}
    booster = bk.Booster.from_bytes(fit(x, y, 60, device=device).to_bytes())
    assert abs(booster.predict(x, device=device) - y)[70_000:].max() < 0.05


@pytest.mark.parametrize("levels", [list("abc"), list("zyx"), [5, 0, -5]])
def test_a_new_level_is_missing_and_missing_follows_the_heavier_side(levels):
    rare, common, new = levels
    booster = fit_exactly({"kind": [rare, common, common]}, [0, 9, 9], categorical="kind")
    assert_allclose(booster.predict({"kind": [new, None]}), [9, 9])
    learned = fit_exactly({"kind": [rare, common, common, None]}, [0, 9, 9, 4], categorical="kind")
    assert_allclose(learned.predict({"kind": [new, None]}), [4, 4])


def test_a_new_level_can_be_an_error():
    booster = bk.Booster.from_bytes(fit({"kind": list("ab")}, [0, 1], unknown_category="error").to_bytes())
    assert len(booster.predict({"kind": pd.Categorical(["a", None], ["a", "unused"])})) == 2
    with pytest.raises(bk.DataError, match='column "kind", row 1: it holds "c", which training never saw'):
        booster.predict({"kind": list("ac")})


def test_levels_are_found_across_spellings_of_a_number():
    for trained, given in [
        (np.float64([0.1, 0.3]), np.float32([0.1, 0.3])),
        (np.float32([0.1, 0.3]), np.float64([0.1, 0.3])),
        (pd.cut([-1, 1], [-9, 0, 9]), pd.cut([-1, 1], [-9.0, 0.0, 9.0])),
    ]:
        assert_allclose(fit_exactly({"a": trained}, [3, 7], categorical="a").predict({"a": given}), [3, 7])
    flags, numbers = (fit(column(it), [3, 7], categorical=0) for it in ([False, True], [0, 1]))
    assert flags.to_bytes() == numbers.to_bytes()


@pytest.mark.parametrize(
    ("spell", "what"), [("${},000".format, "numbers"), ("{}-02-01".format, "dates")], ids=["money", "dates"]
)
def test_text_that_the_command_would_parse_draws_a_warning(spell, what):
    first = 1990 if what == "dates" else 1
    with pytest.warns(UserWarning, match=f"'x' holds {what} as text"):
        fit({"x": [spell(first + n) for n in range(30)]}, np.arange(30))


@pytest.mark.parametrize("rows", [dict, lambda **row: pd.DataFrame([row, row])], ids=["one row", "table"])
def test_a_category_that_is_known_but_for_case_or_spaces_draws_a_warning(rows):
    booster = fit({"town": ["New York", "Oslo"]}, [1, 2])
    unknown = booster.predict(rows(town="Lima"))
    for slip in ("new york", "New York "):
        with pytest.warns(UserWarning, match=f'does not know "{slip}", though it knows "New York"'):
            assert (booster.predict(rows(town=slip)) == unknown).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(30) % 25, "25 classes in 30 rows"),
        (["Yes", "yes", "No"] * 10, '"Yes" and "yes" look alike'),
    ],
)
def test_labels_that_hardly_are_classes_draw_a_warning(labels, message):
    with pytest.warns(UserWarning, match=message):
        fit(column(range(30)), labels, 1, objective="softmax")
    fit(column(range(30)), labels, 1, objective="softmax", classes=sorted(set(labels)))


@pytest.mark.parametrize("command", ["train", "bin"])
def test_the_numbers_that_the_command_took_for_missing_are_missing_in_every_container(tmp_path, command):
    (tmp_path / "rows.csv").write_text("x,y\n" + "1,1.5\n-99.9,10.5\n-200,1.5\n-50,1.5\n" * 5)
    line = [command, "rows.csv", "--target=y", "--missing=-99.9", "--output=saved"]
    subprocess.run([sys.executable, "-m", "boskage", *line], cwd=tmp_path, check=True)
    saved = tmp_path / "saved"
    booster = bk.load(saved) if command == "train" else bk.train({}, bk.Dataset.load(saved))
    rows = np.full((100, 1), -99.9)
    for x in (rows, rows[:1], rows.astype("f4"), scipy.sparse.csr_matrix(rows), {"x": -99.9}):
        assert_allclose(booster.predict(x), 10.5, atol=0.05)
    assert_allclose(booster.explain(rows).sum(axis=1), 10.5, atol=0.05)
    masked, plain = (bk.Dataset({"x": [number, 1]}, [20, 0]) for number in (-99.9, np.nan))
    assert booster.evaluate(masked) == booster.evaluate(plain)
    assert len({bk.train({}, data, 2, init_model=booster).to_bytes() for data in (masked, plain)}) == 1


def test_numbers_held_as_text_draw_a_warning_unless_they_are_marked(rng):
    x = {"price": rng.normal(size=50).astype(str)}
    with pytest.warns(UserWarning, match="'price' holds numbers as text.*to numbers, as pandas.to_numeric"):
        unmarked = fit(x, np.arange(50))
    assert fit(x, np.arange(50), categorical="price").to_bytes() == unmarked.to_bytes()


def test_a_category_that_pandas_reads_as_missing_draws_a_warning(tmp_path):
    rows = pd.DataFrame({"region": ["NA", "EU", None, "EU"] * 10})
    model = bk.Regressor(n_estimators=2).fit(rows, np.arange(40) % 4)
    rows.dropna().to_csv(tmp_path / "rows.csv", index=False)
    with pytest.warns(UserWarning, match='"region": the model knows the category "NA".*keep_default_na'):
        model.predict(pd.read_csv(tmp_path / "rows.csv"))
    kept = pd.read_csv(tmp_path / "rows.csv", keep_default_na=False)
    np.testing.assert_array_equal(model.predict(kept), model.predict(rows)[rows["region"].notna()])
