"""Reports and comparisons. scripts/check-report looks at the reports in a browser."""

import html
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from command import run, run_to_frame
from reviewed_models import HOSTILE, TASKS, fitted, loans
from scipy import stats
from sklearn import metrics

import boskage as bk


class Page(HTMLParser):
    """The tags and attributes of a page, and the pieces of text in each section."""

    def __init__(self, report):
        super().__init__()
        self.names, self.texts, self.section = set(), {None: []}, None
        self.feed(report.html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}
        if tag == "section":
            self.section = dict(attributes)["id"]
            self.texts[self.section] = []

    def handle_data(self, text):
        self.texts[self.section] += [text.strip()] if text.strip() else []

    def after(self, section, text, count=1):
        start = self.texts[section].index(text) + 1
        return self.texts[section][start : start + count]


@pytest.mark.parametrize("task", TASKS)
def test_a_report_has_every_section_and_keeps_names_as_text(rng, task):
    model, arguments = fitted(rng, task)
    page = Page(bk.report(model, **arguments))
    sections = [
        "warnings",
        "metrics",
        "accuracy",
        "importance",
        "effects",
        "interactions",
        "segments",
        "settings",
    ]
    assert list(page.texts)[1:] == sections
    assert not page.names & {"script", "img", "link", "src", "href"}
    assert HOSTILE in page.texts["importance"]
    assert page.texts["importance"][2] == "income"
    assert page.texts["interactions"][2] == "income with debt"
    assert "Warning." not in page.texts["warnings"]


def test_its_numbers_are_those_of_the_weighted_rows(rng):
    model, arguments = fitted(rng, "binary")
    x, is_second, weight = arguments["X"], arguments["y"] == "repaid", rng.uniform(0.1, 3, 2000)
    page, probability = (
        Page(bk.report(model, **arguments, sample_weight=weight)),
        model.predict_proba(x)[:, 1],
    )
    constant = np.full(2000, np.average(is_second, weights=weight))
    expected = [metrics.log_loss(is_second, p, sample_weight=weight) for p in (probability, constant)]
    assert list(map(float, page.after("metrics", "Log loss", 3)[1:])) == pytest.approx(expected, abs=6e-4)

    is_north = (x[HOSTILE] == "north").to_numpy()
    rows, *means = page.after("segments", "north", 3)
    expected = [
        100 * np.average(values[is_north], weights=weight[is_north]) for values in (probability, is_second)
    ]
    assert int(rows) == is_north.sum()
    assert [float(mean[:-1]) for mean in means] == pytest.approx(expected, abs=0.06)
    as_north = model.predict_proba(x.assign(**{HOSTILE: "north"}))[:, 1]
    assert float(page.after("effects", "north")[0][:-1]) == pytest.approx(100 * as_north.mean(), abs=2.5)


def test_it_warns_of_a_leak_an_id_and_a_useless_model(rng):
    x, score = loans(rng, 2000)
    y = score > 1
    x = x.assign(
        settled=np.where(y, rng.random(2000), np.nan),
        number=rng.permutation(2000),
        email=[f"{n}@x.org" for n in range(2000)],
    )
    model = bk.Classifier(n_estimators=10).fit(x[:1000], y[:1000])
    report = bk.report(model, x[1000:], y[1000:])
    found = re.findall("“(.*?)” looks like an? (leak|id)", report.html)
    assert found == [("settled", "leak"), ("number", "id"), ("email", "id")]
    assert "x.org" not in report.html
    assert "no better than a constant" in bk.report(model, x[1000:], ~y[1000:]).html


def test_it_names_no_rare_category_and_no_extreme_value(rng):
    x = pd.DataFrame(
        {"plan": ["basic", "gold"] * 148 + ["secret"] * 4, "pay": np.r_[rng.random(299), 987_654]}
    )
    y = (x["plan"] != "basic") + 5.0 * (x["plan"] == "secret") + np.minimum(x["pay"], 1)
    page = bk.report(bk.train({}, bk.Dataset(x, y)), x, y).html
    assert "gold" in page
    assert not re.search("secret|98[78],?[06]", page)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "normal"},
        {"objective": "quantile", "quantile_alpha": [0.1, 0.9]},
        {"objective": "cox"},
        {"objective": "aft"},
        {"objective": "hinge"},
        {"objective": "logistic_raw"},
        {"objective": "softmax_class"},
        {"objective": "cross_entropy_lambda"},
        {"objective": lambda y, margin: (margin - y, np.ones_like(y))},
        {"n_estimators": 0},
        {"linear_tree": True},
    ],
)
@pytest.mark.parametrize("rows", [3, 300])
def test_any_model_gets_a_report_on_few_or_many_rows(rng, params, rows):
    x = scipy.sparse.random(300, 4, density=0.5, random_state=0, format="csr")
    is_high = 1.0 * (x.sum(axis=1).A1 > 1)
    y = 1 + is_high + rng.random(300) if params.get("objective") in ("cox", "aft") else is_high
    booster = bk.train({"n_estimators": 5} | params, bk.Dataset(x, y, offset=0))
    page = bk.report(booster, x[:rows], y[:rows], offset=0).html
    assert f"checked here on {rows} rows" in page
    assert not re.search(r"\b(NaN|inf)\b", page)


