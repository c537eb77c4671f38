"""Each metric against scikit-learn or its formula, with weights and ties."""

import itertools
from functools import partial

import numpy as np
import pytest
from fitting import column
from scipy import special, stats
from sklearn import metrics

import boskage as bk


def mean_of(term):
    return lambda y, guess, sample_weight: np.average(term(y, guess), weights=sample_weight)


def multiclass_average_precision(y, chances, sample_weight):
    indicators = np.eye(chances.shape[1])[y]
    return metrics.average_precision_score(
        indicators, chances, average="weighted", sample_weight=sample_weight
    )


def interpolated_precision_recall(y, chances, sample_weight):
    steps = [np.bincount(np.unique(-chances, return_inverse=True)[1], sample_weight * it) for it in (y, ~y)]
    along = (np.arange(20_000) + 0.5) / 20_000
    hits, misses = ((np.cumsum(step) - step)[:, None] + step[:, None] * along for step in steps)
    return (hits / (hits + misses)).mean(axis=1) @ steps[0] / steps[0].sum()


def auc_mu(y, chances, sample_weight):
    def area(a, b):
        rows = (y == a) | (y == b)
        odds = chances[rows, a] / chances[rows, b]
        return metrics.roc_auc_score(y[rows] == a, odds.round(12), sample_weight=sample_weight[rows])

    return np.mean([area(*pair) for pair in itertools.combinations(range(chances.shape[1]), 2)])


def chance_of(y, chances):
    return np.where(y, chances, 1 - chances)


AMOUNTS = {
    "rmse": metrics.root_mean_squared_error,
    "mse": metrics.mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mape": metrics.mean_absolute_percentage_error,
    "r2": metrics.r2_score,
    "quantile@0.8": partial(metrics.mean_pinball_loss, alpha=0.8),
    "expectile@0.8": mean_of(lambda y, guess: abs(0.8 - (y < guess)) * (y - guess) ** 2),
    "huber@0.5": mean_of(lambda y, guess: special.huber(0.5, y - guess)),
    "pseudo_huber@0.5": mean_of(lambda y, guess: special.pseudo_huber(0.5, y - guess)),
    "fair@2": mean_of(lambda y, guess: 2 * abs(y - guess) - 4 * np.log1p(abs(y - guess) / 2)),
    "poisson_deviance": metrics.mean_poisson_deviance,
    "gamma_deviance": metrics.mean_gamma_deviance,
    "tweedie_deviance@1.3": partial(metrics.mean_tweedie_deviance, power=1.3),
    "poisson_nll": mean_of(lambda y, guess: -stats.poisson.logpmf(y, guess)),
    "poisson": mean_of(lambda y, guess: guess - y * np.log(guess)),
    "gamma_nll": mean_of(lambda y, guess: -stats.expon.logpdf(y, scale=guess)),
    "tweedie_nll@1.5": mean_of(lambda y, guess: 2 * (y + guess) / np.sqrt(guess)),
}
TWO_CLASSES = {
    "logloss": metrics.log_loss,
    "kullback_leibler": metrics.log_loss,
    "error": mean_of(lambda y, chances: y != (chances > 0.5)),
    "error@0.6": mean_of(lambda y, chances: y != (chances > 0.6)),
    "focal@2": mean_of(lambda y, it: -((1 - chance_of(y, it)) ** 2) * np.log(chance_of(y, it))),
    "hinge": lambda y, it, sample_weight: metrics.hinge_loss(
        y, special.logit(it), sample_weight=sample_weight
    ),
    "auc": metrics.roc_auc_score,
    "aucpr": interpolated_precision_recall,
    "average_precision": metrics.average_precision_score,
}
MANY_CLASSES = {
    "mlogloss": metrics.log_loss,
    "merror": mean_of(lambda y, chances: y != chances.argmax(axis=1)),
    "merror@2": lambda *it, sample_weight: 1 - metrics.top_k_accuracy_score(*it, sample_weight=sample_weight),
    "auc": partial(metrics.roc_auc_score, multi_class="ovr", average="weighted"),
    "average_precision": multiclass_average_precision,
    "auc_mu": auc_mu,
}
ORACLES = {
    "poisson": AMOUNTS,
    "logistic": TWO_CLASSES,
    "softmax": MANY_CLASSES,
    "one_vs_all": {"mlogloss": metrics.log_loss},
    "squared_error": {name: AMOUNTS[name] for name in ("mse", "mae", "r2")},
}


@pytest.mark.parametrize(("objective", "metric"), [(it, name) for it in ORACLES for name in ORACLES[it]])
def test_each_round_of_the_history_is_the_weighted_metric(table, rng, device, objective, metric):
    (x, y), weight = table, rng.uniform(0, 4, 200)
    labels = {"poisson": np.ceil(np.exp(y)), "logistic": y > 0, "squared_error": np.column_stack([y, y**2])}
    y = labels.get(objective, np.digitize(y, [-0.5, 0.2, 0.9]))
    valid = bk.Dataset(x[400:], y[400:], weight)
    # A few shallow trees give many rows the same prediction.
    params = {
        "objective": objective,
        "metric": metric,
        "max_depth": 2,
        "learning_rate": 0.5,
        "device": device,
    }
    booster = bk.train(params, bk.Dataset(x[:400], y[:400]), 3, evals={"valid": valid})
    oracle = ORACLES[objective][metric]
    expected = [oracle(y[400:], booster.predict(x[400:], rounds=n), sample_weight=weight) for n in (1, 2, 3)]
    assert booster.history == {"valid": {metric: pytest.approx(expected, rel=1e-9)}}
    assert booster.evaluate(valid, metric) == {metric: booster.history["valid"][metric][-1]}


