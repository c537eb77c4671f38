"""What a reviewer can read off a model: shape functions, reasons, and constraints on ordered categories."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from command import run_to_frame

import boskage as bk

GRADES = ["poor", "fair", "good", "great", "best"]


@pytest.fixture
def loans(rng):
    x = pd.DataFrame({name: rng.normal(size=1500) for name in ("income", "debt", "age")})
    x["town"] = rng.choice(list("abcdefg"), 1500)
    y = x["income"] * (1 + x["debt"]) + x["age"] * x["debt"] * x["income"] + (x["town"] < "c")
    return x.mask(rng.random(x.shape) < 0.05), y + 0.3 * rng.normal(size=1500)


def position_in(bins, value):
    def holds(bin_):
        if isinstance(bin_, tuple):
            return bin_[0] < value <= bin_[1]
        return bin_ is None or value in bin_

    return next(position for position, bin_ in enumerate(bins) if holds(bin_))


def looked_up(function, x):
    positions = (
        [position_in(bins, value) for value in x[name]]
        for name, bins in zip(function.features, function.bins, strict=True)
    )
    return function.values[(..., *positions)].T


@pytest.mark.parametrize("limit", [1, 2])
@pytest.mark.parametrize("task", ["regression", "classes", "blend"])
def test_the_tables_add_up_to_the_margins(loans, limit, task):
    x, y = loans
    if task == "classes":
        model = bk.Classifier(max_interaction=limit, n_estimators=20).fit(x, np.digitize(y, [-0.5, 1]))
    else:
        model = bk.Regressor(max_interaction=limit, effort="high" if task == "blend" else None).fit(
            x[:300], y[:300]
        )
    shapes = model.shape_functions()
    assert max(len(function.features) for function in shapes) == limit
    margins = shapes.intercept + sum(looked_up(function, x[:200]) for function in shapes)
    assert margins == pytest.approx(model.booster_.predict(x[:200], "margin"), abs=1e-9)


def test_the_tables_are_the_shap_interaction_values_and_find_the_true_pair(loans, pyplot):
    x, y = loans
    booster = bk.train({"max_interaction": 2}, bk.Dataset(x, y), 30)
    shapes, interactions = booster.shape_functions(), booster.explain(x[:50], interactions=True)
    for function in shapes:
        columns = [list(x).index(name) for name in function.features]
        expected = len(columns) * interactions[:, columns[0], columns[-1]]
        assert looked_up(function, x[:50]) == pytest.approx(expected, abs=1e-9)
    assert next(function.features for function in shapes if len(function.features) == 2) == ("income", "debt")
    titles = [ax.get_title() for ax in shapes.plot(top=20).axes]
    assert {"income", "town", "income with debt"} <= set(titles)


def test_a_model_that_is_no_sum_of_tables_is_refused(loans):
    data = bk.Dataset(*loans)
    deep = bk.train({}, data, 5)
    with pytest.raises(bk.ParameterError, match="train it with max_interaction=1 or 2"):
        deep.shape_functions()
    with pytest.raises(bk.ParameterError, match="more rounds cannot make them hold"):
        bk.train({"max_interaction": 2}, data, init_model=deep)
    for extra in ({"linear_tree": True}, {"arithmetic": [["income", "/", "debt"]]}):
        with pytest.raises(bk.ParameterError, match="max_interaction"):
            bk.train({"max_interaction": 2} | extra, data)


def test_reasons_are_the_largest_shap_values_with_the_rows_own_values(loans, tmp_path):
    x, y = loans
    model = bk.Regressor(n_estimators=20).fit(x, y)
    rows = x[:40].assign(town=x["town"][:40].replace("a", "=new"))
    shap = pd.DataFrame(model.explain(rows)[:, :-1], columns=x.columns)
    for direction, strengths in {"both": shap.abs(), "for": shap, "against": -shap}.items():
        for row, reasons in enumerate(model.reasons(rows, top=2, direction=direction)):
            strongest = strengths.loc[row][strengths.loc[row] > 0].nlargest(2).index
            values = [None if pd.isna(value) else value for value in rows.loc[row, strongest]]
            assert [tuple(reason.values()) for reason in reasons] == list(
                zip(strongest, values, shap.loc[row, strongest], strict=True)
            )

    model.save(tmp_path / "model.bsk")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    written = run_to_frame(tmp_path, "predict model.bsk rows.csv --reasons 9")
    assert written.shape == (40, 13)
    assert written["reason_1"].tolist() == shap.abs().idxmax(axis=1).tolist()
    assert "'=new" in written.to_numpy()


def test_reasons_are_for_the_predicted_class_and_show_dates_as_text(rng):
    x = {"day": np.datetime64("2024-01-01") + rng.permutation(300), "size": rng.normal(size=300)}
    model = bk.Classifier(n_estimators=10).fit(x, (x["day"] - np.datetime64("2024-01-01")).astype(int) // 100)
    [[reason]] = model.reasons({"day": "2024-10-01", "size": 0}, top=1)
    assert (reason["column"], reason["value"]) == ("day", "2024-10-01")
    assert reason["contribution"] > 0


def test_reasons_take_sparse_rows_and_refuse_several_targets():
    x = scipy.sparse.csr_matrix([[0, 0], [0, 0], [0, 5], [0, 5]])
    [[reason]] = bk.train({}, bk.Dataset(x, [0, 0, 2, 2])).reasons(x[3])
    assert reason == {"column": 1, "value": 5, "contribution": pytest.approx(1, abs=0.01)}
    with pytest.raises(bk.ParameterError, match="predicts 2 things"):
        bk.train({}, bk.Dataset(x, np.eye(4)[:, :2]), 1).reasons(x)


@pytest.fixture
def graded(rng):
    """The labels dip at "good", and "best" has two rows."""
    ranks = np.r_[rng.integers(4, size=598), 4, 4]
    x = pd.DataFrame(
        {"grade": pd.Categorical.from_codes(ranks, GRADES, ordered=True), "size": rng.random(600)}
    )
    return x, np.array([0, 2, 1, 3, -5])[ranks] * x["size"].to_numpy() + rng.normal(size=600)


def by_grade(model):
    rows = pd.MultiIndex.from_product([np.linspace(0, 1, 20), GRADES], names=["size", "grade"]).to_frame()
    return model.predict(rows).reshape(20, 5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_constraint_follows_the_declared_order(graded, sign, tmp_path):
    x, y = graded
    model = bk.Regressor(monotone_constraints={"grade": sign}).fit(x, sign * y)
    steps = sign * np.diff(by_grade(model))
    assert steps.min() >= 0
    assert steps[-1, 0] > 0.5
    model.save(tmp_path / "model.json", "xgboost")
    assert by_grade(bk.load(tmp_path / "model.json")) == pytest.approx(by_grade(model), abs=1e-5)


def test_every_way_to_give_the_order_trains_the_same_model(graded):
    x, y = graded
    params, as_text = {"monotone_constraints": {"grade": 1}}, x.astype({"grade": str})
    data = bk.Dataset(x, y)
    expected = bk.train(params, data, 6, evals={"valid": bk.Dataset(as_text, y)})
    assert expected.history["valid"]["rmse"][-1] == expected.evaluate(data)["rmse"]
    listed = params | {"category_order": {"grade": GRADES}}
    as_enum = pl.from_pandas(as_text).cast({"grade": pl.Enum(GRADES)})
    for other in (
        bk.train(listed, bk.Dataset(as_text, y), 6),
        bk.train(params, bk.Dataset(as_enum, y), 6),
        bk.train({}, data, 3, init_model=bk.train(params, data, 3)),
    ):
        assert other.to_bytes() == expected.to_bytes()
    assert np.diff(by_grade(expected.refit(bk.Dataset(x, -y), decay=0.5))).min() >= 0

    with pytest.raises(bk.ParameterError, match="list them in category_order"):
        bk.train(params, bk.Dataset(as_text, y))
    with pytest.raises(bk.ParameterError, match='"best" in row 598, which is not in its order'):
        bk.train(params | {"category_order": {"grade": GRADES[:4]}}, data)