def test_an_additive_model_shows_no_interactions(rng):
    model, arguments = fitted(rng, "binary", max_interaction=1)
    assert "have no interactions" in bk.report(model, **arguments).html


def test_the_file_the_notebook_and_the_command_have_the_same_page(rng, tmp_path):
    model, arguments = fitted(rng, "regression")
    report = bk.report(model, **arguments, path=tmp_path / "python.html")
    assert html.unescape(re.search('srcdoc="(.*?)"', report._repr_html_(), re.DOTALL)[1]) == report.html
    model.save(tmp_path / "model.bsk")
    arguments["X"].assign(y=arguments["y"]).to_csv(tmp_path / "rows.csv", index=False)
    assert run(tmp_path, "report model.bsk rows.csv --target y").returncode == 0
    assert (tmp_path / "report.html").read_bytes() == (tmp_path / "python.html").read_bytes()


def test_a_comparison_has_the_interval_of_a_paired_test(rng, tmp_path):
    x, y = loans(rng, 3000)
    x = x.drop(columns=HOSTILE)
    short = bk.Regressor(n_estimators=3).fit(x[["income", "debt"]][:1000], y[:1000])
    long = bk.Regressor(n_estimators=60).fit(x[:1000], y[:1000])
    x, y = x[1000:], y[1000:]
    [found] = bk.compare(short, long, x, y, "mse")
    differences = (long.predict(x) - y) ** 2 - (short.predict(x) - y) ** 2
    assert found["difference"] == pytest.approx(differences.mean())
    assert np.diff(found["interval"])[0] == pytest.approx(2 * 1.96 * stats.sem(differences), rel=0.15)
    assert found["is_better"]
    # Copies of a row are no more evidence, if they are known as a group.
    copies = np.arange(2000).repeat(4)
    [grouped] = bk.compare(short, long, x.iloc[copies], y[copies], "mse", group=copies)
    assert grouped["interval"] == pytest.approx(found["interval"])

    short.save(tmp_path / "short.bsk")
    long.save(tmp_path / "long.bsk")
    x.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    written = run_to_frame(
        tmp_path, "compare short.bsk long.bsk short.bsk rows.csv --target y --metric mse", separator="\t"
    )
    assert written["verdict"].tolist() == ["better", "unclear"]
    assert tuple(written.loc[0, ["lower", "upper"]]) == pytest.approx(found["interval"])


def test_models_of_other_classes_are_not_compared():
    x = [[1], [2], [3], [4]]
    two, three = (bk.Classifier().fit(x, list(labels)) for labels in ("bbcc", "abbc"))
    with pytest.raises(bk.DataError, match="read the labels differently"):
        bk.compare(two, three, x, list("bbcc"))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_metrics_of_reviewers_equal_scikit_learns(rng, classes):
    x, weight = rng.normal(size=(500, 3)).round(1), rng.uniform(0, 2, 500)
    y = (x + rng.gumbel(size=x.shape))[:, :classes].argmax(axis=1)
    data, names = bk.Dataset(x, y, weight), ["brier", "f1"] + ["f1@0.3", "gini", "ks"] * (classes == 2)
    params = {"objective": "logistic" if classes == 2 else "softmax", "metric": names, "max_depth": 2}
    booster = bk.train(params, data, 5, evals={"train": data})
    p = booster.predict(x)
    if classes == 2:
        false, true, _ = metrics.roc_curve(y, p, sample_weight=weight)
        expected = [
            metrics.brier_score_loss(y, p, sample_weight=weight),
            *(metrics.f1_score(y, p > threshold, sample_weight=weight) for threshold in (0.5, 0.3)),
            2 * metrics.roc_auc_score(y, p, sample_weight=weight) - 1,
            np.abs(true - false).max(),
        ]
        assert list(booster.evaluate(data))[:2] == ["logloss", "auc"]
        assert "auc" not in booster.evaluate(bk.Dataset(x, np.zeros(500)))
    else:
        expected = [
            np.average(((p - np.eye(3)[y]) ** 2).sum(axis=1), weights=weight),
            metrics.f1_score(y, p.argmax(axis=1), average="macro", sample_weight=weight),
        ]
    assert list(booster.evaluate(data, names).values()) == pytest.approx(expected, abs=1e-8)
    assert [values[-1] for values in booster.history["train"].values()] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("objective", ["tweedie", "negative_binomial"])
def test_the_gini_of_amounts_is_the_normalised_area_of_the_lorenz_curve(rng, objective):
    x = rng.normal(size=(300, 2))
    y = rng.poisson(np.exp(x[:, 0]))
    booster = bk.train({"objective": objective}, bk.Dataset(x, y), 3)
    area = [
        np.sum((y[:, None] - y) * np.sign(scores[:, None] - scores)) for scores in (booster.predict(x), y)
    ]
    assert booster.evaluate(bk.Dataset(x, y), "gini")["gini"] == pytest.approx(area[0] / area[1], abs=1e-7)