def measure(metric, margins, params, **labels):
    """The metric of exactly these margins."""
    data = bk.Dataset(np.zeros((len(margins), 1)), offset=margins, **labels)
    return bk.train({**params, "base_score": 0}, data, 0).evaluate(data, metric)[metric]


def ndcg(grades, top):
    def gain(order):
        return (2.0 ** order[:top] - 1) @ (1 / np.log2(2 + np.arange(len(order[:top]))))

    return gain(grades) / gain(np.sort(grades)[::-1])


def average_precision(grades, top):
    hits = grades[:top] > 0
    return (hits * hits.cumsum() / np.arange(1, len(hits) + 1)).sum() / min((grades > 0).sum(), len(hits))


@pytest.mark.parametrize(
    ("metric", "of_order", "of_no_relevant_row"),
    [
        ("ndcg", partial(ndcg, top=None), 1),
        ("ndcg@3", partial(ndcg, top=3), 1),
        ("ndcg@3-", partial(ndcg, top=3), 0),
        ("map", partial(average_precision, top=None), 1),
        ("map@2", partial(average_precision, top=2), 1),
        ("precision@2", lambda grades: (grades[:2] > 0).mean(), 0),
    ],
)
def test_a_ranking_metric_is_its_mean_over_the_orders_of_ties(rng, metric, of_order, of_no_relevant_row):
    grades, scores = rng.choice([0, 0, 1, 3], size=(12, 5)), rng.integers(3, size=(12, 5))
    grades[0], weights, shuffle = 0, rng.uniform(1, 3, 12), rng.permutation(60)

    def of_query(grades, scores):
        orders = [
            list(it) for it in itertools.permutations(range(5)) if (np.diff(scores[list(it)]) <= 0).all()
        ]
        return np.mean([of_order(grades[it]) for it in orders]) if grades.any() else of_no_relevant_row

    rows = {"y": grades.ravel()[shuffle], "group": shuffle // 5, "weight": weights[shuffle // 5]}
    value = measure(metric, scores.ravel()[shuffle], {"objective": "lambdarank"}, **rows)
    assert value == pytest.approx(np.average([*map(of_query, grades, scores)], weights=weights))


def test_cox_metrics_with_tied_times_and_risks(rng):
    time, risk, weight = rng.integers(1, 9, 80), rng.integers(4, size=80) / 2, rng.uniform(1, 3, 80)
    has_failed = rng.random(80) < 0.7
    rows = {"label_bounds": (time, np.where(has_failed, time, np.inf)), "weight": weight}

    at_risk = (time >= time[:, None]) @ (weight * np.exp(risk))
    breslow = np.average(np.log(at_risk) - risk, weights=weight * has_failed)
    assert measure("cox_nll", risk, {"objective": "cox"}, **rows) == pytest.approx(breslow)

    fails_first = has_failed[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~has_failed))
    agrees = (1 + np.sign(risk[:, None] - risk)) / 2
    expected = np.average(agrees, weights=fails_first * np.outer(weight, weight))
    assert measure("concordance", risk, {"objective": "cox"}, **rows) == pytest.approx(expected)
    assert measure("concordance", -risk, {"objective": "aft"}, **rows) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "noise"), [("normal", stats.norm), ("logistic", stats.logistic), ("extreme", stats.gumbel_l)]
)
def test_aft_metrics_under_every_kind_of_censoring(rng, name, noise):
    time, margin, weight = rng.uniform(1, 3, 80), rng.uniform(0, 1.5, 80), rng.uniform(1, 3, 80)
    lower, upper = time * np.tile([1, 1, 0, 1], 20), time * np.tile([1, np.inf, 1, 2], 20)
    params, rows = (
        {"objective": "aft", "aft_distribution": name, "aft_scale": 0.8},
        {"label_bounds": (lower, upper)},
    )
    log_time = noise(margin, 0.8)
    between = log_time.cdf(np.log(upper)) - np.where(lower > 0, log_time.cdf(np.log(time)), 0)
    likelihood = np.where(lower == upper, log_time.pdf(np.log(time)) / time, between)
    is_within = (lower <= np.exp(margin)) & (np.exp(margin) <= upper)
    for metric, terms in [("aft_nll", -np.log(likelihood)), ("interval_accuracy", is_within)]:
        assert measure(metric, margin, params, weight=weight, **rows) == pytest.approx(
            np.average(terms, weights=weight)
        )


def test_the_metrics_of_signals_and_of_exposures(rng):
    y, margin, weight = rng.random(100) < 0.4, rng.normal(size=100), rng.uniform(1, 3, 100)
    top = margin.argsort()[-20:]
    signal, background = weight[top] @ y[top], weight[top] @ ~y[top] + 10
    significance = np.sqrt(2 * ((signal + background) * np.log1p(signal / background) - signal))
    assert measure("ams@0.2", margin, {"objective": "logistic"}, y=y, weight=weight) == pytest.approx(
        significance
    )

    chances, name = -np.expm1(-weight * np.logaddexp(0, margin)), "cross_entropy_lambda"
    assert measure(name, margin, {"objective": name}, y=y, weight=weight) == pytest.approx(
        metrics.log_loss(y, chances)
    )


def test_a_certain_mistake_costs_a_finite_amount():
    x, offset = column([0, 1]), [[900, 0], [0, 900]]
    evals = {"wrong": bk.Dataset(x, [1, 0], offset=offset)}
    booster = bk.train({"objective": "softmax"}, bk.Dataset(x, [0, 1], offset=offset), 1, evals=evals)
    assert booster.history["wrong"]["mlogloss"] == [pytest.approx(-np.log(1e-16))]
